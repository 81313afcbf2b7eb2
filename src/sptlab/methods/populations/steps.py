"""The steps of tracks, as the features that the log likelihood of any state is linear in.

The hidden Markov chain has one link for every frame of a track, seen or missing. A link holds the
step that leaves its point, and whether the molecule is seen again in the next frame.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from sptlab.tracks import Tracks

LONGEST_STEP = 6  # frames; a longer gap divides a track
BATCHES = 600  # groups of tracks, whose scatter gives the standard errors
LONGEST_BATCH = 50  # links of one track that stay together in a batch


@dataclass(frozen=True)
class Recording:
    """What is known of how the tracks were recorded. `scale` is the fit's unit of length."""

    scale: float
    radii: np.ndarray  # the tracker's search radius in each file, in units of `scale`; inf if none
    last_frames: np.ndarray  # of each file; a track that lasts until then was not lost
    fewest_steps: int = 1  # shorter tracks were filtered out
    loses_molecules: bool = True  # False if tracks end for no reason of the molecule's own
    gap_radii: dict[int, float] = field(default_factory=dict)  # for steps of 2, 3, ... frames

    @cached_property
    def distinct_radii(self) -> np.ndarray:
        """The search radii that occur, in rising order."""
        return np.unique(self.radii)


class Steps:
    """The links of some tracks, with a row of `features` for each.

    The columns are, in order:

    - 1 for every link, and 1 for the first link of a track.
    - For each search radius, 1 for: a single-frame step; being seen again; being lost; and the
      start of a track that had to be long enough to be kept.
    - For a step d that follows a step p without a gap: 1, d·d, d·p and p·p.
    - For any other step of 1, 2, ... frames: 1 and d·d.
    """

    def __init__(self, tracks: Tracks, recording: Recording) -> None:
        self.recording, self.dims = recording, tracks.dims
        frames = np.append(np.diff(tracks.frames), 0)  # that the step from each point takes
        frames[tracks.offsets[1:] - 1] = 0
        frames[frames > LONGEST_STEP] = 0
        first = np.append(True, frames[:-1] == 0)
        ends = np.cumsum(np.maximum(frames, 1))
        self.longest, self.links = max(int(frames.max()), 1), int(ends[-1])
        self.link_of_point = ends - np.maximum(frames, 1)
        self.count = int(np.sum(frames > 0))

        steps = np.diff(tracks.positions, axis=0, append=tracks.positions[-1:]) / recording.scale
        squares = np.einsum("pd,pd->p", steps, steps)
        self.squares = squares[frames == 1]  # of the single-frame steps
        radius = np.searchsorted(recording.distinct_radii, recording.radii)[tracks.source]
        by_radius = 2 + 4 * radius[tracks.owner]
        self.first_step_column = column = 2 + 4 * len(recording.distinct_radii)
        follows = (frames == 1) & (tracks.run_length > 0)
        lone, by_length = (frames > 0) & ~follows, column + 2 + 2 * frames
        entries = [
            (first, 1, 1.0),
            (frames == 1, by_radius, 1.0),
            *((where, by_radius + k, 1.0) for k, where in self._fates(tracks, frames, first)),
            (follows, column, 1.0),
            (follows, column + 1, squares),
            (follows, column + 2, np.einsum("pd,pd->p", steps, np.roll(steps, 1, axis=0))),
            (follows, column + 3, np.roll(squares, 1)),
            (lone, by_length, 1.0),
            (lone, by_length + 1, squares),
        ]
        parts = [(np.arange(self.links), np.zeros(self.links, int), np.ones(self.links))]
        for where, *both in entries:
            columns, values = (np.broadcast_to(each, len(where))[where] for each in both)
            parts.append((self.link_of_point[where], columns, values))
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        shape = self.links, column + 4 + 2 * self.longest
        self.features = csr_array((values, (rows, columns)), shape)
        self.offsets = np.append(self.link_of_point[first], self.links)

    def _fates(
        self, tracks: Tracks, frames: np.ndarray, first: np.ndarray
    ) -> list[tuple[int, np.ndarray]]:
        """The points that are seen again, that are lost, and that start a track which was kept.

        A track had to reach the fewest steps to be kept. If it did so across a gap, the fate of
        those first points is left out.
        """
        if not self.recording.loses_molecules:
            return []
        fewest, index = self.recording.fewest_steps, np.arange(len(frames))
        start = np.maximum.accumulate(np.where(first, index, 0))
        unbroken = np.append(tracks.run_length, np.zeros(fewest))[start + fewest] >= fewest
        told = unbroken | (index - start >= fewest)
        filming = tracks.frames < self.recording.last_frames[tracks.source][tracks.owner]
        return [(1, told & (frames == 1)), (2, told & (frames != 1) & filming), (3, first & told)]

    @cached_property
    def chains(self) -> Tracks:
        """The links as gap-free tracks without positions, as the HMM engine takes them."""
        count = len(self.offsets) - 1
        return replace(
            Tracks.from_stack(np.empty((1, self.links, 1))),
            offsets=self.offsets,
            ids=np.arange(count),
            source=np.zeros(count, int),
        )

    def piece_starts(self, longest: int) -> np.ndarray:
        """For each link, the first link of its piece, if tracks are cut every `longest` links."""
        links = np.arange(self.links)
        return links - (links - self.offsets[self.chains.owner]) % longest

    def summed_over(self, groups: np.ndarray) -> csr_array:
        """A matrix that turns weights of the links into sums of features, (groups × features)."""
        entries, width = self.features.tocoo(), self.features.shape[1]
        rows, shape = groups[entries.row] * width + entries.col, (groups.max() + 1) * width
        return csr_array((entries.data, (rows, entries.row)), (shape, self.links))

    @cached_property
    def by_batch(self) -> csr_array:
        """`summed_over` batches of neighbouring tracks, which are independent of each other."""
        starts = self.piece_starts(int(np.clip(self.links // 100, 5, LONGEST_BATCH)))
        return self.summed_over(np.unique(starts * BATCHES // self.links, return_inverse=True)[1])


def sample(tracks: Tracks, points: int, seed: int) -> Tracks:
    """A random choice of whole tracks with about so many points, or all if they have fewer."""
    if len(tracks.frames) <= points:
        return tracks
    order = np.random.default_rng(seed).permutation(len(tracks))
    return tracks[np.sort(order[: np.searchsorted(np.cumsum(tracks.lengths[order]), points) + 1])]
