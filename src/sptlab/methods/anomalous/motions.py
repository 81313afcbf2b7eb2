"""Numba kernels that draw the steps of one track, for every kind of motion but fBm.

ATTM, CTRW, the Lévy walk and scaled Brownian motion follow Muñoz-Gil et al., Nat. Commun. 12, 6253
(2021). Each kernel fills `steps`, a zeroed array (cells, dims) on a regular grid of time. All
times are in cells of that grid, and a frame has `substeps` of them.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from sptlab.methods.anomalous.hypotheses import Motion

kernel = njit(nogil=True, cache=True)


class Clock(NamedTuple):
    """How the time of a process lies on the grid."""

    substeps: int  # cells in a frame
    tick: float  # the shortest wait or flight
    age: float  # how long the process has run when the track begins
    lattice: bool  # the challenge's variant: whole ticks, and its own steps in 3D


@kernel
def log_uniform(low: float, high: float, rng: Generator) -> float:
    """One draw between `low` and `high`, uniform in its logarithm."""
    return low * (high / low) ** rng.random()


@kernel
def _gaussian(vector: np.ndarray, rng: Generator) -> float:
    """Fill `vector` with standard normal numbers, and return its length."""
    square = 0.0
    for axis in range(len(vector)):
        vector[axis] = rng.standard_normal()
        square += vector[axis] ** 2
    return np.sqrt(square)


@kernel
def _jump(vector: np.ndarray, lattice: bool, rng: Generator) -> float:
    """Draw a jump of unit variance per axis: `vector` times the factor that is returned."""
    length = _gaussian(vector, rng)
    return np.sqrt(3) * rng.standard_normal() / length if lattice and len(vector) == 3 else 1.0


@kernel
def _duration(ticks: float, clock: Clock) -> float:
    return clock.tick * (np.floor(ticks) if clock.lattice else ticks)


@kernel
def _diffuse(steps: np.ndarray, variance: np.ndarray, clock: Clock, rng: Generator) -> None:
    """Independent steps whose variance follows `variance`, and is 1 per frame on average."""
    scale, vector = len(variance) / (variance.sum() * clock.substeps), np.empty(steps.shape[1])
    for cell in range(len(steps)):
        size = np.sqrt(variance[cell] * scale) * _jump(vector, clock.lattice, rng)
        for axis in range(len(vector)):
            steps[cell, axis] = size * vector[axis]


@kernel
def _add_brownian(steps: np.ndarray, size: float, rng: Generator) -> None:
    for cell in range(len(steps)):
        for axis in range(steps.shape[1]):
            steps[cell, axis] += size * rng.standard_normal()


@kernel
def attm(steps: np.ndarray, alpha: float, clock: Clock, rng: Generator) -> None:
    """Annealed transient time motion: D has density D^(σ - 1) and lasts for D^(-σ/α) ticks."""
    most = min(3.3, alpha / max(1 - alpha, 1e-9))  # σ/α stays below σ + 1
    sigma = 0.03 + (most - 0.03) * rng.random()
    cells, start = len(steps), -clock.age
    variance = np.zeros(cells)
    while start < cells:
        quantile = 1 - rng.random()
        end = min(start + _duration(quantile ** (-1 / alpha), clock), cells)
        diffusivity = quantile ** (1 / sigma) + 1e-300  # so that the variances have a sum
        for cell in range(max(int(start), 0), int(np.ceil(end))):
            variance[cell] += diffusivity * (min(end, cell + 1) - max(start, cell))
        start = end
    _diffuse(steps, variance, clock, rng)


@kernel
def ctrw(steps: np.ndarray, alpha: float, clock: Clock, rng: Generator) -> None:
    """Continuous-time random walk: unit jumps, after waits with the tail t^(-α)."""
    time, vector = -clock.age, np.empty(steps.shape[1])
    while True:
        time += clock.tick * np.exp(rng.standard_exponential() / alpha)
        if time >= len(steps):
            return
        if time >= 0:
            size = _jump(vector, clock.lattice, rng)
            for axis in range(len(vector)):
                steps[int(time), axis] += size * vector[axis]


@kernel
def levy_walk(steps: np.ndarray, alpha: float, clock: Clock, rng: Generator) -> None:
    """Straight flights at one speed, whose durations have the tail t^(α - 3)."""
    tail = 3 - alpha if alpha < 2 else 1 - rng.random()  # any tail below 1 is ballistic
    cells, start, vector = len(steps), -clock.age, np.empty(steps.shape[1])
    while start < cells:
        end = min(start + _duration(np.exp(rng.standard_exponential() / tail), clock), cells)
        speed = np.sqrt(len(vector)) / (_gaussian(vector, rng) * clock.substeps)
        for cell in range(max(int(start), 0), int(np.ceil(end))):
            for axis in range(len(vector)):
                steps[cell, axis] += speed * vector[axis] * (min(end, cell + 1) - max(start, cell))
        start = end


@kernel
def sbm(steps: np.ndarray, alpha: float, clock: Clock, rng: Generator) -> None:
    """Scaled Brownian motion: independent Gaussian steps, with an ensemble MSD of t^α."""
    before = clock.age**alpha
    frame = ((clock.age + len(steps)) ** alpha - before) * clock.substeps / len(steps)
    for cell in range(len(steps)):
        after = (clock.age + cell + 1) ** alpha
        size = np.sqrt((after - before) / frame)
        for axis in range(steps.shape[1]):
            steps[cell, axis] = size * rng.standard_normal()
        before = after


@kernel
def confined(steps: np.ndarray, clock: Clock, rng: Generator) -> None:
    """Brownian motion in a harmonic trap, a box or a ball, which it crosses several times."""
    dims, size = steps.shape[1], 1 / np.sqrt(clock.substeps)
    relaxation = log_uniform(0.5 * clock.substeps, len(steps) / 6, rng)
    spread = size * np.sqrt(relaxation / 2)  # per axis, in equilibrium
    memory, shape = np.exp(-1 / relaxation), int(3 * rng.random())
    harmonic, ball = shape == 0, shape == 2
    wall = spread * np.sqrt(dims + 2 if ball else 3)
    here, there = np.zeros(dims), np.empty(dims)
    first = 0 if rng.random() < 0.3 else -int(2 * relaxation)  # else it starts at the centre
    for cell in range(first, len(steps)):
        square = 0.0
        for axis in range(dims):
            kick = rng.standard_normal()
            if harmonic:
                there[axis] = memory * here[axis] + spread * np.sqrt(1 - memory**2) * kick
            else:
                there[axis] = here[axis] + size * kick
            square += there[axis] ** 2
        for axis in range(dims):
            distance = np.sqrt(square) if ball else abs(there[axis])
            if distance > wall and not harmonic:
                there[axis] *= (abs((distance - wall) % (4 * wall) - 2 * wall) - wall) / distance
            if cell >= 0:
                steps[cell, axis] = there[axis] - here[axis]
            here[axis] = there[axis]


@kernel
def _directed(steps: np.ndarray, clock: Clock, rng: Generator) -> None:
    """Diffusion with a constant velocity, or one that grows steadily."""
    vector = np.empty(steps.shape[1])
    speed = log_uniform(4 / np.sqrt(len(steps)), 4, rng) / _gaussian(vector, rng)
    growth = 4 * rng.random() / len(steps) if rng.random() < 0.25 else 0.0
    for cell in range(len(steps)):
        for axis in range(len(vector)):
            steps[cell, axis] = speed * vector[axis] * (1 + growth * cell) + rng.standard_normal()


@kernel
def _persistent(steps: np.ndarray, clock: Clock, rng: Generator) -> None:
    """A velocity that forgets its past exponentially, as that of a crawling cell does."""
    memory = np.exp(-1 / log_uniform(1.5 * clock.substeps, len(steps) / 5, rng))
    for axis in range(steps.shape[1]):
        velocity = rng.standard_normal()
        for cell in range(len(steps)):
            velocity = memory * velocity + np.sqrt(1 - memory**2) * rng.standard_normal()
            steps[cell, axis] = velocity
    _add_brownian(steps, log_uniform(0.03, 2, rng), rng)


@kernel
def _oscillating(steps: np.ndarray, clock: Clock, rng: Generator) -> None:
    """Vibration or circling, as a sine, a triangle or a square wave, on top of diffusion."""
    rate = 2 * np.pi / log_uniform(2.0 * clock.substeps, len(steps) / 1.5, rng)
    phase, shape = 2 * np.pi * rng.random(), rng.random()
    circle = rng.random() < 0.5
    for axis in range(steps.shape[1]):
        phase += np.pi / 2 if circle else 2 * np.pi * rng.random()
        size = (1.0 if circle else rng.standard_normal()) / rate
        before = 0.0
        for cell in range(-1, len(steps)):
            wave = np.sin(phase + rate * cell)
            wave = wave if shape < 0.8 else np.arcsin(wave) if shape < 0.9 else np.sign(wave)
            if cell >= 0:
                steps[cell, axis] = size * (wave - before)
            before = wave
    _add_brownian(steps, log_uniform(0.005, 0.7, rng) / np.sqrt(rate), rng)


@kernel
def _jumping(steps: np.ndarray, clock: Clock, rng: Generator) -> None:
    """Diffusion with rare long jumps, or a Lévy flight: jump lengths with a power-law tail."""
    vector, flight = np.empty(steps.shape[1]), rng.random() < 0.6
    tail, frames = 0.7 + 1.1 * rng.random(), len(steps) / clock.substeps
    chance, far = log_uniform(1.5 / frames, 0.2, rng), log_uniform(4, 40, rng)
    shared = rng.random() < 0.5  # else each axis jumps alone
    for cell in range(0, len(steps), clock.substeps):
        size, when = 1.0, min(cell + int(clock.substeps * rng.random()), len(steps) - 1)
        for axis in range(len(vector)):
            if axis == 0 or not shared:
                rare = far if rng.random() < chance else 0.0
                size = np.exp(rng.standard_exponential() / tail) if flight else rare
            steps[when, axis] = size * rng.standard_normal()
    if not flight:
        _add_brownian(steps, 1 / np.sqrt(clock.substeps), rng)


@kernel
def _switching(steps: np.ndarray, clock: Clock, rng: Generator) -> None:
    """Two values of D, with exponentially distributed stays in each."""
    slow, is_slow = log_uniform(0.005, 0.3, rng), rng.random() < 0.5
    stay, bias = log_uniform(2.0 * clock.substeps, len(steps) / 4, rng), log_uniform(0.5, 2, rng)
    variance = np.empty(len(steps))
    for cell in range(len(steps)):
        is_slow ^= rng.random() * stay < (bias if is_slow else 1 / bias)
        variance[cell] = slow if is_slow else 1.0
    _diffuse(steps, variance, Clock(clock.substeps, 1.0, 0.0, False), rng)


@kernel
def _filtered(steps: np.ndarray, clock: Clock, rng: Generator) -> None:
    """Gaussian or uniform noise through a random resonance, as the steps or as the positions."""
    damping = np.exp(-log_uniform(0.02, 0.7, rng) / clock.substeps)
    pull = 2 * damping * np.cos(log_uniform(0.15, 3.1, rng) / clock.substeps)
    as_positions, gaussian = rng.random() < 0.5, rng.random() < 0.7
    for axis in range(steps.shape[1]):
        last, previous = 0.0, 0.0
        for cell in range(-20 * clock.substeps, len(steps)):
            kick = rng.standard_normal() if gaussian else rng.random() - 0.5
            last, previous = pull * last - damping**2 * previous + kick, last
            if cell >= 0:
                steps[cell, axis] = last - previous if as_positions else last


@kernel
def draw_steps(steps: np.ndarray, motion: int, alpha: float, clock: Clock, rng: Generator) -> None:
    """Fill `steps` with one kind of motion. A frame's step, or a CTRW's jump, has about size 1."""
    if motion == Motion.ATTM:
        attm(steps, alpha, clock, rng)
    elif motion == Motion.CTRW:
        ctrw(steps, alpha, clock, rng)
    elif motion == Motion.LW:
        levy_walk(steps, alpha, clock, rng)
    elif motion == Motion.SBM:
        sbm(steps, alpha, clock, rng)
    elif motion == Motion.BROWNIAN:
        _add_brownian(steps, 1 / np.sqrt(clock.substeps), rng)
    elif motion == Motion.CONFINED:
        confined(steps, clock, rng)
    elif motion == Motion.DIRECTED:
        _directed(steps, clock, rng)
    elif motion == Motion.PERSISTENT:
        _persistent(steps, clock, rng)
    elif motion == Motion.OSCILLATING:
        _oscillating(steps, clock, rng)
    elif motion == Motion.JUMPING:
        _jumping(steps, clock, rng)
    elif motion == Motion.SWITCHING:
        _switching(steps, clock, rng)
    elif motion == Motion.CAGED:  # confined, in a cage that diffuses slowly
        confined(steps, clock, rng)
        _add_brownian(steps, log_uniform(0.15, 0.6, rng) / np.sqrt(clock.substeps), rng)
    elif motion == Motion.FILTERED:
        _filtered(steps, clock, rng)
