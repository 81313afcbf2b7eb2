"""The sentence with which the report of `populations` opens."""

from sptlab.analysis.finding import Quote, listing
from sptlab.analysis.result import Findings

COMPARED = {"bound_fraction": "The bound fraction"}


def sentence(found: Findings, quote: Quote) -> str:
    """The bound fraction, and the states."""
    count = found.summary["states"]
    bound = f"{quote.percent('bound_fraction')} of the molecules are bound."
    if count == 1:
        return f"{bound} There is one state, with D = {quote('D_0')}."
    each = (f"{quote.value(f'fraction_{k}'):.0%} at {quote.bare(f'D_{k}')}" for k in range(count))
    return f"{bound} There are {count} states: {listing(each)}."
