"""When a switching trap is stiff, by the likelihood of every square wave on a grid.

Each half of the period is an autoregression of first order, which is exact between switches for
a camera without blur. The two fits and the weights of the waves improve each other in turn. This
is plain torch, so that a network can read the result and be exported with it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

BINS = 200  # a path's samples are summed into so many
PHASES = 20
# Cycles per path: 3% apart while there are few, and a tenth of a cycle when there are many.
CYCLES = np.concatenate([np.geomspace(0.6, 3.2, 56, endpoint=False), np.arange(3.2, 36, 0.11)])
ROUNDS = 2


@dataclass(frozen=True)
class Autoregression:
    """Each is (tracks, 1)."""

    variance: torch.Tensor
    correlation: torch.Tensor
    innovation: torch.Tensor  # the variance of a sample, given the one before

    @classmethod
    def fit(cls, moments: torch.Tensor, weight: torch.Tensor) -> "Autoregression":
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
class Switches:
    soft: torch.Tensor  # (tracks, BINS), the chance that the trap is in its soft half
    log_cycles: torch.Tensor  # (tracks, 1), the posterior mean
    doubt: torch.Tensor  # (tracks, 1), the posterior standard deviation of log_cycles
    evidence: torch.Tensor  # (tracks, 1), log likelihood of the best wave against no switching
    low: Autoregression
    high: Autoregression


class SquareWaves(nn.Module):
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

    def forward(self, x: torch.Tensor) -> Switches:
        """`x` is (tracks, samples) about the centre, of unit variance, in a multiple of BINS."""
        before = torch.cat([x[:, :1], x[:, :-1]], 1)
        products = torch.stack([x * x, x * before, before * before], 1)
        moments = products.reshape(x.shape[0], 3, BINS, -1).mean(3)
        per_bin = torch.ones_like(x).sum(1, keepdim=True) / BINS
        size = (moments[:, 0] + 0.05).log()
        score = 0.7 * (size - size.mean(1, keepdim=True))
        for _ in range(1 + ROUNDS):
            match = score @ self.waves.T
            best = torch.maximum(match.amax(1, keepdim=True), -match.amin(1, keepdim=True))
            # Weights too small for a normal float would slow the products that follow.
            up, down = (
                odds.clamp_(min=-40).exp_().mul_(self.prior)
                for odds in (match - best, -best - match)
            )
            total = up.sum(1, keepdim=True) + down.sum(1, keepdim=True)
            soft = 0.5 + (up - down) @ self.waves / total
            low, high = Autoregression.fit(moments, soft), Autoregression.fit(moments, 1 - soft)
            each = low.log_likelihood(moments), high.log_likelihood(moments)
            score = per_bin * (each[0] - each[1])
        weight = (up + down).reshape(x.shape[0], -1, PHASES // 2).sum(2) / total
        mean = weight @ self.log_cycles
        doubt = (weight * (self.log_cycles.T - mean) ** 2).sum(1, keepdim=True).sqrt()
        steady = Autoregression.fit(moments, torch.ones_like(soft)).log_likelihood(moments)
        gain = soft * each[0] + (1 - soft) * each[1] - steady
        return Switches(soft, mean, doubt, per_bin * gain.sum(1, keepdim=True), low, high)
