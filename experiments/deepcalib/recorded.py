"""The panels of the authors' recordings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import sptlab
from sptlab.analysis.result import Result
from sptlab.methods.calibrate.baselines import METHODS, Recording
from sptlab.methods.calibrate.fields import centred, find_field
from sptlab.report.charts import curves, histograms
from sptlab.simulate.prior import BOLTZMANN
from sptlab.tracks import Tracks

from ..lab import Lab
from ..sheet import Sheet
from .fields import CLASSICAL, QUANTITIES, Example

DT, TEMPERATURE = 0.01, 300.0
ANALYSIS = "analyze calibrate"
UNTOLD = f"{ANALYSIS}, told neither centre nor friction"


@dataclass(frozen=True)
class Recorded:
    lab: Lab
    example: Example
    positions: np.ndarray  # (frames, dims), µm from the centre of the whole recording
    result: Result  # of the analysis, with the shipped weights

    def whole(self, method: str) -> tuple[dict[str, float], float]:
        """A classical estimate from every frame, and the friction that the steps give."""
        recording = Recording(self.positions[None], DT, BOLTZMANN * TEMPERATURE)
        values = METHODS[method](recording)
        return {name: value.item() for name, value in values.items()}, recording.friction.item()

    def compare(self, sheet: Sheet, reference: dict[str, float], origin: str) -> None:
        """Each method's estimates for the same windows, and their error against `reference`."""
        example, listed = self.example, self.result.tables["windows"]
        runs = example.runs(self.lab)
        frames = listed["first_frame"].to_numpy(int)[:, None]
        frames = frames + example.stride * np.arange(runs[0].data.samples[1])
        windows = [Tracks.from_stack(self.positions[frames])]
        each = {run.recipe: run.predict(parts=windows) for run in runs}
        each[UNTOLD] = {name: listed[name].to_numpy() for name in reference}
        each |= {name: runs[0].predict(name, windows) for name in example.classical}
        words = {run.recipe: run.title for run in runs} | {UNTOLD: "sptlab's analysis"} | CLASSICAL
        for name, value in reference.items():
            prior = runs[0].data.trap.parameters[name]
            estimates = pd.DataFrame({method: own[name] for method, own in each.items()})
            samples = {words[method]: estimates[method] for method in each}
            caption = f"{name} of {len(listed)} overlapping windows of 1000 samples."
            caption += " Only the analysis is told neither the centre nor the friction."
            axes = {"xlabel": f"{name} ({prior.unit})", "ylabel": "windows"}
            plot = histograms(caption, samples, {origin: value}, **axes)
            sheet.panel(plot, f"{QUANTITIES[name]} in the recording's windows")
            sheet.result(f"recorded {name} ({prior.unit})", self.result.summary[name], ANALYSIS)
            common = estimates[np.isfinite(estimates).all(axis=1)]  # no method may skip hard ones
            for method in each:
                error = (common[method] / value - 1).abs().mean()
                sheet.result(f"relative MAE of the windows' {name}", error, method)
            if len(common) < len(listed):
                sheet.notes.append(
                    f"The errors of {name} are those of the {len(common)} of {len(listed)} windows "
                    "for which every method gives a value."
                )


def recorded(lab: Lab, sheet: Sheet, example: Example) -> Recorded | None:
    """Add the recording and its fitted field, or skip them."""
    name = f"deepcalib/{example.recording}"
    if not (path := lab.recording(name)):
        sheet.skip("the recording", f"It needs recordings=DIR, with the authors' {name} in DIR.")
        return None
    tracks = sptlab.read(path, unit="um", dt=DT)
    track = tracks[-1]  # of two, the authors' choice
    options = {"stride": example.stride, "windows": lab.size(10, example.windows)}
    result = sptlab.analyze(
        "calibrate", track, field=example.field, temperature=TEMPERATURE, **options
    )
    axes = track.positions[None, :, : 2 if example.field == "rotational" else 1]
    positions = centred(axes, find_field(example.field).centre)[0]
    x = positions[:: example.stride, 0][:3000]
    series = {"x": (DT * example.stride * np.arange(len(x)), x)}
    caption = "The beginning of the recording, as long as three windows."
    sheet.panel(curves(caption, series, "-", xlabel="time (s)", ylabel="x (µm)"), "the recording")
    sheet.notes.append(f"The analysis's verdict on the recording: {result.summary['verdict']}.")
    if not sheet.take(result, "field", "the field fitted to the recording"):
        return None
    return Recorded(lab, example, positions, result)
