"""The camera of each file in an analysis: as the user gives it, or else estimated."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import NonNegativeFloat, PrivateAttr

from sptlab.analysis.result import Estimate
from sptlab.analysis.survey import CommonSettings
from sptlab.errors import SptlabError
from sptlab.stats.acquisition import same_frame_rate
from sptlab.stats.ragged import single_steps
from sptlab.tracks import Source, Tracks

if TYPE_CHECKING:
    from sptlab.stats.camera import CameraFit


class CameraSettings(CommonSettings):
    """The options of an analysis that allows for motion blur and localisation error."""

    exposure: NonNegativeFloat | None = None
    """Seconds for which the shutter is open in each frame. Estimated if not given."""

    localization_error: NonNegativeFloat | None = None
    """Standard deviation of a position on each axis, in µm. Estimated if not given."""

    # By file: the number of points that its camera was fitted to in this analysis, and the fit
    _fitted: dict[int, tuple[int, "CameraFit"]] = PrivateAttr(default_factory=dict)
    _of_all_movies: dict[int, tuple[int, "CameraFit"]] = PrivateAttr(default_factory=dict)

    def for_one_movie(self) -> Self:
        """These settings, with the cameras that were fitted to all the movies together."""
        copy = self.model_copy()
        copy._fitted, copy._of_all_movies = {}, self._fitted
        return copy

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
    """The camera of each file that has any of the tracks, by its index in `tracks.sources`.

    Files of one frame rate share an exposure. `budget` is the number of steps that a lone file's
    camera is estimated from; with several files, each needs fewer. Remarks go to `notes`.
    """
    from sptlab.stats.camera_posterior import fit_shared_exposure  # `inspect` does without Numba

    fits = {}
    for group in _sharing_a_camera(tracks):
        files = [tracks[tracks.source == i] for i in group]
        exposure_share, noise = settings.known_camera(tracks.sources[group[0]])
        if len(group) == 1 and group[0] in settings._of_all_movies:
            points, known = settings._of_all_movies[group[0]]
            if points == len(files[0].frames):
                fits[group[0]] = known
                continue
            exposure_share = known.best.exposure_share  # a part of a file has its own error
        for file in files if noise else ():
            _require_possible(noise, file)
        each = int(budget / np.sqrt(len(files)))
        shared = fit_shared_exposure(files, exposure_share, noise, each)
        for index, file, fit in zip(group, files, shared, strict=True):
            fits[index], settings._fitted[index] = fit, (len(file.frames), fit)
        notes += [
            f"{tracks.sources[i].name}: its tracks cannot tell the localisation error, which is "
            "taken as zero and would pass for motion. Give localization_error=."
            for i in group
            if noise is None and not fits[i].steps
        ]
    return fits


def _sharing_a_camera(tracks: Tracks) -> list[list[int]]:
    """The indices of the files, in groups of one frame rate. MD runs are kept apart."""
    groups: list[list[int]] = []
    for index in np.unique(tracks.source).tolist():
        source = tracks.sources[index]
        for group in groups:
            first = tracks.sources[group[0]]
            alike = (first.box is None) == (source.box is None)
            if alike and same_frame_rate([first.dt or 1, source.dt or 1]):
                group.append(index)
                break
        else:
            groups.append([index])
    return groups


def _require_possible(noise: Any, file: Tracks) -> None:
    steps = single_steps(file)[1]
    if len(steps) and 2 * noise**2 > 3 * np.mean(steps**2):
        raise SptlabError(
            f"localization_error={noise:g} would alone give larger steps than "
            f"{file.sources[file.source[0]].name} has. It is in µm, or in the file's unit if "
            "there is no calibration."
        )


def camera_estimates(fit: "CameraFit", source: Source, unit: str) -> list[Estimate]:
    """The camera as rows of a report. They are nuisance parameters, and marked as such."""
    dt, time_unit = source.dt or 1, "s" if source.dt else "frame"

    def row(name: str, meaning: str, best: float, grid: np.ndarray, unit: str) -> Estimate:
        if not np.ptp(grid):
            return Estimate(name, f"{meaning}; not estimated", best, None, unit, nuisance=True)
        meaning += "; fitted to allow for it, and no measurement"
        return Estimate(name, meaning, best, fit.interval(grid, best), unit, nuisance=True)

    best = fit.best
    seconds = best.exposure_share * dt, fit.exposure_share * dt
    rows = [
        row("exposure", "Motion blur, as an open shutter", *seconds, time_unit),
        row("localization_error", "Median error per axis", best.noise, fit.noise, unit),
    ]
    if best.noise_spread and best.noise:
        meaning = "Standard deviation of ln(error) between tracks"
        rows.append(row("error_spread", meaning, best.noise_spread, fit.noise_spread, ""))
    if best.carry_over:
        meaning = "Weight that the video gives to earlier frames"
        rows.append(row("carry_over", meaning, best.carry_over, fit.carry_over, ""))
    return rows


def file_row(source: Source, estimates: list[Estimate]) -> dict[str, Any]:
    """A row of `files.csv`."""
    row: dict[str, Any] = {"file": source.name}
    for estimate in estimates:
        row |= estimate.columns()
    return row
