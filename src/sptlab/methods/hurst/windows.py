"""The network's reading of sliding windows, measured and simulated."""

from dataclasses import replace

import numpy as np
import torch

from sptlab.analysis.weights import Weights
from sptlab.errors import SptlabError
from sptlab.methods.hurst.distribution import MomentCurves
from sptlab.methods.hurst.network import HurstNetwork
from sptlab.methods.hurst.settings import Settings
from sptlab.nn.base import Prediction
from sptlab.simulate.batch import generator, to_tracks
from sptlab.simulate.camera import EXPOSURE, NOISE, step_covariance
from sptlab.simulate.fbm import fbm_paths
from sptlab.stats.camera import Camera, CameraFit
from sptlab.stats.pooling import Z
from sptlab.stats.shape import anisotropy
from sptlab.tracks import Tracks

SIMULATED = 20_000  # windows behind the moment curves


class WindowReader:
    def __init__(self, settings: Settings, dims: int) -> None:
        self.weights = Weights.load(HurstNetwork, "hurst", settings.weights)
        self.steps, self.dims, self.seed = settings.window, dims, settings.seed
        self._curves: dict[tuple[float, float], dict[str, MomentCurves]] = {}
        fewest, most = self.weights.domain.steps
        if not fewest <= self.steps <= most:
            mend = "Change window=, or train one with data.steps= and name it in weights=."
            raise self.weights.other_length("windows", self.steps, mend)
        self.weights.require_dims(dims)

    def check(self, fit: CameraFit, roughness: float, file: str) -> None:
        """Refuse a camera that would mislead a network which has never seen one."""
        # What blur and noise add to the correlation of neighbouring Brownian steps
        effect = fit.exposure_share / (6 - 2 * fit.exposure_share) - 2 * fit.noise**2 / roughness
        if self.weights.domain.ideal_camera and fit.weight[np.abs(effect) < 0.04].sum() < 0.05:
            raise SptlabError(
                f"{self.weights.name} was trained without blur or localisation error, and would "
                f"take those of {file} for anomalous diffusion. Leave out weights=, or train "
                "experiment=shipped/hurst. If they truly have none, give exposure=0 "
                "localization_error=0."
            )

    def read(
        self, tracks: Tracks, starts: np.ndarray, cameras: list[tuple[float, np.ndarray]]
    ) -> Prediction:
        """The mean over cameras, as `bayes` takes them. Their disagreement widens the interval."""
        each = []
        for exposure, noise in cameras:
            known = {EXPOSURE: np.array(exposure), NOISE: np.repeat(noise, tracks.lengths)}
            channels = {name: np.broadcast_to(v, len(tracks.frames)) for name, v in known.items()}
            each.append(
                self.weights.network.estimate_windows(
                    replace(tracks, channels=channels), starts, self.steps
                )
            )
        mean = {name: np.mean([one[name] for one in each], axis=0) for name in each[0]}
        hurst, spread = mean["hurst"], Z * np.std([one["hurst"] for one in each], axis=0)
        if "tandem/hurst" in mean:
            mean["hurst_tandem"] = mean.pop("tandem/hurst")
            mean["hurst_q05"] = np.maximum(hurst - np.hypot(hurst - mean["hurst_q05"], spread), 0)
            mean["hurst_q95"] = np.minimum(hurst + np.hypot(hurst - mean["hurst_q95"], spread), 1)
        return mean | {"anisotropy": anisotropy(tracks, starts, self.steps)}

    def curves(self, camera: Camera, roughness: float) -> dict[str, MomentCurves]:
        """The moments that plain fBm of this roughness would give through this camera."""
        share = min(round(6 * camera.noise**2 / roughness * 25) / 25, 0.96)
        if (camera.exposure_share, share) not in self._curves:
            rng = generator(self.seed)
            hurst = (torch.arange(SIMULATED, dtype=torch.float64)[:, None] + 0.5) / SIMULATED
            exposure = torch.full_like(hurst, camera.exposure_share)
            own = step_covariance(torch.arange(3.0), hurst, exposure, torch)
            size = ((1 - share) / (2 * (own[:, :1] - own[:, 1:]))).sqrt()[..., None]
            paths = size * fbm_paths(hurst, exposure, self.steps, self.dims, rng)
            noise = np.sqrt(share / 6)
            tracks = to_tracks(
                {"positions": paths + noise * torch.randn(paths.shape, generator=rng)}
            )
            values = self.read(
                tracks, tracks.offsets[:-1], [(camera.exposure_share, np.full(SIMULATED, noise))]
            )
            self._curves[camera.exposure_share, share] = {
                name: MomentCurves.of(hurst[:, 0].numpy(), values[name])
                for name in ("hurst", "anisotropy")[: self.dims]
            }
        return self._curves[camera.exposure_share, share]
