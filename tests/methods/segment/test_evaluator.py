import numpy as np
import pytest
from sklearn.metrics import f1_score

from sptlab.methods.segment.evaluator import SegmentationEvaluator, best_split
from sptlab.tracks import Tracks

TRUE = np.array([[1] * 4 + [3] * 6, [1] * 7 + [2] * 3])
TRUTH = [Tracks.from_stack(np.zeros((2, 10, 1)), {"label": TRUE})]


def score(states):
    return SegmentationEvaluator().score({"state": np.ravel(states)}, TRUTH)


def test_the_numbering_of_states_does_not_count():
    perfect = {"f1": 1, "accuracy": 1, "states": 3, "changepoint_rmse": 0}
    assert score(TRUE) == score((TRUE + 1) % 3) == perfect


def test_scores_by_hand():
    scores = score([[0] * 6 + [2] * 4, [0] * 7 + [1] * 3])
    assert scores["f1"] == pytest.approx((22 / 24 + 1 + 8 / 10) / 3)
    assert scores["changepoint_rmse"] == pytest.approx(np.sqrt(4 / 2))


def test_missing_spare_and_absent_states_count_against_it():
    assert score(np.where(TRUE == 2, -1, TRUE))["f1"] == pytest.approx(2 / 3)
    assert score(0 * TRUE)["f1"] == pytest.approx(22 / 31 / 3)
    assert score([[1] * 4 + [3] * 4 + [4] * 2, TRUE[1]])["f1"] == pytest.approx((2 + 8 / 10) / 3)


def test_the_best_split_against_a_plain_search():
    second = np.random.default_rng(0).random(60) < np.where(np.arange(60) < 25, 0.25, 0.8)
    each = [f1_score(np.arange(60) >= at, second, average="macro") for at in range(1, 60)]
    assert best_split(~second, second) == np.argmax(each) + 1
