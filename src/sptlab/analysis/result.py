"""What an analysis returns, and the folder that it is saved as."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from sptlab.analysis.marks import Mark
from sptlab.analysis.survey import Survey
from sptlab.report.figures import Plot, save_figures
from sptlab.report.folder import claimed_folder, config_text, write_json, write_text
from sptlab.report.page import MOST_ROWS, write_page
from sptlab.report.tables import write_csv
from sptlab.stats.intervals import interval_columns
from sptlab.tracks import AXES


@dataclass(frozen=True)
class Estimate:
    """A headline number. It is NaN where the data cannot tell."""

    name: str
    meaning: str
    value: float
    interval: tuple[float, float] | None = None  # 90%
    unit: str = ""
    nuisance: bool = False  # the fit allows for it, but it is no measurement to quote

    def columns(self) -> dict[str, float]:
        """The value and any interval, under their names in the summary."""
        if self.interval is None:
            return {self.name: float(self.value)}
        return interval_columns(self.name, *map(float, (self.value, *self.interval)))


@dataclass(frozen=True)
class Findings:
    """A method's own part of a Result. Columns have a value for every input track or point."""

    title: str
    estimates: list[Estimate]
    per_track: dict[str, np.ndarray]
    per_point: dict[str, np.ndarray] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)  # beyond the estimates
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    shown: dict[str, str] = field(default_factory=dict)  # table -> its title in the report
    plots: dict[str, Plot] = field(default_factory=dict)
    save_model: Callable[[Path], None] | None = None  # writes what was learnt to a folder
    # The estimates of the tracks in a mask, by the fit to all. Else a movie is fitted on its own.
    estimates_of: Callable[[np.ndarray], list[Estimate]] | None = None


@dataclass(frozen=True, repr=False)
class Result:
    """The outcome of an analysis: headline numbers in `summary`, `tables` and `plots` by name."""

    title: str
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    plots: dict[str, Plot]  # `plots[name].figure()` gives a Matplotlib figure
    overview: dict[str, pd.DataFrame]  # the report's tables, by title
    config: dict[str, Any]
    save_model: Callable[[Path], None] | None = None

    @classmethod
    def of(cls, survey: Survey, findings: Findings, config: dict[str, Any]) -> Self:
        """Join a method's findings with the screen's marks and the account of every track."""
        given, account = survey.given, survey.account()
        summary: dict[str, Any] = {"method": config["method"]}
        screened = screen_estimates(survey)
        for estimate in screened + findings.estimates:
            summary |= estimate.columns()
        summary |= findings.summary | {
            "units": {"length": given.unit, "time": given.time_unit}
            | {
                estimate.name: estimate.unit
                for estimate in screened + findings.estimates
                if estimate.unit
            },
            "n_tracks": len(given),
            "n_points": len(given.frames),
            "n_used": int(survey.usable.sum()),
            "account": account.to_dict("records"),
            "notes": survey.selection_note() + survey.notes,
        }
        per_track = {"skipped": survey.skipped}
        if survey.immobile_fits:
            per_track["immobile"] = survey.immobile
        tables = {
            "tracks": given.index().assign(**per_track | findings.per_track),
            "points": _points_table(survey, findings.per_point),
        } | findings.tables
        shown = findings.estimates + [e for e in screened if e.value]
        headline = estimates_table([e for e in shown if not e.nuisance])
        overview = {"Result": headline, "What was read": account}
        if nuisances := [e for e in findings.estimates if e.nuisance]:
            overview["Allowed for in the fit, but not measured"] = estimates_table(nuisances)
        overview |= {title: tables[name] for name, title in findings.shown.items()}
        return cls(
            findings.title, summary, tables, findings.plots, overview, config, findings.save_model
        )

    def __repr__(self) -> str:
        return "\n".join([self.overview["Result"].to_string(index=False), *self.summary["notes"]])

    def save(self, out: str | Path | None = None) -> Path:
        """Write the tables, figures and report to a new folder, and return it."""
        with claimed_folder(out, self.summary["method"]) as folder:
            self._write(folder)
        return folder

    def _write(self, folder: Path) -> None:
        write_text(config_text(self.config), folder / "config.yaml")
        write_json(self.summary, folder / "summary.json")
        for name, table in self.tables.items():
            write_csv(table, folder / f"{name}.csv")
        if self.save_model:
            self.save_model(folder)
        figures = save_figures(self.plots, folder)
        files = self.config["files"]
        more = [f"and {len(files) - MOST_ROWS} more"] * (len(files) > MOST_ROWS)
        config = config_text(self.config | {"files": files[:MOST_ROWS] + more})
        write_page(folder, self.title, self.summary["notes"], self.overview, figures, config)


