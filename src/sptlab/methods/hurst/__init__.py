"""The Hurst exponent of whole tracks and of sliding windows."""

from sptlab.analysis.function import with_options
from sptlab.methods.hurst.settings import Settings


@with_options(Settings)
def hurst() -> None:
    """Estimate the Hurst exponent H of each track, and of sliding windows along it.

    H is 0.5 for plain diffusion, lower for subdiffusion and higher for persistent motion. The
    tracks are taken to be fractional Brownian motion, seen through a camera.

    Returns
    -------
    Result
        `summary["hurst"]` is the median over the tracks. `tables["tracks"]` has each track's H
        with its 90% interval, and `tables["points"]` that of the window around each point.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> rng = np.random.default_rng(0)
    >>> tracks = sptlab.read(rng.normal(size=(50, 100, 2)).cumsum(axis=1))
    >>> round(sptlab.hurst(tracks, window=15).summary["hurst"], 1)
    0.5
    """
