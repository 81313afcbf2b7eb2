"""A detector's scale, filter and vibrations, as a harmonic calibration finds them.

Undoing them gives the positions that the networks were trained on, in any force field.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.fft import dct, idct, next_fast_len

from sptlab.analysis.saved import load_result
from sptlab.errors import SptlabError
from sptlab.methods.calibrate.periodogram import on_grid
from sptlab.stats.acquisition import same_frame_rate
from sptlab.stats.pooling import Z
from sptlab.tracks import MICRON, Tracks


@dataclass(frozen=True)
class Detector:
    """How one coordinate was recorded. Frequencies are in cycles per sample."""

    scale: float  # µm per unit of the signal
    scale_error: float  # relative standard error
    frequency: np.ndarray
    response: np.ndarray  # the recorded power over that of an overdamped bead behind a camera
    lines: np.ndarray  # (lines, 2): the lowest and highest frequency of each vibration

    @classmethod
    def load(cls, folder: Path, tracks: Tracks) -> Self:
        """From the folder of a harmonic calibration, for tracks that were recorded alike."""
        result = load_result(folder.expanduser())
        summary, spectrum = result.summary, result.tables.get("spectrum")
        if spectrum is None or summary["n_used"] != 1 or np.isnan(summary["k"]):
            raise SptlabError(
                f"detector={folder} must be an analysis with field=harmonic that gave k for one "
                "recording."
            )
        dt, unit = summary["dt"], summary["units"]["length"]
        if unit != tracks.unit or not same_frame_rate(np.append(tracks.dt, dt)):
            raise SptlabError(
                f"detector={folder} was recorded in {unit} at {1 / dt:g} Hz, and these tracks in "
                f"{tracks.unit} at {1 / tracks.dt[0]:g} Hz. Read and record both alike."
            )
        scale, error = 1.0, 0.0
        if unit != MICRON:
            scale = summary["um_per_volt"]
            error = np.log(summary["um_per_volt_q95"] / summary["um_per_volt_q05"]) / (2 * Z)
        lines = result.tables["lines"][["from", "to"]].to_numpy(float) * dt
        frequency, response = spectrum["frequency"] * dt, spectrum["response"]
        return cls(scale, error, frequency.to_numpy(), response.to_numpy(), lines)

    def undo(self, signal: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The positions in µm, (samples,), without the filter and the vibrations.

        Only the power at each frequency is restored, since a spectrum does not show phases.
        """
        if not len(self.lines) and np.allclose(self.response, 1, atol=1e-3):
            return self.scale * signal
        place, mean = on_grid(frames), signal.mean()
        size = next_fast_len(place[-1] + 1, real=True)
        amplitude = dct(np.interp(np.arange(size), place, signal - mean))
        amplitude /= np.interp(np.arange(size) / (2 * size), self.frequency, self.response**0.5)
        for first, end in np.round(2 * size * self.lines).astype(int):
            reach = max(end - first, 20)
            beside = np.append(
                amplitude[max(first - reach, 1) : first], amplitude[end : end + reach]
            )
            if (line := amplitude[first:end]).any():
                line *= min(np.sqrt(np.mean(beside**2) / np.mean(line**2)), 1)
        return self.scale * (idct(amplitude)[place] + mean)
