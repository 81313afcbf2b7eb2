"""How H of sliding windows is estimated: by a network that is told the camera."""

from dataclasses import replace

import numpy as np

from sptlab.analysis.weights import Weights
from sptlab.errors import SptlabError
from sptlab.methods.hurst.distribution import MomentCurves
from sptlab.methods.hurst.network import HurstNetwork
from sptlab.methods.hurst.settings import Settings
from sptlab.nn.base import Prediction
from sptlab.simulate.camera import EXPOSURE, NOISE, Blur, noise_share, recorded_steps
from sptlab.stats.camera import Camera, CameraFit
from sptlab.stats.pooling import Z
from sptlab.stats.ragged import rank_within
from sptlab.stats.shape import anisotropy
from sptlab.stats.step_likelihood import Steps
from sptlab.tracks import Tracks

SIMULATED = 20_000  # windows behind the moment curves
MOST_READINGS = 100_000  # of windows, beyond which only some are read


class WindowEstimator:
    """Estimates H and the anisotropy of windows of one length, measured or simulated."""

    def __init__(self, settings: Settings, tracks: Tracks) -> None:
        self.weights = Weights.load(HurstNetwork, "hurst", settings.weights)
        self.steps, self.dims, self.seed = settings.window, tracks.dims, settings.seed
        # Up to a third of a window, interpolating is as accurate as reading: see bench_hurst.py.
        needed = np.count_nonzero(tracks.run_length >= self.steps) // MOST_READINGS + 1
        self.stride = settings.stride or min(int(needed), self.steps // 3)
        self._curves: dict[tuple[Blur, float], dict[str, MomentCurves]] = {}
        fewest, most = self.weights.domain.steps
        if not fewest <= self.steps <= most:
            mend = "Change window=, or train one with data.steps= and name it in weights=."
            raise self.weights.other_length("windows", self.steps, mend)
        self.weights.require_dims(self.dims)

    def require_camera(self, fit: CameraFit, steps: Steps, file: str) -> None:
        """Refuse a camera that would mislead a network which was trained without one."""
        # What blur and noise add to the correlation of neighbouring Brownian steps
        blur = fit.exposure_share / (6 - 2 * fit.exposure_share)
        effect = blur - noise_share(fit.noise, np.median(steps.second_difference_var)) / 3
        if self.weights.domain.ideal_camera and fit.weight[np.abs(effect) < 0.04].sum() < 0.05:
            raise SptlabError(
                f"{self.weights.name} was trained without blur or localisation error, and would "
                f"take those of {file} for anomalous diffusion. Leave out weights=, or train "
                "experiment=shipped/hurst. If they truly have none, give exposure=0 "
                "localization_error=0."
            )

    def starts(self, tracks: Tracks) -> np.ndarray:
        """The first points of the gap-free windows in which the position changes."""
        starts = tracks.window_starts(self.steps + 1)
        moves = np.append(0, np.cumsum(np.diff(tracks.positions, axis=0).any(axis=1)))
        return starts[moves[starts + self.steps] > moves[starts]]

    def estimate(
        self, tracks: Tracks, steps: Steps, starts: np.ndarray, fit: CameraFit
    ) -> tuple[Prediction, np.ndarray]:
        """H with its interval, the tandem H and the anisotropy of one file's windows.

        Also returns the indices of the windows that were read. The others are interpolated, and
        so scatter less.
        """
        if not len(starts):
            return {}, starts
        cameras = [(c.exposure_share, fit.track_noise(steps, c)) for c in fit.cameras(self.steps)]
        read, places = _thinned(starts, self.stride)
        result = self._read(tracks, starts[read], cameras)
        if fit.best.carry_over:
            # The network was not trained on video that mixes frames, so correct its H for that.
            share = _usual_noise_share(fit.best, steps)
            video, shutter = (
                np.r_[0, np.sort(self._simulated(blur, share)["hurst"].values[:, 0]).clip(0, 1), 1]
                for blur in (fit.best.blur, Blur(fit.best.exposure_share))
            )
            result = {name: np.interp(values, video, shutter) for name, values in result.items()}
        result = {name: np.interp(places, read, values) for name, values in result.items()}
        return result | {"anisotropy": anisotropy(tracks, starts, self.steps)}, read

    def moment_curves(self, camera: Camera, steps: Steps) -> dict[str, MomentCurves]:
        """The moments that fBm of each H would give through this camera, by quantity."""
        share = _usual_noise_share(camera, steps)
        hurst = self._simulated(Blur(camera.exposure_share), share)["hurst"]
        return self._simulated(camera.blur, share) | {"hurst": hurst}

    def _read(
        self, tracks: Tracks, starts: np.ndarray, cameras: list[tuple[float, np.ndarray]]
    ) -> Prediction:
        """The mean over equally likely cameras, each an exposure and every track's error.

        Their disagreement widens the interval.
        """
        each = []
        for exposure_share, noise in cameras:
            channels = {
                EXPOSURE: np.broadcast_to(exposure_share, len(tracks.frames)),
                NOISE: np.repeat(noise, tracks.lengths),
            }
            told = replace(tracks, channels=channels)
            each.append(self.weights.network.estimate_windows(told, starts, self.steps))
        mean = {name: np.mean([one[name] for one in each], axis=0) for name in each[0]}
        if not np.any(np.abs(mean["hurst"] - 0.5) <= 0.5) and len(starts) > 1:
            raise SptlabError("The network of weights= gives no H between 0 and 1. Train it anew.")
        mean["hurst"] = mean["hurst"].clip(0, 1)  # a user's network may overshoot at the ends
        hurst, spread = mean["hurst"], Z * np.std([one["hurst"] for one in each], axis=0)
        if "tandem/hurst" in mean:
            mean["hurst_tandem"] = mean.pop("tandem/hurst")
            mean["hurst_q05"] = np.maximum(hurst - np.hypot(hurst - mean["hurst_q05"], spread), 0)
            mean["hurst_q95"] = np.minimum(hurst + np.hypot(hurst - mean["hurst_q95"], spread), 1)
        return mean

    def _simulated(self, blur: Blur, share: float) -> dict[str, MomentCurves]:
        """The moment curves of windows of fBm with this blur and noise share."""
        if (blur, share) not in self._curves:
            hurst = (np.arange(SIMULATED) // 100 + 0.5) / (SIMULATED // 100)
            rng = np.random.default_rng(self.seed)
            steps = recorded_steps(hurst, blur, share, self.steps, self.dims, rng)
            tracks = Tracks.from_stack(np.pad(steps.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)]))
            noise = np.full(SIMULATED, np.sqrt(share / noise_share(1, 1)))
            values = self._read(tracks, tracks.offsets[:-1], [(blur.exposure_share, noise)])
            values["anisotropy"] = anisotropy(tracks, tracks.offsets[:-1], self.steps)
            self._curves[blur, share] = {
                name: MomentCurves.of(hurst, values[name])
                for name in ("hurst", "anisotropy")[: self.dims]
            }
        return self._curves[blur, share]


def _thinned(starts: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the windows to read, and for each window the index to interpolate at.

    That is its own, but at the ends of a run of consecutive windows the nearest that is read.
    """
    first = np.flatnonzero(np.diff(starts, prepend=-2) > 1)
    sizes = np.diff(first, append=len(starts))
    strides, spare = np.divmod(sizes - 1, stride)
    first += spare // 2
    read = np.repeat(first, strides + 1) + stride * rank_within(strides + 1)
    ends = np.repeat(first, sizes), np.repeat(first + stride * strides, sizes)
    return read, np.arange(len(starts)).clip(*ends)


def _usual_noise_share(camera: Camera, steps: Steps) -> float:
    """The share of a typical track's second-difference variance that is localisation error.

    It is rounded, so that files can share simulations.
    """
    variance = np.median(np.repeat(steps.second_difference_var, steps.counts))
    return min(round(noise_share(camera.noise, variance) * 25) / 25, 0.96)
