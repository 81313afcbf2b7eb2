"""MAT files: u-track's and Spot-On's structs, other structs, cells of tracks, and arrays."""

import faulthandler
import os
import warnings
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io.matlab import loadmat, matfile_version, whosmat

from sptlab.errors import SptlabError
from sptlab.io.arrays import chosen, named_table
from sptlab.io.files import check_size, open_seekable, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import NAMES, split_name
from sptlab.io.tabular.table import Table
from sptlab.io.tabular.units import PIXEL
from sptlab.tracks import AXES, MICRON, Source

UTRACK = "tracksCoordAmpCG"
UTRACK_COLUMNS = ("x", "y", "z", "amplitude", "x_std", "y_std", "z_std", "amplitude_std")


def read(path: Path, options: ReadOptions) -> Table:
    with parsing("a MAT file"):
        if _crashes(path):
            raise ValueError("it is damaged")
        loaded = _load(path)
    arrays = {name: value for name, value in loaded.items() if isinstance(value, np.ndarray)}
    arrays = chosen({name: a for name, a in arrays.items() if not name.startswith("__")}, options)
    structs = [name for name, array in arrays.items() if _holds_tracks(array, options)]
    if structs[1:]:
        raise SptlabError(f"{', '.join(structs)} all hold tracks. Choose with variable=.")
    if not structs and len(arrays) == 1:
        structs = [name for name, array in arrays.items() if array.dtype == object]
    if not structs:
        numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "iuf"}
        return named_table(numeric, options, "MAT arrays", first_id=1)
    array = arrays[structs[0]].ravel(order="F")
    if array.size == 1 and array.dtype.names and not {UTRACK, "xy"} & set(array.dtype.names):
        fields = {name: array[0][name] for name in array.dtype.names}
        return named_table(fields, options, "MAT struct", first_id=1)
    with parsing(f"tracks in {structs[0]}"):
        reader = _utrack if UTRACK in (array.dtype.names or ()) else _structs
        table = reader(array) if array.dtype.names else _cells(array)
    return replace(table, used=("variable",))


def _load(path: Path) -> dict[str, Any]:
    with open_seekable(path) as stream:
        if matfile_version(stream)[0] == 2:
            raise SptlabError("it is a version 7.3 MAT file. Save it in MATLAB with '-v7'.")
        check_size(sum(prod(shape) for _, shape, _ in whosmat(stream)), path)
        return loadmat(stream, spmatrix=False)


def _crashes(path: Path) -> bool:
    """One wrong byte can make SciPy's reader end the process, so a forked copy goes first."""
    if not hasattr(os, "fork"):
        return False
    with warnings.catch_warnings(action="ignore"):  # about threads, which the copy does not need
        if child := os.fork():
            return os.WIFSIGNALED(os.waitpid(child, 0)[1])
        try:
            faulthandler.disable()
            _load(path)
        finally:
            os._exit(0)


def _holds_tracks(array: np.ndarray, options: ReadOptions) -> bool:
    fields = array.dtype.names or ()
    named = {UTRACK, "xy", options.columns.get("x")} & set(fields)
    return bool(named) or any(split_name(field)[0] in NAMES["x"] for field in fields)


def _utrack(compounds: np.ndarray) -> Table:
    """A compound track has a row for each segment, and eight values for each frame."""
    blocks, frames, ids = [], [], []
    for number, compound in enumerate(compounds, start=1):
        segments = compound[UTRACK]
        if not isinstance(segments, np.ndarray):  # sparse, with zeros in place of NaN
            segments = np.where(segments.toarray() == 0, np.nan, segments.toarray())
            segments[:, 2::8] = np.nan_to_num(segments[:, 2::8])
        first = int(compound["seqOfEvents"][:, 0].min())
        for part, segment in enumerate(segments, start=1):
            points = segment.reshape(-1, len(UTRACK_COLUMNS))
            seen = np.flatnonzero(np.isfinite(points[:, 0]))
            blocks.append(points[seen])
            frames.append(first + seen)
            ids += [f"{number}_{part}" if len(segments) > 1 else str(number)] * len(seen)
    rows = pd.DataFrame(np.concatenate(blocks), columns=list(UTRACK_COLUMNS))
    rows = rows.assign(frame=np.concatenate(frames), track=ids)
    return Table(rows, Source("", "u-track"), dict.fromkeys(AXES, PIXEL))


def _structs(structs: np.ndarray) -> Table:
    """An element for each track. Spot-On's has the fields xy (µm), Frame and TimeStamp (s)."""
    fields = list(structs.dtype.names or ())
    columns = {}
    if "xy" in fields:
        fields.remove("xy")
        lengths = [len(xy) for xy in structs["xy"]]
        columns = dict(zip(AXES, _stacked(structs["xy"]).T, strict=False))
    else:
        lengths = [
            max(value.size for value in element.item() if value.dtype.kind in "iuf")
            for element in structs
        ]
    passed = []
    for field in fields:
        sizes = [value.size for value in structs[field]]
        if sizes == lengths or set(sizes) == {1}:
            values = np.concatenate([value.ravel() for value in structs[field]])
            columns[field] = values if sizes == lengths else np.repeat(values, lengths)
        elif any(split_name(field)[0] in NAMES[role] for role in (*AXES, "frame", "t")):
            raise SptlabError(f"the field {field} does not have a value for each point. Mend it.")
        else:
            passed.append(field)
    rows = pd.DataFrame(columns | {"track": np.repeat(np.arange(len(structs)) + 1, lengths)})
    notes = (f"Passed over, with no value for each point: {', '.join(passed)}.",) if passed else ()
    if {"xy", "Frame", "TimeStamp"} <= set(structs.dtype.names or ()):
        units = dict.fromkeys(AXES, MICRON) | {"TimeStamp": "s"}
        return Table(rows, Source("", "Spot-On trackedPar", notes=notes), units)
    return Table(rows, Source("", "MAT struct", notes=notes))


def _cells(cells: np.ndarray) -> Table:
    """A matrix for each track, whose columns have no names."""
    rows = pd.DataFrame(_stacked(cells)).rename(columns=str)
    track = np.repeat(np.arange(len(cells)) + 1, [len(cell) for cell in cells])
    return Table(rows.assign(track=track), Source("", "MAT cells"))


def _stacked(matrices: np.ndarray) -> np.ndarray:
    return np.concatenate([matrix for matrix in matrices if matrix.size], dtype=np.float64)
