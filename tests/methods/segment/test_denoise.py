import numpy as np
import pytest

from sptlab.methods.segment.autoregressive_hmm import ArEmissions
from sptlab.methods.segment.denoise import denoise
from sptlab.methods.segment.hmm_states import StateHmm
from sptlab.stats.hmm import Chain
from sptlab.tracks import Tracks

POINTS = 6000


def error_left(true, noise):
    """The root mean square error after denoising, over that before."""
    tracks = Tracks.from_stack((true + np.random.default_rng(1).normal(0, noise, true.shape))[None])
    laws = ArEmissions.guess(tracks, np.ones((POINTS, 1)), np.array([1, 2, 3, 5, 8]), 300)
    denoised = denoise(tracks, tracks, StateHmm(laws, Chain.sticky(1, 1)), noise)
    return np.sqrt(np.mean((denoised - true) ** 2)) / noise


def test_a_random_walk_is_denoised_as_well_as_the_kalman_smoother_can():
    walk = np.random.default_rng(0).normal(size=(POINTS, 2)).cumsum(axis=0)
    assert error_left(walk, 1.0) == pytest.approx(5**-0.25, rel=0.02)


def test_a_smooth_path_loses_most_of_its_noise():
    phase = 0.1 * np.arange(POINTS) + np.sin(0.003 * np.arange(POINTS))
    assert error_left(np.stack([np.cos(phase), np.sin(phase)], axis=1), 0.6) < 0.25
