"""Lightning's Trainer, with sptlab's checkpoints and progress bar."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from tqdm.auto import tqdm

from sptlab.errors import SptlabError

CHECKPOINT = Path("checkpoints", "last.ckpt")


@dataclass(frozen=True)
class Session:
    """Where and how one estimator is fitted."""

    name: str
    folder: Path
    seed: int
    settings: Mapping[str, Any]  # the `trainer` config
    loggers: Sequence[Logger]

    def fit(self, module: pl.LightningModule) -> None:
        """Train, going on from the folder's checkpoint if it has one."""
        settings = dict(self.settings)
        if not (isinstance(settings["max_steps"], int) and settings["max_steps"] > 0):
            raise SptlabError("trainer.max_steps must be a whole number above 0.")
        every = max(settings["max_steps"] // max(settings.pop("validations"), 1), 1)
        settings["log_every_n_steps"] = min(settings["log_every_n_steps"], every)
        checkpoint = self.folder / CHECKPOINT
        callbacks: list[pl.Callback] = [Checkpoint(checkpoint, every)]
        if settings.pop("enable_progress_bar"):
            callbacks.append(Progress(self.name))
        logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
        logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*LeafSpec.*")  # between Lightning and torch
            try:
                trainer = pl.Trainer(
                    **settings,
                    default_root_dir=self.folder,
                    logger=list(self.loggers) or False,
                    callbacks=callbacks,
                    val_check_interval=every,
                    check_val_every_n_epoch=None,
                    num_sanity_val_steps=0,
                    enable_checkpointing=False,
                    enable_progress_bar=False,
                    enable_model_summary=False,
                )
            except (MisconfigurationException, TypeError, ValueError) as error:
                raise SptlabError(f"trainer: {error}") from None
            if trainer.world_size > 1:
                raise SptlabError("A run trains on one device. Set trainer.devices=1.")
            saved = checkpoint if checkpoint.exists() else None
            trainer.fit(module, ckpt_path=saved, weights_only=True)


class Checkpoint(pl.Callback):
    """Saves between steps only, and by renaming, so that the file is always whole."""

    def __init__(self, path: Path, every: int) -> None:
        self.path, self.every = path, every

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        step = trainer.global_step
        if step % self.every == 0 or step == trainer.max_steps or trainer.received_sigterm:
            partial = self.path.with_suffix(".partial")
            trainer.save_checkpoint(partial, weights_only=False)
            partial.replace(self.path)


class Progress(pl.Callback):
    """One bar over all the steps, which Lightning's own cannot give for an endless stream."""

    def __init__(self, name: str) -> None:
        self.name = name

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.bar = tqdm(
            desc=self.name, total=trainer.max_steps, initial=trainer.global_step, mininterval=0.5
        )

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        if self.bar.update():
            self.bar.set_postfix(trainer.progress_bar_metrics, refresh=False)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.bar.set_postfix(trainer.progress_bar_metrics, refresh=False)
        self.bar.close()

    def on_exception(self, *_: Any, **__: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.close()
