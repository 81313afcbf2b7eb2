"""Simulated tracks that switch between kinds of motion, and chaotic flows to test denoising.

Each point's true kind of motion is in the channel `label`.
"""

from abc import abstractmethod
from functools import cached_property
from math import ceil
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
from scipy.integrate import odeint
from scipy.signal import lfilter

from sptlab.simulate.batch import Batch, Domain, generator, numpy_generator, to_tracks
from sptlab.simulate.fbm import Share
from sptlab.simulate.steps import (
    MODES,
    Alpha,
    check_occupancy,
    fractional_steps,
    mode_steps,
    redrawn,
    reflected,
)
from sptlab.simulate.stream import POOL, TEST, VALIDATION, Range, Simulation
from sptlab.tracks import AXES, Tracks

Columns = dict[str, np.ndarray]


class Unlabelled(Simulation):
    """A fixed set of whole tracks to learn from, apart from the validation and test sets."""

    train_size: PositiveInt  # this and the other sizes count points, in whole tracks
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
        return to_tracks(self.sample(ceil(self.train_size / self.frames), generator(POOL)))

    @cached_property
    def validation(self) -> list[Tracks]:
        return self.parts(ceil(self.validation_size / self.frames), VALIDATION)

    @cached_property
    def test(self) -> list[Tracks]:
        return self.parts(ceil(self.test_size / self.frames), TEST)

    @property
    def export_size(self) -> int:
        return ceil(self.test_size / self.frames)

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        own = numpy_generator(rng)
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


class SlowFastData(Sequences):
    """Diffusion whose coefficient is drawn anew now and then, with each variant's own odds."""

    diffusion: list[PositiveFloat]  # µm²/s
    occupancy: dict[str, list[Share]]
    redraw: Share  # per frame
    dt: PositiveFloat

    @model_validator(mode="after")
    def _occupancies_are_distributions(self) -> Self:
        for shares in self.occupancy.values():
            check_occupancy(shares, self.diffusion)
        return self

    @property
    def regimes(self) -> list[str]:
        return list(self.occupancy)

    @property
    def spread(self) -> float:
        return float(np.sqrt(2 * np.mean(self.diffusion) * self.dt))

    def stretch(self, regime: str, steps: int, rng: np.random.Generator) -> Columns:
        diffusion = redrawn(self.diffusion, self.occupancy[regime], self.redraw, steps, rng)
        size = np.sqrt(2 * diffusion * self.dt)
        return {"steps": rng.normal(0, size[:, None], (steps, self.dims))}


class FbmRegimesData(Sequences):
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


class ModeSwitchData(Sequences):
    """The four modes of Vega et al., in pixels and frames."""

    diffusion: PositiveFloat
    confinement: PositiveFloat  # CE = √(4DΔt) / radius
    drift: NonNegativeFloat  # DE = vΔt / √(4DΔt)

    @property
    def regimes(self) -> list[str]:
        return list(MODES)

    @property
    def spread(self) -> float:
        return float(np.sqrt(2 * self.diffusion))

    def stretch(self, regime: str, steps: int, rng: np.random.Generator) -> Columns:
        unit = mode_steps(regime, steps, self.dims, self.confinement, self.drift, rng)
        return {"steps": self.spread * unit}


class PatternsData(Unlabelled):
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
            count, label = rng.integers(*self.duration, endpoint=True), int(rng.integers(3))
            turn = (label == 1) * np.pi / self.half_turn * np.arange(1, count + 1)
            regular = np.exp(1j * (np.angle(steps[-1][-1]) + turn))
            steps.append(regular if label else rng.normal(0, self.spread, (count, 2)) @ [1, 1j])
            labels += [label] * count
        path = np.concatenate(steps)[1 : self.frames + 1].cumsum()
        positions = np.stack([path.real, path.imag], axis=1)
        return {"positions": positions, "label": np.array(labels[1 : self.frames + 1])}


class SameStepsData(Unlabelled):
    """Two states whose steps are equally long on average, and differ in their `pattern`.

    swirl: a smooth random velocity that rotates one way or the other.
    rail: diffusion in all directions, or along a line that is drawn anew for each stay.
    stride: Gaussian steps, or steps of one length in random directions.
    zigzag: sharp turns to a random side, or to alternate sides.
    bursts: Gaussian steps, or rest with rare long steps.
    """

    dims: Literal[2]
    pattern: Literal["swirl", "rail", "stride", "zigzag", "bursts"]
    dwell: float = Field(gt=1)  # the mean stay, in frames

    @property
    def states(self) -> int:
        return 2

    @property
    def spread(self) -> float:
        return 1.0

    def track(self, index: int, rng: np.random.Generator) -> Columns:
        stay = np.cumsum(rng.random(self.frames) < 1 / self.dwell)
        label = (stay + index) % 2
        path = np.cumsum(self._steps(label == 1, stay, rng))
        return {"positions": np.stack([path.real, path.imag], axis=1), "label": label}

    def _steps(self, second: np.ndarray, stay: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Steps as complex numbers, with a mean square of 2 in both states."""
        gaussian = rng.normal(size=(self.frames, 2)) @ [1, 1j]
        direction = np.sqrt(2) * np.exp(2j * np.pi * rng.random(self.frames + 1))
        if self.pattern == "swirl":
            heading = np.exp(1j * np.cumsum(np.where(second, 0.7, -0.7)))
            return heading * lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], gaussian)
        if self.pattern == "zigzag":
            side = np.where(second, (-1) ** np.arange(self.frames), np.sign(gaussian.real))
            return direction[0] * np.exp(1j * np.cumsum(side + 0.15 * gaussian.imag))
        other = {
            "rail": gaussian.real * direction[stay],
            "stride": direction[1:],
            "bursts": gaussian * np.where(rng.random(self.frames) < 0.2, np.sqrt(4.8), 0.05**0.5),
        }
        return np.where(second, other[self.pattern], gaussian)


def _fbm_steps(alpha: float, steps: int, dims: int, rng: np.random.Generator) -> np.ndarray:
    return fractional_steps(np.array([alpha]), steps, dims, rng)[0]


def lorenz(point: np.ndarray, _: float, sigma: float, rho: float, beta: float) -> list[float]:
    x, y, z = point
    return [sigma * (y - x), x * (rho - z) - y, x * y - beta * z]


def roessler(point: np.ndarray, _: float, a: float, b: float, c: float) -> list[float]:
    x, y, z = point
    return [-y - z, x + a * y, b + z * (x - c)]


class ChaosData(Unlabelled):
    """Each path is centred, and scaled to unit variance averaged over its axes."""

    dims: Literal[3]
    flow: Literal["lorenz", "roessler"]
    constants: tuple[float, float, float]
    dt: PositiveFloat
    transient: NonNegativeInt  # frames left out while the path settles on the attractor

    @property
    def states(self) -> int:
        return 1

    @property
    def spread(self) -> float:
        return 1.0

    def track(self, index: int, rng: np.random.Generator) -> Columns:
        flow = {"lorenz": lorenz, "roessler": roessler}[self.flow]
        times = self.dt * np.arange(self.transient + self.frames)
        path = odeint(flow, rng.uniform(1, 3, 3), times, self.constants)[self.transient :]
        return {"positions": (path - path.mean(axis=0)) / np.sqrt(path.var(axis=0).mean())}
