"""Denoising: the mean true position of each point, under a white localisation error.

Random motion is served best by each state's linear law, through Tweedie's formula. Smooth paths are
served better by Wiener filters of whole windows. Stein's unbiased estimate of the risk (SURE) tells
which comes closer to the true path, without knowing that path.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.cluster import KMeans

from sptlab.methods.segment.hmm_states import StateHmm
from sptlab.stats.rolling import unroll, window_starts
from sptlab.tracks import Tracks

WINDOW = 60  # points
WINDOWS_PER_CLUSTER, MOST_CLUSTERS = 2500, 8
AT_ONCE = 10_000  # windows
PROBE = 0.2  # of the localisation error: the size of the disturbance by which SURE is estimated


def denoise(tracks: Tracks, sample: Tracks, hmm: StateHmm, noise: float) -> np.ndarray:
    """The denoised positions, (points, dims), by the denoiser that does better on the `sample`.

    `hmm` has linear laws, and `noise` is the standard deviation of the error on each axis.
    """
    result = hmm.denoise(tracks, noise)
    if not noise or len(window_starts(sample, WINDOW)) < WINDOWS_PER_CLUSTER:
        return result
    by_laws = _risk(lambda part: hmm.denoise(part, noise), sample, noise)
    by_windows = _risk(lambda part: WindowFilter.fit(part, noise)(part), sample, noise)
    if np.nanmean(by_windows - by_laws) >= 0:
        return result
    filtered = WindowFilter.fit(sample, noise)(tracks)
    return np.where(np.isnan(filtered), result, filtered)


def _risk(denoiser: Callable[[Tracks], np.ndarray], tracks: Tracks, noise: float) -> np.ndarray:
    """SURE for each coordinate, with the denoiser's divergence from one random disturbance."""
    probe = np.random.default_rng(0).normal(size=tracks.positions.shape)
    plain = denoiser(tracks)
    disturbed = denoiser(replace(tracks, positions=tracks.positions + PROBE * noise * probe))
    # What is removed has a divergence that is less by 1, and far less noisy where it is small.
    divergence = 1 + probe * ((disturbed - plain) / (PROBE * noise) - probe)
    return (plain - tracks.positions) ** 2 + noise**2 * (2 * divergence - 1)


@dataclass(frozen=True)
class WindowFilter:
    """A Wiener filter for each k-means cluster of windows, whose results are averaged by point."""

    clusters: KMeans
    filters: np.ndarray  # (clusters, values, values), where a window has WINDOW * dims values

    @classmethod
    def fit(cls, tracks: Tracks, noise: float) -> Self:
        """Learn the filters from the covariance of each cluster's noisy windows."""
        shapes = _shapes(tracks, window_starts(tracks, WINDOW))[0]
        count = min(len(shapes) // WINDOWS_PER_CLUSTER, MOST_CLUSTERS)
        clusters = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(shapes[::5])
        labels, filters = clusters.predict(shapes), []
        for k, centre in enumerate(clusters.cluster_centers_):
            own = shapes[labels == k] - centre
            variance, modes = np.linalg.eigh(own.T @ own / max(len(own), 1))
            # Noise alone gives eigenvalues up to the edge of the Marchenko-Pastur law.
            signal = variance > (noise * (1 + np.sqrt(len(variance) / max(len(own), 1)))) ** 2
            gain = 1 - noise**2 / variance[signal]
            filters.append(modes[:, signal] * gain @ modes[:, signal].T)
        return cls(clusters, np.array(filters))

    def __call__(self, tracks: Tracks) -> np.ndarray:
        """The filtered positions, (points, dims); NaN for a point in no whole window."""
        return unroll((len(tracks.frames), tracks.dims), self._filtered(tracks))

    def _filtered(self, tracks: Tracks) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        every = window_starts(tracks, WINDOW)
        for first in range(0, len(every), AT_ONCE):
            starts = every[first : first + AT_ONCE]
            shapes, means = _shapes(tracks, starts)
            labels = self.clusters.predict(shapes)
            for k, centre in enumerate(self.clusters.cluster_centers_):
                shapes[labels == k] = centre + (shapes[labels == k] - centre) @ self.filters[k]
            yield starts, shapes.reshape(len(starts), WINDOW, -1) + means


def _shapes(tracks: Tracks, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window about its mean position, as a row; and that mean, (windows, 1, dims)."""
    paths = tracks.positions[starts[:, None] + np.arange(WINDOW)]
    means = paths.mean(axis=1, keepdims=True)
    return (paths - means).reshape(len(starts), -1), means
