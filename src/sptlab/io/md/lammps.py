"""LAMMPS text dumps, read one snapshot at a time."""

import os
from bisect import bisect
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from sptlab.errors import SptlabError
from sptlab.io.files import open_bytes, parsing
from sptlab.io.md.snapshots import TYPE_COLUMNS, Columns, Snapshot, md_table
from sptlab.io.md.topology import read_topology
from sptlab.io.options import ReadOptions
from sptlab.io.periodic import Box
from sptlab.io.tabular.table import NoTracksError, Table, check_points, naming
from sptlab.parallel import prefetch_map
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
CHUNK = 2**20  # bytes
ITEMS = {"UNITS": 1, "TIME": 1, "TIMESTEP": 1, "NUMBER OF ATOMS": 1, "BOX BOUNDS": 3}  # lines


@dataclass(frozen=True)
class Dump:
    """One snapshot as text."""

    items: dict[str, list[str]]  # the rest of each ITEM line, then the lines under it
    atoms: bytes  # a line for each
    line: int  # of the first atom
    is_last: bool

    @property
    def count(self) -> int:
        """The number of atoms that the snapshot announces."""
        return int(self.items["NUMBER OF ATOMS"][1])

    @property
    def step(self) -> int:
        """The MD step."""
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


def _sections(stream: IO[bytes]) -> Iterator[tuple[str, bytes, bool]]:
    """Each ITEM's title, the text under it, and whether the file ends there."""
    buffer, start = bytearray(stream.read(CHUNK)), 0
    colon = searched = buffer.find(b":")
    while True:
        end = buffer.find(b":", searched + 1)  # far quicker than a search for the whole word
        if end < 0 and (more := stream.read(CHUNK)):
            searched, colon = len(buffer) - start - 1, colon - start
            del buffer[:start]
            buffer += more
            start = 0
        elif end >= 0 and buffer[end - 4 : end] != b"ITEM":
            searched = end
        else:
            start = len(buffer) if end < 0 else end - 4
            body = buffer.find(b"\n", colon, start) + 1 or start
            title = buffer[colon + 1 : body].decode(errors="replace").strip()
            yield title, bytes(memoryview(buffer)[body:start]), end < 0
            if end < 0:
                return
            colon = searched = end


def _dumps(path: Path) -> Generator[Dump, None, None]:
    items: dict[str, list[str]] = {}
    number = 0  # of the last line that was read
    with open_bytes(path, limit=float("inf")) as stream:
        for title, text, is_last in _sections(stream):
            number += 1
            name = next((key for key in (*ITEMS, "ATOMS") if f"{title} ".startswith(f"{key} ")), "")
            if title.startswith("NUMBER OF ENTRIES"):
                raise NoTracksError(
                    "it is a local dump, with no atoms. Give an atom or custom dump."
                )
            if not name or (name == "ATOMS" and ITEMS.keys() - items.keys() - {"UNITS", "TIME"}):
                raise _misplaced(number, f"ITEM: {title}")
            items[name] = [title.removeprefix(name)]
            if name == "ATOMS":
                dump = Dump(items, text, number + 1, is_last)
                check_points(dump.count)
                yield dump
                items, number = {}, number + dump.count
            elif is_last:
                raise _cut_off(number)
            else:
                items[name] += _lines(text, ITEMS[name], number + 1, is_last)
                number += ITEMS[name]


def _lines(text: bytes, count: int, first: int, is_last: bool) -> list[str]:
    """The lines under an ITEM, of which there must be `count`. They begin at line `first`."""
    lines = [line.strip() for line in text.decode(errors="replace").split("\n") if line.strip()]
    if len(lines) > count:
        raise _misplaced(first + count, lines[count])
    if len(lines) < count and is_last:
        raise _cut_off(first - 1)
    if len(lines) < count:
        raise SptlabError(f"from line {first} on, {count} lines are due. Dump the run again.")
    return lines


def _misplaced(number: int, line: str) -> SptlabError:
    return SptlabError(
        f"line {number}: {line[:60]!r} is not the ITEM that a dump has there. "
        "Check the number of atoms above it, or dump the run again."
    )


def _cut_off(number: int) -> SptlabError:
    return SptlabError(
        f"it ends within a snapshot, after line {number}. If the run was cut off, "
        "delete the lines from the last ITEM: TIMESTEP on."
    )


