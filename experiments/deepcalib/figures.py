"""A recording's reference values are found as the paper finds them."""

from ..lab import Lab
from ..sheet import Sheet
from .fields import DOUBLE_WELL, HARMONIC, ROTATIONAL, SWITCHING
from .recorded import ANALYSIS, recorded
from .simulated import simulated


def fig1(lab: Lab, sheet: Sheet) -> None:
    simulated(lab, sheet, HARMONIC)


def fig2(lab: Lab, sheet: Sheet) -> None:
    sheet.skip("the paper's (a)", "It is a drawing of the set-up.")
    if found := recorded(lab, sheet, HARMONIC):
        reference = found.whole("variance")[0]
        sheet.result("recorded k (fN/µm)", reference["k"], "variance")
        found.compare(sheet, reference, "variance, all frames")


def fig3(lab: Lab, sheet: Sheet) -> None:
    simulated(lab, sheet, DOUBLE_WELL)


def fig4(lab: Lab, sheet: Sheet) -> None:
    sheet.columns = 2
    if found := recorded(lab, sheet, DOUBLE_WELL):
        reference = found.whole("extrema")[0]
        sheet.result("recorded L (µm)", reference["L"], "extrema")
        sheet.result("recorded barrier (kT)", reference["barrier"], "extrema")
        found.compare(sheet, reference, "extrema, all frames")


def fig5(lab: Lab, sheet: Sheet) -> None:
    sheet.columns = 4
    simulated(lab, sheet, ROTATIONAL)
    if found := recorded(lab, sheet, ROTATIONAL):
        reference, friction = found.whole("forma")
        methods = {"forma": reference | {"friction": friction}, ANALYSIS: found.result.summary}
        times = {"relaxation time γ/k": "k", "rotation time 1/Ω": "gamma_omega"}
        for method, fit in methods.items():
            for time, name in times.items():
                sheet.result(f"recorded {time} (s)", fit["friction"] / fit[name], method)
        sheet.warnings.append(
            "Set the published times against FORMA's, which ignores the camera's blur as the paper "
            "does. The analysis allows for blur, and so finds less friction."
        )
        sheet.result("recorded k (fN/µm)", reference["k"], "forma")
        sheet.result("recorded gamma_omega (fN/µm)", reference["gamma_omega"], "forma")
        found.compare(sheet, reference, "FORMA, all frames")


def fig6(lab: Lab, sheet: Sheet) -> None:
    sheet.columns = 4
    simulated(lab, sheet, SWITCHING)
    if found := recorded(lab, sheet, SWITCHING):
        published = sheet.entry.published.items()  # measured apart, in traps that did not switch
        reference = {q.split()[1]: p.value for q, p in published if q.startswith("recorded")}
        sheet.warnings.append("The published stiffnesses are of other recordings, of steady traps.")
        found.compare(sheet, reference, "published")
