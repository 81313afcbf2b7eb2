"""Data sets of whole tracks, for the methods that learn without labels."""

from typing import Protocol, runtime_checkable

from sptlab.errors import SptlabError
from sptlab.tracks import Tracks
from sptlab.training.data import Data


@runtime_checkable
class Whole(Protocol):
    @property
    def training(self) -> Tracks: ...
    @property
    def states(self) -> int: ...
    @property
    def batch_size(self) -> int: ...


def whole(data: Data) -> Whole:
    if not isinstance(data, Whole):
        raise SptlabError(
            "Segmentation learns from whole tracks, such as those of data=slow_fast. For your own, "
            "use: sptlab analyze segment FILE"
        )
    return data
