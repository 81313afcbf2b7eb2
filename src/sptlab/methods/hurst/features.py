"""The input features of the Hurst network.

Each function maps a batch of windows to (windows, steps, features), and ignores the step size. The
shipped network reads `dot_products_and_camera`. Those of the paper that `network.py` names read
`radial` and `first_axis`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn.functional import pad

from sptlab.nn.base import TINY
from sptlab.simulate.batch import Batch
from sptlab.simulate.camera import EXPOSURE, NOISE, noise_share

LAGS = 6


def _scaled_differences(series: torch.Tensor) -> torch.Tensor:
    span = series.amax(1, keepdim=True) - series.amin(1, keepdim=True)
    return (series.diff(dim=1) / span.clamp(min=TINY))[..., None]


def radial(batch: Batch) -> torch.Tensor:
    """Changes in the distance from the start, after scaling that distance to [0, 1]."""
    positions = batch["positions"]
    return _scaled_differences((positions - positions[:, :1]).norm(dim=-1))


def first_axis(batch: Batch) -> torch.Tensor:
    """Steps along x, after scaling x to [0, 1]."""
    return _scaled_differences(batch["positions"][..., 0])


def _unit_steps(batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """Steps of unit root mean square length, and that length before scaling."""
    steps = batch["positions"].diff(dim=1)
    size = steps.square().sum(-1).mean(1).sqrt().clamp(min=TINY)
    return steps / size[:, None, None], size


def _second_difference_var(steps: torch.Tensor) -> torch.Tensor:
    return steps.diff(dim=1).square().sum(-1).mean(1).clamp(min=1e-5)


def _beside(per_step: torch.Tensor, per_track: list[torch.Tensor]) -> torch.Tensor:
    constant = torch.stack(per_track, -1)[:, None].expand(-1, per_step.shape[1], -1)
    return torch.cat([per_step, constant], -1)


def dot_products(batch: Batch) -> torch.Tensor:
    """Each step times itself and the five before it: blind to shift, rotation and mirroring.

    Beside them stand two logarithms that resolve the ends of the range, where the products
    saturate: of how rough the track is (H near 1) and of how far it spreads (H near 0).
    """
    steps, _ = _unit_steps(batch)
    return _dot_products(steps, _second_difference_var(steps))


def _dot_products(steps: torch.Tensor, second_difference_var: torch.Tensor) -> torch.Tensor:
    count = steps.shape[1]
    earlier = pad(steps, (0, 0, LAGS - 1, 0))
    products = sum(
        earlier[..., axis].unfold(1, LAGS, 1) * steps[..., axis, None]
        for axis in range(steps.shape[2])
    )
    assert isinstance(products, torch.Tensor)
    path = pad(steps.cumsum(1), (0, 0, 1, 0))
    spread = (path - path.mean(1, keepdim=True)).square().sum(-1).mean(1).clamp(min=1e-5)
    return _beside(products, [second_difference_var.log(), spread.log() / math.log(count) * 2])


def dot_products_and_camera(batch: Batch) -> torch.Tensor:
    """The dot products, and also the length, the dimension, the exposure and the noise share."""
    steps, size = _unit_steps(batch)
    _, count, dims = steps.shape
    zero, second_difference_var = torch.zeros_like(size), _second_difference_var(steps)
    exposure_share, noise = (
        batch[name][:, 0] if name in batch else zero for name in (EXPOSURE, NOISE)
    )
    share = noise_share(noise / size, second_difference_var / dims).clamp(max=3)
    shape = [zero + math.log(count / 20), zero + dims - 2]
    camera = [
        2 * exposure_share - 1,
        (exposure_share + 1e-3).log() / 3,
        2 * share,
        2 * share.sqrt(),
    ]
    return _beside(_dot_products(steps, second_difference_var), shape + camera)


@dataclass(frozen=True)
class FeatureSet:
    """A function that computes features, and how many it gives for each step."""

    compute: Callable[[Batch], torch.Tensor]
    width: int


FEATURES = {
    "radial": FeatureSet(radial, 1),
    "first_axis": FeatureSet(first_axis, 1),
    "dot_products": FeatureSet(dot_products, LAGS + 2),
    "dot_products_and_camera": FeatureSet(dot_products_and_camera, LAGS + 8),
}
