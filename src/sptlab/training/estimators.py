"""Estimators, which a run fits and scores: networks, plain LightningModules and formulas."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pytorch_lightning as pl
import torch

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Evaluator
from sptlab.nn import store
from sptlab.nn.base import Network, Prediction
from sptlab.parallel import progress
from sptlab.simulate.batch import Batch, Domain, Lengths
from sptlab.tracks import Tracks
from sptlab.training.data import Data, DeclaredData, without_truth
from sptlab.training.module import TrainingModule
from sptlab.training.optimizer import Optimizer
from sptlab.training.trainer import FitContext


class Estimator(Protocol):
    """Whatever a run scores. It may also have any of these, which are read before training:

    - `targets`: the names of the true values that it learns from.
    - `classes`: for an output that is a class, the names of its numbers, if those are fixed.
    - `lengths`: the `Lengths` that recorded tracks are cut to; by default they stay whole.
    - `adapt(data)`: makes the choices that depend on the data set.
    - `check(data)`: refuses a data set that it cannot learn from.
    - `estimates`, a dict from each output to "track" or "point"; or `trial(data)`, a prediction for
      `data.example` that needs no fit.
    - `network`: its torch module.
    """

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None: ...

    def predict(self, tracks: Tracks) -> Prediction:
        """A value for each track or each point of gap-free tracks of any lengths."""

    def load(self, folder: Path) -> None:
        """Take up what `fit` left in its folder."""


def predict(estimator: Estimator, parts: list[Tracks], name: str = "scoring") -> Prediction:
    """The predictions for the parts of a fixed set, end to end. The truth stays hidden."""
    each = [estimator.predict(without_truth(part)) for part in progress(parts, name)]
    return {key: np.concatenate([part[key] for part in each]) for key in each[0]}


def validation_scores(estimator: Estimator, data: Data, evaluator: Evaluator) -> dict[str, float]:
    """The scores on the validation set, named `val/...`."""
    if not data.validation:
        return {}
    scores = evaluator.score(predict(estimator, data.validation, "validating"), data.validation)
    return {f"val/{name}": value for name, value in scores.items()}


def by_length(function: Callable[[Tracks], Prediction], tracks: Tracks) -> Prediction:
    """Apply a function of tracks of one length to tracks of any lengths, keeping their order."""
    lengths = np.unique(tracks.lengths)
    if len(lengths) == 1:
        return function(tracks)
    result: Prediction = {}
    for length in progress(lengths, "lengths"):
        chosen = tracks.lengths == length
        for name, values in function(tracks[chosen]).items():
            rows = chosen if len(values) == chosen.sum() else chosen[tracks.owner]
            result.setdefault(name, np.empty((len(rows), *values.shape[1:])))[rows] = values
    return result


class FunctionEstimator:
    """A formula, with nothing to fit. Its function takes gap-free Tracks of one length."""

    def __init__(
        self, function: Callable[[Tracks], Prediction], lengths: Sequence[Any] = (15, 15)
    ) -> None:
        self.function, self.lengths = function, Lengths(*lengths)

    def trial(self, data: DeclaredData) -> Prediction:
        return self.predict(without_truth(data.example))

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        pass

    def predict(self, tracks: Tracks) -> Prediction:
        return by_length(self.function, tracks)

    def load(self, folder: Path) -> None:
        pass


class NetworkEstimator:
    """A `Network`, which Lightning trains on the data set's stream of batches."""

    def __init__(self, network: Network, optimizer: dict[str, Any]) -> None:
        if not isinstance(network, Network):
            raise SptlabError("its network must be a subclass of sptlab.nn.base.Network.")
        self.network, self.optimizer = network, Optimizer.parse(optimizer)
        self.seen: Domain | None = None  # the data that loaded weights were trained on

    @property
    def targets(self) -> tuple[str, ...]:
        return self.network.targets

    @property
    def lengths(self) -> Lengths:
        lengths = self.network.lengths
        if self.seen is None or lengths.most is None:
            return lengths
        fewest, most = np.clip([lengths.fewest, lengths.most], *self.seen.steps).tolist()
        return Lengths(fewest, most, lengths.stride)

    def adapt(self, data: DeclaredData) -> None:
        self.network = self.network.for_data(data, trained=self.seen is not None)

    def check(self, data: DeclaredData) -> None:
        batch = _first_batch(data)
        for name in self.targets:
            if name not in batch:
                raise SptlabError(f"The network learns {name!r}, which this data set lacks.")
        self.network.check(batch)
        self.optimizer.build(self.network.parameters())

    def trial(self, data: DeclaredData) -> Prediction:
        tried = deepcopy(self)
        if self.seen is None:  # the first batch may set the scale of a network's inputs
            with torch.no_grad():
                loss = tried.network.train().loss(_first_batch(data))
            if loss.ndim:
                raise SptlabError(f"The loss must be one number, not of shape {tuple(loss.shape)}.")
        return tried.predict(without_truth(data.example))

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        module = TrainingModule(self.network, self.optimizer)
        context.fit(module, data, partial(validation_scores, self, data, evaluator))
        store.save(self.network, data.domain, context.folder / store.FILE)

    def predict(self, tracks: Tracks) -> Prediction:
        return by_length(self._predict_one_length, tracks)

    def _predict_one_length(self, tracks: Tracks) -> Prediction:
        network, points = self.network, tracks.lengths[0]
        estimates = network.estimate_windows(tracks, tracks.offsets[:-1], points - 1)
        return {
            name: values.ravel()
            if network.estimates.get(name.rpartition("/")[2]) == "point"
            else values
            for name, values in estimates.items()
        }

    def load(self, folder: Path) -> None:
        if self.network.architecture is None:
            self.seen = store.load_into(self.network, folder)
        else:
            self.network, self.seen = store.load(type(self.network), folder)


