from pathlib import Path
from typing import Any

import pandas as pd

from sptlab.io.delimited import read_delimited
from sptlab.tracks.build import build, frame_table
from sptlab.tracks.core import Tracks
from sptlab.tracks.join import join
from sptlab.tracks.options import ReadOptions
from sptlab.tracks.table import naming


def read(source: Any, *more_sources: Any, **options: Any) -> Tracks:
    """Tracks from files or DataFrames."""
    parsed = ReadOptions.parse(options)
    parts = []
    for item in [*(source if isinstance(source, list | tuple) else [source]), *more_sources]:
        is_frame = isinstance(item, pd.DataFrame)
        with naming("DataFrame" if is_frame else str(item)):
            table = frame_table(item) if is_frame else read_delimited(Path(item), parsed)
            parts += build(table, parsed)
    return join(parts)
