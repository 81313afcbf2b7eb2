"""NumPy arrays, alone or by name, and NumPy's files."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError, unknown
from sptlab.io.files import check_archive, open_seekable, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import find_columns
from sptlab.io.tabular.table import NoTracksError, Table, check_points
from sptlab.report.notes import Remark
from sptlab.tracks import AXES, Source

FEW = 5  # an axis shorter than this is not time
MAX_COLUMNS = 100
MINFLUX = {"tid", "tim", "loc"}  # the fields of its exports: trace, seconds and metres
PADDING = "zeros that pad a track"


def read(path: Path, options: ReadOptions) -> Table:
    """Read an .npy or .npz file."""
    with parsing("NumPy arrays of numbers"), open_seekable(path) as stream:
        check_archive(stream, path)
        loaded = np.load(stream, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return array_table(loaded, options)
        return named_table(chosen(loaded, options), options, "NumPy arrays", first_id=0)


def chosen(arrays: Mapping[str, np.ndarray], options: ReadOptions) -> dict[str, np.ndarray]:
    """All of a file's arrays, or the one that `variable=` names."""
    if options.variable and options.variable not in arrays:
        raise unknown("variable", options.variable, arrays)
    return {name: arrays[name] for name in ([options.variable] if options.variable else arrays)}


def coordinate_widths(arrays: Iterable[np.ndarray]) -> set[int]:
    """Return the numbers of columns at which some array plainly holds only coordinates.

    Arrays that are read together have the same columns, so one that wanders speaks for one that
    runs straight, whose x could be taken for a time.
    """
    widths = set()
    for array in arrays:
        if array.dtype.kind in "iuf" and array.ndim in (1, 2) and len(array) >= FEW and array.size:
            matrix = np.asarray(array).reshape(len(array), -1)
            if matrix.shape[1] not in widths and _only_coordinates(matrix):
                widths.add(matrix.shape[1])
    return widths


def array_table(array: np.ndarray, options: ReadOptions, widths: Container[int] = ()) -> Table:
    """Read (points,), (points, dims), (tracks, points, dims), a matrix of columns, or records.

    A matrix with as many columns as one of `widths` is known to hold only coordinates.
    """
    source = Source("array", "array")
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(float), np.nan)
    if array.dtype.names:
        return _records_table({name: array.ravel()[name] for name in array.dtype.names}, source)
    if array.dtype.kind not in "iuf" or not array.size or not 1 <= array.ndim <= 3:
        raise NoTracksError(f"its {array.dtype} values of shape {array.shape} are no positions.")
    array = np.asarray(array, array.dtype.newbyteorder("="))
    if array.ndim == 3:
        return _stack_table(array, source, options)
    array = array.reshape(len(array), -1)
    is_wide = array.shape[1] > MAX_COLUMNS or len(array) == 1 < array.shape[1] - len(AXES)
    if is_wide and len(array) > MAX_COLUMNS:
        raise NoTracksError(
            f"a matrix of shape {array.shape} is no table. If each row is a 1D track, "
            "give it the shape (tracks, points, 1), or save it under the name x."
        )
    rows = pd.DataFrame(array.T if is_wide else array, copy=False).rename(columns=str)
    is_unnamed = "x" not in options.columns and not is_wide
    if is_unnamed and (array.shape[1] in widths or _only_coordinates(array)):
        rows.columns = list(AXES[: array.shape[1]])
    elif is_unnamed and 1 < array.shape[1] <= len(AXES):
        raise NoTracksError(
            f"its column {_suspects(array).argmax()} only rises or is all whole numbers, so it may "
            "be a coordinate, a time or an id. Give columns.x= and, as it has them, columns.y=, "
            "columns.z=, columns.t=, columns.frame= or columns.track=, each a position from 0."
        )
    return Table(rows, source)


def _only_coordinates(matrix: np.ndarray) -> bool:
    """Whether no column could be a time, a frame or a track id."""
    return matrix.shape[1] <= len(AXES) and (len(matrix) < FEW or not _suspects(matrix).any())


def _suspects(matrix: np.ndarray) -> np.ndarray:
    """Which columns are whole numbers or only rise."""
    whole = np.all(matrix == np.rint(matrix), axis=0) & matrix.any(axis=0)
    rising = np.all(np.diff(matrix, axis=0) >= 0, axis=0) & (matrix[-1] > matrix[0])
    return whole | rising


