"""What every LSTM-VAE here shares: the encoder, the KL divergence and the k-means loss."""

from typing import Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator
from torch import Tensor, nn

from sptlab.nn.base import Network, Prediction
from sptlab.options import Options
from sptlab.simulate.batch import Batch
from sptlab.tracks import Tracks

PURIFICATIONS = 48  # they part eigenvalues that differ by a ten-thousandth of the sum of all


def kmeans_loss(latent: Tensor, rank: int, capturing: bool = False) -> Tensor:
    """The spectral relaxation of k-means, per window: Eq. 6 of Deep-SEES.

    It is Tr(ZᵀZ) - Tr(FᵀZᵀZF), which by Ky Fan's theorem is the sum of all but the `rank` largest
    eigenvalues of the Gram matrix of the latents, (windows, width).
    """
    if capturing:  # an eigensolver would wait for the GPU
        gram = latent.double().T @ latent.double()
        rest = gram.diagonal().sum() - (gram * _leading(gram.detach(), rank)).sum()
        return rest.float() / len(latent)
    latent = latent.to(torch.promote_types(latent.dtype, torch.float32))
    gram = (latent[:, :, None] * latent[:, None]).sum(0)  # autocast would halve a matrix product
    fixed = gram.detach().cpu() if gram.is_mps else gram.detach()  # MPS has no eigensolver
    rest = torch.linalg.eigh(fixed).eigenvectors[:, :-rank].to(gram.device)
    return (rest[:, None] * gram[..., None] * rest).sum() / len(latent)


def _leading(gram: Tensor, rank: int) -> Tensor:
    """The projector on the `rank` leading eigenvectors, from products alone.

    X² lowers the eigenvalues between 0 and 1, and 2X - X² raises them. Taking the one that moves
    the trace towards `rank` drives the leading ones to 1 and the rest to 0.
    """
    x = gram / (1.01 * gram.diagonal().sum())
    for _ in range(PURIFICATIONS):
        x = x.lerp(x @ x, (x.diagonal().sum() - rank).sign())
    return x


class VaeArchitecture(Options):
    """The sizes and the weights of the losses that every LSTM-VAE here has."""

    dims: int = Field(ge=1, le=3)
    window: int = Field(ge=4)  # points
    positions: str
    channels: list[str]  # read beside the positions, and never rotated
    hidden: PositiveInt
    layers: PositiveInt
    latent: PositiveInt
    dropout: float = Field(ge=0, lt=1)
    kl_weight: NonNegativeFloat  # with 0 nothing is sampled: a plain autoencoder
    kmeans_weight: NonNegativeFloat
    kmeans_rank: PositiveInt

    @model_validator(mode="after")
    def _reads_something(self) -> Self:
        if self.positions == "unused" and not self.channels:
            raise ValueError("with the positions unused, channels must name a column to read")
        return self


class LstmVae(Network):
    """What the default and the published network share: an LSTM encoder and the latent's losses."""

    architecture: VaeArchitecture
    capturable = True
    span: int  # points in a training window

    def build_encoder(self, architecture: VaeArchitecture, inputs: int) -> None:
        self.architecture, self.channels = architecture, tuple(architecture.channels)
        self.axes = 0 if architecture.positions == "unused" else architecture.dims
        hidden, layers = architecture.hidden, architecture.layers
        self.encoder = nn.LSTM(
            inputs, hidden, layers, batch_first=True, dropout=architecture.dropout * (layers > 1)
        )
        self.to_latent = nn.Linear(hidden, 2 * architecture.latent)

    def for_training(self, tracks: Tracks) -> Tracks:
        """The tracks whose gap-free windows it learns from."""
        return tracks

    def calibrate(self, batch: Batch) -> None:
        """Take the scale of the inputs from a sample of training windows."""
        raise NotImplementedError

    def embed(self, batch: Batch) -> Tensor:
        """The mean of each window's latent, (windows, width)."""
        raise NotImplementedError

    def estimate(self, batch: Batch) -> Prediction:
        return {"latent": self.embed(batch).cpu().numpy()}

    def sample(self, mean: Tensor, log_variance: Tensor) -> tuple[Tensor, Tensor]:
        """A draw of the latents, and their weighted KL divergence and k-means loss per window."""
        plan = self.architecture
        latent = mean + bool(plan.kl_weight) * (log_variance / 2).exp() * torch.randn_like(mean)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2 / len(mean)
        clustering = kmeans_loss(latent, plan.kmeans_rank, self.capturing)
        return latent, plan.kl_weight * divergence + plan.kmeans_weight * clustering
