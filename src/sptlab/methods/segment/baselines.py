"""Baselines of segmentation: k-means on fixed features of windows, and a plain HMM."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, validate_call
from safetensors.numpy import load_file, save_file
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from sptlab.evaluation.base import Evaluator
from sptlab.methods.segment.drift_hmm import fit_drift_hmm
from sptlab.methods.segment.estimator import Segmenter
from sptlab.methods.segment.kinetics import CLUSTERED
from sptlab.methods.segment.shapes import FIXED, over_windows
from sptlab.nn.base import Prediction
from sptlab.stats.rolling import majority, require_windows, votes, window_starts
from sptlab.tracks import AXES, Tracks
from sptlab.training.data import Data, without_truth
from sptlab.training.trainer import FitContext
from sptlab.training.whole import whole

FILE = "baseline.safetensors"


def _save(folder: Path, **arrays: np.ndarray) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_file(arrays, folder / FILE)


class WindowKMeans:
    """With a `denoiser`, it reads the tracks that this one gives back."""

    centres: np.ndarray

    @validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    def __init__(
        self,
        features: Literal["raw", "velocity", "msd", "log_msd"],
        window: int = Field(ge=4),
        denoiser: Segmenter | None = None,
    ) -> None:
        self.feature, self.window, self.denoiser = FIXED[features], window, denoiser

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        source = whole(data)
        require_windows(source.training, self.window, source.states)
        if self.denoiser:
            self.denoiser.fit(data, evaluator, context)
        features = self._read(without_truth(source.training), CLUSTERED)[1]
        clusters = KMeans(source.states, n_init=5, random_state=context.seed).fit(features)
        self.centres = clusters.cluster_centers_
        _save(context.folder, centres=self.centres)

    def predict(self, tracks: Tracks) -> Prediction:
        starts, features = self._read(tracks, None)
        labels = pairwise_distances_argmin(features, self.centres)
        shares = votes(len(tracks.frames), starts, self.window, labels, len(self.centres))
        return {"state": majority(shares)}

    def load(self, folder: Path) -> None:
        self.centres = load_file(folder / FILE)["centres"]
        if self.denoiser:
            self.denoiser.load(folder)

    def _read(self, tracks: Tracks, most: int | None) -> tuple[np.ndarray, np.ndarray]:
        require_windows(tracks, self.window)
        if self.denoiser:
            denoised = self.denoiser.predict(tracks)
            axes = [denoised[f"{axis}_denoised"] for axis in AXES[: tracks.dims]]
            tracks = replace(tracks, positions=np.stack(axes, axis=1))
        starts = window_starts(tracks, self.window, most)
        return starts, over_windows(self.feature, tracks, starts, self.window)


@dataclass
class DriftHmm:
    """Velocities belong to tracks, so it is fitted to those that it labels."""

    dwell: PositiveFloat
    iterations: PositiveInt
    tolerance: PositiveFloat

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        self.states = whole(data).states
        _save(context.folder, states=np.array([self.states]))

    def predict(self, tracks: Tracks) -> Prediction:
        fit = fit_drift_hmm(tracks, self.states, self.dwell, self.iterations, self.tolerance)
        return {"state": fit.posterior.probability.argmax(axis=1)}

    def load(self, folder: Path) -> None:
        self.states = int(load_file(folder / FILE)["states"][0])
