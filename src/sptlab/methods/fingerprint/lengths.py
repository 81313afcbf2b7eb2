"""Track length and gaps, which bleaching and the tracker set as much as the motion does."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.stats.msd import spans
from sptlab.stats.ragged import rank_within
from sptlab.tracks import Tracks

BINS = 10
UNLIKE_GAPS = 0.01  # between the conditions' shares of missing frames


def binned(lengths: np.ndarray) -> np.ndarray:
    """(tracks, bins): which tenth of the lengths each one is in."""
    ranks = pd.Series(lengths).rank(pct=True).to_numpy()
    bins = np.unique(np.minimum(ranks * BINS, BINS - 1).astype(int), return_inverse=True)[1]
    return np.eye(bins.max() + 1)[bins]


def equalised(tracks: Tracks, labels: np.ndarray, rng: np.random.Generator) -> Tracks:
    """Cut so that every condition has the same distribution of lengths, with the least loss.

    Each track has a partner in each condition, at the same quantile of length, and keeps as many
    points as the shortest. Where the conditions differ in gaps, it gets its partners' gaps too.
    """
    lengths, frames = tracks.lengths, spans(tracks) + 1
    gapped = np.ptp(np.bincount(labels, lengths) / np.bincount(labels, frames)) > UNLIKE_GAPS
    size = (frames if gapped else lengths) + rng.random(len(lengths))
    ranks = pd.Series(size).groupby(labels).rank().to_numpy()
    quantile, order = (ranks - 0.5) / np.bincount(labels)[labels], np.argsort(size)
    place = rank_within(lengths)
    if gapped:
        place = tracks.frames - np.repeat(tracks.frames[tracks.offsets[:-1]], lengths)
    stride, points = place.max() + 1, np.ones(len(place), bool)
    present = tracks.owner * stride + place  # in order
    for label in np.unique(labels):
        own = order[labels[order] == label]
        wanted = own[(quantile * len(own)).astype(int)][tracks.owner] * stride + place
        points &= present[np.searchsorted(present, wanted).clip(max=len(place) - 1)] == wanted
    if points.all():
        return tracks
    return replace(
        tracks,
        positions=tracks.positions[points],
        frames=tracks.frames[points],
        offsets=np.append(0, np.cumsum(points)[tracks.offsets[1:] - 1]),
    )
