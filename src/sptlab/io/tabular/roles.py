"""Which tracker wrote a table, and which of its columns play a role."""

import pandas as pd

from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import find_columns, split_name
from sptlab.io.tabular.table import NoTracksError, Table, as_text

# A column that only one tracker writes.
TRACKERS = {
    "POSITION_X": "TrackMate",
    "positiont": "TrackMate",
    "npscore": "MOSAIC",
    "collection": "Imaris",
}


def with_tracker(table: Table) -> Table:
    """The table, with its tracker's name as its format."""
    names = {*table.headers, *(split_name(header)[0] for header in table.headers)}
    tracker = next((TRACKERS[name] for name in TRACKERS if name in names), None)
    if not tracker or table.source.format.startswith(tracker):
        return table
    return table.with_source(format=f"{tracker} table")


def find_roles(table: Table, options: ReadOptions) -> dict[str, int]:
    """The position of x, and of each other column that the table has for a role."""
    given, headers = dict(options.columns), table.headers
    if table.is_trackmate:
        given.setdefault("label", None)  # its LABEL names a spot
    if len(headers) == 1 and headers[0].isdecimal():
        given.setdefault("x", 0)
    roles = find_columns(headers, given)
    if "x" not in roles:
        first_rows = table.rows.head(3).to_string(index=False, max_cols=12, max_colwidth=20)
        raise NoTracksError(
            f"no column is named as a position. The first rows are\n{first_rows}\n"
            "Give columns.x= and, as the file has them, columns.y=, columns.z=, columns.frame= "
            "or columns.t=, and columns.track=, each a name or a position from 0."
        )
    if "frame" in roles:
        for role, misleads in (("t", _is_clock_text), ("file", _names_each_frame)):
            if role in roles and role not in given and misleads(table, roles):
                del roles[role]
    return roles


def _is_clock_text(table: Table, roles: dict[str, int]) -> bool:
    """Whether the time column holds dates or times of day."""
    cells = table.rows.iloc[:10, roles["t"]]
    return cells.dtype.kind in "OM" and bool(as_text(cells).str.contains(r"\d[:/-]\d").any())


def _names_each_frame(table: Table, roles: dict[str, int]) -> bool:
    """Whether the file column names single images, and not movies."""
    files = pd.factorize(table.rows.iloc[:, roles["file"]])[0]
    frames = pd.Series(table.numbers(roles["frame"])).groupby(files).agg(["min", "max"])
    return frames["min"].nunique() > 1 and frames["min"].equals(frames["max"])
