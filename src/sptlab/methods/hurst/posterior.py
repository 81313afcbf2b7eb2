"""H of whole tracks: the Bayes estimate, and the slope of the MSD."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_limits

from sptlab.parallel import progress
from sptlab.simulate.camera import EXPOSURE, NOISE
from sptlab.stats.fbm_likelihood import HurstBins, Likelihood, NoiseModel, Steps
from sptlab.stats.intervals import LEVELS, quantiles
from sptlab.tracks import Tracks

CHUNK = 2000  # tracks at a time, to bound the tables' memory
BINS = HurstBins(480)


@threadpool_limits.wrap(1, "blas")  # idle BLAS threads would spin against Numba's
def hurst_posterior(
    steps: Steps, cameras: Sequence[tuple[float, np.ndarray]], growth: NoiseModel
) -> dict[str, np.ndarray]:
    """The posterior median and interval of each group under a uniform prior on H.

    `cameras` are equally likely: an exposure share, and each group's localisation error.
    """
    result = {"hurst" + suffix: np.empty(len(steps)) for suffix in LEVELS}
    noisy = growth.slope > 0 or any(noise.any() for _, noise in cameras)
    for start in progress(range(0, len(steps), CHUNK), "whole tracks"):
        rows = slice(start, start + CHUNK)
        chunk = steps.select(rows)
        tables = {exposure: Likelihood(chunk, exposure, noisy) for exposure in dict(cameras)}
        scales = chunk.log_variance_error[:, None] * np.linspace(-4, 5, 19)
        posterior = np.zeros((len(chunk), BINS.count))
        for exposure, noise in cameras:
            own = tables[exposure]
            nodes = _noisy(own, noise[rows], growth, scales) if noisy else own.peak[:, 0]
            posterior += softmax(nodes @ BINS.spline + np.log(BINS.prior), axis=1)
        for name, values in quantiles("hurst", posterior, BINS.edges).items():
            result[name][rows] = values
    return result


def _noisy(
    own: Likelihood, noise: np.ndarray, growth: NoiseModel, scales: np.ndarray
) -> np.ndarray:
    """Log-likelihoods of H, over each track's size and over the errors that it may have."""
    each = []
    for case, weight in growth.cases():
        # Log-uniform in the size of the motion, until noise all but hides it
        share = own.share(noise, case, scales)
        prior = weight - np.log(np.where(share < 1, np.maximum(1 - share, 0.1), 1))
        each.append(own.at_noise(noise, case, scales, prior))
    return logsumexp(each, axis=0)


def likelihood_estimate(tracks: Tracks) -> dict[str, np.ndarray]:
    """The Bayes estimate, with the camera that the tracks state. Without one it is the limit."""
    steps, first = Steps.of(tracks), tracks.offsets[:-1]
    exposure, noise = (
        tracks.channels[name][first] if name in tracks.channels else np.zeros(len(tracks))
        for name in (EXPOSURE, NOISE)
    )
    exposure = np.ceil(exposure.astype(float) * 25).clip(0, 25) / 25  # a table serves many tracks
    result = {"hurst" + suffix: np.empty(len(tracks)) for suffix in LEVELS}
    for value in np.unique(exposure):
        group = exposure == value
        for name, values in hurst_posterior(
            steps.select(group), [(value, noise[group])], NoiseModel()
        ).items():
            result[name][group] = values
    return result


def msd_estimate(tracks: Tracks, lags: int) -> dict[str, np.ndarray]:
    """Half the slope of ln MSD against ln lag, for gap-free tracks of one length."""
    paths = tracks.positions.reshape(len(tracks), -1, tracks.dims)
    lag = np.arange(1, min(lags, paths.shape[1] - 1) + 1)
    msd = [np.mean((paths[:, n:] - paths[:, :-n]) ** 2, axis=(1, 2)) for n in lag]
    slope = np.polyfit(np.log(lag), np.log(np.maximum(msd, np.finfo(float).tiny)), 1)[0]
    return {"hurst": np.clip(slope / 2, 0, 1)}
