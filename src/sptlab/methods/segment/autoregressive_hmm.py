"""The emissions of the autoregressive HMM: a linear law of motion for each state.

    step = Σ coefficient[lag] · (x[t] - x[t - lag]) + a Student-t innovation

One set of coefficients serves every axis, so the law is blind to shift and rotation. It covers
diffusion, confinement, drift, blur and localisation error without naming any of them. A step is
predicted from the lags that reach back no further than the last switch, gap or start of a track.
Their number is its order, which is the stage of the hidden Markov chain.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln

from sptlab.kernels import kernel
from sptlab.stats.hmm import AGELESS
from sptlab.tracks import Tracks

Array = np.ndarray

VALUES_PER_COEFFICIENT = 20  # with fewer, an order repeats the one below
FLOOR = 1e-8  # of the mean squared step: the least variance, for motion with no randomness
SHIFT = np.exp(-1j * np.pi * (np.arange(512) + 0.5) / 512)  # a frame's delay, by frequency
NEGLIGIBLE = 1e-5  # a probability that is not worth a term in a sum


@dataclass(frozen=True)
class ArEmissions:
    """Each state's linear law of motion, at each order.

    Point t stands for the step that ends at it. Weights are (points, states, orders), and
    may hold only the highest orders. A lone state is never entered, and needs no other.
    """

    lags: Array
    coefficients: Array  # (states, orders, lags)
    variance: Array  # (states, orders): the innovation's squared scale on each axis
    dof: float  # the innovation's degrees of freedom; heavy tails forgive a stray point

    @classmethod
    def guess(cls, tracks: Tracks, probability: Array, lags: Array, dof: float) -> Self:
        """Least squares, from each point's `probability` of each state, (points, states)."""
        shape = probability.shape[1], len(lags) + 1
        flat = cls(lags, np.zeros((*shape, len(lags))), np.full(shape, np.inf), dof)
        return flat.refit(tracks, np.ascontiguousarray(probability[..., None]))

    @property
    def stages(self) -> Array:
        """The order at each age of a state, counted from the lowest one in use."""
        if len(self.variance) == 1:
            return AGELESS
        return self._order_by_age

    def refit(self, tracks: Tracks, weights: Array) -> Self:
        """One step of reweighted least squares. A step counts for its own order and all below."""
        shape, size = self.variance.shape, len(self.lags) + 1
        products, totals = np.zeros((*shape, size * size)), np.zeros(shape)
        _moments(*self._arguments(tracks), weights, products, totals)
        sums = products.reshape(*shape, size, size), totals
        moments, counts = (np.cumsum(v[:, ::-1], axis=1)[:, ::-1] for v in sums)
        counts = counts * tracks.dims
        pooled = moments[:, 0, 0, 0].sum() / counts[:, 0].sum()
        floor = max(FLOOR * pooled, _rounding(tracks))
        coefficients, variance = (
            np.zeros_like(self.coefficients),
            np.full(counts.shape, max(pooled, floor)),
        )
        for state, n in np.ndindex(counts.shape):
            if counts[state, n] >= VALUES_PER_COEFFICIENT * (n + 1):
                mean = moments[state, n, : n + 1, : n + 1] / counts[state, n]
                best = np.linalg.solve(
                    mean[1:, 1:] + FLOOR * max(pooled, floor) * np.eye(n), mean[0, 1:]
                )
                coefficients[state, n:, :n] = best
                variance[state, n:] = max(mean[0, 0] - best @ mean[0, 1:], floor)
        return replace(self, coefficients=coefficients, variance=variance)

    def log_density(self, tracks: Tracks) -> Array:
        """The log density of each step, (points, states, orders); 0 where no step ends."""
        dims, nu = tracks.dims, self.dof
        norm = gammaln((nu + dims) / 2) - gammaln(nu / 2)
        peak = norm - dims / 2 * np.log(nu * np.pi * self.variance)
        factor = np.exp(-2 / (nu + dims) * peak)  # which brings the peak under the logarithm
        density = np.ones((len(tracks.frames), len(factor), self.stages[-1] + 1))
        _surprise(*self._arguments(tracks), factor, factor / (nu * self.variance), density)
        np.log(density, out=density)
        density *= -(nu + dims) / 2
        return density

    def spectrum(self) -> Array:
        """The power spectrum of the positions in each state, at the frequencies of SHIFT."""
        past = self.coefficients[:, -1] @ (1 - SHIFT ** self.lags[:, None])
        return self.variance[:, -1:] / np.abs(1 - SHIFT - SHIFT * past).clip(1e-9) ** 2

    def scaled(self, motion: float, error: float, noise: float) -> Self:
        """The laws with `motion` times the MSD and `error` times the white noise of the positions.

        `noise` is the variance of that noise now. The laws solve the Yule-Walker equations.
        """
        steps = (motion * (self.spectrum() - noise) + error * noise) * np.abs(1 - SHIFT) ** 2
        age = np.arange(self.lags[-1] + 1)
        covariance = (steps @ (SHIFT[:, None] ** age).real / len(SHIFT))[:, abs(age - age[:, None])]
        terms = np.vstack([age == 0, (age > 0) & (age <= self.lags[:, None])])
        coefficients, variance = np.zeros_like(self.coefficients), np.empty_like(self.variance)
        for state, n in np.ndindex(variance.shape):
            mean = terms[: n + 1] @ covariance[state] @ terms[: n + 1].T
            coefficients[state, n, :n] = best = np.linalg.solve(mean[1:, 1:], mean[0, 1:])
            variance[state, n] = mean[0, 0] - best @ mean[0, 1:]
        return replace(self, coefficients=coefficients, variance=variance)

    def denoise(self, tracks: Tracks, weights: Array, noise: float) -> Array:
        """Tweedie's formula: under white noise σ, the mean true position is x + σ² ∇ ln p(x)."""
        # White noise is no higher than the lowest point of a state's spectrum.
        ceiling = self.spectrum().min(axis=1) * (1 + 2 / self.dof)
        result = np.array(tracks.positions, order="C")
        _pull(*self._arguments(tracks), weights, np.minimum(noise**2, ceiling), result)
        return result

    def select(self, states: Array | list) -> Self:
        """The laws of some of the states."""
        return replace(self, coefficients=self.coefficients[states], variance=self.variance[states])

    def arrays(self) -> dict[str, Array]:
        """What is saved of the laws."""
        return {"coefficients": self.coefficients, "variance": self.variance}

    @property
    def _order_by_age(self) -> Array:
        return np.searchsorted(self.lags, np.arange(self.lags[-1] + 1), "right")

    def _reach(self, tracks: Tracks) -> Array:
        """The highest order that each step has the history for; -1 where no step ends."""
        return np.append(-1, self._order_by_age)[np.minimum(tracks.run_length, self.lags[-1] + 1)]

    def _arguments(self, tracks: Tracks) -> tuple[Array, Array, tuple]:
        width = self.variance * self.dof  # the squared innovation that doubles the surprise
        law = self.lags, self.coefficients, width, float(self.dof)
        return np.ascontiguousarray(tracks.positions), self._reach(tracks), law


