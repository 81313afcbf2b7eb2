"""The model check: whether windows simulated from the fit look like the recorded ones."""

from dataclasses import dataclass

import numpy as np

from sptlab.methods.calibrate.fields import centred
from sptlab.methods.calibrate.pooling import TrapPosterior
from sptlab.methods.calibrate.reader import TrapReader
from sptlab.methods.calibrate.verdicts import Departure, Obstacle, Verdict
from sptlab.methods.calibrate.windows import Windows, step_correlation

CLEAR = 4.5  # standard errors: dozens of statistics are compared
MOST = 1000  # recorded windows
WIDEST = 20.0  # ratio of an interval's ends beyond which it is no estimate
RELAXATIONS = 20  # free diffusion often looks like a trap that relaxes fewer times

# What it means when a parameter's posterior reaches an end of the training range
AT_EDGE = {
    **{(name, "above"): Obstacle.SLOW_SAMPLING for name in ("k", "k_low", "k_high", "gamma_omega")},
    **{(name, "below"): Obstacle.SLOW_SAMPLING for name in ("gamma_omega", "L", "period")},
    **{(name, "below"): Obstacle.NOT_TRAPPED for name in ("k", "k_low", "k_high")},
    ("L", "above"): Obstacle.TOO_SHORT,
    ("period", "above"): Obstacle.LONG_PERIOD,
    ("barrier", "below"): Obstacle.NO_BARRIER,
    ("barrier", "above"): Obstacle.ONE_WELL,
    ("the contrast", "below"): Obstacle.NO_SWITCHING,
}


def judge(
    reader: TrapReader, windows: Windows, paths: np.ndarray, pooled: TrapPosterior
) -> Verdict:
    """The verdict on a fit to the windows `paths`, (windows, samples, dims)."""
    if _is_filtered(paths[:MOST], pooled.simulated, windows.count):
        return Verdict(Obstacle.FILTER, detail="give a harmonic calibration of it as detector=")
    if found := _obstacle(reader, windows, pooled):
        return Verdict(found[0], detail=found[1])
    return Verdict(departures=tuple(_departures(reader, windows, paths, pooled)))


def _obstacle(
    reader: TrapReader, windows: Windows, pooled: TrapPosterior
) -> tuple[Obstacle, str] | None:
    trap, draws = reader.trap, pooled.draws
    for name, side in pooled.at_edge.items():
        obstacle = AT_EDGE.get((name, side), Obstacle.OUT_OF_RANGE)
        return obstacle, f"{name} may lie {side} the training range"
    if reader.plan.scale_free and np.median(draws["noise"]) > 0.85 * trap.noise[1]:
        return Obstacle.NOISE, "it may lie above the training range"
    for name in draws.keys() & {"k", "k_low"} if reader.field.confined else ():
        if np.median(draws[name] / draws["friction"]) * trap.dt * windows.used < RELAXATIONS:
            return Obstacle.NOT_TRAPPED, f"under {RELAXATIONS} relaxation times"
    if own := reader.field.obstacle(windows.positions, draws):
        return own
    for name, prior in trap.quantities.items():
        low, high = np.quantile(draws[name], [0.05, 0.95])
        if prior.positive and high > WIDEST * low:
            return Obstacle.TOO_SHORT, f"{name} is open by a factor over {WIDEST:g}"
    return None


def _departures(
    reader: TrapReader, windows: Windows, paths: np.ndarray, pooled: TrapPosterior
) -> list[Departure]:
    field, simulated, count = reader.field, pooled.simulated, windows.count
    if field.confined:
        about = field.about_centre(paths.reshape(-1, paths.shape[2]), pooled.draws)
        both = about.reshape(paths.shape), simulated
    else:
        both = centred(paths, "mean"), centred(simulated, "mean")
    found = _compare(*both, pooled.places, count, field.other_shape)
    if pooled.excess > _chance_ratio(count):
        found.append(Departure.CHANGING)
    if field.confined and (_wanders(paths, simulated, count) or _trends(paths, simulated)):
        found.append(Departure.WANDERING)
    if field.isotropic and _is_oval(paths, simulated, count):
        found.append(Departure.OVAL)
    return found


@dataclass(frozen=True)
class WindowStatistics:
    """Statistics of each window, (windows, statistics), recorded and simulated."""

    tolerance: float  # a difference of the means below this is harmless, however clear
    recorded: np.ndarray
    simulated: np.ndarray

    def fails(self, count: float, parameters: np.ndarray | None = None) -> bool:
        """Whether the means differ by more than chance and the tolerance allow.

        What the simulations' `parameters` explain of their variance does not average out.
        """
        variance, unsure = self.simulated.var(axis=0), 0.0
        if parameters is not None:
            terms = np.c_[np.ones(len(parameters)), parameters]
            unsure = (terms @ np.linalg.lstsq(terms, self.simulated)[0]).var(axis=0)
        own = np.maximum(variance, self.recorded.var(axis=0)) / min(count, MOST)
        error = np.sqrt(own + variance / len(self.simulated) + unsure)
        difference = np.abs(self.recorded.mean(axis=0) - self.simulated.mean(axis=0))
        return bool((difference > np.maximum(CLEAR * error, self.tolerance)).any())


