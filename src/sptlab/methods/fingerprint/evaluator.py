"""Scores over the folds of a cross-validation, and the figures of a fingerprint."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from sptlab.evaluation.base import Evaluator, Need, column, per_track
from sptlab.evaluation.metrics import confusions, macro_f1
from sptlab.methods.fingerprint import plots as figures
from sptlab.methods.fingerprint.model import Discriminant
from sptlab.nn.base import Prediction
from sptlab.report.confusion import confusion, shares
from sptlab.report.figures import Plot
from sptlab.simulate.batch import Per, Target
from sptlab.tracks import Tracks

SCALED = "scaled_"  # before the name of a standardised feature


class CrossValidationEvaluator(Evaluator):
    """Scores macro F1, accuracy and recall over the folds of a cross-validation.

    Each part of the truth is a fold. A prediction may hold each track's features too.
    """

    shrinkage: float = Field(ge=0, le=1)  # of the discriminant in the figures
    names: list[str]  # of the labels 0, 1, ... in the figures

    @property
    def needs(self) -> list[Need]:
        return [Need("label", "label")]

    def for_task(self, outputs: Mapping[str, Per], truth: Mapping[str, Target]) -> Self:
        classes = truth["label"].classes if "label" in truth else None
        return self.model_copy(update={"names": self.names or list(classes or ())})

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        counts = self._counts(prediction, truth)
        each, total = [macro_f1(fold) for fold in counts], counts.sum(axis=0)
        scores = {"f1": float(np.mean(each)), "accuracy": float(np.trace(total) / total.sum())}
        if len(each) > 1:
            scores["f1_sd"] = float(np.std(each, ddof=1))
        recall = np.diag(shares(counts)[0])
        return scores | {f"recall_{k}": float(recall[k]) for k in np.flatnonzero(total.sum(axis=1))}

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        prediction, labels = next(iter(predictions.values())), per_track(truth, "label").astype(int)
        counts = self._counts(prediction, truth)
        names = [*self.names, *map(str, range(len(self.names), counts.shape[1]))][: counts.shape[1]]
        plots = {"confusion": confusion(counts, names, "label")}
        scaled = pd.DataFrame(
            {k.removeprefix(SCALED): v for k, v in prediction.items() if k.startswith(SCALED)}
        )
        if len(scaled) and np.ptp(labels):
            lda = Discriminant.of(scaled, labels, self.shrinkage)
            plots |= figures.class_differences(pd.DataFrame(prediction), scaled, labels, names, lda)
        return plots

    def _counts(self, prediction: Prediction, truth: list[Tracks]) -> np.ndarray:
        true = per_track(truth, "label").astype(int)
        predicted = column(prediction, "label", "model").astype(int)
        folds = np.repeat(np.arange(len(truth)), [len(part) for part in truth])
        return confusions(true, predicted, folds, max(true.max(), predicted.max()) + 1)
