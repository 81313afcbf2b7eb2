"""Segmentation as an estimator: a Lightning run on windows, and then the search for states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveInt

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Evaluator
from sptlab.methods.segment.finder import Found
from sptlab.methods.segment.model import AnyFinder, Segmentation, readable
from sptlab.methods.segment.network import LstmVae
from sptlab.nn.base import Prediction
from sptlab.options import Options
from sptlab.report.tables import write_csv
from sptlab.simulate.batch import Batch, Domain, windows
from sptlab.stats.acquisition import Acquisition
from sptlab.stats.rolling import require_windows, window_starts
from sptlab.stats.segments import camera_of, segments
from sptlab.tracks import Tracks
from sptlab.training.config import build, compose
from sptlab.training.data import Data, whole, without_truth
from sptlab.training.module import TrainingModule
from sptlab.training.optimizer import Optimizer
from sptlab.training.trainer import FitContext

CALIBRATION = 4000  # windows that set the scale of a network's inputs
VALIDATED = 500  # windows of the validation loss
SEARCH = 500  # steps; between closer validations, finding states would outcost the training


@dataclass(frozen=True)
class WindowData:
    """Gap-free windows of unlabelled tracks, gathered a batch at a time. Nothing is held out."""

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
class Curve:
    """What is logged of the validation set while a network trains."""

    parts: list[Tracks]
    evaluator: Evaluator

    def loss(self, network: LstmVae) -> dict[str, float]:
        if not self.parts:
            return {}
        tracks = readable(network, without_truth(self.parts[0]))[0]
        starts = window_starts(tracks, network.span, VALIDATED)
        if not len(starts):
            return {}
        device = next(network.parameters()).device
        batch = windows(tracks, starts, network.span - 1, device)
        return {"val/loss": float(network.loss(batch))}

    def scores(self, model: Segmentation) -> dict[str, float]:
        try:
            states = [model.label(without_truth(part)).state for part in self.parts]
            scores = self.evaluator.score({"state": np.concatenate(states)}, self.parts)
        except SptlabError:  # the evaluator needs more than states, and scores only at the end
            return {}
        return {f"val/{name}": value for name, value in scores.items()}


class Recipe(Options):
    network: dict[str, Any]  # its architecture, but for the dimension; the finder says which kind
    optimizer: Optimizer
    finder: AnyFinder
    states: PositiveInt | Literal["known", "auto"]  # known: as many as the data set has
    seeds: PositiveInt  # networks to train, of which the best is chosen without labels


class SegmentEstimator:
    model: Segmentation

    def __init__(self, **recipe: Any) -> None:
        self.recipe = Recipe.parse(recipe)
        self.recipe.finder.network(**self.recipe.network, dims=1)  # refuses a bad setting now

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        source, states = whole(data), self.recipe.states
        count = source.states if states == "known" else None if states == "auto" else states
        tracks = without_truth(source.training)
        curve = Curve(data.validation, evaluator)

        def validate(model: Segmentation) -> dict[str, float]:
            scores = {}
            if curve.parts and context.interval >= SEARCH:
                scores = curve.scores(model.with_states(tracks, count, context.seed)[0])
            return scores | curve.loss(model.network)

        found = self.learn(tracks, count, source.batch_size, context, validate)
        for logger in context.loggers if curve.parts else ():
            logger.log_metrics(curve.scores(self.model), context.settings["max_steps"] - 1)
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
        recording, recipe, results = Acquisition.of(tracks), self.recipe, []
        for index in range(recipe.seeds):
            own = replace(context, seed=context.seed * recipe.seeds + index)
            if index:
                own = replace(own, folder=context.folder / "seeds" / str(index), loggers=[])
            torch.manual_seed(own.seed)
            network = recipe.finder.network(**recipe.network, dims=tracks.dims)
            data = WindowData(readable(network, tracks)[0], network.span, batch_size)
            require_windows(data.tracks, network.span)
            some = window_starts(data.tracks, network.span, CALIBRATION)
            network.calibrate(windows(data.tracks, some, network.span - 1))
            model = Segmentation(network, recipe.finder, recording)
            scores = partial(validate, model) if validate and own.loggers else dict
            own.fit(TrainingModule(network, recipe.optimizer), data, scores)
            results.append(model.with_states(tracks, count, own.seed))
        self.model, found = max(results, key=lambda result: result[1].merit)
        return found

    def predict(self, tracks: Tracks) -> Prediction:
        labels = self.model.label(tracks)
        noise = camera_of(segments(tracks, labels.state)[0], None, None).best.noise
        denoised = self.model.denoise(tracks, noise)
        return vars(labels) | {f"{name}_denoised": values for name, values in denoised.items()}

    def load(self, folder: Path) -> None:
        self.model = Segmentation.load(folder)


def learn(
    tracks: Tracks, count: int | None, overrides: Sequence[str], **parts: dict[str, Any]
) -> tuple[Segmentation, Found]:
    """Train an experiment's model on tracks that are in memory; `parts` amend its settings."""
    config = compose(overrides)
    for name, changes in parts.items():
        config["model"][name] |= changes
    segmenter: SegmentEstimator = build(config["model"], "model")
    with TemporaryDirectory() as folder:
        context = FitContext(config["name"], Path(folder), config["seed"], config["trainer"], [])
        found = segmenter.learn(tracks, count, config["data"]["batch_size"], context)
    return segmenter.model, found
