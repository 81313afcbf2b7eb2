"""Running the network over the tracks of one experiment, whatever their number and length."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy import ndarray

from sptlab.methods.local import rows
from sptlab.methods.local.network import LocalNetwork
from sptlab.methods.local.simulate import LONG_LAG, QUANTITIES
from sptlab.parallel import progress
from sptlab.tracks import Tracks

GROUP_ROWS = 64  # the most rows that share a summary of their experiment
CROWDED = 3.0  # typical steps; blur and noise alone scatter first points by about one
OVERLAP = 64  # frames that the window of a long track has to either side of those it answers for


@dataclass(frozen=True)
class Reading:
    """What the network says of each point. Lengths and times are in the tracks' units.

    The first five are (points, 3): the 5%, 50% and 95% quantiles. Those of α and K suppose that the
    point is not immobile.
    """

    alpha: ndarray
    log_K: ndarray
    state_alpha: ndarray  # the mean α of the experiment's state that the point is in
    state_log_K: ndarray
    log_noise: ndarray
    state: ndarray  # (points, 4) probabilities of `labels.STATES`
    populations: ndarray  # (points, 5) probabilities that the experiment has 1 to 5 states
    change: ndarray  # (points,) probability that a new segment starts here


def windows(tracks: Tracks) -> tuple[rows.Pieces, rows.Pieces]:
    """Pieces that fit in a row, and within each the points that it answers for."""
    first, stop = tracks.offsets[:-1], tracks.offsets[1:]
    fits = tracks.frames[stop - 1] - tracks.frames[first] < rows.LONGEST_PIECE
    bounds = [np.stack([first, stop, first, stop])[:, fits]]
    for start, end in zip(first[~fits], stop[~fits], strict=True):
        frames = tracks.frames[start:end] - tracks.frames[start]
        count = -(-(frames[-1] + 1) // (rows.LONGEST_PIECE - 2 * OVERLAP))
        edges = np.arange(count + 1) * (frames[-1] + 1) // count
        limits = [edges[:-1] - OVERLAP, edges[1:] + OVERLAP, edges[:-1], edges[1:]]
        bounds.append(start + np.searchsorted(frames, limits))
    table = np.concatenate(bounds, axis=1)
    return rows.Pieces(*table[:2]), rows.Pieces(*table[2:])


def start_together(tracks: Tracks, unit: float, movies: ndarray | None) -> ndarray:
    """Which tracks are of a movie that was moved to a common origin, and so has no neighbours.

    No microscope tells apart particles that mostly begin within a few steps of one place.
    """
    movie = tracks.source if movies is None else movies
    starts = pd.DataFrame(tracks.positions[tracks.offsets[:-1]] / unit)
    distance = (starts - starts.groupby(movie).transform("median")).abs().mean(axis=1)
    return distance.groupby(movie).transform("median").to_numpy() < CROWDED


@torch.inference_mode()
def read(
    network: LocalNetwork,
    tracks: Tracks,
    exposure_share: float | None = None,
    noise: float | None = None,
    neighbours: bool = True,
    movies: ndarray | None = None,
) -> Reading:
    """Read tracks of one experiment, with no gap of over `recording.LONGEST_GAP` frames.

    A large experiment is dealt into groups like those of training, so that time grows only as the
    number of points. The deal depends on the tracks themselves, and not on their order. For
    `movies`, see `rows.neighbours`.
    """
    network.eval()
    device, points = network.device, len(tracks.frames)
    positions = np.ascontiguousarray(tracks.positions)
    unit = rows.typical_step(positions, tracks.frames, tracks.offsets)
    near = rows.neighbours(tracks, unit, movies) if neighbours else rows.no_neighbours(points)
    near[start_together(tracks, unit, movies)[tracks.owner]] = rows.no_neighbours(1)
    told = -1 if exposure_share is None else exposure_share, -1 if noise is None else noise / unit

    pieces, owned = windows(tracks)
    slots = pieces.slots(tracks.frames)
    reach = np.linalg.norm(positions[pieces.stop - 1] - positions[pieces.start], axis=1)
    order = np.lexsort((reach, -slots))
    groups = -(-slots.sum() // (GROUP_ROWS * rows.ROW))
    result: dict[str, ndarray] = {}
    for group in progress(range(groups), "Reading tracks"):
        chosen = order[group::groups]
        piece, mine = pieces[chosen], owned[chosen]
        places = rows.first_fit(slots[chosen], len(chosen))
        count = places.max() // rows.ROW + 1
        table = np.zeros((count * rows.ROW, rows.INPUTS), np.float32)
        rows.fill(table, positions, tracks.frames, near, piece.start, piece.stop, places, unit)
        batch = {
            "slots": torch.from_numpy(table).view(count, rows.ROW, -1).to(device),
            "rows": torch.tensor([0, tracks.dims, *told]).float().expand(count, -1).to(device),
        }
        sizes = mine.stop - mine.start
        point = np.arange(sizes.sum()) + np.repeat(mine.stop - np.cumsum(sizes), sizes)
        slot = tracks.frames[point] + np.repeat(places - tracks.frames[piece.start], sizes)
        for name, values in network.estimate(batch).items():
            if name not in result:
                result[name] = np.empty((points, *values.shape[1:]), np.float32)
            result[name][point] = values[slot]

    del near
    value = dict(zip(QUANTITIES, result.pop("quantiles").transpose(1, 0, 2), strict=True))
    rate = -np.log(tracks.dt)[tracks.owner, None]
    own, of_state = (
        _per_time_unit(value[f"{of}alpha"], value[f"{of}K"], value[f"{of}long_K"], rate)
        for of in ("", "state_")
    )
    return Reading(
        alpha=value["alpha"].clip(0, 2),
        log_K=own + 2 * np.log(unit),
        state_alpha=value["state_alpha"].clip(0, 2),
        state_log_K=of_state + 2 * np.log(unit),
        log_noise=value["noise"] + np.log(unit),
        **result,
    )


def _per_time_unit(alpha: ndarray, log_K: ndarray, long_K: ndarray, rate: ndarray) -> ndarray:
    """Quantiles of ln K + α·`rate`: K per second^α, if `rate` is ln(frames per second).

    The variance of that sum is a parabola in `rate`. The network gives its height at 0 and at
    `LONG_LAG`, and the variance of α is its curvature.
    """
    of_alpha, of_K, of_long = ((values - values[:, 1:2]) ** 2 for values in (alpha, log_K, long_K))
    share = rate / LONG_LAG
    square = (1 - share) * of_K + share * of_long + rate * (rate - LONG_LAG) * of_alpha
    square = np.maximum(square, (np.sqrt(of_K) - np.abs(rate) * np.sqrt(of_alpha)) ** 2)
    return log_K[:, 1:2] + rate * alpha[:, 1:2].clip(0, 2) + np.sqrt(square) * [-1, 0, 1]
