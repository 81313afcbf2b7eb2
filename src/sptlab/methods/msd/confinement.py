"""Confinement, from the plateau of the MSD: 2L²/3 on an axis that spans [-L, L].

The whole curve is that of diffusion between reflecting walls (Kusumi, Sako and Yamamoto, 1993).
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import exprel

from sptlab.simulate.camera import blurred_msd
from sptlab.stats.camera import CameraFit
from sptlab.stats.msd import Msd, spans
from sptlab.stats.pooling import MANY, Pooled, Z, mean_of
from sptlab.stats.ragged import elapsed
from sptlab.tracks import Tracks

FEWEST_POINTS = 100  # for a track's own L
FEWEST_FRAMES = 12  # that the tracks must span to show a plateau together
SAMPLE = 2000  # tracks that the curve is fitted to
GROUPS = 16  # of tracks, each of which the jackknife leaves out in turn
FLAT = 1.15  # the most that a plateau may grow while the lag doubles
SHAPE_MARGIN = 0.02  # relative; no real cage is exactly a box
WIDEST = 0.3  # relative margin beyond which L or D is unknown


@dataclass(frozen=True)
class Confinement:
    """The half-width L of a box, and D within it. Either is empty if the tracks cannot tell."""

    half_width: Pooled = field(default_factory=Pooled)
    diffusion: Pooled = field(default_factory=Pooled)


def half_widths(
    tracks: Tracks, axes: np.ndarray, variances: np.ndarray, camera: CameraFit
) -> np.ndarray:
    """Each track's L along its principal axes, (tracks, dims). It is NaN without a plateau.

    The plateau is twice the variance. Any finite track's MSD bends towards that value in the
    end, so it counts only if a fortieth of the track's duration all but reaches it. An estimated
    localisation error may be the plateau itself, so it must be too small to matter.
    """
    noise, blur = camera.best.noise, min(camera.best.exposure_share, 1)
    widths, long = np.full(variances.shape, np.nan), np.flatnonzero(tracks.lengths >= FEWEST_POINTS)
    # Blur takes from the variance what the error adds, and only their difference is well known.
    step = Msd.at(tracks, long, np.ones_like(long), axes).by_axis - 2 * noise**2
    added = noise**2 - np.fmax(step, 0) * blur / (6 - 2 * blur)
    early = Msd.at(tracks, long, spans(tracks)[long] // 40, axes).by_axis - 2 * added
    plateau = 2 * (variances[long] - added)
    least = np.abs(added) * (20 if camera.noise_is_estimated else 1)
    reached = (early > 0.85 * plateau) & (plateau > least)
    widths[long] = np.sqrt(1.5 * np.where(reached, plateau, np.nan))
    return widths


def fit_confinement(tracks: Tracks, own: np.ndarray, camera: CameraFit) -> Confinement:
    """The confinement of one file. L is the median of the tracks' `own`, if most have one."""
    box, known = _fit_box(tracks, camera), own[np.isfinite(own)]
    if 2 * len(known) <= len(own):
        return box
    margin = box.half_width.margin
    if len(known) >= MANY:  # a median scatters 1.25 times as much as a mean
        margin = 1.25 * mean_of(known, known * np.nan, np.ones(len(known))).margin
    return Confinement(Pooled(np.median(known), margin, len(known)), box.diffusion)


def box_msd(lag: np.ndarray, time: np.ndarray, exposure_share: float) -> np.ndarray:
    """The MSD in a box over its plateau, (times, lags). `time` is 4L²/π²D, in frames.

    Each mode of the box decays exponentially, and the open shutter averages over it.
    """
    mode = np.arange(1, 40, 2)
    rate, share = mode**2 / time[:, None, None], mode**-4.0 / np.sum(mode**-4.0)
    blur = np.maximum(rate * exposure_share, 1e-6)
    covariance = exprel(-blur) ** 2 * np.exp(-rate * (lag[:, None] - exposure_share))
    return (2 * (1 - exprel(-blur)) / blur - covariance) @ share


