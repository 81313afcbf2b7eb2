"""Motion that all the particles of one recording share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from sptlab.errors import SptlabError
from sptlab.stats.ragged import single_steps
from sptlab.tracks import Tracks


@dataclass(frozen=True)
class Drift:
    """The single-frame steps of one recording, grouped by the frame in which they end."""

    tracks: Tracks
    ends: np.ndarray  # (steps,) the point that each step leads to
    steps: np.ndarray  # (steps, dims)
    slot: np.ndarray  # (steps,) index into `frames`
    frames: np.ndarray

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        ends, steps = single_steps(tracks)
        slot, frames = pd.factorize(tracks.frames[ends], sort=True)
        return cls(tracks, ends, steps, slot, frames)

    def _sums(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's sum of steps, (groups, dims), and their number."""
        return np.stack([np.bincount(groups, axis) for axis in self.steps.T], 1), np.bincount(
            groups
        )

    @property
    def velocity(self) -> np.ndarray:
        """The mean step."""
        return self.steps.mean(axis=0)

    def is_clear(self) -> bool:
        """Whether it is beyond chance, and adds over 2% to the MSD within ten frames."""
        sums, counts = self._sums(self.tracks.owner[self.ends])
        tracks = np.count_nonzero(counts)
        if tracks < 2:
            return False
        power, speed = np.mean(self.steps**2) * self.tracks.dims, self.velocity @ self.velocity
        # Tracks are independent where their steps are not, so they set the standard error.
        error = np.sum((sums - counts[:, None] * self.velocity) ** 2) / len(self.steps) ** 2
        steady = (
            speed > max(stdtrit(tracks - 1, 0.995), 4) ** 2 * error and 10 * speed > 0.02 * power
        )
        sums, counts = self._sums(self.slot)
        pairs = np.sum(counts * (counts - 1.0))
        shared = np.sum(sums**2) - np.sum(self.steps**2)  # over pairs of simultaneous steps
        return bool(
            steady or (tracks > 4 and shared > power * max(0.05 * pairs, 8 * np.sqrt(pairs)))
        )

    def removed(self) -> np.ndarray:
        """The positions without it.

        Taking the mean of N steps from each leaves 1 - 1/N of its variance, which is restored.
        A frame with fewer than two steps gets the mean drift of the others.
        """
        tracks = self.tracks
        sums, counts = self._sums(self.slot)
        known = counts > 1
        if counts[known].sum() <= len(self.steps) / 2:
            raise SptlabError(
                f"{tracks.sources[tracks.source[0]].name}: drift cannot be told from motion, "
                "because most steps are the only one in their frame. Leave drift=false."
            )
        velocity = sums[known].sum(axis=0) / counts[known].sum()
        wander = np.where(known[:, None], sums / counts[:, None] - velocity, 0)
        path = np.vstack([np.zeros(tracks.dims), np.cumsum(wander, axis=0)])
        positions = tracks.positions - path[np.searchsorted(self.frames, tracks.frames, "right")]
        positions -= (tracks.frames - tracks.frames.min())[:, None] * velocity

        gain = np.sqrt(counts / np.maximum(counts - 1, 1))[self.slot, None] - 1
        extra = np.zeros_like(positions)
        extra[self.ends] = gain * (positions[self.ends] - positions[self.ends - 1])
        np.cumsum(extra, axis=0, out=extra)
        return positions + extra - extra[tracks.offsets[:-1]][tracks.owner]
