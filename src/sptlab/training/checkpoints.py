"""Checkpoints and signals, which let a run stop at any moment and lose nothing."""

import pickle
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any
from zipfile import BadZipFile, ZipFile

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from sptlab.errors import SptlabError
from sptlab.report.folder import replacing
from sptlab.training.callbacks import diverged

CHECKPOINT = Path("checkpoints", "last.ckpt")
# submitit is told of a preemption or a time limit by SIGUSR2, and then requeues the job.
SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGUSR2")]


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint's tensors and plain values. It can run no code, and damage is refused."""
    try:
        with ZipFile(path) as archive:
            if archive.testzip():  # torch writes checksums, but does not compare them
                raise BadZipFile
        return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, BadZipFile, RuntimeError, EOFError, OSError, ValueError):
        raise SptlabError(
            f"{path} is damaged, or holds more than tensors. Delete it to train from the start."
        ) from None


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes checkpoints that are whole or absent, and reads them with `read_checkpoint`."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        # The config holds a module's hyperparameters, which may be objects that cannot be read
        # back safely. Without the timer's state, `max_time` starts anew when a run resumes.
        checkpoint.pop("hyper_parameters", None)
        checkpoint.get("callbacks", {}).pop("Timer", None)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class ResumeCheckpoint(pl.Callback):
    """Saves the state to resume from `every` so many steps, and when training ends.

    A signal waits for the step's end and a save, and then takes its course.
    """

    def __init__(self, path: Path, every: int) -> None:
        self.path, self.every = path, every
        self.waiting: list[int] = []
        # Read now, before Lightning puts in its own handler, which exits with 0 after SIGTERM.
        handlers = {s: signal.getsignal(s) for s in SIGNALS if _in_main_thread()}
        self.usual: dict[int, Any] = {s: handler for s, handler in handlers.items() if handler}

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.step = self.saved_step = trainer.global_step
        for number in self.usual:
            signal.signal(number, self._defer)

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        if trainer.global_step == self.step:  # gradients are still being accumulated
            return
        self.step = trainer.global_step
        asked = trainer.strategy.reduce_boolean_decision(bool(self.waiting), all=False)
        if asked or self.step % self.every == 0 or self.step == trainer.max_steps:
            self._save(trainer)
        if asked:
            self._deliver()

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.saved_step != trainer.global_step:  # a callback or a time limit ended it early
            self._save(trainer)
        for number, handler in self.usual.items():
            signal.signal(number, handler)
        self._deliver()

    def _save(self, trainer: pl.Trainer) -> None:
        if not all(weights.isfinite().all() for weights in trainer.lightning_module.parameters()):
            raise diverged(trainer, "The loss is no longer finite")
        trainer.save_checkpoint(self.path, weights_only=False)
        self.saved_step = trainer.global_step

    def _defer(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in self.waiting:  # a second Ctrl-C does not wait
            raise KeyboardInterrupt
        self.waiting.append(number)

    def _deliver(self) -> None:
        while self.waiting:
            # SIGTERM comes last, so that a preempted job is requeued first.
            number = min(self.waiting, key=signal.SIGTERM.__eq__)
            self.waiting.remove(number)
            if callable(self.usual[number]):
                self.usual[number](number, None)


@contextmanager
def sigterm_interrupts(insist: bool = False) -> Iterator[None]:
    """Inside, SIGTERM acts as Ctrl-C does. Unless we `insist`, a caller's own handler stays.

    The handlers are put back afterwards, also if training fails with its own in place.
    """
    usual = {number: signal.getsignal(number) for number in SIGNALS if _in_main_thread()}
    if usual and (insist or usual[signal.SIGTERM] == signal.SIG_DFL):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in usual.items():
            if handler is not None:
                signal.signal(number, handler)


def _in_main_thread() -> bool:
    """Only there can Python handle signals."""
    return threading.current_thread() is threading.main_thread()
