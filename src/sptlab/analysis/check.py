"""The model check: do the tracks look like the fBm and the camera that were fitted to them?

Each of a sample of tracks is simulated again from its fitted model, with its own length and gaps
(a posterior predictive check). The data and the simulations are compared on the tails of the steps,
their correlation, and the exponent of the MSD at long lags. A fourth statistic needs no simulation:
the ensemble and time averages of the MSD agree only if steps keep their size as a track ages.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import softmax, stdtrit
from threadpoolctl import threadpool_limits

from sptlab.kernels import kernel
from sptlab.report.figures import Plot
from sptlab.simulate.camera import noise_share, recorded_steps
from sptlab.stats.camera import CameraFit, hurst_log_likelihoods
from sptlab.stats.fbm_likelihood import HurstBins
from sptlab.stats.mixture import learn_mixture
from sptlab.stats.msd import Msd
from sptlab.stats.ragged import elapsed, rank_within, single_steps
from sptlab.stats.step_likelihood import Steps
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BUDGET = 30_000  # steps that are simulated again
PIECE = 600  # steps; longer tracks are cut, which limits the long lags to 200 frames
MOST_TRACKS = 5000  # behind the ensemble average and the ageing
FEWEST_STEPS = 8
CORRELATION_LAGS = 8
STEP_EDGES = np.linspace(0, 6, 31)  # of a step's length over its track's root mean square
BINS = HurstBins(96)
FALSE_ALARMS = 0.002  # how often a statistic's misfit is called clear when the model is right

# How large a clear misfit must be to matter
HEAVY_TAILS = 0.2  # of the steps' fourth moment
CORRELATED = 0.04
SHIFTED = 0.04  # in the exponent alpha
MOST_AGEING = 0.1  # beyond it, no one exponent describes the tracks
MOST_BEND = 0.3  # the same, between short and long lags


@dataclass(frozen=True)
class Misfit:
    """A statistic of the data minus that of the model. It is NaN if the tracks cannot tell."""

    value: float = np.nan
    error: float = np.nan  # its standard error
    dof: float = 1000  # the degrees of freedom of that error

    @property
    def clear(self) -> bool:
        """Whether it is beyond chance."""
        return bool(abs(self.value) > stdtrit(self.dof, 1 - FALSE_ALARMS / 2) * self.error)

    def exceeds(self, size: float) -> bool:
        """Whether it is beyond chance, and larger than `size` either way."""
        return self.clear and abs(self.value) > size


@dataclass(frozen=True)
class ModelCheck:
    """How one file's tracks depart from fractional Brownian motion seen through its camera."""

    tails: Misfit = Misfit()  # the relative excess of the steps' fourth moment
    correlation: Misfit = Misfit()  # of steps, at the lag where it is clearest
    long_lags: Misfit = Misfit()  # in alpha, the exponent of the MSD
    ageing: Misfit = Misfit()  # alpha of the ensemble average minus that of the time average
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)  # curve, x, data, model
    time_unit: str = "frame"
    unit: str = ""

    @property
    def fits(self) -> bool:
        """Whether one exponent describes the tracks well enough to be reported."""
        return not (self.ageing.exceeds(MOST_AGEING) or self.long_lags.exceeds(MOST_BEND))

    def widen(self, alpha_interval: tuple[float, float]) -> tuple[float, float]:
        """Stretch an interval of alpha = 2H so that it holds every clear misfit."""
        shifts = [0.0, *(m.value for m in (self.long_lags, self.ageing) if m.exceeds(SHIFTED))]
        return alpha_interval[0] + min(shifts), alpha_interval[1] + max(shifts)

    def columns(self) -> dict[str, float | bool]:
        """The outcome, as columns of `files.csv`."""
        names = "tails", "correlation", "long_lags", "ageing"
        return {"fbm_fits": self.fits} | {f"misfit_{n}": getattr(self, n).value for n in names}

    def notes(self, file: str) -> list[str]:
        """What the user should know, if anything."""
        exponent = "Its interval is widened to hold this."
        if not self.fits:
            exponent = "No one exponent describes these tracks."
        exponent += " `sptlab analyze anomalous` considers other kinds of motion."
        departs, found = f"{file}: the motion departs from fractional Brownian motion", []
        if self.ageing.exceeds(SHIFTED):
            found.append(
                f"{departs}, as steps {'shrink' if self.ageing.value < 0 else 'grow'} with a "
                f"track's age. That shifts the exponent by {self.ageing.value:+.2f}. {exponent}"
            )
        if self.long_lags.exceeds(SHIFTED):
            shift = self.long_lags.value
            found.append(f"{departs} at long lags, by {shift:+.2f} in the exponent. {exponent}")
        narrow = "The intervals of single tracks may be too narrow."
        if self.tails.exceeds(HEAVY_TAILS):
            tails = f"long steps are {'more' if self.tails.value > 0 else 'less'} common"
            states = " If particles change speed, try `sptlab analyze populations` or `segment`."
            found.append(f"{departs}, as {tails}. {narrow}" + states * int(self.tails.value > 0))
        if self.correlation.exceeds(CORRELATED):
            found.append(
                f"{departs} by {self.correlation.value:+.2f} in step correlation. {narrow}"
            )
        return found

    def plots(self, file: str = "") -> dict[str, Plot]:
        """The step correlation and distribution beside the model's, and the two averages."""
        of = f" ({file})" if file else ""
        described = {
            "step_correlation": (
                f"The autocorrelation of the steps, beside that of the fitted model{of}.",
                ("data", "model"),
                {"xlabel": "lag (frames)", "ylabel": "correlation of steps"},
            ),
            "step_distribution": (
                f"The distribution of step lengths, beside that of the fitted model{of}.",
                ("data", "model"),
                {"xlabel": "step over its track's root mean square step"}
                | {"ylabel": "probability density", "yscale": "log"},
            ),
            "ensemble_and_time_average": (
                f"The MSD from each track's first point, and its average along the tracks{of}. "
                "They differ if the motion ages.",
                ("ensemble average", "time average"),
                {"xlabel": f"time ({self.time_unit})", "ylabel": f"MSD ({self.unit}²)"}
                | {"xscale": "log", "yscale": "log"},
            ),
        }
        groups = dict(list(self.curves.groupby("curve"))) if len(self.curves) else {}
        return {
            name: Plot(caption, partial(_draw, groups[name], labels, axes))
            for name, (caption, labels, axes) in described.items()
            if name in groups
        }


