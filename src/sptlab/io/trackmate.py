"""TrackMate's XML: a whole session, or the simple export of tracks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from defusedxml.ElementTree import iterparse
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sptlab.errors import SptlabError
from sptlab.io.files import open_bytes, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table
from sptlab.io.tabular.units import stated_interval
from sptlab.tracks import AXES, Source

Attributes = dict[str, str]


def read(path: Path, options: ReadOptions) -> Table:
    points: list[Attributes] = []
    edges: list[tuple[int, int, int]] = []
    shown: set[int] = set()
    settings: dict[str, Attributes] = {}
    track = -1
    with parsing("TrackMate XML"), open_bytes(path) as stream:
        for event, element in iterparse(stream, ("start", "end")):
            tag, values = element.tag, element.attrib
            if event == "end":
                element.clear()
            elif tag == "Spot":
                points.append(dict(values))
            elif tag == "Track":
                track = int(values["TRACK_ID"])
            elif tag == "Edge":
                edges.append((int(values["SPOT_SOURCE_ID"]), int(values["SPOT_TARGET_ID"]), track))
            elif tag == "TrackID":
                shown.add(int(values["TRACK_ID"]))
            elif tag == "particle":
                track += 1
            elif tag == "detection" and track >= 0:
                points.append(values | {"track": str(track)})
            elif tag in ("Model", "Tracks", "FilteredTracks"):
                settings[tag] = dict(values)
        if not points:
            raise NoTracksError("it holds no TrackMate spots. Save it again after tracking.")
        rows = pd.DataFrame(points).apply(_numeric)
        rows.index += 1
        if "Model" not in settings:
            return _export(rows, settings.get("Tracks", {}))
        links = pd.DataFrame(edges, columns=["source", "target", "track"], dtype=np.int64)
        hidden = set(links["track"]) - shown if "FilteredTracks" in settings else set()
        return _session(rows, links, hidden, settings["Model"])


def _numeric(column: pd.Series) -> pd.Series:
    """Other text stays, for the message that names it."""
    try:
        return column.astype(np.float64)
    except ValueError:
        return column


def _export(rows: pd.DataFrame, settings: Attributes) -> Table:
    notes: list[str] = []
    step = float(settings.get("frameInterval", 0))
    dt = stated_interval(step, settings.get("timeUnits", ""), True, notes) if step > 0 else None
    source = Source("", "TrackMate tracks", dt, notes=tuple(notes))
    units = dict.fromkeys(AXES, settings.get("spaceUnits", ""))
    return Table(rows.rename(columns={"t": "frame"}), source, units, "detection")


def _session(
    spots: pd.DataFrame, links: pd.DataFrame, hidden: set[int], model: Attributes
) -> Table:
    ends = pd.Index(spots["ID"]).get_indexer(links[["source", "target"]].to_numpy().ravel())
    if np.any(ends < 0):
        raise SptlabError("a link leads to a spot that is not in the file. Save it again.")
    ends = ends.reshape(-1, 2)
    frames = spots["FRAME"].to_numpy()
    earlier, later = np.take_along_axis(ends, frames[ends].argsort(axis=1), axis=1).T
    lineage = np.full(len(spots), -1)
    lineage[earlier] = lineage[later] = links["track"]

    # A track is a stretch of links with no split or merge.
    plain = (np.bincount(earlier)[earlier] == 1) & (np.bincount(later)[later] == 1)
    graph = coo_array((np.ones(plain.sum()), (earlier[plain], later[plain])), (len(spots),) * 2)
    stretch = connected_components(graph, directed=False)[1]
    points = pd.DataFrame({"lineage": lineage, "stretch": stretch, "frame": frames})
    first = points.assign(spot=spots["ID"].to_numpy()).sort_values(["frame", "spot"])
    first = first[first["lineage"] >= 0].drop_duplicates("stretch").set_index("stretch")["lineage"]
    branched = first.duplicated(keep=False)
    part = first.groupby(first).cumcount() + 1
    ids = first.astype(str).mask(branched, first.astype(str) + "_" + part.astype(str))

    visible = ~np.isin(lineage, list(hidden))
    rows = spots.drop(columns="TRACK_ID", errors="ignore").assign(track=ids.reindex(stretch).array)
    source = Source("", "TrackMate session", dropped={"in a filtered track": int(np.sum(~visible))})
    if branched.any():
        note = "Tracks are cut where they split or merge: 3_2 is the second stretch of track 3."
        source = replace(source, notes=(note,))
    units = {f"POSITION_{axis}": model.get("spatialunits", "") for axis in "XYZ"}
    return Table(rows[visible], source, units | {"POSITION_T": model.get("timeunits", "")}, "spot")
