"""What a camera does to a power-law MSD, in closed form.

The shutter is open for `exposure_share` of each frame and records the mean position over that
time. Lags are in frames. `xp` is numpy or torch, so that simulators and fits share the formulas.
"""

from types import ModuleType
from typing import Any

import numpy as np

# The channels in which a batch or a file states its camera.
EXPOSURE = "exposure_share"
NOISE = "localization_error"


def blurred_msd(lag: Any, alpha: Any, exposure_share: Any, xp: ModuleType = np) -> Any:
    """The recorded MSD at whole lags of a process whose true MSD is lag ** alpha."""
    power = alpha + 2
    norm = (alpha + 1) * power
    # ((1 + r)^p - 2 + (1 - r)^p) / r², in a form that keeps its digits as r goes to 0
    r = xp.clip(exposure_share / xp.clip(lag, 1, None), 1e-6, 1 - 1e-12)
    smear = (xp.expm1(power * xp.log1p(r)) + xp.expm1(power * xp.log1p(-r))) / r**2
    smear = xp.where(exposure_share > 0, smear, norm)
    return xp.where(lag > 0, (lag**alpha * smear - 2 * exposure_share**alpha) / norm, 0.0)


def step_covariance(lags: Any, hurst: Any, exposure_share: Any, xp: ModuleType = np) -> Any:
    """Autocovariance of the recorded steps of unit fBm.

    `lags` is 0, 1, ..., n; the result holds lags 0 to n - 1 on its last axis.
    """
    msd = blurred_msd(lags, 2 * hurst, exposure_share, xp)
    before = xp.concatenate([msd[..., 1:2], msd[..., :-2]], -1)
    return (msd[..., 1:] - 2 * msd[..., :-1] + before) / 2


def noise_share(noise: Any, second_difference_var: Any) -> Any:
    """The part of the variance of x[t + 1] - 2 x[t] + x[t - 1] that is localisation error.

    Both are per axis. It is 0 for an ideal camera, and 1 for a particle that does not move.
    """
    return 6 * noise**2 / second_difference_var
