"""Each track's change point, and the distribution of the times at which particles turn normal."""

from dataclasses import dataclass
from itertools import pairwise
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
CHANCE_REMARK = "; may be chance, see the notes"
CHANCE = 0.01  # the level of the test that change points have a direction in time


@dataclass(frozen=True)
class TransitionTimes:
    """When particles turn normal: the Kaplan-Meier estimate, and an exponential fit."""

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
        """The time by which this percentage has turned; NaN if the tracks end before that."""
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
class Labels:
    """Each point's probability that the step which leaves it is anomalous."""

    anomalous: np.ndarray
    forward: np.ndarray  # as the network reads it, which is anomalous and then normal
    backward: np.ndarray  # as the network reads it with time reversed
    d_changes: np.ndarray  # (tracks,) the number of abrupt changes of step size
    filtered: bool  # whether short-lived correlation was filtered out first


@dataclass(frozen=True)
class Transitions:
    """The first stretch of normal diffusion in each track, and when those stretches begin."""

    tracks: Tracks
    anomalous: np.ndarray  # each point's probability
    begins: dict[str, np.ndarray]  # by a suffix of LEVELS: the first normal frame, or NaN
    ends: dict[str, np.ndarray]  # likewise, the frame at which it turns anomalous, or NaN
    times: TransitionTimes  # of `begins`, in frames since each track's start
    directed: bool  # whether the changes differ from those of the tracks played backwards

    @classmethod
    def of(cls, tracks: Tracks, labels: Labels) -> Self:
        """Summarise the labels of these tracks."""
        until_normal, since_normal = _split_at_normal(tracks, labels.anomalous)
        begins = {end: _first_frame(tracks, until_normal, 1 - q) for end, q in LEVELS.items()}
        ends = {end: _first_frame(tracks, 1 - since_normal, 1 - q) for end, q in LEVELS.items()}
        first, last = tracks.frames[tracks.offsets[:-1]], tracks.frames[tracks.offsets[1:] - 1]
        turned = np.isfinite(begins[""])
        times = TransitionTimes.of(np.where(turned, begins[""], last) - first, turned)
        return cls(tracks, labels.anomalous, begins, ends, times, _has_a_direction(tracks, labels))

    @property
    def may_be_chance(self) -> bool:
        """Whether there are changes to normal, but as many when the tracks are played backwards."""
        return self.times.events > 0 and not self.directed

    def since_start(self, frames: np.ndarray) -> np.ndarray:
        """Convert a frame number of each track to frames since that track's start."""
        return frames - self.tracks.frames[self.tracks.offsets[:-1]]

    def columns(self) -> dict[str, np.ndarray]:
        """The change points, as columns of tracks.csv."""
        columns = {f"change_frame{suffix}": values for suffix, values in self.begins.items()}
        columns["change_time"] = self.since_start(self.begins[""]) * self.tracks.dt
        return columns | {f"anomalous_frame{suffix}": v for suffix, v in self.ends.items()}

    def estimates(self) -> list[Estimate]:
        """The shares that are normal, and the parameters of the transition density."""
        dt, unit = self.tracks.dt[0], f"1/{self.tracks.time_unit}"
        fit = np.array([*self.times.rate, self.times.initial_density]) / dt
        rate, low, high, density = fit if self.directed else fit * np.nan
        share = "share of the particles" + CHANCE_REMARK * self.may_be_chance
        ends_anomalous = self.anomalous[self.tracks.offsets[1:] - 1] > 0.5
        turned_back = np.mean(np.isfinite(self.ends[""]) & ends_anomalous)
        return [
            Estimate("normal_at_start", share, float(self.times.by(0))),
            Estimate("normal_at_end", share, max(self.times.turned[-1] - turned_back, 0)),
            Estimate("kappa", "the others turn with density λ exp(-κt)", rate, (low, high), unit),
            Estimate("lambda", "that density at first", density, None, unit),
        ]

    def percentiles(self) -> dict[str, float]:
        """The times by which 25%, 50%, ... of the particles have turned normal."""
        return {str(p): self.times.percentile(p) * self.tracks.dt[0] for p in PERCENTILES}

    def density(self) -> pd.DataFrame:
        """Tabulate the density of changes to normal, and the share turned by each bin's end."""
        edges = np.unique(np.linspace(0, max(self.times.times[-1], 1), BINS + 1).round())
        turned, edges = self.times.by(edges), edges * self.tracks.dt[0]
        density = np.diff(turned) / np.diff(edges)
        return pd.DataFrame(
            {"start": edges[:-1], "end": edges[1:], "density": density, "turned": turned[1:]}
        )


def _split_at_normal(tracks: Tracks, anomalous: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the probabilities into those before each track's first normal stretch and those after.

    The cut is at the point of that stretch which is most surely normal.
    """
    before, after = anomalous.copy(), np.zeros(len(anomalous))
    for first, last in pairwise(tracks.offsets):
        own = anomalous[first:last]
        entered = np.flatnonzero((own[:-1] <= 0.5) & (own[1:] > 0.5))
        if len(entered):
            cut = first + own[: entered[0] + 1].argmin()
            before[cut:last], after[cut:last] = 0, np.maximum.accumulate(anomalous[cut:last])
    return before, after


def _first_frame(tracks: Tracks, falling: np.ndarray, level: float) -> np.ndarray:
    """The frame from which a probability stays below `level`; NaN if there is none."""
    count = anomalous_points(falling, tracks.offsets, level)
    frames = tracks.frames[tracks.offsets[:-1] + np.minimum(count, tracks.lengths - 1)]
    return np.where(count < tracks.lengths, frames, np.nan)


def _has_a_direction(tracks: Tracks, labels: Labels) -> bool:
    """Test by Smirnov's statistic whether the tracks read differently when played backwards.

    A steady state looks the same in both directions, and a transition does not.
    """
    reversed_offsets = tracks.offsets[-1] - tracks.offsets[::-1]
    forward = np.sort(anomalous_points(labels.forward, tracks.offsets))
    backward = np.sort(anomalous_points(labels.backward[::-1].copy(), reversed_offsets))
    both = np.concatenate([forward, backward])
    gap = np.searchsorted(forward, both, "right") - np.searchsorted(backward, both, "right")
    return bool(2 * smirnov(max(len(tracks) // 2, 1), np.abs(gap).max() / len(tracks)) < CHANCE)
