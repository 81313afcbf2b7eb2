"""Find when a switching trap is stiff, by the likelihood of every square wave on a grid.

Each half of the period is an autoregression of first order, which is exact between switches for
a camera without blur. This is plain torch, so that a network can read the result and be exported
with it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import nn

BINS = 200  # a path's samples are summed into so many
PHASES = 20
# Cycles per path: 3% apart while there are few, and a tenth of a cycle when there are many.
CYCLES = np.concatenate([np.geomspace(0.6, 3.2, 56, endpoint=False), np.arange(3.2, 36, 0.11)])
MOST_ODDS = 4.0  # per bin, as a logarithm: the grid puts no switch quite where it is


@dataclass(frozen=True)
class Ar1Fit:
    """A first-order autoregression, fitted to each track. Each field is (tracks, 1)."""

    variance: torch.Tensor
    correlation: torch.Tensor
    innovation: torch.Tensor  # the variance of a sample, given the one before

    @classmethod
    def fit(cls, moments: torch.Tensor, weight: torch.Tensor) -> "Ar1Fit":
        """`moments` is (tracks, 3, bins), of x², x·x' and x'², with x' the sample before x."""
        weight = weight[:, None] + 1e-4
        now, both, before = ((moments * weight).sum(2) / weight.sum(2)).split(1, 1)
        correlation = both / before
        return cls(now, correlation, (now - correlation * both).clamp(min=1e-6))

    def log_likelihood(self, moments: torch.Tensor) -> torch.Tensor:
        """Per sample, in each bin."""
        now, both, before = moments.unbind(1)
        residual = now - 2 * self.correlation * both + self.correlation**2 * before
        return -(residual / self.innovation + self.innovation.log()) / 2


@dataclass(frozen=True)
class SwitchingFit:
    """The posterior over square waves, and the motion in the soft and in the stiff half."""

    soft: torch.Tensor  # (tracks, BINS), the chance that the trap is in its soft half
    log_cycles: torch.Tensor  # (tracks, 1), the posterior median
    doubt: torch.Tensor  # (tracks, 1), the posterior's mean distance from that median
    evidence: torch.Tensor  # (tracks, 1), the score of the best wave
    low: Ar1Fit
    high: Ar1Fit


class SquareWaves(nn.Module):
    """A grid of square waves of every period and phase, which it weighs against a path."""

    waves: torch.Tensor
    log_cycles: torch.Tensor
    prior: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        cycles = np.repeat(CYCLES, PHASES // 2)[:, None]
        phase = np.tile(np.arange(PHASES // 2) / PHASES, len(CYCLES))[:, None]
        turns = cycles * np.linspace(-0.5, 0.5, BINS + 1) + phase
        soft_so_far = np.floor(turns) / 2 + np.minimum(turns % 1, 0.5)
        # The other half of the phases are these waves upside down.
        tables = {
            "waves": np.diff(soft_so_far) / np.diff(turns) - 0.5,
            "log_cycles": np.log(CYCLES)[:, None],
            "prior": np.repeat(np.gradient(np.log(CYCLES)), PHASES // 2),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.from_numpy(table).float(), persistent=False)

    def forward(self, x: torch.Tensor) -> list[SwitchingFit]:
        """By the size of x alone, and then by the likelihood that this first answer gives.

        `x` is (tracks, samples) about the centre, of unit variance, in a multiple of BINS.
        """
        before = torch.cat([x[:, :1], x[:, :-1]], 1)
        products = (x * x, x * before, before * before)
        moments = torch.stack([p.reshape(x.shape[0], BINS, -1).mean(2) for p in products], 1)
        per_bin = torch.ones_like(x).sum(1, keepdim=True) / BINS
        size = (moments[:, 0] + 0.3).log()
        first = self._weigh(size - size.mean(1, keepdim=True), moments)
        odds = per_bin * (first.low.log_likelihood(moments) - first.high.log_likelihood(moments))
        return [first, self._weigh(MOST_ODDS * (odds / MOST_ODDS).tanh(), moments)]

    def _weigh(self, odds: torch.Tensor, moments: torch.Tensor) -> SwitchingFit:
        """`odds` is each bin's log odds of the soft half."""
        match = odds @ self.waves.T
        best = torch.maximum(match.amax(1, keepdim=True), -match.amin(1, keepdim=True))
        # Weights too small for a normal float would slow the products that follow.
        up, down = (
            v.clamp_(min=-40).exp_().mul_(self.prior) for v in (match - best, -best - match)
        )
        weight = (up + down).reshape(odds.shape[0], -1, PHASES // 2).sum(2)
        total = weight.sum(1, keepdim=True)
        soft, weight = 0.5 + (up - down) @ self.waves / total, weight / total
        below = weight.cumsum(1)
        middle = (below.clamp(0.4, 0.6) - (below - weight).clamp(0.4, 0.6)) / 0.2
        median = middle @ self.log_cycles
        doubt = (weight * (self.log_cycles.T - median).abs()).sum(1, keepdim=True)
        low, high = Ar1Fit.fit(moments, soft), Ar1Fit.fit(moments, inner(1 - soft))
        return SwitchingFit(soft, median, doubt, best, low, high)


def inner(weight: torch.Tensor) -> torch.Tensor:
    """Drops the bins beside a switch, where one wide sample would spoil the stiff half."""
    padded = torch.cat([weight[:, :1], weight, weight[:, -1:]], 1)
    return padded[:, :-2] * weight * padded[:, 2:]


_square_waves = cache(SquareWaves)


def likeliest_switching(x: np.ndarray) -> tuple[SwitchingFit, np.ndarray]:
    """The likeliest switching of centred paths, and ⟨x²⟩, which is its unit of variance."""
    size = np.mean(x**2, axis=1)
    return _square_waves()(torch.from_numpy(x / np.sqrt(size)[:, None]).float())[-1], size
