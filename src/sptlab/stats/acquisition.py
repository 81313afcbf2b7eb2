"""What tracks must have in common for a model that was fitted to some to describe the others."""

from typing import Self

import numpy as np
from pydantic import PositiveFloat

from sptlab.errors import SptlabError
from sptlab.options import Options
from sptlab.tracks import Tracks


class Acquisition(Options):
    dims: int
    unit: str
    dt: PositiveFloat | None

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        if tracks.dt.max() > 1.01 * tracks.dt.min():
            raise SptlabError(
                f"The frame intervals run from {tracks.dt.min():g} to {tracks.dt.max():g} s, and "
                "one motion would look like several. Analyse each frame rate by itself."
            )
        dt = float(tracks.dt[0]) if tracks.time_unit == "s" else None
        return cls(dims=tracks.dims, unit=tracks.unit, dt=dt)

    def require(self, tracks: Tracks, subject: str) -> None:
        """Refuse tracks that are sampled otherwise. `subject` begins the message."""
        theirs = self.of(tracks)
        same_rate = np.isclose(theirs.dt or 0, self.dt or 0, rtol=0.01, atol=0)
        if (theirs.dims, theirs.unit) != (self.dims, self.unit) or not same_rate:
            raise SptlabError(
                f"{subject} learnt from tracks that are {self}; these are {theirs}. Read them "
                "with the same kind of calibration, or learn from them anew."
            )

    def __str__(self) -> str:
        rate = f"{self.dt:g} s per frame" if self.dt else "no frame interval"
        return f"{self.dims}D, in {self.unit}, with {rate}"
