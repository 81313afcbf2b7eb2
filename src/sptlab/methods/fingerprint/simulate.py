"""Conditions to tell apart: tracks with one `label` each, in the folds of a cross-validation."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from sptlab.options import Options
from sptlab.simulate.batch import (
    Batch,
    Domain,
    Target,
    generator,
    numpy_generator,
    to_tracks,
    windows,
)
from sptlab.simulate.fbm import Share
from sptlab.simulate.steps import Alpha, check_occupancy, fractional_steps, mode_steps, redrawn
from sptlab.simulate.stream import TEST, TRAINING, VALIDATION, Range, Simulation
from sptlab.tracks import MICRON, Source, Tracks


class LabelledSimulation(Simulation):
    """Simulated tracks of several classes, for cross-validation.

    `test_size` tracks are dealt into stratified folds. Each part of the test set is a fold, and
    `fold(k)` is what may be learnt from to predict part k.
    """

    frames: int = Field(ge=8)
    dims: int = Field(ge=1, le=3)
    dt: PositiveFloat
    localization_error: NonNegativeFloat  # µm
    folds: int = Field(ge=2)
    scored_folds: PositiveInt  # fewer than `folds` saves training

    @property
    @abstractmethod
    def classes(self) -> list[str]:
        """A label is an index into these names."""

    @abstractmethod
    def steps(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Simulate the true steps of tracks of these classes, (tracks, frames − 1, dims), in µm."""

    @model_validator(mode="after")
    def _folds_can_be_filled(self) -> Self:
        if self.test_size < 2 * self.folds * len(self.classes):
            raise ValueError("test_size must give each fold two tracks of each class")
        return self

    @property
    def truth(self) -> dict[str, Target]:
        return {"label": Target("track", tuple(self.classes))}

    @property
    def domain(self) -> Domain:
        return Domain((self.frames - 1,) * 2, (self.dims,), self.localization_error == 0)

    @property
    def notes(self) -> list[str]:
        return [
            f"Labels: {', '.join(f'{k} is {name}' for k, name in enumerate(self.classes))}. "
            f"Scores are means over {len(self.test)} of {self.folds} folds, each predicted by a "
            "model that learnt from the others."
        ]

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        own, labels = numpy_generator(rng), np.arange(count) % len(self.classes)
        true = np.pad(self.steps(labels, own).cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
        columns = {
            "positions": true + own.normal(0, self.localization_error, true.shape),
            "label": np.repeat(labels[:, None], self.frames, axis=1),
        }
        return {name: torch.from_numpy(v).float().to(rng.device) for name, v in columns.items()}

    @cached_property
    def pool(self) -> Tracks:
        """The tracks of all the folds.

        Other folds get other tracks, or a saved run could be scored on those that it saw.
        """
        return self._drawn(self.test_size, TEST, self.test_size, self.folds, self.scored_folds)

    @cached_property
    def validation(self) -> list[Tracks]:
        return [self._drawn(self.validation_size, VALIDATION)] if self.validation_size else []

    @cached_property
    def test(self) -> list[Tracks]:
        folds = range(min(self.scored_folds, self.folds))
        return [
            replace(self.pool[self._in_fold(k)], sources=(Source(fold_name(k), dt=self.dt),))
            for k in folds
        ]

    def fold(self, index: int) -> "TrainingFold":
        """The training data of one fold."""
        rest = self.pool[~self._in_fold(index)]
        return TrainingFold(rest, self.classes, self.batch_size, self.domain, self.validation)

    def _in_fold(self, index: int) -> np.ndarray:
        return np.arange(self.test_size) // len(self.classes) % self.folds == index

    def _drawn(self, count: int, *key: int) -> Tracks:
        tracks = to_tracks(self.sample(count, generator(*key)))
        return replace(tracks, sources=(Source("simulation", dt=self.dt),), unit=MICRON)


def fold_name(index: int) -> str:
    """The name of the source of a fold's test tracks."""
    return f"fold {index}"


@dataclass(frozen=True)
class TrainingFold:
    """A data set of the tracks outside one fold. It has no test set to give away."""

    training: Tracks
    classes: list[str]
    batch_size: int
    domain: Domain
    validation: list[Tracks]

    @property
    def test(self) -> list[Tracks]:
        return []

    @property
    def notes(self) -> list[str]:
        return []

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        rng = np.random.default_rng([TRAINING, seed, rank, step])
        starts = rng.choice(self.training.offsets[:-1], self.batch_size)
        return windows(self.training, starts, self.domain.steps[0], device)


class Variant(Options):
    """One class of `VariantsData`: how often each D occurs, and the anomalous exponent."""

    occupancy: list[Share]
    alpha: Alpha


class VariantsData(LabelledSimulation):
    """fBm whose steps are scaled by a diffusion coefficient that is drawn anew now and then."""

    diffusion: list[PositiveFloat]  # µm²/s
    redraw: Share  # per frame
    variants: dict[str, Variant] = Field(min_length=2)

    @model_validator(mode="after")
    def _occupancies_are_distributions(self) -> Self:
        for variant in self.variants.values():
            check_occupancy(variant.occupancy, self.diffusion)
        return self

    @property
    def classes(self) -> list[str]:
        return list(self.variants)

    def steps(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        variants, steps = list(self.variants.values()), self.frames - 1
        each = [variants[label] for label in labels]
        unit = fractional_steps(np.array([v.alpha for v in each]), steps, self.dims, rng)
        diffusion = [redrawn(self.diffusion, v.occupancy, self.redraw, steps, rng) for v in each]
        return unit * np.sqrt(2 * self.dt * np.array(diffusion))[..., None]


class ModesData(LabelledSimulation):
    """Four kinds of motion with one D. T is a track's duration."""

    diffusion: PositiveFloat  # µm²/s
    activity: Range[NonNegativeFloat]  # v²T / 4D of directed motion
    boundedness: Range[PositiveFloat]  # DT / radius² of confined motion
    alpha: Range[Alpha]  # of anomalous motion

    @property
    def classes(self) -> list[str]:
        return ["anomalous", "confined", "directed", "normal"]

    def steps(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        steps, count = self.frames - 1, len(labels)
        alpha = np.where(labels == 0, rng.uniform(*self.alpha, count), 1.0)
        confinement = np.sqrt(4 * rng.uniform(*self.boundedness, count) / steps)
        drift = np.sqrt(rng.uniform(*self.activity, count) / steps)
        unit = fractional_steps(alpha, steps, self.dims, rng)
        for i in np.flatnonzero(np.isin(labels, (1, 2))):
            mode = self.classes[labels[i]]
            unit[i] = mode_steps(mode, steps, self.dims, confinement[i], drift[i], rng)
        return unit * np.sqrt(2 * self.diffusion * self.dt)
