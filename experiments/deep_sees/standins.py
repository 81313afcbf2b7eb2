"""Simulated nanorods for Figs. 4 and 5. The channel `truth` is for scoring alone."""

from dataclasses import replace

import numpy as np

from sptlab.simulate.steps import mode_steps, reflected
from sptlab.tracks import MICRON, Source, Tracks

# On a membrane: the mode, its DE, its share of the stays, and the polar angle's range in degrees
MEMBRANE = [
    ("free", 0.0, 0.5, (35, 85)),
    ("directed", 0.9, 0.15, (35, 85)),
    ("confined", 0.0, 0.2, (55, 85)),
    ("confined", 0.0, 0.15, (18, 40)),
]
ENTRY = ("immobile", 0.0, 0.0, (0, 8))  # the rod stands upright and all but still
EVENT = 0.01  # of the frames
TURNS = (0.02, 0.15, 1.0)  # radians a frame: slow, medium and fast rotation
SAMPLES = {  # the odds of each rotation
    "solution": (0.0, 0.1, 0.9),
    "10 min": (0.1, 0.5, 0.4),
    "60 min": (0.4, 0.4, 0.2),
    "240 min": (0.75, 0.2, 0.05),
}


def _tracks(name: str, dt: float, positions: np.ndarray, **channels: np.ndarray) -> Tracks:
    made = Tracks.from_stack(positions, channels)
    return replace(made, sources=(Source(name, dt=dt),), unit=MICRON)


def cell_entry(frames: int, rng: np.random.Generator) -> Tracks:
    """One track at 30 Hz, in 60 stays. `truth` is 1 during the one entry into the cell."""
    odds = [kind[2] for kind in MEMBRANE]
    stays = [(MEMBRANE[k], frames // 60) for k in rng.choice(len(MEMBRANE), 60, p=odds)]
    stays.insert(45, (ENTRY, round(EVENT * frames)))
    steps, angles, truth = [], [], []
    for (mode, drift, _, (low, high)), count in stays:
        steps.append(mode_steps(mode, count, 2, 0.7, drift, rng))
        wobble = reflected(np.zeros(1), rng.normal(0, 2, (count, 1)), (high - low) / 2)
        angles.append((low + high) / 2 + wobble[:, 0])
        truth.append(np.full(count, mode == ENTRY[0]))
    path = np.concatenate(steps).cumsum(axis=0)
    path = 0.03 * (path + rng.normal(0, 0.5, path.shape))
    channels = {"angle": np.concatenate(angles)[None], "truth": np.concatenate(truth)[None]}
    return _tracks("nanorod", 1 / 30, path[None], **channels)


def enzymes(count: int, rng: np.random.Generator) -> Tracks:
    """Tracks of 0.5 s at 1 kHz, each with five stays in confined, free or directed motion."""
    truth = rng.integers(3, size=(count, 5))
    modes = np.array(["confined", "free", "directed"])[truth]
    steps = np.array(
        [np.vstack([mode_steps(m, 100, 2, 0.7, 0.8, rng) for m in own]) for own in modes]
    )
    paths = 0.1 * (steps.cumsum(axis=1) + rng.normal(0, 1, steps.shape))
    paths += rng.uniform(0, 15 * np.sqrt(count), (count, 1, 2))
    return _tracks("enzymes", 0.001, paths, truth=truth.repeat(100, axis=1))


def droplets(count: int, rng: np.random.Generator) -> Tracks:
    """`count` rods of each sample that turn at random, seen in two polarisations, with noise."""
    parts = []
    for name, odds in SAMPLES.items():
        truth = rng.choice(len(TURNS), (count, 2), p=odds).repeat(250, axis=1)
        axis, axes = rng.normal(size=(count, 3)), []
        for turn in np.take(TURNS, truth).T:
            axis /= np.linalg.norm(axis, axis=1, keepdims=True)
            axes.append(axis[:, :2])
            axis = axis + turn[:, None] * rng.normal(size=axis.shape)
        light = np.stack(axes, axis=1) ** 2 + rng.normal(0, 0.03, (*truth.shape, 2))
        paths = rng.normal(0, 0.02, light.shape).cumsum(axis=1)
        parts.append(_tracks(name, 0.001, paths, Ix=light[..., 0], Iy=light[..., 1], truth=truth))
    return Tracks.concat(parts)
