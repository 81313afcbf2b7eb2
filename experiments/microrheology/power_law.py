"""The power laws of Figs. 9 and 11: a straight line through ln MSD against ln lag time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sptlab.errors import SptlabError
from sptlab.report.figures import Plot
from sptlab.report.units import number
from sptlab.tracks import Tracks

BINS_PER_DECADE = 10
FEWEST_LAGS = 10
MOST_TRACKS = 100  # that are drawn


@dataclass(frozen=True)
class PowerLaw:
    """MSD = prefactor × time^exponent, fitted to the mean of the tracks' MSDs as recorded.

    As in the paper, the MSDs are put in bins of time, and each track counts once in a bin.
    """

    each: pd.DataFrame  # `time` and `msd`, indexed by file, track and bin
    mean: pd.DataFrame  # the same over the tracks, at the fitted lags
    exponent: float
    prefactor: float

    @classmethod
    def of(cls, track_msd: pd.DataFrame, longest: float) -> Self:
        """Fit the table of `analyze msd`, at lags up to the share `longest` of a track's length."""
        rows = track_msd[track_msd["msd"] > 0]
        rows = rows.assign(bin=np.round(BINS_PER_DECADE * np.log10(rows["time"])))
        steps = rows.groupby(["file", "track"], observed=True)["pairs"].transform("max")
        each, fitted = (
            part.groupby(["file", "track", "bin"], observed=True)[["time", "msd"]].mean()
            for part in (rows, rows[rows["lag"] <= np.maximum(longest * steps, FEWEST_LAGS)])
        )
        mean = fitted.groupby("bin").mean()
        if len(mean) < 2:
            raise SptlabError("The tracks are too short, or too still, for a power law of the MSD.")
        exponent, intercept = np.polyfit(np.log(mean["time"]), np.log(mean["msd"]), 1)
        return cls(each, mean, exponent, np.exp(intercept))

    def plot(self, like: Tracks) -> Plot:
        """The MSDs and the line, in the units of these tracks."""

        def draw(ax: Axes) -> None:
            tracks = [own for _, own in self.each.groupby(["file", "track"], observed=True)]
            shown = tracks[:: -(-len(tracks) // MOST_TRACKS)]
            single = np.vstack([np.vstack([own, [np.nan] * 2]) for own in shown])
            label, width = ("single tracks", 0.5) if tracks[1:] else ("all lags", 1.5)
            ax.plot(*single.T, color="0.75", linewidth=width, label=label)
            label = "their mean" if tracks[1:] else "fitted lags"
            ax.plot(self.mean["time"], self.mean["msd"], "o", markersize=3, label=label)
            time = np.array([self.each["time"].min(), self.each["time"].max()])
            label = f"{number(self.prefactor)} × time^{self.exponent:.2f}"
            ax.plot(time, self.prefactor * time**self.exponent, "--", linewidth=1, label=label)
            ax.set(xlabel=f"lag time ({like.time_unit})", ylabel=f"MSD ({like.unit}²)")
            ax.set(xscale="log", yscale="log")
            ax.legend()

        return Plot("The time-averaged MSD as recorded, and its power law.", draw)
