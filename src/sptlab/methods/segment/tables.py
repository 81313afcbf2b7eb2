"""The tables of a segmentation: what each state is, and where it occurs."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, stdtrit

from sptlab.methods.segment.model import Labels
from sptlab.stats.camera import CameraFit
from sptlab.stats.diffusion import USUAL_LAGS, Diffusion, clip_alpha
from sptlab.stats.intervals import interval_columns
from sptlab.stats.pooling import Pooled
from sptlab.stats.segments import NO_STATE, Switches, segments
from sptlab.tracks import Tracks

SURE = 0.9  # confidence
MANY_TRACKS = 10  # with fewer, the scatter of a share is taken from the stays
OUTLASTS = 3  # typical tracks; a longer stay would be an extrapolation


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
    tracks: Tracks, labels: Labels, dwells: np.ndarray, camera: CameraFit
) -> pd.DataFrame:
    """A row for each state: its share of the points, D, α and dwell time, with 90% intervals."""
    rows = []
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
        rows.append(
            {"state": k}
            | interval_columns("share", *share_of_points(tracks, labels, k, len(dwells)))
            | interval_columns("D", diffusion.value, *diffusion.interval)
            | interval_columns("alpha", alpha.value, *clip_alpha(alpha.interval))
            | interval_columns("dwell", *(dwell if own.any() else dwell * np.nan))
            | {"confidence": labels.confidence[own].mean() if own.any() else np.nan}
        )
    return pd.DataFrame(rows)


def share_of_points(tracks: Tracks, labels: Labels, state: int, states: int) -> tuple[float, ...]:
    """A state's share of the labelled points, with its 90% interval.

    The points of a track are not independent, so the variance is that of a ratio over tracks (or
    over stays, if tracks are few). Jeffreys' interval is taken at the sample size that it implies.
    """
    if states == 1:
        return 1.0, 1.0, 1.0
    labelled = labels.state != NO_STATE
    units = tracks.owner[labelled]
    if len(np.unique(units)) < MANY_TRACKS:
        units = segments(tracks, labels.state)[0].owner
    own = labels.state[labelled] == state
    share, count = own.mean(), len(np.unique(units))
    variance = np.sum(np.bincount(units, own - share) ** 2) / len(own) ** 2
    variance *= count / max(count - 1, 1) * (stdtrit(max(count - 1, 1), 0.95) / ndtri(0.95)) ** 2
    size = min(share * (1 - share) / variance, len(own)) if variance > 0 else count
    low, high = betaincinv(size * share + 0.5, size * (1 - share) + 0.5, [0.05, 0.95])
    return share, min(low, share), max(high, share)


def dwell_times(tracks: Tracks, switches: Switches) -> np.ndarray:
    """Each state's mean stay with its 90% interval, (states, 3), in the tracks' unit of time.

    A stay far longer than the tracks has only a lower bound: that it outlasts a typical track.
    """
    frames = switches.dwell()
    spans = tracks.frames[tracks.offsets[1:] - 1] - tracks.frames[tracks.offsets[:-1]]
    typical = np.quantile(spans, 0.5, weights=tracks.lengths, method="inverted_cdf")
    unseen = ~(frames[:, 0] <= OUTLASTS * typical)
    frames[unseen] = np.minimum(frames[unseen], [np.nan, typical, np.nan])
    return frames * (tracks.dt[0] if len(frames) > 1 else np.nan)


def _fit(tracks: Tracks, which: np.ndarray, camera: CameraFit) -> tuple[Pooled, Pooled]:
    """Alpha and D within the stretches where `which` holds."""
    stays = segments(tracks, np.where(which, 0, NO_STATE))[0]
    if not (stays.lengths > 1).any():
        return Pooled(), Pooled()
    fits = Diffusion(stays[stays.lengths > 1], USUAL_LAGS, camera)
    return fits.alpha, fits.coefficient


def transition_table(switches: Switches, dwells: np.ndarray, dt: float) -> pd.DataFrame:
    """The count and rate of each switch. A state whose dwell time is only a bound has no rates."""
    source, target = np.nonzero(~np.eye(len(switches.counts), dtype=bool))
    count, frames = switches.counts[source, target], switches.counts.sum(axis=1)[source]
    rate = count / np.where((frames >= 5) & np.isfinite(dwells[source, 0]), frames, np.nan) / dt
    return pd.DataFrame({"from": source, "to": target, "count": count.round(2), "rate": rate})


def shares(group: np.ndarray, groups: int, state: np.ndarray, states: int) -> dict[str, np.ndarray]:
    """For each group of points, the share of its labelled ones in each state; NaN with none."""
    counts = np.stack([np.bincount(group, state == k, groups) for k in range(states)])
    total = counts.sum(axis=0)
    return {f"share_{k}": row / np.where(total, total, np.nan) for k, row in enumerate(counts)}
