"""Tables that do not name their tracks, hold several particles in a row, or are wrapped."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sptlab.errors import SptlabError
from sptlab.io import read
from sptlab.tracks import Tracks

RNG = np.random.default_rng(0)
WALKS = (RNG.uniform(0, 60, (4, 1, 2)) + RNG.normal(0, 0.1, (4, 30, 2)).cumsum(1)).round(3)
LONG = Tracks.from_stack(WALKS).to_frame().drop(columns="file")
LONG.attrs.clear()
BY_FRAME = LONG.sort_values(["frame", "track"])


def assert_walks(tracks):
    assert tracks.lengths.tolist() == [30] * 4
    assert_allclose(tracks.positions, WALKS.reshape(-1, 2))


@pytest.mark.parametrize("name", ["cell", "Molecule", "spot_id", "n", "label"])
@pytest.mark.parametrize("table", [LONG, BY_FRAME])
def test_a_column_that_tells_particles_apart_is_the_track(name, table):
    table = table.rename(columns={"track": name}).assign(state=np.arange(120) // 7 % 2)
    assert_walks(read(table))
    if name != "label":
        assert_walks(read(table.drop(columns="frame")))


def test_ids_that_number_the_points_give_way_to_ones_that_do_not():
    assert_walks(read(LONG.rename(columns={"track": "cell"}).assign(id=range(120))))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LONG[["x", "y"]], "at row 30 the position jumps"),
        (BY_FRAME[["x", "y"]], "take turns between 4 particles"),
        (LONG.assign(x=RNG.normal(size=120), y=0).rename(columns={"track": "n"}), "track=n"),
    ],
)
def test_signs_of_several_particles_are_asked_about(table, message):
    with pytest.raises(SptlabError, match=message):
        read(table)


def test_the_user_can_say_that_it_is_one_track():
    assert read(LONG[["x", "y"]], columns={"track": "none"}).lengths.tolist() == [120]


@pytest.mark.parametrize("seed", range(10))
def test_states_stray_points_and_lost_points_leave_one_track(seed):
    rng = np.random.default_rng(seed)
    state = np.arange(600) // 100 % 2
    xy = 50 + (rng.normal(size=(600, 2)) * np.where(state, 1, 0.1)[:, None]).cumsum(0)
    xy[rng.integers(600)] += 40
    xy[300:320] = 0
    counts = {"photons": rng.poisson(500, 600)}
    assert len(read(pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "state": state} | counts))) == 1


def test_detections_that_are_numbered_in_each_frame_are_not_linked():
    table = BY_FRAME.query("not (track == 0 and frame > 27)")
    table = table.assign(object=table.groupby("frame").cumcount()).drop(columns="track")
    with pytest.raises(SptlabError, match="no column names a track, yet"):
        read(table)


@pytest.mark.parametrize(("name", "shift"), [("movie", 0), ("movie", 100), ("cell", 0)])
def test_ids_that_restart_in_each_movie_stay_apart(name, shift):
    movie = LONG["track"] // 2
    table = LONG.assign(
        **{name: movie}, track=LONG["track"] % 2, frame=LONG["frame"] + shift * movie
    )
    tracks = read(table)
    assert_walks(tracks)
    assert [source.name for source in tracks.sources] == [f"DataFrame, {name} {i}" for i in (0, 1)]
    assert_array_equal(tracks.channels[name], movie)


def test_a_condition_that_changes_during_a_track_does_not_cut_it():
    assert_walks(read(LONG.assign(condition=np.where(LONG["frame"] < 10, "before", "after"))))


def wide(pattern, separator=","):
    names = [pattern.format(axis=axis, n=n + 1) for n in range(4) for axis in "xy"]
    rows = np.column_stack([np.arange(30) / 10, WALKS.transpose(1, 0, 2).reshape(30, 8)])
    return pd.DataFrame(rows, columns=["t", *names]).to_csv(index=False, sep=separator)


@pytest.mark.parametrize(
    "pattern", ["{axis}{n}", "{axis}", "{axis}_{n} (um)", "Particle {n} {axis}", "p{n}_{axis}_um"]
)
def test_wide_tables(write, pattern):
    european = wide(pattern, ";").replace(".", ",").replace("\n", "\r\n").encode("utf-16")
    pd.read_csv(write("a.csv", wide(pattern))).to_excel("a.xlsx", index=False)
    for source in ("a.csv", write("b.csv", european), pd.read_csv("a.csv"), "a.xlsx"):
        tracks = read(source)
        assert_walks(tracks)
        assert (tracks.sources[0].dt, tracks.unit == "µm") == (0.1, "um" in pattern)


def test_each_particle_of_a_wide_table_may_have_its_own_times(write):
    tracks = read(write("a.csv", "frame,x,frame,x\n0,1,5,7\n1,2,6,8\n2,3,,\n"))
    assert (tracks.frames.tolist(), tracks.lengths.tolist()) == ([0, 1, 2, 5, 6], [3, 2])


@pytest.mark.parametrize(
    ("header", "message"),
    [("t,x1,x2,x3", "axes of one particle"), ("x,y,x2,y2", "plain x"), ("x1,y1,x2,t", "only some")],
)
def test_numbered_columns_that_are_ambiguous(write, header, message):
    with pytest.raises(SptlabError, match=message):
        read(write("a.csv", f"{header}\n1,2,3,4\n2,3,4,5\n"))


def test_a_column_that_only_repeats_another(write):
    assert_walks(read(write("a.csv", LONG.set_index("frame", drop=False).to_csv())))


FREE = RNG.uniform(0, 10, (6, 1, 2)) + RNG.normal(0, 0.5, (6, 200, 2)).cumsum(1)


@pytest.mark.parametrize("box", [10, "10,10", (10, 10), "[10, 10, 10]"])
def test_wrapped_positions_ask_for_their_box(box):
    with pytest.raises(SptlabError, match=r"edge of about (9\.9|10).*box="):
        read(FREE % 10)
    tracks = read(FREE % 10, box=box, pixel_size=2)
    assert_allclose(
        np.diff(tracks.positions.reshape(FREE.shape), axis=1), 2 * np.diff(FREE, axis=1)
    )
    assert tracks.sources[0].box == (20, 20)
    assert read(tracks.to_frame()).sources[0].lattice == ((20, 0), (0, 20))


@pytest.mark.parametrize("box", [6, 13, 100])
def test_a_wrong_box_is_refused(box):
    with pytest.raises(SptlabError, match="box="):
        read(FREE % 10, box=box)


def test_an_axis_may_be_without_a_boundary():
    slab = np.stack([FREE[..., 0] % 10, FREE[..., 1]], axis=-1)
    assert_allclose(read(slab, box="10,none").positions[:200], FREE[0], atol=1e-9)
    assert_allclose(read(slab, box="none").positions, slab.reshape(-1, 2))


@pytest.mark.parametrize("seed", range(20))
def test_wrong_links_hops_and_noise_are_not_taken_for_a_box(seed):
    rng = np.random.default_rng(seed)
    links = np.repeat(rng.uniform(0, 30, (40, 2, 2)), 15, axis=1)
    wells = np.repeat(rng.integers(0, 2, (1, 30, 1)), 20, axis=1)
    for centres in (links, wells, np.zeros((5, 8, 2))):
        positions = centres + rng.normal(0, 0.05, centres.shape)
        assert_array_equal(read(positions).positions, positions.reshape(-1, centres.shape[2]))


@pytest.mark.parametrize("seed", range(5))
def test_one_particle_that_stays_near_the_boundary_is_seen_to_be_wrapped(seed):
    walk = np.random.default_rng(seed).normal(0, 0.1, 400).cumsum()
    with pytest.raises(SptlabError, match="box="):
        read((walk - np.median(walk)) % 50)


def test_an_array_of_points_is_one_track_even_if_it_hops():
    assert len(read(WALKS.reshape(-1, 2))) == 1


def test_a_size_for_each_axis():
    table = pd.DataFrame({"frame": [0, 1], "x": [1, 2], "y": [1, 3], "z": [1, 4]})
    assert_allclose(read(table, pixel_size="0.1,0.2,0.5").positions[1], [0.2, 0.6, 2])
    assert_allclose(read(table.assign(z=0), pixel_size=(0.1, 0.2, 0.5)).positions[1], [0.2, 0.6])
    with pytest.raises(SptlabError, match="3 axes"):
        read(table, pixel_size=(0.1, 0.2))


def test_volts_are_no_length():
    table = pd.DataFrame({"frame": [0, 1], "X (mV)": [500, 250]})
    assert (read(table).unit, read(table).positions.ravel().tolist()) == ("V", [0.5, 0.25])
    assert read(np.array([0.5, 0.25]), unit="volt").unit == "V"
    with pytest.raises(SptlabError, match="signal is in mV"):
        read(table, unit="um")


def test_uneven_times_are_kept_through_indexing_joining_and_a_table():
    times = np.cumsum(RNG.uniform(1, 9, 120))
    tracks = read(LONG.drop(columns="frame").assign(**{"t (ms)": times}).sample(frac=1))
    assert_walks(tracks)
    assert_allclose(tracks.times, times / 1000)
    assert_allclose(tracks[[1, 3]].times, times.reshape(4, 30)[[1, 3]].ravel() / 1000)
    assert_allclose(read(tracks.to_frame()).times, tracks.times)
    assert_allclose(Tracks.concat([tracks, read(LONG, dt=2)]).times[120:], 2 * LONG["frame"])


@pytest.mark.parametrize("column", [0, 1, 2])
def test_a_clock_among_the_columns_of_a_stack(column):
    tracks = read(np.insert(WALKS, column, np.arange(30) * 0.02, axis=2))
    assert_walks(tracks)
    assert tracks.sources[0].dt == 0.02


def test_a_column_that_may_be_a_clock_or_a_flow_is_asked_about():
    stack = np.insert(WALKS, 0, RNG.uniform(0.1, 0.9, (4, 30)).cumsum(1), axis=2)
    with pytest.raises(SptlabError, match="time or a flow"):
        read(stack)
    assert_walks(read(stack, columns={"t": 0, "x": 1, "y": 2}))
    assert read(stack, columns={"x": 0, "y": 1, "z": 2}).dims == 3


@pytest.mark.parametrize("whole", [False, True])
def test_zeros_that_pad_tracks_are_no_points(whole):
    padded = np.rint(WALKS * 10) if whole else WALKS.copy()
    padded[0, 20:] = padded[1, 29:] = padded[2, :5] = 0
    np.savez("named.npz", x=padded[..., 0], y=padded[..., 1])
    for source in (padded, "named.npz"):
        assert read(source).lengths.tolist() == [20, 29, 25, 30]


def test_walks_may_start_and_end_at_the_origin():
    lattice = RNG.choice([-1, 0, 1], (200, 12, 1)).cumsum(1)
    for stack in (lattice, WALKS - WALKS[:, :1]):
        assert not read(stack).sources[0].dropped


def test_one_recording_in_a_folder_counts_once(write):
    write("day/a.csv", LONG.to_csv())
    write("day/a (1).csv", BY_FRAME.to_csv())
    LONG.to_parquet("day/a.parquet")
    write("day/b.csv", LONG.assign(y=LONG["y"] + 0.01).to_csv())
    assert len(read("day")) == 8
