"""Scores for a track that is recovered from its noisy recording."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Evaluator, column
from sptlab.evaluation.metrics import autocorrelation_errors, rmse
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.stats.autocorrelation import position_autocorrelation
from sptlab.tracks import AXES, Tracks


class DenoisingEvaluator(Evaluator):
    """Compares `x_denoised`, ... with the channels `x_true`, ..."""

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        true = _true_paths(truth)
        estimate = _paths(prediction, "denoised", "model", true.shape)
        zero, long = autocorrelation_errors(
            position_autocorrelation(estimate), position_autocorrelation(true)
        )
        return {
            "rmse": rmse(estimate, true),
            "autocorrelation_error": long,
            "autocorrelation_error_lag0": zero,
        }

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        true = _true_paths(truth)
        paths = {
            name: _paths(p, "denoised", "model", true.shape) for name, p in predictions.items()
        }
        caption = "Autocorrelation of the positions, averaged over the test set."
        return {"autocorrelation": Plot(caption, partial(_draw, paths | {"truth": true}))}


def _paths(
    values: Mapping[str, np.ndarray], suffix: str, owner: str, shape: tuple[int, ...]
) -> np.ndarray:
    axes = [column(values, f"{axis}_{suffix}", owner) for axis in AXES[: shape[-1]]]
    return np.stack(axes, axis=-1).reshape(shape)


def _true_paths(truth: list[Tracks]) -> np.ndarray:
    if len({(part.lengths[0], part.dims) for part in truth}) > 1:
        raise SptlabError("The denoising evaluator needs one data.steps and one data.dims.")
    return np.concatenate(
        [_paths(part.channels, "true", "data", (len(part), -1, part.dims)) for part in truth]
    )


def _draw(paths: Mapping[str, np.ndarray], ax: Axes) -> None:
    for name, values in paths.items():
        ax.plot(position_autocorrelation(values).mean(axis=0), label=name)
    ax.set(xlabel="lag (frames)", ylabel="autocorrelation (length unit²)")
    ax.legend()
