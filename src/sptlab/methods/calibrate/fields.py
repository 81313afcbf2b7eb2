"""The force fields: four of ours, and any in the user's own folder."""

import runpy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from sptlab.errors import SptlabError, unknown
from sptlab.methods.calibrate.langevin import cubic_paths, integrator
from sptlab.methods.calibrate.linear import linear_paths
from sptlab.user_dir import VARIABLE, user_folder

NEVER = 1e12  # frames between the switches of a trap that has none


@dataclass(frozen=True)
class Sampling:
    dt: float
    samples: int
    dims: int
    substeps: int
    settling: int


class ForceField(ABC):
    """`p` holds a record per track: the parameters, `friction`, `kT` and `exposure`."""

    parameters: tuple[str, ...] = ()  # those that it needs
    dims: tuple[int, ...] = (1,)
    ordered: tuple[str, ...] = ()  # parameters whose places in their priors rise
    confined = True  # about a centre that a recording shows
    centre = "mean"  # the rule that finds it

    @abstractmethod
    def force(self, x: Any, t: float, p: Any) -> Any:
        """In fN, at x in µm. In a plane both are complex, x + iy."""

    @abstractmethod
    def paths(self, p: np.recarray, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
        """Steady-state paths in µm, (tracks, samples), blurred but free of noise."""


class Linear(ForceField):
    @abstractmethod
    def stiffness(self, p: Any) -> tuple[Any, Any]:
        """In the first and the second half of the period."""

    def period(self, p: Any) -> Any:
        return np.inf * p.friction

    def force(self, x: Any, t: float, p: Any) -> Any:
        return -self.stiffness(p)[int(t / self.period(p) % 1 >= 0.5)] * x

    def paths(self, p: np.recarray, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
        rates = np.stack(self.stiffness(p), 1) * (sampling.dt / p.friction)[:, None] + 0j
        period = np.minimum(self.period(p) / sampling.dt, NEVER)
        planar = sampling.dims == 2
        unit = linear_paths(rates, period, p.exposure.copy(), sampling.samples, planar, rng)
        return (unit if planar else unit.real) * np.sqrt(2 * p.kT * sampling.dt / p.friction)[
            :, None
        ]


class Harmonic(Linear):
    parameters = ("k",)

    def stiffness(self, p: Any) -> tuple[Any, Any]:
        return p.k, p.k


class Rotational(Linear):
    """F = -k r + γΩ ẑ × r: a positive Ω turns from x towards y."""

    parameters, dims = ("k", "gamma_omega"), (2,)

    def stiffness(self, p: Any) -> tuple[Any, Any]:
        return (p.k - 1j * p.gamma_omega,) * 2


class Switching(Linear):
    parameters, ordered = ("k_low", "k_high", "period"), ("k_low", "k_high")
    centre = "peak"

    def stiffness(self, p: Any) -> tuple[Any, Any]:
        return p.k_low, p.k_high

    def period(self, p: Any) -> Any:
        return p.period


class DoubleWell(ForceField):
    """U = ΔU ((x / L)² - 1)², with ΔU = barrier · kT."""

    parameters, centre = ("L", "barrier"), "midpoint"

    def force(self, x: Any, t: float, p: Any) -> Any:
        linear, cubic = self._coefficients(p)
        return linear * x + cubic * x**3

    def paths(self, p: np.recarray, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
        start, seed = p.L * self._boltzmann(p.barrier, rng), int(rng.integers(2**63))
        c = self._coefficients(p)
        return cubic_paths(c, start, p, sampling.dt, sampling.substeps, sampling.samples, seed)

    @staticmethod
    def _coefficients(p: Any) -> np.ndarray:
        return 4 * p.barrier * p.kT * np.array([1 / p.L**2, -1 / p.L**4])

    @staticmethod
    def _boltzmann(barrier: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """x / L, by rejection from the range in which the energy is under 25 kT."""
        x, reach = np.full(len(barrier), np.nan), np.sqrt(1 + np.sqrt(25 / barrier))
        while len(left := np.flatnonzero(np.isnan(x))):
            trial = rng.uniform(-reach[left], reach[left])
            kept = rng.exponential(size=len(left)) > barrier[left] * (trial**2 - 1) ** 2
            x[left[kept]] = trial[kept]
        return x


class Custom(ForceField):
    """The function `force(x, t, p)` of a user's file. Paths settle from the origin first."""

    dims, confined = (1, 2), False

    def __init__(self, path: Path) -> None:
        function = runpy.run_path(str(path)).get("force")
        if not callable(function):
            raise SptlabError(f"{path} must define the function force(x, t, p).")
        self.path, self.function = path, function
        self._integrate = integrator(self.function)

    def force(self, x: Any, t: float, p: Any) -> Any:
        return np.vectorize(lambda one: self.function(one, t, p))(x)

    def paths(self, p: np.recarray, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
        start = np.zeros(len(p), complex if sampling.dims == 2 else float)
        frames, seed = sampling.settling + sampling.samples, int(rng.integers(2**63))
        try:
            paths = self._integrate(start, p, sampling.dt, sampling.substeps, frames, seed)
        except NumbaError as error:
            raise SptlabError(
                f"Numba cannot compile the force of {self.path}. It may use math, NumPy and "
                f"{', '.join(f'p.{name}' for name in p.dtype.names or ())}.\n{error}"
            ) from None
        return paths[:, sampling.settling :]


FIELDS = {
    "harmonic": Harmonic(),
    "double_well": DoubleWell(),
    "rotational": Rotational(),
    "switching": Switching(),
}
_custom = cache(Custom)


def find_field(name: str) -> ForceField:
    """A name can come from someone else's run, so it selects only among the user's own files."""
    if name in FIELDS:
        return FIELDS[name]
    folder = user_folder()
    own = {path.stem: path for path in (folder / "fields").glob("*.py")} if folder else {}
    if name not in own:
        raise SptlabError(
            f"{unknown('field', name, [*FIELDS, *own])} A field of your own is fields/NAME.py in "
            f"the folder that {VARIABLE} names."
        )
    return _custom(own[name])
