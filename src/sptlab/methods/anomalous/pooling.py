"""What the tracks of a file say together, by empirical Bayes.

Dividing the network's posterior by its training prior gives each track's likelihood. A file is
taken to be a mixture of hypotheses, times a mixture of recordings. Both are fitted by expectation
maximisation, many times over with random weights on the tracks (the weighted likelihood bootstrap
of Newton and Raftery, 1994). The fits' spread gives intervals, and their mean is the file's prior.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous.network import AnomalousNetwork

MOST_TRACKS = 4000  # to which the mixtures are fitted
SCOUTS = 300  # tracks that find the recordings worth keeping
MOST_RECORDINGS = 16
REPLICATES = 24
ITERATIONS = 100
FIT_PRIOR_TRACKS = 1.0  # the weight of the training prior in the fit
TRACK_PRIOR_TRACKS = 5.0  # and in a single track's estimate
SMOOTHING = 0.1  # in α, of the file's prior for a single track
BLOCK = 256  # tracks at a time


@dataclass(frozen=True)
class Mixture:
    """The mix of hypotheses and of recordings in one file."""

    network: AnomalousNetwork
    count: int  # tracks
    shares: np.ndarray  # (replicates, hypotheses)
    covariance: np.ndarray  # of the shares, from not knowing each track's own hypothesis
    recordings: Tensor  # those that the file may hold
    recording_shares: Tensor

    @torch.inference_mode()
    def posterior(self, vectors: Tensor) -> np.ndarray:
        """P(hypothesis | the track and the rest of its file), (tracks, hypotheses)."""
        if self.count == 1:
            return self.network.posterior(vectors)
        shares = torch.from_numpy(self.shares.mean(axis=0)).float()
        hypothesis_prior, recording_prior = _priors(self.recordings)
        parts = []
        for part in vectors.split(BLOCK):
            own = _likelihood(self.network, part, self.recordings)
            joint = _normalized(own * self.recording_shares[:, None] * shares)
            # A track's prior is the counts of the other tracks, so that it cannot confirm itself.
            others = (self.count * shares - joint.sum(1)).clamp(min=0) @ _smoothing()
            cameras = (self.count * self.recording_shares - joint.sum(2)).clamp(min=0)
            own *= (others + TRACK_PRIOR_TRACKS * hypothesis_prior)[:, None]
            own *= (cameras + TRACK_PRIOR_TRACKS * recording_prior)[..., None]
            parts.append(_normalized(own).sum(1))
        return torch.cat(parts).double().numpy()


@torch.inference_mode()
def fit_mixture(network: AnomalousNetwork, vectors: Tensor, seed: int) -> Mixture:
    """Fit one file's mixture to the network's `vectors` of its tracks."""
    rng = np.random.default_rng(seed)
    # An order that the tracks' contents decide, so that the order of the rows does not matter.
    sample = vectors[vectors[:, 0].argsort().cpu()[rng.permutation(len(vectors))[:MOST_TRACKS]]]
    kept = torch.arange(len(h.RECORDINGS))
    if len(sample) > MOST_RECORDINGS:
        scouts = _likelihood(network, sample[:SCOUTS], kept)
        found = _fit(scouts, kept, torch.ones(len(scouts), 1), ITERATIONS // 2)[1][:, 0]
        ranked = found.sort(descending=True)
        kept = ranked.indices[
            : min(int((ranked.values.cumsum(0) < 0.99).sum()) + 1, MOST_RECORDINGS)
        ]

    likelihood = _likelihood(network, sample, kept)
    weights = torch.from_numpy(rng.exponential(size=(len(sample), REPLICATES))).float()
    shares, recordings = _fit(likelihood, kept, weights / weights.mean(0), ITERATIONS)
    joint = _normalized(likelihood * recordings.mean(1)[:, None] * shares.mean(1))
    each = joint.sum(1).double().numpy()
    covariance = (np.diag(each.sum(axis=0)) - each.T @ each) / len(each) ** 2
    replicates = shares.T.double().numpy()
    return Mixture(network, len(vectors), replicates, covariance, kept, recordings.mean(1))


def _priors(recordings: Tensor) -> tuple[Tensor, Tensor]:
    """The training priors of all hypotheses, and of the given recordings."""
    some = torch.tensor(h.RECORDING_PRIOR).float()[recordings]
    return torch.tensor(h.HYPOTHESIS_PRIOR).float(), some


def _normalized(joint: Tensor) -> Tensor:
    return joint / joint.sum((1, 2), keepdim=True)


def _likelihood(network: AnomalousNetwork, vectors: Tensor, recordings: Tensor) -> Tensor:
    """Each track's likelihood up to a factor, (tracks, recordings, hypotheses)."""
    hypothesis_prior, recording_prior = _priors(recordings)
    parts = [network.joint(part, recordings).cpu() for part in vectors.split(64)]
    ratio = torch.cat(parts).add_(1e-30).div_(recording_prior[:, None] * hypothesis_prior)
    return ratio.div_(ratio.amax((1, 2), keepdim=True)).clamp_(min=1e-12)  # no subnormal numbers


def _fit(
    likelihood: Tensor, recordings: Tensor, weights: Tensor, iterations: int
) -> tuple[Tensor, Tensor]:
    """The shares of the hypotheses and of the recordings, a column for each one of `weights`."""
    flat = likelihood.flatten(0, 1)
    priors = [FIT_PRIOR_TRACKS * prior[:, None] for prior in _priors(recordings)]
    hypothesis, recording = (prior.expand(-1, weights.shape[1]) for prior in priors)
    for _ in range(iterations):
        by_recording = (flat @ hypothesis).view(*likelihood.shape[:2], -1) * recording
        scale = (weights / by_recording.sum(1))[:, None]
        hypothesis_counts = hypothesis * (flat.T @ (scale * recording).flatten(0, 1))
        recording_counts = (scale * by_recording).sum(0)
        hypothesis, recording = hypothesis_counts + priors[0], recording_counts + priors[1]
    return hypothesis_counts / len(weights), recording_counts / len(weights)


@cache
def _smoothing() -> Tensor:
    """The matrix that spreads each hypothesis over nearby α of the same model."""
    distance = np.nan_to_num(h.ALPHA[:, None] - h.ALPHA) / SMOOTHING
    kernel = np.exp(-np.minimum(distance**2 / 2, 20)) * (h.MOTION[:, None] == h.MOTION)
    for _ in range(20):  # scaled so that it keeps the total, and leaves an even mix even
        kernel /= kernel.sum(axis=0)
        kernel /= kernel.sum(axis=1, keepdims=True)
    return torch.tensor(kernel).float()
