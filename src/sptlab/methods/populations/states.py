"""The populations that a fit describes: fractions of molecules, D and rates, with intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from sptlab.errors import SptlabError
from sptlab.methods.populations.fitting import Fit, Known, choose_states, derivative
from sptlab.methods.populations.likelihood import Model, posterior
from sptlab.methods.populations.steps import LONGEST_STEP, Recording, Steps, sample
from sptlab.parallel import progress
from sptlab.stats.intervals import interval_columns
from sptlab.stats.pooling import Z
from sptlab.stats.ragged import blocks_of, single_steps
from sptlab.stats.search_radius import gap_frames, gap_radii
from sptlab.stats.tracking_errors import steps_into
from sptlab.tracks import MICRON, Tracks

FEWEST_STEPS = 30
POINTS_TO_CHOOSE = 60_000  # the number of states is chosen on a sample of so many points,
POINTS_TO_FIT = 400_000  # and the parameters are fitted to one of so many
POINTS_AT_ONCE = 200_000
LONGEST_FILTER = 50  # points; tracks that are all longer were not cut short by the focus
TILT = 1e-4
# The error of a fraction for each step that holds a switch, which one Gaussian only approximates.
# It is the bias of `two_switching` in tests/benchmarks/bench_populations.py over their share.
SPLIT_ERROR = 0.1
BOUND_BELOW = 0.1  # µm²/s
NEAR = 2.0  # a D within this factor of that limit is not clearly on either side


def describe_recording(
    tracks: Tracks, radii: np.ndarray | None = None, min_points: int | None = None
) -> Recording:
    """Find the scale of the steps, and any filter on the length of tracks.

    `radii` is each file's search radius in the tracks' unit, inf where there is none.
    """
    squares = np.mean(single_steps(tracks)[1] ** 2, axis=1)
    if np.sum(squares > 0) < FEWEST_STEPS:
        raise SptlabError(
            f"Populations need {FEWEST_STEPS} steps between neighbouring frames in all, and these "
            f"tracks have {np.sum(squares > 0)}."
        )
    scale = float(np.sqrt(np.quantile(squares[squares > 0], 0.25)))
    last_frames = np.full(len(tracks.sources), tracks.frames.min())
    np.maximum.at(last_frames, tracks.source, tracks.frames[tracks.offsets[1:] - 1])
    shortest = int(tracks.lengths.min())
    filmed = tracks.sources[0].box is None
    loses = filmed and shortest <= LONGEST_FILTER and np.mean(tracks.lengths == shortest) < 0.95
    filtered = loses and np.sum(tracks.lengths == shortest) >= 5
    fewest = max(shortest if filtered else 2, min(min_points or 2, shortest)) if loses else 2
    radii = np.full(len(last_frames), np.inf) if radii is None else radii / scale
    across = {}
    if np.isfinite(widest := radii[tracks.source].max()):
        frames = gap_frames(tracks, LONGEST_STEP + 1)
        across = gap_radii(frames, steps_into(tracks) / scale, widest)
    return Recording(scale, radii, last_frames, fewest - 1, bool(loses), across)


@dataclass(frozen=True)
class Populations:
    """A fit, read in the tracks' units. States run from slow to fast."""

    fit: Fit
    dt: float
    depth: float | None  # of focus, if it is known
    order: np.ndarray  # the fit's index of each state
    rival: "Populations | None" = None  # another reading of the slow molecules that fits as well

    @classmethod
    def find(
        cls,
        tracks: Tracks,
        recording: Recording,
        counts: range,
        depth: float | None = None,
        known: Known | None = None,
        seed: int = 0,
    ) -> tuple[Self, dict[int, float]]:
        """Fit the best of the `counts` of states. Also returns the evidence of those tried."""
        few = sample(tracks, POINTS_TO_CHOOSE, seed)
        choice = choose_states(Steps(few, recording), known or Known(), counts)
        fit = choice.best
        if few is not tracks:
            steps = Steps(sample(tracks, POINTS_TO_FIT, seed), recording)
            fit = Fit(steps, fit.layout, fit.prior, fit.vector).maximised(tolerance=0.2)

        def read(fit: Fit) -> tuple[Fit, float, float | None, np.ndarray]:
            order = np.argsort(fit.vector[fit.layout.slices["motion"]])
            return fit, float(tracks.dt[0]), depth, order

        rival = cls(*read(choice.rival)) if choice.rival else None
        return cls(*read(fit), rival), choice.evidence

    def of_part(self, tracks: Tracks) -> Self:
        """The same states, fitted to some of the tracks."""
        steps = Steps(tracks, self.recording)
        if len(steps.squares) < FEWEST_STEPS:
            raise SptlabError(f"It has fewer than {FEWEST_STEPS} steps.")
        return type(self)(self.fit.adapted(steps), self.dt, self.depth, self.order)

    @property
    def recording(self) -> Recording:
        """How the tracks were recorded."""
        return self.fit.steps.recording

    @property
    def thinness(self) -> float | None:
        """One over the known depth of focus, in the fit's units."""
        return None if self.depth is None else self.recording.scale / self.depth

    @property
    def d_unit(self) -> float:
        """The D of a variance of 1 per frame in the fit's units."""
        return self.recording.scale**2 / (2 * self.dt)

    @cached_property
    def membership(self) -> np.ndarray:
        """Which kinds make up each state, (states, kinds)."""
        return (self.order[:, None] == self.fit.layout.state_of_kind).astype(float)

    @cached_property
    def _molecules(self) -> np.ndarray:
        table = self.fit.model.molecules(self.fit.steps, self.thinness)
        return table.reshape(len(table), -1)

    @cached_property
    def kind_fractions(self) -> np.ndarray:
        """The fraction of the molecules of each kind."""
        counts = self._molecules @ self.fit.expected.sum(axis=0) + 1e-9
        return counts / counts.sum()

    @property
    def fractions(self) -> np.ndarray:
        """The fraction of the molecules in each state."""
        return self.membership @ self.kind_fractions

    @cached_property
    def _covariance(self) -> np.ndarray:
        return np.linalg.inv(self.fit.information)

    @cached_property
    def _fraction_covariance(self) -> np.ndarray:
        """The covariance of the fractions, from each batch's influence on them.

        A batch adds its own molecules, and moves the parameters by which all steps are assigned.
        The effect of the parameters on a count is a mixed second derivative of the likelihood.
        It is taken in the other order, by tilting the likelihood, which needs one pass a state.
        The steps that hold a switch add the error with which they are divided between two states.
        """
        fit, total = self.fit, self.fit.expected.sum(axis=0)
        excess = self.membership - self.fractions[:, None]
        weights, count = excess @ self._molecules, np.sum(self._molecules @ total)
        coefficients = fit.model.coefficients(fit.steps)

        def counts(vectors: np.ndarray) -> np.ndarray:
            table = Model(fit.layout, vectors).molecules(fit.steps, self.thinness)
            return table.reshape(*table.shape[:2], -1) @ total @ excess.T

        effects = derivative(counts, fit.vector)[fit.prior.free]
        for k, row in enumerate(weights):
            tilted = fit.expectation(coefficients + TILT * row.reshape(coefficients.shape))[1]
            effects[:, k] += (tilted.sum(axis=0) - total) @ fit.slopes / TILT
        influence = fit.expected @ weights.T + fit.scores @ self._covariance @ effects
        influence = (influence - influence.mean(axis=0)) / count
        switching = self.membership @ (self.kind_fractions[:, None] * fit.model.transition)
        switching = switching @ self.membership.T
        doubt = (SPLIT_ERROR * (switching + switching.T)) ** 2
        return influence.T @ influence + np.diag(doubt.sum(axis=1)) - doubt

    def interval(self, name: str) -> Model:
        """Three models: a group of parameters at its best, and at the ends of its 90% interval."""
        fit, own = self.fit, self.fit.layout.slices[name]
        margin, vectors = np.zeros(len(fit.vector)), np.tile(fit.vector, (3, 1))
        margin[fit.prior.free] = Z * np.sqrt(np.diag(self._covariance))
        vectors[:, own] += np.outer([0, -1, 1], margin[own])
        return Model(fit.layout, np.clip(vectors, fit.prior.low, fit.prior.high))

    @cached_property
    def diffusion(self) -> np.ndarray:
        """Each state's D and the ends of its interval, (3, states)."""
        return self.interval("motion").motion[:, self.membership.argmax(axis=1)] * self.d_unit

    def share(self, weights: np.ndarray) -> tuple[float, float, float]:
        """A weighted sum of the fractions, and the ends of its interval."""
        value = float(np.clip(weights @ self.fractions, 0, 1))
        if not 1e-9 < value < 1 - 1e-9:
            return (float(round(value)),) * 3
        error = np.sqrt(max(weights @ self._fraction_covariance @ weights, 0))
        margin = Z * error / (value * (1 - value))
        return value, float(expit(logit(value) - margin)), float(expit(logit(value) + margin))

    def bound_limit(self, given: float | None, calibrated: bool) -> float:
        """The D below which a state is bound.

        Without µm and seconds it is the D whose step in a frame equals the localisation error.
        """
        if given is not None:
            return given
        return BOUND_BELOW if calibrated else float(self.fit.model.noise[-1] * self.d_unit)

    def bound_fraction(self, limit: float, named_by: Self | None = None) -> tuple[float, ...]:
        """The fraction in states with a D below the limit, and the ends of its interval.

        The interval reaches from the states that surely are below to those that may be, or that
        lie so near that some of their molecules would. It also holds that of any `rival`. The D are
        those of `named_by`, if it is given.
        """
        best, low, high = (named_by or self).diffusion
        bound = best < limit
        choices = bound, high < limit, (low < limit) | (best < NEAR * limit)
        value, least, most = (self.share(1.0 * choice)[end] for end, choice in enumerate(choices))
        other = self.rival.bound_fraction(limit) if self.rival else (value,)
        return value, min(least, *other), max(most, *other)

    def states_table(self) -> pd.DataFrame:
        """A row for each state: its fraction of the molecules and its D, with intervals."""
        shares = np.array([self.share(row) for row in np.eye(len(self.order))], dtype=float)
        columns = interval_columns("fraction", *shares.T) | interval_columns("D", *self.diffusion)
        return pd.DataFrame({"state": np.arange(len(self.order))} | columns)

    def transitions_table(self) -> pd.DataFrame:
        """A row for each pair of states: the rate of switching, and the chance in one frame."""
        mix = self.membership * self.kind_fractions / self.fractions[:, None]
        rates = mix @ self.interval("rates").rates @ self.membership.T / self.dt
        chances = mix @ self.fit.model.transition @ self.membership.T
        source, target = np.nonzero(~np.eye(len(self.order), dtype=bool))
        columns = interval_columns("rate", *rates[:, source, target])
        return pd.DataFrame(
            {"from": source, "to": target, **columns, "probability": chances[source, target]}
        )

    def probabilities(self, tracks: Tracks) -> np.ndarray:
        """The probability of each state at each point, (points, states)."""
        model, kinds, parts = self.fit.model, self.fit.layout.kinds, []
        for rows in progress(blocks_of(tracks, POINTS_AT_ONCE), "states"):
            steps = Steps(tracks[rows], self.recording)
            pairs = posterior(steps, model.coefficients(steps), kinds).by_stage
            state_of_pair = np.repeat(self.membership.T, pairs[0].size // kinds, axis=0)
            parts.append((pairs.reshape(steps.links, -1) @ state_of_pair)[steps.link_of_point])
        return np.concatenate(parts)


def is_calibrated(tracks: Tracks) -> bool:
    """Whether the tracks are in µm and seconds."""
    return tracks.unit == MICRON and tracks.time_unit == "s"
