"""Tracks laid end to end in rows of one length, with their neighbours: what the network reads.

A row has a slot for each frame of its tracks. The slot of a missing frame holds an interpolated
position. Tracks start at multiples of `STRIDE` and have an empty cell of `STRIDE` slots after them,
so that no convolution reaches from one track into the next.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy import ndarray

from sptlab.tracks import Tracks

ROW = 512  # slots
STRIDE = 4
LONGEST_PIECE = ROW - STRIDE  # frames

# The channels of a slot. FIRST and LAST are the slots at which its track starts and ends.
X, Y, Z, SEEN, FIRST, LAST = range(6)
NEIGHBOURS = 6  # the first of the channels that `neighbours` gives
NEIGHBOUR_CHANNELS = 8
INPUTS = NEIGHBOURS + NEIGHBOUR_CHANNELS
FAR = 60.0  # in typical steps; a neighbour beyond this is none

# What is known of a row's experiment. An unknown exposure or noise is -1.
EXPERIMENT, DIMS, TOLD_EXPOSURE, TOLD_NOISE = range(4)


@dataclass(frozen=True)
class Pieces:
    """Stretches of tracks that each fit in a row. Piece `i` has the points `start[i]:stop[i]`."""

    start: ndarray
    stop: ndarray

    def __getitem__(self, which: ndarray | slice) -> "Pieces":
        return Pieces(self.start[which], self.stop[which])

    def slots(self, frames: ndarray) -> ndarray:
        """The room that each takes in a row."""
        return (frames[self.stop - 1] - frames[self.start]) // STRIDE * STRIDE + 2 * STRIDE


@njit(cache=True, nogil=True)
def typical_step(positions: ndarray, frames: ndarray, offsets: ndarray) -> float:
    """The geometric mean of the steps that are not 0, per axis: the network's unit of length."""
    total, count = 0.0, 0
    for track in range(len(offsets) - 1):
        for point in range(offsets[track] + 1, offsets[track + 1]):
            square = 0.0
            for axis in range(positions.shape[1]):
                square += (positions[point, axis] - positions[point - 1, axis]) ** 2
            if square > 0:
                total += np.log(square / (frames[point] - frames[point - 1]) / positions.shape[1])
                count += 1
    return np.exp(total / count / 2) if count else 1.0


def neighbours(tracks: Tracks, unit: float, movies: ndarray | None = None) -> ndarray:
    """For each point, how its last step relates to the nearest step of another track.

    Both steps end in the same frame of the same movie. `movies` numbers that of each track, which
    is by default its file. The columns, in `unit`, are the distance between the tracks after and
    before the step, the distance to the second nearest, whether the nearest is that of the step
    before, whether it has this track as its own nearest, and the three coordinates of the nearest's
    step less this track's. In a dimer that difference is only noise.
    """
    steps = np.flatnonzero(tracks.run_length)
    movies = tracks.source if movies is None else movies
    moment = movies[tracks.owner[steps]] * (np.ptp(tracks.frames) + 1) + tracks.frames[steps]
    order = np.argsort(tracks.positions[steps, 0])
    moment -= moment.min(initial=0)
    key = moment[order].astype(np.min_scalar_type(moment.max(initial=0)))  # small ones sort faster
    order = order[np.argsort(key, kind="stable")]
    return _nearest_steps(tracks.positions / unit, steps[order], moment[order])


@njit(cache=True, nogil=True)
def _nearest_steps(positions: ndarray, steps: ndarray, moment: ndarray) -> ndarray:
    """Sweep outwards from each step; `steps` are sorted by `moment` and then by x."""
    dims = positions.shape[1]
    ends = np.zeros((len(steps), 6))  # where each step ends and starts
    for index in range(len(steps)):
        for axis in range(dims):
            ends[index, axis] = positions[steps[index], axis]
            ends[index, 3 + axis] = positions[steps[index] - 1, axis]
    nearest = np.full(len(positions), -1)
    result = np.zeros((len(positions), NEIGHBOUR_CHANNELS), np.float32)
    result[:, :3] = FAR
    for index in range(len(steps)):
        point, best, second = steps[index], 2 * FAR**2, 2 * FAR**2
        for direction in (-1, 1):
            other = index + direction
            while 0 <= other < len(steps) and moment[other] == moment[index]:
                if (ends[other, 0] - ends[index, 0]) ** 2 > second:
                    break
                square = 0.0
                for column in range(6):
                    square += (ends[other, column] - ends[index, column]) ** 2
                if square < best:
                    best, second, nearest[point] = square, best, steps[other]
                elif square < second:
                    second = square
                other += direction
        result[point, 2] = np.sqrt(second / 2)
    for point in range(len(positions)):
        other = nearest[point]
        if other < 0:
            continue
        after = before = 0.0
        for axis in range(dims):
            now = positions[other, axis] - positions[point, axis]
            earlier = positions[other - 1, axis] - positions[point - 1, axis]
            after, before = after + now**2, before + earlier**2
            result[point, 5 + axis] = now - earlier
        result[point, 0], result[point, 1] = np.sqrt(after), np.sqrt(before)
        result[point, 3] = nearest[point - 1] == other - 1
        result[point, 4] = nearest[other] == point
    return result


def no_neighbours(points: int) -> ndarray:
    """What `neighbours` gives for tracks that are each alone in their field."""
    result = np.zeros((points, NEIGHBOUR_CHANNELS), np.float32)
    result[:, :3] = FAR
    return result


@njit(cache=True, nogil=True)
def first_fit(slots: ndarray, rows: int) -> ndarray:
    """Put each piece in the first row with room. Returns its first slot over all rows, or -1."""
    used, places = np.zeros(rows, np.int64), np.full(len(slots), -1)
    for piece in range(len(slots)):
        for row in range(rows):
            if used[row] + slots[piece] <= ROW:
                places[piece] = row * ROW + used[row]
                used[row] += slots[piece]
                break
    return places


@njit(cache=True, nogil=True)
def fill(
    table: ndarray,
    positions: ndarray,
    frames: ndarray,
    extras: ndarray,
    start: ndarray,
    stop: ndarray,
    places: ndarray,
    unit: float,
) -> None:
    """Write pieces into `table`, (slots, channels), which starts as zeros.

    `extras` has a row for each point, for the channels from `NEIGHBOURS` on.
    """
    for piece in range(len(start)):
        origin, place = start[piece], places[piece]
        if place < 0:
            continue
        end = place + frames[stop[piece] - 1] - frames[origin]
        for point in range(origin, stop[piece]):
            slot = place + frames[point] - frames[origin]
            gap = frames[point] - frames[point - 1] if point > origin else 1
            for axis in range(positions.shape[1]):
                table[slot, axis] = (positions[point, axis] - positions[origin, axis]) / unit
                for back in range(1, gap):
                    step = table[slot, axis] - table[slot - gap, axis]
                    table[slot - back, axis] = table[slot, axis] - step * back / gap
            for back in range(gap):
                table[slot - back, FIRST], table[slot - back, LAST] = place % ROW, end % ROW
            table[slot, SEEN] = 1
            for column in range(extras.shape[1]):
                table[slot, NEIGHBOURS + column] = extras[point, column]
