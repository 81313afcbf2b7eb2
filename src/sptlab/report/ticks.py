"""Ticks of logarithmic axes whose labels never overlap, and ticks in another unit than the data's.

The labels are plain text. Matplotlib's own are formulas, which are slow to draw and which an SVG
file holds letter by letter.
"""

import math
import re
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator, Formatter, Locator, LogLocator, MaxNLocator, NullLocator

from sptlab.report.units import DisplayUnits

UNIT = re.compile(r"(?<=\()[^()]+(?=\)$)")  # ends the label of an axis
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
NARROW = 6  # a log axis whose ends have a smaller ratio gets evenly spaced values
WIDE = 400  # one with a larger ratio gets powers of ten only
MOST_MINOR_DECADES = 8  # a wider one has no minor ticks


def set_ticks(axes: Sequence[Axes], units: DisplayUnits) -> None:
    """Give its ticks to each axis that has none of its own, in the unit that `units` prefers.

    The data stay in their unit. The axis's formatter has the `factor` from that to the one shown.
    """
    for ax in axes:
        for axis in (ax.xaxis, ax.yaxis):
            if not isinstance(usual := axis.get_major_locator(), AutoLocator | LogLocator):
                continue
            label, factor = axis.get_label_text(), 1.0
            if unit := UNIT.search(label):
                size = np.abs(axis.get_view_interval()).max()
                shown, factor = units.of(unit[0], max(size, 1))  # an axis keeps s and µm if small
                axis.label.set_text(UNIT.sub(shown, label))
            if axis.get_scale() == "log" or factor != 1:
                axis.set_major_locator(MajorTicks(factor))
                axis.set_major_formatter(Labels(factor))
            elif isinstance(usual, AutoLocator):
                usual.set_params(nbins=6)
            if axis.get_scale() == "log":
                axis.set_minor_locator(NullLocator())
                ax.add_artist(MinorTicks(axis, factor))


def labels(values: Sequence[float], log: bool) -> list[str]:
    """Decimals if all of them are short, and otherwise powers of ten."""
    decimals = [f"{value:.6g}".replace("-", "−") for value in values]
    if not log or all(len(text) <= 5 and "e" not in text for text in decimals):
        return decimals
    texts = []
    for value in values:
        digits, power = f"{value:.5e}".split("e")
        head = f"{float(digits):g}×" * (float(digits) != 1)
        texts.append(f"{head}10{str(int(power)).translate(SUPERSCRIPT)}")
    return texts


class MajorTicks(Locator):
    """The densest round values whose labels have room, or else the outermost two."""

    axis: Axis

    def __init__(self, factor: float) -> None:
        self.factor = factor

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        log = self.axis.get_scale() == "log"
        usual = LogLocator() if log else AutoLocator()
        usual.set_axis(self.axis)
        return usual.nonsingular(v0, v1)

    def __call__(self) -> Sequence[float]:
        low, high = np.sort(self.axis.get_view_interval()) * self.factor
        log = self.axis.get_scale() == "log"
        choices = []
        if log:
            powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            between = ((1, 2, 5), (1, 3)) if high < WIDE * low else ()
            choices += [np.outer(10.0**powers, steps).ravel() for steps in between]
            choices += [10.0 ** powers[powers % n == 0] for n in range(1, len(powers))]
        if not log or high < NARROW * low:
            even = (MaxNLocator(n, steps=[1, 2, 5, 10]) for n in (6, 4, 3, 2))
            size = 10.0 ** math.floor(math.log10(high - low))  # Matplotlib takes 1e-13 for nothing
            choices[:0] = [size * np.array(n.tick_values(low / size, high / size)) for n in even]
        inside = [values[(values >= low) & (values <= high)] for values in choices]
        roomy = (values for values in inside if len(values) > 1 and self._have_room(values, log))
        return list(next(roomy, inside[0][:: max(len(inside[0]) - 1, 1)]) / self.factor)

    def _have_room(self, values: np.ndarray, log: bool) -> bool:
        scaled = self.axis.get_transform().transform
        span = np.ptp(scaled(np.array(self.axis.get_view_interval())))
        gap = np.diff(scaled(values / self.factor)).min(initial=np.inf) / span
        # In units of the font's size. A digit is 0.64 wide, and a gap of 1.5 keeps labels apart.
        ax = self.axis.axes
        font = ax.figure.dpi / 72 * self.axis.majorTicks[0].label1.get_fontproperties().get_size()
        if self.axis is ax.xaxis:
            widest = max(map(len, labels(list(values), log)))
            return gap * ax.bbox.width / font >= 0.64 * widest + 1.5
        return gap * ax.bbox.height / font >= 2.5


class MinorTicks(Artist):
    """Marks at 2 to 9 times each power of ten. They are one artist, which is quick to draw."""

    def __init__(self, axis: Axis, factor: float) -> None:
        super().__init__()
        self.axis, self.factor = axis, factor
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        low, high = np.sort(self.axis.get_view_interval()) * self.factor
        if not NARROW * low <= high <= 10**MOST_MINOR_DECADES * low:
            return
        powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        values = np.outer(10.0**powers, np.arange(1, 10)).ravel()
        values = values[(values >= low) & (values <= high)] / self.factor
        tick = self.axis.majorTicks[0]
        model = tick.tick1line if tick.tick1line.get_visible() else tick.tick2line
        marks = Line2D([], [])
        marks.update_from(model)
        marks.set(markersize=2, markeredgewidth=0.6)
        if self.axis is self.axis.axes.xaxis:
            marks.set_data(values, np.resize(model.get_ydata(), len(values)))
        else:
            marks.set_data(np.resize(model.get_xdata(), len(values)), values)
        marks.set_figure(self.axis.figure)
        marks.draw(renderer)


class Labels(Formatter):
    """The labels of `MajorTicks`."""

    axis: Axis

    def __init__(self, factor: float) -> None:
        self.factor = factor

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return labels([value * self.factor for value in values], self.axis.get_scale() == "log")
