"""What one gets without looking for changes."""

import numpy as np

from sptlab.methods.local.labels import DIRECTED, DIRECTED_ALPHA, FREE
from sptlab.nn.base import Prediction
from sptlab.stats.msd import Msd, log_log_line
from sptlab.stats.ragged import rank_within
from sptlab.tracks import Tracks


def whole_track_msd(tracks: Tracks, lags: int) -> Prediction:
    """One α and K for each track, from a power law through its MSD at the first `lags` lags."""
    track = np.repeat(np.arange(len(tracks)), lags)
    msd = Msd.at(tracks, track, 1 + rank_within(np.full(len(tracks), lags)))
    values = np.nan_to_num(msd.by_axis.mean(1) / 2, nan=1.0).reshape(-1, lags)
    weights = msd.pairs.reshape(-1, lags) + 1e-9  # a gap may leave a lag without pairs
    slope, intercept = log_log_line(np.arange(1, lags + 1), values, weights)
    alpha = slope.clip(0, 2)[tracks.owner]
    return {
        "alpha": alpha,
        "K": np.exp(intercept)[tracks.owner],
        "state": np.where(alpha >= DIRECTED_ALPHA, DIRECTED, FREE),
        "segment": np.zeros(len(alpha), np.int64),
    }
