"""The verdict on whether conditions move differently, from permutation tests of a classifier."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
import pandas as pd

from sptlab.analysis.conditions import Conditions
from sptlab.errors import SptlabError
from sptlab.evaluation.metrics import confusions, macro_f1
from sptlab.methods.fingerprint.features import track_features
from sptlab.methods.fingerprint.matching import equalize_errors, equalize_lengths
from sptlab.methods.fingerprint.model import Fingerprint, FingerprintHeader
from sptlab.methods.fingerprint.permutation import FoldSplit, PermutationTest, length_deciles
from sptlab.methods.fingerprint.settings import Settings
from sptlab.methods.fingerprint.states import MeasuredTracks
from sptlab.parallel import progress

SIGNIFICANT = 0.05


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
