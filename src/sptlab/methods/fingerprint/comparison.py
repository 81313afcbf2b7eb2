"""Cross-validation over whole movies, and the permutation test of whether conditions differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from sptlab.errors import SptlabError
from sptlab.evaluation.metrics import confusions, macro_f1
from sptlab.methods.fingerprint.model import Fingerprint, FingerprintHeader
from sptlab.methods.fingerprint.settings import Settings
from sptlab.methods.fingerprint.states import MeasuredTracks, StepStates
from sptlab.parallel import in_threads, progress
from sptlab.stats.msd import spans
from sptlab.stats.ragged import rank_within
from sptlab.tracks import Tracks

FOLDS = 5
MIXED = -1  # in place of the label of a movie that has several
SIGNIFICANT = 0.05
LENGTH_BINS = 10
UNLIKE_GAPS = 0.01  # between the conditions' shares of missing frames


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
        values = values - values.mean(axis=0)
        variances, axes = np.linalg.eigh(values.T @ values / len(values))
        floor = (0.01 + values.shape[1] / len(values)) * variances.mean() or 1.0
        white = values @ (axes / np.sqrt(variances + floor))
        null = [other.nearest_mean_f1(white) for other in split.permuted(count, rng)]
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


def equalize_lengths(tracks: Tracks, labels: np.ndarray, rng: np.random.Generator) -> Tracks:
    """Cut so that every condition has the same distribution of lengths, with the least loss.

    Each track has a partner in each condition, at the same quantile of length, and keeps as many
    points as the shortest. Where the conditions differ in gaps, it gets its partners' gaps too.
    """
    lengths, frames = tracks.lengths, spans(tracks) + 1
    gapped = np.ptp(np.bincount(labels, lengths) / np.bincount(labels, frames)) > UNLIKE_GAPS
    size = (frames if gapped else lengths) + rng.random(len(lengths))
    ranks = pd.Series(size).groupby(labels).rank().to_numpy()
    quantile, order = (ranks - 0.5) / np.bincount(labels)[labels], np.argsort(size)
    place = rank_within(lengths)
    if gapped:
        place = tracks.frames - np.repeat(tracks.frames[tracks.offsets[:-1]], lengths)
    stride, points = place.max() + 1, np.ones(len(place), bool)
    present = tracks.owner * stride + place  # in order
    for label in np.unique(labels):
        own = order[labels[order] == label]
        wanted = own[(quantile * len(own)).astype(int)][tracks.owner] * stride + place
        points &= present[np.searchsorted(present, wanted).clip(max=len(place) - 1)] == wanted
    if points.all():
        return tracks
    return replace(
        tracks,
        positions=tracks.positions[points],
        frames=tracks.frames[points],
        offsets=np.append(0, np.cumsum(points)[tracks.offsets[1:] - 1]),
    )


@dataclass(frozen=True)
class ClassComparison:
    split: FoldSplit
    probability: np.ndarray  # (tracks, classes), each from the model that had not seen its fold
    whole: PermutationTest
    length: PermutationTest  # on the length alone
    motion: PermutationTest  # on tracks that are cut to the same lengths in each condition
    cut: pd.DataFrame  # the features of those tracks
    cut_labels: np.ndarray
    cut_f1: float
    verdict: str  # on the motion: "different", "unproven" or "none"

    @classmethod
    def of(
        cls,
        model: Fingerprint,
        measured: MeasuredTracks,
        features: pd.DataFrame,
        labels: np.ndarray,
        settings: Settings,
    ) -> Self:
        """`model` was fitted to all the tracks. Only its parts that saw no label are used."""
        rng, count = np.random.default_rng(settings.seed), settings.permutations
        header, tracks = model.header, measured.tracks
        split = FoldSplit.of(labels, tracks.source, rng)
        probability = cut_probability = _held_out(header, measured, split)

        values, cut, cut_split = model.scaled(features).to_numpy(), features, split
        whole = motion = PermutationTest.test(values, split, count, rng)
        length = PermutationTest.test(length_deciles(tracks.lengths), split.by_track(), count, rng)
        if (shortened := equalize_lengths(tracks, labels, rng)) is not tracks:
            again, kept = MeasuredTracks.of(shortened)
            if (
                pd.Series(split.folds[kept]).groupby(labels[kept]).nunique().gt(1).sum()
                <= labels.max()
            ):
                raise SptlabError(
                    "Too few tracks are left once the conditions have the same lengths and gaps. "
                    "Give more tracks, or compare fewer conditions at a time."
                )
            cut, cut_split = model.features(again), split.select(kept)
            cut_probability = _held_out(header, again, cut_split)
            values = header.recipe.scaled(cut).to_numpy()
            motion = PermutationTest.test(values, cut_split, count, rng)

        verdict = "none"
        if motion.p_value <= SIGNIFICANT:
            verdict = "unproven" if _one_movie(split, tracks.source) else "different"
        elif motion.least_p_value > SIGNIFICANT and motion.p_value <= 1 / 3:
            by_track = PermutationTest.test(values, cut_split.by_track(), count, rng)
            verdict = "unproven" if by_track.p_value <= SIGNIFICANT else "none"
        cut_f1 = macro_f1(_counts(cut_split, cut_probability).sum(axis=0))
        return cls(
            split, probability, whole, length, motion, cut, cut_split.labels, cut_f1, verdict
        )

    @property
    def counts(self) -> np.ndarray:
        return _counts(self.split, self.probability)

    @property
    def length_separates(self) -> bool:
        return self.length.p_value <= 0.01 and self.length.score > self.length.chance + 0.02


def _held_out(header: FingerprintHeader, measured: MeasuredTracks, split: FoldSplit) -> np.ndarray:
    """The states, the scaling and the classifier are all fitted without the fold they predict."""
    probability, folds = np.empty((len(measured), len(header.classes))), np.unique(split.folds)

    def without(fold: int) -> tuple[MeasuredTracks, StepStates | None]:
        rest = measured.select(split.folds != fold)
        return rest, StepStates.fit(rest.steps) if header.recipe.hmm else None

    each = zip(progress(folds, "folds"), in_threads(without, folds), strict=True)
    for fold, (rest, states) in each:
        out = split.folds == fold
        labels = split.labels[~out]
        model = Fingerprint.fit(header.recipe, rest, labels, header.classes, header.seed, states)
        probability[out] = model.probability(model.features(measured.select(out)))
    return probability


def _counts(split: FoldSplit, probability: np.ndarray) -> np.ndarray:
    return confusions(split.labels, probability.argmax(axis=1), split.folds, probability.shape[1])


def _one_movie(split: FoldSplit, movies: np.ndarray) -> bool:
    """Whether tracks were held out of a movie that stands for a condition by itself."""
    return split.movies is None and pd.Series(split.labels).groupby(movies).nunique().min() == 1
