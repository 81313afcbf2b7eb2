"""Two views of the data beside the states: the spectrum of D, and histograms of jump lengths."""

import numpy as np
import pandas as pd
from scipy.special import chdtr, softmax

from sptlab.methods.populations.likelihood import OFFSET, STAGES, Layout, Model
from sptlab.methods.populations.states import Populations
from sptlab.tracks import Tracks

GRID = 48  # values of D
PIECE = 8  # frames over which a molecule is taken to keep its D
ROUNDS = 100  # of expectation maximisation from a flat start; more would only sharpen the peaks
LAGS = (1, 2, 3)
BINS = 50


def spectrum(found: Populations) -> pd.DataFrame:
    """The fraction of the molecules at each D of a logarithmic grid, with no states assumed.

    Pieces of tracks are a mixture over the grid, with the camera and losses of the fit. The idea
    is that of state arrays (Heckert et al., 2022). The lowest D stands for all that are lower.
    """
    fit, steps = found.fit, found.fit.steps
    highest = 4 * max(fit.model.motion.max(), np.quantile(steps.squares, 0.9) / steps.dims)
    motion = np.geomspace(max(0.05 * fit.model.noise.min(), 1e-5 * highest), highest, GRID)
    own = {name: fit.vector[where] for name, where in fit.layout.slices.items()}
    own |= {"start": np.zeros(1), "rates": np.zeros(0)}
    vectors = [
        Layout(1).vector(**own | {"motion": np.log(variance + OFFSET), "noise": noise})
        for noise in own["noise"]
        for variance in motion
    ]
    grid = Model(Layout(1), np.array(vectors))
    starts = steps.piece_starts(max(PIECE, steps.recording.fewest_steps + 1))
    pieces = np.unique(starts, return_inverse=True)[1]
    sums = (steps.summed_over(pieces) @ np.ones(steps.links)).reshape(pieces[-1] + 1, -1)
    likelihood = softmax(sums @ grid.coefficients(steps)[..., -1].T, axis=1)
    likelihood = np.maximum(likelihood, 1e-12).astype(np.float32)
    weights = np.ones(len(vectors), np.float32)
    for _ in range(ROUNDS):
        weights = np.maximum(weights * (1 / (likelihood @ weights) @ likelihood), 1e-6)
    shares = likelihood * weights / (likelihood @ weights)[:, None]
    molecules = np.sum((shares.T @ sums) * grid.molecules(steps, found.thinness)[:, 0, :, 0], 1)
    fraction = molecules.reshape(-1, GRID).sum(axis=0) / molecules.sum()
    return pd.DataFrame({"D": motion * found.d_unit, "fraction": fraction})


def jump_histograms(found: Populations, tracks: Tracks) -> pd.DataFrame:
    """The density of the jump lengths over 1, 2 and 3 frames, as observed and as fitted."""
    tables = []
    for lag in LAGS:
        ends = np.flatnonzero(tracks.run_length >= lag)
        lengths = np.linalg.norm(tracks.positions[ends] - tracks.positions[ends - lag], axis=1)
        if not lengths.any():
            continue
        edges = np.linspace(0, np.quantile(lengths[lengths > 0], 0.995), BINS + 1)
        columns = {
            "observed": np.histogram(lengths, edges)[0] / len(lengths) / edges[1],
            "fitted": np.diff(_cumulative(found, lag, edges / found.recording.scale)) / edges[1],
        }
        centres = (edges[1:] + edges[:-1]) / 2
        tables.append(pd.DataFrame({"lag": lag, "length": centres, **columns}))
    return pd.concat(tables, ignore_index=True)


def _cumulative(found: Populations, lag: int, lengths: np.ndarray) -> np.ndarray:
    """The share of the jumps over `lag` frames that the model puts below each length.

    It sums over every sequence of kinds. The search radius truncates single steps exactly, and
    enters longer jumps only by the chance to be linked.
    """
    model, steps, kinds = found.fit.model, found.fit.steps, found.fit.layout.kinds
    expected = found.fit.expected.sum(axis=0).reshape(-1, kinds, kinds, len(STAGES)).sum(axis=-1)
    paths = np.indices((kinds,) * (lag + 1)).reshape(lag + 1, -1)
    pairs = paths[:-1], paths[1:]
    variance = model.variance()[pairs][0] + model.pair_motion[pairs][1:].sum(axis=0)
    below, total = np.zeros(len(lengths)), 0.0
    for k, radius in enumerate(steps.recording.distinct_radii):
        onward = model.transition * model.detected * model.within(radius, steps.dims)
        weight = expected[2 + 4 * k][pairs][0] * onward[pairs][1:].prod(axis=0)
        inside = chdtr(steps.dims, (radius if lag == 1 else np.inf) ** 2 / variance)
        shares = np.minimum(chdtr(steps.dims, lengths[:, None] ** 2 / variance) / inside, 1)
        below, total = below + shares @ weight, total + weight.sum()
    return below / total
