"""The files of tracking programs, with their own flags, and the way back out to two of them."""

import json
import pickle
import warnings

import h5py
import hdf5storage
import numpy as np
import pandas as pd
import pytest
import trackpy
from numpy.testing import assert_allclose, assert_array_equal

from sptlab.errors import SptlabError
from sptlab.io import read

XY = np.random.default_rng(0).normal(20, 3, (2, 2, 6, 2)).round(2)  # animal, part, frame, axis
pytestmark = [  # PyTables warns of the pickles that it writes, and pandas of trackpy's calls
    pytest.mark.filterwarnings("ignore:serializing objects with pickle"),
    pytest.mark.filterwarnings("ignore:The inplace keyword"),
]
SAVES = {
    "plain": lambda text: text,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "European": lambda text: text.replace(",", ";").replace(".5", ",5"),
}


@pytest.fixture(params=SAVES)
def saved(request, write):
    return lambda name, text: write(name, SAVES[request.param](text))


def test_cellprofiler_follows_parents_through_a_division_and_into_a_new_movie(saved):
    text = """ImageNumber,ObjectNumber,Location_Center_X,Location_Center_Y,TrackObjects_Label_9,\
TrackObjects_ParentImageNumber_9,TrackObjects_ParentObjectNumber_9
1,1,10.5,1,1,0,0
1,2,50.5,2,2,0,0
2,1,51.5,3,2,1,2
2,2,11.5,4,1,1,1
2,3,9.5,5,1,1,1
3,1,8.5,6,1,2,3
4,1,90.5,7,2,0,0
"""
    tracks = read(saved("cells.csv", text))
    assert tracks.ids.tolist() == ["1_1", "1_2", "1_3", "2_1", "2_2"]
    assert tracks.positions[:, 0].tolist() == [10.5, 11.5, 9.5, 8.5, 50.5, 51.5, 90.5]
    assert (tracks.unit, tracks.faults) == ("pixel", {})


def test_cellprofiler_positions_are_those_of_the_tracked_objects(write):
    header = "ImageNumber,ObjectNumber,Location_Center_X,Location_Center_X,TrackObjects_Label_5\n"
    text = "Image,Image,Cells,Nuclei,Nuclei\n" + header + "1,1,9,1.5,1\n2,1,8,2.5,1\n"
    assert read(write("a.csv", text)).positions.tolist() == [[1.5], [2.5]]


def test_btrack_goes_by_id_and_leaves_out_its_dummies(write):
    rows = "1.0 0.0 1 1 0 1 1 5 0 0.0\n1.0 1.0 2 2 0 1 1 5 0 1.0\n1.0 2.0 3 4 0 1 1 5 0 0.0\n"
    header = "ID t x y z parent root state generation dummy\n"
    tracks = read(write("a.csv", header + rows + "2.0 3.0 5 5 0 1 1 5 1 0.0\n"))
    assert (tracks.ids.tolist(), tracks.frames.tolist()) == ([1, 2], [0, 2, 3])
    assert list(tracks.sources[0].dropped.values()) == [1]


def test_btrack_hdf5():
    with h5py.File("a.h5", "w") as file:
        file["objects/obj_type_1/coords"] = [[0, 1, 2, 0, 1], [0, 7, 8, 0, 1], [2, 3, 5, 0, 1.0]]
        file["tracks/obj_type_1/tracks"], file["tracks/obj_type_1/map"] = (
            [1, 0, -1, 2],
            [[0, 1], [1, 4]],
        )
        file["tracks/obj_type_1/LBEPR"] = [[4, 0, 0, 4, 4], [9, 0, 2, 9, 9]]
    tracks = read("a.h5")
    assert (tracks.ids.tolist(), tracks.positions.tolist()) == ([4, 9], [[7, 8], [1, 2], [3, 5]])


def test_trackmate_hidden_tracks_and_loose_spots(saved):
    text = (
        "ID,TRACK_ID,TRACK_VISIBLE,POSITION_X,FRAME\n0,0,1,1.5,0\n1,0,1,2,1\n2,1,0,5,0\n3,ø,0,7,0\n"
    )
    tracks = read(saved("spots.csv", text))
    assert tracks.positions.ravel().tolist() == [1.5, 2]
    assert tracks.sources[0].dropped == {"in no track": 1, "in a filtered track": 1}


