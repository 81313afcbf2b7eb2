"""Each point's frame and the frame interval, from whichever of frames and times a table has.

Every function takes points sorted by track, and `starts`, the index of each track's first point.
"""

from dataclasses import dataclass
from math import isclose

import numpy as np

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.points import LARGEST, Order
from sptlab.io.tabular.table import Table
from sptlab.io.tabular.units import FRAME, stated_interval, time_unit

JITTER = 0.25  # of an interval: how far a step in time may be from a whole number of frames
MANY = 20_000


@dataclass(frozen=True)
class Clock:
    """When the points were seen."""

    frames: np.ndarray  # (points,) int64
    dt: float | None  # seconds per frame
    times: np.ndarray | None = None  # (points,) if they are uneven: seconds, or frames without a dt


def clock_of(
    values: dict[str, np.ndarray],
    starts: np.ndarray,
    order: Order,
    unit: str,
    table: Table,
    options: ReadOptions,
    notes: list[str],
) -> Clock:
    """Return the frames and their interval, from the columns `frame` and `t` (in `unit`)."""
    times = values["t"].astype(np.float64, copy=False) if "t" in values else np.array([np.nan])
    step = None
    if "frame" in values:
        frames = np.require(values["frame"], np.int64, ["OWNDATA", "WRITEABLE"])
        step = interval(times, frames, starts) if np.isfinite(times).all() else None
        step = step if step and step > 0 else None
        if step and (cause := uneven(times, frames, starts, step)):
            if not options.dt:
                return _uneven_clock(times, frames, starts, unit, table, notes)
            notes.append(f"The frame numbers and dt= are used, though {cause}.")
            step = None
    elif _counts_frames(times, starts, unit):
        frames = times.astype(np.int64)
    else:
        as_filed = isinstance(order, slice) or within(order, starts).min() >= 0
        on_grid = frames_from_times(times, starts, bool(as_filed))
        if on_grid is None and options.dt:
            raise SptlabError(
                "its times are not evenly spaced, so there is no frame interval for dt= to set. "
                "Leave it out. If the times lack a unit, name it in their header, as in 't (ms)'."
            )
        if on_grid is None:
            return _uneven_clock(times, None, starts, unit, table, notes)
        frames, step = on_grid, interval(times, on_grid, starts)

    is_trackmate = table.source.format.startswith("TrackMate")
    stated = stated_interval(step, unit, is_trackmate, notes) if step else table.source.dt
    if options.dt and stated and not isclose(options.dt, stated, rel_tol=1e-3):
        notes.append(f"The file gives {stated:g} s per frame; dt={options.dt:g} overrides that.")
    if _never_successive(frames, starts):
        notes.append(
            "No track has two successive frames, so every step spans a gap. If only every nth "
            "frame was kept, divide the frame numbers by n and give dt= for the kept ones."
        )
    return Clock(frames, options.dt or stated)


def _never_successive(frames: np.ndarray, starts: np.ndarray) -> bool:
    if np.any(within(frames[:MANY], starts[starts < MANY]) == 1):
        return False
    steps = within(frames, starts)
    return bool(steps.max() > 1 and not np.any(steps == 1))


def _uneven_clock(
    times: np.ndarray,
    frames: np.ndarray | None,
    starts: np.ndarray,
    unit: str,
    table: Table,
    notes: list[str],
) -> Clock:
    """Keep the times as they are. Without frames of the file's own, each time is the next frame."""
    steps = within(times, starts)
    wrong = steps < 0 if frames is None else (steps <= 0) & (within(frames, starts) > 0)
    if wrong.any():
        i = wrong.argmax()
        raise SptlabError(
            f"the time {times[i - 1]:.10g} is followed by {times[i]:.10g} in a later frame. If the "
            "frames are evenly spaced, give dt= to go by them alone."
        )
    usual = float(np.median(steps[steps > 0]))
    dt = stated_interval(usual, unit, False, notes)
    notes.append(
        "The times are not evenly spaced. They are kept as they are, and only msd can use them."
        + " If the frames were even and only their time stamps are not, give dt=."
        * (frames is not None)
        + f" A frame stands for their median step of {usual:g}." * (dt is None)
    )
    if frames is None:
        frames = np.unique(times, return_inverse=True)[1]
    return Clock(frames, dt, times * ((dt or 1) / usual))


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


def frames_from_times(times: np.ndarray, starts: np.ndarray, as_filed: bool) -> np.ndarray | None:
    """Return frame numbers from 0, or None if the times lie on no grid.

    The times rise within each track, either `as_filed` or because they were sorted.
    """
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
            raise SptlabError(
                f"the times step by {shortest:.4g} and twice that, from rounding or from gaps. Add "
                "a frame column, or give columns.t=none and dt= if each row is one frame."
            )
    return None if cause else frames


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
