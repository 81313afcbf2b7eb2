"""Particles that change their fractional Brownian motion: the models of the second AnDi challenge.

The models are those of Muñoz-Gil et al., Nat. Commun. 16, 6749 (2025). Each function returns the
paths, (particles, frames, dims), and the index of each particle's state, (particles, frames).
`level` and `size` are (particles, states): the index of the exponent in `ALPHAS`, and the deviation
√(2K) of a step on each axis. A change of state starts a new fBm, with no memory of the old one.

Where a change falls follows the challenge. A dimer or a trap labels the point at which a step
ends; the other models label the point from which it starts.
"""

from functools import lru_cache

import numpy as np
import torch
from numba import njit
from numpy import ndarray
from numpy.random import Generator

from sptlab.simulate.batch import generator
from sptlab.simulate.camera import step_covariance

ALPHAS = np.minimum(np.arange(1, 101) * 0.02, 1.998)
BROWNIAN = 49  # the index of α = 1
BANK_SERIES = 48
SITES = 4093  # a prime: the pattern of traps or compartments repeats after so many cells


def alpha_level(alpha: ndarray) -> ndarray:
    """The index of the nearest exponent in `ALPHAS`."""
    return np.clip(np.rint(alpha / ALPHAS[0]).astype(np.int64) - 1, 0, len(ALPHAS) - 1)


@lru_cache(maxsize=8)
def step_bank(exposure_share: float, frames: int) -> ndarray:
    """Steps of unit fBm as a camera records them, (exponents, series, 3·frames).

    Any stretch of up to `frames` steps is exact, by circulant embedding (Davies and Harte,
    Biometrika 74, 95, 1987). Drawing from this bank spares a Fourier transform at every change of
    state. At each frequency the series together have exactly their expected power, so that the
    bank's finite size biases no covariance.
    """
    lags = torch.arange(frames + 2, dtype=torch.float64)
    exposure = torch.tensor(exposure_share, dtype=torch.float64)
    covariance = step_covariance(lags, torch.from_numpy(ALPHAS)[:, None] / 2, exposure, torch)
    amplitude = torch.fft.hfft(covariance)[:, None, : frames + 1].clamp(min=0).sqrt().float()
    rng = generator(round(1000 * exposure_share), frames)
    white = torch.fft.rfft(torch.randn(len(ALPHAS), BANK_SERIES, 2 * frames, generator=rng))
    power = (white.real**2 + white.imag**2).mean(1, keepdim=True) / (2 * frames)
    circle = torch.fft.irfft(white * (amplitude / power.sqrt()))
    return torch.cat([circle, circle[..., :frames]], -1).numpy()  # a stretch may start anywhere


@njit(cache=True, nogil=True)
def _add_steps(steps: ndarray, start: int, series: ndarray, size: float, rng: Generator) -> None:
    """Add new fBm to `steps[:, start:]`. Each axis is a random rotation of two of the series."""
    count = steps.shape[1] - start
    for axis in range(len(steps)):
        first = int(rng.random() * len(series))
        second = (first + 1 + int(rng.random() * (len(series) - 1))) % len(series)
        room = series.shape[1] * 2 // 3
        one = series[first, int(rng.random() * room) :]
        other = series[second, int(rng.random() * room) :]
        angle = 2 * np.pi * rng.random()
        cos, sin = np.float32(size * np.cos(angle)), np.float32(size * np.sin(angle))
        ahead = steps[axis, start:]
        for index in range(count):
            ahead[index] += cos * one[index] + sin * other[index]


@njit(cache=True, nogil=True)
def _restart(steps: ndarray, start: int, series: ndarray, size: float, rng: Generator) -> None:
    steps[:, start:] = 0
    _add_steps(steps, start, series, size, rng)