def test_trackmate_tables_of_all_spots_and_of_the_shown_ones_count_once(write):
    rows = [f"{i // 25},{i % 25},{np.sin(i):.4f}\n" for i in range(75)]
    write("run/all.csv", "TRACK_ID,FRAME,POSITION_X\n" + "".join(rows))
    write("run/spots.csv", "TRACK_ID,FRAME,POSITION_X\n" + "".join(rows[:50]))
    assert [source.name for source in read("run").sources] == ["spots.csv"]


def test_an_exported_track_with_more_spots_than_frames_has_mixed_branches(write):
    particle = '<particle nSpots="{}"><detection t="0" x="1"/><detection t="1" x="2"/></particle>'
    tracks = read(write("a.xml", f"<Tracks>{particle.format(2)}{particle.format(3)}</Tracks>"))
    assert list(tracks.faults) == [1]


def test_imaris_times_of_birth(write):
    text = "Position X,Unit,Collection,Birth [s],TrackID\n" + "".join(
        f"{t},um,Position,{t / 20},1000000000\n" for t in (0, 1, 2, 5)
    )
    tracks = read(write("a.csv", text))
    assert (tracks.frames.tolist(), tracks.sources[0].dt) == ([0, 1, 2, 5], 0.05)


ICY = """Run 1,,,,,,
,,,,,,
track #,0,,,,,
,,t,x,y,z,virtual
,,0,1.5,2,-1,
,,1,2.5,3,-1,*
,,2,3.5,4,-1,
Run 2,,,,,,
track #,0,,,,,
,,t,x,y,z,virtual
,,4,7.5,8,-1,
"""


def test_icy(saved, write):
    detection = '<detection t="{}" x="{}" y="{}" z="-1" type="{}"/>'.format
    first = detection(0, 1.5, 2, 1) + detection(1, 2.5, 3, 2) + detection(2, 3.5, 4, 1)
    xml = f'<track id="-17">{first}</track><track id="-17">{detection(4, 7.5, 8, 1)}</track>'
    write("a.xml", f'<root><trackfile version="1"/><trackgroup>{xml}</trackgroup></root>')
    pd.read_csv(write("b.csv", ICY), header=None).to_excel("a.xlsx", header=False, index=False)
    for name in (saved("a.csv", ICY), "a.xlsx", "a.xml"):
        tracks = read(name)
        assert (tracks.ids.tolist(), tracks.frames.tolist()) == ([0, 1], [0, 2, 4])
        assert tracks.positions.tolist() == [[1.5, 2], [3.5, 4], [7.5, 8]]


MDF = """MTrackJ 1.5.1 Data File
Displaying true true true 1 2 0 0 100 10
Assembly 1 FF0000
Cluster 1 FF0000
Track 1 FF0000 true
Point 1 1.5 2.0 1.0 1.0 1.0
Point 2 2.5 4.0 1.0 3.0 1.0
Cluster 2 FF0000
Track 1 FF0000 true
Point 1 7.5 8.0 1.0 1.0 1.0
End of MTrackJ Data File
"""


def test_mtrackj(saved, write):
    tracks = read(saved("a.mdf", MDF.replace(".0", "")))
    assert (tracks.ids.tolist(), tracks.frames.tolist()) == (["1/1", "2/1"], [1, 3, 1])
    assert tracks.positions.tolist() == [[1.5, 2], [2.5, 4], [7.5, 8]]
    with pytest.raises(SptlabError, match="lacks its last line"):
        read(write("b.mdf", MDF[: MDF.index("End")]))


