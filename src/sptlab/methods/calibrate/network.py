"""Networks that read the parameters of a force field from a window of positions."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn.functional import mse_loss, softplus

from sptlab.errors import SptlabError
from sptlab.methods.calibrate.features import FEATURES, asinh
from sptlab.methods.calibrate.simulate import GRAIN, Trap
from sptlab.nn.base import Network, Prediction
from sptlab.options import Options
from sptlab.simulate.batch import Batch
from sptlab.stats.intervals import LEVELS
from sptlab.tracks import Tracks

AT_ONCE = 256  # windows
ErrorScale = Literal["ln", "log10"] | PositiveFloat  # a logarithm, or the unit of a difference


class Architecture(Options):
    trap: Trap
    samples: PositiveInt | tuple[PositiveInt, PositiveInt]
    features: Literal["raw", "harmonic", "double_well", "rotational", "switching", "general"]
    centre: Literal["origin", "mean", "midpoint", "peak"]
    scale_free: bool  # blind to the size of the positions, and so to the bead and the frame rate
    recurrent: list[PositiveInt] = Field(min_length=1)
    dense: list[PositiveInt]
    errors: dict[str, ErrorScale] | None = None  # raw features: what the squared error is of

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.features == "raw" and (self.scale_free or not self.errors):
            raise ValueError("raw features need `errors`, and cannot be scale_free")
        if self.scale_free and self.trap.friction[0] < self.trap.friction[1]:
            raise ValueError("a scale_free network takes one friction, which only sets the units")
        return self


def centred(paths: Any, centre: str) -> Any:
    """Arrays or tensors, (tracks, samples, dims), each about the centre that the rule finds."""
    x = paths if centre == "origin" else paths - paths.mean(1)[:, None]
    if centre == "midpoint":  # of two wells, however unevenly they were visited
        square = x * x
        x = x - ((square * x).mean(1) / (2 * square.mean(1) + 1e-30))[:, None]
    if centre == "peak":  # of a trap that is stiff at times, and shows its centre best then
        width = 0.2 * (x * x).mean(1)[:, None] + 1e-30
        for _ in range(5):
            weight = width / (x * x + width)
            x = x - ((weight * x).mean(1) / weight.mean(1))[:, None]
    return x


class Standard(nn.Module):
    """Brings features to zero mean and unit spread, as measured on the first training batch."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.zeros(width))
        self.fresh = True  # spares a GPU the question in every step

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.fresh and not self.spread.any():
            rows = x.detach().flatten(0, -2)
            self.mean.copy_(rows.mean(0))
            self.spread.copy_(rows.std(0, correction=0) + 0.1)
        self.fresh &= not self.training
        return (x - self.mean) / self.spread


