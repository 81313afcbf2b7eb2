"""Scores, as fractions or in the unit of the quantity."""

import numpy as np

from sptlab.stats.segments import NO_STATE


def mae(estimate: np.ndarray, truth: np.ndarray) -> float:
    """The mean absolute error."""
    return float(np.mean(np.abs(estimate - truth)))


def rmse(estimate: np.ndarray, truth: np.ndarray) -> float:
    """The root mean square error."""
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))


def coverage(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> float:
    """The share of the intervals that hold the true value."""
    return float(np.mean((low <= truth) & (truth <= high)))


def confusions(
    labels: np.ndarray, predicted: np.ndarray, folds: np.ndarray, count: int
) -> np.ndarray:
    """Confusion matrices: counts of tracks by fold, true class and predicted class."""
    cells = (folds * count + labels) * count + predicted
    return np.bincount(cells, minlength=(folds.max() + 1) * count**2).reshape(-1, count, count)


def macro_f1(confusion: np.ndarray) -> float:
    """The mean F1 score of a confusion matrix, over the classes that have tracks."""
    true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    return float(np.mean(2 * np.diag(confusion)[true > 0] / (true + predicted)[true > 0]))


def matched(true: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Each state as the class that it stands for at the best macro F1; a spare one, NO_STATE."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    classes, (names, index) = np.unique(true), np.unique(states, return_inverse=True)
    table = contingency_matrix(true, states)
    f1 = 2 * table / (table.sum(axis=0) + table.sum(axis=1, keepdims=True))
    real = np.flatnonzero(names != NO_STATE)
    rows, columns = linear_sum_assignment(f1[:, real], maximize=True)
    meaning = np.full(len(names), NO_STATE)
    meaning[real[columns]] = classes[rows]
    return meaning[index]


def autocorrelation_errors(estimate: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """RMSE between autocorrelations, (tracks, lags): at lag 0, and over the long lags.

    Lag 0 holds the noise that is left. The long lags start at twice the lag where the true curve
    has halved, and each curve's mean over them is removed.
    """
    halved = np.argmax(truth <= truth[:, :1] / 2, axis=1)
    long = np.arange(truth.shape[1]) >= np.minimum(2 * halved, truth.shape[1] - 1)[:, None]
    difference = estimate - truth
    centred = difference - difference.mean(axis=1, where=long, keepdims=True)
    return rmse(estimate[:, 0], truth[:, 0]), float(np.sqrt(np.mean(centred**2, where=long)))
