"""Segmentation of tracks into states of motion, without labels."""

from sptlab.analysis.function import with_options
from sptlab.methods.segment.settings import Settings


@with_options(Settings)
def segment() -> None:
    """Divide tracks into states of motion, which are learnt from the tracks without labels.

    Returns
    -------
    Result
        `tables["points"]` has the `state` of each point, numbered from slow to fast.
        `tables["states"]` has each state's share, its D in µm²/s and its dwell time in seconds.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> rng = np.random.default_rng(0)
    >>> size = np.repeat(rng.choice([0.02, 0.2], (10, 4, 1)), 50, axis=1)  # µm per step
    >>> steps = size * rng.normal(size=(10, 200, 2))
    >>> tracks = sptlab.read(steps.cumsum(axis=1), dt=0.01, unit="um")
    >>> len(sptlab.segment(tracks).tables["states"])
    2
    """
