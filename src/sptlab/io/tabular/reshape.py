"""Tables with columns or a block of rows for each particle, reshaped to a row per point."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError, unknown
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import NAMES, split_name
from sptlab.io.tabular.table import Table, as_text, check_points

BLOCK_TITLE = re.compile(r"(?i)\s*track\s*#\s*")  # above each track, in Icy's tables
_WORDS = "particle|trajectory|traj|track|bead|cell|spot|object|obj|point|pt|p"
_NUMBER = re.compile(rf"[\s_]*(?:{_WORDS})?[\s_#-]*(\d+)", re.IGNORECASE)
_TOTAL = re.compile(r"(?i)\s*((grand )?totals?|sum|mean|average|median)\W*")
_PANDAS_COPY = re.compile(r"\.\d+$")  # pandas reads a second x as x.1

# For each name without its number, such as x, the position of each particle's column.
Layout = dict[str, dict[str, int]]


def without_totals(table: Table) -> Table:
    """Drop the rows, such as Total or Mean, that a spreadsheet's user added below the data."""
    first = table.rows.iloc[:, :1]
    if first.empty or first.dtypes.iloc[0].kind != "O":
        return table
    words = first.iloc[-20:, 0].astype("str")
    is_total = words.str.fullmatch(_TOTAL.pattern, na=False)
    if is_total.any():  # a word that recurs is a track's name
        is_total &= ~first.iloc[:, 0].duplicated(keep=False).to_numpy()[-20:]
    if not is_total.any():
        return table
    kept = np.append(np.ones(len(first) - len(words), dtype=bool), ~is_total)
    dropped = {**table.source.dropped, "a row of totals": int(is_total.sum())}
    return replace(table, rows=table.rows[kept]).with_source(dropped=dropped)


def from_wide(table: Table, options: ReadOptions, has_body_parts: bool) -> Table:
    """Stack the columns of several particles, such as x1, y1, x2, y2. Other tables stay as is."""
    if "x" in options.columns or (not has_body_parts and _has_track_ids(table)):
        return table
    layout = _by_body_part(table.headers) if has_body_parts else _by_number(table.headers)
    if not (particles := _particles(layout)):
        return table
    stacked = {name: own for name, own in layout.items() if own.keys() == set(particles)}
    taken = {i for own in stacked.values() for i in own.values()}
    for name in layout.keys() - stacked.keys():
        is_shared = len(layout[name]) == 1 and not _plays(name, "y")
        if not is_shared and any(_plays(name, role) for role in ("y", "z", "t", "frame")):
            raise SptlabError(f"only some of its particles have a column {name!r}. Add the others.")
    if has_body_parts:
        particles, table = _chosen_parts(particles, options), table.using("types")
    check_points(len(table.rows) * len(particles))

    rows = table.rows.iloc[:, [i for i in range(len(table.headers)) if i not in taken]]
    rows = rows.take(np.tile(np.arange(len(rows)), len(particles)))
    units = dict(table.units)
    for name, own in stacked.items():
        columns = [own[particle] for particle in particles]
        rows[name] = pd.concat([table.rows.iloc[:, i] for i in columns]).array
        stated = {table.units.get(table.headers[i], "") for i in columns}
        if len(stated) > 1:
            raise SptlabError(f"its columns {name!r} are in different units. Convert them.")
        units[name] = stated.pop()
    ids = pd.Series(np.repeat(particles, len(table.rows)), rows.index)
    animals = next((name for name in rows if _plays(str(name), "track", but="id")), None)
    if animals is not None and (names := as_text(rows.pop(animals))).notna().any():
        ids = names + "/" + ids
    what = "body part" if has_body_parts else "set of columns"
    table = replace(table, rows=rows.assign(track=ids), units=units)
    return table.with_notes(*[f"Each {what} is a track."] * (len(particles) > 1))


def _has_track_ids(table: Table) -> bool:
    """Whether one column holds the tracks. Then x1 and x2 are, say, the corners of a particle."""
    headers = table.headers
    names = [_PANDAS_COPY.sub("", header) for header in headers]
    return any(
        _plays(name, "track", but="id") or not table.rows.iloc[:, i].dropna().is_unique
        for i, name in enumerate(names)
        if _plays(name, "track") and names.count(name) == 1
    )


