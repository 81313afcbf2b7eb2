from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

import sptlab
from sptlab.evaluation.base import per_track
from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous.evaluator import AnomalousEvaluator, calibration_error, micro_f1
from sptlab.methods.anomalous.network import AnomalousNetwork, describe
from sptlab.methods.anomalous.simulate import LABORATORY, AnomalousData
from sptlab.nn import store

DATA = AnomalousData(
    steps=(9, 1023), dims=(1, 3), gap_share=0.5, batch_size=12, validation_size=0, test_size=2700
)
TINY = ["trainer.max_steps=2", "trainer.validations=1", "data.batch_size=8", "data.test_size=18"]


@pytest.fixture(scope="module")
def shipped():
    return store.load(AnomalousNetwork, store.shipped()["anomalous"])[0]


def posterior(network, tracks):
    return network.posterior(network.vectors(tracks))


def test_the_weights_are_under_three_megabytes():
    assert store.shipped()["anomalous"].stat().st_size < 3e6


@pytest.mark.parametrize(
    "change",
    [lambda x: 1e-9 * x, lambda x: x + 1e6, lambda x: x * [1, -1, -1], lambda x: x[:, [2, 0, 1]]],
    ids=["unit", "origin", "mirror", "order of the axes"],
)
def test_the_result_is_invariant(shipped, change):
    tracks = DATA.task(LABORATORY, 3, 20, (1,))
    changed = replace(tracks, positions=change(tracks.positions), frames=tracks.frames + 7)
    assert posterior(shipped, changed) == pytest.approx(posterior(shipped, tracks), abs=2e-3)


def test_an_axis_without_motion_is_ignored(shipped):
    tracks = DATA.task(LABORATORY, 2, 20, (2,))
    flat = replace(tracks, positions=np.insert(tracks.positions, 1, 5.0, axis=1))
    assert posterior(shipped, flat) == pytest.approx(posterior(shipped, tracks), abs=2e-3)


def test_a_training_batch_reads_as_its_tracks_do_one_by_one(shipped):
    batch = DATA.batch(0, 0, 3, torch.device("cpu"))
    with torch.inference_mode():
        together = shipped.posterior(shipped(batch))
    for positions, seen, expected in zip(batch["positions"], batch["seen"], together, strict=True):
        track = sptlab.Tracks.from_stack(positions[seen][None].numpy())
        track = replace(track, frames=np.flatnonzero(seen))
        assert posterior(shipped, track)[0] == pytest.approx(expected, abs=2e-3)


def test_a_long_track_is_thinned(shipped):
    walk = np.random.default_rng(0).normal(size=(1, 5000, 2)).cumsum(axis=1)
    whole, thinned = (sptlab.Tracks.from_stack(x) for x in (walk, walk[:, ::5]))
    assert posterior(shipped, whole) == pytest.approx(posterior(shipped, thinned), abs=1e-4)


def test_other_motion_widens_the_interval_and_leaves_the_estimate():
    sure = 1.0 * ((h.MOTION == h.Motion.FBM) & np.isclose(h.ALPHA, 0.5))
    result = describe(np.array([sure, (sure + (h.MOTION == h.Motion.DIRECTED)) / 2]))
    assert result["alpha"] == pytest.approx(0.5)
    assert result["p_other"] == pytest.approx([0, 0.5])
    assert result["alpha_q95"] - result["alpha_q05"] == pytest.approx([0.02, 1.64], abs=0.02)


def test_the_scores_of_classes():
    rng = np.random.default_rng(0)
    probability = rng.dirichlet(np.ones(5), 20_000)
    model = (rng.random((20_000, 1)) > probability.cumsum(axis=1)).sum(axis=1)
    expected = f1_score(model, probability.argmax(axis=1), average="micro")
    assert micro_f1(probability, model) == pytest.approx(expected)
    assert calibration_error(probability, model) < 0.015
    assert calibration_error(np.eye(5)[probability.argmax(axis=1)], model) == pytest.approx(
        1 - expected
    )


@pytest.mark.integration
def test_the_shipped_network_is_accurate_and_calibrated(shipped):
    prediction = describe(np.concatenate([posterior(shipped, part) for part in DATA.test]))
    scores = AnomalousEvaluator().score(prediction, DATA.test)
    errors = np.abs(prediction["alpha"] - per_track(DATA.test, "alpha"))
    assert scores["mae"] == pytest.approx(errors[per_track(DATA.test, "task") == 1].mean())
    assert scores["mae"] < 0.15
    assert scores["f1"] > 0.83
    assert 0.87 < scores["laboratory_coverage"] < 0.95


@pytest.mark.integration
def test_a_run_trains_and_its_weights_analyse(no_figures):
    small = ["data.steps=[9,40]", "data.dims=2", "data.validation_size=9"]
    run = sptlab.train("anomalous", *TINY, *small, "out=run")
    assert {"mae", "f1_2d", "val/mae"} <= set(run.metrics)
    rng = np.random.default_rng(0)
    tracks = sptlab.read([rng.normal(size=(n, 2)).cumsum(axis=0) for n in (30, 200)])
    table = sptlab.anomalous(tracks, weights="run").tables["tracks"]
    assert list(table["skipped"]) == ["", "of a length that the network has not learnt"]


@pytest.mark.integration
def test_it_trains_on_a_file_that_has_alpha(no_figures):
    table = DATA.task(1, 2, 20, (3,)).to_frame(channels=True)
    table[["track", "frame", "x", "y", "alpha"]].to_csv("own.csv", index=False)
    run = sptlab.train("anomalous", "data=recorded", "data.path=own.csv", *TINY)
    assert 0 < run.metrics["mae"] < 1
