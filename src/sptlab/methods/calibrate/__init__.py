"""Calibration of a trap's force field and of the bead's friction."""

from sptlab.analysis.function import with_options
from sptlab.methods.calibrate.settings import Settings


@with_options(Settings)
def calibrate() -> None:
    """Calibrate a trap: estimate its force field and the bead's friction from a long recording.

    Returns
    -------
    Result
        `summary` has the field's parameters with their 90% intervals, such as the stiffness `k` in
        fN/µm, and the `friction` in fN s/µm. `tables["tracks"]` has them for each recording.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> rng = np.random.default_rng(0)
    >>> from scipy.signal import lfilter
    >>> x = lfilter([0.028], [1, -0.9], rng.normal(size=20_000))  # µm; kT / var(x) = 1000 fN/µm
    >>> bead = sptlab.read(x.reshape(1, -1, 1), dt=0.001, unit="um")
    >>> round(sptlab.calibrate(bead, field="harmonic", temperature=298).summary["k"], -2)
    1000.0
    """
