"""Frames and the frame interval, from a column of times.

Every function takes points sorted by track, and `starts`, the index of each track's first point.
"""

import numpy as np

from sptlab.errors import SptlabError

JITTER = 0.3  # of an interval: how far a step in time may be from a whole number of frames


def interval(times: np.ndarray, frames: np.ndarray, starts: np.ndarray) -> float | None:
    """Time per frame, by least squares within tracks, which averages rounding away."""
    elapsed, count = _centred(times, starts), _centred(frames, starts)
    spread = count @ count
    return float(f"{count @ elapsed / spread:.10g}") if spread else None


def uneven(times: np.ndarray, frames: np.ndarray, starts: np.ndarray, step: float) -> str | None:
    """A description of the worst step in time that its frames do not explain, if there is one."""
    error = np.abs(_steps(times, starts) - step * _steps(frames, starts))
    if error.max() <= JITTER * step or _only_rounded(times, frames, starts, step):
        return None
    i = error.argmax()
    return (
        f"the times are not evenly spaced: {times[i - 1]:.10g} is followed by {times[i]:.10g}, "
        f"where a frame lasts about {step:.4g}"
    )


def frames_from_times(times: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Frame numbers from 0, for times that rise within each track."""
    steps = _steps(times, starts)
    rising = steps[steps > 0]
    if not len(rising):
        return np.unique(times, return_inverse=True)[1]
    shortest = np.quantile(rising, 0.1, method="lower")
    counts = np.rint(steps / rising[rising < 1.6 * shortest].mean())
    frames = _accumulate(counts, times, starts)
    cause = uneven(times, frames, starts, interval(times, frames, starts) or shortest)
    if cause or len(rising) < len(times) - len(starts):
        # A long record printed to a few digits repeats its late times; its rows are its frames.
        rows = _accumulate(_steps(np.arange(len(times)), starts), times, starts)
        step = interval(times, rows, starts) or shortest
        if np.all(steps[1:10] > 0) and _only_rounded(times, rows, starts, step):
            return rows
    if cause:
        raise SptlabError(
            f"{cause}. Add a frame column, or give columns.t=none and dt= if each row is one frame."
        )
    return frames


def _steps(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    steps = np.diff(values, prepend=values[0])
    steps[starts] = 0
    return steps


def _spread(per_track: np.ndarray, starts: np.ndarray, points: int) -> np.ndarray:
    return np.repeat(per_track, np.diff(starts, append=points))


def _centred(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    values = values - values[0]
    means = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
    return values - _spread(means, starts, len(values))


def _accumulate(counts: np.ndarray, times: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Frames from the frames per step, with each track starting at the frame of its first time."""
    total = np.cumsum(counts)
    first = np.rint((times[starts] - times.min()) / (interval(times, total, starts) or 1.0))
    return (total + _spread(first - total[starts], starts, len(times))).astype(np.int64)


def _only_rounded(times: np.ndarray, frames: np.ndarray, starts: np.ndarray, step: float) -> bool:
    """Whether evenly spaced times, printed to the digits that these have, would give these."""
    size = np.maximum(np.abs(times), step)
    decade = 10.0 ** np.floor(np.log10(size))

    def printed_to(last_digit: np.ndarray | float) -> bool:
        return bool(np.abs(times / last_digit - np.rint(times / last_digit)).max() < 1e-3)

    significant = next((decade / 10**n for n in range(3, 9) if printed_to(decade / 10**n)), 0.0)
    decimals = next((10.0**-n for n in range(7) if printed_to(10.0**-n)), 0.0)
    residual = _centred(times, starts) - step * _centred(frames, starts)
    slack = np.maximum(significant, decimals) * (0.5 if len(starts) == 1 else 1.0)
    return bool(np.all(np.abs(residual) <= slack + 0.1 * step))
