"""The LightningModule that trains every `Network`, and the stream of batches that feeds it."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import pytorch_lightning as pl
import torch

from sptlab.nn.base import Network
from sptlab.parallel import prefetch_map
from sptlab.simulate.batch import Batch
from sptlab.training.capture import CapturedLoss
from sptlab.training.data import Data
from sptlab.training.optimizer import Optimizer


class TrainingModule(pl.LightningModule):
    """Lowers a network's loss. The learning rate follows from the step, so resuming is exact."""

    def __init__(self, network: Network, optimizer: Optimizer) -> None:
        super().__init__()
        self.network, self.plan = network, optimizer
        self.captured: CapturedLoss | None = None

    def configure_optimizers(self) -> Any:
        trainer = self.trainer
        # In mixed precision, Lightning cannot clip the gradients of a fused optimiser.
        fused = not (trainer.gradient_clip_val and "mixed" in trainer.precision)
        return self.plan.for_lightning(self.parameters(), fused, int(trainer.val_check_interval))

    def training_step(self, batch: Batch, index: int) -> torch.Tensor:
        trainer = self.trainer
        if not trainer.lr_scheduler_configs:
            for group in trainer.optimizers[0].param_groups:
                group["lr"] = self.plan.rate(trainer.global_step, trainer.max_steps)
        loss = (self.captured or self.network.loss)(batch)
        if trainer.world_size > 1:  # DDP waits for a gradient of every weight, used or not
            return loss + 0 * sum(weights.sum() for weights in self.parameters())
        return loss


class BatchStream:
    """Endless training batches, from the step that the trainer has reached.

    With a `period`, the first so many batches come round again and again.
    """

    def __init__(self, data: Data, seed: int, trainer: pl.Trainer, period: int | None) -> None:
        self.data, self.seed, self.trainer, self.period = data, seed, trainer, period

    def __iter__(self) -> Iterator[Batch]:
        trainer = self.trainer
        device = trainer.strategy.root_device
        steps: Iterator[int] = count(trainer.global_step * trainer.accumulate_grad_batches)
        if period := self.period:
            steps = (step % period for step in steps)
        draw = partial(self.data.batch, self.seed, trainer.global_rank)
        if device.type == "cuda":  # threads simulate the coming batches while the GPU works
            yield from prefetch_map(partial(draw, device=device), steps)
        else:  # simulators need double precision, which Apple's GPUs lack
            yield from map(partial(draw, device=torch.device("cpu")), steps)
