"""Options of the calibration, and the tracks that it can use."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from sptlab.analysis.camera import CameraSettings
from sptlab.analysis.survey import Kelvin, Screening, motionless
from sptlab.tracks import Tracks

FEWEST = 200  # samples in the shortest window that any network reads


class Settings(CameraSettings):
    """The parameters of a trap, and the bead's friction."""

    screening: ClassVar[Screening] = Screening(
        remove_strays=False, remove_drift=False, mark_jumps=False, mark_immobile=False
    )

    field: str | None = None
    """harmonic, double_well, rotational or switching; with weights=, the field of that run."""

    temperature: Kelvin | None = None
    """Kelvin."""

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

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        return {
            f"too short: fewer than {FEWEST} samples": tracks.lengths < FEWEST,
            "constant position": motionless(tracks),
        }
