"""From a table of points to Tracks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.tracks import timing
from sptlab.tracks.calibration import frame_interval, length_scale, stated_interval
from sptlab.tracks.columns import find_columns, split_name
from sptlab.tracks.core import AXES, Source, Tracks
from sptlab.tracks.options import ReadOptions
from sptlab.tracks.points import LARGEST, in_order, role_values, track_codes, usable
from sptlab.tracks.table import NoTracksError, Table, as_text, check_points, naming
from sptlab.tracks.units import FRAME, time_unit

# A column that only one tracker writes.
TRACKERS = {
    "POSITION_X": "TrackMate",
    "positiont": "TrackMate",
    "npscore": "MOSAIC",
    "collection": "Imaris",
}
FORMAT_OPTIONS = {
    "timestep": "LAMMPS dumps (other files take dt=)",
    "variable": "MAT files, npz files and workbooks",
    **dict.fromkeys(("types", "molecules", "masses", "topology"), "MD trajectories"),
}


def frame_table(frame: pd.DataFrame, format: str = "DataFrame") -> Table:
    """A DataFrame as a table. A named index counts as columns, after the others."""
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    columns = {str(level): frame.index.get_level_values(level) for level in levels}
    return Table(frame.assign(**columns).reset_index(drop=True), Source(format, format))


def build(table: Table, options: ReadOptions) -> list[Tracks]:
    """The table's tracks: one Tracks, or one for each value of its `file` column."""
    check_points(len(table.rows))
    for name, formats in FORMAT_OPTIONS.items():
        if getattr(options, name) and name not in table.used:
            raise SptlabError(f"{name}= is only for {formats}. Leave it out.")
    headers = [str(name) for name in table.rows.columns]
    names = {*headers, *(split_name(header)[0] for header in headers)}
    tracker = next((TRACKERS[name] for name in TRACKERS if name in names), None)
    if tracker and not table.source.format.startswith(tracker):
        table = replace(table, source=replace(table.source, format=f"{tracker} table"))
    roles = _roles(table, headers, options)
    if "file" not in roles:
        return [_build(table, roles, options)]
    parts = []
    files = as_text(table.rows.iloc[:, roles["file"]])
    nameless = files.isna().to_numpy()
    table.refuse(nameless & np.isfinite(table.numbers(roles["x"])), roles["file"], "names no file")
    for name, rows in table.rows.groupby(files.array):
        part = replace(table, rows=rows).named(str(name))
        with naming(f"file {name!r}"):
            parts.append(_build(part, roles, options))
    return parts or [_build(table, roles, options)]


def _roles(table: Table, headers: list[str], options: ReadOptions) -> dict[str, int]:
    given = dict(options.columns)
    if table.source.format.startswith("TrackMate"):
        given.setdefault("label", None)  # its LABEL names a spot
    if len(headers) == 1 and headers[0].isdecimal():
        given.setdefault("x", 0)
    roles = find_columns(headers, given)
    if "x" not in roles:
        first_rows = table.rows.head(3).to_string(index=False, max_cols=12, max_colwidth=20)
        raise NoTracksError(
            f"no column is named as a position. The first rows are\n{first_rows}\n"
            "Give columns.x= and, as the file has them, columns.y=, columns.z=, columns.frame= "
            "or columns.t=, and columns.track=, each a name or a position from 0."
        )
    return roles


def _build(table: Table, roles: dict[str, int], options: ReadOptions) -> Tracks:
    notes = list(table.source.notes)
    values = role_values(table, roles)
    codes, ids = track_codes(table, roles.get("track"))
    if "frame" not in values and "t" not in values:
        values["frame"] = pd.Series(codes).groupby(codes).cumcount().to_numpy()
        notes.append("There is no frame or time column, so each row of a track is one frame.")

    kept, dropped = usable(table, values, codes)
    order = in_order(values, codes, kept)
    codes = codes[order]
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    ids = codes[starts] if ids is None else ids[codes[starts]]
    del codes, kept
    values = {role: column[order] for role, column in values.items()}

    units = {
        role: table.unit(roles[role], per_row=role in AXES) for role in values if role in roles
    }
    axes = _moving_axes(values, starts, notes)
    factors, unit = length_scale([units[axis] for axis in axes], options, notes)
    positions = np.empty((len(values["x"]), len(axes)))
    for i, axis in enumerate(axes):
        np.multiply(values.pop(axis), factors[i], out=positions[:, i])
    frames, dt = _clock(table, values, starts, units.get("t", ""), options, notes)
    dt = frame_interval(dt or table.source.dt, options, notes)

    tracks = Tracks(
        positions=positions,
        frames=frames,
        offsets=np.append(starts, len(frames)),
        ids=ids,
        source=np.zeros(len(ids), dtype=np.int64),
        sources=(),
        unit=unit,
        channels=_channels(table, roles, order),
        faults=_faults(frames, starts, notes),
    )
    _check_linked(tracks, table, roles, options)
    box = table.source.box and tuple(np.multiply(table.source.box, factors[0]).tolist())
    source = replace(table.source, dt=dt, dropped=dropped, notes=tuple(notes), box=box)
    return replace(tracks, sources=(source,))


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
        if (zero and axis == "z") or ((zero or axis == "z") and moves("x")):
            axes.remove(axis)
            what = "is all zero" if zero else "never changes within a track"
            notes.append(f"{axis} {what}, so the tracks are {len(axes)}D.")
    return axes


