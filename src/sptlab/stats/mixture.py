"""The distribution of a parameter over tracks, learnt from their likelihoods (empirical Bayes).

This is expectation maximisation on a grid, in which each track's prior comes from the posteriors
of the other tracks alone. A few tracks therefore cannot overfit, and one track keeps the prior.
"""

from collections.abc import Iterator

import numpy as np

from sptlab.kernels import kernel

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
    likelihood, prior = likelihood.astype(np.float32, copy=False), prior.astype(np.float32)
    sums = np.maximum(likelihood @ np.ones_like(prior), 1e-37)
    likelihood = np.multiply(likelihood, 1 / sums[:, None], order="C")
    logs = np.log(likelihood.clip(FLOOR, 1, out=likelihood))
    for strata in choices:
        bounds = np.arange(strata + 1) * len(sums) // strata
        rows = np.diff(bounds)[:, None].astype(np.float32)
        # The method widens a distribution quickly and narrows it slowly, so it starts narrow.
        joint = np.repeat(np.eye(strata, dtype=np.float32), np.diff(bounds), axis=1) @ logs
        joint = np.minimum(300 / rows, 1) * (joint - joint.max(axis=1, keepdims=True))
        narrow = np.exp(np.maximum(joint, -25))
        counts = rows * (0.9 * narrow / narrow.sum(axis=1, keepdims=True) + 0.1 * prior)
        posterior, evidence = np.zeros_like(likelihood), np.empty_like(sums)
        fresh = np.zeros_like(prior)
        _leave_one_out(likelihood, prior, bounds, rounds, counts, fresh, posterior, evidence)
        yield posterior, np.log([sums, evidence]).sum(dtype=np.float64)


@kernel(fastmath=True)
def _leave_one_out(
    likelihood: np.ndarray,
    prior: np.ndarray,
    bounds: np.ndarray,
    rounds: int,
    counts: np.ndarray,
    fresh: np.ndarray,
    posterior: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Fill in each row's posterior and evidence, starting from the `counts` of each stratum."""
    columns, zero = likelihood.shape[1], np.float32(0)
    for stratum in range(len(counts)):
        first, last, others = bounds[stratum], bounds[stratum + 1], counts[stratum]
        for _ in range(rounds):
            for row in range(np.uint64(first), np.uint64(last)):  # unsigned: no wrapping around
                total = zero
                for k in range(columns):
                    own = likelihood[row, k] * (prior[k] + max(others[k] - posterior[row, k], zero))
                    posterior[row, k] = own
                    total += own
                evidence[row], inverse = total / (last - first), np.float32(1) / total
                for k in range(columns):
                    posterior[row, k] *= inverse
                    fresh[k] += posterior[row, k]
            for k in range(columns):
                others[k], fresh[k] = fresh[k], zero
