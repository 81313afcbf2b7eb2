"""Immobile (stuck) particles, as a population of their own.

An immobile particle's positions are independent draws of its localisation error. The tracks of a
file are fitted as a mixture of that and of many kinds of motion, each kind with a log-normal
distribution of sizes, by expectation maximisation. The immobile kind is accepted only if no slow
motion explains the same tracks better, so a low Hurst exponent is not taken for being stuck.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import betaincinv, digamma, expit, logit, polygamma

from sptlab.simulate.camera import covariance_from_msd
from sptlab.stats.ragged import rank_within
from sptlab.stats.step_likelihood import ORDER, StepModels, Steps, normalized
from sptlab.tracks import Tracks

FEWEST_STEPS = 4  # shorter tracks are classified, but have no say in what the populations are
SAMPLE = 2000  # tracks that the populations are fitted to
WINDOW = 16  # points over which a particle is judged to rest or to move
CLEAR = 4.0  # a log-likelihood ratio that decides between two mixtures (odds of about 50 to 1)

# The classes of motion. JITTER is what a real stuck particle may show beyond white noise: a slight
# creep, or errors that correlate from frame to frame.
WHITE, JITTER, SLOW, SUBDIFFUSIVE, FREE = range(5)


@cache
def _kinds() -> tuple[StepModels, np.ndarray]:
    """The kinds of motion in the mixture, and the class of each."""
    lag = np.arange(ORDER + 2.0)
    error = 2.0 * (lag > 0)  # the MSD of a localisation error of 1
    msds = {
        WHITE: [error],
        JITTER: [error + 0.002 * lag, error + 0.01 * lag, 1 - 0.2**lag],
        SLOW: [error + rate * lag for rate in (0.03, 0.1)]
        + [error + (speed * lag) ** 2 for speed in (0.03, 0.1)]
        + [lag ** (2 * hurst) for hurst in (0.02, 0.04, 0.07, 0.11)]
        + [1 - 0.4**lag],
        SUBDIFFUSIVE: [error + 0.3 * lag, lag ** (2 * 0.17), lag ** (2 * 0.25), 1 - 0.65**lag],
        FREE: [error + lag, error + 3 * lag, 1 - 0.85**lag]
        + [lag ** (2 * hurst) for hurst in (0.35, 0.5, 0.65, 0.85)],
    }
    covariance = normalized(covariance_from_msd(np.vstack(list(msds.values()))))
    return StepModels.of(covariance), np.repeat(list(msds), [len(m) for m in msds.values()])


@dataclass(frozen=True)
class Immobile:
    """The immobile particles among one file's tracks."""

    probability: np.ndarray  # (tracks,) that each is immobile; 0 for a single point
    share: float = 0.0  # of the tracks that have a step
    share_interval: tuple[float, float] = (0.0, 0.0)  # 90%
    noise: float = np.nan  # their median localisation error per axis, in the tracks' unit
    noise_spread: float = np.nan  # the standard deviation of ln(error) between them
    nothing_moves: bool = False

    @property
    def mask(self) -> np.ndarray:
        """Which tracks are more likely immobile than not."""
        return self.probability > 0.5


def fit_immobile(tracks: Tracks, noise: float | None = None, creeping: bool = False) -> Immobile:
    """Find the immobile particles among the tracks of one file.

    `noise` is the localisation error, if it is known. Particles that jitter by much more than it
    are caged, and count as moving. Gaps are closed up, which leaves an immobile track as it is.
    `creeping` allows for the slow motion that removing an uncertain drift gives to all tracks.
    """
    return immobile_groups(_all_steps(tracks), noise, creeping)


def _all_steps(tracks: Tracks) -> Steps:
    """The steps of each track, with its gaps closed up."""
    counts = tracks.lengths - 1
    values = np.delete(np.diff(tracks.positions, axis=0), tracks.offsets[1:-1] - 1, axis=0)
    return Steps(values, rank_within(counts), np.append(0, counts.cumsum()))


