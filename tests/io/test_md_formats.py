"""MD formats other than LAMMPS dumps, as their own libraries write them."""

import warnings
from pathlib import Path

import ase
import ase.io
import gsd.hoomd
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import netcdf_file

from sptlab.errors import SptlabError
from sptlab.io import read

RNG = np.random.default_rng(0)
EDGES = np.array([[12.0, 0, 0], [3, 9, 0], [-1, 2, 8]])
WALKS = RNG.uniform(0, 8, (4, 3)) + RNG.normal(0, 0.7, (40, 4, 3)).cumsum(0)  # frame, atom, axis
IMAGES = np.floor(WALKS @ np.linalg.inv(EDGES))
WRAPPED = WALKS - IMAGES @ EDGES
H5MD = {"velocities": False, "forces": False, "lengthunit": "nm", "timeunit": "fs"}
SYMBOLS = ["C", "C", "Ca", "Cd"]


def assert_paths(tracks, walks=WALKS, atol=1e-4):
    scale = 1e4 if tracks.unit == "µm" else 1
    paths = tracks.positions.reshape(walks.shape[1], -1, walks.shape[2]) * scale
    assert_allclose(np.diff(paths, axis=1), np.diff(walks, axis=0).swapaxes(0, 1), atol=atol)


@pytest.fixture
def mda():
    with warnings.catch_warnings(action="ignore"):
        yield pytest.importorskip("MDAnalysis")


@pytest.fixture
def written(mda):
    """Write snapshots with one of MDAnalysis's writers."""

    def written(name, walks=WRAPPED, times=None, boxes=None):
        universe = mda.Universe.empty(walks.shape[1], trajectory=True)
        options = H5MD if name.endswith("h5md") else {}
        with mda.Writer(name, walks.shape[1], **options) as writer:
            for i, positions in enumerate(walks):
                edges = EDGES if boxes is None else boxes[i]
                universe.dimensions = mda.lib.mdamath.triclinic_box(*edges)
                universe.atoms.positions, state = positions, universe.trajectory.ts
                state.time, state.data["step"] = 2.0 * i if times is None else times[i], 100 * i
                writer.write(universe.atoms)
        return name

    return written


