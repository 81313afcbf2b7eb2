import gzip
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sptlab.errors import SptlabError
from sptlab.io import read

CUBE = "pp pp pp\n0 10\n0 10\n0 10"
TILTED = "xy xz yz pp pp pp\n-2 14 3\n1 12 -1\n2 10 2"
GENERAL = "abc origin pp pp pp\n12 0 0 -1\n3 9 0 1\n-1 2 8 2"
EDGES, ORIGIN = np.array([[12, 0, 0], [3, 9, 0], [-1, 2, 8]]), np.array([-1, 1, 2])
WALKS = 5 + np.random.default_rng(0).normal(0, 0.8, (80, 6, 3)).cumsum(axis=0)
PATHS = WALKS.transpose(1, 0, 2)


def snapshot(step, names, rows, box=CUBE):
    lines = "".join(" ".join(map(str, np.atleast_1d(row))) + " \n" for row in rows)
    return (
        f"ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{len(rows)}\n"
        f"ITEM: BOX BOUNDS {box}\nITEM: ATOMS {names}\n{lines}"
    )


def dump(names, *frames, box=CUBE, steps=None):
    steps = steps or range(0, 100 * len(frames), 100)
    return "".join(snapshot(s, names, rows, box) for s, rows in zip(steps, frames, strict=True))


def walking(names, box=TILTED):
    """WALKS in the tilted box, with the atoms in a new order in each snapshot."""
    rng, frames = np.random.default_rng(1), []
    for unwrapped in WALKS:
        scaled = (unwrapped - ORIGIN) @ np.linalg.inv(EDGES)
        images = np.floor(scaled).astype(int)
        styles = {"{}u": unwrapped, "{}su": scaled, "{}s": scaled - images, "i{}": images}
        styles["{}"] = unwrapped - images @ EDGES
        columns = {s.format(a): v[:, i] for s, v in styles.items() for i, a in enumerate("xyz")}
        columns |= {"id": range(1, 7), "mol": [1, 1, 1, 2, 2, 2], "type": [1, 2, 2] * 2}
        columns |= {"mass": [16, 1, 1] * 2, "element": list("OHHOHH")}
        frames.append(
            [" ".join(str(columns[n][i]) for n in names.split()) for i in rng.permutation(6)]
        )
    return dump(names, *frames, box=box)


@pytest.fixture
def x_of(write):
    return lambda text, **options: read(write("a.dump", text), **options).positions[:, 0].tolist()


@pytest.fixture
def mda():
    with warnings.catch_warnings(action="ignore"):
        yield pytest.importorskip("MDAnalysis")


def test_a_periodic_box(x_of):
    text = dump("id x", ["1 8"], ["1 9"], ["1 0"], ["1 1"])
    assert x_of(text) == [8, 9, 10, 11]
    assert x_of(text.replace("pp pp pp", "ff pp pp")) == [8, 9, 0, 1]


def test_image_flags(x_of):
    assert x_of(dump("id x ix", ["1 1 0"], ["1 1 2"])) == [1, 21]


def test_image_flags_roll_over(x_of):
    assert np.diff(x_of(dump("id x ix", ["1 9 511"], ["1 1 -512"], ["1 8 511"]))).tolist() == [
        2,
        -3,
    ]


@pytest.mark.parametrize("boundaries", ["pp pp pp", "pp pp ff"])
def test_each_axis_may_have_its_own_style(write, boundaries):
    box = CUBE.replace("pp pp pp", boundaries)
    tracks = read(write("a.dump", dump("id xu ysu z", ["1 9 0.1 5"], ["1 11 0.2 6"], box=box)))
    assert_allclose(tracks.positions, [[9, 1, 5], [11, 2, 6]])


@pytest.mark.parametrize(
    ("names", "before", "after"), [("id x ix", "1 5 50", "1 5 50"), ("id xu", "1 505", "1 515")]
)
def test_a_changing_box_moves_nothing(x_of, names, before, after):
    grown = snapshot(1, names, [after], CUBE.replace("0 10", "0 10.2"))
    assert_allclose(x_of(snapshot(0, names, [before]) + grown), [505, 505])


@pytest.mark.parametrize(("name", "expected"), [("xs", -2.5), ("xu", 0.25)])
def test_scaled_coordinates(x_of, name, expected):
    assert x_of(dump(f"id {name}", ["1 0.25"], box=CUBE.replace("0 10", "-5 5"))) == [expected]


def test_atom_order(x_of):
    assert x_of(dump("id x", ["1 0", "2 4"], ["2 4", "1 0"])) == [0, 0, 4, 4]


def test_atoms_may_come_and_go(write):
    tracks = read(write("a.dump", dump("id x", ["5 9"], ["5 1", "2 4"], [], ["2 5", "5 2"])))
    assert tracks.frames.tolist() == [1, 3, 0, 1, 3]
    assert tracks.positions[:, 0].tolist() == [4, 5, 9, 11, 12]


