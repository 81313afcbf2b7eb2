"""Mean squared displacement: D, its exponent, confinement and microrheology."""

from sptlab.analysis.function import with_options
from sptlab.methods.msd.settings import Settings


@with_options(Settings)
def msd() -> None:
    """Estimate the diffusion coefficient and its exponent from mean squared displacements.

    The fits allow for motion blur and localisation error. Given the beads' radius and the
    temperature, the result also has the fluid's viscosity and moduli.

    Returns
    -------
    Result
        `summary` has `D` in µm²/s and `alpha`, with their 90% intervals in `D_q05`, `D_q95` and so
        on, and any `viscosity` in Pa s. `tables["tracks"]` has the fit of each track.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> rng = np.random.default_rng(0)
    >>> steps = rng.normal(0, 0.1, (200, 50, 2))  # µm; D = 0.1² / (2 dt) = 0.5 µm²/s
    >>> tracks = sptlab.read(steps.cumsum(axis=1), dt=0.01, unit="um")
    >>> round(sptlab.msd(tracks).summary["D"], 1)
    0.5
    """
