"""Other labs' public files give their known counts and answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sptlab.io import read

MATRIX = {"columns": {"x": 0, "y": 1, "frame": 2, "track": 3}}
TWEEZERS = {"columns": {"x": "0", "t": "1"}, "unit": "m"}


@pytest.mark.parametrize(
    ("name", "options", "counts", "unit", "dt"),
    [
        ("trackpy/beads_in_water.csv", {}, (1059, 77922, 2), "file unit", None),
        ("trackmate/spots_v7.csv", {}, (580, 7730, 2), "µm", None),
        ("trackmate/spots_v3.csv", {}, (22, 215, 2), "file unit", None),
        ("trackmate/tracks_v3.xml", {}, (22, 215, 2), "µm", None),
        ("trackmate/model_3d_splits.xml", {}, (12, 87, 3), "µm", 120),
        ("trackmate/model_merges.xml", {}, (13, 233, 2), "pixel", None),
        ("saspt/halotag_nls.csv", {}, (2387, 3907, 2), "file unit", None),
        ("mosaic/results.csv", {}, (455, 4002, 2), "file unit", None),
        ("gems/axon", {"pixel_size": 0.11, "dt": 0.01}, (3185, 41900, 2), "µm", 0.01),
        ("imaris/position.csv", {}, (321, 29535, 3), "µm", None),
        ("matlab/utrack.mat", {}, (16, 35, 2), "pixel", None),
        ("matlab/sox2_trackedPar.mat", {}, (4221, 9102, 2), "µm", 0.0075),
        ("matlab/matrix.mat", MATRIX, (29, 31418, 2), "file unit", None),
        ("lammps/mg_ions.lammpstrj", {"timestep": 1e-15}, (33, 3333, 3), "file unit", 5e-11),
        ("lammps/polymer.lammpstrj", {}, (1714, 1714 * 42, 3), "file unit", None),
        ("lammps/nacl.lammpstrj", {}, (512, 512 * 6, 3), "file unit", None),
        ("tweezers/water.txt", TWEEZERS, (1, 29999, 1), "µm", 1 / 145),
        ("other/time_only.csv", {}, (1, 3996, 2), "file unit", 0.0005),
        ("fingerprinting/tracks.parquet", {}, (800, 251430, 2), "file unit", None),
        ("deepcalib/Data_Example1b.mat", {}, (1, 50000, 1), "file unit", None),
        ("deepcalib/Data_Example2b.mat", {"variable": "x"}, (2, 198000, 1), "file unit", None),
        ("deepcalib/Data_Example3b.mat", {}, (1, 100000, 2), "file unit", None),
        ("deepcalib/Data_Example4b.mat", {}, (1, 99218, 1), "file unit", None),
    ],
)
def test_counts(recordings, name, options, counts, unit, dt):
    tracks = read(recordings / name, **options)
    assert (len(tracks), *tracks.positions.shape) == counts
    assert (tracks.unit, tracks.faults) == (unit, {})
    assert tracks.sources[0].dt == (dt and pytest.approx(dt, rel=1e-4, abs=0))
    assert ("label" in tracks.channels) == name.startswith("fingerprinting")


@pytest.mark.parametrize(
    ("name", "options", "lag", "expected"),
    [
        ("trackpy/beads_in_water.csv", {"pixel_size": 100 / 285}, 1, 0.040817),
        ("trackpy/beads_in_water.csv", {"pixel_size": 100 / 285}, 10, 0.713724),
        ("trackmate/spots_v7.csv", {}, 1, 0.006413),
        ("lammps/mg_ions.lammpstrj", {}, 20, 111.79),
        ("lammps/polymer.lammpstrj", {}, 1, 4.49237),
    ],
)
def test_msd(recordings, msd, name, options, lag, expected):
    assert msd(read(recordings / name, **options), lag)[0] == pytest.approx(expected, rel=1e-4)


def test_one_recording_in_two_formats(recordings):
    table = read(recordings / "trackmate/spots_v3.csv")
    xml = read(recordings / "trackmate/tracks_v3.xml")
    assert table.sources[0].dropped == {"in no track": 57}
    assert_allclose(np.sort(table.positions, axis=0), np.sort(xml.positions, axis=0), atol=6e-4)


def test_equipartition_in_the_trap(recordings):
    tracks = read(recordings / "tweezers/water.txt", **TWEEZERS)
    assert 1.380649e-2 * 295 / tracks.positions.var() == pytest.approx(1239, abs=1)
    assert tracks.run_length[-1] == 29998


def test_wrapped_ions_follow_their_unwrapped_paths(recordings, write):
    path = recordings / "lammps/mg_ions.lammpstrj"
    wrapped = write("wrapped.dump", path.read_text().replace("xu yu zu ix iy iz", "a b c d e f"))
    whole, followed = (read(file).positions.reshape(33, 101, 3) for file in (path, wrapped))
    assert_allclose(np.diff(followed, axis=1), np.diff(whole, axis=1), atol=2e-3)
