"""Units of length and time: how files spell them, and the scale that file and options give."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sptlab.errors import SptlabError
from sptlab.report.notes import Remark
from sptlab.tracks import MICRON, VOLT

if TYPE_CHECKING:
    from sptlab.io.options import ReadOptions

PIXEL = "pixel"
FILE_UNIT = "file unit"
FRAME = "frame"

MICRONS = {"m": 1e6, "cm": 1e4, "mm": 1e3, MICRON: 1.0, "nm": 1e-3, "angstrom": 1e-4}
SECONDS = {
    "d": 86400.0,
    "h": 3600.0,
    "min": 60.0,
    "s": 1.0,
    "ms": 1e-3,
    "µs": 1e-6,
    "ns": 1e-9,
    "ps": 1e-12,
    "fs": 1e-15,
}
UNIT_NAMES = ("m", "cm", "mm", "um", "nm", "angstrom", PIXEL, VOLT)
VOLTS = {VOLT: 1.0, "mV": 1e-3}

_METRE = "met(er|re)s?"
_SECOND = "sec(ond)?s?"
_LENGTHS = {
    "m": f"m|{_METRE}",
    "cm": f"cm|centi{_METRE}",
    "mm": f"mm|milli{_METRE}",
    MICRON: f"[uμ]m|mum|microns?|micro{_METRE}",
    "nm": f"nm|nano{_METRE}",
    "angstrom": "[aå]|[aå]ngstr[oö]ms?",
    PIXEL: "px|pix|pixels?",
    VOLT: "v|volts?",
    "mV": "mv|millivolts?",
}
_TIMES = {
    "d": "days?",
    "h": "h|hrs?|hours?",
    "min": "mins?|minutes?",
    "s": f"s|{_SECOND}",
    "ms": f"ms|m(illi)?{_SECOND}",
    "µs": f"[uμ]s|([uμ]|micro){_SECOND}",
    "ns": "ns",
    "ps": "ps",
    "fs": "fs",
    FRAME: "frames?",
}


def _lookup(text: str, spellings: Mapping[str, str]) -> str | None:
    text = text.strip(" ()[]").casefold()  # folds the micro sign into Greek mu
    return next((unit for unit, pattern in spellings.items() if re.fullmatch(pattern, text)), None)


def length_unit(text: str) -> str | None:
    """A key of MICRONS or VOLTS, or PIXEL, or None for anything else."""
    return _lookup(text, _LENGTHS)


def time_unit(text: str) -> str | None:
    """A key of SECONDS, or FRAME, or None for anything else."""
    return _lookup(text, _TIMES)


def length_scale(
    stated: Mapping[str, str], sizes: Mapping[str, float], options: "ReadOptions", notes: list[str]
) -> tuple[list[float], str]:
    """Return the factor for each axis, and the unit that results.

    `stated` is each axis's unit as the file spells it, and `sizes` is `pixel_size=` by axis.
    """
    if sizes and not sizes.keys() >= stated.keys():
        raise SptlabError(f"it has {len(stated)} axes. Give pixel_size= one size, or one for each.")
    known = [length_unit(text) for text in stated.values()]
    named = {unit for unit in known if unit}
    if len(named) > 1:
        if not set(known) <= MICRONS.keys() or sizes or options.unit:
            listed = ", ".join(text or "?" for text in stated.values())
            raise SptlabError(
                f"the axes are in different units ({listed}). "
                "Convert them to one unit, or leave one out, as with columns.z=none."
            )
        return [MICRONS[str(unit)] for unit in known], MICRON

    own = next(iter(named), None)
    unit = options.unit or own
    if own in VOLTS and options.unit in MICRONS:
        raise SptlabError(
            f"its signal is in {own}, not {options.unit}. Leave out unit=, or give the µm per "
            f"{own} as pixel_size=."
        )
    factors = [sizes[axis] for axis in stated] if sizes else [(MICRONS | VOLTS).get(unit or "", 1)]
    if own in MICRONS and set(factors) != {MICRONS[own]}:
        option = f"pixel_size={factors[0]:g}" if sizes else f"unit={options.unit}"
        notes.append(f"The file gives its positions in {own}; {option} overrides that.")
    elif own == PIXEL and options.unit in MICRONS:
        notes.append(f"The file gives its positions in pixels; unit={options.unit} overrides that.")
    elif not (unit or sizes) and stated["x"]:
        notes.append(f"The unit {stated['x']!r} is not known. Give unit= or pixel_size=.")
    if isinstance(options.pixel_size, float) and len(stated) == 3:
        notes.append("pixel_size= scales z as it does x and y. For slices, give three sizes.")
    if sizes:
        return factors, MICRON
    scaled = MICRON if unit in MICRONS else VOLT if unit in VOLTS else unit or FILE_UNIT
    return factors * len(stated), scaled


def stated_interval(step: float, stated: str, trackmate: bool, notes: list[str]) -> float | None:
    """Seconds per frame, from a file's time per frame and its unit, if they are sound."""
    unit = time_unit(stated)
    if unit == FRAME and step == 1:
        return None
    if stated and unit not in SECONDS:
        notes.append(f"The file's interval of {step:g} is in {stated!r}, no unit of time.")
    elif step == 1 and trackmate and unit in (None, "s"):
        notes.append(
            Remark("The file's interval of 1 s is TrackMate's default, so it is not used.")
        )
    elif unit:
        return step * SECONDS[unit]
    elif step >= 1 or trackmate:
        notes.append(f"The times, {step:g} apart, have no unit, so they give no frame interval.")
    else:
        notes.append(f"The times, {step:g} apart, have no unit and are taken as seconds.")
        return step
    return None
