"""The likelihood of the Hurst exponent H, for fractional Brownian motion (fBm) seen by a camera.

At one blur, each track's likelihood is tabulated over H and the noise share, which is the part
of the variance of its second differences that is localisation error. The table then gives the
likelihood at any absolute error by interpolation, summed over the unknown size of the motion.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sptlab.kernels import kernel
from sptlab.simulate.camera import Blur, covariance_from_msd, noise_share
from sptlab.stats.step_likelihood import ORDER, WHITE_NOISE, StepModels, Steps, normalized

# H = sin²(angle): nodes crowd towards H = 0 and 1, where the likelihood changes fastest.
ANGLES = (np.arange(32) + 0.5) / 32 * np.pi / 2
HURST_NODES = np.sin(ANGLES) ** 2
# Noise shares crowd towards both ends, and most towards 1, where a trace of motion changes a lot.
SHARES = np.sin(np.pi / 2 * np.sin(np.linspace(0, np.pi / 2, 25))) ** 2
# Rivals to fBm, whose MSD is slope * t + part * time * (exp(-t / time) - 1), with t in frames.
# Persistent walks remember their velocity for that time; a shorter memory looks just like video.
# Confined particles relax in that time, as in a harmonic well.
PERSISTENT = [(1, 1, time) for time in (1, 1.6, 2.5, 4, 7)] + [(1, 0.9, t) for t in (1.6, 2.5, 4)]
CONFINED = [(0, -1, time) for time in (0.8, 1.3, 2, 3, 4.5, 7, 11, 18)]
RIVALS = np.array(PERSISTENT + CONFINED)


@dataclass(frozen=True)
class HurstBins:
    """Bins of H, finer than the nodes at which the likelihood is computed."""

    count: int

    @cached_property
    def edges(self) -> np.ndarray:
        """The edges of the bins, from 0 to 1."""
        return np.sin(np.linspace(0, np.pi / 2, self.count + 1)) ** 2

    @cached_property
    def centres(self) -> np.ndarray:
        """The H in the middle of each bin."""
        return np.convolve(self.edges, [0.5, 0.5], "valid")

    @cached_property
    def prior(self) -> np.ndarray:
        """The probability of each bin if H is uniform."""
        return np.diff(self.edges)

    @cached_property
    def spline(self) -> np.ndarray:
        """The matrix that takes log-likelihoods from the nodes to the bins, by a cubic spline.

        It is SciPy's `CubicSpline`, which takes longer to import than a small file to analyse.
        """
        centres = (np.arange(self.count) + 0.5) / self.count * np.pi / 2

        def basis(angle: np.ndarray) -> np.ndarray:
            cubics = (angle[:, None] - ANGLES[2:-2]).clip(0) ** 3
            return np.hstack([np.vander(angle, 4), cubics]).T

        return np.linalg.solve(basis(ANGLES), basis(centres))


def _rival_msd(lag: np.ndarray, exposure_share: float) -> np.ndarray:
    """The recorded MSD of each of the RIVALS, (rivals, lags)."""
    slope, part, time = RIVALS.T[..., None, None]
    apart = np.linspace(-1, 1, 17)  # how far apart two instants of one exposure are

    def true_msd(t: np.ndarray) -> np.ndarray:
        return slope * abs(t) + part * time * np.expm1(-abs(t) / time)

    smeared = true_msd(lag[:, None] + exposure_share * apart) - true_msd(exposure_share * apart)
    return np.average(smeared, axis=-1, weights=1 - abs(apart))


@lru_cache(maxsize=32)
def _models(blur: Blur, noisy: bool, rivals: bool) -> StepModels:
    lags = np.arange(ORDER + 2.0)
    motion = blur.msd(lags, 2 * HURST_NODES[:, None])
    if rivals:
        others = blur.carried(lambda lag: _rival_msd(lag, blur.exposure_share), lags)
        motion = np.vstack([motion, others])
    share = (SHARES if noisy else np.zeros(1))[:, None, None]
    covariance = (1 - share) * normalized(covariance_from_msd(motion)) + share * WHITE_NOISE
    return StepModels.of(covariance.reshape(-1, ORDER + 1))


class FbmLikelihood:
    """The log-likelihoods of groups of steps at one blur, each up to a constant for its group.

    A scale is the logarithm of the true over the measured variance of second differences. `scale`
    holds the best one and `peak` the log-likelihood there, both (groups, SHARES, motions). The
    motions are fBm at the HURST_NODES and, if `rivals`, the RIVALS after them. Unless
    `noisy`, the only share is zero.
    """

    def __init__(self, steps: Steps, blur: Blur, noisy: bool = True, rivals: bool = False) -> None:
        self.second_difference_var = steps.second_difference_var
        self.count = steps.counts * steps.dims
        tables = _models(blur, noisy, rivals).fit(steps, self.second_difference_var)
        shape = len(steps), len(SHARES) if noisy else 1, -1
        self.peak, self.scale = (table.reshape(shape) for table in tables)
        self.level = self.peak.max(axis=(1, 2))  # `at_share` is relative to it

    def share(self, noise: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The noise shares, (groups, errors, scales), of (groups, errors) at (groups, scales)."""
        true = self.second_difference_var[:, None] * np.exp(scales)
        return noise_share(noise[:, :, None], true[:, None, :])

    def at_share(self, share: np.ndarray, scales: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
        """The log-likelihoods, (groups, errors, motions), summed over `scales`, (groups, scales).

        The noise shares are (groups, errors, scales), and the weights broadcast to that shape.
        """
        share = share.astype(np.float32, order="C").clip(0, 1)
        angle = np.arcsin(np.minimum(np.arcsin(np.sqrt(share)) / np.float32(np.pi / 2), 1))
        places = angle * np.float32((len(SHARES) - 1) / (np.pi / 2))
        log_weight = np.broadcast_to(log_weight, share.shape).astype(np.float32, order="C")
        scales = np.ascontiguousarray(scales, np.float32)
        top, total = np.empty((2, *share.shape[:2], self.peak.shape[2]), np.float32)
        terms = np.empty((scales.shape[1], self.peak.shape[2]), np.float32)
        _sum_over_scales(*self._in_single_precision, places, scales, log_weight, terms, top, total)
        top += np.log(total, out=total)
        return top

    @cached_property
    def _in_single_precision(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The peaks less their level, their scales, and half the counts. This halves the time."""
        peak = np.empty(self.peak.shape, np.float32)
        np.subtract(self.peak, self.level[:, None, None], out=peak)
        return peak, self.scale.astype(np.float32), (self.count / 2).astype(np.float32)


@kernel(fastmath=True)
def _sum_over_scales(
    peak: np.ndarray,
    scale: np.ndarray,
    half_count: np.ndarray,
    places: np.ndarray,
    nodes: np.ndarray,
    log_weight: np.ndarray,
    terms: np.ndarray,
    top: np.ndarray,
    total: np.ndarray,
) -> None:
    """Fill in the largest term of each sum, and the sum over it. `terms` is room to work in."""
    groups, shares, motions = peak.shape
    single, one = np.float32, np.uint64(1)  # an unsigned index needs no check for wrapping around
    for group in range(groups):
        p, s, half = peak[group], scale[group], half_count[group]
        for error in range(places.shape[1]):
            for h in range(motions):
                top[group, error, h], total[group, error, h] = -1e30, 0
            for k in range(len(terms)):
                i = np.uint64(min(max(int(places[group, error, k]), 1), shares - 3))
                before, after, last = i - one, i + one, i + one + one
                t = places[group, error, k] - i  # cubic interpolation in the share
                a, b = single(-t * (t - 1) * (t - 2) / 6), single((t + 1) * (t - 1) * (t - 2) / 2)
                c, d = single(-(t + 1) * t * (t - 2) / 2), single((t + 1) * t * (t - 1) / 6)
                node, weight = nodes[group, k], log_weight[group, error, k]
                for h in range(motions):
                    off = a * s[before, h] + b * s[i, h] + c * s[after, h] + d * s[last, h] - node
                    # Hopeless models stay mild, or splines would ring. The loss is e^x - x - 1.
                    off = min(max(off, single(-2.5)), single(2.5))
                    loss = off * off * (single(0.5) + off * (single(1 / 6) + off * single(1 / 24)))
                    best = a * p[before, h] + b * p[i, h] + c * p[after, h] + d * p[last, h]
                    terms[k, h] = best + weight - half * loss
                for h in range(motions):
                    top[group, error, h] = max(top[group, error, h], terms[k, h])
            for k in range(len(terms)):
                for h in range(motions):
                    total[group, error, h] += _exp_of_negative(terms[k, h] - top[group, error, h])


@kernel(fastmath=True, inline="always")
def _exp_of_negative(x: np.float32) -> np.float32:
    """exp(x) to within 1e-5, in arithmetic that the processor can do on many values at once."""
    small = max(x, np.float32(-24)) * np.float32(1 / 32)
    value = np.float32(0.5) + small * np.float32(1 / 6)
    value = np.float32(1) + small * (np.float32(1) + small * value)
    for _ in range(5):
        value *= value
    return value
