"""A network's loss and gradients, replayed from a CUDA graph.

Small networks spend a step on a GPU launching kernels; a graph launches them all at once. To
Lightning the replay is an ordinary loss with a backward pass. Clipping and the fused optimiser,
which are a few launches, stay outside, and with them the schedule and all that a checkpoint holds.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import pytorch_lightning as pl
import torch
from torch import Tensor

from sptlab.errors import SptlabError
from sptlab.nn.base import Network
from sptlab.simulate.batch import Batch

T = TypeVar("T")

WARM_UP = 3  # plain steps for each shape of batch, in which libraries set themselves up
MOST_GRAPHS = 16  # each keeps its memory; batches of further shapes take plain steps


def obstacle_to_capture(trainer: pl.Trainer) -> str | None:
    """What capturing needs and this trainer lacks, if anything."""
    if trainer.strategy.root_device.type != "cuda" or trainer.num_devices > 1:
        return "one CUDA GPU, and trainer.devices=1"
    if trainer.precision == "16-mixed":  # gradients would underflow before the scaler met them
        return "bf16-mixed as its mixed precision"
    if trainer._detect_anomaly:
        return "trainer.detect_anomaly=false"
    return None


def record(work: Callable[[], T]) -> tuple[T, Callable[[], None]]:
    """The tensors that `work` returns, and a call that fills them anew."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # other threads simulate
        outputs = work()
    return outputs, graph.replay


class StepGraph:
    """The loss and gradients for batches of one shape, in the same memory in every step."""

    def __init__(self, network: Network, batch: Batch) -> None:
        self.inputs = {name: values.clone() for name, values in batch.items()}
        weights = [weight for weight in network.parameters() if weight.requires_grad]

        def work() -> tuple[Tensor, tuple[Tensor, ...]]:
            loss = network.loss(self.inputs)
            with torch.autocast(loss.device.type, enabled=False):
                return loss.detach(), torch.autograd.grad(loss, weights, allow_unused=True)

        (self.loss, gradients), self.replay = record(work)
        used = [pair for pair in zip(weights, gradients, strict=True) if pair[1] is not None]
        self.weights, self.gradients = zip(*used, strict=True)

    def __call__(self, batch: Batch) -> Tensor:
        for name, values in batch.items():
            self.inputs[name].copy_(values)
        return _Replay.apply(self, *self.weights)


class _Replay(torch.autograd.Function):
    """Both passes hand out copies, which the next replay cannot overwrite."""

    @staticmethod
    def forward(context: Any, graph: StepGraph, *weights: Tensor) -> Tensor:
        graph.replay()
        context.gradients = graph.gradients
        return graph.loss.clone()

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        return None, *torch._foreach_mul(context.gradients, outer[0])


class CapturedLoss:
    """Stands in for `network.loss`, with a graph for each shape of batch that keeps coming."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.graphs: dict[tuple, StepGraph] = {}
        self.seen: Counter[tuple] = Counter()

    def __call__(self, batch: Batch) -> Tensor:
        shape = tuple((name, values.shape, values.dtype) for name, values in batch.items())
        self.seen[shape] += 1
        if self.seen[shape] == WARM_UP + 1 and len(self.graphs) < MOST_GRAPHS:
            self.graphs[shape] = self._capture(batch)
        return self.graphs.get(shape, self.network.loss)(batch)

    def _capture(self, batch: Batch) -> StepGraph:
        self.network.capturing = True
        try:
            return StepGraph(self.network, batch)
        except RuntimeError as error:
            raise SptlabError(
                "This network's step cannot be captured; perhaps its loss reads a tensor's value "
                f"in Python. Set trainer.capture=false.\n{error}"
            ) from error
        finally:
            self.network.capturing = False