def _clock(
    table: Table,
    values: dict[str, np.ndarray],
    starts: np.ndarray,
    unit: str,
    options: ReadOptions,
    notes: list[str],
) -> tuple[np.ndarray, float | None]:
    """Each point's frame, and the seconds per frame that a time column gives."""
    times = values["t"].astype(np.float64, copy=False) if "t" in values else None
    if "frame" in values:
        frames = values["frame"].astype(np.int64)
    elif times is not None and _counts_frames(times, starts, unit):
        return times.astype(np.int64), None
    elif times is not None:
        frames = timing.frames_from_times(times, starts)
    if times is None or not np.isfinite(times).all():
        return frames, None
    step = timing.interval(times, frames, starts)
    if step is None or step <= 0:
        return frames, None
    if "frame" in values and (cause := timing.uneven(times, frames, starts, step)):
        if not options.dt:
            raise SptlabError(f"{cause}. Give dt= or columns.t=none to go by the frames alone.")
        notes.append(f"The frame numbers and dt= are used, though {cause}.")
        return frames, None
    return frames, stated_interval(step, unit, table.source.format.startswith("TrackMate"), notes)


def _counts_frames(times: np.ndarray, starts: np.ndarray, unit: str) -> bool:
    """Whether a time column is a frame index, as Imaris's is."""
    if unit and time_unit(unit) != FRAME:
        return False
    if np.any(times != np.rint(times)) or np.abs(times).max() > LARGEST:
        return False
    steps = timing.within(times, starts)
    return bool(unit or np.any(steps == 1) or not steps.any())


def _channels(
    table: Table, roles: dict[str, int], order: np.ndarray | slice
) -> dict[str, np.ndarray]:
    """The label, and every named column that has no role."""
    channels = {}
    if "label" in roles and table.rows.iloc[:, roles["label"]].notna().any():
        channels["label"] = _array(table.rows.iloc[:, roles["label"]], order)
    for i, header in enumerate(table.rows.columns):
        name = str(header).strip()
        if name and i not in roles.values():
            while name in (*AXES, "file", "track", "frame", "label", *channels):
                name += "_"
            channels[name] = _array(table.rows.iloc[:, i], order)
    return channels


def _array(cells: pd.Series, order: np.ndarray | slice) -> np.ndarray:
    if cells.dtype.kind != "O":
        return np.require(cells.to_numpy()[order], requirements=["OWNDATA", "WRITEABLE"])
    codes, texts = pd.factorize(cells.astype("str"))  # one Python string for each distinct text
    tidy = texts.str.normalize("NFC").str.replace("\xa0", " ").str.strip()
    return np.append(np.asarray(tidy, dtype=object), "")[codes[order]]


def _faults(frames: np.ndarray, starts: np.ndarray, notes: list[str]) -> dict[int, str]:
    steps = np.diff(frames)
    steps[starts[1:] - 1] = -1
    if steps.max(initial=0) > 1 and not np.any(steps == 1):
        notes.append("No track has two successive frames, so every step spans a gap.")
    repeats = np.flatnonzero(steps == 0)
    tracks, first = np.unique(np.searchsorted(starts, repeats, "right") - 1, return_index=True)
    return {
        int(track): f"more than one point in frame {frame}"
        for track, frame in zip(tracks, frames[repeats[first]], strict=True)
    }


def _check_linked(
    tracks: Tracks, table: Table, roles: dict[str, int], options: ReadOptions
) -> None:
    """Refuse localisations that nothing links, which would pass for one track or for many."""
    mend = "Give columns.track= if a column holds the track, or link the points in a tracker."
    if "track" not in roles and tracks.faults:
        raise SptlabError(f"no column names a track, yet there is {tracks.faults[0]}. {mend}")
    if (
        "track" in roles
        and "track" not in options.columns
        and len(tracks) == len(tracks.frames) > 1
    ):
        header = str(table.rows.columns[roles["track"]])
        if split_name(header)[0] == "id":
            raise SptlabError(f"column {header!r} numbers the points, not tracks. {mend}")
