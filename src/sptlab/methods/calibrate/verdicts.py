"""Whether a recording can tell, and whether the field fits it."""

import numpy as np

from sptlab.methods.calibrate.misfit import chance_ratio, is_oval, misfits, trends, wanders
from sptlab.methods.calibrate.network import centred
from sptlab.methods.calibrate.pooling import Pooled
from sptlab.methods.calibrate.reader import Reader
from sptlab.methods.calibrate.windows import Windows

FITS, BAD, CANNOT = "the field fits", "the field fits badly", "cannot tell: "
WIDEST = 20.0  # ratio of an interval's ends beyond which it is no estimate
RELAXATIONS = 20  # free diffusion often looks like a trap that relaxes fewer times

SLOW = "sampled too slowly for this trap"
SHORT = "too short to show the trap"
NOISY = "the localisation error hides the motion"
ONE_WELL = "there is one well, or the barrier is crossed too rarely"
CAUSES = {
    **{(name, "above"): SLOW for name in ("k", "k_low", "k_high", "gamma_omega")},
    **{(name, "below"): SLOW for name in ("gamma_omega", "L", "period")},
    **{(name, "below"): f"{SHORT}, or not trapped" for name in ("k", "k_low", "k_high")},
    ("L", "above"): SHORT,
    ("period", "above"): "too short to show the period, or not switching",
    ("barrier", "below"): "no barrier shows",
    ("barrier", "above"): ONE_WELL,
    ("the contrast", "below"): "no switching shows",
}
SHAPES = {
    "harmonic": "the potential is not harmonic",
    "double_well": "the potential is not quartic",
    "rotational": "the trap is not round and harmonic",
}


def judge(reader: Reader, windows: Windows, paths: np.ndarray, pooled: Pooled) -> str:
    if obstacle := _obstacle(reader, windows, pooled):
        return CANNOT + obstacle
    findings = _findings(reader, windows, paths, pooled)
    return f"{BAD}: {'; '.join(findings)}" if findings else FITS


def _obstacle(reader: Reader, windows: Windows, pooled: Pooled) -> str | None:
    trap, draws = reader.trap, pooled.draws
    for name, side in pooled.at_edge.items():
        cause = CAUSES.get((name, side), "too short, or outside the training range")
        return f"{cause} ({name} may lie {side} the training range)"
    if reader.plan.scale_free and np.median(draws["noise"]) > 0.85 * trap.noise[1]:
        return f"{NOISY} (it may lie above the training range)"
    for name in draws.keys() & {"k", "k_low"} if reader.field.confined else ():
        if np.median(draws[name] / draws["friction"]) * trap.dt * windows.used < RELAXATIONS:
            return f"{SHORT}, or not trapped (under {RELAXATIONS} relaxation times)"
    span = np.ptp(np.quantile(windows.positions, [0.01, 0.99]))
    if trap.field == "double_well" and span < 1.8 * np.median(draws["L"]):
        return f"{ONE_WELL} (under 1% of the samples lie in a second well)"  # skew is no evidence
    for name, prior in trap.quantities.items():
        low, high = np.quantile(draws[name], [0.05, 0.95])
        if prior.positive and high > WIDEST * low:
            return f"{SHORT} ({name} is open by a factor over {WIDEST:g})"
    return None


def _likeliest_centre(x: np.ndarray, half_width: float) -> float:
    """Where the mean quartic energy is least; the midpoint errs when one well is seldom visited."""
    shifts = np.linspace(-0.5, 0.5, 1001) * half_width
    mean, m2, m3 = (np.mean(power) for power in (x, x * x, x * x * x))
    second = shifts**2 - 2 * mean * shifts
    fourth = shifts**4 - 4 * mean * shifts**3 + 6 * m2 * shifts**2 - 4 * m3 * shifts
    return float(shifts[np.argmin(fourth - 2 * half_width**2 * second)])


def _findings(reader: Reader, windows: Windows, paths: np.ndarray, pooled: Pooled) -> list[str]:
    if reader.field.confined:
        about = centred(paths.reshape(1, -1, paths.shape[2]), reader.field.centre)
        if reader.trap.field == "double_well":
            about = about - _likeliest_centre(about.ravel(), np.median(pooled.draws["L"]))
        both = about.reshape(paths.shape), pooled.simulated
    else:
        both = centred(paths, "mean"), centred(pooled.simulated, "mean")
    shape = SHAPES.get(reader.trap.field, "the positions are distributed otherwise")
    findings = misfits(*both, pooled.places, windows.count, shape)
    if pooled.excess > chance_ratio(windows.count):
        findings.append("the windows disagree, as if the trap changed")
    both = paths, pooled.simulated
    if reader.field.confined and (wanders(*both, windows.count) or trends(*both)):
        findings.append("the centre wanders")
    if reader.trap.field == "rotational" and is_oval(*both, windows.count):
        findings.append("the trap is stiffer along one axis")
    return findings
