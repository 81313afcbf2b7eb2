"""Spreadsheet workbooks."""

import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from sptlab.errors import SptlabError, unknown
from sptlab.io.files import check_archive, open_seekable, parsing
from sptlab.io.header import HEAD_ROWS, find_header
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import find_columns
from sptlab.io.tabular.table import NoTracksError, Table
from sptlab.tracks import Source

FEW_CELLS = 10**7


def read(path: Path, options: ReadOptions) -> Table:
    """Read the one sheet that holds positions, or the one that `variable=` names."""
    quiet = warnings.catch_warnings(action="ignore")  # about merged cells, which are not used
    with quiet, parsing("a workbook"), open_seekable(path) as stream:
        check_archive(stream, path)
        book = CalamineWorkbook.from_filelike(stream)
        names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if options.variable and options.variable not in names:
            raise unknown("sheet", options.variable, names)
        names = [options.variable] if options.variable else names
        sheets = {name: _cells(book.get_sheet_by_name(name), path) for name in names}
    filled = [name for name in names if not sheets[name].empty]
    if not filled:
        raise NoTracksError("it is empty. Export the tracks again.")
    found = [name for name in filled if _has_positions(sheets[name], options)] or filled[:1]
    if found[1:]:
        raise SptlabError(
            f"the sheets {', '.join(map(repr, found))} all hold positions. Choose with variable=."
        )
    cells = sheets[found[0]]
    header = find_header(_head(cells), options)
    rows = cells.mask(cells == "").iloc[header.start :].infer_objects()
    rows.index += 1
    notes = (f"Only the sheet {found[0]!r} was read.",) if filled[1:] else ()
    return header.table(rows, Source("", "workbook", notes=notes), "row").using("variable")


def _cells(sheet: CalamineSheet, path: Path) -> pd.DataFrame:
    rows, columns = (last + 1 for last in sheet.end or (0, 0))
    if rows * columns > max(FEW_CELLS, 10 * path.stat().st_size):  # a value takes a few bytes
        raise SptlabError(
            f"the sheet {sheet.name!r} reaches row {rows} and column {columns}, and is nearly "
            "empty. Delete the stray cells, or choose another sheet with variable=."
        )
    values = sheet.to_python(skip_empty_area=False)
    return pd.DataFrame([list(map(_whole, row)) for row in values], dtype=object)


def _whole(value: Any) -> Any:
    """A workbook stores every number as a float, ids and labels too."""
    return (
        int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value
    )


def _head(cells: pd.DataFrame) -> list[list[str]]:
    return [[str(cell).strip() for cell in row] for row in cells.head(HEAD_ROWS).to_numpy()]


def _has_positions(cells: pd.DataFrame, options: ReadOptions) -> bool:
    try:
        names = find_header(_head(cells), options).names
        is_wide = any(re.fullmatch(r"(?i)x[\s_]?\d+.*|.+\.x", name) for name in names)
        return is_wide or "x" in find_columns(list(dict.fromkeys(names)), options.columns, ["x"])
    except SptlabError:
        return False
