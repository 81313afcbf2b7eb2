"""The scale of space and time: what the file states, unless an option overrides it."""

from math import isclose

from sptlab.errors import SptlabError
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.units import (
    FILE_UNIT,
    FRAME,
    MICRONS,
    PIXEL,
    SECONDS,
    length_unit,
    time_unit,
)
from sptlab.tracks import MICRON


def length_scale(
    stated: list[str], options: ReadOptions, notes: list[str]
) -> tuple[list[float], str]:
    """The factor for each axis and the unit that results, from each axis's stated unit."""
    known = [length_unit(text) for text in stated]
    named = {unit for unit in known if unit}
    if len(named) > 1 and (PIXEL in named or None in known or options.pixel_size or options.unit):
        raise SptlabError(
            f"the axes are in different units ({', '.join(text or '?' for text in stated)}). "
            "Convert them to one unit, or leave one out, as with columns.z=none."
        )
    if len(named) > 1:
        return [MICRONS[str(unit)] for unit in known], MICRON
    unit = next(iter(named), None)
    factor = options.pixel_size or MICRONS.get(options.unit or unit or "")
    if unit in MICRONS and factor != MICRONS[unit]:
        option = f"pixel_size={factor:g}" if options.pixel_size else f"unit={options.unit}"
        notes.append(f"The file gives its positions in {unit}; {option} overrides that.")
    elif unit == PIXEL and options.unit in MICRONS:
        notes.append(f"The file gives its positions in pixels; unit={options.unit} overrides that.")
    elif not (unit or factor) and stated[0]:
        notes.append(f"The unit {stated[0]!r} is not known. Give unit= or pixel_size=.")
    if options.pixel_size and len(stated) == 3:
        notes.append("pixel_size= scales z as it does x and y: z must not be in slices.")
    if factor:
        return [factor] * len(stated), MICRON
    return [1.0] * len(stated), options.unit or unit or FILE_UNIT


def stated_interval(step: float, stated: str, trackmate: bool, notes: list[str]) -> float | None:
    """Seconds per frame, from a file's time per frame and its unit, if they are sound."""
    unit = time_unit(stated)
    if unit == FRAME and step == 1:
        return None
    if stated and unit not in SECONDS:
        notes.append(f"The file's interval of {step:g} is in {stated!r}, no unit of time.")
    elif step == 1 and trackmate and unit in (None, "s"):
        notes.append("The file's interval of 1 s is TrackMate's default, so it is not used.")
    elif unit:
        return step * SECONDS[unit]
    elif step >= 1 or trackmate:
        notes.append(f"The times, {step:g} apart, have no unit, so they give no frame interval.")
    else:
        notes.append(f"The times, {step:g} apart, have no unit and are taken as seconds.")
        return step
    return None


def frame_interval(stated: float | None, options: ReadOptions, notes: list[str]) -> float | None:
    if options.dt and stated and not isclose(options.dt, stated, rel_tol=1e-3):
        notes.append(f"The file gives {stated:g} s per frame; dt={options.dt:g} overrides that.")
    return options.dt or stated
