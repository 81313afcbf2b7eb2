"""Classical estimates of H, which a trained network is scored against."""

import numpy as np

from sptlab.methods.hurst.posterior import INTERVAL, blocks, hurst_posterior, summarize
from sptlab.simulate.camera import EXPOSURE, NOISE
from sptlab.stats.camera import Camera, TrackSizes
from sptlab.stats.msd import Msd, log_log_line
from sptlab.stats.step_likelihood import Steps
from sptlab.tracks import Tracks


def likelihood_estimate(tracks: Tracks) -> dict[str, np.ndarray]:
    """The Bayes estimate of each track's H, given the camera that the tracks state.

    Without a camera, no estimate has a smaller mean absolute error when H is uniform.
    """
    steps, first = Steps.of(tracks), tracks.offsets[:-1]
    exposure_share, noise = (
        tracks.channels[name][first] if name in tracks.channels else np.zeros(len(tracks))
        for name in (EXPOSURE, NOISE)
    )
    rounded = np.ceil(exposure_share.astype(float) * 25).clip(0, 25) / 25  # to share tables
    result = np.empty((len(INTERVAL), len(tracks)))
    for value in np.unique(rounded):
        for rows in blocks(np.flatnonzero(rounded == value)):
            camera = Camera(value, noise[rows])  # each track states an error of its own
            posterior = hurst_posterior(steps.select(rows), [camera], TrackSizes())
            result[:, rows] = summarize(posterior)
    return dict(zip(INTERVAL, result, strict=True))


def msd_estimate(tracks: Tracks, lags: int) -> dict[str, np.ndarray]:
    """Half the slope of ln MSD against ln lag, for gap-free tracks of one length."""
    lag = np.arange(1, min(lags, tracks.lengths[0] - 1) + 1)
    msd = Msd.of(tracks, lag).by_axis.mean(axis=1).reshape(len(tracks), -1)
    slope = log_log_line(lag, msd)[0]
    return {"hurst": np.clip(slope / 2, 0, 1)}
