"""The options that all analyses share, and the screened tracks that a method starts from."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, NonNegativeInt, PositiveInt

from sptlab.errors import SptlabError
from sptlab.options import Options
from sptlab.parallel import progress
from sptlab.stats.drift import Drift
from sptlab.tracks import MICRON, Tracks


def _in_kelvin(temperature: float) -> float:
    if temperature <= 100:
        raise ValueError("the temperature is in kelvin; add 273.15 to degrees Celsius")
    return temperature


Kelvin = Annotated[float, AfterValidator(_in_kelvin)]  # of a liquid under a microscope


@dataclass(frozen=True)
class Screening:
    """What a method does with the screen's marks. What is a fault to one is signal to another."""

    remove_strays: bool = True  # points that leave the track and come back
    remove_drift: bool = True  # under drift=auto, where it is clear
    mark_immobile: bool = True  # False for a method whose particles are all trapped
    skip_immobile: bool = False
    restore_cut_steps: bool = False  # undo a tracker's search radius, by stretching the steps


class CommonSettings(Options):
    """The options of every analysis."""

    screening: ClassVar[Screening] = Screening()

    out: Path | None = None
    """The output folder; by default a new one under outputs/."""

    seed: NonNegativeInt = 0
    """Seed of any simulation that the method runs."""

    screen: bool = True
    """Look for tracking errors, immobile particles and drift; false takes tracks as they are."""

    drift: bool | Literal["auto"] = "auto"
    """Remove the motion that a file's particles share: true, false, or auto where it is clear."""

    min_points: PositiveInt | None = None
    """Leave out tracks with fewer points."""

    max_points: PositiveInt | None = None
    """Leave out tracks with more points."""

    def unusable(self, tracks: Tracks) -> dict[str, np.ndarray]:
        """For each reason that the method has to skip a track, the tracks that it applies to."""
        return {}


def step_counts(tracks: Tracks, in_a_row: int = 1) -> np.ndarray:
    """How many points of each track end so many single-frame steps without a gap."""
    return np.add.reduceat(tracks.run_length >= in_a_row, tracks.offsets[:-1], dtype=np.int64)


def motionless(tracks: Tracks) -> np.ndarray:
    """Which tracks have the same position at every point."""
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


class Survey:
    """The tracks of one analysis after the screen, with its marks and the account of every track.

    `given` is the input. `tracks` has the same rows, less the points that the screen removed and
    less any drift; marks and results per point follow `tracks`. `with_drift` has those points
    where they were recorded. `sound` tracks have no fault and pass the user's filter, and
    `usable` ones are not skipped by the method either.
    """

    def __init__(self, tracks: Tracks, settings: CommonSettings) -> None:
        self.given = self.tracks = self.with_drift = tracks
        self.skipped = np.full(len(tracks), "", dtype=object)  # each track's reason
        self.skipped[list(tracks.faults)] = list(tracks.faults.values())
        self.faulty = ~self.usable
        self._filter(settings.min_points, settings.max_points)
        self.sound = self.usable
        self.notes = _reading_notes(tracks)
        self.immobile = np.zeros(len(tracks), dtype=bool)
        self.immobile_fits: dict[int, Any] = {}
        self.jumps = np.zeros(len(tracks.frames), dtype=bool)
        self.search_radius: dict[int, float] = {}
        self._treat_drift(settings.drift is True)
        for reason, applies in settings.unusable(self.with_drift).items():
            self.skip(applies, reason)

    def _filter(self, fewest: int | None, most: int | None) -> None:
        if fewest and most and fewest > most:
            raise SptlabError(f"No track has min_points={fewest} and max_points={most}.")
        if fewest:
            self.skip(self.given.lengths < fewest, f"too short: fewer than {fewest} points")
        if most:
            self.skip(self.given.lengths > most, f"too long: more than {most} points")

    @property
    def usable(self) -> np.ndarray:
        """Which tracks are not skipped."""
        return self.skipped == ""

    def skip(self, which: np.ndarray, reason: str) -> None:
        """Skip the tracks of a mask or of indices. A track keeps the first reason that it gets."""
        rows = np.arange(len(self.skipped))[which]
        self.skipped[rows[self.skipped[rows] == ""]] = reason

    def subset(self, keep: np.ndarray) -> Self:
        """The survey of the tracks in a mask, with their marks and with no notes."""
        part, points = copy(self), np.repeat(keep, self.tracks.lengths)
        for name in ("given", "tracks", "with_drift", "skipped", "faulty", "sound", "immobile"):
            setattr(part, name, getattr(self, name)[keep])
        part.jumps, part.notes = self.jumps[points], []
        return part

    def without_jumps(self) -> Tracks:
        """`tracks` with a gap of one frame at each likely wrong link, so that it is no step."""
        return self.tracks

    def by_file(self, keep: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, Tracks]]:
        """For each file that has any: the indices of the kept tracks, of their points, and them."""
        bounds = np.searchsorted(self.tracks.source, np.arange(len(self.tracks.sources) + 1))
        for first, last in progress([*pairwise(bounds)], "files"):
            own = keep[first:last]
            if own.any():
                kept = np.repeat(own, self.tracks.lengths[first:last])
                rows = first + np.flatnonzero(own)
                yield rows, self.tracks.offsets[first] + np.flatnonzero(kept), self.tracks[rows]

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
        """A note if most tracks are skipped."""
        usable, lengths = self.usable, self.tracks.lengths
        used, total = int(usable.sum()), len(usable)
        if 2 * used >= total:
            return []
        commonest = pd.Series(self.skipped[~usable]).mode()[0]
        note = f"{total - used} of {total} tracks are skipped, most often as {commonest!r}."
        filmed = self.tracks.sources[0].box is None
        if used and filmed and np.sum(lengths < lengths[usable].min()) > used:
            note += " Fast particles leave the focus first, so the long tracks are the slow ones."
        return [note]

    def account(self) -> pd.DataFrame:
        """Tracks and points by what became of them."""
        tracks = self.tracks
        fate = np.where(self.usable, "used", "skipped: " + self.skipped)
        fate[self.faulty] = "skipped: faulty, such as by a repeated frame"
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


def _reading_notes(tracks: Tracks) -> list[str]:
    notes = [f"{source.name}: {note}" for source in tracks.sources for note in source.notes]
    if tracks.unit != MICRON:
        notes.append(f"Lengths are in {tracks.unit}s. Give pixel_size= or unit= for µm.")
    if tracks.time_unit != "s":
        mend = "dt=" if tracks.sources[0].box is None else "timestep="
        notes.append(f"Times are in frames. Give {mend} for seconds.")
    return notes
