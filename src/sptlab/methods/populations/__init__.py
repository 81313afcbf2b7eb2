"""The fractions of bound and mobile molecules, their D and their rates, from very short tracks."""

from sptlab.analysis.function import with_options
from sptlab.methods.populations.settings import Settings


@with_options(Settings)
def populations() -> None:
    """Estimate the fraction of molecules in each diffusive state, its D, and the switching rates.

    A hidden Markov model is fitted to all tracks of two points or more. It allows for localisation
    error, blur, gaps, bleaching, leaving the focus and the tracker's search radius.

    Returns
    -------
    Result
        `summary["bound_fraction"]` is the fraction of the molecules that are bound.
        `tables["states"]` has each state's fraction and D, from slow to fast;
        `tables["transitions"]` the rates; and `tables["cells"]` each cell's bound fraction.

    Examples
    --------
    >>> import sptlab
    >>> tracks = sptlab.simulate_tracks("nucleus", "data.bound_fraction=0.3", tracks=3000)
    >>> round(sptlab.populations(tracks, depth=0.7).summary["bound_fraction"], 1)
    0.3
    """
