"""Tracks with what can be measured on each alone, so that folds need not repeat it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from sptlab.methods.fingerprint.features import track_features
from sptlab.methods.fingerprint.states import StepStates, step_lengths
from sptlab.tracks import Tracks


@dataclass(frozen=True)
class Measured:
    tracks: Tracks
    own: pd.DataFrame

    @classmethod
    def of(cls, tracks: Tracks) -> tuple[Self, np.ndarray]:
        """The tracks that have features, and the mask that picks them."""
        own = track_features(tracks)
        usable = own["N"].notna().to_numpy()
        return cls(replace(tracks, channels={}), own).select(usable), usable

    def __len__(self) -> int:
        return len(self.own)

    def select(self, keep: np.ndarray) -> Self:
        if keep.all():
            return self
        return type(self)(self.tracks.select(keep), self.own[keep].reset_index(drop=True))

    @cached_property
    def steps(self) -> Tracks:
        return step_lengths(self.tracks)

    def features(self, states: StepStates | None, added: bool) -> pd.DataFrame:
        """With those that the hidden Markov model gives, if there is one."""
        if states is None:
            return self.own
        rescaled = states.rescaled(self.tracks, self.steps) if added else {}
        return self.own.assign(**states.features(self.steps), **rescaled)
