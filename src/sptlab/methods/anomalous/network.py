"""One network for tracks of any length in 1D to 3D: P(recording) and P(hypothesis | recording)."""

from typing import Any, Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn.functional import conv2d, cross_entropy, gelu, scaled_dot_product_attention, silu

from sptlab.errors import SptlabError
from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous.features import (
    LOCAL_WIDTH,
    LONGEST,
    PATCH,
    SUMMARY_WIDTH,
    Features,
    Inputs,
    batches,
)
from sptlab.nn.base import GPU_BATCH_FACTOR, Network, Prediction
from sptlab.options import Options
from sptlab.simulate.batch import Batch, Lengths
from sptlab.stats.intervals import quantiles
from sptlab.tracks import Tracks

MERGED = 4  # patches in a token of the attention layers
HEAD_WIDTH = 32  # of each attention head
RECORDING_WEIGHT = 0.5  # of the recording's cross-entropy, beside that of the hypothesis


class Architecture(Options):
    """The widths and depths of the network's four stages."""

    axis_width: PositiveInt  # convolutions along each axis alone
    axis_layers: NonNegativeInt
    track_width: PositiveInt  # convolutions over the mean of the axes
    track_layers: NonNegativeInt
    attention_width: PositiveInt
    attention_layers: NonNegativeInt
    dense_width: PositiveInt

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.attention_width % HEAD_WIDTH:
            raise ValueError(f"attention_width must be a multiple of {HEAD_WIDTH}")
        return self


def _gate(values: Tensor) -> Tensor:
    """A gated linear unit. Its products give the squares and correlations of steps directly."""
    signal, gate = values.chunk(2, dim=-1)
    return signal * silu(gate)


