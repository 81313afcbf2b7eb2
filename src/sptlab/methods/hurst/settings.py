"""Options of the Hurst analysis, and the tracks that it can use."""

from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from sptlab.analysis.camera import CameraSettings
from sptlab.analysis.survey import Screening, step_counts, unmoving
from sptlab.tracks import Tracks

ENOUGH = 15  # steps for a whole track, however long the window


class Settings(CameraSettings):
    """The Hurst exponent of each track and each sliding window."""

    screening: ClassVar[Screening] = Screening(skip_immobile=True, restore_cut_steps=True)

    window: int = Field(default=15, ge=5)
    """Steps per window."""

    stride: PositiveInt | None = None
    """Read one window in so many, and interpolate; by default 1, and more for large inputs."""

    weights: Path | None = None
    """A run whose network reads the windows, in place of the shipped one."""

    grid: PositiveFloat | None = None
    """Side of the maps' cells, in µm; by default a sixtieth of the field."""

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        """The tracks that are too short, too broken or too still for an H, by reason."""
        fewest = min(self.window, ENOUGH)
        return {
            f"too short: fewer than {fewest} single-frame steps": step_counts(tracks) < fewest,
            "too many gaps: few steps adjoin each other": step_counts(tracks, 2) < fewest // 2,
        } | unmoving(tracks)