def _rounding(tracks: Tracks) -> float:
    """The variance that positions on a grid give a step. Resting on one node is then no state."""
    sizes = np.abs(np.diff(tracks.positions, axis=0))
    return np.min(sizes, where=sizes > 0, initial=sizes.max()) ** 2 / 6


loop = kernel(fastmath={"reassoc", "contract"})
part = kernel(fastmath={"reassoc", "contract"}, forceinline=True, cache=False)


@part
def _gather(x: Array, lags: Array, t: int, order: int, terms: Array) -> None:
    """Fill `terms`, (dims, 1 + lags), with the step and the displacements that predict it."""
    for axis in range(x.shape[1]):
        terms[axis, 0] = x[t, axis] - x[t - 1, axis]
        for n in range(order):
            terms[axis, n + 1] = x[t - 1, axis] - x[t - 1 - lags[n], axis]


@part
def _innovation(terms: Array, coefficients: Array, state: int, order: int, error: Array) -> float:
    """Fill `error`, (dims,), and return its squared length."""
    total = 0.0
    for axis in range(len(terms)):
        value = terms[axis, 0]
        for n in range(order):
            value -= coefficients[state, order, n] * terms[axis, n + 1]
        error[axis] = value
        total += value * value
    return total


@part
def _by_order(weights: Array, t: int, state: int, reach: int, shares: Array) -> None:
    """Fill `shares` with a step's weight at each order, of which none exceeds its `reach`."""
    lowest = len(shares) - weights.shape[2]
    for n in range(len(shares)):
        shares[n] = 0.0
    for stage in range(weights.shape[2]):
        shares[min(lowest + stage, reach)] += weights[t, state, stage]


