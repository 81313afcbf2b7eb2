"""Layouts that look like others: each gives the right tracks, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from sptlab.errors import SptlabError
from sptlab.io import read

RNG = np.random.default_rng(5)
WALKS = (RNG.uniform(10, 60, (3, 1, 2)) + RNG.normal(0, 0.1, (3, 30, 2)).cumsum(1)).round(3)
TRACK, FRAME = np.indices((3, 30)).reshape(2, -1)
XY = pd.DataFrame(WALKS.reshape(-1, 2), columns=["x", "y"])
LONG = pd.concat([pd.DataFrame({"track": TRACK, "frame": FRAME}), XY], axis=1)


def assert_walks(tracks):
    assert tracks.lengths.tolist() == [30] * 3
    assert_allclose(tracks.positions, XY)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"frame": 35 * TRACK + FRAME}, "at row 30 the position jumps"),
        ({"t": 0.1 * FRAME + 0.013 * TRACK}, "its times restart"),
        ({"frame": 30 * TRACK + FRAME, "label": TRACK}, "'label' looks like an id"),
    ],
)
def test_a_clock_does_not_make_several_particles_one(columns, cause):
    with pytest.raises(SptlabError, match=cause):
        read(XY.assign(**columns))


def test_a_long_gap_explains_a_long_step():
    path = RNG.normal(size=(3000, 2)).cumsum(0)
    frames = np.r_[:50, 2950:3000]
    assert len(read(pd.DataFrame({"frame": frames, "x": path[frames, 0]}))) == 1


def test_the_dwells_of_a_motor_are_one_track():
    step = np.arange(300) // 50
    table = pd.DataFrame({"t": np.arange(300) / 100, "x": 8 * step + RNG.normal(0, 0.3, 300)})
    assert len(read(table.assign(step=step))) == 1
    with pytest.raises(SptlabError, match="'level' looks like an id"):
        read(table.assign(level=step))


def test_a_bounding_box_is_no_second_particle():
    corners = {"x1": XY.x - 1, "y1": XY.y - 1, "x2": XY.x + 1, "y2": XY.y + 1}
    assert_walks(read(LONG.rename(columns={"track": "id"}).assign(**corners)))


def test_the_ids_of_a_pivoted_table_are_no_positions(write):
    table = LONG.assign(frame=FRAME + 7).pivot(index="frame", columns="track", values=["x", "y"])
    tracks = read(write("pivot.csv", table.to_csv()))
    assert_walks(tracks)
    assert_array_equal(tracks.frames, FRAME + 7)


def test_a_frame_column_of_another_name_keeps_its_gaps():
    table = LONG.rename(columns={"frame": "Time Sample N"}).drop(index=5)
    assert_array_equal(read(table).frames, np.delete(FRAME, 5))
    assert read(table, columns={"frame": "none"}).frames[5] == 5


@pytest.mark.parametrize("names", ["track,frame,x,y", "track,frame_idx,nose.x,nose.y"])
def test_rows_of_totals_are_no_tracks(write, names):
    text = f"{names}\n{LONG.to_csv(index=False, header=False)}\nTotal,1305,9,9\nMean,14.5,1,1\n"
    tracks = read(write("a.csv", text))
    assert_walks(tracks)
    assert tracks.sources[0].dropped["a row of totals"] == 2


def test_cellprofilers_steps_are_not_offered_as_positions(write):
    text = "ImageNumber,ObjectNumber,TrackObjects_Label_9,TrackObjects_TrajectoryX_9\n1,1,1,0\n"
    with pytest.raises(SptlabError, match="steps, not positions"):
        read(write("cells.csv", text))


def test_a_straight_track_in_a_list_of_arrays():
    straight = np.outer(np.arange(30), [0.31, 0.17])
    assert_allclose(read([straight, WALKS[0]]).positions[:30], straight)
    with pytest.raises(SptlabError):
        read([np.c_[np.arange(30) / 10, walk] for walk in WALKS])


def test_an_exported_table_takes_a_box():
    assert read(read(LONG).to_frame(), box=1000).sources[0].box == (1000, 1000)


@pytest.mark.parametrize("iterations", [(), (4,)])
def test_minflux_as_mat(iterations):
    last = np.c_[XY, 0 * FRAME] * 1e-6
    loc = np.stack([last + 1e-7] * 3 + [last], axis=1) if iterations else last
    times = RNG.uniform(1e-4, 1e-3, 90).cumsum()
    savemat("a.mat", {"loc": loc, "tid": TRACK, "tim": times, "vld": np.ones(90, dtype=bool)})
    tracks = read("a.mat")
    assert_walks(tracks)
    assert_allclose(tracks.times, times)


def xyz(comments):
    return "".join(f"1\n{comment}\nAr {i / 7} {i % 3} 0\n" for i, comment in enumerate(comments))


@pytest.mark.parametrize(
    ("comment", "dt"),
    [("Time={1}", None), ("# Step: {0} Bead: 0", None), (" i = {0}, time = {1}, E = -1", 2.5e-15)],
)
def test_xyz_snapshots_keep_their_spacing(write, comment, dt):
    frames = [0, 1, 2, 6, 7, 8]
    tracks = read(write("a.xyz", xyz(comment.format(5 * i, 2.5 * i) for i in frames)))
    assert tracks.frames.tolist() == frames
    assert tracks.sources[0].dt == (dt and pytest.approx(dt, rel=1e-9, abs=0))


def test_rounded_xyz_times_are_even(write):
    tracks = read(write("a.xyz", xyz(f"Time={i / 3:.3f}" for i in range(6))), dt="1ps")
    assert tracks.frames.tolist() == list(range(6))


def test_xdatcar_with_empty_lines_between_snapshots(write):
    text = "a\n1\n10 0 0\n0 10 0\n0 0 10\nLi\n2\n"
    text += "".join(f" \n0.{i}0 0.50 0.50\n0.20 0.{i}5 0.50\n" for i in range(4))
    assert_allclose(read(write("XDATCAR", text)).positions[:4, 0], np.arange(4) * 1e-4)
