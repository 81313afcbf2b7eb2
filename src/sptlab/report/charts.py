"""Plain kinds of plot. `axes` are arguments of Matplotlib's `Axes.set`, such as the labels."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sptlab.report.figures import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curves(caption: str, series: Mapping[str, Any], style: str = ".-", **axes: Any) -> Plot:
    """A chart of lines. Each series is a pair of x and y."""

    def draw(ax: "Axes") -> None:
        for name, (x, y) in series.items():
            ax.plot(x, y, style, label=name, linewidth=1.4 if len(x) < 300 else 0.6)
        _finish(ax, axes, len(series) > 1)

    return Plot(caption, draw)


def histograms(
    caption: str, samples: Mapping[str, ArrayLike], marks: Mapping[str, float], **axes: Any
) -> Plot:
    """Histograms on common bins that leave out the farthest 1%, with a line at each of `marks`."""

    def draw(ax: "Axes") -> None:
        each = {name: np.asarray(values, float) for name, values in samples.items()}
        ends = [*np.nanquantile(np.concatenate([*each.values()]), [0.005, 0.995]), *marks.values()]
        spaced = np.geomspace if axes.get("xscale") == "log" else np.linspace
        edges = spaced(np.nanmin(ends), np.nanmax(ends), 41)
        for name, values in each.items():
            ax.stairs(np.histogram(values, edges)[0], edges, label=name, linewidth=1.4)
        for (name, value), dashes in zip(marks.items(), ("--", ":", "-."), strict=False):
            ax.axvline(value, color="black", linestyle=dashes, linewidth=1, label=name)
        ax.margins(y=0.45)  # room for the legend
        _finish(ax, axes, len(each) + len(marks) > 1)

    return Plot(caption, draw)


def bars(caption: str, values: Mapping[str, float], **axes: Any) -> Plot:
    """A chart of horizontal bars, each labelled with its name and value."""

    def draw(ax: "Axes") -> None:
        ax.bar_label(ax.barh(range(len(values)), list(values.values())), fmt=" %.3g")
        ax.set_yticks(range(len(values)), list(values), parse_math=False)
        ax.invert_yaxis()
        ax.margins(x=0.2)
        _finish(ax, axes, legend=False)

    return Plot(caption, draw)


def _finish(ax: "Axes", axes: Mapping[str, Any], legend: bool) -> None:
    ax.set(**axes)
    if legend:
        ax.legend()
