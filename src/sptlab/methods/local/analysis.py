"""The local analysis: each experiment is read by the network, cut into segments and grouped."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sptlab.analysis.conditions import Conditions
from sptlab.analysis.maps import cell_means
from sptlab.analysis.result import Estimate, Findings, blank
from sptlab.analysis.survey import Survey
from sptlab.analysis.weights import Weights
from sptlab.methods.local import plots
from sptlab.methods.local.check import LAGS, long_lag_shifts
from sptlab.methods.local.labels import IMMOBILE, RAREST_STATE, STATES
from sptlab.methods.local.network import LocalNetwork
from sptlab.methods.local.reading import Reading, read
from sptlab.methods.local.recording import LONGEST_GAP
from sptlab.methods.local.segments import (
    Segments,
    change_intervals,
    per_point,
    segment,
    with_immobile,
)
from sptlab.methods.local.settings import FEWEST_POINTS, Settings
from sptlab.methods.local.states import find_states, mean_error
from sptlab.stats.acquisition import same_frame_rate
from sptlab.stats.intervals import interval_columns, interval_names
from sptlab.stats.pooling import Z
from sptlab.tracks import Tracks

PER_POINT = (*interval_names("alpha"), *interval_names("K"), "p_change", "state", "population")


@dataclass(frozen=True)
class Labelled:
    """The results of one experiment."""

    points: dict[str, np.ndarray]
    segments: pd.DataFrame  # indexed by their first points
    states: pd.DataFrame
    noise: np.ndarray  # quantiles of the localisation error


def run(survey: Survey, settings: Settings) -> Findings:
    """Label every frame of the usable tracks.

    There is no `estimates_of`, so conditions are compared on movies that are each read alone. Read
    together they would lean towards each other, and every difference would look significant.
    """
    tracks, conditions = survey.tracks, Conditions.of(survey.given, settings)
    weights = Weights.load(LocalNetwork, "local", settings.weights)
    weights.require_dims(tracks.dims)
    readable, begins = _stretches(survey)

    columns = blank(len(tracks.frames), *PER_POINT)
    segment_tables, state_tables, errors = [], [], []
    earlier = 0  # populations are numbered through the experiments
    for name, members in _experiments(survey, settings, conditions.text()):
        points = np.flatnonzero(readable & members[tracks.owner])
        part = tracks.take_points(points, begins[points])
        whole = tracks.owner[points[part.offsets[:-1]]]
        found = _label(weights.network, part, whole, conditions.movies[whole], settings)
        found.points["population"] += earlier
        found.segments["population"] += earlier
        earlier += len(found.states)
        for column in PER_POINT:
            columns[column][points] = found.points[column]
        found.states.insert(0, "experiment", name)
        segment_tables.append(found.segments.set_index(points[found.segments.index]))
        state_tables.append(found.states)
        errors.append(found.noise)
    if not segment_tables:
        empty = {name: pd.DataFrame({"state": []}) for name in ("segments", "states")}
        columns["segment"] = columns["state"]
        return Findings("Local motion", [], {}, columns, {"states": 0}, empty)

    table = pd.concat(segment_tables).sort_index()
    owner = tracks.owner[table.index]
    table.insert(2, "segment", table.groupby(owner).cumcount())
    states = pd.concat(state_tables, ignore_index=True).rename_axis("population").reset_index()
    survey.notes += _misfit_notes(states)
    labelled = _labels(columns, table, readable)
    cells, side = _map(tracks, columns, settings.grid)
    estimates = _estimates(table, states, owner, tracks)
    if len(errors) == 1 and settings.known_camera(tracks.sources[0])[1] is None:
        low, error, high = errors[0]
        meaning = "localisation error per axis, as the network takes it"
        estimates.append(
            Estimate("localization_error", meaning, error, (low, high), tracks.unit, nuisance=True)
        )
    summary: dict[str, Any] = {"grid": side, "n_segments": len(table)}
    summary["states"] = int(
        (states["fraction"] >= RAREST_STATE).groupby(states.experiment).sum().max()
    )
    return Findings(
        title="Local motion",
        estimates=estimates,
        per_track=_per_track(table, owner, len(tracks)),
        per_point=labelled,
        summary=summary,
        tables={"segments": table.reset_index(drop=True), "states": states, "map": cells},
        shown={"states": "States of the experiment"},
        plots=plots.describe(tracks, columns, table, states, cells, side),
    )


def _label(
    network: LocalNetwork, part: Tracks, whole: np.ndarray, movies: np.ndarray, settings: Settings
) -> Labelled:
    """Analyse one experiment, whose tracks are cut at long gaps. `whole` numbers the uncut ones."""
    exposure_share, noise = settings.known_camera(part.sources[part.source[0]])
    reading = read(network, part, exposure_share, noise, settings.neighbours, movies)
    segments = segment(reading, part, settings.change_probability)
    first = segments.offsets[:-1]
    states, population = find_states(reading, segments, whole[part.owner[first]])
    values = per_point(reading, segments, part)
    values |= {"p_change": reading.change, "population": population[segments.owner]}
    table = _segment_table(reading, segments, part).assign(population=population).set_index(first)

    error = np.exp(np.median(reading.log_noise, axis=0))
    shifts = long_lag_shifts(part, segments, population, error[1] if noise is None else noise)
    states["long_lag_shift"] = shifts
    for rows, shift in (
        (states, shifts),
        (table, shifts[population]),
        (values, shifts[values["population"]]),
    ):
        rows["alpha_q05"] = np.maximum(rows["alpha_q05"] + np.minimum(shift, 0), 0)
        rows["alpha_q95"] = np.minimum(rows["alpha_q95"] + np.maximum(shift, 0), 2)
    return Labelled(values, table, states, error)


def _misfit_notes(states: pd.DataFrame) -> list[str]:
    return [
        f"Population {row.population} is no fractional Brownian motion: between lags of {LAGS[0]} "
        f"and {LAGS[1]} frames, the exponent of its MSD is {row.alpha + row.long_lag_shift:.2f}. "
        "Its α and K describe the shorter lags, and the intervals of α are widened to hold both. "
        "`sptlab analyze msd` and `sptlab analyze anomalous` consider other kinds of motion."
        for row in states[states["long_lag_shift"] != 0].itertuples()
    ]


def _stretches(survey: Survey) -> tuple[np.ndarray, np.ndarray]:
    """Which points can be read, and at which a stretch begins: a long gap cuts a track in two."""
    tracks = survey.tracks
    begins = np.diff(tracks.frames, prepend=0) > LONGEST_GAP + 1
    begins[tracks.offsets[:-1]] = True
    stretch = np.cumsum(begins)
    readable = np.bincount(stretch)[stretch] >= FEWEST_POINTS
    none = np.bincount(tracks.owner, readable, len(tracks)) == 0
    survey.skip(none, f"too many gaps: no {FEWEST_POINTS} points between two long ones")
    usable = survey.usable[tracks.owner]
    if lost := np.count_nonzero(usable & ~readable):
        survey.notes.append(
            f"{lost} points have no result, because they lie in stretches of under {FEWEST_POINTS} "
            f"points that a gap of over {LONGEST_GAP} frames cuts off from their track."
        )
    return readable & usable, begins


def _experiments(
    survey: Survey, settings: Settings, conditions: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """The name of each set of tracks that inform each other, and its mask."""
    tracks = survey.tracks
    names = np.array([source.name for source in tracks.sources], object)[tracks.source]
    if settings.learn_from == "condition":
        conditions = np.where(conditions == "", "all", conditions)
        for condition in pd.unique(conditions[survey.usable]):
            members = survey.usable & (conditions == condition)
            if same_frame_rate(tracks.dt[members]):
                names[members] = condition
            else:
                survey.notes.append("Files that differ in frame rate are each read by themselves.")
    for name in pd.unique(names[survey.usable]):
        yield name, survey.usable & (names == name)


def _segment_table(reading: Reading, segments: Segments, tracks: Tracks) -> pd.DataFrame:
    first, last = segments.offsets[:-1], segments.offsets[1:] - 1
    table = tracks.index().iloc[tracks.owner[first]][["file", "track"]].reset_index(drop=True)
    probability, early, late = change_intervals(reading.change, segments.offsets, tracks.offsets)
    frames = tracks.frames
    columns = interval_columns("first_frame", frames[first], frames[early], frames[late])
    columns |= {"last_frame": frames[last], "n_points": segments.lengths, "p_change": probability}
    columns["state"] = pd.Categorical.from_codes(segments.state, STATES)
    still = segments.probabilities[:, IMMOBILE]
    for name, values in (("alpha", segments.alpha), ("K", np.exp(segments.log_K))):
        columns |= with_immobile(name, values[:, 1], values, segments.state, still)
    columns |= {f"p_{name}": segments.probabilities[:, i] for i, name in enumerate(STATES)}
    return table.assign(**columns)


def _labels(
    columns: dict[str, np.ndarray], table: pd.DataFrame, readable: np.ndarray
) -> dict[str, Any]:
    """The columns of `points.csv`, with names for the states and whole numbers for the rest."""
    number = np.full(len(readable), np.nan)
    number[readable] = table["segment"].repeat(table["n_points"])
    codes = np.where(readable, columns["state"], -1).astype(int)
    return columns | {
        "state": pd.Categorical.from_codes(codes, STATES),
        "segment": pd.array(number, "Int64"),
        "population": pd.array(columns["population"], "Int64"),
    }


def _map(
    tracks: Tracks, columns: dict[str, np.ndarray], side: float | None
) -> tuple[pd.DataFrame, float]:
    """The mean α and the geometric mean K of the moving points, and the share of each state."""
    state = columns["state"]
    moving = np.where(state > IMMOBILE, 1.0, np.nan)
    values = {"alpha": columns["alpha"] * moving, "K": np.log(columns["K"] * moving)}
    values |= {name: (state == code) + 0 * state for code, name in enumerate(STATES)}
    cells, side = cell_means(tracks, values, side)
    return cells.assign(K=np.exp(cells["K"])), side


def _per_track(table: pd.DataFrame, owner: np.ndarray, count: int) -> dict[str, Any]:
    """Each track's number of segments, its means while it moves, and its share of each state."""
    points, moving = table["n_points"].to_numpy(), (table["state"] != "immobile").to_numpy()

    def mean(values: Any, weights: np.ndarray) -> np.ndarray:
        total = np.bincount(owner, weights, count)
        return np.bincount(owner, values * weights, count) / np.where(total, total, np.nan)

    segments = np.bincount(owner, minlength=count)
    return {
        "segments": pd.array(np.where(segments, segments, np.nan), "Int64"),
        "alpha": mean(table["alpha"], points * moving),
        "K": np.exp(mean(np.log(np.where(moving, table["K"], 1)), points * moving)),
    } | {f"share_{name}": mean(table["state"] == name, points) for name in STATES}


