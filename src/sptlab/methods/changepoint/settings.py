"""Options of the change-point analysis, and the tracks that the network can read."""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from sptlab.analysis.survey import CommonSettings, unmoving
from sptlab.tracks import Tracks

FEWEST_STEPS = 200


class Settings(CommonSettings):
    """Where diffusion turns normal, and the self-diffusion coefficient from there on."""

    percentile: float = Field(default=85, gt=0, le=100)
    """The MSD fit starts once this percentage of the particles has turned normal."""

    fit_start: NonNegativeFloat | None = None
    """Your own start of the fit, in seconds (or frames) since a track's start. Drops no track."""

    min_lag: PositiveInt = 1
    """The shortest lag of the fit, in frames. It is raised until the MSD is linear."""

    viscosity: PositiveFloat | None = None
    """The simulated fluid's, in Pa s, for the Yeh-Hummer correction of a periodic box."""

    temperature: float | None = Field(default=None, gt=0)
    """In kelvin, for the Yeh-Hummer correction."""

    weights: Path | None = None
    """A run whose network reads the tracks, in place of the shipped one."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.viscosity is None) != (self.temperature is None):
            raise ValueError(
                "The Yeh-Hummer correction needs both viscosity= (Pa s) and temperature= (kelvin)."
            )
        return self

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        reason = f"too short for a change point: fewer than {FEWEST_STEPS} steps; it counts in D"
        return {reason: tracks.lengths <= FEWEST_STEPS} | unmoving(tracks)
