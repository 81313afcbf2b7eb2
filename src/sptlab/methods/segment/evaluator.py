"""Scores for a state at each point, whose numbering is the estimator's own."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from sklearn.metrics import f1_score

from sptlab.evaluation.base import Evaluator, Need, column
from sptlab.evaluation.denoising import DenoisingEvaluator
from sptlab.evaluation.metrics import matched, rmse
from sptlab.nn.base import Prediction
from sptlab.report.confusion import confusion_of
from sptlab.report.figures import Plot
from sptlab.stats.segments import NO_STATE
from sptlab.tracks import Tracks


def best_split(first: np.ndarray, second: np.ndarray) -> float:
    """How many points lie before the switch, from the points that got each of the two classes.

    It is the split with the best macro F1 of its two sides; among equals, the middle.
    """
    left_1, left_2 = (np.cumsum(which)[:-1] for which in (first, second))
    right_1, right_2 = first.sum() - left_1, second.sum() - left_2
    f1 = sum(2 * n / np.maximum(2 * n + left_2 + right_1, 1) for n in (left_1, right_2))
    return float(np.median(np.flatnonzero(f1 == np.max(f1)))) + 1


def class_scores(true: np.ndarray, classes: np.ndarray, lengths: np.ndarray) -> dict[str, float]:
    """Of matched classes. The change point is scored in the tracks that have exactly one."""
    scores = {
        "f1": float(f1_score(true, classes, labels=np.unique(true), average="macro")),
        "accuracy": float(np.mean(true == classes)),
    }
    splits = []
    for first, end in pairwise(np.cumsum([0, *lengths])):
        own, (changes,) = classes[first:end], np.nonzero(np.diff(true[first:end]))
        if len(changes) == 1:
            splits.append((best_split(own == true[first], own == true[end - 1]), changes[0] + 1))
    return scores | ({"changepoint_rmse": rmse(*np.transpose(splits))} if splits else {})


class SegmentationEvaluator(Evaluator):
    """Compares `state` with the channel `label`, and scores the denoised track if there is one.

    Points without a label are left out. Without any labels there is no F1.
    """

    @property
    def needs(self) -> list[Need]:
        return [Need("state", "label", "point", optional=True)]

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        scores = {}
        if (known := _labelled(truth)).any():
            lengths = np.concatenate([part.lengths for part in truth])
            lengths = np.add.reduceat(known, np.cumsum(lengths) - lengths, dtype=int)
            scores = class_scores(*true_and_matched(prediction, truth), lengths)
        scores["states"] = len(np.setdiff1d(prediction["state"], [NO_STATE]))
        if "confidence" in prediction:
            scores["confidence"] = float(np.mean(np.nan_to_num(prediction["confidence"])))
        denoised = "x_denoised" in prediction
        return scores | (DenoisingEvaluator().score(prediction, truth) if denoised else {})

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        plots = self._label_plots(predictions, truth) if _labelled(truth).any() else {}
        denoised = {name: p for name, p in predictions.items() if "x_denoised" in p}
        return plots | (DenoisingEvaluator().plots(denoised, truth) if denoised else {})

    def _label_plots(
        self, predictions: Mapping[str, Prediction], truth: list[Tracks]
    ) -> dict[str, Plot]:
        each = {name: true_and_matched(p, truth)[1] for name, p in predictions.items()}
        true, classes = true_and_matched(next(iter(predictions.values())), truth)
        plots = {"confusion": confusion_of(true, classes, str, "class")}
        shown = max(truth[0].lengths[0], min(2000, len(true)))
        plots["labels"] = Plot(
            f"The class of the test set's first {shown} points. White, like class {NO_STATE} in "
            "the confusion matrix, stands for no state or a spare one.",
            partial(_draw_labels, {k: v[:shown] for k, v in ({"truth": true} | each).items()}),
        )
        return plots


def _true_labels(truth: list[Tracks]) -> np.ndarray:
    each = [part.channels.get("label", np.full(len(part.frames), np.nan)) for part in truth]
    return np.concatenate(each).astype(float)


def _labelled(truth: list[Tracks]) -> np.ndarray:
    return ~np.isnan(_true_labels(truth))


def true_and_matched(prediction: Prediction, truth: list[Tracks]) -> tuple[np.ndarray, np.ndarray]:
    """The true class of each labelled point, and the class that its state stands for."""
    known = _labelled(truth)
    true = _true_labels(truth)[known].astype(int)
    return true, matched(true, column(prediction, "state", "model")[known].astype(int))


def _draw_labels(rows: Mapping[str, np.ndarray], ax: Axes) -> None:
    classes = np.unique(rows["truth"])
    colours = ListedColormap(["white", *(f"C{c}" for c in range(classes[-1] + 1))])
    limits = {"vmin": -1.5, "vmax": classes[-1] + 0.5}
    ax.imshow(np.array([*rows.values()]), colours, aspect="auto", interpolation="nearest", **limits)
    ax.set_yticks(range(len(rows)), list(rows), parse_math=False)
    ax.set(xlabel="point")
    handles = [Patch(color=f"C{c}", label=f"class {c}") for c in classes]
    ax.legend(handles=handles, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1))
