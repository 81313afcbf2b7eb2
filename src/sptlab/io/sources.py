"""From the paths that a user gives to the files that they mean."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from sptlab.errors import SptlabError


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
