"""Points that no particle visited: a tracker's placeholders, and stray points."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.kernels import kernel
from sptlab.stats.step_model import BINS, SAMPLE, StepModel, StepSizes
from sptlab.tracks import Tracks

FEWEST_STEPS = 20  # that move; fewer cannot show what an ordinary step is
LONGEST_EXCURSION = 3  # points
FALSE_STRAYS = 0.01  # the share of the points removed as strays that may be real
FAR = 5  # times an ordinary long step


def steps_into(tracks: Tracks) -> np.ndarray:
    """The step into each point, (points, dims), across any gap. It is NaN at a track's start."""
    steps = np.empty_like(tracks.positions)
    np.subtract(tracks.positions[1:], tracks.positions[:-1], out=steps[1:])
    steps[tracks.offsets[:-1]] = np.nan
    return steps


def comparable_sizes(tracks: Tracks) -> tuple[StepSizes, np.ndarray] | None:
    """The sizes of steps on a common footing, and each axis's weight in them. None if too few.

    An axis of larger steps, such as a noisy z, is scaled down. So is a step across a gap, by a
    power of its duration that lies between diffusion and directed motion.
    """
    steps, every = steps_into(tracks), len(tracks.frames) // SAMPLE + 1
    some = np.abs(steps[1::every])
    some = some[some.sum(axis=1) > 0]
    if len(some) < FEWEST_STEPS:
        return None
    spread = np.quantile(some, 0.75, axis=0)
    unequal = spread.min() > 0 and spread.max() > (1.1 + 5 / len(some) ** 0.5) * spread.min()
    weight = (spread.min() / spread) ** 2 if unequal else np.ones(tracks.dims)
    squares = np.square(steps, out=steps) @ weight
    frames = np.diff(tracks.frames, prepend=0)
    usual = np.median(frames[1::every][~np.isnan(squares[1::every])])
    gaps = np.flatnonzero(frames > usual)
    squares[gaps] /= (frames[gaps] / usual) ** 1.5
    return StepSizes(squares, tracks.offsets, tracks.dims, np.nanmax(squares)), weight


def find_placeholders(tracks: Tracks, sizes: StepSizes) -> np.ndarray:
    """Which points hold a tracker's value for "not found", such as 0, 0 or -1, -1.

    That is the origin, or one position that several tracks reach by their longest steps, if the
    steps to it and from it are far longer than others. An origin that all tracks start from is
    data.
    """
    positions, squares = tracks.positions, np.nan_to_num(sizes.squares)
    longest = np.argpartition(squares, -min(500, len(squares)))[-500:]
    ends = np.concatenate([longest, longest - 1])[np.tile(squares[longest] > 0, 2)]
    visitors = pd.Series(tracks.owner[ends]).groupby([*positions[ends].T]).nunique()
    shared = np.reshape(visitors[visitors >= 3].nlargest(3).index.tolist(), (-1, tracks.dims))
    found, first = np.zeros(len(positions), dtype=bool), tracks.offsets[:-1]
    for place in np.unique(np.vstack([np.zeros(tracks.dims), shared]), axis=0):
        there = positions[:, 0] == place[0]
        there[there] = (positions[there] == place).all(axis=1)
        if not there.any():
            continue
        crossing = np.append(False, there[1:] != there[:-1]) & (squares > 0)
        others = squares[~crossing & (squares > 0)]
        starters = first[there[first] & (tracks.lengths > 1)]
        if len(starters) > 0.9 * np.sum(tracks.lengths > 1) and crossing[starters + 1].mean() > 0.5:
            there[first], crossing[starters + 1] = False, False
        if crossing.any() and len(others):
            ordinary = np.quantile(others[:: len(others) // SAMPLE + 1], 0.9)
            found |= there & (np.median(squares[crossing]) > FAR**2 * ordinary)
    return found


def find_strays(tracks: Tracks, sizes: StepSizes, axis_weight: np.ndarray) -> np.ndarray:
    """Which points leave their track and come back, further than its motion explains.

    The model of the steps is fitted without the excursions. It gives each the chance of ordinary
    steps that long, or of two real jumps that happen to cancel. The procedure of Benjamini and
    Hochberg (1995) then limits the share of false finds.
    """
    strays = np.zeros(len(tracks.frames), dtype=bool)
    points, (leg, miss) = np.zeros(len(strays), np.int8), np.zeros((2, len(strays)))
    _excursions(tracks.positions, tracks.offsets, sizes.squares, axis_weight, points, leg, miss)
    first = np.flatnonzero(points)
    squares = sizes.squares.copy()
    squares[first] = squares[first + points[first]] = np.nan
    if not len(first) or np.sum(squares > 0) < FEWEST_STEPS / 2:
        return strays
    model = StepModel.fit(replace(sizes, squares=squares), iterations=20)
    rows = np.full(len(squares), BINS, np.uint8)
    rows[first] = model.sizes.bin_of(leg[first])
    # Both steps must be that long, which is rarer than one, even where noise ties them together.
    chance = model.expected(model.tail_table(0.7), rows)[first].astype(float)
    jump_sizes = np.einsum("bkj,k,j->b", model.jumping, model.occupancy, model.jump_rates)
    as_long = np.cumsum(jump_sizes[::-1])[::-1][rows[first]]
    chance += as_long * model.jump_rates.sum() * (miss[first] / leg[first]) ** (tracks.dims / 2)

    ranked = np.sort(chance)
    passed = ranked[ranked <= FALSE_STRAYS * np.arange(1, len(first) + 1) / len(sizes.known)]
    first = first[chance <= passed.max(initial=-1)]
    for later in range(LONGEST_EXCURSION):
        strays[first[points[first] > later] + later] = True
    return strays


@kernel
def _excursions(
    positions: np.ndarray,
    offsets: np.ndarray,
    squares: np.ndarray,
    axis_weight: np.ndarray,
    points: np.ndarray,
    legs: np.ndarray,
    misses: np.ndarray,
) -> None:
    """Find where a long step out is undone by a long step back.

    At the first point of each, fill in its number of points, the square of the shorter of the two
    steps, and the square of the distance by which it misses the point that it left.
    """
    for track in range(len(offsets) - 1):
        start, stop, out = offsets[track], offsets[track + 1], offsets[track] + 1
        while out < stop - 1:
            inner = 0.0
            for back in range(out + 1, min(out + LONGEST_EXCURSION + 1, stop)):
                leg, miss = min(squares[out], squares[back]), 0.0
                for axis in range(positions.shape[1]):
                    shift = positions[back, axis] - positions[out - 1, axis]
                    miss += axis_weight[axis] * shift * shift
                if leg > 4 * max(miss, inner) and _stands_out(squares, start, stop, out, back, leg):
                    points[out], legs[out], misses[out] = back - out, leg, miss
                    out = back
                    break
                inner = max(inner, squares[back])
            out += 1


@kernel(inline="always")
def _stands_out(
    squares: np.ndarray, start: int, stop: int, out: int, back: int, leg: float
) -> bool:
    """Whether most nearby steps are far shorter, so that hiding this one biases no fit."""
    votes = 0
    for near in range(max(out - 5, start + 1), min(back + 6, stop)):
        if near != out and near != back:
            votes += 1 if 8 * squares[near] < leg else -1
    return votes >= 0
