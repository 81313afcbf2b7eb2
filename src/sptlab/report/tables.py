"""Tables for the terminal, the page and spreadsheets."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sptlab.parallel import prefetch_map, progress
from sptlab.report.folder import replacing
from sptlab.report.units import number

ROWS_AT_ONCE = 100_000  # that are turned into text
# Where a spreadsheet would start to run text. One that splits at semicolons or tabs overlooks the
# quotes and starts a cell there too. A signed number is not a formula.
FORMULA = re.compile(
    r'(?:^|(?<=[;\t\r\n]))(?![+-][\d.]+(?:[eE][+-]?\d+)?\Z)(?=[ "]*[=+\-@＝＋－＠])|^(?=[\t\r])'
)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return number(float(value), 4) if isinstance(value, float | np.floating) else str(value)


def as_text(table: pd.DataFrame) -> list[list[str]]:
    """The rows of a table as text, with four significant digits."""
    return [[_cell(value) for value in row] for row in table.astype(object).to_numpy()]


def print_table(table: pd.DataFrame, title: str = "") -> None:
    """Show a table in the terminal."""
    shown = Table(title=Text(title) or None, title_justify="left", box=box.SIMPLE_HEAD)
    rows = as_text(table)
    for cells in zip(table.columns, *rows, strict=True):
        short = max(map(len, cells)) <= 24  # names and numbers stay whole; sentences wrap
        shown.add_column(Text(cells[0]), overflow="fold", min_width=len(cells[0]), no_wrap=short)
    for row in rows:
        shown.add_row(*map(Text, row))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(shown, crop=False)


def _inert(text: Any) -> str:
    return FORMULA.sub("'", str(text))


def _defused(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    codes, names = pd.factorize(column)
    text = pd.array([_inert(name) for name in names], dtype="str")
    return pd.Series(text.take(codes, allow_fill=True), column.index)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table that is whole or absent.

    Missing values are empty cells. Text that starts like a formula gets a leading quote.
    """

    def text(first: int) -> pa.Buffer:
        rows = table.iloc[first : first + ROWS_AT_ONCE]
        safe = pd.DataFrame({_inert(k): _defused(cells) for k, cells in rows.items()}, copy=False)
        cells, stream = pa.Table.from_pandas(safe, preserve_index=False), pa.BufferOutputStream()
        pyarrow.csv.write_csv(cells, stream, pyarrow.csv.WriteOptions(include_header=first == 0))
        return stream.getvalue()

    firsts = range(0, max(len(table), 1), ROWS_AT_ONCE)
    threads = min(pa.cpu_count(), len(firsts))
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines(prefetch_map(text, progress(firsts, path.name), threads))
