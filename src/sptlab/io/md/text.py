"""MD trajectories as text, read one snapshot at a time: XYZ and extended XYZ, XDATCAR and GRO."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from sptlab.errors import SptlabError
from sptlab.io.files import open_text, parsing
from sptlab.io.md.snapshots import Columns, Snapshot, trajectory_table
from sptlab.io.md.topology import described
from sptlab.io.options import ReadOptions
from sptlab.io.periodic import NO_BOX, Box
from sptlab.io.tabular.table import Table, check_points
from sptlab.io.tabular.units import SECONDS

PERIODIC = np.full(3, True)
KEY_VALUE = re.compile(
    r'(\w+)\s*=\s*("[^"]*"|\'[^\']*\'|\{[^}]*\}|\[(?:\[[^\]]*\]|[^\[\]])*\]|\S+)'
)
XYZ_STEP = re.compile(r"(?:\b(?:time)?step\s*[:=]|^\s*i\s*=)\s*(\d+)(?![\d.eE])", re.IGNORECASE)
XYZ_TIME = re.compile(r'\btime\s*=\s*"?(\d+\.?\d*(?:e[-+]?\d+)?)', re.IGNORECASE)
CP2K = re.compile(r"\s*i =\s*\d+, time =\s*\S+, E =")  # whose times are in fs
XDATCAR_ROW = re.compile(r"(\s*-?\d*\.\d+){3}\s*")
# The properties of extended XYZ that describe an atom, by our names for them.
XYZ_COLUMNS = {"species": "name", "element": "element", "type": "type", "id": "id", "mol": "mol"}
XYZ_COLUMNS |= {"molecule": "mol", "masses": "mass", "mass": "mass", "z": "type"}


class Lines:
    """The lines of a file, counted, so that a message can name the one at fault."""

    def __init__(self, stream: IO[str]) -> None:
        self.stream, self.number = stream, 0

    def first(self, skip_blank: bool = True) -> str | None:
        """Return the line that begins a snapshot, or None at the end of the file."""
        for line in self.stream:
            self.number += 1
            if line.strip() or not skip_blank:
                return line
        return None

    def take(self, count: int) -> list[str]:
        """Return the next lines, which must be there."""
        check_points(count)
        lines = list(islice(self.stream, count))
        self.number += len(lines)
        if len(lines) < count:
            raise SptlabError(
                f"it ends within a snapshot, at line {self.number}. If the run was cut off, "
                "delete its last snapshot."
            )
        return lines

    def numbers(self, lines: list[str], columns: range) -> np.ndarray:
        """Return these columns of the lines that were just taken, as (lines, columns) floats."""
        try:
            if not lines or not all(map(str.strip, lines)):
                raise ValueError
            return np.loadtxt(lines, usecols=columns, comments=None, ndmin=2)
        except ValueError:
            first = self.number - len(lines) + 1
            raise SptlabError(
                f"lines {first} to {self.number} do not all have numbers in columns "
                f"{columns[0] + 1} to {columns[-1] + 1}. Check them, and the number of atoms."
            ) from None


def _read(
    parse: Callable[[Lines, ReadOptions], Iterator[Snapshot]],
    format: str,
    path: Path,
    options: ReadOptions,
) -> Table:
    def snapshots() -> Iterator[Snapshot]:
        with open_text(path, float("inf"), errors="replace") as stream:
            yield from parse(Lines(stream), options)

    with parsing(f"a trajectory in the format {format}"):
        return trajectory_table(snapshots, options, f"{format} trajectory")


def _xyz(lines: Lines, options: ReadOptions) -> Iterator[Snapshot]:
    """A count, a comment and a line for each atom. In extended XYZ the comment has keys."""
    shared: Columns = {}
    while first := lines.first():
        if not first.split()[0].isdecimal():
            raise SptlabError(f"line {lines.number}: {first.strip()[:60]!r} is no count of atoms.")
        comment, *atoms = lines.take(int(first.split()[0]) + 1)
        keys = {key.lower(): value.strip("\"'") for key, value in KEY_VALUE.findall(comment)}
        fields = keys.get("properties", "species:S:1:pos:R:3").lower().split(":")
        ends = np.cumsum([int(width) for width in fields[2::3]])
        starts = dict(zip(fields[::3], np.append(0, ends).tolist(), strict=False))
        at = starts.get("pos", starts.get("positions"))
        if at is None:
            raise SptlabError("its Properties= has no column pos. Write the positions too.")
        unwrapped = next((starts[name] for name in starts if name.startswith("unwrapped")), None)
        at = at if unwrapped is None else unwrapped  # as GPUMD writes them
        box, positions, images = _xyz_box(keys), lines.numbers(atoms, range(at, at + 3)), None
        if unwrapped is not None:
            positions, images = box.wrap(positions)
        own: Columns = {}
        for name in (name for name in XYZ_COLUMNS if name in starts):
            values = np.array([line.split(None, starts[name] + 1)[starts[name]] for line in atoms])
            kind = {"i": np.int64, "r": np.float64}.get(fields[fields.index(name) + 1], object)
            own.setdefault(XYZ_COLUMNS[name], values.astype(kind))
        if "id" not in own:
            if shared and len(shared["id"]) != len(atoms):
                raise SptlabError(f"the number of atoms changes at line {lines.number}.")
            shared = shared or described(len(atoms), {}, options)
        elif options.topology:
            raise SptlabError("it describes its atoms itself. Leave out topology=.")
        step = XYZ_STEP.search(comment)
        count = int(step[1]) if step else None
        snapshot = Snapshot(count, None, "", box, positions, images, own | shared)
        if (time := XYZ_TIME.search(comment)) and CP2K.match(comment):
            snapshot = replace(snapshot, seconds=float(time[1]) * SECONDS["fs"])
        elif time and count is None:
            snapshot = replace(snapshot, unitless_time=float(time[1]))
        yield snapshot


def _xyz_box(keys: dict[str, str]) -> Box:
    def words(key: str, default: str) -> list[str]:
        return re.findall(r"[^\s,\[\]{}]+", keys.get(key, default))

    if "lattice" not in keys:
        return NO_BOX
    edges = np.array(words("lattice", ""), dtype=np.float64).reshape(3, 3)
    periodic = np.resize([word[0] in "Tt1" for word in words("pbc", "T")], 3) & edges.any(axis=1)
    edges = np.where(edges.any(axis=1, keepdims=True), edges, np.eye(3))
    return Box(edges, np.array(words("origin", "0 0 0"), dtype=np.float64), periodic)


def _xdatcar(lines: Lines, options: ReadOptions) -> Iterator[Snapshot]:
    """VASP's header, with the cell and the atoms, comes in each snapshot if the cell moves."""
    atoms: Columns = {}
    while True:
        end = lines.number
        if (first := lines.first()) is None:
            return
        # VASP 5.2 and older put an empty line where later ones write "Direct configuration".
        is_row = bool(atoms and lines.number > end + 1 and XDATCAR_ROW.fullmatch(first))
        is_title = re.match(r"\s*(direct|cartesian|konfig)", first, re.IGNORECASE)
        if not (atoms and (is_row or is_title)):
            is_untitled = lines.number > end + 1 and re.fullmatch(r"[-+.\d\sE]+", first)
            scale = np.array((first if is_untitled else lines.take(1)[0]).split(), dtype=np.float64)
            edges = lines.numbers(lines.take(3), range(3))
            if scale[0] < 0:  # then it is the volume
                scale = np.cbrt(-scale[:1] / abs(np.linalg.det(edges)))
            edges, words = edges * scale, lines.take(1)[0].split()
            names = [str(i + 1) for i in range(len(words))]
            if not words[0].isdecimal():  # a name may carry its potential, as in Li_sv
                names, words = (
                    [re.split("[_/]", word)[0] for word in words],
                    lines.take(1)[0].split(),
                )
            counts = [int(word) for word in words]
            check_points(sum(counts))
            own = np.repeat(np.array(names, dtype=object), counts)
            if atoms and not np.array_equal(own, atoms["name"]):
                raise SptlabError(f"the atoms change at line {lines.number}. Split the file there.")
            atoms = atoms or described(len(own), {"name": own}, options)
            first = lines.take(1)[0]
        # VASP leaves no space before a minus sign.
        rows = [first] * is_row + lines.take(len(own) - is_row)
        rows = [re.sub(r"(?<=\d)-", " -", row) if "-" in row else row for row in rows]
        values = lines.numbers(rows, range(3))
        positions = values * scale if first.lstrip().lower().startswith("c") else values @ edges
        box = Box(edges, np.zeros(3), PERIODIC)
        yield Snapshot(None, None, "angstrom", box, positions, None, atoms)


