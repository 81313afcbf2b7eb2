"""Options of the MSD analysis, and the tracks that it can fit."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from sptlab.analysis.camera import CameraSettings
from sptlab.analysis.survey import Kelvin, Screening, unmoving
from sptlab.tracks import Tracks

FEWEST_POINTS = 5


class Settings(CameraSettings):
    """Mean squared displacement, D and its exponent, confinement and microrheology."""

    screening: ClassVar[Screening] = Screening(skip_immobile=True, restore_cut_steps=True)

    min_lag: PositiveInt = 1
    """The first lag of the fits, in frames."""

    max_lag: int = Field(default=10, le=10_000)
    """The last lag of the fits, in frames."""

    radius: PositiveFloat | None = None
    """The beads' radius in µm, for microrheology."""

    temperature: Kelvin | None = None
    """In kelvin, for microrheology."""

    arrest_speed: PositiveFloat | None = None
    """The speed in µm/s below which a cell counts as arrested; by default 2 µm/min."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.max_lag < self.min_lag + 2:
            raise ValueError("A fit takes three lags: max_lag= must be min_lag= + 2 or more.")
        if (self.radius is None) != (self.temperature is None):
            raise ValueError("Microrheology needs both radius= (µm) and temperature= (kelvin).")
        return self

    @property
    def fit_lags(self) -> np.ndarray:
        """The fitted lags: the first three, which short tracks have too, and ten evenly spread."""
        spread = np.linspace(self.min_lag, self.max_lag, 10).round().astype(np.int64)
        return np.union1d(self.min_lag + np.arange(3), spread)

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        reason = f"too short for a fit of its own: fewer than {FEWEST_POINTS} points"
        return {reason: tracks.lengths < FEWEST_POINTS} | unmoving(tracks)
