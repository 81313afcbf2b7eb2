"""Each estimate by condition, and the differences between conditions.

Tracks of one movie share a cell, a focus and a tracker, so they are no independent sample. The
method is applied to each movie, and the statistics are over movies or replicates, as in the
SuperPlots of Lord et al., J. Cell Biol. 219, e202001064 (2020).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from sptlab.analysis.conditions import MOST_CONDITIONS, UNKNOWN, Conditions
from sptlab.analysis.result import Estimate, Findings
from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.parallel import progress
from sptlab.report.figures import Plot, plain
from sptlab.report.notes import Remark
from sptlab.stats.intervals import interval_columns, interval_names
from sptlab.stats.msd import pooled_msd
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MOVIES = 100  # of a condition; more, such as single cells, are analysed in so many batches
MOST_FIGURES = 6
KEYS = ["condition", "replicate", "movie"]


def with_conditions(
    findings: Findings,
    survey: Survey,
    conditions: Conditions,
    run: Callable[[Survey], Findings],
) -> Findings:
    """Add each track's condition to the findings and, if there are several, their comparison.

    `run` applies the method to a part of the survey. It is not needed if `findings.estimates_of`
    can give the estimates of some tracks from the fit to all of them.
    """
    findings = replace(findings, per_track={"condition": conditions.text()} | findings.per_track)
    survey.notes += filter(None, [conditions.note])
    if not 2 <= len(conditions.names) <= MOST_CONDITIONS:
        return findings
    estimates_of = findings.estimates_of or (lambda rows: run(survey.subset(rows)).estimates)
    groups = _groups(survey, conditions)
    if not groups:
        return findings
    movies, quantities = _by_movie(survey, groups, estimates_of)
    paired = conditions.replicates is not None
    values = movies.groupby(KEYS[:2] if paired else KEYS, sort=False)[list(quantities)].mean()
    tables = {
        "movies": movies if paired else movies.drop(columns="replicate"),
        "conditions": conditions_table(values, movies),
        "comparisons": comparisons_table(values, paired),
    }
    survey.notes += _notes(tables["conditions"], conditions)
    shown = {
        "conditions": f"Conditions: the means over their {conditions.unit}s",
        "comparisons": f"Differences between conditions, b less a, over {conditions.unit}s",
    }
    secondary = {e.name for e in findings.estimates if e.secondary}
    secondary.add("drift_speed")
    drawn = {name: unit for name, unit in quantities.items() if name not in secondary}
    plots = _plots(survey, groups, tables, drawn, findings.per_track)
    return replace(
        findings,
        tables=findings.tables | tables,
        shown=shown | findings.shown,
        plots=findings.plots | plots,
    )


def _groups(survey: Survey, conditions: Conditions) -> dict[tuple[str, str, str], np.ndarray]:
    """The indices of the sound tracks of each condition in each movie, by their `KEYS`."""
    groups, replicates = {}, conditions.replicates
    for label, name in enumerate(conditions.names):
        rows = np.flatnonzero((conditions.labels == label) & survey.sound)
        movie = np.unique(conditions.movies[rows], return_inverse=True)[1]
        batched = movie.max(initial=0) >= MOST_MOVIES
        keys = [0 * rows if replicates is None else replicates[rows], movie % MOST_MOVIES]
        for (replicate, batch), own in pd.Series(rows).groupby(keys):
            first = conditions.movie_names[conditions.movies[own.iloc[0]]]
            key = (
                name,
                conditions.replicate_names[replicate],
                f"batch {batch}" if batched else first,
            )
            groups[key] = own.to_numpy()
    return groups


def _by_movie(
    survey: Survey,
    groups: dict[tuple[str, str, str], np.ndarray],
    estimates_of: Callable[[np.ndarray], list[Estimate]],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Tabulate the estimates of each movie. Also returns the unit of each quantity."""
    records, units = [], dict[str, str]()
    for key in progress(list(groups), "movies"):
        rows = np.zeros(len(survey.tracks), dtype=bool)
        rows[groups[key]] = True
        try:
            estimates = estimates_of(rows)
        except SptlabError as error:
            survey.notes.append(f"{key[2]}: no part of the comparison. {error}")
            estimates = []
        estimates = estimates + _screened(survey, rows)
        own = [e for e in estimates if not e.nuisance and not e.name.endswith("_si")]
        units |= {e.name: e.unit for e in own if np.isfinite(e.value)}
        record = dict(zip(KEYS, key, strict=True)) | {"n_tracks": rows.sum()}
        records.append(record | {e.name: float(e.value) for e in own})
    return pd.DataFrame(records).reindex(columns=[*KEYS, "n_tracks", *units]), units


