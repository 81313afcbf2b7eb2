"""The captured step. Without a GPU, a tape of torch's operations stands in for the CUDA graph."""

import signal

import pytest
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import sptlab
from sptlab import SptlabError
from sptlab.methods.fingerprint.network import Classifier
from sptlab.methods.hurst.network import HurstNetwork
from sptlab.methods.segment.network import kmeans_loss
from sptlab.training import capture
from sptlab.training.config import build, compose
from sptlab.training.trainer import FitContext

pytestmark = pytest.mark.usefixtures("no_figures")
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

# Operations that copy between a GPU and the host, or whose result has a size that only it knows
WAITING = ("_local_scalar_dense", "is_nonzero", "lift_fresh", "nonzero", "_linalg", "masked_select")
CAPTURE = "trainer.capture=true"
SMALL = ("trainer.max_steps=12", "trainer.validations=2", "trainer.enable_progress_bar=false")
TINY = ("data.batch_size=8", "data.validation_size=8", "data.test_size=8")
POINTS = ("data.frames=600", "data.train_size=600", "data.validation_size=0", "data.batch_size=16")
CASES = {
    "hurst": (*TINY, "model.network.dropout=0.2", "+trainer.accumulate_grad_batches=2"),
    "calibrate_harmonic": (*TINY, "data.batch_growth=[1,2]"),
    "calibrate_switching": TINY,
    "paper/calibrate_rotational": (*TINY, "data.batch_growth=[1]", "model.network.recurrent=[8]"),
    "changepoint": (*TINY, "data.steps=100"),
    "paper/changepoint": (*TINY, "data.steps=30"),
    "segment": POINTS,
    "paper/segment": (*POINTS, "model.network.hidden=32", "model.finder.most_states=2"),
}


