"""`Task`: a data set, models and an evaluator, built from a config and known to fit together.

Whatever does not fit is refused here, in one sentence, before any training.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Evaluator
from sptlab.evaluation.several import SeveralEvaluators
from sptlab.simulate.batch import Batch, Lengths, Per, Target
from sptlab.tracks import Tracks
from sptlab.training.config import Config, build
from sptlab.training.data import DeclaredData
from sptlab.training.estimators import Estimator, as_estimator
from sptlab.training.record import MODEL, estimator_folder
from sptlab.training.recorded import RecordedData

Classes = Mapping[str, list[str]]  # a target -> the names of its classes, in order


@dataclass
class Task:
    """What a run fits and scores. The first estimator is the model, and the rest are baselines."""

    data: DeclaredData
    evaluator: Evaluator
    estimators: dict[str, Estimator]
    classes: Classes  # as the model numbers them
    notes: list[str] = field(default_factory=list)


def assemble(
    config: Config,
    trained: Path | None = None,
    classes: Classes | None = None,
    data: Any = None,
    split_of: Path | None = None,
) -> Task:
    """Build and check a config's parts.

    With `trained`, the estimators take that run's weights, and `classes` are those that it learnt.
    `data` is the config's data set, if it has been built before. Recorded tracks keep the sets
    that they had in the run `split_of`.
    """
    data = data or build(config["data"], "data")
    if split_of and isinstance(data, RecordedData):
        data = data.split_as(split_of)
    evaluator = build_evaluator(config["evaluator"])
    estimators = {
        name: build_estimator(node, name, config["seed"], trained)
        for name, node in _estimator_configs(config).items()
    }
    model = estimators[MODEL]
    data = _adapted(model, data, bool(trained))
    outputs = _outputs_of(model, MODEL, data, bool(trained))
    if isinstance(data, RecordedData):
        data = data.with_optional([*(outputs or ())])
    classes = {**getattr(model, "classes", {}), **(classes or {})}
    evaluator = evaluator.for_task(outputs or {}, _as_numbered(data.truth, classes, model))
    if isinstance(data, RecordedData):
        data = data.for_needs(evaluator.needs, () if trained else getattr(model, "targets", ()))
    _require_truth(evaluator, data)
    if outputs is not None and (fault := _unmet_need(evaluator, outputs)):
        raise SptlabError(f"The model {fault}; choose another evaluator= or model=.")

    task = Task(data, evaluator, {MODEL: model}, classes or _learnt_classes(model, data))
    task.notes += data.notes
    for name, baseline in list(estimators.items())[1:]:
        _add_baseline(task, name, baseline, bool(trained))
    if classes:
        task.data = _renumbered(data, classes)
    return task


def build_estimator(node: Config, name: str, seed: int, trained: Path | None) -> Estimator:
    """An estimator with its first weights or, with `trained`, with those of that run."""
    torch.manual_seed(seed)
    estimator = as_estimator(build(node, name), name)
    if trained:
        estimator.load(estimator_folder(trained, name))
    return estimator


def build_evaluator(node: Config) -> Evaluator:
    """The evaluator of a config that is one evaluator, or several by name."""
    if "_target_" in node:
        parts = {"": build(node, "evaluator")}
    else:
        parts = {name: build(part, f"evaluator.{name}") for name, part in node.items()}
    if not parts or not all(isinstance(part, Evaluator) for part in parts.values()):
        raise SptlabError("An evaluator must be a subclass of sptlab.evaluation.base.Evaluator.")
    return parts.get("") or SeveralEvaluators(parts=parts)


def _estimator_configs(config: Config) -> dict[str, Config]:
    baselines = {name: node for name, node in config["baselines"].items() if node is not None}
    for name in config["baselines"]:
        estimator_folder(Path(), name, is_baseline=True)  # refuses a name that is no folder's
    return {MODEL: config["model"], **baselines}


def _adapted(model: Any, data: Any, trained: bool) -> DeclaredData:
    """Cut recorded tracks as the model reads them, and let the model adapt to the data."""
    if isinstance(data, RecordedData):
        data = data.with_optional(getattr(model, "targets", ()))
        data = data.cut_for(getattr(model, "lengths", Lengths(2)))
    if hasattr(model, "adapt"):
        model.adapt(data)
    if isinstance(data, RecordedData) and not trained:
        data = data.with_required(getattr(model, "targets", ()))
    return data


def _outputs_of(
    estimator: Any, name: str, data: DeclaredData, trained: bool
) -> dict[str, Any] | None:
    """What an estimator gives for each "track" or "point", or else the shape that it gave.

    It is tried on a few tracks where it can be. None stands for an estimator that does not say.
    """
    with _trying(name):
        if hasattr(estimator, "check") and not trained:
            estimator.check(data)
        if hasattr(estimator, "estimates"):
            return dict(estimator.estimates)
        if not hasattr(estimator, "trial"):
            return None
        tracks, prediction = data.example, estimator.trial(data)
        kinds: dict[Any, Per] = {(len(tracks.frames),): "point", (len(tracks),): "track"}
        return {
            key: kinds.get(np.shape(values), np.shape(values)) for key, values in prediction.items()
        }


@contextmanager
def _trying(name: str) -> Iterator[None]:
    """An untrained model may well give NaN. If it fails instead, say so in a sentence."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except SptlabError:
        raise
    except (RuntimeError, ValueError, IndexError, KeyError, TypeError) as error:
        cause = f"{type(error).__name__}: {str(error).splitlines()[0] if str(error) else ''}"
        raise SptlabError(f"The {name} cannot read this data set's tracks ({cause}).") from error


