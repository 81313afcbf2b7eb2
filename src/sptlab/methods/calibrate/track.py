"""The calibration of one track by a network: choose a stride, pool the windows, check the fit."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.methods.calibrate.baselines import METHODS, Recording
from sptlab.methods.calibrate.check import judge, steps_differ
from sptlab.methods.calibrate.fields import Values, centred
from sptlab.methods.calibrate.pooling import KnownCamera, Pooling
from sptlab.methods.calibrate.reader import TrapReader
from sptlab.methods.calibrate.spectral_fit import SpectralFit
from sptlab.methods.calibrate.verdicts import Departure, Obstacle, UnusableTrackError, Verdict
from sptlab.methods.calibrate.windows import Windows, covariances, evident_noise, noise_limit
from sptlab.stats.intervals import LEVELS
from sptlab.tracks import Source

TRIES = 3  # strides, before a track is given up


@dataclass(frozen=True)
class Calibration:
    """The fit to one track, with its verdict."""

    reader: TrapReader
    dt: float  # between the samples that were kept
    estimates: dict[str, float]  # each quantity, and the ends of its interval
    verdict: Verdict
    positions: np.ndarray  # (samples, dims) in µm, with any detector's filter undone
    n_samples: int  # that the estimates rest on
    spectrum: SpectralFit | None = None  # of a harmonic trap
    simulated: np.ndarray | None = None  # of any other: windows drawn from the fit
    windows: Windows | None = None  # that the network reads
    raw_windows: Windows | None = None  # the same, as recorded, for the classical methods

    def window_table(self) -> pd.DataFrame:
        """The network's estimates, and the classical ones about each window's own centre."""
        assert self.windows and self.raw_windows
        count, windows = self.reader.settings.windows, self.windows
        starts = windows.spread(count) if count else windows.starts
        factors = self.reader.factors(self.dt)
        parts = []
        for some in np.array_split(starts, -(-len(starts) // 500)):
            read = self.reader.network.read(windows.paths(some))
            columns = {"first_frame": windows.frames[some]}
            columns["last_frame"] = windows.frames[some + windows.length - 1]
            for name, factor in factors.items():
                columns |= {name + s: factor * read.get(name + s, np.nan) for s in LEVELS}
            columns["at_edge"] = self.reader.at_edge(read).any(axis=0)
            for method, values in self._classical(self.raw_windows.paths(some)).items():
                columns |= {f"{name}_{method}": value for name, value in values.items()}
            parts.append(pd.DataFrame(columns).assign(verdict=str(self.verdict)))
        return pd.concat(parts, ignore_index=True)

    def classical_table(self) -> pd.DataFrame:
        """Our estimate beside the classical ones, from the longest stretch or the median window."""
        assert self.raw_windows
        windows, by_window = self.raw_windows, self.reader.field.periodic
        paths = windows.paths(windows.spread(100)) if by_window else windows.longest_stretch[None]
        own = {name: self.estimates[name] for name in self.reader.trap.quantities}
        each = {m: dict(pd.DataFrame(v).median()) for m, v in self._classical(paths).items()}
        return pd.DataFrame([{"method": m} | row for m, row in ({"sptlab": own} | each).items()])

    def _classical(self, paths: np.ndarray) -> dict[str, Values]:
        field = self.reader.field
        recording = Recording(centred(paths, field.centre), self.dt, self.reader.thermal_energy)
        return {name: METHODS[name](recording) for name in field.baselines}


def summarise(draws: Values) -> dict[str, float]:
    """The median and the 90% interval of each quantity, over the draws that have it."""
    known = {name: values[np.isfinite(values)] for name, values in draws.items()}
    return {
        name + suffix: float(np.quantile(values, level))
        for name, values in known.items()
        for suffix, level in LEVELS.items()
        if len(values)
    }


def require_trained_alike(reader: TrapReader, windows: Windows, simulated: np.ndarray) -> None:
    """Refuse windows whose steps differ from those of the bead and camera of the training."""
    if steps_differ(windows.paths(windows.starts), simulated, windows.count):
        raise SptlabError(
            f"The network of {reader.settings.weights} was trained for another bead or camera: "
            "its steps do not match these. Train it with their data.trap.friction, "
            "data.trap.exposure and data.trap.noise, or leave out weights=."
        )


def calibrate_by_network(
    reader: TrapReader, positions: np.ndarray, frames: np.ndarray, source: Source
) -> Calibration:
    """Calibrate a track at the first stride that can tell, or else at the most promising one."""
    dt = source.dt or 1.0
    if reader.detectors:
        each = zip(reader.detectors, positions.T, strict=True)
        positions = np.column_stack([detector.undo(signal, frames) for detector, signal in each])
    camera = KnownCamera(*reader.settings.known_camera(source), noise_limit(positions, frames))
    if reader.settings.centre == "data":
        positions = centred(positions[None], reader.field.centre)[0]
    candidates = reader.candidates(positions, frames, dt)
    if not candidates:
        fewest, stride = reader.window_lengths[0], reader.settings.stride
        apart = f" at stride={stride}" if stride else ""
        raise UnusableTrackError(f"too short: no {fewest} samples in a row{apart} without a gap")
    if reader.plan.scale_free:
        candidates = _within_reach(reader, candidates, positions, frames, camera)
    longest = reader.field.longest_stride(positions, frames)
    if not (candidates := [windows for windows in candidates if windows.stride <= longest]):
        detail = "it turns too far between samples"
        raise UnusableTrackError(Verdict(Obstacle.SLOW_SAMPLING, detail=detail))
    tried: list[Calibration] = []
    while candidates and len(tried) < TRIES:
        windows, *candidates = candidates
        tried.append(found := _at_stride(reader, windows, dt * windows.stride, camera))
        if not found.verdict.obstacle:
            return _past_short_lags(found, candidates, camera)
        if found.verdict.obstacle is Obstacle.SLOW_SAMPLING:
            candidates = [other for other in candidates if other.stride < windows.stride]
        if found.verdict.obstacle in (Obstacle.NOISE, Obstacle.FILTER):  # longer steps outgrow both
            candidates = [other for other in candidates if other.stride >= 4 * windows.stride]
    return tried[0]


def _within_reach(
    reader: TrapReader,
    each: list[Windows],
    positions: np.ndarray,
    frames: np.ndarray,
    camera: KnownCamera,
) -> list[Windows]:
    """The strides that the training range can hold, judged without the network.

    Beyond that range the network finds a wrong trap whose simulations look just like the data.
    """
    covariance = covariances(positions, frames, {1, 2, *(w.stride for w in each)})
    variance = covariance[0]
    noise = evident_noise(covariance, len(frames)) if camera.noise is None else camera.noise
    if noise**2 >= variance:
        raise UnusableTrackError(
            f"localization_error={noise:g} (µm) exceeds the bead's whole spread"
        )
    motion = variance - noise**2
    # The share of its position that the bead keeps from one sample to the next
    kept = {w.stride: covariance[w.stride] / motion for w in each}
    least_step = noise / reader.trap.noise[1]
    each = [w for w in each if not noise or 2 * motion * (1 - kept[w.stride]) > least_step**2]
    if not each:
        raise UnusableTrackError(Verdict(Obstacle.NOISE))
    return each


def _past_short_lags(found: Calibration, others: list[Windows], camera: KnownCamera) -> Calibration:
    """A delayed feedback or the like spoils the shortest lags; longer ones may fit."""
    if Departure.MSD not in found.verdict.departures:
        return found
    assert found.windows
    stride = found.windows.stride
    longer = [windows for windows in others if stride < windows.stride <= 4 * stride]
    for windows in sorted(longer, key=lambda w: w.stride):
        other = _at_stride(found.reader, windows, found.dt * windows.stride / stride, camera)
        if other.verdict.fits:
            where = f"samples {other.dt:g} s apart, where this no longer shows but may bias it"
            return replace(
                other, verdict=replace(found.verdict, detail=f"the estimate is from {where}")
            )
    return found


def _at_stride(reader: TrapReader, windows: Windows, dt: float, camera: KnownCamera) -> Calibration:
    paths = windows.paths(windows.starts)
    if (np.ptp(paths, axis=1) == 0).any():
        raise UnusableTrackError("the position stays constant for a whole window")
    pooled = Pooling(reader, windows, camera).fit(paths)
    if not reader.plan.scale_free:
        require_trained_alike(reader, windows, pooled.simulated)
    return Calibration(
        reader,
        dt,
        summarise(_physical(reader, pooled.draws, dt)),
        judge(reader, windows, paths, pooled),
        windows.positions,
        windows.used,
        simulated=pooled.simulated,
        windows=windows,
        raw_windows=windows,
    )


def _physical(reader: TrapReader, draws: Values, dt: float) -> Values:
    """Draws in the recording's units, with the doubt about a detector's scale."""
    error = max((detector.scale_error for detector in reader.detectors), default=0.0)
    scale = np.random.default_rng(reader.settings.seed).lognormal(0, error, len(draws["noise"]))
    result = {
        name: factor * reader.trap.quantities[name].factor(length=scale) * draws[name]
        for name, factor in reader.factors(dt).items()
    }
    noise = draws["noise"] * reader.trap.free_step(draws["friction"])
    return result | {"exposure": draws["exposure"] * dt, "localization_error": noise}
