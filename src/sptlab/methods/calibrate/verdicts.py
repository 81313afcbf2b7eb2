"""The verdict on a calibration: whether the recording can tell, and whether the field fits it."""

from dataclasses import dataclass
from enum import StrEnum

FITS, FITS_BADLY = "the field fits", "the field fits badly"


class Obstacle(StrEnum):
    """A reason why a recording gives no estimate."""

    SLOW_SAMPLING = "sampled too slowly for this trap"
    TOO_SHORT = "too short to show the trap"
    NOT_TRAPPED = "too short to show the trap, or not trapped"
    NOISE = "the localisation error hides the motion"
    ONE_WELL = "there is one well, or the barrier is crossed too rarely"
    NO_BARRIER = "no barrier shows"
    NO_SWITCHING = "no switching shows"
    LONG_PERIOD = "too short to show the period, or not switching"
    FILTER = "a filter seems to smooth the positions"
    STUCK = "the bead is stuck, or in a thick fluid"
    ONLY_DETECTOR = "noise behind the detector's filter fits too"
    OUT_OF_RANGE = "too short, or outside the training range"


class Departure(StrEnum):
    """A way in which a recording differs from simulations of the fitted field."""

    NOT_HARMONIC = "the potential is not harmonic"
    NOT_QUARTIC = "the potential is not quartic"
    NOT_ROUND = "the trap is not round and harmonic"
    POSITIONS = "the positions are distributed otherwise"
    MSD = "the MSD differs from the model's"
    SPECTRUM = "the spectrum differs from the model's"
    STEP_TAILS = "the steps have other tails, as from tracking errors"
    CHANGING = "the windows disagree, as if the trap changed"
    WANDERING = "the centre wanders"
    OVAL = "the trap is stiffer along one axis"


@dataclass(frozen=True)
class Verdict:
    """With an `obstacle` there is no estimate; with `departures`, it is of the nearest field."""

    obstacle: Obstacle | None = None
    departures: tuple[Departure, ...] = ()
    detail: str = ""

    @property
    def fits(self) -> bool:
        return not (self.obstacle or self.departures)

    def __str__(self) -> str:
        detail = f" ({self.detail})" if self.detail else ""
        if self.obstacle:
            return f"cannot tell: {self.obstacle}{detail}"
        return f"{FITS_BADLY}: {'; '.join(self.departures)}{detail}" if self.departures else FITS


class UnusableTrackError(Exception):
    """A track that cannot be calibrated. Its argument is the reason, as a Verdict or in words."""
