"""Recordings that are among the files twice, such as a session's XML beside its table."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from sptlab.report.notes import Remark
from sptlab.tracks import MICRON, Tracks

FEW_POINTS = 20  # files with fewer may be alike by design
TRACKMATE_DIGITS = 1e-3  # its older tables have three decimals


def without_copies(
    parts: Sequence[Tracks], paths: Sequence[Path], notes: list[str]
) -> list[Tracks]:
    """Return the parts, each from one of the `paths`, with each recording once.

    Files in one folder are copies if they have the same points. TrackMate's exports are copies in
    any folder, and also if one holds only some of the other's tracks.
    """
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for i, (part, path) in enumerate(zip(parts, paths, strict=True)):
        alike = path.parent, len(part.frames), int(part.frames.sum())
        groups[part.dims, "TrackMate" if _is_trackmate(part) else alike].append(i)
    copies: dict[int, int] = {}
    for group in (group for group in groups.values() if group[1:]):
        group.sort(key=lambda i: _preference(parts[i]))
        for rank, other in _overlapping([parts[i] for i in group]):
            kept, copy = group[min(rank, other)], group[max(rank, other)]
            if not {kept, copy} & copies.keys() and _is_copy(parts, paths, kept, copy):
                copies[copy] = kept
    names = [part.sources[0].name for part in parts]
    notes += [
        Remark(f"Passed over {names[i]}, a copy of {names[kept]}.") for i, kept in copies.items()
    ]
    return [part for i, part in enumerate(parts) if i not in copies]


def _is_trackmate(part: Tracks) -> bool:
    return part.sources[0].format.startswith("TrackMate")


def _preference(part: Tracks) -> tuple[int, ...]:
    """Calibrated first; then the session, with its links; then the table that was filtered."""
    is_session = part.sources[0].format == "TrackMate session"
    return (
        part.unit != MICRON,
        part.time_unit != "s",
        not is_session,
        len(part.faults),
        len(part.frames),
        sum(part.sources[0].dropped.values()),
    )


def _tolerance(part: Tracks) -> float:
    return TRACKMATE_DIGITS if _is_trackmate(part) else 1e-6 * np.ptp(part.positions) + 1e-300


def _overlapping(parts: list[Tracks]) -> list[tuple[int, int]]:
    """The pairs in which the last point of the second may be a point of the first: a quick test."""
    frames = np.array([part.frames[-1] for part in parts])
    x = np.array([part.positions[-1, 0] for part in parts])
    pairs = []
    for i, part in enumerate(parts):
        near = np.flatnonzero(np.isin(part.frames, frames))
        keys = np.sort(part.frames[near] + 1j * part.positions[near, 0])  # by frame, then by x
        low, high = (
            np.searchsorted(keys, frames + 1j * (x + side * _tolerance(part)), end)  # type: ignore[call-overload]
            for side, end in ((-1, "left"), (1, "right"))
        )
        pairs += [(i, int(j)) for j in np.flatnonzero(high > low) if j != i]
    return sorted(pairs, key=sorted)


def _is_copy(parts: Sequence[Tracks], paths: Sequence[Path], first: int, second: int) -> bool:
    from scipy.spatial import KDTree

    small, large = sorted([parts[first], parts[second]], key=lambda part: len(part.frames))
    if small.sources[0].format == large.sources[0].format:
        is_apart = paths[first].parent != paths[second].parent
        if is_apart or paths[first] == paths[second] or len(small.frames) < FEW_POINTS:
            return False
    tolerance = _tolerance(large)
    points, others = (np.c_[2.0 * p.frames, p.positions / tolerance] for p in (small, large))
    return bool(np.all(KDTree(others).query(points, p=np.inf)[0] <= 1))
