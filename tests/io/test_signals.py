import h5py
import numpy as np
import pytest
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose

from sptlab.errors import SptlabError
from sptlab.io import read

VOLTS = np.random.default_rng(0).normal(0, 0.1, (2, 500))


def test_tdms():
    stated = {"wf_increment": 2e-5, "unit_string": "Volts"}
    with TdmsWriter("a.tdms") as file:
        file.write_segment([ChannelObject("DAQ", f"ai{i}", VOLTS[i], stated) for i in (0, 1)])
    with pytest.raises(SptlabError, match=r"ai0 .*columns\.x="):
        read("a.tdms")
    both, one = read("a.tdms", columns={"x": "ai0", "y": "ai1"}), read("a.tdms", variable="ai1")
    assert_allclose(both.positions, VOLTS.T)
    assert_allclose(one.positions[:, 0], VOLTS[1])
    assert {(tracks.unit, tracks.sources[0].dt) for tracks in (both, one)} == {("V", 2e-5)}


@pytest.mark.parametrize("recalibrated", [900, 150])
def test_bluelake_forces_go_back_to_volts_by_the_active_calibration(recalibrated):
    with h5py.File("a.h5", "w") as file:
        file.attrs["Bluelake version"] = "2"
        for axis, volts in zip("xy", VOLTS, strict=True):
            force = file.create_dataset(f"Force HF/Force 2{axis}", data=-400 * volts)
            force.attrs.update({"Start time (ns)": 100, "Stop time (ns)": 200})
            force.attrs["Sample rate (Hz)"] = 78125
            for time, response in ((10, 7), (50, -400), (recalibrated, 9)):
                item = file.create_group(f"Calibration/{time}/Force 2{axis}")
                item.attrs.update({"Stop time (ns)": time, "Response (pN/V)": response})
    if recalibrated < 200:
        with pytest.raises(SptlabError, match="no one calibration"):
            read("a.h5")
        return
    tracks = read("a.h5")
    assert (tracks.ids.tolist(), tracks.unit, tracks.sources[0].dt) == ([2], "V", 1 / 78125)
    assert_allclose(tracks.positions, VOLTS.T)


def test_a_bluelake_recording_from_before_any_calibration_has_no_unit():
    signal = np.random.default_rng(0).normal(size=50)
    with h5py.File("first.h5", "w") as file:
        file.attrs["Bluelake version"] = "2"
        times = {"Start time (ns)": 0, "Stop time (ns)": 50, "Sample rate (Hz)": 1000}
        file.create_dataset("Force HF/Force 1x", data=signal).attrs.update(times)
    tracks = read("first.h5")
    assert tracks.unit == "file unit"
    np.testing.assert_array_equal(tracks.positions[:, 0], signal)
