"""The features as a step of a scikit-learn pipeline."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sptlab.errors import SptlabError
from sptlab.methods.fingerprint.features import ADDED, FEWEST_POINTS, PAPER
from sptlab.methods.fingerprint.measured import Measured
from sptlab.methods.fingerprint.states import StepStates
from sptlab.tracks import Source, Tracks


class FingerprintFeatures(TransformerMixin, BaseEstimator):
    """A row of features for each track; NaN for one that is too short or does not move.

    `X` is Tracks, or a sequence of arrays, (points, dims), in which a row of NaN is a gap and `dt`
    is the frame interval. `fit` fits the hidden Markov model. `added` gives our features after
    the paper's 17.
    """

    def __init__(self, dt: float | None = None, added: bool = False) -> None:
        self.dt, self.added = dt, added

    def fit(self, X: Any, y: Any = None) -> Self:
        measured, _ = Measured.of(self._tracks(X))
        if not len(measured):
            raise SptlabError(f"No track has {FEWEST_POINTS} points and moves.")
        self.states_, self.dims_ = StepStates.fit(measured.steps), measured.tracks.dims
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        tracks, names = self._tracks(X), self.get_feature_names_out()
        if tracks.dims != self.dims_:
            raise SptlabError(f"It was fitted to {self.dims_}D tracks; these are {tracks.dims}D.")
        measured, usable = Measured.of(tracks)
        result = np.full((len(tracks), len(names)), np.nan)
        if usable.any():
            result[usable] = measured.features(self.states_, self.added)[names]
        return result

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array((*PAPER, *ADDED) if self.added else PAPER, dtype=object)

    def _tracks(self, X: Any) -> Tracks:
        if isinstance(X, Tracks):
            if self.dt:
                raise SptlabError("Tracks carry their frame interval. Give dt= to sptlab.read.")
            return X
        paths = [np.asarray(path, float) for path in X]
        if {path.shape[1:] for path in paths} not in ({(1,)}, {(2,)}, {(3,)}):
            raise SptlabError("Give Tracks, or arrays of (points, dims) with the same 1 to 3 dims.")
        frames = [np.flatnonzero(np.isfinite(path).all(axis=1)) for path in paths]
        return replace(
            Tracks.from_stack(np.zeros((len(paths), 0, 1))),
            positions=np.concatenate([p[f] for p, f in zip(paths, frames, strict=True)]),
            frames=np.concatenate(frames),
            offsets=np.cumsum([0, *map(len, frames)]),
            sources=(Source("array", dt=self.dt),),
        )
