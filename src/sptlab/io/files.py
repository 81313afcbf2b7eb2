"""Which format a file has, and how to open it, compressed or not, within the size limit."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from bs4 import UnicodeDammit

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table

MAX_BYTES = 4 * 10**9
MAX_EXPANSION = 200  # real data shrinks by less than 20 times
SMALL = 50 * 10**6  # bytes that any compressed file may expand to
HEAD_BYTES = 2**16
ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # without a byte-order mark, the first that fits

# A reader is a function of this package that takes a path and the options, and returns a Table.
LAMMPS, TEXT_TABLE = "md.lammps:read", "delimited:read"
BY_SUFFIX = {
    suffix: reader
    for reader, suffixes in {
        "matlab:read": ".mat",
        "arrays:read": ".npy .npz",
        "dataframes:read": ".parquet",
        "workbook:read": ".xlsx .xlsm .ods",
        "hdf5:read": ".h5 .hdf5 .hdf .h5md .slp",
        "mtrackj:read": ".mdf",
        "signals:read_tdms": ".tdms",
        "md.binary:read": ".xtc .trr .dcd .nc .ncdf .pdb",
        "md.binary:read_gsd": ".gsd",
        "md.text:read_xyz": ".xyz .extxyz",
        "md.text:read_gro": ".gro",
    }.items()
    for suffix in suffixes.split()
}
BY_START = {
    b"ITEM:": LAMMPS,
    b"<": "xml_tracks:read",
    b"MTrackJ ": "mtrackj:read",
    b"PAR1": "dataframes:read",
    b"\xd0\xcf\x11\xe0": "workbook:read",  # by content, because ImageJ calls its text tables .xls
}
XDATCAR = re.compile(rb"(?i)\A(.*\n){6,7}\s*(direct|cartesian)\s+configuration")
MTRACK2 = re.compile(rb"Frame\tX1\tY1\t.*\nTracks 1 to \d")
LAMMPS_DATA = re.compile(rb"(?m)^ *\d+ +atom types\b")
TOPOLOGY = "it is an MD topology. Give it as topology= of a trajectory."
NOT_READ = {
    suffix: advice
    for advice, suffixes in {
        "a pickle can run code, so it is not read. Save it as CSV or Parquet.": ".pkl .pickle",
        "it is an image or a movie. Track its particles first, as with trackpy or TrackMate.": (
            ".tif .tiff .nd2 .czi .lif .png .avi .mp4"
        ),
        "it is an Imaris image. Export the statistic Position as CSV.": ".ims",
        TOPOLOGY: ".tpr .psf .prmtop .top",
        "it is a trajectory of ASE's. Convert it with: ase convert run.traj run.extxyz": ".traj",
        "it is one of R's files. Save the table with write.csv.": ".rds .rdata",
        "it is JSON, which has no usual layout for tracks. Save the points as CSV.": ".json",
    }.items()
    for suffix in suffixes.split()
}
UNMISTAKABLE = (LAMMPS, "md.text:read_xdatcar")  # read in a folder, whatever their suffix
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
    """Return whether the file's suffix is one of compression."""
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
    """Open a file, or the contents of a compressed one, if it is within `limit` bytes."""
    check_size(path.stat().st_size, path, limit)
    if is_compressed(path):
        return io.BufferedReader(_Expanding(path, limit), 2**16)
    return path.open("rb")


def decode(head: bytes) -> tuple[str, str]:
    """Return the text of a file's first lines, and its encoding."""
    if head.startswith(b"\xff\xfe") and len(head) % 2:
        head += b"\0"  # the other half of a UTF-16 newline
    decoded = UnicodeDammit(head, user_encodings=ENCODINGS)
    return str(decoded.unicode_markup), str(decoded.original_encoding)


def open_text(path: Path, limit: float = MAX_BYTES, errors: str = "strict") -> IO[str]:
    """Open a file as text, in the encoding of its first lines and without a byte-order mark."""
    with open_bytes(path, limit) as stream:
        encoding = decode(stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES))[1]
    marked = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}
    return io.TextIOWrapper(open_bytes(path, limit), marked.get(encoding, encoding), errors)


def open_seekable(path: Path, limit: float = MAX_BYTES) -> IO[bytes]:
    """Open a file whose format is not read from start to end."""
    stream = open_bytes(path, MAX_BYTES if is_compressed(path) else limit)
    if not stream.seekable():
        with stream:
            stream = io.BytesIO(stream.read())
    return stream


def check_archive(stream: IO[bytes], path: Path) -> None:
    """Refuse a workbook or npz file whose zip archive states too large a size."""
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), path)
    stream.seek(0)


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a library's parser raises on a damaged file into one message."""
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


def needs(module: str, kind: str, extra: str) -> Any:
    """Import the optional library that reads `kind`, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise SptlabError(
            f"reading {kind} needs {module.partition('.')[0]}. "
            f"In sptlab's folder, run: pip install '.[{extra}]'"
        ) from None


def reader_of(path: Path) -> str:
    """Return the reader that a file needs, from its first bytes or else from its suffix."""
    if suffix(path) in NOT_READ:
        raise NoTracksError(NOT_READ[suffix(path)])
    with parsing("a file"), open_bytes(path, limit=float("inf")) as stream:
        head = stream.read(8192).removeprefix(b"\xef\xbb\xbf")
    if not head.strip():
        raise NoTracksError("it is empty. Export the tracks again.")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "ignore").encode()
    if LAMMPS_DATA.search(head):
        raise NoTracksError(TOPOLOGY)
    if XDATCAR.match(head) or (path.name.startswith("XDATCAR") and suffix(path) not in IN_FOLDERS):
        return "md.text:read_xdatcar"
    if MTRACK2.match(head):
        return "mtrack2:read"
    by_start = (reader for mark, reader in BY_START.items() if head.lstrip().startswith(mark))
    other = "hdf5:read" if head.startswith(b"\x89HDF") else TEXT_TABLE
    return next(by_start, BY_SUFFIX.get(suffix(path), other))


def read_table(path: Path, reader: str, options: ReadOptions) -> Table:
    """Run a reader. Its module, and the libraries that it needs, are imported only now."""
    module, function = reader.split(":")
    return getattr(import_module(f"sptlab.io.{module}"), function)(path, options)
