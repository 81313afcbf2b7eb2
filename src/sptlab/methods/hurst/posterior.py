"""How H of whole tracks is estimated: by Bayes' rule, with the likelihood of fBm and a camera.

A track's own H has a uniform prior. The median H of many tracks is not the median of those
estimates, which short tracks would pull towards 0.5. Instead the distribution of H is learnt from
all the tracks (empirical Bayes), and the median is taken of the estimates under that prior.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from sptlab.parallel import in_threads, progress
from sptlab.stats.camera import Camera, CameraFit, TrackSizes, hurst_log_likelihoods
from sptlab.stats.fbm_likelihood import HurstBins
from sptlab.stats.intervals import quantiles
from sptlab.stats.pooling import Z
from sptlab.stats.step_likelihood import Steps

INTERVAL = ("hurst", "hurst_q05", "hurst_q95")
BINS = HurstBins(480)
BLOCK = 250  # tracks at a time, so that their tables stay in the processor's cache
POPULATION = 5000  # tracks that the distribution of H is learnt from


def hurst_posterior(steps: Steps, cameras: list[Camera], sizes: TrackSizes) -> np.ndarray:
    """The probability of each of the BINS of H, (tracks, bins), averaged over the cameras."""
    posterior = np.zeros((len(steps), BINS.count), np.float32)
    for at_nodes in hurst_log_likelihoods(steps, cameras, sizes):
        at_nodes = (at_nodes - at_nodes.max(axis=1, keepdims=True)).astype(np.float32)
        log_density = at_nodes @ BINS.spline.astype(np.float32)
        log_density += np.log(BINS.prior, dtype=np.float32) - log_density.max(axis=1, keepdims=True)
        posterior += softmax(log_density.clip(-60), axis=1)
    return posterior / len(cameras)


def summarize(posterior: np.ndarray) -> np.ndarray:
    """The median of each posterior and the ends of its 90% interval, (3, tracks)."""
    columns = quantiles("hurst", posterior, BINS.edges)
    return np.array([columns[name] for name in INTERVAL])


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    """The rows, in parts of up to BLOCK."""
    return np.array_split(rows, -(-len(rows) // BLOCK))


@dataclass(frozen=True)
class WholeTracks:
    """H of the whole tracks of one file."""

    estimates: np.ndarray  # (3, tracks) the INTERVAL
    pooled: np.ndarray  # H under the learnt distribution, for an even sample of the tracks
    camera_error: float  # the standard error that the camera gives all tracks alike


@threadpool_limits.wrap(1, "blas")  # idle BLAS threads would spin against ours
def estimate_whole_tracks(steps: Steps, camera: CameraFit) -> WholeTracks:
    """Estimate H for each track of one file."""
    estimates, sample, shifts = np.empty((len(INTERVAL), len(steps))), [], []
    offset, error = camera.hurst_offset()
    stride = len(steps) // POPULATION + 1

    def estimate(cameras: list[Camera], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        posterior = hurst_posterior(steps.select(rows), cameras, camera.sizes)
        return summarize(posterior), posterior[rows % stride == 0]

    for group, cameras in camera.groups(steps.counts):
        parts = blocks(group[np.argsort(steps.counts[group], kind="stable")])
        each = in_threads(partial(estimate, cameras), parts)
        for rows, (summary, sampled) in zip(progress(parts, "whole tracks"), each, strict=True):
            estimates[:, rows] = summary
            sample.append(sampled)
            # Fixing the camera at its best fit shifts all H alike. That is nothing to one track,
            # but the median of many is corrected to the mean over all plausible cameras.
            shifts.append(np.full(len(sample[-1]), offset if len(cameras) == 1 else 0))
    pooled = summarize(_under_learnt_prior(np.vstack(sample)))[0] + np.concatenate(shifts)
    return WholeTracks(estimates, pooled.clip(0, 1), np.hypot(error, camera.best.hurst_error))


def _under_learnt_prior(posterior: np.ndarray) -> np.ndarray:
    """The posteriors, (tracks, bins), with the tracks' own distribution of H as the prior.

    That is a normal distribution beside a uniform one, fitted by expectation maximisation.
    """
    hurst, counts, outliers = BINS.centres, posterior.sum(axis=0), 0.1
    for _ in range(60):
        mean = np.average(hurst, weights=counts)
        variance = np.average((hurst - mean) ** 2, weights=counts) + BINS.prior.max() ** 2
        normal = np.exp(-((hurst - mean) ** 2 / (2 * variance)).clip(max=20))
        normal *= (1 - outliers) / (normal @ BINS.prior)
        evidence = posterior @ (normal + outliers).astype(np.float32)
        counts = normal * ((1 / evidence) @ posterior)
        outliers = np.clip(1 - counts.sum() / len(posterior), 0.01, 0.99)
    return posterior * (normal + outliers)


def median_hurst(files: list[WholeTracks]) -> tuple[float, float, float]:
    """The median H of the tracks of some files, and the ends of its 90% interval."""
    if not files:
        return np.nan, np.nan, np.nan
    own, low, high = np.hstack([file.estimates for file in files])
    if len(own) == 1:
        return own[0], low[0], high[0]
    counts = np.array([file.estimates.shape[1] for file in files])
    pooled = np.concatenate([file.pooled for file in files])
    sampled = [len(file.pooled) for file in files]
    weight = np.repeat(counts / sampled, sampled)
    middle = np.quantile(pooled, [0.4999, 0.5001], weights=weight, method="inverted_cdf").mean()

    # The sampling error: the larger of that from the tracks' ranks and that from their own errors.
    variance = ((high - low) / (2 * Z)) ** 2
    reach = min(Z / (2 * np.sqrt(len(pooled))), 0.5)
    by_order = np.diff(np.quantile(own, [0.5 - reach, 0.5 + reach]))[0] / 2
    by_errors = Z * np.sqrt(np.median(variance) / len(pooled))
    response = max(1 - 12 * np.mean(variance), 0.3)  # the uniform prior, of variance 1/12, damps it
    by_camera = Z * np.average([file.camera_error for file in files], weights=counts)
    margin = np.hypot(max(by_order, by_errors) / response, by_camera)
    return middle, max(middle - margin, 0), min(middle + margin, 1)
