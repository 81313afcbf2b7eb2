"""D from the frames after the transition: by the time average, and by the paper's ensemble fit."""

import numpy as np
import pandas as pd
from scipy.constants import Boltzmann, micro

from sptlab.analysis.result import Estimate
from sptlab.errors import SptlabError
from sptlab.methods.changepoint.linear_regime import MULTIPLES, Regime
from sptlab.methods.changepoint.settings import Settings
from sptlab.stats.msd import Msd
from sptlab.stats.pooling import MANY, Pooled, mean_of
from sptlab.stats.ragged import elapsed
from sptlab.tracks import MICRON, Tracks

CUBIC_LATTICE = 2.837297  # Yeh and Hummer, J. Phys. Chem. B 108, 15873 (2004)
SAME_EDGE = 0.02  # share by which the edges of a cubic box, or of several files' boxes, may differ


def from_origin(tracks: Tracks) -> np.ndarray:
    """Each point's squared distance from the first of its track."""
    offset = tracks.positions - np.repeat(tracks.positions[tracks.offsets[:-1]], tracks.lengths, 0)
    return np.einsum("ij,ij->i", offset, offset)


def ensemble_slope(tracks: Tracks, start: float) -> Pooled:
    """A line through the MSD since the start, from the frame `start` on; in length² per frame.

    It is the mean of the lines through each track, whose scatter gives the interval.
    """
    time = elapsed(tracks)
    late = time >= start
    owner, time, squares = tracks.owner[late], time[late], from_origin(tracks)[late]
    count = np.bincount(owner)
    centred = time - (np.bincount(owner, time) / count.clip(1))[owner]
    rows = count > 2
    if rows.sum() < MANY:
        return Pooled()
    slopes = np.bincount(owner, centred * squares)[rows] / np.bincount(owner, centred**2)[rows]
    return mean_of(slopes / (2 * tracks.dims), np.nan * slopes, count[rows])


def ensemble_msd(tracks: Tracks) -> pd.DataFrame:
    slot, frames = pd.factorize(elapsed(tracks), sort=True)
    count = np.bincount(slot)
    msd = np.bincount(slot, from_origin(tracks)) / count
    return pd.DataFrame({"time": frames * tracks.dt[0], "msd": msd, "tracks": count})


def time_averaged_msd(tracks: Tracks) -> pd.DataFrame:
    msd = Msd.of(tracks)
    slot, lag = pd.factorize(msd.lag, sort=True)
    pairs = np.bincount(slot, msd.pairs).astype(np.int64)
    mean = np.bincount(slot, msd.sums.sum(axis=1)) / np.where(pairs, pairs, np.nan)
    return pd.DataFrame({"lag": lag, "time": lag * tracks.dt[0], "msd": mean, "pairs": pairs})


def slopes_table(regime: Regime, dt: float) -> pd.DataFrame:
    rows = []
    for slopes in regime.ladder:
        pooled = slopes.pooled.times(1 / dt)
        lags = {"min_lag": slopes.lag, "max_lag": slopes.lag * MULTIPLES[-1]}
        rows.append(lags | Estimate("D", "", pooled.value, pooled.interval).columns())
    return pd.DataFrame(rows, columns=["min_lag", "max_lag", "D", "D_q05", "D_q95"])


def in_units(name: str, meaning: str, diffusion: Pooled, tracks: Tracks) -> list[Estimate]:
    """`diffusion` is in the tracks' own units. It is given in m²/s too where they are known."""
    unit, si = f"{tracks.unit}²/{tracks.time_unit}", diffusion.times(micro**2)
    estimates = [Estimate(name, meaning, diffusion.value, diffusion.interval, unit)]
    if unit == f"{MICRON}²/s":
        estimates.append(Estimate(f"{name}_si", "the same", si.value, si.interval, "m²/s"))
    return estimates


def common_box(tracks: Tracks) -> np.ndarray | None:
    """The mean edges of the files' periodic boxes, if they all have much the same one."""
    boxes = [source.box for source in tracks.sources]
    if None in boxes or not np.allclose(np.array(boxes), np.array(boxes[0]), SAME_EDGE, 0):
        return None
    return np.array(boxes).mean(axis=0)


def yeh_hummer(tracks: Tracks, settings: Settings) -> float | None:
    """What a cubic periodic box takes from D, in µm²/s, if the correction was asked for."""
    if not (settings.viscosity and settings.temperature):
        return None
    box = common_box(tracks)
    if box is None or tracks.dims != 3 or np.ptp(box) > SAME_EDGE * box.mean():
        raise SptlabError(
            "The Yeh-Hummer correction is for 3D tracks in one cubic periodic box, and these are "
            "not. Leave out viscosity= and temperature=."
        )
    if (tracks.unit, tracks.time_unit) != (MICRON, "s"):
        raise SptlabError("The Yeh-Hummer correction needs units. Give unit= and timestep=.")
    drag = 6 * np.pi * settings.viscosity * box.mean() * micro
    return float(CUBIC_LATTICE * Boltzmann * settings.temperature / drag / micro**2)