@njit(cache=True, nogil=True)
def switch(
    paths: ndarray,
    bank: ndarray,
    level: ndarray,
    size: ndarray,
    transitions: ndarray,
    pull: ndarray,
    jitter: ndarray,
    rng: Generator,
) -> ndarray:
    """Fill `paths` from their first points with states that follow a Markov chain.

    `transitions` holds the probabilities per frame, from row to column. Beyond the challenge, a
    state may be tethered, losing the share `pull` of its distance from where it began in each
    frame, or carry Brownian steps of `jitter` times its own size, as a cargo on a motor does.
    """
    particles, frames, dims = paths.shape
    states = np.zeros((particles, frames), np.int64)
    steps = np.zeros((dims, frames), np.float32)
    for n in range(particles):
        state, before, anchor = int(rng.random() * len(transitions)), -1, 0
        states[n, 0] = state
        for t in range(1, frames):
            if state != before:
                _restart(steps, t, bank[level[n, state]], size[n, state], rng)
                if jitter[state] > 0:
                    _add_steps(steps, t, bank[BROWNIAN], jitter[state] * size[n, state], rng)
                anchor = t - 1
            for axis in range(dims):
                restoring = pull[state] * (paths[n, t - 1, axis] - paths[n, anchor, axis])
                paths[n, t, axis] = paths[n, t - 1, axis] + steps[axis, t] - restoring
            before, state = state, 0
            draw = rng.random() - transitions[before, 0]
            while draw > 0 and state < len(transitions) - 1:
                state += 1
                draw -= transitions[before, state]
            states[n, t] = state
    return states


@njit(cache=True, nogil=True)
def dimerise(
    paths: ndarray,
    bank: ndarray,
    level: ndarray,
    size: ndarray,
    box: float,
    contact: float,
    binding: float,
    unbinding: float,
    rng: Generator,
) -> tuple[ndarray, ndarray]:
    """Fill `paths` with particles that bind in pairs (state 1), and then move as one.

    Two free particles within `contact` of each other bind with the probability `binding` per frame.
    The second result names, for each point, the particle whose α and K it moves with.
    """
    particles, frames, dims = paths.shape
    states = np.zeros((particles, frames), np.int64)
    leaders = np.zeros((particles, frames), np.int64)
    steps = np.zeros((particles, dims, frames), np.float32)
    partner = np.full(particles, -1)
    place = np.zeros((3, particles))
    available = np.zeros(particles, np.bool_)
    for n in range(particles):
        leaders[n, 0] = n
        _restart(steps[n], 1, bank[level[n, 0]], size[n, 0], rng)
    for t in range(1, frames):
        for n in range(particles):
            available[n] = partner[n] < 0
            for axis in range(dims):
                place[axis, n] = paths[n, t - 1, axis] - box * np.floor(paths[n, t - 1, axis] / box)
        for n in range(particles):
            if partner[n] > n and rng.random() < unbinding:
                for freed in (partner[n], n):
                    partner[freed] = -1
                    _restart(steps[freed], t, bank[level[freed, 0]], size[freed, 0], rng)
            if not available[n]:
                continue
            for m in range(n + 1, particles):
                square = (place[0, n] - place[0, m]) ** 2 + (place[1, n] - place[1, m]) ** 2
                square += (place[2, n] - place[2, m]) ** 2
                if square < contact**2 and available[m] and rng.random() < binding:
                    partner[n], partner[m], available[m] = m, n, False
                    _restart(steps[n], t, bank[level[n, 1]], size[n, 1], rng)
                    break
        for n in range(particles):
            leader = partner[n] if 0 <= partner[n] < n else n
            states[n, t], leaders[n, t] = partner[n] >= 0, leader
            for axis in range(dims):
                paths[n, t, axis] = paths[n, t - 1, axis] + steps[leader, axis, t]
    return states, leaders


@njit(cache=True, nogil=True, inline="always")
def _site_distance(
    point: ndarray, sites: ndarray, cell: float, cells: int, centre: ndarray
) -> float:
    """The squared distance to the site of the point's cell, whose position is left in `centre`.

    Space is a periodic lattice of `cells` cells a side, each with one site, which is at `sites`
    from the cell's corner. A site is so far inside its cell that no other cell's points reach it.
    """
    index = 0
    for axis in range(len(point)):
        column = int(np.floor(point[axis] / cell))
        centre[axis] = column * cell
        index = index * 211 + column % cells
    square = 0.0
    for axis in range(len(point)):
        centre[axis] += sites[index % SITES, axis]
        square += (point[axis] - centre[axis]) ** 2
    return square


