"""The Muon optimiser, for a whole network at once."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

NARROWEST = 24  # a matrix with fewer rows or columns takes Adam's step
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of a stack of wide matrices near to 1."""
    a, b, c = NEWTON_SCHULZ
    result = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    result = result.bfloat16() if result.is_cuda else result
    for _ in range(ITERATIONS):
        gram = result @ result.mT
        result = torch.baddbmm(
            result, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), result, beta=a
        )
    return result.to(matrices.dtype)


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for weight matrices, and AdamW for the other weights.

    The method is that of Jordan et al. (2024), as in `torch.optim.Muon`, which takes only matrices
    and handles one at a time. Here they are padded into one stack, so that a step of a small
    network is a few dozen kernels. Steps are scaled to the size of AdamW's, so `lr` means the same.
    Every weight must get a gradient.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        weight_decay: float = 0.0,
        betas: tuple[float, float] = (0.95, 0.99),
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "betas": tuple(betas)})
        self._layouts = [_layout(group["params"]) for group in self.param_groups]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # type: ignore[override]
        """Update the weights. Returns what `closure`, which computes the gradients, returns."""
        loss = closure() if closure else None
        with torch.no_grad():
            for group, layout in zip(self.param_groups, self._layouts, strict=True):
                self._step(group, *layout)
        return loss

    def _step(self, group: dict[str, Any], places: Tensor, scales: Tensor) -> None:
        weights, (first, second) = group["params"], group["betas"]
        gradient = torch.cat([w.grad.flatten() for w in weights] + [weights[0].new_zeros(1)])
        state = self.state[weights[0]]  # the group's moments, as one vector each
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["step"] += 1
        mean = state["mean"].lerp_(gradient, 1 - first)
        square = state["square"].lerp_(gradient**2, 1 - second)
        correction = (1 - second ** state["step"]) ** 0.5 / (1 - first ** state["step"])
        update = correction * mean / (square.sqrt() + 1e-8)
        if len(places):
            update[places] = orthogonalise(gradient.lerp(mean, first)[places]) * scales
        parts = update[:-1].split([w.numel() for w in weights])
        steps = [part.view_as(w) for part, w in zip(parts, weights, strict=True)]
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(weights, steps, alpha=-group["lr"])


def _layout(weights: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Where the stack's entries lie in the vector of all weights, and each matrix's step size.

    The padding points to one entry past the weights, which is 0.
    """
    matrices, total = [], 0
    for weight in weights:
        if weight.ndim == 2 and min(weight.shape) >= NARROWEST:
            places = total + torch.arange(weight.numel()).view_as(weight)
            matrices.append(places.T if weight.shape[0] > weight.shape[1] else places)
        total += weight.numel()
    shape = [max((matrix.shape[axis] for matrix in matrices), default=0) for axis in (0, 1)]
    stack = torch.full((len(matrices), *shape), total)
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: matrix.shape[0], : matrix.shape[1]] = matrix
    scales = torch.tensor([0.2 * matrix.shape[1] ** 0.5 for matrix in matrices]).view(-1, 1, 1)
    return stack.to(weights[0].device), scales.to(weights[0].device)
