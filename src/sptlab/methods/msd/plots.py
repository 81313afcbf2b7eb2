"""Figures of the MSD analysis."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sptlab.report.figures import Plot
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TRACKS = 100
FEWEST_PAIRS = 0.05  # of a lag that is drawn, as a share of those of the best-sampled lag


def describe(
    tracks: Tracks, per_track: dict[str, np.ndarray], tables: dict[str, pd.DataFrame]
) -> dict[str, Plot]:
    """The figures by name: the MSD, histograms of the tracks' results, and any moduli."""
    pooled = tables["msd"][tables["msd"]["msd"] > 0]
    pooled = pooled[pooled["pairs"] >= FEWEST_PAIRS * pooled["pairs"].max()]
    labels = {"xlabel": f"lag time ({tracks.time_unit})", "ylabel": f"MSD ({tracks.unit}²)"}
    plots = {}
    if len(pooled):
        plots["msd"] = Plot(
            f"The MSD over all pairs, above up to {MOST_TRACKS} single tracks. Lags with under "
            f"{FEWEST_PAIRS:.0%} of the first one's pairs are left out; msd.csv has them.",
            partial(_draw_msd, pooled, tables["track_msd"], labels),
        )
    if len(pooled) and tracks.dims > 1:
        plots["principal_axes"] = Plot(
            "The MSD along each track's own axes. Even free tracks part at long lags; a plateau "
            "that comes early marks confinement.",
            partial(_draw_axes, pooled, labels),
        )
    histograms = {
        "alpha": ("α", "Exponents of single tracks, without those whose fit ran into a bound."),
        "D": (
            f"D ({tracks.unit}²/{tracks.time_unit})",
            "D of single tracks, where it is positive.",
        ),
        "xi": ("ξ", "A track's MSD over the mean of all. Alike tracks give a narrow peak at 1."),
    }
    for name, (label, caption) in histograms.items():
        values = per_track[name][per_track[name] > (0 if name == "D" else -np.inf)]
        if len(values) > 1:
            plots[name] = Plot(caption, partial(_draw_histogram, values, label, name == "D"))
    if len(rheology := tables.get("rheology", pd.DataFrame())):
        if rheology["compliance"].notna().any():
            plots["compliance"] = Plot("Creep compliance.", partial(_draw_compliance, rheology))
        plots["moduli"] = Plot(
            "Storage and loss moduli. One that is under a tenth of the other is mostly noise.",
            partial(_draw_moduli, rheology),
        )
    return plots


def _draw_msd(pooled: pd.DataFrame, each: pd.DataFrame, labels: dict[str, str], ax: "Axes") -> None:
    time, msd, lag = (each[name].to_numpy() for name in ("time", "msd", "lag"))
    track = np.cumsum(np.diff(lag, prepend=np.inf) <= 0)
    shown = np.isin(track, np.linspace(1, track.max(initial=1), MOST_TRACKS).astype(int))
    shown &= time <= pooled["time"].max()
    breaks = np.flatnonzero(np.diff(track[shown])) + 1
    single = (np.insert(values[shown].astype(float), breaks, np.nan) for values in (time, msd))
    ax.plot(*single, color="0.8", linewidth=0.5, label="single tracks")
    ax.plot(pooled["time"], pooled["msd"], ".", label="measured")
    ax.plot(pooled["time"], pooled["msd_corrected"], label="corrected for camera and tracker")
    _log_axes(ax, labels)
    ax.legend()


def _draw_axes(pooled: pd.DataFrame, labels: dict[str, str], ax: "Axes") -> None:
    for name in ("major", "middle", "minor"):
        if f"msd_{name}" in pooled:
            ax.plot(pooled["time"], pooled[f"msd_{name}"], ".-", label=f"{name} axis")
    _log_axes(ax, labels)
    ax.legend()


def _draw_histogram(values: np.ndarray, label: str, log: bool, ax: "Axes") -> None:
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    high = max(high, low + abs(low) / 10)
    edges = np.geomspace(low, high, 41) if log else np.linspace(min(low, 0), high, 41)
    ax.stairs(*np.histogram(values, edges), fill=True)
    ax.set(xlabel=label, ylabel="tracks", xscale="log" if log else "linear")


def _draw_compliance(table: pd.DataFrame, ax: "Axes") -> None:
    ax.plot(table["time"], table["compliance"], ".-")
    _log_axes(ax, {"xlabel": "time (s)", "ylabel": "J (1/Pa)"})


def _draw_moduli(table: pd.DataFrame, ax: "Axes") -> None:
    for name, label in {"G_storage": "G′ (storage)", "G_loss": "G″ (loss)"}.items():
        if table[name].notna().any():
            label += " = 0" * (not table[name].any())
            ax.plot(table["omega"], table[name], ".", label=label)
    if len(hidden := table[table["G_storage"].isna()]):
        ax.plot(hidden["omega"], hidden["G_lower_bound"], "^", mfc="none", label="|G*| is at least")
    _log_axes(ax, {"xlabel": "ω (rad/s)", "ylabel": "modulus (Pa)"})
    ax.legend()


def _log_axes(ax: "Axes", labels: dict[str, str]) -> None:
    ax.set_yscale("log", nonpositive="mask")
    ax.set(xscale="log", **labels)
