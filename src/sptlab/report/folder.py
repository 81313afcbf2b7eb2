"""Output folders, which never overwrite earlier results, and files that are whole or absent."""

import csv
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from sptlab.errors import SptlabError

SWEEP = "sweep.json"  # marks the folder above the runs of a sweep
LOCK = ".lock"


def require_unused(out: Path) -> None:
    """Refuse an output folder that holds anything."""
    out = out.expanduser()
    if out.exists() and (not out.is_dir() or any(item.name != LOCK for item in out.iterdir())):
        raise SptlabError(f"{out} already exists and is not empty. Give another out=.")


def new_folder(out: str | Path | None, name: str) -> Path:
    """Make `out`, which must be absent or empty, or else a dated folder under `outputs/`."""
    if out is not None:
        folder = Path(out).expanduser()
        require_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name.replace('/', '-')}"
    for attempt in count(1):
        folder = Path("outputs", stem if attempt == 1 else f"{stem}_{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


@contextmanager
def fresh_folder(out: str | Path | None, name: str) -> Iterator[Path]:
    """A new output folder, which is removed again if nothing is written to it."""
    folder = new_folder(out, name)
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def claimed_folder(out: str | Path | None, name: str) -> Iterator[Path]:
    """A `fresh_folder` that no other process can begin to write while this one does."""
    with fresh_folder(out, name) as folder, folder_lock(folder):
        require_unused(folder)  # another may have filled it since it was made
        yield folder


@contextmanager
def folder_lock(folder: Path, patience: float = 0) -> Iterator[None]:
    """Be the folder's only writer, waiting so many seconds for it, or with -1 for ever."""
    path = folder / LOCK
    try:
        lock = FileLock(path).acquire(timeout=patience)
    except Timeout:
        raise SptlabError(f"{folder} is in use by a process that is still running.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole and on the disk."""
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OSError(f"{path} could not be written: {cause}") from error
    finally:
        partial.unlink(missing_ok=True)


def run_folder(path: str | Path) -> Path:
    """The folder itself or, if it holds a sweep, that of the sweep's best job."""
    folder = Path(path).expanduser()
    if not (folder / SWEEP).is_file():
        return folder
    try:
        with (folder / "ranking.csv").open(encoding="utf-8", newline="") as file:
            (best,) = [row for row in csv.DictReader(file) if row["rank"] == "1"]
        return folder / str(int(best["jobs"].split()[0]))
    except (OSError, ValueError, KeyError, IndexError):
        raise SptlabError(
            f"{folder} is a sweep without one best job: it has not ended, or it has no ranking or "
            "several. Name one of its jobs."
        ) from None


def config_text(config: dict[str, Any]) -> str:
    """A config as YAML."""
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


def write_text(text: str, path: Path) -> None:
    """Write a UTF-8 file that is whole or absent."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(content: dict[str, Any], path: Path) -> None:
    """Write a JSON file. JSON has no NaN, so a value that is not finite becomes null."""
    write_text(json.dumps(_finite(content), indent=2, ensure_ascii=False) + "\n", path)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