def _records_table(fields: dict[str, np.ndarray], source: Source) -> Table:
    """Fields with an entry for each point. One with a value for each axis is split."""
    if "itr" in fields and fields["itr"].dtype.names:  # MINFLUX: the last iteration is the result
        fields["loc"] = fields.pop("itr")["loc"]
    if "loc" in fields and fields["loc"].ndim == 3:
        fields["loc"] = fields["loc"][:, -1]
    columns = {name: values for name, values in fields.items() if values.ndim == 1}
    for name in (name for name in ("loc", "pos", "position") if name in fields.keys() - columns):
        columns |= dict(zip(AXES, fields[name].T, strict=False))
    units = dict.fromkeys(AXES, "m") if fields.keys() >= MINFLUX else {}
    return Table(pd.DataFrame(columns), source, units)


def _stack_table(stack: np.ndarray, source: Source, options: ReadOptions) -> Table:
    """(tracks, points, columns), where the columns are coordinates and perhaps a time."""
    count, points, width = stack.shape
    check_points(count * points)
    padding = _padding(stack)
    if padding.any():
        stack = np.where(padding[..., None], np.nan, stack)
    names = [str(i) for i in range(width)]
    if "x" not in options.columns:
        time = _time_column(stack) if width <= len(AXES) + 1 else None
        is_turned = time is None and min(count, points) >= FEW and _time_axis(stack) == 0
        if width > len(AXES) + (time is not None) or is_turned:
            raise SptlabError(
                f"its shape {stack.shape} does not look like (tracks, points, dims), with 1 to 3 "
                "dims and time along the second axis. Transpose it, or, if the last axis holds "
                "more than coordinates, give columns.x= and the others as positions along it."
            )
        names = list(AXES[:width])
        if time is not None:
            names = [*AXES[:time], "t", *AXES[time:]][:width]
            source = replace(
                source, notes=(f"Column {time} rises as a clock does, so it is time.",)
            )
    track, frame = np.indices((count, points)).reshape(2, -1)
    columns = dict(zip(names, stack.reshape(-1, width).T, strict=True)) | {"track": track}
    if "t" not in names and not {"t", "frame"} & options.columns.keys():
        columns["frame"] = frame
    return _without_padding(Table(pd.DataFrame(columns, copy=False), source), padding)


def _time_column(stack: np.ndarray) -> int | None:
    """The column that rises throughout each track, while the others go to and fro."""
    steps = np.diff(stack[:200, :2000].astype(np.float64), axis=1).reshape(-1, stack.shape[2])
    turns = np.any(steps[1:] * steps[:-1] < 0)
    steps = steps[np.isfinite(steps).all(axis=1)]
    rising = np.flatnonzero(np.all(steps > 0, axis=0))
    if len(steps) < 4 * FEW or len(rising) != 1 or not turns:
        return None
    own, first = steps[:, rising[0]], stack[:200, 0, rising[0]]
    multiples = own / np.median(own[own < 1.5 * own.min()])
    if np.abs(multiples - np.rint(multiples)).max() < 0.05 or (
        np.ptp(first) == 0
        and np.all(stack[0, :, rising[0]] == stack[-1, :, rising[0]])
        and len(stack) > 1
    ):
        return int(rising[0])
    raise SptlabError(
        f"column {rising[0]} of its last axis rises throughout each track, so it may be time or a "
        "flow. Say which, with columns.x=, columns.y= and columns.t= as positions along that axis."
    )


def _padding(stack: np.ndarray) -> np.ndarray:
    """Which points of (tracks, points, dims) are zeros that only fill a track to full length.

    A track may well start at the origin, and a walk on a lattice may end there.
    """
    is_zero = np.asarray(~stack.any(axis=2))
    before = np.logical_and.accumulate(is_zero, axis=1)
    after = np.logical_and.accumulate(is_zero[:, ::-1], axis=1)[:, ::-1]
    if not (after.any() or before[:, 1:].any()):
        return np.zeros_like(is_zero)
    steps = np.nan_to_num(np.abs(np.diff(stack.astype(np.float64), axis=1)).max(axis=2))
    longest = steps[~(is_zero[:, 1:] | is_zero[:, :-1])].max(initial=0)

    def is_reached_by_jumps(zeros: np.ndarray) -> bool:
        edges = steps[zeros[:, 1:] != zeros[:, :-1]]
        return bool(len(edges) and np.median(edges) > longest > 0)

    is_continuous = np.any(np.nan_to_num(stack % 1) != 0)
    rests = np.any(after[:, :-1] & ~before[:, :-1])
    pads_end = is_reached_by_jumps(after) or (is_continuous and rests)
    return (after & pads_end) | (before & is_reached_by_jumps(before))


