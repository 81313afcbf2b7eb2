"""The sentence with which the report of `local` opens."""

from sptlab.analysis.finding import Quote, listing
from sptlab.analysis.result import Findings
from sptlab.methods.local.labels import STATES

COMPARED = {"alpha": "The mean α"}


def sentence(found: Findings, quote: Quote) -> str:
    """How the points divide among the states, and the exponent of those that move."""
    if not found.estimates:
        return "No track could be used."
    shares = sorted(((quote.value(f"share_{state}"), state) for state in STATES), reverse=True)
    text = f"The points are {listing(f'{s:.0%} {state}' for s, state in shares if s >= 0.005)}."
    if quote.has("alpha"):
        text += f" Those that move have a mean α of {quote('alpha')} and a K of {quote('K')}."
    return text