def test_uneven_dumps_keep_their_true_times(write):
    path = write("a.dump", dump("id xu", *[["1 0"]] * 4, steps=[0, 100, 1000, 2000]))
    tracks = read(path, timestep=1e-15)
    assert_allclose(tracks.frames * tracks.dt, np.array([0, 100, 1000, 2000]) * 1e-15)
    with pytest.raises(SptlabError, match="100 to 1000 steps apart"):
        read(path, dt=1)


def test_a_stray_first_step_and_a_restart_are_counted(write):
    steps = [37, 100, 200, 200, 300, 400]
    tracks = read(write("a.dump", dump("id xu", *[["1 0"]] * 6, steps=steps)))
    assert tracks.frames.tolist() == [1, 2, 3, 4]
    assert sorted(tracks.sources[0].dropped.values()) == [1, 1]


def test_units_from_options_or_from_the_dump(write, msd):
    frames = {0: "1 1 1 1", 1000: "1 2 2 3"}
    plain = [snapshot(step, "id x y z", [row]) for step, row in frames.items()]
    stated = f"ITEM: UNITS\nreal\nITEM: TIME\n0\n{plain[0]}ITEM: TIME\n1000\n{plain[1]}"
    for tracks in (
        read(write("a.dump", "".join(plain)), unit="angstrom", timestep="1e-15"),
        read("a.dump", unit="angstrom", timestep="1fs"),
        read("a.dump", unit="angstrom", dt="1 ps"),
        read(write("b.dump", stated)),
    ):
        assert_allclose(msd(tracks, 1)[0] * 1e-12 / (6 * tracks.dt), 1e-8)
        assert_allclose(tracks.sources[0].box, [1e-3] * 3)


@pytest.mark.parametrize("time", [{"timestep": 1}, {"timestep": "0.001"}, {"dt": 2}])
def test_femtoseconds_and_picoseconds_are_not_taken_for_seconds(write, time):
    plain = dump("id x", ["1 0"], ["1 1"])
    with pytest.raises(SptlabError, match=r"too long for atoms.*fs or .*ps"):
        read(write("a.dump", plain), unit="angstrom", **time)
    with pytest.raises(SptlabError, match="too long for atoms"):
        read(write("b.dump", "ITEM: UNITS\nmetal\n" + plain), **time)
    assert "is in seconds" in read("a.dump", **time).sources[0].notes[0]
    assert not read("a.dump", unit="mm", **time).sources[0].notes


@pytest.mark.parametrize("box", [TILTED, GENERAL])
@pytest.mark.parametrize(
    "names", ["xu yu zu", "xsu ysu zsu", "x y z ix iy iz", "xs ys zs ix iy iz", "x y z", "xs ys zs"]
)
def test_every_style_gives_the_same_paths_in_a_tilted_box(write, names, box):
    paths = read(write("a.dump", walking(f"id {names}", box))).positions.reshape(PATHS.shape)
    assert_allclose(paths - paths[:, :1], PATHS - PATHS[:, :1], atol=1e-9)


def test_image_flags_agree_with_mdanalysis(write, mda):
    rng = np.random.default_rng(2)
    frames = [
        [f"{i} 1 {i * 1.5} {rng.uniform(0, 10)} 3 {rng.integers(-3, 3)} 1 {frame}" for i in (2, 1)]
        for frame in range(5)
    ]
    path = write("a.dump", dump("id type x y z ix iy iz", *frames))
    universe = mda.Universe(str(path), format="LAMMPSDUMP", unwrap_images=True)
    expected = np.stack([state.positions.copy() for state in universe.trajectory], axis=1)
    universe.trajectory.close()
    assert_allclose(read(path).positions, expected.reshape(-1, 3), atol=1e-4)


@pytest.mark.parametrize("types", ["1", [1], "O"])
def test_selection_by_type(write, types):
    path = write("a.dump.gz", gzip.compress(walking("id type element xu yu zu").encode()))
    tracks = read(path, types=types)
    assert tracks.ids.tolist() == [1, 4]
    assert tracks.sources[0].dropped == {"of another atom type": 4 * 80}
    assert set(tracks.channels["element"]) == {"O"}


DATA = """water

6 atoms
2 atom types

0 10 xlo xhi
0 10 ylo yhi
0 10 zlo zhi

Masses

1 16
2 1

Atoms # full

""" + "".join(f"{i + 1} {i // 3 + 1} {1 + (i % 3 > 0)} 0 0 0 0\n" for i in range(5, -1, -1))


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("id mol mass x y z", {}),
        ("id mol type x y z ix iy iz", {"masses": "1:16,2:1"}),
        ("id xu yu zu", {"topology": "data.water"}),
    ],
)
def test_centres_of_mass(write, names, options):
    write("data.water", DATA)
    tracks = read(write("a.dump", walking(names)), molecules=True, **options)
    expected = np.average(PATHS.reshape(2, 3, 80, 3), axis=1, weights=[16, 1, 1])
    assert tracks.ids.tolist() == [1, 2]
    assert_allclose(tracks.positions, expected.reshape(-1, 3), atol=1e-9)


def test_a_molecule_across_the_boundary_is_made_whole(x_of):
    assert x_of(dump("id mol type x", ["1 1 1 9", "2 1 1 0", "3 0 1 5"]), molecules=True) == [9.5]


