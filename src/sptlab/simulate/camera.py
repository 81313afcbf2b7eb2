"""What a camera does to a mean squared displacement (MSD), in closed form.

The shutter is open for `exposure_share` of each frame and records the mean position over that time
(Savin and Doyle, 2005). Lags are in frames. `xp` is numpy or torch, so that simulators and fits
share the formulas.

Video can smooth more than an open shutter does, as each frame keeps a trace of the one before. An
`exposure_share` of 1 + c stands for an open shutter and such a carry-over c:
recorded[t] = (1 - c) · exposed[t] + c · recorded[t - 1]. Localisation error is added afterwards.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

# The channels in which a batch or a file states its camera.
EXPOSURE = "exposure_share"
NOISE = "localization_error"


def blurred_msd(lag: Any, alpha: Any, exposure_share: Any, xp: ModuleType = np) -> Any:
    """The recorded MSD at whole lags of a process whose true MSD is lag ** alpha.

    The arguments broadcast. An `exposure_share` above 1 must be a single number.
    """
    if np.ndim(exposure_share) == 0 and exposure_share > 1:
        return with_carry_over(lambda k: blurred_msd(k, alpha, 1.0, xp), lag, exposure_share - 1)
    power = alpha + 2
    norm = (alpha + 1) * power
    # ((1 + r)^p - 2 + (1 - r)^p) / r², in a form that keeps its digits as r goes to 0
    r = xp.clip(exposure_share / xp.clip(lag, 1, None), 1e-6, 1 - 1e-12)
    smear = (xp.expm1(power * xp.log1p(r)) + xp.expm1(power * xp.log1p(-r))) / r**2
    smear = xp.where(exposure_share > 0, smear, norm)
    return xp.where(lag > 0, (lag**alpha * smear - 2 * exposure_share**alpha) / norm, 0.0)


def with_carry_over(msd: Callable[[Any], Any], lag: Any, carry_over: float) -> Any:
    """The MSD at `lag`, once each frame keeps the share `carry_over` of the one before."""
    reach = int(np.ceil(np.log(1e-7) / np.log(carry_over)))
    total = 0.0
    for shift in range(-reach, reach + 1):
        weight = (1 - carry_over) / (1 + carry_over) * carry_over ** abs(shift)
        total = total + weight * (msd(abs(lag + shift)) - msd(0 * lag + abs(shift)))
    return total


def covariance_from_msd(msd: Any, xp: ModuleType = np) -> Any:
    """The autocovariance of steps at lags 0 to n - 1, from the MSD at lags 0 to n (last axis)."""
    before = xp.concatenate([msd[..., 1:2], msd[..., :-2]], -1)
    return (msd[..., 1:] - 2 * msd[..., :-1] + before) / 2


def step_covariance(lags: Any, hurst: Any, exposure_share: Any, xp: ModuleType = np) -> Any:
    """The autocovariance of the recorded steps of fBm whose true steps have variance 1.

    `lags` is 0, 1, ..., n; the result holds lags 0 to n - 1 on its last axis.
    """
    return covariance_from_msd(blurred_msd(lags, 2 * hurst, exposure_share, xp), xp)


def noise_share(noise: Any, second_difference_var: Any) -> Any:
    """The part of the variance of x[t + 1] - 2 x[t] + x[t - 1] that is localisation error.

    Both are per axis. It is 0 for an ideal camera, and 1 for a particle that does not move.
    """
    return 6 * noise**2 / second_difference_var
