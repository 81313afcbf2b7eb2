"""Classifiers of whole tracks, with a model for each fold that the data has."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Evaluator, per_track
from sptlab.methods.fingerprint.evaluator import SCALED
from sptlab.methods.fingerprint.features import FEWEST_POINTS
from sptlab.methods.fingerprint.model import Fingerprint, Recipe
from sptlab.methods.fingerprint.simulate import LabelledSimulation, TrainingFold, fold_name
from sptlab.methods.fingerprint.states import MeasuredTracks
from sptlab.nn.base import Network, Prediction
from sptlab.simulate.batch import Lengths
from sptlab.stats.acquisition import Acquisition
from sptlab.tracks import Tracks
from sptlab.training.data import Data, DeclaredData
from sptlab.training.estimators import Estimator, NetworkEstimator
from sptlab.training.recorded import RecordedData
from sptlab.training.trainer import FitContext


class PerFold:
    """An estimator that holds a copy of another one for each cross-validation fold.

    The first fold's model is the run's own: it also predicts the tracks that are in no fold.
    """

    targets = ("label",)
    estimates = {"label": "track"}
    lengths = Lengths(FEWEST_POINTS - 1)

    def __init__(self, estimator: Estimator) -> None:
        self.blank, self.models = estimator, dict[str, Estimator]()

    def check(self, data: DeclaredData) -> None:
        if not isinstance(data, LabelledSimulation | RecordedData):
            raise SptlabError(
                "A classifier learns from tracks with one label each, such as those of "
                "data=variants_speed or data=recorded."
            )
        if isinstance(data, RecordedData):
            data.require_training_set()

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        for k in range(len(data.test) if isinstance(data, LabelledSimulation) else 1):
            own = replace(context, folder=_home(context.folder, k), loggers=[]) if k else context
            self.models[fold_name(k)] = model = deepcopy(self.blank)
            model.fit(
                data.fold(k) if isinstance(data, LabelledSimulation) else data, evaluator, own
            )

    def predict(self, tracks: Tracks) -> Prediction:
        return self.models.get(tracks.sources[0].name, self.models[fold_name(0)]).predict(tracks)

    def load(self, folder: Path) -> None:
        for k in range(1 + len(list(folder.glob("folds/[0-9]*")))):
            self.models[fold_name(k)] = model = deepcopy(self.blank)
            model.load(_home(folder, k))


def _home(folder: Path, fold: int) -> Path:
    return folder / "folds" / str(fold) if fold else folder


class NetworkPerFold(PerFold):
    """A network that is trained once for each fold."""

    def __init__(self, network: Network, optimizer: dict[str, Any]) -> None:
        super().__init__(NetworkEstimator(network, optimizer))

    def check(self, data: DeclaredData) -> None:
        super().check(data)
        self.network.for_data(data, trained=False)  # refuses more classes than it has outputs

    @property
    def network(self) -> Network:
        """That of the first fold."""
        first: Any = self.models.get(fold_name(0), self.blank)
        return first.network


class FingerprintEstimator(PerFold):
    """A fingerprint that is fitted once for each fold."""

    def __init__(self, recipe: dict[str, Any]) -> None:
        super().__init__(_Features(Recipe.parse(recipe)))


class _Features:
    model: Fingerprint

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    def fit(self, data: Any, evaluator: Evaluator, context: FitContext) -> None:
        tracks, classes = _training(data)
        measured, usable = MeasuredTracks.of(tracks)
        labels = per_track([tracks], "label").astype(int)[usable]
        if len(classes) < 2 or len(np.unique(labels)) < len(classes):
            raise SptlabError(
                "A fingerprint needs two or more classes, each with training tracks of "
                f"{FEWEST_POINTS} points that move."
            )
        self.model = Fingerprint.fit(self.recipe, measured, labels, classes, context.seed)
        self.model.save(context.folder)

    def predict(self, tracks: Tracks) -> Prediction:
        self.model.header.acquisition.require(tracks, "The fingerprint was")
        measured, usable = MeasuredTracks.of(tracks)
        if not usable.all():
            raise SptlabError(
                f"{np.sum(~usable)} tracks to be scored do not move, or have under "
                f"{FEWEST_POINTS} points. `sptlab analyze fingerprint` skips such tracks."
            )
        features = self.model.features(measured)
        columns = features.join(self.model.scaled(features).add_prefix(SCALED))
        labels = self.model.probability(features).argmax(axis=1)
        return {"label": labels} | {name: values.to_numpy() for name, values in columns.items()}

    def load(self, folder: Path) -> None:
        self.model = Fingerprint.load(folder)


def _training(data: TrainingFold | RecordedData) -> tuple[Tracks, list[str]]:
    """Tracks with a `label`, and the names of the classes."""
    if isinstance(data, TrainingFold):
        return data.training, data.classes
    Acquisition.of(data.tracks)  # refuses several frame rates
    return data.training, list(data.truth["label"].classes or ())
