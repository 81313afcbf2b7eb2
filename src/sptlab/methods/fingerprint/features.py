"""The features of a track that need no fit to other tracks, and the names of all of them."""

from dataclasses import replace

import numba
import numpy as np
import pandas as pd
from scipy.special import chdtrc

from sptlab.methods.fingerprint.curve import curve_features
from sptlab.methods.fingerprint.diameter import diameters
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


def track_features(tracks: Tracks) -> pd.DataFrame:
    """A row per track, in its units. The row is NaN for a track that has too few points, no
    motion, or no two steps in a row."""
    usable = (tracks.lengths >= FEWEST_POINTS) & ~np.isin(range(len(tracks)), list(tracks.faults))
    names = [name for name in (*PAPER, *OF_STEPS) if name not in OF_STATES]
    table = np.full((len(tracks), len(names)), np.nan)
    if usable.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = _columns(replace(tracks, channels={}).select(usable))
        table[usable] = np.column_stack([columns[name] for name in names])
    table[~np.isfinite(table).all(axis=1)] = np.nan
    return pd.DataFrame(table, columns=names)


def _columns(tracks: Tracks) -> dict[str, np.ndarray]:
    """With gaps, a path has a step for each frame that it spans, as long as those that are seen."""
    axes, variances = principal_axes(tracks)
    curve = curve_features(axes, tracks.frames, tracks.offsets)
    mean, square, fourth, *added = _of_steps(tuple(axes), tracks.frames, tracks.offsets).T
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


@numba.njit(parallel=True, cache=True, error_model="numpy")
def _of_steps(axes: tuple[np.ndarray, ...], frames: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Columns: ⟨s⟩, ⟨s²⟩, the fourth central moment on the first axis, and OF_STEPS."""
    table, length = np.empty((len(offsets) - 1, 3 + len(OF_STEPS))), np.empty(len(frames))
    for track in numba.prange(len(table)):
        first, last = offsets[track], offsets[track + 1]
        centre = axes[0][first:last].mean()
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
    return table


@numba.njit(cache=True, inline="always")
def _dot(axes: tuple[np.ndarray, ...], i: int, j: int) -> float:
    """Of the steps that end at two points."""
    total = 0.0
    for axis in axes:
        total += (axis[i] - axis[i - 1]) * (axis[j] - axis[j - 1])
    return total
