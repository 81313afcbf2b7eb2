"""Which condition each track belongs to: by its label, or by the path that it was read from."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.methods.fingerprint.settings import MOST_CLASSES, Settings
from sptlab.tracks import Tracks

UNKNOWN = -1
IGNORE = "Give columns.label= the column of conditions, or conditions=paths or conditions=none."


@dataclass(frozen=True)
class Conditions:
    names: list[str]
    labels: np.ndarray  # of every input track: an index into the names, or UNKNOWN

    def text(self) -> np.ndarray:
        return np.array([*self.names, ""], dtype=object)[self.labels]


def conditions_of(survey: Survey, settings: Settings) -> Conditions:
    tracks, choice = survey.given, settings.conditions
    origins = pd.Series([source.origin or source.name for source in tracks.sources])
    if choice == "none":
        return Conditions([], np.full(len(tracks), UNKNOWN))
    if choice == "label" and "label" not in tracks.channels:
        raise SptlabError("No file has a label column. Name it with columns.label=.")
    if choice != "paths" and "label" in tracks.channels:
        found = _by_label(tracks, survey)
        if len(found.names) > 1 and origins.nunique() > 1 and choice == "auto":
            survey.notes.append(
                "The conditions are those of the label column. To compare the paths, give "
                "conditions=paths."
            )
        if len(found.names) > 1 or origins.nunique() == 1 or choice == "label" or settings.weights:
            return found
    codes, paths = pd.factorize(origins)
    if len(paths) > MOST_CLASSES and not settings.weights:
        raise SptlabError(
            f"Each of these {len(paths)} paths would be a condition, and {MOST_CLASSES} is the "
            "most. Give a folder or a quoted glob for each condition, or conditions=none."
        )
    return Conditions(_short(list(paths)), codes[tracks.source])


def _by_label(tracks: Tracks, survey: Survey) -> Conditions:
    """A label may stand in only some rows of its track. A number is one label as 1 and as 1.0."""
    codes, values = pd.factorize(tracks.channels["label"])
    texts = pd.Series([str(value).removesuffix(".0") for value in values], dtype=object)
    merged, names = pd.factorize(texts.mask(texts.isin(["", "nan"])), sort=True)
    codes, first = np.append(merged, UNKNOWN)[codes], tracks.offsets[:-1]
    labels = np.maximum.reduceat(codes, first)
    changing = np.minimum.reduceat(np.where(codes == UNKNOWN, len(names), codes), first) < labels
    if 2 * changing[survey.usable].sum() > survey.usable.sum():
        raise SptlabError(f"The label changes along most tracks, so it is no condition. {IGNORE}")
    if len(names) > MOST_CLASSES:
        raise SptlabError(
            f"The label column has {len(names)} values, and {MOST_CLASSES} conditions are the "
            f"most. {IGNORE}"
        )
    survey.skip(changing, "the label changes along the track")
    return Conditions(list(names), np.where(changing, UNKNOWN, labels))


def _short(origins: list[str]) -> list[str]:
    """Each path's last part, with as many folders as tell it from the others."""
    parts = [Path(origin).parts for origin in origins]
    parts = [p[:-1] if p[-1].startswith("*") and p[:-1] not in parts else p for p in parts]
    for depth in range(1, max(map(len, parts)) + 1):
        names = [os.sep.join(p[-depth:]) for p in parts]  # noqa: PTH118
        if len(set(names)) == len(names):
            return names
    return origins
