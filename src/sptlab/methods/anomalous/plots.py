"""Figures of the analysis of anomalous diffusion."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sptlab.analysis.result import Estimate
from sptlab.methods.anomalous.hypotheses import MODELS
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABELS = ("ATTM", "CTRW", "fBm", "Lévy walk", "SBM", "Brownian", "confined", "immobile", "other")
COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "0.15", "0.5", "0.75")


def describe(
    tracks: Tracks, per_track: dict[str, np.ndarray], shares: list[Estimate]
) -> dict[str, Plot]:
    """The report's figures. `shares` has an estimate for each of MODELS."""
    return {
        "models": Plot(
            "The share of the tracks that follows each model, with its 90% interval.",
            partial(_draw_shares, shares),
        ),
        "alpha": Plot(
            "α of single tracks, by their most probable model. Confinement and rest have α = 0.",
            partial(_draw_exponents, per_track),
        ),
        "examples": Plot(
            "The first coordinate of the surest track of each model, scaled to one height.",
            partial(_draw_examples, tracks, per_track),
        ),
    }


def _draw_shares(shares: list[Estimate], ax: "Axes") -> None:
    values = np.array([share.value for share in shares])
    errors = np.abs(np.array([share.interval for share in shares]).T - values)
    ax.barh(LABELS, values, xerr=errors, color=COLOURS)
    ax.set(xlabel="share of the tracks", xlim=(0, None))
    ax.invert_yaxis()


def _draw_exponents(per_track: dict[str, np.ndarray], ax: "Axes") -> None:
    edges, below = np.linspace(-0.05, 2.05, 22), np.zeros(21)
    for model, label, colour in zip(MODELS, LABELS, COLOURS, strict=True):
        counts = np.histogram(per_track["alpha"][per_track["model"] == model], edges)[0]
        if counts.any():
            ax.stairs(below + counts, edges, baseline=below, fill=True, color=colour, label=label)
            below = below + counts
    ax.set(xlabel="α", ylabel="tracks", xlim=edges[[0, -1]])
    if below.any():
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _draw_examples(tracks: Tracks, per_track: dict[str, np.ndarray], ax: "Axes") -> None:
    found = [i for i, model in enumerate(MODELS) if model in per_track["model"]]
    for place, i in enumerate(found):
        sureness = np.where(per_track["model"] == MODELS[i], per_track[f"p_{MODELS[i]}"], 0)
        track = int(sureness.argmax())
        points = slice(*tracks.offsets[track : track + 2])
        x, frames = tracks.positions[points, 0], tracks.frames[points]
        height = 0.8 * (x - (x.min() + x.max()) / 2) / (np.ptp(x) or 1)
        time = (frames - frames[0]) * tracks.dt[track]
        ax.plot(time, height - place, color=COLOURS[i], linewidth=0.8)
    ax.set_yticks(-np.arange(len(found)), [LABELS[i] for i in found])
    ax.set(xlabel=f"time since the track began ({tracks.time_unit})")
