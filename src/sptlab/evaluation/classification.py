"""Scores for one class per track."""

from collections.abc import Mapping

import numpy as np
from sklearn.metrics import f1_score

from sptlab.evaluation.base import Evaluator, column, per_track
from sptlab.nn.base import Prediction
from sptlab.report.confusion import confusion_of
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks


class ClassificationEvaluator(Evaluator):
    target: str
    thresholds: list[float]  # cut a continuous target into classes; empty if it is a class already

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        true, predicted = self._classes(prediction, truth)
        return {
            "f1": float(f1_score(true, predicted, average="macro")),
            "accuracy": float(np.mean(true == predicted)),
        }

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        true, predicted = self._classes(next(iter(predictions.values())), truth)
        edges = ["-∞", *sorted(self.thresholds), "∞"]
        name = (lambda c: f"{edges[c]} to {edges[c + 1]}") if self.thresholds else str
        return {"confusion": confusion_of(true, predicted, name, self.target)}

    def _classes(self, prediction: Prediction, truth: list[Tracks]) -> list[np.ndarray]:
        values = [per_track(truth, self.target), column(prediction, self.target, "model")]
        return [np.digitize(v, sorted(self.thresholds)) if self.thresholds else v for v in values]
