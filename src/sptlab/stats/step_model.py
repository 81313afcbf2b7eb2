"""A model of the sizes of steps, against which jumps, stray points and a search radius stand out.

An ordinary step is Gaussian. Its variance lies on a grid, and stays the same along a track until
it is drawn anew from a distribution that is learnt from the data. That covers slow and fast
particles and changes of state. From step to step the variance may also scatter a little, as it
does in compressed video. A jump is a single step of a much larger variance, which leaves the state
as it was. This is a hidden Markov model, fitted by expectation maximisation (Baum and Welch).
Squared sizes are binned, so that a step costs one row of a table.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtr, chdtrc

from sptlab.kernels import kernel
from sptlab.stats.ragged import rank_within

STATES = 32
JUMP_SIZES = 8
BINS = 160  # bin number BINS stands for a step of unknown size
SCATTER = {1.0: 0.85, 0.1: 0.02, 0.4: 0.08, 2.5: 0.05}  # factor on the variance -> share at first
JUMP_RATIO = 12  # a jump has at least this many times the variance of the steps around it
MOST_JUMPS = 0.3  # of the steps; any more are the ordinary motion
MOST_SWITCHES = 0.05  # per step; a state that lasted one step would be a jump
LEAST_KEPT = 0.45  # of a state's steps within the search radius; faster states look much alike
SAMPLE = 50_000  # steps that the model is fitted to
CHAIN = 1000  # steps; a longer track is cut, to bound the memory
CLEAR = 10  # the log-likelihood ratio at which jumps or a search radius count as shown


@dataclass(frozen=True)
class StepSizes:
    """The squared size of the step into each point. It is NaN where that is not known."""

    squares: np.ndarray  # (points,)
    offsets: np.ndarray  # (tracks + 1,)
    dims: int
    largest: float  # square that must be told from smaller ones
    binned_like: "StepSizes | None" = None  # other steps, whose bins these share

    @cached_property
    def known(self) -> np.ndarray:
        """The squares that are not NaN."""
        return self.squares[~np.isnan(self.squares)]

    @cached_property
    def chains(self) -> np.ndarray:
        """The first and last-plus-one point of each stretch of steps, (stretches, 2)."""
        cuts = -(-(np.diff(self.offsets) - 1) // CHAIN)
        starts = np.repeat(self.offsets[:-1] + 1, cuts) + CHAIN * rank_within(cuts)
        return np.column_stack([starts, np.minimum(starts + CHAIN, self.offsets[1:].repeat(cuts))])

    @cached_property
    def sample(self) -> np.ndarray:
        """Evenly spaced `chains` with about SAMPLE steps in all."""
        share = min(1, SAMPLE / np.diff(self.chains).sum())
        count = max(round(share * len(self.chains)), 1)
        return self.chains[np.linspace(0, len(self.chains) - 1, count).astype(int)]

    @cached_property
    def smallest_variance(self) -> float:
        """A variance per axis below which states need not be told apart."""
        moving = self.known[self.known > 0]
        some = moving[:: len(moving) // SAMPLE + 1]
        return max(np.quantile(some, 0.05) / self.dims, 1e-12 * self.largest)

    @cached_property
    def edges(self) -> np.ndarray:
        """The edges of the bins of squared size, from zero to infinity."""
        if self.binned_like:
            return self.binned_like.edges
        inner = np.geomspace(self.smallest_variance / 10, 0.999 * self.largest, BINS - 1)
        return np.concatenate([[0], inner, [np.inf]])

    def bin_of(self, squares: np.ndarray) -> np.ndarray:
        """The bin of each squared size."""
        first, ratio = self.edges[1], self.edges[2] / self.edges[1]
        place = np.log(np.maximum(squares / first, 0.5 / ratio)) / np.log(ratio) + 1
        return np.nan_to_num(place.clip(0, BINS - 1), copy=False, nan=BINS).astype(np.uint8)

    @cached_property
    def bins(self) -> np.ndarray:
        """The bin of each step."""
        return self.bin_of(self.squares)


@dataclass(frozen=True)
class StepModel:
    """The model of one recording's steps. Variances are per axis."""

    sizes: StepSizes
    cutoff: float  # the square of a search radius, or infinity
    variances: np.ndarray  # (STATES,)
    ordinary: np.ndarray  # (BINS, STATES, factors of SCATTER) the probability of each bin
    jumping: np.ndarray  # (BINS, STATES, JUMP_SIZES) the same for a jump
    weights: np.ndarray  # (STATES,) the distribution that a new state is drawn from
    switch_rate: float
    scatter: np.ndarray  # the share of the ordinary steps that has each factor
    jump_rates: np.ndarray  # (JUMP_SIZES,) the probability per step of a jump of each size

    @classmethod
    def fit(
        cls,
        sizes: StepSizes,
        cutoff: float | None = None,
        iterations: int = 30,
        least_kept: float = LEAST_KEPT,
    ) -> Self:
        """Fit the model. Given a `cutoff`, steps are plain Gaussians that end at that square.

        The fastest state then has the share `least_kept` of its steps within the cutoff.
        """
        scatter = SCATTER if cutoff is None else {1.0: 1.0}
        cutoff = cutoff or np.inf
        dims, low, largest = sizes.dims, sizes.smallest_variance, sizes.largest
        high = largest / dims
        if np.isfinite(cutoff):
            tried = np.geomspace(cutoff / 10, 10 * cutoff, 200)
            high = tried[chdtr(dims, cutoff / tried) > least_kept].max()
        variances = np.geomspace(min(low, high / 10), high, STATES)
        jump_variances = np.maximum(
            JUMP_RATIO * variances[:, None], np.geomspace(low, largest / dims, JUMP_SIZES)
        )
        # Steps beyond the radius can only be jumps, which the radius then did not cut.
        jump_cutoff = cutoff if cutoff >= largest else np.inf
        return cls(
            sizes,
            cutoff,
            variances,
            _bin_probabilities(sizes, np.outer(variances, list(scatter)), cutoff),
            _bin_probabilities(sizes, jump_variances, jump_cutoff),
            np.full(STATES, 1 / STATES),
            0.01,
            np.array(list(scatter.values())),
            np.full(JUMP_SIZES, 0.004 / JUMP_SIZES),
        ).improved(iterations)

    def adapted(self, squares: np.ndarray, offsets: np.ndarray) -> Self:
        """This model for a part of its steps. A few rounds let it favour that part's own states."""
        sizes = replace(self.sizes, squares=squares, offsets=offsets, binned_like=self.sizes)
        return replace(self, sizes=sizes).improved(3)

    def improved(self, iterations: int) -> Self:
        """The model after more rounds of expectation maximisation."""
        model, chains = self, self.sizes.sample
        floor = 0.1 / len(self.sizes.known)  # the rarest jumps are not in the sample
        for _ in range(iterations):
            visits, draws, _, _ = model._smooth(chains)
            steps = max(visits.sum(), 1)
            visits /= model._emission
            jumps = np.tensordot(visits, model.jumping, 2) * model.jump_rates / steps
            jumps *= MOST_JUMPS / max(jumps.sum(), MOST_JUMPS)
            scatter = np.tensordot(visits, model.ordinary, 2) ** 1.5 * model.scatter + 1e-12
            switches = (draws.sum() - len(chains)) / np.diff(chains).sum()
            # Going half as far again as the plain update roughly halves the rounds it takes.
            weights = draws * np.sqrt(draws / model.weights)
            model = replace(
                model,
                weights=np.maximum(weights / weights.sum(), 1e-10),
                switch_rate=np.clip(switches**2 / model.switch_rate, 1e-4, MOST_SWITCHES),
                scatter=scatter / scatter.sum(),
                jump_rates=np.maximum(jumps, floor * (model.jump_rates > 0)),
            )
        return model

    @cached_property
    def _jump_emission(self) -> np.ndarray:
        return self.jumping @ self.jump_rates

    @cached_property
    def _emission(self) -> np.ndarray:
        return (
            (1 - self.jump_rates.sum()) * self.ordinary @ self.scatter + self._jump_emission + 1e-15
        )

    @cached_property
    def jump_table(self) -> np.ndarray:
        """The probability that a step of each bin and state is a jump, (BINS, STATES)."""
        return self._jump_emission / self._emission

    @cached_property
    def occupancy(self) -> np.ndarray:
        """The share of the steps that each state has."""
        visits = self._smooth(self.sizes.sample)[0].sum(axis=0)
        return visits / visits.sum()

    @cached_property
    def log_likelihood(self) -> float:
        """That of the sample of steps."""
        return self._smooth(self.sizes.sample)[2]

    def expected(self, table: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """For each point, the mean of `table`, (BINS, STATES), over the state of its step.

        The row is the step's own bin unless `rows` gives another. An unknown size gives zero.
        """
        chains = self.sizes.chains
        if rows is not None:
            wanted = np.append(0, np.cumsum(rows < BINS))
            chains = chains[wanted[chains[:, 1]] > wanted[chains[:, 0]]]
        return self._smooth(chains, table, rows)[3]

    @cached_property
    def jump_posterior(self) -> np.ndarray:
        """For each point, the probability that its step is a jump, given that there are any."""
        return self.expected(self.jump_table)

    def jump_probability(self) -> np.ndarray:
        """For each point, the probability that its step is a jump. All zero unless jumps show."""
        probability = self.jump_posterior
        # A step is more likely with jumps than without by (1 - rate) / (1 - probability).
        gain = -np.log1p(-probability.clip(max=1 - 1e-6)).sum(dtype=float)
        gain += len(self.sizes.known) * np.log1p(-min(self.jump_rates.sum(), 0.99))
        return probability * (gain > CLEAR)

    def tail_table(self, factor: float) -> np.ndarray:
        """The chance of an ordinary step in each bin or beyond, at `factor` times the variance."""
        variances = factor * np.outer(self.variances, list(SCATTER))
        return chdtrc(self.sizes.dims, self.sizes.edges[:-1, None, None] / variances) @ self.scatter

    def _smooth(
        self, chains: np.ndarray, table: np.ndarray | None = None, rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        """Visits by bin and state, draws of each state, the log-likelihood and means of `table`."""
        bins = self.sizes.bins
        means = np.zeros(0 if table is None else len(bins), np.float32)
        emission = np.vstack([self._emission, np.ones(STATES)]).astype(np.float32)
        lookup = np.zeros_like(emission)
        lookup[:BINS] = 0 if table is None else table
        weights, rate = self.weights.astype(np.float32), np.float32(self.switch_rate)
        visits, draws = np.zeros_like(emission), np.zeros_like(weights)
        rows = bins if rows is None else rows
        total = _forward_backward(
            bins, chains, emission, weights, rate, lookup, rows, means, visits, draws
        )
        return visits[:BINS].astype(float), draws.astype(float), total, means


def _bin_probabilities(sizes: StepSizes, variances: np.ndarray, cutoff: float) -> np.ndarray:
    """Those of Gaussian steps that are truncated at `cutoff`, with the bins on the first axis."""
    edges = np.minimum(sizes.edges, cutoff).reshape(-1, *[1] * variances.ndim)
    below = chdtr(sizes.dims, edges / variances)
    return np.diff(below, axis=0) / below[-1]


@kernel(fastmath=True)
def _forward_backward(
    bins: np.ndarray,
    chains: np.ndarray,
    emission: np.ndarray,
    weights: np.ndarray,
    rate: np.float32,
    lookup: np.ndarray,
    rows: np.ndarray,
    means: np.ndarray,
    visits: np.ndarray,
    draws: np.ndarray,
) -> float:
    """A state stays or is drawn anew, so a step costs STATES operations and not their square."""
    one, zero, states = np.float32(1), np.float32(0), len(weights)
    forward, inverse = np.empty((CHAIN + 1, states), np.float32), np.empty(CHAIN + 1, np.float32)
    backward, log_likelihood = np.empty(states, np.float32), 0.0
    for chain in range(len(chains)):
        first, count, inverse[0] = chains[chain, 0], chains[chain, 1] - chains[chain, 0], one
        for k in range(states):
            forward[0, k], backward[k] = weights[k], one
        for t in range(count):
            b, total, stay = bins[first + t], zero, (one - rate) * inverse[t]
            for k in range(states):
                forward[t + 1, k] = (stay * forward[t, k] + rate * weights[k]) * emission[b, k]
                total += forward[t + 1, k]
            inverse[t + 1] = one / total
        for t in range(count - 1, -1, -1):
            b, scale, redrawn = bins[first + t], inverse[t + 1], zero
            if len(means):
                row, mean = rows[first + t], zero
                for k in range(states):
                    mean += forward[t + 1, k] * backward[k] * lookup[row, k]
                means[first + t] = mean * scale
            else:
                log_likelihood -= np.log(scale)
                drawn = scale * (rate if t else one)
                for k in range(states):
                    visits[b, k] += forward[t + 1, k] * backward[k] * scale
                    draws[k] += drawn * weights[k] * emission[b, k] * backward[k]
            for k in range(states):
                backward[k] *= emission[b, k] * scale
                redrawn += weights[k] * backward[k]
            for k in range(states):
                backward[k] = (one - rate) * backward[k] + rate * redrawn
    return log_likelihood
