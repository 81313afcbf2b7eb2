"""`FitContext`, which turns the `trainer` config into a Lightning Trainer and runs it."""

import inspect
import logging
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any, Literal

import pytorch_lightning as pl
import torch
from pydantic import NonNegativeInt, PositiveInt
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers.logger import DummyLogger, Logger
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.model_helpers import is_overridden

from sptlab.errors import SptlabError, unknown
from sptlab.evaluation.base import direction_by_name
from sptlab.nn import store
from sptlab.nn.device import current_device, own_random_state
from sptlab.options import Options
from sptlab.runtime import keep_freed_memory
from sptlab.simulate.batch import batches_of
from sptlab.training.callbacks import (
    EpochSchedulers,
    Progress,
    StepSeeds,
    TrainingCurves,
    Validation,
)
from sptlab.training.capture import CapturedLoss, obstacle_to_capture
from sptlab.training.checkpoints import (
    CHECKPOINT,
    AtomicCheckpointIO,
    ResumeCheckpoint,
    read_checkpoint,
    sigterm_interrupts,
)
from sptlab.training.data import Data
from sptlab.training.module import BatchStream, TrainingModule
from sptlab.training.ranks import LocalEnvironment, spawn_ranks

HARMLESS_WARNINGS = (
    ".*LeafSpec",  # between Lightning and torch
    ".*sync_dist=True",  # every rank logs the same values
    "GPU available but not used",  # Apple's is used only on request
    "Checkpoint directory .* exists and is not empty",  # a resumed run's
    "You're resuming from a checkpoint that ended before the epoch ended",  # the stream seeks
    "Be aware that when using `ckpt_path`",  # a run may resume with other callbacks
    "The number of training batches .* is smaller than the logging interval",
    ".*resulted in an ambiguous collection",  # every batch of a user's module is a dict
)
# Arguments of Lightning's Trainer that sptlab sets itself -> what to give instead
REFUSED_FLAGS = {
    "callbacks": "callbacks=",
    "logger": "logger=",
    "default_root_dir": "out=",
    "enable_checkpointing": "callbacks=model_checkpoint; a run always keeps its last checkpoint",
    "plugins": "trainer.precision or trainer.devices",
    "check_val_every_n_epoch": "trainer.validations or trainer.val_check_interval",
}

Validate = Callable[[], dict[str, float]]


class TrainerSettings(Options):
    """The keys of the `trainer` config that sptlab reads. The others go to Lightning unread."""

    max_steps: PositiveInt
    validations: NonNegativeInt
    log_every_n_steps: PositiveInt
    enable_progress_bar: bool
    # Saved configs may lack the rest.
    accelerator: str = "auto"
    capture: bool | Literal["auto"] = False
    strategy: Literal["auto", "ddp", "ddp_spawn", "ddp_find_unused_parameters_true"] = "auto"
    num_nodes: Literal[1] = 1
    precision: Literal[32, "32", "32-true", 16, "16", "16-mixed", "bf16", "bf16-mixed"] = "32-true"
    # The stream has no end, so these are numbers of batches and never shares of an epoch.
    val_check_interval: PositiveInt | None = None
    limit_train_batches: PositiveInt | None = None
    overfit_batches: NonNegativeInt = 0

    @property
    def epoch_batches(self) -> int | None:
        """The batches of an epoch, if the stream is cut to its first ones."""
        return self.overfit_batches or self.limit_train_batches


