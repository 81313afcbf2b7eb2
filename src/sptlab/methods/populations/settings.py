"""Options of the analysis of populations, and the tracks that it can use."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from sptlab.analysis.camera import CameraSettings
from sptlab.analysis.survey import Screening, motionless
from sptlab.tracks import Tracks

StateCount = Annotated[int, Field(ge=1, le=6)]
MOST_STATES = 4  # that `states=auto` chooses


class Settings(CameraSettings):
    """The fractions of bound and mobile molecules, their D and their switching rates."""

    # The likelihood allows for a search radius itself, so it reads `Survey.measured`.
    screening: ClassVar[Screening] = Screening(remove_strays=False, restore_cut_steps=True)

    depth: PositiveFloat | None = None
    """The depth of focus in µm; estimated from how tracks end when not given."""

    states: StateCount | Literal["auto"] = "auto"
    """The number of states; auto chooses up to four."""

    bound_below: PositiveFloat | None = None
    """The D in µm²/s below which a state counts as bound; by default 0.1."""

    search_radius: PositiveFloat | None = None
    """The longest step that the tracker links, in µm; by default found from the steps."""

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        """A single point has no step, and a repeated position would pass for an error of zero.

        Where positions are so coarsely rounded that other tracks repeat them too, it is real.
        """
        frozen = motionless(tracks)
        repeats = ~np.diff(tracks.positions, axis=0).any(axis=1) & ~frozen[tracks.owner[1:]]
        rounded = repeats.sum() > 0.01 * len(repeats)
        return {
            "too short: a single point": tracks.lengths < 2,
            "constant position": frozen & (not rounded),
        }