class ModuleNetwork(Network):
    """A user's LightningModule, seen as a `Network` that gives estimates.

    Its `predict_step`, by default its `forward`, takes a batch. It returns tensors by name, or one
    tensor, which stands for the first of its `targets`: by default `hurst`.
    """

    def __init__(self, module: pl.LightningModule) -> None:
        super().__init__()
        self.module = module
        self.targets = tuple(getattr(module, "targets", ()))
        self.estimates = getattr(module, "estimates", {})
        self.lengths = getattr(module, "lengths", self.lengths)

    def loss(self, batch: Batch) -> torch.Tensor:
        raise NotImplementedError("The module's own training_step gives its loss.")

    def estimate(self, batch: Batch) -> Prediction:
        estimates = self.module.predict_step(batch, 0)
        if isinstance(estimates, torch.Tensor):
            estimates = {(self.targets or ("hurst",))[0]: estimates}
        return {name: torch.as_tensor(v).detach().cpu().numpy() for name, v in estimates.items()}


class ModuleEstimator(NetworkEstimator):
    """A user's LightningModule, which brings its own training step and optimiser."""

    network: ModuleNetwork

    def __init__(self, module: pl.LightningModule) -> None:
        self.network, self.seen = ModuleNetwork(module), None

    def check(self, data: DeclaredData) -> None:
        for name in set(self.targets) - set(data.truth):
            raise SptlabError(f"The model learns {name!r}, which this data set lacks.")

    def trial(self, data: DeclaredData) -> Prediction:
        return self.predict(without_truth(data.example))

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        module = self.network.module
        context.fit(module, data, partial(validation_scores, self, data, evaluator))
        store.save(module, data.domain, context.folder / store.FILE)

    def load(self, folder: Path) -> None:
        self.seen = store.load_into(self.network.module, folder)


def as_estimator(model: Any, name: str) -> Estimator:
    """What a `model` config has built, as an estimator."""
    if isinstance(model, pl.LightningModule):
        return ModuleEstimator(model)
    if not all(hasattr(model, method) for method in ("fit", "predict", "load")):
        raise SptlabError(
            f"{name}: a {type(model).__name__} is neither a pytorch_lightning.LightningModule nor "
            "an estimator. A Network goes under `network` in a NetworkEstimator."
        )
    return model


def _first_batch(data: Data) -> Batch:
    return data.batch(0, 0, 0, torch.device("cpu"))
