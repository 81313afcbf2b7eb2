import pytest
import torch

from sptlab.nn.muon import Muon, orthogonalize


def test_singular_values_go_near_one_and_padding_changes_nothing():
    rng = torch.Generator().manual_seed(0)
    matrices = [torch.randn(shape, generator=rng) for shape in [(5, 9), (20, 4), (7, 1)]]
    for matrix, result in zip(matrices, orthogonalize(matrices), strict=True):
        left, _, right = torch.linalg.svd(matrix, full_matrices=False)
        core = left.T @ result @ right.T
        assert torch.allclose(core, torch.eye(len(core)), atol=0.35)
        assert torch.allclose(result, orthogonalize([matrix])[0], atol=1e-4)


def test_it_steps_as_torchs_muon_does():
    rng = torch.Generator().manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(6, 12)) for _ in range(2))
    optimizers = [
        Muon([ours], lr=0.1, weight_decay=0.2),
        torch.optim.Muon([theirs], lr=0.1, weight_decay=0.2, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(4):
        ours.grad = torch.randn(6, 12, generator=rng)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert ours.detach().numpy() == pytest.approx(theirs.detach().numpy(), abs=0.005)
