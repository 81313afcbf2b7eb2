"""From the network's reading of each point to change points and segments."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy import ndarray

from sptlab.methods.local.labels import IMMOBILE, SHORTEST_SEGMENT
from sptlab.methods.local.reading import Reading
from sptlab.methods.local.scores import TOLERANCE
from sptlab.nn.base import Prediction
from sptlab.stats.intervals import interval_columns
from sptlab.tracks import Tracks

# Set on simulated validation movies: tests/benchmarks/bench_local.py tune
THRESHOLD = 0.4  # the probability that a stretch of a track needs to count as a change
BLUR_COST = 0.02  # what each point² of doubt about its place takes from that probability
WIDEST = 19  # points in such a stretch


@njit(cache=True, nogil=True)
def find_changes(
    probability: ndarray, offsets: ndarray, threshold: float, blur_cost: float
) -> ndarray:
    """The first points of new segments, from each point's probability of being one.

    An uncertain change spreads its probability over several points. Dynamic programming picks the
    stretches, none overlapping, that gain most: a stretch gains its total probability, up to 1,
    less `threshold` and less `blur_cost` times its spread. Each has a change at its mean.
    """
    changes, found = np.empty(len(probability), np.int64), 0
    for track in range(len(offsets) - 1):
        first, points = offsets[track], offsets[track + 1] - offsets[track]
        gain, place = np.zeros(points + 1), np.full(points + 1, -1)
        back = np.arange(points + 1) - 1
        for end in range(1, points + 1):
            gain[end] = gain[end - 1]
            mass = moment = square = 0.0
            for start in range(end - 1, max(end - WIDEST, 1) - 1, -1):
                share, ago = probability[first + start], end - 1 - start
                mass, moment, square = mass + share, moment + share * ago, square + share * ago**2
                if mass <= threshold:
                    continue
                worth = min(mass, 1.0) - threshold - blur_cost * (square - moment**2 / mass)
                if gain[start] + worth > gain[end]:
                    gain[end], back[end] = gain[start] + worth, start
                    place[end] = end - 1 - round(moment / mass)
        end, later, before = points, points, found
        while end > 0:
            if place[end] >= SHORTEST_SEGMENT and later - place[end] >= SHORTEST_SEGMENT:
                later = place[end]
                changes[found] = first + later
                found += 1
            end = back[end]
        changes[before:found] = changes[before:found][::-1].copy()
    return changes[:found]


@dataclass(frozen=True)
class Segments:
    """Stretches of constant motion. Quantiles are (segments, 3), as in `Reading`."""

    offsets: ndarray  # segment `i` has the points `offsets[i]:offsets[i + 1]`
    alpha: ndarray
    log_K: ndarray
    probabilities: ndarray  # (segments, 4) of `labels.STATES`

    @property
    def state(self) -> ndarray:
        return self.probabilities.argmax(1)

    @property
    def lengths(self) -> ndarray:
        return np.diff(self.offsets)

    @property
    def owner(self) -> ndarray:
        """The index of each point's segment."""
        return np.repeat(np.arange(len(self.alpha)), self.lengths)


def pool(quantiles: ndarray, mobile: ndarray, offsets: ndarray) -> ndarray:
    """Each segment's mean of its points' quantiles, in which the surer points count more.

    Every point has already seen the whole segment, so the intervals are averaged, not narrowed.
    """
    weights = (mobile + 1e-6) / (quantiles[:, 2] - quantiles[:, 0] + 0.02).astype(float) ** 2
    sums = np.add.reduceat(weights[:, None] * quantiles, offsets[:-1])
    return sums / np.add.reduceat(weights, offsets[:-1])[:, None]


def segment(reading: Reading, tracks: Tracks, threshold: float = THRESHOLD) -> Segments:
    """Cut the tracks at their change points, and give each segment one α, K and state."""
    changes = find_changes(reading.change, tracks.offsets, threshold, BLUR_COST)
    offsets = np.union1d(tracks.offsets, changes)
    mobile = 1 - reading.state[:, IMMOBILE]
    # The middle half speaks for the state: the ends may belong to the next segment.
    total = np.cumsum(np.pad(reading.state, ((1, 0), (0, 0))), axis=0, dtype=float)
    margin = (np.diff(offsets) + 1) // 4
    start, stop = offsets[:-1] + margin, offsets[1:] - margin
    votes = (total[stop] - total[start]) / (stop - start)[:, None]
    alpha, log_K = (pool(values, mobile, offsets) for values in (reading.alpha, reading.log_K))
    return Segments(offsets, alpha, log_K, votes)


def per_point(reading: Reading, segments: Segments, tracks: Tracks) -> Prediction:
    """`alpha` and `K` with their 90% intervals, `state`, and `segment` counted within the track.

    A point has its segment's values. Its interval is its own, so it widens where a change may lie
    to either side. Both α and K are 0 for an immobile point, as in the challenge.
    """
    owner = segments.owner
    state, still = segments.state[owner], reading.state[:, IMMOBILE]
    result = {"state": state, "segment": owner - owner[tracks.offsets[:-1]][tracks.owner]}
    for name, own, pooled in (
        ("alpha", reading.alpha, segments.alpha),
        ("K", np.exp(reading.log_K), np.exp(segments.log_K)),
    ):
        result |= with_immobile(name, pooled[owner, 1], own, state, still)
    return result


def with_immobile(
    name: str, value: ndarray, quantiles: ndarray, state: ndarray, still: ndarray
) -> Prediction:
    """The columns of a value and its interval, given the probability `still` that it is 0."""
    value = np.where(state == IMMOBILE, 0.0, value)
    low = np.minimum(np.where(still > 0.05, 0.0, quantiles[:, 0]), value)
    high = np.maximum(np.where(still > 0.95, 0.0, quantiles[:, 2]), value)
    return interval_columns(name, value, low, high)


def change_intervals(
    probability: ndarray, offsets: ndarray, track_offsets: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    """For each segment: the probability of the change that begins it, and its 90% interval.

    A change has the probability that lies within `TOLERANCE` points of it, and nearer to it than to
    the next. The interval is in points. A segment that begins a track has NaN, and its first point.
    """
    first, lengths = offsets[:-1], np.diff(offsets)
    is_change = ~np.isin(first, track_offsets)
    before = np.where(np.roll(is_change, 1), np.roll(lengths, 1) // 2, np.roll(lengths, 1) - 1)
    after = np.where(np.roll(is_change, -1), (lengths + 1) // 2, lengths)
    shift = np.arange(1 - TOLERANCE, TOLERANCE)
    mine = (-before[:, None] <= shift) & (shift < after[:, None])
    mass = np.cumsum(probability.take(first[:, None] + shift, mode="clip") * mine, axis=1)
    early, late = (shift[(mass < level * mass[:, -1:]).sum(1)] for level in (0.05, 0.95))
    return (
        np.where(is_change, np.minimum(mass[:, -1], 1), np.nan),
        first + is_change * np.minimum(early, 0),
        first + is_change * np.maximum(late, 0),
    )
