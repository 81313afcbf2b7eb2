"""Clustering of unlabelled tracks by a Gaussian mixture of their features."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from sptlab.errors import SptlabError

MOST = 6
SAMPLE = 2000  # tracks that the mixtures are fitted to
FEWEST = 10  # tracks in a cluster that was not asked for
FLOOR = 1e-3  # of a cluster's variance
RARE = 0.02  # nor is it a smaller share of them


def cluster(own: pd.DataFrame, count: int | None, seed: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Each track's cluster, slowest first, and the evidence for their number.

    Clusters are Gaussians. Their number minimises the ICL, which is the BIC
    with a charge for overlap, so that a skewed cloud is not taken for several.
    """
    rng = np.random.default_rng(seed)
    values = _traits(own, rng)
    some = values[rng.permutation(len(values))[:SAMPLE]]
    distinct = len(np.unique(some, axis=0))
    if distinct < (count or 1):
        raise SptlabError(f"clusters={count} is more than the {distinct} different usable tracks.")
    labels, rows, best = np.zeros(len(values), np.int64), [], np.inf
    for k in [count] if count else range(1, min(MOST, distinct // FEWEST) + 1):
        if len(some) < 2:
            break
        mixture = _mixture(some, k, seed)
        icl = _icl(mixture, some)
        rows.append((k, icl, mixture.weights_.min()))
        if icl < best and (count or mixture.weights_.min() >= max(FEWEST / len(some), RARE)):
            labels, best = np.unique(mixture.predict(values), return_inverse=True)[1], icl
    speed = own["meanSL"].groupby(labels).median().to_numpy()
    evidence = pd.DataFrame(rows, columns=["clusters", "icl", "smallest_share"])
    return np.argsort(np.argsort(speed))[labels], evidence


def _traits(own: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """A feature for each trait, in a form that is near normal for one kind of motion, standardised
    and without what track length explains."""
    speed, evenness = np.log(own["meanSL"]), np.log(own["variability"] + 0.1)
    # In 1D a turn is all or nothing, and the few possible means would pass for clusters.
    turning = own["persistence"] + rng.normal(size=len(own)) / own["N"]
    values = np.column_stack([speed, evenness, own["alpha"], turning, 1 / own["dimension"]])
    trend = np.vander(np.log(own["N"] / own["N"].median()), 3 if len(own) > 2 * FEWEST else 1)
    # Speed is left as it is: fast particles do make short tracks, but length does not bias it.
    values[:, 1:] -= trend @ np.linalg.lstsq(trend, values[:, 1:])[0]
    values -= values.mean(axis=0)
    spread = trend @ np.linalg.lstsq(trend, np.abs(values))[0]  # short tracks scatter more
    values /= spread.clip(np.abs(values).mean(axis=0) / 5 + 1e-6)
    return (values - values.mean(axis=0)) / values.std(axis=0).clip(1e-3)


def _mixture(values: np.ndarray, count: int, seed: int) -> GaussianMixture:
    """With one covariance, from k-means on all the traits and on each alone; then, from the best
    of those, with a covariance for each cluster if that is better still."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        parts = [values, *np.hsplit(values, values.shape[1])] if count > 1 else [values]
        starts = [KMeans(count, random_state=seed).fit_predict(part) for part in parts]
        fits = [_fit(values, start, "tied") for start in starts if len(set(start)) == count]
        tied = min(fits, key=lambda fit: _icl(fit, values))
        if np.bincount(tied.predict(values), minlength=count).min() < 3 * FEWEST:
            return tied
        return min(tied, _fit(values, tied.predict(values), "full"), key=lambda f: _icl(f, values))


def _fit(values: np.ndarray, start: np.ndarray, covariance: str) -> GaussianMixture:
    means = pd.DataFrame(values).groupby(start).mean().to_numpy()
    precision = np.linalg.inv(np.cov((values - means[start]).T) + FLOOR * np.eye(values.shape[1]))
    return GaussianMixture(
        len(means),
        covariance_type=covariance,
        reg_covar=FLOOR,
        init_params="random",
        weights_init=np.bincount(start) / len(start),
        means_init=means,
        precisions_init=precision if covariance == "tied" else [precision] * len(means),
        random_state=0,
    ).fit(values)


def _icl(mixture: GaussianMixture, values: np.ndarray) -> float:
    return mixture.bic(values) + 2 * entr(mixture.predict_proba(values)).sum()
