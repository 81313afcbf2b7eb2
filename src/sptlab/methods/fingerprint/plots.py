"""Figures of tracks that fall into classes. A label is an index into `names`, the user's text."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull

from sptlab.methods.fingerprint.features import SIZES
from sptlab.methods.fingerprint.model import Discriminant
from sptlab.report.charts import bars
from sptlab.report.figures import Plot, plain
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Names = Sequence[str]
BINS = 40
EXAMPLES = 30  # tracks drawn of each class
TOP = 5  # features with a histogram
ONE_SIGMA = 0.683


def class_differences(
    features: pd.DataFrame,
    scaled: pd.DataFrame,
    labels: np.ndarray,
    names: Names,
    lda: Discriminant,
) -> dict[str, Plot]:
    """The figures of what sets two or more classes apart."""
    threshold = lda.threshold(labels) if len(np.unique(labels)) == 2 else None
    cut = "" if threshold is None else f" The best threshold is at {threshold:.2f}."
    return {
        "ranking": bars(
            "The features that weigh most in the linear discriminant.",
            lda.weights.abs().head(10).to_dict(),
            xlabel="size of the weight",
        ),
        "histograms": Plot(
            "The highest-ranked features, with their weights. A bin has the colour of the class "
            "that is most common in it, as a share of that class; the farthest 2% are left out.",
            partial(_draw_differential, features, lda.weights.head(TOP), labels, names),
        ),
        "projection": Plot(
            f"The tracks along the linear discriminant.{cut} It is fitted to these same tracks, "
            "and so overstates how well a few of them separate.",
            partial(_draw_projection, lda.projection, threshold, labels, names),
        ),
        "pca": principal_components(scaled, labels, names),
    }


def principal_components(scaled: pd.DataFrame, labels: np.ndarray, names: Names) -> Plot:
    """The figure of the classes on the first three principal components."""
    return Plot(
        "The first three principal components. Each hull holds the 68% of a class (1σ) that lie "
        "nearest to its mean.",
        partial(_draw_hulls, scaled, labels, names),
    )


def _principal(scaled: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The tracks on the first three principal axes, and the share of the variance on each."""
    values = (scaled - scaled.mean()).to_numpy()
    variances, axes = np.linalg.eigh(values.T @ values)
    return values @ axes[:, :-4:-1], variances[:-4:-1] / (variances.sum() or 1)


