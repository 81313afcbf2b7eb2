"""Data sets, models and evaluators in combination, and the scores that must follow from them."""

import json
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sptlab
from sptlab import SptlabError
from sptlab.training.config import build, compose, options_of
from sptlab.training.estimators import predict
from sptlab.training.run import fit_context
from sptlab.training.task import assemble

pytestmark = pytest.mark.usefixtures("no_figures")
SHORT = ("trainer.max_steps=2", "trainer.validations=1", "trainer.enable_progress_bar=false")
SIZES = ("data.batch_size=4", "data.validation_size=0", "data.test_size=40")

# One data set for each kind of truth
DATA = {
    "fbm_camera": (*SIZES, "data.steps=24"),
    "gel": (*SIZES, "data.steps=24"),
    "transition": (*SIZES, "data.steps=40"),
    "harmonic": (*SIZES, "data.samples=200"),
    "slow_fast": (*SIZES, "data.frames=300", "data.train_size=300"),
    "variants_speed": (*SIZES, "data.scored_folds=1"),
    "recorded": ("data.batch_size=4",),
}
# model -> the experiment that it belongs to, and the simulation that it must work with
MODELS = {
    "hurst": ("hurst", "fbm_camera"),
    "msd_fit": ("hurst", "gel"),
    "moving_average": ("hurst", "fbm_camera"),
    "changepoint": ("changepoint", "transition"),
    "calibrate": ("calibrate_harmonic", "harmonic"),
    "variance": ("calibrate_harmonic", "harmonic"),
    "segment": ("segment", "slow_fast"),
    "kmeans_msd": ("segment", "slow_fast"),
    "fingerprint": ("fingerprint", "variants_speed"),
    "cnn": ("fingerprint", "variants_speed"),
}


@cache
def evaluators():
    """Every packaged evaluator's config."""
    chosen = ("experiment=calibrate_harmonic",)
    return {n: compose([*chosen, f"evaluator={n}"])["evaluator"] for n in options_of("evaluator")}


