"""The LSTM-VAE with a k-means loss: as published, and as our default."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import nn
from torch.nn.functional import pad

from sptlab.nn.base import Network, Prediction
from sptlab.options import Options
from sptlab.simulate.batch import Batch

PURIFICATIONS = 48  # they part eigenvalues that differ by a ten-thousandth of the sum of all


def kmeans_loss(latent: torch.Tensor, rank: int, capturing: bool = False) -> torch.Tensor:
    """Tr(ZᵀZ) - Tr(FᵀZᵀZF) per window: by Ky Fan, all but the `rank` largest eigenvalues."""
    if capturing:  # an eigensolver would wait for the GPU
        gram = latent.double().T @ latent.double()
        rest = gram.diagonal().sum() - (gram * _leading(gram.detach(), rank)).sum()
        return rest.float() / len(latent)
    with torch.autocast(latent.device.type, enabled=False):  # it has no half precision
        latent = latent.to(torch.promote_types(latent.dtype, torch.float32))
        return torch.linalg.eigvalsh(latent.T @ latent)[:-rank].sum() / len(latent)


def _leading(gram: torch.Tensor, rank: int) -> torch.Tensor:
    """The projector on the `rank` leading eigenvectors, from products alone.

    X² lowers the eigenvalues between 0 and 1, and 2X - X² raises them. Taking the one that moves
    the trace towards `rank` drives the leading ones to 1 and the rest to 0.
    """
    x = gram / (1.01 * gram.trace())
    for _ in range(PURIFICATIONS):
        x = x.lerp(x @ x, (x.trace() - rank).sign())
    return x


class VaeArchitecture(Options):
    dims: int = Field(ge=1, le=3)
    window: int = Field(ge=4)  # points
    hidden: PositiveInt
    layers: PositiveInt
    latent: PositiveInt
    dropout: float = Field(ge=0, lt=1)
    kl_weight: NonNegativeFloat  # with 0 nothing is sampled: a plain autoencoder
    kmeans_weight: NonNegativeFloat
    kmeans_rank: PositiveInt


class LstmVae(Network):
    """An LSTM's last state gives the latent, which starts an LSTM that is fed zeros."""

    architecture: VaeArchitecture
    targets = ()
    span: int  # points in a training window
    channels: tuple[str, ...] = ()  # read beside the positions

    def build(self, plan: VaeArchitecture, inputs: int, outputs: int) -> None:
        self.architecture = plan
        sizes: Any = {"hidden_size": plan.hidden, "num_layers": plan.layers, "batch_first": True}
        self.encoder = nn.LSTM(inputs, dropout=plan.dropout, **sizes)
        self.to_latent = nn.Linear(plan.hidden, 2 * plan.latent)
        self.from_latent = nn.Linear(plan.latent, plan.hidden)
        self.decoder = nn.LSTM(1, **sizes)
        self.output = nn.Linear(plan.hidden, outputs)

    @abstractmethod
    def calibrate(self, batch: Batch) -> None:
        """Take the scale of the inputs from a sample of training windows."""

    @abstractmethod
    def inputs(self, batch: Batch) -> torch.Tensor: ...

    def summary(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.encoder(inputs)[0][:, -1]

    def decode(self, latent: torch.Tensor, length: int) -> torch.Tensor:
        state = self.from_latent(latent).repeat(self.architecture.layers, 1, 1)
        zeros = latent.new_zeros(len(latent), length, 1)
        return self.output(self.decoder(zeros, (state, torch.zeros_like(state)))[0])

    def embed(self, batch: Batch) -> torch.Tensor:
        """The mean of the latent."""
        return self.to_latent(self.summary(self.inputs(batch))).chunk(2, dim=1)[0]

    def estimate(self, batch: Batch) -> Prediction:
        return {"latent": self.embed(batch).cpu().numpy()}

    def objective(self, inputs: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Squared error, KL divergence and k-means loss, each summed over one window."""
        plan = self.architecture
        mean, log_variance = self.to_latent(self.summary(inputs)).chunk(2, dim=1)
        latent = mean + bool(plan.kl_weight) * (log_variance / 2).exp() * torch.randn_like(mean)
        error = (self.decode(latent, target.shape[1]) - target).square().sum()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        loss = (error + plan.kl_weight * divergence) / len(inputs)
        return loss + plan.kmeans_weight * kmeans_loss(latent, plan.kmeans_rank, self.capturing)


class MsdPlan(VaeArchitecture):
    lags: list[PositiveInt] = Field(min_length=1)  # those within half the window are used


class MsdVae(LstmVae):
    """Reads one window's squared displacements, and predicts the MSD of the window next to it.

    What two neighbouring windows share is the state, so the latent keeps that and drops the noise.
    """

    architecture: MsdPlan
    centre: torch.Tensor
    scale: torch.Tensor
    power: torch.Tensor

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = MsdPlan.parse(architecture)
        self.lags = [lag for lag in sorted({1, *plan.lags}) if lag <= plan.window // 2]
        self.build(plan, len(self.lags), 1)
        self.span = 2 * plan.window
        self.register_buffer("power", torch.ones(()))  # a typical mean squared step
        self.register_buffer("centre", torch.zeros(len(self.lags)))
        self.register_buffer("scale", torch.ones(len(self.lags)))

    def calibrate(self, batch: Batch) -> None:
        path = self._halves(batch)["positions"]
        power = msd(path, [1])
        self.power.copy_(power[power > 0].median().nan_to_num(1))
        rises = self._rises(path)
        self.centre[:], self.scale[:] = rises.mean(0), rises.std(0).clamp(min=1e-3)

    def inputs(self, batch: Batch) -> torch.Tensor:
        path = batch["positions"]
        each = [pad(self._log(squares(path, n) / n), (n - 1, 0)) for n in self.lags]
        return torch.stack(each, dim=-1)

    def summary(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.encoder(inputs)[0].mean(1)

    def loss(self, batch: Batch) -> torch.Tensor:
        halves = self._halves(batch)
        target = (self._rises(halves["positions"]) - self.centre) / self.scale
        return self.objective(self.inputs(halves), target.roll(len(target) // 2, 0)[..., None])

    def _halves(self, batch: Batch) -> Batch:
        return {"positions": torch.cat(batch["positions"].chunk(2, dim=1))}

    def _log(self, squared: torch.Tensor) -> torch.Tensor:
        return (squared / self.power + 1e-3).log()

    def _rises(self, path: torch.Tensor) -> torch.Tensor:
        """ln MSD at the first lag, then its rise to each next: these are nearly independent."""
        return pad(self._log(msd(path, self.lags)), (1, 0)).diff(dim=1)


def squares(path: torch.Tensor, lag: int) -> torch.Tensor:
    return (path[:, lag:] - path[:, :-lag]).square().sum(-1)


def msd(path: torch.Tensor, lags: Sequence[int] | None = None) -> torch.Tensor:
    """(windows, lags); by default at every lag up to half the window."""
    return torch.stack(
        [squares(path, n).mean(1) for n in lags or range(1, path.shape[1] // 2 + 1)], dim=1
    )
