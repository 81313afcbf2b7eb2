"""A tracker's search radius, which ends a track at any longer step and so hides the fast steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import binom, chdtr

from sptlab.stats.step_model import BINS, CLEAR, SAMPLE, StepModel, StepSizes
from sptlab.stats.tracking_errors import steps_into
from sptlab.tracks import Tracks

FEWEST_STEPS = 200  # that can show a radius
SAME_RADIUS = 0.9  # a file whose steps reach this share of a radius has no smaller one
LEAST_CUT = 0.001  # of the steps; less does not matter
MOST_BEYOND = 0.01  # of a file's steps; if more exceed a radius, it was not linked with that one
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
    def find(cls, tracks: Tracks, shared: StepModel | None = None) -> Self | None:
        """Find the radius, if the distribution of steps ends in a cliff.

        `shared` is the `truncated_model` of this file together with others. A small file can
        neither show a radius nor say how fast its cut steps were, so it starts from that.
        """
        sizes = _sizes(tracks, 1)
        if not np.any(sizes.known > 0):
            return None
        model = None
        fits_within = shared and np.mean(sizes.known > shared.cutoff) < MOST_BEYOND
        if not (shared and fits_within and sizes.largest > SAME_RADIUS**2 * shared.cutoff):
            model = truncated_model(tracks)
        if model is None and shared and fits_within:
            model = shared.adapted(sizes.squares, sizes.offsets)
        if model is None:
            return None
        found = cls(model)
        # Twice the variance raises the share of the steps that are cut to about its square root.
        if found.cut_share ** (1 / gap_frames(tracks, 2).max()) < LEAST_CUT:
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
        return _gain(self.model.sizes.dims, self.model.cutoff / self.model.variances)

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

    def continuations(self, tracks: Tracks) -> np.ndarray:
        """Which tracks carry on one that the radius cut: they start near its end, a frame later."""
        from scipy.spatial import KDTree  # slow to import, and seldom needed

        reach, first, last = 2 * self.radius, tracks.offsets[:-1], tracks.offsets[1:] - 1

        def places(points: np.ndarray, later: int) -> np.ndarray:
            """With time as a further axis, on which the next frame is out of reach."""
            time = 2 * reach * (tracks.frames[points] + later)
            return np.column_stack([tracks.positions[points], time])

        ends = KDTree(places(last, 1))
        return np.isfinite(ends.query(places(first, 0), distance_upper_bound=reach)[0])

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
        self._gain_across_gaps(tracks, steps, gain.mean() * np.array(correlations), gain)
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

    def _gain_across_gaps(
        self, tracks: Tracks, steps: np.ndarray, correlations: np.ndarray, gain: np.ndarray
    ) -> None:
        """Write into `gain` that of the steps which close a gap. The radius cuts more of those."""
        model, frames = self.model, gap_frames(tracks, CORRELATED_LAGS)
        for n, radius in gap_radii(frames, steps, self.radius).items():
            # The variance of a sum of n steps, over that of one.
            growth = max(n + 2 * correlations[: n - 1] @ np.arange(n - 1, 0, -1), 1)
            by_state = _gain(tracks.dims, radius**2 / (growth * model.variances))
            rows = np.where(frames == n, 0, BINS).astype(np.uint8)
            gain[frames == n, 0] = model.expected(np.tile(by_state, (BINS, 1)), rows)[frames == n]


def truncated_model(tracks: Tracks) -> StepModel | None:
    """The model of the single-frame steps, if they clearly end at a radius.

    The steps that close a gap are longer, and may show a radius that few of the others reach.
    """
    sizes = _sizes(tracks, 1)
    if model := _ending_at_a_cliff(sizes):
        return _sharpened(model)
    gaps = _ending_at_a_cliff(_sizes(tracks, 2))
    if not (gaps and SearchRadius(gaps)._fits() and np.sum(sizes.known > 0) >= FEWEST_STEPS):
        return None
    if np.mean(sizes.known > gaps.cutoff) >= MOST_BEYOND:
        return None
    return _sharpened(StepModel.fit(sizes, gaps.cutoff))


def _sizes(tracks: Tracks, frames: int) -> StepSizes:
    """The sizes of the steps that take so many frames, in the tracks that move at all."""
    steps = steps_into(tracks)
    squares = np.einsum("pd,pd->p", steps, steps)
    moves = np.logical_or.reduceat(squares > 0, tracks.offsets[:-1])[tracks.owner]
    squares[~moves | (gap_frames(tracks, frames + 1) != frames)] = np.nan
    return StepSizes(squares, tracks.offsets, tracks.dims, np.nanmax(squares, initial=0))


def _ending_at_a_cliff(sizes: StepSizes) -> StepModel | None:
    """The model that ends at a cliff of these steps, if it clearly beats one without an end."""
    if np.sum(sizes.known > 0) < FEWEST_STEPS or not (cliffs := _cliffs(sizes.known)):
        return None
    models = [StepModel.fit(sizes, cutoff) for cutoff in cliffs]
    model = max(models, key=lambda one: one.log_likelihood)
    clear = model.log_likelihood > StepModel.fit(sizes, np.inf).log_likelihood + CLEAR
    return model if clear else None


def gap_frames(tracks: Tracks, most: int) -> np.ndarray:
    """The frames that the step into each point takes, up to `most`. It is 0 at a track's start."""
    frames = np.diff(tracks.frames, prepend=0).clip(max=most)
    frames[tracks.offsets[:-1]] = 0
    return frames


def gap_radii(frames: np.ndarray, steps: np.ndarray, radius: float) -> dict[int, float]:
    """The search radius for steps of 2, 3, ... `frames`, given that for single frames.

    Trackers close gaps within the same radius, a wider one or one that grows with the gap. The
    longest such step is its maximum-likelihood estimate, and cuts next to nothing if there is none.
    """
    gaps = frames > 1
    longest = pd.Series(np.linalg.norm(steps[gaps], axis=1)).groupby(frames[gaps]).max()
    return dict(zip(longest.index, longest.clip(lower=radius), strict=True))


def _gain(dims: int, cutoff: np.ndarray) -> np.ndarray:
    """The variance of a Gaussian over that of its part within a squared length, in variances."""
    return chdtr(dims, cutoff) / chdtr(dims + 2, cutoff)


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
