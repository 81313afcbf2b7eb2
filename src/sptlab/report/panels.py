"""Several plots as one lettered figure, with the numbers that each one shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sptlab.report.figures import STYLE, VECTOR_DPI, Plot, save_formats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (4.4, 3.5)  # of a panel, in inches


@dataclass(frozen=True)
class Panel:
    """One plot of a lettered figure."""

    plot: Plot
    title: str
    mark: str  # a warning about the data, printed above the panel

    @property
    def caption(self) -> str:
        """The plot's caption, after the title and any warning."""
        head = ", ".join(filter(None, [self.title.replace("\n", " "), self.mark]))
        return f"{head}: {self.plot.caption}" if head else self.plot.caption


def letter(index: int) -> str:
    """The letter of a panel: a to z, then aa, bb and so on."""
    return ascii_lowercase[index % 26] * (index // 26 + 1)


def save_panels(panels: Sequence[Panel], columns: int, stem: Path) -> dict[str, pd.DataFrame]:
    """Write `stem` as PNG, SVG and PDF; returns each panel's numbers, by its letter."""
    from matplotlib import style
    from matplotlib.figure import Figure

    columns = min(columns, len(panels))
    rows, numbers = -(-len(panels) // columns), {}
    with style.context(STYLE):
        figure = Figure((SIZE[0] * columns, SIZE[1] * rows), layout="constrained")
        for index, (panel, part) in enumerate(
            zip(panels, figure.subfigures(rows, columns, squeeze=False).flat, strict=False)
        ):
            ax = part.add_subplot()
            panel.plot.draw_on(ax)
            head = f"({letter(index)}) {panel.title}"
            part.suptitle(head, x=0.02, ha="left", size=10, weight="bold", parse_math=False)
            if panel.mark:
                part.supxlabel(panel.mark.upper(), x=0.98, ha="right", size=9, color="C5")
            numbers[letter(index)] = drawn(ax).assign(
                **({"data": panel.mark} if panel.mark else {})
            )
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # it is laid out, which is half the work
        save_formats(figure, stem)
        figure.savefig(f"{stem}.pdf", dpi=VECTOR_DPI)
    return numbers


def drawn(ax: "Axes") -> pd.DataFrame:
    """A row for each point, bar or cell: `series`, x and y under their labels, a cell's `value`."""
    parts = [pd.DataFrame(columns) for columns in _series(ax)]
    table = pd.concat(parts) if parts else pd.DataFrame(columns=["series", "x", "y"])
    table = table.dropna(subset=["x", "y"]).reset_index(drop=True)
    table["series"] = table["series"].astype(str).str.replace(r"^_\D*", "unlabelled ", regex=True)
    for name, axis in (("x", ax.xaxis), ("y", ax.yaxis)):  # in the unit that the axis shows
        table[name] *= getattr(axis.get_major_formatter(), "factor", 1)
    labels = {"x": ax.get_xlabel(), "y": ax.get_ylabel()}
    return table.rename(columns={k: f"{k}: {label}" for k, label in labels.items() if label})


def _series(ax: "Axes") -> Iterator[dict[str, Any]]:
    from matplotlib.collections import PathCollection, QuadMesh
    from matplotlib.container import BarContainer
    from matplotlib.image import AxesImage
    from matplotlib.lines import Line2D
    from matplotlib.patches import StepPatch

    for artist in [*ax.get_children(), *ax.containers]:
        cells: Any = None
        if isinstance(artist, Line2D) and artist.get_transform() == ax.transData:
            x, y = np.transpose(artist.get_xydata())
        elif isinstance(artist, PathCollection):
            x, y = np.transpose(np.asarray(artist.get_offsets()))
        elif isinstance(artist, StepPatch):
            y, edges, _ = artist.get_data()
            x = (edges[1:] + edges[:-1]) / 2
        elif isinstance(artist, BarContainer):
            x, y = np.transpose([bar.get_center() for bar in artist])
            x, y = (
                (x, artist.datavalues)
                if artist.orientation == "vertical"
                else (artist.datavalues, y)
            )
        elif isinstance(artist, QuadMesh):
            corners, cells = np.asarray(artist.get_coordinates()), artist.get_array()
            x, y = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2).T
        elif isinstance(artist, AxesImage):
            cells = np.atleast_3d(np.ma.array(artist.get_array()))[..., 0]
            y, x = np.indices(cells.shape).reshape(2, -1)
        else:
            continue
        columns = {"series": artist.get_label(), "x": x, "y": y}
        if cells is not None:
            columns["value"] = np.ma.filled(cells.astype(float), np.nan).ravel()
        yield columns