def lags_of(length: int) -> np.ndarray:
    """Powers of two, up to a quarter of a window."""
    return 2 ** np.arange((length // 4).bit_length())


def log_msd(paths: np.ndarray) -> np.ndarray:
    """The logarithm of each window's MSD on each axis, (windows, lags, dims)."""
    series = np.ascontiguousarray(paths.swapaxes(1, 2))
    steps = (series[..., lag:] - series[..., :-lag] for lag in lags_of(paths.shape[1]))
    return np.log(np.stack([np.vecdot(s, s) / s.shape[2] for s in steps], 1).clip(1e-300))


def _projections(paths: np.ndarray) -> np.ndarray:
    """(windows, projections, samples): each axis, the diagonals, and the distance from the centre.

    The distance is the sharpest of them, as it does not care which well a window favoured.
    """
    axes = paths.swapaxes(1, 2)
    diagonals = [np.array([[1, 1], [1, -1]]) @ axes] if paths.shape[2] == 2 else []
    return np.hstack([axes, *diagonals, np.linalg.norm(axes, axis=1, keepdims=True)])


def log_tails(steps: np.ndarray) -> np.ndarray:
    """How heavy the tails of each window's steps are: ln(⟨s²⟩ / ⟨|s|⟩²), (windows, 1)."""
    size = np.abs(steps).reshape(len(steps), -1).astype(float) + 1e-300
    return np.log(np.mean(size**2, axis=1) / np.mean(size, axis=1) ** 2)[:, None]


def _compare(
    recorded: np.ndarray,
    simulated: np.ndarray,
    parameters: np.ndarray,
    count: float,
    shape: Departure,
) -> list[Departure]:
    """What the field cannot explain. Both are (windows, samples, dims), about the centre."""
    both = recorded[:: -(-len(recorded) // MOST)], simulated
    along = [_projections(paths) for paths in both]
    levels = np.quantile(along[1][:100], np.linspace(0.04, 0.96, 13), axis=(0, 2))[..., None]
    below = (np.hstack([(own < level).mean(axis=2) for level in levels]) for own in along)
    msd = (log_msd(paths).reshape(len(paths), -1) for paths in both)
    comparisons = {
        shape: WindowStatistics(0.02, *below),
        Departure.MSD: WindowStatistics(0.1, *msd),
        Departure.STEP_TAILS: WindowStatistics(
            0.05, *(log_tails(np.diff(paths, axis=1)) for paths in both)
        ),
    }
    return [
        finding
        for finding, comparison in comparisons.items()
        if comparison.fails(count, parameters)
    ]


def steps_differ(recorded: np.ndarray, simulated: np.ndarray, count: float) -> bool:
    """Whether the MSD at the first lags, which friction and camera set, is another."""
    first = (log_msd(paths[:MOST])[:, :2].mean(axis=2) for paths in (recorded, simulated))
    return WindowStatistics(0.1, *(np.c_[msd[:, 0], np.diff(msd)] for msd in first)).fails(count)


def _is_filtered(recorded: np.ndarray, simulated: np.ndarray, count: float) -> bool:
    """Whether neighbouring steps are more alike than the fitted field and any shutter make them."""
    both = [step_correlation(paths)[:, None] for paths in (recorded, simulated)]
    return both[0].mean() > both[1].mean() and WindowStatistics(0.05, *both).fails(count)


def _wanders(recorded: np.ndarray, simulated: np.ndarray, count: float) -> bool:
    """Whether the windows' means scatter more than in a still trap, and by enough to matter."""
    scatter, expected = (paths.mean(axis=1).var(axis=0).sum() for paths in (recorded, simulated))
    within = simulated.var(axis=1).sum(axis=1).mean()
    return bool(scatter > expected * _chance_ratio(count) and scatter - expected > 0.1 * within)


def _chance_ratio(count: float) -> float:
    """The most that chance makes of the ratio of two variances, for tails that may be heavy."""
    return 2 + 3 * CLEAR / np.sqrt(count)


def _trends(paths: np.ndarray, simulated: np.ndarray) -> bool:
    """Whether a steady slide explains more of a typical window than of any simulated one."""

    def explained(windows: np.ndarray) -> np.ndarray:
        ramp = np.linspace(-1, 1, windows.shape[1])
        slide = np.sum((windows.swapaxes(1, 2) @ ramp) ** 2, axis=1) / (ramp @ ramp)
        return slide / windows.var(axis=1).sum(axis=1)

    return bool(np.median(explained(paths)) > explained(simulated).max())


def _is_oval(paths: np.ndarray, simulated: np.ndarray, count: float) -> bool:
    """Whether the variances along two axes differ by over 10%, and beyond chance."""

    def ovality(windows: np.ndarray) -> np.ndarray:
        z = (windows - windows.mean(axis=1, keepdims=True)) @ np.array([1, 1j])
        return np.mean(z**2, axis=1) / np.mean(np.abs(z) ** 2, axis=1)

    return bool(abs(ovality(paths).mean()) > max(0.05, 3 * ovality(simulated).std() / count**0.5))
