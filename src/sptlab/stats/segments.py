"""Stretches of tracks, as tracks of their own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaincinv

from sptlab.parallel import progress
from sptlab.stats.ragged import rank_within
from sptlab.tracks import Tracks

NO_STATE = -1
PIECE = 10_000  # points; a sample is made of pieces no longer than this


def segments(tracks: Tracks, labels: np.ndarray) -> tuple[Tracks, np.ndarray]:
    """A track for each stretch of one label, without NO_STATE; and the indices of its points."""
    begins = np.append(True, np.diff(labels) != 0)
    begins[tracks.offsets[:-1]] = True
    points = np.flatnonzero(labels != NO_STATE)
    return _take(tracks, points, begins[points]), points


def sample(tracks: Tracks, most: int) -> Tracks:
    """All the tracks, or else pieces of them at random that hold about `most` points."""
    if len(tracks.frames) <= most:
        return tracks
    piece = np.cumsum(rank_within(tracks.lengths) % PIECE == 0) - 1
    order = np.random.default_rng(0).permutation(piece[-1] + 1)
    chosen = order[: np.searchsorted(np.cumsum(np.bincount(piece)[order]), most) + 1]
    return segments(tracks, np.where(np.isin(piece, chosen), piece, NO_STATE))[0]


def blocks(tracks: Tracks, size: int, margin: int) -> Iterator[tuple[Tracks, slice]]:
    """Every `size` points with a margin on both sides, and where in the block those points lie."""
    for first in progress(range(0, len(tracks.frames), size), "blocks of points"):
        points = np.arange(max(first - margin, 0), min(first + size + margin, len(tracks.frames)))
        begins = np.diff(tracks.owner[points], prepend=-1) != 0
        yield _take(tracks, points, begins), slice(first - points[0], first - points[0] + size)


def _take(tracks: Tracks, points: np.ndarray, begins: np.ndarray) -> Tracks:
    owner = tracks.owner[points[begins]]
    return replace(
        tracks,
        positions=tracks.positions[points],
        frames=tracks.frames[points],
        offsets=np.append(np.flatnonzero(begins), len(points)),
        ids=tracks.ids[owner],
        source=tracks.source[owner],
        channels={name: values[points] for name, values in tracks.channels.items()},
        faults={},
    )


def slow_to_fast(tracks: Tracks, probability: np.ndarray, lag: int) -> np.ndarray:
    """The states, by their mean squared displacement over `lag` frames."""
    ends = np.flatnonzero(tracks.run_length >= lag)
    squares = np.sum((tracks.positions[ends] - tracks.positions[ends - lag]) ** 2, axis=1)
    weight = np.minimum(probability[ends], probability[ends - lag + 1])
    return np.argsort(squares @ weight / weight.sum(axis=0).clip(1e-300), kind="stable")


@dataclass(frozen=True)
class Switches:
    counts: np.ndarray  # single-frame steps from each state to each, and in a last column to none
    certainty: float = 1.0  # the information on the rates, over that of so many switches seen
    unseen: int = 0  # frames of the longest stay that goes uncounted

    @classmethod
    def of(cls, tracks: Tracks, labels: np.ndarray, states: int) -> Self:
        ends = np.flatnonzero(tracks.run_length)
        counts = np.zeros((states + 1, states + 1))
        np.add.at(counts, (labels[ends - 1], labels[ends]), 1)
        return cls(counts[:-1])

    def dwell(self) -> np.ndarray:
        """Each state's mean stay in frames with its 90% interval, (states, 3).

        It is the time in the state over the exits from it, which the end of a track does not cut
        short. With no exit there is only the lower bound.
        """
        frames = self.counts.sum(axis=1, keepdims=True)
        exits = frames - np.diag(self.counts)[:, None]
        ends = gammaincinv(self.certainty * exits + 0.5, [0.95, 0.05]) / self.certainty
        dwell = frames / np.hstack([exits.clip(0.5), ends])
        dwell[:, 1] = np.maximum(dwell[:, 1] - self.unseen, 1)  # a missed stay joins two others
        return np.where(((exits >= 0.5) | [False, True, False]) & (frames >= 1), dwell, np.nan)
