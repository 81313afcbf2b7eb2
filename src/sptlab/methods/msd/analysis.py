"""`analyze msd`: fit each file, pool the files, and word the results."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.constants import micro

from sptlab.analysis.camera import camera_estimates, file_row, fit_cameras
from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.methods.msd import curves, plots, rheology
from sptlab.methods.msd.fit import FileFit
from sptlab.methods.msd.motility import motility
from sptlab.methods.msd.settings import Settings
from sptlab.report.notes import Remark
from sptlab.report.units import FASTEST_CELLS
from sptlab.stats.acquisition import same_frame_rate
from sptlab.stats.diffusion import COLUMNS
from sptlab.stats.pooling import Pooled, combine, disagree
from sptlab.tracks import MICRON

NORMAL = (0.85, 1.15)  # exponents for which one D describes the motion


def run(survey: Survey, settings: Settings) -> Findings:
    """Estimate D, its exponent, any confinement and, for beads, the fluid's response."""
    tracks = survey.tracks
    if settings.radius and (tracks.unit, tracks.time_unit) != (MICRON, "s"):
        raise SptlabError(
            "Microrheology needs µm and seconds. Give pixel_size= (or unit=) and dt=."
        )
    fits = _fit_files(survey, settings)
    moving = [fit for fit in fits if not fit.nothing_moves] or fits
    xi_time = settings.min_lag * tracks.dt.max()
    per_track = _per_track(survey, fits, xi_time)

    estimates = [e for e in _estimates(moving) if e.name != "L" or np.isfinite(e.value)]
    if np.isfinite(per_track["xi"]).sum() > 1:
        meaning = f"variance of a track's MSD over the mean, at {xi_time:.3g} {tracks.time_unit}"
        spread = np.nanvar(per_track["xi"], ddof=1)
        estimates.append(Estimate("xi_variance", meaning, spread, secondary=True))
    if tracks.sources[0].box is None:  # the speed of a simulated atom is not of interest
        columns, means = motility(survey.with_drift[survey.sound], settings.arrest_speed)
        per_track |= blank(len(tracks), *columns)
        fill(per_track, survey.sound, columns)
        travels = tracks.dt[0] >= FASTEST_CELLS or _exponent(moving).interval[0] > NORMAL[1]
        estimates += [replace(e, secondary=not travels) for e in means]

    # The largest table comes last, so that it is not in memory while the fits run.
    track_tables, sums = zip(*(fit.tables() for fit in moving), strict=True)
    pooled = curves.pooled(list(sums), same_frame_rate(tracks.dt))
    cameras = [camera_estimates(fit.camera, tracks.sources[fit.file], tracks.unit) for fit in fits]
    tables = {
        "msd": pooled.drop(columns="msd_at_most"),
        "track_msd": pd.concat(track_tables, ignore_index=True),
        "files": pd.DataFrame(
            file_row(tracks.sources[fit.file], _estimates([fit]) + camera) | fit.check.columns()
            for fit, camera in zip(fits, cameras, strict=True)
        ),
    }
    if settings.radius and settings.temperature and not any(f.is_lower_bound for f in moving):
        bead = settings.radius, settings.temperature
        tables["rheology"] = rheology.response(pooled, tracks.dims, *bead)
        estimates += _fluid(moving, tables["rheology"], bead, survey.notes)
    survey.notes += _notes(fits, moving)

    largest = max(moving, key=lambda fit: len(fit.points))
    checks = largest.check.plots(tracks.sources[largest.file].name if len(fits) > 1 else "")
    return Findings(
        title="Mean squared displacement",
        estimates=estimates + (cameras[0] if len(fits) == 1 else []),
        per_track=per_track,
        tables=tables,
        shown={"files": "Files"},
        plots=plots.describe(tracks, per_track, tables) | checks,
    )


def _fit_files(survey: Survey, settings: Settings) -> list[FileFit]:
    """A fit for each file. Short tracks count too, as they are the fast ones."""
    tracks = survey.tracks
    stepping = survey.sound & (tracks.lengths > 1)
    if not stepping.any():
        cause = next(iter(survey.skipped[~survey.sound]), "each has one point")
        raise SptlabError(f"No track has a displacement to measure: {cause}.")
    cameras = fit_cameras(survey.without_jumps()[stepping], settings, survey.notes)
    moves = np.bincount(tracks.source, stepping & ~survey.immobile) > 0
    return [
        FileFit(survey, rows, points, part, cameras[part.source[0]], settings)
        for rows, points, part in survey.by_file(
            stepping & ~(survey.immobile & moves[tracks.source])
        )
    ]


def _per_track(survey: Survey, fits: list[FileFit], xi_time: float) -> dict[str, np.ndarray]:
    widths = (f"L_{name}" for name in curves.AXIS_NAMES[survey.tracks.dims])
    columns = blank(len(survey.tracks), *COLUMNS, "xi", "L", *widths)
    for fit in fits:
        if not fit.nothing_moves:
            fill(columns, fit.rows, fit.per_track(xi_time))
    survey.skip(np.isnan(columns["alpha_q05"]), "fewer than three of the fitted lags have pairs")
    skipped = ~survey.usable
    for values in columns.values():
        values[skipped] = np.nan
    if np.nansum(columns["xi"]):
        columns["xi"] /= np.nanmean(columns["xi"])
    return columns


def _estimate(
    name: str, meaning: str, pooled: Pooled, unit: str = "", most: float = np.inf
) -> Estimate:
    """A quantity that cannot be negative. A negative value is only noise, and is left empty."""
    low, high = np.clip(pooled.interval, 0, most)
    return Estimate(name, meaning, pooled.value if pooled.value >= 0 else np.nan, (low, high), unit)