def resting_share(tracks: Tracks, jumps: np.ndarray) -> float:
    """The share of their time for which the particles that move are at rest.

    It is near 0 for free particles beside stuck ones, and large for particles that hop, or bind
    and let go. Tracks are judged in windows, which also end at the points that `jumps` marks.
    A track counts by its windows that clearly move. If there are none, the share is 1.
    """
    rank = rank_within(tracks.lengths)
    every = min(len(rank) // (WINDOW * SAMPLE), len(tracks) // 50) + 1
    points = np.flatnonzero(tracks.owner % every == 0)
    windows = tracks.take_points(points, (jumps | (rank % WINDOW == 0))[points])
    steps = _all_steps(windows)
    able = np.flatnonzero((steps.counts >= FEWEST_STEPS) & (steps.sum_of_squares > 0))
    if not len(able):
        return 0.0
    evidence, classes = _Evidence.of(steps.select(able)), _kinds()[1]
    still = _Mixture.fit(evidence, classes >= 0, classes <= JITTER).probability(evidence)
    owner, counts = tracks.owner[points[windows.offsets[able]]], steps.counts[able]
    moving, resting = (np.bincount(owner, counts * kind) for kind in (still < 0.01, still > 0.5))
    if not moving.any():
        return 1.0
    return float(np.average(resting / np.maximum(moving + resting, 1), weights=moving))


def immobile_groups(steps: Steps, noise: float | None = None, creeping: bool = False) -> Immobile:
    """`fit_immobile` for groups of steps, such as pieces of tracks."""
    none = Immobile(np.zeros(len(steps)))
    able = np.flatnonzero((steps.counts >= FEWEST_STEPS) & ~steps.straight)
    if noise == 0 or not len(able):
        return none
    sample = _Evidence.of(steps.select(able[:: len(able) // SAMPLE + 1]))
    mixture = _choose_mixture(sample, immobile_up_to=SLOW if creeping else JITTER)
    if mixture and mixture.share > 0.8:  # with little else to compare it with, jitter is the signal
        mixture = _choose_mixture(sample, immobile_up_to=WHITE)
    if mixture is None or (noise is not None and mixture.noise[0] > 2 * noise):
        return none

    probability = (steps.counts > 0).astype(float)  # a constant position is immobile
    varied = np.flatnonzero(steps.sum_of_squares > 0)
    for rows in np.array_split(varied, len(varied) // 5000 + 1):
        probability[rows] = mixture.probability(_Evidence.of(steps.select(rows)))
    probability[varied] = _allow_for_length(probability[varied], steps.counts[varied], mixture)
    known = probability[steps.counts > 0]
    share = float(known.mean())
    # Doubtful tracks tell less about the share than sure ones do.
    count = len(known) * np.clip(known.var() / max(share * (1 - share), 1e-9), 0.01, 1)
    count = len(known) if share > 0.99 else count
    low, high = betaincinv(count * share + 0.5, count * (1 - share) + 0.5, [0.05, 0.95])
    nothing_moves = bool(probability[able].min() > 0.01 and share > 0.9)
    if nothing_moves:
        probability, share = (steps.counts > 0).astype(float), 1.0
    interval = min(float(low), share), max(float(high), share)
    return Immobile(probability, share, interval, *mixture.noise, nothing_moves)


@dataclass(frozen=True)
class _Evidence:
    """What each track says about each kind of motion."""

    shape: np.ndarray  # (tracks, kinds) the log-likelihood, whatever the size
    size: np.ndarray  # (tracks, kinds) an unbiased estimate of ln(second_difference_var)
    size_variance: np.ndarray  # (tracks, 1)

    @classmethod
    def of(cls, steps: Steps) -> Self:
        count = steps.counts * steps.dims
        unit = steps.sum_of_squares / count
        peak, scale = _kinds()[0].fit(steps, unit)
        halves, inverse = np.unique(count / 2, return_inverse=True)
        bias = (digamma(halves) - np.log(halves))[inverse]  # of the logarithm of a chi-square
        size = scale + (np.log(unit) - bias)[:, None]
        return cls(peak, size, polygamma(1, halves)[inverse, None])


@dataclass(frozen=True)
class _Mixture:
    """Some of the kinds of motion, each with a weight and a normal distribution of sizes."""

    kinds: np.ndarray  # indices
    immobile: np.ndarray  # which of them count as immobile
    weight: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    log_likelihood: float = -np.inf

    @classmethod
    def fit(cls, data: _Evidence, allowed: np.ndarray, immobile: np.ndarray) -> Self:
        """Expectation maximisation. One imaginary track of the overall sizes steadies each kind."""
        kinds = np.flatnonzero(allowed)
        size = data.size[:, kinds]
        overall_mean, overall_variance = size.mean(axis=0), size.var(axis=0) + 0.1
        weight = np.full(len(kinds), 1 / len(kinds))
        mixture = cls(kinds, immobile[kinds], weight, overall_mean, overall_variance)
        for _ in range(40):
            member, log_likelihood = mixture._membership(data)
            if abs(log_likelihood - mixture.log_likelihood) < 0.02:
                break
            gain = mixture.variance / (mixture.variance + data.size_variance)
            true, count = mixture.mean + gain * (size - mixture.mean), member.sum(axis=0)
            mean = (np.sum(member * true, axis=0) + overall_mean) / (count + 1)
            squares = np.sum(member * ((true - mean) ** 2 + gain * data.size_variance), axis=0)
            variance = (squares + overall_variance) / (count + 1)
            weight = (count + 1e-6) / len(size)
            mixture = cls(kinds, mixture.immobile, weight, mean, variance, log_likelihood)
        return mixture

    def _membership(self, data: _Evidence) -> tuple[np.ndarray, float]:
        """Each track's posterior over the kinds, and the log-likelihood of all tracks."""
        variance = self.variance + data.size_variance
        misfit = (data.size[:, self.kinds] - self.mean) ** 2 / variance + np.log(variance)
        joint = data.shape[:, self.kinds] + np.log(self.weight) - misfit / 2
        top = joint.max(axis=1, keepdims=True)
        member = np.exp(np.maximum(joint - top, -50))
        total = member.sum(axis=1, keepdims=True)
        return member / total, float(np.sum(top + np.log(total)))

    def probability(self, data: _Evidence) -> np.ndarray:
        """The probability that each track is immobile."""
        return (self._membership(data)[0] @ self.immobile).clip(0, 1)

    @property
    def share(self) -> float:
        return float(self.weight @ self.immobile)

    @property
    def noise(self) -> tuple[float, float]:
        """The median localisation error of the immobile kinds, and the spread of its logarithm."""
        weight = self.weight * self.immobile / self.share
        mean = weight @ self.mean
        variance = weight @ (self.variance + (self.mean - mean) ** 2)
        return float(np.sqrt(np.exp(mean) / 6)), float(np.sqrt(variance) / 2)


def _choose_mixture(data: _Evidence, immobile_up_to: int) -> _Mixture | None:
    """The mixture with an immobile population, or None if the tracks do as well without one."""
    classes = _kinds()[1]
    immobile, mobile = classes <= immobile_up_to, classes >= SUBDIFFUSIVE
    advantage = data.shape[:, immobile].max(axis=1) - data.shape[:, mobile].max(axis=1)
    if advantage.clip(0).sum() < CLEAR:
        return None
    apart = _Mixture.fit(data, immobile | mobile, immobile)
    if apart.share * len(advantage) < 0.5:
        return None
    every, moving, fast = (
        _Mixture.fit(data, allowed, immobile) for allowed in (classes >= 0, ~immobile, mobile)
    )
    best = every if every.log_likelihood > apart.log_likelihood + CLEAR else apart
    # A few short tracks cannot rule out very slow motion. If they stand well apart from the
    # others, it is enough that they do not show any.
    probability = best.probability(data)
    weight = np.bincount(classes[best.kinds], best.weight)
    distinct = weight[FREE] > 2 * (weight[SLOW] + weight[SUBDIFFUSIVE]) + 0.01
    distinct |= np.sum(probability * (1 - probability)) < 0.05 * probability.sum()
    needed = moving.log_likelihood + (-CLEAR if distinct else CLEAR)
    clear = best.log_likelihood > max(needed, fast.log_likelihood + CLEAR)
    return best if clear and probability.max() > 0.5 else None


def _allow_for_length(probability: np.ndarray, steps: np.ndarray, mixture: _Mixture) -> np.ndarray:
    """Learn the share anew for each octave of length, as stuck particles stay in focus longer."""
    overall = np.clip(mixture.share, 1e-6, 1 - 1e-6)
    log_ratio = logit(probability.clip(1e-15, 1 - 1e-15)) - logit(overall)
    octave = np.log2(steps).astype(int)
    for _ in range(15):
        share = (np.bincount(octave, probability) + 2 * overall) / (np.bincount(octave) + 2)
        probability = expit(log_ratio + logit(share)[octave])
    return probability
