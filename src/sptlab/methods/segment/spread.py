"""The rivals of a further state: quantities that vary continuously.

Particles of many sizes, or dim and bright ones, are fitted better by several states than by one.
They are fitted better still by a model that gives each track its own mobility and error.
A channel may vary in any way, so its states must instead have a valley between them.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import softmax

from sptlab.methods.segment.hmm_states import DecoderEmissions, StateHmm
from sptlab.parallel import in_threads
from sptlab.stats.hmm import Chain, Fit
from sptlab.tracks import Tracks

# Where the likelihood is computed: ln of the factors on the MSD and on the error's variance
MOBILITIES = np.array([-4, -2.3, -1.1, -0.45, 0, 0.45, 1.1, 2.3, 4])
ERRORS = np.array([-3, -1.5, -0.6, 0, 0.6, 1.5, 3])
NOISE_SHARE = 0.9  # of the lowest point of the spectra, which white noise cannot exceed
ITERATIONS = 60
VALLEY = 0.5  # of the rarer state's points; a flat distribution has 2/3 halfway, a normal one 0.9


def has_valley(tracks: Tracks, pair: DecoderEmissions, shortest_stay: int) -> bool:
    """Whether a law halfway between two others is rare in their `tracks`.

    Two ranges of one continuum, such as brighter and dimmer particles, have most points near their
    border. Distinct states have next to none there.
    """
    laws = replace(pair, centres=np.vstack([pair.centres, pair.centres.mean(axis=0)]))
    hmm = StateHmm(laws, Chain.sticky(3, len(tracks.frames), shortest_stay))
    *ends, halfway = hmm.with_own_chain(tracks, ITERATIONS, 0.01).posterior.probability.sum(axis=0)
    return bool(halfway < VALLEY * min(ends))


def gain_from_spread(tracks: Tracks, fit: Fit, counted: np.ndarray) -> float:
    """How much the log likelihood of an autoregressive HMM rises if its tracks may differ.

    Mobility is log-normal among the tracks, so two distinct populations stay two states. The
    error either varies with it, or apart from it with any distribution.
    """
    if len(tracks) < 3:
        return 0.0
    noise = NOISE_SHARE * fit.law.spectrum().min()

    def by_track(node: tuple[float, float]) -> np.ndarray:
        laws = fit.law.scaled(*np.exp(node), noise)
        density = laws.log_density(tracks)
        density *= counted[:, None, None]
        return fit.chain.posterior(density, tracks, laws.stages).by_track

    table = np.array([*in_threads(by_track, product(MOBILITIES, ERRORS))])
    table = table.reshape(len(MOBILITIES), len(ERRORS), -1)
    # A track of n points tells these logarithms to about 1/√n, so a finer grid would add nothing.
    spacing = float(np.clip(tracks.lengths.mean() ** -0.5, 0.02, 0.5))
    grids = [np.arange(nodes[0], nodes[-1], spacing) for nodes in (MOBILITIES, ERRORS)]
    for axis, (nodes, grid) in enumerate(zip((MOBILITIES, ERRORS), grids, strict=True)):
        table = make_interp_spline(nodes, table, k=3, axis=axis)(grid)
    table = table.reshape(-1, len(tracks))
    peaks = table.max(axis=0)
    likelihood = np.exp((table - peaks).clip(-200))
    best = max(_marginal(likelihood, grids, spacing, free) for free in (False, True))
    return max(peaks.sum() + best - fit.posterior.log_likelihood, 0.0)


def _marginal(
    likelihood: np.ndarray, grids: list[np.ndarray], spacing: float, free_error: bool
) -> float:
    """The log likelihood, (grid, tracks), summed over the distribution that fits the tracks best.

    That is found by expectation maximisation. It is a bivariate normal one, or with `free_error`
    a normal one of the mobility times any distribution of the error.
    """
    points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1).reshape(-1, 2)
    prior = softmax(-np.sum(points**2, axis=1) / 2)
    for _ in range(ITERATIONS):
        weight = prior * (likelihood @ (1 / (prior @ likelihood))) / likelihood.shape[1]
        offset = points - weight @ points
        covariance = (weight * offset.T) @ offset + np.eye(2) * spacing**2 / 12
        if free_error:
            errors = np.tile(weight.reshape(len(grids[0]), -1).sum(axis=0), len(grids[0]))
            prior = softmax(np.log(errors + 1e-300) - offset[:, 0] ** 2 / covariance[0, 0] / 2)
        else:
            prior = softmax(-np.sum(offset @ np.linalg.inv(covariance) * offset, axis=1) / 2)
    return float(np.log(prior @ likelihood).sum())