def test_mtrackj_leaves_out_hidden_tracks(write):
    tracks = read(write("a.mdf", MDF.replace("FF0000 true", "FF0000 false", 1)))
    assert tracks.ids.tolist() == ["2/1"]
    assert tracks.sources[0].dropped == {"in a hidden track": 2}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_mtrack2_has_its_tracks_in_blocks_above_a_summary(write, newline):
    text = """Frame|X1|Y1|Flag1|X2|Y2|Flag2
Tracks 1 to 2
1|1.5|2| | | |\x20
2|2.5|3|*|7|8|\x20
Tracks 3 to 3
1|20|21|\x20
2|22|23|\x20

Track |Length|Distance traveled|Nr of Frames
1|1.4|1.4|2
"""
    tracks = read(write("results.txt", text.replace("|", "\t").replace("\n", newline)))
    assert (tracks.ids.tolist(), tracks.frames.tolist()) == ([1, 2, 3], [1, 2, 2, 1, 2])
    assert tracks.positions.tolist() == [[1.5, 2], [2.5, 3], [7, 8], [20, 21], [22, 23]]


@pytest.mark.parametrize(
    "text",
    [
        "frame,labelimageId,trackId,Object_Center_0,Object_Center_1\n"  # ilastik
        "3,1,2,1.5,2\n3,2,-1,9,9\n5,1,2,2.5,4\n",
        "a_x,a_y,a_error,center_0,fnum\n1.5,2,0,0,3\n2.5,4,0,0,5\n",  # Anipose
        "scorer,n,n,n\nbodyparts,x,x,x\ncoords,x,y,likelihood\n3,1.5,2,1\n5,2.5,4,1\n",
        "track,Frame Count,x,y\n1,3,1.5,2\n1,5,2.5,4\n",
    ],
)
def test_further_names_for_frames_and_positions(saved, text):
    tracks = read(saved("a.csv", text))
    assert (tracks.frames.tolist(), tracks.positions.tolist()) == ([3, 5], [[1.5, 2], [2.5, 4]])


def test_a_clock_with_an_unusual_name_keeps_its_gaps(write):
    rows = "".join(
        f"{t},{x}\n" for t, x in zip([0, 20, 40, 80, 100, 120], XY[0, 0, :, 0], strict=True)
    )
    tracks = read(write("a.csv", "Elapsed time (ms),x\n" + rows))
    assert (tracks.frames.tolist(), tracks.sources[0].dt) == ([0, 1, 2, 4, 5, 6], 0.02)


def test_two_body_parts_of_one_name_do_not_hide_each_other(write):
    text = "bodyparts,a,a,a,a\ncoords,x,y,x,y\n0,1,2,3,4\n1,2,3,4,5\n"
    with pytest.raises(SptlabError, match="two columns"):
        read(write("a.csv", text))


def test_blank_rows_are_no_movie(saved):
    rows = [f"{movie},1,{frame},{frame}.5\n" for movie in "ab" for frame in (1, 2)]
    text = "movie,track,frame,x\n" + "".join(rows[:2]) + ",,,\n" + "".join(rows[2:]) + "\n"
    assert read(saved("a.csv", text)).lengths.tolist() == [2, 2]


def test_a_track_named_like_a_total_keeps_its_last_point(write):
    rows = [f"{name},{frame},1.5,{frame}\n" for name in ("Total", "b") for frame in range(19)]
    assert read(write("a.csv", "track,frame_idx,a.x,a.y\n" + "".join(rows))).lengths.min() == 19


def test_a_wide_table_may_have_an_empty_row_of_units(write):
    assert len(read(write("a.csv", "frame,x1,y1,x2,y2\n-,-,-,-,-\n0,1,2,3,4\n1,2,3,4,5\n"))) == 2


def test_an_array_with_a_rising_column_says_why_it_asks():
    flowing = np.column_stack([XY[0, 0, :, 0], np.arange(6) + XY[0, 0, :, 1] / 100])
    with pytest.raises(SptlabError, match="column 1 only rises"):
        read([flowing, flowing + 1])
    assert read([flowing, flowing + 1], columns={"x": 0, "y": 1}).dims == 2


def test_minflux_records():
    iterations = [("itr", "i4"), ("loc", "f8", 3)]
    records = np.zeros(24, [("itr", iterations, 2), ("tim", "f8"), ("tid", "i4"), ("vld", "?")])
    records["itr"]["loc"][:, -1, :2] = XY.reshape(-1, 2) * 1e-6
    records["tim"], records["vld"] = np.sqrt(np.arange(24)), np.arange(24) > 0
    tracks = read(records)
    assert_allclose(tracks.positions, XY.reshape(-1, 2)[1:])
    assert_allclose(tracks.times, records["tim"][1:])


