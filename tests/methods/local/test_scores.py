import numpy as np
import pytest

from sptlab.methods.local.scores import challenge_scores, ensemble_distances
from sptlab.methods.local.segments import change_intervals, find_changes


def labels(*segments):
    """Each segment is its number of points, α, K and state."""
    sizes, *values = np.array(segments).T
    columns = dict(zip(("alpha", "K", "state"), values, strict=True))
    columns["segment"] = np.arange(len(sizes))
    return {name: np.repeat(column, sizes.astype(int)) for name, column in columns.items()}


def test_scores_of_a_case_worked_by_hand():
    # One change found 3 frames late, one found 10 late, and a track that rightly has none.
    true = labels((20, 1, 1, 2), (30, 0, 0, 0), (20, 1, 1, 2), (30, 0.5, 1, 1), (50, 1, 1, 2))
    found = labels((23, 1.5, 1, 2), (27, 0, 0, 0), (30, 1, 1, 2), (20, 0.5, 1, 2), (50, 1, 3, 2))
    scores = challenge_scores(found, true, np.array([0, 50, 100, 150]))
    expected = {"jaccard": 0.5, "rmse": 3, "mae_alpha": 0.1, "f1_state": 0.8}
    assert scores == pytest.approx(expected | {"msle_K": np.log(2) ** 2 / 5})


def test_shifting_alpha_gives_the_shift_as_distance():
    true = np.array([[1.0, 0.01, 0.5, 0.001, 1.0]])
    distances = ensemble_distances(true + np.array([0.2, 0, 0, 0, 0]), true)
    assert distances == pytest.approx({"w1_alpha": 0.2, "w1_K": 0}, abs=1e-5)


def test_changes_are_found_where_the_probability_gathers():
    probability = np.zeros(200)
    probability[[10, 13]] = 0.9  # two sharp ones, close together
    probability[48:55] = 0.13  # a vague one
    probability[80] = 0.2  # an unlikely one
    probability[[100, 199]] = 1  # a track's first and last points
    tracks = np.array([0, 100, 200])
    changes = find_changes(probability, tracks, 0.4, 0.01)
    assert changes.tolist() == [10, 13, 51]
    mass, early, late = change_intervals(probability, np.union1d(tracks, changes), tracks)
    assert mass == pytest.approx([np.nan, 0.9, 0.9, 0.91, np.nan], nan_ok=True)
    assert (early.tolist(), late.tolist()) == ([0, 10, 13, 48, 100], [0, 10, 13, 54, 100])
