import json
import shlex
import signal
from pathlib import Path

import optuna
import pandas as pd
import pytest

import sptlab
from sptlab.cli import main
from sptlab.evaluation.base import Objective, direction_by_name
from sptlab.training.config import options_of
from sptlab.training.sweep.jobs import Job
from sptlab.training.sweep.launchers import Launcher
from sptlab.training.sweep.summary import summarise

pytestmark = pytest.mark.usefixtures("no_figures")
TINY = "debug=default baselines.likelihood=null baselines.msd_fit=null"


def train(line):
    return main(["train", *shlex.split(line)])


def table(folder):
    return pd.read_csv(Path(folder, "sweep.csv"))


def weights(folder):
    from safetensors.numpy import load_file

    return {k: v.tolist() for k, v in load_file(Path(folder, "model.safetensors")).items()}


def best_command(capsys):
    return shlex.split(capsys.readouterr().out.split("Rerun the best with: ")[-1].splitlines()[0])


@pytest.mark.integration
def test_a_grid_outlives_a_failing_job_and_names_its_best(capsys):
    grid = "model.optimizer.lr=1e20,0.0001,0.02 seed=0,1"
    assert train(f"-m experiment=hurst {TINY} {grid} out=grid") == 1
    jobs, ranks = table("grid"), pd.read_csv("grid/ranking.csv")
    assert list(jobs["status"]) == ["failed"] * 2 + ["finished"] * 4
    assert "The loss is" in jobs["error"][0] and (jobs["seconds"] > 0).all()
    assert "Traceback" in Path("grid/1/traceback.txt").read_text()
    assert list(ranks["model.optimizer.lr"]) == [0.02, 0.0001]
    assert ranks["val/mae"][0] == pytest.approx(jobs["val/mae"][4:].mean())
    figures = {path.stem for path in Path("grid/figures").iterdir()}
    assert figures == {"mae_by_model.optimizer.lr", "mae_by_seed"}
    assert main([*best_command(capsys)[1:], "out=best"]) == 0
    assert weights("best") == weights("grid/4")


@pytest.mark.integration
def test_a_stopped_grid_resumes_without_redoing_finished_jobs(signal_at, capsys):
    signal_at(signal.SIGTERM, 27)
    assert train(f"-m experiment=hurst {TINY} seed=0,1,2 'out=my grid'") == 130
    assert "sptlab train 'resume=my grid'" in capsys.readouterr().err
    assert list(table("my grid")["status"]) == ["finished", "interrupted", "waiting"]
    first = Path("my grid/0/run.json").stat().st_mtime_ns
    Path("my grid").rename("moved")
    assert train("resume=moved seed=5") == 1
    assert train("resume=moved") == 0
    assert set(table("moved")["status"]) == {"finished"}
    assert Path("moved/0/run.json").stat().st_mtime_ns == first
    assert weights("moved/1") == weights(sptlab.train("hurst", *TINY.split(), "seed=1").path)


@pytest.mark.integration
def test_a_study_resumes_from_its_storage_and_searches_validation_scores(signal_at, capsys):
    space = "'model.optimizer.lr=tag(log,interval(0.001,0.03))' model.network.dense=[8],[8,8]"
    line = f"sweep=search experiment=hurst {TINY} {space} hydra.sweeper.n_trials=3"
    signal_at(signal.SIGINT, 27)
    assert train(f"{line} hydra.sweeper.direction=maximize out=study") == 130
    drawn = table("study")["model.optimizer.lr"]
    assert train("resume=study hydra.sweeper.n_trials=5") == 0
    jobs = table("study")
    assert list(jobs["model.optimizer.lr"][:3]) == list(drawn)
    assert jobs["model.optimizer.lr"].nunique() == 5 and set(jobs["status"]) == {"finished"}
    study = optuna.load_study(study_name="sptlab", storage="sqlite:///study/study.db")
    assert [-trial.value for trial in study.trials] == pytest.approx(list(jobs["val/mae"]))
    assert main([*best_command(capsys)[1:], "out=best"]) == 0
    assert weights("best") == weights(f"study/{study.best_trial.number}")


@pytest.mark.integration
def test_a_search_whose_trials_all_fail_says_so(capsys):
    space = "'model.optimizer.lr=interval(1e20,1e21)' hydra.sweeper.n_trials=2"
    assert train(f"sweep=search {TINY.split()[0]} {space} hydra.sweeper.n_jobs=1 out=study") == 1
    assert "2 of 2 jobs failed" in capsys.readouterr().err


