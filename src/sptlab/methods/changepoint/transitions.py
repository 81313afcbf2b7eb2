"""Each track's change point, and the distribution of the times at which particles turn normal."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, smirnov

from sptlab.analysis.result import Estimate
from sptlab.methods.changepoint.baselines import anomalous_points
from sptlab.stats.intervals import LEVELS
from sptlab.tracks import Tracks

PERCENTILES = (25, 50, 75, 85, 95)
BINS = 40
REVERSED = 1000  # tracks that are also read backwards
CHANCE = 0.01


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


@dataclass(frozen=True)
class Transitions:
    tracks: Tracks
    anomalous: np.ndarray  # each point's probability
    frames: dict[str, np.ndarray]  # by a suffix of LEVELS: each track's first normal frame, or NaN
    times: TransitionTimes  # in frames since each track's start
    directed: bool  # whether the changes differ from those of the tracks played backwards

    @classmethod
    def of(
        cls, tracks: Tracks, anomalous: np.ndarray, read: Callable[[Tracks], np.ndarray]
    ) -> Self:
        """`read` gave `anomalous`."""
        frames = {
            suffix: first_normal(tracks, anomalous, level) for suffix, level in LEVELS.items()
        }
        first, last = tracks.frames[tracks.offsets[:-1]], tracks.frames[tracks.offsets[1:] - 1]
        turned = np.isfinite(frames[""])
        times = TransitionTimes.of(np.where(turned, frames[""], last) - first, turned)
        directed = times.events > 0 and _has_a_direction(tracks, anomalous, read)
        return cls(tracks, anomalous, frames, times, directed)

    @property
    def doubt(self) -> str:
        """What a headline that rests on the change points must add."""
        return "; may be chance, see the notes" if self.times.events and not self.directed else ""

    def since_start(self, frames: np.ndarray) -> np.ndarray:
        return frames - self.tracks.frames[self.tracks.offsets[:-1]]

    def columns(self) -> dict[str, np.ndarray]:
        columns = {f"change_frame{suffix}": values for suffix, values in self.frames.items()}
        return columns | {"change_time": self.since_start(self.frames[""]) * self.tracks.dt}

    def estimates(self) -> list[Estimate]:
        dt, unit = self.tracks.dt[0], f"1/{self.tracks.time_unit}"
        fit = np.array([*self.times.rate, self.times.initial_density]) / dt
        rate, low, high, density = fit if self.directed else fit * np.nan
        share = "share of the particles" + self.doubt
        return [
            Estimate("normal_at_start", share, float(self.times.by(0))),
            Estimate("normal_at_end", share, self.times.turned[-1]),
            Estimate("kappa", "the others turn with density λ exp(-κt)", rate, (low, high), unit),
            Estimate("lambda", "that density at first", density, None, unit),
        ]

    def percentiles(self) -> dict[str, float]:
        return {str(p): self.times.percentile(p) * self.tracks.dt[0] for p in PERCENTILES}

    def density(self) -> pd.DataFrame:
        """Of the changes after the start, with the share that has turned by each bin's end."""
        edges = np.unique(np.linspace(0, max(self.times.times[-1], 1), BINS + 1).round())
        turned, edges = self.times.by(edges), edges * self.tracks.dt[0]
        density = np.diff(turned) / np.diff(edges)
        return pd.DataFrame(
            {"start": edges[:-1], "end": edges[1:], "density": density, "turned": turned[1:]}
        )


def first_normal(tracks: Tracks, anomalous: np.ndarray, certainty: float) -> np.ndarray:
    """The frame from which a track is normal with this probability; NaN if there is none."""
    count = anomalous_points(anomalous, tracks.offsets, 1 - certainty)
    frames = tracks.frames[tracks.offsets[:-1] + np.minimum(count, tracks.lengths - 1)]
    return np.where(count < tracks.lengths, frames, np.nan)


def _has_a_direction(
    tracks: Tracks, anomalous: np.ndarray, read: Callable[[Tracks], np.ndarray]
) -> bool:
    """A steady state looks the same backwards; a transition does not. By Smirnov's test."""
    chosen = np.arange(len(tracks)) % (len(tracks) // REVERSED + 1) == 0
    forward, part = anomalous_points(anomalous, tracks.offsets)[chosen], tracks.select(chosen)
    ends = part.offsets[-1] - part.offsets[::-1]
    back = replace(part, positions=part.positions[::-1], frames=-part.frames[::-1], offsets=ends)
    both = np.sort(forward), np.sort(anomalous_points(read(back), ends))
    below = [np.searchsorted(one, np.concatenate(both), "right") / len(part) for one in both]
    return bool(2 * smirnov(max(len(part) // 2, 1), np.abs(below[0] - below[1]).max()) < CHANCE)
