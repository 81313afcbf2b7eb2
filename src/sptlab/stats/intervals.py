"""The columns of an estimate with its 90% interval, and quantiles of a binned distribution."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

LEVELS = {"": 0.5, "_q05": 0.05, "_q95": 0.95}  # column suffix -> quantile


def interval_names(name: str) -> tuple[str, ...]:
    """The columns of an estimate and its 90% interval, such as D, D_q05 and D_q95."""
    return tuple(name + suffix for suffix in LEVELS)


def interval_columns(name: str, value: Any, low: Any, high: Any) -> dict[str, Any]:
    """An estimate and the ends of its 90% interval, under their column names."""
    return dict(zip(interval_names(name), (value, low, high), strict=True))


def quantiles(name: str, probability: np.ndarray, edges: np.ndarray) -> dict[str, np.ndarray]:
    """The median and the 90% interval of each row of `probability`, (rows, bins).

    Inner bins are interpolated as a normal distribution would fill them. Filling them evenly
    would widen any interval that is only a few bins across.
    """
    cumulative = np.cumsum(probability, axis=1, dtype=np.float64)
    cumulative /= cumulative[:, -1:]
    rows = np.arange(len(cumulative))
    result = {}
    for suffix, level in LEVELS.items():
        index = (cumulative < level).sum(axis=1)
        below = np.where(index > 0, cumulative[rows, index - 1], 0)
        above = cumulative[rows, index]
        low, high = ndtri(np.clip([below, above], ndtr(-6), ndtr(6)))
        outer = (index == 0) | (index == len(edges) - 2)
        share = np.where(
            outer, (level - below) / (above - below), (ndtri(level) - low) / (high - low)
        )
        result[name + suffix] = edges[index] + share * np.diff(edges)[index]
    return result
