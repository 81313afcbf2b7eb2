"""The MSD of each file, then of all of them."""

import numpy as np
import pandas as pd
from scipy.constants import micro

from sptlab.analysis.camera import camera_estimates, file_row, fit_cameras
from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.short_lag_check import fading_note
from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.methods.msd import curves, plots
from sptlab.methods.msd.confinement import common_half_width, half_widths
from sptlab.methods.msd.rheology import viscosity
from sptlab.methods.msd.settings import Settings
from sptlab.stats.camera import CameraFit
from sptlab.stats.diffusion import COLUMNS, Diffusion, clip_alpha
from sptlab.stats.msd import Msd
from sptlab.stats.pooling import Pooled, combine, disagree
from sptlab.stats.shape import principal_axes
from sptlab.tracks import MICRON, Tracks

NORMAL = (0.85, 1.15)  # exponents for which one D describes the motion


def run(survey: Survey, settings: Settings) -> Findings:
    tracks, names = survey.tracks, curves.AXIS_NAMES[survey.tracks.dims]
    if settings.radius and (tracks.unit, tracks.time_unit) != (MICRON, "s"):
        raise SptlabError(
            "Microrheology needs µm and seconds. Give pixel_size= (or unit=) and dt=."
        )
    if not (tracks.lengths[survey.sound] > 1).any():
        cause = next(iter(tracks.faults.values()), "each has one point")
        raise SptlabError(f"No track has a displacement to measure: {cause}.")
    per_track = blank(len(tracks), *COLUMNS, "xi", "L", *(f"L_{name}" for name in names))
    xi_time = settings.min_lag * tracks.dt.max()

    cameras = fit_cameras(tracks[survey.sound], settings, survey.notes)
    files, alphas, diffusions, sums, track_tables = [], [], [], [], []
    for rows, _, part in survey.by_file(survey.sound & (tracks.lengths > 1)):
        source = part.sources[part.source[0]]
        fit = cameras[tracks.source[rows[0]]]
        fits = Diffusion(part, settings.fit_lags, fit)
        columns, alpha, diffusion = fits.per_track(), fits.alpha, fits.coefficient
        survey.notes += fading_note(fits)
        axes, variances = principal_axes(part)
        widths = half_widths(part, axes, variances, fit)
        columns |= {f"L_{name}": widths[:, i] for i, name in enumerate(names)}
        columns |= {"L": np.sqrt(np.mean(widths**2, axis=1)), "xi": _msd_at(part, xi_time, alpha)}
        fill(per_track, rows, columns)

        msd = Msd.of(part, axes=axes)
        track_tables.append(curves.per_track(part, msd))
        sums.append(curves.file_sums(part, msd, fit.best, alpha.value))
        own = [
            _confinement(part, columns["L"], fit),
            *camera_estimates(fit, source, part.unit),
        ]
        files.append(file_row(source, [*_fitted(part, alpha, diffusion, settings), *own]))
        alphas.append(alpha)
        diffusions.append(diffusion)

    counted = np.isfinite(per_track["D"]).sum()
    survey.skip(np.isnan(per_track["alpha"]), "fewer than three of the fitted lags have pairs")
    for values in per_track.values():
        values[~survey.usable] = np.nan
    if np.nansum(per_track["xi"]):
        per_track["xi"] /= np.nanmean(per_track["xi"])

    alpha, diffusion = combine(alphas), combine(diffusions)
    estimates = _fitted(tracks, alpha, diffusion, settings) + _spread(
        tracks, per_track["xi"], xi_time
    )
    tables = {
        "msd": curves.pooled(sums, one_rate=len(np.unique(tracks.dt)) == 1),
        "track_msd": pd.concat(track_tables, ignore_index=True),
        "files": pd.DataFrame(files),
    }
    if disagree(diffusions):
        each = tables["files"]["D"]
        survey.notes.append(
            f"D differs between the files, from {each.min():.3g} to {each.max():.3g}. They are "
            "pooled all the same, and the interval holds their spread. files.csv has each."
        )
    linear = alpha.interval[1] > NORMAL[0] and alpha.interval[0] < NORMAL[1]
    if not linear:
        verdict = "is not linear" if alpha.weight else "cannot be shown to be linear"
        survey.notes.append(
            f"The MSD {verdict} over the fitted lags, so D is only the slope there, and gives no "
            "viscosity. min_lag= and max_lag= move the fit."
        )
    if settings.radius and settings.temperature:
        bead = settings.radius, settings.temperature
        value, high, low = (
            viscosity(d, *bead) if linear and diffusion.interval[0] > 0 else np.nan
            for d in (diffusion.value, *diffusion.interval)
        )
        estimates.append(
            Estimate("viscosity", "from D, if the MSD is linear", value, (low, high), "Pa s")
        )
        tables["rheology"] = curves.response(tables["msd"], tracks.dims, *bead)
        if tables["rheology"].empty:
            survey.notes.append("Too few lags are well sampled and above the noise to give moduli.")
    if not survey.usable.all():
        survey.notes.append(
            f"The pooled D includes the short tracks that reach min_lag: {counted} tracks in all."
        )
    return Findings(
        title="Mean squared displacement",
        estimates=estimates + [e for e in own if len(files) == 1 and np.isfinite(e.value)],
        per_track=per_track,
        tables=tables,
        shown={"files": "Files"},
        plots=plots.describe(tracks, per_track, tables),
    )


def _msd_at(tracks: Tracks, time: float, alpha: Pooled) -> np.ndarray:
    """Each track's MSD at `time`, carried there from the nearest lag along the file's power law."""
    lag = round(time / tracks.dt[0])
    msd = Msd.at(tracks, np.arange(len(tracks)), np.full(len(tracks), lag)).by_axis.sum(axis=1)
    return msd * (time / tracks.dt[0] / lag) ** np.nan_to_num(alpha.value, nan=1)


def _fitted(tracks: Tracks, alpha: Pooled, diffusion: Pooled, settings: Settings) -> list[Estimate]:
    unit, lags = f"{tracks.unit}²/{tracks.time_unit}", f"{settings.min_lag} to {settings.max_lag}"
    estimates = [
        Estimate(
            "alpha",
            "MSD ∝ time^alpha; 1 is plain diffusion",
            alpha.value,
            tuple(clip_alpha(alpha.interval)),
        ),
        Estimate("D", f"slope at lags {lags}", diffusion.value, diffusion.interval, unit),
    ]
    if tracks.sources[0].box and unit == f"{MICRON}²/s":
        low, high = (end * micro**2 for end in diffusion.interval)
        estimates.append(
            Estimate("D_si", "the same", diffusion.value * micro**2, (low, high), "m²/s")
        )
    return estimates


def _spread(tracks: Tracks, xi: np.ndarray, time: float) -> list[Estimate]:
    if np.isfinite(xi).sum() < 2:
        return []
    meaning = f"of a track's MSD over the mean, at {time:g} {tracks.time_unit}"
    return [Estimate("xi_variance", meaning, np.nanvar(xi, ddof=1))]


def _confinement(tracks: Tracks, own: np.ndarray, camera: CameraFit) -> Estimate:
    """The median of the tracks' own, if most have one; else that of their mean MSD."""
    most = 2 * np.isfinite(own).sum() > len(own)
    value = np.nanmedian(own) if most else common_half_width(tracks, camera)
    return Estimate("L", "half-width of the confinement", value, None, tracks.unit)
