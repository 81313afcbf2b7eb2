"""The measured power spectrum of a recording, with its gaps allowed for and its lines marked.

Frequencies are in cycles per sample. Power is one-sided, so its integral to 1/2 is the variance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.ndimage import label, uniform_filter1d
from scipy.special import gammainccinv

from sptlab.methods.calibrate.verdicts import UnusableTrackError
from sptlab.stats.autocorrelation import lagged_products

TAPERED = 0.05  # share of the recording at each end that fades out, so that lines stay narrow
MEMORY = 32  # lags within which whitened samples may still be correlated
LINE_WIDTHS = (1, 8, 32)  # neighbouring frequencies that are tested together for a line
FALSE_LINES = 1e-3  # expected in a recording that has none
CLIFF = 30  # a fall by this factor, within a fifth in frequency, is the edge of a digital filter


@dataclass(frozen=True)
class Periodogram:
    """The periodogram of y(t) = x(t) - `kept` x(t - 1), averaged over bins of frequency.

    This prewhitening flattens a trap's spectrum. Power then hardly leaks between frequencies, and
    hardly varies within a bin. Missing samples still leak the flat `leak` into every bin.
    """

    frequency: np.ndarray  # the mean of each bin
    power: np.ndarray
    count: np.ndarray  # independent frequencies in each bin
    fitted: np.ndarray  # whether a bin lies below the edge of any digital filter
    kept: float
    leak: float
    lines: np.ndarray  # (lines, 2): the lowest and highest frequency of each, which no bin holds
    samples: int

    @classmethod
    def of(cls, x: np.ndarray, frames: np.ndarray) -> Self:
        """From the samples `x` at the rising `frames`."""
        x = x - x.mean()
        adjacent = np.diff(frames) == 1
        kept = float(
            np.clip(np.sum(x[1:] * x[:-1], where=adjacent) / (adjacent @ x[:-1] ** 2), 0, 1)
        )
        place = on_grid(frames)[1:][adjacent]
        whitened, weight = np.zeros((2, place[-1] + 1))
        weight[place] = _taper(len(weight))[place]
        whitened[place] = (x[1:] - kept * x[:-1])[adjacent] * weight[place]
        size = next_fast_len(len(weight), real=True)
        power, leak = _power(whitened, weight, size, complete=bool(adjacent.all()))
        frequency = np.arange(1, len(power) + 1) / size

        in_line, baseline = _find_lines(np.abs(power))  # the gaps' correction may overshoot
        highest = _edge_of_filter(frequency, baseline)
        number = np.searchsorted(_bin_edges(len(power), 0.1, 1, len(power) / 60), frequency * size)
        count = np.bincount(number, ~in_line)
        means = (np.bincount(number, v * ~in_line)[count > 0] for v in (frequency, power))
        mean_frequency, mean_power = (total / count[count > 0] for total in means)
        independent = (weight @ weight) ** 2 / np.sum(weight**4) / size
        ends = np.flatnonzero(np.diff(in_line, prepend=False, append=False)).reshape(-1, 2)
        return cls(
            mean_frequency,
            np.abs(mean_power),
            count[count > 0] * independent,
            mean_frequency <= highest,
            kept,
            leak,
            (ends + 0.5) / size,
            len(x),
        )

    def whitening(self, frequency: np.ndarray) -> np.ndarray:
        """The factor from the spectrum of x to that of y."""
        return (1 - self.kept) ** 2 + 4 * self.kept * np.sin(np.pi * frequency) ** 2

    @property
    def left_out(self) -> np.ndarray:
        """The ranges of frequency that no fit uses, (ranges, 2)."""
        return np.vstack([self.lines, *[[f, 0.5] for f in self.frequency[~self.fitted][:1]]])

    @property
    def spectrum(self) -> np.ndarray:
        """The power of x itself in each bin."""
        return np.maximum(self.power - self.leak, self.power / 100) / self.whitening(self.frequency)


def on_grid(frames: np.ndarray) -> np.ndarray:
    """Each sample's place on a grid. If gaps would be most of it, long ones are shortened."""
    gaps = np.diff(frames, prepend=frames[0])
    if gaps.sum() > 4 * len(frames):
        gaps = np.minimum(gaps, MEMORY + 1)
    return np.cumsum(gaps)


def _taper(size: int) -> np.ndarray:
    """A Tukey window."""
    ramp = np.sin(np.linspace(0, np.pi / 2, round(TAPERED * size) + 2)[1:-1]) ** 2
    return np.concatenate([ramp, np.ones(size - 2 * len(ramp)), ramp[::-1]])


def _power(
    y: np.ndarray, weight: np.ndarray, size: int, complete: bool
) -> tuple[np.ndarray, float]:
    """The periodogram between 0 and 1/2, and the flat part of it that the gaps leak.

    Gaps take pairs from each lag of the autocovariance. Dividing by the share of pairs that is left
    restores it (Parzen 1963). Beyond `MEMORY` that share is taken to be constant.
    """
    scale, inner = 2 / (weight @ weight), slice(1, (size + 1) // 2)
    power = np.abs(rfft(y, size)[inner]) ** 2 * scale
    if complete:
        return power, 0.0
    products, pairs = lagged_products(np.stack([y, weight])[..., None], MEMORY)
    if pairs.min() < pairs[0] / 10:
        raise UnusableTrackError("too many gaps: few samples adjoin each other")
    restore = pairs[0] / pairs
    correction = (restore - restore[-1]) * products * scale
    correction[0] = 0
    power = restore[-1] * power + 2 * rfft(correction, size)[inner].real
    return power, float((restore[-1] - 1) * products[0] * scale)


def _bin_edges(total: int, growth: float, fewest: float, most: float) -> np.ndarray:
    """Edges from 0 past `total`, spaced by the share `growth` of their place, within bounds."""
    edges = [0.0]
    while edges[-1] < total:
        edges.append(edges[-1] + max(min(growth * edges[-1], most), fewest))
    return np.array(edges) + 0.5


def _find_lines(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which frequencies belong to a line, and the running median that they stand above.

    Without a line, the periodogram over its baseline is exponential, and its means are gamma.
    """
    edges = _bin_edges(len(power) - 24, 0.25, 48, len(power) / 100).astype(int)
    edges[-1] = len(power)
    medians = [np.median(block) / np.log(2) for block in np.split(power, edges[1:-1])]
    index = np.arange(len(power))
    baseline = np.exp(np.interp(index, (edges[1:] + edges[:-1]) / 2, np.log(medians)))
    ratio, peak = power / baseline, np.zeros(len(power), dtype=bool)
    for width in LINE_WIDTHS:
        limit = 1.5 * gammainccinv(width, FALSE_LINES / len(power)) / width  # the baseline errs too
        peak |= uniform_filter1d(ratio, width) > limit
    # A line reaches as far as the power stays raised. A rise up to zero frequency is drift.
    hills, count = label(peak | (uniform_filter1d(ratio, 9) > 1.3))
    is_line = np.bincount(hills[peak], minlength=count + 1) > 0
    is_line[hills[0]] &= np.argmax(ratio * (hills == hills[0])) > 2
    return is_line[hills], baseline


def _edge_of_filter(frequency: np.ndarray, baseline: np.ndarray) -> float:
    """The frequency above which a digital anti-aliasing filter cuts the spectrum off, or 1/2."""
    grid = np.linspace(0.05, 0.5, 91)
    before, after = (np.interp(f, frequency, baseline) for f in (grid / 1.2, grid))
    steep = before > CLIFF * after
    return float(0.95 * grid[steep.argmax()] / 1.2) if steep.any() else 0.5
