"""Callbacks, loggers, optimisers, Trainer flags and a user's own module."""

import json
import shutil
from pathlib import Path

import hydra
import pandas as pd
import pytest
import torch
import yaml
from hydra.core.global_hydra import GlobalHydra
from safetensors.torch import load_file

import sptlab
from sptlab import SptlabError
from sptlab.methods.hurst.network import HurstNetwork
from sptlab.simulate.stream import Simulation

pytestmark = pytest.mark.usefixtures("no_figures")
TINY = (
    *("baselines.likelihood=null", "baselines.msd_fit=null", "trainer.enable_progress_bar=false"),
    *("data.batch_size=8", "data.validation_size=50", "data.test_size=50"),
    *("model.network.recurrent=[4]", "model.network.dense=[4]"),
    *("trainer.max_steps=8", "trainer.validations=4"),
)
SGD = ("+model.optimizer._target_=torch.optim.SGD", "+model.optimizer.momentum=0.5")
SCHEDULER = "+model.scheduler._target_=torch.optim.lr_scheduler."


def train(*overrides):
    return sptlab.train("hurst", *TINY, *overrides)


def curve(run, name):
    return pd.read_csv(run.path / "curves.csv").query(f"name == '{name}'").set_index("step").value


def record(run):
    return json.loads((run.path / "run.json").read_text())


def weights(run):
    return load_file(run.path / "model.safetensors")


def test_an_optimizer_and_a_scheduler_of_torch_are_used_and_resume():
    steps = ("+model.scheduler.step_size=2", "+model.scheduler.gamma=0.5")
    parts = (*SGD, "model.optimizer.lr=0.1", f"{SCHEDULER}StepLR", *steps)
    whole, half = train(*parts), train(*parts, "trainer.max_steps=4", "trainer.validations=2")
    assert list(curve(whole, "lr")) == pytest.approx([0.1, 0.05, 0.025, 0.0125])
    assert (curve(whole, "gradient_norm") > 0).all()
    assert set(curve(whole, "parameters")) == {sum(w.numel() for w in whole.model.parameters())}
    state = torch.load(whole.path / "checkpoints/last.ckpt")["optimizer_states"][0]
    assert state["param_groups"][0]["momentum"] == 0.5
    longer = sptlab.train(f"resume={half.path}", "trainer.max_steps=8")
    torch.testing.assert_close(weights(longer), weights(whole), rtol=0, atol=0)


def test_a_plateau_lowers_the_rate():
    stuck = ("+model.scheduler.patience=0", "+model.scheduler.threshold=0.9")
    run = train(f"{SCHEDULER}ReduceLROnPlateau", *stuck, "model.optimizer.lr=0.01")
    assert list(curve(run, "lr")) == pytest.approx([0.01, 0.01, 0.001, 0.0001])


def test_early_stopping_ends_a_run_that_can_then_go_on():
    run = train("callbacks=early_stopping", "callbacks.early_stopping={patience:1,min_delta:1.0}")
    assert record(run)["steps"] == 4 and "step 4 of 8" in (run.path / "report.html").read_text()
    assert record(sptlab.train(f"resume={run.path}", "~callbacks.early_stopping"))["steps"] == 8


def test_a_run_ends_with_its_best_checkpoint():
    worst = ("callbacks.model_checkpoint.monitor=val/mae", "callbacks.model_checkpoint.mode=max")
    run = train("callbacks=model_checkpoint", *worst)
    assert run.metrics["val/mae"] == pytest.approx(curve(run, "val/mae").max())
    assert run.metrics["val/mae"] != pytest.approx(curve(run, "val/mae")[8])


@pytest.mark.integration
def test_several_loggers_get_the_curves_and_the_scores():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train("logger=[csv,tensorboard]")
    table = pd.read_csv(run.path / "csv/version_0/metrics.csv")
    assert list(table["loss"].dropna()) == pytest.approx(list(curve(run, "loss")))
    assert table["test/mae"].dropna().item() == pytest.approx(run.metrics["mae"])
    events = EventAccumulator(str(run.path / "tensorboard/version_0")).Reload()
    assert [e.value for e in events.Scalars("val/mae")] == pytest.approx(
        list(curve(run, "val/mae"))
    )


