"""The scores of the second AnDi challenge (Muñoz-Gil et al., Nat. Commun. 16, 6749, 2025)."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy import ndarray
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr

from sptlab.methods.local.labels import STATES

TOLERANCE = 10  # frames; a change point must be nearer than this to the true one
GRID = 1_000_000  # values at which the ensemble scores take a density

Labels = Mapping[str, ndarray]  # `alpha`, `K`, `state` and `segment` for each point


def pair_changes(true: ndarray, found: ndarray) -> tuple[ndarray, ndarray]:
    """The indices of the true and the found change points of one track that make hits."""
    distance = np.abs(true[:, None] - found)
    row, column = linear_sum_assignment(distance)
    hit = distance[row, column] < TOLERANCE
    return row[hit], column[hit]


def pair_segments(true: ndarray, found: ndarray, points: int) -> tuple[ndarray, ndarray]:
    """Pair one track's segments by their overlap, given the change points of either side.

    Two habits of the organisers' code are kept, so that the scores are theirs. A change point
    counts to the segment before it. A track with no change gets a second, empty segment; and if
    that track is the prediction, its partner is the first or second true segment, by the order of
    the two pairs, even where a later one overlaps more.
    """
    edges = [np.r_[0, changes + 1 if len(changes) else points, points] for changes in (true, found)]
    (start, stop), (other_start, other_stop) = ((edge[:-1], edge[1:]) for edge in edges)
    common = np.minimum(stop[:, None], other_stop) - np.maximum(start[:, None], other_start)
    common = common.clip(0)
    either = (stop - start)[:, None] + other_stop - other_start - common
    row, column = linear_sum_assignment(1 - common / np.maximum(either, 1))
    if not len(true):
        return row[:1], column[:1]
    return (row, column) if len(found) else (np.flatnonzero(column == 0), np.array([0]))


def _segment_table(labels: Labels, offsets: ndarray) -> tuple[ndarray, ndarray]:
    """Each segment's first point, and its mean α, mean ln(1 + K) and commonest state."""
    starts = np.union1d(offsets[:-1], np.flatnonzero(np.diff(labels["segment"])) + 1)
    sizes = np.diff(starts, append=offsets[-1])
    alpha, K = (
        np.add.reduceat(labels[name], starts, dtype=float) / sizes for name in ("alpha", "K")
    )
    votes = np.add.reduceat(labels["state"][:, None] == np.arange(len(STATES)), starts, dtype=int)
    return starts, np.column_stack([alpha, np.log1p(K), votes.argmax(1)])


def challenge_scores(found: Labels, true: Labels, offsets: ndarray) -> dict[str, float]:
    """The five scores of one experiment, whose track `i` has the points from `offsets[i]`.

    `jaccard` and `rmse` are of the change points; a track that rightly has none is a hit. The
    other three are over paired segments, each of which counts once.
    """
    (true_starts, true_values), (starts, values) = (
        _segment_table(labels, offsets) for labels in (true, found)
    )
    misplaced, pairs, hits, errors = [], [], 0, 0
    bounds = np.column_stack([np.searchsorted(s, offsets) for s in (true_starts, starts)])
    for track, ((true_first, first), (true_stop, stop)) in enumerate(pairwise(bounds)):
        true_changes = true_starts[true_first + 1 : true_stop] - offsets[track]
        changes = starts[first + 1 : stop] - offsets[track]
        row, column = pair_changes(true_changes, changes)
        misplaced.append(true_changes[row] - changes[column])
        hits += len(row) + (len(true_changes) == len(changes) == 0)
        errors += len(true_changes) + len(changes) - 2 * len(row)
        row, column = pair_segments(true_changes, changes, offsets[track + 1] - offsets[track])
        pairs.append(values[first + column] - true_values[true_first + row])
    distance, error = np.concatenate(misplaced), np.concatenate(pairs)
    return {
        "jaccard": hits / (hits + errors),
        "rmse": float(np.sqrt(np.mean(distance**2))) if len(distance) else 0.0,
        "mae_alpha": float(np.abs(error[:, 0]).mean()),
        "msle_K": float(np.mean(error[:, 1] ** 2)),
        "f1_state": float(np.mean(error[:, 2] == 0)),
    }


def ensemble_distances(found: ndarray, true: ndarray) -> dict[str, float]:
    """The Wasserstein distances between two mixtures of Gaussians, in α and in K.

    A mixture has a row for each state: the mean and variance of α, those of K, and the weight. As
    the organisers do, this takes the density of K on a logarithmic grid without the widths of its
    cells, so small values count far more.
    """
    grids = {"alpha": np.linspace(0, 1.999, GRID), "K": np.logspace(-12, 6, GRID)}
    distances = {}
    for column, (name, grid) in zip((0, 2), grids.items(), strict=True):
        shares = []
        for mixture in (found, true):
            density = np.zeros(GRID)
            for mean, variance, weight in mixture[:, [column, column + 1, 4]]:
                deviation = np.sqrt(max(variance, 1e-9))
                kept = np.diff(ndtr((grid[[0, -1]] - mean) / deviation))
                density += (
                    weight / kept / deviation * np.exp(-(((grid - mean) / deviation) ** 2) / 2)
                )
            shares.append(np.cumsum(density)[:-1] / density.sum())
        distances[f"w1_{name}"] = float(np.abs(shares[0] - shares[1]) @ np.diff(grid))
    return distances