class _Convolution(nn.Module):
    """A residual gated convolution over three neighbours, on (tracks, time, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.filter = nn.Conv1d(width, 2 * width, 3)

    def forward(self, x: Tensor) -> Tensor:
        # As an image with its channels last, the input needs no copy.
        image, weight = x.mT[:, :, None], self.filter.weight[:, :, None]
        return x + _gate(conv2d(image, weight, self.filter.bias, padding=(0, 1))[:, :, 0].mT)


class _Attention(nn.Module):
    """A transformer layer with normalised inputs, on (tracks, tokens, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 3 * width), nn.Linear(3 * width // 2, width)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.project(self.norms[0](x)).unflatten(-1, (3, -1, HEAD_WIDTH))
        attended = scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4))
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.narrow(_gate(self.widen(self.norms[1](x))))


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean over the last axis but one, in single precision."""
    total = (weights[..., None, :].to(values.dtype) @ values)[..., 0, :].float()
    return total / weights.sum(-1, keepdim=True).clamp(min=1e-6)


class AnomalousNetwork(Network):
    """Reads each axis alone, then the mean of the axes, then the whole track with attention.

    The result does not depend on the origin, the unit, the order of the axes or their signs.
    """

    architecture: Architecture
    targets = ("alpha",)
    estimates = {"alpha": "track"}
    lengths = Lengths(9)
    capturable = True
    hypothesis_prior: Tensor
    recording_prior: Tensor
    recording_codes: Tensor
    alphas: Tensor
    is_brownian: Tensor

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = self.architecture = Architecture.parse(architecture)
        axis, track, wide = plan.axis_width, plan.track_width, plan.attention_width
        dense = plan.dense_width
        self.features = Features()
        self.summary = nn.Sequential(nn.Linear(SUMMARY_WIDTH, wide), nn.GELU())
        self.axis_context = nn.Linear(wide, 2 * axis)
        self.patches = nn.Linear(LOCAL_WIDTH, 2 * axis, bias=False)
        self.axis_layers = nn.Sequential(*(_Convolution(axis) for _ in range(plan.axis_layers)))
        self.axis_dense = nn.Sequential(
            nn.Linear(wide + axis, wide), nn.GELU(), nn.Linear(wide, wide)
        )
        self.joined, self.track_context = nn.Linear(axis, track), nn.Linear(wide, track)
        self.track_layers = nn.Sequential(*(_Convolution(track) for _ in range(plan.track_layers)))
        self.tokens = nn.Linear(MERGED * track, wide)
        self.attention = nn.Sequential(
            *(_Attention(wide) for _ in range(plan.attention_layers)), nn.LayerNorm(wide)
        )
        self.dense = nn.Linear(3 * wide + track, dense)
        self.recording_head = nn.Linear(dense, len(h.RECORDINGS))
        classes = [h.RECORDINGS[:, [i]] == np.arange(n) for i, n in enumerate(h.CLASS_COUNTS)]
        codes = np.hstack([h.RECORDINGS[:, :1] < 0, *classes])
        self.given_recording = nn.Linear(codes.shape[1], dense, bias=False)
        self.hypothesis_head = nn.Sequential(
            nn.GELU(), nn.Linear(dense, dense), nn.GELU(), nn.Linear(dense, len(h.MOTION))
        )
        constants = {
            "hypothesis_prior": np.log(h.HYPOTHESIS_PRIOR),
            "recording_prior": np.log(h.RECORDING_PRIOR),
            "recording_codes": codes,
            "alphas": h.ALPHA,
            "is_brownian": h.IS_BROWNIAN,
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values).float(), persistent=False)

    def check(self, batch: Batch) -> None:
        super().check(batch)
        if batch["positions"].shape[1] > LONGEST:
            raise SptlabError(f"The network reads {LONGEST - 1} steps at most. Lower data.steps.")
        if "hypothesis" not in batch and not ((batch["alpha"] - 1).abs() <= 1).all():
            raise SptlabError("α lies between 0 and 2, but the data's alpha does not.")

    def forward(self, batch: Batch) -> Tensor:
        """A vector for each track, (tracks, dense_width), from which the two heads read."""
        exact = torch.autocast(batch["positions"].device.type, enabled=False)
        with exact:  # long tracks fix their summary to more digits than half precision has
            inputs: Inputs = self.features(batch)
            summary = self.summary(inputs.summary)
        patches = inputs.inside.unflatten(1, (-1, PATCH)).mean(-1)
        x = _gate(self.patches(inputs.local) + self.axis_context(summary)[:, :, None])
        x = self.axis_layers(x.flatten(0, 1)).view(x.shape)
        along_axes = _mean(x, patches[:, None].expand(x.shape[:3]))
        with exact:
            whole = _mean(self.axis_dense(torch.cat([summary, along_axes], -1)), inputs.axis_weight)

        x = (x * inputs.axis_weight[..., None, None].to(x.dtype)).sum(1, dtype=x.dtype)
        x = self.track_layers(self.joined(x) + self.track_context(whole)[:, None])
        tokens = self.tokens(x.reshape(len(x), -1, MERGED * x.shape[-1]))
        tokens = self.attention(torch.cat([whole[:, None], tokens.float()], 1))
        pooled = [whole, tokens[:, 0], _mean(x, patches)]
        with exact:
            pooled.append(_mean(tokens[:, 1:], patches.unflatten(1, (-1, MERGED)).mean(-1)))
            return self.dense(torch.cat(pooled, -1))

    def recording_logits(self, vectors: Tensor) -> Tensor:
        """The logits of P(recording | track), (tracks, recordings)."""
        return self.recording_head(gelu(vectors)) + self.recording_prior

    def hypothesis_logits(self, vectors: Tensor, recording: Tensor) -> Tensor:
        """The logits of P(hypothesis | track, recording). The two arguments are broadcast."""
        given = self.given_recording(self.recording_codes[recording])
        return self.hypothesis_head(vectors + given) + self.hypothesis_prior

    def joint(self, vectors: Tensor, recordings: Tensor | None = None) -> Tensor:
        """P(recording, hypothesis | track), (tracks, recordings, hypotheses). None is all."""
        if recordings is None:
            recordings = torch.arange(len(h.RECORDINGS), device=vectors.device)
        recordings = recordings.to(vectors.device)
        marginal = self.recording_logits(vectors).softmax(-1)[:, recordings, None]
        logits = self.hypothesis_logits(vectors[:, None], recordings)
        # fBm and SBM with α = 1 are Brownian motion, so these three get one likelihood.
        shared = (logits - self.hypothesis_prior) @ self.is_brownian / self.is_brownian.sum()
        logits = logits.lerp(shared[..., None] + self.hypothesis_prior, self.is_brownian)
        return marginal * logits.softmax(-1)

    def loss(self, batch: Batch) -> Tensor:
        vectors = self(batch)
        with torch.autocast(vectors.device.type, enabled=False):
            if "hypothesis" not in batch:  # a user's own tracks, of which only α is known
                distance = (batch["alpha"][:, :1] - self.alphas).abs()
                fitting = self.joint(vectors).sum(1) * (distance < 0.51 * h.ALPHA_STEP)
                return -(fitting.sum(1) + 1e-12).log().mean()
            hypothesis, recording = (batch[k][:, 0].long() for k in ("hypothesis", "recording"))
            return cross_entropy(
                self.hypothesis_logits(vectors, recording), hypothesis
            ) + RECORDING_WEIGHT * cross_entropy(self.recording_logits(vectors), recording)

    def estimate(self, batch: Batch) -> Prediction:
        return describe(self.posterior(self(batch)))

    @torch.inference_mode()
    def vectors(self, tracks: Tracks) -> Tensor:
        """The result of `forward` for tracks of any lengths, with or without gaps."""
        self.eval()
        device = self.device
        result = torch.empty(len(tracks), self.architecture.dense_width, device=device)
        at_once = self.points_at_once * (1 if device.type == "cpu" else GPU_BATCH_FACTOR)
        for rows, batch in batches(tracks, at_once):
            result[rows] = self({name: values.to(device) for name, values in batch.items()})
        return result

    @torch.inference_mode()
    def posterior(self, vectors: Tensor) -> np.ndarray:
        """P(hypothesis | track) of each track alone, (tracks, hypotheses)."""
        parts = [self.joint(part).sum(1) for part in vectors.split(64)]
        return torch.cat(parts).cpu().double().numpy()


def describe(posterior: np.ndarray) -> Prediction:
    """α with its 90% interval, and each model's probability, from P(hypothesis | track).

    α is the median over the hypotheses that have one. For the interval, the probability of
    "other" is spread over all α, so that a track which fits no model gets a wide one.
    """
    models = posterior @ h.TO_MODEL
    exponents = posterior @ h.TO_ALPHA + 1e-30
    result = quantiles("alpha", exponents + models[:, [h.OTHER]] / len(h.ALPHAS), h.ALPHA_EDGES)
    result["alpha"] = quantiles("alpha", exponents, h.ALPHA_EDGES)["alpha"]
    result["alpha_q05"] = np.minimum(result["alpha_q05"], result["alpha"])
    result["alpha_q95"] = np.maximum(result["alpha_q95"], result["alpha"])
    result = {name: values.clip(0, h.ALPHAS[-1]) for name, values in result.items()}
    return result | {f"p_{name}": models[:, i] for i, name in enumerate(h.MODELS)}
