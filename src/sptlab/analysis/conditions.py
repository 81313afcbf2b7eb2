"""The condition, movie and replicate of each track: from a sample sheet, columns or paths."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from sptlab.analysis.samples import SampleSheet
from sptlab.analysis.survey import CommonSettings
from sptlab.errors import SptlabError
from sptlab.report.notes import Remark
from sptlab.tracks import Tracks

UNKNOWN = -1
MOST_CONDITIONS = 20
# Names of columns, by their letters in lower case. Each may end in "id", "name" and so on.
CONDITION = "label|condition"
REPLICATE = "replicate|rep|biorep|biologicalreplicate"
MOVIE = "movie|video|fov|fieldofview|series|recording|filename|stack|well|dish|sample|experiment"
CELL = "cell|nucleus|roi"
_ENDING = "(id|idx|index|name|number|num|no|nr)?"
_MEND = "Give columns.label= the column of conditions, or conditions=paths or conditions=none."


class _UnusableLabelsError(SptlabError):
    """Labels that cannot be conditions, such as those that number the tracks."""


@dataclass(frozen=True)
class Conditions:
    """The groups that the tracks belong to. Each array has a value for every input track.

    A movie is the smallest group that counts as independent: a file, or a value of a column such
    as `movie`. Where a condition has only one, its cells stand in if a column names them.
    """

    names: list[str]
    labels: np.ndarray  # an index into `names`, or UNKNOWN
    movies: np.ndarray  # an index into `movie_names`
    movie_names: list[str]
    replicates: np.ndarray | None  # from 0 up; one replicate may have several conditions
    replicate_names: list[str]
    changing: np.ndarray  # whether the label changes along the track
    note: str = ""

    @classmethod
    def of(cls, tracks: Tracks, settings: CommonSettings) -> Self:
        """Find the groups.

        For a method that `compares_files`, single files are conditions too, and a label that
        cannot be a condition is an error.
        """
        sheet = SampleSheet.load(settings.samples) if settings.samples else None
        any_path = settings.compares_files
        changing, note = np.zeros(len(tracks), dtype=bool), ""
        replicates = _column(tracks, REPLICATE)
        if sheet:
            rows = sheet.rows.iloc[[sheet.row_of(source) for source in tracks.sources]]
            codes, names = pd.factorize(rows["condition"])
            labels, names = codes[tracks.source], list(names)
            if len(names) > MOST_CONDITIONS:
                raise SptlabError(f"{sheet.path} has over {MOST_CONDITIONS} conditions, the most.")
            if "replicate" in rows and (given := rows["replicate"] != "").any():
                if not given.all():
                    raise SptlabError(f"{sheet.path} must give a replicate in every row, or none.")
                replicates = rows["replicate"].to_numpy()[tracks.source]
        if settings.conditions == "none":
            names, labels = [], np.full(len(tracks), UNKNOWN)
        elif not sheet:
            names, labels, changing, note = _without_sheet(tracks, settings.conditions, any_path)
        movies, movie_names = _movies(tracks, labels, replicates)
        numbers, texts = (None, [""]) if replicates is None else pd.factorize(replicates)
        return cls(names, labels, movies, movie_names, numbers, list(texts), changing, note)

    @property
    def units(self) -> np.ndarray:
        """The independent unit of each track: its replicate if there are any, or else its movie."""
        return self.movies if self.replicates is None else self.replicates

    @property
    def unit(self) -> str:
        """What the `units` are called."""
        return "movie" if self.replicates is None else "replicate"

    def text(self) -> np.ndarray:
        """The name of each track's condition, or an empty string."""
        return np.array([*self.names, ""], dtype=object)[self.labels]

    def __getitem__(self, rows: np.ndarray) -> Self:
        replicates = None if self.replicates is None else self.replicates[rows]
        own = {name: getattr(self, name)[rows] for name in ("labels", "movies", "changing")}
        return replace(self, replicates=replicates, **own)


def cells_of(tracks: Tracks, conditions: Conditions) -> tuple[np.ndarray, list[str]]:
    """Each track's cell, and the cells' names. Without a column of cells, a movie is one cell."""
    cells = _column(tracks, CELL)
    if cells is None:
        return conditions.movies, conditions.movie_names
    codes, pairs = pd.MultiIndex.from_arrays([conditions.movies, cells]).factorize()
    movies = [(conditions.movie_names[movie], f", {cell}") for movie, cell in pairs]
    return codes, [movie.removesuffix(cell) + cell for movie, cell in movies]


