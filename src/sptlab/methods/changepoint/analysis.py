"""The change-point analysis: label the steps, keep the normal ones, and fit D to those."""

from dataclasses import replace

import numpy as np

from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.survey import Survey, motionless
from sptlab.errors import SptlabError
from sptlab.methods.changepoint import diffusion, plots
from sptlab.methods.changepoint.cage_fit import SlopeFit, fit_slope, typical_span
from sptlab.methods.changepoint.settings import FEWEST_STEPS, Settings
from sptlab.methods.changepoint.transitions import CHANCE_REMARK, Transitions
from sptlab.report.notes import Remark
from sptlab.stats.acquisition import require_one_frame_rate
from sptlab.stats.intervals import interval_names
from sptlab.stats.msd import ensemble_msd, pooled_msd, spans
from sptlab.stats.pooling import Pooled
from sptlab.stats.ragged import elapsed
from sptlab.tracks import Tracks

COLUMNS = (*interval_names("change_frame"), "change_time", *interval_names("anomalous_frame"), "D")
LEAST_LEFT = 0.1, 100  # the share of the run, and the frames, that must follow the transition


def run(survey: Survey, settings: Settings) -> Findings:
    """Find each track's change point, and the self-diffusion coefficient of the normal steps."""
    tracks, notes = survey.tracks, survey.notes
    require_one_frame_rate(tracks)
    moving = survey.sound & ~motionless(tracks)
    if not moving.any():
        cause = next(iter(survey.skipped[~survey.sound]), "none of them moves")
        raise SptlabError(f"No track has a displacement to measure: {cause}.")
    dt, correction = tracks.dt[0], diffusion.finite_size_correction(tracks, settings)
    per_track, per_point = blank(len(tracks), *COLUMNS), blank(len(tracks.frames), "anomalous")

    found = _transitions(survey, settings)
    if found:
        fill(per_track, survey.usable, found.columns())
        per_point["anomalous"][survey.usable[tracks.owner]] = found.anomalous
    start = _fit_start(survey, settings, found)
    normal = _normal_points(survey, start, None if settings.fit_start is not None else found)
    normal &= (moving & ~survey.immobile)[tracks.owner]

    tables, fit, ensemble = {"ensemble_msd": ensemble_msd(tracks[moving])}, None, Pooled()
    if normal.any():
        stretches = tracks.take_points(normal)
        tables["msd"] = pooled_msd(stretches)
        tables["slopes"] = diffusion.slopes_table(stretches, settings.min_lag)
        fit = _fit(
            stretches, survey.wrong_links[normal], settings, typical_span(tracks[moving]), notes
        )
    if fit:
        positive = np.where(fit.per_track > 0, fit.per_track, np.nan)
        per_track["D"][np.unique(tracks.owner[normal])] = positive / dt
        late = normal & (elapsed(tracks) >= fit.straight_from)
        ensemble = diffusion.ensemble_slope(tracks, late)

    since = "time since the start" + CHANCE_REMARK * bool(found and found.may_be_chance)
    estimates = [
        *diffusion.estimates(tracks, fit, ensemble, correction, notes),
        Estimate("fit_start", since, start * dt, None, tracks.time_unit),
        *(found.estimates() if found else []),
    ]
    summary: dict[str, object] = {"min_lag": fit.straight_from if fit else None}
    if (box := diffusion.common_box(tracks)) is not None:
        summary["box"] = box.tolist()
    if found:
        tables["transitions"], summary["percentiles"] = found.density(), found.percentiles()
    return Findings(
        title="Change points and self-diffusion",
        estimates=estimates,
        per_track=per_track,
        per_point=per_point,
        summary=summary,
        tables=tables,
        shown={"slopes": "D from each range of lags"} if "slopes" in tables else {},
        plots=plots.describe(tracks, found, tables, start * dt, fit),
    )