class Tape(TorchDispatchMode):
    """Like a graph, it replays operations on the same memory and runs none of the Python."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        masks = operation.__name__.startswith("index") and any(
            getattr(leaf, "dtype", None) == torch.bool for leaf in tree_leaves(arguments)
        )
        if masks or operation.__name__.startswith(WAITING):
            raise RuntimeError(f"{operation} would wait for the GPU")
        result = operation(*arguments, **keywords or {})
        if operation._schema.is_mutable or not operation.is_view:
            kept = [v.data if isinstance(v, torch.Tensor) else v for v in tree_leaves(result)]
            self.calls.append((operation, arguments, keywords or {}, kept))
        return result

    def replay(self):
        self.replays += 1
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for operation, arguments, keywords, results in self.calls:
                fresh = tree_leaves(operation(*arguments, **keywords))
                for old, new in zip(results, fresh, strict=True):
                    if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@pytest.fixture
def tapes(monkeypatch):
    """The graphs that have been recorded."""
    made = []

    def record(work):
        with torch.random.fork_rng([]), Tape() as tape:
            outputs = work()
        made.append(tape)
        return outputs, tape.replay

    monkeypatch.setattr(capture, "record", record)
    monkeypatch.setattr(capture, "DEVICE", "cpu")
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its LSTM hides a workspace
    return made


def weights(folder, experiment, *overrides):
    config = compose([f"experiment={experiment}", *SMALL, *CASES[experiment], *overrides])
    torch.manual_seed(0)
    model, data, evaluator = (build(config[name], name) for name in ("model", "data", "evaluator"))
    model.fit(data, evaluator, FitContext("model", folder, 0, config["trainer"], []))
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize("experiment", CASES)
def test_replays_train_to_the_weights_of_plain_steps(tmp_path, tapes, experiment):
    plain = weights(tmp_path / "plain", experiment, "trainer.accelerator=cpu")
    assert not tapes
    replayed = weights(tmp_path / "replayed", experiment, "trainer.accelerator=cpu", CAPTURE)
    torch.testing.assert_close(replayed, plain, rtol=1e-3, atol=1e-4)
    expected = {"hurst": [21], "calibrate_harmonic": [3, 3]}  # accumulated; two sizes of batch
    assert [tape.replays for tape in tapes] == expected.get(experiment, [9])


def test_shapes_beyond_the_last_graph_take_plain_steps(tmp_path, tapes, monkeypatch):
    monkeypatch.setattr(capture, "MOST_GRAPHS", 1)
    plain = weights(tmp_path / "plain", "calibrate_harmonic", "trainer.accelerator=cpu")
    mixed = weights(tmp_path / "mixed", "calibrate_harmonic", "trainer.accelerator=cpu", CAPTURE)
    torch.testing.assert_close(mixed, plain)
    assert [tape.replays for tape in tapes] == [3]


def test_a_captured_run_resumes_with_or_without_capture(tapes, signal_at):
    options = ("debug=default", "baselines.likelihood=null", "trainer.accelerator=cpu", CAPTURE)
    whole = load_file(sptlab.train("hurst", *options).path / "model.safetensors")
    for capturing in ("true", "false"):
        signal_at(signal.SIGINT, 8)
        with pytest.raises(KeyboardInterrupt):
            sptlab.train("hurst", *options, f"out={capturing}_run")
        run = sptlab.train(f"resume={capturing}_run", f"trainer.capture={capturing}")
        torch.testing.assert_close(load_file(run.path / "model.safetensors"), whole)


@pytest.mark.parametrize("experiment", ["hurst", "paper/segment"])
def test_mixed_precision_is_replayed_too(tmp_path, tapes, experiment):
    options = "trainer.accelerator=cpu", "+trainer.precision=bf16-mixed"
    plain = weights(tmp_path / "plain", experiment, *options)
    replayed = weights(tmp_path / "replayed", experiment, *options, CAPTURE)
    torch.testing.assert_close(replayed, plain, rtol=0, atol=2e-3)
    assert tapes[0].replays


def test_a_classifier_gets_new_rotations_in_every_replay(tapes):
    network = Classifier(kind="cnn", widths=[4], classes=2)
    batch = {"positions": torch.randn(6, 9, 3), "label": torch.zeros(6, 9)}
    captured = capture.Captured(network)
    for seed in range(capture.WARM_UP + 3):
        losses = []
        for loss in (network.loss, captured):
            torch.manual_seed(seed)
            losses.append(loss(batch).item())
        assert losses[1] == pytest.approx(losses[0])
    assert tapes[0].replays == 3


def test_a_loss_that_reads_a_value_is_refused(tmp_path, tapes, monkeypatch):
    loss = HurstNetwork.loss
    monkeypatch.setattr(HurstNetwork, "loss", lambda n, b: loss(n, b) * b["hurst"].max().item())
    with pytest.raises(SptlabError, match=r"trainer\.capture=false"):
        weights(tmp_path, "hurst", "trainer.accelerator=cpu", CAPTURE)


@pytest.mark.parametrize("overrides", [[], ["trainer.devices=2"]])
def test_capture_needs_one_gpu(monkeypatch, overrides):
    monkeypatch.setattr(capture, "DEVICE", "cpu" if overrides else "cuda")
    with pytest.raises(SptlabError, match="one CUDA GPU"):
        sptlab.train("hurst", "trainer.accelerator=cpu", CAPTURE, *overrides)


@pytest.mark.parametrize(("windows", "rank"), [(50, 10), (256, 3), (5, 10), (50, 20), (50, 25)])
def test_the_kmeans_loss_needs_no_eigensolver(windows, rank):
    rng = torch.Generator().manual_seed(0)
    latent = torch.randn(windows, 20, generator=rng, dtype=torch.float64)
    latent = (latent * torch.tensor([8.0, 4, *[1] * 18])).requires_grad_()
    exact, products = (kmeans_loss(latent, rank, capturing) for capturing in (False, True))
    assert products.item() == pytest.approx(exact.item(), rel=1e-5, abs=1e-6)
    gradients = (torch.autograd.grad(loss, latent)[0] for loss in (products, exact))
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-4)


@gpu
@pytest.mark.parametrize("experiment", CASES)
def test_graphs_train_as_plain_steps_do_on_a_gpu(tmp_path, experiment):
    plain = weights(tmp_path / "plain", experiment, "trainer.accelerator=cuda")
    replayed = weights(tmp_path / "replayed", experiment, "trainer.accelerator=cuda", CAPTURE)
    torch.testing.assert_close(replayed, plain, rtol=0, atol=5e-3)


@gpu
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_a_captured_run_learns_on_a_gpu(precision):
    options = "trainer.max_steps=500", "data.test_size=10000", f"+trainer.precision={precision}"
    assert sptlab.train("hurst", CAPTURE, *options).metrics["mae"] < 0.09
