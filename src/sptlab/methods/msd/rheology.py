"""Passive microrheology: a fluid's response from the MSD of beads in it."""

import numpy as np
import pandas as pd
from scipy.constants import Boltzmann, micro
from scipy.special import gamma

from sptlab.stats.msd import log_log_line

SMOOTHING = 0.5  # standard deviation, in ln(time), of the window that gives the local slope


def compliance(msd: np.ndarray | float, radius: float, temperature: float) -> np.ndarray | float:
    """Creep compliance in 1/Pa, from the MSD per axis in µm² of a bead of `radius` µm."""
    return 3 * np.pi * radius * msd * micro**3 / (Boltzmann * temperature)


def viscosity(diffusion: float, radius: float, temperature: float) -> float:
    """Stokes and Einstein, in Pa s from µm²/s: a Newtonian fluid's compliance is t / viscosity."""
    return float(1 / compliance(2 * diffusion, radius, temperature))


def moduli(time: np.ndarray, creep: np.ndarray) -> pd.DataFrame:
    """G′ and G″ in Pa at ω = 1 / time, taking the compliance as a local power law (Mason, 2000)."""
    relative = time / time[:, None]
    window = np.gradient(np.log(time)) * np.exp(-((np.log(relative) / SMOOTHING) ** 2) / 2) + 1e-12
    slope, level = log_log_line(relative, creep, window)
    alpha = slope.clip(0, 1)  # a passive material lies between a solid and a liquid
    size = 1 / (np.exp(level) * gamma(1 + alpha))
    return pd.DataFrame(
        {
            "time": time,
            "compliance": creep,
            "alpha": slope,
            "omega": 1 / time,
            "G_storage": size * np.sin(np.pi / 2 * (1 - alpha)),
            "G_loss": size * np.sin(np.pi / 2 * alpha),
            "viscosity": size * time,
        }
    )
