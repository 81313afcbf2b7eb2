"""The sentence or two with which a report opens.

A method's `finding` module holds `sentence(found, quote)`, and `COMPARED`: the quantities by
which conditions may be compared, with their names in words. The first that the data give is taken,
and never the one that differs most.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sptlab.report.units import DisplayUnits, number

if TYPE_CHECKING:
    from sptlab.analysis.result import Estimate, Findings

SIGNIFICANT = 0.05
SLIGHT = 0.05  # an α so near to 1 is not called anomalous, however sure it is


@dataclass(frozen=True)
class Quote:
    """The estimates by name, as a sentence gives them: rounded, with the unit and 90% interval."""

    estimates: dict[str, "Estimate"]
    units: DisplayUnits

    def value(self, name: str) -> float:
        """An estimate as a number; NaN if there is none."""
        return self.estimates[name].value if name in self.estimates else np.nan

    def has(self, name: str) -> bool:
        """Whether the data gave this estimate."""
        return bool(np.isfinite(self.value(name)))

    def __call__(self, name: str) -> str:
        estimate = self.estimates[name]
        return self.units.quote(estimate.value, estimate.unit, estimate.interval)

    def bare(self, name: str) -> str:
        """An estimate without its interval, for a sentence that has many."""
        return self.units.quote(self.value(name), self.estimates[name].unit)

    def percent(self, name: str) -> str:
        """A share in whole per cent, with any interval."""
        low, high = self.estimates[name].interval or (np.nan, np.nan)
        return f"{self.value(name):.0%}" + f" ({100 * low:.0f} to {high:.0%})" * bool(low < high)

    def kind_of_motion(self, name: str, plain: float = 1) -> str:
        """What an exponent's interval says, where that of plain diffusion is `plain`."""
        low, high = self.estimates[name].interval or (np.nan, np.nan)
        if not (high < plain or low > plain):
            return "consistent with plain diffusion"
        if abs(self.value(name) / plain - 1) < SLIGHT:
            return "close to plain diffusion"
        return "subdiffusive" if high < plain else "superdiffusive"


def listing(parts: Iterable[str]) -> str:
    """Join as in "a, b and c"."""
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def compared(method: str, found: "Findings") -> str | None:
    """The quantity by which the report first compares the conditions, if it has any."""
    if (table := found.tables.get("comparisons")) is None:
        return None
    given = set(table.dropna(subset="difference")["quantity"])
    return next((name for name in _module(method).COMPARED if name in given), None)


def finding(method: str, found: "Findings", units: DisplayUnits) -> str:
    """What the analysis found: first how any conditions compare, then the method's own sentence."""
    quote = Quote({estimate.name: estimate for estimate in found.estimates}, units)
    own = _module(method).sentence(found, quote)
    if not (name := compared(method, found)):
        return own
    conditions, table = found.tables["conditions"], found.tables["comparisons"]
    pairs = table[table["quantity"] == name].dropna(subset="difference")
    means = conditions.set_index("condition")[name].dropna()
    unit = quote.estimates[name].unit if name in quote.estimates else ""
    over = "replicates" if "n_replicates" in conditions else "movies"
    how = _comparison(means, pairs, *units.of(unit, means.abs().max()), over)
    return f"{_module(method).COMPARED[name]} {how} All tracks together: {own}"


def _module(method: str) -> ModuleType:
    return import_module(f"sptlab.methods.{method}.finding")


def _comparison(means: pd.Series, pairs: pd.DataFrame, unit: str, factor: float, over: str) -> str:
    """The lowest and the highest condition, and whether their difference is beyond chance."""
    low, high = (
        f"{number(means[name] * factor)} {unit}".strip() + f" in {name}"
        for name in means.sort_values(kind="stable").index[[0, -1]]
    )
    tested = pairs["p_adjusted"].dropna()
    values = f"is {low} and {high}" if len(means) == 2 else f"ranges from {low} to {high}"
    if tested.empty:
        return f"{values}; the {over} allow no test of the difference."
    if len(means) > 2:
        clear = np.sum(tested < SIGNIFICANT)
        return (
            f"{values}; over the {over}, {clear} of {len(tested)} pairs of conditions differ "
            f"(p < {SIGNIFICANT} after Holm's correction)."
        )
    pair: Any = pairs.iloc[0]
    verdict = "they differ" if pair.p_value < SIGNIFICANT else "no difference is shown"
    return f"{values}: {verdict} (p = {pair.p_value:.2g}, {pair.n_a} and {pair.n_b} {over})."
