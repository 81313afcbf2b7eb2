"""Tracks that switch between kinds of motion. Each point's kind is in the channel `label`."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Literal, Self

import numba
import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from sptlab.simulate.batch import Batch, Domain, generator, to_tracks
from sptlab.simulate.fbm import Share, fbm_paths
from sptlab.simulate.stream import POOL, Range, Simulation
from sptlab.tracks import AXES, Tracks

Columns = dict[str, np.ndarray]
Alpha = Annotated[float, Field(gt=0, lt=2)]
SUBSTEPS = 20  # of a frame, so that a wall is met by steps much shorter than its radius


class Unlabelled(Simulation):
    """A fixed set of whole tracks to learn from, apart from the validation and test sets."""

    train_size: PositiveInt
    frames: int = Field(ge=3)
    dims: int = Field(ge=1, le=3)
    noise: NonNegativeFloat  # localisation error over `spread`
    window: PositiveInt  # the paper's for this data set, in points; our default does not read it

    @property
    @abstractmethod
    def spread(self) -> float:
        """The length that `noise` is measured in: √(2DΔt) for diffusion."""

    @property
    @abstractmethod
    def states(self) -> int: ...

    @abstractmethod
    def track(self, index: int, rng: np.random.Generator) -> Columns:
        """The true "positions", (frames, dims), and channels, (frames,)."""

    @property
    def domain(self) -> Domain:
        return Domain((self.frames - 1,) * 2, (self.dims,), self.noise == 0)

    @cached_property
    def training(self) -> Tracks:
        return to_tracks(self.sample(self.train_size, generator(POOL)))

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        own = np.random.default_rng(int(torch.randint(2**62, (), generator=rng, device=rng.device)))
        tracks = [self.track(index, own) for index in range(count)]
        columns = {name: np.stack([track[name] for track in tracks]) for name in tracks[0]}
        true = columns["positions"]
        columns |= {f"{AXES[axis]}_true": true[..., axis] for axis in range(self.dims)}
        columns["positions"] = true + own.normal(0, self.noise * self.spread, true.shape)
        return {name: torch.from_numpy(v).float().to(rng.device) for name, v in columns.items()}


class Sequences(Unlabelled):
    """Each track runs through one of the `sequences` of regimes, and tracks take them in turn."""

    sequences: list[Annotated[list[str], Field(min_length=1)]] = Field(min_length=1)
    switch: Range[PositiveInt] | None  # the frame of a single switch; None cuts equal parts

    @property
    @abstractmethod
    def regimes(self) -> list[str]:
        """The names that a sequence may hold. A label is an index into them."""

    @abstractmethod
    def stretch(self, regime: str, steps: int, rng: np.random.Generator) -> Columns:
        """The "steps" of one regime, (steps, dims), and any channels."""

    @model_validator(mode="after")
    def _sequences_can_be_run(self) -> Self:
        for sequence in self.sequences:
            if not set(sequence) <= set(self.regimes):
                raise ValueError(f"the regimes are {', '.join(self.regimes)}")
            if self.switch and (len(sequence) != 2 or self.switch[1] >= self.frames):
                raise ValueError("a switch lies inside the track, between two regimes")
        return self

    @property
    def states(self) -> int:
        return len({regime for sequence in self.sequences for regime in sequence})

    def track(self, index: int, rng: np.random.Generator) -> Columns:
        sequence = self.sequences[index % len(self.sequences)]
        edges = np.linspace(0, self.frames, len(sequence) + 1).astype(int)
        if self.switch:
            edges[1] = rng.integers(*self.switch, endpoint=True)
        parts = [
            self.stretch(regime, steps, rng) | {"label": np.full(steps, self.regimes.index(regime))}
            for regime, steps in zip(sequence, np.diff(edges), strict=True)
        ]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return {"positions": columns.pop("steps").cumsum(axis=0)} | columns


class SlowFast(Sequences):
    """Diffusion whose coefficient is drawn anew now and then, with each variant's own odds."""

    diffusion: list[PositiveFloat]  # µm²/s
    occupancy: dict[str, list[Share]]
    redraw: Share  # per frame
    dt: PositiveFloat

    @model_validator(mode="after")
    def _occupancies_are_distributions(self) -> Self:
        for shares in self.occupancy.values():
            if len(shares) != len(self.diffusion) or not np.isclose(sum(shares), 1):
                raise ValueError("an occupancy has a share for each diffusion, and they sum to 1")
        return self

    @property
    def regimes(self) -> list[str]:
        return list(self.occupancy)

    @property
    def spread(self) -> float:
        return float(np.sqrt(2 * np.mean(self.diffusion) * self.dt))

    def stretch(self, regime: str, steps: int, rng: np.random.Generator) -> Columns:
        draws = rng.choice(self.diffusion, steps + 1, p=self.occupancy[regime])
        diffusion = draws[np.cumsum(rng.random(steps) < self.redraw), None]
        return {"steps": rng.normal(0, np.sqrt(2 * diffusion * self.dt), (steps, self.dims))}


