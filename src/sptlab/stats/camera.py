"""The camera: its exposure and localisation error, and what a fit leaves unknown about them.

`camera_posterior.py` says how they are estimated. They are nuisance parameters: for Brownian
motion a longer exposure and a larger error offset each other exactly.
"""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from sptlab.simulate.camera import Blur
from sptlab.simulate.camera import noise_share as noise_share
from sptlab.stats.fbm_likelihood import FbmLikelihood
from sptlab.stats.step_likelihood import Steps
from sptlab.tracks import Tracks

DWARFED = 200  # a camera from this many times an estimate's steps adds nothing to its error
MOTION_SPREADS = np.array([0, 0.2, 0.4, 0.7, 1.1, 1.8])  # of ln(variance) between tracks
DRAWS = 16  # cameras that an estimate is averaged over


@dataclass(frozen=True)
class Camera:
    """One possible camera."""

    exposure_share: float  # of the frame
    noise: float  # the median localisation error per axis, in the tracks' unit
    noise_spread: float = 0.0  # the standard deviation of ln(error) between tracks
    carry_over: float = 0.0  # the weight that video gives to earlier frames; see `Blur`
    decay: float = 0.0

    @property
    def hurst_error(self) -> float:
        """What this model and its grid leave open in H, however many tracks there are.

        It is about the bias in tests/benchmarks/bench_camera.py, which is larger with errors that
        differ between tracks, and with video.
        """
        return 0.01 if self.noise_spread * self.noise or self.carry_over else 0.006

    @property
    def blur(self) -> Blur:
        """How it smooths the motion. `blur.msd(lag, alpha)` is what it records of a power law."""
        return Blur(self.exposure_share, self.carry_over, self.decay)


