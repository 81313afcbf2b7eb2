"""Units of length and time, as files spell them."""

import re
from collections.abc import Mapping

from sptlab.tracks import MICRON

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
UNIT_NAMES = ("m", "cm", "mm", "um", "nm", "angstrom", PIXEL)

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
    """A key of MICRONS, or PIXEL, or None for anything else."""
    return _lookup(text, _LENGTHS)


def time_unit(text: str) -> str | None:
    """A key of SECONDS, or FRAME, or None for anything else."""
    return _lookup(text, _TIMES)
