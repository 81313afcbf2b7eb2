"""Whether windows that are simulated at the fitted parameters look like the recorded ones."""

from dataclasses import dataclass

import numpy as np

CLEAR = 4.5  # standard errors: dozens of statistics are compared
MOST = 1000  # recorded windows
DYNAMICS = "the MSD takes another course"


@dataclass(frozen=True)
class Comparison:
    """Statistics of each window, (windows, statistics), recorded and simulated."""

    tolerance: float  # a difference of the means below this is harmless, however clear
    recorded: np.ndarray
    simulated: np.ndarray

    def fails(self, count: float, parameters: np.ndarray | None = None) -> bool:
        """What the simulations' `parameters` explain of their variance does not average out."""
        variance, unsure = self.simulated.var(axis=0), 0.0
        if parameters is not None:
            terms = np.c_[np.ones(len(parameters)), parameters]
            unsure = (terms @ np.linalg.lstsq(terms, self.simulated)[0]).var(axis=0)
        own = np.maximum(variance, self.recorded.var(axis=0)) / min(count, MOST)
        error = np.sqrt(own + variance / len(self.simulated) + unsure)
        difference = np.abs(self.recorded.mean(axis=0) - self.simulated.mean(axis=0))
        return bool((difference > np.maximum(CLEAR * error, self.tolerance)).any())


def lags_of(length: int) -> np.ndarray:
    return 2 ** np.arange((length // 4).bit_length())


def log_msd(paths: np.ndarray) -> np.ndarray:
    """(windows, lags, dims)."""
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


def _log_tails(paths: np.ndarray) -> np.ndarray:
    steps = np.abs(np.diff(paths, axis=1)).reshape(len(paths), -1) + 1e-300
    return np.log(np.mean(steps**2, axis=1) / np.mean(steps, axis=1) ** 2)[:, None]


def misfits(
    recorded: np.ndarray, simulated: np.ndarray, parameters: np.ndarray, count: float, shape: str
) -> list[str]:
    """What the field cannot explain. Both are (windows, samples, dims), about the centre."""
    both = recorded[:: -(-len(recorded) // MOST)], simulated
    along = [_projections(paths) for paths in both]
    levels = np.quantile(along[1][:100], np.linspace(0.04, 0.96, 13), axis=(0, 2))[..., None]
    below = (np.hstack([(own < level).mean(axis=2) for level in levels]) for own in along)
    msd = (log_msd(paths).reshape(len(paths), -1) for paths in both)
    comparisons = {
        shape: Comparison(0.02, *below),
        DYNAMICS: Comparison(0.1, *msd),
        "the steps have other tails, as from tracking errors": Comparison(
            0.05, *map(_log_tails, both)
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
    return Comparison(0.1, *(np.c_[msd[:, 0], np.diff(msd)] for msd in first)).fails(count)


def wanders(recorded: np.ndarray, simulated: np.ndarray, count: float) -> bool:
    """Whether the windows' means scatter more than in a still trap, and by enough to matter."""
    scatter, expected = (paths.mean(axis=1).var(axis=0).sum() for paths in (recorded, simulated))
    within = simulated.var(axis=1).sum(axis=1).mean()
    return bool(scatter > expected * chance_ratio(count) and scatter - expected > 0.1 * within)


def chance_ratio(count: float) -> float:
    """The most that chance makes of the ratio of two variances, for tails that may be heavy."""
    return 2 + 3 * CLEAR / np.sqrt(count)


def trends(paths: np.ndarray, simulated: np.ndarray) -> bool:
    """Whether a steady slide explains more of a typical window than of any simulated one."""

    def explained(windows: np.ndarray) -> np.ndarray:
        ramp = np.linspace(-1, 1, windows.shape[1])
        slide = np.sum((windows.swapaxes(1, 2) @ ramp) ** 2, axis=1) / (ramp @ ramp)
        return slide / windows.var(axis=1).sum(axis=1)

    return bool(np.median(explained(paths)) > explained(simulated).max())


def is_oval(paths: np.ndarray, simulated: np.ndarray, count: float) -> bool:
    """Whether the variances along two axes differ by over 10%, and beyond chance."""

    def ovality(windows: np.ndarray) -> np.ndarray:
        z = (windows - windows.mean(axis=1, keepdims=True)) @ np.array([1, 1j])
        return np.mean(z**2, axis=1) / np.mean(np.abs(z) ** 2, axis=1)

    return bool(abs(ovality(paths).mean()) > max(0.05, 3 * ovality(simulated).std() / count**0.5))
