"""Each point's frame and the frame interval, from whichever of frames and times a table has.

Every function takes points sorted by track, and `starts`, the index of each track's first point.
"""

import numpy as np

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.points import LARGEST, Order
from sptlab.io.tabular.units import FRAME, time_unit

JITTER = 0.25  # of an interval: how far a step in time may be from a whole number of frames
MANY = 20_000


def frames_and_step(
    values: dict[str, np.ndarray],
    starts: np.ndarray,
    order: Order,
    unit: str,
    options: ReadOptions,
    notes: list[str],
) -> tuple[np.ndarray, float | None]:
    """The frames of sorted points, and the time per frame in the time column's `unit`."""
    times = values["t"].astype(np.float64, copy=False) if "t" in values else np.array([np.nan])
    if "frame" not in values:
        if _counts_frames(times, starts, unit):
            return times.astype(np.int64), None
        as_filed = isinstance(order, slice) or within(order, starts).min() >= 0
        frames = frames_from_times(times, starts, bool(as_filed))
        return frames, interval(times, frames, starts)
    frames = np.require(values["frame"], np.int64, ["OWNDATA", "WRITEABLE"])
    step = interval(times, frames, starts) if np.isfinite(times).all() else None
    if step is None or step <= 0:
        return frames, None
    if cause := uneven(times, frames, starts, step):
        if not options.dt:
            raise SptlabError(f"{cause}. Give dt= or columns.t=none to go by the frames alone.")
        notes.append(f"The frame numbers and dt= are used, though {cause}.")
        return frames, None
    return frames, step


def _counts_frames(times: np.ndarray, starts: np.ndarray, unit: str) -> bool:
    """Whether a time column is a frame index, as Imaris's is."""
    if unit and time_unit(unit) != FRAME:
        return False
    if np.any(times != np.rint(times)) or np.abs(times).max() > LARGEST:
        return False
    steps = within(times, starts)
    return bool(unit or np.any(steps == 1) or not steps.any())


def within(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each value less the one before it in its track, and 0 at a track's start."""
    steps = np.empty_like(values)
    np.subtract(values[1:], values[:-1], out=steps[1:])
    steps[starts] = 0
    return steps


def interval(times: np.ndarray, frames: np.ndarray, starts: np.ndarray) -> float | None:
    """Time per frame, by least squares within tracks, which averages rounding away."""
    if len(times) > MANY:  # a sample, with the ends of every track, tells it as well
        sample = np.zeros(len(times), dtype=bool)
        sample[:: len(times) // MANY] = sample[starts] = sample[starts - 1] = True
        index = np.flatnonzero(sample)
        times, frames, starts = times[index], frames[index], np.searchsorted(index, starts)
    elapsed, count = _centred(times, starts), _centred(frames, starts)
    spread = np.sum(count**2)
    return float(f"{np.sum(count * elapsed) / spread:.10g}") if spread else None


def uneven(
    times: np.ndarray, frames: np.ndarray, starts: np.ndarray, step: float, coarse: bool = True
) -> str | None:
    """A description of the worst step in time that its frames do not explain, if there is one."""
    lead = frames * -step
    lead += times
    error = within(lead, starts)
    i = np.abs(error, out=error).argmax()
    if error[i] <= JITTER * step or _only_rounded(times, frames, starts, step, coarse):
        return None
    return (
        f"the times are not evenly spaced: {times[i - 1]:.10g} is followed by {times[i]:.10g}, "
        f"where a frame lasts about {step:.4g}"
    )


def frames_from_times(times: np.ndarray, starts: np.ndarray, as_filed: bool) -> np.ndarray:
    """Frame numbers from 0, for times that rise within each track, `as_filed` or once sorted."""
    steps = within(times, starts)
    rising = steps[steps > 0]
    repeats = len(times) - len(starts) - len(rising)
    rising = rising[:: 1 + len(rising) // MANY]
    if not len(rising):
        return np.unique(times, return_inverse=True)[1]
    shortest = np.quantile(rising, 0.1, method="lower")
    if np.ptp(times) > LARGEST * shortest:
        raise SptlabError(
            f"its times run from {times.min():g} to {times.max():g} in steps of {shortest:g}, "
            "which is too many frames. Correct the stray time, or choose another column."
        )
    steps /= rising[rising < 1.6 * shortest].mean()
    counts = np.rint(steps, out=steps).astype(np.int64)
    frames = _accumulate(counts, times, starts)
    cause = uneven(times, frames, starts, interval(times, frames, starts) or shortest, coarse=False)
    short_gaps = counts.max() == 2 and np.mean(counts == 2) > 0.1 and len(times) > 20 * len(starts)
    if cause or repeats or short_gaps:
        rows = _accumulate(within(np.arange(len(times)), starts), times, starts)
        step = interval(times, rows, starts) or shortest
        # A long record printed to a few digits repeats its late times; its rows are its frames.
        if as_filed and _only_rounded(times, rows, starts, step, coarse=False):
            return rows
        if short_gaps and _only_rounded(times, rows, starts, step, coarse=True):
            cause = f"the times step by {shortest:.4g} and twice that, from rounding or from gaps"
    if cause:
        raise SptlabError(
            f"{cause}. Add a frame column, or give columns.t=none and dt= if each row is one frame."
        )
    return frames


def _spread(per_track: np.ndarray, starts: np.ndarray, points: int) -> np.ndarray:
    return np.repeat(per_track, np.diff(starts, append=points))


def _centred(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    values = values - values[0]
    means = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
    return values - _spread(means, starts, len(values))


def _accumulate(counts: np.ndarray, times: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Frames from the frames per step, with each track starting at the frame of its first time."""
    total = np.cumsum(counts)
    first = np.rint((times[starts] - times.min()) / (interval(times, total, starts) or 1.0))
    total += _spread(first.astype(np.int64) - total[starts], starts, len(times))
    return total


def _only_rounded(
    times: np.ndarray, frames: np.ndarray, starts: np.ndarray, step: float, coarse: bool
) -> bool:
    """Whether evenly spaced times, printed to the digits that these have, would give these.

    Unless `coarse`, some times must be printed finely: 0.1, 0.2, 0.2, 0.3 is a repeated frame.
    """

    def printed_to(last_digit: np.ndarray | float) -> bool:
        return bool(np.abs(times / last_digit - np.rint(times / last_digit)).max() < 1e-3)

    decade = 10.0 ** np.floor(np.log10(np.maximum(np.abs(times), step)))
    significant = next((decade / 10**n for n in range(3, 9) if printed_to(decade / 10**n)), 0.0)
    decimals = next((10.0**-n for n in range(10) if printed_to(10.0**-n)), 0.0)
    if not coarse and decimals > step / 10:
        return False
    residual = _centred(times, starts) - step * _centred(frames, starts)
    slack = np.maximum(significant, decimals) * (0.5 if len(starts) == 1 else 1.0)
    return bool(np.all(np.abs(residual) <= slack + 0.1 * step))
