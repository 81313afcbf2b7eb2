"""Solutions of the overdamped Langevin equation, γ dx = F(x, t) dt + √(2γkT) dW, with motion blur.

`integrate` takes Heun steps, of weak order two, in any force field. Its innermost loop runs over
tracks and draws its noise from a hashed counter and a table of normal quantiles, so that it
compiles to vector instructions.

`linear_paths` is exact for a linear trap, dz = -λ(t) z dt + √(2D) dW. A position is the complex
number x + iy, so that a rotation is the imaginary part of the rate λ. The rate alternates between
two values, which may be equal. There, times are in frames and D is 1/2.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, uint64
from scipy.special import ndtri

BITS = 12
_QUANTILES = ndtri((np.arange(2**BITS) + 0.5) / 2**BITS)
NORMAL = _QUANTILES / _QUANTILES.std()
LANES = 128  # tracks that advance together, within the processor's first cache

# (position in µm, time in s, a record of the parameters with `friction` and `kT`) -> fN.
# In a plane, position and force are complex numbers, x + iy.
Force = Callable[[Any, float, Any], Any]


@njit(inline="always")
def _kick(counter: Any, like: Any) -> Any:
    """A normal number on each axis that `like` has, from the SplitMix64 hash of the counter."""
    z = counter * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return _on_axes(
        NORMAL[z >> uint64(64 - BITS)], NORMAL[(z >> uint64(32)) % uint64(2**BITS)], like
    )


@njit(cache=True)
def _on_axes(first: float, second: float, like: Any) -> Any:
    if isinstance(like, complex):
        return complex(first, second)
    return first


@njit(inline="always")
def integrate(
    force: Callable[[Any, float, Any, Any], Any],
    constants: Any,
    start: np.ndarray,
    parameters: np.ndarray,
    dt: float,
    substeps: int,
    samples: int,
    seed: int,
) -> np.ndarray:
    """Integrate paths, (tracks, samples), under `force(x, t, constants, track)`.

    A frame records the mean position over its first share `exposure`.
    """
    paths = np.empty((len(start), samples), start.dtype)
    h, counter = dt / substeps, uint64(seed)
    for first in range(0, len(start), LANES):
        p, x = parameters[first : first + LANES], start[first : first + LANES].copy()
        mobility = h / p["friction"]
        spread = np.sqrt(2 * p["kT"] * mobility)
        shutter = p["exposure"] * substeps
        integral = np.empty_like(x)
        for frame in range(samples):
            for i in range(len(x)):
                paths[first + i, frame], integral[i] = x[i], 0
            for substep in range(substeps):
                t = frame * dt + substep * h
                counter += uint64(LANES)
                for i in range(len(x)):
                    track, kick = uint64(first + i), _kick(counter + uint64(i), x[i])
                    drift = mobility[i] * force(x[i], t, constants, track)
                    guess = x[i] + drift + spread[i] * kick
                    after = (
                        guess + (mobility[i] * force(guess, t + h, constants, track) - drift) / 2
                    )
                    integral[i] += min(max(shutter[i] - substep, 0.0), 1.0) * (x[i] + after) / 2
                    x[i] = after
            for i in range(len(x)):
                if shutter[i] > 0:
                    paths[first + i, frame] = integral[i] / shutter[i]
    return paths


def integrator(force: Force) -> Callable[..., np.ndarray]:
    """`integrate`, compiled for a plain Python function."""
    compiled = njit(force, error_model="numpy")

    @njit(error_model="numpy")
    def on_track(x: Any, t: float, p: np.ndarray, track: int) -> Any:
        return compiled(x, t, p[track])

    @njit(error_model="numpy", nogil=True)
    def paths(start: Any, p: Any, dt: float, substeps: int, samples: int, seed: int) -> Any:
        return integrate(on_track, p, start, p, dt, substeps, samples, seed)

    return paths


@njit(inline="always")
def _cubic(x: float, t: float, c: np.ndarray, track: int) -> float:
    return x * (c[0, track] + c[1, track] * x * x)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def cubic_paths(
    c: np.ndarray,
    start: np.ndarray,
    p: np.ndarray,
    dt: float,
    substeps: int,
    samples: int,
    seed: int,
) -> np.ndarray:
    """Paths under the force c[0] x + c[1] x³. Rows load faster than records would."""
    return integrate(_cubic, c, start, p, dt, substeps, samples, seed)


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)  # good to rounding for |λ| up to 10

Propagator = tuple[complex, float, complex, complex, float]


@njit(cache=True)
def _growth(rate: complex, time: float) -> complex:
    """(1 - exp(-λt)) / λ, which keeps its digits as λt goes to 0."""
    z = rate * time
    return time * (1 - z / 2 + z * z / 6) if abs(z) < 1e-4 else (1 - np.exp(-z)) / rate


@njit(cache=True)
def _propagator(rate: complex, time: float) -> Propagator:
    """With normal u and v, z becomes a·z + b·u, and its integral is c·z + d·u + e·v."""
    spread = math.sqrt(_growth(2 * rate.real + 0j, time).real)
    shared, variance = 0j, 0.0
    for i in range(len(_NODES)):
        before = time * (_NODES[i] + 1) / 2
        response = _growth(rate, before)
        shared += _WEIGHTS[i] * time / 2 * response * np.conj(1 - rate * response)
        variance += _WEIGHTS[i] * time / 2 * abs(response) ** 2
    shared = shared / spread if spread else 0j
    own = math.sqrt(max(variance - abs(shared) ** 2, 0.0))
    return np.exp(-rate * time), spread, _growth(rate, time), shared, own


@njit(cache=True)
def _steady_variance(now: float, other: float, half: float, elapsed: float) -> float:
    """Per axis, at a time `elapsed` after the rate has turned from `other` to `now`."""
    kept_now, kept_other = math.exp(-2 * now * half), math.exp(-2 * other * half)
    gained = (1 - kept_other) / (2 * other) + kept_other * (1 - kept_now) / (2 * now)
    at_switch = gained / (1 - kept_now * kept_other)
    return 1 / (2 * now) + (at_switch - 1 / (2 * now)) * math.exp(-2 * now * elapsed)


@njit(inline="always")
def _normal(rng: np.random.Generator, planar: bool) -> complex:
    return complex(rng.standard_normal(), rng.standard_normal() if planar else 0.0)


@njit(cache=True, nogil=True, fastmath=True)
def linear_paths(
    rates: np.ndarray,
    period: np.ndarray,
    exposure: np.ndarray,
    samples: int,
    planar: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Complex paths, (tracks, samples), from the steady state at a random phase.

    `rates` is (tracks, 2). A frame records the mean position over its first share `exposure`.
    """
    paths = np.empty((len(rates), samples), np.complex128)
    for i in range(len(rates)):
        half, shutter = period[i] / 2, exposure[i]
        now, other = (
            (rates[i, 0], rates[i, 1]) if rng.random() < 0.5 else (rates[i, 1], rates[i, 0])
        )
        elapsed = half * rng.random()
        z = math.sqrt(_steady_variance(now.real, other.real, half, elapsed)) * _normal(rng, planar)
        opened, closed = _propagator(now, shutter), _propagator(now, 1 - shutter)
        for frame in range(samples):
            start, integral = z, 0j
            for is_open in (True, False):
                left = shutter if is_open else 1 - shutter
                step = opened if is_open else closed
                while left > 0:
                    switches = elapsed + left > half
                    time = max(half - elapsed, 0.0) if switches else left
                    if switches:
                        step = _propagator(now, time)
                    u = _normal(rng, planar)
                    if is_open:
                        integral += step[2] * z + step[3] * u + step[4] * _normal(rng, planar)
                    z = step[0] * z + step[1] * u
                    left, elapsed = left - time, elapsed + time
                    if switches:
                        now, other, elapsed = other, now, 0.0
                        opened, closed = _propagator(now, shutter), _propagator(now, 1 - shutter)
                        step = _propagator(now, left)
            paths[i, frame] = integral * (1 / shutter) if shutter else start
    return paths
