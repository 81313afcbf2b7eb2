"""Tables saved as text."""

import csv
import io
import re
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import HEAD_BYTES, decode, is_compressed, open_bytes, parsing
from sptlab.io.header import HEAD_ROWS, NUMBER, Header, find_header
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import find_columns
from sptlab.io.tabular.table import NoTracksError, Table
from sptlab.tracks import Source

SPACES = " "
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
NO_NUMBER = ["", "NaN", "nan", "-nan", "NA", "N/A", "#N/A", "None", "null"]


@dataclass(frozen=True)
class Text:
    """How a text table is written."""

    encoding: str
    separator: str
    is_plain: bool  # no lone quote or CR above the data, where pandas would miscount the lines
    is_padded: bool  # spaces follow separators; looking for them slows the parser by a third


def read(path: Path, options: ReadOptions) -> Table:
    """Read a text table, whatever its encoding, separator and decimal mark."""
    with parsing("a table"):
        with open_bytes(path) as stream:
            head = stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES)
            while head.count(b"\n") < 8 and len(head) < 2**23 and (more := stream.readline(2**20)):
                head += more  # a table with columns for each particle has long lines
        decoded, encoding = decode(head)
        if "\0" in decoded:
            raise NoTracksError("it is binary, in no format that sptlab reads. Export it as CSV.")
        lines = list(islice(io.StringIO(decoded, newline=""), HEAD_ROWS))
        separator = _separator(lines)
        cells = [_cells(line, separator) for line in lines]
        header = find_header(cells, options)
        notes = _thousands(cells[header.start :], separator, header.decimal)
        above = lines[: header.start]
        is_plain = all(line.endswith("\n") and line.count('"') % 2 == 0 for line in above)
        is_padded = any(separator + " " in line for line in lines[header.start :])
        text = Text(encoding, separator, is_plain, is_padded)
        rows = _parse(path, text, header, options)
        if header.first_block is None:
            rows = _whole_rows(rows, path, text, header)
    return header.table(rows, Source("", "table", notes=notes), "line")


def _cells(line: str, separator: str) -> list[str]:
    """A header may be written as a comment, and a name may have a space before its unit."""
    if separator == SPACES:
        cells = re.findall(r'"[^"]*"|\S+(?: [(\[]\w+[)\]])?', line)
    else:
        cells = next(
            csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True), []
        )
    cells = [cell.strip().strip('"') for cell in cells]
    if cells and cells[0].startswith(("#", "%")) and not any(map(NUMBER.fullmatch, cells)):
        cells[0] = cells[0].lstrip("#% ")
        return cells[1:] if separator == SPACES and not cells[0] else cells
    return cells


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most digits in numbers."""
    sample = [line for line in lines if line.strip()][-10:]
    used = [mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) >= len(sample)]

    def score(mark: str) -> int:
        cells = (cell for line in sample for cell in _cells(line, mark))
        return sum(sum(map(str.isdigit, cell)) for cell in cells if NUMBER.fullmatch(cell))

    used = used or [mark for mark in "\t;|," if any(mark in line for line in sample)]
    return max([*used, SPACES] if set(used) <= {","} else used, key=score)


def _thousands(rows: list[list[str]], separator: str, decimal: str) -> tuple[str, ...]:
    """Where 12,345 is all there is to see, and the separator suggests that it is a whole number."""
    marked = [cell for row in rows for cell in row if decimal in cell and NUMBER.fullmatch(cell)]
    if not marked or not all(map(THOUSANDS.fullmatch, marked)):
        return ()
    doubt = f"{marked[0]} and its like may have a decimal mark or a thousands separator."
    if separator == decimal:
        raise SptlabError(f"{doubt} Save the table with decimal points and no such separators.")
    return (f"{doubt} It is read as a decimal mark.",) if separator + decimal == ";." else ()


def _parse(path: Path, text: Text, header: Header, options: ReadOptions) -> pd.DataFrame:
    columns = range(len(header.names))
    given = {"label": options.columns["label"]} if "label" in options.columns else {}
    label = find_columns(header.names, given, ["label"]).get("label")  # None can be a class
    for in_chunks in (True, False):
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings(action="ignore"))  # of mixed types
            file: Path | IO[str] = path  # pandas reads a path in parallel
            if not text.is_plain or is_compressed(path):
                file = stack.enter_context(io.TextIOWrapper(open_bytes(path), text.encoding))
                list(islice(file, header.start))
            rows = pd.read_csv(
                file,
                encoding=text.encoding,
                sep=r"\s+" if text.separator == SPACES else text.separator,
                decimal=header.decimal,
                skiprows=header.start if file is path else 0,
                names=columns,
                skipinitialspace=text.is_padded,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values={i: [""] if i == label else NO_NUMBER for i in columns},
                low_memory=in_chunks,
            )
        if not any(dtype == np.object_ for dtype in rows.dtypes):  # else chunks differ in type
            break
    rows.index += header.start + 1
    return rows


def _whole_rows(rows: pd.DataFrame, path: Path, text: Text, header: Header) -> pd.DataFrame:
    """Drop comments and refuse other short lines, whose cells may be under the wrong names."""
    last = max(i for i, name in enumerate(header.names) if name)
    if not rows[last].hasnans:
        return rows
    suspects = set(rows.index[rows[last].isna() & rows.notna().any(axis=1)])
    separator, comments = text.separator, []
    with io.TextIOWrapper(open_bytes(path), text.encoding) as lines:
        for number, line in zip(range(1, max(suspects, default=0) + 1), lines, strict=False):
            if number not in suspects or (separator != SPACES and line.count(separator) >= last):
                continue
            if line.startswith("#"):
                comments.append(number)
            elif line.strip() and (count := len(_cells(line, separator))) <= last:
                raise SptlabError(
                    f"line {number} has {count} of the table's {last + 1} cells: "
                    f"{line.strip()[:60]!r}. If the file was cut off, export it again; "
                    "otherwise complete or remove the line."
                )
    return rows.drop(index=comments)
