"""The tables and figures that say how classes of tracks differ, and how they were predicted."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sptlab.methods.fingerprint import plots as classes
from sptlab.methods.fingerprint.model import Recipe
from sptlab.methods.fingerprint.ranking import Discriminant
from sptlab.methods.fingerprint.wording import TRAITS, separation
from sptlab.report.confusion import shares
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EXAMPLES = 30  # tracks of each class


def ranked(
    recipe: Recipe, features: pd.DataFrame, labels: np.ndarray, names: list[str]
) -> tuple[dict[str, Any], pd.DataFrame, dict[str, Plot]]:
    """Entries of the summary, the ranking, and its figures."""
    scaled = recipe.scaled(features)
    lda = Discriminant.of(scaled, labels, recipe.shrinkage)
    table = separation(features[lda.weights.index], labels).rename_axis("feature").reset_index()
    table[["highest", "lowest"]] = np.array(names, dtype=object)[table[["highest", "lowest"]]]
    table.insert(1, "weight", lda.weights.to_numpy())
    table["a high value means"] = [TRAITS[name][1] for name in lda.weights.index]
    summary: dict[str, Any] = {"ranking": list(lda.weights.index)}
    if len(names) == 2:
        summary["threshold"] = lda.threshold(labels)
    return summary, table, classes.fingerprint(features, scaled, labels, names, lda)


def quartiles(features: pd.DataFrame, labels: np.ndarray, names: list[str]) -> pd.DataFrame:
    rows = [
        own.quantile([0.25, 0.5, 0.75]).T.set_axis(["q25", "median", "q75"], axis=1)
        for _, own in features.groupby(labels)
    ]
    keys = [names[k] for k in np.unique(labels)]
    return pd.concat(rows, keys=keys, names=["label", "feature"]).reset_index()


def confusion_table(counts: np.ndarray, names: list[str]) -> pd.DataFrame:
    share, sd = shares(counts)
    columns = {"tracks": counts.sum(axis=0).ravel(), "share": share.ravel(), "share_sd": sd.ravel()}
    index = pd.MultiIndex.from_product([names, names], names=["label", "predicted"])
    return pd.DataFrame(columns, index).reset_index()


def by_file(per_track: pd.DataFrame, column: str) -> pd.DataFrame:
    """How the tracks of each file and label divide among the values of a column."""
    counts = per_track.groupby(["file", "label", column], observed=True).size().rename("tracks")
    share = counts / counts.groupby(["file", "label"], observed=True).transform("sum")
    return counts.to_frame().assign(share=share).reset_index()


def raw(tracks: Tracks, steps: Tracks, labels: np.ndarray, names: list[str]) -> dict[str, Plot]:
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
    classes.legend(ax, labels, names)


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
    classes.legend(ax, labels, names)
