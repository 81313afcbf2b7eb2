"""Tables saved as text."""

import csv
import re
from pathlib import Path
from typing import IO

import pandas as pd
from charset_normalizer import from_bytes
from pyarrow import ArrowInvalid
from pyarrow import csv as arrow

from sptlab.errors import SptlabError
from sptlab.io.files import open_bytes, parsing
from sptlab.io.header import HEAD_ROWS, NUMBER, Header, find_header
from sptlab.tracks.core import Source
from sptlab.tracks.options import ReadOptions
from sptlab.tracks.table import NoTracksError, Table

HEAD_BYTES = 2**16
SPACES = " "


def read(path: Path, options: ReadOptions) -> Table:
    with parsing("a table"):
        with open_bytes(path) as stream:
            head = stream.read(HEAD_BYTES)
            head += stream.readline(HEAD_BYTES)
        match = from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
        if match is None or "\0" in str(match):
            raise NoTracksError("it is binary, in no format that sptlab reads. Export it as CSV.")
        lines = re.split("\r\n|\n|\r", str(match), maxsplit=HEAD_ROWS)[:HEAD_ROWS]
        separator = _separator(lines)
        header = find_header([_cells(line, separator) for line in lines], options)
        with open_bytes(path) as stream:
            if separator == SPACES:
                rows = _read_spaced(stream, match.encoding, header)
            else:
                rows = _read_separated(stream, match.encoding, header, separator)
    rows.columns = header.names
    rows.index += header.start + 1
    return Table(rows, Source("", "table"), header.units, "line", header.decimal)


def _cells(line: str, separator: str) -> list[str]:
    """A header may be written as a comment, and a name may have a space before its unit."""
    if separator == SPACES:
        cells = re.findall(r'"[^"]*"|\S+(?: [(\[]\w+[)\]])?', line)
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    cells = [cell.strip().strip('"') for cell in cells]
    if cells and cells[0].startswith(("#", "%")) and not any(map(NUMBER.fullmatch, cells)):
        cells[0] = cells[0].lstrip("#% ")
        return cells[1:] if separator == SPACES and not cells[0] else cells
    return cells


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most text as numbers."""
    sample = [line for line in lines if line.strip()][-10:]
    used = [mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) >= len(sample)]

    def score(mark: str) -> int:
        cells = (cell for line in sample for cell in _cells(line, mark))
        return sum(len(cell) + 1 for cell in cells if NUMBER.fullmatch(cell))

    used = used or [mark for mark in "\t;|," if any(mark in line for line in sample)]
    return max([*used, SPACES] if set(used) <= {","} else used, key=score)


def _read_separated(
    stream: IO[bytes], encoding: str, header: Header, separator: str
) -> pd.DataFrame:
    ragged = []

    def on_ragged(row: arrow.InvalidRow) -> str:
        if not row.text.strip(separator + " \t") or row.text.startswith("#"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = arrow.read_csv(
            stream,
            arrow.ReadOptions(
                use_threads=False,
                skip_rows=header.start,
                column_names=[str(i) for i in range(len(header.names))],
                encoding=encoding,
            ),
            arrow.ParseOptions(
                delimiter=separator,
                ignore_empty_lines=False,
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            arrow.ConvertOptions(decimal_point=header.decimal, true_values=[], false_values=[]),
        )
    except ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise SptlabError(
            f"line {row.number} has {row.actual_columns} cells where the table has "
            f"{row.expected_columns}: {row.text[:60]!r}. If the file was cut off, export it again; "
            "otherwise correct or remove the line."
        ) from None
    return table.to_pandas(self_destruct=True, split_blocks=True, use_threads=False)


def _read_spaced(stream: IO[bytes], encoding: str, header: Header) -> pd.DataFrame:
    rows = pd.read_csv(
        stream,
        encoding=encoding,
        sep=r"\s+",
        skiprows=header.start,
        names=range(len(header.names)),
        decimal=header.decimal,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    # Spaces cannot mark an empty cell, so a short row's cells may be under the wrong names.
    short = rows.iloc[:, 0].notna() & rows.iloc[:, -1].isna()
    if short.any():
        raise SptlabError(
            f"line {short.argmax() + header.start + 1} has fewer than {len(header.names)} cells. "
            "If the file was cut off, export it again; otherwise write NaN for a missing value."
        )
    return rows
