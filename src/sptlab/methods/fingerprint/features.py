"""The features that are measured on each track alone, and the names of all features.

The 17 in `PAPER` are those of Pinholt et al., PNAS 118, e2104624118 (2021).
docs/theory/fingerprint.md defines each.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from sptlab.kernels import in_parts, kernel
from sptlab.stats.msd import spans
from sptlab.stats.shape import principal_axes
from sptlab.tracks import Tracks

OF_STATES = ("T0", "T1", "T2", "T3", "tau")
PAPER = (
    *("alpha", "D", "Pval", "efficiency", "dimension", "gaussianity", "kurtosis", "MSDratio"),
    *("trappedness", *OF_STATES, "N", "meanSL", "meanMSD"),
)
OF_STEPS = ("persistence", "variability", "minSL")
RESCALED = ("correlation", "memory", "straightness")  # of steps in units of their state's length
ADDED = (*OF_STEPS, *RESCALED)
SIZES = ("D", "meanSL", "meanMSD", "minSL", "N", "tau")  # positive, and spread over decades
STRETCH = 5  # steps in the slowest stretch
FEWEST_POINTS = 8  # for three lags, which a power law needs if it is to be tested
EVERY_LAG = 500  # beyond it lags grow by 3%, so that the work is N log N
COLUMNS = ("alpha", "amplitude", "chi2", "lags", "gaussianity", "MSDratio", "rise", "meanMSD")
SHORT = 2000  # points, up to which any pair may be tried
DIRECTIONS = SHORT // 2


def track_features(tracks: Tracks) -> pd.DataFrame:
    """Compute the features that need no fit to other tracks.

    A row per track, in its units. The row is NaN for a track that has too few points, no motion, or
    no two steps in a row.
    """
    usable = (tracks.lengths >= FEWEST_POINTS) & ~np.isin(range(len(tracks)), list(tracks.faults))
    names = [name for name in (*PAPER, *OF_STEPS) if name not in OF_STATES]
    table = np.full((len(tracks), len(names)), np.nan)
    if usable.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = _columns(replace(tracks, channels={})[usable])
        table[usable] = np.column_stack([columns[name] for name in names])
    table[~np.isfinite(table).all(axis=1)] = np.nan
    return pd.DataFrame(table, columns=names)


def _columns(tracks: Tracks) -> dict[str, np.ndarray]:
    """With gaps, a path has a step for each frame that it spans, as long as those that are seen."""
    axes, variances = principal_axes(tracks)
    curve = curve_features(axes, tracks.frames, tracks.offsets)
    table, length = np.empty((len(tracks), 3 + len(OF_STEPS))), np.empty(len(tracks.frames))
    in_parts(_of_steps, len(tracks), tuple(axes), tracks.frames, tracks.offsets, length, table)
    mean, square, fourth, *added = table.T
    steps, diameter = spans(tracks), diameters(tracks, axes)
    ends = np.sum(axes[:, tracks.offsets[1:] - 1] ** 2, axis=0)  # the axes start at the origin
    escape = 0.2045 - 0.25117 * curve["rise"] * (steps + 1) / (diameter / 2) ** 2
    return (
        curve
        | dict(zip(OF_STEPS, added, strict=True))
        | {
            "D": curve["amplitude"] / (2 * tracks.dims * tracks.dt ** curve["alpha"]),
            "Pval": chdtrc(curve["lags"] - 2, curve["chi2"]),
            "efficiency": np.log(np.maximum(ends / square, 1e-6) / steps**2.0),
            "dimension": np.log(steps + 1) / np.log((steps + 1) * diameter / (steps * mean)),
            "kurtosis": fourth / variances[:, 0] ** 2,
            "trappedness": -np.expm1(np.minimum(escape, 50)),
            "N": tracks.lengths,
            "meanSL": mean,
        }
    )


@kernel
def _of_steps(
    begin: int,
    end: int,
    axes: tuple[np.ndarray, ...],
    frames: np.ndarray,
    offsets: np.ndarray,
    length: np.ndarray,
    table: np.ndarray,
) -> None:
    """Fill in the columns ⟨s⟩, ⟨s²⟩, the fourth central moment on the first axis, and OF_STEPS."""
    for track in range(begin, end):
        first, last, centre = offsets[track], offsets[track + 1], 0.0
        for i in range(first, last):
            centre += axes[0][i]
        centre /= last - first
        fourth, slowest, run = (axes[0][first] - centre) ** 4, np.inf, 0
        count = total = squares = cosines = turns = 0.0
        for i in range(first + 1, last):
            fourth += (axes[0][i] - centre) ** 4
            run = run + 1 if frames[i] - frames[i - 1] == 1 else 0
            if not run:
                continue
            square = _dot(axes, i, i)
            length[i] = np.sqrt(square)
            count, total, squares = count + 1, total + length[i], squares + square
            if run > 1:
                both, turns = length[i] * length[i - 1], turns + 1
                cosines += _dot(axes, i, i - 1) / both if both else 0.0
            if run >= STRETCH:
                stretch = 0.0
                for lag in range(STRETCH):
                    stretch += length[i - lag]
                slowest = min(slowest, stretch / STRETCH)
        mean, row = total / count, table[track]
        row[0], row[1], row[2] = mean, squares / count, fourth / (last - first)
        row[3], row[4] = cosines / turns, np.sqrt(max(row[1] / mean**2 - 1, 0.0))
        row[5] = max(min(slowest, mean), mean / 100)  # so that it has a logarithm


@kernel(inline="always")
def _dot(axes: tuple[np.ndarray, ...], i: int, j: int) -> float:
    """Of the steps that end at two points."""
    total = 0.0
    for axis in axes:
        total += (axis[i] - axis[i - 1]) * (axis[j] - axis[j - 1])
    return total


def curve_features(axes: np.ndarray, frames: np.ndarray, offsets: np.ndarray) -> dict:
    """Compute the features of each track's time-averaged MSD at lags 1 to N/2 − 1.

    The MSD is `amplitude` · lag^`alpha`, and `rise` is m(2) − m(1). `axes` is (dims, points).
    """
    lags = [1]
    while lags[-1] < np.diff(offsets).max():
        lags.append(lags[-1] + (1 if lags[-1] < EVERY_LAG else lags[-1] // 32))
    # As a tuple, the axes have a number that Numba knows, and it can vectorise over the points.
    table, grid = np.full((len(offsets) - 1, len(COLUMNS)), np.nan), np.array(lags)
    in_parts(_all_tracks, len(table), tuple(axes), frames, offsets, grid, table)
    return dict(zip(COLUMNS, table.T, strict=True))


@kernel
def _all_tracks(
    begin: int,
    end: int,
    axes: tuple[np.ndarray, ...],
    frames: np.ndarray,
    offsets: np.ndarray,
    grid: np.ndarray,
    table: np.ndarray,
) -> None:
    work = np.empty((3, len(grid)))
    for track in range(begin, end):
        _one_track(axes, frames, offsets[track], offsets[track + 1], grid, work, table[track])


@kernel
def _one_track(
    axes: tuple[np.ndarray, ...],
    frames: np.ndarray,
    first: int,
    last: int,
    grid: np.ndarray,
    work: np.ndarray,
    row: np.ndarray,
) -> None:
    dims, top = len(axes), (last - first) // 2 - 1
    size = 1
    while grid[size - 1] < top:
        size += 1
    log_lag, log_msd, precision = work[0], work[1], work[2]
    count = seen = ratios = 0
    total = mean = gaussianity = ratio = before = rise = 0.0
    for k in range(size):
        n = min(grid[k], top)
        pairs, second, fourth = _moments(axes, frames, first, last, n)
        if second == 0:
            if n <= 2:
                return
            continue
        m = second / pairs
        below, above = grid[k - 1] if k else 0, min(grid[k + 1], top) if n < top else top + 1
        weight = (above - below) / 2  # the lags that this one stands for
        log_lag[count], log_msd[count] = np.log(n), np.log(m)
        precision[count] = weight * 3 * dims * pairs / (4 * n + 2 / n)  # of ln m, if Brownian
        total, mean = total + weight, mean + weight * m
        gaussianity += weight * fourth / pairs / ((1 + 2 / dims) * m**2)
        if k and seen == below:
            ours, brownian, width = before / m, below / n, n - below
            if width > 1:
                ours, brownian = ours ** (1 / width), brownian ** (1 / width)
            ratio, ratios = ratio + width * (ours - brownian), ratios + width
        if n == 2:
            rise = m - before
        count, seen, before = count + 1, n, m
    if count >= 3:
        alpha, level, chi2 = _line(log_lag[:count], log_msd[:count], precision[:count])
        row[0], row[1], row[2], row[3] = alpha, np.exp(level), chi2, total
        row[4], row[5], row[6], row[7] = gaussianity / total, ratio / ratios, rise, mean / total


@kernel(fastmath=True)
def _moments(
    axes: tuple[np.ndarray, ...], frames: np.ndarray, first: int, last: int, lag: int
) -> tuple[int, float, float]:
    """The number of displacements over `lag` frames, and their sums of r² and r⁴."""
    second = fourth = 0.0
    if frames[last - 1] - frames[first] == last - first - 1:
        for i in range(np.uint64(first), np.uint64(last - lag)):  # unsigned: no wrapping around
            square = 0.0
            for axis in axes:
                square += (axis[i + np.uint64(lag)] - axis[i]) ** 2
            second, fourth = second + square, fourth + square**2
        return last - first - lag, second, fourth
    pairs, late = 0, first
    for early in range(first, last):
        while late < last - 1 and frames[late] - frames[early] < lag:
            late += 1
        if frames[late] - frames[early] == lag:
            square = 0.0
            for axis in axes:
                square += (axis[late] - axis[early]) ** 2
            pairs, second, fourth = pairs + 1, second + square, fourth + square**2
    return pairs, second, fourth


@kernel
def _line(x: np.ndarray, y: np.ndarray, precision: np.ndarray) -> tuple[float, float, float]:
    """The slope, intercept and χ² of a weighted least-squares line."""
    total = centre = level = xx = xy = yy = 0.0
    for k in range(len(x)):
        total += precision[k]
        centre, level = centre + precision[k] * x[k], level + precision[k] * y[k]
    centre, level = centre / total, level / total
    for k in range(len(x)):
        u, v = x[k] - centre, y[k] - level
        xx, xy, yy = xx + precision[k] * u * u, xy + precision[k] * u * v, yy + precision[k] * v * v
    return xy / xx, level - centre * xy / xx, max(yy - xy**2 / xx, 0.0)


def diameters(tracks: Tracks, axes: np.ndarray) -> np.ndarray:
    """Compute the largest distance between two points of each track, in linear time.

    `axes` holds the positions as (dims, points), and is quickest with the long axis first.
    """
    result = _of_short(axes, tracks.offsets)
    for track in np.flatnonzero(tracks.lengths > SHORT):
        rim = _rim(axes[:, tracks.offsets[track] : tracks.offsets[track + 1]])
        result[track] = _of_short(np.ascontiguousarray(rim), np.array([0, rim.shape[1]]))[0]
    return result


def _of_short(axes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The diameters of the tracks of up to SHORT points. The others have only a lower bound."""
    low, high = (f.reduceat(axes, offsets[:-1], axis=1) for f in (np.minimum, np.maximum))
    best, across = (high[0] - low[0]) ** 2, np.sum((high - low)[1:] ** 2, axis=0)
    reach = np.sqrt(np.maximum(best - across, 0))  # a better pair is so far apart on the first axis
    in_parts(_try_pairs, len(best), axes, offsets, high[0] - reach, low[0] + reach, best)
    return np.sqrt(best)


@kernel
def _try_pairs(
    begin: int,
    end: int,
    axes: np.ndarray,
    offsets: np.ndarray,
    below: np.ndarray,
    above: np.ndarray,
    best: np.ndarray,
) -> None:
    """Raise `best` to the squared distance of any point up to `below` and any from `above` on."""
    upper = np.empty(SHORT, np.int64)
    for track in range(begin, end):
        first, last, count = offsets[track], offsets[track + 1], 0
        if last - first > SHORT:
            continue
        for j in range(first, last):
            upper[count] = j
            count += axes[0, j] >= above[track]
        for i in range(first, last):
            for k in range(count if axes[0, i] <= below[track] else 0):
                square = 0.0
                for axis in range(len(axes)):
                    square += (axes[axis, i] - axes[axis, upper[k]]) ** 2
                best[track] = max(best[track], square)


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
