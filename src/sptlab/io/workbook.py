"""Spreadsheet workbooks."""

from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook

from sptlab.errors import SptlabError, unknown
from sptlab.io.files import check_archive, open_seekable, parsing
from sptlab.io.header import HEAD_ROWS, find_header
from sptlab.tracks.columns import find_columns
from sptlab.tracks.core import Source
from sptlab.tracks.options import ReadOptions
from sptlab.tracks.table import Table


def read(path: Path, options: ReadOptions) -> Table:
    with parsing("a workbook"), open_seekable(path) as stream:
        check_archive(stream, path)
        book = CalamineWorkbook.from_filelike(stream)
        if options.variable and options.variable not in book.sheet_names:
            raise unknown("sheet", options.variable, book.sheet_names)
        names = [options.variable] if options.variable else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in names}
    filled = [name for name in names if sheets[name]] or names
    found = [name for name in filled if _has_positions(sheets[name], options)] or filled[:1]
    if found[1:]:
        raise SptlabError(
            f"the sheets {', '.join(map(repr, found))} all hold positions. Choose with variable=."
        )
    cells = sheets[found[0]]
    header = find_header(_head(cells), options)
    rows = pd.DataFrame(
        [[_value(cell) for cell in row] for row in cells[header.start :]], columns=header.names
    )
    rows.index += header.start + 1
    notes = (f"Only the sheet {found[0]!r} was read.",) if filled[1:] else ()
    source = Source("", "workbook", notes=notes)
    return Table(rows, source, header.units, decimal=header.decimal, used=("variable",))


def _value(cell: Any) -> Any:
    """Workbooks store whole numbers as floats."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _head(cells: list[list[Any]]) -> list[list[str]]:
    return [[str(cell).strip() for cell in row] for row in cells[:HEAD_ROWS]]


def _has_positions(cells: list[list[Any]], options: ReadOptions) -> bool:
    try:
        return "x" in find_columns(find_header(_head(cells), options).names, options.columns)
    except SptlabError:
        return False
