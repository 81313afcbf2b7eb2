"""Segmentation as an estimator: a Lightning run on windows, and then the search for states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Evaluator
from sptlab.methods.segment.hmm_states import Found
from sptlab.methods.segment.model import AnyFinder, HmmFinder, Segmentation, VaeFinder, readable
from sptlab.methods.segment.vae import LstmVae
from sptlab.methods.segment.windows import WINDOW, fitting_window
from sptlab.nn.base import Prediction
from sptlab.nn.device import current_device, own_random_state
from sptlab.options import Options
from sptlab.report.tables import write_csv
from sptlab.simulate.batch import Batch, Domain, windows
from sptlab.stats.acquisition import Acquisition
from sptlab.stats.camera import fit_camera
from sptlab.stats.rolling import require_windows, window_starts
from sptlab.stats.segments import segments
from sptlab.tracks import Tracks
from sptlab.training.config import build, compose
from sptlab.training.data import Data, whole, without_truth
from sptlab.training.module import TrainingModule
from sptlab.training.optimizer import Optimizer
from sptlab.training.recorded import RecordedData
from sptlab.training.trainer import FitContext

CALIBRATION = 4000  # windows that set the scale of a network's inputs
VALIDATED = 500  # windows of the validation loss
POINTS_PER_STEP, FEWEST_STEPS = 15, 400  # the training of a small set
POINTS_PER_WEIGHT, NARROWEST = 15, 12  # of the decoder's hidden layer, for a small set
MOST_DROPOUT = 0.3
SEARCH = 500  # steps; between closer validations, finding states would outcost the training


@dataclass(frozen=True)
class WindowData:
    """A data set of the gap-free windows of unlabelled tracks, gathered a batch at a time."""

    tracks: Tracks
    window: int
    batch_size: int

    @cached_property
    def starts(self) -> np.ndarray:
        return window_starts(self.tracks, self.window)

    @property
    def domain(self) -> Domain:
        return Domain((self.window - 1,) * 2, (self.tracks.dims,), ideal_camera=False)

    @property
    def notes(self) -> list[str]:
        return []

    @property
    def validation(self) -> list[Tracks]:
        return []

    test = validation

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        starts = np.random.default_rng([seed, rank, step]).choice(self.starts, self.batch_size)
        return windows(self.tracks, starts, self.window - 1, device)


@dataclass(frozen=True)
class ValidationCurve:
    """What is logged of the validation set while a network trains."""

    parts: list[Tracks]
    evaluator: Evaluator

    def loss(self, network: LstmVae) -> dict[str, float]:
        if not self.parts:
            return {}
        tracks = readable(network.channels, without_truth(self.parts[0]))[0]
        starts = window_starts(tracks, network.span, VALIDATED)
        if not len(starts):
            return {}
        batch = windows(tracks, starts, network.span - 1, network.device)
        return {"val/loss": float(network.loss(batch))}

    def scores(self, model: Segmentation) -> dict[str, float]:
        try:
            states = [model.label(without_truth(part)).state for part in self.parts]
            scores = self.evaluator.score({"state": np.concatenate(states)}, self.parts)
        except SptlabError:  # the evaluator needs more than states, and scores only at the end
            return {}
        return {f"val/{name}": value for name, value in scores.items()}


def window_for(data: Data, window: int, in_a_row: int) -> int:
    """The window, shortened if the data set is a recording whose tracks are too short for it."""
    if isinstance(data, RecordedData):
        return fitting_window(data.training, in_a_row, window)
    return window


class Recipe(Options):
    """The config of a segmentation model. The autoregressive HMM ignores any network."""

    network: dict[str, Any] = Field(default_factory=dict)  # its architecture, but for `dims`
    optimizer: Optimizer | None = None
    finder: AnyFinder
    states: PositiveInt | Literal["known", "auto"]  # known: as many as the data set has
    seeds: PositiveInt  # networks to train, of which the best is chosen without labels


class SegmentEstimator:
    """Learns states of motion from tracks without their labels, and labels and denoises tracks."""

    model: Segmentation

    def __init__(self, **recipe: Any) -> None:
        self.recipe = Recipe.parse(recipe)
        self.finder, self.architecture = self.recipe.finder, self.recipe.network
        self._use_window(self.architecture.get("window") or getattr(self.finder, "window", 0))
        denoises = self.architecture.get("positions") != "unused"
        denoises &= self.architecture.get("learns") != "last_point"
        self.estimates = dict.fromkeys(["state", *["x_denoised"] * denoises], "point")
        if self.finder.network:
            self.finder.network(**self.architecture, dims=1)  # refuses a bad setting now
            if not self.recipe.optimizer:
                raise SptlabError("optimizer= is needed.")

    def _use_window(self, window: int) -> None:
        self.window, self.architecture = window, self.architecture | {"window": window}
        if isinstance(self.finder, HmmFinder):
            self.finder = self.finder.parse(self.finder.model_dump() | {"window": window})

    @property
    def network(self) -> LstmVae | None:
        """The trained network, if the model has one."""
        return self.model.network if hasattr(self, "model") else None

    def check(self, data: Data) -> None:
        """Refuse a data set that it cannot learn from, before any training."""
        if not self._count(data) and not isinstance(self.finder, HmmFinder):
            raise SptlabError(
                "The published recipe does not choose the number of states; give model.states=."
            )

    def _count(self, data: Data) -> int | None:
        known, states = whole(data).states, self.recipe.states
        return known if states == "known" else None if states == "auto" else states

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        source, count = whole(data), self._count(data)
        self._use_window(window_for(data, self.window, 2))
        tracks = without_truth(source.training)
        curve = ValidationCurve(data.validation, evaluator)

        def validate(model: Segmentation) -> dict[str, float]:
            scores = {}
            if curve.parts and context.interval >= SEARCH:
                scores = curve.scores(model.with_states(tracks, count, context.seed)[0])
            return scores | curve.loss(model.network)

        found = self.learn(tracks, count, source.batch_size, context, validate)
        for logger in context.loggers if curve.parts else ():
            logger.log_metrics(
                curve.scores(self.model), context.steps_done.get(context.folder, 1) - 1
            )
        self.model.save(context.folder)
        write_csv(found.criteria, context.folder / "criteria.csv")

    def learn(
        self,
        tracks: Tracks,
        count: int | None,
        batch_size: int,
        context: FitContext,
        validate: Callable[[Segmentation], dict[str, float]] | None = None,
    ) -> Found:
        """Train a network for each seed, find its states, and keep the best as `model`."""
        recording, recipe, results = Acquisition.of(tracks), self.recipe, []
        if not (self.finder.network and recipe.optimizer):
            model = Segmentation(None, self.finder, recording)
            self.model, found = model.with_states(tracks, count, context.seed)
            return found
        architecture = self.architecture | {"dims": tracks.dims}
        if isinstance(self.finder, VaeFinder):
            # A latent could hold the very steps of a short window, so it pays more for what it
            # holds. A batch keeps its number of steps.
            shortening = max((WINDOW - 1) / (self.window - 1), 1)
            architecture["kl_weight"] *= shortening
            batch_size = round(batch_size * shortening)
        if isinstance(self.finder, VaeFinder) and not context.init:
            # A small set gets a narrower decoder with dropout, or it would be learnt by heart.
            fitting = max(round(np.sqrt(len(tracks.frames) / POINTS_PER_WEIGHT)), NARROWEST)
            shortage = 1 - (fitting / architecture["decoder_width"]) ** 2
            architecture["dropout"] = max(architecture["dropout"], MOST_DROPOUT * shortage)
            architecture["decoder_width"] = min(architecture["decoder_width"], fitting)
        for index in range(recipe.seeds):
            own = replace(context, seed=context.seed * recipe.seeds + index)
            if index:
                own = replace(own, folder=context.folder / "seeds" / str(index), loggers=[])
            torch.manual_seed(own.seed)
            network = self.finder.network(**architecture)
            read = network.for_training(readable(network.channels, tracks)[0])
            data = WindowData(read, network.span, batch_size)
            require_windows(data.tracks, network.span)
            some = window_starts(data.tracks, network.span, CALIBRATION)
            network.calibrate(windows(data.tracks, some, network.span - 1))
            model = Segmentation(network, self.finder, recording)
            scores = partial(validate, model) if validate and own.loggers else dict
            own.fit(TrainingModule(network, recipe.optimizer), data, scores)
            results.append(model.with_states(tracks, count, own.seed))
        self.model, found = max(results, key=lambda result: result[1].merit)
        return found

    def predict(self, tracks: Tracks) -> Prediction:
        labels = self.model.label(tracks)
        noise = fit_camera(segments(tracks, labels.state)[0]).best.noise
        denoised = self.model.denoise(tracks, noise)
        return vars(labels) | {f"{name}_denoised": values for name, values in denoised.items()}

    def load(self, folder: Path) -> None:
        self.model = Segmentation.load(folder)


def learn(
    tracks: Tracks,
    count: int | None,
    overrides: Sequence[str],
    shorten: bool = False,
    **parts: dict[str, Any],
) -> tuple[Segmentation, Found]:
    """Train an experiment's model on tracks that are in memory; `parts` amend its settings.

    With `shorten`, few points get fewer steps, as more would teach the network nothing new.
    """
    config = compose(overrides)
    if shorten:
        enough = max(len(tracks.frames) // POINTS_PER_STEP, FEWEST_STEPS)
        config["trainer"]["max_steps"] = min(config["trainer"]["max_steps"], enough)
    for name, changes in parts.items():
        config["model"][name] |= changes
    kind, _, index = current_device().partition(":")
    config["trainer"] |= {"accelerator": kind, "devices": [int(index)] if index else 1}
    with TemporaryDirectory() as folder, own_random_state():
        segmenter: SegmentEstimator = build(config["model"], "model")
        context = FitContext(config["name"], Path(folder), config["seed"], config["trainer"], [])
        found = segmenter.learn(tracks, count, config["data"]["batch_size"], context)
    return segmenter.model, found
