"""Mean squared displacements (MSD): of each track, over all pairs, and of the ensemble."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.kernels import in_parts, kernel
from sptlab.stats.ragged import blocks_of, elapsed, rank_within
from sptlab.tracks import Tracks

# Every lag to 100, then 16 round ones a decade: the work is linear in a track's length.
_ROUND = [12, 14, 16, 18, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90, 100]
LAGS = np.concatenate([np.arange(1, 101), np.outer(10 ** np.arange(1, 12), _ROUND).ravel()])


def spans(tracks: Tracks) -> np.ndarray:
    """Frames from each track's first point to its last."""
    return tracks.frames[tracks.offsets[1:] - 1] - tracks.frames[tracks.offsets[:-1]]


@kernel(fastmath=True)
def _sums(
    begin: int,
    end: int,
    axes: np.ndarray,
    frames: np.ndarray,
    offsets: np.ndarray,
    track: np.ndarray,
    lag: np.ndarray,
    sums: np.ndarray,
    pairs: np.ndarray,
) -> None:
    for row in range(begin, end):
        first, last = offsets[track[row]], offsets[track[row] + 1]
        if frames[last - 1] - frames[first] == last - first - 1:  # no gaps: plain strides
            pairs[row] = max(last - first - lag[row], 0)
            for axis in range(len(axes)):
                early, late, total = axes[axis, first:last], axes[axis, first + lag[row] :], 0.0
                for i in range(pairs[row]):
                    total += (late[i] - early[i]) * (late[i] - early[i])
                sums[row, axis] = total
            continue
        j = first
        for i in range(first, last):
            while j < last and frames[j] < frames[i] + lag[row]:
                j += 1
            if j < last and frames[j] == frames[i] + lag[row]:
                pairs[row] += 1
                for axis in range(len(axes)):
                    shift = axes[axis, j] - axes[axis, i]
                    sums[row, axis] += shift * shift


@dataclass(frozen=True)
class Msd:
    """Time-averaged mean squared displacement of each track, with a row per track and lag.

    It is exact with gaps: a lag counts the pairs of points that are so many frames apart.
    """

    track: np.ndarray  # index into the tracks
    lag: np.ndarray  # frames
    sums: np.ndarray  # (rows, dims) of squared displacements
    pairs: np.ndarray

    @classmethod
    def at(
        cls, tracks: Tracks, track: np.ndarray, lag: np.ndarray, axes: np.ndarray | None = None
    ) -> Self:
        """Compute it for these tracks and lags. `axes`, (dims, points), replaces the positions."""
        axes = np.ascontiguousarray(tracks.positions.T) if axes is None else axes
        sums, pairs = np.zeros((len(lag), len(axes))), np.zeros(len(lag), np.int64)
        in_parts(_sums, len(lag), axes, tracks.frames, tracks.offsets, track, lag, sums, pairs)
        return cls(track, lag, sums, pairs)

    @classmethod
    def of(cls, tracks: Tracks, lags: np.ndarray = LAGS, axes: np.ndarray | None = None) -> Self:
        """Compute it for each track, at those of the sorted `lags` that the track spans."""
        counts = np.searchsorted(lags, spans(tracks), "right")
        track = np.repeat(np.arange(len(tracks)), counts)
        return cls.at(tracks, track, lags[rank_within(counts)], axes)

    @property
    def by_axis(self) -> np.ndarray:
        """The MSD on each axis, (rows, dims). It is NaN where a lag has no pair."""
        return self.sums / np.where(self.pairs, self.pairs, np.nan)[:, None]

    def sum_by_lag(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Add up the tracks: the lags, their summed squares (lags, dims), and their pairs."""
        slot, lags = pd.factorize(self.lag, sort=True)
        sums = np.column_stack([np.bincount(slot, axis) for axis in self.sums.T])
        return lags, sums, np.bincount(slot, self.pairs).astype(np.int64)


def time_averaged_msd(tracks: Tracks, max_lag: int = 100) -> pd.DataFrame:
    """Compute the time-averaged mean squared displacement of each track, with no fit or screen.

    Parameters
    ----------
    tracks : Tracks
        Tracks on a grid of frames. They may have gaps; those with a fault are left out.
    max_lag : int
        The longest lag, in frames.

    Returns
    -------
    DataFrame
        A row for each track and lag: `file`, `track`, `lag` in frames, `time` in seconds, `msd` in
        µm² summed over the axes, and the number of `pairs` of points behind it.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> line = sptlab.read(np.arange(10.0).reshape(1, 10, 1), dt=0.5, unit="um")
    >>> sptlab.time_averaged_msd(line, max_lag=3)[["time", "msd"]].to_numpy().tolist()
    [[0.5, 1.0], [1.0, 4.0], [1.5, 9.0]]
    """
    if tracks.times is not None:
        raise SptlabError("These tracks have uneven times. sptlab.msd uses their true lags.")
    tracks = tracks.without_faulty()
    curves = Msd.of(tracks, np.arange(1, min(max_lag, spans(tracks).max(initial=0)) + 1))
    rows = tracks.index()[["file", "track"]].take(curves.track).reset_index(drop=True)
    time, msd = curves.lag * tracks.dt[curves.track], curves.by_axis.sum(axis=1)
    return rows.assign(lag=curves.lag, time=time, msd=msd, pairs=curves.pairs)


def pooled_msd(tracks: Tracks, lags: np.ndarray = LAGS) -> pd.DataFrame:
    """The MSD over all pairs of points, for tracks of one frame rate: lag, time, msd, pairs."""
    each = [Msd.of(tracks[rows], lags).sum_by_lag() for rows in blocks_of(tracks)]
    lag, sums, pairs = map(np.concatenate, zip(*each, strict=True))
    lag, sums, pairs = Msd(0 * lag, lag, sums, pairs).sum_by_lag()
    msd = sums.sum(axis=1) / np.where(pairs, pairs, np.nan)
    return pd.DataFrame({"lag": lag, "time": lag * tracks.dt[0], "msd": msd, "pairs": pairs})


def ensemble_msd(tracks: Tracks) -> pd.DataFrame:
    """The mean squared distance from each track's first point: time, msd, tracks."""
    start = np.repeat(tracks.positions[tracks.offsets[:-1]], tracks.lengths, axis=0)
    slot, frames = pd.factorize(elapsed(tracks), sort=True)
    count = np.bincount(slot)
    msd = np.bincount(slot, np.sum((tracks.positions - start) ** 2, axis=1)) / count
    return pd.DataFrame({"time": frames * tracks.dt[0], "msd": msd, "tracks": count})


def log_log_line(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and intercept of the least-squares line of ln y against ln x.

    The line runs along the last axis, and the arguments broadcast. A y of zero counts as the
    smallest positive number.
    """
    log_y = np.log(np.maximum(y, np.finfo(float).tiny, dtype=float))
    log_x, weight = np.broadcast_arrays(np.log(x), weight)
    share = weight / weight.sum(axis=-1, keepdims=True)
    mean_x = np.sum(share * log_x, axis=-1, keepdims=True)
    centred = log_x - mean_x
    slope = np.sum(share * centred * log_y, axis=-1) / np.sum(share * centred**2, axis=-1)
    return slope, np.sum(share * log_y, axis=-1) - slope * mean_x[..., 0]
