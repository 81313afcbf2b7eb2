"""The calibration of one track, with its verdict."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sptlab.analyses.calibrate.misfit import chance_ratio, misfits, steps_differ, wanders
from sptlab.analyses.calibrate.pooling import Camera, Pooled, Pooling
from sptlab.analyses.calibrate.reader import Reader
from sptlab.analyses.calibrate.windows import Windows, noise_limit
from sptlab.classical.intervals import LEVELS
from sptlab.classical.traps import METHODS, SUITED, Recording
from sptlab.errors import SptlabError
from sptlab.networks.calibrate import centred
from sptlab.tracks import Source

FITS = "the field fits"
TRIES = 2  # strides, before a track is given up
WIDEST = 20.0  # ratio of an interval's ends beyond which it is no estimate

SLOW = "sampled too slowly for this trap"
SHORT = "too short to show the trap"
CAUSES = {
    **{(name, "above"): SLOW for name in ("k", "k_low", "k_high", "gamma_omega")},
    **{(name, "below"): SLOW for name in ("gamma_omega", "L", "period")},
    **{(name, "below"): f"{SHORT}, or not trapped" for name in ("k", "k_low", "k_high")},
    ("L", "above"): SHORT,
    ("period", "above"): "too short to show the period, or not switching",
    ("barrier", "below"): "no barrier shows",
    ("barrier", "above"): "the barrier is crossed too rarely",
    ("the contrast", "below"): "no switching shows",
}
SHAPES = {
    "harmonic": "the potential is not harmonic",
    "double_well": "the potential is not quartic",
    "rotational": "the trap is not round and harmonic",
}


class CannotTell(Exception):
    """The message is the reason for skipping the track."""


@dataclass(frozen=True)
class Calibration:
    reader: Reader
    windows: Windows
    dt: float  # between the samples that were kept
    pooled: Pooled
    findings: list[str]  # what the field does not explain

    @property
    def verdict(self) -> str:
        return f"the field fits badly: {'; '.join(self.findings)}" if self.findings else FITS

    @property
    def estimates(self) -> dict[str, float]:
        return {
            name + suffix: factor * float(np.quantile(self.pooled.draws[name], level))
            for name, factor in self.reader.factors(self.dt).items()
            for suffix, level in LEVELS.items()
        }

    def window_table(self) -> pd.DataFrame:
        """The network's estimates, and the classical ones about each window's own centre."""
        count, windows = self.reader.settings.windows, self.windows
        starts, factors = (
            windows.spread(count) if count else windows.starts,
            self.reader.factors(self.dt),
        )
        parts = []
        for some in np.array_split(starts, -(-len(starts) // 500)):
            paths = windows.paths(some)
            read = self.reader.network.read(paths)
            columns = {"first_frame": windows.frames[some]}
            columns["last_frame"] = windows.frames[some + windows.length - 1]
            for name, factor in factors.items():
                columns |= {name + s: factor * read.get(name + s, np.nan) for s in LEVELS}
            for method, values in self._classical(paths).items():
                columns |= {f"{name}_{method}": value for name, value in values.items()}
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)

    def classical_table(self) -> pd.DataFrame:
        """From the longest stretch without a gap; square waves, from the median window."""
        switches = "period" in self.reader.trap.parameters
        windows = self.windows
        paths = windows.paths(windows.spread(100)) if switches else windows.longest_stretch[None]
        own = {name: self.estimates[name] for name in self.reader.trap.quantities}
        each = {m: dict(pd.DataFrame(v).median()) for m, v in self._classical(paths).items()}
        return pd.DataFrame([{"method": m} | row for m, row in ({"sptlab": own} | each).items()])

    def _classical(self, paths: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
        recording = Recording(
            centred(paths, self.reader.field.centre), self.dt, self.reader.thermal_energy
        )
        return {name: METHODS[name](recording) for name in SUITED.get(self.reader.trap.field, ())}


def calibrate(
    reader: Reader, positions: np.ndarray, frames: np.ndarray, source: Source
) -> Calibration:
    dt = source.dt or 1.0
    camera = Camera(*reader.settings.known_camera(source), noise_limit(positions, frames))
    if reader.settings.centre == "data":
        positions = centred(positions[None], reader.field.centre)[0]
    reasons = []
    for windows in reader.candidates(positions, frames, dt)[:TRIES]:
        try:
            return _at_stride(reader, windows, dt * windows.stride, camera)
        except CannotTell as reason:
            reasons.append(reason)
    fewest = np.min(reader.plan.samples)
    raise (reasons or [CannotTell(f"too short: no {fewest} samples in a row without a gap")])[0]


def _at_stride(reader: Reader, windows: Windows, dt: float, camera: Camera) -> Calibration:
    paths = windows.paths(windows.starts)
    if (np.ptp(paths, axis=1) == 0).any():
        raise CannotTell("the position stays constant for a whole window")
    pooled = Pooling(reader, windows, camera).fit(paths)
    if not reader.plan.scale_free and steps_differ(paths, pooled.simulated, windows.count):
        raise SptlabError(
            f"The network of {reader.settings.weights} was trained for another bead or camera: "
            "its steps do not match these. Train it with their data.trap.friction, "
            "data.trap.exposure and data.trap.noise, or leave out weights=."
        )
    for name, side in pooled.at_edge.items():
        cause = CAUSES.get((name, side), "too short, or outside the training range")
        raise CannotTell(f"cannot tell: {cause} ({name} may lie {side} the training range)")
    for name, prior in reader.trap.quantities.items():
        low, high = np.quantile(pooled.draws[name], [0.05, 0.95])
        if prior.positive and high > WIDEST * low:
            raise CannotTell(f"cannot tell: too short ({name} is open by a factor over {WIDEST:g})")
    if reader.field.confined:
        about = centred(paths.reshape(1, -1, paths.shape[2]), reader.field.centre).reshape(
            paths.shape
        )
        both = about, pooled.simulated
    else:
        both = centred(paths, "mean"), centred(pooled.simulated, "mean")
    shape = SHAPES.get(reader.trap.field, "the positions are distributed otherwise")
    findings = misfits(*both, windows.count, shape)
    if pooled.excess > chance_ratio(windows.count):
        findings.append("the windows disagree, as if the trap changed")
    if reader.field.confined and wanders(paths, pooled.simulated, windows.count):
        findings.append("the centre wanders")
    return Calibration(reader, windows, dt, pooled, findings)
