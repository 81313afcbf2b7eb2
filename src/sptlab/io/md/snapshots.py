"""From a stream of MD snapshots to a table of the selected atoms or molecules."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import isclose

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.md.periodic import Box, Unwrapper
from sptlab.io.options import ReadOptions
from sptlab.io.tabular import timing
from sptlab.io.tabular.table import Table, check_points
from sptlab.tracks import AXES, Source

Columns = dict[str, np.ndarray]
LONGEST = 1e-5  # seconds, of a step or frame of a simulation in Å or nm
TYPE_COLUMNS = ("type", "typelabel", "element", "name")


@dataclass(frozen=True)
class Snapshot:
    step: int
    seconds: float | None
    unit: str
    box: Box
    positions: np.ndarray  # (atoms, 3), 0 along an axis that the file lacks
    images: np.ndarray | None  # (atoms, 3) crossings of the boundary, where the file tells
    atoms: Columns  # id, type, mol, mass and any other values, as the file has them
    axes: tuple[str, ...] = AXES


def md_table(snapshots: Iterable[Snapshot], options: ReadOptions, format: str) -> Table:
    """Only the selected atoms, or their centres of mass, outlive their snapshot."""
    unwrap = Unwrapper()
    dropped: Counter[str] = Counter()
    blocks: list[Columns] = []
    steps: list[int] = []
    seconds, sizes, points = [], [], 0
    for snapshot in snapshots:
        if steps and snapshot.step < steps[-1]:
            raise SptlabError(
                f"step {snapshot.step} follows step {steps[-1]}. Give each run its own file."
            )
        rows = _selected(snapshot.atoms, len(snapshot.positions), options, dropped)
        if steps and snapshot.step == steps[-1]:  # written again as a run restarts
            dropped["in a repeated step"] += len(rows)
            continue
        atoms = {name: values[rows] for name, values in snapshot.atoms.items()}
        ids = atoms.pop("id", rows + 1)
        if np.any(ids[1:] == ids[:-1]):
            raise SptlabError(f"step {snapshot.step} has one atom id twice. Dump it again.")
        needs_same_atoms = options.molecules or "id" not in snapshot.atoms
        if needs_same_atoms and steps and not np.array_equal(ids, unwrap.ids):
            raise SptlabError(
                f"the atoms change at step {snapshot.step}. Single atoms can then be followed, "
                "by their ids: dump the column id, and leave out molecules=true."
            )
        positions = snapshot.positions[rows]
        images = None if snapshot.images is None else snapshot.images[rows]
        if options.molecules and images is None and not steps:
            _, first, member = np.unique(atoms["mol"], return_index=True, return_inverse=True)
            images = -np.rint(snapshot.box.fractions(positions - positions[first][member]))
        positions = unwrap(ids, positions, images, snapshot.box)
        if options.molecules:
            ids, positions = _centres(atoms, positions, options)
        coordinates = {axis: positions[:, AXES.index(axis)] for axis in snapshot.axes}
        blocks.append({"track": ids, **coordinates, **({} if options.molecules else atoms)})
        if blocks[-1].keys() != blocks[0].keys():
            raise SptlabError(f"the columns change at step {snapshot.step}. Split the file there.")
        steps.append(snapshot.step)
        seconds.append(snapshot.seconds)
        sizes.append(np.linalg.norm(snapshot.box.edges, axis=1))
        check_points(points := points + len(ids))

    notes: list[str] = []
    _check_selection(snapshot, options, notes)
    if snapshot.images is None or "id" not in snapshot.atoms:
        unwrap.check_steps("Write ids and image flags or unwrapped positions, or write more often.")
    _check_time_scale(snapshot.unit, options, notes)
    frames, stride = _frames(np.array(steps), options)
    dt = _interval(frames, stride, seconds, options, notes)
    for block, frame in zip(blocks, frames, strict=True):
        block["frame"] = np.full(len(block["track"]), frame)
        dropped["in a snapshot off the regular interval"] += len(block["track"]) * int(frame < 0)
    blocks = [block for block, frame in zip(blocks, frames, strict=True) if frame >= 0]
    columns = {name: np.concatenate([b.pop(name) for b in blocks]) for name in list(blocks[0])}
    box = tuple(np.mean(sizes, axis=0)) if snapshot.box.periodic.all() else None
    return Table(
        pd.DataFrame(columns, copy=False),
        Source("", format, dt, dropped, tuple(notes), box),
        dict.fromkeys(AXES, snapshot.unit),
        used=("types", "molecules", "masses", "topology"),
    )


def _of_types(atoms: Columns, types: Iterable[str]) -> np.ndarray:
    columns = [atoms[name] for name in TYPE_COLUMNS if name in atoms]
    if not columns:
        raise SptlabError("it has no atom types. Dump the column type, or give topology=.")
    numbers = [int(name) for name in types if name.isdecimal()]
    return np.any([np.isin(c, numbers if c.dtype.kind == "i" else list(types)) for c in columns], 0)


def _selected(
    atoms: Columns, count: int, options: ReadOptions, dropped: Counter[str]
) -> np.ndarray:
    """The rows to keep, in order of id."""
    keep = _of_types(atoms, options.types) if options.types else np.ones(count, dtype=bool)
    dropped["of another atom type"] += count - int(keep.sum())
    if options.molecules:
        if "mol" not in atoms:
            raise SptlabError("it has no molecule ids. Dump the column mol, or give topology=.")
        dropped["in no molecule"] += int(np.sum(keep & (atoms["mol"] == 0)))
        keep &= atoms["mol"] != 0
    rows = np.flatnonzero(keep)
    return rows[np.argsort(atoms["id"][rows])] if "id" in atoms else rows


def _check_selection(snapshot: Snapshot, options: ReadOptions, notes: list[str]) -> None:
    atoms = snapshot.atoms
    present = [str(kind) for name in TYPE_COLUMNS for kind in np.unique(atoms.get(name, []))]
    listed = ", ".join(list(dict.fromkeys(present))[:30])
    for kind in options.types:
        if not _of_types(atoms, [kind]).any():
            raise SptlabError(f"no atom has the type {kind}. Choose types= from: {listed}.")
    if not options.types and len(np.unique(atoms.get("type", []))) > 1:
        notes.append(f"All atom types are read together ({listed}). Select some with types=.")
    if "id" not in atoms:
        notes.append("There are no atom ids, so the atoms must be in one order throughout.")


def _centres(
    atoms: Columns, positions: np.ndarray, options: ReadOptions
) -> tuple[np.ndarray, np.ndarray]:
    molecules, first, member = np.unique(atoms["mol"], return_index=True, return_inverse=True)
    masses = np.array(atoms.get("mass", np.full(len(member), np.nan)), dtype=np.float64)
    for kind, mass in options.masses.items():
        masses[_of_types(atoms, [kind])] = mass
    if np.isnan(masses).all() and "type" in atoms:
        uniform = np.array_equal(atoms["type"], atoms["type"][first][member])
        masses[:] = 1.0 if uniform else np.nan
    totals = np.bincount(member, masses)
    if not np.all(totals > 0):
        raise SptlabError(
            "centres of mass need each atom's mass. Dump the column mass, or give topology=, "
            "or masses= for every type, as in masses=1:15.999,2:1.008."
        )
    sums = [np.bincount(member, masses * coordinate) for coordinate in positions.T]
    return molecules, np.transpose(sums) / totals[:, None]


def _check_time_scale(unit: str, options: ReadOptions, notes: list[str]) -> None:
    """Simulators count in fs or ps, so `timestep=2` seldom means two seconds."""
    name, given = ("dt", options.dt) if options.dt else ("timestep", options.timestep)
    if not given or given <= LONGEST or options.pixel_size:
        return
    taken = f"{name}={given:g} is in seconds"
    mend = f"If you meant another unit, add it, as in {name}={given:g}fs or {name}={given:g}ps."
    if (options.unit or unit) in ("angstrom", "nm"):
        raise SptlabError(f"{taken}, which is far too long for atoms. {mend}")
    if not (options.unit or unit):  # as in reduced units, which a second may stand for
        notes.append(f"{taken}. {mend}")


def _frames(steps: np.ndarray, options: ReadOptions) -> tuple[np.ndarray, int]:
    """Each snapshot's frame, and the steps per frame. A stray first or last one gets -1."""
    gaps = np.diff(steps)
    inner = np.unique(gaps[1:-1])
    if len(steps) > 4 and len(inner) == 1:
        stride, anchor = int(inner[0]), steps[1]
    else:
        stride, anchor = int(np.gcd.reduce(gaps)) or 1, steps[0]
    regular = (steps - anchor) % stride == 0
    if options.dt and len(gaps) and np.median(gaps) > stride and len(np.unique(gaps)) > 1:
        raise SptlabError(
            f"its snapshots are {gaps.min()} to {gaps.max()} steps apart, so dt= is ambiguous. "
            "Give timestep=, the seconds per MD step."
        )
    return np.where(regular, steps // stride, -1), stride


def _interval(
    frames: np.ndarray,
    stride: int,
    seconds: list[float | None],
    options: ReadOptions,
    notes: list[str],
) -> float | None:
    stated = None
    if None not in seconds:
        times, frames, starts = np.array(seconds)[frames >= 0], frames[frames >= 0], np.array([0])
        stated = timing.interval(times, frames, starts) or None
        if stated and (cause := timing.uneven(times / stated, frames, starts, 1.0)):
            raise SptlabError(f"in units of a frame, {cause}. Use a run with one time step.")
    if not options.timestep:
        if not (stated or options.dt) and stride > 1:
            notes.append(f"A frame is {stride} MD steps. Give timestep= for times in seconds.")
        return stated
    dt = stride * options.timestep
    if stated and not isclose(dt, stated, rel_tol=1e-3):
        notes.append(f"The file gives {stated / stride:g} s per step; timestep= overrides that.")
    return dt
