"""From a stream of MD snapshots to a table of the selected atoms or molecules."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.md.clock import snapshot_frames
from sptlab.io.options import ReadOptions
from sptlab.io.periodic import Box, LongStepsError, Unwrapper, check_steps, refuse_wrapped
from sptlab.io.tabular.points import HUGE
from sptlab.io.tabular.table import NoTracksError, Table, check_points
from sptlab.tracks import AXES, Source

Columns = dict[str, np.ndarray]
TYPE_COLUMNS = ("type", "typelabel", "element", "name")
SAMPLE = 200  # atoms of a file without a box, which are watched for jumps across the sample
SPREAD = 3  # boxes: atoms that are further apart have not been wrapped


@dataclass(frozen=True)
class Snapshot:
    """The atoms at one moment. What the file does not state is None, and never a default."""

    step: int | None
    seconds: float | None
    unit: str
    box: Box
    positions: np.ndarray  # (atoms, 3), 0 along an axis that the file lacks
    images: np.ndarray | None  # (atoms, 3) crossings of the boundary
    atoms: Columns  # id, type, mol, mass and any other values, as the file has them
    axes: tuple[str, ...] = AXES
    unitless_time: float | None = None  # tells how the snapshots are spaced, but not in seconds


def trajectory_table(
    open_snapshots: Callable[[], Iterator[Snapshot]], options: ReadOptions, format: str
) -> Table:
    """Read a trajectory that does not say whether its positions are wrapped.

    The shortest steps serve either way, unless the steps are long. A run that has spread far
    beyond its box is then read again, as unwrapped.
    """
    spreads = []

    def watched() -> Iterator[Snapshot]:
        for snapshot in open_snapshots():
            spreads.append(np.ptp(snapshot.box.fractions(snapshot.positions[:SAMPLE]), 0).max())
            yield snapshot

    def as_unwrapped() -> Iterator[Snapshot]:
        for snapshot in open_snapshots():
            positions, images = snapshot.box.wrap(snapshot.positions)
            yield replace(snapshot, positions=positions, images=images)

    try:
        table = md_table(watched(), options, format)
    except LongStepsError:
        if spreads[-1] < max(SPREAD, 1.5 * spreads[0]):
            raise
        table = md_table(as_unwrapped(), options, format)
    if len(spreads) < 2:
        raise NoTracksError("it gives one snapshot. Give it as topology= of a trajectory.")
    return table


def md_table(snapshots: Iterable[Snapshot], options: ReadOptions, format: str) -> Table:
    """Return the unwrapped paths. Only the selected atoms, or their centres, are kept in memory."""
    unwrap = Unwrapper()
    dropped: Counter[str] = Counter()
    blocks: list[Columns] = []
    steps, seconds, unitless, edges, sample, points = [], [], [], [], [], 0
    for snapshot in snapshots:
        step = len(blocks) if snapshot.step is None else snapshot.step
        box = _box(snapshot, options)
        rows = _selected(snapshot.atoms, len(snapshot.positions), options, dropped)
        atoms = {name: values[rows] for name, values in snapshot.atoms.items()}
        ids = atoms.pop("id", rows + 1)
        if np.any(ids[1:] == ids[:-1]):
            raise SptlabError(f"step {step} has one atom id twice. Dump it again.")
        needs_same_atoms = options.molecules or "id" not in snapshot.atoms
        if needs_same_atoms and blocks and not np.array_equal(ids, unwrap.ids):
            raise SptlabError(
                f"the atoms change at step {step}. Single atoms can then be followed, "
                "by their ids: dump the column id, and leave out molecules=true."
            )
        positions = snapshot.positions.take(rows, axis=0)
        if not (np.all(np.abs(positions) < HUGE) and np.all(np.abs(box.edges) < HUGE)):
            raise SptlabError(
                "it has positions that are not numbers. Check that the run was stable."
            )
        images = None if snapshot.images is None else snapshot.images.take(rows, axis=0)
        if options.molecules and images is None and not blocks:  # make each molecule whole
            _, first, member = np.unique(atoms["mol"], return_index=True, return_inverse=True)
            images = -np.rint(box.fractions(positions - positions[first][member]))
        is_assumed = snapshot.images is None or "id" not in snapshot.atoms
        positions = unwrap(ids, positions, images, box, count_steps=is_assumed)
        if options.molecules:
            sample.append(positions[:SAMPLE].copy())
            ids, positions = _centres(atoms, positions, options)
        coordinates = {axis: positions[:, AXES.index(axis)] for axis in snapshot.axes}
        blocks.append({"track": ids, **coordinates, **({} if options.molecules else atoms)})
        if blocks[-1].keys() != blocks[0].keys():
            raise SptlabError(f"the columns change at step {step}. Split the file there.")
        steps.append(snapshot.step)
        seconds.append(snapshot.seconds)
        unitless.append(snapshot.unitless_time)
        edges.append(box.edges)
        check_points(points := points + len(ids))
    if not blocks:
        raise NoTracksError("it has no snapshots. Write the trajectory again.")

    notes: list[str] = []
    _check_selection(snapshot, options, notes)
    mend = "Write ids and image flags or unwrapped positions, or write more often."
    check_steps(unwrap.long_steps, unwrap.steps, mend)
    has_box = snapshot.box.is_stated or options.box is not None
    if sample and not has_box:  # the centre of a molecule that is split would hide its jumps
        for axis, paths in zip(AXES, np.transpose(sample), strict=True):
            refuse_wrapped(paths.ravel(), np.arange(len(paths)) * len(sample), axis)

    frames, omitted, dt = snapshot_frames(steps, seconds, unitless, snapshot.unit, options, notes)
    for block, frame, reason in zip(blocks, frames, omitted, strict=True):
        block["frame"] = np.full(len(block["track"]), frame)
        dropped[reason] += len(block["track"]) * bool(reason)
    blocks = [block for block, reason in zip(blocks, omitted, strict=True) if not reason]
    lattice = tuple(map(tuple, np.mean(edges, axis=0))) if box.periodic.all() else None
    return Table(
        _by_track(blocks),
        Source("", format, dt, dropped, tuple(notes), lattice=lattice),
        dict.fromkeys(AXES, snapshot.unit),
        used=("types", "molecules", "masses", "topology", *["timestep"] * (None not in steps)),
        is_unwrapped=has_box or options.molecules,
    )


def _by_track(blocks: list[Columns]) -> pd.DataFrame:
    """The snapshots' columns joined. With the same atoms throughout, they need no sorting later."""
    same = all(np.array_equal(block["track"], blocks[0]["track"]) for block in blocks)
    columns = {}
    for name in list(blocks[0]):
        parts = [block.pop(name) for block in blocks]
        columns[name] = np.stack(parts).T.ravel() if same else np.concatenate(parts)
    return pd.DataFrame(columns, copy=False)


