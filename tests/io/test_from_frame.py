import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from sptlab.errors import SptlabError
from sptlab.tracks import MICRON, Tracks


def tracks_of(columns, /, **options):
    return Tracks.from_frame(pd.DataFrame(columns), **options)


def notes(tracks):
    return " ".join(tracks.sources[0].notes)


def random_table(seed, ids=None):
    """Tracks of any length, with gaps, and one with a repeated frame."""
    rng = np.random.default_rng(seed)
    track, frame = np.nonzero(rng.random((12, 30)) < rng.random((12, 1)))
    track, frame = np.append(track, track[0]), np.append(frame, frame[0])
    x, y, angle = rng.normal(size=(3, len(track)))
    track = track if ids is None else np.array(ids)[track]
    return pd.DataFrame({"track": track, "frame": frame - 3, "x": x, "y": y, "angle": angle})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "ids", [None, list("qwertyuiopas"), np.arange(12) * 10**12 - 5, np.arange(12) * 10**8]
)
def test_any_row_order_gives_the_sorted_table(seed, ids):
    table = random_table(seed, ids)
    tracks = Tracks.from_frame(table.sample(frac=1, random_state=seed))
    expected = table.sort_values(["track", "frame", "x"], ignore_index=True)
    assert_frame_equal(tracks.to_frame(True).drop(columns="file"), expected, check_dtype=False)
    assert list(tracks.ids[list(tracks.faults)]) == [table["track"][0]]


def test_the_largest_ids_and_frames_still_sort():
    top = 2**31 - 1
    tracks = tracks_of({"track": [top, 0, top, 0], "frame": [top, 5, -top, 4], "x": [4, 2, 3, 1]})
    assert_array_equal(tracks.positions[:, 0], [1, 2, 3, 4])


def test_to_frame_reads_back_with_equal_ids_kept_apart():
    table = pd.concat([random_table(0).assign(file="a.csv"), random_table(1).assign(file="b.csv")])
    tracks = Tracks.from_frame(table)
    assert [source.name for source in tracks.sources] == ["a.csv", "b.csv"]
    assert len(tracks) == len(table.groupby(["file", "track"]))
    assert len(tracks.faults) == 2
    again = Tracks.from_frame(tracks.to_frame(channels=True))
    assert_frame_equal(again.to_frame(channels=True), tracks.to_frame(channels=True))


def test_image_names_and_times_of_day_are_only_channels():
    table = {"file": ["1.tif", "2.tif"], "time": ["9:00:01", "9:00:02"], "frame": [1, 2]}
    tracks = tracks_of(table | {"x": [0.5, 1.5]})
    assert (tracks.lengths.tolist(), set(tracks.channels)) == ([2], {"file_", "time"})


def test_the_frame_is_neither_changed_nor_shared():
    table = pd.DataFrame({"track": 0, "frame": [0, 1], "x": [1.0, 2.0], "angle": [3.0, 4.0]})
    before = table.copy()
    tracks = Tracks.from_frame(table, pixel_size=2)
    for array in (tracks.positions, tracks.frames, tracks.ids, tracks.channels["angle"]):
        array += 1
    assert_frame_equal(table, before)


def test_a_named_index_counts_as_columns():
    table = pd.DataFrame({"particle": [1, 1], "frame": [4, 6], "x": [0.0, 1.0]})
    for indexed in (table.set_index(["particle", "frame"]), table.set_index("frame", drop=False)):
        assert_array_equal(Tracks.from_frame(indexed).frames, [4, 6])


def test_a_gap_stays_a_gap():
    tracks = tracks_of({"frame": range(5), "x": [0, 1, None, None, 4]})
    assert_array_equal(tracks.frames, [0, 1, 4])
    assert tracks.sources[0].dropped == {"no position": 2}


def test_a_branching_track_is_kept_with_a_fault_that_names_the_frame():
    frames, x = [0, 1, 2, 2, 3, 3, 0, 1], [0, 1, 2, -2, 3, -3, 0, 1]
    tracks = tracks_of({"track": [5] * 6 + [9] * 2, "frame": frames, "x": x})
    assert tracks.faults == {0: "more than one point in frame 2"}
    assert_array_equal(tracks.lengths, [6, 2])


