"""Figures of the change-point analysis."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sptlab.methods.changepoint.cage_fit import SlopeFit
from sptlab.methods.changepoint.transitions import Transitions
from sptlab.report.figures import Plot
from sptlab.stats.ragged import elapsed
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 2000  # of a curve
MOST_TRACKS = 6
NORMAL, ANOMALOUS = "C0", "C1"


def describe(
    tracks: Tracks,
    found: Transitions | None,
    tables: dict[str, pd.DataFrame],
    start: float,
    fit: SlopeFit | None,
) -> dict[str, Plot]:
    """The figures that these results allow. `start` is the start of the fit, as a time."""
    plots = {}
    if found:
        plots["tracks"] = Plot(
            "The first axis of a few tracks, each shifted, as the network labels them.",
            partial(_draw_tracks, found),
        )
        plots["turned"] = Plot(
            "The share of the particles that has turned normal, by Kaplan and Meier's estimate.",
            partial(_draw_turned, found, start),
        )
    if found and found.times.events:
        plots["density"] = Plot(
            "The transition density of the particles that start out anomalous.",
            partial(_draw_density, found, tables["transitions"]),
        )
    plots["ensemble_msd"] = Plot(
        "The mean squared distance from each track's first point.",
        partial(_draw_ensemble, tracks, tables["ensemble_msd"], start),
    )
    if fit:
        plots["msd"] = Plot(
            "The time-averaged MSD of the frames that D rests on, and the fitted curve.",
            partial(_draw_msd, tracks, tables["msd"], fit),
        )
    if len(tables.get("slopes", [])):
        plots["slopes"] = Plot(
            "D from the time-averaged MSD at a lag and at twice that lag, with 90% "
            "intervals. Where the MSD is linear, they are level.",
            partial(_draw_slopes, tracks, tables["slopes"], fit),
        )
    return plots


def _since_start(tracks: Tracks) -> str:
    return f"time since the start ({tracks.time_unit})"


def _thinned(count: int) -> slice:
    return slice(None, None, count // MOST_POINTS + 1)


def _draw_tracks(found: Transitions, ax: "Axes") -> None:
    shown = np.zeros(len(found.tracks), dtype=bool)
    shown[np.linspace(0, len(shown) - 1, MOST_TRACKS).astype(int)] = True
    tracks, top = found.tracks[shown], 0.0
    anomalous = found.anomalous[np.repeat(shown, found.tracks.lengths)] > 0.5
    dt = tracks.dt[0]
    columns = elapsed(tracks) * dt, tracks.positions[:, 0], anomalous
    for parts in zip(*(np.split(column, tracks.offsets[1:-1]) for column in columns), strict=True):
        time, x, label = (part[_thinned(len(part))] for part in parts)
        x = x - x.min() + top
        ax.plot(time, x, color=NORMAL, linewidth=0.7)
        ax.plot(time, np.where(label, x, np.nan), color=ANOMALOUS, linewidth=0.8)
        top = x.max()
    ax.legend(ax.lines[:2], ["normal", "anomalous"])
    ax.set(xlabel=_since_start(tracks), ylabel=f"x ({tracks.unit})")


def _mark_start(start: float, ax: "Axes") -> None:
    if np.isfinite(start):
        ax.axvline(start, color="black", linestyle="--", linewidth=0.8, label="start of the fit")
        ax.legend()


def _draw_turned(found: Transitions, start: float, ax: "Axes") -> None:
    frames = np.linspace(0, elapsed(found.tracks).max(), MOST_POINTS)
    ax.plot(frames * found.tracks.dt[0], found.times.by(frames))
    _mark_start(start, ax)
    ax.set(xlabel=_since_start(found.tracks), ylabel="share that is normal", ylim=(-0.02, 1.02))


def _draw_density(found: Transitions, table: pd.DataFrame, ax: "Axes") -> None:
    edges = np.append(table["start"], table["end"].iloc[-1])
    ax.stairs(table["density"], edges, fill=True, label="change points")
    time, dt = np.linspace(0, edges[-1], 200), found.tracks.dt[0]
    fit = found.times.initial_density * np.exp(-found.times.rate[0] * time / dt)
    if found.directed:
        ax.plot(time, fit / dt, color=ANOMALOUS, label="λ exp(-κt)")
    ax.set(xlabel=_since_start(found.tracks), ylabel=f"density (1/{found.tracks.time_unit})")
    ax.legend()


def _draw_ensemble(tracks: Tracks, table: pd.DataFrame, start: float, ax: "Axes") -> None:
    table = table.iloc[_thinned(len(table))]
    time, msd = table["time"], table["msd"]
    ax.plot(time, msd, color=ANOMALOUS)
    ax.plot(time, msd.where(time >= start), color=NORMAL)
    _mark_start(start, ax)
    ax.set(xlabel=_since_start(tracks), ylabel=f"MSD ({tracks.unit}²)")


def _draw_msd(tracks: Tracks, table: pd.DataFrame, fit: SlopeFit, ax: "Axes") -> None:
    table = table[table["lag"] <= max(20, 5 * fit.straight_from)]
    time = table["time"]
    ax.plot(time, table["msd"], ".", label="measured")
    ax.plot(time, tracks.dims * fit.msd(table["lag"].to_numpy()), "k", linewidth=0.8, label="fit")
    ax.set(xlabel=f"lag time ({tracks.time_unit})", ylabel=f"MSD ({tracks.unit}²)")
    ax.legend()


def _draw_slopes(tracks: Tracks, table: pd.DataFrame, fit: SlopeFit | None, ax: "Axes") -> None:
    value, high = table["D"], table["D_q95"]
    ax.errorbar(table["min_lag"], value, high - value, fmt="o-", markersize=3)
    if fit:
        scale = 1 / tracks.dt[0]
        ax.axhline(fit.value * scale, color="black", linewidth=0.8, label="reported D")
        ax.axhspan(fit.interval[0] * scale, fit.interval[1] * scale, color="0.9", zorder=0)
        ax.legend(loc="upper center")
    ax.set_xscale("log")
    ax.set(xlabel="shorter lag (frames)", ylabel=f"D ({tracks.unit}²/{tracks.time_unit})")
    ax.set_yscale("log" if (value > 0).all() else "linear")
