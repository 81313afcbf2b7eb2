import numpy as np
import pytest

from sptlab import SptlabError, Tracks
from sptlab.evaluation.classification import ClassificationEvaluator
from sptlab.evaluation.denoising import AutocorrelationEvaluator
from sptlab.evaluation.metrics import autocorrelation_errors
from sptlab.evaluation.regression import RegressionEvaluator
from sptlab.stats.autocorrelation import position_autocorrelation


def truth(name, values):
    channel = np.repeat(np.array(values)[:, None], 3, axis=1)
    return [Tracks.from_stack(np.zeros((len(values), 3, 1)), {name: channel})]


def test_regression_scores():
    prediction = {"v": np.array([1.0, 5]), "v_q05": np.array([0, 4]), "v_q95": np.array([3, 6])}
    scores = RegressionEvaluator(target="v").score(prediction, truth("v", [2, 2]))
    assert scores == pytest.approx({"mae": 2, "rmse": 5**0.5, "bias": 1, "coverage": 0.5})


def test_f1_is_the_mean_over_classes():
    expected = pytest.approx({"f1": (0.8 + 2 / 3) / 2, "accuracy": 0.75})
    labels = ClassificationEvaluator(target="label", thresholds=[])
    assert labels.score({"label": np.array([0, 0, 1, 1])}, truth("label", [0, 0, 0, 1])) == expected
    cut = ClassificationEvaluator(target="v", thresholds=[0.5])
    assert (
        cut.score({"v": np.array([0.1, 0.4, 0.6, 1])}, truth("v", [0, 0.2, 0.3, 0.9])) == expected
    )


def test_autocorrelation_is_the_direct_sum():
    path = np.random.default_rng(0).normal(size=(50, 2)).cumsum(axis=0)
    direct = sum(np.correlate(x, x, "full")[49:] for x in (path - path.mean(axis=0)).T) / 50
    assert position_autocorrelation(path[None])[0] == pytest.approx(direct)


def test_white_noise_shows_at_lag_zero_alone():
    rng = np.random.default_rng(0)
    clean = np.sin(np.arange(20_000) / 50)[None, :, None]
    noisy = clean + rng.normal(0, 0.5, clean.shape)
    zero, long = autocorrelation_errors(
        position_autocorrelation(noisy), position_autocorrelation(clean)
    )
    assert zero == pytest.approx(0.25, abs=0.02)
    assert long < 0.01


def test_recorded_tracks_of_unequal_length_score_the_autocorrelation_without_true_positions():
    rng = np.random.default_rng(0)
    clean = [np.sin(np.arange(points) / 50)[None, :, None] for points in (9000, 12000)]
    noisy = Tracks.concat(Tracks.from_stack(p + rng.normal(0, 0.3, p.shape)) for p in clean)
    path = np.concatenate([p.ravel() for p in clean])
    good, damped = (
        AutocorrelationEvaluator().score({"x_denoised": gain * path}, [noisy]) for gain in (1, 0.5)
    )
    assert list(good) == ["autocorrelation_error"]
    assert good["autocorrelation_error"] < 0.01 < 0.1 < damped["autocorrelation_error"]


def test_a_hurst_exponent_is_scored_by_the_autocorrelation_of_its_steps():
    evaluator = AutocorrelationEvaluator().for_task({"hurst": "track"}, {})
    lag = np.arange(1, 11)
    exact = ((lag + 1) ** 1.5 - 2 * lag**1.5 + (lag - 1) ** 1.5) / 2  # Brownian steps have none
    scores = evaluator.score({"hurst": np.array([0.75])}, truth("hurst", [0.5]))
    assert scores["autocorrelation_error"] == pytest.approx(np.sqrt(np.mean(exact**2)))


def test_a_missing_quantity_is_named():
    with pytest.raises(SptlabError, match="needs 'k', but the model gives v"):
        RegressionEvaluator(target="k").score({"v": np.zeros(1)}, truth("k", [1]))
