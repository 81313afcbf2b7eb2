"""The papers. Each is a subpackage with a `paper.yaml` and a `figures.py`."""

from pathlib import Path

import yaml

from sptlab.errors import unknown
from sptlab.options import Options


class Published(Options):
    value: float
    place: str  # where the paper, or its authors' software, gives it


class Entry(Options):
    """A figure. `figures.py` has a function of its name, which takes a Lab and a Sheet."""

    caption: str
    published: dict[str, Published] = {}


class Paper(Options):
    package: str
    title: str
    files: str | None = None  # what the user's own files are for, if it takes any
    options: dict[str, str] = {}
    figures: dict[str, Entry]
    not_reproduced: dict[str, str] = {}  # the paper's other figures, each with the reason


def papers() -> dict[str, Paper]:
    """By their names on the command line. None of their code is imported."""
    return {
        path.parent.name.replace("_", "-"): Paper.parse(
            yaml.safe_load(path.read_bytes()) | {"package": path.parent.name}
        )
        for path in sorted(Path(__file__).parent.glob("*/paper.yaml"))
    }


def find(target: str) -> tuple[str, Paper, list[str]]:
    """The name, paper and figures that `PAPER` or `PAPER/FIGURE` stands for."""
    name, _, figure = target.partition("/")
    known = papers()
    if name not in known:
        raise unknown("paper", name, known)
    paper = known[name]
    if figure and figure not in paper.figures:
        raise unknown("figure", figure, paper.figures)
    return name, paper, [figure] if figure else list(paper.figures)
