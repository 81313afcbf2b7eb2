"""Which points belong together, where no column says so by its name.

A table without a track column is one track only if nothing in it points to several particles.
"""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.tabular.columns import split_name
from sptlab.io.tabular.points import HUGE
from sptlab.io.tabular.table import Table, as_text
from sptlab.io.tabular.trackers import names_each_frame
from sptlab.io.tabular.units import FRAME, time_unit
from sptlab.tracks import AXES

_COUNTED = "(id|idx|index|no|nr|num|number|name)?"
MOVIE = re.compile(
    f"(movie|video|fov|fieldofview|series|filename|recording){_COUNTED}"
    "|cid|groupnumber|metadata(well|site|series|position)"  # MTrackJ's and CellProfiler's
)
GROUP = re.compile(
    f"(cell|well|roi|replicate|condition|experiment|sample|run|group|node|bodypart){_COUNTED}"
)
PARTICLE = re.compile(
    "(cell|molecule|mol|atom|object|spot|vesicle|nucleus|animal|individual|particle|bead|track"
    f"|tracklet|trace|traj|trajectory|path|walker|agent){_COUNTED}|.*[^aeiour]id|uid|identity"
)
STATE = re.compile(f"(state|phase|mode|regime|segment|step|dwell|cycle){_COUNTED}")  # of one track
CLOCK = re.compile(".*(frame|time|slice|image).*|ndt")
# How many times longer than a step within a track the distance between tracks must be.
APART_IF_NAMED, APART = 2, 5
JUMP = 6  # times the 90th percentile of the steps: over 9 standard deviations of a Gaussian
NEIGHBOURS = 5  # steps on either side, which a jump between particles must dwarf as well
ONE_TRACK = "If the table is one particle's track, give columns.track=none."
ADD_IDS = f"Add a column of track ids. {ONE_TRACK}"


def recordings(table: Table, roles: dict[str, int]) -> pd.Categorical | None:
    """Return the name of each row's recording, if the table holds several.

    They are the values of the `file` column, and of any column such as `movie` in which the track
    ids start anew.
    """
    parts = []
    if "file" in roles:
        parts.append(_texts(table, roles["file"]))
        is_empty = parts[0].isna() & np.isfinite(table.numbers(roles["x"]))
        table.refuse(is_empty, roles["file"], "is empty")
    for column in _restarting(table, roles):
        name = table.headers[column]
        texts = _texts(table, column)
        parts.append(texts.rename_categories([f"{name} {value}" for value in texts.categories]))
    if (len(parts) < 2 and "file" in roles) or not parts:
        return next(iter(parts), None)
    first = [] if "file" in roles else [table.source.name]
    codes, keys = pd.MultiIndex.from_arrays(parts).factorize()
    codes[parts[-1].isna() & np.isnan(table.numbers(roles["x"]))] = -1  # a blank row
    labels = pd.Categorical([", ".join([*first, *map(str, key)]) for key in keys])
    return labels.take(codes, allow_fill=True)


def _texts(table: Table, column: int) -> pd.Categorical:
    codes, values = pd.factorize(table.rows.iloc[:, column])
    return pd.Categorical(as_text(pd.Series(values))).take(codes, allow_fill=True)


def _restarting(table: Table, roles: dict[str, int]) -> list[int]:
    """The columns, such as `movie` or `cell`, under several values of which one track id occurs."""
    names = {i: split_name(h)[0] for i, h in enumerate(table.headers) if i not in roles.values()}
    movies = [i for i, name in names.items() if MOVIE.fullmatch(name)]
    if "frame" in roles:
        movies = [i for i in movies if not names_each_frame(table, i, roles["frame"])]
    if "track" not in roles:
        has_ids = any(PARTICLE.fullmatch(names[i]) for i in names.keys() - movies)
        return [i for i in movies if has_ids and table.rows.iloc[:, i].nunique() > 1]

    @cache
    def distinct(*columns: int) -> int:
        keys = [roles[role] for role in ("file", "track") if role in roles] + list(columns)
        return len(table.rows.iloc[:, keys].set_axis(range(len(keys)), axis=1).drop_duplicates())

    movies = [i for i in movies if distinct(i) > distinct()]
    # A particle may move to another cell or see another condition, but not within one frame.
    clock = [*movies, *[roles[role] for role in ("frame", "t") if role in roles][:1]]
    groups = [i for i, name in names.items() if GROUP.fullmatch(name)]
    if not groups or distinct(*clock) == len(table.rows):
        return movies
    return movies + [i for i in groups if distinct(i, *clock) > distinct(*clock)]


