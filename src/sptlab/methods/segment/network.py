"""The default LSTM-VAE, whose latent holds a window's law of motion rather than its path.

The encoder, an LSTM, reads the lengths and turning angles of a window's steps. The decoder is given
the steps that lead up to a point and the latent, and returns the probability density of the next
step. The loss is the negative evidence lower bound (Kingma and Welling) plus the k-means loss of
Deep-SEES. Steps are turned into the frame of the step before, so nothing depends on the axes.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize, pad, silu

from sptlab.methods.segment.vae import LstmVae, VaeArchitecture
from sptlab.nn.base import TINY
from sptlab.simulate.batch import Batch
from sptlab.tracks import Tracks

HELD_OUT = "held out"  # the channel that marks the steps from which nothing is learnt
RUN_LENGTH = "run length"  # the channel that counts the steps since a gap, in training windows
DOF = 30.0  # of the Student-t components: nearly Gaussian, but a stray point has a bounded gradient
SHARPEST = 0.03  # the least width of a component, as a share of the size of the recent steps
SMALL = 1e-6  # of a typical squared step


class MotionArchitecture(VaeArchitecture):
    """The default network's further settings."""

    positions: str = Field(pattern="^(aligned|unused)$")
    lags: list[PositiveInt] = Field(min_length=1)  # where the blocks of the decoder's history end
    decoder_width: PositiveInt
    components: PositiveInt  # of the mixture density


@dataclass(frozen=True)
class History:
    """What the network knows at each step. Every tensor starts with the axes (windows, steps).

    The columns are the spatial axes, in the frame of the step before, and then the channels. A
    group is all the spatial axes together, or one channel.
    """

    step: Tensor  # (columns,) the step itself, in typical steps
    past: Tensor  # (columns, lags) the displacements before it; 0 beyond the start or a gap
    size: Tensor  # (columns,) their root mean square
    level: Tensor  # (channels,) each channel's value before the step, standardised
    shape: Tensor  # (features,) the past in units of its own size, which the decoder reads

    def __getitem__(self, steps: Any) -> Self:
        return type(self)(*(values[:, steps] for values in vars(self).values()))


