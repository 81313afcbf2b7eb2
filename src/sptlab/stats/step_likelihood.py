"""The likelihood of steps under many stationary Gaussian models at once.

A model is the autocovariance of the steps, up to a scale. Each step is predicted from up to ORDER
earlier ones (Levinson-Durbin), which is exact for ORDER + 1 steps and takes linear time beyond.
Prediction starts afresh after a gap. The squared errors of prediction add up to a weighted sum of
the steps' lagged products, so one product of matrices serves all tracks and all models.

Scales are expressed by the variance of second differences, x[t + 1] - 2 x[t] + x[t - 1]. Unlike
the variance of the steps, it converges quickly however persistent the motion is.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from sptlab.kernels import kernel
from sptlab.stats.ragged import rank_within, single_steps
from sptlab.tracks import Tracks

ORDER = 32
LONG = ORDER + 2  # steps in a row, from which on the filter of the highest order is used again
MOST_SAMPLED = 50_000  # tracks
WHITE_NOISE = np.pad([2 / 6, -1 / 6], (0, ORDER - 1))  # the model of pure localisation error


@dataclass(frozen=True)
class Steps:
    """Single-frame steps in groups, such as tracks. A jump across missing frames is not a step."""

    values: np.ndarray  # (steps, dims)
    history: np.ndarray  # (steps,) earlier steps of the group that adjoin this one
    offsets: np.ndarray  # (groups + 1,)

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        """The steps of the tracks, with a group for each."""
        ends, values = single_steps(tracks)
        return cls(values, tracks.run_length[ends] - 1, np.searchsorted(ends, tracks.offsets))

    @classmethod
    def of_some(cls, tracks: Tracks, fewest: int) -> Self:
        """Those of up to MOST_SAMPLED tracks that may have `fewest` steps, to `sample` from."""
        able = np.flatnonzero(tracks.lengths > fewest)
        many = len(able) > MOST_SAMPLED
        return cls.of(tracks[able[:: len(able) // MOST_SAMPLED + 1]] if many else tracks)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, starts: np.ndarray, counts: np.ndarray) -> Self:
        """New groups, of `counts` steps from each of `starts`."""
        offsets = np.concatenate([[0], np.cumsum(counts)])
        within = rank_within(counts)
        index = np.repeat(starts, counts) + within
        return type(self)(self.values[index], np.minimum(self.history[index], within), offsets)

    def select(self, groups: np.ndarray | slice) -> Self:
        """Some of the groups."""
        starts, counts = self.offsets[:-1][groups], self.counts[groups]
        if np.array_equal(starts, self.offsets[:-1]) and np.array_equal(counts, self.counts):
            return self  # with what it has worked out already
        return self.take(starts, counts)

    def sample(self, longest: int, budget: int) -> Self:
        """Evenly spaced pieces of up to `longest` steps, with about `budget` steps in all.

        Groups with fewer than two second differences, and straight pieces, are left out.
        """
        cuts = np.ceil(self.counts / longest).astype(int) * (self.pairs >= 2)
        counts = np.repeat(self.counts // np.maximum(cuts, 1), cuts)
        starts = np.repeat(self.offsets[:-1], cuts) + rank_within(cuts) * counts
        cost = np.maximum(counts, ORDER).sum()  # a short piece takes as long as one of ORDER steps
        number = int(np.ceil(len(counts) * min(1, budget / max(cost, 1))))
        chosen = np.linspace(0, len(counts) - 1, number).astype(int)
        pieces = self.take(starts[chosen], counts[chosen])
        return pieces.select(~pieces.straight)

    def total(self, per_step: np.ndarray) -> np.ndarray:
        """The sum over each group."""
        return np.bincount(self.owner, per_step, len(self))

    @property
    def dims(self) -> int:
        """The number of spatial axes."""
        return self.values.shape[1]

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of steps in each group."""
        return np.diff(self.offsets)

    @cached_property
    def owner(self) -> np.ndarray:
        """The index of each step's group."""
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def pairs(self) -> np.ndarray:
        """The number of second differences, which are pairs of neighbouring steps, per group."""
        return self.total(self.history > 0)

    @cached_property
    def sum_of_squares(self) -> np.ndarray:
        """The sum of the squared lengths of each group's steps."""
        return self.total(np.einsum("sd,sd->s", self.values, self.values))

    @cached_property
    def second_difference_var(self) -> np.ndarray:
        """The mean squared difference between neighbouring steps, per axis, for each group."""
        change = np.diff(self.values, axis=0, prepend=self.values[:1])
        squares = np.einsum("sd,sd->s", change, change) * (self.history > 0)
        return self.total(squares) / (self.dims * np.maximum(self.pairs, 1))

    @cached_property
    def lagged_products(self) -> list[tuple[int, np.ndarray | slice, np.ndarray]]:
        """For each length of gap-free run: it, the groups that have such runs, and their sums.

        The sums are (groups, terms), as in `_terms`. Runs of LONG steps or more count as LONG.
        """
        starts = np.flatnonzero(self.history == 0)
        counts = np.diff(starts, append=len(self.history))
        flat, lengths, result = np.ravel(self.values).astype(float), counts.clip(max=LONG), []
        for length in np.unique(lengths).tolist():
            runs, terms = np.flatnonzero(lengths == length), _terms(length)
            groups, rows = np.unique(self.owner[starts[runs]], return_inverse=True)
            sums = np.zeros((len(groups), terms.sum()))
            _add_lagged_products(flat, self.dims, starts[runs], counts[runs], terms, rows, sums)
            result.append((length, groups if len(groups) < len(self) else slice(None), sums))
        return result

    @cached_property
    def orders(self) -> np.ndarray:
        """How many of a group's steps are predicted from 0, 1, ... ORDER others."""
        cells = self.owner * (ORDER + 1) + self.history.clip(max=ORDER)
        return np.bincount(cells, minlength=len(self) * (ORDER + 1)).reshape(-1, ORDER + 1)

    @property
    def log_variance_error(self) -> np.ndarray:
        """The standard error of ln(second_difference_var). Neighbours correlate at about -0.55."""
        return np.sqrt(2 * (1 + 2 * 0.55**2) / (self.dims * np.maximum(self.pairs, 1)))

    @property
    def straight(self) -> np.ndarray:
        """Which groups have steps that are all equal but for rounding, and so no likelihood."""
        return self.second_difference_var * self.counts <= 1e-12 * self.sum_of_squares


