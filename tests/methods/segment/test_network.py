import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans

from sptlab.methods.segment.network import MsdVae, kmeans_loss
from sptlab.methods.segment.paper_recipe import ShapeVae, align, own_axes, power_law
from sptlab.training.config import compose


def walks(dims, points=30):
    steps = torch.randn(64, points, dims, generator=torch.Generator().manual_seed(dims))
    return steps.cumsum(1) - steps[:, :1]


def turn(dims):
    """A rotation with a mirroring."""
    q = torch.linalg.qr(torch.randn(dims, dims, generator=torch.Generator().manual_seed(0)))[0]
    return q * torch.tensor([-torch.det(q).sign(), 1, 1][:dims])


def architecture(model, **changes):
    return compose([f"model={model}", "data=slow_fast"])["model"]["network"] | changes


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_alignment_keeps_the_shape_and_loses_the_direction(dims):
    path = walks(dims)
    shape = align(path)
    torch.testing.assert_close(shape @ own_axes(path), path, atol=1e-4, rtol=0)
    torch.testing.assert_close(align(path @ turn(dims)), shape, atol=1e-3, rtol=0)
    assert (shape[:, -1, 0] > 0).all() and (shape[:, -1, 1:].abs() < 1e-4).all()
    assert (shape.amax(1) >= -shape.amin(1))[:, 1:].all()


def test_lines_loops_and_still_windows_are_aligned_too():
    line = torch.arange(5.0)[:, None] * torch.tensor([0.3, 0.4, 1.2])
    loop = torch.tensor([[0.0, 0, 0], [1, 0, 0], [1, 2, 0], [0, 1, 0], [0, 0, 0]])
    path = torch.stack([line, loop, 0 * line])
    torch.testing.assert_close(align(path) @ own_axes(path), path)
    assert power_law(line[None])[0].tolist() == pytest.approx([2, 0], abs=1e-5)


def test_the_kmeans_loss_is_the_paper_s_trace_and_bounds_the_inertia():
    latent = np.random.default_rng(0).normal(size=(50, 20))
    gram, indicator = latent @ latent.T, np.linalg.svd(latent)[0][:, :4]
    loss = 50 * kmeans_loss(torch.from_numpy(latent), 4).item()
    assert loss == pytest.approx(np.trace(gram) - np.trace(indicator.T @ gram @ indicator))
    assert loss < KMeans(4, random_state=0).fit(latent).inertia_


@pytest.mark.parametrize(("kind", "model"), [(ShapeVae, "deep_sees"), (MsdVae, "segment")])
def test_latents_ignore_direction_and_the_unit_of_length(kind, model):
    network, latents = kind(**architecture(model, dims=3)).eval(), []
    for path in (walks(3, network.span), 1e-4 * walks(3, network.span) @ turn(3)):
        network.calibrate({"positions": path})
        latents.append(network.embed({"positions": path[:, :30]}))
    torch.testing.assert_close(*latents, atol=1e-4, rtol=0)


def test_channels_keep_their_level_and_are_not_rotated():
    plan = architecture("deep_sees", dims=2, positions="unused", channels=["a", "b"])
    network, path = ShapeVae(**plan), walks(2)
    batch = {"positions": path, "a": path[..., 0] + 100, "b": path[..., 1]}
    network.calibrate(batch)
    torch.testing.assert_close(network.series(batch), path + torch.tensor([100, 0]))
    assert network.inputs(batch).abs().mean((0, 1)).tolist() == pytest.approx([1, 1], rel=1e-4)
