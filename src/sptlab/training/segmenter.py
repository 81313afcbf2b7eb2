"""Segmentation as an estimator: a Lightning run on windows, and then the search for states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveInt

from sptlab.classical.rolling import require_windows, window_starts
from sptlab.classical.segments import camera_of, segments
from sptlab.evaluation.base import Evaluator
from sptlab.networks.base import Prediction
from sptlab.networks.segment.finder import Found
from sptlab.networks.segment.model import AnyFinder, Recording, Segmentation, readable
from sptlab.options import Options
from sptlab.report.tables import write_csv
from sptlab.simulate.batch import Batch, Domain, windows
from sptlab.tracks import Tracks
from sptlab.training.config import build, compose
from sptlab.training.data import Data, without_truth
from sptlab.training.module import Learner, Optimizer
from sptlab.training.trainer import Session
from sptlab.training.whole import whole

CALIBRATION = 4000  # windows that set the scale of a network's inputs


@dataclass(frozen=True)
class Windows:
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
        return {k: v.to(device) for k, v in windows(self.tracks, starts, self.window - 1).items()}


class Recipe(Options):
    network: dict[str, Any]  # its architecture, but for the dimension; the finder says which kind
    optimizer: Optimizer
    finder: AnyFinder
    states: PositiveInt | Literal["known", "auto"]  # known: as many as the data set has
    seeds: PositiveInt  # networks to train, of which the best is chosen without labels


class Segmenter:
    model: Segmentation

    def __init__(self, **recipe: Any) -> None:
        self.recipe = Recipe.parse(recipe)

    def fit(self, data: Data, evaluator: Evaluator, session: Session) -> None:
        source, states = whole(data), self.recipe.states
        count = source.states if states == "known" else None if states == "auto" else states
        found = self.learn(without_truth(source.training), count, source.batch_size, session)
        self.model.save(session.folder)
        write_csv(found.criteria, session.folder / "criteria.csv")

    def learn(self, tracks: Tracks, count: int | None, batch_size: int, session: Session) -> Found:
        recording, recipe, results = Recording.of(tracks), self.recipe, []
        for index in range(recipe.seeds):
            own = replace(session, seed=session.seed * recipe.seeds + index)
            if index:
                own = replace(own, folder=session.folder / "seeds" / str(index), loggers=[])
            torch.manual_seed(own.seed)
            network = recipe.finder.network(**recipe.network, dims=tracks.dims)
            data = Windows(readable(network, tracks)[0], network.span, batch_size)
            require_windows(data.tracks, network.span)
            some = window_starts(data.tracks, network.span, CALIBRATION)
            network.calibrate(windows(data.tracks, some, network.span - 1))
            own.fit(Learner(network, recipe.optimizer, data, own.seed, dict))
            model = Segmentation(network, recipe.finder, recording)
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
    segmenter: Segmenter = build(config["model"], "model")
    with TemporaryDirectory() as folder:
        session = Session(config["name"], Path(folder), config["seed"], config["trainer"], [])
        found = segmenter.learn(tracks, count, config["data"]["batch_size"], session)
    return segmenter.model, found
