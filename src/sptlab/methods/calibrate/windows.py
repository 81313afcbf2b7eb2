"""The gap-free windows that a network reads, and what a track's first lags show of its noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

GRAIN = 200  # every window is a multiple of this many samples


def gap_free(frames: np.ndarray) -> bool:
    """Whether no frame is missing."""
    return frames[-1] - frames[0] == len(frames) - 1


def step_correlation(paths: np.ndarray) -> np.ndarray:
    """The correlation of neighbouring steps in each of the paths, (windows, samples, dims)."""
    steps, dims = np.diff(paths, axis=1).reshape(len(paths), -1), paths.shape[2]
    return np.vecdot(steps[:, dims:], steps[:, :-dims]) / np.vecdot(steps, steps)


def noise_limit(positions: np.ndarray, frames: np.ndarray) -> float:
    """The most localisation error that single-frame steps leave room for.

    Blur correlates neighbouring steps by 1/4 at most, and noise adds 6σ² to c(0) - 4 c(1).
    """
    steps, single = np.diff(positions, axis=0), np.diff(frames) == 1
    pairs = single[1:] & single[:-1]
    if not pairs.any():
        return np.inf
    size, product = np.mean(steps[single] ** 2), np.mean((steps[1:] * steps[:-1])[pairs])
    chance = 12 / np.sqrt(pairs.sum())  # three standard errors
    return float(np.sqrt((max(size - 4 * product, 0) + chance * size) / 6))


def covariances(positions: np.ndarray, frames: np.ndarray, lags: set[int]) -> dict[int, float]:
    """The autocovariance per axis at lag 0 and at `lags`, from the MSD, which is the steadier."""
    result = {0: float(positions.var(axis=0).mean())}
    for lag in lags:
        if gap_free(frames):
            steps = (positions[lag:] - positions[:-lag]).ravel()
        else:
            later = np.searchsorted(frames, frames + lag).clip(max=len(frames) - 1)
            steps = (positions[later] - positions)[frames[later] == frames + lag].ravel()
        result[lag] = float(result[0] - steps @ steps / (2 * len(steps) or np.nan))
    return result


def evident_noise(c: dict[int, float], samples: int) -> float:
    """The localisation error that is surely there: variance that the decay does not explain."""
    clear = c[2] > 5 * c[0] / np.sqrt(samples)
    return float(np.sqrt(max(c[0] - c[1] ** 2 / c[2], 0))) if clear else 0.0


@dataclass(frozen=True)
class Windows:
    """Every `stride`th frame of one track, in windows of `length` samples."""

    positions: np.ndarray  # (samples, dims), µm
    frames: np.ndarray
    stride: int
    length: int
    longest: int  # the length that a track without gaps would get
    stretches: np.ndarray  # (stretches, 2): the first sample and count of each that holds a window

    @classmethod
    def cut(
        cls, positions: np.ndarray, frames: np.ndarray, stride: int, fewest: int, most: int
    ) -> Self | None:
        """Cut a track into the longest windows that lose at most a tenth of what is usable."""
        kept = np.s_[::stride] if gap_free(frames) else (frames - frames[0]) % stride == 0
        positions, frames = positions[kept], frames[kept]
        first = np.flatnonzero(np.append(True, np.diff(frames) != stride))
        counts = np.diff(first, append=len(frames))
        if not (usable := counts[counts >= fewest].sum()):
            return None
        lengths = range(most, fewest - 1, -GRAIN)
        length = next(n for n in lengths if counts[counts >= n].sum() >= 0.9 * usable)
        stretches = np.c_[first, counts][counts >= length]
        return cls(positions, frames, stride, length, most, stretches)

    @property
    def used(self) -> int:
        """The number of samples that lie in some window."""
        return int(self.stretches[:, 1].sum())

    @cached_property
    def starts(self) -> np.ndarray:
        """As few windows as cover the stretches, overlapping evenly where they must."""
        each = [
            np.linspace(first, first + count - self.length, -(-count // self.length))
            for first, count in self.stretches
        ]
        return np.concatenate(each).round().astype(int)

    @cached_property
    def count(self) -> float:
        """The number of separate windows whose mean would be as precise as that of these."""
        edges = np.append(self.starts, self.starts + self.length)
        order = np.argsort(edges)
        depth, width = (
            np.where(order < len(self.starts), 1, -1).cumsum()[:-1],
            np.diff(edges[order]),
        )
        return float((width @ depth) ** 2 / (width @ depth**2) / self.length)

    def spread(self, count: int) -> np.ndarray:
        """The starts of so many windows, evenly spaced among all that there are."""
        first, sizes = self.stretches.T
        before = np.append(0, np.cumsum(sizes - self.length + 1))
        chosen = np.linspace(0, before[-1] - 1, min(count, before[-1])).round().astype(int)
        stretch = np.searchsorted(before, chosen, "right") - 1
        return first[stretch] + chosen - before[stretch]

    def paths(self, starts: np.ndarray) -> np.ndarray:
        """The windows that begin at `starts`, (windows, length, dims)."""
        return sliding_window_view(self.positions, self.length, axis=0).swapaxes(1, 2)[starts]

    @property
    def longest_stretch(self) -> np.ndarray:
        first, count = self.stretches[self.stretches[:, 1].argmax()]
        return self.positions[first : first + count]
