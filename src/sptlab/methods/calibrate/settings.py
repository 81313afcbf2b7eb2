"""Options of the calibration, and the tracks that it can use."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, PositiveFloat, PositiveInt, model_validator

from sptlab.analysis.camera import CameraSettings
from sptlab.analysis.survey import Kelvin, Screening, motionless
from sptlab.methods.calibrate.spectrum import Bead, water_viscosity
from sptlab.options import listed
from sptlab.tracks import Tracks

FEWEST = 200  # samples in the shortest window that any network reads


def _folders(value: object) -> object:
    """One folder, a list of them, or `x,y` on a command line."""
    if isinstance(value, str) and not Path(value).expanduser().is_dir():
        return listed(value)
    return [value] if isinstance(value, str | Path) else value


class Settings(CameraSettings):
    """The parameters of a trap, and the bead's friction."""

    # A lone bead's drift and glitches are for the fit and its check to find.
    screening: ClassVar[Screening] = Screening(
        remove_strays=False, remove_drift=False, mark_jumps=False, mark_immobile=False
    )

    field: str | None = None
    """harmonic, double_well, rotational or switching; with weights=, the field of that run."""

    temperature: Kelvin | None = None
    """The temperature in kelvin."""

    radius: PositiveFloat | None = None
    """Harmonic field: the bead's radius in µm, which gives a signal in volts its length scale."""

    viscosity: PositiveFloat | None = None
    """Harmonic field: the fluid's viscosity in Pa s; by default water's at the temperature."""

    density: PositiveFloat = 1050.0
    """Harmonic field: the bead's density in kg/m³, for its inertia; by default polystyrene's."""

    height: PositiveFloat | None = None
    """Harmonic field: the height of the bead's centre above the glass in µm; by default far."""

    diode_frequency: PositiveFloat | None = None
    """Harmonic field: where the photodiode's response falls, in Hz; by default it is fitted."""

    detector: Annotated[list[Path], BeforeValidator(_folders)] | None = None
    """Other fields: a saved harmonic calibration of the same set-up, one for each axis."""

    stride: PositiveInt | None = None
    """Keep every nth sample. By default, the stride at which a track tells the most."""

    axis: Literal["x", "y", "z"] = "x"
    """The coordinate that a one-dimensional field acts along."""

    windows: PositiveInt | None = None
    """Evenly spaced windows to list for each track; by default, as few as cover it."""

    weights: Path | None = None
    """A run whose network reads the windows, in place of the shipped one."""

    centre: Literal["origin", "data"] | None = None
    """For weights that were told the trap's centre: the file's origin, or found in the data."""

    @model_validator(mode="after")
    def _above_the_glass(self) -> Self:
        if self.height and self.height <= (self.radius or np.inf):
            raise ValueError("height= is that of the bead's centre, so it needs a smaller radius=.")
        return self

    @model_validator(mode="after")
    def _in_the_right_units(self) -> Self:
        if (self.radius or 0) >= 50:
            raise ValueError("radius= is in µm; divide nanometres by 1000.")
        if self.density < 50:
            raise ValueError("density= is in kg/m³; multiply g/cm³ by 1000.")
        return self

    @property
    def bead(self) -> Bead:
        """The bead's material and surroundings."""
        viscosity = self.viscosity or water_viscosity(self.temperature or 298.15)
        return Bead(viscosity, self.density, self.height)

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        return {
            f"too short: fewer than {FEWEST} samples": tracks.lengths < FEWEST,
            "constant position": motionless(tracks),
        }
