"""From a table of points to Tracks."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.tracks import timing
from sptlab.tracks.calibration import frame_interval, length_scale, stated_interval
from sptlab.tracks.columns import find_columns, split_name
from sptlab.tracks.core import AXES, Source, Tracks
from sptlab.tracks.options import ReadOptions
from sptlab.tracks.table import NoTracksError, Table, as_text, check_points, naming
from sptlab.tracks.units import FRAME, time_unit

MAX_FRAME = 2**32
# A column that only one tracker writes.
TRACKERS = {"POSITION_X": "TrackMate", "NPSCORE": "MOSAIC", "COLLECTION": "Imaris"}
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
    tracker = next((TRACKERS[name.upper()] for name in headers if name.upper() in TRACKERS), None)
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
    values = {role: table.numbers(roles[role]) for role in (*AXES, "frame", "t") if role in roles}
    for role in ("y", "z", "t"):
        if role in values and np.isnan(values[role]).all():
            del values[role]
    if "frame" in values:
        number = values["frame"]
        wrong = np.abs(number) > MAX_FRAME
        if number.dtype.kind == "f":
            wrong |= np.abs(np.nan_to_num(number) - np.rint(np.nan_to_num(number))) > 1e-6
        table.refuse(wrong, roles["frame"], "is not a frame number")
    codes, ids = _track_codes(table, roles.get("track"))
    if "frame" not in values and "t" not in values:
        values["frame"] = pd.Series(codes).groupby(codes).cumcount().to_numpy()
        notes.append("There is no frame or time column, so each row of a track is one frame.")

    kept, dropped = _usable(table, values, codes)
    order = _order(values, codes, kept)
    codes = codes[order]
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    ids = ids[codes[starts]]
    del codes, kept
    values = {role: column[order] for role, column in values.items()}

    units = {role: _unit(table, role, roles[role]) for role in values if role in roles}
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


def _track_codes(table: Table, column: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index into the sorted ids, or -1 for a point in no track; and those ids."""
    if column is None:
        return np.zeros(len(table.rows), dtype=np.int64), np.zeros(1, dtype=np.int64)
    codes, ids = pd.factorize(table.rows.iloc[:, column])
    ids = pd.Series(ids)
    if ids.dtype.kind not in "iuf":
        ids = as_text(ids)
        if ids.dropna().str.fullmatch(r"-?\d{1,15}([.,]0*)?").all():
            ids = pd.to_numeric(ids.str.replace(",", "."))
    if ids.dtype.kind in "iuf":
        ids = ids.convert_dtypes()
        ids = ids.mask(ids == -1)  # how several trackers mark an unlinked point
    recoded, unique = pd.factorize(ids, sort=True)
    return np.append(recoded, -1)[codes], np.asarray(unique)


def _usable(
    table: Table, values: dict[str, np.ndarray], codes: np.ndarray
) -> tuple[np.ndarray, dict[str, int]]:
    """Which rows are points of a track, and how many are not, by reason."""
    lacking = {role: ~np.isfinite(column) for role, column in values.items()}
    reasons = {
        "no position": np.logical_or.reduce([lacking[axis] for axis in AXES if axis in lacking]),
        "in no track": codes < 0,
        "no frame or time": lacking["frame" if "frame" in lacking else "t"],
    }
    kept = np.ones(len(codes), dtype=bool)
    suspects = np.flatnonzero(lacking["x"])
    if len(suspects):  # a blank row is no point
        cells = table.rows.iloc[suspects].astype("str").fillna("")
        kept[suspects] = cells.apply(lambda column: column.str.strip() != "").any(axis=1)
    dropped = Counter(table.source.dropped)
    for reason, wrong in reasons.items():
        dropped[reason] += int(np.count_nonzero(kept & wrong))
        kept &= ~wrong
    if not kept.any():
        counts = ", ".join(f"{count} {reason}" for reason, count in (+dropped).items())
        raise SptlabError(
            f"it holds no tracked points ({counts or 'there are no rows of data'}). "
            "Export the tracks again, or choose other columns with columns.*."
        )
    return kept, dict(+dropped)


