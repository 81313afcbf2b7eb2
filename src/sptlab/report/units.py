"""The digits and units in which a report shows numbers. Tables on disk keep µm and seconds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

Interval = tuple[float, float] | None
# Each of these takes a unit of the tables to the one shown, with the factor that converts to it.
CELLS = {
    "s": ("min", 1 / 60),
    "1/s": ("1/min", 60.0),
    "µm/s": ("µm/min", 60.0),
    "µm²/s": ("µm²/min", 60.0),
}
ATOMS = {
    "s": ("ps", 1e12),
    "1/s": ("1/ps", 1e-12),
    "µm": ("nm", 1e3),
    "µm²": ("nm²", 1e6),
    "µm/s": ("nm/ps", 1e-9),
    "µm²/s": ("10⁻⁹ m²/s", 1e-3),
}
SMALL = {"s": ("ms", 1e3), "µm": ("nm", 1e3), "Pa s": ("mPa s", 1e3)}  # for values below 0.1
STIFF = {"fN/µm": ("pN/nm", 1e-6)}  # from 0.01 pN/nm on
SLOWEST_MD, FASTEST_CELLS = 1e-7, 20.0  # seconds per frame


@dataclass(frozen=True)
class DisplayUnits:
    """The units that suit an experiment: minutes for cells, and nm and ps for atoms."""

    preferred: Mapping[str, tuple[str, float]] = field(default_factory=dict)

    @classmethod
    def at(cls, dt: float | None) -> Self:
        """Choose them by the seconds per frame. Without those, nothing is converted."""
        if dt is None or SLOWEST_MD <= dt < FASTEST_CELLS:
            return cls()
        return cls(ATOMS if dt < SLOWEST_MD else CELLS)

    def of(self, unit: str, size: float = math.nan) -> tuple[str, float]:
        """The unit to show in place of `unit` for values of this size, and the factor to it."""
        choices = SMALL if 0 < abs(size) < 0.1 else STIFF if abs(size) >= 1e4 else {}
        return self.preferred.get(unit) or choices.get(unit, (unit, 1.0))

    def quote(self, value: float, unit: str = "", interval: Interval = None) -> str:
        """A value as it stands in a sentence.

        Examples
        --------
        >>> DisplayUnits().quote(0.0010234, "Pa s", (0.000998, 0.001043))
        '1.023 mPa s (0.998 to 1.043)'
        """
        unit, factor = self.of(unit, value)
        text, span = rounded(value, interval, factor)
        unit = f"× {unit}" if unit.startswith("10") else unit
        return " ".join(filter(None, [text, unit, span and f"({span})"]))


def rounded(value: float, interval: Interval = None, factor: float = 1) -> tuple[str, str]:
    """A value and its interval, times `factor`, as text. What is not known is empty.

    All three end at the second digit of the interval's width. A lone value has three digits.

    Examples
    --------
    >>> rounded(0.380754, (0.18, 0.5341)), rounded(1122.3)
    (('0.38', '0.18 to 0.53'), ('1120', ''))
    """
    value = float(value) * factor
    low, high = (float(end) * factor for end in interval or (math.nan, math.nan))
    if not 0 < high - low < math.inf:
        bound = math.isfinite(low) and not math.isfinite(value) and not math.isfinite(high)
        return number(value), f"{number(low)} or more" if bound else ""
    place = _magnitude(high - low) - 1
    # A quantity that is surely positive keeps two digits, though its interval may span decades.
    value_text, low_text, high_text = (
        _to_place(one, min(place, _magnitude(one) - 1) if low > 0 else place)
        for one in (value, low, high)
    )
    return value_text, f"{low_text} to {high_text}"


def number(value: float, digits: int = 3) -> str:
    """A number with so many significant digits. A count keeps all of its own."""
    if float(value).is_integer() and abs(value) < 1e9:
        return str(int(value))
    return _to_place(value, _magnitude(value) + 1 - digits)


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0


def _to_place(value: float, place: int) -> str:
    """Round to a multiple of 10 ** place."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if (value := round(value, -place)) == 0:
        return "0"
    if -4 <= _magnitude(value) < 6:
        return f"{value:.{max(-place, 0)}f}"
    return f"{value:.{max(_magnitude(value) - place, 0)}e}"
