"""Tracks of one length as tensors: what simulators make and networks read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from sptlab.tracks import Tracks

# "positions" is (tracks, points, dims); every other entry is a channel, (tracks, points).
Batch = dict[str, torch.Tensor]
Per = Literal["track", "point"]  # what a quantity has one value for


@dataclass(frozen=True)
class Target:
    """A true value that a data set holds: a number, or an index into the names of `classes`."""

    per: Per = "track"
    classes: tuple[str, ...] | None = None
    is_found_unaided: bool = False  # by the model, whose numbers for the classes are then its own


@dataclass(frozen=True)
class Lengths:
    """The numbers of steps that a model reads: from `fewest` to `most`, in strides of `stride`.

    Without `most` it reads whole tracks, however long.
    """

    fewest: int
    most: int | None = None
    stride: int = 1


@dataclass(frozen=True)
class Domain:
    """The tracks that a data set holds, and so those that a network trained on it may read."""

    steps: tuple[int, int]  # fewest and most
    dims: tuple[int, ...]
    ideal_camera: bool  # no blur and no localisation error


def to_tracks(batch: Batch) -> Tracks:
    """The batch as Tracks on the CPU, with its other entries as channels."""
    arrays = {name: values.cpu().numpy() for name, values in batch.items()}
    return Tracks.from_stack(arrays.pop("positions"), arrays)


def windows(
    tracks: Tracks, starts: np.ndarray, steps: int, device: torch.device | str = "cpu"
) -> Batch:
    """The windows that begin at the points `starts`, each moved to the origin.

    The move comes before the cast to single precision, where a far origin would cost digits.
    """
    index = starts[:, None] + np.arange(steps + 1)
    arrays = {name: values[index] for name, values in tracks.channels.items()}
    arrays["positions"] = tracks.positions[index] - tracks.positions[starts, None]
    return {name: torch.from_numpy(values).float().to(device) for name, values in arrays.items()}


def batches_of(tracks: Tracks, size: int = 256) -> Iterator[Batch]:
    """Gap-free tracks in batches of one length each."""
    for length in np.unique(tracks.lengths):
        starts = tracks.offsets[:-1][tracks.lengths == length]
        for first in range(0, len(starts), size):
            yield windows(tracks, starts[first : first + size], length - 1)


def generator(*key: int, device: torch.device | str = "cpu") -> torch.Generator:
    """An independent random stream for each key."""
    seed = np.random.SeedSequence(key).generate_state(1, np.uint64)[0]
    return torch.Generator(device).manual_seed(int(seed))


def numpy_generator(rng: torch.Generator) -> np.random.Generator:
    """A NumPy stream, seeded by one draw from `rng`."""
    return np.random.default_rng(int(torch.randint(2**62, (), generator=rng, device=rng.device)))
