"""The sample sheet: a table that gives each file its condition, replicate, dt and pixel size."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Any, Self

import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import open_text
from sptlab.io.options import ReadOptions
from sptlab.io.reader import expand, read, short_names
from sptlab.tracks import Source, Tracks

READ_OPTIONS = ("dt", "pixel_size")
HEADER = re.compile(r"(?=.*\bfile\b)(?=.*\bcondition\b).*[,;\t|]", re.IGNORECASE)


@dataclass(frozen=True)
class SampleSheet:
    """A sheet's rows as text, with a column `file`, a column `condition`, and maybe others."""

    path: Path
    rows: pd.DataFrame

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a delimited text file or an Excel workbook."""
        path = path.expanduser()
        try:
            cells = _cells(path).fillna("").map(str.strip)
        except Exception as error:  # pandas and the csv module raise many kinds
            raise SptlabError(f"samples={path} cannot be read as a table: {error}") from None
        names = cells.map(lambda text: text.lower().replace(" ", "_"))
        headers = names.index[(names == "file").any(axis=1) & (names == "condition").any(axis=1)]
        header = names.loc[headers[0] if len(headers) else 0]
        rows = (
            cells.loc[header.name :]
            .iloc[1:]
            .set_axis(header, axis=1)
            .drop("", axis=1, errors="ignore")
        )
        if not len(headers) or rows.columns.has_duplicates:
            raise SptlabError(
                f"The header of {path} must name one column `file` and one `condition`. "
                f"It has: {', '.join(rows.columns)}."
            )
        for name in rows.filter(regex=f"^({'|'.join(READ_OPTIONS)})[_(\\[]"):
            raise SptlabError(f"{path}: call the column {name!r} dt (in s) or pixel_size (in µm).")
        for name in rows.columns.intersection(["condition", "replicate"]):
            rows[name] = _spelled_alike(rows[name], path)
        rows = rows[(rows != "").any(axis=1)].drop_duplicates().reset_index(drop=True)
        if rows.empty or (rows[["file", "condition"]] == "").any(axis=None):
            raise SptlabError(f"{path} must have rows, each with a file and a condition.")
        for name in rows["file"][rows["file"].duplicated()]:
            raise SptlabError(f"{path} has two different rows for {name}.")
        return cls(path, rows)

    def find(self, *paths: str | Path) -> int | None:
        """The row that names the first of these paths that any does, in full or by its last parts.

        The ending of a file's name may be left out.
        """
        files = [Path(name.replace("\\", "/")) for name in self.rows["file"]]
        rows = {file.parts: row for row, file in enumerate(files)}
        rows |= {(self.path.parent / file).resolve().parts: row for row, file in enumerate(files)}
        for path in map(Path, paths):
            for parts in (path.resolve().parts, path.parts, (*path.parts[:-1], path.stem)):
                for depth in range(len(parts)):
                    if parts[depth:] in rows:
                        return rows[parts[depth:]]
        return None

    def row_of(self, source: Source) -> int:
        """The row of a file that was read, or of the folder that it was read from."""
        origin = Path(source.origin)
        paths = [origin / Path(source.name).name] * origin.is_dir() + [Path(source.name), origin]
        if (row := self.find(*paths)) is None:
            raise SptlabError(f"{self.path} has no row for {source.name}. Add one.")
        return row

    def read(self, sources: Sequence[Any], options: dict[str, Any]) -> Tracks:
        """Read the sheet's files, or those among `sources`, each with the options of its row."""
        files = self._among(sources) if sources else self._listed()
        if not files:  # such as one table, whose `file` column has the names
            self.require_no_options()
            return read(list(sources), **options)
        names, parts = short_names(files), []
        for path, row in files.items():
            own = {
                name: text.replace(",", ".") if text.count(",") == 1 else text
                for name in READ_OPTIONS
                if (text := self.rows.iloc[row].get(name))
            }
            try:
                ReadOptions.parse(own)
            except SptlabError as error:
                raise SptlabError(f"{self.path}, in the row of {path.name}: {error}") from None
            part = read(path, **options | own)
            if len(part.sources) == 1:
                part = replace(part, sources=(replace(part.sources[0], name=names[path]),))
            parts.append(part)
        return Tracks.concat(parts)

    def require_no_options(self) -> None:
        """Refuse a sheet that says how to read files, where there are none left to read."""
        if (self.rows.filter(READ_OPTIONS) != "").any(axis=None):
            raise SptlabError(
                f"The dt and pixel_size of {self.path} apply to files as they are read, and its "
                "rows name none of the given paths. Give the paths of its files, or none."
            )

    def _listed(self) -> dict[Path, int]:
        """The sheet's own files. A path starts from its folder, or else from the current one."""
        paths = [Path(name.replace("\\", "/")).expanduser() for name in self.rows["file"]]
        beside = [self.path.parent / path for path in paths]
        return {(beside if beside[row].exists() else paths)[row]: row for row in range(len(paths))}

    def _among(self, sources: Sequence[Any]) -> dict[Path, int]:
        paths = [item for item in sources if isinstance(item, str | Path)]
        every = [file for item in paths for file in expand(item)[0]]
        found = {file: self.find(file) for file in every if not file.samefile(self.path)}
        files = {file: row for file, row in found.items() if row is not None}
        kinds, taken = {file.suffix for file in files}, dict[int, Path]()
        for file, row in found.items():
            if row is None and file.suffix in kinds:
                raise SptlabError(f"{self.path} has no row for {file}. Add one, or leave it out.")
            if row is not None and taken.setdefault(row, file) != file:
                raise SptlabError(
                    f"One row of {self.path} names both {taken[row]} and {file}. Give their "
                    "folders and endings in the sheet."
                )
        return files


def _cells(path: Path) -> pd.DataFrame:
    """The cells of a sheet, as text. In a text file they start at the header, below any title."""
    text: dict[str, Any] = {"header": None, "dtype": str, "keep_default_na": False}
    if path.suffix.lower() == ".xlsx":
        with warnings.catch_warnings(action="ignore"):  # about merged cells, which are not used
            return pd.read_excel(path, engine="calamine", **text)
    with open_text(path) as stream:
        lines = stream.readlines()
    first = next((k for k, line in enumerate(lines) if HEADER.match(line)), 0)
    return pd.read_csv(StringIO("".join(lines[first:])), sep=None, engine="python", **text)


def _spelled_alike(names: pd.Series, path: Path) -> pd.Series:
    """Names with plain spaces and accents. A slip of case must not start a group of its own."""
    names = names.str.normalize("NFC").str.split().str.join(" ")
    for spellings in names.groupby(names.str.casefold()).unique():
        if len(spellings) > 1:
            raise SptlabError(
                f"{path} has both {spellings[0]!r} and {spellings[1]!r}. Spell them alike, or let "
                "them differ in more than case."
            )
    return names
