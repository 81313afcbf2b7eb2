"""Change points, then the start of the fit, then D."""

from functools import partial

import numpy as np

from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.survey import Survey, motionless
from sptlab.errors import SptlabError
from sptlab.methods.changepoint import diffusion, plots
from sptlab.methods.changepoint.linear_regime import MULTIPLES, Regime
from sptlab.methods.changepoint.settings import FEWEST_STEPS, Settings
from sptlab.methods.changepoint.transitions import Transitions
from sptlab.stats.msd import spans
from sptlab.stats.pooling import Pooled
from sptlab.stats.ragged import tails
from sptlab.tracks import MICRON, Tracks

COLUMNS = ("change_frame", "change_frame_q05", "change_frame_q95", "change_time", "D")
LEAST_LEFT = 0.1, 100  # the share of the run, and the frames, that must follow the transition


def run(survey: Survey, settings: Settings) -> Findings:
    tracks, notes = survey.tracks, survey.notes
    if not np.allclose(tracks.dt, tracks.dt[0], rtol=1e-6, atol=0):
        raise SptlabError("The files have different frame intervals. Analyse each on its own.")
    moving = survey.sound & ~motionless(tracks)
    if not moving.any():
        cause = next(iter(tracks.faults.values()), "none of them moves")
        raise SptlabError(f"No track has a displacement to measure: {cause}.")
    dt, correction = tracks.dt[0], diffusion.yeh_hummer(tracks, settings)
    per_track, per_point = blank(len(tracks), *COLUMNS), blank(len(tracks.frames), "anomalous")

    found = _transitions(survey, settings)
    if found:
        fill(per_track, survey.usable, found.columns())
        per_point["anomalous"][np.repeat(survey.usable, tracks.lengths)] = found.anomalous
    start, own_starts = _starts(survey, settings, found)
    tracks = tracks.select(moving)
    tables = {"ensemble_msd": diffusion.ensemble_msd(tracks)}
    time_averaged, ensemble, lag = Pooled(), Pooled(), None
    if np.isfinite(start):
        normal = tails(tracks, own_starts[moving])
        regime = Regime.of(normal, settings.min_lag)
        tables["msd"] = diffusion.time_averaged_msd(normal)
        tables["slopes"] = diffusion.slopes_table(regime, dt)
        notes += _linearity(regime, settings)
        if fit := regime.fit:
            per_track["D"][moving] = np.where(fit.weight > 0, fit.value / dt, np.nan)
            time_averaged, lag = fit.pooled.times(1 / dt), fit.lag
            ensemble = diffusion.ensemble_slope(tracks, max(start, lag)).times(1 / dt)

    since = "time since the start" + (found.doubt if found else "")
    lags = f" at lags {lag} to {lag * MULTIPLES[-1]}" if lag else ""
    estimates = [
        *diffusion.in_units("D", f"slope of the time-averaged MSD{lags}", time_averaged, tracks),
        *diffusion.in_units("D_ensemble", "slope of the MSD since the start", ensemble, tracks),
        *_finite_size(tracks, time_averaged, correction, notes),
        Estimate("fit_start", since, start * dt, None, tracks.time_unit),
        *(found.estimates() if found else []),
    ]
    summary: dict[str, object] = {"min_lag": lag}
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
        plots=plots.describe(tracks, found, tables, start * dt, lag, time_averaged.value),
    )


def _transitions(survey: Survey, settings: Settings) -> Transitions | None:
    if not survey.usable.any():
        survey.notes.append(
            f"No track has the {FEWEST_STEPS} steps that the network needs, so there are no change "
            "points. D rests on all the tracks, and takes their motion as the same all along."
        )
        return None
    from sptlab.methods.changepoint.reading import Reader  # torch, which short runs do without

    tracks = survey.tracks.select(survey.usable)
    reader = Reader(settings.weights)
    anomalous, taps = reader.read(tracks)
    if taps is not None:
        survey.notes.append(
            "Steps stay correlated over a few frames to the end of the run, as in a cage or with "
            "a camera's noise and blur. That is no change in time, and was filtered out before the "
            "network read them."
        )
    found = Transitions.of(tracks, anomalous, partial(reader.anomalous, taps=taps))
    if found.times.events and not found.directed:
        survey.notes.append(
            "The network finds much the same change points when the tracks are played backwards. "
            "They may be chance, or a steady state's fluctuations, so there is no κ or λ."
        )
    return found


def _starts(
    survey: Survey, settings: Settings, found: Transitions | None
) -> tuple[float, np.ndarray]:
    """Frames to drop: for all tracks, NaN if the run is too short; and for each of them."""
    tracks = survey.tracks
    if settings.fit_start is not None or not found:
        start = np.ceil(np.round((settings.fit_start or 0) / tracks.dt[0], 6))
        if start >= spans(tracks).max():
            raise SptlabError(f"fit_start={settings.fit_start:g} lies past the end of every track.")
        return start, np.full(len(tracks), start)
    start, longest = found.times.percentile(settings.percentile), spans(found.tracks).max()
    latest = longest - max(LEAST_LEFT[0] * longest, LEAST_LEFT[1])
    if not start <= latest:
        turned = found.times.by(latest)
        survey.notes.append(
            f"The run is too short: {turned:.0%} of the particles turn normal in time, and the fit "
            f"needs {settings.percentile:g}%. There is no D. Record for longer."
        )
        return np.nan, np.full(len(tracks), np.nan)
    # Particles that turn later than the rest would pull D towards their anomalous slope. But if
    # the changes are a steady state's fluctuations, leaving those out would select the steps.
    own = np.full(len(tracks), start)
    late = np.nan_to_num(found.since_start(found.frames[""]), nan=np.inf)
    own[survey.usable] = np.where(found.directed | np.isinf(late), np.maximum(start, late), start)
    if never := int(np.isinf(late).sum()):
        survey.notes.append(f"{never} of {len(late)} particles never turn, and are no part of D.")
    return start, own


def _linearity(regime: Regime, settings: Settings) -> list[str]:
    if not regime.ladder:
        return ["The run is too short: too few frames follow the start of the fit. There is no D."]
    if not regime.fit:
        return [
            "The MSD is not linear over any lags that the run samples well. The run is too short "
            "for a D, or the motion is not diffusive. slopes.csv has the slope at each lag."
        ]
    if regime.fit.lag > settings.min_lag:
        return [f"The MSD bends at short lags, so min_lag was raised to {regime.fit.lag} frames."]
    return [] if regime.shown else ["There are too few steps to rule out a bend in the MSD."]


def _finite_size(
    tracks: Tracks, measured: Pooled, correction: float | None, notes: list[str]
) -> list[Estimate]:
    if correction is not None:
        corrected = Pooled(measured.value + correction, measured.margin)
        return diffusion.in_units("D_infinite", "with Yeh and Hummer's term", corrected, tracks)
    if (box := diffusion.common_box(tracks)) is not None:
        edges, unit = (1000 * box, "nm") if tracks.unit == MICRON else (box, tracks.unit)
        notes.append(
            f"The periodic box measures {' × '.join(f'{edge:.4g}' for edge in edges)} {unit}, "
            "and a small box lowers D. viscosity= and temperature= add Yeh and Hummer's correction."
        )
    return []
