"""D and alpha of one file: for each track, and for all of them together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sptlab.stats.camera import Camera, CameraFit
from sptlab.stats.intervals import interval_names
from sptlab.stats.msd import Msd
from sptlab.stats.msd_fit import (
    ALPHAS,
    Curves,
    Fit,
    fit_diffusion,
    fit_exponent,
    fit_exponent_and_offset,
)
from sptlab.stats.pooling import Pooled, Z, margin_of, mean_of
from sptlab.tracks import Tracks

USUAL_LAGS = np.arange(1, 11)  # as in the MSD analysis, unless it is told otherwise
WIDEST = 0.5  # a margin beyond which the exponent is unknown
COLUMNS = [*interval_names("alpha"), *interval_names("D")]


@dataclass(frozen=True)
class Diffusion:
    """The fits of tracks that share a camera. Each is made when it is asked for."""

    tracks: Tracks
    lags: np.ndarray
    camera: CameraFit
    weights: np.ndarray | None = None  # the steps that each of a track's steps stands for

    @cached_property
    def alpha(self) -> Pooled:
        """The exponent of the tracks' mean MSD."""
        return _pooled_exponent(self._msd, len(self.tracks), self.camera)

    @property
    def coefficient(self) -> Pooled:
        """D is the mean of the tracks' own, so the short and fast ones keep their weight."""
        if not self._slopes:
            return Pooled()
        curves, fit = self._slopes
        weights = 1 if self.weights is None else self.weights[self._curves.size > 0]
        mean = mean_of(fit.value, fit.error, weights * curves.pairs[:, 0])
        return mean.times(1 / self.tracks.dt[0])

    @property
    def count(self) -> int:
        """The number of tracks that D rests on."""
        return int(np.count_nonzero(self._curves.size))

    def per_track(self) -> dict[str, np.ndarray]:
        """The COLUMNS of each track. They are NaN if it is too short.

        An exponent at a bound of its range, or a D of zero or less, is no estimate. Such a track
        has only its interval.
        """
        return dict(zip(COLUMNS, [*self._exponents(), *self._coefficients()], strict=True))

    @cached_property
    def _msd(self) -> Msd:
        return Msd.of(self.tracks, self.lags)

    @cached_property
    def _curves(self) -> Curves:
        """A track's later lags are mostly noise: it is fitted over a quarter of its length."""
        most = np.searchsorted(self.lags, self.tracks.lengths // 4, "right").clip(3)
        return Curves.of(self._msd, most)

    @cached_property
    def _slopes(self) -> tuple[Curves, Fit] | None:
        curves = self._curves.select(np.flatnonzero(self._curves.size))
        return (curves, fit_diffusion(curves, self.camera.best)) if len(curves.size) else None

    def _exponents(self) -> np.ndarray:
        curves, result = self._curves, np.full((3, len(self.tracks)), np.nan)
        able = np.flatnonzero((curves.size >= 3) & curves.msd.any(axis=1))
        for rows, cameras in self.camera.groups(self.tracks.lengths[able] - 1):
            own = able[rows]
            fits = [fit_exponent(curves.select(own), one, self._noise(own, one)) for one in cameras]
            values = np.array([fit.value for fit in fits])
            error = np.hypot(np.median([fit.error for fit in fits], axis=0), values.std(axis=0))
            result[:, own] = values.mean(axis=0) + np.outer([0, -Z, Z], error)
            result[0, own[np.isin(values, ALPHAS[[0, -1]]).mean(axis=0) >= 0.5]] = np.nan
        return clip_alpha(result)

    def _noise(self, rows: np.ndarray, camera: Camera) -> np.ndarray | None:
        """The localisation errors of these tracks, if they differ between tracks."""
        return self.camera.track_noise(self.tracks[rows], camera) if camera.noise_spread else None

    def _coefficients(self) -> np.ndarray:
        """The error grows with the true D, so the interval is log-normal about that level."""
        result = np.full((3, len(self.tracks)), np.nan)
        if self._slopes:
            curves, fit = self._slopes
            level = fit.amplitude / 2 + self.camera.best.noise**2 / curves.lag[:, 0]
            level = np.maximum(level, 1e-300)
            relative = np.sqrt(np.log1p((fit.error / level) ** 2))
            ends = fit.value + level * np.expm1(np.outer([-Z, Z], relative) + relative**2 / 2)
            result[:, self._curves.size > 0] = (
                np.where(fit.value > 0, fit.value, np.nan),
                *ends.clip(0),
            )
        return result / self.tracks.dt[0]


def clip_alpha(alpha: Any) -> Any:
    """Exponents, or the ends of their intervals, kept between standing still and ballistic."""
    return np.clip(alpha, 0, 2)


def _pooled_exponent(msd: Msd, count: int, camera: CameraFit) -> Pooled:
    """Fit the mean of one fixed set of tracks.

    Over all pairs, the later lags would hold only the long, slow tracks, and look subdiffusive.
    """
    lags, column = np.unique(msd.lag[msd.pairs > 0], return_inverse=True)
    pairs, values = np.zeros((2, count, len(lags)))
    place = msd.track[msd.pairs > 0], column
    pairs[place], values[place] = msd.pairs[msd.pairs > 0], msd.by_axis[msd.pairs > 0].mean(axis=1)
    if len(lags) < 3:
        return Pooled()
    reaches = np.minimum.accumulate(pairs > 0, axis=1)
    size = max(int(np.sum(pairs[:, 0] @ reaches >= 0.8 * pairs[:, 0].sum())), 3)
    pairs, values = (array[reaches[:, size - 1], :size] for array in (pairs, values))
    if not values.any(axis=0).all():
        return Pooled()
    weight = pairs[:, 0]
    mean = np.average(values, axis=0, weights=weight)
    curve = Curves(lags[None, :size], mean[None], pairs.sum(axis=0)[None], msd.sums.shape[1])

    def pooled(fit: Fit, camera_error: float = 0) -> Pooled:
        margin = margin_of((values - mean) @ fit.influence[0], weight, fit.error[0])
        return Pooled(fit.value[0], np.hypot(margin, Z * camera_error), weight.sum())

    if camera.noise_is_estimated:
        free = pooled(fit_exponent_and_offset(curve, camera.best))
        if free.margin < WIDEST and free.interval[0] > 0 and free.interval[1] < 2:
            return free
    # On a flat curve the offset and the exponent trade places, and only the camera can part them.
    fit = fit_exponent(curve, camera.best)
    others = [fit_exponent(curve, one).value[0] for one in camera.cameras(camera.steps)]
    tied = pooled(fit, np.sqrt(np.mean((others - fit.value) ** 2)))
    return tied if tied.margin < WIDEST else Pooled()