def test_init_starts_from_a_runs_weights():
    first = train("seed=1")
    still = ("model.optimizer.lr=1e-12", f"init={first.path}")
    for tuned in (train(*still), sptlab.train(*still[::-1], "seed=2")):
        torch.testing.assert_close(weights(tuned), weights(first))
    with pytest.raises(SptlabError, match="do not fit"):
        train(*still, "model.network.dense=[5]", "out=run")
    assert not Path("run").exists() and not first.model.training


@pytest.mark.parametrize(
    ("flags", "drawn"),
    [
        ("+trainer.overfit_batches=1", [0] * 8),
        ("+trainer.limit_train_batches=3", [0, 1, 2] * 2 + [0, 1]),
        ("+trainer.limit_train_batches=2 +trainer.max_epochs=2", [0, 1] * 2),
        ("+trainer.fast_dev_run=true", [0]),
    ],
)
def test_trainer_flags_choose_the_batches(flags, drawn, monkeypatch):
    seen, batch, loss = [], Simulation.batch, HurstNetwork.loss

    def numbered(self, seed, rank, step, device):
        return batch(self, seed, rank, step, device) | {"step": torch.tensor([step])}

    def noting(self, batch):
        seen.extend(batch["step"].tolist() * torch.is_grad_enabled())
        return loss(self, batch)

    monkeypatch.setattr(Simulation, "batch", numbered)
    monkeypatch.setattr(HurstNetwork, "loss", noting)
    run = train(*flags.split())
    assert seen == drawn and record(run)["steps"] == len(drawn)
    assert torch.load(run.path / "checkpoints/last.ckpt")["global_step"] == len(drawn)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("+trainer.max_epochs=3", "needs epochs"),
        ("+trainer.overfit_batches=0.1", "whole number of batches"),
        ("callbacks=early_stopping data.validation_size=0", "no such set"),
        ("+trainer.logger=false", "Use logger="),
        ("+model.optimizer._target_=torch.optim.SGD +model.optimizer.momentun=1", "momentun"),
        ("+model.scheduler._target_=torch.optim.lr_scheduler.StepLR", "step_size"),
        ("+callbacks.mine._target_=builtins.dict", "must name a pytorch_lightning.Callback"),
    ],
)
def test_a_part_that_cannot_work_is_refused_before_training(overrides, message):
    with pytest.raises(SptlabError, match=message):
        train(*overrides.split(), "out=run")
    assert not Path("run").exists()


@pytest.mark.integration
def test_a_time_limit_leaves_a_checkpoint_to_go_on_from():
    run = train("trainer.max_steps=1000000", "+trainer.max_time={seconds:0.3}")
    steps = record(run)["steps"]
    assert 0 < steps == torch.load(run.path / "checkpoints/last.ckpt")["global_step"] < 1000
    assert record(sptlab.train(f"resume={run.path}"))["steps"] > steps


def test_a_nan_after_the_last_logged_step_fails_the_run(monkeypatch):
    loss, calls = HurstNetwork.loss, []

    def late(self, batch):
        calls.extend([0] * torch.is_grad_enabled())
        return loss(self, batch) * (float("nan") if len(calls) == 7 else 1)

    monkeypatch.setattr(HurstNetwork, "loss", late)
    with pytest.raises(SptlabError, match="The loss is"):
        train("trainer.max_steps=7", "trainer.validations=2", "out=run")
    assert json.loads(Path("run/run.json").read_text())["status"] == "failed"
    assert torch.load("run/checkpoints/last.ckpt")["global_step"] == 6


def test_a_checkpoint_with_a_zeroed_block_is_refused():
    run = train("model.network.dense=[2048]")
    path = run.path / "checkpoints/last.ckpt"
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    path.write_bytes(content)
    with pytest.raises(SptlabError, match="damaged"):
        sptlab.train(f"resume={run.path}", "trainer.max_steps=16")


