"""The network that estimates the Hurst exponent H of a short window of a track.

Features of the steps pass through LSTM layers, are averaged over time, and pass through dense
layers to two heads. One neuron regresses H, and 21 neurons classify it in steps of 0.05. The two
heads and their "tandem" rule are from "Extreme heterogeneity in the microrheology of lamellar
surfactant gels analyzed with neural networks".
"""

from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import nn
from torch.nn.functional import cross_entropy, l1_loss

from sptlab.errors import SptlabError
from sptlab.methods.hurst.features import FEATURES
from sptlab.nn.base import Network, Prediction
from sptlab.nn.layers import LstmStack
from sptlab.options import Options
from sptlab.simulate.batch import Batch
from sptlab.stats.intervals import quantiles

CLASSES = np.linspace(0, 1, 21)  # the values of H that the 21 neurons stand for
EDGES = np.concatenate([[0], (CLASSES[1:] + CLASSES[:-1]) / 2, [1]])
ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU, "tanh": nn.Tanh}


class Tandem(Options):
    """The rule that combines the two heads, as a regression shrinks away from H = 0 and 1.

    Where both heads put H below `low`, or both above `high`, the 21 neurons decide.
    """

    low: float
    high: float
    sharpness: PositiveFloat | None  # None takes the top neuron; a number, a smoothed peak

    def combine(self, single: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """The tandem H, from the 1-neuron H, (windows,), and the classes', (windows, 21)."""
        if self.sharpness is None:
            peak = CLASSES[probability.argmax(axis=1)]
        else:
            weight = (probability / np.diff(EDGES)) ** self.sharpness
            peak = weight @ CLASSES / weight.sum(axis=1)
        low = (single <= self.low) & (peak < self.low)
        high = (single >= self.high) & (peak > self.high)
        return np.where(low | high, peak, single)


class HurstArchitecture(Options):
    """The input features, layers and heads of a `HurstNetwork`."""

    features: Literal["radial", "first_axis", "dot_products", "dot_products_and_camera"]
    recurrent: list[PositiveInt]  # LSTM widths; with none, the window is flattened
    dense: list[PositiveInt]
    activation: Literal["relu", "silu", "tanh"]
    dropout: float = Field(ge=0, lt=1)
    steps: PositiveInt | None = None  # the window length, which only flattening fixes
    tandem: Tandem | None = None  # with it, there is a 21-neuron head too
    shared: bool = True  # both heads on the same hidden layers, or a model each


class _Hidden(nn.Module):
    def __init__(self, plan: HurstArchitecture) -> None:
        super().__init__()
        self.recurrent = LstmStack(FEATURES[plan.features].width, plan.recurrent)
        widths = [self.recurrent.outputs * (1 if plan.recurrent else plan.steps or 1), *plan.dense]
        self.dense = nn.Sequential()
        for a, b in pairwise(widths):
            self.dense.extend(
                [nn.Dropout(plan.dropout), nn.Linear(a, b), ACTIVATIONS[plan.activation]()]
            )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.recurrent(x)
        return self.dense(x.mean(1) if self.recurrent else x.flatten(1))


class HurstNetwork(Network):
    """A network from a window of positions to its H.

    The 1-neuron head gives H. The 21-neuron head gives its interval and the tandem estimate.
    """

    architecture: HurstArchitecture
    targets = ("hurst",)
    estimates = {"hurst": "track"}
    capturable = True

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = self.architecture = HurstArchitecture.parse(architecture)
        self.hidden = nn.ModuleList(_Hidden(plan) for _ in range(1 if plan.shared else 2))
        width = [FEATURES[plan.features].width, *plan.recurrent, *plan.dense][-1]
        self.single = nn.Linear(width, 1)
        self.classes = nn.Linear(width, len(CLASSES)) if plan.tandem else None

    def forward(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor | None]:
        """H, (tracks,), and the logits of CLASSES, (tracks, 21)."""
        x = FEATURES[self.architecture.features].compute(batch)
        if not self.architecture.recurrent and x.shape[1] != self.architecture.steps:
            raise SptlabError(
                f"A feed-forward network reads only its own length (steps="
                f"{self.architecture.steps}), not {x.shape[1]}. baselines.NAME=null leaves one out."
            )
        hidden = [layers(x) for layers in self.hidden]
        logits = None if self.classes is None else self.classes(hidden[-1])
        return 0.5 + self.single(hidden[0])[:, 0], logits

    def loss(self, batch: Batch) -> torch.Tensor:
        """The absolute error of the one neuron, plus the cross-entropy of the 21."""
        single, logits = self(batch)
        truth = batch["hurst"][:, batch["hurst"].shape[1] // 2]
        loss = l1_loss(single, truth)
        if logits is None:
            return loss
        nearest = (truth.clamp(0, 1) * (len(CLASSES) - 1)).round().long()
        return loss + 0.1 * cross_entropy(logits, nearest)  # an error of 0.1 weighs as one nat

    def estimate(self, batch: Batch) -> Prediction:
        """H of each window; with both heads, also its 90% interval and the tandem H."""
        single, logits = self(batch)
        hurst = single.clamp(0, 1).cpu().double().numpy()
        if self.architecture.tandem is None:
            return {"hurst": hurst}
        probability = logits.cpu().double().softmax(-1).numpy()
        interval = quantiles("hurst", probability, EDGES)
        return {
            "hurst": hurst,
            "hurst_q05": np.minimum(interval["hurst_q05"], hurst),
            "hurst_q95": np.maximum(interval["hurst_q95"], hurst),
            "tandem/hurst": self.architecture.tandem.combine(hurst, probability),
        }
