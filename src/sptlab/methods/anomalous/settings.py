"""Options of the analysis of anomalous diffusion, and the tracks that it can use."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from sptlab.analysis.survey import CommonSettings, Screening, step_counts
from sptlab.tracks import Tracks

FEWEST_POINTS = 10
MOST_MISSING = 0.6  # of a track's frames; training goes a little beyond half


class Settings(CommonSettings):
    """The anomalous exponent and the model of motion of each track."""

    screening: ClassVar[Screening] = Screening(remove_strays=False, mark_immobile=False)

    pool: bool = True
    """Let the tracks of a file inform each other's estimates. If false, each is judged alone."""

    weights: Path | None = None
    """A run whose network reads the tracks, in place of the shipped one."""

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        span = tracks.frames[tracks.offsets[1:] - 1] - tracks.frames[tracks.offsets[:-1]] + 1
        sparse = (tracks.lengths < (1 - MOST_MISSING) * span) | (step_counts(tracks) < 3)
        return {
            f"too short: fewer than {FEWEST_POINTS} points": tracks.lengths < FEWEST_POINTS,
            "too many gaps: most frames have no point": sparse,
        }
