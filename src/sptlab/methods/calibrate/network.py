"""Networks that read the parameters of a force field from a window of positions."""

from abc import abstractmethod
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
from sptlab.methods.calibrate.fields import centred
from sptlab.methods.calibrate.simulate import Trap
from sptlab.methods.calibrate.windows import GRAIN
from sptlab.nn.base import Network, Prediction
from sptlab.nn.layers import LstmStack
from sptlab.options import Options
from sptlab.parallel import progress
from sptlab.simulate.batch import Batch, Lengths
from sptlab.stats.acquisition import Acquisition
from sptlab.stats.intervals import LEVELS
from sptlab.tracks import Tracks

AT_ONCE = 256  # windows
ErrorScale = Literal["ln", "log10"] | PositiveFloat  # a logarithm, or the unit of a difference


class CalibratorArchitecture(Options):
    """The settings of a calibration network, which its weights file stores."""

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


class Standardise(nn.Module):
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
    """A network that reads a window of positions in µm, and gives the parameters of the field.

    `features: raw` builds the paper's `RawCalibrator`, and any other a `QuantileCalibrator`.
    """

    architecture: CalibratorArchitecture
    stored_as = "Calibrator"
    capturable = True
    suffixes: tuple[str, ...]  # of the columns that it gives for each quantity

    def __new__(cls, **architecture: Any) -> "Calibrator":
        raw = architecture.get("features") == "raw"
        chosen = RawCalibrator if raw else QuantileCalibrator
        return super().__new__(chosen if cls is Calibrator else cls)

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        plan = self.architecture = CalibratorArchitecture.parse(architecture)
        quantities = plan.trap.quantities
        self.priors = {name: quantities[name] for name in plan.errors or quantities}
        self.targets = tuple(self.priors)
        self.estimates = dict.fromkeys(self.targets, "track")
        self.lengths = Lengths(GRAIN - 1, int(np.max(plan.samples)) - 1, GRAIN)
        self.features = FEATURES[plan.features]()

    def _add_layers(self, per_block: int, per_window: int) -> None:
        """The LSTM layers read the blocks' features. The others also get the whole window's."""
        self.recurrent = LstmStack(per_block, self.architecture.recurrent)
        widths = [self.recurrent.outputs + per_window, *self.architecture.dense]
        self.dense = nn.Sequential()
        for a, b in pairwise(widths):
            self.dense.extend([nn.Linear(a, b), nn.SiLU()])
        self.head = nn.Linear(widths[-1] + per_window, len(self.targets) * len(self.suffixes))

    def _example(self) -> Tensor:
        """A window, whose features give the widths of the first layers."""
        plan = self.architecture
        return torch.ones(1, int(np.max(plan.samples)), plan.trap.dims).cumsum(1).sin()

    @abstractmethod
    def forward(self, positions: Tensor) -> Tensor:
        """From µm, (tracks, samples, dims), to (tracks, quantities, suffixes) in their units."""

    def for_data(self, data: Any, trained: bool) -> "Calibrator":
        """Its estimates follow the data's frame interval and temperature.

        On recorded tracks it learns the quantities that they state, over their ranges.
        """
        plan = self.architecture.model_dump()
        if simulated := getattr(data, "trap", None):
            plan["trap"] |= {"dt": simulated.dt, "temperature": simulated.temperature}
        elif tracks := getattr(data, "tracks", None):
            plan["trap"]["dt"] = Acquisition.of(tracks).dt or plan["trap"]["dt"]
            at_origin = (np.abs(tracks.positions.mean(0)) < tracks.positions.std(0) / 4).all()
            if plan["centre"] == "origin" and not (trained and at_origin):
                plan["centre"] = "mean"
            if not trained and (stated := [n for n in self.targets if n in tracks.channels]):
                plan["errors"] = {name: (plan["errors"] or {}).get(name, "ln") for name in stated}
                plan["samples"] = data.domain.steps[1] + 1
                for name in plan["trap"]["parameters"].keys() & stated:
                    ends = np.nanpercentile(tracks.channels[name], [0, 100])
                    plan["trap"]["parameters"][name]["range"] = ends.tolist()
                if not plan["scale_free"]:
                    plan["trap"]["friction"] = self._friction_range(tracks, plan["trap"]["dt"])
                return type(self)(**plan)
        self.architecture = CalibratorArchitecture.parse(plan)
        return self

    def _friction_range(self, tracks: Tracks, dt: float) -> list[float]:
        """The range over the tracks of 2 kT dt / ⟨step²⟩, in fN s/µm, as for free diffusion."""
        ends = np.flatnonzero(tracks.run_length)
        squares = np.square(tracks.positions[ends] - tracks.positions[ends - 1]).mean(axis=1)
        sums, counts = (np.bincount(tracks.owner[ends], weights) for weights in (squares, None))
        friction = (
            2 * self.architecture.trap.thermal_energy * dt * counts[sums > 0] / sums[sums > 0]
        )
        return [float(friction.min()), float(friction.max())]

    def check(self, batch: Batch) -> None:
        if self.architecture.centre == "origin" and not batch["positions"][:, 0].any():
            raise SptlabError("These windows have lost the origin. Set model.network.centre=mean.")

    def estimate(self, batch: Batch) -> Prediction:
        positions, plan = batch["positions"], self.architecture
        samples, dims = positions.shape[1:]
        fewest, most = np.min(plan.samples), np.max(plan.samples)
        if dims != plan.trap.dims or samples % GRAIN or not fewest <= samples <= most:
            raise SptlabError(
                f"This network reads {plan.trap.dims}D windows of {most} samples, and these are "
                f"{dims}D with {samples}. Train one on such data."
            )
        out = self(positions).cpu().double().numpy()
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
        for first in progress(range(0, len(paths), AT_ONCE), "windows"):
            part = paths[first : first + AT_ONCE]
            if self.architecture.centre != "origin":
                part = part - part[:, :1]  # a far origin would cost digits in single precision
            each.append(self.estimate({"positions": torch.from_numpy(part).float().to(device)}))
        return {name: np.concatenate([part[name] for part in each]) for name in each[0]}

    def estimate_windows(self, tracks: Tracks, starts: np.ndarray, steps: int) -> Prediction:
        """Windows stay where they are, as the origin may be the centre of the trap."""
        return self.read(tracks.positions[starts[:, None] + np.arange(steps + 1)])