def _without_padding(table: Table, padding: np.ndarray) -> Table:
    if not padding.any():
        return table
    table = replace(table, rows=table.rows[~padding.ravel()])
    return table.with_source(dropped={PADDING: int(padding.sum())})


def _time_axis(array: np.ndarray) -> int | None:
    """Of the first two axes, the one along which neighbours are clearly closer."""
    corner = array[:200, :200].astype(float)
    gaps = [np.abs(np.diff(corner, axis=axis)) for axis in (0, 1)]
    down, across = (np.median(gap[gap > 0]) if np.any(gap > 0) else np.inf for gap in gaps)
    return 0 if down < 0.6 * across else 1 if across < 0.6 * down else None


def named_table(
    arrays: Mapping[str, np.ndarray], options: ReadOptions, format: str, first_id: int
) -> Table:
    """Arrays named as columns are, each a vector or a matrix of tracks; or a single array."""
    arrays = {name: array for name, array in arrays.items() if array.size > 1}
    names = list(arrays)
    by_position = str(options.columns.get("x")).isdecimal()
    roles = {} if by_position else find_columns(names, options.columns)
    if "x" in roles and arrays[names[roles["x"]]].ndim < 3:
        table = _columns_table(arrays, {role: names[i] for role, i in roles.items()}, first_id)
    elif arrays.keys() >= MINFLUX:
        fields = {name: np.squeeze(array) for name, array in arrays.items()}
        count = len(fields["tid"])
        table = _records_table({k: v for k, v in fields.items() if len(v) == count}, Source(""))
    elif len(arrays) == 1:
        table = array_table(arrays[names[0]], options)
    else:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise NoTracksError(
            f"none of its arrays is named as a position. It holds: {shapes or 'no arrays'}. "
            "Give columns.x=NAME for a coordinate, or variable=NAME for a matrix of columns."
        )
    return table.with_source(format=format).using("variable")


def _columns_table(arrays: Mapping[str, np.ndarray], roles: dict[str, str], first_id: int) -> Table:
    x = np.atleast_2d(arrays[roles["x"]])
    check_points(x.size)
    axis = int(np.argmax(x.shape)) if min(x.shape) < FEW else _time_axis(x)
    if axis is None:
        raise SptlabError(
            f"either axis of {roles['x']} {x.shape} could be time. "
            "Save the tracks as a table with a row per point."
        )
    points, count = x.shape[axis], x.shape[1 - axis]
    columns, notes = {}, []
    for name, array in arrays.items():
        if array.shape == x.shape and array.dtype.kind in "biufU":
            columns[name] = (array if axis else array.T).ravel()
        elif array.size == max(array.shape) == points and array.dtype.kind in "biufU":
            columns[name] = np.tile(array.ravel(), count)
        elif array.size == max(array.shape) == count and array.dtype.kind in "biufU":
            columns[name] = np.repeat(array.ravel(), points)
        elif name in roles.values():
            raise SptlabError(
                f"{name} {array.shape} does not match {roles['x']} {x.shape}. "
                "Choose other arrays with columns.*, or none, as with columns.y=none."
            )
    if others := [name for name in arrays if name not in columns]:
        notes.append(f"Passed over, as they do not match {roles['x']}: {', '.join(others)}.")
    if count > 1 and "track" not in roles:
        columns["track"] = np.repeat(np.arange(count) + first_id, points)
        notes.append(
            Remark(f"Each of the {count} {'rows' if axis else 'columns'} of x is a track.")
        )
    table = Table(pd.DataFrame(columns), Source("", notes=tuple(notes)))
    coordinates = [columns[roles[name]].reshape(count, points) for name in AXES if name in roles]
    is_stack = count > 1 and all(values.dtype.kind in "iuf" for values in coordinates)
    return _without_padding(table, _padding(np.stack(coordinates, -1))) if is_stack else table
