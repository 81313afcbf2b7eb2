"""Lightning's Trainer, with sptlab's checkpoints, ranks and progress bar."""

import inspect
import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pytorch_lightning as pl
from pydantic import NonNegativeInt, PositiveInt
from pytorch_lightning.loggers import Logger
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from tqdm.auto import tqdm

from sptlab.errors import SptlabError, unknown
from sptlab.options import Options
from sptlab.training.capture import Captured, require_capturable
from sptlab.training.checkpoints import CHECKPOINT, Checkpoint, Files
from sptlab.training.module import TrainingModule
from sptlab.training.ranks import Place, helped
from sptlab.training.stopping import stoppable

HARMLESS = (
    ".*LeafSpec",  # between Lightning and torch
    ".*sync_dist=True",  # rank 0 alone scores the validation set
)


class Plan(Options):
    """The settings that sptlab reads itself. The others are Lightning's."""

    max_steps: PositiveInt
    validations: NonNegativeInt
    log_every_n_steps: PositiveInt
    enable_progress_bar: bool
    strategy: Literal["auto", "ddp", "ddp_spawn", "ddp_find_unused_parameters_true"] = "auto"
    num_nodes: Literal[1] = 1
    capture: bool = False  # saved configs may lack it


@dataclass(frozen=True)
class FitContext:
    """Where and how one estimator is fitted."""

    name: str
    folder: Path
    seed: int
    settings: Mapping[str, Any]  # the `trainer` config
    loggers: Sequence[Logger]

    @property
    def plan(self) -> Plan:
        return Plan.parse({k: v for k, v in self.settings.items() if k in Plan.model_fields})

    @property
    def interval(self) -> int:
        """The steps between validations, and so between checkpoints."""
        return max(self.settings["max_steps"] // max(self.settings["validations"], 1), 1)

    def fit(self, module: TrainingModule) -> None:
        """Train, going on from the folder's checkpoint if it has one."""
        with stoppable():
            trainer = self.trainer()
            if trainer.num_devices == 1:
                self._fit(module, 0, trainer)
                return
            work = partial(replace(self, loggers=[])._fit, module)
            backend = "nccl" if trainer.strategy.root_device.type == "cuda" else "gloo"
            with helped(work, trainer.num_devices, backend):
                self._fit(module, 0)

    def _fit(self, module: TrainingModule, rank: int, lone: pl.Trainer | None = None) -> None:
        search = "find_unused" in self.settings.get("strategy", "")
        trainer = lone or self.trainer(rank, DDPStrategy(find_unused_parameters=search))
        checkpoint = (self.folder / CHECKPOINT).absolute()
        with warnings.catch_warnings():
            for message in HARMLESS:
                warnings.filterwarnings("ignore", message)
            saved = checkpoint if checkpoint.exists() else None
            module.captured = Captured(module.network) if self.plan.capture else None
            trainer.fit(module, ckpt_path=saved, weights_only=True)
            module.captured = None  # frees the graphs' memory

    def trainer(self, rank: int = 0, strategy: DDPStrategy | str = "auto") -> pl.Trainer:
        """Building it checks the settings, and starts nothing."""
        if "TORCHELASTIC_RUN_ID" in os.environ:
            raise SptlabError("Leave out torchrun: with trainer.devices=, sptlab starts the ranks.")
        known = {*Plan.model_fields, *inspect.signature(pl.Trainer).parameters}
        for key in self.settings.keys() - known:
            raise unknown("option", f"trainer.{key}", [f"trainer.{name}" for name in known])
        for name in ("pytorch_lightning", "lightning_fabric"):
            logging.getLogger(name).setLevel(logging.WARNING)
        try:
            plan, every = self.plan, self.interval
            callbacks: list[pl.Callback] = [Checkpoint(self.folder / CHECKPOINT, every)]
            if plan.enable_progress_bar and rank == 0:
                callbacks.append(Progress(self.name))
            trainer = pl.Trainer(
                **{k: v for k, v in self.settings.items() if k not in Plan.model_fields},
                max_steps=plan.max_steps,
                log_every_n_steps=min(plan.log_every_n_steps, every),
                strategy=strategy,
                plugins=[Place(rank), Files()],
                default_root_dir=self.folder,
                logger=list(self.loggers) or False,
                callbacks=callbacks,
                val_check_interval=every * self.settings.get("accumulate_grad_batches", 1),
                check_val_every_n_epoch=None,
                num_sanity_val_steps=0,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            )
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise SptlabError(f"trainer: {error}") from None
        if plan.capture:
            require_capturable(trainer)
        return trainer


class Progress(pl.Callback):
    """One bar over all the steps, which Lightning's own cannot give for an endless stream."""

    def __init__(self, name: str) -> None:
        self.name = name

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.bar = tqdm(
            desc=self.name, total=trainer.max_steps, initial=trainer.global_step, mininterval=0.5
        )

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        if self.bar.update(trainer.global_step - self.bar.n):
            self.bar.set_postfix(trainer.progress_bar_metrics, refresh=False)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.bar.set_postfix(trainer.progress_bar_metrics, refresh=False)
        self.bar.close()

    def on_exception(self, *_: Any, **__: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.close()
