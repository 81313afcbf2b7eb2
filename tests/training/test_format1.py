"""Runs, a sweep and analyses that version 0.1.0 stored, less their figures. Never remake them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import sptlab
from sptlab import components
from sptlab.cli import main
from sptlab.training.config import build, compose

STORED = Path(__file__).with_name("format1")
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.mark.parametrize(
    "name", ["finished", "calibration", "segmentation", "changepoint", "fingerprint"]
)
def test_a_finished_run_gives_its_scores_again(name):
    stored = json.loads((STORED / name / "metrics.json").read_text())
    metrics = sptlab.evaluate(STORED / name).metrics
    if (key := "autocorrelation_error_lag0") in stored:  # it alone follows the camera's fit
        assert metrics[key] == pytest.approx(stored.pop(key), rel=0.05)
    assert {key: metrics[key] for key in stored} == pytest.approx(stored, rel=1e-3, abs=1e-5)


def test_an_interrupted_run_goes_on_to_the_weights_of_its_unbroken_twin():
    shutil.copytree(STORED / "interrupted", "run")
    sptlab.train("resume=run")
    resumed, whole = (
        load_file(f / "model.safetensors") for f in (Path("run"), STORED / "finished")
    )
    torch.testing.assert_close(resumed, whole, rtol=1e-4, atol=1e-5)
    assert json.loads(Path("run/run.json").read_text())["status"] == "finished"


@pytest.mark.integration
def test_a_stopped_sweep_goes_on_to_the_scores_that_it_reached_then():
    shutil.copytree(STORED / "sweep", "sweep")  # one job finished, one interrupted, one waiting
    assert main(["train", "resume=sweep"]) == 0
    now, then = pd.read_csv("sweep/sweep.csv"), pd.read_csv(STORED / "sweep_when_resumed.csv")
    columns = ["job", "seed", "status", "mae", "val/mae"]
    pd.testing.assert_frame_equal(now[columns], then[columns], rtol=1e-3)


def test_a_saved_segmentation_labels_as_it_did():
    saved, tracks = STORED / "segment_analysis", STORED / "switching.csv"
    result = sptlab.analyze("segment", tracks, dt=0.01, unit="um", weights=saved)
    assert list(result.tables["points"]["state"]) == list(pd.read_csv(saved / "points.csv").state)


def test_a_saved_fingerprint_classifies_its_own_tracks():
    saved, tracks = STORED / "fingerprint_analysis", STORED / "labelled.csv"
    result = sptlab.analyze("fingerprint", tracks, dt=0.01, unit="um", weights=saved)
    assert list(result.tables["tracks"]["predicted"]) == ["slow", "fast"] * 20


def test_every_target_of_format_1_leads_to_code():
    assert len(components.FORMAT_1_TARGETS) == 39
    for name in components.FORMAT_1_TARGETS.values():
        assert callable(getattr(components, name))


def test_a_users_yaml_may_name_the_module_paths_of_format_1(monkeypatch, tmp_path):
    (tmp_path / "lab/model").mkdir(parents=True)
    (tmp_path / "lab/model/slope.yaml").write_text(
        "_target_: sptlab.training.estimators.Formula\n"
        "function: {_target_: sptlab.classical.hurst.msd_estimate, _partial_: true, lags: 3}\n"
    )
    monkeypatch.setenv("SPTLAB_HOME", "lab")
    model = build(compose(["model=slope"])["model"], "model")
    assert model.function.func is components.hurst_from_msd
