"""The tables of MSD against lag: of each track, and pooled over tracks and files."""

import numpy as np
import pandas as pd

from sptlab.stats.camera import Camera
from sptlab.stats.msd import Msd
from sptlab.stats.msd_fit import noise_floor
from sptlab.tracks import Tracks

AXIS_NAMES = {1: [], 2: ["major", "minor"], 3: ["major", "middle", "minor"]}
BINS_PER_DECADE = 10


def per_track(tracks: Tracks, msd: Msd) -> pd.DataFrame:
    """A row for each track and lag that has pairs. `msd` is along the principal axes."""
    rows = np.flatnonzero(msd.pairs) if not msd.pairs.all() else slice(None)
    index, track, lag, values = tracks.index(), msd.track[rows], msd.lag[rows], msd.by_axis[rows]
    columns = {name: index[name].array.take(track) for name in ("file", "track")}
    columns |= {"lag": lag, "time": lag * tracks.dt[0], "msd": values.sum(axis=1)}
    columns["pairs"] = msd.pairs[rows]
    columns |= {f"msd_{name}": values[:, i] for i, name in enumerate(AXIS_NAMES[tracks.dims])}
    return pd.DataFrame(columns, copy=False)


def file_sums(tracks: Tracks, msd: Msd, clean: Msd, camera: Camera, alpha: float) -> pd.DataFrame:
    """Sums over all of a file's pairs, a row per lag.

    `clean` is the MSD without the tracker's errors. `msd_corrected` takes the blur and the noise
    out of that. `msd_at_most` leaves the noise in, since it may be motion.
    """
    lag, sums, pairs = msd.sum_by_lag()
    true = sums.sum(axis=1)
    if clean is not msd:
        clean_lag, clean_sums, clean_pairs = clean.sum_by_lag()
        mean = clean_sums.sum(axis=1) / np.where(clean_pairs, clean_pairs, np.nan)
        true = pd.Series(mean, clean_lag).reindex(lag).to_numpy() * pairs
    unblur = lag**alpha / camera.blur.msd(lag, alpha)
    floor = tracks.dims * noise_floor(camera)
    return pd.DataFrame(
        {"lag": lag, "time": lag * tracks.dt[0], "msd": sums.sum(axis=1), "pairs": pairs}
        | {"msd_corrected": (true - floor * pairs) * unblur, "msd_at_most": true * unblur}
        | {f"msd_{name}": sums[:, i] for i, name in enumerate(AXIS_NAMES[tracks.dims])}
        | {"independent_pairs": pairs / lag}
    )


def pooled(files: list[pd.DataFrame], one_rate: bool) -> pd.DataFrame:
    """Means over all pairs. Files of different frame rates join in bins of time, without a lag."""
    rows = pd.concat(files, ignore_index=True)
    if one_rate:
        groups = rows.groupby("lag")
        table = groups.sum().assign(time=groups["time"].mean()).reset_index()
    else:
        rows = rows[rows["pairs"] > 0]
        bins = np.round(BINS_PER_DECADE * np.log10(rows["time"].to_numpy()))
        groups = rows.assign(time=rows["time"] * rows["pairs"]).groupby(bins)
        table = groups.sum().reset_index(drop=True)
        table = table.assign(lag=np.nan, time=table["time"] / table["pairs"])
    for name in (name for name in table if name.startswith("msd")):
        pairs = rows["pairs"].where(rows[name].notna()).groupby(groups.ngroup()).sum()
        table[name] /= pairs.where(pairs > 0)
    return table
