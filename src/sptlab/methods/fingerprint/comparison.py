"""How well conditions are told apart, against chance and with track length set aside."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.evaluation.metrics import confusions, macro_f1
from sptlab.methods.fingerprint.folds import SIGNIFICANT, Permutation, Split
from sptlab.methods.fingerprint.lengths import binned, equalised
from sptlab.methods.fingerprint.measured import Measured
from sptlab.methods.fingerprint.model import Fingerprint, Header
from sptlab.methods.fingerprint.settings import Settings
from sptlab.methods.fingerprint.states import StepStates
from sptlab.parallel import in_threads, progress


@dataclass(frozen=True)
class Comparison:
    split: Split
    probability: np.ndarray  # (tracks, classes), each from the model that had not seen its fold
    whole: Permutation
    length: Permutation  # on the length alone
    motion: Permutation  # on tracks that are cut to the same lengths in each condition
    cut: pd.DataFrame  # the features of those tracks
    cut_labels: np.ndarray
    cut_f1: float
    verdict: str  # on the motion: "different", "unproven" or "none"

    @classmethod
    def of(
        cls,
        model: Fingerprint,
        measured: Measured,
        features: pd.DataFrame,
        labels: np.ndarray,
        settings: Settings,
    ) -> Self:
        """`model` was fitted to all the tracks. Only its parts that saw no label are used."""
        rng, count = np.random.default_rng(settings.seed), settings.permutations
        header, tracks = model.header, measured.tracks
        split = Split.of(labels, tracks.source, rng)
        probability = cut_probability = _held_out(header, measured, split)

        values, cut, cut_split = model.scaled(features).to_numpy(), features, split
        whole = motion = Permutation.test(values, split, count, rng)
        length = Permutation.test(binned(tracks.lengths), split.by_track(), count, rng)
        if (shortened := equalised(tracks, labels, rng)) is not tracks:
            again, kept = Measured.of(shortened)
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
            motion = Permutation.test(values, cut_split, count, rng)

        verdict = "none"
        if motion.p_value <= SIGNIFICANT:
            verdict = "unproven" if _one_movie(split, tracks.source) else "different"
        elif motion.least_p_value > SIGNIFICANT and motion.p_value <= 1 / 3:
            by_track = Permutation.test(values, cut_split.by_track(), count, rng)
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


def _held_out(header: Header, measured: Measured, split: Split) -> np.ndarray:
    """The states, the scaling and the classifier are all fitted without the fold they predict."""
    probability, folds = np.empty((len(measured), len(header.classes))), np.unique(split.folds)

    def without(fold: int) -> tuple[Measured, StepStates | None]:
        rest = measured.select(split.folds != fold)
        return rest, StepStates.fit(rest.steps) if header.recipe.hmm else None

    each = zip(progress(folds, "folds"), in_threads(without, folds), strict=True)
    for fold, (rest, states) in each:
        out = split.folds == fold
        labels = split.labels[~out]
        model = Fingerprint.fit(header.recipe, rest, labels, header.classes, header.seed, states)
        probability[out] = model.probability(model.features(measured.select(out)))
    return probability


def _counts(split: Split, probability: np.ndarray) -> np.ndarray:
    return confusions(split.labels, probability.argmax(axis=1), split.folds, probability.shape[1])


def _one_movie(split: Split, movies: np.ndarray) -> bool:
    """Whether tracks were held out of a movie that stands for a condition by itself."""
    return split.movies is None and pd.Series(split.labels).groupby(movies).nunique().min() == 1
