import numpy as np
import pytest
from scipy import stats
from scipy.stats import ortho_group

from sptlab import Tracks
from sptlab.methods.hurst.distribution import Density, moments
from sptlab.stats.shape import anisotropy, principal_axes


def test_anisotropy_is_the_eigenvalue_formula(fbm):
    paths, _ = fbm(5, 15, 0.5)
    tracks = Tracks.from_stack(paths + 1e6)
    small, large = np.array([np.linalg.eigvalsh(np.cov(path.T)) for path in paths]).T
    expected = ((large - small) / (large + small)) ** 2
    assert anisotropy(tracks, tracks.offsets[:-1], 15) == pytest.approx(expected, rel=1e-6)


def test_anisotropy_in_3d_runs_from_a_ball_to_a_line():
    ball, line = np.vstack([np.eye(3), -np.eye(3)]), np.outer(np.arange(6), [1, 2, 3])
    tracks = Tracks.from_stack(np.stack([ball, line]))
    assert anisotropy(tracks, tracks.offsets[:-1], 5) == pytest.approx([0, 1])


def test_principal_axes_undo_a_rotation():
    cloud = np.random.default_rng(0).normal(size=(1, 20_000, 3)) * [1, 3, 2]
    axes, variances = principal_axes(Tracks.from_stack(cloud @ ortho_group.rvs(3, random_state=0)))
    assert variances[0] == pytest.approx([9, 4, 1], rel=0.03)
    assert axes.var(axis=1) == pytest.approx(variances[0])


def test_moments_agree_with_scipy():
    samples = np.random.default_rng(0).beta(2, 5, (2, 500))
    expected = [
        samples.mean(1),
        samples.var(1),
        stats.skew(samples, 1),
        stats.kurtosis(samples, 1) + 3,
    ]
    assert (
        pytest.approx(np.array(expected)) == moments(samples.ravel(), np.repeat([0, 1], 500), 2).T
    )


def test_modes_are_found_and_not_invented():
    rng = np.random.default_rng(0)
    two = np.concatenate([rng.normal(0.25, 0.07, 2000), rng.normal(0.6, 0.07, 1000)])
    assert Density.of(two, 3000).modes == pytest.approx([0.25, 0.6], abs=0.02)
    assert all(len(Density.of(rng.normal(0.5, 0.1, 60), 60).modes) == 1 for _ in range(30))
