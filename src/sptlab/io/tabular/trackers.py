"""The tracking programs whose tables we know, and which column of a table plays which role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import find_columns, split_name
from sptlab.io.tabular.table import NoTracksError, Table, as_text
from sptlab.io.tabular.units import PIXEL
from sptlab.tracks import AXES

HIDDEN = "in a filtered track"
INTERPOLATED = "filled in by the tracker, not seen"
BRANCH_NOTE = "Tracks are cut where they split or merge: 3_2 is the second stretch of track 3."


@dataclass(frozen=True)
class Tracker:
    """What is particular to one program's tables.

    Columns are named by regular expressions, which match a whole header either as it is written
    or in lower case with only its letters and digits.
    """

    name: str
    marks: tuple[str, ...]  # columns that together only this program writes
    columns: Mapping[str, str | None] = field(default_factory=dict)  # by role; None for no column
    units: Mapping[str, str] = field(default_factory=dict)  # by role, where the file is silent
    flags: tuple[tuple[str, bool, str], ...] = ()  # a column, the value that drops a row, and why
    links: tuple[str, ...] = ()  # a point's number in its frame, its parent's frame and number
    has_body_parts: bool = False  # columns such as nose.x and nose.y
    without_positions: str = ""  # what to do about a table that has none


_PIXELS = dict.fromkeys(AXES, PIXEL)
TRACKERS = (
    Tracker(
        "TrackMate",
        marks=("POSITION_X|positiont|trackvisible",),
        columns={"label": None},  # its LABEL names a spot
        flags=(("trackvisible", False, HIDDEN),),
    ),
    Tracker("MOSAIC", marks=("npscore",)),
    Tracker("Imaris", marks=("collection",), columns={"t": "birth"}),
    Tracker(
        "CellProfiler",
        marks=("imagenumber", "objectnumber"),
        columns={axis: f".*(location|areashape)center{axis}" for axis in AXES}
        | {"frame": "imagenumber", "track": r".*trackobjectslabel\d*"},
        units=_PIXELS,
        links=(
            "objectnumber",
            r".*trackobjectsparentimagenumber\d*",
            r".*trackobjectsparentobjectnumber\d*",
        ),
        without_positions="Export the tracked objects with Location_Center_X and _Y. "
        "TrackObjects_TrajectoryX and Y are steps, not positions.",
    ),
    Tracker(
        "btrack",
        marks=("id", "parent", "root"),
        columns={"frame": "t"},
        flags=(("dummy", True, INTERPOLATED),),
    ),
    Tracker(
        "Icy",
        marks=(),
        columns={"frame": "t"},
        units=_PIXELS,
        flags=(("virtual", True, INTERPOLATED),),
    ),
    Tracker("MTrackJ", marks=(), flags=(("shown", False, "in a hidden track"),)),
    Tracker(
        "ilastik",
        marks=("labelimageid", "trackid"),
        columns={axis: f"(objectcenter|centeroftheobject){i}" for i, axis in enumerate(AXES)},
        units=_PIXELS,
    ),
    Tracker(
        "MINFLUX",
        marks=("tid", "tim"),
        columns={axis: f"loc{axis}" for axis in AXES} | {"t": "tim"},
        units={"t": "s"},
        flags=(("vld", False, "marked as not valid"), ("fnl", False, "not a final iteration")),
    ),
    Tracker(
        "DeepLabCut",
        marks=("coords", r".+\.[xX]"),
        columns={"frame": "coords"},
        has_body_parts=True,
    ),
    Tracker(  # with its rows of names joined into one
        "DeepLabCut",
        marks=(r"(?i)(?!pos|cent).+[._]x", r"(?i)(?!log).+[._]likelihood"),
        has_body_parts=True,
    ),
    Tracker("SLEAP", marks=("frameidx", r".+\.[xX]"), units=_PIXELS, has_body_parts=True),
    Tracker("Anipose", marks=("fnum", r".+_x"), columns={"frame": "fnum"}, has_body_parts=True),
)
UNKNOWN = Tracker("", marks=())


def tracker_of(table: Table) -> Tracker:
    """Return the program that the table's format names, or else the one that its columns betray."""
    named = (tracker for tracker in TRACKERS if table.source.format.startswith(tracker.name))
    marked = (
        tracker
        for tracker in TRACKERS
        if tracker.marks and all(_matching(table, mark) is not None for mark in tracker.marks)
    )
    return next(named, None) or next(marked, UNKNOWN)


