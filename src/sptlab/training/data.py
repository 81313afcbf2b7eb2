"""What a data set offers to an estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol, cast

import torch

from sptlab.errors import SptlabError
from sptlab.simulate.batch import Batch, Domain, Target
from sptlab.simulate.camera import EXPOSURE, NOISE
from sptlab.tracks import Tracks

MEASURED = (EXPOSURE, NOISE, "angle")  # channels that are recorded, and so are no truth


class Data(Protocol):
    """A stream of training batches, and fixed validation and test sets.

    A fixed set comes in parts. Each holds gap-free tracks, with the truth in its channels.
    """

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


class DeclaredData(Data, Protocol):
    """A data set that a config can name. It says what it holds before anything is trained."""

    @property
    def truth(self) -> Mapping[str, Target]:
        """The channels that hold true values."""

    @property
    def example(self) -> Tracks:
        """A few tracks like those of the test set, on which models are tried."""


class WholeTracks(Protocol):
    """A data set whose training tracks are a fixed set, for methods that need no labels."""

    @property
    def training(self) -> Tracks: ...
    @property
    def states(self) -> int | None:
        """How many classes the channel `label` has; None if there are no labels."""

    @property
    def batch_size(self) -> int: ...


def whole(data: Data) -> WholeTracks:
    """The data set as `WholeTracks`. One that only streams batches is refused."""
    if not (hasattr(type(data), "training") and hasattr(type(data), "states")):
        raise SptlabError(
            "Segmentation learns from a fixed set of whole tracks, such as data=slow_fast or "
            "data=recorded."
        )
    return cast(WholeTracks, data)


def without_truth(tracks: Tracks) -> Tracks:
    """What an estimator may see: the positions, and the camera and angle where they are known."""
    known = {name: tracks.channels[name] for name in MEASURED if name in tracks.channels}
    return replace(tracks, channels=known)