def _transitions(survey: Survey, settings: Settings) -> Transitions | None:
    """The change points of the tracks that are long enough for the network."""
    notes = survey.notes
    if not survey.usable.any():
        notes.append(
            f"No mobile track has the {FEWEST_STEPS} steps that the network needs, so there are no "
            "change points. D takes the motion as the same all along."
        )
        return None
    from sptlab.methods.changepoint.labels import label_points  # short runs need no torch

    tracks = _without_steps(survey.tracks, survey.wrong_links)[survey.usable]
    labels = label_points(tracks, settings.weights)
    found = Transitions.of(tracks, labels)
    if labels.filtered:
        notes.append(
            Remark(
                "Steps stay correlated over a few frames, as in a cage or with a camera's noise "
                "and blur. That is no change in time, and was filtered out before the network "
                "read them."
            )
        )
    changing = np.sum((labels.d_changes > 0) & (found.times.by(0) > 0.5) & np.isnan(found.ends[""]))
    if changing > len(tracks) / 10:
        notes.append(
            f"The step size changes abruptly in {changing} of {len(tracks)} tracks. That is not "
            "anomalous, so D is the mean over time. `sptlab analyze segment` gives each state's D."
        )
    if found.may_be_chance:
        notes.append(
            "The network finds much the same change points when the tracks are played backwards. "
            "They may be chance, or a steady state's fluctuations, so there is no κ or λ."
        )
    return found


def _fit_start(survey: Survey, settings: Settings, found: Transitions | None) -> float:
    """The frames to drop at the start of every track; NaN if the run is too short."""
    tracks = survey.tracks
    if settings.fit_start is not None or not found:
        start = np.ceil(np.round((settings.fit_start or 0) / tracks.dt[0], 6))
        if start >= spans(tracks).max():
            raise SptlabError(f"fit_start={settings.fit_start:g} lies past the end of every track.")
        return start
    start, longest = found.times.percentile(settings.percentile), spans(found.tracks).max()
    latest = longest - max(LEAST_LEFT[0] * longest, LEAST_LEFT[1])
    if not start <= latest:
        survey.notes.append(
            f"The run is too short: {found.times.by(latest):.0%} of the particles turn normal in "
            f"time, and the fit needs {settings.percentile:g}%. There is no D. Record for longer."
        )
        return np.nan
    if never := int(np.isnan(found.begins[""]).sum()):
        survey.notes.append(
            f"{never} of {len(found.tracks)} particles never turn, and are no part of D."
        )
    return start


def _normal_points(survey: Survey, start: float, found: Transitions | None) -> np.ndarray:
    """The points that D rests on: from `start` on, and within each track's normal stretch."""
    tracks = survey.tracks
    first, last = np.full(len(tracks), start), np.full(len(tracks), np.inf)
    if found:
        # Particles that turn later than the rest would pull D towards their anomalous slope. But
        # if the changes are a steady state's fluctuations, leaving those out selects the steps.
        begins = np.nan_to_num(found.since_start(found.begins[""]), nan=np.inf, posinf=np.inf)
        own = found.directed | np.isinf(begins)
        first[survey.usable] = np.where(own, np.maximum(start, begins), start)
        ends = found.since_start(found.ends["_q05"])
        last[survey.usable] = np.where(np.isfinite(found.ends[""]), ends, np.inf)
    time = elapsed(tracks)
    return (time >= first[tracks.owner]) & (time <= last[tracks.owner])


def _fit(
    stretches: Tracks, jumps: np.ndarray, settings: Settings, run: float, notes: list[str]
) -> SlopeFit | None:
    """Fit D. Its interval reaches down to the D without the `jumps`, which may be wrong links."""
    fit = fit_slope(stretches, settings.min_lag, run)
    if fit is None:
        notes.append(
            "The MSD is not linear over any lags that the run samples well. The run is too short "
            "for a D, or the motion is not diffusive. slopes.csv has the slope at each lag."
        )
        return None
    if fit.straight_from > settings.min_lag:
        notes.append(
            Remark(
                f"The MSD bends at short lags, so min_lag was raised to {fit.straight_from} "
                "frames. D is the slope that the fitted curve has from there on."
            )
        )
    if jumps.any() and (
        lower := fit_slope(_without_steps(stretches, jumps), settings.min_lag, run)
    ):
        return replace(fit, interval=(min(fit.interval[0], lower.interval[0]), fit.interval[1]))
    return fit


def _without_steps(tracks: Tracks, ends: np.ndarray) -> Tracks:
    """Set the steps into the points of a mask to zero. Frame numbers stay as they are."""
    if not ends.any():
        return tracks
    steps = np.diff(tracks.positions, axis=0, prepend=0) * ends[:, None]
    return replace(tracks, positions=tracks.positions - steps.cumsum(axis=0))
