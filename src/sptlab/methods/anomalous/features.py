"""The network's inputs: each axis of a track at several scales, free of its unit and its sign."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from sptlab.nn.base import TINY
from sptlab.parallel import progress
from sptlab.simulate.batch import Batch
from sptlab.tracks import Tracks

# A track is padded to the next of these lengths, in training and in use. They are few enough for
# each to have a CUDA graph.
PADDED_LENGTHS = (16, 32, 48, 64, 96, 128, 192, 256, 320, 384, 512, 640, 768, 896, 1024)
LONGEST = PADDED_LENGTHS[-1]
PATCH = 4  # steps that the first layer reads as one
MSD_LAGS = (1, 2, 3, 4, 6, 8, 16, 32)
SCALES = 6  # steps are smoothed over 2, 4, ... 64 frames
BAND_EDGES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 176, 224, 288, 352, 432, 513)
LOCAL_WIDTH = 8 * PATCH + 8
SUMMARY_WIDTH = len(BAND_EDGES) - 1 + len(MSD_LAGS) + SCALES + 8


class Inputs(NamedTuple):
    """What the network reads of a batch."""

    local: Tensor  # (tracks, axes, patches, LOCAL_WIDTH)
    summary: Tensor  # (tracks, axes, SUMMARY_WIDTH)
    axis_weight: Tensor  # (tracks, axes); sums to 1 over the axes along which the track moves
    inside: Tensor  # (tracks, points); 1 for the steps before the track's last point


def padded_length(frames: int) -> int:
    """The length to which a track of so many frames is padded."""
    return next(length for length in PADDED_LENGTHS if length >= frames)


def spans(tracks: Tracks) -> np.ndarray:
    """The number of frames from each track's first point to its last, with both."""
    return tracks.frames[tracks.offsets[1:] - 1] - tracks.frames[tracks.offsets[:-1]] + 1


def strides(tracks: Tracks) -> np.ndarray:
    """For each track, the smallest n for which every n-th frame fits the network."""
    return (spans(tracks) - 1) // LONGEST + 1


