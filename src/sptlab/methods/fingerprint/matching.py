"""Giving all conditions the same track lengths and localisation errors, which are not motion."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.stats.msd import spans
from sptlab.stats.ragged import blocks_of, rank_within
from sptlab.tracks import Tracks

MATCHING_ROUNDS = 3  # of the errors; tests/benchmarks/bench_conditions.py has the false alarms
UNLIKE_GAPS = 0.01  # between the conditions' shares of missing frames


def equalize_lengths(tracks: Tracks, labels: np.ndarray, rng: np.random.Generator) -> Tracks:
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


def equalize_errors(tracks: Tracks, groups: np.ndarray, rng: np.random.Generator) -> Tracks:
    """Add noise until the tracks of every group have the localisation errors of the worst group.

    An error σ lowers the covariance of successive steps by σ² and leaves that of all others alone,
    whatever the motion. So that covariance is made equal, which also offsets unequal motion blur.
    Dim particles have larger errors than bright ones, so it is matched quantile by quantile. The
    noise that is added scatters too, which further rounds even out.
    """
    noisy, levels = replace(tracks, positions=tracks.positions.copy()), np.linspace(0, 1, 101)
    for _ in range(MATCHING_ROUNDS):
        each = [_step_covariance(noisy[rows]) for rows in blocks_of(noisy)]
        covariance = pd.Series(np.concatenate(each)).dropna()
        by_group = covariance.groupby(groups[covariance.index])
        each = [np.quantile(own, levels, method="hazen") for _, own in by_group]
        worst = np.quantile(each, 0.05, 0, method="lower")  # of many groups, not the most extreme
        target = np.interp((by_group.rank() - 0.5) / by_group.transform("size"), levels, worst)
        added = (covariance - target).clip(lower=0).reindex(range(len(tracks)), fill_value=0)
        noise = rng.normal(size=tracks.positions.shape)
        noise *= np.repeat(np.sqrt(added.to_numpy()), tracks.lengths)[:, None]
        noisy.positions[:] += noise
    return noisy


def _step_covariance(tracks: Tracks) -> np.ndarray:
    """The mean product of each track's successive steps, per axis. It is NaN if there are none."""
    steps, ends = np.diff(tracks.positions, axis=0), np.flatnonzero(tracks.run_length > 1)
    products = pd.Series(np.mean(steps[ends - 1] * steps[ends - 2], axis=1))
    return products.groupby(tracks.owner[ends]).mean().reindex(range(len(tracks))).to_numpy()
