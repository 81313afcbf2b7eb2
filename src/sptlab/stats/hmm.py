"""Hidden Markov chains over the frames of tracks, for any law of what each state emits.

What a state emits may depend on its age, the frames since it was entered. Ages fall into stages:
`stages[age]`, with the last entry for all older ones. A plain chain has the single stage 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from sptlab.kernels import kernel
from sptlab.tracks import Tracks

Law = TypeVar("Law")
AGELESS = np.zeros(1, dtype=np.int64)
UNSEEN = 0.01  # the count given to each start and switch, so that none is ever impossible
HUGE = 1e200  # the backward term of an age that the track has ruled out must not overflow
DEEPEST = -200.0  # the most that one point can count against a state, which prevents underflow


@dataclass(frozen=True)
class Posterior:
    by_stage: np.ndarray  # (points, states, stages)
    switches: np.ndarray  # (states, states) expected, over the single-frame steps free to switch
    by_track: np.ndarray  # log likelihoods

    @property
    def log_likelihood(self) -> float:
        return float(self.by_track.sum())

    @property
    def probability(self) -> np.ndarray:
        """(points, states)."""
        return self.by_stage @ np.ones(self.by_stage.shape[2])


@dataclass(frozen=True)
class Chain:
    start: np.ndarray  # (states,)
    transition: np.ndarray  # (states, states), from a row to a column in one frame
    shortest: int = 1  # frames that a stay lasts before `transition` applies to it

    @classmethod
    def sticky(cls, states: int, dwell: float, shortest: int = 1) -> Self:
        """Equal states that are drawn anew every `dwell` frames."""
        even = np.full(states, 1 / states)
        return cls(even, np.eye(states) * (1 - 1 / dwell) + even / dwell, shortest)

    def refit(self, posterior: Posterior, tracks: Tracks) -> Self:
        start = posterior.by_stage[tracks.offsets[:-1]].sum(axis=(0, 2)) + UNSEEN
        counts = posterior.switches + UNSEEN
        return type(self)(
            start / start.sum(), counts / counts.sum(axis=1, keepdims=True), self.shortest
        )

    def hastened(self, factor: float) -> Self:
        """With the odds of every switch so many times higher."""
        odds = self.transition * np.where(np.eye(len(self.start)), 1, factor)
        return replace(self, transition=odds / odds.sum(axis=1, keepdims=True))

    def posterior(
        self, log_emission: np.ndarray, tracks: Tracks, stages: np.ndarray = AGELESS
    ) -> Posterior:
        """`log_emission` is (points, states, stages), and 0 where a point shows nothing.

        The chain runs on through missing frames.
        """
        logs = log_emission.reshape(len(log_emission), -1)
        emission, top = np.empty(logs.shape, logs.dtype), np.empty(len(logs), logs.dtype)
        _relative(logs, emission, top)
        emission = np.exp(emission, out=emission).reshape(log_emission.shape)
        stages = np.pad(stages, (0, max(self.shortest - len(stages), 0)), "edge")
        # Numba knows a tuple's length, and unrolls a plain chain's loops to twice the speed.
        sized: Any = tuple if len(stages) == 1 else np.asarray
        moves = *self._moves(tracks), self.shortest - 1
        switches, total = np.zeros_like(self.transition, float), np.zeros(len(tracks))
        chain = sized(stages), sized(self.start), *moves
        _smooth(emission, tracks.offsets, tracks.lengths.max(), *chain, switches, total)
        return Posterior(emission, switches, total + np.add.reduceat(top, tracks.offsets[:-1]))

    def viterbi(self, log_emission: np.ndarray, tracks: Tracks) -> np.ndarray:
        """Each point's state on its track's likeliest path. `log_emission` is (points, states)."""
        if self.shortest > 1:
            raise NotImplementedError("Viterbi paths are for plain chains")
        powers, power = self._moves(tracks)
        path, best = (
            np.empty(len(power), np.int64),
            np.empty((tracks.lengths.max(), len(self.start))),
        )
        _decode(log_emission, tracks.offsets, np.log(self.start), np.log(powers), power, best, path)
        return path

    def _moves(self, tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
        """The transitions over each length of jump, and which of them leads to each point."""
        jumps = np.ones_like(tracks.frames)
        np.subtract(tracks.frames[1:], tracks.frames[:-1], out=jumps[1:])
        jumps[tracks.offsets[:-1]] = 1
        gaps, power = np.flatnonzero(jumps > 1), np.zeros(len(jumps), np.int64)
        lengths = np.union1d(jumps[gaps], [1])
        power[gaps] = np.searchsorted(lengths, jumps[gaps])
        powers = np.stack([np.linalg.matrix_power(self.transition, n) for n in lengths])
        return powers, power


@dataclass(frozen=True)
class Fit(Generic[Law]):
    law: Law
    chain: Chain
    posterior: Posterior


def baum_welch(
    tracks: Tracks,
    law: Law,
    chain: Chain,
    emit: Callable[[Law], np.ndarray],
    refit: Callable[[Law, np.ndarray], Law],
    iterations: int,
    tolerance: float,
    stages: np.ndarray = AGELESS,
) -> Fit[Law]:
    """Expectation maximisation, until an iteration gains under `tolerance` nats.

    `emit` gives a law's log emissions, and `refit` improves it from `Posterior.by_stage`.
    """
    posterior = chain.posterior(emit(law), tracks, stages)
    for _ in range(iterations):
        law, chain = refit(law, posterior.by_stage), chain.refit(posterior, tracks)
        before, posterior = posterior.log_likelihood, chain.posterior(emit(law), tracks, stages)
        if abs(posterior.log_likelihood - before) < tolerance:
            break
    return Fit(law, chain, posterior)


@kernel
def _relative(logs: np.ndarray, result: np.ndarray, top: np.ndarray) -> None:
    """Fill in each row less its largest entry, down to DEEPEST; and that entry."""
    for t in range(len(logs)):
        largest = logs[t, 0]
        for j in range(1, logs.shape[1]):
            largest = max(largest, logs[t, j])
        for j in range(logs.shape[1]):
            result[t, j] = max(logs[t, j] - largest, DEEPEST)
        top[t] = largest


@kernel
def _decode(
    emission: np.ndarray,
    offsets: np.ndarray,
    start: np.ndarray,
    powers: np.ndarray,
    power: np.ndarray,
    best: np.ndarray,
    path: np.ndarray,
) -> None:
    """The Viterbi algorithm, on logarithms. `best` has a row for each point of a track."""
    states = len(start)
    for track in range(len(offsets) - 1):
        first, count = offsets[track], offsets[track + 1] - offsets[track]
        for n in range(count):
            for j in range(states):
                top = -np.inf if n else start[j]
                for i in range(states if n else 0):
                    top = max(top, best[n - 1, i] + powers[power[first + n], i, j])
                best[n, j] = top + emission[first + n, j]
        for n in range(count - 1, -1, -1):
            t = first + n
            for i in range(states if n < count - 1 else 0):
                best[n, i] += powers[power[t + 1], i, path[t + 1]]
            path[t] = 0
            for i in range(1, states):
                if best[n, i] > best[n, path[t]]:
                    path[t] = i


@kernel(fastmath={"reassoc", "contract"})
def _smooth(
    emission: np.ndarray,
    offsets: np.ndarray,
    longest: int,
    stages: np.ndarray,
    start: np.ndarray,
    powers: np.ndarray,
    power: np.ndarray,
    free: int,
    switches: np.ndarray,
    total: np.ndarray,
) -> None:
    """The forward-backward algorithm, which overwrites `emission` with the posterior.

    `powers[power[t]]` leads to point t, from the age `free` on; a track starts at the oldest age.
    It adds up the expected `switches`, and in `total` each track's log likelihood.
    """
    states, ages = len(start), len(stages)
    forward, marginal = np.empty((longest, states, ages)), np.empty((longest, states))
    norms, backward = np.empty(longest), np.empty((states, ages))
    ahead = np.empty((states, ages + 1))  # emission times backward; the oldest age stands twice
    for track in range(len(offsets) - 1):
        first, count = offsets[track], offsets[track + 1] - offsets[track]
        for n in range(count):
            t, norm = first + n, 0.0
            for j in range(states):
                if n == 0:
                    for age in range(ages):
                        forward[0, j, age] = start[j] if age == ages - 1 else 0.0
                else:
                    stay, scale, entering = powers[power[t], j, j], 1 / norms[n - 1], 0.0
                    for i in range(states):
                        entering += (i != j) * marginal[n - 1, i] * powers[power[t], i, j]
                    forward[n, j, 0] = entering * scale
                    for age in range(1, ages):
                        forward[n, j, age] = forward[n - 1, j, age - 1] * scale
                        forward[n, j, age] *= stay if age > free else 1.0
                    forward[n, j, ages - 1] += forward[n - 1, j, ages - 1] * scale * stay
                mass = 0.0  # that is free to leave
                for age in range(ages):
                    forward[n, j, age] *= emission[t, j, stages[age]]
                    mass += forward[n, j, age] * (age >= free)
                    norm += forward[n, j, age]
                marginal[n, j] = mass
            norms[n] = norm
            total[track] += np.log(norm)
        for j in range(states):
            for age in range(ages):
                backward[j, age] = 1.0
        for n in range(count - 1, -1, -1):
            t, scale = first + n, 1 / norms[n]
            for j in range(states):
                for age in range(ages):
                    ahead[j, age] = emission[t, j, stages[age]] * backward[j, age] * scale
                ahead[j, ages] = ahead[j, ages - 1]
                for stage in range(emission.shape[2]):
                    emission[t, j, stage] = 0.0
                for age in range(ages):
                    emission[t, j, stages[age]] += forward[n, j, age] * backward[j, age] * scale
            for i in range(states if n else 0):
                counted, leaving, staying = (power[t] == 0) / norms[n - 1], 0.0, 0.0
                for j in range(states):
                    into = (i != j) * powers[power[t], i, j] * ahead[j, 0]
                    leaving += into
                    switches[i, j] += counted * marginal[n - 1, i] * into
                for age in range(free):
                    backward[i, age] = min(ahead[i, age + 1], HUGE)
                for age in range(free, ages):
                    onward = powers[power[t], i, i] * ahead[i, age + 1]
                    backward[i, age] = min(onward + leaving, HUGE)
                    staying += forward[n - 1, i, age] * onward
                switches[i, i] += counted * staying