@pytest.mark.parametrize("name", sorted(set(options_of("sweep")) - {"search"}))
@pytest.mark.integration
def test_each_search_space_draws_valid_jobs(name, monkeypatch):
    def stop(self, jobs):
        raise KeyboardInterrupt

    monkeypatch.setattr(Launcher, "run", stop)
    assert train(f"sweep={name} out=study") == 130
    assert set(table("study")["status"]) == {"waiting"}
    first, second = (Job(Path("study", job), ()).config for job in "01")
    assert first["name"] == name and first["model"] != second["model"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-m model.optimizer.lr=0.01,-1", "lr=-1: Input should be greater than 0"),
        ("-m model.optimiser.lr=0.01,0.02", "Did you mean 'model.optimizer.lr'?"),
        ("-m experiment=hurst,hurts", "Did you mean 'hurst'?"),
        ("-m trainer.max_steps=10,0", "max_steps=0"),
        ("-m experiment=segment model.network.hidden=8,0", "hidden=0"),
        ("-m data=recorded data.path=absent.csv seed=0,1", "absent.csv"),
        ("-m 'model.optimizer.lr=interval(0.1,1)'", "sweep=search"),
        ("-m seed=0,1 rank_by=coverage", "a score with a direction"),
        ("-m hydra/launcher=jobilb", "Did you mean 'joblib'?"),
        ("-m hydra/launcher=joblib hydra.launcher.njobs=2", "'hydra.launcher.n_jobs'?"),
        ("-m hydra/launcher=submitit_slurm hydra.launcher.tasks_per_node=2", "one task"),
        ("sweep=hurts", "Did you mean 'hurst'?"),
        ("sweep=search 'model.network.dropout=interval(0.0,1.5)'", "dropout=1.5"),
        ("sweep=hurst seed=0,1", "grid of seeds"),
        ("sweep=hurst data.validation_size=0", "needs a validation set"),
        ("experiment=hurst baselines.likelihod=null", "Did you mean 'baselines.likelihood'?"),
        ("experiment=hurst model.network.hidden=8", "Did you mean 'model.network."),
        ("+data.stepz=1", "Did you mean 'steps'?"),
        ("+trainer.gradient_clip=1", "Did you mean 'trainer.gradient_clip_val'?"),
        ("trainer.precision=64", "Add it with +trainer.precision="),
        ("+trainer.num_nodes=2", "num_nodes=2"),
        ("trainer.devices=2 +trainer.strategy=fsdp", "strategy=fsdp"),
    ],
)
def test_a_mistake_is_refused_before_any_job_starts(capsys, line, message):
    assert train(line) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not list(Path().glob("outputs/*"))


@pytest.mark.parametrize(
    "argument",
    [
        "++data.steps={_target_:os.mkdir,_args_:[made]}",
        "name=${oc.env:HOME}",
        r"name=$\{oc.env:HOME\}",
        "+hydra.launcher.setup=[mkdir made]",
        "hydra.launcher.python=theirs/python",
        "--config-dir=theirs",
        "model=../../theirs/model",
    ],
)
def test_someone_elses_sweep_starts_no_code(capsys, argument):
    Path("theirs").mkdir()
    stored = {"format": 1, "arguments": ["-m", "seed=0,1", argument], "jobs": []}
    Path("theirs/sweep.json").write_text(json.dumps(stored))
    assert train("resume=theirs") == 1
    assert "give them again" in capsys.readouterr().err
    assert {path.name for path in Path().rglob("*")} == {"theirs", "sweep.json"}


def test_a_sweep_whose_configs_have_changed_is_not_mixed_with_its_past(monkeypatch, capsys):
    Path("lab/experiment").mkdir(parents=True)
    monkeypatch.setenv("SPTLAB_HOME", "lab")
    monkeypatch.syspath_prepend(Path("lab").resolve())
    text = "# @package _global_\ndefaults: [{override /model: msd_fit}]\ndata: {steps: %d}"
    Path("lab/experiment/mine.yaml").write_text(text % 15)
    assert train("-m experiment=mine debug=default seed=0 out=grid") == 0
    Path("lab/experiment/mine.yaml").write_text(text % 30)
    assert train("resume=grid") == 1
    assert "The data of grid/0 is no longer" in capsys.readouterr().err


