"""Cross-validation over whole movies, and the permutation test of its score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from sptlab.evaluation.metrics import macro_f1
from sptlab.kernels import kernel
from sptlab.parallel import in_threads, progress

FOLDS = 5
MIXED = -1  # in place of the label of a movie that has several
LENGTH_BINS = 10


@dataclass(frozen=True)
class FoldSplit:
    """The class, cross-validation fold and movie of each track."""

    labels: np.ndarray  # from 0 up
    folds: np.ndarray
    movies: np.ndarray | None  # from 0 up; None where single tracks are held out

    @classmethod
    def of(cls, labels: np.ndarray, movies: np.ndarray, rng: np.random.Generator) -> Self:
        """Split by movie if each class is in several movies, and otherwise by track."""
        movies = np.unique(movies, return_inverse=True)[1]
        if pd.Series(movies).groupby(labels).nunique().min() > 1:
            return cls._by_movie(labels, rng.permutation(movies.max() + 1)[movies])
        order, folds = np.lexsort((rng.random(len(labels)), labels)), np.empty_like(labels)
        folds[order] = np.arange(len(labels)) % FOLDS
        return cls(labels, folds, None)

    @classmethod
    def _by_movie(cls, labels: np.ndarray, movies: np.ndarray) -> Self:
        holds = _holdings(labels, movies)
        kinds, count = _kinds(holds), min(FOLDS, holds.sum(axis=0).min())
        folds = np.empty(len(kinds), np.int64)
        for kind in np.unique(kinds):
            folds[kinds == kind] = np.arange(np.sum(kinds == kind)) % count
        if any(np.ptp(folds[holding]) == 0 for holding in holds.T):
            folds = np.arange(len(kinds))  # else a class would be missing from a training set
        return cls(labels, folds[movies], movies)

    def select(self, keep: np.ndarray) -> Self:
        """The split of the tracks where `keep` holds."""
        movies = (
            None if self.movies is None else np.unique(self.movies[keep], return_inverse=True)[1]
        )
        return type(self)(self.labels[keep], self.folds[keep], movies)

    def by_track(self) -> Self:
        """The same folds, with labels that are permuted track by track."""
        return replace(self, movies=None)

    def by_group(self) -> Self:
        """The split in which the tracks of each class in a movie count as a movie of their own."""
        if self.movies is None or MIXED not in _kinds(_holdings(self.labels, self.movies)):
            return self
        groups = np.unique(self.movies * (self.labels.max() + 1) + self.labels, return_inverse=True)
        return self._by_movie(self.labels, groups[1])

    def permuted(self, count: int, rng: np.random.Generator) -> Iterator[Self]:
        """Generate up to `count` other labellings of a split in which each movie has one label.

        Tracks of one movie are not independent, so a movie gets a new label as a whole. Few movies
        then have few other labellings.
        """
        if self.movies is None:
            folds = [np.flatnonzero(self.folds == fold) for fold in range(self.folds.max() + 1)]
            for _ in progress(range(count), "permutations"):
                yield replace(self, labels=self._shuffled_within(folds, rng))
            return
        kinds = _kinds(_holdings(self.labels, self.movies))
        seen = {pd.factorize(kinds)[0].tobytes()}
        for _ in range(20 * count):
            kinds = rng.permutation(kinds)
            if (key := pd.factorize(kinds)[0].tobytes()) not in seen and len(seen) <= count:
                seen.add(key)
                yield self._by_movie(kinds[self.movies], self.movies)

    def _shuffled_within(self, groups: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        labels = self.labels.copy()
        for rows in groups:
            labels[rows] = rng.permutation(labels[rows])
        return labels

    def nearest_mean_f1(self, values: np.ndarray) -> float:
        """The cross-validated score of giving each track the class whose mean is nearest."""
        classes, folds = self.labels.max() + 1, self.folds.max() + 1
        cells, sums = (
            self.folds * classes + self.labels,
            np.zeros((folds * classes, values.shape[1])),
        )
        _add_by_cell(values, cells, sums)
        sums = sums.reshape(folds, classes, -1)
        counts = np.bincount(cells, minlength=folds * classes).reshape(folds, classes, 1)
        means = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts).clip(1)
        confusion = np.zeros((classes, classes))
        _count_nearest(values, means, self.folds, self.labels, confusion)
        return macro_f1(confusion)


@kernel
def _add_by_cell(values: np.ndarray, cells: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(values)):
        cell = cells[row]
        for feature in range(values.shape[1]):
            sums[cell, feature] += values[row, feature]


@kernel(fastmath={"reassoc", "contract"})
def _count_nearest(
    values: np.ndarray,
    means: np.ndarray,
    folds: np.ndarray,
    labels: np.ndarray,
    confusion: np.ndarray,
) -> None:
    """Count each track under its label, and under the class whose mean for its fold is nearest."""
    for row in range(len(values)):
        fold, nearest, least = folds[row], 0, np.inf
        for other in range(means.shape[1]):
            square = 0.0
            for feature in range(values.shape[1]):
                difference = values[row, feature] - means[fold, other, feature]
                square += difference * difference
            nearest, least = other if square < least else nearest, min(square, least)
        confusion[labels[row], nearest] += 1


def _holdings(labels: np.ndarray, movies: np.ndarray) -> np.ndarray:
    """Whether each movie holds each class."""
    holds = np.zeros((movies.max() + 1, labels.max() + 1), bool)
    holds[movies, labels] = True
    return holds


def _kinds(holds: np.ndarray) -> np.ndarray:
    return np.where(holds.sum(axis=1) == 1, holds.argmax(axis=1), MIXED)


@dataclass(frozen=True)
class PermutationTest:
    """A permutation test of F1. Its classifier is a linear discriminant, which has a closed form:
    the nearest class mean, after a whitening that sees no label."""

    score: float
    null: np.ndarray

    @classmethod
    def test(
        cls, values: np.ndarray, split: FoldSplit, count: int, rng: np.random.Generator
    ) -> Self:
        """Score the true labels and up to `count` permuted ones, on `values` (tracks, features)."""
        values, split = values - values.mean(axis=0), split.by_group()
        variances, axes = np.linalg.eigh(values.T @ values / len(values))
        floor = (0.01 + values.shape[1] / len(values)) * variances.mean() or 1.0
        white = values @ (axes / np.sqrt(variances + floor))
        null = list(
            in_threads(lambda other: other.nearest_mean_f1(white), split.permuted(count, rng))
        )
        return cls(split.nearest_mean_f1(white), np.array(null))

    @property
    def chance(self) -> float:
        """The mean F1 of the permuted labels."""
        return float(self.null.mean())

    @property
    def p_value(self) -> float:
        """The share of the labellings, the true one included, that score at least as well."""
        return float(1 + np.sum(self.null >= self.score - 1e-12)) / (1 + len(self.null))

    @property
    def least_p_value(self) -> float:
        """The smallest p-value that so many labellings allow."""
        return 1 / (1 + len(self.null))


def length_deciles(lengths: np.ndarray) -> np.ndarray:
    """One-hot encode the decile of each track's length, (tracks, deciles)."""
    ranks = pd.Series(lengths).rank(pct=True).to_numpy()
    bins = np.unique(
        np.minimum(ranks * LENGTH_BINS, LENGTH_BINS - 1).astype(int), return_inverse=True
    )[1]
    return np.eye(bins.max() + 1)[bins]
