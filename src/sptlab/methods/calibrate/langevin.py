"""Paths in any force field, γ dx = F(x, t) dt + √(2γkT) dW, through a blurring camera.

Heun's scheme is of weak order two. The innermost loop runs over tracks and draws its noise from a
hashed counter and a table of normal quantiles, so that it compiles to vector instructions.
"""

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
    """(tracks, samples), under `force(x, t, constants, track)`.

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
    """Under the force c[0] x + c[1] x³. Rows of coefficients load faster than records do."""
    return integrate(_cubic, c, start, p, dt, substeps, samples, seed)