def _plays(header: str, role: str, but: str = "") -> bool:
    name = split_name(header)[0]
    return name in NAMES[role] and name != but


def _particles(layout: Layout) -> list[str]:
    return next((list(own) for name, own in layout.items() if _plays(name, "x")), [])


def _by_body_part(headers: list[str]) -> Layout:
    found = {
        i: f for i, header in enumerate(headers) if (f := re.fullmatch(r"(.+)[._](.+)", header))
    }
    parts = {name[1] for name in found.values() if name[2].lower() == "x"}
    if "inst0.track" in headers:
        raise SptlabError("its columns are SLEAP's slots, not tracks. Export an analysis CSV.")
    layout: Layout = defaultdict(dict)
    for i, name in found.items():
        if name[1] in layout[name[2].lower()]:
            raise SptlabError(f"it has two columns {headers[i]!r}. Give each body part its name.")
        if name[1] in parts:
            layout[name[2].lower()][name[1]] = i
    return {name: own for name, own in layout.items() if own}


def _chosen_parts(parts: list[str], options: ReadOptions) -> list[str]:
    names = {word for part in parts for word in (part, *part.split("/"))}
    for name in set(options.types) - names:
        raise unknown("body part", name, names)
    return [part for part in parts if {part, *part.split("/")} & set(options.types or names)]


def _by_number(headers: list[str]) -> Layout:
    """The layout of repeated or numbered columns, if they can only mean several particles."""
    repeated: Layout = defaultdict(dict)
    numbered: Layout = defaultdict(dict)
    seen: Counter[str] = Counter()
    for i, header in enumerate(headers):
        name = _PANDAS_COPY.sub("", header)
        seen[name] += 1
        repeated[name][str(seen[name])] = i
        if found := _NUMBER.search(header):
            name = (header[: found.start()] + header[found.end() :]).strip(" _.-:")
            numbered[name][str(int(found[1]))] = i
    plain, others = _particles(repeated), _particles(numbered)
    if len(plain) > 1:
        return {name: own for name, own in repeated.items() if name}
    if plain and {"1", "2"} & set(others):
        raise SptlabError(
            "it has both a plain x and a numbered one. If they are several particles, number them "
            "all, as in x1, y1, x2, y2. To read the plain one alone, give columns.x=x."
        )
    if plain or len(others) < 2:
        return {}
    if len(others) <= 3 and not any(_plays(name, "y") for name in numbered):
        raise SptlabError(
            f"its {len(others)} numbered columns x may be the axes of one particle, or several "
            "particles. Name the axes with columns.x=, columns.y= and columns.z=, or, for several "
            "particles, call each of the columns x."
        )
    return numbered


def from_blocks(table: Table, first_id: str) -> Table:
    """Give each row of Icy's table the number in the title of its block, and drop the titles.

    Each block repeats the header. If the numbers restart, as in each group, blocks are counted.
    """
    rows = table.rows
    time = as_text(rows.iloc[:, [_plays(header, "t") for header in table.headers].index(True)])
    is_header = time.str.lower().eq("t").to_numpy(bool)
    texts = rows.loc[:, [dtype.kind == "O" for dtype in rows.dtypes]].astype("str")
    is_title = np.any(
        [c.str.fullmatch(BLOCK_TITLE.pattern) for _, c in texts.items()] or [False], 0
    )
    titles = rows[is_title & ~is_header].astype("str").to_numpy()
    ids = pd.to_numeric(pd.Series([first_id, *map(block_number, titles)]), errors="coerce")
    if not ids.is_unique or ids.hasnans or len(ids) != is_header.sum() + 1:
        ids = pd.Series(np.arange(is_header.sum() + 1))
    rows = rows.assign(track=ids.to_numpy()[is_header.cumsum()])
    return replace(table, rows=rows[~is_title & ~is_header & time.notna()]).with_source(
        format="Icy table"
    )


def block_number(title: Iterable[object]) -> str:
    """Return the number among the cells of a block's title."""
    return next((found[0] for cell in title if (found := re.match(r"\d+", str(cell).strip()))), "")
