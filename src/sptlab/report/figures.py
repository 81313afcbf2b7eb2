"""Figures are described by results, and drawn only when they are wanted."""

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sptlab.report.folder import replacing, write_text
from sptlab.report.units import DisplayUnits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

STYLE = Path(__file__).with_name("style.mplstyle")
MOST_MARKS = 4000  # in a vector file; a layer with more becomes a picture within it
VECTOR_DPI = 200  # of such a picture
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Plot:
    """A figure that is not drawn yet: its caption, and a function that draws it on axes.

    An axis whose label ends in a unit, such as "lag time (s)", is ticked in the one of `units`.
    """

    caption: str
    draw: Callable[["Axes"], object]
    units: DisplayUnits = field(default_factory=DisplayUnits)

    def figure(self, path: Path | None = None) -> "Figure":
        """Draw it, and save it if there is a `path`, whose ending gives the format."""
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(STYLE):
            figure = Figure(layout="constrained")
            self.draw_on(figure.add_subplot())
            if path:
                figure.savefig(path)
        return figure

    def draw_on(self, ax: "Axes") -> None:
        """Draw it on the axes of a figure or subfigure that holds nothing else."""
        from sptlab.report.ticks import set_ticks

        self.draw(ax)
        set_ticks(ax.figure.axes, self.units)
        for each in ax.figure.axes:
            _rasterise_dense_marks(each)

    def save(self, stem: Path) -> None:
        """Write it as PNG and as SVG.

        The axes have a fixed size, and the page is cut around them and their labels. That takes
        one measurement, where fitting the axes to a page takes three for each format.
        """
        from matplotlib import style
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        with style.context(STYLE):
            figure = Figure()
            FigureCanvasAgg(figure)
            self.draw_on(figure.add_subplot())
            save_formats(figure, stem, bbox_inches=measure_once(figure).padded(0.06))


def save_formats(figure: "Figure", stem: Path, **options: Any) -> None:
    """Write `stem.png`, and `stem.svg`, in which text stays text. Call it within the style."""
    with replacing(Path(f"{stem}.png")) as partial:
        figure.savefig(partial, format="png", pil_kwargs={"compress_level": 3}, **options)
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=VECTOR_DPI, metadata={"Date": None}, **options)
    write_text(NOT_XML.sub("", text.getvalue()), Path(f"{stem}.svg"))


def _rasterise_dense_marks(ax: "Axes") -> None:
    """Meshes, and points by the thousand, would make a vector file large and slow."""
    from matplotlib.collections import QuadMesh

    for line in ax.lines:
        line.set_rasterized(np.size(line.get_xdata()) > MOST_MARKS)
    for marks in ax.collections:
        count = np.shape(marks.get_offsets())[0]
        marks.set_rasterized(isinstance(marks, QuadMesh) or count > MOST_MARKS)


def measure_once(figure: "Figure") -> "Bbox":
    """The box around all that is drawn, in inches. Ticks, labels and legends then stay in place.

    Matplotlib would otherwise place them anew each time that it measures or draws the figure.
    """
    from matplotlib.ticker import FixedLocator

    axes = [ax for ax in figure.axes if ax.axison]
    for ax in axes:
        ax.apply_aspect()
        for axis in (ax.xaxis, ax.yaxis):
            if not isinstance(axis.get_major_locator(), FixedLocator):
                (low, high), ticks = sorted(axis.get_view_interval()), axis.get_majorticklocs()
                axis.set_major_locator(FixedLocator([t for t in ticks if low <= t <= high]))
        if legend := ax.get_legend():
            corner = ax.transAxes.inverted().transform(legend.get_window_extent().p0)
            legend.set_bbox_to_anchor(None)
            legend.set_loc(tuple(corner))
    box = figure.get_tightbbox()
    for ax in axes:
        for axis in (ax.xaxis, ax.yaxis):
            place = axis.label.get_transform().transform(axis.label.get_position())
            axis.set_label_coords(*ax.transAxes.inverted().transform(place))
    return box


def plain(name: str) -> str:
    """Text that Matplotlib draws as it is, and that leaves room for the figure."""
    short = name if len(name) <= 24 else f"{name[:9]}…{name[-14:]}"
    return short.replace("$", r"\$").replace("\n", " ")


def save_figures(plots: Mapping[str, Plot], folder: Path) -> dict[Path, str]:
    """Write `figures/NAME.png` and `.svg`; returns the caption of each PNG file."""
    (folder / "figures").mkdir(exist_ok=True)
    for name, plot in plots.items():
        plot.save(folder / "figures" / name)
    return {folder / "figures" / f"{name}.png": plot.caption for name, plot in plots.items()}
