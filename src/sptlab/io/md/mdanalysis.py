"""Other MD formats, and topologies, through MDAnalysis."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sptlab.errors import SptlabError
from sptlab.io.files import parsing, suffix
from sptlab.io.md.periodic import Box
from sptlab.io.md.snapshots import Columns, Snapshot, md_table
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table, naming

# A DCD's unit of time depends on the program that wrote it.
TIMED = (".xtc", ".trr", ".nc", ".ncdf")


def read(path: Path, options: ReadOptions) -> Table:
    with _library("an MD trajectory") as mda:
        if options.topology:
            atoms = read_topology(Path(options.topology))
        else:
            atoms = read_topology(path) if suffix(path) in (".xyz", ".gro", ".pdb") else {}
        with mda.coordinates.core.reader(str(path)) as trajectory:
            if trajectory.n_frames < 2:
                raise NoTracksError("it gives one snapshot. Give it as topology= of a trajectory.")
            if atoms and len(atoms["id"]) != trajectory.n_atoms:
                raise SptlabError(
                    f"it has {trajectory.n_atoms} atoms and the topology has {len(atoms['id'])}. "
                    "Give the topology of these atoms."
                )
            if not atoms or len(np.unique(atoms["id"])) < trajectory.n_atoms:  # ids wrap at 99999
                atoms["id"] = np.arange(trajectory.n_atoms) + 1
            snapshots = _snapshots(trajectory, atoms, suffix(path) in TIMED)
            return md_table(snapshots, options, f"{suffix(path)[1:].upper()} trajectory")


def read_topology(path: Path) -> Columns:
    """Each atom's id and, as the file has them, its type, name, mass and molecule."""
    with naming(f"topology={path}"), _library("a topology") as mda:
        known = suffix(path)[1:].upper() in mda._PARSERS
        atoms = mda.Universe(str(path), topology_format=None if known else "DATA").atoms
        names = {"id": "ids", "type": "types", "name": "names", "mass": "masses"}
        columns = {key: getattr(atoms, name) for key, name in names.items() if hasattr(atoms, name)}
        if hasattr(atoms, "molnums"):
            columns["mol"] = atoms.molnums + 1
        elif suffix(path) != ".xyz":
            distinct = len(np.unique(atoms.resids)) == atoms.n_residues
            columns["mol"] = atoms.resids if distinct else atoms.resindices + 1
    return {"id": np.arange(len(atoms)) + 1} | columns


@contextmanager
def _library(kind: str) -> Iterator[Any]:
    with warnings.catch_warnings(action="ignore"):  # about what it guesses, which is not used
        try:
            import MDAnalysis
        except ImportError:
            raise SptlabError(
                "this format needs MDAnalysis. In sptlab's folder, run: pip install '.[md]'"
            ) from None
        with parsing(kind):
            yield MDAnalysis


def _snapshots(trajectory: Any, atoms: Columns, timed: bool) -> Iterator[Snapshot]:
    step, last, interval = 0, trajectory.ts.time, trajectory.dt
    timed = timed and interval > 0
    before = None
    for state in trajectory:
        step = step + round((state.time - last) / interval) if timed else state.frame
        last = state.time
        periodic = state.dimensions is not None
        edges = state.triclinic_dimensions if periodic else np.eye(3)
        box = Box(edges.astype(np.float64), np.zeros(3), np.full(3, periodic))
        seconds = float(state.time) * 1e-12 if timed else None
        unit = "" if trajectory.format == "XYZ" else "angstrom"
        if state.has_positions:
            positions = state.positions.astype(np.float64)
            if not periodic and before is not None and _wraps(before, positions):
                raise SptlabError(
                    f"atoms jump across the sample at frame {state.frame}, and the file has no box "
                    "to undo that. Write unwrapped positions, or a format with a box, such as XTC."
                )
            before = positions
            yield Snapshot(step, seconds, unit, box, positions, None, atoms)


def _wraps(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether some atom crosses the whole sample while most barely move."""
    steps, extent = np.abs(after - before), np.ptp([before, after], axis=(0, 1))
    return bool(np.any((steps.max(0) > 0.6 * extent) & (np.median(steps, 0) < 0.1 * extent)))
