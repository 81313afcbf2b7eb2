"""The linear discriminant of some classes, and the features that weigh most in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import eigh


@dataclass(frozen=True)
class Discriminant:
    weights: pd.Series  # a unit vector over the standardised features, largest size first
    projection: np.ndarray  # of each track, in standard deviations within a class

    @classmethod
    def of(cls, scaled: pd.DataFrame, labels: np.ndarray, shrinkage: float) -> Self:
        """Every class counts alike, and the first one lies below the last.

        Without `shrinkage`, features that are near copies take large weights that cancel.
        """
        x = scaled.to_numpy()
        classes = [x[labels == label] for label in np.unique(labels)]
        means = np.array([rows.mean(axis=0) for rows in classes])
        within = np.mean([np.atleast_2d(np.cov(rows.T, bias=True)) for rows in classes], axis=0)
        softened = (1 - shrinkage) * within + max(shrinkage, 1e-8) * np.eye(len(within))
        axis = eigh(np.atleast_2d(np.cov(means.T)), softened)[1][:, -1]
        axis /= np.linalg.norm(axis) * (-1 if (means[-1] - means[0]) @ axis < 0 else 1)
        weights = pd.Series(axis, scaled.columns)
        order = weights.abs().sort_values(ascending=False, kind="stable").index
        spread = np.sqrt(max(axis @ within @ axis, 1e-8))
        return cls(weights[order], (x - means.mean(axis=0)) @ axis / spread)

    def threshold(self, labels: np.ndarray) -> float:
        """Between two classes, the cut with the largest sum of sensitivity and specificity."""
        order = np.argsort(self.projection)
        values, first = self.projection[order], labels[order] == labels.min()
        gain = np.cumsum(first) / first.sum() - np.cumsum(~first) / np.sum(~first)
        best = np.where(np.diff(values) > 0, gain[:-1], -np.inf).argmax()
        return float(values[best : best + 2].mean())
