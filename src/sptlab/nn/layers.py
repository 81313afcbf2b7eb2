"""Layers that several networks share."""

from collections.abc import Sequence

import torch
from torch import nn


class LstmStack(nn.ModuleList):
    """LSTM layers in a row, each of its own width.

    It maps (tracks, steps, `inputs`) to (tracks, steps, `outputs`). A bidirectional layer gives
    twice its width, and a stack with no layers gives its input back.
    """

    def __init__(self, inputs: int, widths: Sequence[int], bidirectional: bool = False) -> None:
        super().__init__()
        self.outputs = inputs
        for width in widths:
            self.append(nn.LSTM(self.outputs, width, batch_first=True, bidirectional=bidirectional))
            self.outputs = width * (2 if bidirectional else 1)

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        for layer in self:
            series, _ = layer(series)
        return series