@loop
def _surprise(
    x: Array, reach: Array, law: tuple, factor: Array, slope: Array, result: Array
) -> None:
    """Fill `result` with `factor` + `slope` times the squared innovation, at the highest orders."""
    lags, coefficients, width, _ = law
    orders = result.shape[2]
    lowest = len(lags) + 1 - orders
    terms, error = np.empty((x.shape[1], len(lags) + 1)), np.empty(x.shape[1])
    for t in range(len(x)):
        if reach[t] < 0:
            continue
        _gather(x, lags, t, reach[t], terms)
        for k in range(len(width)):
            value = 1.0
            for stage in range(orders):
                if stage == 0 or lowest + stage <= reach[t]:  # or else the order below stands
                    n = min(lowest + stage, reach[t])
                    squared = _innovation(terms, coefficients, k, n, error)
                    value = factor[k, n] + slope[k, n] * squared
                result[t, k, stage] = value


@loop
def _moments(
    x: Array, reach: Array, law: tuple, weights: Array, moments: Array, counts: Array
) -> None:
    """Add up the weighted products of the terms, and the weights, by state and order."""
    lags, coefficients, width, nu = law
    dims, size = x.shape[1], len(lags) + 1
    terms, error, products = np.zeros((dims, size)), np.empty(dims), np.empty(size * size)
    shares = np.empty(size)
    for t in range(len(x)):
        if reach[t] < 0:
            continue
        _gather(x, lags, t, reach[t], terms)  # terms beyond an order are never read back
        for i in range(size * size):
            products[i] = 0.0
        for axis in range(dims):
            for i in range(size):
                for j in range(size):
                    products[i * size + j] += terms[axis, i] * terms[axis, j]
        for k in range(len(width)):
            _by_order(weights, t, k, reach[t], shares)
            for n in range(reach[t] + 1):
                if shares[n] > NEGLIGIBLE:
                    surprise = 1 + _innovation(terms, coefficients, k, n, error) / width[k, n]
                    weight = shares[n] * (1 + dims / nu) / surprise
                    counts[k, n] += weight
                    for i in range(size * size):
                        moments[k, n, i] += weight * products[i]


@loop
def _pull(x: Array, reach: Array, law: tuple, weights: Array, noise: Array, result: Array) -> None:
    """Add the gradient of the log likelihood in the positions, times each state's `noise`."""
    lags, coefficients, width, nu = law
    dims, size = x.shape[1], len(lags) + 1
    terms, error, shares = np.empty((dims, size)), np.empty(dims), np.empty(size)
    for t in range(len(x)):
        if reach[t] < 0:
            continue
        _gather(x, lags, t, reach[t], terms)
        for k in range(len(width)):
            _by_order(weights, t, k, reach[t], shares)
            for n in range(reach[t] + 1):
                if shares[n] > NEGLIGIBLE:
                    squared = _innovation(terms, coefficients, k, n, error)
                    gain = shares[n] * noise[k] * (nu + dims) / (width[k, n] + squared)
                    for axis in range(dims):
                        force = gain * error[axis]
                        result[t, axis] -= force
                        result[t - 1, axis] += force
                        for i in range(n):
                            result[t - 1, axis] += force * coefficients[k, n, i]
                            result[t - 1 - lags[i], axis] -= force * coefficients[k, n, i]
