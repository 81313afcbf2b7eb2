"""The tables of MSD against lag: per track, pooled, and as a fluid's response."""

import numpy as np
import pandas as pd

from sptlab.methods.msd.rheology import compliance, moduli
from sptlab.stats.camera import Camera
from sptlab.stats.msd import Msd
from sptlab.tracks import Tracks

AXIS_NAMES = {1: [], 2: ["major", "minor"], 3: ["major", "middle", "minor"]}
BINS_PER_DECADE = 10
ENOUGH_PAIRS = 100  # that do not overlap, for a point of the moduli


def per_track(tracks: Tracks, msd: Msd) -> pd.DataFrame:
    """The lags that have pairs. `msd` is along the principal axes."""
    rows = np.flatnonzero(msd.pairs) if not msd.pairs.all() else slice(None)
    index, track, lag, values = tracks.index(), msd.track[rows], msd.lag[rows], msd.by_axis[rows]
    columns = {name: index[name].array.take(track) for name in ("file", "track")}
    columns |= {"lag": lag, "time": lag * tracks.dt[0], "msd": values.sum(axis=1)}
    columns["pairs"] = msd.pairs[rows]
    columns |= {f"msd_{name}": values[:, i] for i, name in enumerate(AXIS_NAMES[tracks.dims])}
    return pd.DataFrame(columns, copy=False)


def file_sums(tracks: Tracks, msd: Msd, camera: Camera, alpha: float) -> pd.DataFrame:
    """Sums over all of a file's pairs, a row per lag."""
    lag, sums, pairs = msd.sum_by_lag()
    axes = sums.T
    alpha = 1.0 if np.isnan(alpha) else alpha
    signal = sum(axes) - 2 * tracks.dims * camera.noise**2 * pairs
    return pd.DataFrame(
        {"lag": lag, "time": lag * tracks.dt[0], "msd": sum(axes), "pairs": pairs.astype(int)}
        | {"msd_corrected": signal * lag**alpha / camera.blur.msd(lag, alpha)}
        | {f"msd_{name}": axes[i] for i, name in enumerate(AXIS_NAMES[tracks.dims])}
        | {"independent_pairs": pairs / lag}
    )


def pooled(files: list[pd.DataFrame], one_rate: bool) -> pd.DataFrame:
    """Means over all pairs. Files of different frame rates join in bins of time, without a lag."""
    rows = pd.concat(files)
    if one_rate:
        table = rows.groupby(["lag", "time"], as_index=False).sum()
    else:
        rows = rows[rows["pairs"] > 0]
        bins = np.round(BINS_PER_DECADE * np.log10(rows["time"].to_numpy()))
        table = rows.assign(time=rows["time"] * rows["pairs"]).groupby(bins).sum()
        table = table.assign(lag=np.nan, time=table["time"] / table["pairs"])
    means = [name for name in table if name.startswith("msd")]
    table[means] = table[means].div(table["pairs"].where(table["pairs"] > 0), axis=0)
    return table.reset_index(drop=True)


def response(table: pd.DataFrame, dims: int, radius: float, temperature: float) -> pd.DataFrame:
    """Compliance and moduli, where the pooled MSD is well sampled and stands clear of the noise."""
    clear = table["msd_corrected"] > table["msd"] / 5
    rows = table[clear & (table["independent_pairs"] >= ENOUGH_PAIRS)]
    if len(rows) < 3:
        return pd.DataFrame()
    creep = compliance(rows["msd_corrected"].to_numpy() / dims, radius, temperature)
    return moduli(rows["time"].to_numpy(), np.asarray(creep))
