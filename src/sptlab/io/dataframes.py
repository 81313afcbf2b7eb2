"""Parquet tables."""

from pathlib import Path

from pyarrow.parquet import ParquetFile

from sptlab.io.files import MAX_BYTES, check_size, open_seekable, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.build import frame_table
from sptlab.io.tabular.table import Table, check_points


def read(path: Path, options: ReadOptions) -> Table:
    with parsing("Parquet"), open_seekable(path) as stream:
        file = ParquetFile(stream)
        check_points(file.metadata.num_rows)
        check_size(8 * file.metadata.num_rows * file.metadata.num_columns, path, 2 * MAX_BYTES)
        rows = file.read().to_pandas(self_destruct=True, split_blocks=True)
    return frame_table(rows, "Parquet")
