"""The camera of each file: as given, or else estimated from the file's tracks."""

from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeFloat

from sptlab.analyses.result import Estimate
from sptlab.analyses.survey import CommonSettings
from sptlab.errors import SptlabError
from sptlab.tracks import Source

if TYPE_CHECKING:
    from sptlab.classical.camera_fit import CameraFit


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


def camera_estimates(fit: "CameraFit", source: Source, unit: str) -> list[Estimate]:
    dt, time_unit = source.dt or 1, "s" if source.dt else "frame"

    def estimate(name: str, meaning: str, best: float, grid: Any, unit: str) -> Estimate:
        if grid.min() == grid.max():
            return Estimate(name, f"{meaning}, not estimated", best, None, unit)
        ends = fit.interval(grid, best)
        return Estimate(name, f"{meaning}, estimated from the tracks", best, ends, unit)

    return [
        estimate("exposure", "open shutter", fit.best.exposure * dt, fit.exposure * dt, time_unit),
        estimate("localization_error", "noise per axis", fit.best.noise, fit.noise, unit),
    ]


def file_row(source: Source, estimates: list[Estimate]) -> dict[str, Any]:
    """A row of `files.csv`."""
    row: dict[str, Any] = {"file": source.name}
    for estimate in estimates:
        row |= estimate.columns()
    return row
