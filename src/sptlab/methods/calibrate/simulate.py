"""Simulated recordings of a Brownian particle in a force field, as a camera sees it."""

from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from sptlab.errors import SptlabError
from sptlab.methods.calibrate.fields import FIELDS, Sampling, Values, find_field
from sptlab.methods.calibrate.windows import GRAIN
from sptlab.options import Options
from sptlab.simulate.batch import Batch, Domain, generator, numpy_generator
from sptlab.simulate.fbm import Share
from sptlab.simulate.prior import BOLTZMANN, Prior
from sptlab.simulate.stream import TRAINING, Range, Simulation

RESERVED = ("friction", "exposure", "noise", "kT", "positions")


class Trap(Options):
    """A force field, a bead and a camera, each with the range of its parameters."""

    field: str
    dims: Literal[1, 2]
    dt: PositiveFloat  # s
    temperature: PositiveFloat  # K
    parameters: dict[str, Prior] = Field(min_length=1)
    friction: Range[PositiveFloat]  # fN s/µm
    exposure: Range[Share]  # share of the frame
    noise: Range[NonNegativeFloat]  # localisation error, in free steps of √(2 D dt)
    substeps: PositiveInt  # per frame, for a field that is not linear
    settling: NonNegativeInt  # frames before the first, for a field of the user's

    @model_validator(mode="after")
    def _suits_the_field(self) -> Self:
        for name in self.parameters.keys() & RESERVED:
            raise ValueError(f"the name {name!r} is taken; call that parameter something else")
        if known := FIELDS.get(self.field):
            if set(self.parameters) != set(known.parameters) or self.dims not in known.dims:
                names = ", ".join(known.parameters)
                raise ValueError(f"the {self.field} field is {known.dims[0]}D and has {names}")
            for name in self.parameters.keys() - set(known.signed):
                if not self.parameters[name].positive:
                    raise ValueError(f"the range of {name} must start above 0")
        return self

    @property
    def thermal_energy(self) -> float:
        return BOLTZMANN * self.temperature

    @property
    def quantities(self) -> dict[str, Prior]:
        """What a calibration gives."""
        return self.parameters | {"friction": Prior(range=self.friction, unit="fN s/µm")}

    @property
    def priors(self) -> dict[str, Prior]:
        camera = {"exposure": Prior(range=self.exposure), "noise": Prior(range=self.noise)}
        return self.quantities | camera

    @property
    def ordered(self) -> list[int]:
        """The columns of `places` that rise."""
        return [list(self.priors).index(name) for name in find_field(self.field).ordered]

    def free_step(self, friction: np.ndarray) -> np.ndarray:
        """√(2 D dt), in µm."""
        return np.sqrt(2 * self.thermal_energy * self.dt / friction)

    def values(self, places: np.ndarray) -> Values:
        """From the unit cube, (tracks, priors), on which the prior is uniform."""
        places = places.copy()
        places[:, self.ordered] = np.sort(places[:, self.ordered])
        pairs = zip(self.priors.items(), places.T, strict=True)
        return {name: prior.ppf(place) for (name, prior), place in pairs}

    def record(self, values: Values, samples: int, rng: np.random.Generator) -> np.ndarray:
        """Positions in µm about the field's origin, (tracks, samples, dims)."""
        columns = values | {"kT": np.full(len(values["friction"]), self.thermal_energy)}
        p = np.rec.fromarrays(list(columns.values()), [(name, float) for name in columns])
        sampling = Sampling(self.dt, samples, self.dims, self.substeps, self.settling)
        paths = find_field(self.field).paths(p, sampling, rng)
        positions = np.ascontiguousarray(paths).view(float).reshape(len(p), samples, self.dims)
        if not np.isfinite(positions[:, -1]).all():
            raise SptlabError(
                f"Paths in the {self.field} field run off to infinity. Check the sign of the "
                "force, or raise data.trap.substeps."
            )
        if p.noise.any():
            error = p.noise * self.free_step(p.friction)
            positions += error[:, None, None] * rng.standard_normal(positions.shape)
        return positions


class TrapData(Simulation):
    """A data set of trapped beads. Each has its own parameters and camera; each batch, a length."""

    trap: Trap
    samples: Range[Annotated[int, Field(gt=0, multiple_of=GRAIN)]]
    batch_growth: list[PositiveInt] = Field(min_length=1)  # times batch_size, in equal stages
    training_steps: PositiveInt

    @property
    def domain(self) -> Domain:
        ideal = self.trap.exposure[1] == self.trap.noise[1] == 0
        return Domain((self.samples[0] - 1, self.samples[1] - 1), (self.trap.dims,), ideal)

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        return self._sample(count, numpy_generator(rng), rng.device)

    def _sample(self, count: int, own: np.random.Generator, device: torch.device) -> Batch:
        fewest, most = self.samples
        # The longest window is the usual one, and gets half of the batches.
        samples = most if own.random() < 0.5 else own.choice(range(fewest, most + 1, GRAIN))
        values = self.trap.values(own.random((count, len(self.trap.priors))))
        arrays = {name: values[name][:, None] for name in self.trap.quantities}
        arrays["positions"] = self.trap.record(values, int(samples), own)
        batch = {name: torch.from_numpy(v).float().to(device) for name, v in arrays.items()}
        return batch | {name: batch[name].expand(-1, samples) for name in self.trap.quantities}

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        stages = len(self.batch_growth)
        growth = self.batch_growth[min(step * stages // self.training_steps, stages - 1)]
        own = numpy_generator(generator(TRAINING, seed, rank, step))  # without asking a GPU
        return self._sample(self.batch_size * growth, own, device)