def _screened(survey: Survey, rows: np.ndarray) -> list[Estimate]:
    """What the screen found in the tracks of a mask, which may be a part of a file."""
    tracks, estimates = survey.tracks, []
    if survey.immobile_fits and (counted := rows & survey.counted).any():
        share = survey.immobile_probability[counted].mean()
        estimates.append(Estimate("immobile_share", "of the tracks", share))
    if survey.screens:
        speed, unit = survey.drift_speeds[rows].mean(), f"{tracks.unit}/{tracks.time_unit}"
        estimates.append(Estimate("drift_speed", "which was removed", speed, None, unit))
    return estimates


def conditions_table(values: pd.DataFrame, movies: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each condition's means, with Student's 90% intervals.

    `values` has a row for each independent unit, and the condition as its index's first level.
    """
    each, counted = values.groupby(level=0, sort=False), movies.groupby("condition", sort=False)
    table = pd.DataFrame({"n_movies": counted.size(), "n_tracks": counted["n_tracks"].sum()})
    if values.index.nlevels == 2:
        table.insert(0, "n_replicates", each.size())
    columns: dict[str, pd.Series] = {}
    for name in values:
        mean, margin = each[name].mean(), stdtrit(each[name].count() - 1, 0.95) * each[name].sem()
        low = (mean - margin).clip(lower=0 if values[name].min() >= 0 else None)
        columns |= interval_columns(str(name), mean, low, mean + margin)
    return table.join(pd.DataFrame(columns)).reset_index()


def comparisons_table(values: pd.DataFrame, paired: bool) -> pd.DataFrame:
    """Tabulate b less a for every quantity and pair of conditions, with a two-sided t test.

    The test is Welch's. If `paired`, and both conditions have the same replicates, it is that of
    the differences within replicates. `p_adjusted` allows for the number of pairs.
    """
    rows, each = [], {name: own.droplevel(0) for name, own in values.groupby(level=0, sort=False)}
    for quantity in values:
        for a, b in combinations(each, 2):
            first, second = each[a][quantity].dropna(), each[b][quantity].dropna()
            pairs = paired and set(first.index) == set(second.index)
            samples = [second - first] if pairs else [first, second]
            variances = np.array([sample.sem() ** 2 for sample in samples])
            difference, error = second.mean() - first.mean(), np.sqrt(variances.sum())
            margin = p_value = np.nan
            if error > 1e-9 * first.abs().mean():  # neither a single movie nor one shared value
                dof = error**4 / np.sum(variances**2 / [len(sample) - 1 for sample in samples])
                margin = stdtrit(dof, 0.95) * error
                p_value = 2 * stdtr(dof, -abs(difference) / error)
            ends = difference - margin, difference + margin
            both = first.mean(), second.mean(), len(first), len(second)
            rows.append((quantity, a, b, difference, *ends, p_value, *both))
    columns = ["quantity", "a", "b", *interval_names("difference"), "p_value"]
    table = pd.DataFrame(rows, columns=[*columns, "mean_a", "mean_b", "n_a", "n_b"])
    adjusted = table.groupby("quantity")["p_value"].transform(holm)
    table.insert(len(columns), "p_adjusted", adjusted)
    return table


def holm(p_values: pd.Series) -> pd.Series:
    """Adjust p-values for their number, by the method of Holm, Scand. J. Stat. 6, 65 (1979)."""
    ranked = p_values.dropna().sort_values()
    adjusted = (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)


def _notes(table: pd.DataFrame, conditions: Conditions) -> list[str]:
    unit = conditions.unit
    notes: list[str] = [
        Remark(
            f"There are {len(conditions.names)} conditions. The headline is of all tracks "
            "together; conditions.csv has each condition, and comparisons.csv their differences."
        )
    ]
    counts = table.set_index("condition")[f"n_{unit}s"].reindex(conditions.names, fill_value=0)
    if counts.min() < 2:
        notes.append(
            f"There are too few {unit}s for an interval or a p-value: {counts.idxmin()!r} has "
            f"{counts.min()}. Tracks of one {unit} are not independent. Give three or more of each "
            f"condition, as files or in a column `{unit}`."
        )
    elif counts.min() < 3:
        notes.append(
            f"{counts.idxmin()!r} has two {unit}s, which are too few to show any but a very large "
            "difference. Give three or more of each condition."
        )
    if unlabelled := np.sum(conditions.labels == UNKNOWN):
        notes.append(
            Remark(f"{unlabelled} tracks have no single label, and belong to no condition.")
        )
    return notes


def _plots(
    survey: Survey,
    groups: dict[tuple[str, str, str], np.ndarray],
    tables: dict[str, pd.DataFrame],
    units: dict[str, str],
    per_track: dict[str, np.ndarray],
) -> dict[str, Plot]:
    names, plots = list(tables["conditions"]["condition"]), {}
    varying = [name for name in units if tables["movies"][name].nunique() > 1]
    for name in varying[:MOST_FIGURES]:
        label = f"{name} ({units[name]})" if units[name] else name
        scale = "log" if is_diffusivity(name) and tables["movies"][name].min() > 0 else "linear"
        plots[f"conditions_{name}"] = Plot(
            f"{name} of each movie (dots), and each condition's mean with its 90% interval.",
            partial(_draw_dots, tables["movies"], tables["conditions"], name, label, scale),
        )
        if name in per_track and np.isfinite(per_track[name]).any():
            each = per_track[name], per_track["condition"]
            plots[f"conditions_{name}_tracks"] = Plot(
                f"The distribution of {name} over the tracks of each condition.",
                partial(_draw_distributions, *each, names, label, scale),
            )
    if survey.tracks.times is None:
        plots["conditions_msd"] = Plot(
            "The time-averaged MSD of each movie, in the colour of its condition.",
            partial(_draw_msds, survey.tracks, groups, names),
        )
    return plots


def is_diffusivity(name: str) -> bool:
    """Whether a quantity is a D or K, such as `D_0`. They span decades, and get a log axis."""
    return name.split("_")[0] in ("D", "K")


def _draw_dots(
    movies: pd.DataFrame, means: pd.DataFrame, name: str, label: str, scale: str, ax: "Axes"
) -> None:
    for k, condition in enumerate(means["condition"]):
        values = movies.loc[movies["condition"] == condition, name]
        places = k + np.linspace(-0.25, 0.1, len(values) + 2)[1:-1]
        ax.plot(places, values, "o", color=f"C{k}", markersize=4, alpha=0.8, label=condition)
    mean, low, high = (means[column] for column in interval_names(name))
    ax.errorbar(means.index + 0.2, mean, [mean - low, high - mean], fmt="k_", markersize=12)
    ax.set_yscale(scale)
    ax.update_datalim([(0, end) for end in low if end > 0])  # which a log axis would overlook
    ax.autoscale()
    ax.set_xticks(means.index, map(plain, means["condition"]), rotation=90 * (len(means) > 4))
    ax.set(xlim=(-0.6, len(means) - 0.4), xlabel="condition", ylabel=label)


def _draw_distributions(
    values: np.ndarray, condition: np.ndarray, names: list[str], label: str, scale: str, ax: "Axes"
) -> None:
    shares = np.linspace(0.005, 0.995, 199)
    for k, name in enumerate(names):
        quantiles = pd.Series(values[condition == name], dtype=float).quantile(shares)
        quantiles = quantiles.where(quantiles > 0) if scale == "log" else quantiles
        ax.plot(quantiles, shares, color=f"C{k}", label=name)
    ax.set(xlabel=label, xscale=scale, ylabel="share of the tracks below")
    ax.legend(ax.lines, map(plain, names))


def _draw_msds(
    tracks: Tracks, groups: dict[tuple[str, str, str], np.ndarray], names: list[str], ax: "Axes"
) -> None:
    lines = {}
    for (name, _, movie), rows in groups.items():
        own = tracks[rows]
        # Beyond the length of most tracks, the MSD would be that of the slow ones alone.
        longest = max(np.quantile(own.lengths, 0.75) // 2, 3)
        table = pooled_msd(own, np.unique(np.geomspace(1, longest, 30).astype(int)))
        msd, color = table["msd"].where(table["msd"] > 0), f"C{names.index(name)}"
        (lines[name],) = ax.plot(table["time"], msd, color, lw=0.8, label=f"{name}, {movie}")
    ax.set(xscale="log", yscale="log")
    ax.set(xlabel=f"lag time ({tracks.time_unit})", ylabel=f"MSD ({tracks.unit}²)")
    ax.legend(lines.values(), map(plain, lines))