def _densities(
    values: np.ndarray, labels: np.ndarray, tail: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Each class's share in each bin, and the edges."""
    groups = pd.Series(values).groupby(labels)
    low, high = groups.quantile(tail).min(), groups.quantile(1 - tail).max()
    edges = np.histogram_bin_edges([], int(min(BINS, 2 * np.sqrt(len(values)))), (low, high))
    return pd.DataFrame({k: np.histogram(v, edges)[0] / len(v) for k, v in groups}), edges


def legend(ax: "Axes", labels: np.ndarray, names: Names) -> None:
    """Add a legend of the classes above the axes."""
    from matplotlib.patches import Patch

    present = np.unique(labels)
    texts = [plain(names[k]) for k in present]
    ax.legend(
        [Patch(color=f"C{k}") for k in present],
        texts,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=max(58 // (max(map(len, texts)) + 5), 1),
        handlelength=1,
        columnspacing=1,
    )


def _draw_differential(
    features: pd.DataFrame, weights: pd.Series, labels: np.ndarray, names: Names, ax: "Axes"
) -> None:
    for row, (name, weight) in enumerate(weights.items()):
        values = features[name].to_numpy()
        wide = name == "D" or (values.max() > 100 * values.min() and name in SIZES)
        wide &= values.min() > 0
        density, edges = _densities(np.log(values) if wide else values, labels, 0.01)
        if wide:
            edges = np.exp(edges)
            ax.text(0.5, -row - 0.04, "logarithmic", ha="center", va="top", size=7, color="0.3")
        height, places = 0.68 * density / density.max(axis=None), np.linspace(0, 1, len(edges))
        for k in density:
            leads = height[k].where(density.idxmax(axis=1) == k, 0)
            ax.stairs(leads - row, places, baseline=-row, fill=True, color=f"C{k}", alpha=0.55)
            label = f"{name}, {names[k]}"
            ax.stairs(height[k] - row, places, baseline=-row, color=f"C{k}", lw=0.8, label=label)
        for place, edge, side in ((0, edges[0], "left"), (1, edges[-1], "right")):
            ax.text(place, -row - 0.04, f"{edge:.3g}", ha=side, va="top", size=7, color="0.3")
        ax.text(1.02, 0.25 - row, f"{abs(weight):.2f}", va="center")
    ax.set_yticks(0.25 - np.arange(len(weights)), list(weights.index))
    ax.set(xlim=(0, 1.13), ylim=(0.7 - len(weights), 0.72), xticks=[])
    ax.set_xlabel("value, on each feature's own range")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    legend(ax, labels, names)


def _draw_projection(
    projection: np.ndarray, threshold: float | None, labels: np.ndarray, names: Names, ax: "Axes"
) -> None:
    density, edges = _densities(projection, labels, 0.002)
    for k in density:
        ax.stairs(density[k], edges, fill=True, color=f"C{k}", alpha=0.5, label=names[k])
    if threshold is not None:
        ax.axvline(threshold, color="black", linestyle="--", linewidth=1)
    ax.set(xlabel="linear discriminant (SD within a class)", ylabel="share of the class")
    legend(ax, labels, names)


def _draw_hulls(scaled: pd.DataFrame, labels: np.ndarray, names: Names, ax: "Axes") -> None:
    points, explained = _principal(scaled)
    space: Any = ax.inset_axes((0, 0.04, 0.95, 1), projection="3d")
    for k in np.unique(labels):
        own = points[labels == k]
        offset = own - own.mean(axis=0)
        distance = np.sum(offset @ np.linalg.pinv(offset.T @ offset) * offset, axis=1)
        core = own[distance <= np.quantile(distance, ONE_SIGMA)]
        space.scatter(*own[:: len(own) // 150 + 1].T, s=6, color=f"C{k}", alpha=0.6, linewidths=0)
        for other in (1, 2):  # for `report.panels`, which reads a panel's numbers from `ax`
            label = f"{names[k]}, PC {other + 1} against PC 1"
            ax.scatter(own[:, 0], own[:, other], label=label, visible=False)
        if len(core) > 3:
            faces = ConvexHull(core, qhull_options="QJ").simplices
            space.plot_trisurf(*core.T, triangles=faces, color=f"C{k}", alpha=0.35, shade=False)
    ends = np.quantile(points, [0.003, 0.997], axis=0) + np.array([[-0.1], [0.1]])
    for index, axis in enumerate("xyz"):
        title = f"PC {index + 1} ({explained[index]:.0%})"
        space.set(**{f"{axis}label": title, f"{axis}lim": ends[:, index]})
    space.tick_params(labelsize=7, pad=0)
    space.set_box_aspect(None, zoom=0.88)
    ax.axis("off")
    legend(ax, labels, names)


def steps_and_examples(
    tracks: Tracks, steps: Tracks, labels: np.ndarray, names: list[str]
) -> dict[str, Plot]:
    """The figures of each class's step lengths and of some of its tracks."""
    return {
        "steps": Plot(
            "Step lengths of each class, and of all the tracks (dotted).",
            partial(_draw_steps, steps, labels, names),
        ),
        "examples": Plot(
            f"Up to {EXAMPLES} evenly spaced tracks of each class, from a common origin.",
            partial(_draw_examples, tracks, labels, names),
        ),
    }


def _draw_steps(steps: Tracks, labels: np.ndarray, names: list[str], ax: "Axes") -> None:
    lengths, owner = steps.positions[:, 0], labels[steps.owner]
    edges = np.linspace(0, np.quantile(lengths, 0.995), int(min(61, 2 + len(lengths) ** 0.5)))
    each = {k: lengths[owner == k] for k in np.unique(labels)}
    for k, own in each.items():
        density = np.histogram(own, edges)[0] / len(own) / edges[1]
        ax.stairs(density, edges, color=f"C{k}", linewidth=1.5, label=names[k])
    density = np.histogram(lengths, edges)[0] / len(lengths) / edges[1]
    ax.stairs(density, edges, color="black", linestyle=":", label="all")
    ax.set(xlabel=f"step length ({steps.unit})", ylabel="probability density")
    legend(ax, labels, names)


def _draw_examples(tracks: Tracks, labels: np.ndarray, names: list[str], ax: "Axes") -> None:
    paths = []
    for k in np.unique(labels):
        own = np.flatnonzero(labels == k)
        for track in own[:: -(-len(own) // EXAMPLES)]:
            first, last = tracks.offsets[track : track + 2]
            points = slice(first, last, (last - first) // 2000 + 1)
            path = np.column_stack([tracks.frames[points], tracks.positions[points]])
            paths.append((k, (path - path[0])[:, min(tracks.dims - 1, 1) :][:, :2]))
    for k, path in sorted(paths, key=lambda item: -np.ptp(item[1][:, 1])):  # small ones on top
        ax.plot(*path.T, color=f"C{k}", linewidth=0.6, alpha=0.8, label=names[k])
    x, y = (f"{axis} ({tracks.unit})" for axis in "xy")
    if tracks.dims == 1:
        ax.set(xlabel="frames", ylabel=x)
    else:
        ax.set(xlabel=x, ylabel=y)
        ax.set_aspect("equal", "datalim")
    legend(ax, labels, names)