@dataclass(frozen=True)
class FitContext:
    """Where and how one estimator is fitted."""

    name: str
    folder: Path
    seed: int
    settings: Mapping[str, Any]  # the `trainer` config
    loggers: Sequence[Logger]
    callbacks: Sequence[pl.Callback] = ()  # the user's; each fit gets copies of them
    direction: Callable[[str], int] = direction_by_name  # of the validation scores
    init: tuple[Path, Path] | None = None  # a run to take the first weights from, and this run
    steps_done: dict[Path, int] = field(default_factory=dict)  # by folder, filled by `fit`

    @property
    def plan(self) -> TrainerSettings:
        given = {k: v for k, v in self.settings.items() if k in TrainerSettings.model_fields}
        if given.get("limit_train_batches") == 1 and isinstance(
            given["limit_train_batches"], float
        ):
            del given["limit_train_batches"]  # to Lightning 1.0 is all, and 1 is one batch
        for key in ("val_check_interval", "limit_train_batches", "overfit_batches"):
            if isinstance(given.get(key), float) and given[key]:
                raise SptlabError(
                    f"trainer.{key}={given[key]}: the stream of batches has no end to take a "
                    "share of. Give a whole number of batches."
                )
        return TrainerSettings.parse(given)

    @property
    def interval(self) -> int:
        """The steps between validations, and so between checkpoints."""
        plan = self.plan
        if plan.val_check_interval:
            return max(plan.val_check_interval // self._accumulated, 1)
        return max(plan.max_steps // max(plan.validations, 1), 1)

    @property
    def _accumulated(self) -> int:
        return self.settings.get("accumulate_grad_batches", 1)

    def fit(self, module: pl.LightningModule, data: Data, validate: Validate = dict) -> None:
        """Train, going on from the folder's checkpoint if it has one.

        `validate` gives the scores of the validation set, named `val/...`. The module ends in
        eval mode on the current device.
        """
        if self.init:
            source = self.init[0] / self.folder.relative_to(self.init[1]) / store.FILE
            if source.exists():  # a baseline or fold that the other run lacks starts afresh
                store.load_into(module.get_submodule("network" if _is_ours(module) else ""), source)
        module.train()
        keep_freed_memory()
        with sigterm_interrupts(), own_random_state():
            trainer = self.trainer(validate)
            if trainer.num_devices > 1:
                work = partial(replace(self, loggers=[])._fit_rank, module, data, dict)
                backend = "nccl" if trainer.strategy.root_device.type == "cuda" else "gloo"
                with spawn_ranks(work, trainer.num_devices, backend):
                    trainer = self._fit_rank(module, data, validate, 0)
            else:
                self._run(trainer, module, data)
        self.steps_done[self.folder] = trainer.global_step
        kept = trainer.checkpoint_callback
        if isinstance(kept, ModelCheckpoint) and kept.monitor and kept.best_model_path:
            best = self.folder / CHECKPOINT.parent / "kept" / Path(kept.best_model_path).name
            best = best if best.exists() else Path(kept.best_model_path)  # the run may have moved
            module.load_state_dict(read_checkpoint(best)["state_dict"])
        module.to(current_device()).eval()  # Lightning leaves it on the CPU

    def _fit_rank(
        self, module: pl.LightningModule, data: Data, validate: Validate, rank: int
    ) -> pl.Trainer:
        search = "find_unused" in self.plan.strategy
        trainer = self.trainer(validate, rank, DDPStrategy(find_unused_parameters=search))
        self._run(trainer, module, data)
        return trainer

    def _run(self, trainer: pl.Trainer, module: Any, data: Data) -> None:
        stream = BatchStream(data, self.seed, trainer, self.plan.epoch_batches)
        if _has_validation_step(module):
            validation: list[Any] = [b for part in data.validation for b in batches_of(part)]
        else:  # one empty step, after which the callback `Validation` scores the whole set
            validation, module.validation_step = [0], MethodType(_no_step, module)
        if self._captures(trainer, module):
            module.captured = CapturedLoss(module.network)
        checkpoint = (self.folder / CHECKPOINT).absolute()
        saved = checkpoint if checkpoint.exists() else None
        try:
            with warnings.catch_warnings():
                for message in HARMLESS_WARNINGS:
                    warnings.filterwarnings("ignore", message)
                trainer.fit(
                    module, stream, _Batches(validation), ckpt_path=saved, weights_only=True
                )
        except MisconfigurationException as error:
            raise SptlabError(f"Lightning: {error}") from None
        except RuntimeError as error:
            if not str(error).startswith("Early stopping conditioned on"):
                raise
            raise SptlabError(str(error)) from None  # it names what can be monitored
        finally:
            vars(module).pop("validation_step", None)
            if _is_ours(module):
                module.captured = None  # frees the graphs' memory

    def _captures(self, trainer: pl.Trainer, module: Any) -> bool:
        if self.plan.capture == "auto":
            return (
                _is_ours(module) and module.network.capturable and not obstacle_to_capture(trainer)
            )
        if self.plan.capture and not _is_ours(module):
            raise SptlabError("trainer.capture=true needs a Network, not a LightningModule.")
        return self.plan.capture

    def trainer(
        self, validate: Validate = dict, rank: int = 0, strategy: DDPStrategy | str = "auto"
    ) -> pl.Trainer:
        """The Trainer of one rank. Building it checks the settings, and starts nothing."""
        self._refuse_flags()
        for name in ("pytorch_lightning", "lightning_fabric"):
            logging.getLogger(name).setLevel(logging.WARNING)
        plan = self.plan
        log_every = 1 if self.settings.get("fast_dev_run") else plan.log_every_n_steps
        log_every = min(log_every, self.interval)
        flags: dict[str, Any] = {"num_sanity_val_steps": 0, "enable_model_summary": False}
        flags |= {k: v for k, v in self.settings.items() if k not in TrainerSettings.model_fields}
        callbacks = self._callbacks(validate, rank, log_every)
        try:
            with warnings.catch_warnings():
                for message in HARMLESS_WARNINGS:
                    warnings.filterwarnings("ignore", message)
                trainer = pl.Trainer(
                    **flags,
                    accelerator=accelerator_of(self.settings),
                    precision=plan.precision,
                    strategy=strategy,
                    max_steps=plan.max_steps,
                    limit_train_batches=plan.epoch_batches,
                    val_check_interval=self.interval * self._accumulated,
                    check_val_every_n_epoch=None,
                    log_every_n_steps=log_every,
                    plugins=[LocalEnvironment(rank), AtomicCheckpointIO()],
                    default_root_dir=self.folder,
                    logger=list(self.loggers) or (DummyLogger() if self.callbacks else False),
                    callbacks=callbacks,
                    enable_checkpointing=any(isinstance(c, ModelCheckpoint) for c in callbacks),
                    enable_progress_bar=any(isinstance(c, ProgressBar) for c in callbacks),
                )
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise SptlabError(f"trainer: {error}") from None
        if plan.capture is True and (obstacle := obstacle_to_capture(trainer)):
            raise SptlabError(f"trainer.capture=true needs {obstacle}.")
        return trainer

    def _refuse_flags(self) -> None:
        if "TORCHELASTIC_RUN_ID" in os.environ:
            raise SptlabError("Leave out torchrun: with trainer.devices=, sptlab starts the ranks.")
        known = {*TrainerSettings.model_fields, *inspect.signature(pl.Trainer).parameters}
        for key in self.settings.keys() - known:
            raise unknown("option", f"trainer.{key}", [f"trainer.{name}" for name in known])
        for key in self.settings.keys() & REFUSED_FLAGS.keys():
            raise SptlabError(f"trainer.{key} cannot be set. Use {REFUSED_FLAGS[key]}.")
        for key in ("max_epochs", "min_epochs"):
            if self.settings.get(key) not in (None, -1) and not self.plan.epoch_batches:
                raise SptlabError(
                    f"trainer.{key} needs epochs, and the stream of batches has no end. Use "
                    "trainer.max_steps, or make epochs with +trainer.limit_train_batches=."
                )

    def _callbacks(self, validate: Validate, rank: int, log_every: int) -> list[pl.Callback]:
        theirs = deepcopy(list(self.callbacks))
        for callback in theirs:
            if isinstance(callback, ModelCheckpoint) and callback.dirpath is None:
                callback.dirpath = str((self.folder / CHECKPOINT.parent / "kept").absolute())
        ours = [
            StepSeeds(self.seed),
            TrainingCurves(log_every),
            Validation(validate, self.direction),
            ResumeCheckpoint(self.folder / CHECKPOINT, self.interval),
        ]
        if not self.plan.epoch_batches:
            ours.append(EpochSchedulers())
        has_bar = any(isinstance(callback, ProgressBar) for callback in theirs)
        if self.plan.enable_progress_bar and rank == 0 and not has_bar:
            ours.append(Progress(self.name))
        return ours + theirs


def accelerator_of(settings: Mapping[str, Any]) -> str:
    """The `trainer` config's kind of device. Unlike Lightning's, `auto` never takes Apple's GPU."""
    name = settings.get("accelerator", "auto")
    if name == "gpu":
        return "mps" if torch.backends.mps.is_available() else "cuda"
    return ("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name


@dataclass(frozen=True)
class _Batches:
    """A list of batches, which Lightning would otherwise take for a list of loaders."""

    batches: list[Any]

    def __iter__(self) -> Any:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)


def _is_ours(module: Any) -> bool:
    return isinstance(module, TrainingModule)


def _has_validation_step(module: pl.LightningModule) -> bool:
    return is_overridden("validation_step", module)


def _no_step(module: pl.LightningModule, *_: Any) -> None:
    pass
