"""The tables of ImageJ's MTrack2 and wrMTrck, which have columns for each track, in blocks."""

import re
from pathlib import Path

import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.files import open_text, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import Table
from sptlab.tracks import Source

BLOCK = re.compile(r"Tracks (\d+) to (\d+)")


def read(path: Path, options: ReadOptions) -> Table:
    """Read the blocks under `Tracks 1 to 75` and so on, up to any table of the tracks' lengths."""
    points, places, tracks = [], [], range(0)
    with parsing("a table of MTrack2"), open_text(path) as lines:
        headers = next(lines).split()
        width = sum(bool(re.fullmatch(r"\D+1", name)) for name in headers)  # of one track
        for number, line in enumerate(lines, start=2):
            frame, *cells = line.rstrip("\r\n").split("\t")
            if block := BLOCK.fullmatch(frame.strip()):
                tracks = range(int(block[1]), int(block[2]) + 1)
            elif frame.strip() == "Track":
                break
            elif line.strip():
                if len(cells) < width * (len(tracks) - 1) + 2:
                    raise SptlabError(f"line {number} lacks some of its tracks. Save it again.")
                seen = zip(tracks, cells[::width], cells[1::width], strict=False)
                own = [(track, frame, x, y) for track, x, y in seen if x.strip()]
                points += own
                places += [number] * len(own)
    rows = pd.DataFrame(points, places, ["track", "frame", "x", "y"])
    return Table(rows, Source("", "MTrack2"), place="line")
