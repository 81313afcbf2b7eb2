"""LAMMPS text dumps, read one snapshot at a time."""

from collections.abc import Generator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import open_bytes, parsing
from sptlab.io.md.periodic import Box
from sptlab.io.md.snapshots import TYPE_COLUMNS, Columns, Snapshot, md_table
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table, check_points, naming
from sptlab.tracks import AXES, MICRON

# A unit style's length, and its time in seconds.
UNIT_STYLES = {
    "real": ("angstrom", 1e-15),
    "metal": ("angstrom", 1e-12),
    "si": ("m", 1.0),
    "cgs": ("cm", 1.0),
    "micro": (MICRON, 1e-6),
    "nano": ("nm", 1e-9),
}
# What follows x, y and z in a column's name: s for scaled, u for unwrapped.
STYLES = ("u", "su", "", "s")
COORDINATES = {name for axis in AXES for name in (f"i{axis}", *(axis + s for s in STYLES))}
ITEMS = {"UNITS": 1, "TIME": 1, "TIMESTEP": 1, "NUMBER OF ATOMS": 1, "BOX BOUNDS": 3}  # lines


@dataclass(frozen=True)
class Dump:
    """One snapshot as text."""

    items: dict[str, list[str]]  # the rest of each ITEM line, then the lines under it
    lines: list[bytes]
    line: int  # of the first atom

    @property
    def step(self) -> int:
        return int(self.items["TIMESTEP"][1])


def read(path: Path, options: ReadOptions) -> Table:
    return read_series([path], options)


def read_series(paths: list[Path], options: ReadOptions) -> Table:
    """One run, from a single file or from a file for each snapshot."""
    with parsing("a LAMMPS dump"):
        if paths[1:]:
            steps = {path: _first_dumps(path, 1)[0].step for path in paths}
            if len(set(steps.values())) < len(paths):
                raise SptlabError("several files hold the same step. Give the files of one run.")
            paths = sorted(paths, key=steps.__getitem__)
        with closing(_snapshots(paths, options)) as snapshots:
            table = md_table(snapshots, options, "LAMMPS dump")
    return replace(table, used=(*table.used, "timestep"))


def has_one_dump(path: Path) -> bool:
    with parsing("a LAMMPS dump"):
        return len(_first_dumps(path, 2)) == 1


def _first_dumps(path: Path, count: int) -> list[Dump]:
    with closing(_dumps(path)) as dumps:
        return list(islice(dumps, count))


def _dumps(path: Path) -> Generator[Dump, None, None]:
    items: dict[str, list[str]] = {}
    number = 0
    with open_bytes(path, limit=float("inf")) as stream:
        for raw in stream:
            number += 1
            line = raw.decode("utf-8-sig", "replace").strip()
            title = line.removeprefix("ITEM:").strip()
            name = next((key for key in (*ITEMS, "ATOMS") if f"{title} ".startswith(f"{key} ")), "")
            if not line:
                continue
            if title.startswith("NUMBER OF ENTRIES"):
                raise NoTracksError(
                    "it is a local dump, with no atoms. Give an atom or custom dump."
                )
            if not name or (name == "ATOMS" and ITEMS.keys() - items.keys() - {"UNITS", "TIME"}):
                raise SptlabError(
                    f"line {number}: {line[:60]!r} is not the ITEM that a dump has there. "
                    "Check the number of atoms above it, or dump the run again."
                )
            count = ITEMS.get(name) or int(items["NUMBER OF ATOMS"][1])
            check_points(count)
            lines = list(islice(stream, count))
            if len(lines) < count:
                break
            items[name] = [title.removeprefix(name)]
            if name == "ATOMS":
                yield Dump(items, lines, number + 1)
                items = {}
            else:
                items[name] += [text.decode().strip() for text in lines]
            number += count
        else:
            if not items:
                return
    raise SptlabError(
        f"it ends within a snapshot, after line {number}. If the run was cut off, "
        "delete the lines from the last ITEM: TIMESTEP on."
    )


