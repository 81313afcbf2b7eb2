from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

from sptlab.stats.rolling import majority, rolling_sigma, unroll, votes, window_starts
from sptlab.stats.segments import NO_STATE, Switches, sample, segments
from sptlab.tracks import Tracks

# Two tracks; the first misses frame 4.
TRACKS = replace(
    Tracks.from_stack(np.arange(12.0).reshape(2, 6, 1)),
    frames=np.array([0, 1, 2, 3, 5, 6, 0, 1, 2, 3, 4, 5]),
)
LABELS = np.array([0, 0, 1, 1, 0, 0, 0, NO_STATE, 0, 1, 1, 1])


def test_segments_end_with_a_label_or_a_track():
    stays, points = segments(TRACKS, LABELS)
    assert stays.lengths.tolist() == [2, 2, 2, 1, 1, 3]
    assert stays.ids.tolist() == [0, 0, 0, 1, 1, 1]
    assert np.array_equal(stays.positions[:, 0], points) and 7 not in points


def test_switches_are_never_counted_across_a_gap_or_between_tracks():
    assert Switches.of(TRACKS, LABELS, 2).counts.tolist() == [[2, 2, 1], [0, 3, 0]]


def test_dwell_is_time_over_exits_with_jeffreys_interval():
    dwell = Switches(np.array([[990.0, 10, 0], [0, 500, 0]])).dwell()
    assert dwell[0] == pytest.approx([100, *(2000 / chi2.ppf([0.95, 0.05], 21))])
    assert dwell[1] == pytest.approx([np.nan, 1000 / chi2.ppf(0.95, 1), np.nan], nan_ok=True)


def test_a_sample_holds_only_real_steps():
    tracks = Tracks.from_stack(np.arange(100_000.0).reshape(2, -1, 1))
    part = sample(tracks, 25_000)
    assert 25_000 <= len(part.frames) < 35_000
    assert (np.diff(part.positions[:, 0])[part.run_length[1:] > 0] == 1).all()


def test_windows_avoid_gaps_and_vote():
    starts = window_starts(TRACKS, 3)
    assert starts.tolist() == [0, 1, 6, 7, 8, 9]
    shares = votes(12, starts, 3, np.array([0, 0, 0, 1, 1, NO_STATE]), 2)
    assert shares[8] == pytest.approx([1 / 3, 2 / 3])
    assert majority(shares).tolist() == [0, 0, 0, 0, -1, -1, 0, 0, 1, 1, 1, -1]


def test_unrolling_inverts_the_rolling_window():
    starts = window_starts(TRACKS, 3)
    parts = [(s, TRACKS.positions[s[:, None] + np.arange(3)]) for s in (starts[:3], starts[3:])]
    expected = np.where(np.isin(np.arange(12), [4, 5]), np.nan, np.arange(12.0))
    np.testing.assert_array_equal(unroll((12, 1), parts)[:, 0], expected)


def test_rolling_sigma_stays_within_a_track():
    residual = np.repeat([[2.0], [-5.0]], 6, axis=0)
    residual[4] = np.nan
    np.testing.assert_allclose(rolling_sigma(TRACKS, residual, 4), np.abs(residual[:, 0]))
