"""What the change-point network reads at each edge between blocks of steps.

All of it is blind to shift, rotation, mirroring and the size of the steps.
"""

import math

import torch
from torch.nn.functional import pad

LAGS = (1, 2, 3)  # of products between steps
SPANS = (1, 3, 9)  # blocks over which a displacement is taken, behind the edge and ahead of it
MOMENTS = 2 + len(LAGS)
WIDTH = 3 * MOMENTS + 2 * len(SPANS) + 9


def block_edges(steps: torch.Tensor, block: int) -> torch.Tensor:
    """The first step of each block, and the end. Blocks differ by a step at most."""
    length = steps.shape[-1]
    count = max(round(length / block), 1)
    return torch.arange(count + 1, device=steps.device) * length // count


def block_features(steps: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
    """From steps (tracks, dims, steps) to (tracks, edges, WIDTH)."""
    _, dims, length = steps.shape
    steps = steps / steps.abs().amax((1, 2), keepdim=True).clamp(min=1e-30)
    steps = steps / steps.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-30)
    path = pad(steps.cumsum(-1), (1, 0))[..., edges]
    time = edges.float()
    context = [
        time / length * 2 - 1,
        ((time + 3) / 300).log() / 2,
        ((length - time + 3) / 300).log() / 2,
        time * 0 + math.log(length / 1000),
        time * 0 + dims - 2,
        (edges == 0).float(),
        (edges == length).float(),
    ]
    features = [
        *_moments(steps, path, edges).unbind(1),
        *_excursions(path, time),
        *(column.expand(len(steps), -1) for column in context),
    ]
    return torch.stack(features, -1)


def _moments(steps: torch.Tensor, path: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
    """Step size and correlations of the next block, of all before the edge, and of all after."""
    products = [pad((steps[..., n:] * steps[..., :-n]).mean(1), (n, 0)) for n in LAGS]
    per_step = torch.stack([steps.square().mean(1), *products], 1)
    before = pad(per_step.cumsum(-1), (1, 0))[..., edges]
    leaps = pad(path.diff().square().mean(1, keepdim=True).cumsum(-1), (1, 0))
    before = torch.cat([before, leaps], 1)

    def described(sums: torch.Tensor, count: torch.Tensor, gain: float) -> torch.Tensor:
        # One ideal Brownian step is added, so that an empty stretch reads as normal.
        energy = sums[:, :1].clamp(min=0) + 1
        size, spread = energy / (count + 1), (sums[:, -1:].clamp(min=0) + 1) / energy
        return gain * torch.cat([size.log(), 2 * sums[:, 1:-1] / energy, spread.log() / 2], 1)

    block = described(pad(before.diff(), (0, 1)), pad(edges.diff(), (0, 1)), 1.5)
    after = described(before[..., -1:] - before, edges[-1] - edges, 2)
    return torch.cat([block, described(before, edges, 2), after], 1)


def _excursions(path: torch.Tensor, time: torch.Tensor) -> list[torch.Tensor]:
    """How far the particle gets, which is what confinement limits."""

    def scaled(displacement: torch.Tensor, duration: torch.Tensor) -> torch.Tensor:
        return ((displacement.square().mean(1) + 0.1) / (duration + 0.1) + 0.01).log() / 2

    index = torch.arange(len(time), device=time.device)
    others = [(index + sign * span).clamp(0, len(time) - 1) for span in SPANS for sign in (-1, 1)]
    near = [scaled(path[..., other] - path, (time[other] - time).abs()) for other in others]
    centre = pad(path.cumsum(-1)[..., :-1] / index[1:], (1, 0))  # of the edges so far
    away = (path - centre).square().mean(1)
    usual = pad(away.cumsum(-1)[..., :-1] / index[1:], (1, 0))
    return [
        *near,
        ((away + 0.1) / (usual + 0.1) + 0.1).log() / 2,
        (usual / (time + 1) + 1e-4).log() / 2 + 1,
    ]
