"""The scores of tasks 1 and 2 of the first AnDi challenge, and those of laboratory recordings."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import binned_statistic

from sptlab.evaluation.base import Evaluator, Need, column, per_track
from sptlab.evaluation.metrics import coverage, mae
from sptlab.methods.anomalous.hypotheses import ANDI_MODELS, MODELS
from sptlab.methods.anomalous.simulate import LABORATORY
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks


def probabilities(prediction: Prediction, models: tuple[str, ...]) -> np.ndarray:
    """The probabilities of the named models, (tracks, models), scaled to sum to 1."""
    table = np.stack([column(prediction, f"p_{name}", "model") for name in models], axis=1)
    return table / table.sum(axis=1, keepdims=True).clip(1e-300)


def micro_f1(probability: np.ndarray, model: np.ndarray) -> float:
    """The micro-averaged F1 score of the most probable model, which is the share it gets right."""
    return float(np.mean(probability.argmax(axis=1) == model))


def calibration_error(probability: np.ndarray, model: np.ndarray) -> float:
    """The mean gap between the top probability and how often it is right, over ten bins."""
    excess = probability.max(axis=1) - (probability.argmax(axis=1) == model)
    bins = (10 * probability.max(axis=1)).astype(int).clip(max=9)
    return float(np.abs(np.bincount(bins, excess)).sum() / len(model))


class AnomalousEvaluator(Evaluator):
    """`mae` of α in task 1 and `f1` of the model in task 2, over all and for each dimension.

    The scores that begin with `laboratory_` are for tracks with blur, gaps and any noise. A user's
    own tracks, which have only the true α, are scored as task 1.
    """

    @property
    def needs(self) -> list[Need]:
        return [Need("alpha", "alpha"), *(Need(f"p_{name}", None) for name in MODELS)]

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        alpha, task = per_track(truth, "alpha"), _tasks(truth)
        dims = np.concatenate([np.full(len(part), part.dims) for part in truth])
        model = per_track(truth, "model") if (task != 1).any() else np.zeros(len(task))
        andi, every = probabilities(prediction, ANDI_MODELS), probabilities(prediction, MODELS)
        estimate = column(prediction, "alpha", "model")
        interval = prediction["alpha_q05"], prediction["alpha_q95"]
        laboratory = task == LABORATORY
        with_alpha = laboratory & (model < len(ANDI_MODELS))
        rules: dict[str, tuple[Callable[..., float], np.ndarray, tuple[np.ndarray, ...]]] = {
            "mae": (mae, task == 1, (estimate, alpha)),
            "f1": (micro_f1, task == 2, (andi, model)),
            "coverage": (coverage, task == 1, (*interval, alpha)),
            "calibration_error": (calibration_error, task == 2, (andi, model)),
            "laboratory_mae": (mae, with_alpha, (estimate, alpha)),
            "laboratory_f1": (micro_f1, laboratory, (every, model)),
            "laboratory_coverage": (coverage, with_alpha, (*interval, alpha)),
        }
        for name in ("mae", "f1"):
            rule, rows, columns = rules[name]
            rules |= {f"{name}_{d}d": (rule, rows & (dims == d), columns) for d in np.unique(dims)}
        return {
            name: rule(*(values[rows] for values in columns))
            for name, (rule, rows, columns) in rules.items()
            if rows.any()
        }

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        rows = _tasks(truth) == 1
        lengths = np.concatenate([part.lengths for part in truth])[rows]
        alpha = per_track(truth, "alpha")
        errors = {name: np.abs(p["alpha"] - alpha)[rows] for name, p in predictions.items()}
        caption = "Mean absolute error of α in task 1, by the length of the track."
        return {"error": Plot(caption, partial(_draw_by_length, lengths, errors))}


def _tasks(truth: list[Tracks]) -> np.ndarray:
    if "task" in truth[0].channels:
        return per_track(truth, "task")
    return np.ones(sum(map(len, truth)))


def _draw_by_length(lengths: np.ndarray, errors: Mapping[str, np.ndarray], ax: Axes) -> None:
    edges = np.geomspace(lengths.min(), lengths.max() + 1, 11)
    for name, values in errors.items():
        means = binned_statistic(lengths, [lengths, values], bins=edges).statistic
        ax.plot(*means[:, np.isfinite(means[0])], ".-", label=name)
    ax.set(xlabel="points in the track", ylabel="mean absolute error of α", xscale="log")
    ax.set_ylim(bottom=0)
    ax.legend()
