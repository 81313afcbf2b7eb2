"""Everything that is scored: `fit(data)`, then `predict(tracks)`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from sptlab.evaluation.base import Evaluator
from sptlab.nn import store
from sptlab.nn.base import Network, Prediction
from sptlab.tracks import Tracks
from sptlab.training.data import Data, without_truth
from sptlab.training.module import Optimizer, TrainingModule
from sptlab.training.trainer import FitContext


class Estimator(Protocol):
    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None: ...

    def predict(self, tracks: Tracks) -> Prediction: ...

    def load(self, folder: Path) -> None:
        """Take up what `fit` left in its folder."""


def predict(estimator: Estimator, parts: list[Tracks]) -> Prediction:
    each = [estimator.predict(without_truth(part)) for part in parts]
    return {name: np.concatenate([part[name] for part in each]) for name in each[0]}


def validation_scores(estimator: Estimator, data: Data, evaluator: Evaluator) -> dict[str, float]:
    if not data.validation:
        return {}
    scores = evaluator.score(predict(estimator, data.validation), data.validation)
    return {f"val/{name}": value for name, value in scores.items()}


@dataclass
class FunctionEstimator:
    """An estimator with nothing to fit."""

    function: Callable[[Tracks], Prediction]

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        pass

    def predict(self, tracks: Tracks) -> Prediction:
        return self.function(tracks)

    def load(self, folder: Path) -> None:
        pass


class NetworkEstimator:
    """A network whose `fit` is a Lightning run."""

    def __init__(self, network: Network, optimizer: dict[str, Any]) -> None:
        self.network, self.optimizer = network, Optimizer.parse(optimizer)

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        self.network.check(data.batch(context.seed, 0, 0, torch.device("cpu")))
        context.fit(
            TrainingModule(
                self.network,
                self.optimizer,
                data,
                context.seed,
                lambda: validation_scores(self, data, evaluator),
            )
        )
        store.save(self.network, data.domain, context.folder / store.FILE)

    def predict(self, tracks: Tracks) -> Prediction:
        return self.network.estimate_windows(tracks, tracks.offsets[:-1], tracks.lengths[0] - 1)

    def load(self, folder: Path) -> None:
        self.network, _ = store.load(type(self.network), folder)
