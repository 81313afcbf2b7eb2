"""The range of a physical parameter, and how its unit follows a change of scale."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import field_validator, model_validator

from sptlab.errors import unknown
from sptlab.options import Options
from sptlab.simulate.stream import Range

BOLTZMANN = 0.01380649  # fN µm per kelvin
KNEE = 0.02  # share of the largest value below which a symlog prior is uniform

# unit -> its powers of energy, length and time
DIMENSIONS = {
    "": (0, 0, 0),
    "kT": (0, 0, 0),
    "µm": (0, 1, 0),
    "s": (0, 0, 1),
    "1/s": (0, 0, -1),
    "fN": (1, -1, 0),
    "fN/µm": (1, -2, 0),
    "fN s/µm": (1, -2, 1),
}


class Prior(Options):
    """The range that a parameter is drawn from, with its unit."""

    range: Range[float]
    unit: str = ""
    spacing: Literal["linear", "log", "symlog"] = "linear"

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        unit = unit.replace("um", "µm").replace("μ", "µ")
        if unit not in DIMENSIONS:
            raise ValueError(str(unknown("unit", unit, DIMENSIONS)).removesuffix("."))
        return unit

    @model_validator(mode="after")
    def _log_is_positive(self) -> Self:
        if self.spacing == "log" and not self.positive:
            raise ValueError("a log range must start above 0; use spacing: symlog or linear")
        return self

    @property
    def positive(self) -> bool:
        return self.range[0] > 0

    @property
    def fixed(self) -> bool:
        return self.range[0] == self.range[1]

    def ppf(self, place: np.ndarray) -> np.ndarray:
        """The value at a quantile of the prior: the percent point function, as SciPy calls it."""
        low, high = self._even(np.array(self.range))
        even = low + place * (high - low)
        if self.spacing == "symlog":
            return self._knee * np.sinh(even)
        return np.exp(even) if self.spacing == "log" else even

    def place(self, value: np.ndarray) -> np.ndarray:
        """The inverse of `ppf`; beyond 0 to 1 outside the range."""
        low, high = self._even(np.array(self.range))
        return (self._even(value) - low) / (high - low or 1)

    def factor(self, energy: Any = 1, length: Any = 1, time: Any = 1) -> Any:
        """What the value is multiplied by when kT, all lengths and all times are."""
        powers = DIMENSIONS[self.unit]
        return energy ** powers[0] * length ** powers[1] * time ** powers[2]

    @property
    def _knee(self) -> float:
        return KNEE * max(map(abs, self.range))

    def _even(self, value: np.ndarray) -> np.ndarray:
        if self.spacing == "symlog":
            return np.arcsinh(value / self._knee)
        return np.log(value) if self.spacing == "log" else value
