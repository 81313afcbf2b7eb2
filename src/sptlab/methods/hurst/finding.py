"""The sentence with which the report of `hurst` opens."""

from sptlab.analysis.finding import Quote
from sptlab.analysis.result import Findings

COMPARED = {"hurst": "The Hurst exponent"}


def sentence(found: Findings, quote: Quote) -> str:
    """The median H, and what it says of the motion."""
    if not quote.has("hurst"):
        return f"There is no Hurst exponent, as {quote.estimates['hurst'].meaning}."
    return f"The median H is {quote('hurst')}, which is {quote.kind_of_motion('hurst', 0.5)}."
