"""Scores a labelling of frames as the second AnDi challenge does."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sptlab.evaluation.base import Evaluator, Need, column
from sptlab.methods.local.labels import IMMOBILE
from sptlab.methods.local.scores import challenge_scores
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks

LABELS = ("alpha", "K", "state", "segment")


def experiment_scores(prediction: Prediction, truth: Tracks) -> dict[str, float]:
    """The challenge's scores, and how often the 90% intervals hold a moving point's truth."""
    found = {name: column(prediction, name, "model") for name in LABELS}
    true = {name: column(truth.channels, name, "data") for name in LABELS}
    scores = challenge_scores(found, true, truth.offsets)
    moving = true["state"] != IMMOBILE
    for name in ("alpha", "K"):
        if f"{name}_q05" in prediction and moving.any():
            low, high = prediction[f"{name}_q05"], prediction[f"{name}_q95"]
            held = (low <= true[name]) & (true[name] <= high)
            scores[f"coverage_{name}"] = float(held[moving].mean())
    return scores


def _by_experiment(prediction: Prediction, truth: list[Tracks]) -> Iterator[dict[str, float]]:
    first = 0
    for part in truth:
        points = slice(first, first + len(part.frames))
        yield experiment_scores({name: v[points] for name, v in prediction.items()}, part)
        first = points.stop


class LocalEvaluator(Evaluator):
    """Each part of the truth is an experiment. A score is its mean over the experiments."""

    @property
    def needs(self) -> list[Need]:
        return [Need(name, name, "point") for name in LABELS]

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        return pd.DataFrame(_by_experiment(prediction, truth)).mean().to_dict()

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        tables = {name: pd.DataFrame(_by_experiment(p, truth)) for name, p in predictions.items()}
        return {
            score: Plot(f"{label}, for each experiment.", partial(_draw, tables, score, label))
            for score, label in (
                ("jaccard", "Jaccard index of the change points"),
                ("mae_alpha", "Mean absolute error of α"),
            )
        }


def _draw(tables: dict[str, pd.DataFrame], score: str, label: str, ax: Axes) -> None:
    for name, table in tables.items():
        ax.plot(np.arange(1, len(table) + 1), np.sort(table[score]), ".-", label=name)
    ax.set(xlabel="experiments, in order of score", ylabel=label)
    ax.legend()
