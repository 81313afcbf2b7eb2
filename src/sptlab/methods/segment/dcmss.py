"""Divide-and-conquer moment scaling spectrum (DC-MSS), after Vega et al."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from scipy.spatial.distance import pdist
from scipy.stats import ks_2samp

from sptlab.options import Options
from sptlab.simulate.steps import MODES, mode_steps
from sptlab.stats.segments import NO_STATE
from sptlab.tracks import Tracks

ORDERS = np.arange(7)
LENGTHS = (20, 30, 50, 100, 200, 500)  # at which thresholds are simulated


def scaling_slope(paths: np.ndarray) -> np.ndarray:
    """The slope of the moment scaling spectrum: (..., points, dims) to (...). Diffusion has 0.5."""
    lags = np.arange(1, min(30, paths.shape[-2] // 4) + 1)
    distances = (np.linalg.norm(paths[..., n:, :] - paths[..., :-n, :], axis=-1) for n in lags)
    moments = np.stack([np.mean(d[..., None] ** ORDERS, axis=-2) for d in distances], axis=-1)
    return _slope(ORDERS, _slope(np.log(lags), np.log(moments.clip(1e-300))))


def _slope(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return y @ (x - x.mean()) / np.sum((x - x.mean()) ** 2)


class DcMss(Options):
    """Labels are indices into MODES. A stretch between gaps that is too short gets none."""

    window: PositiveInt
    smoothing: PositiveFloat
    percentile: float = Field(ge=0, le=100)
    significance: float = Field(ge=0, le=1)
    shortest: int = Field(ge=8)
    confinement: PositiveFloat  # CE of the confined motion that thresholds are simulated from
    simulated: PositiveInt
    immobile: bool  # if not, it counts as confined

    def __call__(self, tracks: Tracks) -> dict[str, np.ndarray]:
        labels = np.full(len(tracks.frames), NO_STATE)
        for first, end in pairwise([*np.flatnonzero(tracks.run_length == 0), len(labels)]):
            if end - first >= max(self.shortest, self.window + 2):
                labels[first:end] = self._label(tracks.positions[first:end])
        return {"state": labels}

    def thresholds(self, length: int, dims: int) -> np.ndarray:
        """The slopes between the modes.

        The first two make the fewest errors. Free motion passes the last at the `significance`.
        """
        if dims not in self._tables:
            self._tables[dims] = np.array([self._simulate(n, dims) for n in LENGTHS])
        return np.array(
            [np.interp(np.log(length), np.log(LENGTHS), each) for each in self._tables[dims].T]
        )

    @cached_property
    def _tables(self) -> dict[int, np.ndarray]:
        return {}

    def _simulate(self, length: int, dims: int) -> list[float]:
        rng, slopes = np.random.default_rng(length), []
        for mode in MODES[:3]:
            shape = mode, length, dims, self.confinement, 0.0
            paths = np.cumsum([mode_steps(*shape, rng) for _ in range(self.simulated)], axis=1)
            paths += (mode == "immobile") * rng.normal(size=paths.shape)
            slopes.append(np.sort(scaling_slope(paths)))
        grid = np.linspace(0, 1, 501)
        below = [np.searchsorted(each, grid) for each in slopes]
        balanced = [np.median(grid[a - b == np.max(a - b)]) for a, b in pairwise(below)]
        return [*balanced, np.quantile(slopes[-1], 1 - self.significance)]

    def _label(self, path: np.ndarray) -> np.ndarray:
        edges = [0, *self._boundaries(path), len(path)]
        while (lengths := np.diff(edges)).min() < self.shortest:  # join the shorter neighbour
            short, beside = lengths.argmin(), np.pad(lengths, 1, constant_values=len(path))
            del edges[short + (beside[short] > beside[short + 2])]
        while True:
            modes = [self._classify(path[first:end]) for first, end in pairwise(edges)]
            alike = np.flatnonzero(np.diff(modes) == 0)
            if not len(alike):
                return np.repeat(modes, np.diff(edges))
            edges = np.delete(edges, alike + 1).tolist()

    def _boundaries(self, path: np.ndarray) -> list[int]:
        windows = sliding_window_view(path, self.window, axis=0)
        distances = np.linalg.norm(windows[..., None] - windows[..., None, :], axis=1)
        extent = gaussian_filter1d(distances.max(axis=(1, 2)), self.smoothing)
        change = np.abs(np.diff(extent)) / extent[:-1].clip(1e-300)
        peaks = find_peaks(change, np.percentile(change, self.percentile))[0] + self.window // 2 + 1
        edges = [0, *peaks, len(path)]
        # A side is cut to the longest simulated length, as its pairs grow with its square.
        return [
            at
            for before, at, after in zip(edges, edges[1:], edges[2:], strict=False)
            if ks_2samp(
                pdist(path[before:at][-LENGTHS[-1] :]),
                pdist(path[at:after][: LENGTHS[-1]]),
                method="asymp" if min(at - before, after - at) > 2 else "exact",
            ).pvalue
            <= self.significance
        ]

    def _classify(self, path: np.ndarray) -> int:
        mode = int(np.sum(scaling_slope(path) > self.thresholds(*path.shape)))
        return mode if self.immobile else max(mode, 1)
