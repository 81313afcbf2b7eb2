"""Exposure and localisation error, from all the tracks of one recording.

Each track has its own H and step size; the camera is shared. The distributions of H and of
roughness are learnt along with it. With a flat prior on either, short subdiffusive tracks and
noisy Brownian ones are taken for each other.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numba
import numpy as np
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_limits

from sptlab.simulate.camera import noise_share as noise_share
from sptlab.stats.fbm_likelihood import (
    ANGLES,
    ORDER,
    SHARES,
    HurstBins,
    Likelihood,
    NoiseModel,
    Steps,
)
from sptlab.stats.ragged import rank_within
from sptlab.tracks import Tracks

EXPOSURE_PRIOR = {0.0: 0.25, 0.1: 0.08, 0.25: 0.08, 0.4: 0.08, 0.6: 0.08, 0.8: 0.08, 1.0: 0.35}
NOISELESS_PRIOR = 0.25  # the rest is uniform in the error
OUTLIER_PRIOR = 0.02  # tracks that the shared camera does not describe, such as stuck ones
# Slopes of the error's growth with roughness, and the least scatter that is left about each
SLOPES = {0.0: 0.0, 0.6: 0.4, 1.0: 0.15}
SCATTERS = np.array([0.2, 0.35, 0.5])  # of ln(error) between tracks of one roughness
UNDERSTATED = 1.6  # as the learnt spread of H takes up part of that scatter; set by simulation
ENOUGH = 50  # pieces that it takes to show errors that differ
DWARFED = 200  # a camera from this many times an estimate's steps adds nothing to its error
BUDGET = 30_000  # steps that a camera is estimated from, unless an estimate needs more
BINS = HurstBins(127)
PIECE = 100  # steps; longer tracks are cut, so that H may change along them


@dataclass(frozen=True)
class Camera:
    exposure_share: float  # of the frame
    noise: float  # localisation error per axis, in the tracks' unit


@dataclass(frozen=True)
class CameraFit:
    """The posterior, as weights on a grid that is sorted by exposure and then by noise."""

    exposure_share: np.ndarray
    noise: np.ndarray
    weight: np.ndarray
    steps: int  # how many it rests on
    growth: NoiseModel = field(default_factory=NoiseModel)  # `noise` is that of the median track

    @property
    def noise_is_estimated(self) -> bool:
        """Whether the localisation error comes from the tracks, and not from the user."""
        return bool(np.ptp(self.noise))

    def quantile(self, values: np.ndarray, level: float) -> float:
        return float(np.quantile(values, level, weights=self.weight, method="inverted_cdf"))

    def interval(self, values: np.ndarray, best: float) -> tuple[float, float]:
        """90% of `exposure` or `noise`, out to the edges of the grid's cells."""
        nodes = np.unique(values)
        edges = np.convolve(np.pad(nodes, 1, "edge"), [0.5, 0.5], "valid")
        low, high = min(self.quantile(values, 0.05), best), max(self.quantile(values, 0.95), best)
        return edges[np.searchsorted(nodes, low)], edges[np.searchsorted(nodes, high) + 1]

    @cached_property
    def best(self) -> Camera:
        """Blur and noise offset each other, so the noise is the median at the median exposure."""
        exposure = self.quantile(self.exposure_share, 0.5)
        weight = self.weight * (self.exposure_share == exposure)
        return Camera(
            exposure, float(np.quantile(self.noise, 0.5, weights=weight, method="inverted_cdf"))
        )

    def track_noise(self, camera: Camera, roughness: np.ndarray) -> np.ndarray:
        return np.sqrt(self.growth.variance(camera.noise, roughness))

    def cameras(self, steps: int) -> list[Camera]:
        """Equally likely cameras to average an estimate from so many steps over."""
        if DWARFED * steps < self.steps or len(self.weight) == 1:
            return [self.best]
        chosen = np.searchsorted(np.cumsum(self.weight), (np.arange(16) + 0.5) / 16)
        return [Camera(float(self.exposure_share[i]), float(self.noise[i])) for i in chosen]

    def groups(self, steps: np.ndarray) -> list[tuple[np.ndarray, list[Camera]]]:
        """Indices of the tracks, of so many steps each, that need the same cameras."""
        dwarfed = DWARFED * steps < self.steps
        groups = [rows for rows in map(np.flatnonzero, (dwarfed, ~dwarfed)) if len(rows)]
        return [(rows, self.cameras(steps[rows[0]])) for rows in groups]


