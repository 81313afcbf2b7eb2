import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sptlab.errors import SptlabError
from sptlab.io import ReadOptions, read

TRACK = "track,frame,x\n1,0,0\n1,1,1\n"


def names(tracks):
    return [source.name for source in tracks.sources]


def test_ids_repeated_across_files_are_separate_tracks(write):
    tracks = read(write("wild/cell.csv", TRACK), write("mutant/cell.csv", TRACK))
    assert (tracks.ids.tolist(), tracks.source.tolist()) == ([1, 1], [0, 1])
    assert names(tracks) == ["wild/cell.csv", "mutant/cell.csv"]


def test_a_literal_name_wins_over_a_glob(write):
    write("5 µm (run 1), T=300 a.csv", TRACK)
    literal = write("5 µm (run 1), T=300 [a].csv", TRACK)
    assert names(read(str(literal))) == [literal.name]


def test_folders_and_globs_are_in_numeric_order_and_each_file_counts_once(write):
    for number in (10, 2, 1):
        write(f"day [1]/run{number}.csv", TRACK)
    for sources in (["day [1]"], ["day [1]/*.csv"], ["**/run*"], [["day [1]"], "day [1]/run2.csv"]):
        assert names(read(*sources)) == ["run1.csv", "run2.csv", "run10.csv"]


def test_a_folder_names_what_it_passes_over(write):
    write("movies/a.csv", TRACK)
    write("movies/edges.csv", "source,target\n1,2\n")
    write("movies/notes.txt", "Imaged on Monday\n")
    write("movies/a.tif", b"II*\0")
    write("movies/old/b.csv", TRACK)
    write("movies/.hidden.csv", TRACK)
    (source,) = read("movies").sources
    assert source.notes == ("Passed over, with no tracks found: a.tif, edges.csv, notes.txt, old.",)


def test_a_damaged_file_in_a_folder_is_not_passed_over(write):
    write("movies/a.csv", TRACK)
    write("movies/b.csv", TRACK + "1,2,oops\n")
    with pytest.raises(SptlabError, match=r"b\.csv: line 4"):
        read("movies")


def test_each_file_keeps_its_frame_rate_and_channels(write):
    slow = write("slow.csv", "id,t (s),x (um),label\nb,0,0,a\nb,2,1,a\n")
    fast = write("fast.csv", "id,t (ms),x (nm),mass\n7,0,0,5\n7,10,1000,6\n")
    tracks = read([slow, fast])
    assert (tracks.dt.tolist(), tracks.ids.tolist()) == ([2, 0.01], ["b", "7"])
    assert tracks.positions[:, 0].tolist() == [0, 1, 0, 1]
    assert tracks.channels["label"].tolist() == ["a", "a", "", ""]
    np.testing.assert_array_equal(tracks.channels["mass"], [np.nan, np.nan, 5, 6])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("frame,x,y\n0,0,1\n1,1,2\n", "a.csv is 1D, but b.csv is 2D"),
        ("frame,x (um)\n0,0\n", "a.csv has no unit of length, but b.csv is in µm"),
        ("t (s),x\n0,0\n2,1\n", "a.csv has no frame interval, but b.csv has a frame interval"),
    ],
)
def test_files_that_cannot_be_pooled_are_refused(write, other, message):
    with pytest.raises(SptlabError, match=message):
        read(write("a.csv", TRACK), write("b.csv", other))


def test_objects_get_names_of_their_own():
    frame = pd.DataFrame({"x": [0.5, 1.5]})
    assert names(read([frame, frame], np.zeros(3))) == ["DataFrame", "DataFrame (2)", "array"]


@pytest.mark.parametrize(
    ("source", "message"),
    [("missing.csv", "no such file"), ("*.csv", "no such file"), ([], "empty"), (3, "int values")],
)
def test_nothing_to_read(source, message):
    with pytest.raises(SptlabError, match=message):
        read(source)


def test_options_take_the_strings_of_a_command_line():
    typed = {"types": "1,2", "masses": "1:16,2:1", "molecules": "true", "timestep": "1e-15"}
    native = {"types": [1, 2], "masses": {1: 16, 2: 1}, "molecules": True, "timestep": 1e-15}
    assert ReadOptions.parse(typed) == ReadOptions.parse(native)
    assert all(field.description for field in ReadOptions.model_fields.values())


@pytest.mark.integration
def test_heavy_libraries_are_not_imported():
    code = "import sys, sptlab.io; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "scipy", "numba", "MDAnalysis"} & set(loaded)
