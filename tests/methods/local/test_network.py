"""What holds for any weights: these are random."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import norm, special_ortho_group

from sptlab.methods.local import reading, rows
from sptlab.methods.local.network import LocalNetwork
from sptlab.methods.local.reading import read, windows
from sptlab.methods.local.simulate import LONG_LAG
from sptlab.tracks import Tracks


def random_network(context=True):
    torch.manual_seed(0)
    widths = {"filters": 4, "frame_width": 8, "cell_width": 12, "layers": 2}
    network = LocalNetwork(**widths, encoder=[1, 4], decoder=[4], context=context)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.15)
    return network


def ragged(count=12, points=90, dims=2, seed=0):
    rng = np.random.default_rng(seed)
    tracks = Tracks.from_stack(rng.normal(size=(count, points, dims)).cumsum(1))
    ends = rng.integers(points // 5, points, count)[tracks.owner]
    return tracks.take_points((tracks.frames < ends) & (rng.random(count * points) < 0.9))


@pytest.mark.parametrize("dims", [2, 3])
def test_shifting_turning_and_scaling_changes_only_K(dims):
    network, tracks = random_network(), ragged(dims=dims)
    turn = special_ortho_group.rvs(dims, random_state=0)
    moved = replace(
        tracks, positions=1e-3 * tracks.positions @ turn + 50, frames=tracks.frames + 10**9
    )
    one, other = read(network, tracks), read(network, moved)
    assert other.alpha == pytest.approx(one.alpha, abs=2e-3)
    assert other.change == pytest.approx(one.change, abs=1e-4)
    assert other.log_K == pytest.approx(one.log_K + np.log(1e-6), abs=2e-3)


def test_the_order_of_the_tracks_does_not_matter(monkeypatch):
    monkeypatch.setattr(reading, "GROUP_ROWS", 1)
    network, tracks = random_network(), ragged(30)
    one, other = read(network, tracks), read(network, tracks[::-1])
    back = np.argsort(-tracks.owner, kind="stable")
    assert other.log_K == pytest.approx(one.log_K[back], abs=1e-5)


@pytest.mark.parametrize("context", [False, True])
def test_tracks_in_one_row_meet_only_in_the_context(context):
    network, tracks = random_network(context), ragged()
    first = tracks.owner == 0
    steps = np.diff(tracks.positions, axis=0, prepend=0)
    steps[~first] *= np.random.default_rng(1).choice([-1, 1], ((~first).sum(), 1))  # same sizes
    other = replace(tracks, positions=steps.cumsum(0))
    one, two = (read(network, t, neighbours=False).log_K[first] for t in (tracks, other))
    assert (np.abs(one - two).max() > 1e-4) == context


def test_every_point_of_a_long_track_has_one_window():
    tracks = ragged(4, 3000)
    pieces, owned = windows(tracks)
    points = np.concatenate(
        [np.arange(*ends) for ends in zip(owned.start, owned.stop, strict=True)]
    )
    assert np.array_equal(np.sort(points), np.arange(len(tracks.frames)))
    assert pieces.slots(tracks.frames).max() <= rows.ROW
    assert (pieces.start <= owned.start).all() and (owned.stop <= pieces.stop).all()


@pytest.mark.parametrize("rate", [-2.0, 0.0, 3.0, 7.0])
def test_K_per_second_has_the_interval_of_correlated_errors(rate):
    covariance = np.array([[0.01, -0.012], [-0.012, 0.04]])  # of α and ln K

    def quantiles(of_alpha, of_K):
        weights = np.array([of_alpha, of_K])
        deviation = np.sqrt(weights @ covariance @ weights)
        return norm.ppf([[0.05, 0.5, 0.95]], weights @ [0.8, -1.0], deviation)

    given = quantiles(1, 0), quantiles(0, 1), quantiles(LONG_LAG, 1)
    assert reading._per_time_unit(*given, np.array([[rate]])) == pytest.approx(quantiles(rate, 1))