@dataclass(frozen=True)
class Candidate:
    """A column that could hold the track ids, and the evidence that it does."""

    column: int
    is_named: bool  # as ids are, such as `cell` or `spot_id`
    step: float  # root mean square, within the tracks that it would give
    apart: float  # the median distance from a point to the next one of another track

    @property
    def is_clear(self) -> bool:
        """Whether the tracks lie far enough apart to take the column without asking."""
        return self.apart > (APART_IF_NAMED if self.is_named else APART) * self.step


def find_track_column(table: Table, roles: dict[str, int]) -> int | None:
    """Return the column that the points show to hold track ids, or None for a single track.

    Raises if the table seems to hold several particles, and no column clearly tells them apart.
    """
    positions = np.column_stack([table.numbers(roles[axis]) for axis in AXES if axis in roles])
    positions = positions[:, np.isfinite(positions).any(axis=0)].astype(np.float64)
    clock = next((roles[role] for role in ("frame", "t") if role in roles), None)
    times = np.arange(len(positions)) if clock is None else table.numbers(clock)
    rows = np.flatnonzero((np.abs(positions) < HUGE).all(axis=1) & (np.abs(times) < HUGE))
    as_filed = positions[rows]
    rows = rows[np.argsort(times[rows], kind="stable")]
    positions, times = positions[rows], times[rows]
    repeats = bool(np.any(times[1:] == times[:-1]))

    candidates = []
    for column, header in enumerate(table.headers):
        name = split_name(header)[0]
        if (column in roles.values() and column != roles.get("label")) or STATE.fullmatch(name):
            continue
        codes = _id_codes(table.rows.iloc[rows, column])
        is_named = bool(PARTICLE.fullmatch(name))
        if codes is None or not _could_be_tracks(codes, times, repeats):
            continue
        order = np.argsort(codes, kind="stable")
        inside = _step_lengths(positions[order])[np.diff(codes[order]) == 0]
        between = _step_lengths(positions)[np.diff(codes) != 0]
        found = Candidate(column, is_named, np.sqrt(np.mean(inside**2)), np.median(between))
        is_in_blocks = clock is None and len(between) == codes.max() > 1
        is_in_blocks &= column != roles.get("label")
        if found.is_clear or is_named or repeats or is_in_blocks:
            candidates.append(found)
    if candidates:
        best = min(candidates, key=lambda c: (not c.is_clear, not c.is_named, c.step))
        # On a clock that runs on without a break, they may as well be the dwells of one particle.
        is_unbroken = clock is not None and not repeats and _frames_per_step(times).max() < 1.5
        if best.is_clear and (best.is_named or not is_unbroken):
            return best.column
        which = table.headers[best.column].strip() or best.column
        raise SptlabError(
            f"no column names a track, but {which!r} looks like an id. If it is, give "
            f"columns.track={which}. {ONE_TRACK}"
        )
    is_one_track = clock is None and table.source.origin.partition(" ")[0] == "array"
    if not (repeats or is_one_track):
        if _median_step(positions) > APART * _median_step(as_filed) > 0:
            raise SptlabError(f"its times restart, each time with another particle. {ADD_IDS}")
        own_times = None if clock is None else times
        _refuse_several_particles(positions, own_times, table.rows.index[rows], table.place)
    return None


def find_clock_column(table: Table, roles: dict[str, int]) -> tuple[str, int] | None:
    """Return the role and position of a column that ticks evenly in each track, but for gaps.

    Its name must hint at that, as `Time Sample N`, `Frame Count` or `Elapsed time (s)` do.
    """
    for column, header in enumerate(table.headers):
        cells, (name, unit) = table.rows.iloc[:, column], split_name(header)
        if not CLOCK.fullmatch(name) or column in roles.values() or cells.dtype.kind not in "iuf":
            continue
        cells = cells.astype(np.float64)
        tracks = table.rows.iloc[:, roles["track"]].to_numpy() if "track" in roles else None
        steps = (cells.diff() if tracks is None else cells.groupby(tracks).diff()).dropna()
        if not len(steps) or not 0 < steps.min() <= steps.max() < HUGE:
            continue
        ticks = steps / steps.median()
        if ticks.min() > 0.5 and (ticks - ticks.round()).abs().max() < 0.1:
            is_count = (cells.dropna() % 1 == 0).all() and time_unit(unit) in (None, FRAME)
            if is_count and (steps.min() == 1 or "time" not in name):
                return "frame", column
            if "time" in name:
                return "t", column
    return None


