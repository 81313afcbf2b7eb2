"""Scores for a class per track or per point: F1 and accuracy."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field
from sklearn.metrics import f1_score

from sptlab.errors import SptlabError
from sptlab.evaluation.base import TargetEvaluator
from sptlab.evaluation.metrics import matched
from sptlab.nn.base import Prediction
from sptlab.report.confusion import confusion_of
from sptlab.report.figures import Plot
from sptlab.simulate.batch import Per, Target
from sptlab.stats.segments import NO_STATE
from sptlab.tracks import Tracks


class ClassificationEvaluator(TargetEvaluator):
    """Macro F1, the mean of the classes' F1 scores, and accuracy."""

    thresholds: list[float] | None
    """Cut a target that is a number into classes. A target that is a class is never cut."""

    default_thresholds: dict[str, list[float]] = Field(default_factory=dict)
    """By target, for when `thresholds` is None."""

    names: tuple[str, ...] = ()
    """Of the classes 0, 1, ... in the figures; by default the data set's."""

    match: bool = False  # `for_task` sets it where the model numbers the classes in its own way

    def for_task(self, outputs: Mapping[str, Per], truth: Mapping[str, Target]) -> Self:
        chosen = super().for_task(outputs, truth)
        name = str(chosen.target)
        if name not in truth:
            return chosen  # which is refused for that
        if classes := truth[name].classes:
            own = {"names": self.names or classes, "match": truth[name].is_found_unaided}
            return chosen.model_copy(update={"thresholds": [], **own})
        thresholds = (
            self.default_thresholds.get(name) if self.thresholds is None else self.thresholds
        )
        if thresholds is None:
            raise SptlabError(
                f"{name!r} is a number, so F1 needs evaluator.thresholds=[...] to cut it into "
                "classes, or [] if its values are classes already."
            )
        return chosen.model_copy(update={"thresholds": thresholds})

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        true, predicted = self._classes(prediction, truth)
        classes = np.union1d(true, predicted[predicted != NO_STATE])
        return {
            "f1": float(f1_score(true, predicted, labels=classes, average="macro")),
            "accuracy": float(np.mean(true == predicted)),
        }

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        true, predicted = self._classes(next(iter(predictions.values())), truth)
        return {"confusion": confusion_of(true, predicted, self._name_of, str(self.target))}

    def _name_of(self, index: int) -> str:
        if index == NO_STATE and (self.thresholds or self.names):
            return "none"
        if self.thresholds:
            edges = ["-∞", *sorted(self.thresholds), "∞"]
            return f"{edges[index]} to {edges[index + 1]}"
        return self.names[index] if 0 <= index < len(self.names) else str(index)

    def _classes(self, prediction: Prediction, truth: list[Tracks]) -> list[np.ndarray]:
        """The true and the predicted classes. An estimate of NaN is in none, and so is wrong."""
        true, estimate = self.true_values(truth), self.estimates(prediction)
        values = [true, np.nan_to_num(estimate)]
        if self.thresholds:
            values = [np.digitize(v, sorted(self.thresholds)) for v in values]
        elif any((v % 1).any() for v in values):
            raise SptlabError(f"{self.target!r} is no class: give evaluator.thresholds=[...].")
        true, predicted = (v.astype(int) for v in values)
        predicted[np.isnan(estimate)] = NO_STATE
        return [true, matched(true, predicted) if self.match else predicted]
