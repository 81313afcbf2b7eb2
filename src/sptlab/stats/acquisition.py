"""How tracks were sampled, and the one rule for whether two recordings have the same frame rate."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat

from sptlab.errors import SptlabError
from sptlab.options import Options
from sptlab.tracks import Tracks

# Rounded times make 30 frames a second 0.0333 s in one file and 0.033 s in the next.
RATE_TOLERANCE = 0.0125


def same_frame_rate(intervals: ArrayLike) -> bool:
    """Return whether all these frame intervals, such as `tracks.dt`, count as one."""
    intervals = np.asarray(intervals)
    return bool(intervals.max() <= (1 + RATE_TOLERANCE) * intervals.min())


def require_one_frame_rate(tracks: Tracks) -> None:
    """Refuse tracks whose files differ in frame rate."""
    if not same_frame_rate(tracks.dt):
        raise SptlabError(
            f"The files have different frame intervals. They run from {tracks.dt.min():g} to "
            f"{tracks.dt.max():g} s, and one motion would look like several. "
            "Analyse each frame rate by itself."
        )


class Acquisition(Options):
    """What tracks must share with those that a model learnt from: axes, unit and frame rate."""

    dims: int
    unit: str
    dt: PositiveFloat | None
    """Seconds per frame, if it is known."""

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        """Describe tracks, which must have one frame rate."""
        require_one_frame_rate(tracks)
        dt = float(tracks.dt[0]) if tracks.time_unit == "s" else None
        return cls(dims=tracks.dims, unit=tracks.unit, dt=dt)

    def require(self, tracks: Tracks, subject: str) -> None:
        """Refuse tracks that are sampled otherwise. `subject` begins the message."""
        theirs = self.of(tracks)
        same_rate = same_frame_rate([theirs.dt or 0, self.dt or 0])
        if (theirs.dims, theirs.unit) != (self.dims, self.unit) or not same_rate:
            raise SptlabError(
                f"{subject} learnt from tracks that are {self}; these are {theirs}. Read them "
                "with the same kind of calibration, or learn from them anew."
            )

    def __str__(self) -> str:
        rate = f"{self.dt:g} s per frame" if self.dt else "no frame interval"
        return f"{self.dims}D, in {self.unit}, with {rate}"
