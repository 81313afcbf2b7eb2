import numpy as np
import pytest
from scipy.signal import lfilter

from sptlab import Tracks
from sptlab.methods.changepoint.cage_fit import Curvatures, doubling_msd, fit_slope


def walks(rng, count, points, dims, cage_time=1.0, cage_variance=0.0):
    """Brownian motion of D = 0.5, plus a stationary Ornstein-Uhlenbeck process."""
    keep, burn_in = np.exp(-1 / cage_time), int(6 * cage_time)
    kicks = rng.normal(0, np.sqrt(cage_variance * (1 - keep**2)), (count, burn_in + points, dims))
    cage = lfilter([1], [1, -keep], kicks, axis=1)[:, burn_in:]
    return Tracks.from_stack(rng.normal(size=cage.shape).cumsum(axis=1) + cage)


def coverage(fits):
    return np.mean([bool(fit) and fit.interval[0] < 0.5 < fit.interval[1] for fit in fits])


@pytest.mark.parametrize("count", [1, 30])
def test_plain_diffusion_reaches_the_cramer_rao_bound(count):
    rng = np.random.default_rng(count)
    fits = [fit_slope(walks(rng, count, 201, 2)) for _ in range(200)]
    bound = 0.5 * np.sqrt(6 / (count * 200 * 2))  # for an unknown offset
    assert np.std([fit.value for fit in fits if fit]) == pytest.approx(bound, rel=0.15)
    assert 0.87 <= coverage(fits) <= 0.98


@pytest.mark.parametrize(("time", "variance"), [(40, 1), (40, 4), (40, 30), (4, 10)])
def test_the_interval_holds_a_cage_whether_or_not_it_is_detected(time, variance):
    rng = np.random.default_rng(variance)
    assert coverage([fit_slope(walks(rng, 30, 601, 2, time, variance)) for _ in range(30)]) >= 0.8


def test_a_clear_cage_is_measured():
    fit = fit_slope(walks(np.random.default_rng(0), 200, 1000, 3, 8, 10))
    assert (fit.value, fit.cage_time, fit.cage_amplitude) == pytest.approx((0.5, 8, 20), rel=0.06)


def test_the_covariance_is_that_of_repeated_experiments():
    rng = np.random.default_rng(0)
    data = [Curvatures.of(*doubling_msd(walks(rng, 1, 2000, 1, 3, 2), 1), 1) for _ in range(1000)]
    observed = np.cov([one.mean[:6] for one in data], rowvar=False)
    scale = np.sqrt(np.outer(np.diag(observed), np.diag(observed)))
    model = data[0].covariance(1.0, {3: 4.0})[:6, :6]
    np.testing.assert_allclose(model / scale, observed / scale, atol=0.13)


def test_long_slow_tracks_beside_short_fast_ones_do_not_bend_the_msd():
    rng = np.random.default_rng(0)
    fast = Tracks.from_stack(3 * rng.normal(size=(1000, 11, 2)).cumsum(axis=1))
    fit = fit_slope(Tracks.concat([fast, walks(rng, 50, 201, 2)]))
    assert fit.value == pytest.approx(2.5, rel=0.04) and fit.straight_from == 1


@pytest.mark.parametrize("hurst", [0.2, 0.375, 0.625])
@pytest.mark.parametrize("count", [10, 200])
def test_a_power_law_is_linear_nowhere(fbm, hurst, count):
    assert fit_slope(Tracks.from_stack(fbm(count, 1000, hurst)[0])) is None
