"""Indexing, concatenating and converting Tracks, against pandas on the same points."""

import numpy as np
import pandas as pd
import pytest

import sptlab
from sptlab import SptlabError, Tracks


def movie(name, seed, dt=0.02):
    rng = np.random.default_rng(seed)
    rows = Tracks.from_stack(rng.normal(size=(6, 12, 2))).to_frame().assign(file=name)
    rows = rows.assign(brightness=rng.random(len(rows))).sample(frac=0.8, random_state=seed)
    return sptlab.read(rows, dt=dt, pixel_size=0.1)


@pytest.fixture
def tracks():
    return Tracks.concat([movie("a", 0), movie("b", 1, dt=0.05)])


def rows_of(tracks):
    return tracks.to_frame(channels=True).astype({"file": str})


@pytest.mark.parametrize(
    "key", [3, -1, np.int64(7), slice(2, 9), slice(0, None, 5), [4, 1, 8], np.arange(12) % 3 == 0]
)
def test_indexing_gives_the_rows_of_those_tracks(tracks, key):
    each = [rows for _, rows in rows_of(tracks).groupby(["file", "track"])]
    expected = pd.concat([each[i] for i in np.atleast_1d(np.arange(12)[key])], ignore_index=True)
    pd.testing.assert_frame_equal(rows_of(tracks[key]), expected)


def test_impossible_indices_are_refused(tracks):
    for key in (12, np.ones(5, bool)):
        with pytest.raises(IndexError):
            tracks[key]
    with pytest.raises(SptlabError, match="order of their files"):
        tracks[::-1]
    assert len(tracks[[]]) == len(tracks[tracks.lengths > 99]) == 0


def test_iteration_gives_each_track_with_its_frame_interval(tracks):
    assert [len(one.positions) for one in tracks] == list(tracks.lengths)
    assert [one.dt[0] for one in tracks] == [0.02] * 6 + [0.05] * 6


def test_a_fault_follows_its_track():
    rows = pd.DataFrame({"track": [0, 0, 1, 1, 2, 2], "frame": [0, 1, 0, 1, 4, 4], "x": range(6)})
    tracks = sptlab.read(rows)
    assert list(tracks[[0, 2]].faults) == [1]
    assert list(Tracks.concat([tracks, tracks[2]]).faults) == [2, 3]


def test_concatenating_the_files_restores_the_whole(tracks):
    again = Tracks.concat(tracks[tracks.source == i] for i in (0, 1))
    pd.testing.assert_frame_equal(rows_of(again), rows_of(tracks))
    with pytest.raises(SptlabError, match="no unit of length"):
        Tracks.concat([tracks, Tracks.from_stack(np.zeros((1, 3, 2)))])


def test_windows_never_cross_a_gap_or_the_end_of_a_track(tracks):
    windows = tracks.windows(3)
    spans = rows_of(tracks).groupby(["file", "track"])["frame"].diff(2)
    assert len(windows) == (spans == 2).sum()
    assert (np.diff(windows.frames.reshape(-1, 3)) == 1).all()


def test_taking_points_drops_empty_tracks_and_cuts_where_it_is_told():
    tracks = Tracks.from_stack(np.arange(12.0).reshape(3, 4, 1))
    part = tracks.take_points(np.array([0, 1, 3, 9, 10]), np.arange(5) == 2)
    assert (list(part.ids), list(part.lengths)) == ([0, 0, 2], [2, 1, 2])
    assert list(part.positions[:, 0]) == [0, 1, 3, 9, 10]


@pytest.mark.parametrize("read", [Tracks.from_frame, sptlab.read])
def test_units_survive_a_table(tracks, read):
    frame = tracks.to_frame()
    again = read(frame[frame["frame"] > 1])
    assert (again.unit, list(again.dt)) == ("µm", list(tracks.dt))
    np.testing.assert_array_equal(again.positions, tracks.positions[tracks.frames > 1])
    alone = read(tracks[0].to_frame().drop(columns="file"))
    assert (alone.unit, alone.dt[0]) == ("µm", 0.02)
