"""`read`, which turns any mix of files, folders, globs, DataFrames and arrays into one Tracks."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.arrays import array_table, coordinate_widths
from sptlab.io.copies import without_copies
from sptlab.io.dataframes import frame_table
from sptlab.io.files import IN_FOLDERS, LAMMPS, UNMISTAKABLE, read_table, reader_of, suffix
from sptlab.io.md import lammps
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.build import build
from sptlab.io.tabular.table import NoTracksError, naming
from sptlab.tracks import Tracks


def read(source: Any, *more_sources: Any, **options: Any) -> Tracks:
    """Read tracks from paths, folders, globs, DataFrames, NumPy arrays, or lists of them.

    Parameters
    ----------
    source : str, Path, DataFrame, ndarray or list
        Where the tracks are. The format of a file is recognised by itself.
    *more_sources : Any
        Further sources. In an analysis, each folder or glob is a condition.
    **options : Any
        Most often `dt`, in seconds per frame, and `pixel_size` in µm or the file's `unit`.
        `sptlab inspect --help` lists them all.

    Returns
    -------
    Tracks
        In µm and seconds, if the file or the options give the scales.

    Raises
    ------
    SptlabError
        If a source cannot be read safely. The message names the cause.

    Examples
    --------
    >>> import pandas as pd, sptlab
    >>> table = pd.DataFrame({"track": 1, "frame": [0, 1, 2], "x": [4.0, 5.5, 5.0]})
    >>> sptlab.read(table, dt=0.04, pixel_size=0.35)
    <Tracks: 1 tracks, 3 points, 1D, µm>
    """
    parsed = ReadOptions.parse(options)
    files: dict[Path, bool] = {}
    origins: dict[Path, str] = {}
    parts = []
    items = _flatten([source, *more_sources])
    widths = coordinate_widths(item for item in items if isinstance(item, np.ndarray))
    for number, item in enumerate(items, 1):
        if isinstance(item, str | os.PathLike):
            paths, named = expand(item)
            files |= {path: named or files.get(path, False) for path in paths}
            origins |= dict.fromkeys(paths, os.path.abspath(Path(item).expanduser()))  # noqa: PTH100
        elif isinstance(item, pd.DataFrame):
            with naming("DataFrame"):
                table = frame_table(item, parsed)
                parts += build(table.with_source(origin=f"DataFrame {number}"), parsed)
        elif isinstance(item, np.ndarray):
            with naming("array"):
                table = array_table(item, parsed, widths)
                parts += build(table.with_source(origin=f"array {number}"), parsed)
        else:
            raise SptlabError(
                f"Cannot read tracks from {type(item).__name__} values. "
                "Give a path, a DataFrame or a NumPy array."
            )
    if not files and not parts:
        raise SptlabError("The list of sources is empty. Give a path, a DataFrame or an array.")
    return Tracks.concat(_read_files(files, origins, parsed) + parts if files else parts)


def _flatten(item: Any) -> list[Any]:
    if isinstance(item, list | tuple):
        return [leaf for part in item for leaf in _flatten(part)]
    return [item]


def _read_files(
    files: dict[Path, bool], origins: dict[Path, str], options: ReadOptions
) -> list[Tracks]:
    """A file without tracks is a mistake if the user named it, and otherwise passed over."""
    paths = list({path.resolve(): path for path in files}.values())
    names = short_names(paths)
    one_kind = len({suffix(path) for path in paths}) == 1
    one_kind &= not any(path.name.startswith("XDATCAR") for path in paths)  # VASP uses no suffixes
    found: list[tuple[Tracks, Path]] = []
    series: dict[str, list[Path]] = {}
    passed: dict[str, NoTracksError | None] = {}
    for path in paths:
        try:
            with naming(str(path)):
                reader = reader_of(path) if path.is_file() else None
                is_unmistakable = reader in UNMISTAKABLE
                is_wanted = files[path] or one_kind or is_unmistakable or suffix(path) in IN_FOLDERS
                if reader == LAMMPS and lammps.has_one_dump(path):
                    pattern = re.sub(r"\d+(?=\D*$)", "*", path.name.removesuffix(".bz2"))
                    series.setdefault(str(path.with_name(pattern)), []).append(path)
                elif reader and is_wanted:
                    table = read_table(path, reader, options)
                    table = table.with_source(name=names[path], origin=origins[path])
                    found += [(part, path) for part in build(table, options)]
                else:
                    passed[names[path]] = None
        except NoTracksError as error:
            if files[path]:
                raise
            passed[names[path]] = error
    for pattern, group in series.items():
        with naming(pattern if group[1:] else str(group[0])):
            name = Path(pattern).name if group[1:] else names[group[0]]
            table = lammps.read_series(group, options)
            table = table.with_source(name=name, origin=origins[group[0]])
            found += [(part, group[0]) for part in build(table, options)]
    if not found:
        nothing = SptlabError(f"{paths[0].parent}: no file there holds tracks. Name the files.")
        raise next(filter(None, passed.values()), nothing)
    notes = [f"Passed over, with no tracks found: {_first_few(list(passed))}."] if passed else []
    parts = without_copies([part for part, _ in found], [path for _, path in found], notes)
    first, *others = parts[0].sources
    parts[0] = replace(parts[0], sources=(replace(first, notes=(*first.notes, *notes)), *others))
    return parts


def _first_few(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def expand(given: str | os.PathLike[str]) -> tuple[list[Path], bool]:
    """The files of a path, folder or glob, and whether the user named the one file itself."""
    path = Path(given).expanduser()
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an over-long name)
        return [path], True
    matches = [path] if os.path.isdir(path) else _matches(path)  # noqa: PTH112
    if not matches or not os.fspath(given):
        raise SptlabError(f"{given}: there is no such file or folder. Check the path.")
    found = [file for match in matches for file in (match.iterdir() if match.is_dir() else [match])]
    visible = [file for file in found if not file.name.startswith((".", "~$"))]
    if not visible:
        raise SptlabError(f"{given}: the folder is empty. Check the path.")
    return sorted(visible, key=_natural), False


def _matches(pattern: Path) -> list[Path]:
    """Folders that exist are taken literally, so that `run [1]/*.csv` works."""
    root = next(folder for folder in pattern.parents if os.path.isdir(folder))  # noqa: PTH112
    found = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / name for name in found]


def _natural(path: Path) -> list[int | str]:
    """Orders run2 before run10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def short_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    namesakes: dict[str, list[Path]] = {}
    for path in paths:
        namesakes.setdefault(path.name, []).append(path)
    names: dict[Path, str] = {}
    for group in namesakes.values():
        whole = [Path(os.path.abspath(path)) for path in group]  # noqa: PTH100 (keeps links' names)
        root = os.path.commonpath([path.parent for path in whole])
        names |= {
            path: full.relative_to(root).as_posix() for path, full in zip(group, whole, strict=True)
        }
    return names
