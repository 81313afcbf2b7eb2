"""Figures of the segmentation. A state has the same colour in all of them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sptlab.methods.segment.features import steps_of, turning_angles
from sptlab.methods.segment.model import Segmentation
from sptlab.methods.segment.paper_recipe import CosineFinder
from sptlab.methods.segment.windows import align, over_windows
from sptlab.report.figures import Plot
from sptlab.stats.msd import pooled_msd
from sptlab.stats.rolling import window_starts
from sptlab.stats.segments import sample
from sptlab.tracks import AXES, Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 60_000
ALONG = 600  # points of the track that is shown against time
TYPICAL = 5  # windows of each state
EMBEDDED = 300  # windows in the t-SNE, which is the slowest figure
CRITERIA = ("inertia", "silhouette", "overlap", "mean_dwell_frames")


def describe(
    model: Segmentation,
    tracks: Tracks,
    values: dict[str, np.ndarray],
    stays: Tracks,
    state: np.ndarray,
    tables: dict[str, pd.DataFrame],
) -> dict[str, Plot]:
    """The figures of a report, by name. `state` is that of each of the `stays`."""
    window, labels = model.window, values["state"]
    each = {int(k): sample(stays[state == k], MOST_POINTS) for k in np.unique(state)}
    file = int(np.bincount(tracks.source, tracks.lengths).argmax())
    # The track that spends the most points outside its commonest state, and else the longest
    points = np.array([np.bincount(tracks.owner, labels == k, len(tracks)) for k in each])
    best = int(np.lexsort([tracks.lengths, points.sum(axis=0) - points.max(axis=0)])[-1])
    plots = {
        "tracks": Plot(
            f"The tracks of {tracks.sources[file].name}, coloured by state; grey has none. At most "
            f"{MOST_POINTS} points are drawn, evenly spaced.",
            partial(_draw_tracks, tracks, labels, file),
        ),
        "along_track": Plot(
            f"Up to {ALONG} points of track {tracks.ids[best]} of "
            f"{tracks.sources[tracks.source[best]].name}, coloured by state.",
            partial(_draw_along, tracks, values, best),
        ),
        "windows": Plot(
            f"Typical windows of {window} points, to one scale: those at the 10th, 30th, ... 90th "
            "percentile of each state's extent, rotated and mirrored.",
            partial(_draw_windows, each, window),
        ),
        "msd": Plot("The MSD within each state, as recorded.", partial(_draw_msd, each)),
    }
    if model.count > 1:
        plots["dwell"] = Plot(
            "The durations of the segments. A track's ends cut them short; the dwell times in the "
            "table allow for that.",
            partial(_draw_durations, tables["segments"], tracks.time_unit),
        )
        plots |= _distributions(model, each, tracks)
        if model.network and sum(len(window_starts(own, window)) for own in each.values()) > 1:
            plots["latent"] = Plot(
                "t-SNE of the latents of windows that lie within one segment.",
                partial(_draw_latent, model, each),
            )
    if isinstance(model.finder, CosineFinder):
        centres = model.finder.centres(model.network, model.levels[-1])
        axes = [f"{a} ({tracks.unit})" for a in AXES[: tracks.dims]]
        names = [*axes, *model.channels][-centres.shape[2] :]
        for column, name in enumerate(names if len(centres) else []):
            plots[f"centres_{column}"] = Plot(
                "The cluster centres, decoded.", partial(_draw_centres, centres[..., column], name)
            )
        if "criteria" in tables:
            plots["criteria"] = Plot(
                "Criteria for the number of states, each over its largest value.",
                partial(_draw_criteria, tables["criteria"]),
            )
    return plots


def _distributions(model: Segmentation, each: dict[int, Tracks], tracks: Tracks) -> dict[str, Plot]:
    """Histograms by state, which show differences that D and α do not."""
    plots = {}

    def add(name: str, caption: str, label: str, measure: Callable[[Tracks], np.ndarray]) -> None:
        plots[name] = Plot(caption, partial(_draw_histograms, each, measure, label))

    if model.reads_positions:
        add(
            "step_lengths",
            "The lengths of the steps in each state.",
            f"step length ({tracks.unit})",
            lambda own: np.linalg.norm(steps_of(own), axis=1),
        )
    if model.reads_positions and tracks.dims > 1:
        add(
            "turning_angles",
            "The angle from one step to the next. 0° keeps the direction, and 180° reverses it."
            + " A positive angle turns from x towards y." * (tracks.dims == 2),
            "turning angle (°)",
            lambda own: np.degrees(turning_angles(own)),
        )
    for index, name in enumerate(model.channels):
        add(f"channel_{index}", f"The values of {name} in each state.", name, partial(_level, name))
        caption, label = f"The change of {name} in one frame.", f"change of {name}"
        add(f"channel_{index}_change", caption, label, partial(_change, name))
    return plots


def _level(name: str, tracks: Tracks) -> np.ndarray:
    return tracks.channels[name].astype(float)


def _change(name: str, tracks: Tracks) -> np.ndarray:
    return np.diff(_level(name, tracks))[tracks.run_length[1:] > 0]


def _draw_histograms(
    each: dict[int, Tracks], measure: Callable[[Tracks], np.ndarray], label: str, ax: "Axes"
) -> None:
    for k, own in each.items():
        values = measure(own)
        if len(values := values[np.isfinite(values)]):
            span = np.quantile(values, [0.001, 0.999], method="nearest")
            density, edges = np.histogram(values, 36, tuple(span), density=True)
            ax.stairs(density, edges, color=_colour(k), label=_name(k), linewidth=1.5)
    ax.set_xlabel(label, parse_math=False)
    ax.set_ylabel("probability density")
    _legend(ax)


def _colour(state: float) -> Any:
    from matplotlib import colormaps

    if np.isnan(state):
        return "0.8"
    return f"C{state:.0f}" if state < 7 else colormaps["tab20b"](int(state - 7) * 3 % 20)


def _legend(ax: "Axes") -> None:
    ax.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), markerscale=2)


def _name(state: float) -> str:
    return "no state" if np.isnan(state) else f"state {state:.0f}"


def _by_state(labels: np.ndarray) -> list[tuple[float, np.ndarray]]:
    return [(k, np.isclose(labels, k, equal_nan=True)) for k in np.unique(labels)]


def _draw_tracks(tracks: Tracks, labels: np.ndarray, file: int, ax: "Axes") -> None:
    points = np.flatnonzero(tracks.source[tracks.owner] == file)
    points = points[:: -(-len(points) // MOST_POINTS)]
    time = tracks.frames[points] * tracks.dt[0]
    xy = np.column_stack([time, tracks.positions[points]])[:, tracks.dims > 1 :][:, :2]
    steps, joined = (
        np.stack([xy[:-1], xy[1:], xy[1:] * np.nan], 1),
        np.diff(tracks.owner[points]) == 0,
    )
    for k, own in reversed(_by_state(labels[points[1:]])):  # the slow are small, so they go on top
        ax.plot(*steps[own & joined].reshape(-1, 2).T, color=_colour(k), lw=0.6, label=_name(k))
    names = [f"time ({tracks.time_unit})", *(f"{axis} ({tracks.unit})" for axis in AXES)]
    ax.set(xlabel=names[tracks.dims > 1], ylabel=names[1 + (tracks.dims > 1)])
    ax.set_aspect("equal" if tracks.dims > 1 else "auto", "datalim")
    _legend(ax)


def _draw_along(tracks: Tracks, values: dict[str, np.ndarray], track: int, ax: "Axes") -> None:
    points = np.arange(*tracks.offsets[track : track + 2])
    change = np.argmax(np.diff(values["state"][points], prepend=np.nan) ** 2 > 0)
    points = points[max(min(change - ALONG // 2, len(points) - ALONG), 0) :][:ALONG]
    time = tracks.frames[points] * tracks.dt[0]
    for k, own in _by_state(values["state"][points]):
        x = tracks.positions[points[own], 0]
        ax.plot(time[own], x, ".", color=_colour(k), markersize=4, label=_name(k))
    if "x_denoised" in values:
        ax.plot(time, values["x_denoised"][points], color="0.2", linewidth=0.6, label="denoised")
    ax.set(xlabel=f"time ({tracks.time_unit})", ylabel=f"x ({tracks.unit})")
    _legend(ax)


def _draw_windows(each: dict[int, Tracks], window: int, ax: "Axes") -> None:
    chosen, side = {}, 1e-300
    for k, own in each.items():
        unit, starts = own.unit, window_starts(own, window, 1000)
        if len(starts):
            paths = over_windows(align, own, starts, window)
            order = np.argsort(paths.var(axis=1).sum(axis=1))
            chosen[k] = paths[
                order[((np.arange(TYPICAL) + 0.5) / TYPICAL * len(order)).astype(int)]
            ]
            side = max(side, 1.1 * np.ptp(chosen[k], axis=1).max())
    for row, (k, paths) in enumerate(chosen.items()):
        for column, path in enumerate(paths):
            xy = np.column_stack([np.linspace(0, 0.9 * side, window), path])[:, path.shape[1] > 1 :]
            xy = xy[:, :2] - (xy.min(axis=0) + xy.max(axis=0))[:2] / 2
            ax.plot(
                *(xy + side * np.array([column + 0.5, -row])).T, color=_colour(k), linewidth=0.9
            )
    ax.set_yticks(-side * np.arange(len(chosen)), [_name(k) for k in chosen])
    ax.set(xlabel=f"length ({unit})")
    ax.set_aspect("equal", "datalim")


def _draw_msd(each: dict[int, Tracks], ax: "Axes") -> None:
    for k, own in each.items():
        curve = pooled_msd(own, np.arange(1, 31)).query("msd > 0")
        ax.plot(curve["time"], curve["msd"], ".-", color=_colour(k), label=_name(k))
    ax.set(xlabel=f"lag time ({own.time_unit})", ylabel=f"MSD ({own.unit}²)")
    ax.set(xscale="log", yscale="log")
    _legend(ax)


def _draw_durations(segments: pd.DataFrame, unit: str, ax: "Axes") -> None:
    for k, durations in segments.groupby("state")["duration"]:
        ax.ecdf(durations, complementary=True, compress=True, color=_colour(k), label=_name(k))
    ax.set(xlabel=f"duration ({unit})", ylabel="share of segments that last longer", xscale="log")
    _legend(ax)


def _draw_latent(model: Segmentation, each: dict[int, Tracks], ax: "Axes") -> None:
    from sklearn.manifold import TSNE

    parts = {k: model.latents(own, EMBEDDED // len(each)) for k, own in each.items()}
    labels = np.repeat(list(parts), [len(part) for part in parts.values()])
    latent = np.vstack([part for part in parts.values() if len(part)])
    tsne = TSNE(perplexity=min(30, len(latent) / 4), init="pca", max_iter=500, random_state=0)
    places = tsne.fit_transform(latent)
    for k, own in _by_state(labels):
        ax.plot(*places[own].T, ".", color=_colour(k), markersize=4, label=_name(k))
    ax.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    _legend(ax)


def _draw_centres(centres: np.ndarray, name: str, ax: "Axes") -> None:
    for k, centre in enumerate(centres):
        ax.plot(centre, color=_colour(k), label=_name(k))
    ax.set_xlabel("point of the window")
    ax.set_ylabel(name, parse_math=False)
    _legend(ax)


def _draw_criteria(criteria: pd.DataFrame, ax: "Axes") -> None:
    for name in CRITERIA:
        ax.plot(criteria["states"], criteria[name] / criteria[name].max(), ".-", label=name)
    ax.axvline(criteria["states"][criteria["elbow"]].item(), color="grey", ls=":", label="elbow")
    ax.set(xlabel="number of states", ylabel="relative value")
    ax.legend()
