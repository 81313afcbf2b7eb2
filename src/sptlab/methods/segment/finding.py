"""The sentence with which the report of `segment` opens."""

from sptlab.analysis.finding import Quote, listing
from sptlab.analysis.result import Findings

COMPARED = {"share_0": "The share of the slowest state"}


def sentence(found: Findings, quote: Quote) -> str:
    """The number of states, and the share and D of each."""
    count = found.summary["states"]
    each = [
        f"{quote.value(f'share_{k}'):.0%} of the points"
        + (f" at D = {quote.bare(f'D_{k}')}" if quote.has(f"D_{k}") else f" in state {k}")
        for k in range(count)
        if quote.has(f"share_{k}")
    ]
    if count == 1:
        speed = f", with D = {quote('D_0')}" if quote.has("D_0") else ""
        return f"The tracks show one state of motion{speed}."
    each[1:] = [text.replace(" of the points", "") for text in each[1:]]
    return f"The tracks are divided into {count} states of motion: {listing(each)}."