def _draw(curve: pd.DataFrame, labels: tuple[str, str], axes: dict[str, str], ax: "Axes") -> None:
    values = curve[["data", "model"]]
    values = values.where(values > 0) if "yscale" in axes else values
    ax.plot(curve["x"], values["data"], "o", markersize=4, label=labels[0])
    ax.plot(curve["x"], values["model"], label=labels[1])
    ax.set(**axes)
    ax.legend()


@threadpool_limits.wrap(1, "blas")  # idle BLAS threads would spin against ours
def check_fbm(
    tracks: Tracks, camera: CameraFit, seed: int = 0, with_jumps: Tracks | None = None
) -> ModelCheck:
    """Check the moving tracks of one file against the fitted model.

    If `tracks` are cut at likely wrong links, give the uncut ones as `with_jumps`: the jumps of
    a continuous-time random walk are what ages.
    """
    steps = Steps.of_some(tracks, FEWEST_STEPS)
    pieces = steps.select(steps.counts >= FEWEST_STEPS).sample(PIECE, BUDGET)
    if not len(pieces):
        return ModelCheck()
    data, data_histogram = _statistics(pieces)
    rng = np.random.default_rng(seed)
    each = [_statistics(simulated) for simulated in _simulate(pieces, camera, rng)]
    model = np.array([statistics for statistics, _ in each])
    model_histogram = np.mean([histogram for _, histogram in each], axis=0)

    misfits, means = zip(
        *(_compare(data[:, i], model[:, :, i], pieces.counts) for i in range(data.shape[1])),
        strict=True,
    )
    long_lags, tails, *correlations = misfits
    # The simulations share the error that the camera leaves in H, which is no misfit of fBm.
    long_lags = replace(long_lags, error=np.hypot(long_lags.error, 2 * camera.best.hurst_error))
    tails = Misfit(tails.value / means[1][1], tails.error / means[1][1], tails.dof)
    correlation = max(correlations[:4], key=lambda m: np.nan_to_num(abs(m.value) / m.error))
    uncut = tracks if with_jumps is None else with_jumps
    curves = {
        "step_correlation": (np.arange(CORRELATION_LAGS) + 1, *np.transpose(means[2:])),
        "step_distribution": (STEP_EDGES[1:] - STEP_EDGES[1] / 2, data_histogram, model_histogram),
    }
    if len(uncut) > 1:
        curves["ensemble_and_time_average"] = _two_averages(uncut)
    table = pd.concat(
        pd.DataFrame({"curve": name, "x": x, "data": measured, "model": expected})
        for name, (x, measured, expected) in curves.items()
    )
    units = tracks.time_unit, tracks.unit
    return ModelCheck(tails, correlation, long_lags, _ageing(uncut), table, *units)


