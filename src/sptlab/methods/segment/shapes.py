"""What is read from a window of positions, (windows, points, dims), that starts at the origin."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from sptlab.nn.base import POINTS_AT_ONCE, TINY
from sptlab.simulate.batch import windows
from sptlab.tracks import Tracks

Feature = Callable[[torch.Tensor], torch.Tensor]  # to (windows, features)


def over_windows(feature: Feature, tracks: Tracks, starts: np.ndarray, window: int) -> np.ndarray:
    """A feature of each window; these are gathered a batch at a time."""
    tracks = replace(tracks, channels={})
    batches = np.array_split(starts, len(starts) * window // POINTS_AT_ONCE + 1)
    return np.vstack([feature(windows(tracks, s, window - 1)["positions"]) for s in batches])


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


def squares(path: torch.Tensor, lag: int) -> torch.Tensor:
    return (path[:, lag:] - path[:, :-lag]).square().sum(-1)


def msd(path: torch.Tensor, lags: Sequence[int] | None = None) -> torch.Tensor:
    """(windows, lags); by default at every lag up to half the window."""
    return torch.stack([squares(path, n).mean(1) for n in lags or _half(path)], dim=1)


def power_law(path: torch.Tensor) -> torch.Tensor:
    """The slope α of ln MSD against ln lag, and the root mean square residual of that line."""
    y = log_msd(path)
    x = torch.tensor(_half(path), dtype=y.dtype, device=y.device).log()
    x, y = x - x.mean(), y - y.mean(1, keepdim=True)
    alpha = y @ x / (x @ x)
    return torch.stack([alpha, (y - alpha[:, None] * x).square().mean(1).sqrt()], dim=1)


def log_msd(path: torch.Tensor) -> torch.Tensor:
    return msd(path).clamp(min=TINY).log()


def _half(path: torch.Tensor) -> range:
    return range(1, path.shape[1] // 2 + 1)


# What the k-means baselines cluster.
FIXED: dict[str, Feature] = {
    "raw": lambda path: align(path).flatten(1),
    "velocity": lambda path: squares(path, 1).sqrt(),
    "msd": msd,
    "log_msd": log_msd,
}
