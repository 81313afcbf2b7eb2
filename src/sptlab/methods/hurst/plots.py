"""Figures of the Hurst analysis."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sptlab.analysis.maps import draw_map
from sptlab.methods.hurst.distribution import CENTRES, Density
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABELS = {"hurst": "H", "anisotropy": "anisotropy"}
COLOURS = {"hurst": "RdYlBu_r", "anisotropy": "viridis"}
MOST_POINTS = 2000


def describe(
    tracks: Tracks,
    median: float,
    per_track: dict[str, np.ndarray],
    per_point: dict[str, np.ndarray],
    densities: dict[str, Density],
    cells: pd.DataFrame,
    side: float,
) -> dict[str, Plot]:
    """The figures, by name: H of whole tracks, along one track, over windows, and as a map."""
    plots = {}
    if np.isfinite(per_track["hurst"]).any():
        plots["tracks"] = Plot(
            "H of whole tracks.", partial(_draw_tracks, per_track["hurst"], median)
        )
    if "hurst" not in densities:
        return plots
    best = int(np.bincount(tracks.owner, np.isfinite(per_point["hurst"])).argmax())
    name = f"track {tracks.ids[best]} of {tracks.sources[tracks.source[best]].name}"
    plots["along_track"] = Plot(
        f"H along {name}, with its 90% interval; at most {MOST_POINTS} frames are shown.",
        partial(_draw_along, tracks, per_point, best),
    )
    for name, density in densities.items():
        modes = ", ".join(f"{mode:.2f}" for mode in density.modes)
        plots[f"{name}_windows"] = Plot(
            f"The distribution of {LABELS[name]} over all windows. Modes: {modes}.",
            partial(_draw_density, density, LABELS[name]),
        )
    if tracks.dims > 1:
        file = cells["file"].value_counts().index[0]
        own = cells[cells["file"] == file]
        for name in densities:
            colours: dict[str, Any] = {"cmap": COLOURS[name], "vmin": 0, "vmax": 1}
            plots[f"{name}_map"] = Plot(
                f"Mean {LABELS[name]} in cells of {side:g} {tracks.unit}, for {file}.",
                partial(draw_map, own, name, side, tracks.unit, LABELS[name], **colours),
            )
    return plots


def _draw_tracks(hurst: np.ndarray, median: float, ax: "Axes") -> None:
    ax.stairs(*np.histogram(hurst, 40, (0, 1)), fill=True)
    ax.axvline(0.5, color="grey", linestyle=":", label="plain diffusion")
    if np.isfinite(median):
        ax.axvline(median, color="C1", label="median")
    ax.set(xlabel="H", ylabel="tracks", xlim=(0, 1))
    ax.legend()


def _draw_along(tracks: Tracks, per_point: dict[str, np.ndarray], track: int, ax: "Axes") -> None:
    points = np.arange(*tracks.offsets[track : track + 2])
    points = points[np.isfinite(per_point["hurst"][points]).argmax() :][:MOST_POINTS]
    time = tracks.frames[points] * tracks.dt[track]
    ax.fill_between(time, per_point["hurst_q05"][points], per_point["hurst_q95"][points], alpha=0.3)
    ax.plot(time, per_point["hurst"][points], linewidth=1)
    ax.axhline(0.5, color="grey", linestyle=":")
    ax.set(xlabel=f"time ({tracks.time_unit})", ylabel="H", ylim=(0, 1))


def _draw_density(density: Density, label: str, ax: "Axes") -> None:
    ax.stairs(*np.histogram(density.samples, 40, (0, 1), density=True), fill=True, alpha=0.4)
    ax.plot(CENTRES, density.values, color="C0")
    for mode in density.modes:
        ax.axvline(mode, color="C1")
    ax.set(xlabel=f"{label} of a window", ylabel="probability density", xlim=(0, 1))