def deeplabcut():
    levels = [["net"], ["a", "b"], ["nose", "tail"], ["x", "y", "likelihood"]]
    names = pd.MultiIndex.from_product(
        levels, names=["scorer", "individuals", "bodyparts", "coords"]
    )
    values = np.insert(XY, 2, 0.9, axis=3)
    values[0, 0, 2, 2] = 0.1
    return pd.DataFrame(values.transpose(2, 0, 1, 3).reshape(6, -1), columns=names)


def test_deeplabcut(write):
    table = deeplabcut()
    table.to_csv("a.csv")
    table.to_excel("a.xlsx")
    table.to_hdf("table.h5", key="df_with_missing", format="table")
    table.to_hdf("fixed.h5", key="tracks")
    write("b.csv", table.to_csv(sep=";", decimal=",").encode("utf-16"))
    for source in (table, "a.csv", "b.csv", "a.xlsx", "table.h5", "fixed.h5"):
        tracks = read(source)
        assert tracks.ids.tolist() == ["a/nose", "a/tail", "b/nose", "b/tail"]
        assert_allclose(tracks.positions, np.delete(XY.reshape(-1, 2), 2, axis=0))
        assert tracks.sources[0].dropped == {"likelihood below 0.6": 1}
    assert read("a.csv", types="nose", min_likelihood=0).lengths.tolist() == [6, 6]
    assert read("a.csv", columns={"x": "a/nose.x"}).frames.tolist() == [0, 1, 3, 4, 5]
    joined = table.set_axis(["_".join(name[1:]) for name in table], axis=1)
    assert len(read(joined).frames) == 23
    assert len(read(table.set_axis([f"img{i}.png" for i in range(6)])).frames) == 23
    table.xs("b", axis=1, level="individuals").to_csv("one.csv")
    assert read("one.csv").ids.tolist() == ["nose", "tail"]


def test_sleap():
    columns = {"track": np.repeat(["a", "b"], 6), "frame_idx": [*range(6)] * 2, "instance.score": 1}
    for i, part in enumerate(["nose", "tail"]):
        x, y = XY[:, i].reshape(-1, 2).T
        columns |= {f"{part}.score": 0.3, f"{part}.x": x, f"{part}.y": y}
    pd.DataFrame(columns).to_csv("a.csv", index=False)
    for name, order in (("a.h5", (0, 3, 1, 2)), ("b.h5", (2, 0, 1, 3))):
        with h5py.File(name, "w") as file:
            file["tracks"] = XY.transpose(order)
            file["node_names"], file["track_names"] = [b"nose", b"tail"], [b"a", b"b"]
            if name == "b.h5":
                file["tracks"].attrs["dims"] = json.dumps(["frame", "track", "node", "xy"])
    for name in ("a.csv", "a.h5", "b.h5"):
        assert read(name).ids.tolist() == ["a/nose", "a/tail", "b/nose", "b/tail"]
        assert_allclose(read(name).positions, XY.reshape(-1, 2))
    pd.DataFrame(columns).head(6).assign(track=None).to_csv("one.csv", index=False)
    assert read("one.csv").ids.tolist() == ["nose", "tail"]


def test_a_sleap_project_prefers_what_the_user_placed():
    point = [("x", "f8"), ("y", "f8"), ("visible", "?")]
    names = "instance_id,instance_type,frame_id,track,from_predicted,point_id_start"
    with h5py.File("a.slp", "w") as file:
        skeleton = {
            "skeletons": [{"nodes": [{"id": 1}]}],
            "nodes": [{"name": "-"}, {"name": "nose"}],
        }
        file.create_group("metadata").attrs.update(json=json.dumps(skeleton), format_id=1.2)
        file["tracks_json"] = [b'[0, "a"]']
        file["frames"] = np.rec.fromrecords(
            [(0, 0, 5), (1, 0, 6)], names="frame_id,video,frame_idx"
        )
        rows = [(0, 1, 0, 0, -1, 0), (1, 1, 1, 0, -1, 1), (2, 0, 1, 0, -1, 0)]
        file["instances"] = np.rec.fromrecords(rows, names=names)
        file["pred_points"] = np.array([(1, 2, True), (9, 9, True)], point)
        file["points"] = np.array([(3, 4, True)], point)
    tracks = read("a.slp")
    assert (tracks.frames.tolist(), tracks.positions.tolist()) == ([5, 6], [[1, 2], [3, 4]])


