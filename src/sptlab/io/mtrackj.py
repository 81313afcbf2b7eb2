"""The data files (.mdf) of MTrackJ, the manual tracker of ImageJ."""

from pathlib import Path

import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import open_text, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table
from sptlab.io.tabular.units import PIXEL
from sptlab.tracks import AXES, Source

COLUMNS = ["cluster", "track", "x", "y", "z", "frame", "channel"]


def read(path: Path, options: ReadOptions) -> Table:
    """Read the lines `Point id x y z t c`. Track numbers restart in each cluster."""
    points: dict[int, list[str]] = {}
    cluster, track, is_whole = "1", "", False
    hidden = 0
    with parsing("an MTrackJ file"), open_text(path) as lines:
        for number, line in enumerate(lines, start=1):
            word, *cells = line.lower().split() or [""]
            if word == "point" and (len(cells) != 6 or not track):
                raise SptlabError(f"line {number} is not 'Point id x y z t c' under a Track.")
            if word == "point":
                points[number] = [cluster, track, *cells[1:]]
            elif word == "cluster":
                cluster, track = cells[0], ""
            elif word == "track":
                track = cells[0]
                hidden += cells[-1] == "false"
            is_whole |= word == "end"
    if not is_whole:
        raise SptlabError("it lacks its last line, 'End of MTrackJ Data File'. Save it again.")
    if not points:
        raise NoTracksError("this MTrackJ file has no points. Save it again after tracking.")
    rows = pd.DataFrame(list(points.values()), list(points), COLUMNS)
    if rows["cluster"].nunique() > 1:
        rows["track"] = rows["cluster"] + "/" + rows["track"]
    decimal = "," if rows["x"].str.contains(",").any() else "."
    note = f"Tracks that MTrackJ does not show ({hidden}) are kept. Delete any wrong ones there."
    source = Source("", "MTrackJ", notes=(note,) * bool(hidden))
    return Table(rows, source, dict.fromkeys(AXES, PIXEL), "line", decimal)