@pytest.mark.parametrize("name", ["run.extxyz", "run.xyz", "XDATCAR", "XDATCAR.gz"])
@pytest.mark.parametrize("walks", [WRAPPED, WALKS])
def test_what_ase_writes(name, walks):
    ase.io.write(name, [ase.Atoms(SYMBOLS, p, cell=EDGES, pbc=True) for p in walks])
    tracks = read(name, unit="angstrom")
    assert_paths(tracks)
    assert_allclose(tracks.sources[0].lattice, EDGES * 1e-4)
    assert read(name, types="C").ids.tolist() == [1, 2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_xyz_columns_go_by_their_properties_on_windows_too(write, encoding):
    comment = 'Lattice="12 0 0 3 9 0 -1 2 8" Properties=species:S:1:id:I:1:pos:R:3 Timestep={}'
    text = "".join(
        f"4\n{comment.format(50 * frame)}\n"
        + "".join(f"Ar\t{i + 1}\t{' '.join(map(str, atoms[i]))}\n" for i in RNG.permutation(4))
        for frame, atoms in enumerate(WRAPPED)
    )
    tracks = read(
        write("a.xyz", (text + "\n").replace("\n", "\r\n").encode(encoding)), timestep="2fs"
    )
    assert_paths(tracks)
    assert tracks.sources[0].dt == pytest.approx(1e-13, abs=0)


def test_a_folder_of_vasp_gives_its_xdatcar(write):
    write("run/KPOINTS", "mesh\n0\nGamma\n1 1 1\n0 0\n")
    ase.io.write("run/XDATCAR", [ase.Atoms(SYMBOLS, p, cell=EDGES, pbc=True) for p in WRAPPED])
    assert_paths(read("run"))


def test_one_wrapped_ion_asks_for_its_box():
    walk = RNG.normal(0, 0.4, (400, 1, 3)).cumsum(0)
    ase.io.write("a.xyz", [ase.Atoms("Li", p) for p in walk % 6], format="xyz")
    with pytest.raises(SptlabError, match="box="):
        read("a.xyz")
    assert_paths(read("a.xyz", box=6), walk)


def test_an_xdatcar_whose_cell_changes_and_is_given_by_its_volume(write):
    text = "".join(
        f"\n-{edge**3}\n1 0 0\n0 1 0\n0 0 1\nLi_sv\n1\nDirect configuration= ****\n{x} 0.5-0.1\n"
        for edge, x in ((10, 0.9), (11, 0.1))
    )
    with pytest.raises(SptlabError, match="XDATCAR: "):
        read(write("XDATCAR", text[:-12]))
    for title in ("", "Li"):
        titled = text.replace("\n-1", f"{title}\n-1")
        tracks = read(write("XDATCAR", titled), types="Li")
        assert_allclose(tracks.positions[:, 0] * 1e4, [9, 12.1])


def test_a_gro_file_of_many_frames(write, written):
    frames = [Path(written("one.gro", walk[None])).read_text() for walk in WRAPPED]
    text = "".join(f"water t= {2 * i}.0\n" + one.partition("\n")[2] for i, one in enumerate(frames))
    tracks = read(write("run.gro", text))
    assert_paths(tracks, atol=0.011)
    assert tracks.sources[0].dt == pytest.approx(2e-12, abs=0)
    with pytest.raises(SptlabError, match="one snapshot"):
        read("one.gro")


@pytest.mark.parametrize("images", ["each frame", "first frame"])
def test_gsd(images):
    walks = WALKS * (5 if images == "each frame" else 1)
    crossed = np.rint(walks @ np.linalg.inv(EDGES))
    with gsd.hoomd.open("a.gsd", "w") as file:
        for i, positions in enumerate(walks - crossed @ EDGES):
            frame = gsd.hoomd.Frame()
            frame.configuration.step, frame.configuration.box = (
                10 * i,
                [12, 9, 8, 1 / 3, -1 / 8, 1 / 4],
            )
            frame.particles.N, frame.particles.position = 4, positions
            frame.particles.types, frame.particles.typeid = ["A", "B"], [0, 1, 0, 1]
            frame.particles.mass = [3, 1, 3, 1]
            frame.bonds.N, frame.bonds.group = 2, [[0, 1], [2, 3]]
            frame.particles.image = crossed[i] if images == "each frame" or i == 0 else None
            file.append(frame)
    assert_paths(read("a.gsd"), walks)
    assert read("a.gsd", types="B", timestep=0.5).sources[0].dt == 5
    assert_paths(read("a.gsd", molecules=True), np.average(walks.reshape(40, 2, 2, 3), 2, [3, 1]))


def test_h5md_as_mdanalysis_writes_it(written):
    tracks = read(written("a.h5md"))
    assert_paths(tracks)
    assert (tracks.unit, tracks.sources[0].dt) == ("µm", pytest.approx(2e-12, abs=0))


def test_h5md_in_two_dimensions_with_images_ids_and_a_fixed_interval():
    walks, order = 5 * WALKS[..., :2], RNG.permuted(np.tile(range(4), (40, 1)), axis=1)
    shuffled = np.take_along_axis(walks, order[..., None], axis=1)
    with h5py.File("a.h5", "w") as file:
        file.create_group("h5md")
        group = file.create_group("particles/fluid")
        group["box/edges"] = [5.0, 5.0]
        group["box"].attrs["boundary"] = [b"periodic"] * 2
        for name, value in {"position": shuffled % 5, "image": shuffled // 5, "id": order}.items():
            group[f"{name}/value"], group[f"{name}/step"], group[f"{name}/time"] = value, 20, 0.1
    tracks = read("a.h5")
    assert_paths(tracks, walks)
    assert (tracks.unit, tracks.time_unit) == ("file unit", "frame")


def test_an_unwrapped_run_does_not_move_with_the_barostat(written):
    edges = 10 + RNG.normal(0, 0.2, 40)
    far = (WALKS % 9 * 0.01 + 5) + 30 * edges[:, None, None]
    tracks = read(written("a.dcd", far, boxes=edges[:, None, None] * np.eye(3)))
    assert_paths(tracks, WALKS % 9 * 0.01, atol=1e-3)


def test_an_unwrapped_run_may_take_steps_longer_than_the_box(written):
    walks = WALKS[0] + 10 * (WALKS - WALKS[0])
    assert_paths(read(written("a.trr", walks)), walks, atol=1e-3)
    with pytest.raises(SptlabError, match="nearly half the box"):
        read(written("b.trr", walks % 8))


@pytest.mark.parametrize(
    ("frames", "start", "dt"),
    [
        (np.arange(40), 1e6, 0.1),  # 32-bit floats hardly resolve these
        (np.arange(40), 1e7, 0.5),
        (np.r_[0, 5, 10:48], 0, 2),
        (np.r_[0:20, 22:42], 5e4, 0.2),
    ],
)
def test_every_snapshot_keeps_its_time(written, frames, start, dt):
    tracks = read(written("a.xtc", times=start + dt * frames))
    assert tracks[0].frames.tolist() == frames.tolist()
    assert tracks.sources[0].dt == pytest.approx(dt * 1e-12, rel=5e-3, abs=0)


def test_a_clock_that_restarts_needs_dt(written):
    with pytest.raises(SptlabError, match="clock restarts"):
        read(written("a.xtc", times=np.arange(40.0) % 15))
    assert_paths(read("a.xtc", dt="1ps"), atol=0.011)


def test_a_file_without_times_gets_none(written):
    with netcdf_file(written("a.nc"), "a", mmap=False) as file:
        del file.variables["time"]
    assert read("a.nc").sources[0].dt is None


def test_masses_and_types_are_never_guessed(write, written):
    names = ["NC3", "PO4", "C1A", "W"]
    atoms = "".join(
        f"    1MOL  {name:>5}{i:5}   1.000   1.000   1.000\n" for i, name in enumerate(names)
    )
    write("a.gro", f"beads\n4\n{atoms}5 5 5\n")
    with pytest.raises(SptlabError, match="missing for: C1A, NC3, PO4, W"):
        read(written("a.xtc"), topology="a.gro", molecules=True)
    with pytest.raises(SptlabError, match="no atom has the type C"):
        read("a.xtc", topology="a.gro", types="C")
    tracks = read("a.xtc", topology="a.gro", molecules=True, masses=dict.fromkeys(names, 72))
    assert_paths(tracks, WALKS.mean(axis=1, keepdims=True), atol=0.011)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("style", "line"),
    [("atomic", "{id} {type}"), ("charge", "{id} {type} {q}"), ("bond", "{id} 7 {type}")],
)
def test_atom_styles_of_a_data_file(write, written, style, line, named):
    rows = (line.format(id=i, type=1 + i % 2, q=(-1) ** i) + " 1 2 3 0 0 0\n" for i in (4, 2, 1, 3))
    head = (
        f"run\n\n4 atoms\n2 atom types\n\nMasses\n\n1 23\n2 35\n\nAtoms{f' # {style}' * named}\n\n"
    )
    write("in.data", head + "".join(rows) + "\nVelocities\n\n1 0 0 0\n")
    assert read(written("a.dcd"), topology="in.data", types=2).ids.tolist() == [1, 3]
    if style != "bond":
        with pytest.raises(SptlabError, match="no molecule ids"):
            read("a.dcd", topology="in.data", molecules=True)


def test_extended_xyz_with_unwrapped_positions_beside_the_wrapped_ones(write):
    path = np.random.default_rng(0).normal(0, 4, (20, 3)).cumsum(axis=0).round(3)
    keys = "Lattice='9 0 0 0 9 0 0 0 9' Properties=species:S:1:pos:R:3:unwrapped_position:R:3"
    text = "".join(f"1\n{keys}\nLi {' '.join(map(str, [*p % 9, *p]))}\n" for p in path)
    steps = np.diff(read(write("dump.xyz", text)).positions, axis=0)
    np.testing.assert_allclose(steps, np.diff(path, axis=0), atol=1e-9)
