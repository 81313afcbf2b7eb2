"""The long-time slope of the MSD, from a fit that allows for the bend that a cage leaves.

On each axis the model is MSD(t) = 2Dt + offset + A (1 - exp(-t/τ)). The offset takes up noise, blur
and all that relaxes within a frame. The last term is a cage if A > 0, and inertia if A < 0. The fit
is by generalised least squares, which reaches the Cramér-Rao bound for a free offset (Michalet and
Berglund, Phys. Rev. E 85, 061916, 2012). Lengths are the tracks' own, and times are in frames.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc

from sptlab.stats.msd import Msd, spans
from sptlab.stats.pooling import mean_of
from sptlab.tracks import Tracks

SLOWEST_CAGE = 1 / 15  # of the run: the interval holds any cage that relaxes within this time
CLEAR = 11.0  # the fall in χ² that shows a bend; chance gives it in about 1 run in 300
LIKELY = 4.0  # the rise in χ² that rules a model out; 2.7 gives intervals that cover only 0.84
MISFIT = 1e-3  # the p-value of χ² below which a model is rejected
STRAIGHT = 0.01  # the MSD counts as straight once its slope is this close to the long-time one
EXPONENTS = np.r_[0.05:0.91:0.025, 1.1:2.01:0.025]  # of power laws that are not diffusion
PRIOR_TRACKS = 30  # the Gaussian model's variances count as much as the scatter of so many tracks


@dataclass(frozen=True)
class Curvatures:
    """Each track's MSD at lags m, 2m, 4m, ..., as its first value and its departures from a line.

    Column 0 is MSD(m), and column k is MSD(2n) / 2 - MSD(n) for n = 2^(k-1) m. That is the
    covariance of two successive displacements. It is zero for Brownian motion of any D, so a mean
    over tracks does not bend where only the long, slow tracks reach a lag.
    """

    lags: np.ndarray
    values: np.ndarray  # (tracks, lags), on one axis
    pairs: np.ndarray  # (tracks, lags); 0 where a track has no value
    dims: int

    @classmethod
    def of(cls, msd: np.ndarray, pairs: np.ndarray, lags: np.ndarray, dims: int) -> Self:
        """From the output of `doubling_msd`. Lags that no track has are left out."""
        pairs = np.where(np.minimum.accumulate(pairs, axis=1) > 0, pairs, 0)
        size = np.count_nonzero(pairs.any(axis=0))
        return cls(lags[:size], _curvature(msd)[:, :size], pairs[:, :size], dims)

    @property
    def mean(self) -> np.ndarray:
        """The mean over tracks, weighted by their pairs of points."""
        return np.average(self.values, axis=0, weights=self.pairs)

    def covariance(self, slope: float, cages: dict[float, float]) -> np.ndarray:
        """The covariance of `mean`, for a Gaussian process with this 2D and these {τ: A}.

        Its variances are drawn towards the scatter between tracks, which also holds heavy tails,
        gaps and differences between particles.
        """
        omega = np.geomspace(0.01 / self.lags[-1], np.pi, 2000)
        spectrum = np.full(len(omega), slope)  # of the steps
        for time, amplitude in cages.items():
            keep = np.exp(-1 / time)
            lorentzian = (1 - keep**2) / (1 - 2 * keep * np.cos(omega) + keep**2)
            spectrum += amplitude * (1 - np.cos(omega)) * lorentzian
        spectrum = spectrum.clip(0.02 * np.abs(spectrum).max() / self.lags[-1])
        window = (np.sin(omega[:, None] * self.lags / 2) / np.sin(omega[:, None] / 2)) ** 2
        response = _curvature(window) * spectrum[:, None]
        count = self.pairs.sum(axis=0)
        model = (response.T * np.gradient(omega)) @ response * 2 / np.pi
        model /= self.dims * np.maximum.outer(count, count)

        share = self.pairs / count
        others = 1 / np.sum(share**2, axis=0) - 1
        scatter = np.sum((share * (self.values - self.mean)) ** 2, axis=0) * (others + 1)
        scale = np.sqrt((scatter / np.diag(model) + PRIOR_TRACKS) / (others + PRIOR_TRACKS))
        return model * np.outer(scale, scale)


def doubling_msd(tracks: Tracks, first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each track's MSD on one axis and its pairs, (tracks, lags), and the lags, which double."""
    lags = first * 2 ** np.arange(int(2 * spans(tracks).max() // (3 * first)).bit_length())
    msd, (values, pairs) = Msd.of(tracks, lags), np.zeros((2, len(tracks), len(lags)))
    place = msd.track, np.searchsorted(lags, msd.lag)
    values[place], pairs[place] = msd.sums.mean(axis=1) / msd.pairs.clip(1), msd.pairs
    return values, pairs, lags


def _curvature(msd: np.ndarray) -> np.ndarray:
    return np.concatenate([msd[..., :1], msd[..., 1:] / 2 - msd[..., :-1]], axis=-1)


@dataclass(frozen=True)
class LinearFits:
    """Generalised least-squares fits of several models of the MSD, with a row for each."""

    terms: np.ndarray  # (models, terms); the first is the slope 2D
    errors: np.ndarray  # (models, terms), standard errors
    chi2: np.ndarray
    influence: np.ndarray  # (models, lags): the derivative of the slope by each curvature

    @classmethod
    def of(cls, data: Curvatures, covariance: np.ndarray, *shapes: np.ndarray) -> Self:
        """Fit a sum of `shapes`, each an MSD of (lags,) or (models, lags), and an offset."""
        every = np.broadcast_arrays(*shapes, np.ones((1, len(data.lags))))
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        design = whiten @ np.stack([_curvature(shape) for shape in every], axis=-1)
        size = np.linalg.norm(design, axis=1, keepdims=True)
        solve, observed = np.linalg.pinv(design / size) / size.mT, whiten @ data.mean
        terms = solve @ observed
        residual = observed - np.einsum("mlt,mt->ml", design, terms)
        chi2 = np.sum(residual**2, axis=1)
        return cls(terms, np.linalg.norm(solve, axis=2), chi2, solve[:, 0] @ whiten)

    def accepts(self, row: int, nonlinear_terms: int = 0) -> bool:
        """Whether this model passes the χ² test. With no degree of freedom left, it does."""
        dof = self.influence.shape[1] - self.terms.shape[1] - nonlinear_terms
        return dof < 1 or bool(chdtrc(dof, self.chi2[row]) > MISFIT)

    def slope_range(self, rows: np.ndarray) -> tuple[float, float]:
        """The profile-likelihood interval of the slope, over these models."""
        room = LIKELY - (self.chi2 - self.chi2[rows].min())
        rows = rows & (room > 0)
        slope, reach = self.terms[rows, 0], self.errors[rows, 0] * np.sqrt(room[rows])
        return (slope - reach).min(), (slope + reach).max()


@dataclass(frozen=True)
class SlopeFit:
    """The long-time D of an ensemble, in length² per frame."""

    value: float
    interval: tuple[float, float]  # 90%
    per_track: np.ndarray  # NaN for a track that lacks the first two lags
    first_lag: int
    offset: float
    cage_time: float  # τ; NaN if the MSD shows no bend
    cage_amplitude: float
    excludes_power_law: bool  # whether the data are good enough to rule out α ≤ 0.8 and α ≥ 1.2

    @property
    def straight_from(self) -> int:
        """The lag from which the slope of the fitted MSD is within 1% of the long-time one."""
        excess = abs(self.cage_amplitude) / self.cage_time / (2 * self.value * STRAIGHT)
        lag = self.cage_time * np.log(excess) if excess > 1 else 0
        return max(self.first_lag, int(np.ceil(lag)))

    def msd(self, lags: np.ndarray) -> np.ndarray:
        """The fitted MSD on one axis."""
        bend = self.cage_amplitude * -np.expm1(-lags / self.cage_time)
        return 2 * self.value * lags + self.offset + np.nan_to_num(bend)


def typical_span(tracks: Tracks) -> float:
    """The frames that a track spans, as the median over all points."""
    return float(np.quantile(spans(tracks), 0.5, weights=tracks.lengths, method="inverted_cdf"))


def fit_slope(tracks: Tracks, min_lag: int = 1, run: float = 0) -> SlopeFit | None:
    """Fit the long-time D. It is None if the MSD does not become straight within the run.

    The first lag doubles until a line or a cage fits. `run` is the length of the whole run in
    frames, if `tracks` are parts of it.
    """
    msd, pairs, lags = doubling_msd(tracks, min_lag)
    span = typical_span(tracks)
    slowest = max(min(max(run, span) * SLOWEST_CAGE, span / 8), min_lag / 2)
    for k in range(max(int(np.sum(lags <= slowest / 2)), 1)):
        data = Curvatures.of(msd[:, k:], pairs[:, k:], lags[k:], tracks.dims)
        if len(data.lags) < 2 or data.mean[0] <= 0:
            return None
        models = _Models.of(data, slowest)
        if models.is_anomalous:
            return None
        if flowing := models.with_flow():
            return flowing.slope(raised=True)
        if models.fits:
            return models.slope(raised=k > 0)
    return None


@dataclass(frozen=True)
class _Models:
    """The rival fits to one range of lags: a line, cages of many τ, and power laws."""

    data: Curvatures
    slowest: float
    covariance: np.ndarray
    times: np.ndarray
    line: LinearFits
    cages: LinearFits
    powers: LinearFits
    evidence: float  # the fall in χ² from the line to the best cage

    @classmethod
    def of(cls, data: Curvatures, slowest: float) -> "_Models":
        lags = data.lags
        times = slowest * 2 ** (np.arange(np.floor(12 * np.log2(lags[0] / 3 / slowest)), 25) / 12)
        fast = max((lags[0] - 1) / 4, 1e-3)  # the relaxation time that stands for the offset

        def under(slope: float, cages: dict[float, float]) -> "_Models":
            covariance = data.covariance(slope, cages)
            line, cage, power = (
                LinearFits.of(data, covariance, *shapes)
                for shapes in ([lags], [lags, _cage(lags, times)], [lags ** EXPONENTS[:, None]])
            )
            return cls(data, slowest, covariance, times, line, cage, power, 0.0)

        first, curvature = data.mean[:2]
        models = under((first + 2 * curvature) / lags[0], {fast: -2 * curvature})
        evidence = models.line.chi2[0] - models.cages.chi2.min()
        if len(lags) < 4 or evidence < CLEAR:
            return models
        for _ in range(2):  # the weights follow the cage that is found
            slope, amplitude, offset = models.cages.terms[models.best]
            models = under(slope, {times[models.best]: amplitude, fast: offset})
        return replace(models, evidence=evidence)

    @property
    def bends(self) -> bool:
        return self.evidence >= CLEAR

    @property
    def best(self) -> int:
        """The best of the cages that relax in time."""
        return int(self.cages.chi2[self.times <= self.slowest].argmin())

    @property
    def chi2(self) -> float:
        return self.cages.chi2[self.best] if self.bends else self.line.chi2[0]

    @property
    def is_anomalous(self) -> bool:
        """Whether the MSD bends, and a power law describes that as well as a cage does."""
        row = int(self.powers.chi2.argmin())
        rival = self.powers.chi2[row] < self.chi2 + 2  # it has one term fewer
        return self.bends and rival and self.powers.accepts(row, 1)

    @property
    def fits(self) -> bool:
        if not self.bends:
            return self.line.accepts(0)
        return self.cages.accepts(self.best, 1) and self.chi2 - self.cages.chi2.min() < LIKELY

    def with_flow(self) -> Self | None:
        """These fits with a term in t² added to the line, if that is what explains the bend."""
        if not self.bends:
            return None
        flow = LinearFits.of(self.data, self.covariance, self.data.lags, self.data.lags**2.0)
        better = flow.terms[0, 1] > 0 and flow.chi2[0] < self.chi2 + 2 and flow.accepts(0)
        return replace(self, line=flow, evidence=0.0) if better else None

    def slope(self, raised: bool) -> SlopeFit | None:
        """D from the chosen model. `raised` says that a plain line from min_lag did not fit."""
        data, lags = self.data, self.data.lags
        fits, row = (self.cages, self.best) if self.bends else (self.line, 0)
        slope, time = fits.terms[row, 0], self.times[row] if self.bends else np.nan
        if self.bends:  # a bend that only just passes the test is overstated, by about two errors
            most = 2 * fits.errors[row, 0] * max(2 - self.evidence / CLEAR, 0)
            slope += np.clip(self.line.terms[0, 0] - slope, -most, most)
        share = data.pairs / data.pairs.sum(axis=0)
        weight = share[:, 0]
        own = slope + (share * (data.values - data.mean)) @ fits.influence[row] / weight.clip(
            1e-300
        )
        error = fits.errors[row, 0] / np.linalg.norm(weight)
        pooled = mean_of(own, np.full(len(own), error), weight)
        low, high = self._interval(pooled.interval, raised)
        far = np.abs(EXPONENTS - 1) > 0.19
        certain = bool(self.powers.chi2[far].min() > self.chi2 + LIKELY)
        if pooled.interval[0] <= 0 or ((self.bends or raised) and (low <= 0 or not certain)):
            return None
        return SlopeFit(
            value=slope / 2,
            interval=(max(low, 0) / 2, high / 2),
            per_track=np.where(data.pairs[:, 1] > 0, own / 2, np.nan),
            first_lag=int(lags[0]),
            offset=fits.terms[row, -1],
            cage_time=time,
            cage_amplitude=fits.terms[row, 1] if self.bends else 0.0,
            excludes_power_law=certain,
        )

    def _interval(self, sampled: tuple[float, float], raised: bool) -> tuple[float, float]:
        """Widen the slope's interval from sampling to hold every bend that the data allow."""
        lags, ends, flows = self.data.lags, list(sampled), self.line.terms.shape[1] > 2
        if len(lags) < 4:
            return sampled
        if self.bends or (raised and not flows):
            ends += self.cages.slope_range(self.times <= (np.inf if self.bends else 2 * lags[0]))
        if self.bends and self.evidence < 2 * CLEAR:
            ends.append(self.line.terms[0, 0])  # the bend may be chance after all
        found = self.times[[self.best]]
        if not self.bends or found[0] <= self.slowest / 4:
            known = [_cage(lags, found)] if self.bends else [lags**2.0] * flows
            ends.append(self._lowest_with_hidden_cage(known))
        return min(ends), max(ends)

    def _lowest_with_hidden_cage(self, known: list[np.ndarray]) -> float:
        """The lower end of the slope if there is also a cage that is too faint to detect."""
        lags, times = self.data.lags, self.times[self.times <= self.slowest]
        times = times[times >= self.slowest / 2] if known else times
        fits = LinearFits.of(self.data, self.covariance, lags, _cage(lags, times), *known)
        # A cage cannot have A < 0. Where the best A is negative, χ² is measured from A = 0.
        negative = fits.terms[:, 1].clip(max=0) / fits.errors[:, 1]
        room = LIKELY + (fits.chi2 + negative**2).min() - fits.chi2
        return float(np.min((fits.terms[:, 0] - fits.errors[:, 0] * room.clip(0) ** 0.5)[room > 0]))


def _cage(lags: np.ndarray, times: np.ndarray) -> np.ndarray:
    return -np.expm1(-lags / times[:, None])