@pytest.fixture(scope="module")
def recording(walks, tmp_path_factory):
    """Tracks of unequal length, with the truth that each of the four analyses writes."""
    lengths = 200 + 7 * np.arange(14)
    fast = np.concatenate([np.arange(length) > length // 2 for length in lengths])
    table = walks(lengths, np.where(fast, 0.4, 0.1), dims=1)
    label = np.where(table["track"] % 2, "bound", "free")
    truth = {"hurst": 0.5, "anomalous": 1 - fast, "k": 1 + table["track"], "label": label}
    path = tmp_path_factory.mktemp("recording") / "tracks.csv"
    table.assign(**truth, state=np.where(fast, "fast", "slow")).to_csv(path, index=False)
    return path


@pytest.mark.integration
@pytest.mark.parametrize("model", MODELS)
def test_every_combination_works_or_is_refused_in_one_sentence(model, recording, tmp_path):
    experiment, simulation = MODELS[model]
    working = set()
    for name, sizes in DATA.items():
        path = [f"data.path={recording}"] * (name == "recorded")
        choices = [f"experiment={experiment}", f"model={model}", f"data={name}"]
        config = compose([*choices, *sizes, *path, *SHORT]) | {"baselines": {}}
        data, fitted = build(config["data"], "data"), None
        for evaluator, node in evaluators().items():
            try:
                task = assemble(config | {"evaluator": deepcopy(node)}, data=data)
            except SptlabError as refusal:
                assert "\n" not in str(refusal) and "Error" not in str(refusal), (name, evaluator)
                continue
            if fitted is None:
                fitted = task.estimators["model"]
                fitted.fit(task.data, task.evaluator, fit_context(config, tmp_path / name, task))
            prediction = predict(fitted, task.data.test)
            scores = task.evaluator.score(prediction, task.data.test)
            assert np.isfinite(next(iter(scores.values()))), (name, evaluator)
            task.evaluator.plots({"model": prediction}, task.data.test)
            working.add(name)
    assert {simulation, "recorded"} <= working


@pytest.mark.integration
@pytest.mark.parametrize(
    ("experiment", "score"),
    [
        ("hurst", "mae"),
        ("changepoint", "accuracy"),
        ("calibrate_harmonic", "mae"),
        ("segment", "f1"),
        ("fingerprint", "f1"),
    ],
)
def test_an_experiment_takes_recorded_tracks_with_no_other_override(experiment, score, recording):
    run = sptlab.train(experiment, "data=recorded", f"data.path={recording}", *SHORT)
    assert np.isfinite([run.metrics[score], run.metrics[f"val/{score}"]]).all()
    assert sptlab.evaluate(run).metrics == pytest.approx(run.metrics, nan_ok=True)
    if experiment == "segment":
        assert run.metrics["f1"] > 0.9
        pd.read_csv(recording).drop(columns=["state", "label"]).to_csv("bare.csv", index=False)
        bare = sptlab.train(experiment, "data=recorded", "data.path=bare.csv", *SHORT).metrics
        assert "f1" not in bare and bare["states"] == 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("experiment=hurst data=harmonic", "learns 'hurst', which this data set lacks"),
        ("experiment=hurst evaluator=changepoint", "needs the true 'anomalous'"),
        ("experiment=hurst evaluator=segmentation", "the evaluator needs 'state'"),
        ("experiment=fingerprint evaluator=mae", "is a class"),
        ("experiment=calibrate_harmonic evaluator=f1", "evaluator.thresholds"),
        ("model=calibrate", "model.network.trap is taken from data.trap"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_folder(overrides, message):
    with pytest.raises(SptlabError, match=message):
        sptlab.train(*overrides.split(), "out=run")
    assert not Path("run").exists()


@pytest.mark.integration
def test_an_evaluation_gives_the_baselines_what_training_would_with_its_override():
    small = (*SHORT, *SIZES, "data.samples=400")
    other = ("data.trap.dt=0.1", "data.trap.temperature=350")
    run = sptlab.train("calibrate_harmonic", *small)
    scored, trained = (
        sptlab.evaluate(run, *other),
        sptlab.train("calibrate_harmonic", *small, *other),
    )
    for name in ("autocorrelation/mae", "variance/mae"):
        assert scored.metrics[name] == trained.metrics[name] != run.metrics[name]


@pytest.mark.integration
@pytest.mark.parametrize("model", ["fingerprint", "cnn"])
def test_classes_are_matched_by_name_and_never_cut(walks, model):
    label = np.repeat(np.arange(90) % 3, 30)
    table = walks([30] * 90, 0.02 * 6.0**label).assign(label=np.array(list("abc"))[label])
    files = {"all": table, "two": table[label > 0], "new": table.replace("c", "d")}
    files["slower"] = table.assign(**{"t (s)": 2 * table["t (s)"]})
    for name, rows in files.items():
        rows.to_csv(f"{name}.csv", index=False)
    choices = (f"model={model}", "baselines.paper=null", "data=recorded", "data.path=all.csv")
    run = sptlab.train(
        "fingerprint", *choices, *SHORT, "trainer.max_steps=60", "data.batch_size=32"
    )
    every = sptlab.evaluate(run, "data.test_share=1").metrics
    two = sptlab.evaluate(run, "data.path=two.csv", "data.test_share=1").metrics
    assert two["accuracy"] == pytest.approx((every["recall_1"] + every["recall_2"]) / 2)
    assert two["accuracy"] > 0.8
    with pytest.raises(SptlabError, match="the class 'd'"):
        sptlab.evaluate(run, "data.path=new.csv")
    cut = ("evaluator=classification", "evaluator.target=label", "evaluator.thresholds=[0.4,0.6]")
    mixed = table.assign(label=np.array(list("acb"))[label])  # b and c, which the cut would merge
    mixed.to_csv("mixed.csv", index=False)
    assert (
        sptlab.evaluate(run, *cut, "data.path=mixed.csv", "data.test_share=1").metrics["f1"] < 0.5
    )
    if model == "fingerprint":
        with pytest.raises(SptlabError, match=r"0\.2 s per frame"):
            sptlab.evaluate(run, "data.path=slower.csv")
        record = json.loads((run.path / "run.json").read_text())
        del record["classes"]  # as the first release stored it
        (run.path / "run.json").write_text(json.dumps(record))
        assert sptlab.evaluate(run, "data.path=two.csv", "data.test_share=1").metrics == two


def test_several_evaluators_and_a_baseline_named_as_a_variant_keep_all_their_scores():
    choices = ("evaluator=[rmse,f1,autocorrelation,regression]", "+model@baselines.tandem=msd_fit")
    metrics = sptlab.train("hurst", *choices, *SHORT, *SIZES, "baselines.likelihood=null").metrics
    assert {"rmse", "f1", "autocorrelation_error", "mae", "msd_fit/f1"} < metrics.keys()
    assert metrics["regression_rmse"] == metrics["rmse"]
    assert metrics["tandem/mae"] == metrics["msd_fit/mae"] != metrics["model_tandem/mae"]


def test_an_estimate_with_a_spare_axis_is_refused_before_training(lab):
    lab({"column.py": "def guess(tracks):\n    return {'hurst': tracks.lengths[:, None] / 32}\n"})
    with pytest.raises(SptlabError, match=r"shape \(N, 1\)"):
        sptlab.train("model=likelihood", "model.function._target_=column.guess", "out=run")
    assert not Path("run").exists()


STATE_MODEL = """
import numpy as np

class Halves:
    estimates = {"state": "point"}

    def __init__(self, classes):
        self.classes = classes

    def fit(self, data, *_):
        if self.classes:  # it learns from the same numbers that it is scored by
            assert set(data.batch(0, 0, 0, "cpu")["state"].unique().tolist()) == {0, 2}
            assert set(data.training.channels["state"]) == {0, 2}

    def load(self, _): ...

    def predict(self, tracks):
        return {"state": np.where(tracks.frames < 10, 2, 0)}
"""


@pytest.mark.parametrize(
    ("classes", "states", "f1"),
    [
        ("{}", ["a", "b"], 1),  # found unaided, so any numbering is right
        ("{state: [slow, medium, fast]}", ["fast", "slow"], 1),
        ("{state: [slow, medium, fast]}", [2, 0], 1),
        ("{state: [slow, medium, fast]}", ["slow", "fast"], 0),
    ],
)
def test_states_are_scored_by_what_their_numbers_mean(lab, walks, classes, states, f1):
    config = f"_target_: halves.Halves\nclasses: {classes}"
    lab({"halves.py": STATE_MODEL, "model/halves.yaml": config})
    table = walks([20] * 10)
    table.assign(state=np.where(table["frame"] < 10, *states)).to_csv("a.csv", index=False)
    run = sptlab.train("model=halves", "data=recorded", "data.path=a.csv", "evaluator=f1")
    assert run.metrics["f1"] == sptlab.evaluate(run).metrics["f1"] == f1


def test_an_estimate_of_nan_is_in_no_class(lab):
    lab({"lost.py": "def guess(tracks):\n    return {'hurst': tracks.lengths * float('nan')}\n"})
    choices = ("model.function._target_=lost.guess", "evaluator=f1", *SIZES)
    metrics = sptlab.train("model=likelihood", *choices).metrics
    assert metrics["f1"] == metrics["accuracy"] == 0


@pytest.mark.integration
def test_an_analysis_refuses_a_network_whose_h_is_all_out_of_range(lab, walks):
    module = """
import pytorch_lightning as pl, torch

class High(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.level = torch.nn.Parameter(torch.tensor(2.0))

    def forward(self, batch):
        return self.level + batch["positions"].std((1, 2))

    def training_step(self, batch, index):
        return self(batch).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)
"""
    lab({"high.py": module, "model/high.yaml": "_target_: high.High"})
    run = sptlab.train("model=high", *SHORT, *SIZES)
    with pytest.raises(SptlabError, match="no H between 0 and 1"):
        sptlab.analyze("hurst", walks([40] * 5), weights=run.path, exposure=0, localization_error=0)
