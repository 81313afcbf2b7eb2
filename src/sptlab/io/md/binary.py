"""Binary MD trajectories: GSD through gsd, H5MD through h5py, and the others through MDAnalysis."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sptlab.errors import SptlabError, unknown
from sptlab.io.files import needs, parsing, suffix
from sptlab.io.md.snapshots import Columns, Snapshot, trajectory_table
from sptlab.io.md.topology import described, mdanalysis, mdanalysis_atoms
from sptlab.io.options import ReadOptions
from sptlab.io.periodic import NO_BOX, Box
from sptlab.io.tabular.table import NoTracksError, Table, check_points
from sptlab.io.tabular.units import SECONDS, length_unit, time_unit
from sptlab.tracks import AXES

# Not DCD, whose unit of time depends on the program that wrote it.
TIMED = (".xtc", ".trr", ".nc", ".ncdf")


def read(path: Path, options: ReadOptions) -> Table:
    """Read an XTC, TRR, DCD, NetCDF or PDB trajectory."""
    format = f"{suffix(path)[1:].upper()} trajectory"
    own = mdanalysis_atoms(path) if suffix(path) == ".pdb" and not options.topology else {}
    with mdanalysis(f"a {format}") as library, library.coordinates.core.reader(str(path)) as file:
        atoms = described(file.n_atoms, own, options)
        is_timed = suffix(path) in TIMED and getattr(file, "has_time", True)  # or it counts in ps
        return trajectory_table(partial(_mdanalysis, file, atoms, is_timed), options, format)


def _mdanalysis(file: Any, atoms: Columns, is_timed: bool) -> Iterator[Snapshot]:
    corner = None
    for state in file:
        if not state.has_positions:
            continue
        box, positions = NO_BOX, state.positions.astype(np.float64)
        if state.dimensions is not None and state.volume > 0:
            edges = state.triclinic_dimensions.astype(np.float64)
            if corner is None:  # these formats have no origin: it is a corner or the centre
                middle = np.median(positions @ np.linalg.inv(edges), axis=0)
                corner = np.where(np.abs(middle) < 0.25, -0.5, 0)
            box = Box(edges, corner @ edges, np.full(3, True))
        seconds = float(state.time) * SECONDS["ps"] if is_timed else None
        yield Snapshot(None, seconds, "angstrom", box, positions, None, atoms)


def read_gsd(path: Path, options: ReadOptions) -> Table:
    """Read a trajectory of HOOMD-blue, which states no units."""
    library = needs("gsd.hoomd", "a GSD trajectory", extra="md")
    with parsing("a GSD trajectory"), library.open(str(path), "r") as file:
        _check_counts(file.file, path.stat().st_size)
        return trajectory_table(partial(_gsd, file, options), options, "GSD trajectory")


def _check_counts(chunks: Any, size: int) -> None:
    """The library fills in defaults for as many particles or bonds as a frame says that it has."""
    for name in (name for name in chunks.find_matching_chunk_names("") if name.endswith("/N")):
        for frame in range(chunks.nframes):
            is_stated = not name.startswith("log/") and chunks.chunk_exists(frame, name)
            if is_stated and (count := chunks.read_chunk(frame, name)[0]) > size:
                raise SptlabError(
                    f"frame {frame} states {count:,} {name[:-2]}, more than the file can hold. "
                    "Copy or write it again."
                )


def _gsd(file: Any, options: ReadOptions) -> Iterator[Snapshot]:
    # Unless image flags are written in each frame, the library repeats those of the first.
    has_images = len(file) > 1 and file.file.chunk_exists(len(file) - 1, "particles/image")
    shared: Columns = {}
    for frame in file:
        particles, dims = frame.particles, int(frame.configuration.dimensions)
        check_points(particles.N)
        if len(shared.get("id", ())) != particles.N:
            if shared:
                raise SptlabError("the number of particles changes, and GSD has no ids for them.")
            shared = described(particles.N, _bonded(frame) if options.molecules else {}, options)
        own = {"type": np.array(particles.types, dtype=object)[particles.typeid]}
        own |= {"mass": particles.mass} if options.molecules else {}
        x, y, z, xy, xz, yz = np.array(frame.configuration.box, dtype=np.float64)
        z = z if dims == 3 else 1.0
        edges = np.array([[x, 0, 0], [xy * y, y, 0], [xz * z, yz * z, z]])
        box = Box(edges, -edges.sum(axis=0) / 2, np.full(3, True))
        positions = particles.position.astype(np.float64)
        images = particles.image.astype(np.float64) if has_images else None
        step = int(frame.configuration.step)
        yield Snapshot(step, None, "", box, positions, images, own | shared, AXES[:dims])


def _bonded(frame: Any) -> Columns:
    """A molecule is a set of particles that bonds, constraints or a rigid body connect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    body, count = frame.particles.body.astype(np.int64), frame.particles.N
    members = np.flatnonzero((body >= 0) & (body < count))
    groups = [frame.bonds.group, frame.constraints.group, np.c_[members, body[members]]]
    pairs = np.concatenate([np.reshape(group, (-1, 2)) for group in groups]).astype(np.int64)
    if not len(pairs):
        return {}
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return {"mol": connected_components(graph, directed=False)[1] + 1}


