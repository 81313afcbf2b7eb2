from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.stats import multivariate_normal, multivariate_t

from sptlab.methods.segment.autoregressive_hmm import ArEmissions
from sptlab.tracks import Tracks

NORMAL = 1e7  # degrees of freedom


def noisy_walks(count, points, noise, seed=0):
    rng = np.random.default_rng(seed)
    true = rng.normal(size=(count, points, 2)).cumsum(axis=1)
    return Tracks.from_stack(true + noise * rng.normal(size=true.shape)), true


def one_law(tracks, lags, freedom=NORMAL):
    return ArEmissions.guess(tracks, np.ones((len(tracks.frames), 1)), np.array(lags), freedom)


def oldest(tracks, laws):
    return np.ones((len(tracks.frames), 1, 1)) * np.eye(len(laws.lags) + 1)[-1]


@pytest.fixture(scope="module")
def law():
    """Of unit steps under unit noise, whose steps have the covariances 3, -1, 0, ..."""
    return one_law(noisy_walks(200, 500, 1.0)[0], range(1, 8))


def test_the_fit_solves_the_yule_walker_equations(law):
    assert law.variance[0, :2] == pytest.approx([3, 3 - 1 / 3], rel=0.01)
    assert law.coefficients[0, 1, 0] == pytest.approx(-1 / 3, abs=0.01)
    assert law.variance[0, -1] == pytest.approx((3 + np.sqrt(5)) / 2, rel=0.01)


def test_the_density_is_the_exact_likelihood_of_a_noisy_walk(law):
    tracks, _ = noisy_walks(1, 8, 1.0, seed=1)
    exact = multivariate_normal(cov=toeplitz([3, -1, 0, 0, 0, 0, 0]))
    expected = exact.logpdf(np.diff(tracks.positions, axis=0).T).sum()
    assert law.log_density(tracks)[:, 0, -1].sum() == pytest.approx(expected, abs=0.1)


def test_innovations_are_student_t_and_a_gap_is_no_step():
    positions = np.array([[0.0, 0], [1, 0], [1, 2], [50, 50], [51, 51]])
    tracks = replace(Tracks.from_stack(positions[None]), frames=np.array([0, 1, 2, 5, 6]))
    law = ArEmissions(np.array([1]), np.array([[[0.0], [0.5]]]), np.array([[2.0, 3.0]]), 4.0)
    first, second = (multivariate_t(shape=v * np.eye(2), df=4).logpdf for v in (2, 3))
    law = law.select([0, 0])  # only a state that can be entered has the lower orders
    expected = [0, first([1, 0]), second([-0.5, 2]), 0, first([1, 1])]
    np.testing.assert_allclose(law.log_density(tracks)[:, 0, 1], expected)
    assert law.log_density(tracks)[2, 0, 0] == pytest.approx(first([0, 2]))


def test_denoising_is_the_wiener_smoother(law):
    tracks, _ = noisy_walks(1, 60, 1.0, seed=2)
    difference = np.diff(np.eye(60), axis=0)
    exact = np.linalg.solve(np.eye(60) + difference.T @ difference, tracks.positions)
    np.testing.assert_allclose(law.denoise(tracks, oldest(tracks, law), 1.0), exact, atol=0.06)
    assert np.array_equal(law.denoise(tracks, oldest(tracks, law), 0.0), tracks.positions)


def test_too_large_a_noise_never_makes_a_track_rougher(law):
    tracks, true = noisy_walks(20, 200, 1.0, seed=3)
    denoised = law.denoise(tracks, oldest(tracks, law), 100.0)
    assert np.std(denoised - true.reshape(-1, 2)) < 0.75


def test_the_law_ignores_shift_rotation_and_scale():
    tracks, _ = noisy_walks(10, 200, 0.5)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(2, 2)))[0]
    moved = replace(tracks, positions=1e-3 * tracks.positions @ turn + 1e3)
    before, after = (one_law(t, [1, 3, 8], 7.0) for t in (tracks, moved))
    np.testing.assert_allclose(after.coefficients, before.coefficients, atol=1e-6)
    np.testing.assert_allclose(after.variance, 1e-6 * before.variance, rtol=1e-6)


def test_a_lone_state_has_the_density_of_the_highest_order(law):
    tracks, _ = noisy_walks(3, 20, 1.0)
    highest = law.select([0, 0]).log_density(tracks)[:, :1, -1:]
    np.testing.assert_allclose(law.log_density(tracks), highest)
