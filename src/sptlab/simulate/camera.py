"""What a camera does to a mean squared displacement (MSD), in closed form.

The shutter is open for `exposure_share` of each frame and records the mean position over that time
(Savin and Doyle, 2005). Lags are in frames. `xp` is numpy or torch, so that simulators and fits
share the formulas.
"""

from collections.abc import Callable
from dataclasses import dataclass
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


@dataclass(frozen=True, order=True)
class Blur:
    """How a camera smooths the motion: by its shutter, and by what video keeps of earlier frames.

    Noise reduction and compression make a recorded position partly that of the frames before.
    Those have the weight `carry_over` together, and each has `decay` times that of the next.
    """

    exposure_share: float
    carry_over: float = 0.0
    decay: float = 0.0

    def msd(self, lag: Any, alpha: Any) -> np.ndarray:
        """The recorded MSD at whole lags of a process whose true MSD is lag ** alpha."""
        return self.carried(lambda k: blurred_msd(k, alpha, self.exposure_share), np.asarray(lag))

    def carried(self, msd: Callable[[np.ndarray], np.ndarray], lag: np.ndarray) -> np.ndarray:
        """Apply the carry-over to an MSD, given as a function of the lag."""
        if not self.carry_over:
            return msd(lag)
        earlier = self.decay ** np.arange(np.log(1e-4) / np.log(max(self.decay, 1e-4)))
        weights = np.append(1 - self.carry_over, self.carry_over * earlier / earlier.sum())
        shifts = np.arange(-len(earlier), len(earlier) + 1)
        overlaps = zip(shifts, np.correlate(weights, weights, "full"), strict=True)
        zero = np.zeros((1,) * lag.ndim)
        return np.sum([w * (msd(abs(lag + k)) - msd(zero + abs(k))) for k, w in overlaps], axis=0)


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


def recorded_steps(
    hurst: np.ndarray,
    blur: Blur,
    share: np.ndarray | float,
    count: int,
    dims: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Simulate `count` steps of fBm through a camera for each H, (tracks, count, dims).

    Second differences have variance 1, of which `share` is localisation error. The method is
    circulant embedding (Davies and Harte, 1987). This is for analyses, which do without torch.
    """
    values, row = np.unique(hurst, return_inverse=True)
    covariance = covariance_from_msd(blur.msd(np.arange(count + 2.0), 2 * values[:, None]))
    covariance /= 2 * (covariance[:, :1] - covariance[:, 1:2])
    motion = np.fft.hfft(covariance)[:, : count + 1].clip(0)[row]
    error = (1 - np.cos(np.linspace(0, np.pi, count + 1))) / 3
    share = np.reshape(share, (-1, 1))
    amplitude = np.sqrt((1 - share) * motion + share * error, dtype=np.float32)[:, None]
    white = rng.standard_normal((len(hurst), dims, 2 * count), np.float32)
    return np.fft.irfft(amplitude * np.fft.rfft(white))[..., :count].swapaxes(1, 2)
