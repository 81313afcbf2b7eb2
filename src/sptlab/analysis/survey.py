"""The options that all analyses share, and the screened tracks that a method starts from."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, NonNegativeInt, PositiveInt

from sptlab.analysis.marks import Mark, Screening
from sptlab.errors import SptlabError
from sptlab.nn.device import DeviceName
from sptlab.options import Options
from sptlab.parallel import progress
from sptlab.report.notes import about
from sptlab.tracks import MICRON, VOLT, Tracks

if TYPE_CHECKING:
    from sptlab.analysis.screen import FileScreen
    from sptlab.stats.immobile import Immobile

IMMOBILE = "immobile: no motion beyond the localisation error"
CUT = "the tracker's search radius cut most steps; link again with a larger one"


def _in_kelvin(temperature: float) -> float:
    if temperature <= 100:
        raise ValueError("the temperature is in kelvin; add 273.15 to degrees Celsius")
    return temperature


Kelvin = Annotated[float, AfterValidator(_in_kelvin)]  # of a liquid under a microscope


class CommonSettings(Options):
    """The options of every analysis."""

    screening: ClassVar[Screening] = Screening()
    compares_files: ClassVar[bool] = False  # whether single files are conditions, as folders are

    out: Path | None = None
    """The output folder. Without it, the command makes one under outputs/; Python saves none."""

    seed: NonNegativeInt = 0
    """Seed of any simulation that the method runs."""

    device: DeviceName = "auto"
    """Where a network runs: cpu, cuda, cuda:N or mps. auto takes CUDA for large jobs."""

    screen: bool = True
    """Look for tracking errors, immobile particles and drift; false takes tracks as they are."""

    drift: bool | Literal["auto"] = "auto"
    """Remove the motion that a file's particles share: true, false, or auto where it is clear."""

    min_points: PositiveInt | None = None
    """Leave out tracks with fewer points."""

    max_points: PositiveInt | None = None
    """Leave out tracks with more points."""

    conditions: Literal["auto", "label", "paths", "none"] = "auto"
    """What names a track's condition; by default the label column, or else each folder."""

    samples: Path | None = None
    """A sheet with a row for each file: its condition, and maybe replicate, dt and pixel_size."""

    def for_one_movie(self) -> Self:
        """The settings with which a single movie is analysed, once all of them have been."""
        return self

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

    The tracks come in four stages, all with the same rows. `given` is the input. `with_drift`
    lacks the points that the screen removed, and marks and results per point follow it.
    `measured` is also free of drift. `tracks` is what a method works on: `measured`, with the
    effect of any search radius undone if the method asks for that.

    `sound` tracks have no fault and pass the user's filter. `usable` ones are not skipped by the
    method either. `movies` numbers each track's movie, if a file may hold several.
    """

    def __init__(
        self, tracks: Tracks, settings: CommonSettings, movies: np.ndarray | None = None
    ) -> None:
        self.given = self.with_drift = self.measured = self.tracks = tracks
        self.skipped = np.full(len(tracks), "", dtype=object)  # each track's reason
        self.skipped[list(tracks.faults)] = list(tracks.faults.values())
        self.faulty = ~self.usable
        self._filter(settings.min_points, settings.max_points)
        self.notes = _reading_notes(tracks)
        self.screens: dict[int, FileScreen] = {}  # by index into the sources
        self.marks = np.zeros(len(tracks.frames), np.int8)  # of the points of `given`
        self.immobile_probability = np.zeros(len(tracks))
        self.counted = np.zeros(len(tracks), dtype=bool)  # in the share of immobile particles
        self.drift_speeds = np.zeros(len(tracks))  # of the drift that was removed from its movie
        self.weights = np.ones(len(tracks))  # the steps that each of a track's steps stands for
        self.jump_probability = np.zeros(len(tracks.frames), np.float32)
        self.wrong_links = np.zeros(len(tracks.frames), dtype=bool)  # the jumps, where they are few
        if settings.screen or settings.drift is True:
            self._screen(settings, tracks.source if movies is None else movies)
        self.sound = self.usable
        for reason, applies in settings.unusable(self.with_drift).items():
            self.skip(applies, reason)
        if settings.screening.skip_immobile:
            self.skip(self.immobile, IMMOBILE)
        for file, found in self.screens.items():
            if found.radius and found.radius.hides_the_motion and found.radius.cut_share > 0.5:
                self.skip((tracks.source == file) & settings.screening.restore_cut_steps, CUT)

    def _screen(self, settings: CommonSettings, movies: np.ndarray) -> None:
        """Screen each file, and join the findings."""
        from sptlab.analysis.screen import FileScreen, shared_radii  # `inspect` needs no Numba

        policy, noise = settings.screening, getattr(settings, "localization_error", None)
        given, files = self.given, []
        pooled = settings.screen and policy.mark_jumps and len(given.sources) > 1
        radii = shared_radii(given[self.usable]) if pooled else {}
        measured = restored = given.positions
        for rows, points, part in self.by_file(self.usable):
            known = noise, movies[rows], radii.get(part.dt[0])
            found = FileScreen(part, policy, settings.screen, settings.drift, *known)
            self.screens[int(part.source[0])] = found
            self.notes += found.notes
            self.skip(rows[found.only_placeholders], "no position but a placeholder")
            self.marks[points] = found.marks
            kept = points[found.marks <= Mark.JUMP]
            self.jump_probability[kept] = found.jump_probability
            self.wrong_links[kept] = found.wrong_links
            self.immobile_probability[rows] = found.immobile.probability if found.immobile else 0
            self.counted[rows], self.drift_speeds[rows] = found.counted, found.drift_speeds
            if found.tracks is not found.with_drift:
                measured = restored = measured.copy() if measured is given.positions else measured
                measured[kept] = found.tracks.positions
            if found.radius and policy.restore_cut_steps:
                self.weights[rows] = found.radius.track_weights(found.tracks)
                files.append((kept, found.radius.restored(found.tracks)))
        for kept, positions in files:
            restored = restored.copy() if restored is measured else restored
            restored[kept] = positions

        keep: np.ndarray | slice = slice(None)
        if not self.kept.all():
            keep = self.kept
            self.with_drift = replace(given.take_points(keep), faults=given.faults)
        self.jump_probability, self.wrong_links = (
            self.jump_probability[keep],
            self.wrong_links[keep],
        )
        self.measured = self.tracks = self.with_drift
        if measured is not given.positions:
            self.measured = self.tracks = replace(self.with_drift, positions=measured[keep])
        if restored is not measured:
            self.tracks = replace(self.with_drift, positions=restored[keep])

    @property
    def kept(self) -> np.ndarray:
        """Which points of `given` the screen did not remove."""
        return self.marks <= Mark.JUMP

    @property
    def immobile(self) -> np.ndarray:
        """Which tracks are more likely immobile than not."""
        return self.immobile_probability > 0.5

    @property
    def jumps(self) -> np.ndarray:
        """Which points are reached by a jump: a wrong link, or a real hop."""
        return self.jump_probability > 0.5

    @property
    def immobile_fits(self) -> dict[int, "Immobile"]:
        """The population of immobile particles in each file in which they were looked for."""
        return {file: found.immobile for file, found in self.screens.items() if found.immobile}

    @property
    def search_radius(self) -> dict[int, float]:
        """The tracker's search radius in each file whose steps it has cut."""
        return {file: found.radius.radius for file, found in self.screens.items() if found.radius}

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
        screened = "immobile_probability", "counted", "drift_speeds", "weights"
        for name in ("skipped", "faulty", "sound", *screened):
            setattr(part, name, getattr(self, name)[keep])
        taken: dict[int, Tracks] = {}  # stages that were one object stay one
        for name in ("given", "with_drift", "measured", "tracks"):
            stage = getattr(self, name)
            if id(stage) not in taken:
                taken[id(stage)] = stage[keep]
            setattr(part, name, taken[id(stage)])
        part.marks, part.notes = self.marks[np.repeat(keep, self.given.lengths)], []
        part.jump_probability, part.wrong_links = (
            self.jump_probability[points],
            self.wrong_links[points],
        )
        files = set(np.unique(part.given.source).tolist())
        part.screens = {file: found for file, found in self.screens.items() if file in files}
        return part

    def without_jumps(self) -> Tracks:
        """`tracks` with a gap of one frame for each likely wrong link, so that it is no step.

        The rows and points stay the same, and the rest of the track is moved back by the jump.
        """
        tracks, links = self.tracks, self.wrong_links
        if not links.any():
            return tracks
        jumps = np.diff(tracks.positions, axis=0, prepend=0) * links[:, None]
        moved, later = np.cumsum(jumps, axis=0), np.cumsum(links)
        first = tracks.offsets[:-1][tracks.owner]
        positions, frames = (
            tracks.positions - moved + moved[first],
            tracks.frames + later - later[first],
        )
        return replace(tracks, positions=positions, frames=frames)

    def by_file(self, keep: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, Tracks]]:
        """For each file that has any: the indices of the kept tracks, of their points, and them."""
        bounds = np.searchsorted(self.tracks.source, np.arange(len(self.tracks.sources) + 1))
        for first, last in progress([*pairwise(bounds)], "files"):
            own = keep[first:last]
            if own.any():
                kept = np.repeat(own, self.tracks.lengths[first:last])
                rows = first + np.flatnonzero(own)
                yield rows, self.tracks.offsets[first] + np.flatnonzero(kept), self.tracks[rows]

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
        counts = np.bincount(self.marks, minlength=len(Mark))
        removed = [
            {"what": f"removed: {mark.name.lower()} points", "tracks": 0, "points": counts[mark]}
            for mark in (Mark.PLACEHOLDER, Mark.STRAY)
            if counts[mark]
        ]
        dropped = [
            {"what": f"left out on reading: {reason}", "tracks": 0, "points": count}
            for source in tracks.sources
            for reason, count in source.dropped.items()
        ]
        read = {"what": "read", "tracks": len(tracks), "points": len(self.given.frames)}
        every = pd.DataFrame([read, *rows.to_dict("records"), *removed, *dropped])
        return every.groupby("what", sort=False).sum().reset_index()


def _reading_notes(tracks: Tracks) -> list[str]:
    notes = [about(source.name, note) for source in tracks.sources for note in source.notes]
    if tracks.unit not in (MICRON, VOLT):
        notes.append(f"Lengths are in {tracks.unit}s. Give pixel_size= or unit= for µm.")
    if tracks.time_unit != "s":
        mend = "timestep=" if tracks.sources[0].format == "LAMMPS dump" else "dt="
        notes.append(f"Times are in frames. Give {mend} for seconds.")
    return notes
