"""MAT files: u-track's and Spot-On's structs, other structs, cells of tracks, and arrays."""

import faulthandler
import os
import warnings
from contextlib import suppress
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io.matlab import MatlabOpaque, loadmat, matfile_version, whosmat
from scipy.sparse import csc_array

from sptlab.errors import SptlabError
from sptlab.io.arrays import chosen, named_table
from sptlab.io.files import check_size, open_seekable, parsing
from sptlab.io.hdf5 import datasets_in, open_hdf5
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import NAMES, split_name
from sptlab.io.tabular.table import NoTracksError, Table
from sptlab.io.tabular.units import PIXEL
from sptlab.tracks import AXES, MICRON, Source

UTRACK = "tracksCoordAmpCG"
UTRACK_COLUMNS = ("x", "y", "z", "amplitude", "x_std", "y_std", "z_std", "amplitude_std")


def read(path: Path, options: ReadOptions) -> Table:
    """Read the one variable that holds tracks, or the arrays that are named as columns are."""
    with parsing("a MAT file"):
        with open_seekable(path) as stream:
            is_hdf5 = matfile_version(stream)[0] == 2
        if not is_hdf5 and _crashes(path):
            raise ValueError("it is damaged")
        loaded = _load_hdf5(path) if is_hdf5 else _load(path)
    arrays = {name: value for name, value in loaded.items() if type(value) is np.ndarray}
    has_objects = any(isinstance(value, MatlabOpaque) or value is None for value in loaded.values())
    if has_objects and all(name.startswith("__") for name in arrays):
        raise NoTracksError(
            "it holds only MATLAB objects, such as tables, which MATLAB alone can read. "
            "Save the points with writetable, or as a struct or a matrix."
        )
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
        fields = {name: value for name, value in fields.items() if type(value) is np.ndarray}
        return named_table(fields, options, "MAT struct", first_id=1)
    with parsing(f"tracks in {structs[0]}"):
        reader = _utrack if UTRACK in (array.dtype.names or ()) else _structs
        table = reader(array) if array.dtype.names else _cells(array)
    return table.using("variable")


def _load(path: Path) -> dict[str, Any]:
    with open_seekable(path) as stream, warnings.catch_warnings(action="ignore"):
        with suppress(TypeError):  # SciPy cannot list a file with objects, which have no shape
            check_size(sum(prod(shape) for _, shape, _ in whosmat(stream)), path)
        stream.seek(0)
        return loadmat(stream, spmatrix=False)


def _load_hdf5(path: Path) -> dict[str, Any]:
    """The variables of a version 7.3 file, as SciPy gives those of older ones; None for objects."""
    with open_hdf5(path, "a version 7.3 MAT file") as file:
        arrays = set(datasets_in(file, path).values())

        @cache  # cells may refer to one value many times
        def value(item: Any) -> Any:
            if "MATLAB_object_decode" in item.attrs:
                return None
            if "MATLAB_sparse" in item.attrs:
                parts: tuple[Any, ...] = tuple(
                    item[name][()] if name in item else [] for name in ("data", "ir", "jc")
                )
                return csc_array(parts, (int(item.attrs["MATLAB_sparse"]), len(parts[2]) - 1))
            if not hasattr(item, "dtype"):
                return struct(item)
            if item.attrs.get("MATLAB_empty") or item not in arrays:
                return np.empty((0, 0))
            array = item[()].T  # MATLAB stores columns first
            if array.dtype == object:
                return np.vectorize(lambda reference: value(file[reference]), [object])(array)
            if item.attrs.get("MATLAB_class") == b"char":
                return np.array([row.astype("<u2").tobytes().decode("utf-16le") for row in array])
            return array

        def struct(group: Any) -> np.ndarray:
            """In an array of structs, each field is a list of references without a class."""
            fields = {name: value(item) for name, item in group.items()}
            is_array = all("MATLAB_class" not in item.attrs for item in group.values())
            shape = next(iter(fields.values())).shape if is_array and fields else (1, 1)
            structs = np.empty(shape, [(name, object) for name in fields])
            for name, field in fields.items():
                structs[name][... if is_array else (0, 0)] = field
            return structs

        return {name: value(item) for name, item in file.items() if not name.startswith("#")}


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