def _snapshots(paths: list[Path], options: ReadOptions) -> Generator[Snapshot, None, None]:
    topology = None
    if options.topology:
        from sptlab.io.md.mdanalysis import read_topology

        topology = read_topology(Path(options.topology))
    unit, seconds = "", None
    for path in paths:
        with closing(_dumps(path)) as dumps, naming(path.name) if paths[1:] else nullcontext():
            for dump in dumps:
                if "UNITS" in dump.items:
                    unit, seconds = UNIT_STYLES.get(dump.items["UNITS"][1], ("", None))
                time = dump.items.get("TIME")
                box = _box(*dump.items["BOX BOUNDS"])
                columns = _columns(dump)
                positions, images, axes = _coordinates(columns, box)
                atoms = {name: columns[name] for name in columns if name not in COORDINATES}
                if topology is not None:
                    atoms = _described(atoms, topology) | atoms
                elapsed = float(time[1]) * seconds if time and seconds else None
                yield Snapshot(dump.step, elapsed, unit, box, positions, images, atoms, axes)


def _described(atoms: Columns, topology: Columns) -> Columns:
    rows = pd.Index(topology["id"]).get_indexer(atoms.get("id", [-1]))
    if np.any(rows < 0):
        raise SptlabError("its atom ids are not all in the topology. Give this run's data file.")
    return {name: values[rows] for name, values in topology.items()}


def _box(flags: str, *lines: str) -> Box:
    values = np.array([line.split() for line in lines], dtype=np.float64)
    boundaries = [flag for flag in flags.split() if set(flag) <= set("pfsm")] or ["pp"] * 3
    periodic = np.array([flag == "pp" for flag in boundaries])
    if "abc" in flags:
        return Box(values[:, :3], values[:, 3], periodic)
    # A tilted box is given by the bounds of the upright box that encloses it.
    xy, xz, yz = values[:, 2] if "xy" in flags else (0, 0, 0)
    low = values[:, 0] - [min(0, xy, xz, xy + xz), min(0, yz), 0]
    high = values[:, 1] - [max(0, xy, xz, xy + xz), max(0, yz), 0]
    edges = np.diag(np.where(high > low, high - low, 1.0)) + np.array(
        [[0, 0, 0], [xy, 0, 0], [xz, yz, 0]]
    )
    return Box(edges, low, periodic & (high > low))


def _columns(dump: Dump) -> Columns:
    names = dump.items["ATOMS"][0].split()
    kinds = {name: "i8" if name in ("id", "mol", "type") else "f8" for name in names}
    first = dump.lines[0].split() if dump.lines else []
    for name, cell in zip(names, first, strict=False):
        if name in TYPE_COLUMNS and not cell.isdigit():
            kinds[name] = "O"
    dtype = np.dtype([(name, kinds[name]) for name in names])
    try:
        rows = (
            np.loadtxt(dump.lines, dtype, comments=None, ndmin=1)
            if dump.lines
            else np.empty(0, dtype)
        )
    except ValueError:
        raise _bad_line(dump, dtype) from None
    return {name: rows[name] for name in names}


def _bad_line(dump: Dump, dtype: np.dtype) -> SptlabError:
    for number, line in enumerate(dump.lines, start=dump.line):  # noqa: B007
        try:
            np.loadtxt([line if line.strip() else b"?"], dtype, comments=None)
        except ValueError:
            break
    text = line.decode(errors="replace").strip()[:200]
    return SptlabError(
        f"line {number}: {text!r} is not a value for each of "
        f"{dump.items['ATOMS'][0].strip()}. If the run was cut off, delete its last snapshot."
    )


def _coordinates(
    columns: Columns, box: Box
) -> tuple[np.ndarray, np.ndarray | None, tuple[str, ...]]:
    """Positions in the box, their images where the dump tells, and the axes that it has."""
    style = max(STYLES, key=lambda style: sum(axis + style in columns for axis in AXES))
    axes = tuple(axis for axis in AXES if axis + style in columns)
    if "x" not in axes:
        raise NoTracksError("it has no positions. Dump x y z with ix iy iz, or xu yu zu.")
    zeros = np.zeros(len(columns["x" + style]))
    positions = np.column_stack([columns.get(axis + style, zeros) for axis in AXES])
    if not np.isfinite(positions).all():
        raise SptlabError("it has positions that are not numbers. Check that the run was stable.")
    if "s" in style:
        positions = positions @ box.edges + box.origin
    if "u" in style:
        images = np.floor(box.fractions(positions - box.origin))
        return positions - images @ box.edges, images, axes
    if all(
        f"i{axis}" in columns
        for axis, wraps in zip(AXES, box.periodic, strict=True)
        if wraps and axis in axes
    ):
        return positions, np.column_stack([columns.get(f"i{axis}", zeros) for axis in AXES]), axes
    return positions, None, axes
