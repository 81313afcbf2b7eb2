import numpy as np
import pytest

from sptlab.methods.calibrate.evaluator import CalibrationEvaluator, relative_mae_by_value
from sptlab.tracks import Tracks


def truth(**values):
    channels = {name: np.repeat(np.array(v, float)[:, None], 2, 1) for name, v in values.items()}
    return [Tracks.from_stack(np.zeros((len(channels["k"]), 2, 1)), channels)]


def test_mae_is_the_mean_of_each_parameters_error_on_its_own_scale():
    evaluator = CalibrationEvaluator(
        errors={"k": "ln", "period": "log10", "turn": 20}, parameters={}
    )
    prediction = {"k": [np.e, 4], "period": [1, 1000], "turn": [-5, 20]}
    prediction |= {"k_q05": [2, 3], "k_q95": [3, 5]}
    scores = evaluator.score(
        {name: np.array(v, float) for name, v in prediction.items()},
        truth(k=[1, 4], period=[10, 10], turn=[5, -10]),
    )
    assert (scores["mae_k"], scores["mae_period"], scores["mae_turn"]) == pytest.approx(
        (0.5, 1.5, 1)
    )
    assert (scores["mae"], scores["coverage"]) == pytest.approx((1, 0.5))
    assert scores["relative_mae_k"] == pytest.approx((np.e - 1) / 2)


def test_a_method_that_fails_is_scored_on_the_rest_and_says_so():
    evaluator = CalibrationEvaluator(errors={"k": 1.0}, parameters={})
    scores = evaluator.score({"k": np.array([np.nan, 2, 5, np.nan])}, truth(k=[1, 1, 2, 2]))
    assert (scores["mae"], scores["answered"]) == (2, 0.5)


def test_relative_error_by_value():
    true = np.geomspace(1, 100, 1000)
    value, error = relative_mae_by_value(true * np.where(true < 10, 1.5, 0.9), true, bins=4)
    assert error == pytest.approx([0.5, 0.5, 0.1, 0.1])
    assert value[1] < 10 < value[2]
