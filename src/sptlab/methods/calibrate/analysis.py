"""The analysis `calibrate`, which takes each track as a recording of its own trap."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from sptlab.analysis.result import Estimate, Findings, blank
from sptlab.analysis.survey import Survey
from sptlab.methods.calibrate import plots
from sptlab.methods.calibrate.reader import TrapReader
from sptlab.methods.calibrate.settings import Settings
from sptlab.methods.calibrate.track import CAMERA, Calibration, calibrate
from sptlab.methods.calibrate.verdicts import (
    FITS,
    FITS_BADLY,
    Obstacle,
    UnusableTrackError,
    Verdict,
)
from sptlab.parallel import MOST_THREADS, prefetch_map, progress
from sptlab.stats.intervals import LEVELS
from sptlab.tracks import AXES, Tracks

MEANINGS = {
    "k": "stiffness",
    "L": "distance of each well from the centre",
    "barrier": "height of the barrier",
    "gamma_omega": "friction times angular velocity, positive from x towards y",
    "k_low": "stiffness in the soft half of the period",
    "k_high": "stiffness in the stiff half of the period",
    "period": "period of the switching",
    "friction": "friction of the bead",
    "exposure": "open shutter, as given or fitted with the trap",
    "localization_error": "localisation error per axis, as given or fitted with the trap",
}


def run(survey: Survey, settings: Settings) -> Findings:
    """Calibrate every usable track, and gather the results."""
    tracks = survey.tracks
    reader = TrapReader(settings, tracks)
    columns = [name + suffix for name in reader.trap.quantities for suffix in LEVELS]
    camera = [name + suffix for name in CAMERA for suffix in LEVELS]
    per_track = blank(len(tracks), *columns, *camera, "stride", "window", "n_samples")
    verdicts: dict[int, Verdict] = {}
    tables: dict[str, list[pd.DataFrame]] = {"windows": [], "classical": []}
    shown: tuple[Calibration, pd.DataFrame] | None = None
    left_out = 0
    rows = np.flatnonzero(survey.usable)
    for row, found in zip(progress(rows, "tracks"), _calibrate(reader, tracks, rows), strict=True):
        if isinstance(found, str):
            survey.skip(np.array([row]), found)
            continue
        names = {"file": tracks.sources[tracks.source[row]].name, "track": tracks.ids[row]}
        if found.verdict.obstacle:
            survey.skip(np.array([row]), str(found.verdict))
            # The windows' wide intervals still bound such a trap on one side.
            if found.verdict.obstacle in (Obstacle.TOO_SHORT, Obstacle.NOT_TRAPPED):
                tables["windows"].append(_named(found.window_table(), names))
            continue
        cut = found.windows
        own = found.estimates | {"stride": cut.stride, "window": cut.length, "n_samples": cut.used}
        for name, value in own.items():
            per_track[name][row] = value
        verdicts[row], left_out = found.verdict, left_out + len(cut.frames) - cut.used
        tables["windows"].append(_named(found.window_table(), names))
        tables["classical"].append(_named(found.classical_table(), names))
        if shown is None or cut.used > shown[0].windows.used:
            shown = found, tables["windows"][-1]

    verdict = _overall_verdict([*verdicts.values()], survey.skipped)
    survey.notes = [
        f"Verdict: {verdict}.",
        *_notes(reader, survey, per_track, left_out),
        *survey.notes,
    ]
    empty = {"windows": ["first_frame", "last_frame", *columns], "classical": ["method"]}
    worded = np.array([str(verdicts.get(row, "")) for row in range(len(tracks))], dtype=object)
    all_fit = all(one.fits for one in verdicts.values())
    return Findings(
        title=f"Calibration of the {reader.trap.field.replace('_', '-')} field",
        estimates=_headline(reader, {n: v[survey.usable] for n, v in per_track.items()}, all_fit),
        per_track=per_track | {"verdict": worded},
        summary={"field": reader.trap.field, "verdict": verdict},
        tables={
            name: pd.concat(
                parts or [pd.DataFrame(columns=["file", "track", *empty[name]])], ignore_index=True
            )
            for name, parts in tables.items()
        },
        shown={"classical": "Beside the classical methods, which ignore the camera; units as above"}
        | ({"tracks": "Tracks"} if survey.usable.sum() > 1 else {}),
        plots=plots.describe(*shown) if shown else {},
    )


def _calibrate(reader: TrapReader, tracks: Tracks, rows: np.ndarray) -> Iterator[Calibration | str]:
    """Each track's calibration, or why it has none. Several tracks share torch's threads."""

    def one(row: int) -> Calibration | str:
        points, source = slice(*tracks.offsets[row : row + 2]), tracks.sources[tracks.source[row]]
        torch.set_num_threads(cores // threads)
        try:
            return calibrate(
                reader, tracks.positions[points, reader.axes], tracks.frames[points], source
            )
        except UnusableTrackError as reason:
            return str(reason)

    cores = torch.get_num_threads()
    threads = max(min(cores, len(rows), MOST_THREADS), 1)
    try:
        yield from prefetch_map(one, rows, threads)
    finally:
        torch.set_num_threads(cores)


def _named(table: pd.DataFrame, names: dict[str, object]) -> pd.DataFrame:
    return table.assign(**names)[[*names, *table]]


def _headline(reader: TrapReader, values: dict[str, np.ndarray], all_fit: bool) -> list[Estimate]:
    """Tracks may come from different traps, so several have a median and no interval."""
    estimates, count = [], len(values["stride"])
    doubt = "" if all_fit else f"; {FITS_BADLY}"
    units = {name: prior.unit for name, prior in reader.trap.quantities.items()}
    for name, unit in (units | CAMERA).items():
        meaning = MEANINGS.get(name, name) + (f", median of {count} tracks" if count > 1 else "")
        value = float(np.median(values[name])) if count else np.nan
        low, high = (values[name + s][0] if count == 1 else np.nan for s in ("_q05", "_q95"))
        estimates.append(Estimate(name, meaning + doubt, value, (low, high), unit))
    return estimates


def _overall_verdict(verdicts: list[Verdict], skipped: np.ndarray) -> str:
    """The commonest finding against the field, or else the commonest reason to give no result."""
    if not verdicts:
        return str(pd.Series(skipped).mode()[0])
    if not (bad := [verdict for verdict in verdicts if not verdict.fits]):
        return FITS
    commonest = Counter(bad).most_common(1)[0][0]
    if len(verdicts) == 1:
        return str(commonest)
    example = "; ".join(commonest.departures)
    return f"in {len(bad)} of {len(verdicts)} tracks, {FITS_BADLY}; for example, {example}"


def _notes(
    reader: TrapReader, survey: Survey, per_track: dict[str, np.ndarray], left_out: int
) -> list[str]:
    notes, strides = [], np.unique(per_track["stride"][survey.usable]).astype(int)
    if survey.tracks.dims > len(reader.axes):
        notes.append(f"The field was fitted to {' and '.join(AXES[a] for a in reader.axes)} alone.")
    if reader.settings.stride is None and (strides > 1).any():
        notes.append(
            f"Frames were kept at a stride of {' or '.join(map(str, strides))}, at which the "
            "windows tell the most. Give stride= for another."
        )
    if left_out:
        notes.append(f"{left_out} samples lie between gaps that leave no room for a window.")
    return notes
