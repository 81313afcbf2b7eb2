"""Scores for one number per track."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from scipy.stats import binned_statistic

from sptlab.evaluation.base import Evaluator, column, per_track
from sptlab.evaluation.metrics import coverage, mae, rmse
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks


class RegressionEvaluator(Evaluator):
    target: str

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        estimate, true = column(prediction, self.target, "model"), per_track(truth, self.target)
        scores = {"mae": mae(estimate, true), "rmse": rmse(estimate, true)}
        scores["bias"] = float(np.mean(estimate - true))
        if f"{self.target}_q05" in prediction:
            scores["coverage"] = coverage(*self._interval(prediction), true)
        return scores

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        true = per_track(truth, self.target)
        errors, covered = {}, {}
        for name, prediction in predictions.items():
            errors[name] = np.abs(prediction[self.target] - true)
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
                partial(self._draw_density, true, predictions[name][self.target]),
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
        both = np.concatenate([true, estimate])
        ax.hist2d(
            true, estimate, np.histogram_bin_edges(both, 41), cmap="Blues", norm=PowerNorm(0.5)
        )
        ax.axline((true[0], true[0]), slope=1, color="black", linewidth=0.8)
        ax.set(xlabel=f"true {self.target}", ylabel=f"estimated {self.target}")
