"""Networks that give each step's probability that diffusion is still anomalous.

`StepByStep` is the LSTM of "Sequence-to-Sequence Change-Point Detection in Single-Particle
Trajectories via Recurrent Neural Network for Measuring Self-Diffusion". `OneChange` is the default.
It reads `block_features`, which are invariant to shift, rotation, mirroring and scale.
"""

import math
from typing import Any

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.ndimage import uniform_filter1d
from torch import nn
from torch.nn.functional import cross_entropy, pad

from sptlab.errors import SptlabError
from sptlab.methods.changepoint.simulate import standardised
from sptlab.nn.base import Network, Prediction
from sptlab.nn.layers import LstmStack
from sptlab.options import Options
from sptlab.simulate.batch import Batch, Lengths
from sptlab.tracks import Tracks

LAGS = (1, 2, 3)  # of products between steps
SPANS = (1, 3, 9)  # blocks over which a displacement is taken, behind the edge and ahead of it
MOMENTS = 2 + len(LAGS)
WIDTH = 3 * MOMENTS + 2 * len(SPANS) + 9


def block_edges(steps: torch.Tensor, block: int) -> torch.Tensor:
    """Return the first step of each block, and the end. Blocks differ by one step at most."""
    length = steps.shape[-1]
    count = max(round(length / block), 1)
    return torch.arange(count + 1, device=steps.device) * length // count


def block_features(steps: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
    """Compute the input at each block edge: (tracks, dims, steps) to (tracks, edges, WIDTH)."""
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


class ChangeArchitecture(Options):
    """The hyperparameters of `ChangeNetwork`."""

    block: PositiveInt | None  # steps that are summed up in one input; None feeds them one by one
    recurrent: list[PositiveInt] = Field(min_length=1)  # LSTM widths
    dropout: float = Field(ge=0, lt=1)
    smoothing: PositiveInt  # steps of a centred moving average over the answer
    cautious_below: NonNegativeInt  # steps times axes; shorter tracks need more to be anomalous


class _Lstm(nn.Module):
    def __init__(self, width: int, plan: ChangeArchitecture, bidirectional: bool) -> None:
        super().__init__()
        self.layers = LstmStack(width, plan.recurrent, bidirectional)
        self.head = nn.Sequential(nn.Dropout(plan.dropout), nn.Linear(self.layers.outputs, 2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(x))


class StepByStep(nn.Module):
    """The paper's LSTM, which reads standardised steps forward in time and classifies each."""

    def __init__(self, plan: ChangeArchitecture) -> None:
        super().__init__()
        self.lstm = _Lstm(1, plan, bidirectional=False)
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
        """Cross-entropy of the class of each step."""
        return cross_entropy(self(steps), anomalous.long())

    def anomalous(self, steps: torch.Tensor) -> torch.Tensor:
        """Each step's probability of being anomalous, (tracks, steps)."""
        return self(steps).softmax(1)[:, 1]


class OneChange(nn.Module):
    """A bidirectional LSTM on blocks of steps that gives the distribution of one change point."""

    def __init__(self, plan: ChangeArchitecture, block: int) -> None:
        super().__init__()
        self.block, self.lstm = block, _Lstm(WIDTH, plan, bidirectional=True)
        self.cautious_below = plan.cautious_below

    def forward(self, steps: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        """Logits of a change at each edge. The first is "from the start" and the last "never".

        Like a log likelihood, a logit sums the evidence of the blocks before its edge.
        """
        evidence, own = self.lstm(block_features(steps, edges)).unbind(-1)
        return pad(evidence[:, :-1].cumsum(1), (1, 0)) / 4 + 4 * own

    def loss(self, steps: torch.Tensor, anomalous: torch.Tensor) -> torch.Tensor:
        """Cross-entropy of the position of the change point."""
        edges = block_edges(steps, self.block)
        # A change inside a block is shared between its two edges, by nearness.
        share = ((anomalous.sum(1, keepdim=True) - edges[:-1]) / edges.diff()).clamp(0, 1)
        return cross_entropy(self(steps, edges), pad(share, (1, 0), value=1) - pad(share, (0, 1)))

    def anomalous(self, steps: torch.Tensor) -> torch.Tensor:
        """Each step's probability of lying before the change, (tracks, steps)."""
        edges = block_edges(steps, self.block)
        logits = self(steps, edges)
        # Raising the odds of "from the start" keeps false alarms as rare as in longer tracks.
        logits[:, 0] += math.log(max(self.cautious_below / steps[0].numel(), 1))
        blocks = (1 - logits.softmax(1).cumsum(1)[:, :-1]).clamp(0, 1)
        return nn.functional.interpolate(blocks[:, None], steps.shape[-1], mode="linear")[:, 0]


class ChangeNetwork(Network):
    """A network that estimates `anomalous`, a probability for every point of a track."""

    architecture: ChangeArchitecture
    targets = ("anomalous",)
    estimates = {"anomalous": "point"}
    lengths = Lengths(20)
    capturable = True
    points_at_once = 100_000  # long tracks: fewer would leave an LSTM step too little to do

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = self.architecture = ChangeArchitecture.parse(architecture)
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