def batches(tracks: Tracks, points_at_once: int) -> Iterator[tuple[np.ndarray, Batch]]:
    """The tracks' numbers and their padded positions, a batch of one padded length at a time.

    Tracks are moved to the origin and scaled before the cast to single precision.
    """
    first = tracks.offsets[:-1]
    time, skipped = np.divmod(
        tracks.frames - tracks.frames[first][tracks.owner], strides(tracks)[tracks.owner]
    )
    last = np.maximum.reduceat(time * (skipped == 0), first)
    group = np.searchsorted(PADDED_LENGTHS, last + 1)
    for index in np.unique(group):
        points, members = PADDED_LENGTHS[index], np.flatnonzero(group == index)
        parts = np.array_split(members, -(-len(members) * points // points_at_once))
        for rows in progress(parts, "tracks"):
            lengths = tracks.lengths[rows]
            row = np.repeat(np.arange(len(rows)), lengths)
            point = np.arange(len(row)) + np.repeat(
                first[rows] - lengths.cumsum() + lengths, lengths
            )
            row, point = row[skipped[point] == 0], point[skipped[point] == 0]
            positions = np.zeros((len(rows), points, tracks.dims))
            positions[row, time[point]] = (
                tracks.positions[point] - tracks.positions[first[rows]][row]
            )
            extent = np.abs(positions).max(axis=(1, 2), keepdims=True)
            positions /= np.where(extent > 0, extent, 1)
            seen = np.zeros((len(rows), points), bool)
            seen[row, time[point]] = True
            yield (
                rows,
                {"positions": torch.from_numpy(positions).float(), "seen": torch.tensor(seen)},
            )


def _log_power(power: Tensor, floor: float = 1e-4) -> Tensor:
    return 0.3 * torch.log(power + floor)


def _soften(values: Tensor) -> Tensor:
    """Leave ordinary values nearly as they are, and keep rare large ones within ±6."""
    return 6 * torch.tanh(values / 6)


def _bridged_steps(positions: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """The steps, (tracks, axes, points), with a gap's displacement spread evenly over the gap.

    Also returns which steps lie before the last point, (tracks, 1, points). The others are 0.
    """
    points = seen.shape[-1]
    time = torch.arange(points, device=seen.device)
    before = (seen * time).cummax(-1).values
    after = (points + seen * (time - points)).flip(-1).cummin(-1).values.flip(-1)
    after = pad(after[..., 1:], (0, 1), value=points)
    inside = (after < points).float()
    ends = (index.expand_as(positions) for index in (after.clamp(max=points - 1), before))
    end, start = (positions.gather(-1, index) for index in ends)
    return (end - start) * (inside / (after - before)), inside


class Features(nn.Module):
    """Turns a batch into `Inputs`. It has nothing to learn."""

    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        band = np.searchsorted(BAND_EDGES, np.arange(BAND_EDGES[-1]), side="right") - 1
        means = np.eye(len(BAND_EDGES) - 1)[band] / np.diff(BAND_EDGES)
        self.register_buffer("bands", torch.tensor(means).float(), persistent=False)

    def forward(self, batch: Batch) -> Inputs:
        """`batch` has positions and, unless all points are there, the boolean channel `seen`."""
        positions = batch["positions"].mT
        seen = batch["seen"] if "seen" in batch else torch.ones_like(positions[:, 0]).bool()
        padding = (0, padded_length(seen.shape[1]) - seen.shape[1])
        positions, seen = pad(positions, padding).contiguous(), pad(seen, padding)[:, None]
        steps, inside = _bridged_steps(positions, seen)
        count = inside.sum(-1, keepdim=True).clamp(min=1)

        def power(values: Tensor) -> Tensor:
            return torch.linalg.vector_norm(values, dim=-1, keepdim=True).square() / count

        size = power(steps).sqrt()
        moving = (size > 1e-7 * size.amax(1, keepdim=True)).float()
        moving[:, 0] += 1 - moving.amax(1)  # a track that never moves is read along one axis
        axes = moving.sum(1, keepdim=True)
        weight = moving / axes
        factor = moving * (size + TINY).reciprocal().copysign(steps.sum(-1, keepdim=True))
        steps, positions, present = steps * factor, positions * factor, seen.float()

        # Triangular means of the steps: the mean position after a moment, less that before it.
        series = [pad(steps.diff(), (1, 0)) * inside * pad(inside[..., :-1], (1, 0))]
        smooth, points = steps, steps.shape[-1]
        for scale in range(SCALES):
            wide = pad(smooth, (2**scale, 2**scale))
            smooth = torch.lerp(smooth, (wide[..., :points] + wide[..., -points:]) / 2, 0.5)
            series.append(smooth * inside)
        path = steps.cumsum(-1)
        series.append((path - (path * inside).sum(-1, keepdim=True) / count) * inside)
        powers = [power(values) for values in series]
        series = [values * (p + 1e-5).rsqrt() for values, p in zip(series, powers, strict=True)]

        def over_axes(values: Tensor) -> Tensor:
            return _log_power((values.square() * weight).sum(1, keepdim=True))

        measured = present * pad(present[..., 1:], (0, 1))  # steps between adjacent frames
        fine = [_soften(values) for values in (steps, *series[:4])]
        fine += [_log_power(steps.square()) * inside, over_axes(steps) * inside, inside - measured]
        time = torch.arange(points, device=steps.device) + 1.0
        coarse = [values[..., PATCH // 2 :: PATCH] for values in series]
        coarse = [*map(_soften, coarse[4:]), over_axes(coarse[2])]
        coarse += [v[..., ::PATCH] for v in (0.5 * time.log() - 2, time / count, inside)]
        shape = (*steps.shape[:2], points // PATCH, -1)
        local = [values.expand_as(steps).reshape(shape) for values in fine]
        local += [values.expand(shape[:3])[..., None] for values in coarse]

        spectrum = torch.view_as_real(torch.fft.rfft(steps, LONGEST)).square().sum(-1)
        relative = size / ((size.square() * weight).sum(1, keepdim=True).sqrt() + TINY)
        summary = [
            _log_power(spectrum @ self.bands / count, 1e-5),
            *(_log_msd(positions, present, lag) for lag in MSD_LAGS),
            *(_log_power(p, 1e-5) for p in powers),
            _log_power(relative.square()),
            0.7 * count.log() - 3.5,
            10 / count,
            3 * (1 - measured.sum(-1, keepdim=True) / count),
            3 * (1 - present[..., 1:].sum(-1, keepdim=True) / count),
            axes - 2,
        ]
        summary = [values.expand(*steps.shape[:2], -1) for values in summary]
        return Inputs(
            torch.cat(local, -1), torch.cat(summary, -1) * moving, weight[..., 0], inside[:, 0]
        )


def _log_msd(positions: Tensor, present: Tensor, lag: int) -> Tensor:
    """The logarithm of MSD / lag over the pairs of points that were seen, and 0 without any."""
    pairs = present[..., lag:] * present[..., :-lag]
    moves = (positions[..., lag:] - positions[..., :-lag]) * pairs
    total = torch.linalg.vector_norm(moves, dim=-1, keepdim=True).square()
    return torch.log((total / lag + 1e-3) / (pairs.sum(-1, keepdim=True) + 1e-3))