class FbmRegimes(Sequences):
    """fBm with unit steps, and optionally a polar angle that is reflected at 0° and 90°."""

    alpha: dict[str, Alpha]
    angle_alpha: dict[str, Alpha] | None
    angle_step: PositiveFloat  # degrees

    @model_validator(mode="after")
    def _each_regime_has_an_angle(self) -> Self:
        if self.angle_alpha and self.angle_alpha.keys() != self.alpha.keys():
            raise ValueError("angle_alpha names the same regimes as alpha")
        return self

    @property
    def regimes(self) -> list[str]:
        return list(self.alpha)

    @property
    def spread(self) -> float:
        return 1.0

    def stretch(self, regime: str, steps: int, rng: np.random.Generator) -> Columns:
        columns = {"steps": _fbm_steps(self.alpha[regime], steps, self.dims, rng)}
        if self.angle_alpha:
            turns = self.angle_step * _fbm_steps(self.angle_alpha[regime], steps, 1, rng)
            columns["angle"] = 45 + reflected(np.zeros(1), turns, 45.0)[:, 0]
        return columns


Mode = Literal["immobile", "confined", "free", "directed"]


class ModeSwitch(Sequences):
    """The four modes of Vega et al., in pixels and frames."""

    diffusion: PositiveFloat
    confinement: PositiveFloat  # CE = √(4DΔt) / radius
    drift: NonNegativeFloat  # DE = vΔt / √(4DΔt)

    @property
    def regimes(self) -> list[str]:
        return ["immobile", "confined", "free", "directed"]

    @property
    def spread(self) -> float:
        return float(np.sqrt(2 * self.diffusion))

    def stretch(self, regime: str, steps: int, rng: np.random.Generator) -> Columns:
        reach, direction = np.sqrt(4 * self.diffusion), rng.normal(size=self.dims)
        direction /= np.linalg.norm(direction)
        if regime == "confined":
            radius = reach / self.confinement
            start = direction * radius * rng.random() ** (1 / self.dims)
            fine = rng.normal(0, self.spread / np.sqrt(SUBSTEPS), (steps * SUBSTEPS, self.dims))
            path = reflected(start, fine, radius)[SUBSTEPS - 1 :: SUBSTEPS]
            return {"steps": np.diff(path, axis=0, prepend=start[None])}
        random = rng.normal(0, self.spread * (regime != "immobile"), (steps, self.dims))
        return {"steps": random + (regime == "directed") * self.drift * reach * direction}


class Patterns(Unlabelled):
    """Brownian motion (0), circles (1) and straight jumps (2), all of unit mean squared step."""

    dims: Literal[2]
    duration: Range[PositiveInt]
    half_turn: PositiveFloat  # frames

    @property
    def states(self) -> int:
        return 3

    @property
    def spread(self) -> float:
        return float(np.sqrt(0.5))

    def track(self, index: int, rng: np.random.Generator) -> Columns:
        steps, labels = [np.exp(2j * np.pi * rng.random(1))], [0]
        while len(labels) <= self.frames:
            count, label = rng.integers(*self.duration, endpoint=True), rng.integers(3)
            turn = (label == 1) * np.pi / self.half_turn * np.arange(1, count + 1)
            regular = np.exp(1j * (np.angle(steps[-1][-1]) + turn))
            steps.append(regular if label else rng.normal(0, self.spread, (count, 2)) @ [1, 1j])
            labels += [label] * count
        path = np.concatenate(steps)[1 : self.frames + 1].cumsum()
        positions = np.stack([path.real, path.imag], axis=1)
        return {"positions": positions, "label": np.array(labels[1 : self.frames + 1])}


def _fbm_steps(alpha: float, steps: int, dims: int, rng: np.random.Generator) -> np.ndarray:
    hurst = torch.full((1, 1), alpha / 2, dtype=torch.float64)
    path = fbm_paths(hurst, 0 * hurst, steps, dims, generator(int(rng.integers(2**62))))
    return np.diff(path[0].double().numpy(), axis=0)


@numba.njit(cache=True)
def reflected(start: np.ndarray, steps: np.ndarray, radius: float) -> np.ndarray:
    """The position after each step inside a ball about the origin, whose wall mirrors it."""
    path, here = np.empty_like(steps), start.copy()
    for i in range(len(steps)):
        here += steps[i]
        while np.sum(here**2) > radius**2:
            here *= 2 * radius / np.sqrt(np.sum(here**2)) - 1
        path[i] = here
    return path
