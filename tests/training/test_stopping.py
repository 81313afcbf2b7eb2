import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import sptlab
from sptlab import SptlabError
from sptlab.report.folder import folder_lock
from sptlab.simulate.stream import Simulation

pytestmark = pytest.mark.usefixtures("no_figures")
TINY = ("debug=default", "baselines.likelihood=null", "baselines.msd_fit=null")


def weights(folder):
    return load_file(Path(folder, "model.safetensors"))


def assert_same(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)


def saved_step(folder):
    return torch.load(Path(folder, "checkpoints/last.ckpt"))["global_step"]


def stopped(signal_at, *overrides):
    signal_at(signal.SIGTERM, 13)
    with pytest.raises(KeyboardInterrupt):
        sptlab.train("hurst", *TINY, *overrides, "out=run")


def test_a_failed_save_leaves_the_last_checkpoint_whole(monkeypatch):
    whole, save = sptlab.train("hurst", *TINY), torch.save

    def disk_fills(checkpoint, file):
        if checkpoint["global_step"] == 20:
            file.write(b"PK half")
            raise OSError("No space left on device")
        save(checkpoint, file)

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", disk_fills)
        with pytest.raises(OSError, match="No space"):
            sptlab.train("hurst", *TINY, "out=run")
    assert saved_step("run") == 10 and "No space" in Path("run/traceback.txt").read_text()

    # What a kill in the middle of that save would have left.
    Path("run/checkpoints/last.partial").write_bytes(b"PK half")
    Path("run/.lock").touch()
    record = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(record | {"status": "running"}))
    sptlab.train("resume=run")
    assert_same("run", whole.path)
    assert not Path("run/traceback.txt").exists()


def test_sigterm_while_scoring_is_an_interruption_too(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sptlab.training.run._report", lambda *_: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(KeyboardInterrupt, match="resume=run"):
            sptlab.train("hurst", *TINY, "out=run")
    before = weights("run")
    sptlab.train("resume=run")
    torch.testing.assert_close(weights("run"), before, rtol=0, atol=0)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_launcher_s_signal_is_answered_after_a_save(signal_at):
    seen = []
    usual = signal.signal(signal.SIGUSR2, lambda *_: seen.append(saved_step("run")))
    try:
        signal_at(signal.SIGUSR2, 7)
        sptlab.train("hurst", *TINY, "out=run")
    finally:
        signal.signal(signal.SIGUSR2, usual)
    assert seen == [7]


@pytest.mark.integration
def test_accumulated_gradients_resume_exactly_and_keep_their_curve(signal_at):
    overrides = ("+trainer.accumulate_grad_batches=2", "model.network.dropout=0.1")
    whole = sptlab.train("hurst", *TINY, *overrides)
    stopped(signal_at, *overrides)
    sptlab.train("resume=run")
    assert_same("run", whole.path)
    curves = [
        pd.read_csv(Path(f, "curves.csv")).query("name == 'val/mae'") for f in (whole.path, "run")
    ]
    assert curves[0].to_numpy().tolist() == curves[1].to_numpy().tolist()


def test_a_run_has_one_writer(signal_at):
    stopped(signal_at)
    with folder_lock(Path("run")), pytest.raises(SptlabError, match="still running"):
        sptlab.train("resume=run")


def test_someone_elses_checkpoint_runs_no_code(signal_at):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("made",)

    stopped(signal_at)
    path = "run/checkpoints/last.ckpt"
    torch.save(torch.load(path) | {"extra": Trap()}, path)
    with pytest.raises(SptlabError, match="more than tensors"):
        sptlab.train("resume=run")
    assert not Path("made").exists()


def test_someone_elses_baseline_writes_nowhere_else(signal_at):
    stopped(signal_at)
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("msd_fit:", "../../elsewhere:"))
    with pytest.raises(SptlabError, match="cannot be called"):
        sptlab.train("resume=run")


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_gradients_can_be_clipped(precision, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its bf16 LSTM needs AVX-512
    overrides = (*TINY, f"+trainer.precision={precision}", "trainer.max_steps=4")
    free, clipped = (
        weights(sptlab.train("hurst", *overrides, f"+trainer.gradient_clip_val={limit}").path)
        for limit in (0, 1e-9)
    )
    assert (free["single.bias"] - clipped["single.bias"]).abs() > 1e-3


@pytest.mark.integration
def test_two_ranks_learn_from_both_their_batches_through_a_stop(signal_at, monkeypatch):
    stopped(signal_at, "trainer.devices=2")
    assert saved_step("run") == 13
    sptlab.train("resume=run")
    assert [path.name for path in Path().iterdir()] == ["run"]
    assert not pd.read_csv("run/curves.csv").duplicated(["step", "name"]).any()

    one = Simulation.batch

    def both(self, seed, rank, step, device):
        each = [one(self, seed, rank, step, device) for rank in (0, 1)]
        assert not torch.equal(each[0]["positions"], each[1]["positions"])
        return {name: torch.cat([batch[name] for batch in each]) for name in each[0]}

    monkeypatch.setattr(Simulation, "batch", both)
    alone = sptlab.train("hurst", *TINY)
    torch.testing.assert_close(weights("run"), weights(alone.path), rtol=0, atol=1e-4)


@pytest.mark.integration
def test_two_ranks_train_from_a_plain_script_which_runs_only_once():
    parts = (*TINY, "trainer.devices=2", "callbacks=[early_stopping,model_checkpoint]", "out=run")
    Path("script.py").write_text(f"import sptlab\nprint('begun')\nsptlab.train('hurst', *{parts})")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout.count("begun") == 1 and saved_step("run") == 20
