"""Cross-validation over whole movies, and the permutation test of whether conditions differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
import pandas as pd

from sptlab.analysis.conditions import Conditions
from sptlab.errors import SptlabError
from sptlab.evaluation.metrics import confusions, macro_f1
from sptlab.kernels import kernel
from sptlab.methods.fingerprint.features import track_features
from sptlab.methods.fingerprint.model import Fingerprint, FingerprintHeader
from sptlab.methods.fingerprint.settings import Settings
from sptlab.methods.fingerprint.states import MeasuredTracks
from sptlab.parallel import in_threads, progress
from sptlab.stats.msd import spans
from sptlab.stats.ragged import blocks_of, rank_within
from sptlab.tracks import Tracks

MATCHING_ROUNDS = 3  # of the errors; tests/benchmarks/bench_conditions.py has the false alarms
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


def equalize_errors(tracks: Tracks, groups: np.ndarray, rng: np.random.Generator) -> Tracks:
    """Add noise until the tracks of every group have the localisation errors of the worst group.

    An error σ lowers the covariance of successive steps by σ² and leaves that of all others alone,
    whatever the motion. So that covariance is made equal, which also offsets unequal motion blur.
    Dim particles have larger errors than bright ones, so it is matched quantile by quantile. The
    noise that is added scatters too, which further rounds even out.
    """
    noisy, levels = replace(tracks, positions=tracks.positions.copy()), np.linspace(0, 1, 101)
    for _ in range(MATCHING_ROUNDS):
        each = [_step_covariance(noisy[rows]) for rows in blocks_of(noisy)]
        covariance = pd.Series(np.concatenate(each)).dropna()
        by_group = covariance.groupby(groups[covariance.index])
        each = [np.quantile(own, levels, method="hazen") for _, own in by_group]
        worst = np.quantile(each, 0.05, 0, method="lower")  # of many groups, not the most extreme
        target = np.interp((by_group.rank() - 0.5) / by_group.transform("size"), levels, worst)
        added = (covariance - target).clip(lower=0).reindex(range(len(tracks)), fill_value=0)
        noise = rng.normal(size=tracks.positions.shape)
        noise *= np.repeat(np.sqrt(added.to_numpy()), tracks.lengths)[:, None]
        noisy.positions[:] += noise
    return noisy


def _step_covariance(tracks: Tracks) -> np.ndarray:
    """The mean product of each track's successive steps, per axis. It is NaN if there are none."""
    steps, ends = np.diff(tracks.positions, axis=0), np.flatnonzero(tracks.run_length > 1)
    products = pd.Series(np.mean(steps[ends - 1] * steps[ends - 2], axis=1))
    return products.groupby(tracks.owner[ends]).mean().reindex(range(len(tracks))).to_numpy()


class Verdict(StrEnum):
    """Whether the conditions move differently."""

    DIFFERENT = "different"
    UNPROVEN = "unproven"  # there are too few movies to tell
    NONE = "none"