def _matching(table: Table, pattern: str, before: int | None = None) -> int | None:
    """The first column that matches or, if there is one, the last that lies `before` another."""
    found = [
        i
        for i, header in enumerate(table.headers)
        if re.fullmatch(pattern, header) or re.fullmatch(pattern, split_name(header)[0])
    ]
    return max((i for i in found if i < (before or 0)), default=next(iter(found), None))


def find_roles(table: Table, tracker: Tracker, options: ReadOptions) -> dict[str, int]:
    """Return the position of x, and of each other column that the table has for a role."""
    given, headers = dict(options.columns), _without_repeats(table)
    if len(headers) == 1 and headers[0].isdecimal():
        given.setdefault("x", 0)
    chosen = find_columns(headers, given, roles=())
    # CellProfiler may describe several kinds of object in a row, each with its label last.
    label = _matching(table, tracker.columns.get("track") or "(?!)")
    for role, pattern in tracker.columns.items():
        column = _matching(table, pattern, label) if pattern else None
        is_usual = role == "t" and "t" in find_columns(headers, given, roles=("t",))
        if pattern is None or not (column is None or column in chosen.values() or is_usual):
            given.setdefault(role, column)
    roles = find_columns(headers, given)
    if "x" not in roles and tracker.without_positions:
        raise NoTracksError(
            f"this {tracker.name} table has no positions. {tracker.without_positions}"
        )
    if "x" not in roles:
        first_rows = table.rows.head(3).to_string(index=False, max_cols=12, max_colwidth=20)
        where = f"in this {tracker.name} table, " if tracker.name else ""
        raise NoTracksError(
            f"{where}no column is named as a position. The first rows are\n{first_rows}\n"
            "Give columns.x= and, as the file has them, columns.y=, columns.z=, columns.frame= "
            "or columns.t=, and columns.track=, each a name or a position from 0."
        )
    if tracker.has_body_parts and "frame" in roles and _names_images(table, roles["frame"]):
        if _matching(table, ".*likelihood") is None:
            raise NoTracksError("it holds labelled images for training. Give the predictions.")
        del roles["frame"]
    if "frame" in roles:
        for role, misleads in (("t", _is_clock_text), ("file", names_each_frame)):
            if role in roles and role not in given and misleads(table, roles[role], roles["frame"]):
                del roles[role]
    if "track" in roles and "track" not in given and (own := _matching(table, "id")) is not None:
        # Imaris calls a spot's track its parent. In a lineage, a parent is another track.
        is_parent = split_name(headers[roles["track"]])[0] == "parent"
        if is_parent and own not in roles.values() and not table.rows.iloc[:, own].is_unique:
            roles["track"] = own
    return roles


def _without_repeats(table: Table) -> list[str]:
    """The headers, with a blank for each column that only repeats an earlier one."""
    headers = table.headers
    first: dict[str, int] = {}
    for i, header in enumerate(table.headers):
        earlier = first.setdefault(header, i)
        if earlier < i and _tidied(table.rows.iloc[:, i]).equals(
            _tidied(table.rows.iloc[:, earlier])
        ):
            headers[i] = ""
    return headers


def _tidied(cells: pd.Series) -> pd.Series:
    """Floats if the cells are numbers, whichever type their blanks gave the column."""
    try:
        return (as_text(cells) if cells.dtype.kind == "O" else cells).astype(np.float64)
    except (ValueError, TypeError):
        return cells


def _names_images(table: Table, column: int) -> bool:
    """Whether the rows are named after image files, as where DeepLabCut ran on a folder."""
    return bool(as_text(table.rows.iloc[:1, column]).str.contains("[a-z]{3}", na=False).any())


def _is_clock_text(table: Table, column: int, frame_column: int) -> bool:
    """Whether the time column holds dates or times of day."""
    cells = table.rows.iloc[:10, column]
    return cells.dtype.kind in "OM" and bool(as_text(cells).str.contains(r"\d[:/-]\d").any())


