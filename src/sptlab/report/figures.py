"""Figures are described by results, and drawn only when they are wanted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STYLE = Path(__file__).with_name("style.mplstyle")


@dataclass(frozen=True)
class Plot:
    """A figure that is not drawn yet: its caption, and a function that draws it on axes."""

    caption: str
    draw: Callable[["Axes"], object]

    def figure(self, path: Path | None = None) -> "Figure":
        """Draw it, and save it if there is a `path`."""
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(STYLE):
            figure = Figure()
            self.draw(figure.add_subplot())
            if path:
                figure.savefig(path)
        return figure


def plain(name: str) -> str:
    """Text that Matplotlib draws as it is, and that leaves room for the figure."""
    short = name if len(name) <= 24 else f"{name[:9]}…{name[-14:]}"
    return short.replace("$", r"\$").replace("\n", " ")


def save_figures(plots: Mapping[str, Plot], folder: Path) -> dict[Path, str]:
    """Write `figures/NAME.png`; returns each file's caption."""
    (folder / "figures").mkdir(exist_ok=True)
    captions = {}
    for name, plot in plots.items():
        path = folder / "figures" / f"{name}.png"
        plot.figure(path)
        captions[path] = plot.caption
    return captions
