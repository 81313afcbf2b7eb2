"""Each point's probability of being anomalous, from the network's reading of whole tracks.

The network finds a change from anomalous to normal. Before it reads a track, short-lived
correlation is filtered out and abrupt changes of D are scaled away, as neither is anomalous. It
then reads the track in both directions, and a likelihood chooses between the two readings.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import torch
from scipy.linalg import solve_toeplitz
from scipy.ndimage import maximum_filter1d

from sptlab.analysis.weights import Weights
from sptlab.methods.changepoint.cage_fit import fit_slope
from sptlab.methods.changepoint.likelihoods import EXTRA_TERM, abrupt_changes, correlation_evidence
from sptlab.methods.changepoint.network import ChangeNetwork
from sptlab.methods.changepoint.transitions import Labels
from sptlab.parallel import progress
from sptlab.stats.autocorrelation import lagged_products
from sptlab.stats.msd import spans
from sptlab.stats.ragged import elapsed
from sptlab.tracks import Tracks

STEADY_PARTS = ((0.8, 1), (0, 0.2), (0, 1))  # of each track, searched in turn for a steady state
ORDER = 8  # taps of the whitening filter for each frame of the lag from which the MSD is straight
MOST_TAPS = 1024
MISPLACED = 40  # steps on each side of an abrupt change that may belong to the other side
NOISIEST = 10  # frames of diffusion that the noise may amount to; beyond that a class is bound
SIZE_CLASS = 1.3  # the factor in step size between classes that are filtered apart
TRAINED_NORMAL = 0.15  # of the shipped weights' training tracks: at_once in data=transition_wide
PRIOR_TRACKS = 2  # that share counts as much as so many tracks
FAINT = 0.02  # a filter with no larger tap changes nothing that the network would notice


def label_points(tracks: Tracks, weights: Path | None = None) -> Labels:
    """Label every point of these tracks, with the shipped weights or with those of a run."""
    loaded, counts = Weights.load(ChangeNetwork, "changepoint", weights), tracks.lengths - 1
    loaded.require_dims(tracks.dims)
    for count in counts[counts // _stride(counts, loaded) < loaded.domain.steps[0]][:1]:
        raise loaded.other_length("tracks", count, "Leave out weights=, or train with data.steps=.")
    reader = _Reader.of(tracks, loaded, _steps(tracks))
    plain = reader.label()
    if (whitened := reader.whitened()) is None:
        return plain
    # Noise, blur and cages correlate the steps of a particle that diffuses normally all along.
    filtered = replace(_Reader.of(tracks, loaded, whitened).label(), filtered=True)
    return filtered if filtered.anomalous.mean() < plain.anomalous.mean() else plain


@dataclass(frozen=True)
class _Reader:
    """Tracks as the network reads them. Arrays have a row for the step that leaves each point."""

    tracks: Tracks
    weights: Weights[ChangeNetwork]
    steps: np.ndarray
    piece: np.ndarray  # numbers the stretches of one D
    scaled_brownian: np.ndarray  # (tracks, 2): the evidence for it at the start and at the end

    @classmethod
    def of(cls, tracks: Tracks, weights: Weights[ChangeNetwork], steps: np.ndarray) -> Self:
        """Divide each track where its step size changes abruptly."""
        counts, piece = tracks.lengths - 1, np.empty(len(steps), np.int64)
        evidence, pieces = np.empty((len(tracks), 2)), 0
        for track, first in enumerate(tracks.offsets[:-1]):
            last = first + counts[track]
            changes, *evidence[track] = abrupt_changes(steps[first:last])
            piece[first:last], piece[last] = pieces + changes, pieces + changes[-1]
            pieces = piece[last] + 1
        return cls(tracks, weights, steps, piece, evidence)

    @property
    def d_changes(self) -> np.ndarray:
        """The number of abrupt changes of D in each track."""
        return self.piece[self.tracks.offsets[1:] - 1] - self.piece[self.tracks.offsets[:-1]]

    def whitened(self) -> np.ndarray | None:
        """The steps without the correlation of a steady state; None if none is found."""
        first = np.flatnonzero(np.diff(self.piece, prepend=-1))
        size = np.log(self._piece_sizes()[first])
        size_class = np.round((size - np.median(size)) / np.log(SIZE_CLASS))
        common = self._steady_filter(np.ones(len(self.piece), bool), cages=True)
        filters = {0: np.ones(1) if common is None else common}
        # One camera correlates short steps more than long ones, so each class of step size gets
        # its own filter. A class with too few steps takes that of its neighbour.
        if np.mean(size_class != 0) > 0.1:
            changes = np.diff(self.piece - self.tracks.owner, prepend=0) > 0
            settled = ~maximum_filter1d(changes, 2 * MISPLACED)
            for k in sorted(set(size_class) | {0}, key=abs):
                own = self._steady_filter((size_class[self.piece] == k) & settled, cages=False)
                filters[k] = filters[min(filters, key=lambda j: abs(j - k))] if own is None else own
        if all(len(taps) == 1 for taps in filters.values()):
            return None
        whitened, classes = np.zeros_like(self.steps), size_class[self.piece]
        for start, end in pairwise(self.tracks.offsets):
            rows = slice(start, end - 1)
            for k in np.unique(classes[rows]):
                steps = _filtered(self.steps[rows], filters.get(k, filters[0]))
                np.copyto(whitened[rows], steps, where=classes[rows, None] == k)
        return whitened

    def _steady_filter(self, points: np.ndarray, cages: bool) -> np.ndarray | None:
        """The whitening filter of these points, from the first part of the run that is diffusive.

        The MSD must clearly become straight, which shows that the correlation is short-lived.
        """
        time = elapsed(self.tracks) / spans(self.tracks)[self.tracks.owner]
        for low, high in STEADY_PARTS:
            own = np.flatnonzero(points & (time >= low) & (time <= high))
            if len(own):
                part = self.tracks.take_points(own, np.diff(self.piece[own], prepend=-1) > 0)
                fit = fit_slope(part)
                camera = fit and fit.straight_from == 1 and fit.offset < NOISIEST * 2 * fit.value
                if fit and fit.excludes_power_law and (cages or camera):
                    return _whitening_filter(part, ORDER * fit.straight_from)
        return None

    def _piece_sizes(self) -> np.ndarray:
        """The root mean square step of each point's stretch."""
        squares = np.bincount(self.piece, np.sum(self.steps**2, axis=1)) / np.bincount(self.piece)
        return np.sqrt(squares.clip(1e-24 * squares.max()))[self.piece]

    @torch.inference_mode()
    def label(self) -> Labels:
        """Read the steps in both directions, and keep the likelier reading of each track."""
        tracks, steps = self.tracks, self.steps / self._piece_sizes()[:, None]
        forward, backward = np.empty((2, len(steps)))
        for rows in progress(self._batches(), "tracks"):
            points = tracks.offsets[rows, None] + np.arange(tracks.lengths[rows[0]])
            own, last = steps[points[:, :-1]], ((0, 0), (0, 1))
            forward[points] = np.pad(self._read(own), last, "edge")
            backward[points] = np.pad(self._read(own[:, ::-1])[:, ::-1], last, "edge")
        forward *= _given_the_others(forward[tracks.offsets[:-1]])[tracks.owner]
        backward *= _given_the_others(backward[tracks.offsets[1:] - 1])[tracks.owner]
        anomalous = self._likeliest(steps, forward, backward)
        return Labels(anomalous, forward, backward, self.d_changes, filtered=False)

    def _likeliest(
        self, steps: np.ndarray, forward: np.ndarray, backward: np.ndarray
    ) -> np.ndarray:
        """Give each track one of the two readings or, where D changes, a label for each piece."""
        tracks, edges = self.tracks, np.append(0, np.bincount(self.piece).cumsum())
        changing = self.d_changes > 0
        each = correlation_evidence(steps, changing[tracks.owner], edges)
        piecewise = (each > 2 * EXTRA_TERM)[self.piece]
        options = np.array([forward, backward, piecewise])
        evidence = np.array([correlation_evidence(steps, p > 0.5, tracks.offsets) for p in options])
        evidence[:2] += self.scaled_brownian.T
        # The rarer order of events needs more evidence. Without any, it is normal to anomalous.
        lead = evidence[0] - evidence[1]
        ahead, behind = np.sum(lead > EXTRA_TERM) + 3, np.sum(lead < -EXTRA_TERM)
        usual = int(behind > ahead)
        evidence[1 - usual] -= EXTRA_TERM
        # Where D changes abruptly, an anomaly has to show in the correlations.
        evidence[2] += np.where(np.bincount(tracks.owner, piecewise) > 0, -EXTRA_TERM, EXTRA_TERM)
        evidence[2, ~changing] = -np.inf
        return options[evidence.argmax(axis=0)[tracks.owner], np.arange(len(steps))]

    def _read(self, steps: np.ndarray) -> np.ndarray:
        """The network's probabilities for steps of (tracks, steps, dims)."""
        count = steps.shape[1]
        stride = _stride(np.array(count), self.weights)
        path = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))[:, ::stride]
        network = self.weights.network.eval()
        read = network.estimate({"positions": torch.from_numpy(path).float().to(network.device)})
        return read["anomalous"][:, np.arange(count) // stride]

    def _batches(self) -> list[np.ndarray]:
        """Indices of tracks of one length."""
        lengths = self.tracks.lengths
        order, batches = np.argsort(lengths, kind="stable"), []
        for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            count = len(alike) * lengths[alike[0]] // self.weights.network.points_at_once + 1
            batches += np.array_split(alike, min(len(alike), count))
        return batches


def _given_the_others(anomalous: np.ndarray) -> np.ndarray:
    """The factor on each track's probabilities, given the share that is normal from the start.

    `anomalous` is each track's probability at its start. The network expects few tracks to be
    normal throughout, and so gives a short anomalous start to one Brownian track in six. The
    share is learnt from the tracks instead (Saerens, Latinne and Decaestecker, 2002). It is never
    taken as lower than in training, and a few tracks hardly move it.
    """
    gain = 1.0  # on the odds of a normal start
    for _ in range(200):
        factor = 1 / (anomalous + gain * (1 - anomalous))
        share = np.sum(1 - factor * anomalous) + TRAINED_NORMAL * PRIOR_TRACKS
        share /= len(anomalous) + PRIOR_TRACKS
        gain = max(share / (1 - share) * (1 - TRAINED_NORMAL) / TRAINED_NORMAL, 1)
    return factor


def _stride(steps: np.ndarray, weights: Weights[ChangeNetwork]) -> np.ndarray:
    """Tracks longer than those of the training are read at every nth point."""
    return -(-steps // weights.domain.steps[1])


def _steps(tracks: Tracks) -> np.ndarray:
    """The step that leaves each point, or 0. One across a gap is scaled to a single frame."""
    steps = np.zeros_like(tracks.positions)
    steps[:-1] = np.diff(tracks.positions, axis=0) / np.diff(tracks.frames).clip(1)[:, None] ** 0.5
    steps[tracks.offsets[1:] - 1] = 0
    return steps


def _whitening_filter(tracks: Tracks, order: int) -> np.ndarray:
    """The autoregressive filter that makes the steps uncorrelated, by the Yule-Walker equations."""
    lags = min(order, MOST_TAPS, tracks.lengths.max() // 2) + 1
    # Products of steps from two tracks average to zero, so only their number is left out.
    lengths, counts = np.unique(tracks.lengths - 1, return_counts=True)
    pairs = (lengths - np.arange(lags)[:, None]).clip(0) @ counts
    covariance = lagged_products(_steps(tracks), lags) / pairs
    taps = solve_toeplitz(covariance[:-1], covariance[1:])
    clear = np.abs(taps).max() > max(FAINT, 4 / np.sqrt(pairs[0] * tracks.dims))
    return np.append(1, -taps) if clear else np.ones(1)


def _filtered(steps: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Filter one track's steps. The first have no past to cancel, and are cut to the usual size."""
    result = np.column_stack([np.convolve(axis, taps)[: len(axis)] for axis in steps.T])
    most = 3 * result[len(result) // 20 : len(result) // 5].std()
    result[: len(taps) // 4] = result[: len(taps) // 4].clip(-most, most)
    return result
