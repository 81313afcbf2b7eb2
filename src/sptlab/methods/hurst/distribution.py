"""Summaries of the sliding windows' H and anisotropy: densities, modes and moments.

Both quantities lie between 0 and 1. The windows overlap, so they are worth fewer samples than
their number.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

MOMENTS = ("mean", "variance", "skewness", "kurtosis")
CENTRES = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Density:
    """A kernel density estimate at CENTRES, mirrored at 0 and 1, with its modes."""

    values: np.ndarray
    modes: list[float]  # the highest first
    samples: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, independent: float) -> Self:
        """The density of samples that are worth so many `independent` ones.

        The bandwidth is Silverman's. A peak is a mode if it stands clear of the sampling noise.
        """
        counts = np.histogram(samples, len(CENTRES), (0, 1), density=True)[0]
        width = max(1.06 * samples.std() * max(independent, 1) ** -0.2, 0.02)
        values = gaussian_filter1d(counts, width * len(CENTRES), mode="reflect")
        peaks, prominence = prominent(values)
        error = np.sqrt(values[peaks] / (2 * np.sqrt(np.pi) * width * max(independent, 1)))
        real = prominence > np.maximum(2.5 * error, 0.05 * values.max())
        peaks = peaks[real | (values[peaks] == values.max())]
        return cls(values, CENTRES[peaks[np.argsort(-values[peaks])]].tolist(), samples)


def prominent(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The peaks of a curve that is 0 beyond its ends, and how far each rises above its saddle.

    SciPy has this, in a module that takes longer to import than a small file takes to analyse.
    """
    curve = np.pad(values, 1)
    peaks = np.flatnonzero((values > curve[:-2]) & (values >= curve[2:]))

    def lowest(side: np.ndarray) -> float:
        return side[np.maximum.accumulate(side) == side[0]].min()

    saddles = [max(lowest(curve[peak + 1 :: -1]), lowest(curve[peak + 1 :])) for peak in peaks]
    return peaks, values[peaks] - saddles


def moments(samples: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """The mean, variance, skewness and kurtosis of each group of samples, (groups, 4)."""
    with np.errstate(invalid="ignore", divide="ignore"):
        count = np.bincount(group, minlength=groups)
        mean = np.bincount(group, samples, groups) / count
        offset = samples - mean[group]
        square = offset * offset
        second, third, fourth = (
            np.bincount(group, power, groups) / count
            for power in (square, square * offset, square * square)
        )
        return np.stack([mean, second, third / second**1.5, fourth / second**2], axis=1)


@dataclass(frozen=True)
class MomentCurves:
    """MOMENTS as smooth functions of the simulated H, to read H off a measured distribution."""

    values: np.ndarray  # (CENTRES, 4)
    scatter: np.ndarray  # (4,) how much each varies between equal samples

    @classmethod
    def of(cls, hurst: np.ndarray, samples: np.ndarray) -> Self:
        """Fit the curves to values of simulated windows whose H is spread evenly over 0 to 1."""
        groups = 100
        group = np.minimum((hurst * groups).astype(int), groups - 1)
        at, each = (np.arange(groups) + 0.5) / groups, moments(samples, group, groups)
        fits = [np.polynomial.Polynomial.fit(at, column, 6) for column in each.T]
        residual = each - np.stack([fit(at) for fit in fits], axis=1)
        return cls(np.stack([fit(CENTRES) for fit in fits], axis=1), np.abs(residual).mean(axis=0))

    def match(self, measured: np.ndarray) -> np.ndarray:
        """For each row of moments, the H that fits all four best, each by its precision."""
        curve, rows = self.values / self.scatter, measured / self.scatter
        return CENTRES[np.argmin(np.sum(curve**2, axis=1) - 2 * rows @ curve.T, axis=1)]

    def match_each(self, measured: np.ndarray) -> np.ndarray:
        """The H of each moment alone. Where a curve turns, take the side of the joint match."""
        joint = self.match(measured[None])
        miss = np.abs(self.values - measured) / np.ptp(self.values, axis=0)
        return CENTRES[np.argmin(miss + 0.1 * np.abs(CENTRES - joint)[:, None], axis=0)]