@njit(cache=True, nogil=True)
def trap(
    paths: ndarray,
    bank: ndarray,
    level: ndarray,
    size: ndarray,
    sites: ndarray,
    cell: float,
    cells: int,
    radius: float,
    binding: float,
    unbinding: float,
    rng: Generator,
) -> ndarray:
    """Fill `paths` with particles that stop (state 1) within `radius` of a trap."""
    particles, frames, dims = paths.shape
    states = np.zeros((particles, frames), np.int64)
    steps, centre = np.zeros((dims, frames), np.float32), np.zeros(dims)
    for n in range(particles):
        _restart(steps, 1, bank[level[n, 0]], size[n, 0], rng)
        bound = False
        for t in range(1, frames):
            if not bound:
                near = _site_distance(paths[n, t - 1], sites, cell, cells, centre) < radius**2
                bound = near and rng.random() < binding
            elif rng.random() < unbinding:
                bound = False
                _restart(steps, t, bank[level[n, 0]], size[n, 0], rng)
            states[n, t] = bound
            for axis in range(dims):
                paths[n, t, axis] = paths[n, t - 1, axis] + (0.0 if bound else steps[axis, t])
    return states


@njit(cache=True, nogil=True)
def reflect(start: ndarray, end: ndarray, centre: ndarray, radius: float) -> None:
    """Move `end` to where a step from `start` ends if it bounces off the sphere's inner wall."""
    at, ahead = start - centre, end - start
    for _ in range(100):  # a step that grazes the wall bounces without end
        length = along = excess = 0.0
        for axis in range(len(at)):
            length += ahead[axis] ** 2
            along += at[axis] * ahead[axis]
            excess += at[axis] ** 2
        share = (np.sqrt(max(along**2 - length * (excess - radius**2), 0.0)) - along) / length
        outward = 0.0
        for axis in range(len(at)):
            at[axis] += min(share, 1.0) * ahead[axis]
            outward += ahead[axis] * at[axis] / radius**2
        if share >= 1:
            break
        for axis in range(len(at)):
            ahead[axis] = (1 - share) * (ahead[axis] - 2 * outward * at[axis])
    for axis in range(len(at)):
        end[axis] = centre[axis] + at[axis]


@njit(cache=True, nogil=True)
def confine(
    paths: ndarray,
    bank: ndarray,
    level: ndarray,
    size: ndarray,
    sites: ndarray,
    cell: float,
    cells: int,
    radius: float,
    transmittance: float,
    rng: Generator,
) -> ndarray:
    """Fill `paths` with particles among round compartments (state 1), which they enter freely.

    A step out of a compartment passes with the probability `transmittance`, or is reflected.
    """
    particles, frames, dims = paths.shape
    states = np.zeros((particles, frames), np.int64)
    steps, centre = np.zeros((dims, frames), np.float32), np.zeros(dims)
    for n in range(particles):
        inside = int(_site_distance(paths[n, 0], sites, cell, cells, centre) < radius**2)
        states[n, 0], before = inside, -1
        for t in range(1, frames):
            if inside != before:
                _restart(steps, t, bank[level[n, inside]], size[n, inside], rng)
            before, square = inside, 0.0
            for axis in range(dims):
                paths[n, t, axis] = paths[n, t - 1, axis] + steps[axis, t]
                square += (paths[n, t, axis] - centre[axis]) ** 2
            if not inside or (square > radius**2 and rng.random() < transmittance):
                inside = int(_site_distance(paths[n, t], sites, cell, cells, centre) < radius**2)
            elif square > radius**2:
                reflect(paths[n, t - 1], paths[n, t], centre, radius)
            states[n, t] = inside
    return states
