import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sptlab
from sptlab.errors import SptlabError


def minflux(seed, tracks=20, points=100, error=0.02, speed=0):
    """Brownian motion with D = 1 µm²/s, seen after waits of 0.5 ms and more."""
    rng = np.random.default_rng(seed)
    waits = 5e-4 + rng.exponential(2e-3, (tracks, points)) * (rng.random((tracks, points)) < 0.7)
    paths = (np.sqrt(2 * waits) * rng.normal(size=(2, tracks, points)) + speed * waits).cumsum(-1)
    x, y = (paths + rng.normal(0, error, paths.shape)).reshape(2, -1)
    track = np.repeat(np.arange(tracks), points)
    return pd.DataFrame({"tid": track, "tim": waits.cumsum(1).ravel(), "x_um": x, "y_um": y})


@pytest.mark.integration
@pytest.mark.parametrize(("tracks", "points"), [(20, 100), (1, 2000)])
def test_intervals_cover_the_truth(tracks, points):
    found = pd.DataFrame(
        sptlab.analyze("msd", minflux(seed, tracks, points)).summary for seed in range(30)
    )
    for name in ("D", "alpha"):
        assert found[name].mean() == pytest.approx(1, abs=0.03)
        assert ((found[f"{name}_q05"] < 1) & (found[f"{name}_q95"] > 1)).mean() >= 0.75


def test_flow_has_an_exponent_near_two():
    assert sptlab.analyze("msd", minflux(0, speed=500)).summary["alpha"] > 1.9


def test_the_table_is_the_mean_over_pairs_at_their_true_lags():
    table = minflux(0, tracks=3, points=15)
    pairs = table.merge(table, on="tid").query("tim_y > tim_x")
    squares = (pairs["x_um_y"] - pairs["x_um_x"]) ** 2 + (pairs["y_um_y"] - pairs["y_um_x"]) ** 2
    msd = sptlab.analyze("msd", table).tables["msd"]
    assert msd["pairs"].sum() == len(pairs)
    assert_allclose(msd["pairs"] @ msd["msd"], squares.sum())
    assert_allclose(msd["pairs"] @ msd["time"], (pairs["tim_y"] - pairs["tim_x"]).sum())


def test_each_track_gets_its_own_d():
    table = minflux(0, tracks=2, points=3000, error=0)
    table.loc[table["tid"] == 1, ["x_um", "y_um"]] *= 2
    assert_allclose(sptlab.analyze("msd", table).tables["tracks"]["D"], [1, 4], rtol=0.1)


def test_a_method_that_needs_a_grid_says_so():
    with pytest.raises(SptlabError, match=r"hurst needs evenly spaced frames.*msd"):
        sptlab.analyze("hurst", minflux(0))