def screen_estimates(survey: Survey) -> list[Estimate]:
    """The share of immobile particles and the speed of drift, as means over the files' tracks."""
    tracks, estimates = survey.tracks, []
    counts = np.bincount(tracks.source, survey.sound & (tracks.lengths > 1)) + 1e-9
    if fits := survey.immobile_fits:
        weight = counts[list(fits)] / counts[list(fits)].sum()
        shares = np.array([fit.share for fit in fits.values()])
        ends = np.array([fit.share_interval for fit in fits.values()])
        below, above = np.linalg.norm(weight[:, None] * (ends - shares[:, None]), axis=0)
        share, meaning = weight @ shares, "tracks that move no more than their localisation error"
        estimates.append(Estimate("immobile_share", meaning, share, (share - below, share + above)))
    if survey.screens:
        speeds = [found.drift_speed for found in survey.screens.values()]
        speed = np.average(speeds, weights=counts[list(survey.screens)])
        meaning, unit = "common drift, which was removed", f"{tracks.unit}/{tracks.time_unit}"
        estimates.append(Estimate("drift_speed", meaning, speed, None, unit))
    return estimates


def _points_table(survey: Survey, results: dict[str, np.ndarray]) -> pd.DataFrame:
    """Every input point, with the screen's mark. A point that was removed has no results."""
    points = survey.given.to_frame()
    if survey.screens:
        names = ["" if mark == Mark.NONE else mark.name.lower() for mark in Mark]
        points["screen"] = pd.Categorical.from_codes(survey.marks, names)
    if survey.measured is not survey.with_drift:
        axes = zip(AXES, survey.measured.positions.T, strict=False)
        results = {f"{axis}_dedrifted": values for axis, values in axes} | results
    if survey.with_drift is survey.given:
        return points.assign(**results)
    table = pd.DataFrame(results, index=np.flatnonzero(survey.kept))
    nullable = {"i": "Int64", "b": "boolean"}  # so that a state stays a whole number
    table = table.astype({k: nullable.get(v.kind, v) for k, v in table.dtypes.items()})
    return points.assign(**table.reindex(points.index))


def estimates_table(estimates: list[Estimate]) -> pd.DataFrame:
    """The estimates as the report shows them, a row for each."""
    return pd.DataFrame(
        {
            "quantity": e.name,
            "value": e.value if np.isfinite(e.value) else "cannot tell",
            "90% interval": _span(e.interval),
            "unit": e.unit,
            "meaning": e.meaning,
        }
        for e in estimates
    )


def _span(interval: tuple[float, float] | None) -> str:
    known = interval is not None and np.isfinite(interval).all()
    return f"{interval[0]:.4g} to {interval[1]:.4g}" if interval and known else ""


def blank(count: int, *names: str) -> dict[str, np.ndarray]:
    """Columns that hold no result yet."""
    return {name: np.full(count, np.nan) for name in names}


def fill(columns: dict[str, np.ndarray], rows: np.ndarray, values: dict[str, np.ndarray]) -> None:
    """Write `values` into these rows of the columns that have the same names."""
    for name in columns.keys() & values.keys():
        columns[name][rows] = values[name]
