"""Options of the fingerprint, and the tracks that it can use."""

from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from sptlab.analysis.survey import CommonSettings, step_counts, unmoving
from sptlab.tracks import Tracks

MOST_CLASSES = 20


class Settings(CommonSettings):
    """Whether conditions move differently, and in what; without conditions, clusters of tracks."""

    compares_files: ClassVar[bool] = True

    seed: NonNegativeInt = 0
    """Seed of the folds, the permutations and the clustering."""

    conditions: Literal["auto", "label", "paths", "none"] = "auto"
    """What names a track's condition; by default the label column, or else each path."""

    min_points: int = Field(default=10, ge=8)
    """Shorter tracks are skipped."""

    recipe: Literal["default", "paper"] = "default"
    """`paper` uses the 17 published features alone, without logarithms or shrinkage."""

    permutations: int = Field(default=199, ge=99, le=100_000)
    """Other labellings that give the chance level."""

    clusters: int | None = Field(default=None, ge=1, le=MOST_CLASSES)
    """Without conditions: the number of clusters; by default as many as are clear."""

    weights: Path | None = None
    """An earlier fingerprint, which classifies these tracks. Nothing is fitted."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.weights and (self.clusters or self.recipe != "default"):
            raise ValueError("clusters= and recipe= apply to fitting, and weights= fits nothing.")
        return self

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        return {
            f"too short: fewer than {self.min_points} points": tracks.lengths < self.min_points,
            "too many gaps: no three steps in a row": step_counts(tracks, 3) == 0,
        } | unmoving(tracks)
