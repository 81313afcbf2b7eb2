"""The tables of an analysis as its report shows them: rounded, and in the experiment's units."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sptlab.report.page import MOST_ROWS
from sptlab.report.units import DisplayUnits, number, rounded
from sptlab.stats.intervals import interval_names

if TYPE_CHECKING:
    from sptlab.analysis.result import Estimate

HEADLINE, ACCOUNT = "Result", "What was read"


def overview(
    estimates: list["Estimate"],
    shown: dict[str, pd.DataFrame],
    summary: dict[str, Any],
    units: DisplayUnits,
) -> dict[str, pd.DataFrame]:
    """The report's tables by title. `shown` has those of the method, as they are on disk."""
    measured = [e for e in estimates if not e.nuisance]
    secondary = {e.name for e in measured if e.secondary}
    tables = {HEADLINE: estimates_table([e for e in measured if not e.secondary], units)}
    for title, table in shown.items():
        if "mean_a" in table:
            tables[title] = _differences(table[~table["quantity"].isin(secondary)], summary, units)
        else:
            tables[title] = _with_intervals(table, secondary, summary["units"], units)
    further = {
        "Further quantities": [e for e in measured if e.secondary],
        "Allowed for in the fit, but not measured": [e for e in estimates if e.nuisance],
    }
    tables |= {title: estimates_table(own, units) for title, own in further.items() if own}
    return tables | {ACCOUNT: pd.DataFrame(summary["account"])}


def estimates_table(estimates: list["Estimate"], units: DisplayUnits) -> pd.DataFrame:
    """The estimates as text, a row for each."""
    rows = []
    for e in estimates:
        unit, factor = units.of(e.unit, e.value)
        value, span = rounded(e.value, e.interval, factor)
        rows.append((e.name, value or "cannot tell", span, unit, e.meaning))
    return pd.DataFrame(rows, columns=["quantity", "value", "90% interval", "unit", "meaning"])


def _cells(table: pd.DataFrame, name: str, factor: Any) -> list[str]:
    """A column's values, each with its interval in brackets."""
    values = table.reindex(columns=interval_names(name)).astype(float).mul(factor, axis=0)
    texts = (rounded(value, (low, high)) for value, low, high in values.to_numpy())
    return [f"{value} ({span})".lstrip() if span else value for value, span in texts]


def _with_intervals(
    table: pd.DataFrame, left_out: set[str], unit_of: dict[str, str], units: DisplayUnits
) -> pd.DataFrame:
    """Fold each interval into its value's cell, and name the unit in the column's head."""
    table = table.reset_index(drop=True)
    top, columns = table.head(MOST_ROWS), {}
    ends = {end for name in table for end in interval_names(str(name))[1:]}
    for name in map(str, table):
        if name in ends or name in left_out or top[name].isna().all():
            continue
        if top[name].dtype.kind != "f":
            columns[name] = top[name]
            continue
        own = "" if name in ("length", "time") else unit_of.get(name, unit_of.get(f"{name}_0", ""))
        unit, factor = units.of(own, top[name].abs().max())
        head = f"{name} ({unit})" if unit else name
        columns[head] = pd.Series(_cells(top, name, factor), top.index)
    return pd.DataFrame(columns, table.index)  # the page counts the rows that it leaves out


def _differences(table: pd.DataFrame, summary: dict[str, Any], units: DisplayUnits) -> pd.DataFrame:
    """The comparisons of conditions, where each row has a unit of its own."""
    table = table.dropna(subset="difference")
    each = zip(table["quantity"], table["mean_a"], strict=True)
    shown = [units.of(summary["units"].get(name, ""), size) for name, size in each]
    factors = np.array([factor for _, factor in shown])
    return table[["quantity", "a", "b"]].assign(
        unit=[unit for unit, _ in shown],
        **{name: _cells(table, name, factors) for name in ("mean_a", "mean_b", "difference")},
        **{name: [number(p, 2) for p in table[name]] for name in table.filter(regex="^p_")},
    )
