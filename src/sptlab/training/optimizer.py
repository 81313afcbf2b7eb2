"""The optimiser and its learning rate: AdamW on a cosine schedule, or any of torch's."""

import inspect
import math
from collections.abc import Callable, Iterable
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from sptlab.errors import SptlabError
from sptlab.options import Options


class Optimizer(Options):
    """The settings under `model.optimizer`. The schedule spans `trainer.max_steps`."""

    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    schedule: Literal["constant", "cosine"]
    warmup: float = Field(ge=0, lt=1)
    """The share of the steps over which the rate rises from 0."""

    algorithm: Callable[..., Any] | None = None
    """What `model.optimizer._target_` names, with its further arguments; by default AdamW."""

    scheduler: Callable[..., Any] | None = None
    """What `model.scheduler._target_` names. It takes the place of `schedule` and `warmup`."""

    def rate(self, step: int, steps: int) -> float:
        """The learning rate at a step of a run of so many `steps`."""
        rise = min((step + 1) / max(self.warmup * steps, 1), 1)
        fall = (1 + math.cos(math.pi * step / steps)) / 2 if self.schedule == "cosine" else 1
        return self.lr * rise * fall

    def build(
        self, weights: Iterable[torch.Tensor], fused: bool = False
    ) -> tuple[torch.optim.Optimizer, LRScheduler | None]:
        """The torch optimiser of these weights, and its scheduler if one is named."""
        algorithm = self.algorithm or torch.optim.AdamW
        arguments: dict[str, Any] = {"lr": self.lr} | ({} if self.algorithm else {"fused": fused})
        if "weight_decay" in inspect.signature(algorithm).parameters:
            arguments["weight_decay"] = self.weight_decay
        optimizer = _made("model.optimizer", torch.optim.Optimizer, algorithm, weights, **arguments)
        if self.scheduler is None:
            return optimizer, None
        return optimizer, _made("model.scheduler", LRScheduler, self.scheduler, optimizer)

    def for_lightning(
        self, weights: Iterable[torch.Tensor], fused: bool, batches_per_validation: int
    ) -> dict[str, Any]:
        """What `configure_optimizers` returns. A scheduler advances with every step, except
        that ReduceLROnPlateau does so with every validation."""
        optimizer, scheduler = self.build(weights, fused)
        if scheduler is None:
            return {"optimizer": optimizer}
        config: dict[str, Any] = {"scheduler": scheduler, "interval": "step"}
        if isinstance(scheduler, ReduceLROnPlateau):
            monitor = "val/objective" if scheduler.mode == "min" else "val/negative_objective"
            config |= {"monitor": monitor, "frequency": batches_per_validation}
        return {"optimizer": optimizer, "lr_scheduler": config}


def _made(key: str, kind: type, factory: Callable[..., Any], *given: Any, **named: Any) -> Any:
    try:
        made = factory(*given, **named)
    except (TypeError, ValueError) as error:
        raise SptlabError(f"{key}: {error}") from None
    if not isinstance(made, kind):
        raise SptlabError(f"{key}._target_ must name one of torch's {kind.__name__} classes.")
    return made
