"""The sentence with which the report of `msd` opens."""

from sptlab.analysis.finding import Quote
from sptlab.analysis.result import Findings

COMPARED = {"viscosity": "The viscosity", "D": "D"}


def sentence(found: Findings, quote: Quote) -> str:
    """D and the exponent, with whatever else was measured of the fluid, the cage or the cells."""
    if quote.has("D_lower_bound"):
        return f"D is at least {quote('D_lower_bound')}; the search radius hides faster motion."
    if quote.has("L"):
        inside = f", within which D is {quote('D')}" if quote.has("D") else ""
        return f"The particles are confined to a half-width of {quote('L')}{inside}."
    if not quote.has("D"):
        text = "The tracks give no diffusion coefficient."
    elif quote.has("alpha"):
        text = f"D is {quote('D')}, and α = {quote('alpha')} is {quote.kind_of_motion('alpha')}."
    else:
        text = f"The slope of the MSD gives D = {quote('D')}, but no one exponent describes it."
    if quote.has("viscosity"):
        return f"{text} The viscosity is {quote('viscosity')}."
    if quote.has("G_lower_bound"):
        return f"{text} The modulus is at least {quote('G_lower_bound')}."
    if quote.has("speed") and not quote.estimates["speed"].secondary:
        text += f" The mean speed is {quote('speed')}"
        if quote.has("persistence_time"):
            text += f", and the direction persists for {quote('persistence_time')}"
        text += "."
    return text
