"""Diffusional fingerprinting: features of tracks that tell conditions apart."""

from sptlab.analysis.function import with_options
from sptlab.methods.fingerprint.settings import Settings


@with_options(Settings)
def fingerprint() -> None:
    """Test whether conditions move differently, and rank the features that tell them apart.

    Each Tracks of a list is a condition, unless the tracks have a `label` column. Without
    conditions, the tracks are clustered.

    Returns
    -------
    Result
        `summary` has `f1`, the score of a classifier on held-out tracks, and the `verdict`.
        `tables["tracks"]` has the features of each track, and `tables["ranking"]` their weights.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> rng = np.random.default_rng(0)
    >>> slow, fast = (
    ...     sptlab.read(rng.normal(0, size, (60, 30, 2)).cumsum(axis=1), dt=0.01, unit="um")
    ...     for size in (0.05, 0.2)
    ... )
    >>> sptlab.fingerprint([slow, fast]).summary["f1"] > 0.9
    True
    """
