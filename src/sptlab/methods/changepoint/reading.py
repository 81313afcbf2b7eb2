"""The network's reading of whole tracks: each point's probability of being anomalous."""

from pathlib import Path

import numpy as np
import torch
from scipy.fft import irfft, next_fast_len, rfft
from scipy.linalg import solve_toeplitz

from sptlab.analysis.weights import Weights
from sptlab.methods.changepoint.linear_regime import Regime
from sptlab.methods.changepoint.network import ChangeNetwork
from sptlab.parallel import progress
from sptlab.stats.msd import spans
from sptlab.stats.ragged import tails
from sptlab.tracks import Tracks

LATE = (0.8, 0.0)  # shares of each track to pass over in the search for a steady state, in turn
ORDER = 8  # taps of the whitening filter for each frame of the shortest linear lag
MOST_TAPS = 1024
FAINT = 0.02  # a filter with no larger tap changes nothing that the network would notice


class Reader:
    def __init__(self, weights: Path | None) -> None:
        self.weights = Weights.load(ChangeNetwork, "changepoint", weights)
        self.network, self.domain = self.weights.network.eval(), self.weights.domain

    def read(self, tracks: Tracks) -> tuple[np.ndarray, np.ndarray | None]:
        """The probabilities, and the filter that the steps were whitened with, if any.

        Noise, blur and cages correlate the steps of a particle that diffuses normally, all along
        its track. Tracks that only end in such a state would otherwise never seem to turn.
        """
        self._require_known(tracks)
        plain = self.anomalous(tracks, None)
        if (taps := _whitening(tracks)) is None:
            return plain, None
        whitened = self.anomalous(tracks, taps)
        return (whitened, taps) if whitened.mean() < plain.mean() else (plain, None)

    def _stride(self, steps: np.ndarray) -> np.ndarray:
        """Tracks longer than those of the training are read at every nth point."""
        return -(-steps // self.domain.steps[1])

    def _require_known(self, tracks: Tracks) -> None:
        self.weights.require_dims(tracks.dims)
        steps = tracks.lengths - 1
        for length in steps[steps // self._stride(steps) < self.domain.steps[0]][:1]:
            mend = "Leave out weights=, or train with data.steps=."
            raise self.weights.other_length("tracks", length, mend)

    @torch.inference_mode()
    def anomalous(self, tracks: Tracks, taps: np.ndarray | None) -> np.ndarray:
        result = np.empty(len(tracks.frames))
        for rows in progress(self._batches(tracks.lengths), "tracks"):
            size = tracks.lengths[rows[0]]
            stride, points = self._stride(size - 1), tracks.offsets[rows, None] + np.arange(size)
            # A step across a gap is scaled to what Brownian motion would do in one frame.
            steps = np.diff(tracks.positions[points], axis=1)
            steps /= np.sqrt(np.diff(tracks.frames[points]))[..., None]
            steps /= np.abs(steps).max(axis=(1, 2), keepdims=True)
            if taps is not None:
                steps = _filtered(steps, taps)
            path = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))[:, ::stride]
            read = self.network.estimate({"positions": torch.from_numpy(path).float()})
            result[points] = read["anomalous"][:, np.arange(size) // stride]
        return result

    def _batches(self, lengths: np.ndarray) -> list[np.ndarray]:
        """Indices of tracks of one length."""
        order, batches = np.argsort(lengths, kind="stable"), []
        for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            count = len(alike) * lengths[alike[0]] // self.network.points_at_once + 1
            batches += np.array_split(alike, min(len(alike), count))
        return batches


def _whitening(tracks: Tracks) -> np.ndarray | None:
    """The filter that takes from the steps what correlation they have in the end.

    There is one only if the MSD is then clearly linear beyond some lag, so that the correlation
    is short-lived and no sign of anomalous diffusion.
    """
    for share in LATE:
        late = tails(tracks, share * spans(tracks))
        regime = Regime.of(late)
        if regime.fit and regime.shown:
            order = min(ORDER * regime.fit.lag, MOST_TAPS, late.lengths.max() // 2)
            covariance = _step_covariance(late, order + 1)
            taps = solve_toeplitz(covariance[:-1], covariance[1:])
            return np.append(1, -taps) if np.abs(taps).max() > FAINT else None
    return None


def _step_covariance(tracks: Tracks, lags: int) -> np.ndarray:
    """At lags of 0 to `lags` - 1 steps, over all tracks."""
    within = tracks.owner[1:] == tracks.owner[:-1]
    steps = np.diff(tracks.positions, axis=0)[within]
    steps /= np.sqrt(np.diff(tracks.frames)[within])[:, None]
    size = next_fast_len(len(steps) + lags, real=True)
    # Products of steps from two tracks average to zero, so only their number is left out.
    sums = irfft(sum(np.abs(rfft(axis, size)) ** 2 for axis in steps.T), size)[:lags]
    lengths, counts = np.unique(tracks.lengths - 1, return_counts=True)
    return sums / ((lengths - np.arange(lags)[:, None]).clip(0) @ counts)


def _filtered(steps: np.ndarray, taps: np.ndarray) -> np.ndarray:
    size = next_fast_len(steps.shape[1] + len(taps), real=True)
    spectrum = rfft(steps, size, axis=1) * rfft(taps, size)[:, None]
    return irfft(spectrum, size, axis=1)[:, : steps.shape[1]]
