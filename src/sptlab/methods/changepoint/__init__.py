"""Change points between anomalous and normal diffusion, and self-diffusion from MD."""

from sptlab.analysis.function import with_options
from sptlab.methods.changepoint.settings import Settings


@with_options(Settings)
def changepoint() -> None:
    """Find where diffusion turns normal, and fit the self-diffusion coefficient from there on.

    Returns
    -------
    Result
        `summary` has `D` in µm²/s with its 90% interval, `D_si` in m²/s, and `fit_start` in
        seconds. `tables["tracks"]` has the `change_frame` of each track.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> rng = np.random.default_rng(0)
    >>> steps = rng.normal(0, 0.1, (30, 500, 3))  # µm; D = 0.1² / (2 dt) = 0.5 µm²/s
    >>> tracks = sptlab.read(steps.cumsum(axis=1), dt=0.01, unit="um")
    >>> round(sptlab.changepoint(tracks).summary["D"], 1)
    0.5
    """
