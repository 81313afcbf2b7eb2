"""The other figures of D: model-free slopes, the paper's ensemble fit, and the box's correction."""

import numpy as np
import pandas as pd
from scipy.constants import Boltzmann, micro

from sptlab.analysis.result import Estimate
from sptlab.errors import SptlabError
from sptlab.methods.changepoint.cage_fit import SlopeFit, doubling_msd
from sptlab.methods.changepoint.settings import Settings
from sptlab.stats.finite_size import lattice_constant_over_length
from sptlab.stats.pooling import MANY, Pooled, mean_of
from sptlab.stats.ragged import elapsed
from sptlab.tracks import MICRON, Tracks

SAME_EDGE = 0.02  # share by which the edges of several files' boxes may differ


def ensemble_slope(tracks: Tracks, points: np.ndarray) -> Pooled:
    """The paper's D: a line through the MSD since the start, at the `points` of a mask.

    It is the mean of the lines through each track, whose scatter gives the interval. The unit is
    length² per frame.
    """
    owner, time = tracks.owner[points], elapsed(tracks)[points]
    squares = np.sum((tracks.positions[points] - tracks.positions[tracks.offsets[owner]]) ** 2, 1)
    count = np.bincount(owner)
    centred = time - (np.bincount(owner, time) / count.clip(1))[owner]
    rows = count > 2
    if rows.sum() < MANY:
        return Pooled()
    slopes = np.bincount(owner, centred * squares)[rows] / np.bincount(owner, centred**2)[rows]
    return mean_of(slopes / (2 * tracks.dims), np.nan * slopes, count[rows])


def slopes_table(tracks: Tracks, min_lag: int) -> pd.DataFrame:
    """Tabulate D from the MSD at each lag and at twice that lag. It assumes no model."""
    msd, pairs, lags = doubling_msd(tracks, min_lag)
    rows = []
    for k, lag in enumerate(lags[:-1]):
        slopes = (msd[:, k + 1] - msd[:, k]) / (2 * lag * tracks.dt[0])
        count = pairs[:, k + 1] * (pairs[:, k] > 0)
        errors = msd[:, k] / tracks.dt[0] * np.sqrt(1.5 / lag / tracks.dims / count.clip(1))
        pooled = mean_of(slopes, errors, count)
        rows.append((lag, 2 * lag, pooled.value, *pooled.interval))
    return pd.DataFrame(rows, columns=["min_lag", "max_lag", "D", "D_q05", "D_q95"])


def estimates(
    tracks: Tracks,
    fit: SlopeFit | None,
    ensemble: Pooled,
    correction: float | None,
    notes: list[str],
) -> list[Estimate]:
    """The headline values of D, in the tracks' units and in m²/s."""
    value = np.array([fit.value, *fit.interval] if fit else [np.nan] * 3) / tracks.dt[0]
    since_start = np.array([ensemble.value, *ensemble.interval]) / tracks.dt[0]
    rows = _in_units("D", "long-time slope of the time-averaged MSD", value, tracks)
    rows += _in_units("D_ensemble", "slope of the MSD since the start", since_start, tracks)
    if correction is not None:
        rows += _in_units("D_infinite", "with Yeh and Hummer's term", value + correction, tracks)
    elif (box := common_box(tracks)) is not None:
        edges, unit = (1000 * box, "nm") if tracks.unit == MICRON else (box, tracks.unit)
        notes.append(
            f"The periodic box measures {' × '.join(f'{edge:.4g}' for edge in edges)} {unit}, "
            "and a small box lowers D. viscosity= and temperature= add Yeh and Hummer's correction."
        )
    return rows


def _in_units(name: str, meaning: str, values: np.ndarray, tracks: Tracks) -> list[Estimate]:
    """`values` are a D and the ends of its interval."""
    unit, si = f"{tracks.unit}²/{tracks.time_unit}", values * micro**2
    rows = [Estimate(name, meaning, values[0], (values[1], values[2]), unit)]
    if unit == f"{MICRON}²/s":
        rows.append(
            Estimate(f"{name}_si", "the same", si[0], (si[1], si[2]), "m²/s", secondary=True)
        )
    return rows


def common_box(tracks: Tracks) -> np.ndarray | None:
    """The mean edges of the files' periodic boxes, if they all have much the same one."""
    boxes = [source.box for source in tracks.sources]
    if None in boxes or not np.allclose(np.array(boxes), np.array(boxes[0]), SAME_EDGE, 0):
        return None
    return np.array(boxes).mean(axis=0)


def finite_size_correction(tracks: Tracks, settings: Settings) -> float | None:
    """What the periodic box takes from D, in µm²/s, if the correction was asked for.

    It is kT ξ / (6πηL), after Yeh and Hummer, J. Phys. Chem. B 108, 15873 (2004).
    """
    if not (settings.viscosity and settings.temperature):
        return None
    box = common_box(tracks)
    if box is None or tracks.dims != 3 or len(box) != 3:
        raise SptlabError(
            "The Yeh-Hummer correction is for 3D tracks in one periodic box, and these are not. "
            "Leave out viscosity= and temperature=."
        )
    if (tracks.unit, tracks.time_unit) != (MICRON, "s"):
        raise SptlabError("The Yeh-Hummer correction needs units. Give unit= and timestep=.")
    lattices = [source.lattice or np.diag(box) for source in tracks.sources]
    per_metre = np.mean([lattice_constant_over_length(one) for one in lattices]) / micro
    mobility = per_metre / (6 * np.pi * settings.viscosity)
    return float(Boltzmann * settings.temperature * mobility / micro**2)
