"""Figures of the local analysis."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sptlab.analysis.maps import draw_map
from sptlab.methods.local.labels import STATES
from sptlab.report.figures import Plot
from sptlab.stats.intervals import interval_names
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_FRAMES = 1000  # of one track
MOST_POINTS = 20_000  # in a figure of many tracks or segments


def describe(
    tracks: Tracks,
    columns: dict[str, np.ndarray],
    segments: pd.DataFrame,
    states: pd.DataFrame,
    cells: pd.DataFrame,
    side: float,
) -> dict[str, Plot]:
    """The figures by name. `columns` has the values of each point, with the state as a code."""
    labels = {"alpha": "α", "K": f"K ({tracks.unit}²/{tracks.time_unit}ᵅ)"}
    moving = segments[segments["K"] > 0]
    plots = {}
    if len(moving):
        plots["segments"] = Plot(
            "α and K of the moving segments, coloured by population. A cross is a population's "
            "mean, with its 90% intervals.",
            partial(_draw_segments, moving[:MOST_POINTS], states, labels),
        )
        track = int(np.bincount(tracks.owner[moving.index], np.sqrt(moving["n_points"])).argmax())
        name = f"track {tracks.ids[track]} of {tracks.sources[tracks.source[track]].name}"
        for quantity, label in labels.items():
            plots[f"{quantity}_along_track"] = Plot(
                f"{label[0]} along {name}, with its 90% interval. Grey frames are immobile.",
                partial(_draw_along, tracks, columns, track, quantity, label),
            )
    if tracks.dims == 1:
        return plots
    file = cells.groupby("file", observed=True)["alpha"].count().idxmax()
    source = [source.name for source in tracks.sources].index(file)
    plots["field"] = Plot(
        f"The state of each point of {file}.", partial(_draw_field, tracks, columns, source)
    )
    for quantity, colours in (
        ("alpha", {"cmap": "RdYlBu_r", "vmin": 0, "vmax": 2}),
        ("K", {"cmap": "viridis", "norm": "log"}),
    )[: 2 if len(moving) else 0]:
        shown, label = cells[cells["file"] == file], labels[quantity]
        plots[f"{quantity}_map"] = Plot(
            f"Mean {label[0]} of the moving points in cells of {side:g} {tracks.unit}, for {file}.",
            partial(draw_map, shown, quantity, side, tracks.unit, label, **colours),
        )
    return plots


def _draw_segments(
    segments: pd.DataFrame, states: pd.DataFrame, labels: dict[str, str], ax: "Axes"
) -> None:
    for population, own in segments.groupby("population"):
        state = states.iloc[population]
        size, name = np.sqrt(own["n_points"]), f"{population}: {state['state']}"
        ax.scatter(own["K"], own["alpha"], size, alpha=0.5, linewidths=0, label=name)
        ax.plot([state["K_q05"], state["K_q95"]], [state["alpha"]] * 2, color="black")
        ax.plot([state["K"]] * 2, [state["alpha_q05"], state["alpha_q95"]], color="black")
    ax.set(xlabel=labels["K"], ylabel=labels["alpha"], xscale="log", ylim=(0, 2.05))
    if len(states) <= 10:
        ax.legend()


def _draw_along(
    tracks: Tracks, columns: dict[str, np.ndarray], track: int, name: str, label: str, ax: "Axes"
) -> None:
    points = np.arange(*tracks.offsets[track : track + 2])
    points = points[(columns["K"][points] > 0).argmax() :][:MOST_FRAMES]
    time, still = tracks.frames[points] * tracks.dt[track], columns["K"][points] == 0
    value, low, high = (np.where(still, np.nan, columns[n][points]) for n in interval_names(name))
    ax.plot(time, value, drawstyle="steps-mid")
    ax.set(xlabel=f"time ({tracks.time_unit})", ylabel=label)
    ax.set(**{"yscale": "log"} if name == "K" else {"ylim": (0, 2.05)})
    ax.fill_between(time, np.where(low > 0, low, value), high, alpha=0.3, step="mid")
    ax.fill_between(time, 0, 1, still, color="0.85", step="mid", transform=ax.get_xaxis_transform())


def _draw_field(tracks: Tracks, columns: dict[str, np.ndarray], source: int, ax: "Axes") -> None:
    points = np.flatnonzero(tracks.source[tracks.owner] == source)
    points = points[:: -(-len(points) // MOST_POINTS)]
    for code in (2, 3, 1, 0):  # the states that take the least room lie on top
        chosen = points[columns["state"][points] == code]
        if len(chosen):
            ax.plot(*tracks.positions[chosen, :2].T, ".", ms=1.5, c=f"C{code}", label=STATES[code])
    ax.set(xlabel=f"x ({tracks.unit})", ylabel=f"y ({tracks.unit})", aspect="equal")
    ax.legend(markerscale=6, loc="upper left", bbox_to_anchor=(1, 1))
