import numpy as np
import pytest
from scipy.signal import lfilter

from sptlab import Tracks, fit_camera
from sptlab.simulate.camera import Blur, covariance_from_msd, recorded_steps
from sptlab.stats.camera_posterior import fit_shared_exposure
from sptlab.stats.mixture import learn_mixture


def noisy(paths, noise, spread=0.0):
    """The paths with log-normal errors, and each track's error."""
    rng = np.random.default_rng(0)
    errors = noise * rng.lognormal(0, spread, (len(paths), 1, 1))
    return Tracks.from_stack(paths + errors * rng.normal(size=paths.shape)), errors.ravel()


def test_carry_over_is_a_filter_on_the_positions():
    weights = np.append(0.8, 0.2 * 0.5 ** np.arange(1, 30))
    covariance = covariance_from_msd(Blur(0, 0.2, 0.5).msd(np.arange(7), 1.0))
    assert covariance == pytest.approx(np.correlate(weights, weights, "full")[29:35], abs=1e-4)


def test_simulated_steps_have_the_recorded_covariance():
    blur = Blur(0.6, 0.2, 0.3)
    steps = recorded_steps(np.full(20_000, 0.3), blur, 0.25, 8, 2, np.random.default_rng(0))
    motion = covariance_from_msd(blur.msd(np.arange(5), 0.6))
    expected = 0.75 * motion / 2 / (motion[0] - motion[1]) + 0.25 * np.array([2, -1, 0, 0]) / 6
    assert np.mean(steps[:, :4] * steps[:, :1], axis=(0, 2)) == pytest.approx(expected, abs=0.008)


def test_a_learnt_mixture_finds_its_weights_and_one_row_keeps_the_prior():
    rng = np.random.default_rng(0)
    values = rng.normal(2 * (rng.random(2000) < 0.3), 1)
    likelihood, prior = np.exp(-((values[:, None] - [0, 2]) ** 2) / 2), np.array([0.5, 0.5])
    assert learn_mixture(likelihood, prior).mean(axis=0) == pytest.approx([0.7, 0.3], abs=0.03)
    alone = likelihood[0] / likelihood[0].sum()
    assert learn_mixture(likelihood[:1], prior)[0] == pytest.approx(alone, abs=1e-4)


def test_errors_that_differ_are_found_and_given_to_the_right_tracks(fbm):
    tracks, errors = noisy(fbm(150, 60, 0.5, exposure=1)[0], 0.5, spread=0.45)
    fit = fit_camera(tracks, exposure_share=1)
    assert fit.best.noise == pytest.approx(0.5, rel=0.12)
    assert fit.best.noise_spread == pytest.approx(0.45, abs=0.15)
    assert np.median(np.abs(fit.track_noise(tracks) / errors - 1)) < 0.12


def test_h_that_goes_with_size_is_not_taken_for_errors(fbm):
    fit = fit_camera(Tracks.from_stack(fbm(240, 40, [0, 1])[0]))
    assert fit.best.exposure_share == 0
    assert fit.best.noise < 0.08


def test_stuck_particles_part_the_error_from_the_exposure(fbm):
    paths = np.vstack([fbm(60, 40, 0.5, exposure=1)[0], np.zeros((30, 41, 2))])
    # An open shutter and an error of 0.41 offset each other, so the moving tracks look ideal.
    alone, beside = (fit_camera(noisy(some, 0.41)[0]) for some in (paths[:60], paths))
    assert alone.interval(alone.noise, alone.best.noise)[0] < 0.1
    # So few tracks leave both cameras possible, and the median may fall on either or between.
    before, after = (fit.weight @ (abs(fit.noise / 0.41 - 1) < 0.2) for fit in (alone, beside))
    assert after / (1 - after) > 10 * before / (1 - before)
    open_shutter = beside.weight * (beside.exposure_share == 1)
    assert np.average(beside.noise, weights=open_shutter) == pytest.approx(0.41, rel=0.12)
    assert beside.interval(beside.noise, beside.best.noise)[1] > 0.41 * 0.95


def test_if_nothing_moves_the_error_is_known_and_the_exposure_is_not():
    fit = fit_camera(noisy(np.zeros((50, 30, 2)), 0.03)[0])
    assert fit.best.noise == pytest.approx(0.03, rel=0.04)
    assert fit.interval(fit.exposure_share, fit.best.exposure_share) == (0, 1)


@pytest.mark.integration
def test_video_is_found(fbm):
    video = lfilter([0.75], [1, -0.25], fbm(200, 70, 0.5, exposure=1)[0], axis=1)[:, 10:]
    fit = fit_camera(noisy(video, 0.2)[0])
    assert fit.best.carry_over == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("motion", ["fbm", "persistent walk", "confined"])
def test_correlated_motion_is_not_taken_for_blur(fbm, motion):
    kicks = np.random.default_rng(1).normal(size=(120, 80, 2))
    fine = np.random.default_rng(2).normal(size=(120, 700, 2))  # a memory of one frame
    paths = {
        "fbm": fbm(120, 59, 0.72)[0],
        "persistent walk": lfilter([1], [1, -0.9], fine, axis=1).cumsum(axis=1)[:, 100::10],
        "confined": lfilter([1], [1, -0.8], kicks, axis=1)[:, 20:],
    }[motion]
    best = fit_camera(Tracks.from_stack(paths)).best
    assert best.carry_over == 0
    assert best.exposure_share < 0.5


def test_files_share_an_exposure_but_not_an_error(fbm):
    telling = noisy(fbm(100, 50, 0.5, exposure=1)[0], 0.05)[0]  # only an open shutter gives this
    vague = noisy(fbm(60, 50, 0.5, exposure=1, seed=1)[0], 0.7)[0]
    first, second = fit_shared_exposure([telling, vague], None, None)
    assert first.best.exposure_share == second.best.exposure_share == 1
    assert first.best.noise < 0.2
    assert second.best.noise == pytest.approx(0.7, rel=0.06)


def test_the_fit_follows_the_unit_of_length(fbm):
    paths = fbm(30, 40, 0.4, exposure=0.5, noise=0.4)[0]
    first, second = (fit_camera(Tracks.from_stack(k * paths)).best for k in (1, 1e-4))
    assert first.blur == second.blur
    assert second.noise == pytest.approx(1e-4 * first.noise, rel=1e-3)
