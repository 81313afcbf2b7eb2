"""From a table of points to Tracks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import split_name
from sptlab.io.tabular.points import gather, in_order, role_values, track_codes, usable
from sptlab.io.tabular.roles import find_roles, with_tracker
from sptlab.io.tabular.table import Table, as_text, check_points, naming
from sptlab.io.tabular.timing import frames_and_step
from sptlab.io.tabular.units import frame_interval, length_scale, stated_interval
from sptlab.tracks import AXES, Source, Tracks

FORMAT_OPTIONS = {
    "timestep": "LAMMPS dumps (other files take dt=)",
    "variable": "MAT files, npz files and workbooks",
    **dict.fromkeys(("types", "molecules", "masses", "topology"), "MD trajectories"),
}


def frame_table(frame: pd.DataFrame, format: str = "DataFrame") -> Table:
    """A DataFrame as a table. A named index counts as columns, after the others."""
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    columns = {str(level): frame.index.get_level_values(level) for level in levels}
    table = Table(frame.assign(**columns).reset_index(drop=True), Source(format, format))
    if not (stated := frame.attrs.get("sptlab")):  # as `Tracks.to_frame` leaves it
        return table
    first, *others = stated["files"].values()
    common = first if all(other == first for other in others) else {}
    units = {} if stated["unit"] == Tracks.unit else dict.fromkeys(AXES, stated["unit"])
    return replace(table, units=units, files=stated["files"]).with_source(**common)


def build(table: Table, options: ReadOptions) -> list[Tracks]:
    """The table's tracks: one Tracks, or one for each value of its `file` column.

    To save memory this empties `table.rows`.
    """
    check_points(len(table.rows))
    for name, formats in FORMAT_OPTIONS.items():
        if getattr(options, name) and name not in table.used:
            raise SptlabError(f"{name}= is only for {formats}. Leave it out.")
    table = with_tracker(table)
    roles = find_roles(table, options)
    if "file" not in roles:
        return [_build(table, roles, options)]
    parts = []
    codes, names = pd.factorize(table.rows.iloc[:, roles["file"]])
    files = pd.Categorical(as_text(pd.Series(names))).take(codes, allow_fill=True)
    table.refuse(files.isna() & np.isfinite(table.numbers(roles["x"])), roles["file"], "is empty")
    for name, index in table.rows.groupby(files).indices.items():
        part = replace(table, rows=table.rows.take(index))
        part = part.with_source(name=name, **table.files.get(name, {}))
        with naming(f"file {name!r}"):
            parts.append(_build(part, roles, options))
    return parts or [_build(table, roles, options)]


def _build(table: Table, roles: dict[str, int], options: ReadOptions) -> Tracks:
    notes = list(table.source.notes)
    values = role_values(table, roles)
    units = {role: table.unit(roles[role], per_row=role in AXES) for role in values}
    codes, ids = track_codes(table, roles.get("track"))
    if "frame" not in values and "t" not in values:
        values["frame"] = pd.Series(codes).groupby(codes).cumcount().to_numpy()
        notes.append("There is no frame or time column, so each row of a track is one frame.")
    kept, dropped = usable(table, values, codes)
    order = in_order(values, codes, kept)
    channels = _channels(table, roles)
    track_header = table.headers[roles["track"]] if "track" in roles else None
    values["track"] = codes
    del codes
    table.clear()
    gather(values, order)
    gather(channels, order)

    codes = values.pop("track")
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    ids = codes[starts] if ids is None else ids[codes[starts]]
    del codes
    axes = _moving_axes(values, starts, notes)
    factors, unit = length_scale([units[axis] for axis in axes], options, notes)
    positions = np.empty((len(values["x"]), len(axes)))
    for i, axis in enumerate(axes):
        np.multiply(values.pop(axis), factors[i], out=positions[:, i])
    frames, step = frames_and_step(values, starts, order, units.get("t", ""), options, notes)
    dt = stated_interval(step, units["t"], table.is_trackmate, notes) if step else table.source.dt
    dt = frame_interval(dt, options, notes)
    faults = _faults(frames, starts, notes)
    if "track" not in options.columns or track_header is None:
        _check_linked(track_header, faults, len(ids) == len(frames) > 1)

    for name, channel in channels.items():
        channels[name] = np.require(channel, requirements=["OWNDATA", "WRITEABLE"])
    box = table.source.box and tuple(np.multiply(table.source.box, factors[0]).tolist())
    return Tracks(
        positions=positions,
        frames=frames,
        offsets=np.append(starts, len(frames)),
        ids=ids,
        source=np.zeros(len(ids), dtype=np.int64),
        sources=(replace(table.source, dt=dt, dropped=dropped, notes=tuple(notes), box=box),),
        unit=unit,
        channels=channels,
        faults=faults,
    )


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
            notes.append(f"{axis} {what}, so the tracks are {len(axes)}D.")
    return axes


def _faults(frames: np.ndarray, starts: np.ndarray, notes: list[str]) -> dict[int, str]:
    steps = np.diff(frames)
    steps[starts[1:] - 1] = -1
    if steps.max(initial=0) > 1 and not np.any(steps == 1):
        notes.append(
            "No track has two successive frames, so every step spans a gap. If only every nth "
            "frame was kept, divide the frame numbers by n and give dt= for the kept ones."
        )
    repeats = np.flatnonzero(steps == 0)
    tracks, first = np.unique(np.searchsorted(starts, repeats, "right") - 1, return_index=True)
    return {
        int(track): f"more than one point in frame {frame}"
        for track, frame in zip(tracks, frames[repeats[first]], strict=True)
    }


def _check_linked(track_header: str | None, faults: dict[int, str], all_single: bool) -> None:
    """Refuse localisations that nothing links, which would pass for one track or for many."""
    mend = "Give columns.track= if a column holds the track, or link the points in a tracker."
    if track_header is None and faults:
        raise SptlabError(f"no column names a track, yet there is {faults[0]}. {mend}")
    if track_header and split_name(track_header)[0] == "id" and all_single:
        raise SptlabError(f"column {track_header!r} numbers the points, not tracks. {mend}")
