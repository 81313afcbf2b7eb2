"""Passive microrheology: a fluid's response from the MSD of beads in it."""

import numpy as np
import pandas as pd
from scipy.constants import Boltzmann, micro
from scipy.special import gamma

from sptlab.stats.msd import log_log_line

ENOUGH_PAIRS = 100  # that do not overlap, for a point of the moduli
LEAST_MOTION = 0.7  # the share of the MSD that must be motion, were the rest all noise
MODULI = ["compliance", "alpha", "G_storage", "G_loss", "viscosity"]
SMOOTHING = 0.5  # standard deviation, in ln(time), of the window that gives the local slope


def compliance(msd: np.ndarray | float, radius: float, temperature: float) -> np.ndarray | float:
    """Creep compliance in 1/Pa, from the MSD per axis in µm² of a bead of `radius` µm."""
    return 3 * np.pi * radius * msd * micro**3 / (Boltzmann * temperature)


def viscosity(diffusion: float, radius: float, temperature: float) -> float:
    """The viscosity in Pa s from D in µm²/s, by the Stokes-Einstein relation."""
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


def response(table: pd.DataFrame, dims: int, radius: float, temperature: float) -> pd.DataFrame:
    """Compliance and moduli at the lags where the pooled MSD is well sampled.

    An elastic plateau looks like localisation error. Where the corrected MSD falls far short of
    what the motion may be at most, the moduli are empty and only `G_lower_bound` is given.
    """
    rows = table[(table["independent_pairs"] >= ENOUGH_PAIRS) & (table["msd_at_most"] > 0)]
    if len(rows) < 3:
        return pd.DataFrame()
    time = rows["time"].to_numpy()
    creep, at_most = (
        np.asarray(compliance(rows[name].to_numpy() / dims, radius, temperature))
        for name in ("msd_corrected", "msd_at_most")
    )
    clear = creep > LEAST_MOTION * at_most
    result = moduli(time, at_most)
    result[MODULI] = np.nan
    if clear.sum() >= 3:
        result.loc[clear, MODULI] = moduli(time[clear], creep[clear])[MODULI].to_numpy()
    return result.assign(G_lower_bound=1 / at_most)
