"""The LightningModule that trains every network."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any, Literal

import numpy as np
import pytorch_lightning as pl
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat

from sptlab.errors import SptlabError
from sptlab.nn.base import Network
from sptlab.options import Options
from sptlab.parallel import prefetch_map
from sptlab.simulate.batch import Batch
from sptlab.training.capture import Captured
from sptlab.training.data import Data


class Optimizer(Options):
    """AdamW. The schedule spans `trainer.max_steps`, whatever that is."""

    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    schedule: Literal["constant", "cosine"]
    warmup: float = Field(ge=0, lt=1)  # share of the steps

    def rate(self, step: int, steps: int) -> float:
        rise = min((step + 1) / max(self.warmup * steps, 1), 1)
        fall = (1 + math.cos(math.pi * step / steps)) / 2 if self.schedule == "cosine" else 1
        return self.lr * rise * fall


class TrainingModule(pl.LightningModule):
    """Data, learning rate and the CPU's dropout follow from the step, so resuming is exact."""

    def __init__(
        self,
        network: Network,
        optimizer: Optimizer,
        data: Data,
        seed: int,
        validate: Callable[[], dict[str, float]],
    ) -> None:
        super().__init__()
        self.network, self.plan, self.data, self.seed = network, optimizer, data, seed
        self.validate = validate
        self.captured: Captured | None = None
        self.losses: list[torch.Tensor] = []  # since they were last logged, as are the next two
        self.tracks, self.since = 0, 0.0

    def configure_optimizers(self) -> torch.optim.Optimizer:
        plan, trainer = self.plan, self.trainer
        # In mixed precision, Lightning cannot clip the gradients of a fused optimiser.
        fused = not (trainer.gradient_clip_val and "mixed" in trainer.precision)
        return torch.optim.AdamW(
            self.parameters(), plan.lr, weight_decay=plan.weight_decay, fused=fused
        )

    def on_train_start(self) -> None:
        self.since = time.perf_counter()
        if self.device.type == "cuda":  # only once: after a new seed, cuDNN waits for the host
            torch.cuda.manual_seed(self._dropout_seed())

    def _dropout_seed(self) -> int:
        key = [self.seed, self.global_rank, self.global_step]
        return int(np.random.SeedSequence(key).generate_state(1)[0])

    def train_dataloader(self) -> "Stream":
        return Stream(self)

    def val_dataloader(self) -> list[int]:
        return [0]  # one step, in which `validate` scores the whole set

    def training_step(self, batch: Batch, index: int) -> torch.Tensor:
        step = self.global_step
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.plan.rate(step, self.trainer.max_steps)
        torch.default_generator.manual_seed(self._dropout_seed())
        loss = (self.captured or self.network.loss)(batch)
        self.losses.append(loss.detach())
        self.tracks += len(next(iter(batch.values()))) * self.trainer.world_size
        every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if (index + 1) % (every * self.trainer.accumulate_grad_batches) == 0:
            self._log_progress()  # it costs as much as a step
        if self.trainer.world_size > 1:  # DDP waits for a gradient of every weight, used or not
            return loss + 0 * sum(weights.sum() for weights in self.parameters())
        return loss

    def _log_progress(self) -> None:
        mean = self.trainer.strategy.reduce(torch.stack(self.losses).mean())
        if not mean.isfinite():
            step = self.global_step
            raise SptlabError(f"The loss is {mean} at step {step}. Lower model.optimizer.lr.")
        seconds = time.perf_counter() - self.since
        steps = len(self.losses) / self.trainer.accumulate_grad_batches
        self.log("loss", mean, prog_bar=True)
        self.log("throughput/steps_per_second", steps / seconds)
        self.log("throughput/tracks_per_second", self.tracks / seconds)
        self.losses, self.tracks, self.since = [], 0, self.since + seconds

    def validation_step(self, *_: Any) -> None:
        if self.global_rank:
            return
        start = time.perf_counter()
        with torch.autocast(self.device.type, enabled=False):  # as the final scores are taken
            scores = self.validate()
        for place, (name, value) in enumerate(scores.items()):
            self.log(name, float(value), batch_size=1, prog_bar=place == 0, rank_zero_only=True)
        self.since += time.perf_counter() - start


class Stream:
    """Endless batches, from the step that the trainer has reached."""

    def __init__(self, module: TrainingModule) -> None:
        self.module = module

    def __iter__(self) -> Iterator[Batch]:
        me = self.module
        # Simulators need double precision, which Apple's GPUs lack. Lightning moves the batch.
        device = me.device if me.device.type == "cuda" else torch.device("cpu")
        draw = partial(me.data.batch, me.seed, me.global_rank, device=device)
        steps = count(me.global_step * me.trainer.accumulate_grad_batches)
        yield from (
            prefetch_map(draw, steps) if me.captured else map(draw, steps)
        )  # to keep up with it
