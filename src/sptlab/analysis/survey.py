"""What every analysis does first: remove drift, screen the tracks, and keep the account."""

from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, NonNegativeInt

from sptlab.options import Options
from sptlab.parallel import progress
from sptlab.stats.drift import Drift
from sptlab.tracks import MICRON, Tracks


def _in_kelvin(temperature: float) -> float:
    if temperature <= 100:
        raise ValueError("the temperature is in kelvin; add 273.15 to degrees Celsius")
    return temperature


Kelvin = Annotated[float, AfterValidator(_in_kelvin)]  # of a liquid under a microscope


class CommonSettings(Options):
    out: Path | None = None
    """The output folder; by default a new one under outputs/."""

    seed: NonNegativeInt = 0
    """Seed of any simulation that the method runs."""

    drift: bool = False
    """Remove the motion that a file's particles share."""

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        """For each reason that the method has to skip a track, the tracks that it applies to."""
        return {}


def step_counts(tracks: Tracks, in_a_row: int = 1) -> np.ndarray:
    """How many points of each track end so many single-frame steps without a gap."""
    return np.add.reduceat(tracks.run_length >= in_a_row, tracks.offsets[:-1], dtype=np.int64)


def motionless(tracks: Tracks) -> np.ndarray:
    first = tracks.offsets[:-1]
    low, high = (f.reduceat(tracks.positions, first) for f in (np.minimum, np.maximum))
    return (low == high).all(axis=1)


def unmoving(tracks: Tracks) -> dict[str, np.ndarray]:
    """Reasons to skip tracks whose steps are zero, always or mostly."""
    still = np.append(False, ~np.diff(tracks.positions, axis=0).any(axis=1))
    zeros = np.add.reduceat(still & (tracks.run_length > 0), tracks.offsets[:-1], dtype=np.int64)
    return {
        "constant position": motionless(tracks),
        "positions too coarsely rounded: most steps are zero": 2 * zeros > step_counts(tracks),
    }


def _slice(tracks: Tracks, first: int, last: int) -> Tracks:
    """A view of neighbouring tracks, without channels or faults."""
    if last - first == len(tracks) and not tracks.channels:
        return tracks  # with what it has worked out already
    offsets = tracks.offsets[first : last + 1]
    points = slice(offsets[0], offsets[-1])
    own = tracks.positions[points], tracks.frames[points], offsets - offsets[0]
    return Tracks(
        *own, tracks.ids[first:last], tracks.source[first:last], tracks.sources, tracks.unit
    )


class Survey:
    """`tracks` are all the input tracks, free of drift if that was asked for."""

    def __init__(self, tracks: Tracks, drift: bool) -> None:
        self.given = self.tracks = tracks
        self.skipped = np.full(len(tracks), "", dtype=object)  # each track's reason
        self.skipped[list(tracks.faults)] = list(tracks.faults.values())
        self.sound = self.usable
        self.notes = [f"{s.name}: {note}" for s in tracks.sources for note in s.notes]
        if tracks.unit != MICRON:
            self.notes.append(f"Lengths are in {tracks.unit}s. Give pixel_size= or unit= for µm.")
        if tracks.time_unit != "s":
            mend = "dt=" if tracks.sources[0].box is None else "timestep="
            self.notes.append(f"Times are in frames. Give {mend} for seconds.")
        self._treat_drift(drift)

    def screened_by(self, settings: CommonSettings) -> Self:
        """A copy in which the tracks that a method cannot use are skipped."""
        survey = copy(self)
        survey.skipped, survey.notes = self.skipped.copy(), self.notes.copy()
        for reason, applies in settings.unusable(self.given).items():
            survey.skip(applies, reason)
        return survey

    @property
    def usable(self) -> np.ndarray:
        return self.skipped == ""

    def skip(self, which: np.ndarray, reason: str) -> None:
        """A track keeps the first reason that it is given. `which` is a mask or indices."""
        self.skipped[which] = np.where(self.skipped[which] == "", reason, self.skipped[which])

    def by_file(self, keep: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, Tracks]]:
        """For each file with any, the indices of the kept tracks and of their points, and them."""
        bounds = np.searchsorted(self.tracks.source, np.arange(len(self.tracks.sources) + 1))
        for first, last in progress([*pairwise(bounds)], "files"):
            own = keep[first:last]
            if own.any():
                part = _slice(self.tracks, first, last)
                points = self.tracks.offsets[first] + np.flatnonzero(np.repeat(own, part.lengths))
                yield first + np.flatnonzero(own), points, part.select(own)

    def _treat_drift(self, remove: bool) -> None:
        positions = self.tracks.positions.copy() if remove else self.tracks.positions
        for _, points, part in self.by_file(self.sound):
            if len(part) == 1 and not remove:  # a lone track shares its motion with none
                continue
            drift, name = Drift.of(part), part.sources[part.source[0]].name
            if not len(drift.steps):
                continue
            if remove:
                positions[points] = drift.removed()
            elif not drift.is_clear():
                continue
            speed = (
                f"{np.linalg.norm(drift.velocity) / part.dt[0]:.2g} {part.unit}/{part.time_unit}"
            )
            self.notes.append(
                f"{name}: a common drift of {speed} on average was removed."
                if remove
                else f"{name}: the particles drift together, at {speed} on average. This makes "
                "motion look faster and more persistent. Give drift=true to remove it."
            )
        if remove:
            self.tracks = replace(self.tracks, positions=positions)

    def selection_note(self) -> list[str]:
        used, total = int(self.usable.sum()), len(self.tracks)
        if 2 * used >= total:
            return []
        commonest = Counter(self.skipped[~self.usable]).most_common(1)[0][0]
        note = f"{total - used} of {total} tracks are skipped, most often as {commonest!r}."
        short = sum(reason.startswith("too short") for reason in self.skipped)
        if used and short > used and self.tracks.sources[0].box is None:
            note += " Fast particles leave the focus first, so the long tracks are the slow ones."
        return [note]

    def account(self) -> pd.DataFrame:
        """Tracks and points by what became of them."""
        tracks = self.tracks
        fate = np.where(self.usable, "used", "skipped: " + self.skipped)
        fate[~self.sound] = "skipped: faulty, such as by a repeated frame"
        table = pd.DataFrame({"what": fate, "tracks": 1, "points": tracks.lengths})
        rows = table.groupby("what").sum().sort_index(ascending=False).reset_index()
        dropped = [
            {"what": f"left out on reading: {reason}", "tracks": 0, "points": count}
            for source in tracks.sources
            for reason, count in source.dropped.items()
        ]
        read = {"what": "read", "tracks": len(tracks), "points": len(tracks.frames)}
        every = pd.DataFrame([read, *rows.to_dict("records"), *dropped])
        return every.groupby("what", sort=False).sum().reset_index()
