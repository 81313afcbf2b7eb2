"""What training and analyses need from a network."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import nn

from sptlab.errors import SptlabError
from sptlab.options import Options
from sptlab.simulate.batch import Batch, windows
from sptlab.tracks import Tracks

TINY = 1e-30  # a floor for divisors and logarithms in single precision
POINTS_AT_ONCE = 16_000  # activations of this many points stay in the processor's cache

# Column name -> a value per track or per point. "variant/name" is another estimate of "name".
Prediction = dict[str, np.ndarray]


class Network(nn.Module, ABC):
    architecture: Options  # with the class, all that is needed to build it again
    targets: tuple[str, ...]  # the channels that `loss` reads
    stored_as = ""  # its name in the header of a weights file, if not that of its class
    points_at_once = POINTS_AT_ONCE
    capturing = False  # while true, `loss` is being recorded and must not wait for the GPU

    @abstractmethod
    def __init__(self, **architecture: Any) -> None:
        super().__init__()

    def check(self, batch: Batch) -> None:
        """Refuse training data that it cannot learn from. One batch stands for all."""
        for name in set(self.targets) - set(batch):
            raise SptlabError(f"The network learns {name!r}, which this data set does not have.")

    @abstractmethod
    def loss(self, batch: Batch) -> torch.Tensor: ...

    @abstractmethod
    def estimate(self, batch: Batch) -> Prediction: ...

    @torch.inference_mode()
    def estimate_windows(self, tracks: Tracks, starts: np.ndarray, steps: int) -> Prediction:
        """Estimates for gap-free windows, which are gathered a batch at a time."""
        self.eval()
        device, size = next(self.parameters()).device, max(self.points_at_once // steps, 1)
        result: Prediction = {}
        for first in range(0, len(starts), size):
            estimates = self.estimate(windows(tracks, starts[first : first + size], steps, device))
            for name, values in estimates.items():
                if name not in result:
                    result[name] = np.empty((len(starts), *values.shape[1:]))
                result[name][first : first + size] = values
        return result
