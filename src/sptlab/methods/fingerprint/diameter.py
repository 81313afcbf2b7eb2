"""The largest distance between any two points of a track, in time linear in its length."""

import numba
import numpy as np

from sptlab.tracks import Tracks

SHORT = 2000  # points, up to which any pair may be tried
DIRECTIONS = SHORT // 2


def diameters(tracks: Tracks, axes: np.ndarray) -> np.ndarray:
    """`axes` holds the positions as (dims, points), and is quickest with the long axis first."""
    result = _of_short(axes, tracks.offsets)
    for track in np.flatnonzero(tracks.lengths > SHORT):
        rim = _rim(axes[:, tracks.offsets[track] : tracks.offsets[track + 1]])
        result[track] = _of_short(np.ascontiguousarray(rim), np.array([0, rim.shape[1]]))[0]
    return result


@numba.njit(parallel=True, cache=True)
def _of_short(axes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    result = np.zeros(len(offsets) - 1)
    for track in numba.prange(len(result)):
        first, last = offsets[track], offsets[track + 1]
        if last - first > SHORT:
            continue
        long, across = axes[0, first:last], 0.0
        low, high = long.min(), long.max()
        for axis in range(1, len(axes)):
            across += np.ptp(axes[axis, first:last]) ** 2
        best = (high - low) ** 2
        reach = np.sqrt(max(best - across, 0.0))  # a better pair is so far apart on the first axis
        upper = first + np.flatnonzero(long >= low + reach)
        for i in range(first, last):
            if axes[0, i] <= high - reach:
                for j in upper:
                    square = 0.0
                    for axis in range(len(axes)):
                        square += (axes[axis, i] - axes[axis, j]) ** 2
                    best = max(best, square)
        result[track] = np.sqrt(best)
    return result


def _rim(points: np.ndarray) -> np.ndarray:
    """At most SHORT of the points, (dims, points), among which the farthest pair lies.

    If more could belong to it, as on a circle, the outermost in evenly spread directions stand
    for them. The distance is then short by at most 2e-6 of itself in 2D, and 3e-3 in 3D.
    """
    ends = points[:, [points[0].argmin(), points[0].argmax()]]
    radius = np.linalg.norm(points - ends.mean(axis=1, keepdims=True), axis=0)
    known = np.linalg.norm(ends[:, 0] - ends[:, 1])
    outer = points[:, radius + radius.max() >= known * (1 - 1e-9)]
    if outer.shape[1] <= SHORT:
        return outer
    share = (np.arange(DIRECTIONS) + 0.5) / DIRECTIONS
    height = share * (len(points) == 3)
    angle = np.pi * (DIRECTIONS * (3 - np.sqrt(5)) if len(points) == 3 else 1) * share
    flat = np.sqrt(1 - height**2)
    directions = np.column_stack([flat * np.cos(angle), flat * np.sin(angle), height])
    shadows = (direction @ outer for direction in directions[:, : len(points)])
    return outer[:, np.unique([(along.argmin(), along.argmax()) for along in shadows])]
