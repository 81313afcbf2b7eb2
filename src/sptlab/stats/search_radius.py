"""A tracker's search radius, which ends a track at any longer step and so hides the fast steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import binom, chdtr

from sptlab.stats.step_model import BINS, CLEAR, SAMPLE, StepModel, StepSizes
from sptlab.stats.tracking_errors import steps_into
from sptlab.tracks import Tracks

FEWEST_STEPS = 200
LEAST_CUT = 0.001  # of the steps; less does not matter
HARDLY_KEPT = 0.1  # of the steps of the fastest state, where a radius may have cut most of them
WINDOW = 20  # steps on either side of a cliff in the distribution
CORRELATED_LAGS = 8


@dataclass(frozen=True)
class SearchRadius:
    """The steps of one recording, fitted as Gaussians that are truncated at one radius."""

    model: StepModel
    most: float = 1  # the largest factor on D that other fits of the fastest particles give
    hides_the_motion: bool = False  # they clearly lost most, so that D is only a lower bound

    @classmethod
    def find(cls, tracks: Tracks) -> Self | None:
        """Find the radius, if the distribution of single-frame steps ends in a cliff."""
        steps = steps_into(tracks)
        squares = np.where(tracks.run_length > 0, np.einsum("pd,pd->p", steps, steps), np.nan)
        if np.sum(squares > 0) < FEWEST_STEPS:
            return None
        sizes = StepSizes(squares, tracks.offsets, tracks.dims, np.nanmax(squares))
        if not (cliffs := _cliffs(sizes.known)):
            return None
        models = [StepModel.fit(sizes, cutoff) for cutoff in cliffs]
        model = max(models, key=lambda one: one.log_likelihood)
        if model.log_likelihood < StepModel.fit(sizes, np.inf).log_likelihood + CLEAR:
            return None
        found = cls(_sharpened(model))
        if found.cut_share < LEAST_CUT:
            return None
        # Particles that lose most of their steps all fill the radius evenly, however fast they are.
        if found._added_power[found._kept < 0.6].sum() > 0.1:
            faster = cls(_sharpened(StepModel.fit(sizes, model.cutoff, least_kept=HARDLY_KEPT)))
            if faster._fits() and faster._explains_the_ends(tracks):
                gain = faster.model.log_likelihood - found.model.log_likelihood
                most = faster.correction / found.correction
                if most < 1 and gain > 0:
                    return replace(faster, most=1 / most)
                hidden = most > 1.5 and (gain > CLEAR / 4 or not found._fits())
                return replace(found, most=most, hides_the_motion=bool(hidden))
        return found if found.cut_share < 0.5 and found._fits() else None

    def _explains_the_ends(self, tracks: Tracks) -> bool:
        """Whether the tracks break off at least about as often as this radius would cut them."""
        ends = np.sum(tracks.run_length == 1) / len(self.model.sizes.known)
        return bool(self.model.occupancy @ (1 - self._kept) < 1.5 * ends)

    @property
    def radius(self) -> float:
        """The radius, in the tracks' unit."""
        return float(np.sqrt(self.model.cutoff))

    @cached_property
    def _kept(self) -> np.ndarray:
        """The share of each state's steps that lie within the radius."""
        return chdtr(self.model.sizes.dims, self.model.cutoff / self.model.variances)

    @cached_property
    def _gains(self) -> np.ndarray:
        """Each state's variance over that of its steps within the radius."""
        model = self.model
        return self._kept / chdtr(model.sizes.dims + 2, model.cutoff / model.variances)

    @property
    def cut_share(self) -> float:
        """The share of all steps that the radius cut."""
        return float(1 - 1 / np.sum(self.model.occupancy / self._kept))

    @cached_property
    def _added_power(self) -> np.ndarray:
        """What each state's cut steps add to the mean squared step, as a share of it."""
        model, sizes = self.model, self.model.sizes
        ordinary = (1 - model.jump_rates.sum()) * model.occupancy * sizes.dims * model.variances
        return ordinary * (1 / self._kept - 1 / self._gains) / sizes.known.mean()

    @property
    def correction(self) -> float:
        """The factor by which the mean squared step was larger before the cut."""
        return float((1 + self._added_power.sum()) * (1 - self.cut_share))

    @property
    def relative_error(self) -> float:
        """The standard error that the correction adds to D, as a share of D.

        The fitted variance is about `correction`³ times as uncertain as the mean squared step.
        The tail beyond the radius is extrapolated, which is less sure the more of it was cut.
        """
        sizes = self.model.sizes
        sampling = np.sqrt(2 / sizes.dims / min(len(sizes.known), SAMPLE))
        extrapolation = self._added_power @ (1 - self._kept) / (1 + self._added_power.sum()) / 2
        return float(np.hypot((self.correction**3 - 1) * sampling, extrapolation))

    def _fits(self) -> bool:
        """Whether the model matches the body of the distribution, and is as dense at its edge.

        Steps of a fixed speed and steps in a small box are bounded too, but by no tracker.
        """
        model, known = self.model, self.model.sizes.known
        inside = known[known <= model.cutoff]
        squares = np.linspace(0, model.cutoff, 41)[1:]
        variances, dims = model.variances, model.sizes.dims
        expected = chdtr(dims, squares[:, None] / variances) @ (model.occupancy / self._kept)
        seen = np.cumsum(np.histogram(inside, 40, (0, model.cutoff))[0]) / len(inside)
        allowed = 0.02 + model.jump_rates.sum() + 1.5 / np.sqrt(len(inside))
        edge = min(np.searchsorted(expected, 1 - WINDOW / len(inside)), 38)
        dense = 1 - seen[edge] > 0.4 * (1 - expected[edge])
        return bool(dense and np.abs(seen - expected).max() < allowed)

    def _per_step(self, by_state: np.ndarray) -> np.ndarray:
        """The mean of a factor over each step's state. A jump gets 1."""
        rows = np.where(self.model.sizes.bins < BINS, self.model.sizes.bins, 0).astype(np.uint8)
        return 1 + self.model.expected((by_state - 1) * (1 - self.model.jump_table), rows)

    def track_weights(self, tracks: Tracks) -> np.ndarray:
        """For each track, the number of steps that one of its steps stands for."""
        sums = np.add.reduceat(self._per_step(1 / self._kept) - 1, tracks.offsets[:-1])
        return 1 + sums / np.maximum(tracks.lengths - 1, 1)

    def restored(self, tracks: Tracks) -> np.ndarray:
        """Positions whose steps have the covariance that they had before the cut.

        The cut acts like a Gaussian factor on each step, which turns the steps' covariance S into
        (S⁻¹ + λ)⁻¹ (as in expectation propagation; Minka, 2001). So it shrinks both their variance
        and their correlations. The filter (1 - λS)^-½ undoes that, and is applied as a series.
        """
        steps = np.nan_to_num(steps_into(tracks))
        gain = self._per_step(self._gains)[:, None].astype(float)
        lags = range(1, CORRELATED_LAGS + 1)
        adjoining = [(tracks.run_length[lag:] > lag)[:, None] for lag in lags]
        affected = (gain - 1) * steps
        power = np.sum(affected * steps) / np.sum(tracks.run_length > 0)
        correlations = [
            np.sum(affected[lag:] * steps[:-lag] * both) / max(both.sum(), WINDOW) / power
            for lag, both in zip(lags, adjoining, strict=True)
        ]
        total, term = steps.copy(), steps
        for order in (1, 2, 3):
            neighbours = np.zeros_like(steps)
            for lag, both, correlation in zip(lags, adjoining, correlations, strict=True):
                neighbours[lag:] += correlation * both * term[:-lag]
                neighbours[:-lag] += correlation * both * term[lag:]
            term = -(gain - 1) * neighbours
            total += binom(-0.5, order) * term
        path = np.cumsum(np.sqrt(gain) * total, axis=0)
        first = tracks.offsets[:-1]
        return path + (tracks.positions[first] - path[first])[tracks.owner]


