import pandas as pd
import pytest

from sptlab.errors import SptlabError
from sptlab.io import read
from sptlab.stats.acquisition import require_one_frame_rate, same_frame_rate


def filmed_at(rate, digits):
    return pd.DataFrame({"t (s)": [round(i / rate, digits) for i in range(20)], "x": range(20)})


def test_times_that_are_rounded_differently_are_one_frame_rate():
    tracks = read(filmed_at(30, 3), filmed_at(30, 6))
    assert tracks.dt[0] != tracks.dt[1]
    assert same_frame_rate(tracks.dt) and same_frame_rate([0.033, 1 / 30])


def test_24_and_25_frames_a_second_are_two():
    with pytest.raises(SptlabError, match="different frame intervals"):
        require_one_frame_rate(read(filmed_at(24, 6), filmed_at(25, 6)))
