"""The camera of each file: as given, or else estimated from the file's tracks."""

from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import NonNegativeFloat

from sptlab.analysis.result import Estimate
from sptlab.analysis.survey import CommonSettings
from sptlab.errors import SptlabError
from sptlab.tracks import Source, Tracks

if TYPE_CHECKING:
    from sptlab.stats.camera import CameraFit


class CameraSettings(CommonSettings):
    exposure: NonNegativeFloat | None = None
    """Seconds for which the shutter is open in each frame. Estimated if not given."""

    localization_error: NonNegativeFloat | None = None
    """Standard deviation of a position on each axis, in µm. Estimated if not given."""

    def known_camera(self, source: Source) -> tuple[float | None, float | None]:
        """The exposure as a share of the frame, and the error. An MD run has neither."""
        default = None if source.box is None else 0.0
        noise = default if self.localization_error is None else self.localization_error
        if not self.exposure:
            return default if self.exposure is None else 0.0, noise
        if source.dt is None:
            raise SptlabError("exposure= is in seconds, so it needs the frame interval dt= too.")
        if self.exposure > 1.02 * source.dt:
            raise SptlabError(
                f"exposure={self.exposure:g} is longer than a frame of {source.name} "
                f"({source.dt:g} s). Both are in seconds."
            )
        return min(self.exposure / source.dt, 1.0), noise


def fit_cameras(
    tracks: Tracks, settings: CameraSettings, notes: list[str], budget: int = 30_000
) -> dict[int, "CameraFit"]:
    """The camera of each file that has any of the tracks, by its index in `tracks.sources`."""
    files = np.unique(tracks.source).tolist()
    return {i: _file_camera(tracks[tracks.source == i], settings, budget, notes) for i in files}


def _file_camera(
    tracks: Tracks, settings: CameraSettings, budget: int, notes: list[str]
) -> "CameraFit":
    from sptlab.stats.camera import fit_camera  # Numba, which `inspect` does without
    from sptlab.stats.fbm_likelihood import Steps

    steps, source = Steps.of(tracks), tracks.sources[tracks.source[0]]
    exposure, noise = settings.known_camera(source)
    if noise and len(steps.values) and 2 * noise**2 > 3 * (steps.values**2).mean():
        raise SptlabError(
            f"localization_error={noise:g} would alone give larger steps than {source.name} has. "
            "It is in µm, or in the file's unit if there is no calibration."
        )
    fit = fit_camera(tracks, exposure, noise, budget)
    if noise is None and not fit.steps:
        notes.append(
            f"{source.name}: its tracks cannot tell the localisation error, which is taken as zero "
            "and would pass for motion. Give localization_error=."
        )
    if fit.growth.slope:
        notes.append(
            f"{source.name}: some tracks are noisier than others, and the localisation error shown "
            "is that of the median track. H allows for this; a single track's alpha does not."
        )
    return fit


def camera_estimates(fit: "CameraFit", source: Source, unit: str) -> list[Estimate]:
    dt, time_unit = source.dt or 1, "s" if source.dt else "frame"

    def estimate(name: str, meaning: str, best: float, grid: Any, unit: str) -> Estimate:
        if grid.min() == grid.max():
            return Estimate(name, f"{meaning}, not estimated", best, None, unit)
        ends = fit.interval(grid, best)
        return Estimate(name, f"{meaning}, estimated from the tracks", best, ends, unit)

    return [
        estimate(
            "exposure",
            "open shutter",
            fit.best.exposure_share * dt,
            fit.exposure_share * dt,
            time_unit,
        ),
        estimate("localization_error", "noise per axis", fit.best.noise, fit.noise, unit),
    ]


def file_row(source: Source, estimates: list[Estimate]) -> dict[str, Any]:
    """A row of `files.csv`."""
    row: dict[str, Any] = {"file": source.name}
    for estimate in estimates:
        row |= estimate.columns()
    return row
