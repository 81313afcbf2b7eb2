"""Which format a file has, and how to open it, compressed or not, within the size limit."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table

MAX_BYTES = 4 * 10**9
MAX_EXPANSION = 200  # real data shrinks by less than 20 times
SMALL = 50 * 10**6  # bytes that any compressed file may expand to
# Each value is a module of this package with `read(path, options) -> Table`.
BY_SUFFIX = {
    ".mat": "matlab",
    ".npy": "arrays",
    ".npz": "arrays",
    ".parquet": "dataframes",
    **dict.fromkeys((".xlsx", ".xlsm", ".ods"), "workbook"),
    **dict.fromkeys(
        (".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".xyz", ".gro", ".pdb"), "md.mdanalysis"
    ),
}
BY_START = {
    b"ITEM:": "md.lammps",
    b"<": "trackmate",
    b"PAR1": "dataframes",
    b"\xd0\xcf\x11\xe0": "workbook",  # by content, because ImageJ calls its text tables .xls
}
STRUCTURES = (".gro", ".pdb")  # beside a trajectory, these are its topology
IN_FOLDERS = {*BY_SUFFIX, ".csv", ".tsv", ".txt", ".dat", ".xls", ".xml"} - {*STRUCTURES}


def _unzip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in names if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise NoTracksError(f"the archive holds {len(names)} files. Unpack it into a folder.")
        return archive.open(names[0])


OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in OPENERS


def suffix(path: Path) -> str:
    """The suffix under that of compression."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def check_size(size: int, path: Path, limit: float = MAX_BYTES) -> None:
    """Refuse a file whose contents, once expanded, are `size` bytes or more."""
    if size > limit:
        raise SptlabError(f"it is larger than the limit of {limit / 1e9:g} GB. Split it.")
    if size > max(SMALL, MAX_EXPANSION * path.stat().st_size):
        raise SptlabError(
            f"it expands to more than the limit of {MAX_EXPANSION} times its size. "
            "If it does hold tracks, save it uncompressed."
        )


class _Expanding(io.RawIOBase):
    """A compressed file's contents, counted as they are read."""

    def __init__(self, path: Path, limit: float) -> None:
        self.path, self.limit, self.size = path, limit, 0
        self.stream = OPENERS[path.suffix.lower()](path)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.stream.readinto(buffer)
        self.size += count
        check_size(self.size, self.path, self.limit)
        return count

    def close(self) -> None:
        if hasattr(self, "stream"):
            self.stream.close()
        super().close()


def open_bytes(path: Path, limit: float = MAX_BYTES) -> IO[bytes]:
    check_size(path.stat().st_size, path, limit)
    if is_compressed(path):
        return io.BufferedReader(_Expanding(path, limit), 2**16)
    return path.open("rb")


def open_seekable(path: Path) -> IO[bytes]:
    """For formats that are not read from start to end."""
    stream = open_bytes(path)
    if not stream.seekable():
        with stream:
            stream = io.BytesIO(stream.read())
    return stream


def check_archive(stream: IO[bytes], path: Path) -> None:
    """Workbooks and npz files are zip archives, which state the size of their contents."""
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), path)
    stream.seek(0)


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around a library's parser: each fails on a damaged file with errors of its own choosing."""
    try:
        yield
    except SptlabError:
        raise
    except MemoryError:
        raise SptlabError(
            f"reading it as {kind} takes more memory than there is. "
            "Read a part; or, if the file is small, it is damaged: export it again."
        ) from None
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise SptlabError(
            f"it cannot be read as {kind} ({cause}). Check that it is whole, or export it again."
        ) from error


def format_of(path: Path) -> str:
    if suffix(path) in (".pkl", ".pickle"):
        raise NoTracksError("a pickle can run code, so it is not read. Save it as CSV or Parquet.")
    with parsing("a file"), open_bytes(path, limit=float("inf")) as stream:
        start = stream.read(256).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise NoTracksError("it is empty. Export the tracks again.")
    by_start = (name for mark, name in BY_START.items() if start.startswith(mark))
    return next(by_start, BY_SUFFIX.get(suffix(path), "delimited"))


def read_table(path: Path, format: str, options: ReadOptions) -> Table:
    return import_module(f"sptlab.io.{format}").read(path, options)
