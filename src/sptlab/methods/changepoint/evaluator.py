"""Scores for the step at which anomalous diffusion turns normal."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from sptlab.evaluation.base import Evaluator, Need, column, per_track
from sptlab.evaluation.metrics import rmse
from sptlab.methods.changepoint.baselines import anomalous_points
from sptlab.methods.changepoint.simulate import PROCESSES
from sptlab.nn.base import Prediction
from sptlab.report.confusion import confusion
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks

CLASSES = ("normal", "anomalous")


@dataclass(frozen=True)
class ChangeErrors:
    """Predicted against true change points, with a row for each track."""

    counts: np.ndarray  # (tracks, 2, 2) of steps, by true class and then by predicted class
    true: np.ndarray  # change points, in steps
    estimate: np.ndarray
    process: np.ndarray  # its name

    @classmethod
    def of(cls, prediction: Prediction, truth: list[Tracks]) -> Self:
        """Compare a prediction of `anomalous` with the labels of the test set."""
        anomalous = column(prediction, "anomalous", "model")
        true = np.concatenate([column(part.channels, "anomalous", "data") for part in truth])
        offsets = np.append(0, np.concatenate([part.lengths for part in truth]).cumsum())
        cell = 2 * (true > 0.5).astype(np.int8) + (anomalous > 0.5)
        cell[offsets[1:] - 1] = -1  # no step leaves a track's last point
        counts = [np.add.reduceat(cell == i, offsets[:-1], dtype=np.int64) for i in range(4)]
        return cls(
            np.transpose(counts).reshape(-1, 2, 2),
            anomalous_points(true, offsets),
            anomalous_points(anomalous, offsets),
            _processes(truth),
        )

    def confusions(self) -> dict[str, np.ndarray]:
        """Counts of steps for each process. Tracks that are normal throughout are "brownian"."""
        names = np.where(self.true == 0, "brownian", self.process)
        return {name: self.counts[names == name].sum(axis=0) for name in np.unique(names)}


class ChangePointEvaluator(Evaluator):
    """Scores the per-step accuracy, and the error of the change point in steps."""

    @property
    def needs(self) -> list[Need]:
        return [Need("anomalous", "anomalous", "point")]

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        compared = ChangeErrors.of(prediction, truth)
        scores = {
            "accuracy": _accuracy(compared.counts.sum(axis=0)),
            "rmse": rmse(compared.estimate, compared.true),
            "bias": float(np.mean(compared.estimate - compared.true)),
        }
        confusions = compared.confusions()
        return scores | {f"accuracy_{name}": _accuracy(m) for name, m in confusions.items()}

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        each = {
            name: ChangeErrors.of(prediction, truth) for name, prediction in predictions.items()
        }
        plots = {
            f"confusion_{process}": confusion(matrix[None], CLASSES, f"class of {process} steps")
            for process, matrix in next(iter(each.values())).confusions().items()
        }
        caption = "Errors of the change point. The outer bins hold all that lie beyond them."
        return plots | {"errors": Plot(caption, partial(_draw_errors, each))}


def _processes(truth: list[Tracks]) -> np.ndarray:
    """The name of each track's anomalous motion, which only a simulation knows."""
    if "process" not in truth[0].channels:
        return np.full(sum(map(len, truth)), "anomalous")
    return np.array(PROCESSES)[per_track(truth, "process").astype(int)]


def _accuracy(matrix: np.ndarray) -> float:
    return float(np.trace(matrix) / matrix.sum())


def _draw_errors(each: Mapping[str, ChangeErrors], ax: Axes) -> None:
    edges = np.linspace(-205, 205, 42)
    for name, compared in each.items():
        errors = (compared.estimate - compared.true).clip(-200, 200)
        ax.stairs(*np.histogram(errors, edges), label=name)
    ax.set(xlabel="estimated less true change point (steps)", ylabel="tracks", yscale="log")
    ax.legend()
