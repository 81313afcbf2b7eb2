"""Anomalous motion that turns Brownian. A Brownian step has unit variance on each axis."""

from typing import Annotated, Literal, Self, get_args

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator
from scipy.fft import next_fast_len
from torch.nn.functional import pad

from sptlab.options import Options
from sptlab.simulate.batch import Batch, Domain, Target
from sptlab.simulate.fbm import Share, stationary
from sptlab.simulate.stream import Range, Simulation, draw_shape, log_uniform, uniform

Process = Literal["fbm", "sbm", "box", "well", "directed"]
PROCESSES: tuple[Process, ...] = get_args(Process)  # the channel "process" indexes these
Exponent = Annotated[float, Field(gt=0, lt=2)]


class ChangeTimes(Options):
    """The distribution of the change point, as a share of the track's length."""

    uniform: Range[NonNegativeFloat] | None
    gaussian: tuple[NonNegativeFloat, PositiveFloat] | None  # mean and standard deviation
    at_once: Share  # chance that a track is normal from the start
    never: Share

    @model_validator(mode="after")
    def _one_distribution(self) -> Self:
        if (self.uniform is None) == (self.gaussian is None):
            raise ValueError("give either uniform or gaussian, and set the other to null")
        if self.at_once + self.never > 1:
            raise ValueError("at_once and never add up to more than 1")
        return self

    def draw(self, count: int, rng: torch.Generator) -> torch.Tensor:
        """Draw change points between 0 (normal throughout) and 1 (never normal), (count, 1)."""
        share = uniform(self.uniform or (0, 1), count, rng)
        if self.gaussian:
            share = self.gaussian[0] + self.gaussian[1] * torch.special.ndtri(share)
        fate = uniform((0, 1), count, rng)
        return torch.where(fate < self.never, 1, share * (1 - fate > self.at_once)).clamp(0, 1)


class StepFlaws(Options):
    """Departures of real tracks from ideal ones. Each affects a `share` of the tracks."""

    share: Share
    contrast: Range[PositiveFloat]  # the anomalous part's step size over the Brownian part's
    memory: Range[float]  # correlation between neighbouring steps, all along the track
    tails: Range[NonNegativeFloat]  # standard deviation of the logarithm of each step's size

    def apply(
        self, steps: torch.Tensor, anomalous: torch.Tensor, rng: torch.Generator
    ) -> torch.Tensor:
        """Return the steps, (tracks, dims, steps), with the flaws added."""
        count = len(steps)
        struck = [uniform((0, 1), count, rng) < self.share for _ in range(3)]
        contrast = (log_uniform(self.contrast, count, rng).log() * struck[0]).float()
        tails = (uniform(self.tails, count, rng) * struck[1]).float()
        memory = (uniform(self.memory, count, rng) * struck[2]).float()
        scatter = torch.randn(anomalous.shape, generator=rng, device=rng.device)
        steps = steps * (contrast * anomalous + tails * scatter).exp()[:, None]
        return steps + memory[..., None] * steps.roll(1, -1)


class TransitionData(Simulation):
    """Simulated tracks whose anomalous motion turns Brownian at one step.

    Each track has its own process and change point; each batch, its own length and dimension.

    A point is "anomalous" if the step that leaves it is. The last point is as the one before it.
    """

    steps: Range[Annotated[int, Field(ge=20)]]
    dims: Range[Annotated[int, Field(ge=1, le=3)]]
    processes: list[Process] = Field(min_length=1)  # equally likely; repeat one to favour it
    alpha: list[Range[Exponent]] = Field(min_length=1)  # of fbm and sbm; equally likely ranges
    half_width: Range[PositiveFloat]  # of a box; a well has the same variance, half_width² / 3
    speed: Range[PositiveFloat]  # of directed motion, per axis
    change: ChangeTimes
    standardised: Share  # chance that a track's steps are brought to mean 0 and variance 1
    flaws: StepFlaws | None

    @property
    def truth(self) -> dict[str, Target]:
        return {"anomalous": Target("point"), "process": Target("track", PROCESSES)}

    @property
    def domain(self) -> Domain:
        return Domain(self.steps, tuple(range(self.dims[0], self.dims[1] + 1)), ideal_camera=True)

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        length, dims = draw_shape(self.steps, self.dims, rng)
        process = _choice([PROCESSES.index(name) for name in self.processes], count, rng)
        low, high = _choice(self.alpha, count, rng).T[..., None]
        alpha = low + (high - low) * uniform((0, 1), count, rng)
        change = (self.change.draw(count, rng) * length).round()
        anomalous = torch.arange(length, device=rng.device) < change

        steps = torch.randn(count, dims, length, generator=rng, device=rng.device)
        for code, name in enumerate(PROCESSES):
            if name in self.processes and (rows := process == code).any():
                own = self._anomalous(name, steps[rows], alpha[rows], change[rows], rng)
                steps[rows] = torch.where(anomalous[rows, None], own.float(), steps[rows])
        if self.flaws:
            steps = self.flaws.apply(steps, anomalous, rng)
        standardise = (uniform((0, 1), count, rng) < self.standardised)[..., None]
        steps = torch.where(standardise, standardised(steps), steps)
        return {
            "positions": pad(steps.cumsum(-1), (1, 0)).mT,
            "anomalous": pad(anomalous.float(), (0, 1), "replicate"),
            "process": process.float()[:, None].expand(-1, length + 1),
        }

    def _anomalous(
        self,
        process: Process,
        white: torch.Tensor,
        alpha: torch.Tensor,
        change: torch.Tensor,
        rng: torch.Generator,
    ) -> torch.Tensor:
        """Steps like `white`, (tracks, dims, steps), as if the process never ended."""
        count, dims, length = white.shape
        time = torch.arange(next_fast_len(length + 1, real=True) + 2, device=rng.device).double()
        if process == "sbm":  # MSD ∝ t^alpha, with a mean squared step of 1 up to the change
            variance = (time[: length + 1] ** alpha).diff() * change.clamp(min=1) ** (1 - alpha)
            return white * variance.sqrt()[:, None]
        if process == "directed":
            heading = torch.randn(count, dims, 1, generator=rng, device=rng.device)
            heading *= dims**0.5 / heading.norm(dim=1, keepdim=True)
            return white + heading * log_uniform(self.speed, count, rng)[..., None]
        if process == "fbm":
            msd = time**alpha
            covariance = pad(msd.diff(n=2) / 2, (1, 0), value=1)
            return stationary(covariance, dims, rng)[..., :length]
        half = log_uniform(self.half_width, count, rng)
        if process == "well":
            variance = half**2 / 3
            covariance = variance * torch.exp(-time[:-1] / (2 * variance))
            return stationary(covariance, dims, rng)[..., : length + 1].diff()
        # Folding a free path into the box reflects it at the walls.
        phase = 4 * torch.rand(count, dims, 1, generator=rng, device=rng.device)
        free = phase + pad(white.cumsum(-1), (1, 0)) / half[..., None]
        return half[..., None] * (free % 4 - 2).abs().diff()


def standardised(steps: torch.Tensor) -> torch.Tensor:
    """Scale steps, (tracks, dims, steps), to mean 0 on each axis and variance 1 over all."""
    centred = steps - steps.mean(-1, keepdim=True)
    return centred / centred.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-30)


def _choice(values: list, count: int, rng: torch.Generator) -> torch.Tensor:
    index = torch.randint(len(values), (count,), generator=rng, device=rng.device)
    return torch.tensor(values, device=rng.device)[index]
