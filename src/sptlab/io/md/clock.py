"""The frame of each MD snapshot, and the time between frames, from its steps or its times."""

from collections.abc import Sequence
from math import isclose

import numpy as np

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular import timing
from sptlab.report.notes import Remark

LONGEST = 1e-5  # seconds, of a step or frame of a simulation in Å or nm
SINGLE = 2.0**-23  # the relative spacing of 32-bit floats, in which most formats store times


def snapshot_frames(
    steps: Sequence[int | None],
    seconds: Sequence[float | None],
    unitless_times: Sequence[float | None],
    unit: str,
    options: ReadOptions,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Return each snapshot's frame, any reason to omit it, and seconds per frame."""
    _check_time_scale(unit, options, notes)
    times = None if None in seconds or len(set(seconds)) == 1 else np.array(seconds)
    is_in_seconds = times is not None
    if times is None and None not in unitless_times and len(unitless_times) > 2:
        gaps = np.diff(np.array(unitless_times))
        is_even = np.ptp(gaps) <= timing.JITTER * np.abs(gaps).max()  # but for their rounding
        times = None if is_even else np.array(unitless_times)
    counts = None if None in steps or len(set(steps)) == 1 < len(steps) else np.array(steps)
    if counts is None and options.timestep:
        raise SptlabError("it does not count its MD steps. Give dt=, the time between snapshots.")
    if any(clock is not None and np.any(np.diff(clock) < 0) for clock in (counts, times)):
        if not options.dt:
            raise SptlabError(
                "its clock restarts, as where runs were joined. If each continues the last, at one "
                "interval and with no snapshot twice, give that as dt=. If not, keep them apart."
            )
        notes.append("The file's clock restarts. Its snapshots are taken in order, dt= apart.")
        counts = times = None
    has_steps = counts is not None
    if counts is None:
        counts = np.arange(len(steps)) if times is None else _steps_from_times(times)

    omitted = np.full(len(counts), "", dtype=object)
    is_new = np.append(True, np.diff(counts) > 0)  # a run that restarts writes its step again
    stride, anchor = _stride(counts[is_new], has_steps, options)
    omitted[(counts - anchor) % stride != 0] = "in a snapshot off the regular interval"
    omitted[~is_new] = "in a repeated step"
    frames, kept = counts // stride, omitted == ""
    stated = None if times is None or not is_in_seconds else _interval(times[kept], frames[kept])
    if not options.timestep:
        if not (stated or options.dt) and stride > 1 and has_steps:
            notes.append(
                Remark(f"A frame is {stride} MD steps. Give timestep= for times in seconds.")
            )
        return frames, omitted, stated
    dt = stride * options.timestep
    if stated and not isclose(dt, stated, rel_tol=1e-3):
        notes.append(f"The file gives {stated / stride:g} s per step; timestep= overrides that.")
    return frames, omitted, dt


def _check_time_scale(unit: str, options: ReadOptions, notes: list[str]) -> None:
    """Simulators count in fs or ps, so `timestep=2` seldom means two seconds."""
    name, given = ("dt", options.dt) if options.dt else ("timestep", options.timestep)
    if not given or given <= LONGEST or options.pixel_size:
        return
    taken = f"{name}={given:g} is in seconds"
    mend = f"If you meant another unit, add it, as in {name}={given:g}fs or {name}={given:g}ps."
    if (options.unit or unit) in ("angstrom", "nm"):
        raise SptlabError(f"{taken}, which is far too long for atoms. {mend}")
    if not (options.unit or unit):  # as in reduced units, which a second may stand for
        notes.append(f"{taken}. {mend}")


def _steps_from_times(times: np.ndarray) -> np.ndarray:
    """Rising times as multiples of their greatest common divisor, allowing for their rounding."""
    index, gaps = np.arange(len(times)), np.diff(times)
    rounding = 2 * SINGLE * np.abs(times).max()
    if np.abs(times - np.linspace(times[0], times[-1], len(times))).max() <= rounding:
        return index
    rising = gaps[gaps > 0]
    shortest = rising[rising <= rising.min() + 2 * rounding].mean()
    for parts in range(1, 1001):
        counts = gaps * parts / shortest
        slack = (rounding + 1e-4 * gaps) * parts / shortest
        if np.all(np.abs(counts - np.rint(counts)) <= slack):
            return np.append(0, np.cumsum(np.rint(counts))).astype(np.int64)
    raise SptlabError("its times are no multiples of one time step. Use a run with one time step.")


def _stride(steps: np.ndarray, has_steps: bool, options: ReadOptions) -> tuple[int, int]:
    """The steps per frame, and a step that lies on a frame. A first or last one may be stray."""
    gaps = np.diff(steps)
    inner = np.unique(gaps[1:-1])
    if len(steps) > 4 and len(inner) == 1:
        stride, anchor = int(inner[0]), int(steps[1])
    else:
        stride, anchor = int(np.gcd.reduce(gaps)) or 1, int(steps[0])
    if options.dt and len(gaps) and np.median(gaps) > stride and len(np.unique(gaps)) > 1:
        mend = "Give timestep=, the seconds per MD step." if has_steps else "Leave it out."
        raise SptlabError(
            f"its snapshots are {gaps.min()} to {gaps.max()} steps apart, so dt= is ambiguous. "
            + mend
        )
    return stride, anchor


def _interval(times: np.ndarray, frames: np.ndarray) -> float | None:
    starts = np.array([0])
    dt = timing.interval(times, frames, starts) or None
    is_resolved = dt and 4 * SINGLE * np.abs(times).max() < timing.JITTER * dt
    if dt and is_resolved and (cause := timing.uneven(times / dt, frames, starts, 1.0)):
        raise SptlabError(f"in units of a frame, {cause}. Use a run with one time step.")
    return dt
