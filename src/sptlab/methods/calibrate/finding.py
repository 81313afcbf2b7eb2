"""The sentence with which the report of `calibrate` opens."""

from sptlab.analysis.finding import Quote, listing
from sptlab.analysis.result import Findings

COMPARED = {"k": "The stiffness", "barrier": "The barrier", "k_high": "The higher stiffness"}
WORDS = {
    "k": "the stiffness",
    "corner_frequency": "the corner frequency",
    "um_per_volt": "the length scale",
    "friction": "the friction",
    "barrier": "the barrier",
    "period": "the period",
    "gamma_omega": "γΩ",
}
MOST_NAMED = 3


def sentence(found: Findings, quote: Quote) -> str:
    """The parameters of the field, and whether it fits."""
    verdict = found.summary["verdict"]
    names = [e.name for e in found.estimates if not (e.nuisance or e.secondary)]
    each = [f"{WORDS.get(name, name)} is {quote(name)}" for name in names if quote.has(name)]
    if not each:
        return f"There is no calibration: {verdict.removeprefix('cannot tell: ')}."
    answered = sum(map(bool, found.per_track["verdict"]))
    text = f"in the median of {answered} tracks, " * (answered > 1) + listing(each[:MOST_NAMED])
    text = text[0].upper() + text[1:] if text.startswith(("in ", "the ")) else text  # no symbol
    return f"{text}. {verdict[0].upper()}{verdict[1:]}."
