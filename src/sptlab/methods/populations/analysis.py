"""`analyze populations`: the states of all tracks together, and then the fractions in each cell."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from sptlab.analysis.conditions import Conditions, cells_of
from sptlab.analysis.result import Estimate, Findings
from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.methods.populations.distributions import jump_histograms, spectrum
from sptlab.methods.populations.fitting import Known
from sptlab.methods.populations.plots import describe
from sptlab.methods.populations.settings import MOST_STATES, Settings
from sptlab.methods.populations.states import (
    FEWEST_STEPS,
    NEAR,
    POINTS_TO_FIT,
    Populations,
    describe_recording,
    is_calibrated,
)
from sptlab.methods.populations.steps import sample
from sptlab.parallel import progress
from sptlab.report.notes import Remark
from sptlab.stats.acquisition import require_one_frame_rate
from sptlab.stats.intervals import interval_names
from sptlab.stats.ragged import single_steps
from sptlab.tracks import MICRON, Tracks

POINTS_IN_CELLS = 1_000_000  # that all cells together are fitted to,
POINTS_IN_A_CELL = 10_000  # though each has at least so many
FEWEST_IN_A_STATE = 10  # steps of a cell, below which the state's D is not its own
RADIUS_GRID = 0.96  # search radii that are found within this ratio count as one


def run(survey: Survey, settings: Settings) -> Findings:
    """Fit the states, and describe every point, track and cell by them."""
    if not survey.usable.any():
        raise SptlabError("No track has two points that differ and passes any filter on length.")
    tracks = survey.measured[survey.usable]
    found, evidence = _fit(tracks, survey, settings)
    limit = found.bound_limit(settings.bound_below, is_calibrated(tracks))
    conditions = Conditions.of(survey.given, settings)
    cells, names = cells_of(survey.given, conditions)
    points_each = max(POINTS_IN_CELLS // len(names), POINTS_IN_A_CELL)

    @cache
    def of_part(rows: bytes) -> list[Estimate]:
        own = survey.measured[np.frombuffer(rows, np.intp)]
        whole = len(own) == len(tracks)
        part = found if whole else found.of_part(sample(own, points_each, settings.seed))
        return _estimates(part, limit, found, tracks) + _mobile(part, limit, found, tracks)

    def estimates_of(rows: np.ndarray) -> list[Estimate]:
        """The estimates of the usable tracks with these indices."""
        if np.sum(survey.measured.lengths[rows] - 1) < FEWEST_STEPS:
            raise SptlabError(f"It has fewer than {FEWEST_STEPS} steps.")
        return of_part(rows.tobytes())

    tables = {
        "states": found.states_table(),
        "transitions": found.transitions_table(),
        "cells": _cells_table(survey, cells, names, conditions.text(), estimates_of),
        "spectrum": spectrum(found),
        "jumps": jump_histograms(found, sample(tracks, POINTS_TO_FIT, settings.seed)),
        "criteria": pd.DataFrame({"states": evidence.keys(), "evidence": evidence.values()}),
    }
    survey.notes += _notes(found, limit, tables["jumps"], settings, tracks)
    shown = {"states": "States, from slow to fast"}
    shown |= (
        {"transitions": f"Switching rates, per {tracks.time_unit}"} if len(found.order) > 1 else {}
    )
    shown |= {"cells": "Each cell"} if len(tables["cells"]) > 1 else {}
    return Findings(
        "Populations of molecules",
        _estimates(found, limit, found, tracks) + _nuisances(found, settings, tracks),
        *_labels(survey, tracks, found.probabilities(tracks)),
        summary={"states": len(found.order), "bound_below": limit},
        tables=tables,
        shown=shown,
        plots=describe(tables, limit, tracks),
        estimates_of=lambda mask: estimates_of(np.flatnonzero(mask & survey.usable)),
    )


def _fit(
    tracks: Tracks, survey: Survey, settings: Settings
) -> tuple[Populations, dict[int, float]]:
    require_one_frame_rate(tracks)
    if settings.depth and tracks.unit != MICRON:
        raise SptlabError("depth= is in µm, so the tracks need pixel_size= or unit= too.")
    radii = _search_radii(tracks, survey.search_radius, settings.search_radius)
    recording = describe_recording(tracks, radii, settings.min_points)
    exposure, error = settings.known_camera(tracks.sources[tracks.source[0]])
    if error and error**2 > np.mean(single_steps(tracks)[1] ** 2):
        raise SptlabError(
            f"localization_error={error:g} would alone give larger steps than the tracks have. It "
            "is in µm, or in the file's unit if there is no calibration."
        )
    known = Known(exposure, None if error is None else (error / recording.scale) ** 2)
    states = settings.states
    counts = range(1, MOST_STATES + 1) if states == "auto" else range(states, states + 1)
    return Populations.find(tracks, recording, counts, settings.depth, known, settings.seed)


def _search_radii(tracks: Tracks, found: dict[int, float], given: float | None) -> np.ndarray:
    """Each file's search radius. A file whose steps fit within the largest one shares it."""
    radii = np.full(len(tracks.sources), given or np.inf)
    if not (given or found):
        return radii
    ends = np.flatnonzero(tracks.run_length > 0)
    lengths = np.linalg.norm(tracks.positions[ends] - tracks.positions[ends - 1], axis=1)
    largest = given or max(found.values())
    beyond = lengths > largest / RADIUS_GRID
    if given:
        if beyond.sum() > 0.01 * len(beyond):
            raise SptlabError(f"{beyond.mean():.0%} of the steps exceed search_radius={given:g}.")
        return radii
    radii[np.bincount(tracks.source[tracks.owner[ends]], beyond, len(radii)) == 0] = largest
    for file, radius in found.items():
        radii[file] = largest * RADIUS_GRID ** int(np.log(radius / largest) / np.log(RADIUS_GRID))
    return radii


