"""Exact paths in a linear trap, dz = -λ(t) z dt + √(2D) dW, through a blurring camera.

A position is the complex number x + iy, so that a rotation is the imaginary part of the rate λ.
The rate alternates between two values, which may be equal. Times are in frames and D is 1/2.
"""

import math

import numpy as np
from numba import njit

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
