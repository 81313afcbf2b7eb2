"""Options of the local analysis, and the tracks that it can use."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from sptlab.analysis.camera import CameraSettings
from sptlab.analysis.survey import Screening, step_counts
from sptlab.tracks import Tracks

FEWEST_POINTS = 5


class Settings(CameraSettings):
    """α, K and the state of motion in each frame, with the change points between them."""

    # A hop out of a trap and back is signal here, and the network has learnt to pass over strays.
    screening: ClassVar[Screening] = Screening(remove_strays=False)

    neighbours: bool = True
    """Use the nearest other track in each frame. Two that move as one are taken for a dimer."""

    learn_from: Literal["condition", "file"] = "condition"
    """The tracks that inform each other and share their states: a condition's, or a file's."""

    change_probability: float = Field(default=0.4, gt=0, lt=1)
    """How probable a change of motion must be to be reported."""

    weights: Path | None = None
    """A run of experiment=local, whose network is used in place of the shipped one."""

    grid: PositiveFloat | None = None
    """Side of the maps' cells, in µm; by default a sixtieth of the field."""

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        return {
            f"too short: fewer than {FEWEST_POINTS} points": tracks.lengths < FEWEST_POINTS,
            "too many gaps: under half of the steps are of one frame": 2 * step_counts(tracks)
            < tracks.lengths - 1,
            "positions too coarsely rounded: many steps are zero on an axis": _rounded(tracks),
        }


def _rounded(tracks: Tracks) -> np.ndarray:
    """Which tracks often move on some axes only. One at rest without noise moves on none."""
    moves = np.diff(tracks.positions, axis=0, prepend=0) != 0
    moves[tracks.offsets[:-1]] = False
    some, every = (
        np.add.reduceat(m, tracks.offsets[:-1], dtype=int) for m in (moves.any(1), moves.all(1))
    )
    return every < 0.6 * some
