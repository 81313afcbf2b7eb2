"""`report.html`: one file that opens offline."""

import base64
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from sptlab.report.folder import write_text
from sptlab.report.tables import as_text

MOST_ROWS = 30  # a report stays the same size, whatever the input


def write_page(
    folder: Path,
    title: str,
    notes: Sequence[str],
    tables: Mapping[str, pd.DataFrame],
    figures: Mapping[Path, str],
    config: str,
    whole: bool = False,
) -> None:
    """Write `report.html` into a folder.

    The first table is the headline and stands above the figures; the others follow them.
    `whole` shows every row, and each figure across the page.
    """
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True
    )
    shown: list[dict[str, Any]] = [
        {
            "title": name,
            "columns": list(table.columns),
            "rows": as_text(table if whole else table.head(MOST_ROWS)),
            "more": 0 if whole else max(len(table) - MOST_ROWS, 0),
        }
        for name, table in tables.items()
        if len(table)
    ]
    images = [
        (base64.b64encode(path.read_bytes()).decode(), text) for path, text in figures.items()
    ]
    page = template.render(
        title=title,
        notes=notes[:MOST_ROWS],
        more_notes=max(len(notes) - MOST_ROWS, 0),
        tables=shown,
        images=images,
        whole=whole,
        config=config,
        version=version("sptlab"),
    )
    write_text(page, folder / "report.html")
