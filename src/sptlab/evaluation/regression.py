"""Scores for a number per track or per point: MAE, RMSE, bias and coverage."""

from collections.abc import Mapping
from functools import partial
from typing import Literal, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from scipy.stats import binned_statistic

from sptlab.errors import SptlabError
from sptlab.evaluation.base import TargetEvaluator
from sptlab.evaluation.metrics import coverage, mae, rmse
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.simulate.batch import Per, Target
from sptlab.tracks import Tracks


class RegressionEvaluator(TargetEvaluator):
    """Errors in the target's own unit. `coverage` is that of the model's 90% intervals, if any."""

    scores: list[Literal["mae", "rmse", "bias", "coverage"]] | None = None
    """Those to give; by default all."""

    def for_task(self, outputs: Mapping[str, Per], truth: Mapping[str, Target]) -> Self:
        chosen = super().for_task(outputs, truth)
        if chosen.target in truth and truth[str(chosen.target)].classes is not None:
            raise SptlabError(
                f"{chosen.target!r} is a class and has no error in numbers; use evaluator=f1."
            )
        return chosen

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        estimate, true = self.estimates(prediction), self.true_values(truth)
        scores = {"mae": mae(estimate, true), "rmse": rmse(estimate, true)}
        scores["bias"] = float(np.mean(estimate - true))
        if f"{self.target}_q05" in prediction:
            scores["coverage"] = coverage(*self._interval(prediction), true)
        return {name: scores[name] for name in self.scores or scores if name in scores}

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        true = self.true_values(truth)
        errors, covered = {}, {}
        for name, prediction in predictions.items():
            errors[name] = np.abs(self.estimates(prediction) - true)
            if f"{self.target}_q05" in prediction:
                low, high = self._interval(prediction)
                covered[name] = (low <= true) & (true <= high)
        plots = {
            "error": Plot(
                "Mean absolute error on the test set, by true value.",
                partial(self._draw_by_value, true, errors, "mean absolute error"),
            )
        }
        if covered:
            plots["coverage"] = Plot(
                "Share of the 90% intervals that hold the true value.",
                partial(self._draw_by_value, true, covered, "coverage"),
            )
        for name in list(predictions)[:2]:
            plots[f"estimates_{name}"] = Plot(
                f"Estimates of {name} against the truth; darker is denser.",
                partial(self._draw_density, true, self.estimates(predictions[name])),
            )
        return plots

    def _interval(self, prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
        return prediction[f"{self.target}_q05"], prediction[f"{self.target}_q95"]

    def _draw_by_value(
        self, true: np.ndarray, series: Mapping[str, np.ndarray], label: str, ax: Axes
    ) -> None:
        for name, values in series.items():
            means = binned_statistic(true, [true, values], bins=20).statistic
            ax.plot(*means[:, np.isfinite(means[0])], ".-", label=name)
        ax.set(xlabel=f"true {self.target}", ylabel=label, ylim=(0, None))
        ax.legend()

    def _draw_density(self, true: np.ndarray, estimate: np.ndarray, ax: Axes) -> None:
        true, estimate = true[np.isfinite(estimate)], estimate[np.isfinite(estimate)]
        if not len(true):
            return
        both = np.concatenate([true, estimate])
        ax.hist2d(
            true, estimate, np.histogram_bin_edges(both, 41), cmap="Blues", norm=PowerNorm(0.5)
        )
        ax.axline((true[0], true[0]), slope=1, color="black", linewidth=0.8)
        ax.set(xlabel=f"true {self.target}", ylabel=f"estimated {self.target}")
