"""Classical estimates of one change point in each track."""

import numba
import numpy as np

from sptlab.methods.changepoint.likelihoods import SHORTEST
from sptlab.tracks import Tracks


@numba.njit(cache=True)
def anomalous_points(anomalous: np.ndarray, offsets: np.ndarray, level: float = 0.5) -> np.ndarray:
    """Count each track's points before its change: all of them if it never turns normal.

    It is the split that best separates probabilities above `level` from those below. Where they
    only fall, it is the 1 - level quantile of the change point.
    """
    counts = np.zeros(len(offsets) - 1, np.int64)
    for track in range(len(counts)):
        total = best = 0.0
        for i in range(offsets[track], offsets[track + 1]):
            total += anomalous[i] - level
            if total > best:
                best, counts[track] = total, i + 1 - offsets[track]
    return counts


def likelihood_split(tracks: Tracks) -> dict[str, np.ndarray]:
    """Label steps by a maximum-likelihood change point.

    The likeliest switch from steps of one variance and one lag-1 correlation to white steps of
    another variance. The tracks have one length and no gaps.
    """
    steps = np.diff(tracks.positions.reshape(len(tracks), -1, tracks.dims), axis=1)
    length = steps.shape[1]
    energy = np.square(steps).sum(axis=2).cumsum(axis=1)
    product = (steps[:, 1:] * steps[:, :-1]).sum(axis=2).cumsum(axis=1)
    count = np.arange(SHORTEST, length - SHORTEST + 1)
    before, correlation = energy[:, count - 1], product[:, count - 2] / energy[:, count - 1]
    deviance = count * np.log(before * (1 - correlation**2) / count)
    deviance += (length - count) * np.log((energy[:, -1:] - before) / (length - count))
    change = count[deviance.argmin(axis=1), None]
    return {"anomalous": (np.arange(length + 1) < change).astype(np.float32).ravel()}