def _estimates(
    table: pd.DataFrame, states: pd.DataFrame, owner: np.ndarray, tracks: Tracks
) -> list[Estimate]:
    """Means over all points. Those of α and K have the doubt of the states' means as well."""
    points, moving = table["n_points"].to_numpy(), (table["state"] != "immobile").to_numpy()
    estimates = []
    for name, meaning, unit, to_scale, back in (
        ("alpha", "mean exponent", "", np.asarray, np.asarray),
        ("K", "geometric mean K", f"{tracks.unit}²/{tracks.time_unit}^α", np.log, np.exp),
    ):
        value = low = high = np.nan
        if moving.any():
            of_state = states[list(interval_names(name))].to_numpy()[table["population"][moving]]
            of_state = np.average(to_scale(of_state), axis=0, weights=points[moving])
            own = to_scale(table[name].to_numpy()[moving])
            sampling = Z * mean_error(own, points[moving], owner[moving])
            value, doubt = np.average(own, weights=points[moving]), of_state[1:] - of_state[0]
            low, high = value + np.hypot(doubt, sampling) * [-1, 1]
        value, low, high = back([value, low, high])
        estimates.append(Estimate(name, f"{meaning} of moving points", value, (low, high), unit))
    for name in STATES:
        mine = (table["state"] == name).to_numpy()
        share = np.average(mine, weights=points)
        expected = np.average(table[f"p_{name}"], weights=points)
        half = np.hypot(Z * mean_error(mine, points, owner), expected - share)
        ends = max(share - half, 0.0), min(share + half, 1.0)
        estimates.append(Estimate(f"share_{name}", f"share of points that are {name}", share, ends))
    return estimates
