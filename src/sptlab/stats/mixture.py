"""The distribution of a parameter over tracks, learnt from their likelihoods (empirical Bayes).

This is expectation maximisation on a grid, in which each track's prior comes from the posteriors
of the other tracks alone. A few tracks therefore cannot overfit, and one track keeps the prior.
"""

from collections.abc import Iterator

import numba
import numpy as np

FLOOR = 1e-11  # of a likelihood against its row's sum; it keeps slow denormal numbers out


def learn_mixture(likelihood: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Each row's posterior over the columns.

    `likelihood` is (rows, columns), and `prior`, (columns,), counts as much as one row.
    """
    return next(learn_in_strata(likelihood, prior, [1], rounds=40))[0]


def learn_in_strata(
    likelihood: np.ndarray, prior: np.ndarray, choices: list[int], rounds: int
) -> Iterator[tuple[np.ndarray, float]]:
    """The posteriors and the log evidence of all rows, for each of the `choices` of strata.

    A choice is a number of equal runs of rows, each of which learns a distribution of its own.
    """
    likelihood, top = _relative(likelihood.astype(np.float32, copy=False))
    logs, level = np.log(likelihood), np.log(top).sum(dtype=np.float64)
    for strata in choices:
        bounds = np.arange(strata + 1) * len(top) // strata
        arrays = _leave_one_out(likelihood, logs, prior.astype(np.float32), bounds, rounds)
        yield arrays[0], level + np.log(arrays[1]).sum(dtype=np.float64)


@numba.njit(fastmath=True, cache=True)
def _relative(likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row over its sum, and those sums."""
    result, sums = np.empty_like(likelihood), np.empty(len(likelihood), np.float32)
    for row in range(len(likelihood)):
        sums[row] = max(likelihood[row].sum(), np.float32(1e-37))
        inverse = np.float32(1) / sums[row]
        for k in range(likelihood.shape[1]):
            result[row, k] = max(likelihood[row, k] * inverse, np.float32(FLOOR))
    return result, sums


@numba.njit(fastmath=True, cache=True, error_model="numpy")
def _leave_one_out(
    likelihood: np.ndarray, logs: np.ndarray, prior: np.ndarray, bounds: np.ndarray, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    columns, zero = likelihood.shape[1], np.float32(0)
    posterior, evidence = np.zeros_like(likelihood), np.empty(len(likelihood), np.float32)
    for first, last in zip(bounds[:-1], bounds[1:]):  # noqa: B905, RUF007  (Numba has neither)
        rows, counts = last - first, np.zeros(columns, np.float32)
        # The method widens a distribution quickly and narrows it slowly, so it starts narrow.
        for row in range(first, last):
            for k in range(columns):
                counts[k] += logs[row, k]
        narrow = np.exp(np.maximum(min(300 / rows, 1) * (counts - counts.max()), -25))
        counts = (rows * (0.9 * narrow / narrow.sum() + 0.1 * prior)).astype(np.float32)
        for _ in range(rounds):
            fresh = np.zeros(columns, np.float32)
            for row in range(first, last):
                own, given, total = posterior[row], likelihood[row], zero
                for k in range(columns):
                    own[k] = given[k] * (prior[k] + max(counts[k] - own[k], zero))
                    total += own[k]
                evidence[row], inverse = total / rows, np.float32(1) / total
                for k in range(columns):
                    own[k] *= inverse
                    fresh[k] += own[k]
            counts = fresh
    return posterior, evidence
