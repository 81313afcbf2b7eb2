"""Figures of the analysis of populations."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sptlab.report.figures import Plot, plain
from sptlab.stats.intervals import interval_names
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 25  # cells


def describe(tables: dict[str, pd.DataFrame], limit: float, tracks: Tracks) -> dict[str, Plot]:
    """The report's figures. `limit` is the D below which a state is bound."""
    unit = f"{tracks.unit}²/{tracks.time_unit}"
    plots = {
        "spectrum": Plot(
            "The spectrum of D, which assumes no states, and the fitted states with their "
            "fractions. States left of the dotted line count as bound.",
            partial(_draw_spectrum, tables["spectrum"], tables["states"], limit, unit),
        ),
        "jumps": Plot(
            "Jump lengths over one to three frames (steps), and those of the fitted model (lines).",
            partial(_draw_jumps, tables["jumps"], tracks.unit),
        ),
    }
    if len(tables["cells"]) > 1:
        caption = "The bound fraction of each cell, with its 90% interval."
        plots["cells"] = Plot(caption, partial(_draw_cells, tables["cells"]))
    return plots


def _draw_spectrum(
    spectrum: pd.DataFrame, states: pd.DataFrame, limit: float, unit: str, ax: "Axes"
) -> None:
    grid = spectrum["D"].to_numpy()
    density = spectrum["fraction"] / np.log10(grid[1] / grid[0])
    ax.fill_between(grid, density, step="mid", color="0.7")
    for k, (value, fraction) in enumerate(zip(states["D"], states["fraction"], strict=True)):
        ax.axvline(max(value, grid[0]), color=f"C{k}", label=f"state {k}: {fraction:.0%}")
    ax.axvline(limit, color="k", linestyle=":")
    ax.set(xscale="log", xlabel=f"D ({unit})", ylabel="fraction of the molecules per decade")
    ax.set_ylim(bottom=0)
    ax.legend()


def _draw_jumps(jumps: pd.DataFrame, unit: str, ax: "Axes") -> None:
    for k, (lag, own) in enumerate(jumps.groupby("lag")):
        ax.step(own["length"], own["observed"], where="mid", color=f"C{k}", alpha=0.5)
        ax.plot(own["length"], own["fitted"], color=f"C{k}", label=f"lag {lag}")
    ax.set(xlabel=f"jump length ({unit})", ylabel=f"probability density (1/{unit})", yscale="log")
    ax.set_ylim(bottom=jumps["observed"][jumps["observed"] > 0].min() / 2)
    ax.legend()


def _draw_cells(cells: pd.DataFrame, ax: "Axes") -> None:
    for condition, own in cells.groupby("condition", sort=False):
        value, low, high = (own[name] for name in interval_names("bound_fraction"))
        errors = np.abs([value - low, high - value])
        ax.errorbar(own.index, value, errors, fmt="o", label=plain(str(condition)))
    if len(cells) <= MOST_NAMED:
        ax.set_xticks(cells.index, map(plain, cells["cell"]), rotation=90)
    ax.set(xlabel="cell", ylabel="bound fraction", ylim=(0, 1))
    if cells["condition"].nunique() > 1:
        ax.legend()