@dataclass(frozen=True)
class ClassComparison:
    """How well conditions are told apart, as recorded and at equal track length and error."""

    split: FoldSplit
    unit: str  # what `split.movies` are
    ungrouped: bool  # whether nothing says which tracks share a movie or a cell
    probability: np.ndarray  # (tracks, classes), each from the model that had not seen its fold
    whole: PermutationTest
    length: PermutationTest  # on the length alone
    motion: PermutationTest  # on tracks that are cut to the same lengths in each condition
    equal_error: PermutationTest  # on those, with the same localisation error too
    movies_differ: bool  # whether that holds track by track, where the movies are too few
    cut: pd.DataFrame  # the features of the cut tracks
    cut_noisy: pd.DataFrame  # and those at equal error
    cut_labels: np.ndarray
    cut_f1: float

    @classmethod
    def of(
        cls,
        model: Fingerprint,
        measured: MeasuredTracks,
        features: pd.DataFrame,
        conditions: Conditions,
        settings: Settings,
    ) -> Self:
        """Run the tests. `model` saw all tracks, so only its parts that saw no label are used."""
        rng, count = np.random.default_rng(settings.seed), settings.permutations
        header, tracks, labels = model.header, measured.tracks, conditions.labels

        def test(features: pd.DataFrame, split: FoldSplit) -> PermutationTest:
            return PermutationTest.test(
                header.recipe.scaled(features).to_numpy(), split, count, rng
            )

        split = FoldSplit.of(labels, conditions.units, rng)
        probability = cut_probability = _held_out(header, measured, split)
        whole = motion = test(features, split)
        length = PermutationTest.test(length_deciles(tracks.lengths), split.by_track(), count, rng)

        cut, cut_features, cut_split, kept = measured, features, split, np.ones(len(labels), bool)
        if (shortened := equalize_lengths(tracks, labels, rng)) is not tracks:
            cut, kept = MeasuredTracks.of(shortened)
            _require_two_folds(split, kept)
            cut_features, cut_split = model.features(cut), split.select(kept)
            cut_probability = _held_out(header, cut, cut_split)
            motion = test(cut_features, cut_split)

        groups = (conditions.movies * (labels.max() + 1) + labels)[kept]
        noisy = equalize_errors(cut.tracks, groups, rng)
        noisy_features = model.features(MeasuredTracks(noisy, track_features(noisy)))
        equal_error = test(noisy_features, cut_split)
        movies_differ = (
            motion.least_p_value > SIGNIFICANT
            and max(motion.p_value, equal_error.p_value) <= 1 / 3
            and test(noisy_features, cut_split.by_track()).p_value <= SIGNIFICANT
        )
        return cls(
            split=split,
            unit=conditions.unit,
            ungrouped=not np.ptp(conditions.movies),
            probability=probability,
            whole=whole,
            length=length,
            motion=motion,
            equal_error=equal_error,
            movies_differ=movies_differ,
            cut=cut_features,
            cut_noisy=noisy_features,
            cut_labels=cut_split.labels,
            cut_f1=macro_f1(_counts(cut_split, cut_probability).sum(axis=0)),
        )

    @property
    def significant(self) -> bool:
        """Whether a difference is left at equal length, both as recorded and at equal error."""
        return max(self.motion.p_value, self.equal_error.p_value) <= SIGNIFICANT

    @property
    def verdict(self) -> Verdict:
        """Only a test over movies or replicates can show that conditions differ."""
        if self.significant and self.split.movies is not None:
            return Verdict.DIFFERENT
        unproven = self.significant or self.movies_differ or self.ungrouped
        return Verdict.UNPROVEN if unproven else Verdict.NONE

    @property
    def held_out(self) -> str:
        """What the folds hold out: "track", "movie" or "replicate"."""
        return "track" if self.split.movies is None else self.unit

    @property
    def counts(self) -> np.ndarray:
        """The confusion counts of the whole tracks, (folds, true, predicted)."""
        return _counts(self.split, self.probability)

    @property
    def length_separates(self) -> bool:
        """Whether track length alone tells the conditions apart."""
        return self.length.p_value <= 0.01 and self.length.score > self.length.chance + 0.02


def _held_out(header: FingerprintHeader, measured: MeasuredTracks, split: FoldSplit) -> np.ndarray:
    """The states, the scaling and the classifier are all fitted without the fold they predict."""
    probability, folds = np.empty((len(measured), len(header.classes))), np.unique(split.folds)

    for fold in progress(folds, "folds"):
        out = split.folds == fold
        rest, labels = measured.select(~out), split.labels[~out]
        model = Fingerprint.fit(header.recipe, rest, labels, header.classes, header.seed)
        probability[out] = model.probability(model.features(measured.select(out)))
    return probability


def _counts(split: FoldSplit, probability: np.ndarray) -> np.ndarray:
    return confusions(split.labels, probability.argmax(axis=1), split.folds, probability.shape[1])


def _require_two_folds(split: FoldSplit, kept: np.ndarray) -> None:
    folds = pd.Series(split.folds[kept]).groupby(split.labels[kept]).nunique()
    if folds.gt(1).sum() <= split.labels.max():
        raise SptlabError(
            "Too few tracks are left once the conditions have the same lengths and gaps. "
            "Give more tracks, or compare fewer conditions at a time."
        )