def test_short_tracks_are_kept():
    track = np.repeat([0, 1, 2], [1, 2, 200])
    assert_array_equal(tracks_of({"track": track, "x": np.arange(203.0)}).lengths, [1, 2, 200])


@pytest.mark.parametrize("untracked", [-1, None, "None", " "])
def test_points_in_no_track_are_counted(untracked):
    tracks = tracks_of({"track": [7, untracked, 7], "frame": [0, 0, 1], "x": [0, 5, 1]})
    assert tracks.ids.tolist() == [7]
    assert tracks.sources[0].dropped == {"in no track": 1}


@pytest.mark.parametrize(
    "header",
    [
        "particle frame x y",
        "TRACK_ID FRAME POSITION_X POSITION_Y",
        "traj_idx frame x y",
        "trajectory frame x y",
        "Track_n° Slice_n° X Y",
        "Parent Time Position_X Position_Y",
        "TrackID Time_Index x_px y_px",
    ],
)
def test_names_of_trackers(header):
    table = pd.DataFrame([[3.0, 8.0, 1.0, 2.0], [3.0, 7.0, 3.0, 4.0]], columns=header.split())
    tracks = Tracks.from_frame(table.iloc[:, ::-1])
    assert (tracks.ids.tolist(), tracks.frames.tolist()) == ([3], [7, 8])
    assert_array_equal(tracks.positions, [[3, 4], [1, 2]])


def test_columns_by_name_by_position_or_none():
    table = {"n": [1, 0], "Left": [1.0, 2.0], "x": [5.0, 6.0], "y": [7.0, 8.0], "kind": ["a", "b"]}
    tracks = tracks_of(table, columns={"frame": "0", "x": "left", "y": "none", "label": 4})
    assert_array_equal(tracks.positions, [[2], [1]])
    assert tracks.channels["label"].tolist() == ["b", "a"]
    assert set(tracks.channels) == {"label", "x_", "y_"}


@pytest.mark.parametrize(
    ("name", "options", "factor", "unit"),
    [
        ("x", {}, 1, "file unit"),
        ("x (nm)", {}, 1e-3, MICRON),
        ("X [μm]", {}, 1, MICRON),
        ("position_x_nm", {}, 1e-3, MICRON),
        ("x / Å", {}, 1e-4, MICRON),
        ("x (pixels)", {}, 1, "pixel"),
        ("x (px)", {"pixel_size": "0.1"}, 0.1, MICRON),
        ("x", {"unit": "m"}, 1e6, MICRON),
        ("x (nm)", {"unit": "nm"}, 1e-3, MICRON),
    ],
)
def test_units_of_length(name, options, factor, unit):
    tracks = tracks_of({"frame": [0, 1], name: [1.0, 2.0]}, **options)
    assert_allclose(tracks.positions[:, 0], [factor, 2 * factor])
    assert (tracks.unit, notes(tracks)) == (unit, "")


def test_each_axis_is_converted_from_its_own_unit():
    tracks = tracks_of({"x (nm)": [1000, 2000], "y (um)": [3, 4]})
    assert_allclose(tracks.positions, [[1, 3], [2, 4]])


def test_an_option_overrides_the_file_and_the_contradiction_is_named():
    tracks = tracks_of({"t (ms)": [0, 20], "x (um)": [1, 2]}, unit="nm", dt=0.5)
    assert (tracks.positions[0, 0], tracks.sources[0].dt) == (1e-3, 0.5)
    assert "in µm; unit=nm overrides" in notes(tracks)
    assert "0.02 s per frame; dt=0.5 overrides" in notes(tracks)


@pytest.mark.parametrize("z", [0, 3.5, np.nan])
def test_a_filler_axis_is_no_dimension(z):
    assert tracks_of({"x": [0, 1], "y": [0, 2], "z": z}).dims == 2


