"""The options of reading."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from sptlab.errors import unknown
from sptlab.io.tabular.columns import NAMES
from sptlab.io.tabular.units import PIXEL, SECONDS, UNIT_NAMES, length_unit, time_unit
from sptlab.options import Options, listed
from sptlab.tracks import AXES, VOLT


def _words(value: Any) -> tuple[str, ...]:
    items = listed(value)
    return tuple(" ".join(map(str, items if isinstance(items, Iterable) else [items])).split())


def _pairs(value: Any) -> dict[str, Any]:
    """A mapping from Python, or `1:16,2:1` from a command line."""
    if isinstance(value, dict):
        return {str(key): item for key, item in value.items()}
    return {word.partition(":")[0]: word.partition(":")[2] for word in _words(value)}


def _seconds(value: Any) -> Any:
    """A number of seconds, or a time with its unit, such as `2fs`."""
    found = re.fullmatch(r"([\d.]+(?:[eE][-+]?\d+)?)\s*(\D+)", str(value))
    if found and (unit := time_unit(found[2])) in SECONDS:
        return float(f"{float(found[1]) * SECONDS[unit]:.15g}")
    return value


def _sizes(value: Any) -> Any:
    """One size as a number, or one for each axis as a tuple. `none` is a size of 0."""
    if value is None or value is False:
        return None if value is None else 0
    sizes = tuple("0" if word.lower() == "none" else word.strip("()") for word in _words(value))
    if not 1 <= len(sizes) <= len(AXES):
        raise ValueError("give one number, or one for each axis")
    return sizes if sizes[1:] else sizes[0]


Seconds = Annotated[PositiveFloat, BeforeValidator(_seconds)]


class ReadOptions(Options):
    """What a file cannot tell, or tells wrongly."""

    dt: Seconds | None = None
    """Seconds per frame, or a time with its unit, such as 40ms."""

    timestep: Seconds | None = None
    """Seconds per MD step, or a time with its unit, such as 2fs."""

    pixel_size: Annotated[
        PositiveFloat | tuple[PositiveFloat, ...] | None, BeforeValidator(_sizes)
    ] = None
    """µm per file unit: one size, or one for each axis, such as 0.1,0.1,0.5."""

    box: Annotated[
        NonNegativeFloat | tuple[NonNegativeFloat, ...] | None, BeforeValidator(_sizes)
    ] = None
    """The edge of a periodic box in file units, or one for each axis; none if there is no box."""

    unit: str | None = None
    """The file's unit of length by name: m, mm, um, nm, angstrom or pixel; or V for a signal."""

    columns: dict[str, int | str | None] = Field(default_factory=dict)
    """The column for x, y, z, frame, t, track, label or file: a name, a position from 0 or none."""

    variable: str | None = None
    """The variable of a MAT, npz or HDF5 file, or the sheet of a workbook, with the tracks."""

    types: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    """MD: the atom types to keep, such as 1,2. DeepLabCut and SLEAP: the body parts."""

    min_likelihood: float = Field(default=0.6, ge=0, le=1)
    """DeepLabCut: points with a lower likelihood are left out."""

    molecules: bool = False
    """MD: follow the centre of mass of each molecule's kept atoms."""

    masses: Annotated[dict[str, PositiveFloat], BeforeValidator(_pairs)] = Field(
        default_factory=dict
    )
    """MD: the mass of each atom type, such as 1:15.999,2:1.008, where the files give none."""

    topology: Annotated[str, BeforeValidator(str)] | None = None
    """MD: the file with atom types, molecules and masses, where the trajectory lacks them."""

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str | None) -> str | None:
        if unit is not None and length_unit(unit) is None:
            raise ValueError(str(unknown("unit", unit, UNIT_NAMES)).removesuffix("."))
        return unit and length_unit(unit)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for role in self.columns.keys() - NAMES.keys():
            raise unknown("option", f"columns.{role}", (f"columns.{name}" for name in NAMES))
        if self.pixel_size and self.unit not in (None, PIXEL, VOLT):
            raise ValueError("pixel_size= and unit= both set the scale. Give one of them.")
        if self.dt and self.timestep:
            raise ValueError("dt= and timestep= both set the frame interval. Give one of them.")
        return self

    def per_axis(self, option: str, axes: Iterable[str]) -> dict[str, float]:
        """Return `pixel_size` or `box` by axis, for a file with these axes; empty if not given."""
        sizes, axes = getattr(self, option), list(axes)
        if not isinstance(sizes, tuple):
            return {} if sizes is None else dict.fromkeys(axes, sizes)
        return dict(zip(axes if len(axes) == len(sizes) else AXES, sizes, strict=False))
