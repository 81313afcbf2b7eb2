"""The screen of one file: what a tracker, the stage or the coverslip did to its tracks.

It runs before every method, in this order: placeholders, stray points, the search radius, jumps,
and then immobile particles and drift. The method's `Screening` says which of the findings are
acted on. tests/benchmarks/bench_constants.py shows what the constants of each finding trade.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from sptlab.analysis.marks import MOST_WRONG_LINKS, Mark, Screening
from sptlab.analysis.survey import motionless
from sptlab.errors import SptlabError
from sptlab.report.notes import Remark, about
from sptlab.stats.drift import Drift
from sptlab.stats.immobile import FEWEST_STEPS, Immobile, fit_immobile, resting_share
from sptlab.stats.ragged import rank_within
from sptlab.stats.search_radius import SearchRadius, truncated_model
from sptlab.stats.step_model import StepModel
from sptlab.stats.tracking_errors import (
    comparable_sizes,
    find_placeholders,
    find_strays,
)
from sptlab.tracks import Tracks

SUSPECT = 0.01  # a jump's probability; a needless cut costs one step, and a missed one a track
POOLED_POINTS = 200_000  # of all files, in which a search radius that they share is looked for


def shared_radii(tracks: Tracks) -> dict[float, StepModel | None]:
    """By frame interval, the model of any search radius that its files show together.

    One cell seldom has the steps to show a radius that cuts 2% of them, which lowers D by 8%.
    """
    radii = {}
    for dt in np.unique(tracks.dt):
        rows = np.flatnonzero(tracks.dt == dt)
        if np.ptp(tracks.source[rows]) and tracks.sources[tracks.source[rows[0]]].box is None:
            every = tracks.lengths[rows].sum() // POOLED_POINTS + 1
            radii[dt] = truncated_model(tracks[rows[::every]])
    return radii


class FileScreen:
    """What the screen found in the tracks of one file.

    `marks` has a value for each input point. All else follows `with_drift`, which lacks the
    points that were removed. `noise` is the localisation error, if the user gave it. `movies`
    numbers the movie of each track, as one table may hold several. `shared` is this file's
    entry of `shared_radii`.
    """

    def __init__(
        self,
        tracks: Tracks,
        policy: Screening,
        search: bool,
        drift: bool | Literal["auto"],
        noise: float | None,
        movies: np.ndarray,
        shared: StepModel | None,
    ) -> None:
        self.source, self.policy = tracks.sources[tracks.source[0]], policy
        self.with_drift = tracks
        self.marks = np.zeros(len(tracks.frames), np.int8)
        self.only_placeholders = np.zeros(len(tracks), dtype=bool)
        self.jump_probability = np.zeros(len(tracks.frames), np.float32)
        self._suspects = np.zeros(0, np.int64)  # the points that a wrong link may lead to
        self.radius: SearchRadius | None = None
        self.immobile: Immobile | None = None
        self.drift_speeds = np.zeros(len(tracks))  # of the drift that was removed from its movie
        self.notes: list[str] = []

        filmed = search and self.source.box is None  # a simulation has no tracker and no glass
        if filmed:
            self._find_tracking_errors(shared)
        self.tracks = self.with_drift
        self.counted = self.tracks.lengths > 1  # the tracks that the immobile share is a share of
        if filmed and policy.mark_immobile:
            self.immobile = self._with_frozen(self._find_immobile(noise))
        if drift is True or (search and policy.remove_drift):
            self._treat_drift(drift, movies)
        if self.immobile and (self.tracks is not self.with_drift or not self.immobile.share):
            self._look_for_creeping(noise, movies)
        if self.radius and self.immobile and self.immobile.share:
            # The radius cuts only the moving particles' tracks, whose pieces must count as one.
            self.counted &= ~self.radius.continuations(self.with_drift)
            self.immobile = self._relabelled(self.immobile, self.immobile.probability)
        self._note_findings()

    @property
    def drift_speed(self) -> float:
        """The speed of the drift that was removed, as a mean over the tracks."""
        return float(self.drift_speeds.mean())

    @property
    def jump_share(self) -> float:
        """The share of the steps that are jumps."""
        steps = len(self.with_drift.frames) - len(self.with_drift)
        return float(self.jump_probability.sum(dtype=float) / max(steps, 1))

    @property
    def wrong_links(self) -> np.ndarray:
        """The jumps, unless they are too many for a tracker's mistakes."""
        return (self.jump_probability > 0.5) & (self.jump_share <= MOST_WRONG_LINKS)

    def _remove(self, points: np.ndarray, mark: Mark) -> None:
        """Take points out. A track of nothing else keeps its first, so that it keeps its row."""
        tracks, first = self.with_drift, self.with_drift.offsets[:-1]
        self.only_placeholders |= np.logical_and.reduceat(points, first)
        points[first[self.only_placeholders]] = False
        self.marks[np.flatnonzero(self.marks == Mark.NONE)[points]] = mark
        self.with_drift = tracks.take_points(~points)

    def _find_tracking_errors(self, shared: StepModel | None) -> None:
        measured = comparable_sizes(self.with_drift)
        if measured and (found := find_placeholders(self.with_drift, measured[0])).any():
            self._remove(found, Mark.PLACEHOLDER)
            measured = comparable_sizes(self.with_drift)
        strays = measured and self.policy.remove_strays
        if measured and strays and (found := find_strays(self.with_drift, *measured)).any():
            self._remove(found, Mark.STRAY)
            measured = comparable_sizes(self.with_drift)

        self.jump_probability = np.zeros(len(self.with_drift.frames), np.float32)
        if measured and self.policy.mark_jumps:
            self.radius = SearchRadius.find(self.with_drift, shared)
            model = StepModel.fit(measured[0])
            self.jump_probability = model.jump_probability()
            if self.jump_share <= MOST_WRONG_LINKS:
                self._suspects = np.flatnonzero(model.jump_posterior > SUSPECT)
            kept = np.flatnonzero(self.marks == Mark.NONE)
            self.marks[kept[self.jump_probability > 0.5]] = Mark.JUMP

    def _look_for_creeping(self, noise: float | None, movies: np.ndarray) -> None:
        """Look again for stuck particles, which the stage may carry slowly.

        Any drift that was removed has an error. One that is too slight to matter to the free
        particles shows as a motion which the slow ones share.
        """
        found = self._find_immobile(noise, creeping=True)
        slow = pd.Series(np.flatnonzero(found.mask)).groupby(movies[found.mask])
        shared = (Drift.of(self.tracks[rows.to_numpy()]).is_shared for _, rows in slow)
        if self.tracks is not self.with_drift or any(shared):
            self.immobile = self._with_frozen(found)

    def _find_immobile(self, noise: float | None, creeping: bool = False) -> Immobile:
        """A wrong link must not make a stuck particle look mobile, so tracks are judged in pieces.

        Where the particles that move also rest, a track that never moves has yet to hop.
        """
        tracks, jumps = self.tracks, self.jump_probability > 0.5
        links = np.zeros_like(jumps)
        links[self._suspects] = True
        pieces = tracks.take_points(np.arange(len(links)), links) if links.any() else tracks
        fit = fit_immobile(pieces, noise, creeping)
        hops = jumps.sum() > len(tracks) / 10
        some_move = fit.share > 0 and (hops or not fit.nothing_moves)
        if some_move and resting_share(tracks, jumps) > min(fit.share, 0.5):
            return Immobile(np.zeros(len(tracks)))
        if pieces is tracks:
            return fit
        owner, steps = tracks.owner[pieces.offsets[:-1]], pieces.lengths - 1
        counts = np.bincount(owner, steps)
        probability = np.bincount(owner, steps * fit.probability) / np.maximum(counts, 1)
        return self._relabelled(fit, probability)

    def _with_frozen(self, fit: Immobile) -> Immobile:
        """Add the tracks that repeat one position, and so have no error to be recognised by."""
        frozen = motionless(self.tracks) & (self.tracks.lengths > FEWEST_STEPS)
        return self._relabelled(fit, np.maximum(fit.probability, frozen)) if frozen.any() else fit

    def _relabelled(self, fit: Immobile, probability: np.ndarray) -> Immobile:
        share = float(probability[self.counted].mean())
        low, high = np.clip(np.add(fit.share_interval, share - fit.share), 0, 1)
        return replace(fit, probability=probability, share=share, share_interval=(low, high))

    def _treat_drift(self, choice: bool | Literal["auto"], movies: np.ndarray) -> None:
        """Each movie of the file has a drift of its own.

        Particles that stand still as recorded are left out: a flow does not carry them.
        """
        tracks, positions = self.tracks, None
        carried = np.arange(len(tracks))
        if self.immobile and not self.immobile.nothing_moves:
            carried = carried[~self.immobile.mask]
        speeds = np.zeros(movies.max() + 1)
        for movie, own in pd.Series(carried).groupby(movies[carried]):
            rows = own.to_numpy()
            drift = Drift.of(tracks[rows])
            if not len(drift.steps) or (choice is not True and len(rows) < 2):
                continue
            velocity, scale = (self._forced_drift if choice is True else self._clear_drift)(drift)
            if velocity is None:
                continue
            speeds[movie] = np.linalg.norm(velocity) / tracks.dt[0]
            positions = tracks.positions.copy() if positions is None else positions
            lengths = tracks.lengths[rows]
            points = np.repeat(tracks.offsets[rows], lengths) + rank_within(lengths)
            positions[points] = drift.removed(velocity, scale)
        if positions is None:
            return
        words = f"{speeds[movies].mean():.2g} {tracks.unit}/{tracks.time_unit} on average"
        if choice is False:
            self._note(
                f"the particles drift together, at {words}. This makes motion look faster and "
                "more persistent. Give drift=true to remove it."
            )
            return
        self.tracks, self.drift_speeds = replace(tracks, positions=positions), speeds[movies]
        self._note(f"a common drift of {words} was removed. drift=false keeps it.")

    def _forced_drift(self, drift: Drift) -> tuple[np.ndarray, int]:
        if not drift.has_company:
            raise SptlabError(
                f"{self.source.name}: drift cannot be told from motion, because most steps are "
                "the only one in their frame. Leave out drift=true."
            )
        return drift.velocity, 1

    def _clear_drift(self, drift: Drift) -> tuple[np.ndarray | None, int | None]:
        """Its velocity, and the frames over which it wanders."""
        if self.source.box is not None:  # the atoms of one molecule wander together, and diffuse
            return drift.common_velocity() if drift.is_steady else None, None
        scale = drift.wandering_scale()
        return drift.velocity if scale else drift.common_velocity(), scale

    def _note(self, text: str) -> None:
        self.notes.append(about(self.source.name, text))

    def _note_findings(self) -> None:
        counts = np.bincount(self.marks, minlength=len(Mark))
        if counts[Mark.PLACEHOLDER]:
            self._note(
                Remark(
                    f"{counts[Mark.PLACEHOLDER]} points hold a placeholder such as 0, 0 in place "
                    "of a position, and were removed."
                )
            )
        if counts[Mark.STRAY]:
            self._note(
                Remark(f"{counts[Mark.STRAY]} stray points leave and come back, and were removed.")
            )
        if counts[Mark.JUMP]:
            self._note(
                f"{counts[Mark.JUMP]} steps are jumps, far longer than the steps around them. They "
                "may be wrong links or real hops. points.csv marks them."
            )
        if self.radius:
            outcome = (
                "The results are corrected for that"
                if self.policy.restore_cut_steps
                else "This method describes the steps that are left; `analyze msd` corrects D"
            )
            if self.radius.hides_the_motion:
                outcome = "The fastest particles lost most of theirs, so any D is a lower bound"
            self._note(
                f"the steps end at {self.radius.radius:.3g} {self.tracks.unit}, like a tracker's "
                f"search radius that cut {self.radius.cut_share:.1%} of them. {outcome}. It is "
                "better to link again with a larger radius."
            )