def test_training_inside_a_hydra_app_leaves_it_and_torchs_seed_alone(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    torch.manual_seed(123)
    state = torch.get_rng_state()
    with hydra.initialize_config_dir(str(tmp_path)):
        theirs = GlobalHydra.instance().hydra
        sptlab.evaluate(train())
        assert GlobalHydra.instance().hydra is theirs and hydra.compose("theirs").answer == 42
    assert torch.equal(torch.get_rng_state(), state)


MODULE = """
import pytorch_lightning as pl, torch

class Plain(pl.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(1, 1)

    def forward(self, batch):
        steps = batch["positions"].diff(dim=1)
        memory = (steps[:, 1:] * steps[:, :-1]).sum((1, 2)) / steps.square().sum((1, 2))
        return self.layer(memory[:, None])[:, 0]

    def training_step(self, batch, index):
        return (self(batch) - batch["hurst"][:, 0]).square().mean()

    def validation_step(self, batch, index):
        self.log("own_loss", self.training_step(batch, index), batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)
"""


@pytest.mark.integration
def test_a_plain_lightning_module_trains_reopens_and_analyses(lab, fbm, monkeypatch):
    lab({"plain.py": MODULE, "model/plain.yaml": "_target_: plain.Plain\nlr: 0.5"})
    run = sptlab.train("hurst", "model=plain", "debug=default", "trainer.max_steps=60")
    assert run.metrics["mae"] < 0.12 and len(curve(run, "own_loss")) == 2
    assert sptlab.evaluate(run).metrics == run.metrics
    assert type(run.model).__name__ == "Plain"
    tracks = sptlab.Tracks.from_stack(fbm(10, 60, 0.8)[0])
    camera = {"exposure": 0, "localization_error": 0, "screen": False}
    points = sptlab.analyze("hurst", tracks, weights=run.path, **camera).tables["points"]
    assert points["hurst"].mean() == pytest.approx(0.8, abs=0.1)
    monkeypatch.delenv("SPTLAB_HOME")  # for anyone else it is a stranger's code
    with pytest.raises(SptlabError, match="may not start"):
        sptlab.analyze("hurst", tracks, weights=run.path, **camera)


SCHEDULED = """
class Scheduled(Plain):
    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), 0.1)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]
"""


def test_a_plain_modules_scheduler_advances_with_each_validation(lab):
    config = "_target_: scheduled.Scheduled\nlr: 0.1"
    lab({"scheduled.py": MODULE + SCHEDULED, "model/scheduled.yaml": config})
    run = sptlab.train("hurst", "model=scheduled", *(o for o in TINY if "network" not in o))
    assert list(curve(run, "lr")) == pytest.approx([0.1, 0.05, 0.025, 0.0125])


LOGGER, CALLBACK = "pytorch_lightning.loggers.", "pytorch_lightning.callbacks."


def test_a_strangers_lightning_parts_start_no_code_and_write_nowhere_else():
    run = train(*SGD, "callbacks=model_checkpoint", "logger=csv")
    config = yaml.safe_load((run.path / "config.yaml").read_text())
    keep = {"_target_": f"{CALLBACK}ModelCheckpoint"}
    changes = [
        {"callbacks": {"a": {"_target_": "os.mkdir", "_args_": ["made"]}}},
        {"callbacks": {"a": keep | {"dirpath": "made"}}},
        {"callbacks": {"a": keep | {"_args_": ["made"]}}},
        {"callbacks": {"a": keep | {"filename": "../../../made"}}},
        {"logger": {"_target_": f"{LOGGER}CSVLogger", "save_dir": "made"}},
        {"logger": {"_target_": f"{LOGGER}CSVLogger", "name": "../made"}},
        {"logger": {"_target_": f"{LOGGER}MLFlowLogger"}},
        {
            "model": config["model"]
            | {"scheduler": {"_target_": "torch.optim.lr_scheduler.partial"}}
        },
        {
            "model": config["model"]
            | {"scheduler": {"_target_": "torch.optim.optimizer.torch.load"}}
        },
    ]
    for number, change in enumerate(changes):
        theirs = Path(shutil.copytree(run.path, f"theirs{number}"))
        (theirs / "config.yaml").write_text(yaml.safe_dump(config | change))
        with pytest.raises(SptlabError, match="may not start"):
            sptlab.train(f"resume={theirs}", "trainer.max_steps=10")
    assert sptlab.evaluate("theirs0").metrics == run.metrics  # which needs no callback
    assert not Path("made").exists()
    assert record(sptlab.train(f"resume={run.path}", "trainer.max_steps=10"))["steps"] == 10
