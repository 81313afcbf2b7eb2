"""The analysis `calibrate`, which takes each track as a recording of its own trap.

A harmonic trap is calibrated from its spectrum (`harmonic`), and any other by a network (`track`).
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from sptlab.analysis.result import Estimate, Findings, blank
from sptlab.analysis.survey import Survey
from sptlab.methods.calibrate import plots
from sptlab.methods.calibrate.harmonic import calibrate_harmonic, detector_of
from sptlab.methods.calibrate.reader import TrapReader
from sptlab.methods.calibrate.settings import Settings
from sptlab.methods.calibrate.spectrum import Term
from sptlab.methods.calibrate.track import Calibration, calibrate_by_network
from sptlab.methods.calibrate.verdicts import FITS, FITS_BADLY, Obstacle, UnusableTrackError
from sptlab.parallel import MOST_THREADS, prefetch_map, progress
from sptlab.report.notes import Remark
from sptlab.stats.intervals import LEVELS
from sptlab.tracks import AXES, MICRON, Tracks

MEANINGS = {
    "k": "stiffness",
    "k_pN_per_nm": "stiffness",
    "corner_frequency": "frequency below which the trap holds the bead",
    "um_per_volt": "length scale of the signal",
    "L": "distance of each well from the centre",
    "barrier": "height of the barrier",
    "gamma_omega": "friction times angular velocity, positive from x towards y",
    "k_low": "stiffness in the soft half of the period",
    "k_high": "stiffness in the stiff half of the period",
    "period": "period of the switching",
    "friction": "friction of the bead",
    "exposure": "open shutter, as given or fitted with the trap",
    "localization_error": "localisation error per axis, as given or fitted with the trap",
    "diode_frequency": "frequency above which the detector's response falls",
    "diode_alpha": "share of the detector's response that is instantaneous",
}
NUISANCES = {"exposure": "s", "localization_error": MICRON}
DIODE = {"diode_frequency": "Hz", "diode_alpha": ""}
# The windows' wide intervals still bound such a trap on one side.
STILL_LISTED = (None, Obstacle.TOO_SHORT, Obstacle.NOT_TRAPPED)


def run(survey: Survey, settings: Settings) -> Findings:
    """Calibrate every usable track, and gather the results."""
    reader = TrapReader(settings, survey.tracks)
    units = _units(reader)
    columns = [name + suffix for name in units for suffix in LEVELS]
    per_track = blank(len(survey.tracks), *columns, "stride", "window", "n_samples")
    verdicts = np.full(len(survey.tracks), "", dtype=object)
    parts: dict[str, list[pd.DataFrame]] = {}
    answered: list[Calibration] = []
    shown: tuple[Calibration, str] | None = None
    windows = None  # of the track that is shown
    for row, found in _calibrations(reader, survey):
        file = survey.tracks.sources[survey.tracks.source[row]].name
        names = {"file": file, "track": survey.tracks.ids[row]}
        own_tables = _tables(found)
        for name, table in own_tables.items():
            parts.setdefault(name, []).append(table.assign(**names)[[*names, *table]])
        if found.verdict.obstacle:
            survey.skip(np.array([row]), str(found.verdict))
        else:
            answered.append(found)
            verdicts[row] = str(found.verdict)
            cut = found.windows and {"stride": found.windows.stride, "window": found.windows.length}
            for name, value in (found.estimates | (cut or {})).items():
                per_track[name][row] = value
            per_track["n_samples"][row] = found.n_samples
        if shown is None or _rank(found) > _rank(shown[0]):
            shown = found, f"track {names['track']} of {file}"
            windows = own_tables.get("windows")

    verdict = _overall_verdict(answered, survey.skipped)
    survey.notes[:0] = _notes(reader, survey.tracks, answered)
    own = [name + suffix for name in reader.trap.quantities for suffix in LEVELS]
    tables = {
        "windows": pd.DataFrame(columns=["file", "track", "first_frame", "last_frame", *own]),
        "classical": pd.DataFrame(columns=["file", "track", "method"]),
    } | {name: pd.concat(each, ignore_index=True) for name, each in parts.items()}
    titles = {
        "tracks": "Tracks" if len(answered) > 1 else "",
        "models": "The most probable models of the spectrum" if "models" in tables else "",
        "classical": "Beside the classical methods, which ignore the detector; units as above",
    }
    spectra = [one.spectrum for one in answered if one.spectrum]
    return Findings(
        title=f"Calibration of the {reader.trap.field.replace('_', '-')} field",
        estimates=_headline(reader, units, answered),
        per_track=per_track | {"verdict": verdicts},
        summary={"field": reader.trap.field, "verdict": verdict}
        | ({"dt": spectra[0].likelihood.known.dt} if len(spectra) == 1 else {}),
        tables=tables,
        shown={name: title for name, title in titles.items() if title},
        plots=plots.describe(*shown, windows) if shown else {},
    )


def _units(reader: TrapReader) -> dict[str, str]:
    """The quantities that a calibration of this field gives, with their units."""
    units = {name: prior.unit for name, prior in reader.trap.quantities.items()}
    if not reader.field.lorentzian:
        return units | NUISANCES
    spectral = {"corner_frequency": "Hz", "um_per_volt": f"µm/{reader.unit}"}
    return {"k": units["k"], "k_pN_per_nm": "pN/nm"} | spectral | units | NUISANCES | DIODE


def _rank(found: Calibration) -> tuple[bool, int]:
    """The figures show the longest track that gave an answer."""
    return not found.verdict.obstacle, found.n_samples


def _calibrations(reader: TrapReader, survey: Survey) -> Iterator[tuple[int, Calibration]]:
    """Each usable track's row and calibration; the rest are skipped. They share torch's threads."""
    tracks, rows = survey.tracks, np.flatnonzero(survey.usable).tolist()
    calibrate = calibrate_harmonic if reader.field.lorentzian else calibrate_by_network

    def one(row: int) -> Calibration | UnusableTrackError:
        track, source = tracks[row], tracks.sources[tracks.source[row]]
        torch.set_num_threads(cores // threads)
        try:
            return calibrate(reader, track.positions[:, reader.axes], track.frames, source)
        except UnusableTrackError as reason:
            return reason

    cores = torch.get_num_threads()
    threads = max(min(cores, len(rows), MOST_THREADS), 1)
    try:
        each = prefetch_map(one, rows, threads)
        for row, found in zip(progress(rows, "tracks"), each, strict=True):
            if isinstance(found, Calibration):
                yield row, found
            else:
                survey.skip(np.array([row]), str(found))
    finally:
        torch.set_num_threads(cores)


def _tables(found: Calibration) -> dict[str, pd.DataFrame]:
    """One track's rows of the further tables."""
    tables = {}
    if found.windows and found.verdict.obstacle in STILL_LISTED:
        tables["windows"] = found.window_table()
    if found.windows and not found.verdict.obstacle:
        tables["classical"] = found.classical_table()
    if fit := found.spectrum:
        data, dt = fit.likelihood.data, fit.likelihood.known.dt
        tables["spectrum"] = pd.DataFrame(
            {
                "frequency": data.frequency / dt,
                "power": data.spectrum * dt,
                "count": data.count,
                "fit": np.where(data.fitted, fit.spectrum(data.frequency) * dt, np.nan),
                "response": detector_of(fit).response,
            }
        )
        tables["lines"] = pd.DataFrame(data.lines / dt, columns=["from", "to"])
        terms = [", ".join(t for t in Term if t in one.model) for one in fit.fits[:5]]
        tables["models"] = pd.DataFrame({"terms": terms, "probability": fit.probability[:5]})
    return tables


