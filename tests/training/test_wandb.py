"""Against the real client, whose files are read back by its own reader."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import wandb

import sptlab
from sptlab.cli import main

pytestmark = pytest.mark.integration
TINY = ("debug=default", "baselines.likelihood=null", "logger=wandb")


def records(path):
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", str(path)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def of(kind, records):
    return [record[kind] for record in records if record["type"] == kind]


def test_a_resumed_job_goes_on_as_the_same_run_of_its_sweep(signal_at):
    signal_at(signal.SIGTERM, 13)
    line = ["experiment=hurst", *TINY, "logger.log_model=true", "logger.tags=[mine]", "seed=3"]
    line.append("model.optimizer.lr=0.0123")
    assert main(["train", "-m", *line, "out=grid"]) == 130
    assert main(["train", "resume=grid"]) == 0
    first, second = (records(path) for path in sorted(Path().glob("grid/wandb/*/*.wandb")))
    (begun,), (run,) = of("run", first), of("run", second)
    assert run["run_id"] == begun["run_id"] and run["resume"]
    assert (run["run_group"], run["display_name"]) == ("grid", "grid/0")
    assert run["tags"] == ["hurst", "mine"]
    assert run["config"]["update"]["model.optimizer.lr"] == 0.0123
    assert [of("exit", part)[0]["exit_code"] for part in (first, second)] == [1, 0]

    history = pd.DataFrame([row["item"] for row in of("history", first + second)])
    curves = history.groupby("step").last()
    names = ["loss", "val/mae", "val/score", "throughput/tracks_per_second"]
    assert curves[names].dropna().index.tolist() == [10, 20]
    assert {"figures/error.path", "tables/scores.path"} < set(history)
    summary = {k: v for row in of("summary", second) for k, v in row["update"].items()}
    metrics = json.loads(Path("grid/0/metrics.json").read_text())
    assert summary.items() >= (metrics | {"score": metrics["mae"]}).items()

    (model,) = [item for item in of("artifact", second) if item["type"] == "model"]
    staged = {item["path"]: Path(item["local_path"]) for item in model["manifest"]["contents"]}
    assert staged["model.safetensors"].read_bytes() == Path("grid/0/model.safetensors").read_bytes()
    assert staged["model.safetensors"].is_relative_to(Path("grid/0").resolve())


def test_an_unreachable_server_costs_no_run(tmp_path):
    with socket.socket() as closed:  # the port is ours, and nothing listens on it
        closed.bind(("127.0.0.1", 0))
        environment = os.environ | {
            "WANDB_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "WANDB_API_KEY": "0" * 40,
            "WANDB_MODE": "online",
            "HOME": str(tmp_path),
        }
        environment.pop("WANDB_SERVICE", None)
        line = ["train", "experiment=hurst", *TINY, "logger.timeout=2", "out=run"]
        done = subprocess.run(
            [sys.executable, "-m", "sptlab", *line], env=environment, capture_output=True, text=True
        )
    assert done.returncode == 0 and "W&B could not start online" in done.stderr
    (path,) = Path().glob("run/wandb/offline-run-*/*.wandb")
    assert b"val/score" in path.read_bytes()


@pytest.mark.usefixtures("no_figures")
def test_a_client_that_breaks_midway_costs_no_run(monkeypatch):
    def broken(*_, **__):
        raise BrokenPipeError("the service has gone")

    monkeypatch.setattr(wandb.Run, "log", broken)
    run = sptlab.train("hurst", *TINY)
    assert json.loads((run.path / "run.json").read_text())["status"] == "finished"
    assert pd.read_csv(run.path / "curves.csv")["step"].max() == 20


@pytest.mark.usefixtures("no_figures")
def test_the_callers_own_run_stays_open_and_gets_nothing():
    with wandb.init(mode="offline", dir=".", settings=wandb.Settings(console="off")) as theirs:
        run = sptlab.train("hurst", *TINY)
        assert wandb.run is theirs and "mae" not in dict(theirs.summary)
        theirs.log({"mine": 1})  # a finished run would refuse
    (ours,) = run.path.glob("wandb/offline-run-*/*.wandb")
    assert theirs.id not in ours.name and b"val/score" in ours.read_bytes()


def test_a_trial_of_wandb_agent_logs_to_the_run_that_the_agent_names():
    agent = {"WANDB_SWEEP_ID": "sweep123", "WANDB_RUN_ID": "trial456", "WANDB_PROJECT": "theirs"}
    line = ["train", "experiment=hurst", "debug=default", "out=run", "--baselines.likelihood=None"]
    line += ["--model.optimizer.lr=0.002", "--model.network.dense=[8, 8]"]
    environment = {k: v for k, v in (os.environ | agent).items() if k != "WANDB_SERVICE"}
    subprocess.run([sys.executable, "-m", "sptlab", *line], env=environment, check=True)
    (run,) = of("run", records(*Path().glob("run/wandb/offline-run-*/*.wandb")))
    assert (run["run_id"], run["sweep_id"], run["project"]) == ("trial456", "sweep123", "theirs")
    config = run["config"]["update"]
    assert (config["model.optimizer.lr"], config["model.network.dense"]) == (0.002, [8, 8])
