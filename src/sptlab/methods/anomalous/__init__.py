"""The anomalous exponent α and the model of motion of each track."""

from sptlab.analysis.function import with_options
from sptlab.methods.anomalous.settings import Settings


@with_options(Settings)
def anomalous() -> None:
    """Estimate the anomalous exponent α of each track, and which model of motion made it.

    The ensemble's MSD grows as t^α. The models are those of the first AnDi challenge (ATTM, CTRW,
    fBm, Lévy walk and scaled Brownian motion), Brownian motion, confinement, no motion, and
    "other". Tracks may have blur, gaps and localisation error, none of which need be known.

    Returns
    -------
    Result
        `tables["tracks"]` has each track's `alpha` with its 90% interval, its `model`, and the
        probability of each model. `summary` has the mean `alpha` and each model's share.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> rng = np.random.default_rng(0)
    >>> tracks = sptlab.read(rng.normal(size=(50, 100, 2)).cumsum(axis=1))
    >>> summary = sptlab.anomalous(tracks).summary
    >>> summary["model"], round(summary["alpha"], 1)
    ('brownian', 1.0)
    """