def _fit_box(tracks: Tracks, camera: CameraFit) -> Confinement:
    """Fit the mean MSD, if it reaches a plateau and a box explains it better than a power law."""
    curves = _jackknife_curves(tracks)
    if curves is None:
        return Confinement()
    lag, msd, pairs = curves
    # An unknown error is a free offset, which then takes up the blur too.
    offset, exposure = None, 0.0
    if not camera.noise_is_estimated:
        offset, exposure = 2 * camera.best.noise**2, min(camera.best.exposure_share, 1)
    weight = pairs / lag**0.5 / msd[0] ** 2
    times, alphas = np.geomspace(0.2, lag[-1], 1000), np.linspace(0.02, 2, 100)
    best, plateau, misfit = _best_shape(box_msd(lag, times, exposure), msd, weight, offset)
    power_law = _best_shape(blurred_msd(lag, alphas[:, None], exposure), msd, weight, offset)[2]

    def estimate(values: np.ndarray) -> Pooled:
        error = np.sqrt(len(values) - 2) * values[1:].std()
        return Pooled(values[0], 1.1 * Z * error, pairs[0])  # 1.1 for Student's t

    time, advantage = estimate(times[best]), estimate(power_law - misfit)
    growth = msd[0, -1] - np.interp(lag[-1] / 2, lag, msd[0])
    reached = 2.3 * time.interval[1] < lag[-1] and growth < (FLAT - 1) * plateau[0]
    better = misfit[0] < power_law[0] / 2 and advantage.interval[0] > 0
    # What relaxes within a frame or so looks like noise, and would be missing from the plateau.
    resolved = offset is not None or time.value > 1
    if not (reached and better and resolved and (plateau > 0).all()):
        return Confinement()
    found = [
        estimate(np.sqrt(1.5 * plateau)),
        estimate(6 * plateau / np.pi**2 / times[best] / tracks.dt[0]),
    ]
    found = [replace(one, margin=np.hypot(one.margin, SHAPE_MARGIN * one.value)) for one in found]
    width, diffusion = (one if one.margin < WIDEST * one.value else Pooled() for one in found)
    # A harmonic cage relaxes in almost the same way, with a D that is π²/12 times as large.
    diffusion = diffusion.reaching(diffusion.interval[0] * np.pi**2 / 12)
    return Confinement(width, diffusion if width.weight and time.value > 0.5 else Pooled())


def _jackknife_curves(tracks: Tracks) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Lags, the mean MSD per axis, and its pairs, for the longer half of the steps' tracks.

    The first row of the MSD is over all these tracks, and each other leaves out one group.
    """
    duration = spans(tracks)
    typical = np.quantile(duration, 0.5, weights=tracks.lengths, method="inverted_cdf")
    rows = np.flatnonzero(duration >= 0.9 * typical)
    tracks, typical = tracks[rows[:: len(rows) // SAMPLE + 1]], int(0.9 * typical)
    if len(tracks) < MANY:  # stretches of a few long tracks stand in for many tracks
        typical //= -(-MANY // len(tracks))
        stretch = elapsed(tracks) // (typical + 1)
        tracks = tracks.take_points(np.arange(len(stretch)), np.diff(stretch, prepend=0) != 0)
    if typical < FEWEST_FRAMES:
        return None
    lag = np.unique(np.geomspace(1, 0.75 * typical, 20).astype(np.int64))
    each = Msd.at(tracks, np.arange(len(tracks)).repeat(len(lag)), np.tile(lag, len(tracks)))
    values, pairs = (a.reshape(len(tracks), -1) for a in (each.by_axis.mean(axis=1), each.pairs))
    weight = (pairs > 0) * tracks.lengths[:, None]  # the same at every lag
    member = np.arange(len(tracks)) % GROUPS != np.arange(-1, min(GROUPS, len(tracks)))[:, None]
    total = member @ weight
    seen = (total > total.max() / 4).all(axis=0)
    msd = (member @ (weight * np.nan_to_num(values)))[:, seen] / total[:, seen]
    return (lag[seen], msd, pairs.sum(axis=0)[seen]) if seen.sum() > 5 and msd.all() else None


def _best_shape(
    shapes: np.ndarray, msd: np.ndarray, weight: np.ndarray, offset: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row of `msd`: the row of `shapes` that fits best, its amplitude and its misfit."""
    if offset is None:
        shapes, msd = (a - np.average(a, 1, weight, keepdims=True) for a in (shapes, msd))
    else:
        msd = msd - offset
    overlap, size = (msd * weight) @ shapes.T, shapes**2 @ weight
    best = np.argmax(overlap / np.sqrt(size), axis=1)
    amplitude = overlap[np.arange(len(msd)), best] / size[best]
    return best, amplitude, (msd - amplitude[:, None] * shapes[best]) ** 2 @ weight
