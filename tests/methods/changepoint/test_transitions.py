import numpy as np
import pytest
from scipy import stats

from sptlab import Tracks
from sptlab.methods.changepoint.baselines import anomalous_points, likelihood_split
from sptlab.methods.changepoint.transitions import TransitionTimes


def test_censored_times_agree_with_scipy():
    rng = np.random.default_rng(0)
    change, end = rng.exponential(50, 500).round() + 1, rng.uniform(20, 150, 500).round()
    times, turned = np.minimum(change, end), change <= end
    found, data = (
        TransitionTimes.of(times, turned),
        stats.CensoredData.right_censored(times, ~turned),
    )
    grid = np.arange(140)
    np.testing.assert_allclose(found.by(grid), stats.ecdf(data).cdf.evaluate(grid))
    assert 1 / found.rate[0] == pytest.approx(stats.expon.fit(data, floc=0)[1], rel=1e-3)
    normal = found.rate[0] * (1 + np.array([-1.645, 1.645]) / np.sqrt(turned.sum()))
    np.testing.assert_allclose(found.rate[1:], normal, rtol=0.005)
    assert found.by(found.percentile(50) - 1) < 0.5 <= found.by(found.percentile(50))


def test_particles_that_never_turn_hold_back_the_percentiles():
    found = TransitionTimes.of(np.array([0, 10, 30, 100.0]), np.array([1, 1, 1, 0], bool))
    assert [found.percentile(p) for p in (25, 50, 75)] == [0, 10, 30]
    assert np.isnan(found.percentile(85))
    assert found.rate[0] == 2 / 140 and found.initial_density == pytest.approx(0.75 * 2 / 140)


def test_a_stray_label_does_not_move_the_change():
    labels = np.array([1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 0, 0] + [0] * 3 + [1] * 3, float)
    assert anomalous_points(labels, np.array([0, 12, 15, 18])).tolist() == [6, 0, 3]


def test_the_likelihood_finds_a_change_of_variance():
    steps = np.random.default_rng(1).normal(size=(20, 400, 2))
    steps[:, :150] *= 4
    tracks = Tracks.from_stack(np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))))
    found = anomalous_points(likelihood_split(tracks)["anomalous"], tracks.offsets)
    assert np.median(found) == 150 and np.abs(found - 150).max() <= 5
