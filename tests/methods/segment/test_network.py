import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans

from sptlab.methods.segment.hmm_states import DecoderEmissions
from sptlab.methods.segment.network import HELD_OUT, MotionVae
from sptlab.methods.segment.paper_recipe import ShapeVae
from sptlab.methods.segment.vae import kmeans_loss
from sptlab.methods.segment.windows import align, own_axes, power_law
from sptlab.tracks import Tracks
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


def motion_vae(dims, **changes):
    torch.manual_seed(0)
    network = MotionVae(**architecture("segment", dims=dims, **changes)).eval()
    return network.requires_grad_(False)


def densities(network, paths, **channels):
    """Of each step at one latent, in the tracks' own units, (tracks, points)."""
    laws = DecoderEmissions(network, np.empty(0)).at(np.linspace(-1, 1, 8)[None])
    return laws.log_density(Tracks.from_stack(paths, channels)).reshape(paths.shape[:2])


def test_the_paper_s_latents_ignore_direction_and_the_unit_of_length():
    network, latents = ShapeVae(**architecture("deep_sees", dims=3)).eval(), []
    for path in (walks(3), 1e-4 * walks(3) @ turn(3)):
        network.calibrate({"positions": path})
        latents.append(network.embed({"positions": path}))
    torch.testing.assert_close(*latents, atol=1e-4, rtol=0)


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_the_decoder_ignores_rotation_and_the_unit_of_length(dims):
    network, results = motion_vae(dims), []
    rotation = turn(dims) * torch.tensor([-1 if dims > 1 else 1, 1, 1][:dims])
    for unit, path in {1: walks(dims), 1e-4: 1e-4 * walks(dims) @ rotation}.items():
        network.calibrate({"positions": path})
        network.grid.zero_()
        results.append(densities(network, path.numpy())[:, 3:] + dims * np.log(unit))
    assert np.median(abs(results[0] - results[1])) < 1e-3


@pytest.mark.parametrize(("dims", "channels"), [(2, []), (1, ["angle"])])
def test_the_decoder_s_density_integrates_to_one(dims, channels):
    network, path = motion_vae(dims, channels=channels), 3 * walks(2, 8).numpy()

    def split(series):
        return series[..., :dims], dict.fromkeys(channels, series[..., 1])

    positions, others = split(torch.from_numpy(path))
    network.calibrate({"positions": positions} | others)
    grid = np.stack(np.meshgrid(*[np.arange(-30.0, 30)] * 2), axis=-1).reshape(-1, 1, 2)
    series = np.hstack([np.broadcast_to(path[0], (len(grid), 8, 2)), path[0, -1] + grid])
    positions, others = split(series)
    assert np.exp(densities(network, positions, **others)[:, -1]).sum() == pytest.approx(
        1, abs=0.01
    )


def test_the_decoder_sees_nothing_of_the_track_before():
    network, paths = motion_vae(2), walks(2).numpy()
    np.testing.assert_allclose(
        densities(network, paths)[5], densities(network, paths[5:6])[0], 1e-4
    )


def test_a_held_out_step_is_no_target():
    network = motion_vae(2, kl_weight=0.0, kmeans_weight=0.0)
    path = walks(2, network.span)
    held = torch.ones(path.shape[:2])
    assert network.loss({"positions": path, HELD_OUT: held}) == pytest.approx(-np.log(59) / 2)
    assert network.loss({"positions": path, HELD_OUT: 0 * held}) > 29 * np.log(2 * np.pi * np.e) - 3


def test_channels_keep_their_level_and_are_not_rotated():
    plan = architecture("deep_sees", dims=2, positions="unused", channels=["a", "b"])
    network, path = ShapeVae(**plan), walks(2)
    batch = {"positions": path, "a": path[..., 0] + 100, "b": path[..., 1]}
    network.calibrate(batch)
    torch.testing.assert_close(network.series(batch), path + torch.tensor([100, 0]))
    assert network.inputs(batch).abs().mean((0, 1)).tolist() == pytest.approx([1, 1], rel=1e-4)
