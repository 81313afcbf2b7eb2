"""What an analysis returns, and the folder that it is saved as."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from sptlab.analysis.finding import compared, finding
from sptlab.analysis.marks import Mark
from sptlab.analysis.overview import overview
from sptlab.analysis.survey import Survey
from sptlab.report.figures import Plot, save_figures
from sptlab.report.folder import claimed_folder, config_text, write_json, write_text
from sptlab.report.notes import Remark, merged
from sptlab.report.page import MOST_ROWS, write_page
from sptlab.report.tables import write_csv
from sptlab.report.units import DisplayUnits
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
    secondary: bool = False  # seldom wanted for these tracks, so it stands below the headline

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
        units = DisplayUnits.at(given.sources[0].dt)
        summary: dict[str, Any] = {"method": config["method"]}
        summary["finding"] = finding(config["method"], findings, units)
        notes = survey.selection_note() + survey.notes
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
            "notes": [str(note) for note in notes],
            "warnings": [note for note in notes if not isinstance(note, Remark)],
        }
        per_track = {"skipped": survey.skipped}
        if survey.immobile_fits:
            per_track["immobile"] = survey.immobile
        tables = {
            "tracks": given.index().assign(**per_track | findings.per_track),
            "points": _points_table(survey, findings.per_point),
        } | findings.tables
        shown = {title: tables[name] for name, title in findings.shown.items()}
        report = overview(findings.estimates + screened, shown, summary, units)
        first = f"conditions_{compared(config['method'], findings)}"  # it shows the finding
        names = sorted(findings.plots, key=lambda name: name != first)
        plots = {name: replace(findings.plots[name], units=units) for name in names}
        return cls(findings.title, summary, tables, plots, report, config, findings.save_model)

    @property
    def finding(self) -> str:
        """What the analysis found, in a sentence or two."""
        return self.summary.get("finding", "")

    @property
    def warnings(self) -> list[str]:
        """The notes that bear on the numbers, with those that several files share merged."""
        return merged(self.summary.get("warnings", self.summary["notes"]), self.config["files"])

    @property
    def remarks(self) -> list[str]:
        """The other notes: facts about reading, and hints."""
        warnings = set(self.summary.get("warnings", self.summary["notes"]))
        return merged([n for n in self.summary["notes"] if n not in warnings], self.config["files"])

    def __repr__(self) -> str:
        table = self.overview["Result"].to_string(index=False)
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([self.finding, table, *warnings, *self.remarks]).strip("\n")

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
        options = self.config | {"files": files[:MOST_ROWS] + more}
        options = {name: options[name] for name in options if name not in ("directory", "paths")}
        again = "`sptlab analyze config.yaml` in this page's folder runs the analysis again."
        write_page(
            folder,
            self.title,
            self.warnings,
            self.overview,
            figures,
            config_text(options),
            finding=self.finding,
            leading=3 if "comparisons" in self.tables else 1,  # the conditions, their differences
            remarks=self.remarks + [again] * ("paths" in self.config),
        )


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
        interval = share - below, share + above
        estimates.append(Estimate("immobile_share", meaning, share, interval, secondary=not share))
    if survey.screens:
        speeds = [found.drift_speed for found in survey.screens.values()]
        speed = np.average(speeds, weights=counts[list(survey.screens)])
        meaning, unit = "common drift, which was removed", f"{tracks.unit}/{tracks.time_unit}"
        estimates.append(Estimate("drift_speed", meaning, speed, None, unit, secondary=True))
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
    index = points.index if survey.with_drift is survey.given else points.index[survey.kept]
    nullable = {"i": "Int64", "b": "boolean"}  # so that a state stays a whole number
    for name, values in results.items():  # one at a time and without a copy, to spare memory
        column = pd.Series(values, index, copy=False)
        if len(column) < len(points):
            column = column.astype(nullable.get(column.dtype.kind, column.dtype))
        points[name] = column
    return points


def blank(count: int, *names: str) -> dict[str, np.ndarray]:
    """Columns that hold no result yet."""
    return {name: np.full(count, np.nan) for name in names}


def fill(columns: dict[str, np.ndarray], rows: np.ndarray, values: dict[str, np.ndarray]) -> None:
    """Write `values` into these rows of the columns that have the same names."""
    for name in columns.keys() & values.keys():
        columns[name][rows] = values[name]
