"""Which recorded tracks are for training, validation and test, and a run's record of that.

An evaluation or a fine-tuning may be able to use other tracks than the run did, as with longer
windows or further files. Dealt anew, the run's training tracks would end up in their test set.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from sptlab.report.folder import write_text
from sptlab.tracks import Tracks

FILE = "split.json"
SETS = ("test", "validation", "training")
NO_SET = -1


def deal(groups: np.ndarray, kept: np.ndarray, shares: tuple[float, float]) -> np.ndarray:
    """Each item's index into SETS. The items of a group stay together.

    `kept` is the set that an item has had, or NO_SET. The groups without one are dealt by the
    `shares` of test and validation, in an order that no run's seed changes.
    """
    names, member = np.unique(groups, return_inverse=True)
    sets = np.full(len(names), NO_SET)
    np.maximum.at(sets, member, kept)
    new = np.random.default_rng(0).permutation(np.flatnonzero(sets == NO_SET))
    test, validation = (
        max(round(share * len(new)), share > 0 and index not in sets)
        for index, share in enumerate(shares)
    )
    for index, own in enumerate(np.split(new, [test, test + validation])):
        sets[own] = index
    return sets[member]


def save_split(folder: Path, tracks: Tracks, sets: np.ndarray, settings: dict[str, Any]) -> None:
    """Record each track's set, and the `settings` by which it was dealt."""
    keys = _keys(tracks)
    listed = {name: [keys[i] for i in np.flatnonzero(sets == n)] for n, name in enumerate(SETS)}
    write_text(json.dumps(settings | listed, ensure_ascii=False), folder / FILE)


def load_split(folder: Path | None, tracks: Tracks, settings: dict[str, Any]) -> np.ndarray:
    """Each track's set in a run with these `settings`, or NO_SET where it had none."""
    path = folder and folder / FILE
    saved = json.loads(path.read_bytes()) if path and path.exists() else {}
    if any(saved.get(name) != value for name, value in settings.items()):
        return np.full(len(tracks), NO_SET)
    sets = {tuple(key): index for index, name in enumerate(SETS) for key in saved[name]}
    return np.array([sets.get(key, NO_SET) for key in _keys(tracks)])


def _keys(tracks: Tracks) -> list[tuple[str, str, int]]:
    """What tells a track: the name of its file, its id and its number of points."""
    files = [source.name for source in tracks.sources]
    each = zip(tracks.source, tracks.ids, tracks.lengths.tolist(), strict=True)
    return [(files[source], str(name), points) for source, name, points in each]
