"""The size of a confinement, from the plateau of the MSD: 2L²/3 on an axis that spans [-L, L]."""

import numpy as np

from sptlab.stats.camera import CameraFit
from sptlab.stats.msd import Msd, spans
from sptlab.tracks import Tracks

FEWEST_POINTS = 100


def _least_plateau(camera: CameraFit) -> float:
    """An estimated error may be the plateau itself, so it must be too small to matter."""
    return camera.best.noise**2 * (20 if camera.noise_is_estimated else 1)


def _msd_at_share(tracks: Tracks, share: float, axes: np.ndarray | None = None) -> np.ndarray:
    """Each track's MSD by axis, at a share of its own duration."""
    lag = np.maximum(share * spans(tracks), 1).astype(np.int64)
    return Msd.at(tracks, np.arange(len(tracks)), lag, axes).by_axis


def half_widths(
    tracks: Tracks, axes: np.ndarray, variances: np.ndarray, camera: CameraFit
) -> np.ndarray:
    """L along each principal axis, (tracks, dims); NaN where the MSD reaches no plateau.

    The plateau is twice the variance. Any finite track's MSD bends towards that value in the
    end, so it counts only if a fortieth of the track's duration all but reaches it.
    """
    noise = camera.best.noise
    early = _msd_at_share(tracks, 1 / 40, axes) - 2 * noise**2
    plateau = 2 * (variances - noise**2)
    reached = (early > 0.85 * plateau) & (plateau > _least_plateau(camera))
    reached &= (tracks.lengths >= FEWEST_POINTS)[:, None]
    return np.sqrt(1.5 * np.where(reached, plateau, np.nan))


def common_half_width(tracks: Tracks, camera: CameraFit) -> float:
    """L of many tracks together, which shows in shorter ones; NaN without a plateau.

    Their mean MSD must grow by less than 15% from an eighth to a third of their duration.
    """
    noise = camera.best.noise
    both = np.array([_msd_at_share(tracks, share).mean(axis=1) for share in (1 / 8, 1 / 3)])
    early, late = both[:, np.isfinite(both).all(axis=0) & (tracks.lengths >= 24)] - 2 * noise**2
    if len(early) < 8 or early.mean() <= _least_plateau(camera):
        return np.nan
    excess = late - 1.15 * early
    flat = excess.mean() + 2 * excess.std() / np.sqrt(len(excess)) < 0
    return float(np.sqrt(1.5 * max(late.mean(), 0))) if flat else np.nan
