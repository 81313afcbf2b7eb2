"""The MSD of tracks whose times are unevenly spaced, as in MINFLUX, from the true lag of each pair.

A pair of points is k points apart, for k from `min_lag` to `max_lag` in the fits. The pairs are
binned by the time between them. Intervals come from a jackknife over groups of tracks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import stdtrit

from sptlab.analysis.result import Estimate, Findings
from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.methods.msd.settings import Settings
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BINS_PER_DECADE = 10
FEW_TRACKS, MOST_GROUPS = 8, 50  # fewer tracks are cut into stretches for the jackknife
WIDEST_ALPHA = 0.5  # an exponent with a larger margin says nothing


def run(survey: Survey, settings: Settings) -> Findings:
    """Estimate D and the exponent of tracks with uneven times."""
    if settings.radius:
        raise SptlabError("Microrheology needs evenly spaced frames. Leave out radius=.")
    tracks = survey.tracks[survey.sound]
    curve = BinnedMsd.of(tracks, settings.fit_lags) if len(tracks) else None
    if curve is None or np.count_nonzero(curve.weights.sum(axis=0)) < 3:
        raise SptlabError("The tracks have too few pairs of points for a fit. Give longer ones.")
    diffusion, margin = curve.jackknife(lambda *fit: _line(*fit)[0] / (2 * tracks.dims))
    alpha, alpha_margin = curve.jackknife(_exponent)
    if not alpha_margin <= WIDEST_ALPHA:
        alpha = np.nan
    elif abs(alpha - 1) > alpha_margin + 0.15:
        survey.notes.append("The MSD is not linear over the fitted lags, so D is only its slope.")
    survey.notes.append(
        "The times are uneven, so each pair of points counts with its true lag. The tracks are "
        "taken as they are: tracking errors, immobile particles and drift are not looked for."
    )

    own = np.full(len(survey.tracks), np.nan)
    own[survey.sound] = _track_slopes(tracks, settings.fit_lags, curve.offset) / (2 * tracks.dims)
    own[~survey.usable] = np.nan
    table = _msd_table(tracks)
    unit, lags = f"{tracks.unit}²/{tracks.time_unit}", f"{settings.min_lag} to {settings.max_lag}"
    exponent = "MSD ∝ time^alpha; 1 is plain diffusion"
    slope = f"slope over pairs that are {lags} points apart"
    caption = f"The MSD over pairs of points, in {BINS_PER_DECADE} bins a decade of their lag."
    return Findings(
        title="Mean squared displacement",
        estimates=[
            Estimate("alpha", exponent, alpha, (alpha - alpha_margin, alpha + alpha_margin)),
            Estimate("D", slope, diffusion, (diffusion - margin, diffusion + margin), unit),
        ],
        per_track={"D": own},
        tables={"msd": table},
        plots={"msd": Plot(caption, partial(_draw, table, tracks.unit, tracks.time_unit))},
    )


def pairs(
    tracks: Tracks, apart: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield, for each k in `apart`: k, and each pair's first point, lag and squared distance."""
    assert tracks.times is not None
    left = tracks.offsets[1:][tracks.owner] - np.arange(len(tracks.frames))  # to the track's end
    for k in apart:
        first = np.flatnonzero(left > k)
        first = first[tracks.times[first + k] > tracks.times[first]]
        steps = tracks.positions[first + k] - tracks.positions[first]
        yield k, first, tracks.times[first + k] - tracks.times[first], np.sum(steps**2, axis=1)


def _bins(lags: np.ndarray, tracks: Tracks) -> np.ndarray:
    """Bins of equal width in log time, from a thousandth of the usual step on."""
    decades = np.log10(lags / tracks.dt.min()) + 3
    return np.clip(np.rint(BINS_PER_DECADE * decades), 0, 15 * BINS_PER_DECADE).astype(np.int64)