def _frames_per_step(times: np.ndarray) -> np.ndarray:
    """The duration of each step between rising times, in units of the usual one."""
    return np.diff(times) / np.median(np.diff(times))


def _median_step(positions: np.ndarray) -> float:
    return float(np.median(_step_lengths(positions))) if len(positions) > 2 * NEIGHBOURS else 0.0


def _id_codes(cells: pd.Series) -> np.ndarray | None:
    """Each row's index among the column's values, if they are texts or whole numbers."""
    if cells.dtype.kind == "f" and not (cells.head(100).dropna() % 1 == 0).all():
        return None
    codes = pd.factorize(cells, sort=cells.dtype.kind in "iuf", use_na_sentinel=False)[0]
    return codes if 1 < codes.max(initial=0) + 1 <= len(codes) / 1.5 else None


def _could_be_tracks(codes: np.ndarray, times: np.ndarray, repeats: bool) -> bool:
    """Whether ids, in order of time, behave as those of tracks and not of states or detections."""
    if not repeats:  # the tracks must follow each other, or take turns
        changes = np.count_nonzero(np.diff(codes))
        return bool(changes == codes.max() or changes > 0.9 * len(codes))
    points = pd.DataFrame({"id": codes, "time": times})
    frames = points.groupby("time")["id"].agg(["max", "size"])
    # Detections are numbered anew in each frame: when one goes, the later ones move up.
    is_count = (frames["max"] + 1 == frames["size"]).all() and (frames["size"].diff() < 0).any()
    return not is_count and points.duplicated().mean() < 0.1


def _step_lengths(positions: np.ndarray, lag: int = 1) -> np.ndarray:
    steps = positions[lag:] - positions[:-lag]
    return np.sqrt(np.einsum("ij,ij->i", steps, steps))


def _refuse_several_particles(
    positions: np.ndarray, times: np.ndarray | None, places: pd.Index, place: str
) -> None:
    """Refuse rows that take turns between particles, or that go on with another one.

    With `times`, only a jump across a gap counts, and only if diffusion in the gap cannot explain
    it. A particle that was seen in every frame has hopped.
    """
    is_seen = positions.any(axis=1)  # some trackers write a lost point as zeros
    positions, places = positions[is_seen], places[is_seen]
    steps = _step_lengths(positions)
    if np.count_nonzero(steps) < 2 * NEIGHBOURS:
        return
    head = positions[:2000]
    durations = np.ones(len(steps)) if times is None else _frames_per_step(times[is_seen])
    is_clocked = times is not None and np.mean(np.abs(durations - 1) < 0.25) > 0.9
    for count in () if is_clocked else range(2, min(len(head) // 3, 100)):  # else it oscillates
        if 0 < APART * np.median(_step_lengths(head, count)) < np.median(steps[:2000]):
            raise SptlabError(f"its rows seem to take turns between {count} particles. {ADD_IDS}")
    moves = steps[steps > 0]
    usual = np.quantile(moves[:: 1 + len(moves) // 20_000], 0.9)
    is_jump = (steps > JUMP * usual * np.sqrt(durations)) & ((durations > 1.5) | (times is None))
    for i in np.flatnonzero(is_jump)[:1000]:
        around = np.append(steps[max(i - NEIGHBOURS, 0) : i], steps[i + 1 : i + 1 + NEIGHBOURS])
        if 0 < i < len(steps) - 1 and steps[i] > APART * around.max():
            raise SptlabError(
                f"no column names a track, and at {place} {places[i + 1]} the position jumps by "
                f"{steps[i] / np.median(moves):.0f} usual steps, as if another particle began. "
                f"{ADD_IDS}"
            )