def _exponent(fits: list[FileFit]) -> Pooled:
    """The files' mean exponent, unless most steps are in files that have none."""
    known = sum(len(fit.points) * (1 if fit.alpha.weight else -1) for fit in fits)
    return combine([fit.alpha for fit in fits]) if known > 0 else Pooled()


def _estimates(fits: list[FileFit]) -> list[Estimate]:
    """The headline numbers of one file, or of several together."""
    tracks, settings = fits[0].tracks, fits[0].settings
    unit = f"{tracks.unit}²/{tracks.time_unit}"
    both = [fit.diffusion for fit in fits], [fit.diffusion_without_jumps for fit in fits]
    diffusion, without = (combine(each, any(map(disagree, both))) for each in both)
    meaning = f"slope at lags {settings.min_lag} to {settings.max_lag}"
    if all(fit.is_boxed for fit in fits):
        meaning = "within the confinement"
    bounds = []
    if any(fit.is_lower_bound for fit in fits):
        reason = "D is at least this; a search radius hides faster motion"
        bounds = [Estimate("D_lower_bound", reason, diffusion.value, None, unit)]
        diffusion = without = Pooled()
    estimates = [
        _estimate("alpha", "MSD ∝ time^alpha; 1 is plain diffusion", _exponent(fits), most=2),
        _estimate("D", meaning, diffusion, unit),
        *bounds,
    ]
    if tracks.sources[fits[0].file].box is not None:
        if unit == f"{MICRON}²/s":
            in_si = _estimate("D_si", "the same", diffusion.times(micro**2), "m²/s")
            estimates.append(replace(in_si, secondary=True))
    elif settings.screen:
        share = combine([fit.jump_share for fit in fits])
        of_jumps = [
            _estimate("D_without_jumps", "D if every jump is a wrong link", without, unit),
            _estimate("jump_share", "steps that are wrong links or real hops", share, most=1),
        ]
        estimates += [replace(e, secondary=not share.value > 0) for e in of_jumps]
    widths = [fit.confinement.half_width for fit in fits]
    width = combine(widths) if all(one.weight for one in widths) else Pooled()
    return [*estimates, _estimate("L", "half-width of the confinement", width, tracks.unit)]


def _is_linear(fits: list[FileFit]) -> bool:
    """Whether the MSD grows in proportion to time, by the exponents before they are widened."""
    low, high = combine([fit.particles.alpha for fit in fits]).interval
    return bool(_exponent(fits).weight) and high > NORMAL[0] and low < NORMAL[1]


def _fluid(
    fits: list[FileFit], moduli: pd.DataFrame, bead: tuple[float, float], notes: list[str]
) -> list[Estimate]:
    """The viscosity of a liquid, or a lower bound on the modulus of a solid that noise hides."""
    diffusion = combine([fit.bead_diffusion for fit in fits])
    known = _is_linear(fits) and diffusion.interval[0] > 0
    value, high, low = (
        rheology.viscosity(d, *bead) if known else np.nan
        for d in (diffusion.value, *diffusion.interval)
    )
    estimates = [Estimate("viscosity", "from D, if the MSD is linear", value, (low, high), "Pa s")]
    if moduli.empty:
        notes.append("Too few lags are well sampled to give moduli.")
    elif (hidden := moduli["G_storage"].isna()).any():
        notes.append(
            f"At {hidden.sum()} of {len(moduli)} lags the beads' motion cannot be told from the "
            "localisation error, so rheology.csv has only a lower bound on the modulus there. "
            "Measure the error on stuck beads, and give localization_error=."
        )
        if hidden.mean() > 0.5:
            meaning = "the modulus is at least this; noise may hide a stiffer one"
            bound = moduli["G_lower_bound"][hidden].median()
            estimates.append(Estimate("G_lower_bound", meaning, bound, None, "Pa"))
    return estimates


def _notes(fits: list[FileFit], moving: list[FileFit]) -> list[str]:
    notes = []
    for fit in fits:
        name = fit.tracks.sources[fit.file].name
        if fit.nothing_moves:
            notes.append(
                f"{name}: nothing moves by more than the localisation error, so there is no D, "
                "no exponent, no confinement and no viscosity."
            )
        elif fit.is_boxed:
            notes.append(
                f"{name}: the MSD reaches a plateau. L and D are those of diffusion in a box, "
                "which has no one exponent and gives no viscosity."
            )
        else:
            notes += fit.check.notes(name)
    each = [fit.diffusion for fit in moving]
    if disagree(each) or disagree([fit.diffusion_without_jumps for fit in moving]):
        values = [one.value for one in each]
        notes.append(
            f"D differs between the files, from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}."
            " They are pooled, and the interval holds their spread. files.csv has each."
        )
    sloped = any(not (fit.nothing_moves or fit.is_boxed or fit.is_lower_bound) for fit in moving)
    if sloped and not _is_linear(moving):
        verdict = "is not linear" if _exponent(moving).weight else "cannot be shown to be linear"
        notes.append(
            f"The MSD {verdict} over the fitted lags, so D is only the slope there, and gives no "
            "viscosity. min_lag= and max_lag= move the fit."
        )
    counted = sum(fit.whole.count for fit in moving if not fit.nothing_moves)
    if counted > fits[0].survey.usable.sum():
        notes.append(
            Remark(
                f"The pooled D includes the short tracks that reach min_lag: {counted} tracks in "
                "all."
            )
        )
    return notes
