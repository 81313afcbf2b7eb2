"""One figure as it is put together: its panels, its numbers, and what was left out."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from sptlab.analysis.result import Result
from sptlab.report.figures import Plot
from sptlab.report.panels import Panel, letter, save_panels
from sptlab.report.tables import write_csv

from .catalogue import Entry

STAND_IN = "simulated stand-in"
OWN = "your files"


@dataclass
class Sheet:
    """Set `mark` to STAND_IN or OWN before adding what does not come from the paper's own data.

    It is printed on those panels, and those results are not set against the published values.
    """

    name: str
    entry: Entry
    mark: str = ""
    columns: int = 3  # panels in a row
    panels: list[Panel] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # beside the panels' numbers
    results: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # on where a comparison is not like with like

    def panel(self, plot: Plot, title: str = "") -> None:
        self.panels.append(Panel(plot, title, self.mark))

    def take(self, result: Result, plot: str, title: str = "") -> bool:
        """Add an analysis's own figure, or list it as skipped if the tracks gave none."""
        if plot in result.plots:
            self.panel(result.plots[plot], title)
        else:
            reasons = [*filter(None, result.tables["tracks"]["skipped"]), *result.warnings]
            self.skip(title or plot, "; ".join(["The analysis gave no such figure", *reasons[:1]]))
        return plot in result.plots

    def result(self, quantity: str, ours: float | None, recipe: str) -> None:
        """A computed number. The published one is that of the same `quantity` in `paper.yaml`."""
        if ours is None or not math.isfinite(ours):
            self.notes.append(f"The data give no value for: {quantity} ({recipe}).")
            return
        published = None if self.mark else self.entry.published.get(quantity)
        self.results.append(
            {
                "figure": self.name,
                "quantity": f"{quantity} ({self.mark})" if self.mark else quantity,
                "paper": published and published.value,
                "ours": float(ours),
                "recipe": recipe,
            }
        )

    def skip(self, panels: str, reason: str) -> None:
        self.skipped.append({"figure": self.name, "panels": panels, "reason": reason})

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the figure and its CSV files; returns the rest."""
        numbers = save_panels(self.panels, self.columns, folder / self.name) if self.panels else {}
        for name, table in (numbers | self.tables).items():
            write_csv(table, folder / f"{self.name}_{name}.csv")
        captions = [f"({letter(i)}) {panel.caption}" for i, panel in enumerate(self.panels)]
        return {
            "caption": " ".join([f"{self.name}: {self.entry.caption}.", *captions]),
            "results": self.results,
            "skipped": self.skipped,
            "notes": [f"{self.name}: {note}" for note in self.notes],
            "warnings": [f"{self.name}: {warning}" for warning in self.warnings],
        }