@pytest.mark.parametrize(
    ("name", "times", "frames", "dt"),
    [
        ("t", [0, 0.5, 2], [0, 1, 4], 0.5),
        ("time (ms)", [100, 120, 180], [0, 1, 4], 0.02),
        ("time_s", [0, 1, 4], [0, 1, 4], 1),
        ("Time", [1, 2, 5], [1, 2, 5], None),
        ("time", [0, 33, 67, 100, 167], [0, 1, 2, 3, 5], None),
        ("t", 1.7e9 + np.array([0, 0.25, 1]), [0, 1, 4], 0.25),
        ("t", pd.to_timedelta([0, 20, 80], "ms"), [0, 1, 4], 0.02),
    ],
)
def test_frames_from_times(name, times, frames, dt):
    tracks = tracks_of({name: times[::-1], "x": np.arange(len(times))})
    assert tracks.frames.tolist() == frames
    assert tracks.sources[0].dt == pytest.approx(dt)


@pytest.mark.parametrize("count", [20, 400])
def test_rounded_times_of_tracks_with_gaps_give_their_frames(count):
    rng = np.random.default_rng(0)
    track, frame = np.nonzero(rng.random((count, 150)) < 0.7)
    table = {"track": track, "t": (frame / 30).round(2), "x": rng.normal(size=len(track))}
    tracks = tracks_of(table)
    assert_array_equal(tracks.frames, frame)
    assert tracks.sources[0].dt == pytest.approx(1 / 30, rel=1e-3)


def test_times_that_repeat_from_rounding_are_successive_frames():
    times = [float(f"{frame / 145:.4g}") for frame in range(3000)]
    assert len(set(times)) < len(times)
    tracks = tracks_of({"t": times, "x": np.sin(np.arange(3000))})
    assert_array_equal(tracks.frames, np.arange(3000))
    assert_array_equal(tracks.positions[:, 0], np.sin(np.arange(3000)))
    assert tracks.sources[0].dt == pytest.approx(1 / 145, rel=1e-5)
    with pytest.raises(SptlabError):  # only the order of the rows could tell the repeats apart
        tracks_of({"t": times[::-1], "x": np.sin(np.arange(3000))})


def test_a_time_that_truly_repeats_is_a_fault():
    times = np.sort(np.append(np.arange(30), 15)) / 100
    assert tracks_of({"id": 1, "t": times, "x": range(31)}).faults == {
        0: "more than one point in frame 15"
    }


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"a": [1.5], "b": [2.5]}, {}, r"(?s)1\.5.*columns\.x="),
        ({"x": [1, "n.d."]}, {}, r"row 1, column 'x': 'n\.d\.' is not a number"),
        ({"x": [1, 2], "frame": [0, 0.5]}, {}, "'0.5' is not a frame number"),
        ({"x": [1, 2], "frame": [0, 0]}, {}, "no column names a track"),
        ({"x": [1, 2], "frame": [0, 0], "id": [1, 2]}, {}, "'id' numbers the points"),
        ({"x": range(5), "t": [0, 0.1, 0.2, 0.35, 0.45]}, {"dt": 0.1}, "not evenly spaced"),
        ({"x": range(4), "frame": range(4), "t": [0, 0.11, 5.22, 5]}, {}, "is followed by"),
        ({"x": range(60), "t": (np.arange(60) / 60).round(2)}, {}, "from rounding or from gaps"),
        ({"x": range(4), "t": [0, 0.1, 0.2, 1e19]}, {}, "too many frames"),
        ({"x": [1, 2], "t": [0, 1e300]}, {}, "is not a time"),
        ({"x (px)": [1], "x (um)": [2]}, {}, "both .* could be x"),
        ({"x (px)": [1, 2], "y (um)": [2, 3]}, {}, "different units"),
        ({"x": [np.nan], "track": [1]}, {}, "no tracked points"),
        ({"x": [], "track": []}, {}, "no tracked points"),
        ({"x": [1]}, {"columns": {"x": "xx"}}, "Did you mean 'x'"),
        ({"x": [1]}, {"columns": {"x": "3"}}, "not a column"),
        ({"x": [1]}, {"columns": {"trak": "x"}}, "Did you mean 'columns.track'"),
        ({"x": [1]}, {"unit": "furlong"}, "unit=furlong: Unknown unit"),
        ({"x": [1]}, {"unit": "nm", "pixel_size": 2}, "Give one of them"),
        ({"x": [1]}, {"dt": "0"}, "dt=0"),
        ({"x": [1]}, {"types": "1,2"}, "types= is only for MD"),
    ],
)
def test_mistakes_name_their_cause(table, options, message):
    with pytest.raises(SptlabError, match=message):
        tracks_of(table, **options)