@threadpool_limits.wrap(1, "blas")  # idle BLAS threads would spin against Numba's
def fit_camera(
    tracks: Tracks,
    exposure_share: float | None = None,
    noise: float | None = None,
    budget: int = BUDGET,
) -> CameraFit:
    """Estimate whichever of the two is None, from an evenly spaced sample of `budget` steps.

    Where no track has the three steps in a row that it takes, it is taken to be zero.
    """
    steps, exposure = Steps.of(tracks), exposure_share
    pieces = _sample_pieces(steps, budget) if exposure is None or noise is None else None
    if not pieces:
        return CameraFit(np.array([exposure or 0.0]), np.array([noise or 0.0]), np.ones(1), 0)
    prior = EXPOSURE_PRIOR if exposure is None else {exposure: 1.0}
    tables = {value: Likelihood(pieces, value) for value in prior}
    scales, pivot = _pooled_scales(pieces), float(np.median(pieces.second_difference_var))
    outlier = _outlier_likelihood(next(iter(tables.values())), *scales)
    shares = np.append(BINS.prior * (1 - OUTLIER_PRIOR), OUTLIER_PRIOR)

    low, high = np.sqrt(np.quantile(pieces.second_difference_var, [0.1, 0.75]) / 6)

    def grid(exposure: float, slope: float, strata: list[Any]) -> np.ndarray:
        """Rows of exposure, noise and log posterior mass. Each stratum has its own spread of H."""

        def evidence(noise: float) -> float:
            own = tables[exposure].at_noise(noise, NoiseModel(slope, pivot), *scales) @ BINS.spline
            both = np.column_stack([own, outlier])
            return sum(_learn_mixture(both[rows], shares)[1] for rows in strata)

        nodes = (
            _integrate(evidence, low / 10, 1.1 * high)
            if noise is None
            else [(noise, evidence(noise))]
        )
        return np.array([(exposure, n, np.log(prior[exposure]) + mass) for n, mass in nodes])

    def fit(slope: float) -> CameraFit:
        exposures, noises, mass = np.vstack([grid(e, slope, [slice(None)]) for e in prior]).T
        count = int(pieces.counts.sum())
        return CameraFit(exposures, noises, softmax(mass), count, NoiseModel(slope, pivot))

    # One error for all, unless the tracks clearly ask for more. Rough tracks may instead have a
    # lower H, so for this choice each level of roughness learns its own spread of H.
    plain = fit(0.0)
    if noise is not None or len(pieces) < ENOUGH:
        return plain
    strata = np.array_split(np.argsort(pieces.second_difference_var), min(len(pieces) // 15, 30))
    masses = np.array([logsumexp(grid(plain.best.exposure_share, s, strata)[:, 2]) for s in SLOPES])
    clear = masses.max() > masses[0] + 5 + len(pieces) / 50
    return fit(list(SLOPES)[masses.argmax()]) if clear else plain


@threadpool_limits.wrap(1, "blas")
def with_scatter(fit: CameraFit, steps: Steps) -> CameraFit:
    """Let an estimated error differ between tracks of one roughness, if they show that it does."""
    pieces = _sample_pieces(steps, BUDGET) if np.ptp(fit.noise) else None
    if not pieces or len(pieces) < ENOUGH:
        return fit
    table, scales = Likelihood(pieces, fit.best.exposure_share), _pooled_scales(pieces)
    # Blur can hide the usual error altogether, and yet not that of the dimmest particles.
    least = np.sqrt(np.median(pieces.second_difference_var) / 6) / 5
    usual, logs = max(fit.best.noise, least), np.arange(-14, 15) / 8
    growths = (replace(fit.growth, factor=factor) for factor in np.exp(logs))
    each = np.array([table.at_noise(usual, growth, *scales) for growth in growths])
    top, weights = each.max(axis=0), softmax(-0.5 * (logs / SCATTERS[:, None]) ** 2, axis=1)
    mixed = top + np.log(np.tensordot(weights, np.exp(each - top), 1))
    plain, *evidence = (
        _learn_mixture(own @ BINS.spline, BINS.prior)[1]
        for own in (table.at_noise(fit.best.noise, fit.growth, *scales), *mixed)
    )
    shown = UNDERSTATED * SCATTERS[np.argmax(evidence)] if max(evidence) > plain + 1 else 0
    growth = replace(fit.growth, scatter=max(shown, SLOPES[fit.growth.slope]))
    return replace(fit, noise=np.maximum(fit.noise, least) if shown else fit.noise, growth=growth)


def _sample_pieces(steps: Steps, budget: int) -> Steps | None:
    cuts = np.ceil(steps.counts / PIECE).astype(int) * (steps.pairs >= 2)
    if not cuts.any():
        return None
    counts = np.repeat(steps.counts // np.maximum(cuts, 1), cuts)
    starts = np.repeat(steps.offsets[:-1], cuts) + rank_within(cuts) * counts
    share = min(1, budget / np.maximum(counts, ORDER).sum())  # a short piece costs as much
    chosen = np.linspace(0, len(counts) - 1, round(share * len(counts))).astype(int)
    pieces = steps.take(starts[chosen], counts[chosen])
    pieces = pieces.select(~pieces.straight)
    if not pieces:
        return None
    stuck = _stuck(pieces)
    return pieces if stuck.mean() > 0.5 else pieces.select(~stuck)


def _stuck(pieces: Steps) -> np.ndarray:
    """Pieces that are pure jitter or barely move, judged against the others, without a camera.

    A stuck particle is sharper or dimmer than a moving one, so a few must not set the error.
    """
    cells = Likelihood(pieces, 0.0).peak.reshape(len(pieces), -1)
    prior = np.tile(HurstBins(len(ANGLES)).prior, len(SHARES)) / len(SHARES)
    jitter = (SHARES[:, None] > 0.9) & (np.sin(ANGLES) < 0.25) | (np.sin(ANGLES) < 0.05)
    slow = pieces.second_difference_var < np.median(pieces.second_difference_var) / 20
    return slow | (_learn_mixture(cells, prior)[0] @ jitter.ravel() > 0.2)


def _outlier_likelihood(own: Likelihood, *scales: np.ndarray) -> np.ndarray:
    """Any H, with a localisation error of the piece's own."""
    shares = np.linspace(0, 1.2, 7)
    each = [
        own.at_noise(np.sqrt(share * own.second_difference_var / 6), NoiseModel(), *scales)
        for share in shares
    ]
    return logsumexp(each, axis=(0, 2), b=HurstBins(len(ANGLES)).prior / len(shares))


def _pooled_scales(pieces: Steps) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and log weights that integrate each piece's scale over the spread of the others'."""
    measured, shape = (
        np.log(pieces.second_difference_var)[:, None],
        pieces.log_variance_error[:, None] ** -2,
    )

    def gamma(excess: np.ndarray) -> np.ndarray:
        return -shape * (excess + np.exp(-excess))

    grid = np.linspace(measured.min() - 1, measured.max() + 1, 256) - measured
    posterior = _learn_mixture(gamma(grid), np.full(256, 1 / 256))[0]
    mean = np.sum(posterior * grid, axis=1, keepdims=True)
    spread = np.sqrt(np.sum(posterior * (grid - mean) ** 2, axis=1, keepdims=True))
    z, weights = np.polynomial.hermite_e.hermegauss(5)
    nodes = mean + spread * z
    # The nodes follow the posterior, so dividing by the likelihood leaves the prior.
    return nodes, np.log(weights) - gamma(nodes)


def _learn_mixture(log_likelihood: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's posterior over the columns, and the log evidence of all rows."""
    top = log_likelihood.max(axis=1, keepdims=True)
    floored = np.maximum(log_likelihood - top, -25)  # keeps slow denormal numbers out
    # EM widens a distribution quickly and narrows it slowly, so it starts from a narrow one.
    start = 0.9 * softmax(min(len(top), 300) * floored.mean(axis=0)) + 0.1 * prior
    arrays = (array.astype(np.float32) for array in (np.exp(floored), prior, len(top) * start))
    posterior, evidence = _leave_one_out(*arrays)
    return posterior, float(top.sum() + np.log(evidence, dtype=np.float64).sum())


@numba.njit(fastmath=True, cache=True)
def _leave_one_out(
    likelihood: np.ndarray, prior: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """EM in which a row's prior is `prior` plus the other rows' posteriors: few cannot overfit."""
    rows, columns = likelihood.shape
    posterior, evidence = np.zeros_like(likelihood), np.empty(rows, np.float32)
    for _ in range(40):
        fresh = np.zeros(columns, np.float32)
        for row in range(rows):
            own, total = posterior[row], np.float32(0)
            for k in range(columns):
                others = max(counts[k] - own[k], np.float32(0))
                own[k] = likelihood[row, k] * (prior[k] + others)
                total += own[k]
            evidence[row] = total / rows
            for k in range(columns):
                own[k] /= total
                fresh[k] += own[k]
        counts = fresh
    return posterior, evidence


def _integrate(
    evidence: Callable[[float], float], low: float, high: float
) -> list[tuple[float, float]]:
    """Noise levels with their log posterior mass, halving the intervals that hold the most."""
    nodes = np.append(0, np.geomspace(low, high, 8))
    values = np.array([evidence(node) for node in nodes])
    for _ in range(10):
        i = np.argmax(np.log(np.diff(nodes)) + np.maximum(values[:-1], values[1:]))
        middle = (nodes[i] + nodes[i + 1]) / 2
        nodes, values = np.insert(nodes, i + 1, middle), np.insert(values, i + 1, evidence(middle))
    prior = np.convolve(np.diff(nodes), [0.5, 0.5]) / high * (1 - NOISELESS_PRIOR)
    prior[0] += NOISELESS_PRIOR
    return list(zip(nodes, values + np.log(prior), strict=True))
