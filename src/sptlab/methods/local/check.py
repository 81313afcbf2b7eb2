"""The model check: whether the MSD within segments keeps to their power law at longer lags."""

from dataclasses import replace

import numpy as np
from numpy import ndarray

from sptlab.methods.local.labels import DIRECTED, FREE
from sptlab.methods.local.segments import Segments
from sptlab.methods.local.states import mean_error
from sptlab.stats.msd import Msd
from sptlab.tracks import Tracks

LAGS = np.array([4, 24])  # frames; at 4, a blur that is left out moves the exponent by under 0.1
FEWEST_POINTS = 32  # of a segment that takes part
FEWEST_TRACKS = 8
TOLERATED = 0.15  # a shift of the exponent
CLEAR = 3.0  # standard errors


def long_lag_shifts(
    tracks: Tracks, segments: Segments, population: ndarray, noise: float
) -> ndarray:
    """For each population, how far the exponent of its MSD between `LAGS` is from its α.

    Inertia, persistence that fades and a distant wall all lower it. It is 0 unless the shift is
    both large and clear. Confined and immobile segments take no part.
    """
    owner = tracks.owner[segments.offsets[:-1]]
    pieces = replace(tracks, offsets=segments.offsets, ids=owner, source=tracks.source[owner])
    chosen = np.isin(segments.state, (FREE, DIRECTED)) & (segments.lengths >= FEWEST_POINTS)
    rows = np.flatnonzero(chosen)
    msd = Msd.at(pieces, np.repeat(rows, len(LAGS)), np.tile(LAGS, len(rows)))
    times = pieces.dt[rows, None] * LAGS
    model = (
        2 * np.exp(segments.log_K[rows, 1:2]) * times ** segments.alpha[rows, 1:2] + 2 * noise**2
    )
    short, long = (msd.by_axis.mean(1).reshape(-1, len(LAGS)) / model).T
    pairs, span = msd.pairs[1 :: len(LAGS)], np.log(LAGS[1] / LAGS[0])

    shifts = np.zeros(population.max() + 1)
    for index in range(len(shifts)):
        mine = (population[rows] == index) & (short > 0) & (long > 0)
        track, weights = owner[rows[mine]], pairs[mine]
        if len(np.unique(track)) < FEWEST_TRACKS:
            continue
        early, late = (np.average(ratio[mine], weights=weights) for ratio in (short, long))
        shift = np.log(late / early) / span
        error = mean_error(long[mine] / late - short[mine] / early, weights, track) / span
        shifts[index] = shift * (abs(shift) > max(TOLERATED, CLEAR * error))
    return shifts
