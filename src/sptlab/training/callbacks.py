"""The Lightning callbacks of every run: seeds, schedulers, curves, validation and progress."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from tqdm.auto import tqdm

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Objective


class StepSeeds(pl.Callback):
    """Seeds dropout from the run's seed, the rank and the step, so that resuming is exact."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if pl_module.device.type == "cuda":  # only once: after a new seed, cuDNN waits for the host
            torch.cuda.manual_seed(self._seed(trainer))

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        torch.default_generator.manual_seed(self._seed(trainer))

    def _seed(self, trainer: pl.Trainer) -> int:
        key = [self.seed, trainer.global_rank, trainer.global_step]
        return int(np.random.SeedSequence(key).generate_state(1)[0])


class EpochSchedulers(pl.Callback):
    """Advances a module's per-epoch schedulers with each validation, where there are no epochs."""

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        for config in trainer.lr_scheduler_configs:
            if config.interval == "epoch":
                config.interval = "step"
                config.frequency *= int(trainer.val_check_interval)


class TrainingCurves(pl.Callback):
    """Logs the mean loss, learning rate, gradient norm and throughput `every` so many steps.

    A call of Lightning's `log` costs as much as a step of a small network, so the steps between
    make none. A loss that is not finite fails the run.
    """

    def __init__(self, every: int) -> None:
        self.every = every
        self.losses: list[torch.Tensor] = []  # since they were last logged, as are the tracks
        self.tracks = 0
        self.due: dict[str, Any] = {}

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.since, self.step = time.perf_counter(), trainer.global_step
        self.due["parameters"] = float(sum(weights.numel() for weights in pl_module.parameters()))

    def on_before_optimizer_step(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, optimizer: Any
    ) -> None:
        if (trainer.global_step + 1) % self.every == 0:
            gradients = [w.grad for w in pl_module.parameters() if w.grad is not None]
            self.due["lr"] = float(optimizer.param_groups[0]["lr"])
            self.due["gradient_norm"] = torch.nn.utils.get_total_norm(gradients)

    def on_train_batch_end(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, outputs: Any, batch: Any, *_: Any
    ) -> None:
        if outputs and "loss" in outputs:  # Lightning has divided it by the accumulated batches
            self.losses.append(outputs["loss"])
        self.tracks += len(next(iter(batch.values()))) * trainer.world_size
        steps, now = trainer.global_step - self.step, time.perf_counter()
        if not steps or trainer.global_step % self.every:
            return
        if self.losses:
            pl_module.log("loss", self._mean_loss(trainer), prog_bar=True)
        self.due["throughput/steps_per_second"] = steps / (now - self.since)
        self.due["throughput/tracks_per_second"] = self.tracks / (now - self.since)
        pl_module.log_dict(self.due)
        self.losses, self.tracks, self.due = [], 0, {}
        self.since, self.step = now, trainer.global_step

    def on_validation_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.paused = time.perf_counter()

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if not trainer.sanity_checking:
            self.since += time.perf_counter() - self.paused

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.losses:
            self._mean_loss(trainer)

    def _mean_loss(self, trainer: pl.Trainer) -> torch.Tensor:
        mean = torch.stack(self.losses).mean() * trainer.accumulate_grad_batches
        mean = trainer.strategy.reduce(mean)
        if not mean.isfinite():
            raise diverged(trainer, f"The loss is {mean}")
        return mean


def diverged(trainer: pl.Trainer, symptom: str) -> SptlabError:
    """The error for a training that has run off to infinity."""
    return SptlabError(f"{symptom} at step {trainer.global_step}. Lower model.optimizer.lr.")


class Validation(pl.Callback):
    """Logs the scores that `validate` takes on the whole validation set.

    `val/score` is the run's main score. Other callbacks can also monitor `val/objective`, which is
    that score, or else the validation loss, signed so that lower is better.
    """

    def __init__(
        self, validate: Callable[[], dict[str, float]], direction: Callable[[str], int]
    ) -> None:
        self.validate, self.direction = validate, direction

    def on_validation_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        with torch.autocast(pl_module.device.type, enabled=False):  # as the final scores are taken
            scores = trainer.strategy.broadcast(self.validate() if trainer.is_global_zero else {})
        for place, (name, value) in enumerate(scores.items()):
            pl_module.log(name, float(value), prog_bar=place == 0)
        lower_is_better = scores.get("val/loss")
        if main := Objective.among(scores, self.direction):
            pl_module.log("val/score", float(scores[f"val/{main.score}"]))
            lower_is_better = -main.sign * scores[f"val/{main.score}"]
        if lower_is_better is not None:
            pl_module.log("val/objective", float(lower_is_better), logger=False)
            pl_module.log("val/negative_objective", -float(lower_is_better), logger=False)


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
