"""What it takes to turn a trained network into states."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from sptlab.methods.segment.network import LstmVae
from sptlab.options import Options
from sptlab.stats.rolling import votes, window_starts
from sptlab.tracks import Tracks

States = dict[str, np.ndarray]  # each array has a row per state


@dataclass(frozen=True)
class Found:
    states: States
    criteria: pd.DataFrame  # a row for each number of states that was tried
    merit: float  # of these states against those of another seed; it needs no labels


class Finder(Options):
    network: ClassVar[type[LstmVae]]  # the kind that it works with
    positive: ClassVar[tuple[str, ...]] = ()  # the arrays that hold positive numbers only

    @abstractmethod
    def shapes(self, network: Any, count: int) -> dict[str, tuple[int, ...]]:
        """Of the arrays that describe `count` states."""

    @abstractmethod
    def find(self, network: Any, tracks: Tracks, count: int | None, seed: int) -> Found: ...

    @abstractmethod
    def probability(self, network: Any, states: States, tracks: Tracks) -> np.ndarray:
        """(points, states). What a row lacks of 1 is the share of no state."""

    @abstractmethod
    def denoise(
        self, network: Any, states: States, tracks: Tracks, noise: float
    ) -> dict[str, np.ndarray]:
        """Coordinates and channels by name. `noise` is the localisation error."""


@dataclass(frozen=True)
class Embedding:
    """Windows as vectors."""

    starts: np.ndarray
    window: int
    vectors: np.ndarray

    def clusters(self, tracks: Tracks, count: int, seed: int) -> np.ndarray:
        """Each point's share of windows in each k-means cluster, (points, count)."""
        distinct = len(np.unique(self.vectors[:, 0]))
        labels = KMeans(min(count, distinct), n_init=3, random_state=seed).fit_predict(self.vectors)
        return votes(len(tracks.frames), self.starts, self.window, labels, count)


def embed(network: LstmVae, tracks: Tracks, most: int | None = None) -> Embedding:
    window = network.architecture.window
    starts = window_starts(tracks, window, most)
    latent = network.estimate_windows(tracks, starts, window - 1).get("latent", np.empty((0, 1)))
    return Embedding(starts, window, latent)