@dataclass(frozen=True, eq=False)
class TrackSizes:
    """The distribution over a file's tracks of the true variance of second differences."""

    median: float = 1.0
    log_variance: float = 0.0
    sample: Steps | None = field(default=None, repr=False)  # some of the pieces

    def likely_variance(self, steps: Steps) -> np.ndarray:
        """Each group's variance of second differences, shrunk towards the file's median."""
        trust = self.log_variance / (self.log_variance + steps.log_variance_error**2)
        return self.median * (steps.second_difference_var / self.median) ** trust

    def noise_prior(
        self, camera: Camera, steps: Steps, nodes: int = 15
    ) -> tuple[np.ndarray, np.ndarray]:
        """The errors that each group may have, and their probabilities, both (groups, nodes).

        Errors and the sizes of motion are independent and log-normal, and add up to a track's
        variance. So a track of large variance is more likely to be a noisy one, and the more so
        the less the sizes of motion spread. That spread is the one that explains the sample best.
        An error also implies a true variance. It is rescaled to give the same noise share at the
        measured variance.
        """
        if not camera.noise_spread or not camera.noise:
            errors = np.broadcast_to(camera.noise, len(steps))[:, None]
            return errors, np.ones_like(errors, float)
        normal, spacing = np.linspace(-3, 3, nodes, retstep=True)
        errors = camera.noise * np.exp(camera.noise_spread * normal)
        motion = 1 - min(noise_share(camera.noise, self.median), 0.95)
        expected = self.median * (motion + noise_share(errors, self.median))
        share = noise_share(errors, expected)
        between_nodes = share * camera.noise_spread * spacing

        def compare(steps: Steps, motion_spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The density of the measured variance, and ln(true over expected variance)."""
            true = ((1 - share) * motion_spread) ** 2
            total = np.float32(true + between_nodes**2 + steps.log_variance_error[:, None] ** 2)
            off = np.log(steps.second_difference_var.clip(1e-300))[:, None] - np.log(expected)
            off = np.float32(off * (steps.pairs > 0)[:, None])
            exponent = -(np.float32(normal**2) + off**2 / total) / 2
            return np.exp(exponent.clip(-80)) / np.sqrt(total), off * true / total

        fit = compare(self.sample or steps, MOTION_SPREADS[:, None, None])[0].sum(axis=2)
        weight, excess = compare(steps, MOTION_SPREADS[np.log(fit + 1e-4).sum(axis=1).argmax()])
        rescaled = errors * np.sqrt(
            steps.second_difference_var[:, None] / expected * np.exp(-excess.clip(-9, 9))
        )
        return rescaled, weight / weight.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class CameraFit:
    """The posterior of one file's camera, as weights on a grid that is sorted by blur."""

    exposure_share: np.ndarray
    noise: np.ndarray
    noise_spread: np.ndarray
    carry_over: np.ndarray
    decay: np.ndarray
    hurst: np.ndarray  # the median H of the tracks, were that the camera; NaN if not fitted
    weight: np.ndarray
    steps: int = 0  # how many steps it rests on
    sizes: TrackSizes = TrackSizes()

    @classmethod
    def known(cls, camera: Camera) -> "CameraFit":
        """A camera about which there is no doubt."""
        return cls(*np.array([*astuple(camera), np.nan, 1], float)[:, None])

    @property
    def noise_is_estimated(self) -> bool:
        """Whether the localisation error comes from the tracks, and not from the user."""
        return bool(np.ptp(self.noise))

    @cached_property
    def _best_node(self) -> int:
        """The median of each parameter in turn, among the nodes that have the medians before it."""
        weight = self.weight
        for grid in (
            self.carry_over,
            self.decay,
            self.exposure_share,
            self.noise_spread,
            self.noise,
        ):
            weight = weight * (grid == _quantile(grid, 0.5, weight))
        return int(weight.argmax())

    def _camera(self, node: int) -> Camera:
        grids = self.exposure_share, self.noise, self.noise_spread, self.carry_over, self.decay
        return Camera(*(float(grid[node]) for grid in grids))

    @property
    def best(self) -> Camera:
        """The camera in the middle of the posterior."""
        return self._camera(self._best_node)

    def hurst_offset(self) -> tuple[float, float]:
        """The mean and standard deviation of the median H, minus that at the best camera."""
        offset = np.nan_to_num(self.hurst - self.hurst[self._best_node])
        mean = self.weight @ offset
        return float(mean), float(np.sqrt(self.weight @ (offset - mean) ** 2))

    def interval(self, grid: np.ndarray, best: float) -> tuple[float, float]:
        """The 90% interval of one of the grids, out to the edges of its cells."""
        nodes = np.unique(grid)
        edges = np.convolve(np.pad(nodes, 1, "edge"), [0.5, 0.5], "valid")
        low = min(_quantile(grid, 0.05, self.weight), best)
        high = max(_quantile(grid, 0.95, self.weight), best)
        return edges[np.searchsorted(nodes, low)], edges[np.searchsorted(nodes, high) + 1]

    def track_noise(self, tracks: Tracks | Steps, camera: Camera | None = None) -> np.ndarray:
        """The likely localisation error of each track of the file, given its own variance."""
        steps = tracks if isinstance(tracks, Steps) else Steps.of(tracks)
        camera, variance = camera or self.best, steps.second_difference_var
        errors, probability = self.sizes.noise_prior(camera, steps)
        return np.where(
            variance > 0, np.sqrt(np.sum(probability * errors**2, axis=1)), camera.noise
        )

    def cameras(self, steps: int) -> list[Camera]:
        """Equally likely cameras, to average an estimate from so many steps over."""
        if DWARFED * steps < self.steps or len(self.weight) == 1:
            return [self.best]
        chosen = np.searchsorted(np.cumsum(self.weight), (np.arange(DRAWS) + 0.5) / DRAWS)
        return [self._camera(node) for node in chosen]

    def groups(self, steps: np.ndarray) -> list[tuple[np.ndarray, list[Camera]]]:
        """Indices of the tracks, of so many steps each, that need the same cameras."""
        dwarfed = DWARFED * steps < self.steps
        groups = [rows for rows in map(np.flatnonzero, (dwarfed, ~dwarfed)) if len(rows)]
        return [(rows, self.cameras(steps[rows[0]])) for rows in groups]


def hurst_log_likelihoods(
    steps: Steps, cameras: list[Camera], sizes: TrackSizes
) -> Iterator[np.ndarray]:
    """For each camera, the log-likelihood of H for each group of steps, (groups, HURST_NODES).

    The size of a group's motion is integrated out, and so is its own localisation error.
    """
    noisy = any(np.any(camera.noise) for camera in cameras)
    tables = {blur: FbmLikelihood(steps, blur, noisy) for blur in {c.blur for c in cameras}}
    for camera in cameras:
        table = tables[camera.blur]
        if not noisy:
            yield table.peak[:, 0]
            continue
        # A longer track pins its error down more closely, and needs a finer grid of errors.
        nodes = int(np.clip(6 * camera.noise_spread * np.sqrt(steps.counts.max()), 9, 101))
        errors, probability = sizes.noise_prior(camera, steps, nodes)
        scales = np.linspace(-3, 4, 8) if camera.noise_spread else np.linspace(-4, 5, 19)
        scales = steps.log_variance_error[:, None] * scales
        # The prior is log-uniform in the size of the motion, until the error all but hides it.
        share = table.share(errors, scales)
        prior = probability.clip(1e-12)[..., None] / np.where(share < 1, (1 - share).clip(0.1), 1)
        each = table.at_share(share, scales, np.log(prior))
        yield logsumexp(each, axis=1) if camera.noise_spread else each[:, 0]


def _quantile(values: np.ndarray, level: float, weight: np.ndarray) -> float:
    return float(np.quantile(values, level, weights=weight, method="inverted_cdf"))


def fit_camera(
    tracks: Tracks, exposure_share: float | None = None, noise: float | None = None
) -> CameraFit:
    """Estimate the exposure and the localisation error from the tracks of one recording.

    Parameters
    ----------
    tracks
        All the tracks, with any immobile ones, which show the error directly.
    exposure_share
        The share of each frame for which the shutter is open, if it is known.
    noise
        The localisation error per axis in the tracks' unit, if it is known.

    Returns
    -------
    CameraFit
        The posterior; `best` is its central camera. If no track has three steps in a row, what
        was not given is taken to be zero.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> rng = np.random.default_rng(0)
    >>> paths = rng.normal(size=(100, 50, 2)).cumsum(axis=1) + rng.normal(0, 0.8, (100, 50, 2))
    >>> round(sptlab.fit_camera(sptlab.read(paths), exposure_share=0).best.noise, 1)
    0.8
    """
    from sptlab.stats.camera_posterior import fit_shared_exposure  # it builds on this module

    return fit_shared_exposure([tracks], exposure_share, noise)[0]
