"""A hidden Markov model of single steps, with diffusive states and a directed one.

The tracks share the states, so that these mean the same in all of them. Each track has its own
velocity in the last state.
"""

import numpy as np

from sptlab.stats.hmm import Chain, Fit, baum_welch
from sptlab.tracks import Tracks

Law = tuple[np.ndarray, np.ndarray]  # each state's variance per axis; each track's velocity


def fit_drift_hmm(
    tracks: Tracks, states: int, dwell: float, iterations: int, tolerance: float
) -> Fit[Law]:
    seen = (tracks.run_length > 0)[:, None]
    steps = np.diff(tracks.positions, axis=0, prepend=tracks.positions[:1]) * seen
    power = np.sum(steps**2) / seen.sum() / tracks.dims

    def squares(velocity: np.ndarray) -> np.ndarray:
        result = np.repeat(np.sum(steps**2, axis=1, keepdims=True), states, axis=1)
        result[:, -1] = np.sum((steps - velocity[tracks.owner]) ** 2, axis=1)
        return result

    def velocities(weight: np.ndarray) -> np.ndarray:
        sums, count = (np.add.reduceat(v, tracks.offsets[:-1]) for v in (weight * steps, weight))
        return sums / count.clip(1)

    def emit(law: Law) -> np.ndarray:
        density = -squares(law[1]) / (2 * law[0]) - tracks.dims / 2 * np.log(2 * np.pi * law[0])
        return (density * seen)[..., None]

    def refit(_: Law, by_stage: np.ndarray) -> Law:
        weight = by_stage[..., 0] * seen
        velocity = velocities(weight[:, -1:])
        variance = np.sum(weight * squares(velocity), axis=0) / weight.sum(axis=0) / tracks.dims
        return variance.clip(1e-8 * power), velocity

    law = power * np.append(np.geomspace(0.5, 1.5, states - 1), 1), velocities(1.0 * seen)
    return baum_welch(tracks, law, Chain.sticky(states, dwell), emit, refit, iterations, tolerance)
