import numpy as np
import pytest

import sptlab
from sptlab.cli import main
from sptlab.methods.fingerprint.model import Fingerprint
from sptlab.training.config import build, compose

SMALL = ("data.test_size=200", "data.validation_size=60", "data.folds=2")


def data(name, *overrides):
    return build(compose([f"data={name}", *overrides])["data"], "data")


def test_folds_are_stratified_and_apart():
    variants = data("variants_alpha", "data.test_size=150", "data.validation_size=30")
    ends = [set(part.positions[39::40, 0]) for part in [*variants.test, *variants.validation]]
    assert len(set.union(*ends)) == 180
    for k, part in enumerate(variants.test):
        assert np.bincount(part.channels["label"][::40].astype(int)).tolist() == [10, 10, 10]
        assert set(variants.fold(k).training.positions[39::40, 0]) == set.union(*ends[:5]) - ends[k]


def test_variants_differ_in_persistence_but_not_in_step_length():
    paths = data("variants_alpha", "data.test_size=3000").pool.positions.reshape(1000, 3, 40, 2)
    steps = np.diff(paths, axis=2)
    power = np.mean(steps**2, axis=(0, 2, 3))
    assert power == pytest.approx(2 * 0.1 * np.mean([0.006, 0.025, 0.1, 0.4]), rel=0.08)
    correlation = np.mean(steps[:, :, 1:] * steps[:, :, :-1], axis=(0, 2, 3)) / power
    assert correlation == pytest.approx(0.97 * (2 ** np.array([-0.5, 0, 0.5]) - 1), abs=0.02)


def test_the_four_modes_have_their_displacements():
    settings = [
        "alpha=0.5",
        "activity=4",
        "boundedness=4",
        "localization_error=0",
        "test_size=1600",
    ]
    modes = data("stress", *(f"data.{setting}" for setting in settings))
    ends = modes.pool.positions.reshape(400, 4, 100, 2)[:, :, -1]
    relative = np.mean(np.sum(ends**2, axis=2), axis=0) / (4 * 9 * 99 / 30)
    assert relative == pytest.approx([99**-0.5, 1 / 16, 5, 1], rel=0.15)


@pytest.mark.integration
def test_the_papers_experiment_is_saved_and_scored_again():
    run = sptlab.train("paper/fingerprint", *SMALL, "out=run")
    scores = [run.metrics[f"{name}f1"] for name in ("", "val/", "top4/", "no_hmm/", "boosting/")]
    assert min(scores) > 0.93 and "f1_sd" in run.metrics
    assert {"pca", "projection", "ranking"} < {path.stem for path in run.path.glob("figures/*")}
    assert len(Fingerprint.load(run.path / "baselines/top4").header.used) == 4
    assert "T0" not in Fingerprint.load(run.path / "baselines/no_hmm").header.used
    assert sptlab.evaluate(run).metrics == run.metrics

    assert main(["simulate", "data=variants_speed", "tracks=100", "out=new.csv"]) == 0
    result = sptlab.analyze("fingerprint", "new.csv", weights="run", dt=0.1, unit="um")
    tracks = result.tables["tracks"]
    assert np.mean(tracks["predicted"] == tracks["label"].map({"0": "slow", "1": "fast"})) > 0.93


def test_no_model_is_scored_on_what_it_learnt(no_figures):
    """Trees learn their training tracks by heart, so equal variants would show a leak."""
    same = "data.variants.fast.occupancy=[0.5,0.45,0.05,0]"
    model = ("model=fingerprint_boosting", "baselines.paper=null")
    run = sptlab.train("fingerprint", *SMALL, same, *model)
    assert run.metrics["f1"] < 0.62
    assert sptlab.evaluate(run, "data.folds=3").metrics["f1"] < 0.62


@pytest.mark.parametrize("network", ["bilstm", "cnn"])
@pytest.mark.integration
def test_networks_learn_from_raw_tracks(network, no_figures):
    short = ("trainer.max_steps=40", "trainer.validations=1", "data.batch_size=32")
    run = sptlab.train("fingerprint", *SMALL, *short, f"model={network}", "baselines.paper=null")
    assert run.metrics["f1"] > 0.9 and run.metrics["val/f1"] > 0.9
    assert sptlab.evaluate(run).metrics == run.metrics


def test_a_users_labelled_tracks(no_figures):
    assert main(["simulate", "data=variants_speed", "tracks=200", "out=own.csv"]) == 0
    run = sptlab.train("fingerprint", "data=labelled", "data.path=own.csv", "data.read.dt=0.1")
    assert run.metrics["f1"] > 0.9 and Fingerprint.load(run.path).header.acquisition.dt == 0.1
    with pytest.raises(sptlab.SptlabError, match="one label each"):
        sptlab.train("fingerprint", "data=fbm")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "target"), [("variants_speed", 0.957), ("variants_alpha", 0.92)])
def test_targets(name, target):
    assert sptlab.train("fingerprint", f"data={name}").metrics["f1"] >= target
