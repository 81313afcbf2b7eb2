"""The data set of `experiment=local`: movies of whole experiments, drawn from `priors`."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from sptlab.methods.local import rows
from sptlab.methods.local.labels import IMMOBILE, MOST_POPULATIONS, RAREST_STATE
from sptlab.methods.local.priors import Prior
from sptlab.simulate.batch import Batch, Domain, generator, numpy_generator
from sptlab.simulate.camera import EXPOSURE, NOISE
from sptlab.simulate.stream import TRAINING, Range, Simulation
from sptlab.tracks import Tracks

Kind = Literal["single_state", "multi_state", "dimers", "traps", "compartments"]
Share = Annotated[float, Field(ge=0, le=1)]

SETTLING = 60  # frames that half of the movies wait, for binding to near its steady state
FEWEST_PARTICLES = 12  # so that even a small movie has neighbours

# The truth of a slot, after its inputs. K and the noise are logarithms, in the network's unit.
# `long_K` is ln K + LONG_LAG·(α - 1). Its doubt tells how the errors of α and K go together.
QUANTITIES = ("alpha", "K", "long_K", "state_alpha", "state_K", "state_long_K", "noise")
TRUTH = (*QUANTITIES, "state", "change", "populations")
LONG_LAG = 4.0  # the logarithm of 55 frames, which is about a second on many cameras
LOWEST_NOISE = 0.01  # in typical steps; less is as good as none


class Movies(Simulation):
    """Movies of the five kinds of experiment of the second AnDi challenge, over wide ranges.

    `batch_size` counts the rows of a batch (see `rows`). The two fixed sets are counted in tracks,
    and have a part for each experiment.
    """

    kinds: dict[Kind, NonNegativeFloat]
    """How often each kind of experiment is drawn."""
    frames: Range[Annotated[int, Field(ge=10, le=rows.LONGEST_PIECE)]]
    """The length of a movie; log-uniform."""
    dims: Range[Annotated[int, Field(ge=1, le=3)]]
    planar_share: Share
    """The share of movies that are 2D if `dims` allows it; the others take any of `dims`."""
    ideal_share: Share
    """The share of movies that, like the challenge's, have no blur, gaps or uneven noise."""
    subdiffusive_share: Share
    """The share of states whose α is drawn from 0.1 to 0.8, in place of the whole range."""
    experiment_rows: Range[PositiveInt]
    """The rows that one experiment takes in a batch; log-uniform. The fixed sets take the most."""

    @model_validator(mode="after")
    def _some_kind(self) -> "Movies":
        if not sum(self.kinds.values()):
            raise ValueError("kinds needs a weight above 0")
        return self

    @property
    def domain(self) -> Domain:
        dims = tuple(range(self.dims[0], self.dims[1] + 1))
        return Domain((4, self.frames[1] - 1), dims, ideal_camera=False)

    def movie(self, points: int, rng: Generator) -> Tracks:
        """One experiment with about so many points, and at least one track."""
        weights = np.array(list(self.kinds.values()))
        kind = list(self.kinds)[rng.choice(len(weights), p=weights / weights.sum())]
        planar = self.dims[0] <= 2 <= self.dims[1] and rng.random() < self.planar_share
        dims = 2 if planar else int(rng.integers(self.dims[0], self.dims[1] + 1))
        frames = round(np.exp(rng.uniform(*np.log(self.frames))))
        prior = Prior(max(points // frames, FEWEST_PARTICLES), dims, self.subdiffusive_share, rng)
        ideal, settling = prior.chance(self.ideal_share), SETTLING * prior.chance(0.5)
        while True:
            experiment, field = getattr(prior, kind)()
            microscope = prior.microscope(field, frames, ideal)
            bank_frames = self.frames[1] + SETTLING
            tracks = experiment.film(microscope, frames, dims, rng, settling, bank_frames)
            if len(tracks):
                return tracks

    def parts(self, size: int, *key: int) -> list[Tracks]:
        rng = numpy_generator(generator(*key))
        parts: list[Tracks] = []
        while size > 0:
            movie = self.movie(self.experiment_rows[1] * rows.ROW, rng)
            number = np.full(len(movie.frames), len(parts))
            parts.append(replace(movie, channels={"experiment": number, **movie.channels})[:size])
            size -= len(movie)
        return parts

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        batch = self.sample(self.batch_size, generator(TRAINING, seed, rank, step))
        return {name: values.to(device) for name, values in batch.items()}

    def sample(self, count: int, rng: torch.Generator) -> Batch:
        """`slots` is (rows, slots, inputs and then `TRUTH`), and `rows` is (rows, 4)."""
        draws = numpy_generator(rng)
        table = np.zeros((count, rows.ROW, rows.INPUTS + len(TRUTH)), np.float32)
        facts = np.zeros((count, 4), np.float32)
        first, (fewest, most) = 0, self.experiment_rows
        while first < count:
            size = int(np.exp(draws.uniform(np.log(fewest), np.log(most + 1))))
            taken = slice(first, min(first + size, count))
            facts[taken] = first, *self._lay_out(table[taken], draws)
            first = taken.stop
        batch = {"slots": table, "rows": facts}
        return {name: torch.from_numpy(values).to(rng.device) for name, values in batch.items()}

    def _lay_out(self, table: np.ndarray, rng: Generator) -> tuple[int, float, float]:
        """Fill rows with a new experiment. Returns its dimension, and the camera as it is told."""
        tracks = self.movie(len(table) * rows.ROW, rng)
        if len(table) == 1 and rng.random() < 0.5:  # a user with a track or a few
            tracks = tracks[rng.permutation(len(tracks)) <= rng.integers(3)]
        unit = rows.typical_step(tracks.positions, tracks.frames, tracks.offsets)
        alone = rng.random() < 0.12
        near = rows.no_neighbours(len(tracks.frames)) if alone else rows.neighbours(tracks, unit)
        pieces = rows.Pieces(tracks.offsets[:-1], tracks.offsets[1:])[rng.permutation(len(tracks))]
        places = rows.first_fit(pieces.slots(tracks.frames), len(table))
        extras = np.concatenate([near, truth_table(tracks, unit)], axis=1)
        flat, span = table.reshape(-1, table.shape[2]), (pieces.start, pieces.stop)
        rows.fill(flat, tracks.positions, tracks.frames, extras, *span, places, unit)
        exposure = tracks.channels[EXPOSURE][0] if rng.random() < 0.35 else -1.0
        noise = tracks.channels[NOISE][0] / unit * rng.lognormal(0, 0.05)
        return tracks.dims, exposure, noise if rng.random() < 0.15 else -1.0


def truth_table(tracks: Tracks, unit: float) -> np.ndarray:
    """What the network learns of each point, (points, `TRUTH`), with lengths in `unit`.

    Those that begin with `state_` are means over the experiment's points in the same state.
    """
    truth = tracks.channels
    table = np.empty((len(TRUTH), len(tracks.frames)), np.float32)
    table[0] = truth["alpha"]
    table[1] = np.log(np.where(truth["state"] == IMMOBILE, 1.0, truth["K"] / unit**2))
    counts = np.bincount(truth["population"], minlength=MOST_POPULATIONS)
    table[2] = table[1] + LONG_LAG * (table[0] - 1)
    for column in range(3):
        sums = np.bincount(truth["population"], table[column], MOST_POPULATIONS)
        table[3 + column] = (sums / np.maximum(counts, 1))[truth["population"]]
    table[6] = np.log(max(truth[NOISE][0] / unit, LOWEST_NOISE))
    table[7] = truth["state"]
    table[8] = np.diff(truth["segment"], prepend=0) > 0
    table[9] = np.count_nonzero(counts > RAREST_STATE * counts.sum()) - 1
    return table.T
