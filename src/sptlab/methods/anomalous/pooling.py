"""What the tracks of a file say together, by empirical Bayes.

Dividing the network's posterior by its training prior gives each track's likelihood. A file is
taken to be a mixture of hypotheses, times a mixture of recordings. Both are fitted by expectation
maximisation, and models that the file does not need are dropped. All this is repeated with random
weights on the tracks (the weighted likelihood bootstrap of Newton and Raftery, 1994). The spread of
the replicates gives intervals, and their mean is the prior of a single track.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous.hypotheses import Motion
from sptlab.methods.anomalous.network import AnomalousNetwork

MOST_TRACKS = 2000  # to which the mixtures are fitted
SCOUTS = 300  # tracks that find the recordings worth keeping
MOST_RECORDINGS = 16
REPLICATES = 16
ITERATIONS = 60  # of a fit; a trial without one model gets a third of them
BLOCK = 256  # tracks at a time

# A model stays if dropping it costs more log-likelihood than chance and the network's errors give.
# These and the next three were chosen with `bench_anomalous.py`, on simulated files.
CHANCE_GAIN = 4.0
ERROR_GAIN = 0.2  # for each track that the model holds
PRIOR_TRACKS = 5.0  # the weight of the training prior in a single track's estimate
SMOOTHING = 0.2  # in α, of the file's prior for a single track
FLATTENING = 0.7  # the power of the file's prior, relative to the training prior


class _Special(NamedTuple):
    """A motion that is a limit of the models, so that no track can tell it from them."""

    own: np.ndarray  # masks of hypotheses
    alike: np.ndarray
    usual_share: float  # a file with more in both has a population of it, and no even spread of α


_GAUSSIAN = np.isin(h.MOTION, [Motion.FBM, Motion.SBM])
BROWNIAN = _Special(h.MOTION == Motion.BROWNIAN, _GAUSSIAN & (np.abs(h.ALPHA - 1) < 0.16), 0.2)
IMMOBILE = _Special(h.MOTION == Motion.IMMOBILE, _GAUSSIAN & (h.ALPHA < 0.11), 0.07)
FAMILIES = np.array(
    [h.MODELS.index(name) == h.MODEL for name in (*h.ANDI_MODELS, "confined", "other")]
)


class _Fit(NamedTuple):
    """Mixtures, with a column for each replicate."""

    hypotheses: Tensor  # shares, (hypotheses, replicates)
    recordings: Tensor
    allowed: Tensor  # (hypotheses, replicates), 0 or 1
    log_likelihood: Tensor  # (replicates,)


@dataclass(frozen=True)
class Mixture:
    """The mix of hypotheses and of recordings in one file.

    `shares` names the models, and prefers Brownian motion to what looks like it. `exponents` has
    no such preference, so that α is not drawn to 1. Both are (replicates, hypotheses).
    """

    network: AnomalousNetwork
    count: int  # tracks
    shares: np.ndarray
    exponents: np.ndarray
    covariance: np.ndarray  # of either, from not knowing each track's own hypothesis
    alpha_spread: float  # the mean deviation of α that a track has alone
    recordings: Tensor  # those that the file may hold
    recording_shares: Tensor

    @torch.inference_mode()
    def posteriors(self, vectors: Tensor) -> np.ndarray:
        """P(hypothesis | a track and its file) by `shares` and by `exponents`, (2, tracks, all)."""
        if self.count == 1:
            return np.stack([self.network.posterior(vectors)] * 2)
        result = np.empty((2, len(vectors), len(h.MOTION)))
        for first in range(0, len(vectors), BLOCK):
            rows = slice(first, first + BLOCK)
            likelihood = _likelihood(self.network, vectors[rows], self.recordings)
            for i, shares in enumerate((self.shares, self.exponents)):
                result[i, rows] = self._posterior(likelihood, torch.tensor(shares.mean(0)).float())
        return result

    def _posterior(self, likelihood: Tensor, shares: Tensor) -> np.ndarray:
        hypothesis_prior, recording_prior = _priors(self.recordings)
        joint = _normalized(likelihood * self.recording_shares[:, None] * shares)
        # A track's prior is the counts of the other tracks, so that it cannot confirm itself.
        others = (self.count * shares - joint.sum(1)).clamp(min=0) @ _smoothing()
        cameras = (self.count * self.recording_shares - joint.sum(2)).clamp(min=0)
        prior = hypothesis_prior * (others / hypothesis_prior + PRIOR_TRACKS) ** FLATTENING
        cameras += PRIOR_TRACKS * recording_prior
        return _normalized(likelihood * cameras[..., None] * prior[:, None]).sum(1).numpy()


@torch.inference_mode()
def fit_mixture(network: AnomalousNetwork, vectors: Tensor, seed: int) -> Mixture:
    """Fit one file's mixture to the network's `vectors` of its tracks."""
    rng, kept = np.random.default_rng(seed), torch.arange(len(h.RECORDINGS))
    if len(vectors) == 1:
        alone = network.posterior(vectors).repeat(REPLICATES, axis=0)
        return Mixture(network, 1, alone, alone, _covariance(alone[:1]), 0, kept, _priors(kept)[1])
    # An order that the tracks' contents decide, so that the order of the rows does not matter.
    sample = vectors[vectors[:, 0].argsort().cpu()[rng.permutation(len(vectors))[:MOST_TRACKS]]]
    if len(sample) > MOST_RECORDINGS:
        scouts = _Fitter(network, sample[:SCOUTS], kept, np.ones((len(sample[:SCOUTS]), 1)))
        ranked = scouts.first().recordings[:, 0].sort(descending=True)
        kept = ranked.indices[
            : min(int((ranked.values.cumsum(0) < 0.98).sum()) + 1, MOST_RECORDINGS)
        ]

    fitter = _Fitter(network, sample, kept, rng.exponential(size=(len(sample), REPLICATES)))
    fit = fitter.first()
    # Of two models that explain the same tracks, each replicate drops the one that it tries first.
    for family in rng.random((len(FAMILIES), REPLICATES)).argsort(axis=0):
        fit = fitter.simplified(fit, torch.tensor(FAMILIES[family].T))
    for special in (IMMOBILE, BROWNIAN):
        own, alike = (torch.tensor(mask)[:, None] for mask in (special.own, special.alike))
        common = (fit.hypotheses * (own | alike)).sum(0) > special.usual_share
        fit = fitter.simplified(fit, torch.where(common, alike, own))
    fbm = torch.tensor(h.MOTION == Motion.FBM)[:, None]
    free = fitter.refit(fit, torch.where(fbm & common, 1, fit.allowed), ITERATIONS)

    recordings = free.recordings.mean(1)
    joint = _normalized(fitter.likelihood * recordings[:, None] * (free.hypotheses.mean(1) + 1e-9))
    shares, exponents = (one.hypotheses.T.double().numpy() for one in (fit, free))
    covariance = _covariance(joint.sum(1).double().numpy())
    spread = _alpha_spread(network.posterior(sample[:64]))
    return Mixture(network, len(vectors), shares, exponents, covariance, spread, kept, recordings)


class _Fitter:
    """Expectation maximisation for all replicates at once. `weights` is (tracks, replicates)."""

    def __init__(
        self, network: AnomalousNetwork, vectors: Tensor, recordings: Tensor, weights: np.ndarray
    ) -> None:
        self.likelihood = _likelihood(network, vectors, recordings)
        self.weights = torch.tensor(weights / weights.mean(axis=0)).float()
        self.priors = [prior[:, None].expand(-1, weights.shape[1]) for prior in _priors(recordings)]

    def first(self) -> _Fit:
        """The fit with all hypotheses allowed."""
        everything = torch.ones_like(self.priors[0])
        start = _Fit(self.priors[0], self.priors[1], everything, everything[0])
        return self.refit(start, everything, ITERATIONS)

    def refit(self, start: _Fit, allowed: Tensor, iterations: int) -> _Fit:
        """The fit within `allowed`. It starts partly from the prior, so that any share can grow."""
        flat, count = self.likelihood.flatten(0, 1), len(self.weights)
        hypotheses = (start.hypotheses + 0.1 * self.priors[0]) * allowed
        recordings = start.recordings + 0.1 * self.priors[1]
        for _ in range(iterations):
            # The least shares keep the arithmetic clear of subnormal numbers, which are slow.
            hypotheses, recordings = (
                hypotheses.clamp(min=1e-9) * allowed,
                recordings.clamp(min=1e-9),
            )
            joint = (flat @ hypotheses).view(count, len(recordings), -1) * recordings
            evidence = joint.sum(1) + 1e-30
            scale = (self.weights / (count * evidence))[:, None]
            hypotheses = hypotheses * (flat.T @ (scale * recordings).flatten(0, 1))
            recordings = (scale * joint).sum(0)
        return _Fit(hypotheses, recordings, allowed, (self.weights * evidence.log()).sum(0))

    def simplified(self, fit: _Fit, dropped: Tensor) -> _Fit:
        """Each replicate's fit without the `dropped` hypotheses, if that is about as good."""
        trial = self.refit(fit, fit.allowed * ~dropped, ITERATIONS // 3)
        held = len(self.weights) * (fit.hypotheses * dropped).sum(0)
        accept = fit.log_likelihood - trial.log_likelihood < CHANCE_GAIN + ERROR_GAIN * held
        return _Fit(*(torch.where(accept, new, old) for new, old in zip(trial, fit, strict=True)))


def _priors(recordings: Tensor) -> tuple[Tensor, Tensor]:
    """The training priors of all hypotheses, and of the given recordings."""
    some = torch.tensor(h.RECORDING_PRIOR).float()[recordings]
    return torch.tensor(h.HYPOTHESIS_PRIOR).float(), some


def _normalized(joint: Tensor) -> Tensor:
    return joint / joint.sum((1, 2), keepdim=True)


def _covariance(posterior: np.ndarray) -> np.ndarray:
    """The covariance of the hypotheses' shares, if each track draws one from its posterior."""
    return (np.diag(posterior.sum(axis=0)) - posterior.T @ posterior) / len(posterior) ** 2


def _alpha_spread(posterior: np.ndarray) -> float:
    """The mean over the tracks of the deviation of α among the five models."""
    weights = (posterior * h.IS_ANDI) @ h.TO_ALPHA + 1e-30
    weights /= weights.sum(axis=1, keepdims=True)
    return float(np.sqrt(np.abs(weights @ h.ALPHAS**2 - (weights @ h.ALPHAS) ** 2)).mean())


def _likelihood(network: AnomalousNetwork, vectors: Tensor, recordings: Tensor) -> Tensor:
    """Each track's likelihood up to a factor, (tracks, recordings, hypotheses)."""
    hypothesis_prior, recording_prior = _priors(recordings)
    parts = [network.joint(part, recordings.to(part.device)).cpu() for part in vectors.split(64)]
    ratio = torch.cat(parts).add_(1e-30).div_(recording_prior[:, None] * hypothesis_prior)
    return ratio.div_(ratio.amax((1, 2), keepdim=True)).clamp_(min=1e-8)


@cache
def _smoothing() -> Tensor:
    """The matrix that spreads each hypothesis over nearby α of the same model."""
    distance = np.nan_to_num(h.ALPHA[:, None] - h.ALPHA) / SMOOTHING
    kernel = np.exp(-np.minimum(distance**2 / 2, 20)) * (h.MOTION[:, None] == h.MOTION)
    for _ in range(20):  # scaled so that it keeps the total, and leaves an even mix even
        kernel /= kernel.sum(axis=0)
        kernel /= kernel.sum(axis=1, keepdims=True)
    return torch.tensor(kernel).float()