@pytest.mark.parametrize(("score", "best"), [("accuracy", 2), ("f1", 2), ("mae", 1)])
def test_ranking_follows_the_validation_score_and_distrusts_a_failed_seed(score, best):
    values = {1: [0.5, 0.6], 2: [0.7, 0.8], 3: [0.99, None], 4: [0.01, None]}
    jobs = []
    for width, each in values.items():
        for seed, value in enumerate(each):
            jobs.append(Job(Path(str(len(jobs))), (f"width={width}", f"seed={seed}")))
            jobs[-1].folder.mkdir()
            record = {"format": 1, "status": "finished" if value else "failed"}
            (jobs[-1].folder / "run.json").write_text(json.dumps(record))
            metrics = {score: 1 - (value or 0), f"val/{score}": value}  # the test set disagrees
            (jobs[-1].folder / "metrics.json").write_text(json.dumps(metrics))
    Path("sweep.json").write_text("{}")
    summarise(jobs, Path(), None, [])
    ranks = pd.read_csv("ranking.csv")
    assert list(ranks["width"][:2]) == [best, 3 - best] and list(ranks["failed"]) == [0, 0, 1, 1]


def test_a_score_s_name_gives_its_direction():
    assert [direction_by_name(name) for name in ("f1", "relative_mae_k", "coverage")] == [1, -1, 0]
    assert Objective.among(["mae", "val/bias", "val/accuracy", "val/rmse"]) == Objective(
        "accuracy", 1
    )


@pytest.mark.integration
def test_parallel_jobs_share_the_cores_and_outlive_one_that_is_killed(monkeypatch):
    Path("lab").mkdir()
    Path("lab/fragile.py").write_text(
        "import os, numpy\n"
        "def guess(tracks, die):\n"
        "    die = die and len(tracks) > 3  # not on the few that it is first tried on\n"
        "    return os._exit(9) if die else {'hurst': numpy.full(len(tracks), 0.5)}\n"
    )
    monkeypatch.setenv("SPTLAB_HOME", "lab")
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    monkeypatch.syspath_prepend(Path("lab").resolve())
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    model = "model=likelihood model.function._target_=fragile.guess +model.function.die=0,1"
    launcher = "hydra/launcher=joblib hydra.launcher.n_jobs=2"
    assert train(f"-m debug=default {model} {launcher} out=grid") == 1
    assert list(table("grid")["status"]) == ["finished", "failed"]
    assert "terminated" in table("grid")["error"][1]
    assert json.loads(Path("grid/0/run.json").read_text())["hardware"]["threads"] <= 2


@pytest.mark.integration
def test_a_pruner_ends_a_poor_trial_and_the_sweeps_folder_stands_for_its_best():
    space = "model.optimizer.lr=0.02,1e-9 hydra/sweeper/sampler=random hydra.sweeper.n_jobs=1"
    pruning = "pruner=median pruner.n_startup_trials=1 hydra.sweeper.n_trials=5"
    assert train(f"sweep=search experiment=hurst {TINY} {space} {pruning} out=study") == 0
    jobs = table("study")
    after_a_good_one = (jobs["model.optimizer.lr"] == 0.02).cummax()
    poor = after_a_good_one & (jobs["model.optimizer.lr"] == 1e-9)
    assert poor.any() and set(jobs["status"][poor]) == {"pruned"}
    assert pd.read_csv(f"study/{poor.idxmax()}/curves.csv")["step"].max() == 10
    study = optuna.load_study(study_name="sptlab", storage="sqlite:///study/study.db")
    assert [t.state.name == "PRUNED" for t in study.trials] == list(jobs["status"] == "pruned")
    assert sptlab.evaluate("study").metrics["val/mae"] == pytest.approx(jobs["val/mae"].min())


@pytest.mark.integration
def test_a_sweep_ranks_by_the_direction_that_an_evaluator_declares(lab):
    code = (
        "from sptlab.evaluation.regression import RegressionEvaluator\n"
        "class Skill(RegressionEvaluator):\n"
        "    directions = {'skill': 'max'}\n"
        "    def score(self, *both):\n"
        "        return {'skill': 1 - super().score(*both)['mae']}\n"
    )
    lab({"skill.py": code, "evaluator/skill.yaml": "{_target_: skill.Skill, target: null}"})
    assert train("-m model=msd_fit evaluator=skill debug=default data.steps=5,50 out=grid") == 0
    assert list(pd.read_csv("grid/ranking.csv")["data.steps"]) == [50, 5]
