"""LAMMPS text dumps, read one snapshot at a time."""

from collections.abc import Generator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import open_bytes, parsing
from sptlab.io.md.snapshots import TYPE_COLUMNS, Columns, Snapshot, md_table
from sptlab.io.md.topology import read_topology
from sptlab.io.options import ReadOptions
from sptlab.io.periodic import Box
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
    """Read one dump file."""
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
            return md_table(snapshots, options, "LAMMPS dump")


def has_one_dump(path: Path) -> bool:
    """Return whether a file holds one snapshot, and so may be one of a series."""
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
    topology = read_topology(Path(options.topology)) if options.topology else None
    unit, seconds, last_step = "", None, 0
    for path in paths:
        with closing(_dumps(path)) as dumps, naming(path.name) if paths[1:] else nullcontext():
            for dump in dumps:
                if dump.step < last_step:
                    raise SptlabError(
                        f"step {dump.step} follows step {last_step}. Give each run its own file."
                    )
                last_step = dump.step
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
    best = max(STYLES, key=lambda style: sum(axis + style in columns for axis in AXES))
    styles = {a: next((s for s in (best, *STYLES) if a + s in columns), None) for a in AXES}
    axes = tuple(axis for axis in AXES if styles[axis] is not None)
    if "x" not in axes:
        raise NoTracksError("it has no positions. Dump x y z with ix iy iz, or xu yu zu.")
    zeros = np.zeros(len(columns[f"x{styles['x']}"]))
    positions = np.column_stack([columns.get(f"{axis}{styles[axis]}", zeros) for axis in AXES])
    if not np.isfinite(positions).all():
        raise SptlabError("it has positions that are not numbers. Check that the run was stable.")
    is_mixed = len({styles[axis] for axis in axes}) > 1
    if is_mixed and np.count_nonzero(box.edges) > 3:
        raise SptlabError("it mixes styles of coordinates in a tilted box. Dump xu yu zu.")
    is_scaled = np.array(["s" in (styles[axis] or best) for axis in AXES])
    if is_scaled.any():
        positions = np.where(is_scaled, positions @ box.edges + box.origin, positions)

    wrapping = [axis for axis in axes if box.periodic[AXES.index(axis)]]
    unwrapped = [axis for axis in wrapping if "u" in str(styles[axis])]
    if not all(axis in unwrapped or f"i{axis}" in columns for axis in wrapping):
        return positions, None, axes
    flags = [zeros if axis in unwrapped else columns.get(f"i{axis}", zeros) for axis in AXES]
    if not unwrapped:
        return positions, np.column_stack(flags), axes
    positions, images = box.wrap(positions)
    return positions, images + np.column_stack(flags), axes
