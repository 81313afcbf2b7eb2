"""Simulate the example files that the manual analyses: python examples/simulate.py.

Only NumPy and SciPy make these tracks, so they are a fair test of sptlab's answers.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, toeplitz
from scipy.signal import lfilter

# A protein that diffuses in a membrane and binds now and then. The mutant binds less often.
DT = 0.01  # seconds per frame
PIXEL_SIZE = 0.11  # µm
LOCALIZATION_ERROR = 0.02  # µm, on each axis
D_BOUND, D_FREE = 0.02, 0.5  # µm²/s
UNBINDING_RATE = 2.0  # per second
BINDING_RATE = {"wild_type": 3.0, "mutant": 0.5}  # per second: 60% and 20% are bound
CELLS, TRACKS_PER_CELL = 5, 30
CELL_SPREAD = 0.1  # the standard deviation of ln D between cells


def protein_track(binding_rate: float, mobility: float, rng: np.random.Generator) -> np.ndarray:
    """The true positions in µm of a protein that switches between bound and free."""
    bound = rng.random() < binding_rate / (binding_rate + UNBINDING_RATE)
    diffusion = []
    for _ in range(rng.integers(30, 100)):
        diffusion.append([mobility * (D_BOUND if bound else D_FREE)])
        bound ^= rng.random() < DT * (UNBINDING_RATE if bound else binding_rate)
    steps = rng.normal(size=(len(diffusion), 2)) * np.sqrt(2 * np.array(diffusion) * DT)
    return rng.uniform(2, 20, 2) + steps.cumsum(axis=0)


def cell(binding_rate: float, rng: np.random.Generator) -> pd.DataFrame:
    """One movie as a tracker would save it, in pixels."""
    mobility = rng.lognormal(0, CELL_SPREAD)
    paths = [protein_track(binding_rate, mobility, rng) for _ in range(TRACKS_PER_CELL)]
    seen = [(path + rng.normal(0, LOCALIZATION_ERROR, path.shape)) / PIXEL_SIZE for path in paths]
    return table(seen, rng)


def gel(rng: np.random.Generator, hurst: float = 0.35, points: int = 100) -> pd.DataFrame:
    """Fifty beads in fractional Brownian motion, with steps of 50 nm and an error of 10 nm."""
    lag = np.arange(points)
    power = 2 * hurst
    correlation = (np.abs(lag - 1) ** power + (lag + 1) ** power) / 2 - lag**power
    steps = 0.05 * cholesky(toeplitz(correlation), lower=True) @ rng.normal(size=(50, points, 2))
    paths = rng.uniform(2, 20, (50, 1, 2)) + steps.cumsum(axis=1)
    return table(list((paths + rng.normal(0, 0.01, paths.shape)) / PIXEL_SIZE), rng)


def trapped_bead(rng: np.random.Generator, dt: float = 0.001) -> pd.DataFrame:
    """Ten seconds of a bead of radius 0.5 µm in a harmonic trap of 2000 fN/µm, in nm."""
    stiffness, friction = 2000.0, 9.0  # fN/µm, and fN s/µm
    thermal_energy = 0.01380649 * 295  # fN µm, at 295 K
    memory = np.exp(-stiffness * dt / friction)
    kicks = rng.normal(0, np.sqrt(thermal_energy / stiffness * (1 - memory**2)), 10_100)
    return pd.DataFrame({"x": 1000 * lfilter([1], [1, -memory], kicks)[100:]})


def table(paths: list[np.ndarray], rng: np.random.Generator) -> pd.DataFrame:
    """A row for each point. Each track begins at a random frame."""
    return pd.concat(
        pd.DataFrame(
            {"track": track, "frame": rng.integers(500) + np.arange(len(path))}
            | {"x": path[:, 0], "y": path[:, 1]}
        )
        for track, path in enumerate(paths)
    )


def write(folder: Path) -> None:
    """Write every example file into the folder."""
    rng = np.random.default_rng(0)
    tables = {
        f"{condition}/cell{number}.csv": cell(rate, rng)
        for condition, rate in BINDING_RATE.items()
        for number in range(1, CELLS + 1)
    }
    tables |= {"gel.csv": gel(rng), "bead.csv": trapped_bead(rng)}
    for name, rows in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        rows.to_csv(folder / name, index=False, float_format="%.2f", lineterminator="\n")


if __name__ == "__main__":
    write(Path(__file__).parent)
