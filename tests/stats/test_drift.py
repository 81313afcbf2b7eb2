from dataclasses import replace

import numpy as np
import pytest

from sptlab import Tracks
from sptlab.stats.drift import Drift


@pytest.mark.parametrize("seed", range(3))
def test_a_few_fast_and_slow_tracks_in_each_frame_show_no_wandering(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([0.05, 0.3], (10_000, 1, 1))
    tracks = Tracks.from_stack((size * rng.normal(size=(10_000, 4, 2))).cumsum(axis=1))
    sparse = replace(tracks, frames=tracks.frames + rng.integers(0, 15_000, 10_000)[tracks.owner])
    assert Drift.of(sparse).wandering_scale() is None
