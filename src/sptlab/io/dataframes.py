"""pandas DataFrames: in memory, as Parquet, and as the HDF5 that trackpy and DeepLabCut write."""

import io
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import MAX_BYTES, check_size, open_seekable, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import Table, check_points
from sptlab.tracks import AXES, Source, Tracks


def frame_table(frame: pd.DataFrame, options: ReadOptions, format: str = "DataFrame") -> Table:
    """Return a DataFrame as a Table. A named index counts as columns, after the others."""
    if frame.columns.nlevels > 1:
        frame = _with_flat_names(frame)
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    columns = {str(level): frame.index.get_level_values(level) for level in levels}
    table = Table(frame.assign(**columns).reset_index(drop=True), Source(format, format))
    if not (stated := frame.attrs.get("sptlab")):  # as `Tracks.to_frame` leaves it
        return table
    first, *others = stated["files"].values()
    common = first if all(other == first for other in others) else {}
    units = {} if stated["unit"] == Tracks.unit else dict.fromkeys(AXES, stated["unit"])
    units |= {"t": "s"} if first["dt"] else {}
    table = replace(table, units=units, files=stated["files"], is_unwrapped=options.box is None)
    return table.with_source(**common)


def _with_flat_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Names on several levels, joined as in the tables that DeepLabCut and pandas save as text."""
    names = [tuple(map(str, name)) for name in frame.columns]
    if frame.columns.nlevels > 2 and {"x", "y"} <= {name[-1] for name in names}:
        flat = [f"{'/'.join(name[1:-1])}.{name[-1]}" for name in names]  # without the scorer
        return frame.set_axis(flat, axis=1).rename_axis("coords")
    return frame.set_axis([" ".join(name).strip() for name in names], axis=1)


def read(path: Path, options: ReadOptions) -> Table:
    """Read a Parquet table."""
    from pyarrow.parquet import ParquetFile

    with parsing("Parquet"), open_seekable(path) as stream:
        file = ParquetFile(stream)
        check_points(file.metadata.num_rows)
        check_size(8 * file.metadata.num_rows * file.metadata.num_columns, path, 2 * MAX_BYTES)
        rows = file.read().to_pandas(self_destruct=True, split_blocks=True)
    return frame_table(rows, options, "Parquet")


def stored_frame(group: Any, passed: set[str]) -> pd.DataFrame:
    """Return the DataFrame that pandas stored in an h5py group, in its fixed or its table format.

    `pandas.read_hdf` would unpickle whatever the file holds, and so could run code. Columns that
    are stored as pickles are left out, and their names are added to `passed`.
    """
    return _table_format(group) if "table" in group else _fixed_format(group, passed)


def _fixed_format(group: Any, passed: set[str]) -> pd.DataFrame:
    index, blocks = _stored_index(group, "axis1"), []
    for number in range(group.attrs["nblocks"]):
        names, values = _stored_index(group, f"block{number}_items"), group[f"block{number}_values"]
        if "shape" in values.attrs:  # a placeholder for an empty array
            return pd.DataFrame()
        if values.dtype.kind == "O":
            passed.update(map(str, names))
        else:
            blocks.append(pd.DataFrame(values[()].reshape(len(index), -1), columns=names))
    return pd.concat(blocks, axis=1).set_axis(index)


def _stored_index(group: Any, key: str) -> pd.Index:
    def values(dataset: Any) -> pd.Index:
        if dataset.dtype.kind == "O":
            raise SptlabError("its labels are pickles, which can run code. Save it as CSV.")
        name = dataset.attrs.get("name", b"N.")
        return pd.Index(_decoded(dataset[()]), name=None if name == b"N." else _text(name))

    if _text(group.attrs[f"{key}_variety"]) != "multi":
        return values(group[key])
    levels = range(group.attrs[f"{key}_nlevels"])
    return pd.MultiIndex.from_arrays(
        [values(group[f"{key}_level{i}"])[group[f"{key}_label{i}"][()]] for i in levels]
    )


def _table_format(group: Any) -> pd.DataFrame:
    records = group["table"][()]
    columns: dict[Any, np.ndarray] = {}
    for field in _plain_value(group.attrs["values_cols"]):
        names = _plain_value(group["table"].attrs[f"{field}_kind"])
        values = _decoded(records[field]).reshape(len(records), len(names))
        if _text(group["table"].attrs.get(f"{field}_meta", b"")) == "category":
            labels = _decoded(group[f"meta/{field}/meta/table"]["values"]).ravel()
            values = np.array([*labels, None], dtype=object)[values]
        columns |= dict(zip(names, values.T, strict=True))
    name = _plain_value(group.attrs["info"]).get("index", {}).get("index_name")
    return pd.DataFrame(columns, pd.Index(_decoded(records["index"]), name=name))


class _PlainUnpickler(pickle.Unpickler):
    """Reads lists, dicts, numbers and text, and nothing that names a class or a function."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise SptlabError("its labels are pickles, which can run code. Save it as CSV.")


def _plain_value(attribute: bytes) -> Any:
    return _PlainUnpickler(io.BytesIO(attribute), encoding="utf-8").load()


def _text(attribute: Any) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _decoded(values: np.ndarray) -> np.ndarray:
    return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values
