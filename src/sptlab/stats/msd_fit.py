"""D and the exponent of MSD curves, with errors that allow for the correlation between lags.

On each axis the model is amplitude · blurred_msd(lag, alpha, exposure) + 2 · noise².
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sptlab.kernels import in_parts, kernel
from sptlab.stats.camera import Camera
from sptlab.stats.msd import Msd
from sptlab.stats.ragged import rank_within

ALPHAS = np.arange(20, 2001) / 1000
CAMERA_MISFIT = 0.2  # of the first MSD value: no lag is trusted beyond this, however well sampled
REACH = 4  # displacements further apart than this many of the longest lag count as independent


@dataclass(frozen=True)
class Curves:
    """A few lags of each curve, (curves, lags). Padding has no pairs."""

    lag: np.ndarray
    msd: np.ndarray  # per axis
    pairs: np.ndarray
    dims: int

    @classmethod
    def of(cls, msd: Msd, most: np.ndarray) -> Self:
        """For each track, the first `most` of its lags that have pairs."""
        rows = np.flatnonzero(msd.pairs)
        column = rank_within(np.bincount(msd.track[rows], minlength=len(most)))
        keep = column < most[msd.track[rows]]
        rows, place = rows[keep], (msd.track[rows[keep]], column[keep])
        shape = len(most), column[keep].max(initial=0) + 1
        lag, values, pairs = np.ones(shape, np.int64), np.zeros(shape), np.zeros(shape)
        lag[place], pairs[place] = msd.lag[rows], msd.pairs[rows]
        values[place] = msd.sums[rows].mean(axis=1) / msd.pairs[rows]
        return cls(lag, values, pairs, msd.sums.shape[1])

    def select(self, rows: np.ndarray) -> Self:
        """Some of the curves."""
        return type(self)(self.lag[rows], self.msd[rows], self.pairs[rows], self.dims)

    @property
    def size(self) -> np.ndarray:
        """The number of lags of each curve."""
        return np.count_nonzero(self.pairs, axis=1)


@dataclass(frozen=True)
class Fit:
    """One fitted quantity for each of several MSD curves."""

    value: np.ndarray  # (curves,)
    influence: np.ndarray  # (curves, lags) its derivative by each MSD value
    error: np.ndarray  # its standard error, if the track is the Gaussian process that was fitted
    amplitude: np.ndarray


def noise_floor(camera: Camera) -> float:
    """What the localisation error adds to the MSD on each axis, as a mean over the tracks."""
    return 2 * camera.noise**2 * np.exp(2 * camera.noise_spread**2)


def fit_diffusion(curves: Curves, camera: Camera) -> Fit:
    """D in length² per frame, as half the slope. A free intercept takes up blur and noise.

    Only a curve of one lag needs the camera for it. The most precise weights would rest on the
    first two lags, which is where real cameras depart from the model.
    """
    weight = curves.pairs
    shape = camera.blur.msd(curves.lag, 1.0)
    centred = shape - np.average(shape, axis=1, weights=weight, keepdims=True)
    lone = curves.size == 1
    centred[lone] = shape[lone]
    influence = weight * centred / (2 * np.sum(weight * centred**2, axis=1, keepdims=True))
    signal = curves.msd - noise_floor(camera)
    amplitude = np.average(signal / shape, axis=1, weights=weight / curves.lag).clip(0)
    error = _error(curves, influence, np.ones(len(weight)), amplitude, camera)
    return Fit(np.sum(influence * signal, axis=1), influence, error, amplitude)


def fit_exponent(curves: Curves, camera: Camera, noise: np.ndarray | None = None) -> Fit:
    """Alpha, with errors in proportion to the model: unlike a fit of logarithms, not biased low.

    `noise` is each curve's own localisation error, in place of the camera's mean.
    """
    lags, column = np.unique(curves.lag, return_inverse=True)
    shapes = camera.blur.msd(lags, ALPHAS[:, None])
    weight = curves.pairs / curves.lag
    floor = np.full(len(weight), noise_floor(camera)) if noise is None else 2 * noise**2
    row, amplitude = np.empty(len(weight), np.int64), np.empty(len(weight))
    in_parts(_search, len(weight), curves.msd, weight, column, shapes, floor, row, amplitude)

    shape, slope = shapes[row[:, None], column], np.gradient(shapes, ALPHAS, axis=0)
    slope = slope[row[:, None], column]
    weight = weight / (amplitude[:, None] * shape + floor[:, None]) ** 2
    along = np.sum(weight * shape * slope, 1) / np.sum(weight * shape**2, 1)
    own = slope - along[:, None] * shape  # what a change of amplitude cannot mimic
    influence = weight * own / (amplitude * np.sum(weight * own**2, 1))[:, None]
    error = _error(curves, influence, ALPHAS[row], amplitude, camera)
    return Fit(ALPHAS[row], influence, error, amplitude)


def fit_exponent_and_offset(curve: Curves, camera: Camera) -> Fit:
    """Alpha of one well-sampled curve, with a free offset in place of the camera's noise."""
    msd = curve.msd[0]
    scale = 1 / np.hypot(msd * np.sqrt(curve.lag[0] / curve.pairs[0]), CAMERA_MISFIT * msd[0])
    shapes = camera.blur.msd(curve.lag, ALPHAS[:, None])
    centred = shapes - np.average(shapes, axis=1, weights=scale**2, keepdims=True)
    explained = (centred * scale**2) @ msd / np.linalg.norm(centred * scale, axis=1)
    row = explained.argmax()
    amplitude = max(explained[row] / np.linalg.norm(centred[row] * scale), 1e-6 * msd.max())
    slope = amplitude * np.gradient(shapes, ALPHAS, axis=0)[row]
    design = np.column_stack([slope, amplitude * shapes[row], np.full(len(msd), msd[0])])
    influence = np.linalg.pinv(design * scale[:, None])[:1] * scale
    alpha, amplitudes = ALPHAS[[row]], np.array([amplitude])
    return Fit(alpha, influence, _error(curve, influence, alpha, amplitudes, camera), amplitudes)


