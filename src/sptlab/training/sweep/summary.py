"""What a sweep ends with: a row for each job, a ranking, figures, and the best job's command."""

import re
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from sptlab.errors import unknown
from sptlab.evaluation.base import Objective
from sptlab.report.figures import Plot, save_figures
from sptlab.report.folder import SWEEP
from sptlab.report.page import write_page
from sptlab.report.tables import print_table, write_csv
from sptlab.training.config import SWEEP_KEYS
from sptlab.training.overrides import key_of
from sptlab.training.sweep.jobs import Job

SHOWN = 10  # rows of the ranking in the terminal
TASK = re.compile(r"experiment|evaluator|data(?!\.batch_)")  # keys that change what is scored


def _own(job: Job) -> list[str]:
    return [
        item for item in job.overrides if key_of(item).split(".")[0] not in ("out", *SWEEP_KEYS)
    ]


def parameters(jobs: Sequence[Job]) -> pd.DataFrame:
    """The values that differ between jobs, as numbers where they all are."""
    rows = [{key_of(item): item.partition("=")[2].strip("'") for item in _own(job)} for job in jobs]
    table = pd.DataFrame(rows)
    table = table.loc[:, table.nunique() > 1]
    numbers = {key: pd.to_numeric(table[key], errors="coerce") for key in table}
    return table.assign(**{key: v for key, v in numbers.items() if v.notna().all()})


def write_table(jobs: Sequence[Job], folder: Path) -> pd.DataFrame:
    """Write `sweep.csv`, which has a row for each job, and return it."""
    records = pd.DataFrame([job.record for job in jobs], columns=["status", "seconds", "error"])
    overrides = pd.DataFrame({"overrides": [shlex.join(_own(job)) for job in jobs]})
    scores = pd.DataFrame([job.metrics for job in jobs], dtype=float)
    table = pd.concat([parameters(jobs), records, scores, overrides], axis=1)
    table = table.rename_axis("job").reset_index()
    write_csv(table, folder / "sweep.csv")
    return table


def ranking(table: pd.DataFrame, keys: list[str], objective: Objective) -> pd.DataFrame:
    """Best first, seeds together. A setting with a failed seed follows those with none."""
    settings = [key for key in keys if key != "seed"]
    groups = table.groupby(settings or (lambda _: 0), sort=False, dropna=False)
    column = f"val/{objective.score}"
    rows: list[dict[str, Any]] = []
    for _, group in groups:
        values = group[column]
        if values.notna().any():
            rows.append(
                {key: group[key].iloc[0] for key in settings}
                | {column: values.mean(), "sd": values.std(), "seeds": values.count()}
                | {"failed": values.isna().sum(), "jobs": " ".join(map(str, group["job"]))}
            )
    rows.sort(key=lambda row: (row["failed"] > 0, -objective.sign * row[column]))
    return pd.DataFrame([{"rank": rank} | row for rank, row in enumerate(rows, 1)])


def summarise(
    jobs: Sequence[Job], folder: Path, rank_by: Objective | None, flags: list[str]
) -> None:
    """Write and print the ranking. `flags` go into the command that reruns the best job."""
    table, keys = write_table(jobs, folder), list(parameters(jobs))
    validated = [key.removeprefix("val/") for key in table if key.startswith("val/")]
    if rank_by and validated and rank_by.score not in validated:
        raise unknown("validation score", rank_by.score, validated)
    # Experiments with different evaluators are ranked apart, each by its own score.
    own = [rank_by or job.objective for job in jobs]
    tables, plots, notes, reruns = {}, {}, [], []
    for objective in dict.fromkeys(filter(None, own)) if validated else ():
        part, score = table[[each in (None, objective) for each in own]], objective.score
        if (ranks := ranking(part, keys, objective)).empty:
            continue
        direction = "higher" if objective.sign > 0 else "lower"
        tables[f"Ranking by val/{score} ({direction} is better)"] = ranks
        best = jobs[int(ranks["jobs"][0].split()[0])]
        command = shlex.join(["sptlab", "train", *flags, *_own(best)])
        reruns.append(f"Rerun the best with: {command}")
        for key in keys:
            caption = f"val/{score} of each job against {key}; {direction} is better."
            name = re.sub(r"[^\w.]", "_", f"{score}_by_{key}")
            plots[name] = Plot(caption, partial(_draw, part, key, f"val/{score}"))
    for title, ranks in tables.items():
        idle = ["sd", "seeds"] if ranks["seeds"].max() == 1 else []
        idle += [] if ranks["failed"].any() else ["failed"]
        print_table(ranks.drop(columns=idle).head(SHOWN), title)
    if tables:
        write_csv(pd.concat(tables.values()), folder / "ranking.csv")
    else:
        notes.append("No job has a validation score, so there is no ranking.")
    if tables and any(map(TASK.match, keys)):
        notes.insert(0, "The jobs may differ in their validation sets: an easier one ranks higher.")
    shown = {"Jobs": table[["job", *keys, "status", "seconds", "error"]]}
    figures = save_figures(plots, folder)
    command = (folder / SWEEP).read_text(encoding="utf-8")
    write_page(
        folder,
        f"Sweep {folder.name}",
        notes,
        tables | shown,
        figures,
        command,
        finding=" ".join(reruns),
    )
    print(*notes, *reruns, f"Report: {folder / 'report.html'}", sep="\n")


def _draw(table: pd.DataFrame, key: str, score: str, ax: Axes) -> None:
    table = table.dropna(subset=[score])
    x, numeric = table[key], pd.api.types.is_numeric_dtype(table[key])
    if not numeric:
        x = x.astype(str)
        names = sorted(set(x), key=lambda name: (len(name), name))  # [32] before [128]
        x = x.map(names.index)
        labels = [name.replace("$", r"\$") for name in names]
        slanted = sum(map(len, labels)) > 40
        ax.set_xticks(range(len(names)), labels, rotation=30 * slanted)
        for label in ax.get_xticklabels() if slanted else ():
            label.set_horizontalalignment("right")
        ax.set_xlim(-0.5, len(names) - 0.5)
    elif x.min() > 0 and x.max() >= 10 * x.min():
        ax.set_xscale("log")
    elif pd.api.types.is_integer_dtype(x):
        ax.locator_params(axis="x", integer=True)
    ax.plot(x, table[score], "o", alpha=0.7, label="a job")
    means = table[score].groupby(x).mean()
    if len(means) < len(table):
        ax.plot(means.index, means, "_", markersize=18, markeredgewidth=2, label="mean")
        ax.legend()
    ax.set(xlabel=key, ylabel=score)