LINKED = read(XY[0]).to_trackpy()[["y", "x", "frame", "particle"]]
LINKED.attrs.clear()


@pytest.mark.parametrize(
    "store", ["PandasHDFStore", "PandasHDFStoreBig", "PandasHDFStoreSingleNode"]
)
def test_trackpys_own_stores(store):
    with (
        warnings.catch_warnings(action="ignore"),
        getattr(trackpy, store)("a.h5", mode="w") as file,
    ):
        for _, rows in LINKED.groupby("frame"):
            file.put(rows)
    assert_allclose(read("a.h5").positions, XY[0].reshape(-1, 2))


def test_a_movie_in_hdf5_beside_the_tracks_is_passed_over(write):
    write("day/a.csv", LINKED.to_csv())
    LINKED.assign(x=LINKED["x"] + 1).to_hdf("day/b.h5", key="particles")
    with h5py.File("day/movie.h5", "w") as file:
        file["frames"] = np.ones((20, 32, 32))
    assert [source.name for source in read("day").sources] == ["a.csv", "b.h5"]


def test_pickles_in_hdf5_are_not_loaded():
    LINKED.set_index("frame").assign(note=object()).pipe(_quietly_to_hdf, "a.h5")
    assert "columns note" in read("a.h5").sources[0].notes[0]
    LINKED.to_hdf("b.h5", key="a", format="table")
    with h5py.File("b.h5", "r+") as file:
        file["a"].attrs["values_cols"] = np.bytes_(pickle.dumps(range(2), protocol=0))
    with pytest.raises(SptlabError, match="pickles"):
        read("b.h5")


def _quietly_to_hdf(table, name):
    with warnings.catch_warnings(action="ignore"):
        table.to_hdf(name, key="a")


def test_mat_files_of_version_7_3():
    def save(name, **variables):
        hdf5storage.savemat(name, variables, format="7.3", store_python_metadata=False)
        return name

    x, y = XY[0, 0].T
    assert_allclose(read(save("a.mat", x=x, y=y, title="beads")).positions, XY[0, 0])
    assert_allclose(read(save("b.mat", data={"x": x, "y": y})).positions, XY[0, 0])
    structs = np.empty((1, 2), [("xy", object), ("Frame", object), ("TimeStamp", object)])
    cells = np.empty((2, 1), object)
    for i, frames in enumerate([np.arange(6.0)[:, None]] * 2):
        structs[0, i], cells[i, 0] = (XY[0, i], frames, frames / 8), XY[0, i]
    tracks = read(save("c.mat", trackedPar=structs))
    assert (tracks.unit, tracks.sources[0].dt) == ("µm", 1 / 8)
    for found in (tracks, read(save("d.mat", tracks=cells), columns={"x": 0, "y": 1})):
        assert_allclose(found.positions, XY[0].reshape(-1, 2))


def test_out_to_trackpy_and_napari(msd):
    tracks = read(XY[0], XY[1], pixel_size=0.5)  # both have the ids 0 and 1
    theirs = trackpy.imsd(tracks.to_trackpy(), mpp=1, fps=1, max_lagtime=2)
    assert theirs.shape == (2, 4)
    assert theirs.loc[2].mean() == pytest.approx(msd(tracks, 2)[0])
    layer = tracks.to_napari(pixel_size=0.5)
    assert_array_equal(layer[:, :2].T, np.indices((4, 6)).reshape(2, -1))
    assert_allclose(layer[:, 2:], XY.reshape(-1, 2)[:, ::-1])


@pytest.mark.parametrize(
    ("name", "message"), [("a.tif", "image"), ("a.tpr", "topology"), ("a.traj", "ase convert")]
)
def test_a_format_that_is_not_read_is_named(write, name, message):
    with pytest.raises(SptlabError, match=message):
        read(write(name, b"\0\1\2"))
