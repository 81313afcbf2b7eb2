"""The Hurst analysis: H of whole tracks and of sliding windows, file by file.

1. The shared screen has removed stray points and drift, and has set immobile particles aside.
2. Each file's camera is fitted, as blur and localisation error would pass for anomalous motion.
3. Whole tracks get H from the likelihood of fractional Brownian motion (`posterior.py`).
4. The fit is checked against simulations of itself. A misfit widens the median's interval, and a
   large one leaves the median empty.
5. Sliding windows get H from a network (`windows.py`), and are summed up in `distribution.py`.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sptlab.analysis.camera import camera_estimates, file_row, fit_cameras
from sptlab.analysis.check import ModelCheck, check_fbm
from sptlab.analysis.maps import cell_means
from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.survey import Survey
from sptlab.methods.hurst import plots
from sptlab.methods.hurst.distribution import MOMENTS, Density, moments
from sptlab.methods.hurst.posterior import (
    INTERVAL,
    POPULATION,
    WholeTracks,
    estimate_whole_tracks,
    median_hurst,
)
from sptlab.methods.hurst.settings import Settings
from sptlab.methods.hurst.windows import WindowEstimator
from sptlab.stats.camera import CameraFit
from sptlab.stats.step_likelihood import Steps
from sptlab.tracks import Source, Tracks

CAMERA_STEPS = 100_000  # the camera then adds under 0.01 to the error of H
# For each quantity of a window, the column of the H that its moments point to
FROM_MOMENTS = {"hurst": "hurst_from_moments", "anisotropy": "hurst_from_anisotropy"}
ENOUGH_WINDOWS = 10  # the fewest windows without overlap from which to take four moments


@dataclass(frozen=True)
class _File:
    """What was found in one file."""

    source: Source
    camera: CameraFit
    whole: WholeTracks
    check: ModelCheck
    readings: dict[str, np.ndarray]  # of the windows that were not interpolated
    from_moments: list[Estimate]
    moments: list[pd.DataFrame]


def run(survey: Survey, settings: Settings) -> Findings:
    """Estimate H for the usable tracks of a survey."""
    estimator = WindowEstimator(settings, survey.tracks)
    findings, files = _analyse(survey, settings, estimator)

    def estimates_of(rows: np.ndarray) -> list[Estimate]:
        """Whole files have been analysed already. A part of one has its own localisation error."""
        sources = np.unique(survey.tracks.source[rows])
        if rows[survey.sound & np.isin(survey.tracks.source, sources)].all():
            return _estimates([files[i] for i in sources if i in files], survey.tracks.unit)
        # Take at most POPULATION tracks, which is as many as the median uses.
        some = rows & (np.cumsum(rows) % (np.sum(rows & survey.usable) // POPULATION + 1) == 0)
        return _analyse(survey.subset(some), settings.for_one_movie(), estimator)[0].estimates

    summary = findings.summary | {"stride": estimator.stride}
    return replace(findings, summary=summary, estimates_of=estimates_of)


def _analyse(
    survey: Survey, settings: Settings, estimator: WindowEstimator
) -> tuple[Findings, dict[int, _File]]:
    """The findings, and those of each file by its index."""
    tracks, unbroken = survey.tracks, survey.without_jumps()  # a wrong link is no step of fBm
    all_steps = Steps.of(unbroken)
    survey.skip(all_steps.straight, "no random motion: all steps are equal")
    for_camera = unbroken[survey.usable | (survey.immobile & survey.sound)]
    cameras = fit_cameras(for_camera, settings, survey.notes, CAMERA_STEPS)

    per_track = blank(len(tracks), *INTERVAL, *FROM_MOMENTS.values())
    per_point = blank(len(tracks.frames), *INTERVAL, "hurst_tandem", "anisotropy")
    files = {}
    for rows, points, part in survey.by_file(survey.usable):
        source, camera = part.sources[part.source[0]], cameras[part.source[0]]
        steps = all_steps.select(rows)
        estimator.require_camera(camera, steps, source.name)

        whole = estimate_whole_tracks(steps, camera)
        fill(per_track, rows, dict(zip(INTERVAL, whole.estimates, strict=True)))
        check = check_fbm(unbroken[rows], camera, settings.seed, with_jumps=part)
        survey.notes += check.notes(source.name)

        starts = estimator.starts(part)
        windows, read = estimator.estimate(part, steps, starts, camera)
        fill(per_point, points[starts + (settings.window + 1) // 2], windows)
        readings = {name: windows[name][read] for name in FROM_MOMENTS if name in windows}
        columns, estimates, by_moment = _match_moments(
            estimator, readings, part, starts, read, camera, steps
        )
        fill(per_track, rows, columns)
        files[part.source[0]] = _File(source, camera, whole, check, readings, estimates, by_moment)

    if files and np.isnan(per_point["hurst"]).all():
        survey.notes.append(f"No track has {settings.window} steps in a row. Lower window=.")
    findings = _findings(tracks, list(files.values()), per_track, per_point, settings)
    if not files and len(cameras) == 1:  # nothing moves, which shows the localisation error
        [(index, camera)] = cameras.items()
        findings.estimates.extend(camera_estimates(camera, tracks.sources[index], tracks.unit))
    return findings, files


def _match_moments(
    estimator: WindowEstimator,
    readings: dict[str, np.ndarray],
    tracks: Tracks,
    starts: np.ndarray,
    read: np.ndarray,
    camera: CameraFit,
    steps: Steps,
) -> tuple[dict[str, np.ndarray], list[Estimate], list[pd.DataFrame]]:
    """H of the fBm whose windows have the same moments: by track, for the file, and by moment."""
    enough, owner = ENOUGH_WINDOWS * estimator.steps, tracks.owner[starts]
    columns = blank(len(tracks), *FROM_MOMENTS.values())
    if len(starts) < enough:
        return columns, [], []
    estimates, tables = [], []
    long = np.bincount(owner, minlength=len(tracks)) >= enough
    file = tracks.sources[tracks.source[0]].name
    for name, curves in estimator.moment_curves(camera.best, steps).items():
        each, pooled = (
            moments(readings[name], owner[read], len(tracks)),
            moments(readings[name], 0 * read, 1),
        )
        columns[FROM_MOMENTS[name]][long] = curves.match(each[long])
        meaning = f"H of the one fBm whose windows match in four moments of {name}"
        estimates.append(Estimate(FROM_MOMENTS[name], meaning, curves.match(pooled)[0]))
        by_moment = {"moment": MOMENTS, "value": pooled[0], "hurst": curves.match_each(pooled[0])}
        tables.append(pd.DataFrame({"file": file, "quantity": name} | by_moment))
    return columns, estimates, tables


def _median(files: list[_File]) -> Estimate:
    """The median H, with an interval that holds any misfit. Empty if fBm fails for most tracks."""
    counts = np.array([file.whole.estimates.shape[1] for file in files], int)
    failing = counts @ [not file.check.fits for file in files]
    if not files or 2 * failing > counts.sum():
        reason = "fractional Brownian motion does not fit" if files else "no track could be used"
        return Estimate("hurst", reason, np.nan, (np.nan, np.nan))
    value, low, high = median_hurst([file.whole for file in files])
    widened = [file.check.widen((2 * low, 2 * high)) for file in files]
    low, high = np.clip(np.average(widened, axis=0, weights=counts) / 2, 0, 1)
    meaning = f"median of {counts.sum()} tracks; 0.5 is plain diffusion"
    return Estimate("hurst", meaning, value, (low, high))


def _estimates(files: list[_File], unit: str) -> list[Estimate]:
    """The median, and for a lone file its camera. Where fBm does not fit, no H is reported."""
    if len(files) != 1:
        return [_median(files)]
    [file] = files
    from_moments = file.from_moments if file.check.fits else []
    return [_median(files), *from_moments, *camera_estimates(file.camera, file.source, unit)]


def _findings(
    tracks: Tracks,
    files: list[_File],
    per_track: dict[str, np.ndarray],
    per_point: dict[str, np.ndarray],
    settings: Settings,
) -> Findings:
    """Gather the estimates, tables and figures."""
    estimates = _estimates(files, tracks.unit)
    rows = [
        file_row(file.source, _estimates([file], tracks.unit)) | file.check.columns()
        for file in files
    ]
    empty = pd.DataFrame({"file": []})
    by_moment = [table for file in files for table in file.moments]
    cells, side = cell_means(
        tracks, {name: per_point[name] for name in FROM_MOMENTS}, settings.grid
    )

    densities = {}
    for name in FROM_MOMENTS:
        if windows := np.isfinite(per_point[name]).sum():
            samples = np.concatenate([file.readings[name] for file in files if file.readings])
            densities[name] = Density.of(samples[np.isfinite(samples)], windows / settings.window)
    figures = plots.describe(
        tracks, estimates[0].value, per_track, per_point, densities, cells, side
    )
    if files:
        largest = max(files, key=lambda file: file.whole.estimates.size)
        figures |= largest.check.plots(largest.source.name)
    return Findings(
        title="Hurst exponent",
        estimates=estimates,
        per_track=per_track,
        per_point=per_point,
        summary={f"{name}_modes": d.modes for name, d in densities.items()} | {"grid": side},
        tables={
            "files": pd.DataFrame(rows) if rows else empty,
            "map": cells.rename(columns={"points": "windows"}),
            "moments": pd.concat(by_moment or [empty], ignore_index=True),
        },
        shown={"files": "Files", "moments": "H from each moment of the windows' distributions"},
        plots=figures,
    )
