"""Time-averaged mean squared displacements, exact with gaps."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from sptlab.stats.ragged import rank_within
from sptlab.tracks import Tracks

# Every lag to 100, then 16 round ones a decade: the work is linear in a track's length.
_ROUND = [12, 14, 16, 18, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90, 100]
LAGS = np.concatenate([np.arange(1, 101), np.outer(10 ** np.arange(1, 12), _ROUND).ravel()])


def spans(tracks: Tracks) -> np.ndarray:
    """Frames from each track's first point to its last."""
    return tracks.frames[tracks.offsets[1:] - 1] - tracks.frames[tracks.offsets[:-1]]


@numba.njit(parallel=True, fastmath=True, cache=True)
def _sums(
    axes: np.ndarray, frames: np.ndarray, offsets: np.ndarray, track: np.ndarray, lag: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sums, pairs = np.zeros((len(lag), len(axes))), np.zeros(len(lag), np.int64)
    for row in numba.prange(len(lag)):
        first, last = offsets[track[row]], offsets[track[row] + 1]
        if frames[last - 1] - frames[first] == last - first - 1:  # no gaps: plain strides
            pairs[row] = max(last - first - lag[row], 0)
            for axis in range(len(axes)):
                early, late, total = axes[axis, first:last], axes[axis, first + lag[row] :], 0.0
                for i in range(pairs[row]):
                    total += (late[i] - early[i]) ** 2
                sums[row, axis] = total
            continue
        j = first
        for i in range(first, last):
            while j < last and frames[j] < frames[i] + lag[row]:
                j += 1
            if j < last and frames[j] == frames[i] + lag[row]:
                pairs[row] += 1
                for axis in range(len(axes)):
                    sums[row, axis] += (axes[axis, j] - axes[axis, i]) ** 2
    return sums, pairs


@dataclass(frozen=True)
class Msd:
    """A row for each track and lag."""

    track: np.ndarray  # index into the tracks
    lag: np.ndarray  # frames
    sums: np.ndarray  # (rows, dims) of squared displacements
    pairs: np.ndarray

    @classmethod
    def at(
        cls, tracks: Tracks, track: np.ndarray, lag: np.ndarray, axes: np.ndarray | None = None
    ) -> Self:
        """`axes`, (dims, points), stands in for the positions."""
        axes = np.ascontiguousarray(tracks.positions.T) if axes is None else axes
        return cls(track, lag, *_sums(axes, tracks.frames, tracks.offsets, track, lag))

    @classmethod
    def of(cls, tracks: Tracks, lags: np.ndarray = LAGS, axes: np.ndarray | None = None) -> Self:
        """Each track at those of the sorted `lags` that it spans."""
        counts = np.searchsorted(lags, spans(tracks), "right")
        track = np.repeat(np.arange(len(tracks)), counts)
        return cls.at(tracks, track, lags[rank_within(counts)], axes)

    @property
    def by_axis(self) -> np.ndarray:
        """(rows, dims); NaN where a lag has no pair."""
        return self.sums / np.where(self.pairs, self.pairs, np.nan)[:, None]
