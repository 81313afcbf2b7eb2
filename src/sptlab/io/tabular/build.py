"""`build`, which turns a table of points into Tracks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.periodic import unwrap_tracks
from sptlab.io.tabular.columns import split_name
from sptlab.io.tabular.identity import find_clock_column, find_track_column, recordings
from sptlab.io.tabular.points import gather, in_order, role_values, track_codes, usable
from sptlab.io.tabular.reshape import from_wide, without_totals
from sptlab.io.tabular.table import Table, check_points, naming
from sptlab.io.tabular.timing import clock_of
from sptlab.io.tabular.trackers import (
    UNKNOWN,
    Tracker,
    find_roles,
    flagged_rows,
    follow_links,
    tracker_of,
)
from sptlab.io.tabular.units import length_scale
from sptlab.report.notes import Remark
from sptlab.tracks import AXES, Source, Tracks

FORMAT_OPTIONS = {
    "timestep": "MD trajectories that count their steps (other files take dt=)",
    "variable": "MAT, npz and HDF5 files and workbooks",
    "types": "MD trajectories and body parts",
    **dict.fromkeys(("molecules", "masses", "topology"), "MD trajectories"),
}
LINK = "Give columns.track= if a column holds the track, or link the points in a tracker."


def build(table: Table, options: ReadOptions) -> list[Tracks]:
    """Return the table's tracks, as one Tracks for each recording in it.

    To save memory this empties `table.rows`.
    """
    check_points(len(table.rows))
    table, tracker = without_totals(table), tracker_of(table)
    if not table.source.format.startswith(tracker.name):
        table = table.with_source(format=f"{tracker.name} table")
    if tracker is UNKNOWN or tracker.has_body_parts:
        table = from_wide(table, options, tracker.has_body_parts)
    for name, formats in FORMAT_OPTIONS.items():
        if getattr(options, name) and name not in table.used:
            raise SptlabError(f"{name}= is only for {formats}. Leave it out.")
    roles = find_roles(table, tracker, options)
    files = recordings(table, roles)
    if files is None or files.isna().all():
        return [_build(table, tracker, roles, options)]
    parts = []
    for name, index in table.rows.groupby(files).indices.items():
        part = replace(table, rows=table.rows.take(index))
        part = part.with_source(name=name, **table.files.get(name, {}))
        with naming(f"file {name!r}"):
            parts.append(_build(part, tracker, roles, options))
    return parts


def _build(table: Table, tracker: Tracker, roles: dict[str, int], options: ReadOptions) -> Tracks:
    if "track" not in options.columns:
        table, roles = _with_track_column(follow_links(table, tracker, roles), roles)
    notes = list(table.source.notes)
    has_clock = {"frame", "t"} & {*roles, *options.columns}
    if not has_clock and (found := find_clock_column(table, roles)):
        role, column = found
        roles = roles | {role: column}
        what = "counts frames, so it is the frame" if role == "frame" else "is taken as the time"
        notes.append(Remark(f"The column {table.headers[column]!r} {what}."))
    values = role_values(table, roles)
    units = {
        role: table.unit(roles[role], per_row=role in AXES) or tracker.units.get(role, "")
        for role in values
    }
    codes, ids = track_codes(table, roles.get("track"))
    if "frame" not in values and "t" not in values:
        values["frame"] = pd.Series(codes).groupby(codes).cumcount().to_numpy()
        notes.append(
            Remark("There is no frame or time column, so each row of a track is one frame.")
        )
    kept, dropped = usable(table, values, codes, flagged_rows(table, tracker, roles, options))
    order = in_order(values, codes, kept)
    channels = _channels(table, roles)
    values["track"] = codes
    del codes
    table.clear()
    gather(values, order)
    gather(channels, order)

    codes = values.pop("track")
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    ids = codes[starts] if ids is None else ids[codes[starts]]
    del codes
    positions, unit, source = _positions(values, starts, units, table, options, notes)
    clock = clock_of(values, starts, order, units.get("t", ""), table, options, notes)
    faults = _repeated_frames(clock.frames, starts)
    if faults and "track" not in roles:
        raise SptlabError(f"no column names a track, yet there is {faults[0]}. {LINK}")
    if table.faults:
        faults |= {i: table.faults[name] for i, name in enumerate(ids) if name in table.faults}

    owned: Any = ["OWNDATA", "WRITEABLE"]
    return Tracks(
        positions=positions,
        frames=clock.frames,
        offsets=np.append(starts, len(positions)),
        ids=ids,
        source=np.zeros(len(ids), dtype=np.int64),
        sources=(replace(source, dt=clock.dt, dropped=dropped, notes=tuple(notes)),),
        unit=unit,
        channels={name: np.require(column, None, owned) for name, column in channels.items()},
        faults=faults,
        times=clock.times,
    )


def _with_track_column(table: Table, roles: dict[str, int]) -> tuple[Table, dict[str, int]]:
    """Look for the track ids among the other columns, if none is named so."""
    header = table.headers[roles["track"]] if "track" in roles else ""
    is_id = split_name(header)[0] == "id" and len(table.rows) > 1
    numbers_points = is_id and table.rows.iloc[:, roles["track"]].is_unique
    if header and not numbers_points:
        return table, roles
    others = {role: column for role, column in roles.items() if role != "track"}
    column = find_track_column(table, others)
    if column is None:
        if numbers_points:
            raise SptlabError(f"column {header!r} numbers the points, not tracks. {LINK}")
        return table, roles
    note = f"The column {table.headers[column]!r} tells particles apart, so it is the track."
    others = {role: other for role, other in others.items() if other != column}
    return table.with_notes(note), others | {"track": column}


def _channels(table: Table, roles: dict[str, int]) -> dict[str, np.ndarray]:
    """The label, and every named column that has no role."""
    channels = {}
    if "label" in roles and table.rows.iloc[:, roles["label"]].notna().any():
        channels["label"] = table.array(roles["label"])
    for i, header in enumerate(table.headers):
        name = header.strip()
        if name and i not in roles.values():
            while name in (*AXES, "file", "track", "frame", "label", *channels):
                name += "_"
            channels[name] = table.array(i)
    return channels


def _positions(
    values: dict[str, np.ndarray],
    starts: np.ndarray,
    units: dict[str, str],
    table: Table,
    options: ReadOptions,
    notes: list[str],
) -> tuple[np.ndarray, str, Source]:
    """The continuous, scaled positions, their unit, and the source with its box in that unit."""
    present = [axis for axis in AXES if axis in values]
    axes = _moving_axes(values, starts, notes)
    lattice = None if table.source.lattice is None else np.array(table.source.lattice)
    if not table.is_unwrapped:
        edges = unwrap_tracks(values, axes, starts, options.per_axis("box", present))
        lattice = lattice if edges is None else np.diag(edges)
    sizes = options.per_axis("pixel_size", present)
    factors, unit = length_scale({axis: units[axis] for axis in axes}, sizes, options, notes)
    positions = np.empty((len(values["x"]), len(axes)))
    for i, axis in enumerate(axes):
        np.multiply(values.pop(axis), factors[i], out=positions[:, i])
    if lattice is None:
        return positions, unit, table.source
    lattice = lattice * (factors if len(factors) == len(lattice) else factors[0])
    box = tuple(np.linalg.norm(lattice, axis=1).tolist())
    source = replace(table.source, box=box, lattice=tuple(map(tuple, lattice.tolist())))
    return positions, unit, source


def _moving_axes(values: dict[str, np.ndarray], starts: np.ndarray, notes: list[str]) -> list[str]:
    """The axes, less a filler such as z = 0, which would lower every D."""

    def moves(axis: str) -> bool:
        changed = values[axis][1:] != values[axis][:-1]
        changed[starts[1:] - 1] = False
        return bool(changed.any())

    axes = [axis for axis in AXES if axis in values]
    for axis in axes[:0:-1]:
        if moves(axis):
            continue
        zero = not values[axis].any()
        if (zero and axis == "z") or moves("x"):
            axes.remove(axis)
            what = "is all zero" if zero else "never changes within a track"
            notes.append(Remark(f"{axis} {what}, so the tracks are {len(axes)}D."))
    return axes


def _repeated_frames(frames: np.ndarray, starts: np.ndarray) -> dict[int, str]:
    """The fault of each track that has two points in one frame."""
    same = frames[1:] == frames[:-1]
    same[starts[1:] - 1] = False
    repeats = np.flatnonzero(same)
    tracks, first = np.unique(np.searchsorted(starts, repeats, "right") - 1, return_index=True)
    return {
        int(track): f"more than one point in frame {frame}"
        for track, frame in zip(tracks, frames[repeats[first]], strict=True)
    }
