"""The network's inputs: for each slot, numbers that do not change when a track is moved or turned.

Lengths are in the experiment's typical step, so the unit of length drops out too.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from sptlab.methods.local import rows

FLOOR = 1e-6  # added to a squared length before its logarithm is taken
# Displacements between two slots, counted from the present one. The first is the last step.
SPANS = (
    *((-1, 0), (0, 1), (-2, -1), (-3, -2)),
    *((-2, 0), (0, 2), (-4, 0), (0, 4), (-8, 0), (0, 8), (-16, 0), (0, 16), (-32, 0), (0, 32)),
)
# Pairs of those displacements that are compared, by their index.
PAIRS = ((0, 1), (0, 2), (0, 3), (4, 5), (6, 7), (8, 9), (10, 11), (12, 13))
TAPS = 7  # steps under a learned filter; it must not reach over the empty cell after a track
COUNT = 48  # features of a slot, without the filters'; a multiple of 8 suits a GPU


def log_square(square: Tensor) -> Tensor:
    return (square + FLOOR).log() * 0.4


class Features(nn.Module):
    """Squared displacements and turns at several lags, the neighbour, and learned filters.

    A Gaussian likelihood is a sum of squares of filtered steps. The filters let the network form
    such sums, with the same filter on every axis.
    """

    spans: Tensor
    pairs: Tensor

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.register_buffer("spans", torch.tensor(SPANS).T.contiguous(), persistent=False)
        self.register_buffer("pairs", torch.tensor(PAIRS).T.contiguous(), persistent=False)
        self.filters = nn.Parameter(torch.randn(filters, TAPS) / TAPS**0.5)

    def forward(self, slots: Tensor, facts: Tensor) -> tuple[Tensor, Tensor]:
        """Features of the slots, and of the cells of `rows.STRIDE` slots. See `rows` for both."""
        count, length, _ = slots.shape
        dims = facts[:, rows.DIMS, None, None]
        index = torch.arange(length, device=slots.device)[:, None]
        first, last = slots[..., rows.FIRST, None], slots[..., rows.LAST, None]
        start, end = ((index + side).clamp(first.long(), last.long()) for side in self.spans)
        positions = slots[..., :3].permute(2, 0, 1).contiguous()  # (axes, rows, slots)
        moves = positions.gather(2, end.flatten(1).expand(3, -1, -1))
        moves = moves - positions.gather(2, start.flatten(1).expand(3, -1, -1))
        lags = (end - start).clamp(min=1)
        moves = moves.view(3, count, length, -1) * (lags * dims).rsqrt()
        squares = moves.square().sum(0)
        one, other = moves[..., self.pairs[0]], moves[..., self.pairs[1]]
        both, turn = (one + other).square().sum(0), (one - other).square().sum(0)

        step = moves[..., 0]
        near = slots[..., rows.NEIGHBOURS : rows.INPUTS]
        slip = near[..., 5:].permute(2, 0, 1) * dims[..., 0].rsqrt()
        # How far the two part, the mean of their steps, and the neighbour's own step.
        together = torch.stack([slip, step + slip / 2, step + slip], -1).square().sum(0)
        seen = slots[..., rows.SEEN, None]
        exposure, noise = facts[:, rows.TOLD_EXPOSURE], facts[:, rows.TOLD_NOISE]
        told = [exposure, log_square(noise**2) * (noise >= 0), noise.sign()]
        known = torch.stack([*told, dims.flatten() - 2, (dims.flatten() - 2).abs()], -1)
        features = torch.cat(
            [
                log_square(torch.cat([squares, turn[..., :5], together], -1)),
                (both - turn) / (both + turn + FLOOR),
                (squares[..., :2] / 4).sqrt().clamp(max=4),
                (near[..., :3] + 0.1).log() * 0.7 - 1.5,
                2 / (1 + near[..., :1]),
                together[..., :1] / (squares[..., :1] + together[..., 2:] + FLOOR) - 1,
                near[..., 3:5],
                seen,
                (index == first).float(),
                4 / (4 + (torch.cat([index - first, last - index], -1)).abs()),
                known[:, None].expand(-1, length, -1),
            ],
            -1,
        )
        around = pad(step, (TAPS // 2, TAPS // 2)).unfold(2, TAPS, 1)
        energy = (around @ self.filters.T).square().sum(0)
        per_cell = energy.view(count, -1, rows.STRIDE, energy.shape[-1]).mean(2)
        return torch.cat([features, log_square(energy)], -1), log_square(per_cell)
