import numpy as np
import pytest
from scipy.signal import lfilter

from sptlab import Tracks
from sptlab.analysis.check import Misfit, ModelCheck, check_fbm
from sptlab.stats.camera import Camera, CameraFit


def check(paths, exposure_share=0.0, noise=0.0):
    return check_fbm(Tracks.from_stack(paths), CameraFit.known(Camera(exposure_share, noise)))


def kicks(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2))


@pytest.mark.parametrize(("count", "steps"), [(1, 2000), (10, 100), (400, 16)])
@pytest.mark.parametrize("hurst", [0.2, 0.5, [0.05, 0.95]])
def test_fbm_passes(fbm, count, steps, hurst):
    found = check(fbm(count, steps, hurst, exposure=1, noise=0.3)[0], 1.0, 0.3)
    assert found.notes("a.csv") == []
    assert found.widen((0.9, 1.1)) == (0.9, 1.1)


@pytest.mark.parametrize("alpha", [0.6, 1.3])
def test_scaled_brownian_motion_ages_by_its_exponent(alpha):
    sizes = np.sqrt(np.diff(np.arange(81) ** alpha, prepend=0))[:, None]
    found = check((kicks(100, 81) * sizes).cumsum(axis=1))
    assert found.ageing.value == pytest.approx(alpha - 1, abs=0.06)
    assert not found.fits
    assert "analyze anomalous" in found.notes("a.csv")[0]


def test_confinement_bends_the_msd_at_long_lags():
    found = check(lfilter([1], [1, -0.85], kicks(80, 150), axis=1)[:, 30:])
    assert found.long_lags.value < -0.3
    assert not found.fits
    assert not found.ageing.clear


def test_heavy_tails_are_noted_and_leave_the_exponent():
    found = check(np.random.default_rng(0).standard_t(4, (100, 60, 2)).cumsum(axis=1))
    assert found.fits
    assert "long steps are more common" in found.notes("a.csv")[0]


def test_only_a_clear_misfit_widens_an_interval():
    found = ModelCheck(long_lags=Misfit(-0.2, 0.02), ageing=Misfit(0.08, 0.05))
    assert found.fits
    assert found.widen((0.9, 1.1)) == pytest.approx((0.7, 1.1))


def test_the_two_averages_follow_their_definitions():
    paths = kicks(200, 21).cumsum(axis=1)
    curves = check(paths).curves
    curve = curves[curves["curve"] == "ensemble_and_time_average"]
    squares = np.sum((paths[:, 4:] - paths[:, :-4]) ** 2, axis=2)
    at_four = curve.set_index("x").loc[4]
    assert [at_four["data"], at_four["model"]] == pytest.approx(
        [squares[:, 0].mean(), squares.mean()]
    )


def test_tracks_that_are_too_short_are_not_judged():
    found = check(kicks(50, 4).cumsum(axis=1))
    assert found.fits
    assert found.plots() == {}
