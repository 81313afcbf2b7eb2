"""When particles turn normal. Those that never do are censored."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaincinv


@dataclass(frozen=True)
class TransitionTimes:
    """Kaplan and Meier's estimate, and an exponential fit by maximum likelihood."""

    times: np.ndarray  # the distinct times of a change or of a track's end
    turned: np.ndarray  # the share that has turned by each of them
    events: int  # changes after the start
    exposure: float  # the time that all the particles spent anomalous

    @classmethod
    def of(cls, times: np.ndarray, turned: np.ndarray) -> Self:
        """`times` is the change of a particle that has `turned`, and else the end of its track."""
        distinct, slot = np.unique(times, return_inverse=True)
        at_risk = np.bincount(slot)[::-1].cumsum()[::-1]
        survival = np.cumprod(1 - np.bincount(slot, turned) / at_risk)
        return cls(distinct, 1 - survival, int(np.sum(turned & (times > 0))), float(times.sum()))

    def by(self, time: np.ndarray | float) -> np.ndarray:
        """The share that has turned by then."""
        return np.append(0, self.turned)[np.searchsorted(self.times, time, "right")]

    def percentile(self, level: float) -> float:
        """NaN if the tracks end before so many have turned."""
        reached = np.flatnonzero(self.turned >= level / 100 - 1e-9)
        return float(self.times[reached[0]]) if len(reached) else np.nan

    @property
    def rate(self) -> tuple[float, float, float]:
        """κ of the density λ exp(-κt) of changes after the start, and its 90% interval."""
        if not self.events:
            return np.nan, np.nan, np.nan
        low, high = gammaincinv(self.events, [0.05, 0.95]) / self.exposure
        return self.events / self.exposure, low, high

    @property
    def initial_density(self) -> float:
        """λ. The particles that are normal from the start are no part of the density."""
        return float(self.rate[0] * (1 - self.by(0)))