class Calibrator(Network):
    """LSTM layers over the blocks of a window, then the median and 90% interval of each quantity.

    It learns each quantity in the window's own units: kT, the frame and the root mean square
    position. On raw features it is the paper's network, which gives no interval.
    """

    architecture: Architecture
    levels: Tensor

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = self.architecture = Architecture.parse(architecture)
        self.raw = plan.features == "raw"
        quantities = plan.trap.quantities
        self.priors = {name: quantities[name] for name in plan.errors or quantities}
        self.targets = tuple(self.priors)
        self.suffixes = ("",) if self.raw else tuple(LEVELS)
        self.features = FEATURES[plan.features]()
        probe = torch.ones(1, int(np.max(plan.samples)), plan.trap.dims).cumsum(1).sin()
        sequence, overview, _ = self._inputs(probe)
        blocks, whole = sequence.shape[2], overview.shape[1]
        widths = [blocks, *plan.recurrent]
        self.recurrent = nn.ModuleList(nn.LSTM(a, b, batch_first=True) for a, b in pairwise(widths))
        widths = [widths[-1] + whole, *plan.dense]
        self.dense = nn.Sequential()
        for a, b in pairwise(widths):
            self.dense.extend([nn.Linear(a, b), nn.SiLU()])
        self.head = nn.Linear(widths[-1] + whole, len(self.targets) * len(self.suffixes))
        if not self.raw:
            self.blocks, self.whole = Standard(blocks), Standard(whole)
            self.outputs = Standard(len(self.targets))
            self.register_buffer("levels", torch.tensor([*LEVELS.values()]), persistent=False)
            nn.init.zeros_(self.head.weight)

    def _inputs(self, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The sequence, the overview, and the window's unit of length, (tracks, 1)."""
        plan = self.architecture
        x = centred(positions, plan.centre)
        length = (x * x).flatten(1).mean(1, keepdim=True).sqrt().clamp(min=1e-15)
        if self.raw:
            length = torch.ones_like(length)  # the paper's network reads µm
        sequence, overview = self.features(x / length[..., None])
        if self.raw:
            return sequence, overview, length
        known = [torch.ones_like(x[..., 0]).sum(1, keepdim=True).log() / 4]
        if not plan.scale_free:
            known += [length.log(), length.log() + overview[:, :1] / 2]
        return sequence, torch.cat([overview, *known], 1), length

    def _reduced(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Standardised outputs, (tracks, quantities, suffixes), and the unit of length."""
        x, overview, length = self._inputs(positions)
        if not self.raw:
            x, overview = self.blocks(x), self.whole(overview)
        for layer in self.recurrent:
            x, _ = layer(x)
        hidden = self.dense(torch.cat([x[:, -1] if self.raw else x.mean(1), overview], 1))
        out = self.head(torch.cat([hidden, overview], 1))
        out = out.reshape(-1, len(self.targets), len(self.suffixes))
        if self.raw:
            return out, length
        median, below, above = out.unbind(2)
        return torch.stack(
            [median, median - softplus(below - 1), median + softplus(above - 1)], 2
        ), length

    def _scale(self, name: str, length: Tensor) -> tuple[Any, str, float]:
        """A quantity is learnt as `weight * link(value / unit)`: gives unit, link and weight."""
        plan, prior = self.architecture, self.priors[name]
        if not self.raw:
            unit = prior.factor(plan.trap.thermal_energy, length, plan.trap.dt)
            return unit, "log" if prior.positive else "asinh", 1.0
        error, middle = (plan.errors or {})[name], float(prior.at(np.array(0.5)))
        if isinstance(error, str):
            return middle, "log", 1.0 if error == "ln" else 1 / np.log(10)
        return error, "linear", 1.0

    def forward(self, positions: Tensor) -> Tensor:
        """From µm, (tracks, samples, dims), to (tracks, quantities, suffixes) in their units."""
        out, length = self._reduced(positions)
        if not self.raw:
            out = out * self.outputs.spread[:, None] + self.outputs.mean[:, None]
        values = []
        for name, own in zip(self.targets, out.unbind(1), strict=True):
            unit, link, weight = self._scale(name, length)
            values.append(unit * LINKS[link][1](own / weight))
        return torch.stack(values, 1)

    def check(self, batch: Batch) -> None:
        super().check(batch)
        if self.architecture.centre == "origin" and not batch["positions"][:, 0].any():
            raise SptlabError("These windows have lost the origin. Set model.network.centre=mean.")

    def loss(self, batch: Batch) -> Tensor:
        out, length = self._reduced(batch["positions"])
        columns = []
        for name in self.targets:
            unit, link, weight = self._scale(name, length)
            columns.append(weight * LINKS[link][0](batch[name][:, :1] / unit))
        truth = torch.cat(columns, 1)
        if self.raw:
            return mse_loss(out[..., 0], truth)
        miss = (self.outputs(truth)[..., None] - out) * self.outputs.spread[:, None]
        pinball = torch.maximum(self.levels * miss, (self.levels - 1) * miss)
        return 2 * pinball.mean()  # least at the quantiles

    def estimate(self, batch: Batch) -> Prediction:
        positions, plan = batch["positions"], self.architecture
        samples, dims = positions.shape[1:]
        fewest, most = np.min(plan.samples), np.max(plan.samples)
        if dims != plan.trap.dims or samples % GRAIN or not fewest <= samples <= most:
            raise SptlabError(
                f"This network reads {plan.trap.dims}D windows of {most} samples, and these are "
                f"{dims}D with {samples}. Train one on such data."
            )
        out = self(positions).double().cpu().numpy()
        return {
            name + suffix: out[:, i, j]
            for i, name in enumerate(self.targets)
            for j, suffix in enumerate(self.suffixes)
        }

    @torch.inference_mode()
    def read(self, paths: np.ndarray) -> Prediction:
        """Estimates for positions in µm, (tracks, samples, dims)."""
        self.eval()
        each, device = [], self.head.weight.device
        for first in range(0, len(paths), AT_ONCE):
            part = paths[first : first + AT_ONCE]
            if self.architecture.centre != "origin":
                part = part - part[:, :1]  # a far origin would cost digits in single precision
            each.append(self.estimate({"positions": torch.from_numpy(part).float().to(device)}))
        return {name: np.concatenate([part[name] for part in each]) for name in each[0]}

    def estimate_windows(self, tracks: Tracks, starts: np.ndarray, steps: int) -> Prediction:
        """Windows stay where they are, as the origin may be the centre of the trap."""
        return self.read(tracks.positions[starts[:, None] + np.arange(steps + 1)])


# name -> the function and its inverse
LINKS: dict[str, tuple[Callable[[Tensor], Tensor], ...]] = {
    "log": (torch.log, torch.exp),
    "asinh": (asinh, lambda z: (z.exp() - (-z).exp()) / 2),
    "linear": (torch.clone, torch.clone),
}
