"""`Table`, which every reader hands over: a table of points, and what the file says about them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.tabular.columns import split_name
from sptlab.io.tabular.units import length_unit
from sptlab.tracks import Source

MAX_POINTS = 100_000_000
MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "none", "null", "<na>", "-", "--", "ø")


class NoTracksError(SptlabError):
    """A file that holds something other than tracks. A folder may have such files."""


@dataclass(frozen=True)
class Table:
    """A row per point. The index of `rows` is each row's place in the file."""

    rows: pd.DataFrame
    source: Source
    units: Mapping[str, str] = field(default_factory=dict)  # by column, where not in its name
    place: str = "row"  # what the index counts
    decimal: str = "."
    used: tuple[str, ...] = ()  # which of the options that only some formats take this one takes
    files: Mapping[str, Any] = field(default_factory=dict)  # the `dt` and `box` of each file
    faults: Mapping[Any, str] = field(default_factory=dict)  # by track id, where the file shows one
    is_unwrapped: bool = False  # whether its reader has seen to any periodic box

    @property
    def headers(self) -> list[str]:
        """The names of the columns."""
        return [str(name) for name in self.rows.columns]

    def clear(self) -> None:
        """Let go of the columns, so that each is freed once its sorted copy is made."""
        for name in self.rows.columns.unique():
            del self.rows[name]

    def array(self, column: int) -> np.ndarray:
        """A column as it is, or as tidy text with one Python string for each distinct value."""
        cells = self.rows.iloc[:, column]
        if cells.dtype.kind != "O":
            return cells.to_numpy()
        codes, texts = pd.factorize(cells.astype("str"))
        return np.append(np.asarray(tidy(pd.Series(texts)), dtype=object), "")[codes]

    def with_source(self, **changes: Any) -> Self:
        """The table with these fields of its source changed."""
        return replace(self, source=replace(self.source, **changes))

    def with_notes(self, *notes: str) -> Self:
        """The table with more notes for the user."""
        return self.with_source(notes=(*self.source.notes, *notes))

    def using(self, *options: str) -> Self:
        """The table, marked as one whose format takes these options."""
        return replace(self, used=(*self.used, *options))

    def numbers(self, column: int) -> np.ndarray:
        """A column as integers, or as floats with NaN in its empty cells."""
        cells = self.rows.iloc[:, column]
        if cells.dtype.kind == "m":
            return cells.dt.total_seconds().to_numpy()
        if cells.dtype.kind in "iu" and not cells.hasnans:
            return cells.to_numpy(np.int64)
        if cells.dtype.kind in "iuf":
            return cells.to_numpy(np.float64, na_value=np.nan)
        text = as_text(cells).str.replace("−", "-")
        if self.decimal == ",":  # a point is then no part of a number
            text = text.str.replace(".", "?").str.replace(",", ".")
        values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        self.refuse(np.isnan(values) & text.notna().to_numpy(), column, "is not a number")
        return values

    def unit(self, column: int, per_row: bool) -> str:
        """A column's unit: under its name, in its name, or `per_row` in a column named Unit."""
        header = self.headers[column]
        if self.rows.dtypes.iloc[column].kind == "m":
            return "s"
        stated = self.units.get(header) or split_name(header)[1]
        names = [name.strip().lower() for name in self.headers]
        if stated or not per_row or "unit" not in names:
            return stated
        spelled = as_text(self.rows.iloc[:, names.index("unit")].drop_duplicates()).dropna()
        units = sorted({length_unit(text) or text for text in spelled})
        if units[1:]:
            raise SptlabError(f"its rows are in both {units[0]} and {units[1]}. Convert them.")
        return next(iter(units), "")

    def refuse(self, wrong: np.ndarray, column: int, cause: str) -> None:
        """Raise for the first cell of a column where `wrong` holds."""
        if wrong.any():
            row = int(wrong.argmax())
            raise SptlabError(
                f"{self.place} {self.rows.index[row]}, column {self.rows.columns[column]!r}: "
                f"{str(self.rows.iat[row, column])[:40]!r} {cause}. "
                "Correct the cell, or choose another column with columns.*."
            )


def tidy(texts: pd.Series) -> pd.Series:
    """Names that look the same, spelt the same."""
    return texts.str.normalize("NFC").str.replace("\xa0", " ").str.strip()


def as_text(cells: pd.Series) -> pd.Series:
    """Trimmed text, with the usual words for "no value" as missing."""
    text = cells.astype("str").str.strip()
    return text.mask(text.str.lower().isin(MISSING))


def check_points(count: int) -> None:
    """Refuse a file with more points than the limit."""
    if count > MAX_POINTS:
        raise SptlabError(f"it holds more than the limit of {MAX_POINTS:,} points. Read a part.")


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name before the message of any mistake found in it."""
    try:
        yield
    except SptlabError as error:
        raise type(error)(f"{name}: {error}") from None
