"""A network that reads all the tracks of an experiment together, and labels every frame.

It is a U-Net of two levels. Convolutions act on single frames. On cells of four frames, attention
gathers the evidence within each track, and a pooled summary of the whole experiment tells each
track what the others are like. That summary does the work of empirical Bayes without any fitting.
"""

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sptlab.methods.local import features, rows
from sptlab.methods.local.labels import IMMOBILE, MOST_POPULATIONS, STATES
from sptlab.methods.local.simulate import QUANTITIES
from sptlab.nn.base import Network, Prediction
from sptlab.options import Options
from sptlab.simulate.batch import Batch, Lengths

LEVELS = (0.05, 0.5, 0.95)  # each of `QUANTITIES` is given as these quantiles
OUTPUTS = (len(QUANTITIES) * len(LEVELS), len(STATES), MOST_POPULATIONS, 1, 1)
# Each attention head's loss of score per cell of distance, towards the past and the future.
SLOPES = ((0.4, 30.0), (30.0, 0.4), (0.08, 30.0), (30.0, 0.08), (0.05, 0.05), (0.0, 0.0))
HEAD_WIDTH = 16
CLUSTERS, CLUSTER_WIDTH = 8, 16
NEARBY = 3  # frames; as a help in learning, the network also says if a change is this near
# The weights in the loss of `QUANTITIES`, and of the state, the count of states and the changes.
QUANTITY_WEIGHTS = (2.6, 0.9, 0.15, 0.8, 0.35, 0.05, 0.15)
STATE_WEIGHT, COUNT_WEIGHT, CHANGE_WEIGHT, NEARBY_WEIGHT = 0.7, 0.05, 6.0, 1.0


class Architecture(Options):
    filters: PositiveInt
    """Learned filters of the steps."""
    frame_width: PositiveInt
    cell_width: PositiveInt
    encoder: list[int] = Field(max_length=8)
    """The dilation of each convolution on frames before the cells, 4 at most."""
    decoder: list[int] = Field(max_length=8)
    """The same after the cells."""
    layers: PositiveInt
    """Layers on cells."""
    context: bool
    """Whether tracks learn from the summary of their experiment."""


def normalise(values: Tensor) -> Tensor:
    """Layer normalisation that stays in the precision of its input."""
    with torch.autocast(values.device.type, enabled=False):
        return functional.layer_norm(values, values.shape[-1:])


def silent(inputs: int, outputs: int) -> nn.Linear:
    """The last layer of a residual branch, which starts by adding nothing."""
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


class Convolution(nn.Module):
    """A residual branch over three places. `inside` is 0 between tracks."""

    def __init__(self, width: int, hidden: int, dilation: int) -> None:
        super().__init__()
        if not 1 <= dilation <= rows.STRIDE:
            raise ValueError(f"a dilation is from 1 to {rows.STRIDE}")
        self.dilation = dilation
        self.taps, self.out = nn.Linear(3 * width, hidden), silent(hidden, width)

    def forward(self, values: Tensor, inside: Tensor) -> Tensor:
        # As images with the channels last, the values need no copy.
        kernel = self.taps.weight.view(self.taps.out_features, 1, 3, -1).permute(0, 3, 1, 2)
        image = (values * inside)[:, None].permute(0, 3, 1, 2)
        hidden = functional.conv2d(
            image, kernel, self.taps.bias, padding=(0, self.dilation), dilation=(1, self.dilation)
        )
        return self.out(functional.gelu(hidden.permute(0, 2, 3, 1).squeeze(1)))


class Attention(nn.Module):
    """Attention within a track, with a linear bias for distance (Press et al., ICLR 2022)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = len(SLOPES) * HEAD_WIDTH
        self.project, self.out = nn.Linear(width, 3 * inner, bias=False), silent(inner, width)

    def forward(self, cells: Tensor, bias: Tensor) -> Tensor:
        heads = self.project(cells).unflatten(-1, (3, len(SLOPES), HEAD_WIDTH))
        query, key, value = (part.transpose(1, 2) for part in heads.unbind(2))
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Context(nn.Module):
    """A summary of each experiment: soft clusters of its cells, with their sizes and means."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, CLUSTERS + CLUSTER_WIDTH)
        self.digest = nn.Linear(CLUSTERS * (CLUSTER_WIDTH + 1) + 1, width)
        self.out = silent(width + CLUSTER_WIDTH, width)

    def forward(self, cells: Tensor, inside: Tensor, same: Tensor) -> Tensor:
        """`same` is (rows, rows), and 1 for two rows of one experiment."""
        projected = self.project(cells)
        with torch.autocast(cells.device.type, enabled=False):  # long sums need their digits
            scores, values = projected.float().split([CLUSTERS, CLUSTER_WIDTH], -1)
            shares = scores.softmax(-1) * inside
            sums = shares.mT @ functional.pad(values, (0, 1), value=1.0)
            sums = (same @ sums.flatten(1)).view_as(sums)
            sizes = sums[..., -1]
            total = sizes.sum(1, keepdim=True) + 1
            means = sums[..., :-1] / (sizes[..., None] + 1)
            summary = torch.cat([means.flatten(1), 4 * sizes / total, 8 * total.rsqrt()], 1)
        digest = functional.gelu(self.digest(summary))[:, None].expand(-1, cells.shape[1], -1)
        return self.out(torch.cat([digest, shares @ means], -1))


