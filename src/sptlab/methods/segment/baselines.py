"""Baselines of segmentation: k-means on fixed features, a drift HMM, DC-MSS, a moving average."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, validate_call
from safetensors.numpy import load_file, save_file
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import find_peaks
from scipy.spatial.distance import pdist
from scipy.stats import ks_2samp
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from sptlab.evaluation.base import Evaluator
from sptlab.methods.segment.estimator import SegmentEstimator, window_for
from sptlab.methods.segment.windows import Feature, align, log_msd, msd, over_windows, step_lengths
from sptlab.nn.base import Prediction
from sptlab.options import Options
from sptlab.simulate.steps import MODES, mode_steps
from sptlab.stats.hmm import Chain, Fit, baum_welch
from sptlab.stats.rolling import majority, require_windows, votes, window_starts
from sptlab.stats.segments import NO_STATE
from sptlab.tracks import AXES, Tracks
from sptlab.training.data import Data, whole, without_truth
from sptlab.training.trainer import FitContext

FILE = "baseline.safetensors"
# What the k-means baselines cluster.
FIXED: dict[str, Feature] = {
    "raw": lambda path: align(path).flatten(1),
    "velocity": step_lengths,
    "msd": msd,
    "log_msd": log_msd,
}
UNLABELLED = 2  # states of a baseline, where the data has no labels to count
CLUSTERED = 30_000  # windows; neighbours are nearly the same, so more would add only work


def _save(folder: Path, **arrays: np.ndarray) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_file(arrays, folder / FILE)


class WindowKMeans:
    """k-means on a fixed feature of rolling windows; a point takes its windows' commonest cluster.

    With a `denoiser`, it reads the tracks that this one gives back.
    """

    centres: np.ndarray
    estimates: ClassVar = {"state": "point"}

    @validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    def __init__(
        self,
        features: Literal["raw", "velocity", "msd", "log_msd"],
        window: int = Field(ge=4),
        denoiser: SegmentEstimator | None = None,
    ) -> None:
        self.feature, self.window, self.denoiser = FIXED[features], window, denoiser

    def check(self, data: Data) -> None:
        whole(data)

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        source, self.window = whole(data), window_for(data, self.window, 1)
        states = source.states or UNLABELLED
        require_windows(source.training, self.window, states)
        if self.denoiser:
            self.denoiser.fit(data, evaluator, context)
        features = self._read(without_truth(source.training), CLUSTERED)[1]
        clusters = KMeans(states, n_init=5, random_state=context.seed).fit(features)
        self.centres = clusters.cluster_centers_
        _save(context.folder, centres=self.centres, window=np.array([self.window]))

    def predict(self, tracks: Tracks) -> Prediction:
        starts, features = self._read(tracks, None)
        labels = pairwise_distances_argmin(features, self.centres)
        shares = votes(len(tracks.frames), starts, self.window, labels, len(self.centres))
        return {"state": majority(shares)}

    def load(self, folder: Path) -> None:
        saved = load_file(folder / FILE)
        self.centres, self.window = saved["centres"], int(saved.get("window", [self.window])[0])
        if self.denoiser:
            self.denoiser.load(folder)

    def _read(self, tracks: Tracks, most: int | None) -> tuple[np.ndarray, np.ndarray]:
        require_windows(tracks, self.window)
        if self.denoiser:
            denoised = self.denoiser.predict(tracks)
            axes = [denoised[f"{axis}_denoised"] for axis in AXES[: tracks.dims]]
            tracks = replace(tracks, positions=np.stack(axes, axis=1))
        starts = window_starts(tracks, self.window, most)
        return starts, over_windows(self.feature, tracks, starts, self.window)


@dataclass
class DriftHmm:
    """`fit_drift_hmm` as an estimator. Velocities belong to tracks, so it fits those it labels."""

    dwell: PositiveFloat
    iterations: PositiveInt
    tolerance: PositiveFloat
    estimates: ClassVar = {"state": "point"}

    def check(self, data: Data) -> None:
        whole(data)

    def fit(self, data: Data, evaluator: Evaluator, context: FitContext) -> None:
        self.states = whole(data).states or UNLABELLED
        _save(context.folder, states=np.array([self.states]))

    def predict(self, tracks: Tracks) -> Prediction:
        fit = fit_drift_hmm(tracks, self.states, self.dwell, self.iterations, self.tolerance)
        return {"state": fit.posterior.probability.argmax(axis=1)}

    def load(self, folder: Path) -> None:
        self.states = int(load_file(folder / FILE)["states"][0])


Law = tuple[np.ndarray, np.ndarray]  # each state's variance per axis; each track's velocity


def fit_drift_hmm(
    tracks: Tracks, states: int, dwell: float, iterations: int, tolerance: float
) -> Fit[Law]:
    """A hidden Markov model of single steps, with diffusive states and a directed one.

    The tracks share the states, and each has its own velocity in the last of them.
    """
    seen = (tracks.run_length > 0)[:, None]
    steps = np.diff(tracks.positions, axis=0, prepend=tracks.positions[:1]) * seen
    power = np.sum(steps**2) / seen.sum() / tracks.dims

    def squares(velocity: np.ndarray) -> np.ndarray:
        result = np.repeat(np.sum(steps**2, axis=1, keepdims=True), states, axis=1)
        result[:, -1] = np.sum((steps - velocity[tracks.owner]) ** 2, axis=1)
        return result

    def velocities(weight: np.ndarray) -> np.ndarray:
        sums, count = (np.add.reduceat(v, tracks.offsets[:-1]) for v in (weight * steps, weight))
        return sums / count.clip(1)

    def emit(law: Law) -> np.ndarray:
        density = -squares(law[1]) / (2 * law[0]) - tracks.dims / 2 * np.log(2 * np.pi * law[0])
        return (density * seen)[..., None]

    def refit(_: Law, by_stage: np.ndarray) -> Law:
        weight = by_stage[..., 0] * seen
        velocity = velocities(weight[:, -1:])
        variance = np.sum(weight * squares(velocity), axis=0) / weight.sum(axis=0) / tracks.dims
        return variance.clip(1e-8 * power), velocity

    law = power * np.append(np.geomspace(0.5, 1.5, states - 1), 1), velocities(1.0 * seen)
    return baum_welch(tracks, law, Chain.sticky(states, dwell), emit, refit, iterations, tolerance)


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
    """The divide-and-conquer moment scaling spectrum (DC-MSS) of Vega et al.

    Labels are indices into MODES. A stretch between gaps that is too short gets none.
    """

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


def moving_average(tracks: Tracks, width: int) -> dict[str, np.ndarray]:
    """The plainest denoiser: the mean over `width` points, for gap-free tracks of one length."""
    paths = tracks.positions.reshape(len(tracks), -1, tracks.dims)
    smooth = uniform_filter1d(paths, width, axis=1, mode="nearest").reshape(-1, tracks.dims)
    return {f"{axis}_denoised": values for axis, values in zip(AXES, smooth.T, strict=False)}