class MotionVae(LstmVae):
    """An LSTM-VAE whose decoder is a mixture density network for the next step.

    The latent sets a linear autoregression and a step size (the skip path), and scales and shifts
    the first layer of a network that shapes what is left. That network never sees how large the
    recent steps were, so the size of the steps must come from the latent and tells states apart.
    """

    architecture: MotionArchitecture
    blocks: Tensor
    reach: Tensor
    groups: Tensor
    first_axis: Tensor
    scale: Tensor
    grid: Tensor
    level_mean: Tensor
    level_sd: Tensor

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = MotionArchitecture.parse(architecture)
        self.build_encoder(plan, plan.hidden)
        self.span = 2 * plan.window - 1  # two windows that share a point
        lags = [lag for lag in sorted({1, 2, *plan.lags}) if lag < max(plan.window, 3)]
        axes, channels = self.axes, len(plan.channels)
        columns, count, groups = axes + channels, len(lags), (axes > 0) + channels
        group = torch.tensor([0] * axes + list(range(axes > 0, groups)))
        fixed = {
            "blocks": _block_filters(lags),
            "reach": torch.tensor(lags),
            "groups": torch.eye(groups)[group],  # (columns, groups)
            "first_axis": torch.eye(3)[0, :axes],
        }
        for name, values in fixed.items():
            self.register_buffer(name, values, persistent=False)
        self.register_buffer("scale", torch.ones(columns))  # of a typical step
        self.register_buffer("grid", torch.zeros(columns))  # the variance of rounding
        self.register_buffer("level_mean", torch.zeros(channels))
        self.register_buffer("level_sd", torch.ones(channels))

        width = plan.decoder_width
        self.read = nn.Linear((2 + count) * groups + count * (axes > 1) + channels, plan.hidden)
        self.first = nn.Linear(count * (columns + groups) + 2 + channels, width)
        self.second = nn.Linear(width, width)
        self.output = nn.Linear(width, plan.components * (1 + columns * (columns + 3) // 2))
        self.modulation = nn.Linear(plan.latent, 2 * width)
        self.linear_law = nn.Linear(plan.latent, (count + 1) * groups + 2 * channels)
        with torch.no_grad():  # training starts near plain diffusion, whatever the latent
            self.read.weight *= 3
            self.output.weight *= 0.3
            self.to_latent.bias[plan.latent :] -= 2
            self.linear_law.weight *= 0.1
            self.linear_law.bias.zero_()

    def for_training(self, tracks: Tracks) -> Tracks:
        """The tracks with their gaps closed and marked, so that windows reach every point."""
        held = tracks.channels.get(HELD_OUT, False) | (tracks.run_length == 0)
        channels = {**tracks.channels, HELD_OUT: held, RUN_LENGTH: tracks.run_length}
        return replace(tracks, frames=np.arange(len(held)), channels=channels)

    def calibrate(self, batch: Batch) -> None:
        series = self._series(batch)
        steps = series.diff(dim=1)
        power = self._by_group(steps.square().mean(1)[..., None])[..., 0] @ self.groups.T
        typical = power.where(power > 0, torch.nan).log().nanmean(0) / 2
        self.scale[:] = typical.exp().nan_to_num(1)
        sizes = (steps / self.scale).abs().flatten(0, 1)
        self.grid[:] = sizes.where(sizes > 0, 1).amin(0).square() / 6
        self.level_mean[:] = series[..., self.axes :].mean((0, 1))
        spread = (series[..., self.axes :] - self.level_mean).square().mean((0, 1)).sqrt()
        self.level_sd[:] = spread.where(spread > 0, 1)

    def loss(self, batch: Batch) -> Tensor:
        """Per window. Each half has a latent, and the one gives way to the other at any step.

        Summing over that step lets a latent stand for a pure state, even beside a switch.
        """
        history = self._window_history(batch)
        halves = torch.cat(self._encoder_inputs(history).chunk(2, dim=1))
        latent, penalty = self.sample(*self._encode(halves))
        counted = 1 - batch[HELD_OUT][:, 1:] if HELD_OUT in batch else 1
        early, late = self.log_density(history, latent.unflatten(0, (2, -1, 1))) * counted
        steps = early.shape[1]
        before = torch.ones(steps, steps + 1, device=early.device).triu(1)  # a column per switch
        likelihood = late.sum() + ((early - late)[..., None] * before).sum(1).logsumexp(1).sum()
        return penalty - likelihood / len(latent)

    def embed(self, batch: Batch) -> Tensor:
        return self._encode(self._encoder_inputs(self._window_history(batch)))[0]

    def history(self, steps: Tensor, levels: Tensor, age: Tensor) -> History:
        """Of `steps`, (windows, steps, columns), and the channels' `levels` before them.

        Both are in the tracks' own units. `age` counts the gap-free steps before each step.
        """
        steps, longest = steps / self.scale, len(self.blocks)
        known = (age[..., None] >= self.reach).to(steps.dtype)
        earlier = pad(steps, (0, 0, longest, 0))[:, :-1].unfold(1, longest, 1)
        both = torch.cat([earlier @ self.blocks * known[:, :, None], steps[..., None]], dim=-1)
        both = torch.cat([self._turned(both[:, :, : self.axes]), both[:, :, self.axes :]], dim=2)
        past, level = both[..., :-1], (levels - self.level_mean) / self.level_sd
        squares = self._by_group(past.square())
        power = squares.sum(-1, keepdim=True) / known.sum(-1).clamp(min=1)[..., None, None] + SMALL
        size = power[..., 0].sqrt() @ self.groups.T
        shape = [
            (past / size[..., None]).flatten(2),
            ((squares / power + 0.05).log() / 2 * known[:, :, None]).flatten(2),
            1 / (1 + age.clamp(max=longest))[..., None],
            known.mean(-1, keepdim=True),
            level,
        ]
        return History(both[..., -1], past, size, level, torch.cat(shape, dim=-1))

    def log_density(self, history: History, latent: Tensor, offset: Tensor | float = 0) -> Tensor:
        """The decoder: ln p(step | past, latent) in typical steps, (..., windows, steps).

        `latent` is (..., windows, 1 or steps, width). An `offset` is added to the linear law.
        """
        residual, log_size = self._skip_path(history, latent, offset)
        gain, shift = self.modulation(latent).chunk(2, dim=-1)
        hidden = silu(self.first(history.shape))
        hidden = dropout(hidden, self.architecture.dropout, self.training)
        hidden = silu(self.second(hidden * (1 + gain) + shift))
        columns, components = residual.shape[-1], self.architecture.components

        # With the steps on the last axis, torch's loops are long and several times as fast.
        def steps_last(values: Tensor) -> Tensor:
            return values.expand_as(residual).flatten(0, -2).T.contiguous()[:, None]

        hidden = hidden.flatten(0, -2).T
        output = torch.addmm(self.output.bias[:, None], self.output.weight, hidden)
        sizes = [1, columns, columns, columns * (columns - 1) // 2]
        weight, mean, log_sd, shear = output.float().unflatten(0, (-1, components)).split(sizes)
        floor = steps_last((SHARPEST * history.size).square() + self.grid + SMALL)
        log_size = steps_last(log_size.clamp(-12, 12))
        variance = (2 * (log_sd + log_size).clamp(-12, 12)).exp() + floor
        error = list(steps_last(residual) - mean * log_size.exp())
        pairs = [(i, j) for i in reversed(range(columns)) for j in range(i)]
        for (i, j), factor in zip(pairs, shear, strict=True):  # a full covariance, in each kind
            if i < self.axes or j >= self.axes:
                error[i] = error[i] + factor * error[j]
        distance = (torch.stack(error).square() / variance).sum(0)
        each = -variance.log().sum(0) / 2 - (DOF + columns) / 2 * (distance / DOF).log1p()
        norm = math.lgamma((DOF + columns) / 2) - math.lgamma(DOF / 2)
        norm -= columns / 2 * math.log(DOF * math.pi)
        return ((weight[0].log_softmax(0) + each).logsumexp(0) + norm).view(residual.shape[:-1])

    def _skip_path(
        self, history: History, latent: Tensor, offset: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """What the latent's linear law leaves of each step, and ln of the size that it expects."""
        channels, lags = len(self.channels), len(self.reach)
        law = self.linear_law(latent) + offset
        motion, slope, rest = law.split([law.shape[-1] - 2 * channels, channels, channels], -1)
        motion = self.groups @ motion.unflatten(-1, (-1, lags + 1))
        expected = (motion[..., :-1] * history.past).sum(-1) / 2
        if channels:
            expected = expected + pad(slope * history.level + rest, (self.axes, 0))
        return history.step - expected, 2 * motion[..., -1]

    def _encode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        states = self.encoder(silu(self.read(inputs)))[0]
        return self.to_latent(states.mean(1)).chunk(2, dim=-1)

    def _encoder_inputs(self, history: History) -> Tensor:
        """Each step's length, its angles with the displacements before it, and the levels."""
        both = torch.cat([history.past, history.step[..., None]], dim=-1)
        squares = self._by_group(both.square()) + SMALL
        unit = both / (self.groups @ squares).sqrt()
        past, step, square = unit[..., :-1], unit[..., -1:], squares[..., -1]
        inputs = [(square + 1e-3).log() / 2, square.sqrt().clamp(max=4) - 1, history.level]
        inputs.append(self._by_group(past * step).flatten(2))  # cosines
        if self.axes > 1:  # sines; in 3D, of the twist about the step before
            a, b = self.axes - 2, self.axes - 1
            inputs.append((past[:, :, a] * step[:, :, b] - past[:, :, b] * step[:, :, a]) / (b + 1))
        return torch.cat(inputs, dim=-1)

    def _turned(self, vectors: Tensor) -> Tensor:
        """Spatial vectors, (..., axes, lags + 1), in the frame of the first: the step before."""
        if not self.axes:
            return vectors
        ahead = vectors[..., 0] + SMALL * vectors[..., 1]  # a rounded step may be zero
        frame = [normalize(ahead + TINY**0.5 * self.first_axis, dim=-1, eps=TINY)]
        if self.axes == 2:
            frame.append(torch.stack([-frame[0][..., 1], frame[0][..., 0]], dim=-1))
        if self.axes == 3:  # the second axis points to where the track came from
            behind = vectors[..., 1:-1][..., :3].sum(-1) + 1e-4 * (1 + self.first_axis.roll(1))
            normal = normalize(torch.cross(frame[0], behind, dim=-1), dim=-1, eps=TINY)
            frame += [torch.cross(normal, frame[0], dim=-1), normal]
        return (torch.stack(frame, dim=2)[..., None] * vectors[:, :, None]).sum(3)

    def _by_group(self, values: Tensor) -> Tensor:
        """The mean over the columns of each group: (..., columns, n) to (..., groups, n)."""
        means = [values[..., : self.axes, :].mean(-2, keepdim=True)] if self.axes else []
        return torch.cat([*means, values[..., self.axes :, :]], dim=-2)

    def _series(self, batch: Batch) -> Tensor:
        channels = (batch[name][..., None] for name in self.channels)
        return torch.cat([batch["positions"][..., : self.axes], *channels], dim=-1)

    def _window_history(self, batch: Batch) -> History:
        series = self._series(batch)
        age = torch.arange(series.shape[1] - 1, device=series.device).expand(len(series), -1)
        steps = series.diff(dim=1)
        if RUN_LENGTH in batch:
            run = batch[RUN_LENGTH][:, 1:]
            steps, age = steps * (run > 0)[..., None], age.minimum(run - 1).clamp(min=0)
        return self.history(steps, series[:, :-1, self.axes :], age)


def _block_filters(lags: list[int]) -> Tensor:
    """The matrix from the last steps, oldest first, to displacements between blocks of positions.

    A block holds the positions back to one of the `lags`. Its mean averages their errors away.
    """
    back = np.tril(np.ones((lags[-1] + 1, lags[-1])), -1)  # x[t] - x[t - row], from the steps
    means = [block.mean(axis=0) for block in np.split(back, np.array([0, *lags[:-1]]) + 1)]
    filters = np.diff(means, axis=0)[:, ::-1]
    return torch.tensor(filters / np.linalg.norm(filters, axis=1, keepdims=True)).float().T
