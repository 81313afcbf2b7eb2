"""Which rows of a table are points, of which track, and in which order."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.tabular.table import Table, as_text, tidy
from sptlab.tracks import AXES

LARGEST = 2**31 - 1  # of a frame number, so that a track and a frame make one sort key
HUGE = 1e20  # no time or position, but a program's mark for a missing one
Order = np.ndarray | slice  # rows of a table


def role_values(table: Table, roles: dict[str, int]) -> dict[str, np.ndarray]:
    """The coordinates, frames and times as numbers, less any column that is wholly empty."""
    values = {role: table.numbers(roles[role]) for role in (*AXES, "frame", "t") if role in roles}
    for role in values.keys() & {"y", "z", "t"}:
        if np.isnan(values[role][:1]).all() and np.isnan(values[role]).all():
            del values[role]
    for role in (role for role in (*AXES, "t") if role in values):
        wrong = (values[role] > HUGE) | (values[role] < -HUGE)
        if role != "t" and wrong.any():
            wrong &= np.isfinite(values[role])  # a fit that failed, and so a gap
        table.refuse(wrong, roles[role], "is not a time" if role == "t" else "is not a position")
    if "frame" in values:
        frames = values["frame"]
        wrong = (frames > LARGEST) | (frames < -LARGEST)
        if frames.dtype.kind == "f" and not wrong.any():
            values["frame"] = np.rint(frames)
            wrong = np.abs(frames - values["frame"]) > 1e-6
        table.refuse(wrong, roles["frame"], "is not a frame number")
    return values


def track_codes(table: Table, column: int | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's index into the sorted ids, or -1 for no track; and those ids, unless the same."""
    if column is None:
        return np.zeros(len(table.rows), dtype=np.int64), None
    cells = table.rows.iloc[:, column]
    if cells.dtype == np.int64 and cells.min() >= -1 and cells.max() <= LARGEST:
        return cells.to_numpy(), None
    codes, ids = pd.factorize(cells)
    ids = pd.Series(ids)
    if ids.dtype.kind not in "iuf":
        ids = tidy(as_text(ids))
        if ids.dropna().str.fullmatch(r"-?[0-9]{1,15}([.,]0*)?").all():
            ids = pd.to_numeric(ids.str.replace(",", "."))
    if ids.dtype.kind in "iuf":
        ids = ids.convert_dtypes()
        ids = ids.mask((ids == -1) & (ids >= -1).all())  # how trackers mark an unlinked point
    recoded, unique = pd.factorize(ids, sort=True)
    return np.append(recoded, -1)[codes], np.asarray(unique)


def usable(
    table: Table, values: dict[str, np.ndarray], codes: np.ndarray, flagged: dict[str, np.ndarray]
) -> tuple[np.ndarray, dict[str, int]]:
    """Which rows are points of a track, and how many are not, by reason."""
    lacking = {role: ~np.isfinite(column) for role, column in values.items()}
    reasons = {
        "no position": np.logical_or.reduce([lacking[axis] for axis in AXES if axis in lacking]),
        "in no track": codes < 0,
        "no frame or time": lacking["frame" if "frame" in lacking else "t"],
    } | flagged
    kept = np.ones(len(codes), dtype=bool)
    suspects = np.flatnonzero(lacking["x"])
    if len(suspects):  # a blank row is no point
        cells = table.rows.iloc[suspects].replace(r"^\s*$", np.nan, regex=True)
        kept[suspects] = cells.notna().any(axis=1)
    dropped = Counter(table.source.dropped)
    for reason, wrong in reasons.items():
        dropped[reason] += int(np.count_nonzero(kept & wrong))
        kept &= ~wrong
    if not kept.any():
        counts = ", ".join(f"{count} {reason}" for reason, count in (+dropped).items())
        raise SptlabError(
            f"it holds no tracked points ({counts or 'there are no rows of data'}). "
            "Export the tracks again, or choose other columns with columns.*."
        )
    return kept, dict(+dropped)


def in_order(values: dict[str, np.ndarray], codes: np.ndarray, kept: np.ndarray) -> Order:
    """The kept rows by track and time."""
    rows: Order = slice(None) if kept.all() else np.flatnonzero(kept)
    track, when = codes[rows], values["frame" if "frame" in values else "t"][rows]
    if np.all(track[1:] >= track[:-1]) and np.all(
        (when[1:] > when[:-1]) | (track[1:] > track[:-1])
    ):
        return rows
    when = when.astype(np.int64, copy=False) if "frame" in values else pd.factorize(when, True)[0]
    key = track * (when.max() - when.min() + 1)
    key += when
    order = _sort(key)
    if isinstance(rows, np.ndarray):
        order = rows[order]
    # Within a repeated frame, position decides. Within a repeated time, rounding may be the cause.
    repeats = np.flatnonzero(key[1:] == key[:-1])
    tied = np.union1d(repeats, repeats + 1)
    ties = [
        values[axis][order[tied]] for axis in AXES[::-1] if axis in values and "frame" in values
    ]
    order[tied] = order[tied][np.lexsort([*ties, key[tied]])]
    return order


def gather(columns: dict[str, np.ndarray], order: Order) -> None:
    """Replace each column by its rows in order. Scattered rows are slow to fetch: use two cores."""

    def replace(name: str) -> None:
        column = columns[name]
        columns[name] = (
            column[order] if isinstance(order, slice) else column.take(order, mode="clip")
        )

    with ThreadPoolExecutor(2) as pool:
        list((map if isinstance(order, slice) else pool.map)(replace, list(columns)))


def _sort(key: np.ndarray) -> np.ndarray:
    """Sort in place, and give the order. Carrying the index in the low bits beats argsort."""
    bits = len(key).bit_length()
    key -= key.min()
    if int(key.max()).bit_length() + bits > 63:
        order = np.argsort(key, kind="stable")
        key[:] = key[order]
        return order
    key <<= bits
    key |= np.arange(len(key))
    key.sort()
    order = key & (2**bits - 1)
    key >>= bits
    return order