def _estimates(part: Populations, limit: float, whole: Populations, like: Tracks) -> list[Estimate]:
    """The headline of all tracks or of a part. Which states are bound is decided by the whole."""
    unit, states = f"{like.unit}²/{like.time_unit}", part.states_table()
    if part is not whole:  # the D of a state that a cell lacks would be the prior's
        absent = part.fractions * part.fit.steps.count < FEWEST_IN_A_STATE
        states.loc[absent, list(interval_names("D"))] = np.nan
    value, low, high = part.bound_fraction(limit, whole)
    meaning = f"molecules in states with D below {limit:.3g} {unit}"
    estimates = [Estimate("bound_fraction", meaning, value, (low, high))]
    for name, meaning, own in (("fraction", "molecules in", ""), ("D", "D of", unit)):
        for k, (value, low, high) in enumerate(states[list(interval_names(name))].to_numpy()):
            estimates.append(
                Estimate(f"{name}_{k}", f"{meaning} state {k}", value, (low, high), own)
            )
    return estimates


def _mobile(part: Populations, limit: float, whole: Populations, like: Tracks) -> list[Estimate]:
    """The mean D of a part's mobile molecules, whichever states they are divided into.

    A D that differs between conditions takes a state in each, and would show only in fractions.
    """
    weights = part.fractions * (whole.diffusion[0] >= limit)
    known = weights.sum() * part.fit.steps.count >= FEWEST_IN_A_STATE
    value = np.average(part.diffusion[0], weights=weights) if known else np.nan
    unit = f"{like.unit}²/{like.time_unit}"
    return [Estimate("D_mobile", "mean D of the molecules that are not bound", value, None, unit)]


def _depths(found: Populations) -> np.ndarray:
    """The depth of focus that the ends of the tracks show, and its interval; inf if none."""
    with np.errstate(divide="ignore"):
        return found.recording.scale / found.interval("thinness").thinness.ravel()[[0, 2, 1]]


def _nuisances(found: Populations, settings: Settings, tracks: Tracks) -> list[Estimate]:
    noise = np.sqrt(found.interval("noise").noise @ found.kind_fractions) * found.recording.scale
    exposure = found.interval("exposure").exposure.ravel() * found.dt
    rows = [
        ("localization_error", "Error per axis", noise, tracks.unit),
        ("exposure", "Motion blur, as an open shutter", exposure, tracks.time_unit),
    ]
    if found.recording.loses_molecules:
        lost, depths = found.interval("bleaching").bleaching.ravel(), _depths(found)
        depths = np.full(3, settings.depth) if settings.depth else depths
        rows += [
            ("bleaching", "Chance per frame to bleach or be missed", lost, ""),
            ("depth", "Depth of focus", np.where(depths < np.inf, depths, np.nan), tracks.unit),
        ]
    return [
        Estimate(name, meaning, best, None if low == high else (low, high), unit, nuisance=True)
        for name, meaning, (best, low, high), unit in rows
    ]


