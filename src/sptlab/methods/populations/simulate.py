"""The data set `nucleus`: cells with a bound and a mobile population, each drawn from ranges."""

from dataclasses import replace
from math import ceil

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sptlab.methods.populations.nucleus import Nucleus
from sptlab.parallel import progress
from sptlab.simulate.batch import Batch, Domain, generator, numpy_generator, windows
from sptlab.simulate.fbm import Share
from sptlab.simulate.stream import Range, Simulation
from sptlab.tracks import Tracks


class NucleusData(Simulation):
    """Each part of a fixed set is one cell. The truth is `state` (0 is bound) and `bound_fraction`.

    Lengths are in µm and times in seconds; the fields are those of `Nucleus`.
    """

    tracks_per_cell: PositiveInt
    bound_fraction: Range[Share]
    bound_d: Range[NonNegativeFloat]
    mobile_d: Range[PositiveFloat]
    exchange: Range[NonNegativeFloat]
    spread: Range[NonNegativeFloat]
    error: Range[NonNegativeFloat]
    error_spread: Range[NonNegativeFloat]
    exposure_share: Range[Share]
    dt: PositiveFloat
    depth: PositiveFloat
    bleaching: float = Field(ge=0.005, le=0.9)
    missed: float = Field(ge=0, le=0.9)
    memory: NonNegativeInt

    @property
    def domain(self) -> Domain:
        return Domain((1, ceil(10 / self.bleaching)), (2,), ideal_camera=False)

    @property
    def export_size(self) -> int:
        return self.tracks_per_cell

    def cell(self, count: int, rng: np.random.Generator) -> Tracks:
        """The tracks of one cell."""
        bound = rng.uniform(*self.bound_fraction)
        drawn = ("exchange", "spread", "error", "error_spread")
        tracks = Nucleus(
            D=(rng.uniform(*self.bound_d), rng.uniform(*self.mobile_d)),
            fractions=(bound, 1 - bound),
            exposure=rng.uniform(*self.exposure_share) * self.dt,
            **{name: rng.uniform(*getattr(self, name)) for name in drawn},
            **self.model_dump(include={"dt", "depth", "bleaching", "missed", "memory"}),
        ).film(count, rng)
        truth = {"bound_fraction": np.full(len(tracks.frames), bound)}
        return replace(tracks, channels={**tracks.channels, **truth})

    def parts(self, size: int, *key: int) -> list[Tracks]:
        cells = ceil(size / self.tracks_per_cell)
        return [
            self.cell((size + k) // cells, numpy_generator(generator(*key, k)))
            for k in progress(range(cells), "simulating")
        ]

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        """A batch has one length, so it holds the first step of each track."""
        tracks = self.cell(count, numpy_generator(rng))
        return windows(tracks, tracks.offsets[:-1], 1, rng.device)
