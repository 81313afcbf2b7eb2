"""Likelihoods of simple models of one track's steps, which check the network's labels.

The network knows one order of events, and takes any change of step size for an anomaly. These
functions tell an abrupt change of D from scaled Brownian motion, and measure how far a stretch is
from a random walk. Steps are (steps, dims), and evidence is a log likelihood ratio in nats.
"""

import numba
import numpy as np

SHORTEST = 10  # steps on each side of a change
EXTRA_TERM = 5.0  # evidence that a model needs for one more free term
EXPONENTS = (0.3, 0.65, 1.35, 1.7)  # of scaled Brownian motion, where the search for α starts
LONGEST_LAG = 256


@numba.njit(cache=True, nogil=True)
def abrupt_changes(steps: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Find where D changes abruptly, by binary segmentation (Scott and Knott, Biometrics 30, 1974).

    Returns each step's number of changes before it. If scaled Brownian motion at the start or at
    the end of the track explains the step sizes better, there are no changes, and the other two
    values are the evidence for those.
    """
    squares = (steps**2).sum(axis=1)
    squares = squares / squares.mean() + 1e-6
    # Squared steps have a gamma distribution. Heavy tails lower its shape, and so the evidence.
    spread = np.mean(np.diff(squares) ** 2) / 2 / np.mean(squares[1:] * squares[:-1])
    shape = 1 / max(spread, 2 / steps.shape[1])
    cost, total = np.log(len(steps)) + 3, np.append(0.0, squares.cumsum())
    starts, evidence, pieces = np.zeros(len(steps), np.int64), 0.0, [(0, len(steps))]
    while pieces:
        first, last = pieces.pop()
        split, gain = _best_split(total, first, last)
        if shape * gain > cost:
            starts[split], evidence = 1, evidence + shape * gain - cost
            pieces.extend([(first, split), (split, last)])
    if not evidence:
        return starts, 0.0, 0.0
    early = _scaled_brownian_evidence(squares, shape) - cost - evidence
    late = _scaled_brownian_evidence(squares[::-1].copy(), shape) - cost - evidence
    return starts.cumsum() * (max(early, late) <= 0), max(early, 0.0), max(late, 0.0)


@numba.njit(cache=True, inline="always")
def _misfit(total: float, count: int) -> float:
    return count * np.log(total / count) if count else 0.0


@numba.njit(cache=True, fastmath=True)
def _best_split(total: np.ndarray, first: int, last: int) -> tuple[int, float]:
    whole, split, best = _misfit(total[last] - total[first], last - first), first, 0.0
    for k in range(first + SHORTEST, last - SHORTEST + 1):
        before, after = total[k] - total[first], total[last] - total[k]
        gain = whole - _misfit(before, k - first) - _misfit(after, last - k)
        if gain > best:
            split, best = k, gain
    return split, best


@numba.njit(cache=True)
def _scaled_brownian_evidence(squares: np.ndarray, shape: float) -> float:
    """The evidence for scaled Brownian motion at the start, at its best α."""
    log_time = np.log(np.arange(len(squares)) + 0.5)
    best, alpha, trials = -np.inf, 1.0, np.array(EXPONENTS)
    for change in (0.08, 0.04, 0.02, 0.01, 0.0):
        for trial in trials:
            evidence = _evidence_at(trial, squares, log_time, shape)
            if evidence > best:
                best, alpha = evidence, trial
        trials = np.array([alpha - change, alpha + change])
    return best


@numba.njit(cache=True, fastmath=True)
def _evidence_at(alpha: float, squares: np.ndarray, log_time: np.ndarray, shape: float) -> float:
    """The evidence that the step variance goes as t^(α - 1) up to some step, and then is constant.

    The two parts have the same mean squared step or, at the cost of a term, one each. Motion that
    never turns constant needs no term for the change.
    """
    count, total, best = len(squares), squares.sum(), -1e300
    before = scaled = variances = logs = 0.0
    for k in range(1, count + 1):
        log_variance = (alpha - 1) * log_time[k - 1]
        variance = np.exp(log_variance)
        before, scaled = before + squares[k - 1], scaled + squares[k - 1] / variance
        variances, logs = variances + variance, logs + log_variance
        if k >= SHORTEST and k % 4 == 0:
            level, after = variances / k, max(total - before, 1e-9)
            tied = _misfit(scaled * level + after, count) + logs - k * np.log(level)
            free = _misfit(scaled, k) + logs + _misfit(after, count - k)
            best = max(best, -shape * tied, -shape * free - EXTRA_TERM)
    throughout = -shape * (_misfit(scaled, count) + logs) + EXTRA_TERM / 2
    return max(best, throughout) + shape * _misfit(total, count)


@numba.njit(cache=True, nogil=True)
def correlation_evidence(steps: np.ndarray, marked: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each track between `offsets`, the evidence that its marked stretches are no random walk.

    It adds up the correlation of successive displacements over 1, 2, 4, ... steps.
    """
    evidence = np.zeros(len(offsets) - 1)
    for track in range(len(evidence)):
        first = offsets[track]
        for last in range(first, offsets[track + 1] + 1):
            if last == offsets[track + 1] or not marked[last]:
                if last > first:
                    evidence[track] += _stretch_evidence(steps[first:last])
                first = last + 1
    return evidence


@numba.njit(cache=True, fastmath=True)
def _stretch_evidence(moves: np.ndarray) -> float:
    count, lag, evidence = len(moves), 1, 0.0
    while 4 * lag <= count and lag <= LONGEST_LAG:
        early, late = moves[:-lag], moves[lag:]
        power = np.sum(early**2 + late**2) / 2
        correlation = min(abs(np.sum(early * late)) / power, 0.99) if power else 0.99
        evidence -= late.size / lag * np.log1p(-(correlation**2)) / 2 + 0.4  # chance gives 0.4
        moves, lag = early + late, 2 * lag
    return evidence