def _without_sheet(
    tracks: Tracks, choice: str, any_path: bool
) -> tuple[list[str], np.ndarray, np.ndarray, str]:
    """Names, labels, the tracks whose label changes, and a note. A column comes before paths."""
    codes, paths = pd.factorize(pd.Series([s.origin or s.name for s in tracks.sources]))
    if not (any_path or choice == "paths" or all(map(_is_folder, paths))):
        paths = paths[:0]
    columns = [] if choice == "paths" else _named(tracks, CONDITION)
    if choice == "label" and not columns:
        raise SptlabError("No file has a label column. Name it with columns.label=.")
    note = ""
    for column in columns:
        try:
            names, labels, changing = _by_label(tracks, column)
        except _UnusableLabelsError as error:
            if choice == "label" or (column == columns[-1] and any_path):
                raise
            note = Remark(error)
            continue
        if len(names) > 1 or (column == columns[-1] and (len(paths) < 2 or choice == "label")):
            note = (
                f"The conditions are those of the {column} column. To compare the paths, give "
                "conditions=paths."
            )
            return names, labels, changing, note * (len(paths) > 1 and choice == "auto")
    if len(paths) > MOST_CONDITIONS and not any_path:
        note = f"There are over {MOST_CONDITIONS} folders, so they are not compared as conditions."
    labels = codes[tracks.source] if len(paths) else np.full(len(tracks), UNKNOWN)
    return _short(list(paths)), labels, np.zeros(len(tracks), dtype=bool), note


def _is_folder(origin: str) -> bool:
    return "*" in origin or os.path.isdir(origin)  # noqa: PTH112 (Path raises on a long name)


def _named(tracks: Tracks, pattern: str) -> list[str]:
    """The channels whose name is one of those in the pattern, in the pattern's order."""
    plain = {name: re.sub("[^a-z]", "", name.lower()) for name in tracks.channels}
    words = pattern.split("|")
    return [name for w in words for name in plain if re.fullmatch(w + _ENDING, plain[name])]


def _as_text(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Codes into sorted names, with UNKNOWN for an empty cell. 1 and 1.0 are one name."""
    codes, distinct = pd.factorize(values)
    texts = pd.Series([str(value).strip().removesuffix(".0") for value in distinct], dtype=object)
    merged, names = pd.factorize(texts.mask(texts.isin(["", "nan"])), sort=True)
    return np.append(merged, UNKNOWN)[codes], list(names)


def _column(tracks: Tracks, pattern: str) -> np.ndarray | None:
    """Each track's value, as text, in the first such column that stays the same along tracks."""
    for name in _named(tracks, pattern):
        names, codes, changing = _by_track(tracks, name)
        if 2 * changing.sum() <= np.sum(tracks.lengths > 1):  # unlike a file name for each frame
            return np.array([*names, ""], object)[codes]
    return None


def _by_track(tracks: Tracks, column: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    """A column's values, each track's index into them, and the tracks along which it changes.

    A value may stand in only some rows of its track.
    """
    (codes, names), first = _as_text(tracks.channels[column]), tracks.offsets[:-1]
    own = np.maximum.reduceat(codes, first)
    changing = np.minimum.reduceat(np.where(codes == UNKNOWN, len(names), codes), first) < own
    return names, own, changing


def _by_label(tracks: Tracks, column: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    """`_by_track` for a column of conditions. A track whose label changes has none."""
    names, labels, changing = _by_track(tracks, column)
    if 2 * changing.sum() > np.sum(tracks.lengths > 1):
        raise _UnusableLabelsError(
            f"The {column} changes along most tracks, so it is no condition. {_MEND}"
        )
    if len(names) > MOST_CONDITIONS:
        raise _UnusableLabelsError(
            f"The {column} column has {len(names)} values, and {MOST_CONDITIONS} conditions are "
            f"the most. {_MEND}"
        )
    return names, np.where(changing, UNKNOWN, labels), changing


def _movies(
    tracks: Tracks, labels: np.ndarray, replicates: np.ndarray | None
) -> tuple[np.ndarray, list[str]]:
    """Each track's movie, and the movies' names."""
    names = np.array([source.name for source in tracks.sources], dtype=object)
    movies, known = tracks.source, labels != UNKNOWN

    def divide(values: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        if values is None:
            return movies, names
        codes, pairs = pd.MultiIndex.from_arrays([movies, values]).factorize()
        own = [names[k] if text in names[k] else f"{names[k]}, {text}" for k, text in pairs]
        return codes, np.array(own, dtype=object)

    movies, names = divide(replicates)
    movies, names = divide(_column(tracks, MOVIE))
    if pd.Series(movies[known]).groupby(labels[known]).nunique().lt(2).any():
        movies, names = divide(_column(tracks, CELL))
    return movies, list(names)


def _short(origins: list[str]) -> list[str]:
    """Each path's last part, with as many folders as tell it from the others."""
    parts = [Path(origin).parts for origin in origins]
    parts = [p[:-1] if p[-1].startswith("*") and p[:-1] not in parts else p for p in parts]
    for depth in range(1, max(map(len, parts), default=0) + 1):
        names = [os.sep.join(p[-depth:]) for p in parts]  # noqa: PTH118
        if len(set(names)) == len(names):
            return names
    return origins
