"""Rolling windows as vectors: their aligned shape, their MSD, and k-means clusters of them.

A batch of windows is a tensor (windows, points, dims) of positions that start at the origin.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from sklearn.cluster import KMeans

from sptlab.methods.segment.vae import LstmVae
from sptlab.nn.base import POINTS_AT_ONCE, TINY
from sptlab.simulate.batch import windows
from sptlab.stats.rolling import votes, window_starts
from sptlab.tracks import Tracks

WINDOW = 30  # points, unless the tracks are short
SHORTEST_WINDOW = 4  # points

Feature = Callable[[torch.Tensor], torch.Tensor]  # to (windows, features)


def fitting_window(tracks: Tracks, in_a_row: int, longest: int) -> int:
    """The longest window with which half of the points lie in stretches of so many windows."""
    stretches = np.bincount(np.cumsum(tracks.run_length == 0))
    typical = np.quantile(stretches, 0.5, weights=stretches, method="inverted_cdf")
    return max(min(int(typical) // in_a_row, longest), SHORTEST_WINDOW)


def over_windows(feature: Feature, tracks: Tracks, starts: np.ndarray, window: int) -> np.ndarray:
    """A feature of each window; these are gathered a batch at a time."""
    tracks = replace(tracks, channels={})
    batches = np.array_split(starts, len(starts) * window // POINTS_AT_ONCE + 1)
    return np.vstack([feature(windows(tracks, s, window - 1)["positions"]) for s in batches])


@dataclass(frozen=True)
class Embedding:
    """A vector for each of some windows."""

    starts: np.ndarray  # the index of each window's first point
    window: int  # points
    vectors: np.ndarray  # (windows, width)

    @classmethod
    def by_network(cls, network: LstmVae, tracks: Tracks, most: int | None = None) -> Self:
        """The latents of all windows, or of at `most` so many that are evenly spaced."""
        window = network.architecture.window
        starts = window_starts(tracks, window, most)
        latents = network.estimate_windows(tracks, starts, window - 1)
        return cls(starts, window, latents.get("latent", np.empty((0, 1))))

    @classmethod
    def by_msd(cls, tracks: Tracks, window: int, most: int) -> Self:
        """The logarithm of each window's MSD."""
        starts = window_starts(tracks, window, most)
        return cls(starts, window, over_windows(log_msd, tracks, starts, window))

    def clusters(self, count: int, seed: int) -> np.ndarray:
        """The k-means cluster of each window. Some may be empty, if few windows differ."""
        distinct = len(np.unique(self.vectors[:, 0]))
        return KMeans(min(count, distinct), n_init=3, random_state=seed).fit_predict(self.vectors)

    def cluster_shares(self, tracks: Tracks, count: int, seed: int) -> np.ndarray:
        """The share of each point's windows that lie in each k-means cluster, (points, count)."""
        labels = self.clusters(count, seed)
        return votes(len(tracks.frames), self.starts, self.window, labels, count)


def own_axes(path: torch.Tensor) -> torch.Tensor:
    """The rotation and mirroring that `align` applies, (windows, dims, dims), an axis a row.

    The first axis points at the last position, and each further one at the position that lies
    farthest from those before it. An axis along which the window has no extent is zero.
    """
    axes, rest, rows = [], path, torch.arange(len(path), device=path.device)
    extent = path.norm(dim=-1).amax(dim=1)
    for axis in range(path.shape[2]):
        distance = rest.norm(dim=-1)
        far = distance.argmax(dim=1)
        if axis == 0:
            far = torch.where(distance[:, -1] > 0, -1, far)
        real = distance[rows, far] > 1e-5 * extent * (axis > 0)  # the rest is rounding
        axes.append(rest[rows, far] * (real / distance[rows, far].clamp(min=TINY))[:, None])
        rest = rest - (rest @ axes[-1][..., None]) * axes[-1][:, None]
    return torch.stack(axes, dim=1)


def align(path: torch.Tensor) -> torch.Tensor:
    """The window's shape: it ends on the x axis, and its largest y and z are positive."""
    return path @ own_axes(path).mT


def power_law(path: torch.Tensor) -> torch.Tensor:
    """The slope α of ln MSD against ln lag, and the root mean square residual of that line."""
    y = log_msd(path)
    x = torch.tensor(_half(path), dtype=y.dtype, device=y.device).log()
    x, y = x - x.mean(), y - y.mean(1, keepdim=True)
    alpha = y @ x / (x @ x)
    return torch.stack([alpha, (y - alpha[:, None] * x).square().mean(1).sqrt()], dim=1)


def step_lengths(path: torch.Tensor) -> torch.Tensor:
    """The length of each step, (windows, steps)."""
    return path.diff(dim=1).norm(dim=-1)


def msd(path: torch.Tensor) -> torch.Tensor:
    """The time-averaged MSD at every lag up to half the window, (windows, lags)."""
    each = [(path[:, lag:] - path[:, :-lag]).square().sum(-1).mean(1) for lag in _half(path)]
    return torch.stack(each, dim=1)


def log_msd(path: torch.Tensor) -> torch.Tensor:
    """The logarithm of `msd`."""
    return msd(path).clamp(min=TINY).log()


def _half(path: torch.Tensor) -> range:
    return range(1, path.shape[1] // 2 + 1)