class RawCalibrator(Calibrator):
    """The network of Argun et al. (2020): LSTM layers on raw positions, without intervals."""

    suffixes = ("",)

    def __init__(self, **architecture: Any) -> None:
        super().__init__(**architecture)
        self._add_layers(self.features(self._example()).shape[2], 0)
        self.scales = [self._scale(name) for name in self.targets]

    def _scale(self, name: str) -> tuple[float, str, float]:
        """A quantity is learnt as `weight * link(value / unit)`: gives unit, link and weight."""
        error = (self.architecture.errors or {})[name]
        if isinstance(error, str):
            middle = float(self.priors[name].ppf(np.array(0.5)))
            return middle, "log", 1.0 if error == "ln" else 1 / np.log(10)
        return error, "linear", 1.0

    def _scaled_estimates(self, positions: Tensor) -> Tensor:
        blocks = self.features(centred(positions, self.architecture.centre))
        return self.head(self.dense(self.recurrent(blocks)[:, -1]))

    def forward(self, positions: Tensor) -> Tensor:
        each = zip(self.scales, self._scaled_estimates(positions).unbind(1), strict=True)
        values = [unit * LINKS[link][1](out / weight) for (unit, link, weight), out in each]
        return torch.stack(values, 1)[..., None]

    def loss(self, batch: Batch) -> Tensor:
        truth = [
            weight * LINKS[link][0](batch[name][:, 0] / unit)
            for name, (unit, link, weight) in zip(self.targets, self.scales, strict=True)
        ]
        return mse_loss(self._scaled_estimates(batch["positions"]), torch.stack(truth, 1))


class QuantileCalibrator(Calibrator):
    """LSTM layers on the moments of a window's blocks, giving medians and 90% intervals.

    It learns each quantity in the window's own units: kT, the frame and the root mean square
    position.
    """

    suffixes = tuple(LEVELS)
    levels: Tensor

    def __init__(self, **architecture: Any) -> None:
        super().__init__(**architecture)
        sequence, overview, _ = self._inputs(self._example())
        per_block, per_window = sequence.shape[2], overview.shape[1]
        self._add_layers(per_block, per_window)
        self.blocks, self.whole = Standardise(per_block), Standardise(per_window)
        self.outputs = Standardise(len(self.targets))
        self.register_buffer("levels", torch.tensor([*LEVELS.values()]), persistent=False)
        nn.init.zeros_(self.head.weight)

    def _inputs(self, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The blocks' features, the whole window's, and its unit of length, (tracks, 1)."""
        x = centred(positions, self.architecture.centre)
        length = (x * x).flatten(1).mean(1, keepdim=True).sqrt().clamp(min=1e-15)
        sequence, overview = self.features(x / length[..., None])
        known = [torch.ones_like(x[..., 0]).sum(1, keepdim=True).log() / 4]
        if not self.architecture.scale_free:
            known += [length.log(), length.log() + overview[:, :1] / 2]
        return sequence, torch.cat([overview, *known], 1), length

    def _quantiles(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Standardised outputs, (tracks, quantities, suffixes), and the unit of length."""
        sequence, overview, length = self._inputs(positions)
        sequence, overview = self.blocks(sequence), self.whole(overview)
        hidden = self.dense(torch.cat([self.recurrent(sequence).mean(1), overview], 1))
        out = self.head(torch.cat([hidden, overview], 1))
        median, below, above = out.reshape(-1, len(self.targets), len(self.suffixes)).unbind(2)
        ends = [median - softplus(below - 1), median + softplus(above - 1)]
        return torch.stack([median, *ends], 2), length

    def _scales(self, length: Tensor) -> list[tuple[Any, str]]:
        """Each quantity is learnt as `link(value / unit)`: gives the units and links."""
        trap = self.architecture.trap
        return [
            (p.factor(trap.thermal_energy, length, trap.dt), "log" if p.positive else "asinh")
            for p in self.priors.values()
        ]

    def forward(self, positions: Tensor) -> Tensor:
        out, length = self._quantiles(positions)
        out = out * self.outputs.spread[:, None] + self.outputs.mean[:, None]
        each = zip(self._scales(length), out.unbind(1), strict=True)
        return torch.stack([unit * LINKS[link][1](own) for (unit, link), own in each], 1)

    def loss(self, batch: Batch) -> Tensor:
        """The pinball loss, which is least at the quantiles."""
        out, length = self._quantiles(batch["positions"])
        each = zip(self.targets, self._scales(length), strict=True)
        truth = [LINKS[link][0](batch[name][:, :1] / unit) for name, (unit, link) in each]
        miss = (self.outputs(torch.cat(truth, 1))[..., None] - out) * self.outputs.spread[:, None]
        return 2 * torch.maximum(self.levels * miss, (self.levels - 1) * miss).mean()


# name -> the function and its inverse
LINKS: dict[str, tuple[Callable[[Tensor], Tensor], ...]] = {
    "log": (torch.log, torch.exp),
    "asinh": (asinh, lambda z: (z.exp() - (-z).exp()) / 2),
    "linear": (torch.clone, torch.clone),
}
