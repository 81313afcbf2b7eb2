import fbm as reference
import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from sptlab.simulate.camera import blurred_msd, step_covariance
from sptlab.training.config import build, compose

CPU = torch.device("cpu")


def data(*overrides):
    return build(compose(overrides)["data"], "data")


def autocovariance(positions, lags):
    steps = np.diff(positions, axis=1)
    return np.array([np.mean(steps[:, lag:] * steps[:, : -lag or None]) for lag in range(lags)])


@pytest.mark.parametrize("hurst", [0.05, 0.3, 0.5, 0.8, 0.98])
def test_steps_have_the_covariance_of_fractional_gaussian_noise(fbm, hurst):
    k = np.arange(15)
    exact = (abs(k + 1) ** (2 * hurst) - 2 * k ** (2 * hurst) + abs(k - 1) ** (2 * hurst)) / 2
    assert autocovariance(fbm(40_000, 15, hurst)[0], 15) == pytest.approx(exact, abs=0.02)


def test_agrees_with_the_fbm_package(fbm):
    np.random.seed(0)  # noqa: NPY002
    source = reference.FBM(15, 0.25, length=15, method="hosking")
    theirs = np.array([source.fbm() for _ in range(3000)])
    ours = fbm(20_000, 15, 0.25)[0]
    assert autocovariance(ours, 4) == pytest.approx(autocovariance(theirs, 4), abs=0.03)


@pytest.mark.parametrize("exposure", [0, 0.3, 1])
def test_blurred_brownian_motion_has_berglunds_covariance(exposure):
    expected = [1 - exposure / 3, exposure / 6, 0, 0]
    assert step_covariance(np.arange(5.0), 0.5, exposure) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("alpha", "exposure"), [(0.6, 1), (0.6, 0.4), (1.7, 0.7)])
def test_blurred_msd_is_the_average_over_the_open_shutter(alpha, exposure):
    t = (np.arange(1000) + 0.5) / 1000 * exposure
    mean = np.array([np.mean(abs(lag + t - t[:, None]) ** alpha) for lag in range(4)])
    assert blurred_msd(np.arange(4), alpha, exposure) == pytest.approx(mean - mean[0], abs=1e-4)


def test_the_embedding_is_exact_for_every_camera():
    hurst = torch.linspace(0.001, 0.999, 50, dtype=torch.float64)[:, None, None]
    exposure = torch.linspace(0, 1, 6, dtype=torch.float64)[:, None]
    for steps in (2, 15, 500):
        covariance = step_covariance(torch.arange(steps + 2.0).double(), hurst, exposure, torch)
        assert torch.fft.hfft(covariance).min() > -1e-6


def test_camera_adds_blur_and_noise(fbm):
    measured = autocovariance(fbm(20_000, 15, 0.5, exposure=1, noise=0.5)[0], 3)
    assert measured == pytest.approx([2 / 3 + 0.5, 1 / 6 - 0.25, 0], abs=0.01)


def test_step_size_does_not_tell_hurst():
    sets = [data(f"data.hurst={h}").parts(2000, i) for i, h in enumerate((0.2, 0.8))]
    paths = np.concatenate([part.positions.reshape(-1, 16, 2) for s in sets for part in s])
    size = np.log(np.mean(np.diff(paths, axis=1) ** 2, axis=(1, 2)))[:, None]
    score = cross_val_score(LogisticRegression(), size, np.repeat([0, 1], 2000)).mean()
    assert score == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("name", ["fbm", "fbm_hosking"])
def test_a_batch_depends_on_seed_rank_and_step_alone(name):
    stream = data(f"data={name}", *["data.train_size=200"] * (name == "fbm_hosking"))
    keys = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0)]
    batches = [stream.batch(*key, CPU)["positions"] for key in keys]
    assert [torch.equal(batches[0], b) for b in batches[1:]] == [False, False, False, True]


def test_fixed_sets_ignore_the_seed_and_differ_from_each_other():
    first, second = data("debug=default"), data("debug=default", "seed=5", "data=fbm_hosking")
    assert np.array_equal(first.test[0].positions, second.test[0].positions)
    assert not np.isin(first.validation[0].channels["hurst"], first.test[0].channels["hurst"]).any()


def test_hosking_steps_have_unit_variance():
    pool = data("data=fbm_hosking", "data.train_size=500", "data.hurst=0.2").pool
    assert pool["positions"].diff(dim=1).var().item() == pytest.approx(1, abs=0.05)