def _snapshots(paths: list[Path], options: ReadOptions) -> Generator[Snapshot, None, None]:
    topology = read_topology(Path(options.topology)) if options.topology else None
    unit, seconds, last_step = "", None, 0
    for path in paths:
        with closing(_dumps(path)) as dumps, naming(path.name) if paths[1:] else nullcontext():
            threads = (os.cpu_count() or 1) if path.stat().st_size > 10 * CHUNK else 1
            parsed = prefetch_map(_with_columns, _batches(dumps), threads)
            for dump, columns in chain.from_iterable(parsed):
                if dump.step < last_step:
                    raise SptlabError(
                        f"step {dump.step} follows step {last_step}. Give each run its own file."
                    )
                last_step = dump.step
                if "UNITS" in dump.items:
                    unit, seconds = UNIT_STYLES.get(dump.items["UNITS"][1], ("", None))
                time = dump.items.get("TIME")
                box = _box(*dump.items["BOX BOUNDS"])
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


@lru_cache(maxsize=1)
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


def _batches(dumps: Iterable[Dump]) -> Iterator[list[Dump]]:
    """Successive snapshots with the same columns, to be parsed at once: each call takes time."""
    batch: list[Dump] = []
    size = 0
    for dump in dumps:
        if batch and (size > 2 * CHUNK or dump.items["ATOMS"] != batch[0].items["ATOMS"]):
            yield batch
            batch, size = [], 0
        batch.append(dump)
        size += len(dump.atoms)
    if batch:
        yield batch


def _with_columns(dumps: list[Dump]) -> list[tuple[Dump, Columns]]:
    """Each snapshot with the values of its atoms, by column."""
    names, text = dumps[0].items["ATOMS"][0].split(), b"".join(dump.atoms for dump in dumps)
    first = text[: text.find(b"\n")].rstrip(b"\r")
    kinds = {name: pa.int64() if name in ("id", "mol", "type") else pa.float64() for name in names}
    for name, cell in zip(names, first.split(), strict=False):
        if name in TYPE_COLUMNS and not cell.isdigit():
            kinds[name] = pa.string()
    # LAMMPS puts one space between the values, unless it is told to pad them.
    if first.removesuffix(b" ") == b" ".join(first.split()):
        table = _parsed(text, kinds, names + [""] * first.endswith(b" "))
    else:
        table = _parsed(_single_spaced(text), kinds, names)
    counts = [dump.count for dump in dumps]
    breaks = [np.count_nonzero(np.frombuffer(dump.atoms, np.uint8) == ord("\n")) for dump in dumps]
    if table is None or len(table) != sum(counts) or breaks != counts:
        table = pa.concat_tables(_line_by_line(dump, kinds) for dump in dumps)
    columns, ends = {name: table[name].to_numpy() for name in names}, np.cumsum(counts)
    return [
        (dump, {name: values[end - dump.count : end] for name, values in columns.items()})
        for dump, end in zip(dumps, ends, strict=True)
    ]


def _single_spaced(text: bytes) -> bytes:
    """The lines with one space between their values, and none at their ends."""
    letters = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    blank = letters <= ord(" ")
    letters = letters[(letters != ord(" ")) | np.append(~blank[1:], False)]
    return letters.tobytes().replace(b"\n ", b"\n").lstrip(b" ")


def _line_by_line(dump: Dump, kinds: dict[str, pa.DataType]) -> pa.Table:
    """The atoms of a snapshot that has blank or uneven lines. A faulty one is named."""
    names, lines = list(kinds), _lines(dump.atoms, dump.count, dump.line, dump.is_last)
    lines = [" ".join(line.split()) for line in lines]
    if (table := _parsed("\n".join([*lines, ""]).encode(), kinds, names)) is None:
        bad = bisect(range(len(lines)), False, key=lambda i: _is_bad(lines[: i + 1], kinds, names))
        raise SptlabError(
            f"line {dump.line + bad}: {lines[bad][:200]!r} is not a value for each of "
            f"{' '.join(names)}. If the run was cut off, delete its last snapshot."
        )
    return table


def _parsed(text: bytes, kinds: dict[str, pa.DataType], names: list[str]) -> pa.Table | None:
    try:
        return csv.read_csv(
            pa.py_buffer(text or b"\n"),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            csv.ParseOptions(delimiter=" ", quote_char=False),
            csv.ConvertOptions(column_types=kinds, include_columns=list(kinds), null_values=[]),
        )
    except pa.ArrowInvalid:
        return None


def _is_bad(lines: list[str], kinds: dict[str, pa.DataType], names: list[str]) -> bool:
    return _parsed("\n".join(lines).encode(), kinds, names) is None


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
