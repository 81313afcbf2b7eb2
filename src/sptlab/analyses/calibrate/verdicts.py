"""Whether a recording can tell, and whether the field fits it."""

import numpy as np

from sptlab.analyses.calibrate.misfit import chance_ratio, misfits, wanders
from sptlab.analyses.calibrate.pooling import Pooled
from sptlab.analyses.calibrate.reader import Reader
from sptlab.analyses.calibrate.windows import Windows
from sptlab.networks.calibrate import centred

FITS, BAD, CANNOT = "the field fits", "the field fits badly", "cannot tell: "
WIDEST = 20.0  # ratio of an interval's ends beyond which it is no estimate
RELAXATIONS = 20  # free diffusion often looks like a trap that relaxes fewer times

SLOW = "sampled too slowly for this trap"
SHORT = "too short to show the trap"
NOISY = "the localisation error hides the motion"
CAUSES = {
    **{(name, "above"): SLOW for name in ("k", "k_low", "k_high", "gamma_omega")},
    **{(name, "below"): SLOW for name in ("gamma_omega", "L", "period")},
    **{(name, "below"): f"{SHORT}, or not trapped" for name in ("k", "k_low", "k_high")},
    ("L", "above"): SHORT,
    ("period", "above"): "too short to show the period, or not switching",
    ("barrier", "below"): "no barrier shows",
    ("barrier", "above"): "there is one well, or the barrier is crossed too rarely",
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
    if reader.plan.scale_free and np.quantile(draws["noise"], 0.05) > 0.8 * trap.noise[1]:
        return f"{NOISY} (it may lie above the training range)"
    for name in draws.keys() & {"k", "k_low"} if reader.field.confined else ():
        if np.median(draws[name] / draws["friction"]) * trap.dt * windows.used < RELAXATIONS:
            return f"{SHORT}, or not trapped (under {RELAXATIONS} relaxation times)"
    for name, prior in trap.quantities.items():
        low, high = np.quantile(draws[name], [0.05, 0.95])
        if prior.positive and high > WIDEST * low:
            return f"{SHORT} ({name} is open by a factor over {WIDEST:g})"
    return None


def _findings(reader: Reader, windows: Windows, paths: np.ndarray, pooled: Pooled) -> list[str]:
    if reader.field.confined:
        about = centred(paths.reshape(1, -1, paths.shape[2]), reader.field.centre)
        both = about.reshape(paths.shape), pooled.simulated
    else:
        both = centred(paths, "mean"), centred(pooled.simulated, "mean")
    shape = SHAPES.get(reader.trap.field, "the positions are distributed otherwise")
    findings = misfits(*both, windows.count, shape)
    if pooled.excess > chance_ratio(windows.count):
        findings.append("the windows disagree, as if the trap changed")
    if reader.field.confined and wanders(paths, pooled.simulated, windows.count):
        findings.append("the centre wanders")
    return findings