def _headline(
    reader: TrapReader, units: dict[str, str], answered: list[Calibration]
) -> list[Estimate]:
    """Tracks may come from different traps, so several have a median and no interval."""
    table = pd.DataFrame([one.estimates for one in answered])
    doubt = "" if all(one.verdict.fits for one in answered) else f"; {FITS_BADLY}"
    several = f", median of {len(table)} tracks" if len(table) > 1 else ""
    optional = {*DIODE, *["um_per_volt"] * reader.in_microns}
    estimates = []
    for name, unit in units.items():
        if name in table or name not in optional:
            value, low, high = (
                table.reindex(columns=[name + s for s in LEVELS]).astype(float).median()
            )
            meaning = MEANINGS.get(name, name) + several + doubt
            if name == "friction" and "um_per_volt" in table:
                meaning = "friction of the bead, by Stokes's law"
            interval = (np.nan, np.nan) if several else (low, high)
            nuisance, repeats = name in NUISANCES | DIODE, name == "k_pN_per_nm"
            estimates.append(Estimate(name, meaning, value, interval, unit, nuisance, repeats))
    return estimates


def _overall_verdict(answered: list[Calibration], skipped: np.ndarray) -> str:
    """The commonest finding against the field, or else the commonest reason to give no result."""
    if not answered:
        return str(pd.Series(skipped).mode()[0])
    if not (bad := [one.verdict for one in answered if not one.verdict.fits]):
        return FITS
    commonest = Counter(bad).most_common(1)[0][0]
    if len(answered) == 1:
        return str(commonest)
    example = "; ".join(commonest.departures)
    return f"in {len(bad)} of {len(answered)} tracks, {FITS_BADLY}; for example, {example}"


def _notes(reader: TrapReader, tracks: Tracks, answered: list[Calibration]) -> list[str]:
    settings, notes = reader.settings, []
    if not (reader.in_microns or settings.radius or settings.detector):
        notes.append(
            "The stiffness needs a length scale, which the signal lacks. Give the bead's radius= "
            "and temperature=, or else unit= or pixel_size=."
        )
    if tracks.dims > len(reader.axes):
        notes.append(
            Remark(f"The field was fitted to {' and '.join(AXES[a] for a in reader.axes)} alone.")
        )
    if spectra := [one.spectrum for one in answered if one.spectrum]:
        lines = [f / fit.likelihood.known.dt for fit in spectra for f in fit.likelihood.data.lines]
        if lines:
            where = ", ".join(dict.fromkeys(f"{line.mean():.3g}" for line in lines[:8]))
            notes.append(
                Remark(f"Lines in the spectrum, as from vibrations, were left out: at {where} Hz.")
            )
        if any(fit.probability_of(Term.SLOW_DIODE) > 0.05 for fit in spectra):
            notes.append(
                "The trap's corner frequency is near that of a photodiode, and the spectrum hardly "
                "tells which is which. Give diode_frequency=, as found with a softer trap."
            )
        if any(fit.probability_of(Term.DRIFT) > 0.95 for fit in spectra):
            notes.append(
                Remark("The signal drifts. That part of its spectrum does not count as the trap's.")
            )
        return notes
    cuts = [one.windows for one in answered if one.windows]
    strides = sorted({cut.stride for cut in cuts})
    if settings.stride is None and max(strides, default=1) > 1:
        notes.append(
            Remark(
                f"Frames were kept at a stride of {' or '.join(map(str, strides))}, at which the "
                "windows tell the most. Give stride= for another."
            )
        )
    if left_out := sum(len(cut.frames) - cut.used for cut in cuts):
        notes.append(
            Remark(f"{left_out} samples lie between gaps that leave no room for a window.")
        )
    return notes
