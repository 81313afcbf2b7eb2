import numpy as np
import pytest
from scipy.special import gamma

from sptlab.simulate.batch import generator
from sptlab.training.config import build, compose


def gel(count, **changes):
    config = compose(["data=gel"])["data"] | {"hurst": 0.25, "step_size": 1} | changes
    batch = build(config, "data").sample(count, generator(5))
    return batch["positions"].numpy(), batch["label"].numpy()


def test_jumps_follow_the_renewal_law_of_heavy_tailed_waits():
    _, hopping = gel(2000, steps=1000, dims=1, tail=0.5, shortest_wait=10, hop_frames=1)
    expected = (1000 / 10) ** 0.5 / (gamma(0.5) * gamma(1.5)) - 1 + 0.9 / np.pi  # to second order
    assert hopping.sum(axis=1).mean() == pytest.approx(expected, rel=0.06)


def test_the_msd_is_that_of_the_fbm_plus_the_hops():
    paths, hopping = gel(4000, steps=200, shortest_wait=5, hop_frames=4, hop_size=2)
    hops = hopping.cumsum(axis=1).mean(axis=0) / 4
    for lag in (3, 30, 200):
        assert np.mean(paths[:, lag] ** 2) == pytest.approx(lag**0.5 + 4 * hops[lag], rel=0.05)