def _labels(
    survey: Survey, tracks: Tracks, probability: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each track's probability of every state, as a mean over its points; each point's state."""
    by_track = np.full((len(survey.usable), probability.shape[1]), np.nan)
    by_track[survey.usable] = np.add.reduceat(probability, tracks.offsets[:-1])
    by_track[survey.usable] /= tracks.lengths[:, None]
    state = np.full(len(survey.measured.frames), -1)
    state[np.repeat(survey.usable, survey.measured.lengths)] = probability.argmax(axis=1)
    return {f"p_{k}": column for k, column in enumerate(by_track.T)}, {"state": state}


def _cells_table(
    survey: Survey,
    cells: np.ndarray,
    names: list[str],
    conditions: np.ndarray,
    estimates_of: Callable[[np.ndarray], list[Estimate]],
) -> pd.DataFrame:
    """A row for each cell and condition. A cell with too few steps has no estimates."""
    rows, used = [], np.flatnonzero(survey.usable)
    groups = pd.Series(used).groupby([cells[used], conditions[used]])
    for (cell, condition), own in progress(list(groups), "cells"):
        row = {"cell": names[cell], "condition": condition, "n_tracks": len(own)}
        try:
            for estimate in estimates_of(own.to_numpy()):
                row |= estimate.columns()
        except SptlabError:
            row |= dict.fromkeys(interval_names("bound_fraction"), np.nan)
        rows.append(row)
    return pd.DataFrame(rows)


def _notes(
    found: Populations, limit: float, jumps: pd.DataFrame, settings: Settings, tracks: Tracks
) -> list[str]:
    notes, recording = [], found.recording
    if not recording.loses_molecules and not settings.depth:
        notes.append(
            "The tracks do not end as those of molecules that leave a focus, so the fractions are "
            "those of the steps. Give depth= if fast molecules did leave it."
        )
    if recording.fewest_steps > 1:
        notes.append(
            Remark(
                f"No track has fewer than {recording.fewest_steps + 1} points. Such a filter "
                "removes fast molecules, and the fractions allow for it. They are surer without "
                "the filter."
            )
        )
    if settings.max_points:
        notes.append("max_points= removes mostly bound molecules, so their fraction is too low.")
    depth, low, high = _depths(found)
    if settings.depth and recording.loses_molecules and not low / 1.3 < settings.depth < 1.3 * high:
        other = replace(found, depth=None).bound_fraction(limit)[0]
        notes.append(
            f"The tracks end as in a focus {depth:.2g} µm deep, not {settings.depth:g} µm. "
            f"Without depth=, the bound fraction is {other:.2f}."
        )
    for state in np.flatnonzero(np.abs(np.log(found.diffusion[0] / limit + 1e-9)) < np.log(NEAR)):
        notes.append(
            f"State {state} has a D near the limit of {limit:.3g} between bound and mobile. Look "
            "at the spectrum of D, and set bound_below= for your molecule."
        )
    if found.rival and found.rival.diffusion[0, 1] > limit:
        notes.append(
            "Some slow molecules may be bound and poorly localised, or may move with a D of "
            f"{found.rival.diffusion[0, 1]:.2g}; the data cannot tell. They count as bound, and "
            "the interval of the bound fraction holds both readings."
        )
    single = jumps[jumps["lag"] == 1]
    width = 2 * single["length"].iloc[0]
    misfit = np.abs(np.cumsum(single["observed"] - single["fitted"])).max() * width
    if misfit > 0.02 + 1.5 / np.sqrt(min(found.fit.steps.count, len(tracks.frames))):
        notes.append(
            f"The fit misses the distribution of jump lengths by up to {misfit:.0%} of the steps, "
            "so its states are only a summary. Look at the spectrum of D, or give more states=."
        )
    return notes
