"""`Network`, the contract between a torch module and sptlab's training and analyses."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from sptlab.parallel import progress
from sptlab.simulate.batch import Batch, Lengths, Per, windows
from sptlab.tracks import Tracks

TINY = 1e-30  # a floor for divisors and logarithms in single precision
POINTS_AT_ONCE = 16_000  # activations of this many points stay in the processor's cache
GPU_BATCH_FACTOR = 16  # a GPU gets batches that are so many times larger

# Column name -> a value per track or per point. "variant/name" is another estimate of "name".
Prediction = dict[str, np.ndarray]


class Network(nn.Module, ABC):
    """A torch module that learns by its `loss` and answers by its `estimate`.

    The attributes below have defaults that suit a network with one number for each track.
    """

    architecture: Any = None
    """The constructor's arguments as `Options`. With them a weights file can stand alone."""

    targets: tuple[str, ...] = ()
    """The channels that `loss` reads. A data set that lacks one is refused."""

    estimates: Mapping[str, Per] = {}
    """The outputs of `estimate`, and whether for each "track" or each "point"."""

    lengths = Lengths(15, 15)
    """The windows that recorded tracks are cut into, unless `data.steps` says otherwise."""

    capturable = False
    """Whether `loss` is free of Python's random numbers and of branches on the data, so that a
    CUDA graph can replay it. Then `trainer.capture=auto` captures it."""

    stored_as = ""  # its name in the header of a weights file, if not that of its class
    points_at_once = POINTS_AT_ONCE
    capturing = False  # while true, `loss` is being recorded and must not wait for the GPU

    @abstractmethod
    def loss(self, batch: Batch) -> torch.Tensor:
        """The number that training lowers."""

    @abstractmethod
    def estimate(self, batch: Batch) -> Prediction:
        """NumPy arrays by name, each (tracks,) or, for an output per point, (tracks, points)."""

    def check(self, batch: Batch) -> None:
        """Refuse training data that it cannot learn from. One batch stands for all."""

    def for_data(self, data: Any, trained: bool) -> Self:
        """The network to train on a data set or, if it is `trained`, to score on it.

        Only a network whose architecture describes its data, as by a frame interval, overrides it.
        """
        return self

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @torch.inference_mode()
    def estimate_windows(self, tracks: Tracks, starts: np.ndarray, steps: int) -> Prediction:
        """Estimates for the gap-free windows of so many `steps` that begin at the points `starts`.

        Each array has a row for each window. The windows are gathered a batch at a time.
        """
        self.eval()
        device = self.device
        points = self.points_at_once * (1 if device.type == "cpu" else GPU_BATCH_FACTOR)
        size = max(points // steps, 1)
        result: Prediction = {}
        for first in progress(range(0, len(starts), size), "windows"):
            estimates = self.estimate(windows(tracks, starts[first : first + size], steps, device))
            for name, values in estimates.items():
                if name not in result:
                    result[name] = np.empty((len(starts), *values.shape[1:]))
                result[name][first : first + size] = values
        return result
