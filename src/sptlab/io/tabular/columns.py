"""Which column of a table holds what."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from sptlab.errors import SptlabError, unknown
from sptlab.io.tabular.units import length_unit, time_unit
from sptlab.tracks import AXES

_AXIS = """{0} position{0} {0}position pos{0} {0}pos {0}coordinate {0}coord coord{0} centroid{0}
    {0}centroid center{0} {0}center locationcenter{0}"""
# Lower case, letters and digits only. Where a table has several, the earlier name wins.
_NAMES = {
    **{axis: _AXIS.format(axis) for axis in AXES},
    "frame": """frame frames framenumber frameno framenum frameid frameidx frameindex timeindex
        timepoint slicen slice""",
    "t": "t positiont time timestamp",
    "track": """track trackid trackidx trackindex tracknumber trackno trackn trajectory trajectoryid
        traj trajid trajidx tracknr particle particleid bead beadid tid parent id""",
    "label": "label",
    "file": "file",
}
NAMES = {role: names.split() for role, names in _NAMES.items()}
_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(r"(.+?)(?:[\s_]in)?[\s_/,]+([^\W_]+)")


@lru_cache(maxsize=4096)
def split_name(header: str) -> tuple[str, str]:
    """`Position X (nm)` or `position_x_nm` as ("positionx", "nm")."""
    name, unit = unicodedata.normalize("NFKC", header).strip(), ""
    found = _BRACKETED.fullmatch(name) or _SUFFIXED.fullmatch(name)
    if found and (found.re is _BRACKETED or _is_unit_of(found[1], found[2])):
        name, unit = found.groups()
    return _plain(name), unit


def _plain(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def _is_unit_of(name: str, suffix: str) -> bool:
    if _plain(name) in NAMES["t"]:
        return time_unit(suffix) is not None
    is_axis = any(_plain(name) in NAMES[axis] for axis in AXES)
    return is_axis and suffix.lower() != "a" and length_unit(suffix) is not None  # x_a, x_b


def find_columns(
    headers: Sequence[str], given: Mapping[str, int | str | None], roles: Iterable[str] = NAMES
) -> dict[str, int]:
    """Return the position of each column that is `given`, and of those named for the `roles`."""
    found = {
        role: _position(headers, role, choice)
        for role, choice in given.items()
        if choice is not None and str(choice).lower() != "none"
    }
    if len(set(found.values())) < len(found):
        raise SptlabError("two columns.* options name the same column. Give each its own.")
    names = [split_name(header)[0] for header in headers]
    for role in (role for role in roles if role not in given):
        free = [i for i, name in enumerate(names) if name in NAMES[role]]
        free = [i for i in free if i not in found.values()]
        if not free:
            continue
        best = min((names[i] for i in free), key=NAMES[role].index)
        first, *others = (i for i in free if names[i] == best)
        if others:
            raise SptlabError(
                f"both {headers[first]!r} and {headers[others[0]]!r} could be {role}. "
                f"Choose with columns.{role}={first} or columns.{role}={others[0]}."
            )
        found[role] = first
    return found


def _position(headers: Sequence[str], role: str, choice: int | str) -> int:
    if isinstance(choice, str):
        for key in (str.strip, lambda name: name.strip().lower(), lambda name: split_name(name)[0]):
            found = [i for i, header in enumerate(headers) if key(header) == key(choice)]
            if len(found) == 1:
                return found[0]
        if not choice.isdecimal():
            raise SptlabError(f"columns.{role}={choice}: {unknown('column', choice, headers)}")
    if not 0 <= int(choice) < len(headers):
        raise SptlabError(
            f"columns.{role}={choice} is not a column. Give 0 to {len(headers) - 1}, or a name."
        )
    return int(choice)
