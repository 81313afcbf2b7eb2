"""The force fields: four built-in ones, and any in the user's own folder.

A field's class knows its force, how to simulate it, and whatever else is particular to calibrating
it, so that the rest of the method never asks which field is in use.
"""

import runpy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from sptlab.errors import SptlabError, unknown
from sptlab.methods.calibrate.langevin import cubic_paths, integrator, linear_paths
from sptlab.methods.calibrate.square_wave import likeliest_switching
from sptlab.methods.calibrate.verdicts import Departure, Obstacle
from sptlab.methods.calibrate.windows import Windows
from sptlab.user_dir import VARIABLE, user_folder

NEVER = 1e12  # frames between the switches of a trap that has none

Values = dict[str, np.ndarray]  # name -> a value for each track, window or draw


def centred(paths: Any, centre: str) -> Any:
    """Move each path, of an array or tensor (tracks, samples, dims), to the centre of its trap."""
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


@dataclass(frozen=True)
class Sampling:
    """How paths are simulated; `Trap` describes the fields."""

    dt: float
    samples: int
    dims: int
    substeps: int
    settling: int


class ForceField(ABC):
    """A force on the bead. Below, `p` holds its parameters, `friction`, `kT` and `exposure`."""

    parameters: tuple[str, ...] = ()  # those that it needs
    dims: tuple[int, ...] = (1,)
    ordered: tuple[str, ...] = ()  # parameters whose places in their priors rise
    confined = True  # about a centre that a recording shows
    centre = "mean"  # the rule that finds it
    signed: tuple[str, ...] = ()  # parameters that may be negative
    baselines: tuple[str, ...] = ()  # the classical methods that apply
    other_shape = Departure.POSITIONS  # what it means if the positions are distributed otherwise
    gaussian = False  # the positions have one normal distribution, as equipartition assumes
    isotropic = False  # in a plane, with one stiffness along all axes
    periodic = False  # in time
    lorentzian = False  # its spectrum is known, and is fitted in place of pooling the windows

    @abstractmethod
    def force(self, x: Any, t: float, p: Any) -> Any:
        """In fN, at x in µm. In a plane both are complex, x + iy."""

    @abstractmethod
    def paths(self, p: np.recarray, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
        """Steady-state paths in µm, (tracks, samples), blurred but free of noise."""

    def longest_stride(self, positions: np.ndarray, frames: np.ndarray) -> float:
        """The stride beyond which the samples would give a false picture of the motion."""
        return np.inf

    def unseen(self, windows: Windows, paths: np.ndarray, estimates: Values, dt: float) -> float:
        """How far a window falls short of seeing the whole field; 0 or less if it sees it all."""
        return 0.0

    def summaries(self, paths: np.ndarray) -> Values:
        """Statistics of windows, (windows, values), that tell more than the network reads."""
        return {}

    def obstacle(self, positions: np.ndarray, draws: Values) -> tuple[Obstacle, str] | None:
        """A reason of this field's own why a recording cannot tell, with its details."""
        return None

    def about_centre(self, positions: np.ndarray, draws: Values) -> np.ndarray:
        """A recording, (samples, dims), about the centre of the field that was fitted to it."""
        return centred(positions[None], self.centre)[0]


class Linear(ForceField):
    """A force that is linear in the position, whose paths are simulated exactly."""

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
    """F = -k x."""

    parameters = ("k",)
    baselines = ("variance", "autocorrelation", "power_spectrum", "forma", "likelihood")
    gaussian, lorentzian = True, True

    def stiffness(self, p: Any) -> tuple[Any, Any]:
        return p.k, p.k


class Rotational(Linear):
    """F = -k r + γΩ ẑ × r: a positive Ω turns from x towards y."""

    parameters, dims = ("k", "gamma_omega"), (2,)
    signed, baselines = ("gamma_omega",), ("variance", "forma", "likelihood")
    other_shape, gaussian, isotropic = Departure.NOT_ROUND, True, True

    def stiffness(self, p: Any) -> tuple[Any, Any]:
        return (p.k - 1j * p.gamma_omega,) * 2

    def longest_stride(self, positions: np.ndarray, frames: np.ndarray) -> float:
        """Over half a turn from one sample to the next would read as a turn backwards."""
        z = (positions - positions.mean(axis=0)) @ np.array([1, 1j])
        turn = abs(np.angle(np.sum(z[1:] * z[:-1].conj(), where=np.diff(frames) == 1)))
        return 0.8 * np.pi / turn if turn else np.inf


class Switching(Linear):
    """F = -k(t) x, where k is a square wave with equal halves."""

    parameters, ordered = ("k_low", "k_high", "period"), ("k_low", "k_high")
    centre, baselines, periodic = "peak", ("square_wave",), True
    CYCLES = 3  # periods that a window should hold

    def stiffness(self, p: Any) -> tuple[Any, Any]:
        return p.k_low, p.k_high

    def period(self, p: Any) -> Any:
        return p.period

    def unseen(self, windows: Windows, paths: np.ndarray, estimates: Values, dt: float) -> float:
        return self.CYCLES - windows.length * dt / np.median(estimates["period"])

    def summaries(self, paths: np.ndarray) -> Values:
        fit, size = likeliest_switching(centred(paths, self.centre))
        return {"stiff spread": np.log(size * fit.high.variance[:, 0].numpy())}


class DoubleWell(ForceField):
    """U = ΔU ((x / L)² - 1)², with ΔU = barrier · kT."""

    parameters, centre = ("L", "barrier"), "midpoint"
    baselines, other_shape = ("potential", "extrema"), Departure.NOT_QUARTIC
    SEEN = 0.9  # share of the recording's variance that a window should hold

    def force(self, x: Any, t: float, p: Any) -> Any:
        linear, cubic = self._coefficients(p)
        return linear * x + cubic * x**3

    def paths(self, p: np.recarray, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
        start, seed = p.L * self._boltzmann(p.barrier, rng), int(rng.integers(2**63))
        c = self._coefficients(p)
        return cubic_paths(c, start, p, sampling.dt, sampling.substeps, sampling.samples, seed)

    def unseen(self, windows: Windows, paths: np.ndarray, estimates: Values, dt: float) -> float:
        seen = paths.var(axis=1).mean() / windows.positions.var()
        # A longer stride sees more, but leaves fewer windows to outvote a spoilt one.
        return self.SEEN - seen + windows.longest / windows.used

    def obstacle(self, positions: np.ndarray, draws: Values) -> tuple[Obstacle, str] | None:
        if np.ptp(np.quantile(positions, [0.01, 0.99])) >= 1.8 * np.median(draws["L"]):
            return None
        return Obstacle.ONE_WELL, "under 1% of the samples lie in a second well"  # skew is no proof

    def about_centre(self, positions: np.ndarray, draws: Values) -> np.ndarray:
        """The centre has the least mean energy. The midpoint errs if one well is seldom visited."""
        x, half_width = super().about_centre(positions, draws), np.median(draws["L"])
        shifts = np.linspace(-0.5, 0.5, 1001) * half_width
        mean, m2, m3 = (np.mean(power) for power in (x, x * x, x * x * x))
        second = shifts**2 - 2 * mean * shifts
        fourth = shifts**4 - 4 * mean * shifts**3 + 6 * m2 * shifts**2 - 4 * m3 * shifts
        return x - shifts[np.argmin(fourth - 2 * half_width**2 * second)]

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
    """The field of this name, built in or in the user's folder.

    A name can come from someone else's run, so it selects only among the user's own files.
    """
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
