"""The sentence with which the report of `fingerprint` opens."""

from sptlab.analysis.finding import Quote, listing
from sptlab.analysis.result import Findings

COMPARED: dict[str, str] = {}  # the classifier compares the conditions


def sentence(found: Findings, quote: Quote) -> str:
    """The verdict on the conditions or clusters, or the shares of a saved fingerprint's classes."""
    if "classes" not in found.summary:
        return found.summary["finding"]
    classes = enumerate(found.summary["classes"])
    each = (f"{quote.percent(f'share_{k}')} most like {name}" for k, name in classes)
    return f"The tracks are {listing(each)}."
