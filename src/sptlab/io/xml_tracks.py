"""Tracks as XML: a TrackMate session, TrackMate's simple export, and Icy's track files."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from defusedxml.ElementTree import iterparse

from sptlab.errors import SptlabError
from sptlab.io.files import open_bytes, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.table import NoTracksError, Table
from sptlab.io.tabular.trackers import BRANCH_NOTE, HIDDEN, unbranched
from sptlab.io.tabular.units import stated_interval
from sptlab.tracks import AXES, Source

Attributes = dict[str, str]
ICY_VIRTUAL = 2  # the type of a detection that Icy interpolated


@dataclass
class Elements:
    """What the XML holds that bears on tracks."""

    root: str = ""
    points: list[Attributes] = field(default_factory=list)  # spots, or detections with a track
    tracks: list[Attributes] = field(default_factory=list)  # the elements that hold detections
    edges: list[tuple[int, int, int]] = field(default_factory=list)  # source, target, track
    shown: set[int] = field(default_factory=set)  # the tracks that pass TrackMate's filters
    settings: dict[str, Attributes] = field(default_factory=dict)  # by tag


def read(path: Path, options: ReadOptions) -> Table:
    """Read whichever of the three kinds the file is."""
    with parsing("TrackMate's or Icy's XML"):
        found = _elements(path)
        if not found.points:
            raise NoTracksError(
                f"this XML (<{found.root}>) holds no TrackMate spots and no Icy detections. "
                "If it is from one of them, save it again after tracking."
            )
        rows = pd.DataFrame(found.points).apply(_numeric)
        rows.index += 1
        if "Model" in found.settings:
            return _session(rows, found)
        return _icy(rows, found) if "trackgroup" in found.settings else _export(rows, found)


def _elements(path: Path) -> Elements:
    found, lineage = Elements(), -1
    with open_bytes(path) as stream:
        for event, element in iterparse(stream, ("start", "end")):
            tag, values = element.tag, element.attrib
            found.root = found.root or tag
            if event == "end":
                element.clear()
            elif tag == "Spot":
                found.points.append(dict(values))
            elif tag == "Track":
                lineage = int(values["TRACK_ID"])
            elif tag == "Edge":
                ends = int(values["SPOT_SOURCE_ID"]), int(values["SPOT_TARGET_ID"])
                found.edges.append((*ends, lineage))
            elif tag == "TrackID":
                found.shown.add(int(values["TRACK_ID"]))
            elif tag in ("particle", "track"):
                found.tracks.append(dict(values))
            elif tag == "detection" and found.tracks:
                found.points.append(values | {"track": str(len(found.tracks) - 1)})
            elif tag in ("Model", "Tracks", "FilteredTracks", "trackgroup"):
                found.settings[tag] = dict(values)
    return found


def _numeric(column: pd.Series) -> pd.Series:
    """Other text stays, for the message that names it."""
    try:
        return column.astype(np.float64)
    except ValueError:
        return column


def _icy(rows: pd.DataFrame, found: Elements) -> Table:
    """Icy's ids are random numbers, so tracks are counted from 0, as in its own tables."""
    rows = rows.drop(columns=["classname", "color"], errors="ignore")
    if "type" in rows:
        rows["virtual"] = rows.pop("type") == ICY_VIRTUAL
    return Table(rows, Source("", "Icy XML"), place="detection")


def _export(rows: pd.DataFrame, found: Elements) -> Table:
    """Of a track that splits, the export has one spot in each frame, from any of the branches."""
    notes: list[str] = []
    settings = found.settings.get("Tracks", {})
    step = float(settings.get("frameInterval", 0))
    dt = stated_interval(step, settings.get("timeUnits", ""), True, notes) if step > 0 else None
    written = Counter(rows["track"])
    faults = {
        i: "its branches are mixed: read the session's XML, which has the links"
        for i, track in enumerate(found.tracks)
        if int(track.get("nSpots", 0)) > written[i]
    }
    source = Source("", "TrackMate tracks", dt, notes=tuple(notes))
    units = dict.fromkeys(AXES, settings.get("spaceUnits", ""))
    return Table(rows.rename(columns={"t": "frame"}), source, units, "detection", faults=faults)


def _session(spots: pd.DataFrame, found: Elements) -> Table:
    edges = np.array(found.edges, dtype=np.int64).reshape(-1, 3)
    ends = pd.Index(spots["ID"]).get_indexer(edges[:, :2].ravel()).reshape(-1, 2)
    if np.any(ends < 0):
        raise SptlabError("a link leads to a spot that is not in the file. Save it again.")
    frames = spots["FRAME"].to_numpy()
    earlier, later = np.take_along_axis(ends, frames[ends].argsort(axis=1), axis=1).T
    lineage = np.full(len(spots), -1)
    lineage[earlier] = lineage[later] = edges[:, 2]
    ids, is_cut = unbranched(lineage, frames, spots["ID"].to_numpy(), earlier, later)

    is_filtered = "FilteredTracks" in found.settings
    hidden = (lineage >= 0) & ~np.isin(lineage, list(found.shown)) & is_filtered
    rows = spots.drop(columns="TRACK_ID", errors="ignore").assign(track=ids)[~hidden]
    source = Source(
        "", "TrackMate session", None, {HIDDEN: int(hidden.sum())}, (BRANCH_NOTE,) * is_cut
    )
    model = found.settings["Model"]
    units = {f"POSITION_{axis}": model.get("spatialunits", "") for axis in "XYZ"}
    return Table(rows, source, units | {"POSITION_T": model.get("timeunits", "")}, "spot")
