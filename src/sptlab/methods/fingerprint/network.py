"""Networks that read a track's class off its raw positions, to compare with the fingerprint."""

from itertools import pairwise
from typing import Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import nn
from torch.nn.functional import cross_entropy

from sptlab.errors import SptlabError
from sptlab.nn.base import Network, Prediction
from sptlab.options import Options
from sptlab.simulate.batch import Batch

CHANNELS = 7  # positions and steps on three axes, and the step length


def _turned(positions: torch.Tensor) -> torch.Tensor:
    """Each track rotated or mirrored at random, or the network learns the tracks by heart."""
    count, _, dims = positions.shape
    axes: list[torch.Tensor] = []
    for axis in torch.randn(count, dims, dims, device=positions.device).unbind(2):
        for other in axes:  # Gram-Schmidt, as a library's QR would wait for the GPU
            axis = axis - (axis * other).sum(1, keepdim=True) * other
        axes.append(nn.functional.normalize(axis))
    return positions @ torch.stack(axes, 2)


class ClassifierArchitecture(Options):
    """The hyperparameters of `Classifier`."""

    kind: Literal["bilstm", "cnn"]
    widths: list[PositiveInt] = Field(min_length=1)
    classes: int = Field(ge=2)  # at most


class Classifier(Network):
    """A stack of bidirectional LSTMs or of dilated convolutions, averaged over time."""

    architecture: ClassifierArchitecture
    targets = ("label",)
    estimates = {"label": "track"}
    capturable = True
    unit: torch.Tensor

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        self.architecture = plan = ClassifierArchitecture.parse(architecture)
        self.recurrent = plan.kind == "bilstm"
        outputs = [width * (1 + self.recurrent) for width in plan.widths]
        self.layers = nn.ModuleList(
            nn.LSTM(before, after // 2, batch_first=True, bidirectional=True)
            if self.recurrent
            else nn.Sequential(
                nn.Conv1d(before, after, 3, padding="same", dilation=2**depth),
                nn.BatchNorm1d(after),
                nn.ReLU(),
            )
            for depth, (before, after) in enumerate(pairwise([CHANNELS, *outputs]))
        )
        width = outputs[-1]
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, plan.classes)
        )
        self.register_buffer("unit", torch.zeros(()))  # the first batch's mean step

    def forward(self, positions: torch.Tensor) -> torch.Tensor:
        """(tracks, points, dims) to logits. Only the common `unit` scales the input."""
        positions = nn.functional.pad(positions - positions[:, :1], (0, 3 - positions.shape[2]))
        steps = positions.diff(dim=1)
        length = steps.norm(dim=2, keepdim=True)
        if self.training:
            self.unit.copy_(torch.where(self.unit > 0, self.unit, length.mean()))
        reach = positions[:, 1:] / steps.shape[1] ** 0.5
        series = torch.cat([reach, steps, length], dim=2) / self.unit
        for layer in self.layers:
            series = layer(series)[0] if self.recurrent else layer(series.mT).mT
        return self.head(series.mean(dim=1))

    def for_data(self, data: Any, trained: bool) -> "Classifier":
        classes = data.truth["label"].classes if "label" in data.truth else None
        if not trained and len(classes or ()) > self.architecture.classes:
            raise SptlabError("There are more classes than model.network.classes. Raise it.")
        return self

    def loss(self, batch: Batch) -> torch.Tensor:
        labels = batch["label"][:, batch["label"].shape[1] // 2].long()
        return cross_entropy(self(_turned(batch["positions"])), labels)

    def estimate(self, batch: Batch) -> Prediction:
        return {"label": self(batch["positions"]).argmax(dim=1).cpu().numpy()}