class LocalNetwork(Network):
    """Quantiles of α and K, the state and the probability of a change, for each slot of `rows`."""

    targets = ("slots", "rows")
    lengths = Lengths(9)
    capturable = True
    distance_bias: Tensor
    levels: Tensor
    quantity_weights: Tensor

    def __init__(self, **architecture: object) -> None:
        super().__init__()
        self.architecture = plan = Architecture.parse(architecture)
        fine, coarse, layers = plan.frame_width, plan.cell_width, range(plan.layers)
        self.features = features.Features(plan.filters)
        self.embed = nn.Linear(features.COUNT + plan.filters, fine)
        self.encoder = nn.ModuleList(Convolution(fine, fine, step) for step in plan.encoder)
        self.down = nn.Linear(rows.STRIDE * fine + plan.filters, coarse)
        self.contexts = nn.ModuleList(Context(coarse) for _ in layers if plan.context)
        self.convolutions = nn.ModuleList(Convolution(coarse, coarse * 4 // 3, 1) for _ in layers)
        self.attentions = nn.ModuleList(Attention(coarse) for _ in layers)
        self.up = nn.Linear(coarse, rows.STRIDE * fine, bias=False)
        self.decoder = nn.ModuleList(Convolution(fine, fine, step) for step in plan.decoder)
        self.head = silent(fine, sum(OUTPUTS))

        cells = torch.arange(rows.ROW // rows.STRIDE)
        ahead, slopes = cells - cells[:, None], torch.tensor(SLOPES)[..., None, None]
        constants = {
            "distance_bias": -torch.maximum(-slopes[:, 0] * ahead, slopes[:, 1] * ahead),
            "levels": torch.tensor(LEVELS),
            "quantity_weights": torch.tensor(QUANTITY_WEIGHTS),
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        """Quantiles (rows, slots, `QUANTITIES`, `LEVELS`), and logits as in `OUTPUTS`."""
        slots, facts = batch["slots"], batch["rows"]
        with torch.autocast(slots.device.type, enabled=False):
            per_frame, per_cell = self.features(slots, facts)
        frames = self.embed(per_frame)
        inside = (slots[..., rows.LAST, None] > 0).to(frames.dtype)
        for block in self.encoder:
            frames = frames + block(frames, inside)

        grouped = (frames * inside).view(*per_cell.shape[:2], -1)
        cells = self.down(torch.cat([grouped, per_cell.to(frames.dtype)], -1))
        track, filled = slots[:, :: rows.STRIDE, rows.LAST], inside[:, :: rows.STRIDE]
        related = (track[:, :, None] == track[:, None])[:, None]
        bias = torch.where(related, self.distance_bias.to(cells.dtype), -1e4)
        same = (facts[:, rows.EXPERIMENT, None] == facts[:, rows.EXPERIMENT]).float()
        for layer, attention in enumerate(self.attentions):
            cells = cells + attention(normalise(cells), bias)
            if self.contexts:
                cells = cells + self.contexts[layer](normalise(cells), filled, same)
            cells = cells + self.convolutions[layer](normalise(cells), filled)

        frames = frames + self.up(normalise(cells)).view_as(frames)
        for block in self.decoder:
            frames = frames + block(frames, inside)
        raw, state, count, change, nearby = self.head(frames).float().split(OUTPUTS, -1)
        below, median, above = raw.unflatten(-1, (-1, len(LEVELS))).unbind(-1)
        lower, upper = functional.softplus(below - 1), functional.softplus(above - 1)
        quantiles = torch.stack([median - lower, median, median + upper], -1)
        return quantiles, state, count, change[..., 0] - 4, nearby[..., 0] - 2

    def loss(self, batch: Batch) -> Tensor:
        """Pinball losses of the quantiles and cross-entropies of the rest, over the seen points."""
        quantiles, state, count, change, nearby = self(batch)
        truth, seen = batch["slots"][..., rows.INPUTS :], batch["slots"][..., rows.SEEN]
        true_state, true_change, true_count = truth[..., len(QUANTITIES) :].unbind(-1)
        miss = truth[..., : len(QUANTITIES), None] - quantiles
        pinball = (miss * (self.levels - (miss < 0).float())).sum(-1) * self.quantity_weights
        total = pinball[..., :-1].sum(-1) * (true_state != IMMOBILE) + pinball[..., -1]
        for weight, logits, true in (
            (STATE_WEIGHT, state, true_state),
            (COUNT_WEIGHT, count, true_count),
        ):
            total = (
                total - weight * logits.log_softmax(-1).gather(-1, true.long()[..., None])[..., 0]
            )
        true_nearby = functional.max_pool1d(true_change, 2 * NEARBY + 1, 1, NEARBY)
        surprise = functional.binary_cross_entropy_with_logits
        total = total + CHANGE_WEIGHT * surprise(change, true_change, reduction="none")
        total = total + NEARBY_WEIGHT * surprise(nearby, true_nearby, reduction="none")
        return (total * seen).sum() / seen.sum()

    def estimate(self, batch: Batch) -> Prediction:
        """For each slot: `quantiles`, and the probabilities `state`, `populations` and `change`."""
        quantiles, state, count, change, _ = self(batch)
        values = quantiles, state.softmax(-1), count.softmax(-1), change.sigmoid()
        names = "quantiles", "state", "populations", "change"
        return {n: np.asarray(v.flatten(0, 1).cpu()) for n, v in zip(names, values, strict=True)}
