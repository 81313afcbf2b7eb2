"""Indirect inference: the parameters at which simulated summaries have the observed mean.

The mean of many summaries is close to normal. Its expectation and covariance come from a
quadratic regression on simulations near the answer, so a bias of the summaries cancels.
See Gourieroux, Monfort and Renault, "Indirect inference" (1993).
"""

from collections.abc import Callable

import numpy as np

WALKERS = 400
SEARCHES = 3  # rounds that bring the simulations near the answer
REACH = 4.0  # standard deviations of the simulated parameters within which a regression holds
CLIP = 3.0  # standard deviations from the median, beyond which one summary counts no more

Function = Callable[[np.ndarray], np.ndarray]


class Emulator:
    """The mean and the covariance of one summary, as a function of the parameters."""

    def __init__(self, parameters: np.ndarray, summaries: np.ndarray) -> None:
        self.centre = parameters.mean(axis=0)
        self.whiten = np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov(parameters.T)))).T
        self.pairs = np.triu_indices(parameters.shape[1] + 1)
        terms = self._terms(parameters)[0]
        inverse = np.linalg.inv(terms.T @ terms)
        self.slopes = inverse @ terms.T @ summaries
        residuals = self.residuals = summaries - terms @ self.slopes
        self.covariance = residuals.T @ residuals / (len(terms) - terms.shape[1])
        # Summaries that nearly repeat each other must not turn a small misfit into certainty.
        self.covariance += 0.002 * np.diag(np.diag(self.covariance))
        self.own_error = inverse[0, 0]  # of the fitted mean at the centre, in units of covariance

    def _terms(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        white = (parameters - self.centre) @ self.whiten
        linear = np.c_[np.ones(len(white)), white]
        return linear[:, self.pairs[0]] * linear[:, self.pairs[1]], np.abs(white).max(axis=1)

    def robust_mean(self, observed: np.ndarray) -> np.ndarray:
        """The clipped mean, less what clipping does to the mean of simulated summaries."""
        limit = CLIP * np.sqrt(np.diag(self.covariance))

        def clipped(rows: np.ndarray) -> np.ndarray:
            median = np.median(rows, axis=0)
            return rows.clip(median - limit, median + limit).mean(axis=0)

        return clipped(observed) - (clipped(self.residuals) if len(observed) > 2 else 0)

    def misfit(self, observed: np.ndarray, covariance: np.ndarray, allowed: Function) -> Function:
        """χ² of each row of parameters; infinite outside the prior or far from the simulations."""
        mean, precision = self.robust_mean(observed), np.linalg.inv(covariance)

        def chi_square(parameters: np.ndarray) -> np.ndarray:
            terms, distance = self._terms(parameters)
            miss = terms @ self.slopes - mean
            valid = (distance < REACH) & allowed(parameters)
            return np.where(valid, np.vecdot(miss @ precision, miss), np.inf)

        return chi_square


def _sample(
    misfit: Function, walkers: np.ndarray, count: float, steps: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws from exp(-count · misfit / 2), by differential evolution that cools towards it."""
    size, dims = walkers.shape
    current, kept = misfit(walkers), []
    for step in range(steps):
        weight = min(count, 1) * max(count, 1) ** min(2.5 * step / steps, 1)
        first, second = rng.integers(size, size=(2, size))
        length = 10 ** rng.uniform(-1, 0.3, (size, 1)) / np.sqrt(dims)
        trial = walkers + length * (walkers[first] - walkers[second])
        proposed = misfit(trial)
        accept = weight * proposed < weight * current + 2 * rng.exponential(size=size)
        walkers = np.where(accept[:, None], trial, walkers)
        current = np.where(accept, proposed, current)
        kept.append(walkers)
    return rng.permutation(np.concatenate(kept[-steps // 4 :]))


def posterior(
    observed: np.ndarray,
    count: float,
    slack: np.ndarray,
    simulate: Function,
    allowed: Function,
    start: np.ndarray,
    simulations: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the parameters under a flat prior, and each summary's excess variance.

    `observed` is (rows, summaries), as good as `count` independent rows; `slack` is an error of
    each summary's mean that no count removes. `simulate` gives a row for each row of parameters,
    and `allowed` says which lie in the prior. `start` is a cloud of parameters around a first
    guess. Rows that scatter more than simulated ones widen the result.
    """
    design = start
    for _ in range(SEARCHES):
        emulator = Emulator(design[:WALKERS], simulate(design[:WALKERS]))
        misfit = emulator.misfit(observed, emulator.covariance + np.diag(slack**2), allowed)
        design = _sample(misfit, design[:WALKERS], min(count / 2, 1), 80, rng)

    emulator = Emulator(design[:simulations], simulate(design[:simulations]))
    variance = np.diag(emulator.covariance)
    dof = max(len(observed) - 1, 1)
    excess = observed.var(axis=0) * len(observed) / dof / variance
    wider = np.sqrt((excess / (1 + 2 * np.sqrt(2 / dof))).clip(1))  # beyond what chance gives
    count = 1 / (1 / count + emulator.own_error)
    covariance = emulator.covariance * np.outer(wider, wider) + np.diag(count * slack**2)
    design = _sample(
        emulator.misfit(observed, covariance, allowed), design[:WALKERS], count, 240, rng
    )
    return design, excess
