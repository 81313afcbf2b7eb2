"""Rolling windows, named by their first points, and the way back from windows to points."""

from collections.abc import Iterable

import numpy as np

from sptlab.errors import SptlabError
from sptlab.stats.segments import NO_STATE
from sptlab.tracks import Tracks


def window_starts(tracks: Tracks, window: int, most: int | None = None) -> np.ndarray:
    """The gap-free windows of so many points; with `most`, an evenly spaced sample of them."""
    starts = np.flatnonzero(tracks.run_length >= window - 1) - (window - 1)
    if most and len(starts) > most:
        return starts[np.linspace(0, len(starts) - 1, most).astype(int)]
    return starts


def require_windows(tracks: Tracks, window: int, fewest: int = 1) -> None:
    if (count := len(window_starts(tracks, window))) < fewest:
        raise SptlabError(
            f"The tracks hold {count} stretches of {window} points without a gap, and this needs "
            f"{fewest}. Shorten the window, or give longer tracks."
        )


def coverage(points: int, starts: np.ndarray, window: int) -> np.ndarray:
    """How many of the windows each point lies in."""
    entering = np.bincount(starts, minlength=points + 1)
    return np.cumsum(entering - np.bincount(starts + window, minlength=points + 1))[:-1]


def votes(
    points: int, starts: np.ndarray, window: int, labels: np.ndarray, states: int
) -> np.ndarray:
    """For each point, the share of its windows that have each label, (points, states)."""
    counts = np.stack([coverage(points, starts[labels == k], window) for k in range(states)], 1)
    return counts / np.maximum(coverage(points, starts, window), 1)[:, None]


def majority(shares: np.ndarray) -> np.ndarray:
    """Each point's likeliest state; NO_STATE where the share of no state is larger."""
    return np.where(shares.max(axis=1) >= 1 - shares.sum(axis=1), shares.argmax(axis=1), NO_STATE)


def unroll(shape: tuple[int, int], parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The inverse rolling window: each point's mean over the windows it lies in, or NaN.

    `parts` are first points and their windows' values, (windows, points, columns).
    """
    total, count = np.zeros(shape), np.zeros((shape[0], 1))
    for starts, values in parts:
        for offset in range(values.shape[1]):
            total[starts + offset] += values[:, offset]
            count[starts + offset] += 1
    return total / np.where(count, count, np.nan)


def rolling_sigma(tracks: Tracks, residual: np.ndarray, window: int) -> np.ndarray:
    """The root mean square of (points, columns) over the window centred on each point.

    A window ends where its track does. Points without a residual get none, and count in none.
    """
    squares = np.mean(residual**2, axis=1)
    known, index = np.isfinite(squares), np.arange(len(squares))
    first = np.maximum(index - window // 2, tracks.offsets[tracks.owner])
    end = np.minimum(index + (window + 1) // 2, tracks.offsets[tracks.owner + 1])
    total, count = (np.append(0, np.cumsum(v)) for v in (np.where(known, squares, 0), known))
    return np.sqrt((total[end] - total[first]) / np.where(known, count[end] - count[first], np.nan))
