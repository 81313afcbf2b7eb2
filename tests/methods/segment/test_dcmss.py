import numpy as np
import pytest

from sptlab.methods.segment.baselines import scaling_slope
from sptlab.stats.segments import NO_STATE
from sptlab.tracks import Tracks
from sptlab.training.config import build, compose


@pytest.fixture(scope="module")
def dcmss():
    overrides = ["model=dcmss", "model.function.immobile=true", "model.function.simulated=200"]
    return build(compose(overrides)["model"], "model").function


def test_the_slope_is_1_for_a_line_and_a_half_for_diffusion():
    assert scaling_slope(np.arange(80.0)[:, None] * [1, 2]) == pytest.approx(1)
    walk = np.random.default_rng(0).normal(size=(20_000, 2)).cumsum(axis=0)
    assert scaling_slope(walk) == pytest.approx(0.5, abs=0.02)


def test_simulated_thresholds_are_near_the_published_ones(dcmss):
    assert dcmss.thresholds(20, 2) == pytest.approx([0.103, 0.333, 0.634], abs=0.07)
    assert dcmss.thresholds(100, 2) == pytest.approx([0.036, 0.265, 0.637], abs=0.07)


def test_a_particle_that_breaks_free_is_cut_where_it_does(dcmss):
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(20, 200, 2)) * (np.arange(200) >= 100)[:, None]
    tracks = Tracks.from_stack(steps.cumsum(axis=1) + rng.normal(0, 0.1, steps.shape))
    labels, moving = dcmss(tracks)["state"], tracks.frames >= 100
    assert np.mean((labels > 0) == moving) > 0.9
    assert np.bincount(labels[moving]).argmax() == 2  # free
    assert (dcmss(Tracks.from_stack(steps[:, :19]))["state"] == NO_STATE).all()
