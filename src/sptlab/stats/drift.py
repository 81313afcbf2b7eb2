"""Drift: the motion that all the particles of one recording share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from sptlab.stats.ragged import single_steps
from sptlab.tracks import Tracks

MATERIAL = 0.02  # a drift that adds less to the MSD is left alone
GROUPS = 16  # of tracks, between which a wandering drift must be shared
PIECE = 16  # steps over which a particle's own velocity shows
SAMPLE = 50_000  # pieces that the commonest velocity is found from


def _sum_by(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """The sum of the rows of `values` in each group."""
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


@dataclass(frozen=True)
class Drift:
    """The single-frame steps of one recording, from which its drift is estimated.

    Drift is their weighted mean. A track's weight is the inverse of the variance of its own
    motion, so slow and stuck particles count most, and take on little of the fast ones' motion.
    """

    tracks: Tracks
    ends: np.ndarray  # (steps,) the point that each step leads to
    steps: np.ndarray  # (steps, dims)
    owner: np.ndarray  # (steps,) index into the tracks
    slot: np.ndarray  # (steps,) index into `frames`
    frames: np.ndarray  # in which any step ends

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        """Collect the steps of one recording."""
        ends, steps = single_steps(tracks)
        slot, frames = pd.factorize(tracks.frames[ends], sort=True)
        return cls(tracks, ends, steps, tracks.owner[ends], slot, frames)

    @property
    def has_company(self) -> bool:
        """Whether most steps share their frame with another."""
        counts = np.bincount(self.slot)
        return bool(2 * counts[counts > 1].sum() > len(self.steps))

    @cached_property
    def _own_motion(self) -> tuple[np.ndarray, np.ndarray]:
        """Each track's step variance per axis, and its weight, apart from what a frame shares."""
        counts = np.bincount(self.slot)[:, None]
        means = _sum_by(self.slot, self.steps) / counts
        own = self.steps - np.where(counts > 1, means, self.steps.mean(axis=0))[self.slot]
        return self._variance_and_weight(own)

    def _variance_and_weight(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of each track, from the steps `own`. Few steps say little of either."""
        count = len(self.tracks)
        sizes = np.bincount(self.owner, minlength=count) * self.tracks.dims
        squares = np.bincount(self.owner, np.einsum("sd,sd->s", own, own), count)
        usual = np.median(squares[sizes > 0] / sizes[sizes > 0]) + 1e-30
        variance = (squares + 8 * usual) / (sizes + 8)
        adjoin = np.diff(self.ends) == 1
        products = np.bincount(
            self.owner[1:], np.einsum("sd,sd->s", own[1:], own[:-1]) * adjoin, count
        )
        # The steps of a stuck particle undo each other, and add up to far less than their size.
        lasting = 1 + 2 * products / (squares + 1e-30)
        return variance, 1 / (
            variance * np.maximum(2 * lasting, 2 / (sizes + 1) ** 0.5).clip(max=1)
        )

    @cached_property
    def _weight(self) -> np.ndarray:
        weight = self._own_motion[1]
        return (weight / np.median(weight))[self.owner]

    @cached_property
    def velocity(self) -> np.ndarray:
        """The mean step per frame, (dims,)."""
        return self._weight @ self.steps / self._weight.sum()

    def _is_material(self, speed_squared: float, frames: float, least: float) -> bool:
        """Whether a velocity that lasts so many frames adds to the MSD at the lags in use.

        That of the slowest tenth of the tracks counts, or stuck particles would seem to move.
        """
        horizon = max(10, np.median(self.tracks.lengths) / 4)
        power = self.tracks.dims * np.quantile(1 / self._own_motion[1], 0.1)
        return bool(speed_squared * min(frames, horizon) > least * power)

    def _is_significant(self, velocity: np.ndarray, groups: np.ndarray) -> bool:
        """Student's test of a velocity, with these groups of steps as the independent units."""
        share = np.bincount(groups, self._weight) / self._weight.sum()
        if np.count_nonzero(share) < 2:
            return False
        sums = _sum_by(groups, self._weight[:, None] * self.steps) / self._weight.sum()
        count = max(1 / np.sum(share**2), 2)
        error = np.sum((sums - share[:, None] * self.velocity) ** 2) * count / (count - 1)
        return bool(velocity @ velocity > stdtrit(count - 1, 0.9975) ** 2 * error)

    @property
    def is_steady(self) -> bool:
        """Whether the mean velocity lasts over time, and is no chance result of a common walk."""
        return self._is_significant(self.velocity, self.slot * 8 // len(self.frames))

    @property
    def is_shared(self) -> bool:
        """Whether the tracks clearly have any motion in common, however little."""
        if not len(self.steps):
            return False
        return self._is_significant(self.velocity, self.owner) or bool(self.wandering_scale(0))

    def common_velocity(self) -> np.ndarray | None:
        """The constant velocity that most particles clearly share, per frame, or None."""
        velocity = self.velocity
        if not self._is_significant(velocity, self.owner):
            return None
        commonest = self._commonest_velocity()
        if np.linalg.norm(commonest - velocity) > np.linalg.norm(velocity) / 2:
            velocity = commonest  # a directed minority has pulled the mean
        clear = self._is_material(velocity @ velocity, np.inf, MATERIAL)
        return velocity if clear and self._is_significant(velocity, self.owner) else None

    def _commonest_velocity(self) -> np.ndarray:
        """The mode of the velocities of short pieces of track, by Welsch's robust mean."""
        first = np.flatnonzero((self.tracks.run_length[self.ends] - 1) % PIECE == 0)
        every = slice(None, None, len(first) // SAMPLE + 1)
        counts = np.diff(first, append=len(self.steps))[every]
        velocities = np.add.reduceat(self.steps, first)[every] / counts[:, None]
        variance = self._own_motion[0][self.owner[first[every]]] / counts
        mode = np.median(velocities, axis=0)
        for _ in range(10):
            distance = np.sum((velocities - mode) ** 2, axis=1) / variance
            weight = np.exp(-(distance - distance.min()) / 8) / variance
            mode = weight @ velocities / weight.sum()
        return mode

    def wandering_scale(self, least: float = MATERIAL) -> int | None:
        """The fewest frames over which the drift clearly departs from a constant velocity, or None.

        Groups of tracks must agree on the departure. Without drift, turning one group round would
        be as likely as not, which gives the variance of their agreement, however they move.
        It must also add the share `least` to the MSD.
        """
        group = (np.cumsum(np.bincount(self.owner) > 0) - 1) % GROUPS  # of each track
        count = min(len(np.flatnonzero(np.bincount(self.owner))), GROUPS)
        if count < 5:
            return None
        # `_weight` favours tracks that agree with their frame, which few tracks do by chance.
        departures = self.steps - self.velocity
        fair = self._variance_and_weight(departures)[1][self.owner]
        departures *= fair[:, None]
        cells = (group * len(self.frames))[self.owner] + self.slot, count * len(self.frames)
        sums = _sum_by(cells[0], departures, cells[1]).reshape(count, len(self.frames), -1)
        weights = np.bincount(cells[0], fair, cells[1]).reshape(count, -1)
        apart, scale = ~np.eye(count, dtype=bool), 1
        threshold = min(5, 0.8 * np.sqrt(count * (count - 1) / 2))
        while 2 * scale < len(self.frames):
            starts = np.flatnonzero(np.diff(self._blocks(scale), prepend=-1))
            motion = np.add.reduceat(sums, starts, axis=1).reshape(count, -1)
            weight = np.add.reduceat(weights, starts, axis=1)
            products, pairs = (motion @ motion.T)[apart], (weight @ weight.T)[apart].sum()
            agree = products.sum() > threshold * np.sqrt(2 * np.sum(products**2))
            if agree and self._is_material(products.sum() / pairs, scale, least):
                return scale
            scale *= 4
        return None

    def _blocks(self, scale: int) -> np.ndarray:
        """For each of `frames`, the number of its block of `scale` frames."""
        return pd.factorize((self.frames - self.frames[0]) // scale)[0]

    def removed(self, velocity: np.ndarray, scale: int | None) -> np.ndarray:
        """The positions without a constant velocity, and without the wandering at any `scale`.

        Taking the mean of N tracks from each leaves 1 - 1/N of its variance, which is restored.
        Where a track is alone, only the constant velocity is removed.
        """
        tracks = self.tracks
        positions = tracks.positions - (tracks.frames - tracks.frames.min())[:, None] * velocity
        if scale is None:
            return positions
        blocks = self._blocks(scale)
        block = blocks[self.slot]
        first = np.flatnonzero(np.diff(block, prepend=-1) | np.diff(self.owner, prepend=-1))
        total = np.bincount(block, self._weight)
        means = _sum_by(block, self._weight[:, None] * self.steps) / total[:, None]
        shared = np.bincount(block[first]) > 1
        wander = np.where(shared[:, None], means - velocity, 0)[blocks]
        path = np.vstack([np.zeros(tracks.dims), np.cumsum(wander, axis=0)])
        positions -= path[np.searchsorted(self.frames, tracks.frames, "right")]

        own_share = np.add.reduceat(self._weight, first) / total[block[first]]
        gain = 1 / np.sqrt(1 - np.where(shared[block[first]], own_share, 0).clip(max=0.9)) - 1
        counts = np.diff(first, append=len(block))
        left = np.add.reduceat(positions[self.ends] - positions[self.ends - 1], first)
        extra = np.zeros_like(positions)
        extra[self.ends] = np.repeat((gain / counts)[:, None] * left, counts, axis=0)
        np.cumsum(extra, axis=0, out=extra)
        return positions + extra - extra[tracks.offsets[:-1]][tracks.owner]
