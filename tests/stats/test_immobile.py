import numpy as np
import pytest

from sptlab import Tracks
from sptlab.stats.immobile import fit_immobile


def stuck(count, points, noise, seed=0):
    return np.random.default_rng(seed).normal(0, noise, (count, points, 2))


def ragged(paths, seed=0):
    """The paths, cut to geometric lengths."""
    tracks = Tracks.from_stack(paths)
    lengths = np.random.default_rng(seed).geometric(1 / 15, len(paths))
    return tracks.take_points(tracks.frames < lengths[tracks.owner])


@pytest.mark.parametrize("share", [0.05, 0.3, 0.9])
def test_the_share_and_the_error_are_found_on_tracks_of_any_length(fbm, share):
    count = round(600 * share)
    tracks = ragged(np.vstack([stuck(count, 81, 0.4), fbm(600 - count, 80, 0.5, 1, 0.4)[0]]))
    found = fit_immobile(tracks)
    assert found.share == pytest.approx(share, abs=0.03)
    assert found.noise == pytest.approx(0.4, rel=0.1)
    assert (found.mask == (np.arange(600) < count))[tracks.lengths > 10].mean() > 0.98
    assert not found.nothing_moves


@pytest.mark.parametrize("steps", [12, 100])
@pytest.mark.parametrize(("hurst", "noise"), [(0.05, 0), (0.1, 0), (0.1, 0.5), (0.5, 2), (0.5, 0)])
def test_slow_motion_is_not_immobile(fbm, hurst, noise, steps):
    found = fit_immobile(Tracks.from_stack(fbm(300, steps, hurst, noise=noise)[0]))
    assert found.share == 0


def test_a_few_stuck_particles_among_many(fbm):
    paths = np.vstack([stuck(3, 51, 0.3), fbm(200, 50, 0.5, noise=0.3)[0]])
    assert np.flatnonzero(fit_immobile(Tracks.from_stack(paths)).mask).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("count", "points"), [(1, 500), (20, 40), (500, 12)])
def test_nothing_moves(count, points):
    found = fit_immobile(Tracks.from_stack(stuck(count, points, 0.02)))
    assert found.nothing_moves
    assert found.mask.all()
    assert found.noise == pytest.approx(0.02, rel=0.06)


def test_a_plateau_well_above_a_known_error_is_motion():
    tracks = Tracks.from_stack(stuck(20, 100, 0.1))
    assert fit_immobile(tracks, noise=0.02).share == 0
    assert fit_immobile(tracks, noise=0.09).nothing_moves


def test_invariant_to_scale_and_shift(fbm):
    paths = np.vstack([stuck(20, 16, 0.5), fbm(60, 15, 0.5, noise=0.5)[0]])
    first, second = (fit_immobile(Tracks.from_stack(p)) for p in (paths, 1e-3 * paths + 7))
    assert first.probability == pytest.approx(second.probability, abs=1e-6)
