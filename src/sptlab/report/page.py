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
    warnings: Sequence[str],
    tables: Mapping[str, pd.DataFrame],
    figures: Mapping[Path, str],
    config: str,
    whole: bool = False,
    finding: str = "",
    remarks: Sequence[str] = (),
    leading: int = 1,
) -> None:
    """Write `report.html` into a folder.

    It opens with the finding, the warnings and the `leading` tables. The figures follow, then the
    other tables and the remarks. A figure is shown from the SVG file beside its PNG file.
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
    ]
    images = [
        (base64.b64encode(path.with_suffix(".svg").read_bytes()).decode(), caption)
        for path, caption in figures.items()
    ]
    page = template.render(
        title=title,
        finding=finding,
        warnings=warnings,
        remarks=remarks,
        leading=leading,
        most=None if whole else MOST_ROWS,
        tables=shown,
        images=images,
        whole=whole,
        config=config,
        version=version("sptlab"),
    )
    write_text(page, folder / "report.html")
