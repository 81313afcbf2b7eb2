import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose

from sptlab import SptlabError
from sptlab.cli import main
from sptlab.methods.calibrate.fields import centred
from sptlab.methods.calibrate.network import Calibrator
from sptlab.nn import store
from sptlab.simulate.batch import generator
from sptlab.training.config import build, compose

FIELDS = ["harmonic", "double_well", "rotational", "switching"]


def shipped(field, count, samples=1000):
    network, _ = store.load(Calibrator, store.shipped()[f"calibrate_{field}"])
    trap, rng = network.architecture.trap, np.random.default_rng(5)
    truth = trap.values(rng.random((count, len(trap.priors))))
    return network, truth, trap.record(truth, samples, rng)


@pytest.mark.parametrize("samples", [200, 1000])
@pytest.mark.parametrize("field", FIELDS)
def test_shipped_intervals_hold_nine_in_ten(field, samples):
    network, truth, paths = shipped(field, 1000, samples)
    read = network.read(paths)
    for name in network.targets:
        held = (read[f"{name}_q05"] <= truth[name]) & (truth[name] <= read[f"{name}_q95"])
        assert held.mean() == pytest.approx(0.9, abs=0.045), name


@pytest.mark.parametrize("field", FIELDS)
def test_shipped_weights_are_those_of_their_experiment(field):
    planned = build(compose([f"experiment=shipped/calibrate_{field}"])["model"], "model").network
    assert shipped(field, 1)[0].architecture == planned.architecture


@pytest.mark.parametrize("field", FIELDS)
def test_estimates_follow_scale_and_ignore_shift_and_neighbours(field):
    network, _, paths = shipped(field, 6)
    plain, moved = network.read(paths), network.read(paths[:2] * 1e-3 + 1e3)
    for name, prior in network.priors.items():
        assert_allclose(moved[name], plain[name][:2] * prior.factor(length=1e-3), rtol=5e-3)


def test_the_midpoint_of_two_wells_does_not_depend_on_their_occupancy():
    x = np.array([1.0] * 9 + [5.0])[None, :, None]
    assert_allclose(centred(x, "midpoint"), x - 3)


@pytest.mark.parametrize(("field", "blocks"), [("harmonic", (20, 50)), ("rotational", (2, 1000))])
def test_the_papers_network_reads_raw_blocks(field, blocks):
    config = compose([f"experiment=paper/calibrate_{field}", "model.network.recurrent=[12,6]"])
    network = build(config["model"], "model").network
    batch = build(config["data"], "data").sample(4, generator(0))
    assert [layer.hidden_size for layer in network.recurrent] == [12, 6]
    assert network.features(batch["positions"]).shape[1:] == blocks
    with torch.no_grad():
        estimate = network.estimate(batch)
        errors = [np.log(estimate["k"] / batch["k"][:, 0].numpy())]
        if field == "rotational":
            errors.append((estimate["gamma_omega"] - batch["gamma_omega"][:, 0].numpy()) / 20)
        assert float(network.loss(batch)) == pytest.approx(np.mean(np.square(errors)), rel=1e-4)


def test_a_window_of_another_shape_is_refused():
    network, _, paths = shipped("harmonic", 2)
    with pytest.raises(SptlabError, match="reads 1D windows"):
        network.read(paths[:, :750])


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.integration
def test_onnx_gives_the_same_in_physical_units_at_other_shapes(field):
    assert main(["export", f"calibrate_{field}", "out=model.onnx"]) == 0
    context = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    for count, samples in ((1, 600), (7, 800)):
        network, _, paths = shipped(field, count, samples)
        inputs = {"positions": paths, "dt": [0.002], "temperature": [310]}
        theirs = context.run(None, {name: np.float32(value) for name, value in inputs.items()})
        ours, energy = network.read(paths), 310 / network.architecture.trap.temperature
        for output, values in zip(context.get_outputs(), theirs, strict=True):
            prior = network.priors[output.name.removesuffix("_q05").removesuffix("_q95")]
            assert_allclose(values, ours[output.name] * prior.factor(energy, 1, 0.002), rtol=5e-3)


def test_export_refuses_what_it_cannot_do(tmp_path, capsys):
    (tmp_path / "kept.onnx").write_text("mine")
    assert main(["export", "calibrate_harmonic", "out=kept.onnx"]) == main(["export", "no"]) == 1
    errors = capsys.readouterr().err
    assert "already exists" in errors and "holds no network" in errors
    assert (tmp_path / "kept.onnx").read_text() == "mine"
