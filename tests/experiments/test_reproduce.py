import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sptlab.experiments import catalogue
from sptlab.experiments.lab import Lab
from sptlab.experiments.settings import Settings

import sptlab
from sptlab.cli import main

pytestmark = pytest.mark.integration

SMALL = ["data.test_size=50", "data.validation_size=0", "baselines.likelihood=null"]


def lab(**options):
    return Lab(Settings.parse({"scale": "tiny"} | options), [], {}, {})


@pytest.mark.parametrize("arguments", [[], ["--help"], ["microrheology", "-h"]])
def test_the_listing_imports_no_torch(arguments):
    script = "import sys, sptlab.cli; assert not sptlab.cli.main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "reproduce", *arguments]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert {"microrheology/fig13", "scale=quick"} <= set(words) and "torch" not in words


def test_a_folder_without_a_paper_is_not_listed(tmp_path, monkeypatch):
    shutil.copytree(Path(catalogue.__file__).parent / "microrheology", tmp_path / "my_paper")
    (tmp_path / "decks_only").mkdir()
    monkeypatch.setattr(catalogue, "__file__", str(tmp_path / "catalogue.py"))
    assert list(catalogue.papers()) == ["my-paper"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("microreology", "Did you mean 'microrheology'?"),
        ("microrheology/fig99", "Unknown figure 'fig99'"),
        ("microrheology scal=tiny", "Did you mean 'scale'?"),
        ("microrheology scale=huge", "scale=huge"),
        ("microrheology recordings=nowhere", "no such folder"),
        ("microrheology nowhere.csv", "no such file"),
        ("microrheology dt=1", "none is named"),
        ("scale=tiny", "The paper comes first"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(capsys, command, message):
    assert main(["reproduce", *command.split()]) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not list(Path().iterdir())


def test_a_run_is_reused_until_its_config_changes(monkeypatch):
    first = lab().train("hurst", *SMALL)
    other = lab(seed=1).train("hurst", *SMALL)
    assert other.path != first.path and other.metrics != first.metrics
    monkeypatch.setattr(sptlab, "train", None, raising=False)
    assert lab().train("hurst", *reversed(SMALL)).path == first.path


def test_an_interrupted_run_goes_on():
    first = lab().train("hurst", *SMALL)
    record, scores = first.path / "run.json", first.metrics
    record.write_text(json.dumps(json.loads(record.read_text()) | {"status": "running"}))
    (first.path / "metrics.json").unlink()
    (first.path / "kept").touch()
    assert lab().train("hurst", *SMALL).metrics == scores
    assert (first.path / "kept").exists()


def test_the_budget_shortens_the_papers_recipe_and_says_so(monkeypatch):
    monkeypatch.setattr("sptlab.experiments.lab._finish", lambda *_: None)

    def recipes(**options):
        return [run.recipe for run in lab(**options).runs("hurst")]

    assert recipes(scale="quick") == ["hurst", "paper/hurst"]  # it takes minutes
    assert recipes(scale="quick", budget=0) == ["hurst"]
    assert not lab(scale="quick").includes("paper/changepoint")  # it takes an hour
    assert recipes(scale="full") == ["hurst", "paper/hurst"]
    assert recipes(scale="quick", budget=0.1) == ["hurst", "paper/hurst, 600 of 6000 steps"]
    assert lab(budget=1).steps("paper/segment") == 2
    assert lab(scale="full", trainer={"max_steps": "7"}).steps("paper/segment") == 7


def test_a_folder_takes_more_figures_but_nothing_is_overwritten(capsys):
    command = ["reproduce", "microrheology/fig13", "scale=tiny", "out=5 µm, a=b"]
    out = Path("5 µm, a=b")
    assert main(command) == 0 and "fig13: " in capsys.readouterr().out
    assert main(command) == 0 and "fig13: " not in capsys.readouterr().out  # not drawn again
    assert main(["reproduce", "microrheology/fig10", *command[2:]]) == 0
    assert (out / "report.html").read_text("utf-8").count("<img") == 2
    results = pd.read_csv(out / "results.csv")
    assert list(results) == ["figure", "quantity", "paper", "ours", "recipe"]
    assert main([*command, "seed=1"]) == 1
    assert "not empty" in capsys.readouterr().err
    assert pd.read_csv(out / "results.csv").equals(results)