def normalized(covariance: np.ndarray) -> np.ndarray:
    """Autocovariances of steps, (..., lags), scaled so that second differences have variance 1."""
    return covariance / (2 * (covariance[..., :1] - covariance[..., 1:2]))


@dataclass(frozen=True, eq=False)
class StepModels:
    """Gaussian models of the steps, held as the filters that turn steps into unit normals."""

    filters: np.ndarray  # (taps, models); that of order p is p + 1 rows, below the lower orders
    log_gain: np.ndarray  # (orders, models)

    @classmethod
    def of(cls, covariance: np.ndarray) -> Self:
        """The models with these autocovariances at lags 0 to ORDER, (models, ORDER + 1)."""
        covariance = covariance.T.copy()
        taps, variance = np.ones_like(covariance[:1]), covariance[0]
        filters = [taps / np.sqrt(variance)]
        for order in range(1, ORDER + 1):
            reflection = np.sum(taps * covariance[order:0:-1], axis=0) / variance
            taps = np.vstack([taps, 0 * variance])
            taps, variance = taps - reflection * taps[::-1], variance * (1 - reflection**2)
            filters.append(taps / np.sqrt(variance))
        return cls(np.vstack(filters), np.log([taps[0] for taps in filters]))

    def fit(self, steps: Steps, unit_variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood at the best scale, and that scale, both (groups, models).

        The first is known up to a constant for each group. The second is the logarithm of the
        factor on the model's covariance, over the group's `unit_variance`.
        """
        count = (steps.counts * steps.dims)[:, None]
        unit = count * unit_variance[:, None]
        squares = np.zeros((len(steps), self.filters.shape[1]))
        for length, groups, sums in steps.lagged_products:
            squares[groups] += (sums / unit[groups]) @ _weights(self, length)
        scale = np.log(squares, out=squares)
        peak = (steps.orders * (2 * steps.dims / count)) @ self.log_gain
        peak -= scale
        peak *= count / 2
        return peak, scale


def _terms(length: int) -> np.ndarray:
    """How many entries of each diagonal of the matrix D are needed, for a run of this length.

    The squares of a run's whitened steps sum to filter · D · filter. D[i, i + lag] is the sum of
    the products of steps `lag` apart, less the first i and the last i of them. This is exact for
    an autoregression, its first steps included. In a short run, the second half of each diagonal
    is the first with the opposite sign.
    """
    diagonals = np.arange(min(length, ORDER + 1), 0, -1)
    return diagonals if length == LONG else (diagonals + 1) // 2


@lru_cache(maxsize=LONG + 6)
def _weights(models: StepModels, length: int) -> np.ndarray:
    """The weight of each of the `_terms` in the sum of squared whitened steps, (terms, models)."""
    terms = _terms(length)
    size = len(terms)
    taps = np.pad(models.filters[size * (size - 1) // 2 :][:size], [(0, 1), (0, 0)])
    rows = []
    for lag, count in enumerate(terms):
        weight = taps[:count] * taps[lag : lag + count]
        if length < LONG:
            weight -= taps[::-1][:count] * taps[::-1][lag : lag + count]
        rows.append(weight * (2 if lag else 1))  # D is symmetric
    return np.vstack(rows)


@kernel(fastmath=True)
def _add_lagged_products(
    flat: np.ndarray,
    dims: int,
    starts: np.ndarray,
    counts: np.ndarray,
    terms: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the `_terms` of each run of steps to its row of `sums`."""
    for run in range(len(starts)):
        x, column = flat[starts[run] * dims : (starts[run] + counts[run]) * dims], 0
        for lag in range(len(terms)):
            later, total = x[lag * dims :], 0.0
            for k in range(len(later)):
                total += x[k] * later[k]
            for i in range(terms[lag]):
                sums[rows[run], column] += total
                column += 1
                for k in range(i * dims, (i + 1) * dims):
                    total -= x[k] * later[k] + x[len(later) - 1 - k] * later[len(later) - 1 - k]
