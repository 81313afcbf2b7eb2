import json
import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file

import sptlab
from sptlab import SptlabError
from sptlab.training.module import TrainingModule
from sptlab.training.optimizer import Optimizer

QUICK = ("debug=default", "baselines.likelihood=null")


def same_weights(first, second):
    a, b = (load_file(Path(folder) / "model.safetensors") for folder in (first, second))
    return all(torch.equal(a[name], b[name]) for name in a)


def status(folder):
    return json.loads((Path(folder) / "run.json").read_text())["status"]


def test_run_folder(hurst_run):
    path, metrics = hurst_run.path, hurst_run.metrics
    names = "config.yaml metrics.json run.json model.safetensors checkpoints figures report.html"
    assert {*names.split(), "curves.csv"} == {item.name for item in path.iterdir()}
    assert json.loads((path / "metrics.json").read_text()) == metrics
    assert {"rmse", "coverage", "tandem/mae", "val/mae", "likelihood/mae"} < metrics.keys()
    assert metrics["mae"] < 0.1  # a constant answer scores 0.25
    record = json.loads((path / "run.json").read_text())
    assert (record["format"], record["status"], record["seed"]) == (1, "finished", 0)
    assert "${" not in (path / "config.yaml").read_text()


@pytest.mark.integration
def test_the_seed_decides_the_weights():
    first, second, other = (sptlab.train("hurst", *QUICK, f"seed={seed}") for seed in (1, 1, 2))
    assert first.metrics == second.metrics
    assert same_weights(first.path, second.path) and not same_weights(first.path, other.path)
    assert first.metrics["msd_fit/mae"] == other.metrics["msd_fit/mae"]  # the same test set


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.integration
def test_a_stopped_run_resumes_to_the_same_weights(monkeypatch, stop):
    overrides = (*QUICK, "model.network.dropout=0.2")
    whole, step = sptlab.train("hurst", *overrides), TrainingModule.training_step

    def stopping(self, batch, index):
        if self.global_step == 13:
            os.kill(os.getpid(), stop)
        return step(self, batch, index)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingModule, "training_step", stopping)
        with pytest.raises(KeyboardInterrupt, match="resume=broken"):
            sptlab.train("hurst", *overrides, "out=broken")
    assert status("broken") == "interrupted"
    with pytest.raises(SptlabError, match="has not finished"):
        sptlab.evaluate("broken")
    assert sptlab.train("resume=broken").metrics == whole.metrics
    assert same_weights("broken", whole.path)
    assert pd.read_csv("broken/curves.csv").query("name == 'val/mae'")["step"].max() == 20
    with pytest.raises(SptlabError, match="no training left"):
        sptlab.train("resume=broken")


@pytest.mark.integration
def test_the_papers_recipe_trains_its_baselines_and_reopens():
    run = sptlab.train("paper/hurst", "debug=default", "data.train_size=100")
    assert {"feedforward_1d/mae", "feedforward_2d/mae", "tandem/mae"} < run.metrics.keys()
    assert sptlab.evaluate(run).metrics == run.metrics
    with pytest.raises(SptlabError, match="only its own length"):
        sptlab.evaluate(run, "data.steps=30")


@pytest.mark.integration
def test_evaluate_on_other_data_and_by_another_evaluator(hurst_run):
    before = sorted(hurst_run.path.rglob("*"))
    noisy = sptlab.evaluate(hurst_run, "data.localization_error=1", "data.step_size=1")
    assert noisy.metrics["bias"] < hurst_run.metrics["bias"] - 0.1
    assert sptlab.evaluate(noisy.path, "evaluator=classification").metrics["f1"] < 0.7
    assert sptlab.evaluate(hurst_run, "evaluator=classification").metrics["f1"] > 0.7
    assert sorted(hurst_run.path.rglob("*")) == before


@pytest.mark.integration
def test_denoising():
    task = ("model=moving_average", "evaluator=denoising", "debug=default", "data.step_size=0.1")
    raw, smooth = (
        sptlab.train("data=fbm_camera", *task, f"model.function.width={width}").metrics
        for width in (1, 5)
    )
    assert raw["rmse"] == pytest.approx(0.3, rel=0.02)
    assert smooth["rmse"] < 0.6 * raw["rmse"]
    assert smooth["autocorrelation_error_lag0"] < raw["autocorrelation_error_lag0"]


def test_someone_elses_run_runs_no_code_and_reads_no_environment(hurst_run, monkeypatch):
    shutil.copytree(hurst_run.path, "theirs")
    config = yaml.safe_load(Path("theirs/config.yaml").read_text())
    monkeypatch.setenv("PRIVATE", "the value")
    Path("theirs/config.yaml").write_text(yaml.safe_dump(config | {"name": "${oc.env:PRIVATE}"}))
    saved = (sptlab.evaluate("theirs").path / "config.yaml").read_text()
    assert "${oc.env:PRIVATE}" in saved and "the value" not in saved

    config["data"]["steps"] = {"_target_": "os.mkdir", "_args_": ["made"]}
    Path("theirs/config.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(SptlabError, match="may not start"):
        sptlab.evaluate("theirs")
    assert not Path("made").exists()


def test_a_diverging_run_fails_and_says_so():
    with pytest.raises(SptlabError, match="The loss is"):
        sptlab.train("hurst", *QUICK, "model.optimizer.lr=1e20", "out=run")
    assert status("run") == "failed"


def test_the_schedule_follows_the_length_of_the_run():
    plan = Optimizer(lr=1, weight_decay=0, schedule="cosine", warmup=0.1)
    for steps in (100, 10_000):
        assert plan.rate(steps // 2, steps) == pytest.approx(0.5)
        assert plan.rate(0, steps) <= 0.1 and plan.rate(steps - 1, steps) < 0.001


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "targets"),
    [("hurst", {"mae": 0.081, "tandem/mae": 0.084}), ("paper/hurst", {"mae": 0.105})],
)
def test_accuracy_at_the_full_budget(experiment, targets):
    metrics = sptlab.train(experiment).metrics
    for name, target in targets.items():
        assert metrics["likelihood/mae"] - 0.001 < metrics[name] <= target
    assert metrics["tandem/mae"] != metrics["mae"]  # the 21 neurons have learnt to take over
