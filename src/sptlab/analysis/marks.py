"""The marks that the screen gives, and the declaration of what a method does with them."""

from dataclasses import dataclass
from enum import IntEnum

MOST_WRONG_LINKS = 0.05  # of the steps; jumps beyond this share are taken to be real


class Mark(IntEnum):
    """What the screen made of a point. `points.csv` has the name, in lower case."""

    NONE = 0
    JUMP = 1  # the step into this point; the point is kept
    PLACEHOLDER = 2  # removed
    STRAY = 3  # removed


@dataclass(frozen=True)
class Screening:
    """What a method does with the screen's marks. What is a fault to one is signal to another."""

    remove_strays: bool = True  # points that leave the track and come back
    remove_drift: bool = True  # under drift=auto, where it is clear
    mark_jumps: bool = True  # and look for a search radius
    mark_immobile: bool = True  # False for a method whose particles are all trapped
    skip_immobile: bool = False
    restore_cut_steps: bool = False  # undo a tracker's search radius, by stretching the steps
