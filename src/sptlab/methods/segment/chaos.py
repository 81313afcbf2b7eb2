"""Chaotic flows under white noise: smooth paths on which to test a denoiser."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat
from scipy.integrate import odeint

from sptlab.methods.segment.simulate import Columns, Unlabelled


def lorenz(point: np.ndarray, _: float, sigma: float, rho: float, beta: float) -> list[float]:
    x, y, z = point
    return [sigma * (y - x), x * (rho - z) - y, x * y - beta * z]


def roessler(point: np.ndarray, _: float, a: float, b: float, c: float) -> list[float]:
    x, y, z = point
    return [-y - z, x + a * y, b + z * (x - c)]


class Chaos(Unlabelled):
    """Each path is centred, and scaled to unit variance averaged over its axes."""

    dims: Literal[3]
    flow: Literal["lorenz", "roessler"]
    constants: tuple[float, float, float]
    dt: PositiveFloat
    transient: NonNegativeInt  # frames left out while the path settles on the attractor

    @property
    def states(self) -> int:
        return 1

    @property
    def spread(self) -> float:
        return 1.0

    def track(self, index: int, rng: np.random.Generator) -> Columns:
        flow = {"lorenz": lorenz, "roessler": roessler}[self.flow]
        times = self.dt * np.arange(self.transient + self.frames)
        path = odeint(flow, rng.uniform(1, 3, 3), times, self.constants)[self.transient :]
        return {"positions": (path - path.mean(axis=0)) / np.sqrt(path.var(axis=0).mean())}
