"""Figures of the change-point analysis."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from sptlab.methods.changepoint.cage_fit import SlopeFit
from sptlab.methods.changepoint.transitions import Transitions
from sptlab.report.figures import Plot
from sptlab.stats.ragged import elapsed
from sptlab.tracks import MICRON, Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 2000  # of a curve
MOST_TRACKS = 6
NORMAL, ANOMALOUS = "C0", "C1"


@dataclass(frozen=True)
class PlotUnits:
    """The units of the figures, and how many of them make one of the tracks' own."""

    length: str
    time: str
    diffusion: str
    lengths: float = 1
    times: float = 1
    diffusions: float = 1

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        """Choose nm and ps for molecular dynamics, and otherwise the tracks' units."""
        if (tracks.unit, tracks.time_unit) == (MICRON, "s") and tracks.dt[0] < 1e-7:  # MD
            return cls("nm", "ps", "10⁻⁹ m²/s", 1e3, 1e12, 1e-3)
        return cls(tracks.unit, tracks.time_unit, f"{tracks.unit}²/{tracks.time_unit}")

    @property
    def since_start(self) -> str:
        """The label of a time axis."""
        return f"time since the start ({self.time})"


def describe(
    tracks: Tracks,
    found: Transitions | None,
    tables: dict[str, pd.DataFrame],
    start: float,
    fit: SlopeFit | None,
) -> dict[str, Plot]:
    """The figures that these results allow. `start` is the start of the fit, as a time."""
    plots, units = {}, PlotUnits.of(tracks)
    start *= units.times
    if found:
        plots["tracks"] = Plot(
            "The first axis of a few tracks, each shifted, as the network labels them.",
            partial(_draw_tracks, found, units),
        )
        plots["turned"] = Plot(
            "The share of the particles that has turned normal, by Kaplan and Meier's estimate.",
            partial(_draw_turned, found, units, start),
        )
    if found and found.times.events:
        plots["density"] = Plot(
            "The transition density of the particles that start out anomalous.",
            partial(_draw_density, found, units, tables["transitions"]),
        )
    plots["ensemble_msd"] = Plot(
        "The mean squared distance from each track's first point.",
        partial(_draw_ensemble, units, tables["ensemble_msd"], start),
    )
    if fit:
        plots["msd"] = Plot(
            "The time-averaged MSD of the frames that D rests on, and the fitted curve.",
            partial(_draw_msd, units, tables["msd"], fit, tracks.dims),
        )
    if len(tables.get("slopes", [])):
        plots["slopes"] = Plot(
            "D from the time-averaged MSD at a lag and at twice that lag, with 90% "
            "intervals. Where the MSD is linear, they are level.",
            partial(_draw_slopes, units, tables["slopes"], fit, tracks.dt[0]),
        )
    return plots


def _thinned(count: int) -> slice:
    return slice(None, None, count // MOST_POINTS + 1)


def _draw_tracks(found: Transitions, units: PlotUnits, ax: "Axes") -> None:
    shown = np.zeros(len(found.tracks), dtype=bool)
    shown[np.linspace(0, len(shown) - 1, MOST_TRACKS).astype(int)] = True
    tracks, top = found.tracks[shown], 0.0
    anomalous = found.anomalous[np.repeat(shown, found.tracks.lengths)] > 0.5
    dt = tracks.dt[0] * units.times
    columns = elapsed(tracks) * dt, tracks.positions[:, 0] * units.lengths, anomalous
    for parts in zip(*(np.split(column, tracks.offsets[1:-1]) for column in columns), strict=True):
        time, x, label = (part[_thinned(len(part))] for part in parts)
        x = x - x.min() + top
        ax.plot(time, x, color=NORMAL, linewidth=0.7)
        ax.plot(time, np.where(label, x, np.nan), color=ANOMALOUS, linewidth=0.8)
        top = x.max()
    ax.legend(ax.lines[:2], ["normal", "anomalous"])
    ax.set(xlabel=units.since_start, ylabel=f"x ({units.length})")


def _mark_start(start: float, ax: "Axes") -> None:
    if np.isfinite(start):
        ax.axvline(start, color="black", linestyle="--", linewidth=0.8, label="start of the fit")
        ax.legend()


def _draw_turned(found: Transitions, units: PlotUnits, start: float, ax: "Axes") -> None:
    frames = np.linspace(0, elapsed(found.tracks).max(), MOST_POINTS)
    ax.plot(frames * found.tracks.dt[0] * units.times, found.times.by(frames))
    _mark_start(start, ax)
    ax.set(xlabel=units.since_start, ylabel="share that is normal", ylim=(-0.02, 1.02))


def _draw_density(found: Transitions, units: PlotUnits, table: pd.DataFrame, ax: "Axes") -> None:
    edges = np.append(table["start"], table["end"].iloc[-1]) * units.times
    ax.stairs(table["density"] / units.times, edges, fill=True, label="change points")
    time, dt = np.linspace(0, edges[-1], 200), found.tracks.dt[0] * units.times
    fit = found.times.initial_density * np.exp(-found.times.rate[0] * time / dt)
    if found.directed:
        ax.plot(time, fit / dt, color=ANOMALOUS, label="λ exp(-κt)")
    ax.set(xlabel=units.since_start, ylabel=f"density (1/{units.time})")
    ax.legend()


def _draw_ensemble(units: PlotUnits, table: pd.DataFrame, start: float, ax: "Axes") -> None:
    table = table.iloc[_thinned(len(table))]
    time, msd = table["time"] * units.times, table["msd"] * units.lengths**2
    ax.plot(time, msd, color=ANOMALOUS)
    ax.plot(time, msd.where(time >= start), color=NORMAL)
    _mark_start(start, ax)
    ax.set(xlabel=units.since_start, ylabel=f"MSD ({units.length}²)")


def _draw_msd(units: PlotUnits, table: pd.DataFrame, fit: SlopeFit, dims: int, ax: "Axes") -> None:
    table = table[table["lag"] <= max(20, 5 * fit.straight_from)]
    time, area = table["time"] * units.times, units.lengths**2
    ax.plot(time, table["msd"] * area, ".", label="measured")
    ax.plot(time, dims * fit.msd(table["lag"].to_numpy()) * area, "k", linewidth=0.8, label="fit")
    ax.set(xlabel=f"lag time ({units.time})", ylabel=f"MSD ({units.length}²)")
    ax.legend()


def _draw_slopes(
    units: PlotUnits, table: pd.DataFrame, fit: SlopeFit | None, dt: float, ax: "Axes"
) -> None:
    value, high = (table[name] * units.diffusions for name in ("D", "D_q95"))
    ax.errorbar(table["min_lag"], value, high - value, fmt="o-", markersize=3)
    if fit:
        scale = units.diffusions / dt
        ax.axhline(fit.value * scale, color="black", linewidth=0.8, label="reported D")
        ax.axhspan(fit.interval[0] * scale, fit.interval[1] * scale, color="0.9", zorder=0)
        ax.legend(loc="upper center")
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="shorter lag (frames)", ylabel=f"D ({units.diffusion})")
