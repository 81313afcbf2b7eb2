import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import sptlab
from sptlab.cli import main

NAME = "5 µm (run 1), T=300.csv"


def run(*arguments, **environment):
    env = {k: v for k, v in (os.environ | environment).items() if v is not None}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, env=env, stdin=subprocess.DEVNULL
    )


def test_the_released_names_stay_public():
    functions = {"analyze", "evaluate", "read", "train"}
    assert set(sptlab.__all__) >= {"FingerprintFeatures", "SptlabError", "Tracks", *functions}


@pytest.mark.integration
def test_simulate_inspect_and_analyze(capsys):
    assert main(["simulate", "data=fbm_camera", "tracks=60", f"out={NAME}"]) == 0
    assert main(["inspect", NAME]) == 0
    assert "6060" in capsys.readouterr().out
    assert main(["analyze", "hurst", NAME, "dt=0.1", "unit=um", "out=2024_01"]) == 0
    truth = pd.read_csv(NAME).groupby("track")["hurst"].first()
    assert (pd.read_csv("2024_01/tracks.csv")["hurst"] - truth).abs().mean() < 0.07
    summary = json.loads(Path("2024_01/summary.json").read_text("utf-8"))
    assert summary == sptlab.analyze("hurst", NAME, dt=0.1, unit="um").summary
    assert main(["analyze", "msd", NAME, "out=2024_01"]) == 1  # earlier results stay
    assert main(["simulate", f"out={NAME}"]) == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "Did you mean 'train'?"),
        ("train experiment=hurts", "Did you mean 'hurst'?"),
        ("train experiment=hurst trainer.max_step=1", "Did you mean 'trainer.max_steps'?"),
        ("train experiment=hurst +sede=1", "Did you mean 'seed'?"),
        ("train experiment=hurst +data.stepz=1", "Unknown option 'stepz'"),
        ("train experiment=hurst data.hurst=2", "hurst=2: Input should be less than or equal to 1"),
        ("train experiment=hurst data=recorded", "data.path= is needed"),
        ("evaluate nowhere", "not a run folder"),
        ("analyze hurts a.csv", "Did you mean 'hurst'?"),
        ("analyze hurst a.csv windw=3", "Did you mean 'window'?"),
        ("analyze hurst a.csv window=x", "window=x: Input should be a valid integer"),
        ("analyze hurst a.csv --dt 3", "name=value"),
        ("analyze msd a.csv radius=1", "both radius="),
        ("analyze msd dt=1", "at least one file"),
        ("analyze msd a.csv", "a.csv"),
    ],
)
def test_a_mistake_gets_one_message(capsys, command, message):
    assert main(command.split()) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not list(Path().glob("outputs/*"))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("--help", "sptlab analyze"),
        ("train --help", "paper/hurst"),
        ("train --help", "sptlab train -m sweep=hurst"),
        ("analyze --help", "microrheology"),
        ("analyze hurst --help", "window=15"),
        ("inspect --help", "pixel_size="),
    ],
)
def test_help(capsys, command, shown):
    assert main(command.split()) == 0
    assert shown in capsys.readouterr().out


def test_a_note_on_every_file_does_not_bury_the_others(capsys):
    for number in range(12):
        Path(f"{number}.csv").write_text("x\n0.5\n1.5\n")
    assert main(["inspect", "."]) == 0
    shown = capsys.readouterr().out
    assert shown.count("no frame or time column") == 1
    assert "Each of the 12 files" in shown and "Give dt=" in shown


def test_hydras_flags(capsys):
    assert main(["train", "experiment=paper/hurst", "--cfg", "job"]) == 0
    assert "features: radial" in capsys.readouterr().out
    assert not list(Path().glob("outputs/*"))


@pytest.mark.parametrize(
    ("command", "absent"),
    [("inspect", {"torch", "numba"}), ("analyze hurst", {"pytorch_lightning", "wandb", "hydra"})],
)
@pytest.mark.integration
def test_commands_import_only_what_they_need(fbm, command, absent):
    sptlab.Tracks.from_stack(fbm(2, 20, 0.5)[0]).to_frame().to_csv("a.csv", index=False)
    script = "import sys, sptlab.cli; assert not sptlab.cli.main(); print(*sys.modules)"
    assert absent.isdisjoint(run("-c", script, *command.split(), "a.csv").stdout.split())


@pytest.mark.integration
def test_a_grid_gives_each_job_a_folder_and_an_offline_wandb_run(tmp_path):
    logged_out = {"WANDB_MODE": None, "WANDB_API_KEY": None, "HOME": str(tmp_path), "NETRC": None}
    arguments = "train experiment=hurst -m seed=1,2 debug=default logger=wandb out=grid,1"
    run("-m", "sptlab", *arguments.split(), **logged_out)
    for job, seed in enumerate((1, 2)):
        folder = Path("grid,1", str(job))
        assert json.loads((folder / "run.json").read_text())["seed"] == seed
        (record,) = folder.glob("wandb/offline-run-*/*.wandb")
        mae = json.loads((folder / "metrics.json").read_text())["likelihood/mae"]
        assert f"{mae:.10f}"[:8] in run("-m", "wandb", "leet", "summary", record).stdout
        assert "loss" in run("-m", "wandb", "leet", "history", "--keys", "loss", record).stdout
        assert b"dot_products" in record.read_bytes()
        sent = {path.suffix for path in (record.parent / "files").rglob("*.*")}
        assert ".png" in sent and sent <= {".png", ".txt", ".json", ".yaml"}


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried")]
)
def test_running_out_of_memory_ends_in_one_message(monkeypatch, capsys, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("sptlab.analysis.analyze", fail)
    assert main(["analyze", "msd", "a.csv"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "memory ran out" in line
