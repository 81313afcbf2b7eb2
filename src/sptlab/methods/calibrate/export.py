"""ONNX files of calibration networks, input features included."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from sptlab.errors import SptlabError
from sptlab.methods.calibrate.network import Calibrator
from sptlab.nn import store


class ExportedCalibrator(nn.Module):
    """Takes positions in µm and, if it is scale-free, the frame interval and the temperature."""

    def __init__(self, network: Calibrator) -> None:
        super().__init__()
        self.network, self.trap = network, network.architecture.trap
        self.outputs = [name + suffix for name in network.targets for suffix in network.suffixes]

    def example(self, windows: int, samples: int) -> dict[str, Tensor]:
        rng, trap = np.random.default_rng(windows), self.trap
        values = trap.values(rng.uniform(0.3, 0.7, (windows, len(trap.priors))))
        inputs = {"positions": torch.from_numpy(trap.record(values, samples, rng)).float()}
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


def export(weights: Path, out: Path) -> str:
    """Write the network once onnxruntime agrees with torch at two shapes; describe its ends."""
    try:
        network, domain = store.load(Calibrator, weights)
    except SptlabError as error:
        raise SptlabError(f"{error} Only runs of the calibrate_* experiments export.") from None
    graph, (fewest, most) = (
        ExportedCalibrator(network).eval(),
        (steps + 1 for steps in domain.steps),
    )
    examples = [graph.example(2, most), graph.example(5, fewest)]
    axes = {name: {0: "windows"} for name in ("positions", *graph.outputs)}
    axes["positions"] |= {1: "samples"} if fewest < most else {}
    model = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # on what tracing may freeze; checked below
        torch.onnx.export(
            graph,
            tuple(examples[0].values()),
            model,  # type: ignore[arg-type]
            input_names=list(examples[0]),
            output_names=graph.outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,  # the newer exporter freezes axes without saying so
        )
    session = onnxruntime.InferenceSession(model.getvalue(), providers=["CPUExecutionProvider"])
    for inputs in examples:
        theirs = session.run(None, {name: value.numpy() for name, value in inputs.items()})
        ours = torch.stack(graph(*inputs.values())).detach().numpy()
        if not (np.abs(theirs - ours) <= 2e-3 * np.abs(ours).max(1, keepdims=True)).all():
            raise SptlabError(f"onnxruntime and torch disagree on {weights}; nothing was written.")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(model.getvalue())
    shapes = ", ".join(f"{one.name} {one.shape}".replace("'", "") for one in session.get_inputs())
    return f"Inputs: {shapes}\nOutputs, a value per window: {', '.join(graph.outputs)}"
