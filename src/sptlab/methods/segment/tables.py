"""What each state is, and where it occurs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.methods.segment.model import Labels
from sptlab.stats.camera import CameraFit
from sptlab.stats.diffusion import USUAL_LAGS, Diffusion, clip_alpha
from sptlab.stats.pooling import Pooled
from sptlab.stats.segments import NO_STATE, Switches, segments
from sptlab.tracks import Tracks

SURE = 0.9  # confidence


def segment_table(stays: Tracks, state: np.ndarray, confidence: np.ndarray) -> pd.DataFrame:
    """A row for each stay in a state. `state` has a value per stay, `confidence` per point."""
    first, last = stays.frames[stays.offsets[:-1]], stays.frames[stays.offsets[1:] - 1]
    return stays.index().assign(
        state=state,
        first_frame=first,
        last_frame=last,
        duration=(last - first + 1) * stays.dt,
        confidence=np.bincount(stays.owner, confidence) / stays.lengths,
    )


def state_table(
    tracks: Tracks, labels: Labels, switches: Switches, camera: CameraFit
) -> pd.DataFrame:
    rows, dwells = [], switches.dwell() * tracks.dt[0]
    for k, dwell in enumerate(dwells):
        own = labels.state == k
        alpha, diffusion = fits = _fit(tracks, own, camera)
        if (own & (labels.confidence < SURE)).any():
            # Some frames are in the wrong state; what leaving out the unsure changes is an error.
            sure = _fit(tracks, own & (labels.confidence >= SURE), camera)
            alpha, diffusion = (
                replace(a, margin=np.hypot(a.margin, np.nan_to_num(a.value - b.value)))
                for a, b in zip(fits, sure, strict=True)
            )
        row = {"state": k, "share": own.sum() / np.sum(labels.state != NO_STATE)}
        for name, values in {
            "D": (diffusion.value, *diffusion.interval),
            "alpha": (alpha.value, *clip_alpha(alpha.interval)),
            "dwell": dwell if len(dwells) > 1 and own.any() else dwell * np.nan,
        }.items():
            row |= dict(zip((name, f"{name}_q05", f"{name}_q95"), values, strict=True))
        rows.append(row | {"confidence": labels.confidence[own].mean() if own.any() else np.nan})
    return pd.DataFrame(rows)


def _fit(tracks: Tracks, which: np.ndarray, camera: CameraFit) -> tuple[Pooled, Pooled]:
    """Alpha and D within the stretches where `which` holds."""
    stays = segments(tracks, np.where(which, 0, NO_STATE))[0]
    if not (stays.lengths > 1).any():
        return Pooled(), Pooled()
    fits = Diffusion(stays.select(stays.lengths > 1), USUAL_LAGS, camera)
    return fits.alpha, fits.coefficient


def transition_table(switches: Switches, dt: float) -> pd.DataFrame:
    source, target = np.nonzero(~np.eye(len(switches.counts), dtype=bool))
    count, frames = switches.counts[source, target], switches.counts.sum(axis=1)[source]
    rate = count / np.where(frames >= 5, frames, np.nan) / dt
    return pd.DataFrame({"from": source, "to": target, "count": count.round(2), "rate": rate})


def shares(group: np.ndarray, groups: int, state: np.ndarray, states: int) -> dict[str, np.ndarray]:
    """For each group of points, the share of its labelled ones in each state; NaN with none."""
    counts = np.stack([np.bincount(group, state == k, groups) for k in range(states)])
    total = counts.sum(axis=0)
    return {f"share_{k}": row / np.where(total, total, np.nan) for k, row in enumerate(counts)}
