"""The calibration of a harmonic trap from its power spectrum, in µm or in a detector's volts.

The spectrum gives the corner frequency f_c and the diffusion coefficient D. In µm, the friction is
γ = kT / D. In volts, γ is Stokes's for the bead's radius, and D then gives the length scale. Either
way the stiffness is k = 2π γ f_c.
"""

from dataclasses import replace

import numpy as np
from scipy.fft import irfft, rfft

from sptlab.methods.calibrate.check import RELAXATIONS, WIDEST, WindowStatistics, log_tails
from sptlab.methods.calibrate.detector import Detector
from sptlab.methods.calibrate.fields import Values
from sptlab.methods.calibrate.periodogram import Periodogram
from sptlab.methods.calibrate.reader import TrapReader
from sptlab.methods.calibrate.spectral_fit import Knowledge, SpectralFit, fit_spectrum
from sptlab.methods.calibrate.spectrum import DIODES, Term
from sptlab.methods.calibrate.track import Calibration, require_trained_alike, summarise
from sptlab.methods.calibrate.verdicts import Departure, Obstacle, UnusableTrackError, Verdict
from sptlab.methods.calibrate.windows import GRAIN, Windows
from sptlab.tracks import Source

LARGEST_RADIUS = 10.0  # µm; more friction than such a bead has is no bead's in a trap
NEAR_WALL = 5.0  # a wall raises the friction by less than this factor
MISFIT = 0.1  # the relative error of the fitted spectrum from which it is said to differ
RELAXATION = 0.25  # k Δt / γ at which the network reads a window best
SURROGATES, SURROGATE_SAMPLES = 40, 20_000
# The terms that the networks have never seen. They allow for exposure and noise themselves.
DETECTOR = DIODES | {Term.HYDRODYNAMICS, Term.ANALOG_FILTER, Term.NO_ALIASING}


def calibrate_harmonic(
    reader: TrapReader, positions: np.ndarray, frames: np.ndarray, source: Source
) -> Calibration:
    """Calibrate one track, (samples, 1), from its spectrum, and list the network's windows."""
    settings, rng = reader.settings, np.random.default_rng(reader.settings.seed)
    stride = np.lcm(settings.stride or 1, np.gcd.reduce(np.diff(frames)))
    kept = (frames - frames[0]) % stride == 0
    signal, places = positions[kept, 0], (frames[kept] - frames[0]) // stride
    if np.sum(np.diff(places) == 1) < GRAIN - 1 or np.ptp(signal) == 0:
        raise UnusableTrackError(f"too short: fewer than {GRAIN} samples that adjoin each other")
    dt, (exposure, noise) = (source.dt or 1.0) * stride, settings.known_camera(source)
    if noise and noise >= signal.std():
        raise UnusableTrackError(f"localization_error={noise:g} exceeds the bead's whole spread")

    energy = reader.thermal_energy if reader.in_microns else None
    share = exposure and exposure / stride
    diode = settings.diode_frequency
    known = Knowledge(dt, settings.bead, settings.radius, energy, share, noise, diode)
    fit = fit_spectrum(Periodogram.of(signal, places), known)
    draws = _physical(fit.draws(rng), known, reader.thermal_energy)
    estimates = summarise(draws)
    if fit.probability_of(*DIODES) < 0.95:
        estimates = {name: v for name, v in estimates.items() if not name.startswith("diode")}

    scale = 1.0 if reader.in_microns else estimates.get("um_per_volt", np.nan)
    detector = detector_of(fit, DETECTOR | {Term.DRIFT})
    restored = detector.undo(signal, places)
    verdict = _obstacle(fit, draws) or Verdict(departures=_departures(fit, restored, places, rng))
    found = Calibration(reader, dt, estimates, verdict, scale * restored[:, None], len(signal), fit)
    if np.isnan(scale) or verdict.obstacle not in (None, Obstacle.NOT_TRAPPED):
        return found
    return _with_windows(found, scale * signal[:, None], frames[kept], stride)


def detector_of(fit: SpectralFit, terms: frozenset[Term] = DETECTOR) -> Detector:
    """What these terms of the best model, and the lines, did to the signal."""
    data = fit.likelihood.data
    recorded = np.where(data.fitted, fit.spectrum(data.frequency), data.spectrum)
    plain = fit.spectrum(data.frequency, terms) if Term.TRAP in fit.fits[0].model else recorded
    return Detector(1.0, 0.0, data.frequency, recorded / plain, data.lines)


def _physical(draws: Values, known: Knowledge, thermal_energy: float) -> Values:
    """Draws of the results in their units, from those of the spectrum's parameters."""
    corner, diffusion = draws["corner"] / known.dt, draws["D"] / known.dt
    result = {"corner_frequency": corner, "exposure": np.nan_to_num(draws["exposure"]) * known.dt}
    result["diode_frequency"] = draws["diode_frequency"] / known.dt
    result["diode_alpha"] = draws["diode_alpha"]
    if known.thermal_energy:
        friction, scale = thermal_energy / diffusion, np.ones(1)
    elif known.radius:
        friction = np.full(len(corner), known.bead.friction(known.radius))
        scale = result["um_per_volt"] = np.sqrt(thermal_energy / friction / diffusion)
    else:
        return result
    k = 2 * np.pi * friction * corner
    result |= {"k": k, "k_pN_per_nm": k / 1e6, "friction": friction}
    return result | {"localization_error": np.nan_to_num(draws["noise"]) * scale}


