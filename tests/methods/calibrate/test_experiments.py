import json
import re
import shlex
import sys
from pathlib import Path

import pytest
import yaml

import sptlab
from sptlab import SptlabError
from sptlab.cli import main
from sptlab.training.config import compose

TARGETS = {"harmonic": 0.206, "double_well": 0.156, "rotational": 0.115, "switching": 0.028}
GUIDE = (Path(__file__).parents[3] / "docs/extending.md").read_text(encoding="utf-8")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The folder that the guide describes, made from the guide's own text."""
    for name, text in re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)```", GUIDE, re.DOTALL | re.MULTILINE):
        path = tmp_path / "my_lab" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.setenv("SPTLAB_HOME", "my_lab")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path / "my_lab"


@pytest.mark.integration
def test_the_worked_example(home, monkeypatch):
    for line in re.findall(r"^sptlab (.*washboard.*)", GUIDE, re.MULTILINE):
        quick = ["debug=default", "trainer.max_steps=150"] if line.startswith("train") else []
        assert main([*shlex.split(line), *quick]) == 0
    summary = json.loads(Path("result/summary.json").read_text())
    assert (summary["tilt"], summary["barrier"]) == pytest.approx((12, 2), rel=0.25)
    assert main(["export", "washboard_run"]) == 0
    monkeypatch.delenv("SPTLAB_HOME")
    with pytest.raises(SptlabError, match="Unknown field 'washboard'"):
        sptlab.evaluate("washboard_run")


def test_a_run_can_name_the_users_own_code_and_no_other(home, monkeypatch):
    (home / "my_guess.py").write_text("def guess(tracks):\n  return {'k': tracks.dt * 10}")
    (home / "model").mkdir(exist_ok=True)
    function = {"_target_": "my_guess.guess", "_partial_": True}
    model = {"_target_": "sptlab.components.FunctionEstimator", "function": function}
    (home / "model/guess.yaml").write_text(yaml.safe_dump(model))
    words = ["data=harmonic", "evaluator=calibration", "evaluator.errors={k:ln}", "debug=default"]
    run = sptlab.train("model=guess", *words)
    assert run.metrics["mae"] == pytest.approx(0.75 * 2.3026, rel=0.1)  # a quarter of the range
    assert sptlab.evaluate(run).metrics == run.metrics
    monkeypatch.delenv("SPTLAB_HOME")
    with pytest.raises(SptlabError, match="may not start"):
        sptlab.evaluate(run)


def test_a_config_that_would_be_shadowed_is_refused(home):
    (home / "experiment/hurst.yaml").write_text("name: mine")
    with pytest.raises(SptlabError, match="Rename it"):
        compose(["experiment=hurst"])


@pytest.mark.parametrize("field", ["double_well", "rotational", "switching"])
@pytest.mark.integration
def test_a_short_run_scores_the_model_and_its_baselines(field, monkeypatch):
    monkeypatch.setattr("sptlab.training.run.save_figures", lambda *_: {})
    run = sptlab.train(f"calibrate_{field}", "debug=default", "data.test_size=100")
    baselines = compose([f"experiment=calibrate_{field}"])["baselines"]
    for prefix in ["", *(f"{name}/" for name in baselines)]:
        assert 0 < run.metrics[f"{prefix}mae"] < 1.5


@pytest.mark.slow
@pytest.mark.parametrize("field", TARGETS)
def test_the_default_meets_its_target_with_honest_intervals(field):
    metrics = sptlab.train(f"calibrate_{field}").metrics
    assert metrics["mae"] <= TARGETS[field]
    assert metrics["coverage"] == pytest.approx(0.9, abs=0.02)