@dataclass(frozen=True)
class BinnedMsd:
    """Weighted sums over pairs, each of shape (groups of tracks, bins of lag).

    Pairs that are k points apart overlap k-fold, so each has the weight 1/k.
    """

    weights: np.ndarray
    lags: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, tracks: Tracks, apart: np.ndarray) -> "BinnedMsd":
        """Sum the pairs that are so many points apart."""
        points, width = len(tracks.frames), 15 * BINS_PER_DECADE + 1
        if len(tracks) >= FEW_TRACKS:
            groups, place = MOST_GROUPS, tracks.offsets[tracks.owner]
        else:
            groups, place = (
                int(np.clip(points // (5 * apart.max()), 2, MOST_GROUPS)),
                np.arange(points),
            )
        sums = np.zeros((3, groups * width))
        for k, first, lags, squares in pairs(tracks, apart):
            cells = place[first] * groups // points * width + _bins(lags, tracks)
            for total, values in zip(sums, (None, lags, squares), strict=True):
                total += np.bincount(cells, values, len(total)) / k
        by_group = sums.reshape(3, groups, width)
        return cls(*by_group[:, by_group[0].any(axis=1)])

    @property
    def offset(self) -> float:
        """The lag at which motion equals localisation error. An MSD scatters as (lag + offset)."""
        slope, intercept = _line(*self._means(slice(None), offset=0))
        return float(np.clip(intercept / slope, 0, None)) if slope > 0 else float(self.lags.sum())

    def _means(self, groups: np.ndarray | slice, offset: float) -> tuple[np.ndarray, ...]:
        weights, lags, squares = (a[groups].sum(0) for a in (self.weights, self.lags, self.squares))
        used = weights > 0
        lags, squares = lags[used] / weights[used], squares[used] / weights[used]
        return lags, squares, weights[used] / (lags + offset) ** 2

    def jackknife(self, fit: Callable[..., float]) -> tuple[float, float]:
        """Return `fit(lags, MSDs, weights)` of all groups, and half its 90% interval."""
        count, offset = len(self.weights), self.offset
        value = fit(*self._means(slice(None), offset))
        if count < 2:
            return value, np.nan
        without = [fit(*self._means(np.arange(count) != i, offset)) for i in range(count)]
        return value, float(stdtrit(count - 1, 0.95) * np.sqrt((count - 1) * np.var(without)))


def _line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of weighted least squares. The intercept takes up the error."""
    if len(x) < 2:
        return np.nan, np.nan
    centre = np.average(x, weights=weights)
    slope = np.sum(weights * (x - centre) * y) / np.sum(weights * (x - centre) ** 2)
    return slope, np.average(y, weights=weights) - slope * centre


def _exponent(lags: np.ndarray, msd: np.ndarray, weights: np.ndarray) -> float:
    """The alpha of the best fit of K·lag^alpha plus a constant."""

    def misfit(alpha: float) -> float:
        slope, intercept = _line(powers := (lags / lags[0]) ** alpha, msd, weights)
        return np.sum(weights * (msd - slope * powers - intercept) ** 2)

    if len(lags) < 3:
        return np.nan
    best = minimize_scalar(misfit, bounds=(0.02, 2.5), method="bounded").x
    return best if 0.03 < best < 2.49 else np.nan


def _track_slopes(tracks: Tracks, apart: np.ndarray, offset: float) -> np.ndarray:
    """The slope of each track's own squared displacements against their lags."""
    sums = np.zeros((5, len(tracks)))
    for k, first, lags, squares in pairs(tracks, apart):
        weights = 1 / (k * (lags + offset) ** 2)
        for total, values in zip(sums, (1, lags, lags**2, squares, lags * squares), strict=True):
            total += np.bincount(tracks.owner[first], weights * values, len(tracks))
    count, x, xx, y, xy = sums
    spread = count * xx - x**2
    return (count * xy - x * y) / np.where(spread > 1e-9 * x**2, spread, np.nan)


def _msd_table(tracks: Tracks) -> pd.DataFrame:
    """The mean lag and MSD in each bin, of pairs up to 20 points apart and some beyond."""
    longest = max(tracks.lengths.max() - 1, 20)
    further = np.geomspace(20, longest, int(16 * np.log10(longest / 20)) + 1).astype(np.int64)
    sums = np.zeros((3, 15 * BINS_PER_DECADE + 1))
    for _, _, lags, squares in pairs(tracks, np.union1d(np.arange(1, 20), further)):
        bins = _bins(lags, tracks)
        sums += [np.bincount(bins, values, sums.shape[1]) for values in (None, lags, squares)]
    count, lags, squares = sums[:, sums[0] > 0]
    columns = {"time": lags / count, "msd": squares / count, "pairs": count.astype(np.int64)}
    return pd.DataFrame({"lag": np.nan} | columns)


def _draw(table: pd.DataFrame, unit: str, time_unit: str, ax: "Axes") -> None:
    ax.plot(table["time"], table["msd"].where(table["msd"] > 0), ".-")
    ax.set(xscale="log", yscale="log", xlabel=f"lag time ({time_unit})", ylabel=f"MSD ({unit}²)")
