"""Where a sheet's column names, units and data are, from its first rows of cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import NAMES, split_name
from sptlab.io.tabular.reshape import BLOCK_TITLE, block_number, from_blocks
from sptlab.io.tabular.table import MISSING, NoTracksError, Table
from sptlab.io.tabular.units import length_unit, time_unit
from sptlab.tracks import Source

HEAD_ROWS = 200
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Header:
    """The names and units of a sheet's columns, and where its data begin."""

    names: list[str]  # positions from 0, where the file has no names
    units: dict[str, str]
    start: int  # the index of the first row of data
    decimal: str
    first_block: str | None = None  # in Icy's tables, the track number above the names

    def table(self, rows: pd.DataFrame, source: Source, place: str) -> Table:
        """Return the rows under this header as a Table."""
        rows.columns = self.names
        table = Table(rows, source, self.units, place, self.decimal)
        return table if self.first_block is None else from_blocks(table, self.first_block)


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    """Pass over titles above the names, and over rows of units and other names below them."""
    if not any(any(row) for row in rows):
        raise NoTracksError("it is empty. Export the tracks again.")
    numeric = [any(NUMBER.fullmatch(cell) for cell in row) for row in rows]
    wanted = {*NAMES["x"], split_name(str(options.columns.get("x", "x")))[0]}
    named = [
        i
        for i, row in enumerate(rows)
        if any(cell[:1].isalpha() and split_name(cell)[0] in wanted for cell in row)
        and not (numeric[i] and _width(row) < 3)  # a setting, such as "x, 512"
    ]
    widths = [_width(row) for row, is_data in zip(rows, numeric, strict=True) if is_data]
    if not widths:
        raise NoTracksError(
            f"it has no numbers after {' '.join(next(filter(any, rows)))[:60]!r}, "
            f"up to row {HEAD_ROWS}. Give a table with a row for each point."
        )
    usual = max(set(widths), key=widths.count)
    # A title can mention x too, but it does not have the table's width.
    named = [i for i in named if rows[i][0].lower() not in ("bodyparts", "individuals")]
    top = min(named, key=lambda i: (_width(rows[i]) < usual, _is_prose(rows[i]), i), default=None)
    data = [i for i, is_data in enumerate(numeric) if is_data and (top is None or i > top)]
    if top is None:
        data = [i for i in data if _width(rows[i]) >= usual and not rows[i][0].startswith("#")]
    if not data:
        raise NoTracksError("it has no rows of numbers under its header. Export the tracks again.")
    start = data[0]
    if top is None and _is_count(rows[start]) and data[1:] and not _is_whole(rows[data[1]]):
        top, start = start, data[1]
    elif top is None:
        texts = [i for i in range(start) if _width(rows[i]) == usual and not numeric[i]]
        texts = [i for i in texts if any(cell.lower() not in MISSING for cell in rows[i])]
        top = next((i for i in reversed(texts) if not _is_units(rows[i])), None)
    width = len(rows[start])
    if top is None:
        return Header([str(i) for i in range(width)], {}, start, _decimal(rows[start:]))
    names = list(rows[top])
    if _width(rows[start]) > len(names):
        raise SptlabError(
            f"line {start + 1} has {_width(rows[start])} cells under a header of {len(names)}. "
            "Name every column, and do not use the comma both between and within numbers."
        )
    names = (names + [""] * width)[: max(width, len(names))]
    if data[1:] and _names_particles(names, rows[start], rows[data[1]]):
        start = data[1]
    for row in rows[top + 1 : start]:
        if _width(row) == 1 and not names[0]:  # pandas puts the name of the index on its own row
            names[0] = row[0]
    units = {}
    for row in filter(_is_units, rows[top + 1 : start]):
        cells = zip(names, row, strict=False)
        units = {name: cell.strip("()[]") for name, cell in cells if cell.lower() not in MISSING}
    above = [row for row in rows[:top] if any(row)]
    titles = [row for row in above if any(map(BLOCK_TITLE.fullmatch, row))]
    first_block = block_number(titles[-1]) if titles and "t" in map(str.lower, names) else None
    return Header(_with_body_parts(names, above), units, start, _decimal(rows[start:]), first_block)


def _names_particles(names: list[str], row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row holds the ids under x, x, y, y, as in a table that pandas has pivoted.

    It then has the same cells under x as under y, and no number where the row `below` has a frame.
    """
    x, y = (
        sorted(cell for name, cell in zip(names, row, strict=False) if split_name(name)[0] in own)
        for own in (NAMES["x"], NAMES["y"])
    )
    cells = zip(row, below, strict=False)
    lacks_frame = any(NUMBER.fullmatch(b) and not NUMBER.fullmatch(a) for a, b in cells)
    return lacks_frame and x == y and len(set(x) - {""}) == len(x) > 1


def _with_body_parts(names: list[str], above: Sequence[Sequence[str]]) -> list[str]:
    """DeepLabCut names the animal and body part above each x. Join them, as in mouse/nose.x."""
    lower = [name.lower() for name in names]
    if "coords" not in lower:
        return names
    index = lower.index("coords")
    levels = [row for row in above if row[index:] and row[index].lower() != "scorer"][-2:]
    parts = []
    has_animals = levels and levels[0][index].lower() == "individuals"
    for row in levels if has_animals else levels[-1:]:
        cells = pd.Series(row).reindex(range(len(names)))
        parts.append(cells.mask(cells == "").ffill().astype(str))  # a workbook merges equal cells
    labels = ["/".join(map(str, cells)) for cells in zip(*parts, strict=True)]
    if not labels:
        return names
    return [name if name == "coords" else f"{labels[i]}.{name}" for i, name in enumerate(lower)]


def _width(row: Sequence[str]) -> int:
    return next((i + 1 for i in reversed(range(len(row))) if row[i]), 0)


def _is_prose(row: Sequence[str]) -> bool:
    """Whether x is the only name in the row that means anything."""
    known = {name for names in NAMES.values() for name in names}
    return sum(split_name(cell)[0] in known for cell in row) < 2


def _is_count(row: Sequence[str]) -> bool:
    """0, 1, 2 is what pandas calls columns without names."""
    cells = [cell for cell in row if cell]
    return len(row) > 2 and cells == [str(i) for i in range(len(cells))]


def _is_whole(row: Sequence[str]) -> bool:
    return all(cell.lstrip("-").isdecimal() for cell in row if cell)


def _is_units(row: Sequence[str]) -> bool:
    cells = [cell for cell in row if cell.lower() not in MISSING]
    bracketed = any(cell[0] in "([" for cell in cells)
    return bracketed or any(length_unit(c) or time_unit(c) not in (None, "frame") for c in cells)


def _decimal(rows: Sequence[Sequence[str]]) -> str:
    numbers = "".join(filter(NUMBER.fullmatch, chain(*rows)))
    return "," if numbers.count(",") > numbers.count(".") else "."