@kernel(fastmath=True)
def _misfit(
    msd: np.ndarray, weight: np.ndarray, column: np.ndarray, shape: np.ndarray, floor: float
) -> tuple[float, float]:
    """The gamma deviance at the best amplitude, and that amplitude."""
    highest = 0
    for j in range(len(msd)):
        highest = j if msd[j] > msd[highest] else highest
    amplitude = msd[highest] / shape[column[highest]]
    least = 1e-6 * amplitude
    for _ in range(6 if floor else 1):
        top = bottom = 0.0
        for j in range(len(msd)):
            model = amplitude * shape[column[j]] + floor
            scaled = weight[j] * shape[column[j]] / (model * model)
            top, bottom = top + scaled * (msd[j] - floor), bottom + scaled * shape[column[j]]
        amplitude = max(top / bottom, least)
    total = 0.0
    for j in range(len(msd)):
        model = amplitude * shape[column[j]] + floor
        total += weight[j] * (msd[j] / model + np.log(model))
    return total, amplitude


@kernel
def _search(
    begin: int,
    end: int,
    msd: np.ndarray,
    weight: np.ndarray,
    column: np.ndarray,
    shapes: np.ndarray,
    floors: np.ndarray,
    rows: np.ndarray,
    amplitudes: np.ndarray,
) -> None:
    """Fill in the row of `shapes` that fits each curve best, and its amplitude, by bisection."""
    for i in range(begin, end):
        low, high, floor = 0, len(shapes) - 1, floors[i]
        while low < high:
            middle = (low + high) // 2
            here = _misfit(msd[i], weight[i], column[i], shapes[middle], floor)[0]
            if _misfit(msd[i], weight[i], column[i], shapes[middle + 1], floor)[0] < here:
                low = middle + 1
            else:
                high = middle
        rows[i], amplitudes[i] = low, _misfit(msd[i], weight[i], column[i], shapes[low], floor)[1]


def _error(
    curves: Curves, influence: np.ndarray, alpha: np.ndarray, amplitude: np.ndarray, camera: Camera
) -> np.ndarray:
    lags = np.arange((REACH + 1) * curves.lag.max(initial=1) + 1)
    alphas, row = np.unique(np.round(alpha * 20).clip(1, 39) / 20, return_inverse=True)
    shapes = camera.blur.msd(lags, alphas[:, None])
    variance, model = np.empty(len(row)), (shapes, row, amplitude, float(noise_floor(camera)))
    in_parts(_variance, len(row), curves.lag, curves.pairs, influence, *model, variance)
    return np.sqrt(variance.clip(0) / curves.dims)


@kernel(fastmath=True)
def _variance(
    begin: int,
    end: int,
    lag: np.ndarray,
    pairs: np.ndarray,
    influence: np.ndarray,
    shapes: np.ndarray,
    row: np.ndarray,
    amplitude: np.ndarray,
    floor: float,
    result: np.ndarray,
) -> None:
    """Var(Σ influence · MSD) on one axis: squares of normals covary as twice their covariance²."""
    zero = shapes.shape[1]  # where lag 0 lies in `msd`, which runs over negative lags too
    msd = np.empty(2 * zero)
    for i in range(begin, end):
        size = 0
        while size < lag.shape[1] and pairs[i, size] > 0:
            size += 1
        longest, total = lag[i, size - 1], 0.0
        for k in range((REACH + 1) * longest + 1):
            msd[zero + k] = msd[zero - k] = amplitude[i] * shapes[row[i], k] + floor if k else 0.0
        for p in range(size):
            for q in range(p + 1):
                a, b, na, nb, both = lag[i, p], lag[i, q], pairs[i, p], pairs[i, q], 0.0
                first = max(-REACH * longest, 1 - int(na))
                # For displacements k frames apart: the MSD between their ends and their starts
                at = zero + first
                ends, starts, outer, inner = (
                    msd[at + b - a :],
                    msd[at:],
                    msd[at + b :],
                    msd[at - a :],
                )
                for k in range(min(REACH * longest, int(nb) - 1) + 1 - first):
                    cross = outer[k] + inner[k] - ends[k] - starts[k]
                    both += (min(na, nb - (first + k)) - max(0, -first - k)) * cross * cross / 2
                total += (2 - (p == q)) * influence[i, p] * influence[i, q] * both / (na * nb)
        result[i] = total
