"""Each point's frame and the frame interval, from whichever of frames and times a table has."""

import numpy as np

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular import timing
from sptlab.io.tabular.points import LARGEST, Order
from sptlab.io.tabular.units import FRAME, time_unit


def clock(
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
        as_filed = isinstance(order, slice) or timing.within(order, starts).min() >= 0
        frames = timing.frames_from_times(times, starts, bool(as_filed))
        return frames, timing.interval(times, frames, starts)
    frames = np.require(values["frame"], np.int64, ["OWNDATA", "WRITEABLE"])
    step = timing.interval(times, frames, starts) if np.isfinite(times).all() else None
    if step is None or step <= 0:
        return frames, None
    if cause := timing.uneven(times, frames, starts, step):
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
    steps = timing.within(times, starts)
    return bool(unit or np.any(steps == 1) or not steps.any())
