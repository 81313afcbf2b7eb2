"""Scores for a track that is recovered from its noisy recording, and for its autocorrelation."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal, Self

import numpy as np
from matplotlib.axes import Axes

from sptlab.evaluation.base import Evaluator, Need, column, per_track
from sptlab.evaluation.metrics import autocorrelation_errors, rmse
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.simulate.batch import Per, Target
from sptlab.simulate.camera import step_covariance
from sptlab.stats.autocorrelation import position_autocorrelation
from sptlab.tracks import AXES, Tracks

STEP_LAGS = 10  # of the autocorrelation that a Hurst exponent stands for

Paths = np.ndarray  # (tracks, points, dims)


class DenoisingEvaluator(Evaluator):
    """Compares the outputs `x_denoised`, ... with the true positions `x_true`, ...

    Recorded tracks have none. Their own autocorrelation is true at the long lags all the same, as
    white localisation noise adds only to lag 0, so they get that score alone.
    """

    @property
    def needs(self) -> list[Need]:
        return [Need("x_denoised", f"{axis}_true", "point", optional=True) for axis in AXES]

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        squares, weights = [], []
        for estimate, true in _paths_by_length(prediction, truth):
            curves = position_autocorrelation(estimate), position_autocorrelation(true)
            zero, long = autocorrelation_errors(*curves)
            squares.append(np.square([rmse(estimate, true), long, zero]))
            weights.append(true.size)
        position, long, zero = np.sqrt(np.average(squares, axis=0, weights=weights)).tolist()
        if not _has_true_positions(truth):
            return {"autocorrelation_error": long}
        return {"rmse": position, "autocorrelation_error": long, "autocorrelation_error_lag0": zero}

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        curves = {}
        for name, prediction in predictions.items():
            estimate, true = max(_paths_by_length(prediction, truth), key=lambda p: p[0].size)
            curves[name] = position_autocorrelation(estimate).mean(axis=0)
        reference = "truth" if _has_true_positions(truth) else "recorded"
        curves[reference] = position_autocorrelation(true).mean(axis=0)
        caption = "Mean autocorrelation of the positions, in the test tracks of the main length."
        label = "autocorrelation (length unit²)"
        return {"autocorrelation": Plot(caption, partial(_draw, curves, label))}


class AutocorrelationEvaluator(DenoisingEvaluator):
    """The RMSE of the autocorrelation that a model recovers.

    For a model that denoises, it is that of the positions. For one that gives the Hurst exponent,
    it is that of the steps of fBm with this exponent, over the lags 1 to 10.
    """

    of: Literal["positions", "hurst"] = "positions"  # `for_task` chooses it

    @property
    def needs(self) -> list[Need]:
        return [Need("hurst", "hurst")] if self.of == "hurst" else super().needs

    def for_task(self, outputs: Mapping[str, Per], truth: Mapping[str, Target]) -> Self:
        by_hurst = "x_denoised" not in outputs and outputs.get("hurst") == "track"
        return self.model_copy(update={"of": "hurst" if by_hurst else "positions"})

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        if self.of == "positions":
            return {k: v for k, v in super().score(prediction, truth).items() if k != "rmse"}
        hurst = column(prediction, "hurst", "model"), per_track(truth, "hurst")
        estimate, true = (_step_autocorrelation(values)[:, 1:] for values in hurst)
        return {"autocorrelation_error": rmse(estimate, true)}

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        if self.of == "positions":
            return super().plots(predictions, truth)
        true = _step_autocorrelation(per_track(truth, "hurst"))
        errors = {n: _step_autocorrelation(p["hurst"]) - true for n, p in predictions.items()}
        curves = {name: np.sqrt(np.mean(error**2, axis=0)) for name, error in errors.items()}
        caption = "Error of the steps' autocorrelation that the estimated H stands for."
        return {"autocorrelation": Plot(caption, partial(_draw, curves, "RMSE"))}


def _step_autocorrelation(hurst: np.ndarray) -> np.ndarray:
    """Of fBm, (tracks, lags from 0)."""
    hurst = hurst.astype(float)[:, None]
    return step_covariance(np.arange(STEP_LAGS + 2.0), hurst.clip(1e-6, 1), np.zeros_like(hurst))


def _has_true_positions(truth: list[Tracks]) -> bool:
    return all(f"{axis}_true" in part.channels for part in truth for axis in AXES[: part.dims])


def _paths_by_length(prediction: Prediction, truth: list[Tracks]) -> Iterator[tuple[Paths, Paths]]:
    """The denoised and the true or recorded positions, for each length in each part of the truth.

    A point that the model has not denoised counts as it was recorded.
    """
    end, known = 0, _has_true_positions(truth)
    for part in truth:
        axes, own = AXES[: part.dims], slice(end, end := end + len(part.frames))
        estimate = np.stack([column(prediction, f"{a}_denoised", "model")[own] for a in axes], -1)
        estimate = np.where(np.isnan(estimate), part.positions, estimate)
        true = np.stack([part.channels[f"{a}_true"] for a in axes], -1) if known else part.positions
        for length in np.unique(part.lengths):
            points = part.offsets[:-1][part.lengths == length, None] + np.arange(length)
            yield estimate[points], true[points]


def _draw(curves: Mapping[str, np.ndarray], label: str, ax: Axes) -> None:
    for name, values in curves.items():
        ax.plot(values, label=name)
    ax.set(xlabel="lag (frames)", ylabel=label)
    ax.legend()