def names_each_frame(table: Table, column: int, frame_column: int) -> bool:
    """Return whether a column of file names has one for each image, and not for each movie."""
    files = pd.factorize(table.rows.iloc[:, column])[0]
    frames = pd.Series(table.numbers(frame_column)).groupby(files).agg(["min", "max"])
    return frames["min"].nunique() > 1 and frames["min"].equals(frames["max"])


def flagged_rows(
    table: Table, tracker: Tracker, roles: dict[str, int], options: ReadOptions
) -> dict[str, np.ndarray]:
    """Return the rows that the tracker itself disowns, by reason."""
    flagged = {}
    for pattern, value, reason in tracker.flags:
        if (column := _matching(table, pattern)) is not None:
            codes, cells = pd.factorize(table.rows.iloc[:, column])
            words = r"1([.,]0*)?|true|yes|\*" if value else r"0([.,]0*)?|false|no"
            hits = pd.Series(cells).astype("str").str.strip().str.fullmatch(words, case=False)
            flagged[reason] = np.append(hits.to_numpy(bool), False)[codes]
    likelihood = table.headers[roles["x"]][:-1] + "likelihood"
    if tracker.has_body_parts and likelihood in table.headers:
        unsure = table.numbers(table.headers.index(likelihood)) < options.min_likelihood
        flagged[f"likelihood below {options.min_likelihood:g}"] = unsure
    return flagged


def follow_links(table: Table, tracker: Tracker, roles: dict[str, int]) -> Table:
    """Rebuild the track column from each point's link to its parent, if the table has them.

    CellProfiler gives both daughters their mother's label, and restarts its labels in each movie.
    """
    found = [column for link in tracker.links if (column := _matching(table, link)) is not None]
    if len(found) < 3 or not {"frame", "track"} <= roles.keys():
        return table
    if any(table.rows.iloc[:, column].isna().all() for column in found):
        return table
    frames, labels, numbers, *parents = (
        np.nan_to_num(table.numbers(i), nan=-1) for i in (roles["frame"], roles["track"], *found)
    )
    table.refuse(np.abs(labels) > 2**53, roles["track"], "is not a label")
    rows = np.flatnonzero(labels >= 0)
    points = pd.MultiIndex.from_arrays([frames[rows], numbers[rows]])
    if not points.is_unique:
        raise SptlabError("an image has one object number twice. Give each run its own file.")
    parent = points.get_indexer(pd.MultiIndex.from_arrays([p[rows] for p in parents]))
    earlier, later = rows[parent[parent >= 0]], rows[parent >= 0]
    ids, is_cut = unbranched(labels.astype(np.int64), frames, numbers, earlier, later)
    linked = table.rows.copy(deep=False)
    linked.isetitem(roles["track"], ids)
    return replace(table, rows=linked).with_notes(*[BRANCH_NOTE] * is_cut)


def unbranched(
    lineage: np.ndarray,
    frames: np.ndarray,
    numbers: np.ndarray,
    earlier: np.ndarray,
    later: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Cut lineages into stretches without a split or merge.

    Links join the points `earlier` to the points `later`. Returns each point's id, such as 3_2 for
    the second stretch of lineage 3 or NaN where its lineage is -1, and whether any was cut.
    Stretches are counted in order of their first frames, then of their first points' `numbers`.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    plain = (np.bincount(earlier)[earlier] == 1) & (np.bincount(later)[later] == 1)
    graph = coo_array((np.ones(plain.sum()), (earlier[plain], later[plain])), (len(frames),) * 2)
    stretch = connected_components(graph, directed=False)[1]
    order = np.lexsort([numbers, frames])
    points = pd.DataFrame({"lineage": lineage[order], "stretch": stretch[order]})
    first = points[points["lineage"] >= 0].drop_duplicates("stretch").set_index("stretch")
    names = first["lineage"]
    is_cut, part = names.duplicated(keep=False), names.groupby(names).cumcount() + 1
    ids = names.astype(str).mask(is_cut, names.astype(str) + "_" + part.astype(str))
    return ids.reindex(stretch).to_numpy(object), bool(is_cut.any())
