"""The sentence with which the report of `changepoint` opens."""

from sptlab.analysis.finding import Quote
from sptlab.analysis.result import Findings

COMPARED = {"D": "D"}


def sentence(found: Findings, quote: Quote) -> str:
    """D, and the time from which the motion is normal."""
    text = "The tracks give no self-diffusion coefficient."
    if quote.has("D"):
        late = quote.value("fit_start") > 0
        since = f", without the first {quote('fit_start')}" if late else ""
        text = f"D is {quote('D')}{since}."
    if quote.has("D_infinite"):
        text = f"{text[:-1]}, or {quote('D_infinite')} in an infinite box."
    if quote.has("normal_at_start"):
        first, last = (quote.percent(f"normal_at_{when}") for when in ("start", "end"))
        text += (
            f" The motion is normal in {first} of the particles at the start, {last} at the end."
        )
    return text
