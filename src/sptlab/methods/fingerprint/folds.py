"""Folds that hold out whole movies, and the chance level of a score by permutation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from sptlab.evaluation.metrics import confusions, macro_f1
from sptlab.parallel import progress

FOLDS = 5
MIXED = -1  # in place of the label of a movie that has several
SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Split:
    labels: np.ndarray  # from 0 up
    folds: np.ndarray
    movies: np.ndarray | None  # from 0 up; None where single tracks are held out

    @classmethod
    def of(cls, labels: np.ndarray, movies: np.ndarray, rng: np.random.Generator) -> Self:
        """By movie if each class is in several, and otherwise by track."""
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
        movies = (
            None if self.movies is None else np.unique(self.movies[keep], return_inverse=True)[1]
        )
        return type(self)(self.labels[keep], self.folds[keep], movies)

    def by_track(self) -> Self:
        """The same folds, with labels that are permuted track by track."""
        return replace(self, movies=None)

    def permuted(self, count: int, rng: np.random.Generator) -> Iterator[Self]:
        """Up to `count` other labellings. Tracks of one movie are not independent, so a movie
        with one label gets a new one as a whole; few movies then have few other labellings."""
        if self.movies is None:
            for _ in progress(range(count), "permutations"):
                yield replace(self, labels=self._shuffled_within(self.folds, rng))
            return
        kinds = _kinds(_holdings(self.labels, self.movies))
        pure, seen = kinds != MIXED, {pd.factorize(kinds)[0].tobytes()}
        for _ in range(20 * count if pure.all() else count):
            kinds[pure] = rng.permutation(kinds[pure])
            labels, key = kinds[self.movies], pd.factorize(kinds)[0].tobytes()
            if not pure.all():
                labels = np.where(labels == MIXED, self._shuffled_within(self.movies, rng), labels)
            elif key in seen:
                continue
            elif len(seen) > count:
                return
            seen.add(key)
            yield self._by_movie(labels, self.movies)

    def _shuffled_within(self, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        labels = self.labels.copy()
        for group in range(groups.max() + 1):
            rows = np.flatnonzero(groups == group)
            labels[rows] = rng.permutation(labels[rows])
        return labels

    def nearest_mean_f1(self, values: np.ndarray) -> float:
        """The cross-validated score of giving each track the class whose mean is nearest."""
        rows, classes, folds = len(values), self.labels.max() + 1, self.folds.max() + 1
        cells = self.folds * classes + self.labels
        member = csr_array((np.ones(rows), cells, np.arange(rows + 1)), (rows, folds * classes))
        sums = (member.T @ values).reshape(folds, classes, -1)
        counts = np.bincount(cells, minlength=folds * classes).reshape(folds, classes, 1)
        means = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts).clip(1)
        closeness = (values @ means.reshape(folds * classes, -1).T).reshape(rows, folds, classes)
        closeness = (
            closeness[np.arange(rows), self.folds] - np.sum(means**2, axis=2)[self.folds] / 2
        )
        return macro_f1(confusions(self.labels, closeness.argmax(axis=1), 0 * cells, classes)[0])


def _holdings(labels: np.ndarray, movies: np.ndarray) -> np.ndarray:
    """Whether each movie holds each class."""
    holds = np.zeros((movies.max() + 1, labels.max() + 1), bool)
    holds[movies, labels] = True
    return holds


def _kinds(holds: np.ndarray) -> np.ndarray:
    return np.where(holds.sum(axis=1) == 1, holds.argmax(axis=1), MIXED)


@dataclass(frozen=True)
class Permutation:
    """A permutation test of F1. Its classifier is a linear discriminant, which has a closed form:
    the nearest class mean, after a whitening that sees no label."""

    score: float
    null: np.ndarray

    @classmethod
    def test(cls, values: np.ndarray, split: Split, count: int, rng: np.random.Generator) -> Self:
        values = values - values.mean(axis=0)
        variances, axes = np.linalg.eigh(values.T @ values / len(values))
        floor = (0.01 + values.shape[1] / len(values)) * variances.mean() or 1.0
        white = values @ (axes / np.sqrt(variances + floor))
        null = [other.nearest_mean_f1(white) for other in split.permuted(count, rng)]
        return cls(split.nearest_mean_f1(white), np.array(null))

    @property
    def chance(self) -> float:
        return float(self.null.mean())

    @property
    def p_value(self) -> float:
        return float(1 + np.sum(self.null >= self.score - 1e-12)) / (1 + len(self.null))

    @property
    def least_p_value(self) -> float:
        return 1 / (1 + len(self.null))
