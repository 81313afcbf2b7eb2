"""Scores for the parameters of a force field."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from scipy.stats import binned_statistic

from sptlab.evaluation.base import Evaluator, Need, column, per_track
from sptlab.evaluation.metrics import coverage, mae
from sptlab.methods.calibrate.network import ErrorScale
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.simulate.prior import Prior
from sptlab.tracks import Tracks

LOGARITHMS = {"ln": np.log, "log10": np.log10}


def relative_mae_by_value(
    estimate: np.ndarray, true: np.ndarray, bins: int = 15
) -> tuple[np.ndarray, np.ndarray]:
    """In bins of equal count: the mean true value, and the MAE over the mean true magnitude."""
    known = np.isfinite(estimate)
    series = [true[known], np.abs(estimate - true)[known], np.abs(true[known])]
    edges = np.unique(np.quantile(true, np.linspace(0, 1, bins + 1)))
    value, error, size = binned_statistic(series[0], series, bins=edges if len(edges) > 1 else 1)[0]
    return value, error / size


class CalibrationEvaluator(Evaluator):
    """Scores estimates of a force field's parameters against the truth.

    `mae` is the mean over `errors` of each parameter's mean absolute error, on its scale.

    A classical method can fail, as when a histogram has no barrier. It is scored where it gives
    every parameter, and `answered` is that share of the tracks.
    """

    errors: dict[str, ErrorScale]
    parameters: dict[str, Prior]  # for their units

    @property
    def needs(self) -> list[Need]:
        return [Need(name, name) for name in self.errors]

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        estimates = {name: column(prediction, name, "model") for name in self.errors}
        known = np.isfinite(list(estimates.values())).all(axis=0)
        if not known.any():
            return {"mae": np.nan, "answered": 0.0}
        each, relative, covered = {}, {}, {}
        for name, scale in self.errors.items():
            estimate, true = estimates[name][known], per_track(truth, name)[known].astype(float)
            if isinstance(scale, str):
                each[name] = mae(LOGARITHMS[scale](estimate), LOGARITHMS[scale](true))
            else:
                each[name] = mae(estimate, true) / scale
            if true.min() > 0:
                relative[name] = mae(estimate / true, np.ones(1))
            if f"{name}_q05" in prediction:
                ends = prediction[f"{name}_q05"][known], prediction[f"{name}_q95"][known]
                covered[name] = coverage(*ends, true)
        scores = {"mae": float(np.mean(list(each.values())))}
        if covered:
            scores["coverage"] = float(np.mean(list(covered.values())))
        scores |= {f"mae_{name}": value for name, value in each.items() if len(each) > 1}
        scores |= {f"relative_mae_{name}": value for name, value in relative.items()}
        return scores | {"answered": float(known.mean())}

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        plots = {}
        for name in self.errors:
            true = per_track(truth, name).astype(float)
            estimates = {method: values[name] for method, values in predictions.items()}
            plots[f"relative_error_{name}"] = Plot(
                f"Relative mean absolute error of {name} on the test set, by its true value.",
                partial(self._draw_errors, name, true, estimates),
            )
            plots[f"estimates_{name}"] = Plot(
                f"The model's {name} against the truth; darker is denser.",
                partial(self._draw_density, name, true, next(iter(estimates.values()))),
            )
        return plots

    def _axis(self, name: str) -> tuple[str, str]:
        unit = self.parameters[name].unit if name in self.parameters else ""
        scale = "log" if self.errors[name] in LOGARITHMS else "linear"
        return f"{name} ({unit})" if unit else name, scale

    def _draw_errors(
        self, name: str, true: np.ndarray, estimates: Mapping[str, np.ndarray], ax: Axes
    ) -> None:
        for method, estimate in estimates.items():
            if np.isfinite(estimate).any():
                ax.plot(*relative_mae_by_value(estimate, true), ".-", label=method)
        label, scale = self._axis(name)
        ax.set(xlabel=f"true {label}", ylabel="relative MAE", xscale=scale, yscale="log")
        ax.tick_params(axis="x", which="minor", labelrotation=90)  # or a short range's collide
        ax.legend()

    def _draw_density(self, name: str, true: np.ndarray, estimate: np.ndarray, ax: Axes) -> None:
        (label, scale), known = self._axis(name), np.isfinite(estimate)
        margin = 0.05 * np.ptp(true) or 1
        edges = (
            np.geomspace(true.min() / 1.5, true.max() * 1.5, 81)
            if scale == "log"
            else np.linspace(true.min() - margin, true.max() + margin, 81)
        )
        ax.hist2d(true[known], estimate[known], bins=edges, cmap="Blues", norm=PowerNorm(0.5))
        ax.plot(edges, edges, color="black", linewidth=0.8)
        ax.set(xlabel=f"true {label}", ylabel=f"estimated {label}", xscale=scale, yscale=scale)
