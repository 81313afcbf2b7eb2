"""Simulated data: an endless training stream, and fixed validation and test sets."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, TypeVar

import torch
from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, PositiveInt

from sptlab.options import Options
from sptlab.parallel import progress
from sptlab.simulate.batch import Batch, Domain, Target, generator, to_tracks
from sptlab.tracks import Tracks

TRAINING, VALIDATION, TEST, POOL, EXPORT, EXAMPLE = range(6)  # keys of the random streams
PART = 500  # tracks that a fixed set simulates at a time

T = TypeVar("T")


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("a range is [lowest, highest]")
    return pair


# One value, or [lowest, highest] to draw from.
Range = Annotated[
    tuple[T, T],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value, value)),
    AfterValidator(_ordered),
]


def uniform(bounds: tuple[float, float], count: int, rng: torch.Generator) -> torch.Tensor:
    """Uniform draws between the bounds, (count, 1)."""
    unit = torch.rand(count, 1, generator=rng, device=rng.device, dtype=torch.float64)
    return bounds[0] + (bounds[1] - bounds[0]) * unit


def log_uniform(bounds: tuple[float, float], count: int, rng: torch.Generator) -> torch.Tensor:
    """Draws whose logarithm is uniform between the bounds, (count, 1)."""
    unit = uniform((0, 1), count, rng)
    return bounds[0] ** (1 - unit) * bounds[1] ** unit


def draw_shape(
    steps: tuple[int, int], dims: tuple[int, int], rng: torch.Generator
) -> tuple[int, int]:
    """A batch's length, log-uniform, and its dimension."""
    length = log_uniform((steps[0] + 1e-6, steps[1] + 0.999), 1, rng)
    axes = uniform((dims[0], dims[1] + 1), 1, rng)
    fixed = steps[0] == steps[1] and dims[0] == dims[1]  # reading a draw would wait for the GPU
    return (steps[0], dims[0]) if fixed else (int(length), int(axes))


class Simulation(Options):
    """A data set made from `sample`. Its fixed sets do not depend on the run's seed."""

    batch_size: PositiveInt
    validation_size: NonNegativeInt
    test_size: PositiveInt

    @abstractmethod
    def sample(self, count: int, rng: torch.Generator) -> Batch:
        """Tracks with their ground truth, on the device of `rng`."""

    @property
    @abstractmethod
    def domain(self) -> Domain:
        """The lengths, dimensions and camera of its tracks."""

    @cached_property
    def example(self) -> Tracks:
        """A few tracks, on which models are tried before training."""
        return self.parts(3, EXAMPLE)[0]

    @property
    def truth(self) -> Mapping[str, Target]:
        """The channels that hold true values. By default all of them count as numbers, per track
        where the `example` shows no change along a track. Override this to name classes."""
        tracks = self.example
        first = tracks.offsets[tracks.owner]
        return {
            name: Target("track" if (values == values[first]).all() else "point")
            for name, values in tracks.channels.items()
        }

    @property
    def notes(self) -> list[str]:
        """Sentences about the data for the run's report."""
        return []

    @property
    def export_size(self) -> int:
        """The tracks that `sptlab simulate` writes unless it is told."""
        return 1000

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        return self.sample(self.batch_size, generator(TRAINING, seed, rank, step, device=device))

    def parts(self, size: int, *key: int) -> list[Tracks]:
        """So many tracks from the random stream `key`, a few hundred to a part."""
        return [
            to_tracks(self.sample(min(PART, size - done), generator(*key, done)))
            for done in progress(range(0, size, PART), "simulating")
        ]

    @cached_property
    def validation(self) -> list[Tracks]:
        return self.parts(self.validation_size, VALIDATION)

    @cached_property
    def test(self) -> list[Tracks]:
        return self.parts(self.test_size, TEST)
