"""Which reader a file needs. A format's libraries load when one of its files is met."""

from importlib import import_module
from pathlib import Path

from sptlab.io.files import open_bytes, parsing, suffix
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table

# Each value is a module of this package with `read(path, options) -> Table`.
BY_SUFFIX = {
    ".mat": "matlab",
    ".npy": "arrays",
    ".npz": "arrays",
    ".parquet": "parquet",
    **dict.fromkeys((".xlsx", ".xlsm", ".ods"), "workbook"),
    **dict.fromkeys((".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".xyz", ".gro", ".pdb"), "mdanalysis"),
}
BY_START = {
    b"ITEM:": "lammps",
    b"<": "trackmate",
    b"PAR1": "parquet",
    b"\xd0\xcf\x11\xe0": "workbook",  # by content, because ImageJ calls its text tables .xls
}
STRUCTURES = (".gro", ".pdb")  # beside a trajectory, these are its topology
IN_FOLDERS = {*BY_SUFFIX, ".csv", ".tsv", ".txt", ".dat", ".xls", ".xml"} - {*STRUCTURES}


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