def _box(snapshot: Snapshot, options: ReadOptions) -> Box:
    """The snapshot's own box, or the one that `box=` gives to a file that has none."""
    if options.box is None:
        return snapshot.box
    if snapshot.box.is_stated:
        raise SptlabError("it states its own box. Leave out box=.")
    edges = np.array([options.per_axis("box", AXES).get(axis, 0) for axis in AXES])
    return Box(np.diag(np.where(edges, edges, 1.0)), np.zeros(3), edges > 0)


def _of_types(atoms: Columns, types: Iterable[str]) -> np.ndarray:
    columns = [atoms[name] for name in TYPE_COLUMNS if name in atoms]
    if not columns:
        raise SptlabError("it has no atom types. Dump the column type, or give topology=.")
    numbers = [int(name) for name in types if name.isdecimal()]
    keep = np.zeros(len(columns[0]), dtype=bool)
    for column in columns:
        for kind in numbers if column.dtype.kind == "i" else types:
            keep |= column == kind
    return keep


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
    kinds = [np.unique(atoms[name]) for name in TYPE_COLUMNS if name in atoms]
    listed = ", ".join(list(dict.fromkeys(str(kind) for own in kinds for kind in own))[:30])
    for kind in options.types:
        if not _of_types(atoms, [kind]).any():
            raise SptlabError(f"no atom has the type {kind}. Choose types= from: {listed}.")
    if not options.types and kinds and len(kinds[0]) > 1:
        notes.append(f"All atom types are read together ({listed}). Select some with types=.")
    if "id" not in atoms:
        notes.append("There are no atom ids, so the atoms must be in one order throughout.")


def _centres(
    atoms: Columns, positions: np.ndarray, options: ReadOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Each molecule's id and centre of mass. Atoms of one type need no masses."""
    molecules, first, member = np.unique(atoms["mol"], return_index=True, return_inverse=True)
    masses = np.array(atoms.get("mass", np.full(len(member), np.nan)), dtype=np.float64)
    for kind, mass in options.masses.items():
        masses[_of_types(atoms, [kind])] = mass
    kinds = next((atoms[name] for name in TYPE_COLUMNS if name in atoms), None)
    if np.isnan(masses).all() and kinds is not None:
        masses[:] = 1.0 if np.array_equal(kinds, kinds[first][member]) else np.nan
    totals = np.bincount(member, masses)
    if not np.all(totals > 0):
        lacking = [] if kinds is None else list(np.unique(kinds[np.isnan(masses)])[:20])
        raise SptlabError(
            "centres of mass need each atom's mass. Give a topology= that has them, dump the "
            "column mass, or give masses= by type or name, as in masses=1:15.999,2:1.008."
            + f" It is missing for: {', '.join(map(str, lacking))}."
            * bool(lacking)
        )
    sums = [np.bincount(member, masses * coordinate) for coordinate in positions.T]
    return molecules, np.transpose(sums) / totals[:, None]
