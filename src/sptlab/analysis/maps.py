"""Maps of a quantity over the field of view: its mean in square cells, seen along z."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CELLS_ACROSS = 60  # unless the user gives the side of a cell
POINTS_AT_ONCE = 200_000
MOST_DRAWN = 500  # cells across a picture


def cell_means(
    tracks: Tracks, values: Mapping[str, np.ndarray], side: float | None
) -> tuple[pd.DataFrame, float]:
    """Average values per point over the cells of each file. NaN values are left out.

    Returns a row for each cell that holds a value, with `file`, the centre `x` and `y`, the means
    and the number of `points`; and the side of a cell.
    """
    known = np.any([np.isfinite(column) for column in values.values()], axis=0)
    if side is None:
        axes = tracks.positions.T[:2]
        extent = max(np.ptp(axis[known]) for axis in axes) if known.any() else 0
        side = float(f"{extent / CELLS_ACROSS:.2g}") or 1.0
    names, keys = [source.name for source in tracks.sources], ["file", *"xy"[: tracks.dims]]

    def totals(first: int) -> pd.DataFrame:
        points = first + np.flatnonzero(known[first : first + POINTS_AT_ONCE])
        file = pd.Categorical.from_codes(tracks.source[tracks.owner[points]], names)
        centres = (np.floor(tracks.positions[points, :2] / side).T + 0.5) * side
        columns = dict(zip(keys, [file, *centres], strict=True)) | {"points": 1}
        frame = pd.DataFrame(columns | {name: column[points] for name, column in values.items()})
        groups = frame.groupby(keys, observed=True)
        return pd.concat({"sum": groups.sum(), "count": groups.count()}, axis=1)

    blocks = map(totals, range(0, max(len(known), 1), POINTS_AT_ONCE))
    total = pd.concat(blocks).groupby(keys, observed=True).sum()
    means = (total["sum"] / total["count"])[list(values)]
    return means.assign(points=total["count", "points"]).reset_index(), side


def draw_map(
    cells: pd.DataFrame, name: str, side: float, unit: str, label: str, ax: "Axes", **colours: Any
) -> None:
    """Draw the column `name` of one file's cells. `colours` go to Matplotlib's `pcolormesh`."""
    cells = cells.dropna(subset=name)
    x, y = cells["x"].to_numpy(), cells["y"].to_numpy()
    side *= np.ceil(max(np.ptp(x), np.ptp(y), side) / side / MOST_DRAWN)
    edges = [v.min() + side * (np.arange(round(np.ptp(v) / side) + 2) - 0.5) for v in (x, y)]
    total, count = (np.histogram2d(x, y, edges, weights=w)[0] for w in (cells[name], None))
    image = ax.pcolormesh(*edges, (total / np.where(count, count, np.nan)).T, **colours)
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})", aspect="equal", facecolor="0.85")