def h5md_table(file: Any, options: ReadOptions) -> Table:
    """Read a group of particles of an open H5MD file (de Buyl, Colberg and Höfling, 2014)."""
    groups = file.get("particles", {})
    names = [name for name in groups if "position/value" in groups[name]]
    if not names:
        raise NoTracksError("this H5MD file has no positions over time. Write them too.")
    if options.variable and options.variable not in names:
        raise unknown("variable", options.variable, names)
    if names[1:] and not options.variable:
        raise SptlabError(f"it has the groups {', '.join(names)}. Choose with variable=.")
    snapshots = partial(_h5md, groups[options.variable or names[0]], options)
    return trajectory_table(snapshots, options, "H5MD trajectory").using("variable")


def _attribute(item: Any, name: str) -> list[str]:
    values = np.atleast_1d(item.attrs.get(name, ""))
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _series(element: Any, name: str) -> np.ndarray | None:
    """An element's `step` or `time` for each sample. A scalar is their fixed interval."""
    if name not in element:
        return None
    stored, count = element[name], len(element["value"])
    check_points(count)
    if stored.shape:
        return stored[:count]
    return stored.attrs.get("offset", 0) + stored[()] * np.arange(count)


def _h5md(group: Any, options: ReadOptions) -> Iterator[Snapshot]:
    position = group["position"]
    count, size, dims = position["value"].shape
    check_points(size)
    steps, times = _series(position, "step"), _series(position, "time")
    unit = _attribute(position["value"], "unit")[0]
    second = (
        None
        if times is None
        else SECONDS.get(time_unit(_attribute(position["time"], "unit")[0]) or "")
    )
    columns = {"id": "id", "type": "species", "mass": "mass"}
    elements = {
        name: group[name] for name in (*columns.values(), "image", "box/edges") if name in group
    }
    own_steps = {
        name: _series(e, "step") for name, e in elements.items() if not hasattr(e, "dtype")
    }

    def sample(name: str, i: int, exactly: bool = True) -> np.ndarray | None:
        """An element that is fixed in time, or its value at the step of sample `i`."""
        if name not in own_steps:
            return elements[name][()] if name in elements else None
        stored = own_steps[name]
        if stored is None or steps is None or np.array_equal(stored[i : i + 1], steps[i : i + 1]):
            return elements[name]["value"][i]
        row = max(np.searchsorted(stored, steps[i], "right") - 1, 0)
        return None if exactly and stored[row] != steps[i] else elements[name]["value"][row]

    periodic = np.zeros(3, dtype=bool)
    if "box/edges" in elements:
        periodic[:dims] = np.array(_attribute(group["box"], "boundary")) != "none"
    shared = described(size, {}, options)
    for i in range(count):
        box, edges = NO_BOX, np.eye(3)
        stated = sample("box/edges", i, exactly=False)
        if periodic.any() and stated is not None and np.any(stated):
            edges[:dims, :dims] = stated if stated.ndim == 2 else np.diag(stated)
            box = Box(edges, np.zeros(3), periodic)
        found = {key: sample(name, i, exactly=False) for key, name in columns.items()}
        atoms = shared | {
            key: values.reshape(size).astype(np.float64 if key == "mass" else np.int64)
            for key, values in found.items()
            if values is not None and values.dtype.kind in "iuf"
        }
        rows = atoms["id"] >= 0  # a negative id fills the place of a particle that is gone
        positions, images = (
            None if values is None else np.pad(values[rows].astype(float), [(0, 0), (0, 3 - dims)])
            for values in (position["value"][i], sample("image", i) if box.is_stated else None)
        )
        assert positions is not None
        yield Snapshot(
            None if steps is None else int(steps[i]),
            float(times[i]) * second if times is not None and second else None,
            length_unit(unit) or unit,
            box,
            positions,
            images,
            {key: values[rows] for key, values in atoms.items()},
            AXES[:dims],
        )
