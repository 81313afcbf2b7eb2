"""Weighted means over tracks or files, with their 90% intervals."""

from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import chdtrc, ndtri, stdtrit

Z = ndtri(0.95)
MANY = 8  # tracks whose scatter gives a better error than the Gaussian model does


@dataclass(frozen=True)
class Pooled:
    value: float = np.nan
    margin: float = np.nan  # half the 90% interval
    weight: float = 0  # the pairs that it rests on

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - self.margin, self.value + self.margin

    def times(self, factor: float) -> "Pooled":
        return Pooled(self.value * factor, self.margin * factor, self.weight)


def _known(parts: list[Pooled]) -> np.ndarray:
    """Rows of values, margins and weights."""
    return np.reshape([astuple(part) for part in parts if part.weight], (-1, 3)).T


def disagree(parts: list[Pooled]) -> bool:
    """Whether they differ by more than their margins explain: Cochran's test at 1%."""
    value, margin, _ = _known(parts)
    if len(value) < 2 or not (margin > 0).all():
        return False
    squares = np.sum((Z * (value - np.average(value, weights=margin**-2)) / margin) ** 2)
    return bool(chdtrc(len(value) - 1, squares) < 0.01)


def combine(parts: list[Pooled]) -> Pooled:
    """The weighted mean over files. If they disagree, the margin is that of their scatter."""
    value, margin, weight = _known(parts)
    if not len(value):
        return Pooled()
    share = weight / weight.sum()
    mean, within = share @ value, float(np.linalg.norm(share * margin))
    between = _scatter(value - mean, share, len(value)) if disagree(parts) else 0
    return Pooled(mean, max(within, between), weight.sum())


def margin_of(deviation: np.ndarray, weight: np.ndarray, modelled_error: float) -> float:
    """For a weighted mean over tracks, from how far each deviates from it."""
    share = weight / weight.sum()
    count = 1 / np.sum(share**2)
    return Z * modelled_error if count < MANY else _scatter(deviation, share, count)


def _scatter(deviation: np.ndarray, share: np.ndarray, count: float) -> float:
    return stdtrit(count - 1, 0.95) * np.sqrt(np.sum((share * deviation) ** 2 / (1 - share)))


def mean_of(values: np.ndarray, errors: np.ndarray, weight: np.ndarray) -> Pooled:
    """The tracks' own `errors` count only where there are too few tracks to show their scatter."""
    if not weight.sum():
        return Pooled()
    value = np.average(values, weights=weight)
    modelled = np.linalg.norm(weight * errors) / weight.sum()
    return Pooled(value, margin_of(values - value, weight, modelled), weight.sum())
