"""A hidden Markov model with four Gaussian states of step length, and the features from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from sptlab.kernels import kernel
from sptlab.methods.fingerprint.features import RESCALED, track_features
from sptlab.parallel import in_threads, progress
from sptlab.stats.hmm import Chain, baum_welch
from sptlab.stats.ragged import blocks_of, single_steps
from sptlab.tracks import Tracks

STATES = 4
MEMORY = 8  # the longest lag at which steps are correlated
ROUGH = 30_000  # steps; a fit to so many leaves the fit to ENOUGH little to do
ENOUGH = 100_000  # steps; they give the states to about 1%
ITERATIONS = 200
TOLERANCE = 1e-4  # nats a step
NARROWEST = 0.02  # of the mean step; rounded positions would otherwise draw a state to one value


def step_lengths(tracks: Tracks) -> Tracks:
    """1D tracks whose points are the lengths of the single-frame steps. Each track needs one."""
    ends = tracks.run_length > 0
    steps = np.diff(tracks.positions, axis=0)
    lengths = np.sqrt(np.einsum("sa,sa->s", steps, steps)[ends[1:]])
    offsets = np.append(0, np.cumsum(ends)[tracks.offsets[1:] - 1])
    return replace(
        tracks, positions=lengths[:, None], frames=tracks.frames[ends], offsets=offsets, channels={}
    )


@dataclass(frozen=True)
class StepStates:
    """A Gaussian hidden Markov model of step lengths.

    The states run from slow to fast. Every method takes the result of `step_lengths`.
    """

    mean: np.ndarray
    sd: np.ndarray
    chain: Chain

    @classmethod
    def fit(cls, steps: Tracks) -> Self:
        """Fit by Baum-Welch from the quartiles, so that no seed or order of tracks matters."""
        size = np.add.reduceat(steps.positions[:, 0], steps.offsets[:-1]) / steps.lengths
        rank = np.argsort(np.argsort(size))

        def sample(count: int) -> Tracks:
            """Tracks of all speeds, with from one to two times so many steps."""
            stride = max(min(len(steps.frames) // count, len(steps)), 1)
            return steps[rank % stride == stride // 2]

        some = sample(ROUGH)
        parts = np.array_split(np.sort(np.tile(some.positions[:, 0], STATES)), STATES)
        mean = np.array([part.mean() for part in parts])
        model = cls(mean, np.full(STATES, mean.mean() / 2), Chain.sticky(STATES, 10))
        return (model if some is steps else model.improved(some)).improved(sample(ENOUGH))

    def improved(
        self, steps: Tracks, iterations: int = ITERATIONS, tolerance: float = TOLERANCE
    ) -> Self:
        """Continue the Baum-Welch iterations from this model."""
        lengths = np.ascontiguousarray(steps.positions[:, 0])
        powers = np.stack([np.ones_like(lengths), lengths, lengths**2])
        floor = (NARROWEST * lengths.mean()) ** 2

        def refit(_: np.ndarray, by_stage: np.ndarray) -> np.ndarray:
            count, total, squares = powers @ by_stage[..., 0]
            mean = total / count
            return np.stack([mean, np.sqrt((squares / count - mean**2).clip(floor))])

        fit = baum_welch(
            steps,
            np.stack([self.mean, self.sd]),
            self.chain,
            lambda law: _log_density(lengths, *law)[..., None],
            refit,
            iterations,
            tolerance * len(lengths),
        )
        order = np.argsort(fit.law[0])
        chain = Chain(fit.chain.start[order], fit.chain.transition[np.ix_(order, order)])
        return type(self)(fit.law[0, order], fit.law[1, order], chain)

    def path(self, steps: Tracks) -> np.ndarray:
        """The Viterbi path: the likeliest state of each step."""
        parts = (steps[rows] for rows in blocks_of(steps))
        return np.concatenate([self.chain.viterbi(self._density(part), part) for part in parts])

    def _density(self, steps: Tracks) -> np.ndarray:
        return _log_density(steps.positions[:, 0], self.mean, self.sd)

    def features(self, steps: Tracks) -> dict[str, np.ndarray]:
        """Each track's share of steps in each state, and its mean dwell time in steps."""
        path, first = self.path(steps), steps.offsets[:-1]
        counts = np.bincount(steps.owner * STATES + path, minlength=len(steps) * STATES)
        entered = np.diff(path, prepend=0) != 0
        entered[first] = True
        shares = {f"T{k}": counts[k::STATES] / steps.lengths for k in range(STATES)}
        return shares | {"tau": steps.lengths / np.add.reduceat(entered, first, dtype=np.int64)}

    def rescaled(self, tracks: Tracks, steps: Tracks) -> dict[str, np.ndarray]:
        """Correlations of the steps, each in units of its state's mean length. Otherwise a
        track's few fastest steps would decide them."""
        posterior = self.chain.posterior(self._density(steps)[..., None], steps)
        weight = posterior.by_stage[..., 0] @ (1 / self.mean)
        ends, moves = single_steps(tracks)
        axes = tuple(axis * weight for axis in moves.T)
        table = np.zeros((len(steps), len(RESCALED)))
        _correlations(axes, tracks.run_length[ends], steps.offsets, table)
        return dict(zip(RESCALED, table.T, strict=True))


