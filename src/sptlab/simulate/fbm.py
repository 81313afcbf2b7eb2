"""Fractional Brownian motion, as a camera records it."""

from functools import cached_property
from typing import Annotated

import fbm
import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch.nn.functional import pad

from sptlab.simulate.batch import Batch, Domain, generator
from sptlab.simulate.camera import EXPOSURE, NOISE, step_covariance
from sptlab.simulate.stream import (
    POOL,
    TRAINING,
    Range,
    Simulation,
    draw_shape,
    log_uniform,
    uniform,
)

Share = Annotated[float, Field(ge=0, le=1)]


def stationary(covariance: torch.Tensor, dims: int, rng: torch.Generator) -> torch.Tensor:
    """Gaussian series, (tracks, dims, n), from autocovariances at lags 0 to n, (tracks, n + 1)."""
    count, n = len(covariance), covariance.shape[1] - 1
    amplitude = torch.fft.hfft(covariance)[:, None, : n + 1].clamp(min=0).sqrt().float()
    white = torch.randn(count, dims, 2 * n, generator=rng, device=rng.device)
    return torch.fft.irfft(amplitude * torch.fft.rfft(white))[..., :n]


def fbm_paths(
    hurst: torch.Tensor, exposure_share: torch.Tensor, steps: int, dims: int, rng: torch.Generator
) -> torch.Tensor:
    """Exact fBm by the Davies-Harte method, (tracks, steps + 1, dims), starting at the origin.

    `hurst` and `exposure_share` are (tracks, 1). Before blur, a step has variance 1 on each axis.
    """
    lags = torch.arange(steps + 2, dtype=torch.float64, device=rng.device)
    covariance = step_covariance(lags, hurst.clamp(1e-6, 1 - 1e-6), exposure_share, torch)
    return pad(stationary(covariance, dims, rng).cumsum(-1), (1, 0)).mT


class FbmData(Simulation):
    """Simulated fBm for training, with optional blur and localisation error.

    Each track has its own H, step size and camera; each batch, its own length and dimension.
    `exposure` is a share of the frame, and `ideal_share` the chance of no blur, and of no error.
    """

    steps: Range[Annotated[int, Field(ge=2)]]
    dims: Range[Annotated[int, Field(ge=1, le=3)]]
    hurst: Range[Share]
    step_size: Range[PositiveFloat]
    exposure: Range[Share]
    localization_error: Range[NonNegativeFloat]
    ideal_share: Share

    @model_validator(mode="after")
    def _noise_is_log_uniform(self) -> "FbmData":
        if self.localization_error[0] == 0 < self.localization_error[1]:
            raise ValueError("a range of localization_error is log-uniform and cannot start at 0")
        return self

    @property
    def domain(self) -> Domain:
        dims = tuple(range(self.dims[0], self.dims[1] + 1))
        return Domain(self.steps, dims, self.exposure[1] == self.localization_error[1] == 0)

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        steps, dims = draw_shape(self.steps, self.dims, rng)
        hurst = uniform(self.hurst, count, rng)
        blurred, noisy = (uniform((0, 1), count, rng) >= self.ideal_share for _ in range(2))
        exposure = blurred * uniform(self.exposure, count, rng)
        noise = noisy * log_uniform(self.localization_error, count, rng)
        size = log_uniform(self.step_size, count, rng).float()
        true = size[..., None] * fbm_paths(hurst, exposure, steps, dims, rng)

        truth = {"hurst": hurst}
        if not self.domain.ideal_camera:
            truth |= {EXPOSURE: exposure, NOISE: noise}
        batch = {name: value.float().expand(-1, steps + 1) for name, value in truth.items()}
        if self.localization_error[1] == 0:
            return batch | {"positions": true}
        error = torch.randn(true.shape, generator=rng, device=rng.device)
        batch |= dict(zip(("x_true", "y_true", "z_true"), true.unbind(-1), strict=False))
        return batch | {"positions": true + noise.float()[..., None] * error}


class HoskingFbmData(FbmData):
    """fBm from the `fbm` package, as one fixed training pool. The test sets are `FbmData`'s."""

    train_size: PositiveInt

    @model_validator(mode="after")
    def _pool_is_plain(self) -> "HoskingFbmData":
        if self.steps[0] < self.steps[1] or len(self.domain.dims) > 1:
            raise ValueError("a fixed pool has one length and one dimension")
        if not self.domain.ideal_camera:
            raise ValueError("the Hosking generator has no camera; use data=fbm_camera")
        return self

    @cached_property
    def pool(self) -> Batch:
        steps, dims = self.steps[0], self.dims[0]
        hurst = uniform(self.hurst, self.train_size, generator(POOL)).clamp(1e-6, 1 - 1e-6)
        state = np.random.get_state()  # noqa: NPY002  (`fbm` draws from the global generator)
        np.random.seed(POOL)  # noqa: NPY002
        # With length=steps a step has unit variance; by default its size would give H away.
        sources = (fbm.FBM(steps, float(h), length=steps, method="hosking") for h in hurst)
        paths = np.array([[source.fbm() for _ in range(dims)] for source in sources])
        np.random.set_state(state)  # noqa: NPY002
        positions = torch.from_numpy(paths).float().mT
        return {"positions": positions, "hurst": hurst.float().expand(-1, steps + 1)}

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        rng = generator(TRAINING, seed, rank, step)
        chosen = torch.randint(self.train_size, (self.batch_size,), generator=rng)
        return {name: values[chosen].to(device) for name, values in self.pool.items()}
