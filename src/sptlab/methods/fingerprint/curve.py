"""The features that come from a track's time-averaged MSD at lags 1 to N/2 − 1."""

import numba
import numpy as np

EVERY_LAG = 500  # beyond it lags grow by 3%, so that the work is N log N
COLUMNS = ("alpha", "amplitude", "chi2", "lags", "gaussianity", "MSDratio", "rise", "meanMSD")


def curve_features(axes: np.ndarray, frames: np.ndarray, offsets: np.ndarray) -> dict:
    """The MSD is `amplitude` · lag^`alpha`, and `rise` is m(2) − m(1). `axes` is (dims, points)."""
    lags = [1]
    while lags[-1] < np.diff(offsets).max():
        lags.append(lags[-1] + (1 if lags[-1] < EVERY_LAG else lags[-1] // 32))
    # As a tuple, the axes have a number that Numba knows, and it can vectorise over the points.
    table = _all_tracks(tuple(axes), frames, offsets, np.array(lags))
    return dict(zip(COLUMNS, table.T, strict=True))


@numba.njit(parallel=True, cache=True, error_model="numpy")
def _all_tracks(
    axes: tuple[np.ndarray, ...], frames: np.ndarray, offsets: np.ndarray, grid: np.ndarray
) -> np.ndarray:
    table = np.full((len(offsets) - 1, len(COLUMNS)), np.nan)
    for track in numba.prange(len(table)):
        _one_track(axes, frames, offsets[track], offsets[track + 1], grid, table[track])
    return table


@numba.njit(cache=True, error_model="numpy")
def _one_track(
    axes: tuple[np.ndarray, ...],
    frames: np.ndarray,
    first: int,
    last: int,
    grid: np.ndarray,
    row: np.ndarray,
) -> None:
    dims, top = len(axes), (last - first) // 2 - 1
    size = np.searchsorted(grid, top) + 1
    work = np.empty((3, size))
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


@numba.njit(cache=True, fastmath=True)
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


@numba.njit(cache=True, error_model="numpy")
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
