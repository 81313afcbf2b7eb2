"""Flat arrays of consecutive groups."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from sptlab.tracks import Tracks


def rank_within(counts: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of the consecutive groups of these sizes."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def blocks_of(tracks: Tracks, points: int = 50_000) -> list[slice]:
    """Runs of whole tracks with about so many points each, to bound the memory of some work."""
    firsts = np.flatnonzero(np.diff(tracks.offsets[:-1] // points, prepend=-1)).tolist()
    return [slice(*ends) for ends in pairwise([*firsts, len(tracks)])] or [slice(0)]


def single_steps(tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """The points that end a single-frame step, and those steps, (steps, dims)."""
    ends = np.flatnonzero(tracks.run_length)
    return ends, np.diff(tracks.positions, axis=0).take(ends - 1, axis=0)


def elapsed(tracks: Tracks) -> np.ndarray:
    """Each point's frames since the start of its track."""
    return tracks.frames - np.repeat(tracks.frames[tracks.offsets[:-1]], tracks.lengths)


def tails(tracks: Tracks, start: np.ndarray | float) -> Tracks:
    """Each track from `start` frames after its first point on, or else its last point alone."""
    keep = elapsed(tracks) >= np.repeat(np.broadcast_to(start, len(tracks)), tracks.lengths)
    keep[tracks.offsets[1:] - 1] = True
    lengths = np.add.reduceat(keep, tracks.offsets[:-1], dtype=np.int64)
    return replace(
        tracks,
        positions=tracks.positions[keep],
        frames=tracks.frames[keep],
        offsets=np.append(0, lengths.cumsum()),
        channels={},
    )
