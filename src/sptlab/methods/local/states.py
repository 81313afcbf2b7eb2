"""The states of a whole experiment, found by grouping its segments.

For each point the network gives the mean α and K of the state that it is in, and the number of
states. Those means lie in tight clusters even where the segments' own values overlap.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy import ndarray

from sptlab.methods.local.labels import CONFINED, FREE, IMMOBILE, RAREST_STATE, STATES
from sptlab.methods.local.reading import Reading
from sptlab.methods.local.segments import Segments, pool
from sptlab.stats.intervals import interval_columns
from sptlab.stats.pooling import Z


def find_states(
    reading: Reading, segments: Segments, track: ndarray
) -> tuple[pd.DataFrame, ndarray]:
    """A row for each state, from slow to fast, and the row of each segment.

    `track` is the index of each segment's track.
    """
    mobile = 1 - reading.state[:, IMMOBILE]
    quantiles = reading.state_alpha, reading.state_log_K
    means = np.stack([pool(values, mobile, segments.offsets) for values in quantiles], axis=1)
    count = int(reading.populations.mean(0).argmax()) + 1
    labels = _group(means, segments, count)
    members = [labels == label for label in np.unique(labels)]
    centres = [_centre(means[mine], segments.lengths[mine]) for mine in members]
    still = [(segments.state[mine] == IMMOBILE).all() for mine in members]

    # Which states each segment could also be in: those whose means lie within its intervals.
    inside = [((means[..., 0] <= c[:, 1]) & (c[:, 1] <= means[..., 2])).all(1) for c in centres]
    possible = np.column_stack(inside) & (labels >= 0)[:, None] & ~np.array(still)
    possible |= np.column_stack(members)
    rows = []
    for index, (mine, centre) in enumerate(zip(members, centres, strict=True)):
        doubtful = possible[:, index] & (possible.sum(1) > 1)
        state = STATES[np.bincount(segments.state[mine], segments.lengths[mine]).argmax()]
        row = {"state": state, **_fraction(mine, doubtful, segments.lengths, track)}
        moments = _moments(segments, mine, centre)
        rows.append(row | (dict.fromkeys(moments, 0.0) if still[index] else moments))
    table = pd.DataFrame(rows).assign(segments=[mine.sum() for mine in members])
    order = np.argsort(table["K"].to_numpy(), kind="stable")
    return table.iloc[order].reset_index(drop=True), np.argsort(order)[np.argmax(members, axis=0)]


def _group(means: ndarray, segments: Segments, count: int) -> ndarray:
    """Labels of at most `count` states; -1 is immobile. Confined motion stays apart from free."""
    lengths, state = segments.lengths, segments.state
    kind = np.where(np.isin(state, (IMMOBILE, CONFINED)), state, FREE)
    share = np.bincount(kind, lengths, len(STATES)) / lengths.sum()
    common, rare = (FREE, CONFINED) if share[FREE] >= share[CONFINED] else (CONFINED, FREE)
    if share[rare] < RAREST_STATE:
        kind[kind == rare] = common
    count -= int(share[IMMOBILE] >= RAREST_STATE) + int(share[rare] >= RAREST_STATE)
    labels = np.where(kind == IMMOBILE, -1, 0)
    chosen = kind == common
    if chosen.any():
        labels[chosen] = 1 + _cluster(means[chosen], lengths[chosen], count)
    return labels


def _cluster(means: ndarray, lengths: ndarray, most: int) -> ndarray:
    """k-means, with as many clusters up to `most` as can be told apart. Sure segments lead."""
    from sklearn.cluster import KMeans

    widths = means[..., 2] - means[..., 0]
    scale = np.median(widths, axis=0)
    points, weights = means[..., 1] / scale, lengths / (widths / scale).prod(1)
    order = np.lexsort(points.T)  # so that the order of the tracks does not matter
    for count in range(min(most, len(np.unique(points, axis=0))), 1, -1):
        model = KMeans(count, n_init=4, random_state=0)
        labels = model.fit(points[order], sample_weight=weights[order]).predict(points)
        centres = [_centre(means[labels == k], lengths[labels == k]) for k in np.unique(labels)]
        if not any(_overlap(*pair) for pair in combinations(centres, 2)):
            return labels
    return np.zeros(len(means), np.int64)


def _centre(means: ndarray, lengths: ndarray) -> ndarray:
    """The quantiles of a state's mean α and mean ln K, (2, 3), from those of its segments."""
    weights = lengths / (means[..., 2] - means[..., 0] + 0.02).prod(1) ** 2
    return np.average(means, axis=0, weights=weights)


def _overlap(one: ndarray, other: ndarray) -> bool:
    """Whether the intervals of two states meet, in both α and K."""
    return bool(((one[:, 0] <= other[:, 2]) & (other[:, 0] <= one[:, 2])).all())


def mean_error(values: ndarray, lengths: ndarray, track: ndarray) -> float:
    """The standard error of a mean over points, if tracks are the independent samples."""
    residuals = np.bincount(track, lengths * (values - np.average(values, weights=lengths)))
    count = len(np.unique(track))
    return float(np.sqrt((residuals**2).sum() * count / max(count - 1, 1)) / lengths.sum())


def _fraction(
    mine: ndarray, doubtful: ndarray, lengths: ndarray, track: ndarray
) -> dict[str, float]:
    """A state's share of the points. Half of the doubtful ones may be on the wrong side.

    So may half of the points at which it begins or ends, as such a point has a step of each state.
    """
    share = np.average(mine, weights=lengths)
    edges = np.count_nonzero((mine[1:] != mine[:-1]) & (track[1:] == track[:-1]))
    sampling = np.hypot(Z * mean_error(mine, lengths, track), edges / 2 / lengths.sum())
    down, up = (np.average(doubtful & side, weights=lengths) / 2 for side in (mine, ~mine))
    low, high = share - np.hypot(sampling, down), share + np.hypot(sampling, up)
    return interval_columns("fraction", share, max(low, 0.0), min(high, 1.0))


def _moments(segments: Segments, mine: ndarray, centre: ndarray) -> dict[str, float]:
    """A state's α and K, and how much they differ between its particles.

    That variance is the scatter of the segments' estimates plus their mean doubt, less the doubt
    that they all share, which is that of the state's mean.
    """
    lengths, spreads = segments.lengths[mine], []
    for own, (low, _, high) in zip((segments.alpha, segments.log_K), centre, strict=True):
        value, doubt = own[mine, 1], (own[mine, 2] - own[mine, 0]) / (2 * Z)
        scatter = (value - np.average(value, weights=lengths)) ** 2
        total = np.average(scatter + doubt**2, weights=lengths)
        spreads.append(np.sqrt(max(total - ((high - low) / (2 * Z)) ** 2, 0.0)))
    alpha, K = centre[0], np.exp(centre[1])
    return (
        interval_columns("alpha", alpha[1], alpha[0], alpha[2])
        | {"alpha_sd": spreads[0]}
        | interval_columns("K", K[1], K[0], K[2])
        | {"log_K_sd": spreads[1]}
    )
