"""The likelihood of H for fBm that a camera has blurred and added noise to.

Steps are Gaussian with a Toeplitz covariance, and each is predicted from up to ORDER earlier ones:
exact up to ORDER + 1 steps, and linear in the length beyond. Prediction starts afresh after a gap.
The terms that do not depend on a track's scale are tabulated over H and the noise share.

The noise share is the part of a track's roughness, the variance of differences between
neighbouring steps, that is due to localisation error: 6 error² / roughness. Roughness links an
absolute error to a track because, unlike the step variance, it converges quickly at every H.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numba
import numpy as np
from scipy.interpolate import CubicSpline

from sptlab.simulate.camera import step_covariance
from sptlab.stats.ragged import rank_within, single_steps
from sptlab.tracks import Tracks

ORDER = 32
# H = sin(angle): nodes crowd towards H = 1, where the likelihood changes fastest.
ANGLES = (np.arange(32) + 0.5) / 32 * np.pi / 2
# Shares crowd towards both ends, and most towards 1, where a trace of motion changes a lot.
SHARES = np.sin(np.pi / 2 * np.sin(np.linspace(0, np.pi / 2, 25))) ** 2


@dataclass(frozen=True)
class HurstBins:
    """Bins of H, finer than the nodes at which the likelihood is computed."""

    count: int

    @cached_property
    def edges(self) -> np.ndarray:
        return np.sin(np.linspace(0, np.pi / 2, self.count + 1))

    @cached_property
    def prior(self) -> np.ndarray:
        """Uniform in H."""
        return np.diff(self.edges)

    @cached_property
    def spline(self) -> np.ndarray:
        """The matrix that takes log-likelihoods from the nodes to the bins."""
        centres = (np.arange(self.count) + 0.5) / self.count * np.pi / 2
        return CubicSpline(ANGLES, np.eye(len(ANGLES)))(centres).T


@dataclass(frozen=True)
class Steps:
    """Single-frame steps in groups that share H. A jump across missing frames is not a step."""

    values: np.ndarray  # (steps, dims)
    history: np.ndarray  # (steps,) earlier steps of the group that adjoin this one
    offsets: np.ndarray  # (groups + 1,)

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        """A group per track."""
        ends, values = single_steps(tracks)
        return cls(values, tracks.run_length[ends] - 1, np.searchsorted(ends, tracks.offsets))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, starts: np.ndarray, counts: np.ndarray) -> Self:
        """New groups: `counts` steps from each of `starts`."""
        offsets = np.concatenate([[0], np.cumsum(counts)])
        within = rank_within(counts)
        index = np.repeat(starts, counts) + within
        return type(self)(self.values[index], np.minimum(self.history[index], within), offsets)

    def select(self, groups: np.ndarray | slice) -> Self:
        starts, counts = self.offsets[:-1][groups], self.counts[groups]
        if np.array_equal(starts, self.offsets[:-1]) and np.array_equal(counts, self.counts):
            return self  # with what it has worked out already
        return self.take(starts, counts)

    def total(self, per_step: np.ndarray) -> np.ndarray:
        """The sum over each group."""
        return np.bincount(np.repeat(np.arange(len(self)), self.counts), per_step, len(self))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def pairs(self) -> np.ndarray:
        """Neighbouring steps per group."""
        return self.total(self.history > 0)

    @cached_property
    def second_difference_var(self) -> np.ndarray:
        change = np.diff(self.values, axis=0, prepend=self.values[:1])
        squares = np.einsum("sd,sd->s", change, change) * (self.history > 0)
        return self.total(squares) / (self.values.shape[1] * np.maximum(self.pairs, 1))

    @property
    def straight(self) -> np.ndarray:
        """Groups whose steps are all equal but for rounding: they have no likelihood."""
        power = self.total(np.einsum("sd,sd->s", self.values, self.values))
        return self.second_difference_var * self.counts <= 1e-12 * power

    @property
    def log_variance_error(self) -> np.ndarray:
        """The standard error of ln(roughness), as neighbouring differences correlate at -0.55."""
        return np.sqrt(2 * 1.6 / (self.values.shape[1] * self.pairs))


@lru_cache(maxsize=32)
def _whitening(exposure: float, noisy: bool) -> tuple[np.ndarray, np.ndarray]:
    """Filters that turn a step into a unit normal, and their log gains, (orders, models).

    Levinson's recursion gives them. That of order p is p + 1 rows, below those of lower orders.
    """
    motion = step_covariance(np.arange(ORDER + 2.0), np.sin(ANGLES)[:, None], exposure)
    motion /= 2 * (motion[:, :1] - motion[:, 1:2])
    noise = np.pad([2 / 6, -1 / 6], (0, ORDER - 1))
    share = (SHARES if noisy else np.zeros(1))[:, None, None]
    covariance = ((1 - share) * motion + share * noise).reshape(-1, ORDER + 1).T.copy()
    taps, variance = np.ones_like(covariance[:1]), covariance[0]
    filters = [taps / np.sqrt(variance)]
    for order in range(1, ORDER + 1):
        reflection = np.sum(taps * covariance[order:0:-1], axis=0) / variance
        taps = np.vstack([taps, 0 * variance])
        taps, variance = taps - reflection * taps[::-1], variance * (1 - reflection**2)
        filters.append(taps / np.sqrt(variance))
    return np.vstack(filters), np.log([taps[0] for taps in filters])


@numba.njit(fastmath=True, cache=True)
def _lagged_products(x: np.ndarray, order: int) -> np.ndarray:
    """The matrix D for which the squares of a run of whitened steps sum to filter · D · filter.

    This is exact for an autoregression, its first steps included, and serves every model.
    """
    count, dims = x.shape
    flat, products = x.ravel(), np.empty((order + 1, order + 1))
    for lag in range(order + 1):
        total = np.dot(flat[: (count - lag) * dims], flat[lag * dims :])
        for i in range(order + 1 - lag):
            j = i + lag
            products[i, j] = products[j, i] = total
            for axis in range(dims):
                total -= x[i, axis] * x[j, axis] + x[-1 - i, axis] * x[-1 - j, axis]
    return products


@numba.njit(parallel=True, fastmath=True, cache=True)
def _scan(
    values: np.ndarray,
    history: np.ndarray,
    offsets: np.ndarray,
    filters: np.ndarray,
    log_gain: np.ndarray,
) -> np.ndarray:
    """Sums of log gains and of squared whitened steps, (2, groups, models)."""
    models, dims = filters.shape[1], values.shape[1]
    result = np.zeros((2, len(offsets) - 1, models))
    for group in numba.prange(len(offsets) - 1):
        gains, squares, end = result[0, group], result[1, group], offsets[group + 1]
        while end > offsets[group]:  # a gap-free run at a time
            count = history[end - 1] + 1
            order = min(count - 1, ORDER)
            taps = filters[order * (order + 1) // 2 :][: order + 1]
            weighted = _lagged_products(values[end - count : end], order) @ taps
            for i in range(order + 1):
                times = dims * (1 if i < order else count - order)
                for model in range(models):
                    squares[model] += taps[i, model] * weighted[i, model]
                    gains[model] += times * log_gain[i, model]
            end -= count
    return result


@numba.njit(parallel=True, fastmath=True, cache=True)
def _sum_over_scales(
    peak: np.ndarray,
    scale: np.ndarray,
    count: np.ndarray,
    places: np.ndarray,
    nodes: np.ndarray,
    log_weight: np.ndarray,
) -> np.ndarray:
    groups, shares, columns = peak.shape
    result = np.empty((groups, columns))
    for group in numba.prange(groups):
        values = np.empty((nodes.shape[1], columns))
        for k in range(len(values)):
            i = min(max(int(places[group, k]), 1), shares - 3)  # cubic interpolation in the share
            t = places[group, k] - i
            a, b = -t * (t - 1) * (t - 2) / 6, (t + 1) * (t - 1) * (t - 2) / 2
            c, d = -(t + 1) * t * (t - 2) / 2, (t + 1) * t * (t - 1) / 6
            p, s = peak[group, i - 1 : i + 3], scale[group, i - 1 : i + 3]
            for h in range(columns):
                off = a * s[0, h] + b * s[1, h] + c * s[2, h] + d * s[3, h] - nodes[group, k]
                off = min(max(off, -2.5), 2.5)  # hopeless models stay mild, or splines would ring
                loss = off * off * (1 / 2 + off * (1 / 6 + off / 24))  # exp(off) - off - 1
                values[k, h] = a * p[0, h] + b * p[1, h] + c * p[2, h] + d * p[3, h]
                values[k, h] += log_weight[group, k] - count[group] / 2 * loss
        for h in range(columns):
            top, total = values[0, h], 0.0
            for k in range(len(values)):
                top = max(top, values[k, h])
            for k in range(len(values)):
                total += np.exp(np.float32(max(values[k, h] - top, -30.0)))
            result[group, h] = top + np.log(total)
    return result


@dataclass(frozen=True)
class NoiseModel:
    """Dim particles are noisier, so rougher: `slope` of the roughness beyond `pivot` is noise.

    A track's own error is `factor` times that, and ln(factor) has the deviation `scatter`.
    """

    slope: float = 0
    pivot: float = 0
    scatter: float = 0
    factor: float = 1

    def cases(self) -> list[tuple[Self, float]]:
        """The factors that a track may have, with their log weights."""
        normal = np.linspace(-2.5, 2.5, 11) if self.scatter else [0.0]
        return [(replace(self, factor=np.exp(self.scatter * z)), -z * z / 2) for z in normal]

    def variance(self, noise: Any, roughness: np.ndarray) -> np.ndarray:
        """The squared localisation error at a roughness, from the error at the pivot."""
        usual = np.maximum(noise**2 + self.slope * (roughness - self.pivot) / 6, noise**2 / 16)
        return self.factor**2 * usual


class Likelihood:
    """Log-likelihoods at one exposure, each up to a constant for its group.

    A scale is ln(true roughness / measured roughness). `scale` holds the best one and `peak` the
    log-likelihood there, both (groups, SHARES, ANGLES). Unless `noisy`, the one share is zero.
    """

    def __init__(self, steps: Steps, exposure: float, noisy: bool = True) -> None:
        self.second_difference_var = steps.second_difference_var
        self.count = steps.counts * steps.values.shape[1]
        unit = np.repeat(np.sqrt(steps.second_difference_var), steps.counts)[:, None]
        values = np.ascontiguousarray(steps.values / unit)
        sums = _scan(values, steps.history, steps.offsets, *_whitening(exposure, noisy))
        gains, squares = sums.reshape(2, len(steps), -1, len(ANGLES))
        self.scale = np.log(squares / self.count[:, None, None])
        self.peak = gains - self.count[:, None, None] / 2 * self.scale

    def share(self, noise: Any, growth: NoiseModel, nodes: np.ndarray) -> np.ndarray:
        true = self.second_difference_var[:, None] * np.exp(nodes)
        return 6 * growth.variance(np.reshape(noise, (-1, 1)), true) / true

    def at_noise(
        self, noise: Any, growth: NoiseModel, nodes: np.ndarray, log_weight: np.ndarray
    ) -> np.ndarray:
        """(groups, ANGLES) at one localisation error, or one per group.

        The scale is summed over `nodes` with `log_weight`, both (groups, K).
        """
        angle = np.arcsin(
            np.arcsin(np.sqrt(self.share(noise, growth, nodes).clip(0, 1))) / (np.pi / 2)
        )
        places = angle / (np.pi / 2) * (len(SHARES) - 1)
        return _sum_over_scales(self.peak, self.scale, self.count, places, nodes, log_weight)
