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
from .fields import Example

DT, TEMPERATURE = 0.01, 300.0
ANALYSIS = "analyze calibrate"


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
        each[ANALYSIS] = {name: listed[name].to_numpy() for name in reference}
        each |= {name: runs[0].predict(name, windows) for name in example.classical}
        for name, value in reference.items():
            prior = runs[0].data.trap.parameters[name]
            samples = {method: estimates[name] for method, estimates in each.items()}
            caption = f"{name} of {len(listed)} overlapping windows of 1000 samples."
            caption += f" Only `{ANALYSIS}` is told neither the centre nor the friction."
            axes = {"xlabel": f"{name} ({prior.unit})", "ylabel": "windows"}
            sheet.panel(histograms(caption, samples, {origin: value}, **axes), "recorded")
            sheet.result(f"recorded {name} ({prior.unit})", self.result.summary[name], ANALYSIS)
            for method, values in samples.items():
                error = pd.Series(values / value - 1).abs().mean()  # where the method answers
                sheet.result(f"relative MAE of the windows' {name}", error, method)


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
    sheet.panel(curves(caption, series, "-", xlabel="time (s)", ylabel="x (µm)"), "recorded")
    sheet.notes.append(f"The analysis's verdict on the recording: {result.summary['verdict']}.")
    if not sheet.take(result, "field", "recorded"):
        return None
    return Recorded(lab, example, positions, result)
