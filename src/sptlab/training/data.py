"""What a data set offers."""

from dataclasses import replace
from typing import Protocol

import torch

from sptlab.simulate.batch import Batch, Domain
from sptlab.simulate.camera import EXPOSURE, NOISE
from sptlab.tracks import Tracks

MEASURED = (EXPOSURE, NOISE, "angle")


class Data(Protocol):
    """A fixed set comes in parts, each of gap-free tracks of one length, truth in the channels."""

    @property
    def domain(self) -> Domain: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def validation(self) -> list[Tracks]: ...
    @property
    def test(self) -> list[Tracks]: ...

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        """The training batch of a step: the same whenever it is asked for."""


def without_truth(tracks: Tracks) -> Tracks:
    """What an estimator may see: the positions, and the camera and angle where they are known."""
    known = {name: tracks.channels[name] for name in MEASURED if name in tracks.channels}
    return replace(tracks, channels=known)
