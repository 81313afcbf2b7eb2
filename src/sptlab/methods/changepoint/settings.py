"""Options of the change-point analysis, and the tracks that the network can read."""

from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from sptlab.analysis.survey import CommonSettings, Screening, unmoving
from sptlab.tracks import Tracks

FEWEST_STEPS = 200


class Settings(CommonSettings):
    """Where diffusion turns normal, and the self-diffusion coefficient from there on."""

    screening: ClassVar[Screening] = Screening(skip_immobile=True, restore_cut_steps=True)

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
        # Zero steps in one stretch are a bound particle, and not the rounding of its positions.
        moves = np.append(False, np.diff(tracks.positions, axis=0).any(axis=1))
        moves[tracks.offsets[:-1]] = False
        in_a_row = np.bincount(tracks.owner, moves & np.roll(moves, 1))
        pauses = in_a_row > 0.9 * np.bincount(tracks.owner, moves)
        still = {cause: applies & ~pauses for cause, applies in unmoving(tracks).items()}
        return {reason: tracks.lengths <= FEWEST_STEPS} | still