def test_a_file_for_each_snapshot(write):
    for step, x in ((0, 8), (500, 9), (1000, 0), (1500, 1)):
        for run in (1, 2):
            write(f"out/run{run}.{step}.dump", snapshot(step, "id x", [f"1 {x}"]))
    write("out/log.lammps", "Step Temp\n0 300\n")
    tracks = read("out")
    assert [source.name for source in tracks.sources] == ["run1.*.dump", "run2.*.dump"]
    assert tracks.positions[:, 0].tolist() == [8, 9, 10, 11] * 2


TWO = dump("id mol type x", ["1 1 1 0", "2 1 2 4"], ["1 1 1 1", "2 1 2 5"])
FLIPPED = "xy xz yz pp pp pp\n0 15 5\n0 10 0\n0 10 0", "xy xz yz pp pp pp\n-5 10 -5\n0 10 0\n0 10 0"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TWO[:-9], {}, "ends within a snapshot, after line 20"),
        (TWO[:-4], {}, "line 22: '2 1 2' is not a value for each"),
        (TWO + "ITEM: TIMESTEP\n200\n", {}, "ends within a snapshot"),
        (TWO.replace("2 4", "2 four"), {}, "line 11: '2 1 2 four'"),
        (TWO.replace("2 4", "2 -nan"), {}, "not numbers"),
        (TWO.replace("ATOMS\n2", "ATOMS\n1"), {}, "line 11: .* is not the ITEM"),
        (TWO + TWO, {}, "step 0 follows step 100"),
        (TWO, {"types": "1,3"}, "no atom has the type 3. Choose types= from: 1, 2"),
        (TWO, {"molecules": True}, "need each atom's mass"),
        (TWO, {"molecules": True, "masses": "1:16"}, "need each atom's mass"),
        (dump("id x", ["1 0"]), {"molecules": True}, "no molecule ids"),
        (dump("x", ["1", "2"], ["2"]), {}, "the atoms change at step 100"),
        (dump("id vx", ["1 0"]), {}, "no positions"),
        (dump("id x", *([f"1 {x}"] for x in (0, 4.5, 0.2, 5.1))), {}, "nearly half the box"),
        ("".join(snapshot(i, "id x", ["1 0"], b) for i, b in enumerate(FLIPPED)), {}, "flips"),
    ],
    ids=range(15),
)
def test_a_bad_dump_gets_one_message(write, text, options, message):
    with pytest.raises(SptlabError, match=f"^a.dump: .*{message}"):
        read(write("a.dump", text), **options)


@pytest.mark.parametrize(("suffix", "dt"), [("xtc", 2e-12), ("trr", 2e-12), ("dcd", None)])
def test_other_formats_come_through_mdanalysis(write, mda, suffix, dt):
    universe = mda.Universe(str(write("water.data", DATA)))
    with mda.Writer(f"run.{suffix}", 6) as writer:
        for frame, positions in enumerate(WALKS):
            universe.atoms.positions = positions % 10
            universe.trajectory.ts.time = 50 + 2 * frame
            writer.write(universe.atoms)
    tracks = read(f"run.{suffix}", topology="water.data", types=1)
    assert_allclose(tracks.positions * 1e4, PATHS[[0, 3]].reshape(-1, 3), atol=0.011)
    assert tracks.sources[0].dt == (dt and pytest.approx(dt, abs=0, rel=1e-6))
    assert len(read(f"run.{suffix}")) == 6


def test_a_file_with_no_box_must_be_unwrapped(write):
    def xyz(walks):
        return "".join("6\n\n" + "".join(f"Ar {x} {y} {z}\n" for x, y, z in w) for w in walks)

    walks = WALKS + 3 * np.arange(6)[:, None]
    expected = walks.transpose(1, 0, 2).reshape(-1, 3)
    assert_allclose(read(write("a.xyz", xyz(walks))).positions, expected, atol=1e-5)
    with pytest.raises(SptlabError, match="no box"):
        read(write("b.xyz", xyz(walks % 20)))
    with pytest.raises(SptlabError, match="one snapshot"):
        read(write("c.xyz", xyz(walks[:1])))


@pytest.mark.parametrize("row", ["{} {} {} 1", "{:4} {:9} {:9}  1  ", "{}\t{}\t{}\t1\r"])
def test_snapshots_that_are_parsed_together_keep_their_own_atoms(write, row):
    paths = np.random.default_rng(0).uniform(4, 5, (3, 4, 2)).round(3)

    def text(counts):
        return "".join(
            f"ITEM: TIMESTEP\n{t}\nITEM: NUMBER OF ATOMS\n{count}\nITEM: BOX BOUNDS pp pp pp\n"
            + "0 9\n" * 3
            + "ITEM: ATOMS id x y z\n"
            + "".join(row.format(i + 1, *path[t]) + "\n" for i, path in enumerate(paths))
            for t, count in enumerate(counts)
        )

    assert np.allclose(read(write("a.dump", text([3] * 4))).positions, paths.reshape(-1, 2))
    with pytest.raises(SptlabError, match="line 24"):  # the counts are right only in their sum
        read(write("b.dump", text([3, 2, 4, 3])))
