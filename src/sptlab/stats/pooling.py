"""Weighted means over tracks or files, with their 90% intervals."""

from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.special import chdtrc, ndtri, stdtrit

Z = ndtri(0.95)
MANY = 8  # tracks whose scatter gives a better error than the Gaussian model does


@dataclass(frozen=True)
class Pooled:
    """A mean with its 90% interval. The default is that of no data."""

    value: float = np.nan
    margin: float = np.nan  # half the 90% interval that chance alone gives
    weight: float = 0  # the pairs that it rests on
    below: float = 0  # how much further the interval reaches, for a bias that may be there
    above: float = 0

    @property
    def interval(self) -> tuple[float, float]:
        """The ends of the 90% interval."""
        return self.value - self.margin - self.below, self.value + self.margin + self.above

    def times(self, factor: float) -> "Pooled":
        """The same in another unit."""
        ends = self.below * factor, self.above * factor
        return Pooled(self.value * factor, self.margin * factor, self.weight, *ends)

    def reaching(self, *values: float) -> "Pooled":
        """The same, with an interval that also holds those of `values` that are not NaN."""
        below = np.nanmax([self.below, *(self.value - self.margin - v for v in values)])
        above = np.nanmax([self.above, *(v - self.value - self.margin for v in values)])
        return replace(self, below=below, above=above)


def _known(parts: list[Pooled]) -> np.ndarray:
    """A row for each field of the parts that are not empty."""
    return np.reshape([astuple(part) for part in parts if part.weight], (-1, 5)).T


def disagree(parts: list[Pooled]) -> bool:
    """Whether they differ by more than their margins explain: Cochran's test at 1%."""
    value, margin, *_ = _known(parts)
    if len(value) < 2 or not (margin > 0).all():
        return False
    squares = np.sum((Z * (value - np.average(value, weights=margin**-2)) / margin) ** 2)
    return bool(chdtrc(len(value) - 1, squares) < 0.01)


def combine(parts: list[Pooled], differ: bool = False) -> Pooled:
    """The weighted mean over files. If they `differ` or disagree, their scatter sets the margin."""
    value, margin, weight, below, above = _known(parts)
    if not len(value):
        return Pooled()
    share = weight / weight.sum()
    mean, within = share @ value, float(np.linalg.norm(share * margin))
    between = (
        _scatter(value - mean, share, len(value))
        if len(value) > 1 and (differ or disagree(parts))
        else 0
    )
    return Pooled(mean, max(within, between), weight.sum(), share @ below, share @ above)


def margin_of(deviation: np.ndarray, weight: np.ndarray, modelled_error: float) -> float:
    """Half the 90% interval of a weighted mean over tracks, from each one's deviation from it."""
    share = weight / weight.sum()
    count = 1 / np.sum(share**2)
    return Z * modelled_error if count < MANY else _scatter(deviation, share, count)


def _scatter(deviation: np.ndarray, share: np.ndarray, count: float) -> float:
    return stdtrit(count - 1, 0.95) * np.sqrt(np.sum((share * deviation) ** 2 / (1 - share)))


def mean_of(values: np.ndarray, errors: np.ndarray, weight: np.ndarray) -> Pooled:
    """The weighted mean over tracks. Their own `errors` count only if the tracks are few."""
    if not weight.sum():
        return Pooled()
    value = np.average(values, weights=weight)
    modelled = np.linalg.norm(weight * errors) / weight.sum()
    return Pooled(value, margin_of(values - value, weight, modelled), weight.sum())
