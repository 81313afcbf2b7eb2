"""The data files (.mdf) of MTrackJ, the manual tracker of ImageJ."""

from pathlib import Path

import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import open_text, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table
from sptlab.io.tabular.units import PIXEL
from sptlab.tracks import AXES, Source

COLUMNS = ["cluster", "track", "x", "y", "z", "frame", "channel", "shown"]


def read(path: Path, options: ReadOptions) -> Table:
    """Read the lines `Point id x y z t c`. Track numbers restart in each cluster."""
    points: dict[int, list[object]] = {}
    cluster, track, is_shown, is_whole = "1", "", True, False
    with parsing("an MTrackJ file"), open_text(path) as lines:
        for number, line in enumerate(lines, start=1):
            word, *cells = line.lower().split() or [""]
            if word == "point" and (len(cells) != 6 or not track):
                raise SptlabError(f"line {number} is not 'Point id x y z t c' under a Track.")
            if word == "point":
                points[number] = [cluster, track, *cells[1:], is_shown]
            elif word == "cluster":
                cluster, track = cells[0], ""
            elif word == "track":
                track, is_shown = cells[0], cells[-1] != "false"
            is_whole |= word == "end"
    if not is_whole:
        raise SptlabError("it lacks its last line, 'End of MTrackJ Data File'. Save it again.")
    if not points:
        raise NoTracksError("this MTrackJ file has no points. Save it again after tracking.")
    rows = pd.DataFrame(list(points.values()), list(points), COLUMNS)
    if rows["cluster"].nunique() > 1:
        rows["track"] = rows["cluster"] + "/" + rows["track"]
    decimal = "," if rows["x"].str.contains(",").any() else "."
    return Table(rows, Source("", "MTrackJ"), dict.fromkeys(AXES, PIXEL), "line", decimal)