def _simulate(pieces: Steps, camera: CameraFit, rng: np.random.Generator) -> list[Steps]:
    """Copies of the pieces, each with an H and a noise share drawn from its posterior."""
    at_nodes = next(hurst_log_likelihoods(pieces, [camera.best], camera.sizes))
    likelihood = softmax((at_nodes - at_nodes.max(axis=1, keepdims=True)) @ BINS.spline, axis=1)
    below = learn_mixture(likelihood, BINS.prior).cumsum(axis=1)
    copies = max(4, 60 // len(pieces))
    chosen = np.sum(below[:, :-1] < rng.random((copies, len(pieces), 1)), axis=2)
    errors, probability = camera.sizes.noise_prior(camera.best, pieces)
    node = np.sum(probability.cumsum(axis=1)[:, :-1] < rng.random((copies, len(pieces), 1)), axis=2)
    variance = pieces.second_difference_var  # which errors that differ are scaled to
    if camera.steps and errors.shape[1] == 1:
        variance = camera.sizes.likely_variance(pieces)
    share = noise_share(errors[np.arange(len(pieces)), node], variance).clip(max=0.99)

    values = np.empty((copies, *pieces.values.shape))
    lengths, place = 2 ** np.ceil(np.log2(pieces.counts)).astype(int), rank_within(pieces.counts)
    for length in np.unique(lengths):
        rows = lengths == length
        hurst, shares = BINS.centres[chosen[:, rows]].ravel(), share[:, rows].ravel()
        drawn = recorded_steps(hurst, camera.best.blur, shares, length, pieces.dims, rng)
        drawn, wanted = drawn.reshape(copies, -1, length, pieces.dims), rows[pieces.owner]
        values[:, wanted] = drawn[:, (np.cumsum(rows) - 1)[pieces.owner[wanted]], place[wanted]]
    return [Steps(copy, pieces.history, pieces.offsets) for copy in values]


def _statistics(pieces: Steps) -> tuple[np.ndarray, np.ndarray]:
    """The statistics of each piece, in units of its own steps; and the density of those steps.

    They are the long-lag exponent, the fourth moment, and the correlation at each lag. The exponent
    is taken between a ninth and a third of the piece's longest gap-free run.
    """
    unit = pieces.values / np.sqrt(pieces.sum_of_squares / pieces.counts)[pieces.owner, None]
    length = np.sqrt(np.einsum("sd,sd->s", unit, unit))
    counts = np.histogram(length, len(STEP_EDGES) - 1, (0, STEP_EDGES[-1]))[0]

    late = (np.maximum.reduceat(pieces.history, pieces.offsets[:-1]) + 1) // 3
    lags = np.column_stack([late // 3, late]).clip(1)
    path = np.pad(unit.cumsum(axis=0), [(1, 0), (0, 0)])
    sums, pairs = np.zeros((2, len(pieces), 2 + CORRELATION_LAGS))
    _add_up(unit, path, pieces.history, pieces.owner, lags, sums, pairs)
    means = sums / np.where(pairs > 0, pairs, np.nan)
    msd = np.where((late >= 3)[:, None] & (means[:, :2] > 0), means[:, :2], np.nan)
    exponent = np.diff(np.log(msd)) / np.diff(np.log(lags))
    statistics = np.column_stack([exponent, pieces.total(length**4) / pieces.counts, means[:, 2:]])
    return statistics, counts / len(unit) / STEP_EDGES[1]


@kernel
def _add_up(
    steps: np.ndarray,
    path: np.ndarray,
    history: np.ndarray,
    owner: np.ndarray,
    lags: np.ndarray,
    sums: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Sum each piece's squared displacements at its two `lags`, then its products of steps."""
    for i in range(len(steps)):
        piece = owner[i]
        for k in range(2):
            if history[i] + 1 >= lags[piece, k]:
                pairs[piece, k] += 1
                for axis in range(steps.shape[1]):
                    shift = path[i + 1, axis] - path[i + 1 - lags[piece, k], axis]
                    sums[piece, k] += shift * shift
        for lag in range(1, min(history[i], CORRELATION_LAGS) + 1):
            pairs[piece, 1 + lag] += 1
            for axis in range(steps.shape[1]):
                sums[piece, 1 + lag] += steps[i, axis] * steps[i - lag, axis]


def _compare(
    data: np.ndarray, model: np.ndarray, steps: np.ndarray
) -> tuple[Misfit, tuple[float, float]]:
    """One statistic's misfit, and its mean in `data`, (pieces,), and `model`, (copies, pieces)."""
    known = np.isfinite(data) & np.isfinite(model).all(axis=0)
    if not known.any():
        return Misfit(), (np.nan, np.nan)
    data, model, weight = data[known], model[:, known], steps[known] / steps[known].sum()
    difference, copies = data - model.mean(axis=0), len(model)
    value = weight @ difference
    simulated = weight**2 @ model.var(axis=0, ddof=1) * (1 + 1 / copies)
    error = np.sqrt(max(simulated, weight**2 @ (difference - value) ** 2))
    return Misfit(value, error, model.size - len(data)), (weight @ data, weight @ data - value)


def _ageing(tracks: Tracks) -> Misfit:
    """The power b with which squared steps scale with the time since their track began.

    It is alpha - 1 for a continuous-time random walk or scaled Brownian motion. This is a gamma
    regression in which each track has its own size. The error is from the scatter between tracks.
    """
    tracks = tracks[:: len(tracks) // MOST_TRACKS + 1]
    ends, steps = single_steps(tracks)
    owner, squares = tracks.owner[ends], np.einsum("sd,sd->s", steps, steps)
    count = np.bincount(owner).clip(1)
    able = (count >= FEWEST_STEPS) & (np.bincount(owner, squares) > 0)
    if able.sum() < 5:
        return Misfit()
    age = np.log(elapsed(tracks)[ends] - 0.5)
    age -= (np.bincount(owner, age) / count)[owner]
    leverage, power = np.bincount(owner, age**2)[able], 0.0
    for _ in range(5):
        rest = squares * np.exp(-power * age)
        score = count[able] * np.bincount(owner, age * rest)[able] / np.bincount(owner, rest)[able]
        power = np.clip(power + score.sum() / leverage.sum(), -1, 1)
    share = leverage / leverage.sum()
    error = np.sqrt(np.sum((score - share * score.sum()) ** 2 / (1 - share))) / leverage.sum()
    return Misfit(power, error, max(1 / np.sum(share**2) - 1, 1))


def _two_averages(tracks: Tracks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, and the ensemble and time averages of the MSD over the tracks that last that long."""
    tracks = tracks[:: len(tracks) // MOST_TRACKS + 1]
    age = elapsed(tracks)
    lags = np.unique(np.geomspace(1, max(np.quantile(tracks.lengths, 0.9) / 2, 1), 20).astype(int))
    points = np.flatnonzero(np.isin(age, lags))
    track, lag = tracks.owner[points], age[points]
    from_start = tracks.positions[points] - tracks.positions[tracks.offsets[track]]
    both = {
        "ensemble": np.sum(from_start**2, axis=1),
        "time": Msd.at(tracks, track, lag).by_axis.sum(1),
    }
    means = pd.DataFrame(both).groupby(lag).mean()
    return means.index.to_numpy() * tracks.dt[0], *means.to_numpy().T
