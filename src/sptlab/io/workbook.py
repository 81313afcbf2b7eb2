"""Spreadsheet workbooks."""

import warnings
from pathlib import Path

import pandas as pd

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
        quiet = warnings.catch_warnings(action="ignore")  # calamine's notices are for pandas
        with quiet, pd.ExcelFile(stream, engine="calamine") as book:
            if options.variable and options.variable not in book.sheet_names:
                raise unknown("sheet", options.variable, book.sheet_names)
            names = [options.variable] if options.variable else book.sheet_names
            sheets = pd.read_excel(book, names, header=None, dtype=object, keep_default_na=False)
    filled = [name for name in names if not sheets[name].empty] or names
    found = [name for name in filled if _has_positions(sheets[name], options)] or filled[:1]
    if found[1:]:
        raise SptlabError(
            f"the sheets {', '.join(map(repr, found))} all hold positions. Choose with variable=."
        )
    cells = sheets[found[0]]
    header = find_header(_head(cells), options)
    rows = cells.mask(cells == "").iloc[header.start :].infer_objects()
    rows.columns, rows.index = header.names, rows.index + 1
    notes = (f"Only the sheet {found[0]!r} was read.",) if filled[1:] else ()
    source = Source("", "workbook", notes=notes)
    return Table(rows, source, header.units, decimal=header.decimal, used=("variable",))


def _head(cells: pd.DataFrame) -> list[list[str]]:
    return [[str(cell).strip() for cell in row] for row in cells.head(HEAD_ROWS).to_numpy()]


def _has_positions(cells: pd.DataFrame, options: ReadOptions) -> bool:
    try:
        return "x" in find_columns(find_header(_head(cells), options).names, options.columns)
    except SptlabError:
        return False