def _sharpened(model: StepModel) -> StepModel:
    """Narrow the distribution of variances for as long as the likelihood allows.

    Expectation maximisation narrows it very slowly, and one that is too wide overcorrects.
    """
    if not model.jump_probability().any():
        model = replace(model, jump_rates=0 * model.jump_rates)
    model = model.improved(20)
    best = model.log_likelihood
    for _ in range(6):
        weights = np.maximum(model.weights**1.7 / np.sum(model.weights**1.7), 1e-10)
        narrower = replace(model, weights=weights).improved(10)
        if narrower.log_likelihood < best - 1:
            break
        model, best = narrower, max(best, narrower.log_likelihood)
    return model


def _cliffs(squares: np.ndarray) -> list[float]:
    """Squared sizes at which the distribution may have been cut: its end, or a sharp drop.

    In the tail of a Gaussian, the gaps between the largest squares, times their ranks, are all
    alike (Rényi, 1953). At a cliff they are far smaller than those on either side.
    """
    count = len(squares) // 4
    top = np.sort(np.partition(squares, -count)[-count:])[::-1]
    gaps = -np.diff(top) * np.arange(1, count)
    cliffs = [top[0]] if gaps[:10].mean() < 0.55 * gaps[10:200].mean() else []

    sums = np.append(0, np.cumsum(np.log(gaps + 1e-9 * top[-1] + 1e-300)))
    at = np.arange(1, count - WINDOW)
    beyond = np.minimum(at, WINDOW)
    drop = (sums[at] - sums[at - beyond]) / beyond - (sums[at + WINDOW] - sums[at]) / WINDOW
    score = drop / np.sqrt(np.pi**2 / 6 * (1 / beyond + 1 / WINDOW))
    if score.max() > 5:
        cliffs.append(top[at[score.argmax()]])
    return [float(cliff) for cliff in cliffs if cliff > 0]
