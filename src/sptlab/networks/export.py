"""ONNX files, input features included, checked against torch before they are written."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from sptlab.errors import SptlabError
from sptlab.networks import store
from sptlab.networks.calibrate import Calibrator
from sptlab.networks.hurst import HurstNetwork
from sptlab.simulate.batch import Domain, generator
from sptlab.simulate.camera import EXPOSURE, NOISE

Inputs = dict[str, Tensor]


class CalibratorGraph(nn.Module):
    """Positions in µm; for a scale-free network, also the frame interval and the temperature."""

    kind, any_length = Calibrator, True

    def __init__(self, network: Calibrator, domain: Domain) -> None:
        super().__init__()
        self.network, self.trap = network, network.architecture.trap
        self.outputs = [name + suffix for name in network.targets for suffix in network.suffixes]

    def example(self, windows: int, samples: int) -> Inputs:
        rng, trap = np.random.default_rng(windows), self.trap
        places = rng.uniform(0.3, 0.7, (windows, len(trap.priors)))
        inputs = {
            "positions": torch.from_numpy(trap.record(trap.values(places), samples, rng)).float()
        }
        if self.network.architecture.scale_free:
            inputs |= {"dt": torch.tensor([0.01 * windows]), "temperature": torch.tensor([295.0])}
        return inputs

    def forward(self, positions: Tensor, *units: Tensor) -> tuple[Tensor, ...]:
        dt, temperature = units or (self.trap.dt, self.trap.temperature)
        energy, time = temperature / self.trap.temperature, dt / self.trap.dt
        each = zip(self.network.priors.values(), self.network(positions).unbind(1), strict=True)
        return tuple(
            v * prior.factor(energy, 1, time) for prior, own in each for v in own.unbind(1)
        )


class HurstGraph(nn.Module):
    """H of windows as long as the longest in training; with the camera, if the network reads it."""

    kind, any_length = HurstNetwork, False

    def __init__(self, network: HurstNetwork, domain: Domain) -> None:
        super().__init__()
        self.network, self.dims, self.outputs = (
            network,
            min(domain.dims, key=lambda d: abs(d - 2)),
            ["hurst"],
        )

    def example(self, windows: int, samples: int) -> Inputs:
        steps = torch.randn(windows, samples, self.dims, generator=generator(windows))
        camera = {name: torch.full((windows, 1), 0.3) for name in (EXPOSURE, NOISE)}
        return {"positions": steps.cumsum(1)} | (
            camera if "camera" in self.network.architecture.features else {}
        )

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        batch = dict(zip(("positions", EXPOSURE, NOISE), inputs, strict=False))
        return (self.network(batch)[0].clamp(0, 1),)


GRAPHS = {graph.kind.__name__: graph for graph in (CalibratorGraph, HurstGraph)}


def export(weights: Path, out: Path) -> str:
    """Write the network of a weights file to `out`; returns an account of its inputs and outputs."""
    try:
        with safe_open(weights, "pt") as file:
            name = (file.metadata() or {}).get("network")
    except SafetensorError as error:
        raise SptlabError(f"{weights} is damaged: {error}") from None
    if name not in GRAPHS:
        raise SptlabError(f"{weights} holds a {name}. Only {' and '.join(GRAPHS)} export to ONNX.")
    network, domain = store.load(GRAPHS[name].kind, weights)
    graph = GRAPHS[name](network, domain).eval()
    fewest, most = (steps + 1 for steps in domain.steps)
    fewest = fewest if graph.any_length else most
    examples = [graph.example(2, most), graph.example(5, fewest)]

    axes = {key: {0: "windows"} for key, value in examples[0].items() if value.ndim > 1}
    axes |= {key: {0: "windows"} for key in graph.outputs}
    axes["positions"] |= {1: "samples"} if fewest < most else {}
    model = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # on what tracing may freeze; checked below
        torch.onnx.export(
            graph,
            tuple(examples[0].values()),
            model,
            input_names=list(examples[0]),
            output_names=graph.outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,  # the newer exporter freezes axes without saying so
        )
    session = onnxruntime.InferenceSession(model.getvalue(), providers=["CPUExecutionProvider"])
    for inputs in examples:
        theirs = session.run(None, {key: value.numpy() for key, value in inputs.items()})
        ours = torch.stack(graph(*inputs.values())).detach().numpy()
        if not np.allclose(theirs, ours, rtol=0, atol=2e-3 * np.abs(ours).max(1, keepdims=True)):
            raise SptlabError(
                f"onnxruntime and torch disagree on {weights}, so it was not exported."
            )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(model.getvalue())
    shapes = ", ".join(f"{one.name} {one.shape}".replace("'", "") for one in session.get_inputs())
    return f"Inputs: {shapes}\nOutputs, a value per window: {', '.join(graph.outputs)}"
