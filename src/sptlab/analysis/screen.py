"""The screen of one file: what a tracker, the stage or the coverslip did to its tracks.

It runs before every method, in this order: placeholders, stray points, the search radius, jumps,
and then immobile particles and drift. The method's `Screening` says which of the findings are
acted on.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from sptlab.analysis.marks import MOST_WRONG_LINKS, Mark, Screening
from sptlab.analysis.survey import motionless
from sptlab.errors import SptlabError
from sptlab.stats.drift import Drift
from sptlab.stats.immobile import FEWEST_STEPS, Immobile, fit_immobile, resting_share
from sptlab.stats.search_radius import SearchRadius
from sptlab.stats.step_model import StepModel
from sptlab.stats.tracking_errors import (
    comparable_sizes,
    find_placeholders,
    find_strays,
)
from sptlab.tracks import Tracks

SUSPECT = 0.01  # a jump's probability; a needless cut costs one step, and a missed one a track


class FileScreen:
    """What the screen found in the tracks of one file.

    `marks` has a value for each input point. All else follows `with_drift`, which lacks the
    points that were removed. `noise` is the localisation error, if the user gave it.
    """

    def __init__(
        self,
        tracks: Tracks,
        policy: Screening,
        search: bool,
        drift: bool | Literal["auto"],
        noise: float | None,
    ) -> None:
        self.source, self.policy = tracks.sources[tracks.source[0]], policy
        self.with_drift = tracks
        self.marks = np.zeros(len(tracks.frames), np.int8)
        self.only_placeholders = np.zeros(len(tracks), dtype=bool)
        self.jump_probability = np.zeros(len(tracks.frames), np.float32)
        self._suspects = np.zeros(0, np.int64)  # the points that a wrong link may lead to
        self.radius: SearchRadius | None = None
        self.immobile: Immobile | None = None
        self.drift_speed = 0.0  # of the drift that was removed
        self._creeping = False  # whether removing it may leave stuck particles a slow motion
        self.notes: list[str] = []

        filmed = search and self.source.box is None  # a simulation has no tracker and no glass
        if filmed:
            self._find_tracking_errors()
        self.tracks = self.with_drift
        if filmed and policy.mark_immobile:
            self.immobile = self._with_frozen(self._find_immobile(noise))
        if drift is True or (search and policy.remove_drift):
            self._treat_drift(drift)
        if self.immobile and self.tracks is not self.with_drift:
            # Look again, for the stuck particles that moved with the stage.
            self.immobile = self._with_frozen(self._find_immobile(noise))
        self._note_findings()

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

    def _find_tracking_errors(self) -> None:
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
            self.radius = SearchRadius.find(self.with_drift)
            model = StepModel.fit(measured[0])
            self.jump_probability = model.jump_probability()
            if self.jump_share <= MOST_WRONG_LINKS:
                self._suspects = np.flatnonzero(model.jump_posterior > SUSPECT)
            kept = np.flatnonzero(self.marks == Mark.NONE)
            self.marks[kept[self.jump_probability > 0.5]] = Mark.JUMP

    def _find_immobile(self, noise: float | None) -> Immobile:
        """A wrong link must not make a stuck particle look mobile, so tracks are judged in pieces.

        Where the particles that move also rest, a track that never moves has yet to hop.
        """
        tracks, jumps = self.tracks, self.jump_probability > 0.5
        links = np.zeros_like(jumps)
        links[self._suspects] = True
        pieces = tracks.take_points(np.arange(len(links)), links) if links.any() else tracks
        fit = fit_immobile(pieces, noise, self._creeping)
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
        share = float(probability[self.tracks.lengths > 1].mean())
        low, high = np.clip(np.add(fit.share_interval, share - fit.share), 0, 1)
        return replace(fit, probability=probability, share=share, share_interval=(low, high))

    def _treat_drift(self, choice: bool | Literal["auto"]) -> None:
        """Particles that stand still as recorded are left out: a flow does not carry them."""
        carried = np.ones(len(self.tracks), dtype=bool)
        if self.immobile and not self.immobile.nothing_moves:
            carried = ~self.immobile.mask
        drift = Drift.of(self.tracks[carried])
        if not len(drift.steps) or (choice is not True and carried.sum() < 2):
            return
        velocity, scale = self._forced_drift(drift) if choice is True else self._clear_drift(drift)
        if velocity is None:
            return
        tracks = self.tracks
        speed = float(np.linalg.norm(velocity) / tracks.dt[0])
        words = f"{speed:.2g} {tracks.unit}/{tracks.time_unit} on average"
        if choice is False:
            self._note(
                f"the particles drift together, at {words}. This makes motion look faster and "
                "more persistent. Give drift=true to remove it."
            )
            return
        positions = tracks.positions.copy()
        positions[np.repeat(carried, tracks.lengths)] = drift.removed(velocity, scale)
        self.tracks, self.drift_speed = replace(tracks, positions=positions), speed
        # A search radius cuts more steps along the drift than against it, and so biases it.
        self._creeping = scale is not None or self.radius is not None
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
        self.notes.append(f"{self.source.name}: {text}")

    def _note_findings(self) -> None:
        counts = np.bincount(self.marks, minlength=len(Mark))
        if counts[Mark.PLACEHOLDER]:
            self._note(
                f"{counts[Mark.PLACEHOLDER]} points hold a placeholder such as 0, 0 in place of a "
                "position, and were removed."
            )
        if counts[Mark.STRAY]:
            self._note(f"{counts[Mark.STRAY]} stray points leave and come back, and were removed.")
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
