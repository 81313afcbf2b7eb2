"""The sample sheet: a table that gives each file its condition, replicate, dt and pixel size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.reader import expand, read, short_names
from sptlab.tracks import Source, Tracks

READ_OPTIONS = ("dt", "pixel_size")


@dataclass(frozen=True)
class SampleSheet:
    """A sheet's rows as text, with a column `file`, a column `condition`, and maybe others."""

    path: Path
    rows: pd.DataFrame

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a delimited text file or an Excel workbook."""
        path = path.expanduser()
        text: dict[str, Any] = {"dtype": str, "keep_default_na": False}
        try:
            if path.suffix.lower() == ".xlsx":
                rows = pd.read_excel(path, **text)
            else:
                rows = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig", **text)
        except Exception as error:  # pandas and the csv module raise many kinds
            raise SptlabError(f"samples={path} cannot be read as a table: {error}") from None
        rows.columns = rows.columns.astype(str).str.strip().str.lower().str.replace(" ", "_")
        if not {"file", "condition"} <= set(rows) or rows.columns.has_duplicates:
            raise SptlabError(
                f"The first row of {path} must name one column `file` and one `condition`. "
                f"It has: {', '.join(rows.columns)}."
            )
        for name in rows.filter(regex=f"^({'|'.join(READ_OPTIONS)})[_(\\[]"):
            raise SptlabError(f"{path}: call the column {name!r} dt (in s) or pixel_size (in µm).")
        rows = rows.fillna("").map(str.strip)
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
