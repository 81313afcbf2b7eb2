"""Speed, arrest coefficient and persistence time: the measures of cell migration."""

import numpy as np

from sptlab.analysis.result import Estimate
from sptlab.stats.acquisition import same_frame_rate
from sptlab.stats.pooling import MANY, Z, mean_of
from sptlab.stats.ragged import single_steps
from sptlab.tracks import MICRON, Tracks

ARREST_SPEED = 2 / 60  # µm/s: 2 µm/min is the usual threshold for immune cells
LONGEST_LAG = 50
CLEAR = 4  # standard errors by which steps two frames apart must be correlated


def motility(
    tracks: Tracks, arrest_speed: float | None
) -> tuple[dict[str, np.ndarray], list[Estimate]]:
    """Each track's speed and arrest coefficient, their means, and the persistence time.

    Speed is the length of a step over the frame interval. The arrest coefficient is the share of
    the steps that are slower than `arrest_speed`, which has a default only in µm and seconds.
    """
    ends, steps = single_steps(tracks)
    owner, unit = tracks.owner[ends], f"{tracks.unit}/{tracks.time_unit}"
    speed = np.sqrt(np.einsum("sa,sa->s", steps, steps)) / tracks.dt[owner]
    quantities = {"speed": (speed, "mean step length over the frame interval", unit)}
    if limit := arrest_speed or (ARREST_SPEED if unit == f"{MICRON}/s" else None):
        meaning = f"share of the steps slower than {limit:.3g} {unit}"
        quantities["arrest_coefficient"] = ((speed < limit) * 1.0, meaning, "")

    columns, estimates = {}, []
    count = np.bincount(owner, minlength=len(tracks))
    for name, (values, meaning, own_unit) in quantities.items():
        means = np.bincount(owner, values, len(tracks)) / count.clip(1)
        # Successive steps are alike, so only the scatter between tracks gives an interval.
        pooled = mean_of(means, np.full(len(tracks), np.nan), count)
        low, high = np.clip(pooled.interval, 0, np.inf if own_unit else 1)
        columns[name] = np.where(count > 0, means, np.nan)
        estimates.append(Estimate(name, meaning, pooled.value, (low, high), own_unit))
    time, low, high = persistence_time(tracks) if same_frame_rate(tracks.dt) else [np.nan] * 3
    meaning = "decay time of the velocity's autocorrelation"
    estimates.append(Estimate("persistence_time", meaning, time, (low, high), tracks.time_unit))
    return columns, estimates


def persistence_time(tracks: Tracks) -> np.ndarray:
    """The persistence time P of a persistent random walk, and its 90% interval, in `time_unit`.

    The covariance of steps k frames apart falls as exp(-k dt / P) (Fürth, Z. Phys. 2, 244, 1920).
    Localisation error and blur change it at k = 0 and 1, so P comes from k = 2 on. It is NaN if
    those steps are not clearly correlated, or if the correlation does not clearly fall within the
    length of the longest track.
    """
    unknown, axes = np.full(3, np.nan), np.diff(tracks.positions, axis=0, prepend=0).T.copy()
    if tracks.run_length.max() < 4:
        return unknown
    # A velocity that the tracks share, as in chemotaxis or on a drifting stage, never decays.
    stepping, source = tracks.run_length > 0, tracks.source[tracks.owner]
    count = np.bincount(source, stepping).clip(1)
    for axis in axes:
        shared = np.bincount(source, axis * stepping) / count
        axis -= (shared * (np.bincount(tracks.source) >= MANY))[source]
    # The errors come from the scatter between tracks or, if they are few, between parts of them.
    size = len(tracks.frames) // (4 * MANY) + 1
    block = tracks.owner if len(tracks) >= 4 * MANY else np.arange(len(tracks.frames)) // size

    def products(lag: int, longest: int) -> np.ndarray:
        """Each block's sum over the steps that have `longest` steps before them."""
        product = np.einsum("as,as->s", axes[:, lag:], axes[:, :-lag])
        return np.bincount(block[lag:], product * (tracks.run_length[lag:] > longest))

    first = products(2, 3)
    if first.sum() <= CLEAR * np.linalg.norm(first - first.mean()):
        return unknown
    # Lags up to about P carry the information. Each pair of lags rests on the same steps.
    early, late, lag = first, products(3, 3), 2
    while lag < min(LONGEST_LAG, np.quantile(tracks.run_length, 0.75)):
        lag += 1
        own = products(lag, lag + 1)
        if own.sum() < first.sum() / np.e**1.5:
            break
        early, late = early + own, late + products(lag + 1, lag + 1)
    ratio = late.sum() / early.sum()
    margin = Z * np.linalg.norm(late - ratio * early) / early.sum()
    if not 0 < ratio < 1 - max(margin, 1 / tracks.lengths.max()):
        return unknown
    return -tracks.dt[0] / np.log(np.maximum(ratio + margin * np.array([0, -1, 1]), 1e-300))
