"""Scores for one class per track."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import confusion_matrix, f1_score

from sptlab.evaluation.base import Evaluator, column, per_track
from sptlab.networks.base import Prediction
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks


class Classification(Evaluator):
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
        caption = "Confusion matrix: the share of each true class that goes to each prediction."
        return {"confusion": Plot(caption, partial(self._draw_confusion, true, predicted))}

    def _classes(self, prediction: Prediction, truth: list[Tracks]) -> list[np.ndarray]:
        values = [per_track(truth, self.target), column(prediction, self.target, "model")]
        return [np.digitize(v, sorted(self.thresholds)) if self.thresholds else v for v in values]

    def _draw_confusion(self, true: np.ndarray, predicted: np.ndarray, ax: Axes) -> None:
        classes = np.union1d(true, predicted)
        matrix = confusion_matrix(true, predicted, labels=classes, normalize="true")
        ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
        for (row, col), share in np.ndenumerate(matrix):
            color = "white" if share > 0.5 else "black"
            ax.text(col, row, f"{share:.2f}", ha="center", va="center", color=color)
        edges = ["-∞", *sorted(self.thresholds), "∞"]
        names = [f"{edges[c]} to {edges[c + 1]}" if self.thresholds else str(c) for c in classes]
        ax.set_xticks(range(len(names)), names, parse_math=False)
        ax.set_yticks(range(len(names)), names, parse_math=False)
        ax.set(xlabel=f"predicted {self.target}", ylabel=f"true {self.target}")
