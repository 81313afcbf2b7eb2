"""Sequence-to-sequence networks that tell, for each step, whether diffusion is still anomalous."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.ndimage import uniform_filter1d
from torch import nn
from torch.nn.functional import cross_entropy, pad

from sptlab.errors import SptlabError
from sptlab.methods.changepoint.features import WIDTH, block_edges, block_features
from sptlab.methods.changepoint.simulate import standardised
from sptlab.nn.base import Network, Prediction
from sptlab.options import Options
from sptlab.simulate.batch import Batch
from sptlab.tracks import Tracks


class Architecture(Options):
    block: PositiveInt | None  # steps that are summed up in one input; None feeds them one by one
    recurrent: list[PositiveInt] = Field(min_length=1)  # LSTM widths
    dropout: float = Field(ge=0, lt=1)
    smoothing: PositiveInt  # steps of a centred moving average over the answer
    cautious_below: NonNegativeInt  # steps times axes; shorter tracks need more to be anomalous


class _Lstm(nn.Module):
    def __init__(self, width: int, plan: Architecture, directions: int) -> None:
        super().__init__()
        inputs = [width, *(directions * size for size in plan.recurrent)]
        self.layers = nn.ModuleList(
            nn.LSTM(a, b // directions, batch_first=True, bidirectional=directions == 2)
            for a, b in pairwise(inputs)
        )
        self.head = nn.Sequential(nn.Dropout(plan.dropout), nn.Linear(inputs[-1], 2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x, _ = layer(x)
        return self.head(x)


class StepByStep(nn.Module):
    """The paper's: reads standardised steps forward in time, and classifies each on its own."""

    def __init__(self, plan: Architecture) -> None:
        super().__init__()
        self.lstm = _Lstm(1, plan, directions=1)
        # The signal lies in products of steps. From torch's small first weights the gates are all
        # but linear and forget at once, and the loss stays at chance for hundreds of batches.
        for layer in self.lstm.layers:
            assert isinstance(layer, nn.LSTM)
            inputs, recurrent, bias, second_bias = layer.parameters()
            nn.init.normal_(inputs, std=layer.input_size**-0.5)
            nn.init.orthogonal_(recurrent)
            nn.init.zeros_(second_bias)
            nn.init.ones_(nn.init.zeros_(bias).detach().chunk(4)[1])  # the forget gate

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        """Logits of normal and anomalous, (tracks, 2, steps)."""
        if steps.shape[1] != 1:
            raise SptlabError("The paper's network reads one axis. Set data.dims=1.")
        return self.lstm(standardised(steps).mT).mT

    def loss(self, steps: torch.Tensor, anomalous: torch.Tensor) -> torch.Tensor:
        return cross_entropy(self(steps), anomalous.long())

    def anomalous(self, steps: torch.Tensor) -> torch.Tensor:
        return self(steps).softmax(1)[:, 1]


class OneChange(nn.Module):
    """Reads blocks of steps both ways, and gives the distribution of a single change point."""

    def __init__(self, plan: Architecture, block: int) -> None:
        super().__init__()
        self.block, self.lstm = block, _Lstm(WIDTH, plan, directions=2)
        self.cautious_below = plan.cautious_below

    def forward(self, steps: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        """Logits of a change at each edge. The first is "from the start" and the last "never".

        Like a log likelihood, a logit sums the evidence of the blocks before its edge.
        """
        evidence, own = self.lstm(block_features(steps, edges)).unbind(-1)
        return pad(evidence[:, :-1].cumsum(1), (1, 0)) / 4 + 4 * own

    def loss(self, steps: torch.Tensor, anomalous: torch.Tensor) -> torch.Tensor:
        edges = block_edges(steps, self.block)
        # A change inside a block is shared between its two edges, by nearness.
        share = ((anomalous.sum(1, keepdim=True) - edges[:-1]) / edges.diff()).clamp(0, 1)
        return cross_entropy(self(steps, edges), pad(share, (1, 0), value=1) - pad(share, (0, 1)))

    def anomalous(self, steps: torch.Tensor) -> torch.Tensor:
        edges = block_edges(steps, self.block)
        logits = self(steps, edges)
        # Raising the odds of "from the start" keeps false alarms as rare as in longer tracks.
        logits[:, 0] += math.log(max(self.cautious_below / steps[0].numel(), 1))
        blocks = (1 - logits.softmax(1).cumsum(1)[:, :-1]).clamp(0, 1)
        return nn.functional.interpolate(blocks[:, None], steps.shape[-1], mode="linear")[:, 0]


class ChangeNetwork(Network):
    architecture: Architecture
    targets = ("anomalous",)
    points_at_once = 100_000  # long tracks: fewer would leave an LSTM step too little to do

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = self.architecture = Architecture.parse(architecture)
        self.reader = OneChange(plan, plan.block) if plan.block else StepByStep(plan)

    def loss(self, batch: Batch) -> torch.Tensor:
        return self.reader.loss(batch["positions"].mT.diff(), batch["anomalous"][:, :-1])

    def estimate(self, batch: Batch) -> Prediction:
        steps = self.reader.anomalous(batch["positions"].mT.diff())
        anomalous = pad(steps, (0, 1), "replicate").cpu().numpy()
        if self.architecture.smoothing == 1:
            return {"anomalous": anomalous}
        smooth = uniform_filter1d(anomalous, self.architecture.smoothing, mode="nearest")
        return {"anomalous": smooth, "unfiltered/anomalous": anomalous}

    def estimate_windows(self, tracks: Tracks, starts: np.ndarray, steps: int) -> Prediction:
        """A value for each point, the windows end to end."""
        estimates = super().estimate_windows(tracks, starts, steps)
        return {name: values.ravel() for name, values in estimates.items()}