def _gro(lines: Lines, options: ReadOptions) -> Iterator[Snapshot]:
    """GROMACS's columns have fixed widths, which the distance between decimal points gives."""
    atoms: Columns = {}
    while (title := lines.first(skip_blank=False)) is not None and (first := lines.first()):
        rows = lines.take(int(first))
        point = rows[0].index(".", 20)
        width = rows[0].index(".", point + 1) - point
        cells = [
            " ".join(row[20 + i * width : 20 + (i + 1) * width] for i in range(3)) for row in rows
        ]
        positions = lines.numbers(cells, range(3))
        if not atoms:
            residues = np.array([row[:10] for row in rows])
            own = {"name": np.array([row[10:15].strip() for row in rows], dtype=object)}
            own["mol"] = np.cumsum(np.append(True, residues[1:] != residues[:-1]))
            atoms = own | described(len(rows), {}, options)
        if len(rows) != len(atoms["id"]):
            raise SptlabError(f"the number of atoms changes at line {lines.number}.")
        stated = np.array([*lines.take(1)[0].split(), *"000000"], dtype=np.float64)
        edges = stated[[[0, 3, 4], [5, 1, 6], [7, 8, 2]]]
        box = Box(edges, np.zeros(3), PERIODIC) if np.diag(edges).all() else NO_BOX
        time = re.search(r"\bt=\s*(\S+)", title)
        seconds = float(time[1]) * SECONDS["ps"] if time else None
        yield Snapshot(None, seconds, "nm", box, positions, None, atoms)


read_xyz = partial(_read, _xyz, "XYZ")
read_xdatcar = partial(_read, _xdatcar, "XDATCAR")
read_gro = partial(_read, _gro, "GRO")