@kernel
def _correlations(
    axes: tuple[np.ndarray, ...], run: np.ndarray, offsets: np.ndarray, table: np.ndarray
) -> None:
    """Fill in the RESCALED of each track. `run` counts the steps in a row up to each one."""
    for track in range(len(table)):
        first, last, power = offsets[track], offsets[track + 1], 0.0
        for lag in range(MEMORY + 1):
            total = pairs = 0.0
            for i in range(first + lag, last):
                if run[i] > lag:
                    pairs += 1
                    for axis in axes:
                        total += axis[i] * axis[i - lag]
            if lag == 0:
                power = total / pairs
            elif pairs:
                table[track, min(lag - 1, 1)] += total / pairs / power / lag
        for axis in axes:
            total = 0.0
            for i in range(first, last):
                total += axis[i]
            table[track, 2] += total * total
        table[track, 2] = np.sqrt(table[track, 2] / power / (last - first))


def _log_density(lengths: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """That of each step in each state, (steps, STATES), as a polynomial in the step's length."""
    precision = 0.5 / sd**2
    terms = np.stack([-np.log(sd) - precision * mean**2, 2 * precision * mean, -precision])
    return np.stack([np.ones_like(lengths), lengths, lengths**2]).T @ terms


@dataclass(frozen=True)
class MeasuredTracks:
    """Tracks with their `track_features` in `own`, so that folds need not compute them again."""

    tracks: Tracks
    own: pd.DataFrame

    @classmethod
    def of(cls, tracks: Tracks) -> tuple[Self, np.ndarray]:
        """Measure tracks. Returns those that have features, and the mask that picks them."""
        own = track_features(tracks)
        usable = own["N"].notna().to_numpy()
        return cls(replace(tracks, channels={}), own).select(usable), usable

    def __len__(self) -> int:
        return len(self.own)

    def select(self, keep: np.ndarray) -> Self:
        """The tracks where `keep` holds, with their features."""
        if keep.all():
            return self
        return type(self)(self.tracks[keep], self.own[keep].reset_index(drop=True))

    @cached_property
    def steps(self) -> Tracks:
        """The tracks' `step_lengths`."""
        return step_lengths(self.tracks)

    def features(self, states: StepStates | None, added: bool) -> pd.DataFrame:
        """All features, including those of the hidden Markov model if one is given."""
        if states is None:
            return self.own

        def of_block(rows: slice) -> pd.DataFrame:
            tracks = self.tracks[rows]
            steps = step_lengths(tracks)
            rescaled = states.rescaled(tracks, steps) if added else {}
            return pd.DataFrame(states.features(steps) | rescaled)

        blocks = in_threads(of_block, progress(blocks_of(self.tracks), "states"))
        return self.own.assign(**dict(pd.concat(blocks).set_axis(self.own.index).items()))
