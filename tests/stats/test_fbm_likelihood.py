import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline
from scipy.linalg import toeplitz
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

from sptlab import Tracks
from sptlab.methods.hurst.baselines import likelihood_estimate, msd_estimate
from sptlab.simulate.camera import Blur, step_covariance
from sptlab.stats.fbm_likelihood import ANGLES, HURST_NODES, SHARES, FbmLikelihood, HurstBins
from sptlab.stats.intervals import quantiles
from sptlab.stats.step_likelihood import ORDER, Steps


def dense(steps, hurst, exposure, noise_share):
    """The Gaussian log-likelihood at the best scale, straight from the covariance matrix."""
    motion = step_covariance(np.arange(len(steps) + 1.0), hurst, exposure)
    noise = np.pad([2, -1], (0, len(steps) - 2)) / 6
    shape = toeplitz((1 - noise_share) * motion / 2 / (motion[0] - motion[1]) + noise_share * noise)
    scale = np.mean(steps * np.linalg.solve(shape, steps))
    return multivariate_normal(cov=scale * shape).logpdf(steps.T).sum()


def test_table_is_the_exact_likelihood(fbm):
    paths, _ = fbm(1, 30, 0.4, exposure=0.6, noise=0.3)
    table = FbmLikelihood(Steps.of(Tracks.from_stack(paths)), Blur(0.6)).peak[0, :20:4, ::5]
    steps = np.diff(paths[0], axis=0)
    exact = np.array([[dense(steps, h, 0.6, s) for h in HURST_NODES[::5]] for s in SHARES[:20:4]])
    assert table - table[0, 0] == pytest.approx(exact - exact[0, 0], abs=1e-3)


def test_posterior_matches_a_fine_grid(fbm):
    paths, _ = fbm(3, 15, [0.1, 0.9])
    estimate = likelihood_estimate(Tracks.from_stack(paths))
    grid = (np.arange(400) + 0.5) / 400
    for i, path in enumerate(paths):
        weights = softmax([dense(np.diff(path, axis=0), h, 0, 0) for h in grid])
        exact = np.interp([0.05, 0.5, 0.95], np.cumsum(weights), grid + 0.5 / 400)
        ours = [estimate[name][i] for name in ("hurst_q05", "hurst", "hurst_q95")]
        assert ours == pytest.approx(exact, abs=0.002)


@pytest.mark.parametrize(
    ("steps", "dims", "limit"), [(15, 1, 0.111), (15, 2, 0.079), (15, 3, 0.064), (100, 2, 0.030)]
)
def test_reaches_the_statistical_limit(fbm, steps, dims, limit):
    paths, truth = fbm(6000, steps, [0, 1], dims=dims)
    estimate = likelihood_estimate(Tracks.from_stack(paths))
    assert np.abs(estimate["hurst"] - truth).mean() == pytest.approx(limit, rel=0.04)
    covered = (estimate["hurst_q05"] <= truth) & (truth <= estimate["hurst_q95"])
    assert covered.mean() == pytest.approx(0.9, abs=0.015)


def test_a_jump_across_a_gap_is_not_a_step():
    table = pd.DataFrame({"track": 0, "frame": [0, 1, 2, 5, 6], "x": [0.0, 1, 3, 50, 54]})
    steps = Steps.of(Tracks.from_frame(table))
    assert steps.values[:, 0].tolist() == [1, 2, 4]
    assert steps.history.tolist() == [0, 1, 0]


def test_msd_slope_of_a_straight_line_is_ballistic():
    line = np.arange(16.0)[None, :, None]
    assert msd_estimate(Tracks.from_stack(line), lags=3)["hurst"] == pytest.approx([1])


def test_quantiles_of_a_normal_that_spans_few_bins():
    edges = np.linspace(0, 1, 21)
    result = quantiles("v", np.diff(norm(0.43, 0.03).cdf(edges))[None], edges)
    ours = [result[name][0] for name in ("v_q05", "v", "v_q95")]
    assert ours == pytest.approx(norm(0.43, 0.03).ppf([0.05, 0.5, 0.95]), abs=1e-6)


@pytest.mark.parametrize("dims", [1, 3])
def test_long_runs_and_gaps_sum_as_a_filter_run_step_by_step_would(fbm, dims):
    table = Tracks.from_stack(fbm(2, 200, 0.9, dims=dims)[0]).to_frame()
    steps = Steps.of(Tracks.from_frame(table[~table["frame"].isin([2, 9, 43, 90])]))
    ours = FbmLikelihood(steps, Blur(0.4)).scale[:, 5, ::6]
    for hurst, column in zip(HURST_NODES[::6], ours.T, strict=True):
        motion = step_covariance(np.arange(ORDER + 2.0), hurst, 0.4)
        shape = (1 - SHARES[5]) * motion / 2 / (motion[0] - motion[1])
        shape[:2] += SHARES[5] * np.array([2, -1]) / 6
        whiten = np.linalg.inv(np.linalg.cholesky(toeplitz(shape)))
        squares = [
            np.sum((whiten[n, : n + 1] @ steps.values[i - n : i + 1]) ** 2)
            for i, n in enumerate(np.minimum(steps.history, ORDER))
        ]
        assert column == pytest.approx(
            np.log(steps.total(squares) / (dims * steps.counts * steps.second_difference_var)),
            abs=1e-8,
        )


def test_the_spline_is_that_of_scipy():
    centres = (np.arange(111) + 0.5) / 111 * np.pi / 2
    theirs = CubicSpline(ANGLES, np.eye(len(ANGLES)))(centres).T
    assert HurstBins(111).spline == pytest.approx(theirs, abs=1e-8)
