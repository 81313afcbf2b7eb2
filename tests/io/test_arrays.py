from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from sptlab.errors import SptlabError
from sptlab.io import read

WALKS = np.random.default_rng(0).normal(size=(60, 40, 2)).cumsum(axis=1)


def structs(fields, *elements):
    array = np.empty(len(elements), dtype=[(name, object) for name in fields.split()])
    array[:] = list(elements)
    return array


def test_shapes():
    assert_array_equal(read(WALKS).positions, WALKS.reshape(-1, 2))
    assert_array_equal(read(WALKS).lengths, [40] * 60)
    assert_array_equal(read(WALKS[0]).positions, WALKS[0])
    assert_array_equal(read(WALKS[0, :, 0]).positions, WALKS[0, :, :1])
    assert_array_equal(read(np.arange(9)).positions[:, 0], np.arange(9))
    assert read([WALKS[0], WALKS[1, :9]]).lengths.tolist() == [40, 9]


def test_padding_is_no_point():
    padded = WALKS.copy()
    padded[0, 5:] = np.nan
    assert read(padded).lengths[0] == 5


def test_a_stack_with_time_first_is_refused():
    with pytest.raises(SptlabError, match="Transpose"):
        read(WALKS.transpose(1, 0, 2))


def test_a_matrix_with_a_time_column_needs_columns():
    matrix = np.column_stack([np.arange(40) * 0.1, WALKS[0]])
    with pytest.raises(SptlabError, match=r"columns\.x="):
        read(matrix)
    tracks = read(matrix, columns={"t": 0, "x": 1, "y": 2})
    assert_array_equal(tracks.positions, WALKS[0])
    assert tracks.sources[0].dt == 0.1


def test_numpy_files():
    np.save("stack.npy", WALKS)
    np.savez("named.npz", x=WALKS[..., 0], y=WALKS[..., 1], t=np.arange(40) / 8)
    assert_array_equal(read("stack.npy").positions, WALKS.reshape(-1, 2))
    assert_array_equal(read("named.npz").positions, WALKS.reshape(-1, 2))
    assert read("named.npz").sources[0].dt == 1 / 8


def test_objects_are_not_unpickled():
    np.save("objects.npy", np.array([{"x": 1}]), allow_pickle=True)
    with pytest.raises(SptlabError, match=r"objects\.npy: it cannot be read"):
        read("objects.npy")


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("count", [1, 2, 60])
def test_time_is_found_along_either_axis_of_a_named_matrix(transpose, count):
    x = WALKS[:count, :, 0]
    savemat("a.mat", {"x": x.T if transpose else x, "radius": 0.5, "other": np.ones(7)})
    tracks = read("a.mat")
    assert_array_equal(tracks.positions[:, 0], x.ravel())
    assert len(tracks) == count
    assert "other" in tracks.sources[0].notes[0]


def test_choosing_among_mat_variables():
    savemat("a.mat", {"low": WALKS[0, :, 0], "tr": [[0.5, 1, 3], [1.5, 2, 3]]})
    with pytest.raises(SptlabError, match=r"low \(1, 40\), tr \(2, 3\).*variable="):
        read("a.mat")
    assert read("a.mat", variable="low").lengths.tolist() == [40]
    assert read("a.mat", columns={"x": "low"}).lengths.tolist() == [40]
    assert read("a.mat", variable="tr", columns={"x": 0, "frame": 1, "track": 2}).ids == [3]


def test_utrack_compound_tracks_give_a_track_for_each_segment():
    def segment(*xs):
        return np.concatenate([[x, x + 10, 0, 1, 0, 0, 0, 0] if x else [np.nan] * 8 for x in xs])

    simple = (segment(1, None, 3)[None], [[4, 1, 1, np.nan], [6, 2, 1, np.nan]])
    split = ([segment(5, 6), segment(None, 7)], [[2, 1, 1, np.nan], [3, 1, 2, 1]])
    savemat("a.mat", {"tracksFinal": structs("tracksCoordAmpCG seqOfEvents", simple, split)})
    tracks = read("a.mat")
    assert (tracks.ids.tolist(), tracks.frames.tolist()) == (["1", "2_1", "2_2"], [4, 6, 2, 3, 3])
    assert_array_equal(tracks.positions.T, [[1, 3, 5, 6, 7], [11, 13, 15, 16, 17]])
    assert tracks.unit == "pixel"


def test_spot_on_tracks_of_one_point_and_narrow_integers():
    single = ([[1.0, 2.0]], np.uint8(255), 2.55)
    pair = ([[3.0, 4.0], [5.0, 6.0]], np.array([[255], [257]], np.uint16), [2.55, 2.57])
    savemat("a.mat", {"trackedPar": structs("xy Frame TimeStamp", single, pair)})
    tracks = read("a.mat")
    assert (tracks.frames.tolist(), tracks.lengths.tolist()) == ([255, 255, 257], [1, 2])
    assert (tracks.unit, tracks.sources[0].dt) == ("µm", 0.01)


def test_other_structs_and_cells():
    elements = ([0.5, 1.5], [3, 4], "fast"), ([2.5, 3.5, 4.5], [1, 2, 3], "slow")
    savemat("many.mat", {"paths": structs("x frame label", *elements)})
    assert read("many.mat").channels["label"].tolist() == ["fast"] * 2 + ["slow"] * 3
    savemat("one.mat", {"data": {"x": [0.5, 1.5, 2.5], "frame": [0, 1, 0], "id": [1, 1, 2]}})
    assert read("one.mat").lengths.tolist() == [2, 1]
    cells = np.empty(2, dtype=object)
    cells[:] = [np.array([[0, 0.5], [0.1, 1.5]]), np.array([[0.3, 2.5]])]
    savemat("cells.mat", {"tracks": cells})
    assert read("cells.mat", columns={"t": 0, "x": 1}).frames.tolist() == [0, 1, 3]


def test_an_object_beside_the_arrays_is_passed_over(write):
    def element(kind, data):
        return np.array([kind, len(data)], "<u4").tobytes() + data + bytes(-len(data) % 8)

    savemat("a.mat", {"x": WALKS[0, :, 0]})
    content = Path("a.mat").read_bytes()
    flags = element(6, np.array([17, 0], "<u4").tobytes())  # the class of objects
    names = b"".join(element(1, name) for name in (b"when", b"MCOS", b"datetime"))
    opaque = element(14, flags + names + content[128:])
    assert read(write("a.mat", content + opaque)).lengths.tolist() == [40]
    with pytest.raises(SptlabError, match="only MATLAB objects"):
        read(write("b.mat", content[:128] + opaque))


def test_a_byte_that_crashes_scipy_gets_a_message(write):
    savemat("a.mat", {"x": WALKS[0, :, 0]})
    content = bytearray(Path("a.mat").read_bytes())
    content[176] = 8  # the type of the numbers; this one is reserved
    with pytest.raises(SptlabError, match="cannot be read as a MAT file"):
        read(write("a.mat", bytes(content)))


def test_a_shape_that_no_memory_holds_gets_a_message(write):
    np.save("a.npy", np.zeros(3))
    content = Path("a.npy").read_bytes().replace(b"(3,), }" + b" " * 16, b"(%d,), }" % 10**16)
    with pytest.raises(SptlabError, match="damaged"):
        read(write("a.npy", content))
