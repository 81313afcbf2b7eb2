"""Whole tracks by the likelihood and windows by the network, file by file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sptlab.analysis.camera import camera_estimates, file_row, fit_cameras
from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.short_lag_check import fading_note
from sptlab.analysis.survey import Survey
from sptlab.methods.hurst import plots
from sptlab.methods.hurst.distribution import MOMENTS, Density, moments
from sptlab.methods.hurst.posterior import hurst_posterior
from sptlab.methods.hurst.settings import Settings
from sptlab.methods.hurst.windows import WindowReader
from sptlab.parallel import progress
from sptlab.stats.camera import CameraFit, with_scatter
from sptlab.stats.diffusion import USUAL_LAGS, Diffusion
from sptlab.stats.fbm_likelihood import Steps
from sptlab.stats.rolling import window_starts
from sptlab.tracks import Source, Tracks

CAMERA_STEPS = 100_000  # the camera then adds under 0.01 to the error of H
BLOCK = 200_000  # windows at a time
INTERVAL = ("hurst", "hurst_q05", "hurst_q95")
MATCHED = {"hurst": "hurst_from_moments", "anisotropy": "hurst_from_anisotropy"}
ENOUGH_WINDOWS = 10  # separate windows that four moments take


def run(survey: Survey, settings: Settings) -> Findings:
    tracks = survey.tracks
    reader = WindowReader(settings, tracks.dims)
    per_track = blank(len(tracks), *INTERVAL, *MATCHED.values())
    per_point = blank(len(tracks.frames), *INTERVAL, "hurst_tandem", "anisotropy")
    steps = Steps.of(tracks)
    survey.skip(steps.straight, "no random motion: all steps are equal")

    fits = fit_cameras(tracks[survey.usable], settings, survey.notes, CAMERA_STEPS)
    files, matches, camera = [], [], []
    for rows, points, part in survey.by_file(survey.usable):
        source = part.sources[part.source[0]]
        fit, whole, roughness = _whole_tracks(
            steps.select(rows), source, fits[tracks.source[rows[0]]], reader, survey.notes
        )
        # Noise explains all the roughness, and the track says next to nothing about H.
        still = 6 * fit.track_noise(fit.best, roughness) ** 2 > 0.8 * roughness
        still &= whole["hurst_q95"] - whole["hurst_q05"] > 0.8
        survey.skip(rows[still], "no motion beyond the localisation error")
        fill(per_track, rows[~still], {name: values[~still] for name, values in whole.items()})
        survey.notes += fading_note(Diffusion(part, USUAL_LAGS, fit))
        camera = camera_estimates(fit, source, part.unit)
        files.append(file_row(source, [_median(whole["hurst"][~still]), *camera]))

        starts = _moving_windows(part, ~still, settings.window)
        centres, owner = points[starts + (settings.window + 1) // 2], part.owner[starts]
        cameras = [
            (c.exposure_share, fit.track_noise(c, roughness)) for c in fit.cameras(settings.window)
        ]
        for first in progress(range(0, len(starts), BLOCK), "windows"):
            block = slice(first, first + BLOCK)
            fill(per_point, centres[block], reader.read(part, starts[block], cameras))

        enough = ENOUGH_WINDOWS * settings.window
        if len(starts) < enough:
            continue
        long = np.bincount(owner, minlength=len(part)) >= enough
        for name, curves in reader.curves(fit.best, np.median(roughness[owner])).items():
            values = per_point[name][centres]
            each = moments(values, owner, len(part))
            per_track[MATCHED[name]][rows[long]] = curves.match(each[long])
            pooled = moments(values, 0 * owner, 1)
            files[-1][MATCHED[name]] = curves.match(pooled)[0]
            own = {"moment": MOMENTS, "value": pooled[0], "hurst": curves.match_each(pooled[0])}
            matches.append(pd.DataFrame({"file": source.name, "quantity": name} | own))

    if survey.usable.any() and np.isnan(per_point["hurst"]).all():
        survey.notes.append(f"No track has {settings.window} steps in a row. Lower window=.")
    densities = dict(_densities(per_point, settings.window))
    estimates = [_median(per_track["hurst"][survey.usable]), *(camera if len(files) == 1 else [])]
    cells, side = _map(survey.tracks, per_point, settings.grid)
    tables = {"files": pd.DataFrame(files or {"file": []}), "map": cells}
    tables["moments"] = pd.concat(matches or [pd.DataFrame({"file": []})], ignore_index=True)
    summary: dict[str, Any] = {f"{name}_modes": d.modes for name, d in densities.items()}
    for quantity, name in MATCHED.items():
        if len(files) == 1 and name in files[0]:
            meaning = f"H of the one fBm whose windows match in four moments of {quantity}"
            estimates.append(Estimate(name, meaning, files[0][name]))
    return Findings(
        title="Hurst exponent",
        estimates=estimates,
        per_track=per_track,
        per_point=per_point,
        summary=summary | {"grid": side},
        tables=tables,
        shown={"files": "Files", "moments": "H from each moment of the windows' distributions"},
        plots=plots.describe(survey.tracks, per_track, per_point, densities, cells, side),
    )


def _whole_tracks(
    steps: Steps, source: Source, fit: CameraFit, reader: WindowReader, notes: list[str]
) -> tuple[CameraFit, dict[str, np.ndarray], np.ndarray]:
    """One file's camera, and each track's H and roughness."""
    reader.check(fit, np.median(steps.second_difference_var), source.name)
    fit = with_scatter(fit, steps)
    if np.ptp(fit.exposure_share) and 0.2 < fit.best.exposure_share < 1 and len(steps) > 1:
        notes.append(
            f"{source.name}: give exposure= if you know it. A longer one, with errors that differ "
            "between tracks, would look the same and leave single tracks' intervals too narrow."
        )
    result = blank(len(steps), *INTERVAL)
    for rows, cameras in fit.groups(steps.counts):
        each = [(camera.exposure_share, np.full(len(rows), camera.noise)) for camera in cameras]
        fill(result, rows, hurst_posterior(steps.select(rows), each, fit.growth))
    return fit, result, steps.second_difference_var


def _moving_windows(tracks: Tracks, keep: np.ndarray, steps: int) -> np.ndarray:
    """The first points of the gap-free windows in which the position changes."""
    starts = window_starts(tracks, steps + 1)
    moves = np.append(0, np.cumsum(np.diff(tracks.positions, axis=0).any(axis=1)))
    return starts[keep[tracks.owner[starts]] & (moves[starts + steps] > moves[starts])]


def _median(hurst: np.ndarray) -> Estimate:
    median = np.median(hurst) if len(hurst) else np.nan
    return Estimate("hurst", f"median of {len(hurst)} tracks; 0.5 is plain diffusion", median)


def _densities(per_point: dict[str, np.ndarray], window: int) -> Iterator[tuple[str, Density]]:
    for name in MATCHED:
        values = per_point[name][np.isfinite(per_point[name])]
        if len(values):
            yield name, Density.of(values, len(values) / window)


def _map(
    tracks: Tracks, per_point: dict[str, np.ndarray], side: float | None
) -> tuple[pd.DataFrame, float]:
    """Means over the windows that are centred in each square cell, seen along z."""
    known = np.isfinite(per_point["hurst"])
    places = tracks.positions[known, :2]
    if side is None:
        extent = np.ptp(places, axis=0).max() if len(places) else 0
        side = float(f"{extent / 60:.2g}") or 1.0
    cell = dict(zip("xy", np.floor(places / side).T, strict=False))
    values = {name: per_point[name][known] for name in MATCHED}
    frame = pd.DataFrame({"file": tracks.source[tracks.owner[known]]} | cell | values)
    groups = frame.groupby(["file", *cell])
    table = groups.mean().assign(windows=groups.size()).reset_index()
    table[list(cell)] = (table[list(cell)] + 0.5) * side
    table["file"] = pd.Categorical.from_codes(table["file"], [s.name for s in tracks.sources])
    return table, side
