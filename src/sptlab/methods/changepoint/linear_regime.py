"""The shortest lags from which on a time-averaged MSD is a straight line, and its slope there.

The slope is fitted at m, 2m, 3m and 4m frames, for m = 1, 2, 4, ... A cage or a ballistic start
makes the early slopes differ from the later ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sptlab.stats.camera import Camera
from sptlab.stats.msd import Msd, spans
from sptlab.stats.msd_fit import Curves, fit_diffusion
from sptlab.stats.pooling import Pooled, Z, mean_of
from sptlab.tracks import Tracks

MULTIPLES = np.arange(1, 5)
BEND = 0.01  # change of slope, for each doubling of the lag, that still counts as straight
# Standard errors by which a slope may stray: within a fourfold lag, and beyond. A false alarm
# from far off would move the fit to lags where it is much less precise.
CHANCE = 2.5, 5.0
SAME = 0.25  # a slope that changes by this share over a fourfold lag is that of alpha = 0.8


@dataclass(frozen=True)
class Slopes:
    """Each track's D in length² per frame. A track that lacks one of the lags has no weight."""

    lag: int
    value: np.ndarray
    error: np.ndarray
    relative_error: np.ndarray  # what it would be for Brownian motion
    weight: np.ndarray

    @classmethod
    def of(cls, tracks: Tracks, lag: int, axes: np.ndarray) -> Self:
        msd = Msd.of(tracks, lag * MULTIPLES, axes)
        curves = Curves.of(msd, np.full(len(tracks), len(MULTIPLES)))
        rows = np.flatnonzero(curves.size == len(MULTIPLES))
        columns = np.zeros((4, len(tracks)))
        if len(rows):
            fit = fit_diffusion(curves.select(rows), Camera(0, 0))
            relative = 2 * fit.error / fit.amplitude.clip(1e-300)
            columns[:, rows] = fit.value, fit.error, relative, curves.pairs[rows, -1]
        return cls(lag, *columns)

    @property
    def pooled(self) -> Pooled:
        return mean_of(self.value, self.error, self.weight)

    def change_to(self, later: "Slopes") -> Pooled:
        """By what share the slope changes, in the tracks that are long enough for both."""
        weight = later.weight * (self.weight > 0)
        level = np.average(self.value, weights=weight) if weight.any() else 0
        if level <= 0:
            return Pooled(np.inf, 0)
        errors = np.maximum(later.error, level * later.relative_error)
        change = mean_of(later.value - self.value, errors, weight)
        # The scatter of a few skewed values is too small just when their mean is too low.
        least = Z * level * np.linalg.norm(weight * later.relative_error) / weight.sum() / 2
        return Pooled(change.value, max(change.margin, least), change.weight).times(1 / level)


@dataclass(frozen=True)
class Regime:
    ladder: list[Slopes]
    fit: Slopes | None  # None if the MSD bends up to the longest lags
    shown: bool  # whether the data are good enough to have revealed a bend

    @classmethod
    def of(cls, tracks: Tracks, min_lag: int = 1) -> Self:
        axes, longest = np.ascontiguousarray(tracks.positions.T), spans(tracks).max()
        lags = min_lag * 2 ** np.arange(int(max(longest // (5 * min_lag), 1)).bit_length())
        ladder = [one for lag in lags if (one := Slopes.of(tracks, int(lag), axes)).weight.any()]
        first = next((i for i in range(len(ladder)) if _straight(ladder[i:])), None)
        if first is None:
            return cls(ladder, None, False)
        shown = len(ladder) > first + 2 and _same(ladder[first], ladder[first + 2])
        if first == 0:
            return cls(ladder, ladder[0], shown)
        # After a bend, the first rung to pass may still hold a bias that its test could not see.
        return cls(ladder, ladder[first + 1] if shown else None, shown)


def _straight(ladder: list[Slopes]) -> bool:
    changes = [(later.lag / ladder[0].lag, ladder[0].change_to(later)) for later in ladder[1:]]
    return ladder[0].pooled.value > 0 and all(
        abs(change.value) <= max(CHANCE[ratio > 4] * change.margin / Z, BEND * np.log2(ratio))
        for ratio, change in changes
    )


def _same(slopes: Slopes, later: Slopes) -> bool:
    change = slopes.change_to(later)
    return abs(change.value) + change.margin < SAME