def _obstacle(fit: SpectralFit, draws: Values) -> Verdict | None:
    """Why the spectrum shows no trap, if it shows none."""
    data, known = fit.likelihood.data, fit.likelihood.known
    low, corner, high = np.quantile(draws["corner_frequency"] * known.dt, [0.05, 0.5, 0.95])
    unclear = fit.probability_of(Term.TRAP) < 0.95 or high > WIDEST * low
    if unclear and fit.probability_of(Term.NOISE) > 0.95 and data.kept < 0.5:
        return Verdict(Obstacle.NOISE, detail="or the bead is stuck, or sampled too slowly")
    if corner > fit.bandwidth or (data.kept < 0.5 and (unclear or high > 0.5)):
        return Verdict(Obstacle.SLOW_SAMPLING, detail="or the bead is stuck")
    if fit.probability_of(Term.LIGHT) > 0.05:
        way_out = "; for a very stiff trap, give diode_frequency=" * (not known.diode_frequency)
        return Verdict(Obstacle.ONLY_DETECTOR, detail=f"the bead may be stuck or lost{way_out}")
    if 2 * np.pi * corner * data.samples < RELAXATIONS:
        return Verdict(Obstacle.NOT_TRAPPED, detail=f"under {RELAXATIONS} relaxation times")
    if unclear:
        return Verdict(Obstacle.NOT_TRAPPED, detail="a power law, as of free motion, fits too")
    if known.thermal_energy:
        bead = replace(known.bead, height=None)
        most = bead.friction(NEAR_WALL * known.radius if known.radius else LARGEST_RADIUS)
        if np.quantile(draws["friction"], 0.05) > most:
            detail = (
                f"its friction would be {np.median(draws['friction']):.3g} fN s/µm, too much for "
                f"{bead.viscosity:.2g} Pa s; if the fluid is thicker, give a rough viscosity="
            )
            return Verdict(Obstacle.STUCK, detail=detail)
    return None


def _departures(
    fit: SpectralFit, x: np.ndarray, places: np.ndarray, rng: np.random.Generator
) -> tuple[Departure, ...]:
    """Compare the positions with Gaussian surrogates that have their spectrum and random phases."""
    thinning = -(-len(x) // SURROGATE_SAMPLES)
    x, adjacent = x[::thinning], np.diff(places[::thinning]) == thinning
    x = (x - x.mean()) / x.std()
    amplitude = rfft(x)
    phases = np.exp(2j * np.pi * rng.random((SURROGATES, len(amplitude)), dtype=np.float32))
    both = x[None], irfft(np.abs(amplitude).astype(np.float32) * phases, len(x))
    levels = np.linspace(-1.75, 1.75, 13)

    def distribution(paths: np.ndarray) -> np.ndarray:
        return np.column_stack([np.mean(paths < level, axis=1) for level in levels])

    def unsteadiness(paths: np.ndarray) -> np.ndarray:
        """The scatter of the logarithm of the variance, between eighths of the recording."""
        variances = [part.var(axis=1) for part in np.array_split(paths, 8, axis=1)]
        return np.log(np.clip(variances, 1e-12, None)).std(axis=0)[:, None]

    tails = (log_tails(np.diff(paths)[:, adjacent]) for paths in both if adjacent.any())
    statistics = {
        Departure.NOT_HARMONIC: WindowStatistics(0.02, *map(distribution, both)),
        Departure.CHANGING: WindowStatistics(0.05, *map(unsteadiness, both)),
    } | ({Departure.STEP_TAILS: WindowStatistics(0.05, *tails)} if adjacent.any() else {})
    found = [departure for departure, each in statistics.items() if each.fails(1)]
    return (*found, *[Departure.SPECTRUM] * (fit.likelihood.misfit > MISFIT))


def _with_windows(
    found: Calibration, recorded: np.ndarray, frames: np.ndarray, stride: int
) -> Calibration:
    """Add the windows that the network reads, if the gaps leave room for any."""
    reader, estimates = found.reader, found.estimates
    fewest, most = reader.window_lengths
    if not reader.plan.scale_free:
        stride = reader.trained_stride(found.dt / stride)
    elif not reader.settings.stride:
        further = RELAXATION / (2 * np.pi * estimates["corner_frequency"] * found.dt)
        stride *= 2 ** int(np.log2(np.clip(further, 1, max(len(frames) / most, 1))))
    centre = found.positions.mean() if reader.settings.centre == "data" else 0
    windows, raw = (
        Windows.cut(x - centre, frames, stride, fewest, most) for x in (found.positions, recorded)
    )
    if windows and not reader.plan.scale_free:
        rng, trap = np.random.default_rng(reader.settings.seed), reader.trap
        values = trap.values(rng.random((200, len(trap.priors))))
        values["k"][:] = estimates["k"] * trap.thermal_energy / reader.thermal_energy
        require_trained_alike(reader, windows, trap.record(values, windows.length, rng))
    dt = found.dt / np.gcd.reduce(np.diff(frames)) * stride
    return replace(found, windows=windows, raw_windows=raw, dt=dt)