def _order(
    values: dict[str, np.ndarray], codes: np.ndarray, kept: np.ndarray
) -> np.ndarray | slice:
    """The kept rows by track and time."""
    rows: np.ndarray | slice = slice(None) if kept.all() else np.flatnonzero(kept)
    if "frame" in values:
        when = np.rint(values["frame"][rows]).astype(np.int64)
    else:
        when = pd.factorize(values["t"][rows], sort=True)[0]
    when -= when.min()
    key = codes[rows] * (when.max() + 1) + when
    if np.all(key[1:] > key[:-1]):
        return rows
    order = np.argsort(key)
    key = key[order]
    if isinstance(rows, np.ndarray):
        order = rows[order]
    # Within a repeated frame, position decides. Within a repeated time, rounding may be the cause.
    repeats = np.flatnonzero(key[1:] == key[:-1])
    tied = np.union1d(repeats, repeats + 1)
    ties = [values[axis][order[tied]] for axis in AXES if axis in values and "frame" in values]
    order[tied] = order[tied][np.lexsort([order[tied], *ties, key[tied]])]
    return order


def _unit(table: Table, role: str, column: int) -> str:
    """The unit that the file states for a column, as it spells it."""
    header = str(table.rows.columns[column])
    if table.rows.dtypes.iloc[column].kind == "m":
        return "s"
    stated = table.units.get(header) or split_name(header)[1]
    names = [str(name).strip().lower() for name in table.rows.columns]
    if stated or role not in AXES or "unit" not in names:
        return stated
    units = as_text(table.rows.iloc[:, names.index("unit")].drop_duplicates()).dropna().unique()
    if len(units) > 1:
        raise SptlabError(f"its rows are in both {units[0]} and {units[1]}. Convert them to one.")
    return next(iter(units), "")


def _moving_axes(values: dict[str, np.ndarray], starts: np.ndarray, notes: list[str]) -> list[str]:
    """The axes, less a filler such as z = 0, which would lower every D."""

    def moves(axis: str) -> bool:
        changed = values[axis][1:] != values[axis][:-1]
        changed[starts[1:] - 1] = False
        return bool(changed.any())

    axes = [axis for axis in AXES if axis in values]
    for axis in axes[:0:-1]:
        zero = not values[axis].any()
        if (zero and axis == "z") or (not moves(axis) and (zero or axis == "z") and moves("x")):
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
    times = values["t"].astype(np.float64) if "t" in values else None
    if "frame" in values:
        frames = np.rint(values["frame"]).astype(np.int64)
    elif times is not None and _counts_frames(times, unit):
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
            raise SptlabError(f"{cause}. Give dt= to go by the frame numbers alone.")
        notes.append(f"The frame numbers and dt= are used, though {cause}.")
        return frames, None
    return frames, stated_interval(step, unit, table.source.format.startswith("TrackMate"), notes)


def _counts_frames(times: np.ndarray, unit: str) -> bool:
    """Whether a time column is a frame index, as Imaris's is."""
    if unit and time_unit(unit) != FRAME:
        return False
    if np.abs(times).max() > MAX_FRAME or np.any(times != np.rint(times)):
        return False
    return bool(unit) or not np.any(np.diff(times) > 0) or bool(np.any(np.diff(times) == 1))


def _channels(
    table: Table, roles: dict[str, int], order: np.ndarray | slice
) -> dict[str, np.ndarray]:
    """The label, and every named column that has no role."""
    channels = {}
    if "label" in roles:
        labels = table.rows.iloc[:, roles["label"]]
        is_text = labels.dtype.kind == "O"
        channels["label"] = _array(labels.astype("str").str.strip() if is_text else labels, order)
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
    return np.append(np.asarray(texts, dtype=object), "")[codes[order]]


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
