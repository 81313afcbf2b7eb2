"""The sentence with which the report of `anomalous` opens."""

from sptlab.analysis.finding import Quote
from sptlab.analysis.result import Findings
from sptlab.methods.anomalous.analysis import NAMES

COMPARED = {"alpha": "The mean α"}


def sentence(found: Findings, quote: Quote) -> str:
    """The mean exponent, and the commonest model of motion."""
    if not (model := found.summary["model"]):
        return "No track could be used."
    share = quote.percent(f"{model}_share")
    commonest = f"The commonest kind, in {share} of the tracks, is {NAMES[model]}."
    if not quote.has("alpha"):
        return f"Most tracks follow no power law, so there is no mean α. {commonest}"
    return f"The mean α is {quote('alpha')}, which is {quote.kind_of_motion('alpha')}. {commonest}"
