"""Muon: momentum whose matrices are made orthogonal before each step.

The method is Keller Jordan's (2024). The steps are scaled as in Liu et al., arXiv:2502.16982, so
that AdamW's learning rates carry over. `torch.optim.Muon` takes only two-dimensional weights, and
launches kernels for each of them alone, which on a GPU takes longer than a small network's step.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # a quintic that drives singular values to about 1
ITERATIONS = 5


def orthogonalize(matrices: list[Tensor]) -> list[Tensor]:
    """Matrices with the same singular vectors, and singular values near 1.

    They are padded with zeros to one shape, which changes no result, and iterated together.
    """
    wide = [m if len(m) <= m.shape[1] else m.T for m in matrices]
    x = wide[0].new_zeros(len(wide), *(max(m.shape[i] for m in wide) for i in (0, 1)))
    places = [x[i, : m.shape[0], : m.shape[1]] for i, m in enumerate(wide)]
    torch._foreach_copy_(places, wide)
    y = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-20)
    y = y.bfloat16() if y.is_cuda else y
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = y @ y.mT
        y = torch.baddbmm(y, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), y, beta=a)
    x.copy_(y)
    return [p if p.shape == m.shape else p.T for p, m in zip(places, matrices, strict=True)]


class Muon(torch.optim.Optimizer):
    """Muon for all of a network's weights. A vector is taken as a matrix of one column."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, weight_decay: float, momentum: float = 0.95
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            with torch.no_grad(), torch.autocast(weights[0].device.type, enabled=False):
                self._update(weights, group)
        return loss

    def _update(self, weights: list[Tensor], group: dict[str, Any]) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["mean"] = torch.zeros_like(weight)
        means = [self.state[weight]["mean"] for weight in weights]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        torch._foreach_lerp_(means, gradients, 1 - group["momentum"])
        ahead = torch._foreach_lerp(gradients, means, group["momentum"])  # Nesterov's momentum
        matrices = [values.reshape(len(values), -1) for values in ahead]
        # A GPU is bound by launches, and a CPU by the arithmetic that padding would add.
        stacks = [matrices] if weights[0].is_cuda else [[matrix] for matrix in matrices]
        torch._foreach_copy_(matrices, [m for stack in stacks for m in orthogonalize(stack)])
        torch._foreach_mul_(matrices, [-0.2 * group["lr"] * max(m.shape) ** 0.5 for m in matrices])
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(
            weights, [m.view(w.shape) for m, w in zip(matrices, weights, strict=True)]
        )
