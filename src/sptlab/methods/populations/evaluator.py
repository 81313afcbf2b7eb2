"""The scores of `experiment=populations`."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from sptlab.evaluation.base import Evaluator, Need, per_point, per_track
from sptlab.evaluation.metrics import coverage, mae
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.stats.intervals import interval_names
from sptlab.tracks import Tracks

FRACTION = "bound_fraction"


class PopulationsEvaluator(Evaluator):
    """`mae` and `coverage` of the bound fraction, and the `accuracy` of calling a point bound.

    The true `state` is 0 where a molecule is bound. Without a true bound fraction, as in most
    recorded data, the accuracy is the only score.
    """

    @property
    def needs(self) -> list[Need]:
        return [Need("bound", "state", "point"), Need(FRACTION, FRACTION, optional=True)]

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        scores = {}
        if FRACTION in truth[0].channels:
            true = per_track(truth, FRACTION)
            value, low, high = (prediction[name] for name in interval_names(FRACTION))
            scores = {"mae": mae(value, true), "coverage": coverage(low, high, true)}
        right = (prediction["bound"] > 0.5) == (per_point(truth, "state") == 0)
        return scores | {"accuracy": float(right.mean())}

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        if FRACTION not in truth[0].channels:
            return {}
        draw = partial(_draw_fractions, predictions, per_track(truth, FRACTION))
        return {FRACTION: Plot("The estimated and the true bound fraction of each cell.", draw)}


def _draw_fractions(predictions: Mapping[str, Prediction], true: np.ndarray, ax: Axes) -> None:
    ax.axline((0, 0), slope=1, color="0.7")
    for name, prediction in predictions.items():
        ax.plot(*np.unique([true, prediction[FRACTION]], axis=1), "o", label=name)
    ax.set(xlabel="true bound fraction", ylabel="estimated bound fraction")
    ax.legend()
