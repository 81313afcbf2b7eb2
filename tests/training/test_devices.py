"""What a GPU needs of each network, checked without one.

On the `meta` device a tensor that was left on the CPU is an error, as on a GPU. The profiler shows
the operations that would wait for the host, which a CUDA graph forbids. `speed.py gpu` runs the
real thing.
"""

import json
from contextlib import nullcontext
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import sptlab
from sptlab import SptlabError
from sptlab.methods.segment.vae import kmeans_loss
from sptlab.nn.device import current_device, using_device
from sptlab.training.config import build, compose
from sptlab.training.estimators import as_estimator
from sptlab.training.trainer import FitContext, accelerator_of

POINTS = ("data.frames=300", "data.train_size=300", "data.validation_size=0")
CASES = {
    "hurst": ("model.network.dropout=0.2",),
    "shipped/hurst": (),
    "paper/hurst": ("data.train_size=8",),
    "calibrate_harmonic": (),
    "calibrate_double_well": (),
    "calibrate_switching": (),
    "shipped/calibrate_rotational": (),
    "paper/calibrate_rotational": ("model.network.recurrent=[8]",),
    "changepoint": ("data.steps=40",),
    "paper/changepoint": ("data.steps=20",),
    "segment": POINTS,
    "paper/segment": (*POINTS, "model.network.hidden=8"),
    "fingerprint": ("model=cnn", "data.test_size=40"),
    "paper/fingerprint": ("model=bilstm", "data.test_size=40", "data.frames=10"),
    "anomalous": (),
    "local": ("data.batch_size=1",),
}
# These read a value on the host, or give a result whose size only the device knows.
WAITING = {"_local_scalar_dense", "is_nonzero", "nonzero", "masked_select", "_linalg_eigh"}


class Reached(Exception):
    """Carries the network and the data out of a fit, in place of training."""


@pytest.fixture(scope="module", params=CASES)
def network_and_batch(request, tmp_path_factory):
    def stop(self, module, data, validate=dict):
        raise Reached(module.network, data.batch(0, 0, 0, torch.device("cpu")))

    config = compose([f"experiment={request.param}", "data.batch_size=4", *CASES[request.param]])
    model, data, evaluator = (build(config[name], name) for name in ("model", "data", "evaluator"))
    context = FitContext("model", tmp_path_factory.mktemp("fit"), 0, config["trainer"], [])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Reached) as reached:
        patch.setattr(FitContext, "fit", stop)
        as_estimator(model, "model").fit(data, evaluator, context)
    network, batch = reached.value.args
    network.loss(batch)  # as in the plain steps that come before a capture
    return network, batch


class LikeApplesGpu(TorchFunctionMode):
    """Makes `meta` refuse double precision and eigensolvers, and give numbers to the CPU."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function == torch.Tensor.is_mps.__get__:
            return arguments[0].is_meta
        on_meta = any(getattr(leaf, "is_meta", False) for leaf in tree_leaves(arguments))
        if on_meta and function is torch.Tensor.cpu:
            return (
                torch.rand(arguments[0].shape)
                .to(arguments[0].dtype)
                .requires_grad_(arguments[0].requires_grad and torch.is_grad_enabled())
            )
        assert not (on_meta and "eig" in getattr(function, "__name__", "")), function
        result = function(*arguments, **keywords or {})
        for leaf in tree_leaves(result):
            assert not (getattr(leaf, "is_meta", False) and leaf.dtype == torch.float64), function
        return result


@pytest.mark.integration
def test_a_step_and_an_estimate_stay_on_the_networks_device(network_and_batch, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    network = deepcopy(network_and_batch[0]).to("meta")
    batch = {name: values.to("meta") for name, values in network_and_batch[1].items()}
    with LikeApplesGpu():
        network.train().loss(batch).backward()
        assert any(w.grad is not None and w.grad.is_meta for w in network.parameters())
        if hasattr(network, "span"):  # a segmenter learns from more than it then reads
            batch = {name: v[:, : network.architecture.window] for name, v in batch.items()}
        with torch.no_grad():
            estimates = network.eval().estimate(batch)
    assert estimates and all(isinstance(values, np.ndarray) for values in estimates.values())


def operations_of(work):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        work()
    return {event.name.removeprefix("aten::") for event in profile.events()}


@pytest.mark.integration
@pytest.mark.filterwarnings("ignore:.*Profiler clears events")
def test_a_captured_step_never_waits_for_the_host(network_and_batch, monkeypatch):
    network, batch = network_and_batch
    monkeypatch.setattr(network, "capturing", True)
    assert network.capturable
    operations = operations_of(lambda: network.train().loss(batch).backward())
    assert not operations & WAITING
    assert operations_of(lambda: network.loss(batch).item()) & WAITING  # the profiler would see it


@pytest.mark.parametrize(("windows", "rank"), [(50, 10), (256, 3), (5, 10), (50, 20), (50, 25)])
def test_the_kmeans_loss_needs_no_eigensolver(windows, rank):
    rng = torch.Generator().manual_seed(0)
    latent = torch.randn(windows, 20, generator=rng, dtype=torch.float64)
    latent = (latent * torch.tensor([8.0, 4, *[1] * 18])).requires_grad_()
    exact, products = (kmeans_loss(latent, rank, capturing) for capturing in (False, True))
    assert products.item() == pytest.approx(exact.item(), rel=1e-5, abs=1e-6)
    gradients = (torch.autograd.grad(loss, latent)[0] for loss in (products, exact))
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-4)


def test_capture_needs_a_gpu():
    with pytest.raises(SptlabError, match="one CUDA GPU"):
        sptlab.train("hurst", "trainer.accelerator=cpu", "trainer.capture=true")


def test_auto_takes_cuda_for_large_jobs_and_never_apples_gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for has_cuda, large in ((False, "cpu"), (True, "cuda")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda has_cuda=has_cuda: has_cuda)
        assert accelerator_of({"accelerator": "auto"}) == large
        for points, expected in ((1000, "cpu"), (10**7, large)):
            with using_device("auto", points):
                assert current_device() == expected


@pytest.mark.usefixtures("no_figures")
def test_a_run_records_its_device_and_an_absent_one_is_refused(hurst_run):
    scored = sptlab.evaluate(hurst_run, "device=cpu", "baselines.likelihood=null")
    assert json.loads((scored.path / "run.json").read_text())["device"] == "cpu"
    for device, message in (("cuda:99", "no such GPU"), ("gpu", "auto, cpu, cuda")):
        with pytest.raises(SptlabError, match=message):
            sptlab.evaluate(hurst_run, device=device)