def _require_truth(evaluator: Evaluator, data: DeclaredData) -> None:
    for need in evaluator.needs:
        if need.truth is None or need.optional:
            continue
        if need.truth not in data.truth:
            has = ", ".join(data.truth) or "no true values"
            raise SptlabError(
                f"The evaluator needs the true {need.truth!r}, but this data set has {has}; "
                "choose another evaluator= or data=."
            )
        # A window of recorded data stands for its centre.
        varies = data.truth[need.truth].per == "point" and not isinstance(data, RecordedData)
        if need.per == "track" and varies:
            raise SptlabError(
                f"The evaluator scores one {need.truth!r} for each track, but in this data set it "
                "changes along a track; choose another evaluator= or data=."
            )


def _unmet_need(evaluator: Evaluator, outputs: Mapping[str, Any]) -> str | None:
    """The first need that the outputs do not meet, as the rest of a sentence about the model."""
    for need in evaluator.needs:
        if need.output not in outputs:
            has = ", ".join(name for name in list(outputs)[:8] if "/" not in name) or "nothing"
            return f"gives {has}, but the evaluator needs {need.output!r}"
        for name, per in outputs.items():
            if name.rpartition("/")[2] not in (
                need.output,
                f"{need.output}_q05",
                f"{need.output}_q95",
            ):
                continue
            if isinstance(per, tuple):
                shape = ", ".join(["N", *map(str, per[1:])]) if per else ""
                raise SptlabError(
                    f"The estimate {name!r} has the shape ({shape}), but it must be (N,), with one "
                    f"value for each {need.per}."
                )
            if per != need.per:
                return f"gives {name!r} for each {per}, but the evaluator needs it per {need.per}"
    return None


def _add_baseline(task: Task, name: str, baseline: Any, trained: bool) -> None:
    """A baseline that the evaluator cannot score is left out, with a note."""
    if hasattr(baseline, "adapt"):
        baseline.adapt(task.data)
    try:
        outputs = _outputs_of(baseline, f"baseline {name}", task.data, trained)
    except SptlabError as error:
        raise SptlabError(f"{str(error)[:-1]}; baselines.{name}=null leaves it out.") from None
    evaluator = task.evaluator
    parts = evaluator.parts.values() if isinstance(evaluator, SeveralEvaluators) else [evaluator]
    faults = [outputs is not None and _unmet_need(part, outputs) for part in parts]
    if all(faults):
        task.notes.append(f"The baseline {name} is left out: it {faults[0]}.")
    else:
        task.estimators[name] = baseline


def _as_numbered(truth: Mapping[str, Target], classes: Classes, model: Any) -> dict[str, Target]:
    """The targets with the model's own classes. States that it finds unaided have no names."""
    numbered = dict(truth)
    for name in truth.keys() & classes.keys():
        numbered[name] = replace(truth[name], classes=tuple(classes[name]))
    if "state" in truth and "state" not in (*classes, *getattr(model, "targets", ())):
        numbered["state"] = replace(truth["state"], is_found_unaided=True)
    return numbered


def _learnt_classes(model: Any, data: DeclaredData) -> Classes:
    names = [name for name in getattr(model, "targets", ()) if name in data.truth]
    return {name: list(found) for name in names if (found := data.truth[name].classes)}


class _Renumbered:
    """A data set with its classes numbered as a model's."""

    def __init__(self, data: Any, numbers: Mapping[str, np.ndarray]) -> None:
        self.data, self.numbers = data, numbers
        self.validation = [self._tracks(part) for part in data.validation]
        self.test = [self._tracks(part) for part in data.test]

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "data"), name)

    @property
    def training(self) -> Tracks:
        return self._tracks(self.data.training)

    def batch(self, *key: Any, **named: Any) -> Batch:
        batch = self.data.batch(*key, **named)
        for name, new in self.numbers.items():
            batch[name] = batch[name].new_tensor(new)[batch[name].long()]
        return batch

    def _tracks(self, part: Tracks) -> Tracks:
        new = {name: new[part.channels[name].astype(int)] for name, new in self.numbers.items()}
        return replace(part, channels={**part.channels, **new})


def _renumbered(data: DeclaredData, classes: Classes) -> Any:
    """Classes are matched by name. Failing that, whole numbers count as the model's own numbers."""
    numbers = {}
    for name, learnt in classes.items():
        found = data.truth[name].classes if name in data.truth else None
        if found is None or list(found) == learnt[: len(found)]:
            continue
        indices = [str(index) for index in range(len(learnt))]
        is_index = set(found) <= set(indices) and not any(n.isdigit() for n in learnt)
        if not is_index and (strangers := [n for n in found if n not in learnt]):
            raise SptlabError(
                f"The model learnt the classes {', '.join(learnt)}, so it cannot be scored on "
                f"tracks of the class {strangers[0]!r}."
            )
        numbers[name] = np.array([(indices if is_index else learnt).index(n) for n in found])
    return _Renumbered(data, numbers) if numbers else data
