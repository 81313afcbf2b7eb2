"""NumPy arrays, alone or by name, and NumPy's files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError, unknown
from sptlab.io.files import check_archive, open_seekable, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import find_columns
from sptlab.io.tabular.table import NoTracksError, Table, check_points
from sptlab.tracks import AXES, Source

FEW = 5  # an axis shorter than this is not time
MAX_COLUMNS = 100


def read(path: Path, options: ReadOptions) -> Table:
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


def array_table(array: np.ndarray, options: ReadOptions) -> Table:
    """(points,), (points, dims), (tracks, points, dims), a matrix of columns, or records."""
    source = Source("array", "array")
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(float), np.nan)
    if array.dtype.names:
        return Table(pd.DataFrame(array.ravel()), source)
    if array.dtype.kind not in "iuf" or not array.size or not 1 <= array.ndim <= 3:
        raise NoTracksError(f"its {array.dtype} values of shape {array.shape} are no positions.")
    array = np.asarray(array, array.dtype.newbyteorder("="))
    if array.ndim == 3:
        return Table(_stack_rows(array), source)
    array = array.reshape(len(array), -1)
    is_wide = array.shape[1] > MAX_COLUMNS or len(array) == 1 < array.shape[1] - len(AXES)
    if is_wide and len(array) > MAX_COLUMNS:
        raise NoTracksError(
            f"a matrix of shape {array.shape} is no table. If each row is a 1D track, "
            "give it the shape (tracks, points, 1), or save it under the name x."
        )
    rows = pd.DataFrame(array.T if is_wide else array, copy=False).rename(columns=str)
    if "x" not in options.columns and not is_wide and _only_coordinates(array):
        rows.columns = list(AXES[: array.shape[1]])
    return Table(rows, source)


def _only_coordinates(matrix: np.ndarray) -> bool:
    """Whether no column could be a time, a frame or a track id."""
    if matrix.shape[1] > len(AXES):
        return False
    whole = np.all(matrix == np.rint(matrix), axis=0) & matrix.any(axis=0)
    rising = np.all(np.diff(matrix, axis=0) >= 0, axis=0) & (matrix[-1] > matrix[0])
    return len(matrix) < FEW or not np.any(whole | rising)


def _stack_rows(stack: np.ndarray) -> pd.DataFrame:
    count, points, dims = stack.shape
    if dims > len(AXES) or (min(count, points) >= FEW and _time_axis(stack) == 0):
        raise SptlabError(
            f"its shape {stack.shape} does not look like (tracks, points, dims), with 1 to 3 dims "
            "and time along the second axis. Transpose it."
        )
    check_points(count * points)
    track, frame = np.indices((count, points)).reshape(2, -1)
    coordinates = dict(zip(AXES, stack.reshape(-1, dims).T, strict=False))
    return pd.DataFrame({"track": track, "frame": frame, **coordinates}, copy=False)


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
    elif len(arrays) == 1:
        table = array_table(arrays[names[0]], options)
    else:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise NoTracksError(
            f"none of its arrays is named as a position. It holds: {shapes or 'no arrays'}. "
            "Give columns.x=NAME for a coordinate, or variable=NAME for a matrix of columns."
        )
    return replace(table.with_source(format=format), used=("variable",))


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
        notes.append(f"Each of the {count} {'rows' if axis else 'columns'} of x is a track.")
    return Table(pd.DataFrame(columns), Source("", notes=tuple(notes)))
