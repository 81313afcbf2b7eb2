from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import sptlab
from sptlab import Tracks
from sptlab.methods.msd.motility import persistence_time


def crawling(rng, count, points, time, error):
    """Ornstein-Uhlenbeck velocities of unit variance, integrated in ten substeps a frame."""
    keep = np.exp(-0.1 / time)
    kicks = rng.normal(0, np.sqrt(1 - keep**2), (count, 10 * points, 2))
    kicks[:, 0] = rng.normal(size=(count, 2))
    paths = lfilter([0.1], [1, -keep], kicks, axis=1).cumsum(axis=1)[:, ::10]
    return Tracks.from_stack(paths + rng.normal(0, error, paths.shape))


@pytest.mark.parametrize(("count", "points", "time"), [(60, 60, 2), (60, 60, 8), (5, 800, 4)])
def test_the_persistence_time_is_free_of_localisation_error(count, points, time):
    rng = np.random.default_rng(0)
    found = [persistence_time(crawling(rng, count, points, time, 0.4)) for _ in range(40)]
    value, low, high = np.transpose(found)
    assert np.mean(value) == pytest.approx(time, rel=0.06)
    assert np.mean((low < time) & (time < high)) >= 0.8


def test_a_shared_velocity_does_not_lengthen_the_persistence_time():
    tracks = crawling(np.random.default_rng(0), 100, 80, 5, 0.2)
    biased = replace(tracks, positions=tracks.positions + tracks.frames[:, None] * [1, 0])
    np.testing.assert_allclose(persistence_time(biased), persistence_time(tracks))
    assert persistence_time(biased)[0] == pytest.approx(5, rel=0.15)


def test_brownian_and_straight_tracks_have_no_persistence_time():
    steps = np.random.default_rng(0).normal(size=(100, 50, 2))
    assert np.isnan(persistence_time(Tracks.from_stack(steps.cumsum(axis=1)))).all()
    assert np.isnan(persistence_time(Tracks.from_stack((steps + 5).cumsum(axis=1)))).all()


def test_speed_and_arrest_are_those_before_drift_is_removed():
    steps = np.random.default_rng(0).normal(0, 0.05, (40, 40, 2))
    steps[:, 10:, 0] += 5  # µm in a minute, after nine steps at rest
    result = sptlab.analyze("msd", steps.cumsum(axis=1), dt=60, unit="um", drift=True)
    assert result.summary["speed"] * 60 == pytest.approx(5 * 30 / 39, rel=0.01)
    assert result.summary["arrest_coefficient"] == pytest.approx(9 / 39)
    np.testing.assert_allclose(result.tables["tracks"]["arrest_coefficient"], 9 / 39)
