"""A simulation of single molecules that bind, diffuse and bleach, filmed in a thin focus."""

from dataclasses import dataclass

import numpy as np

from sptlab.tracks import MICRON, Source, Tracks

SUBSTEPS = 8  # of a frame
HEIGHT = 5.0  # of the periodic space, in depths of focus


@dataclass(frozen=True)
class Nucleus:
    """Molecules in a steady state, with a microscope and a tracker. Units are µm and seconds."""

    D: tuple[float, ...]
    fractions: tuple[float, ...]
    exchange: float = 0.0  # the rate at which a molecule draws its state anew from the fractions
    spread: float = 0.0  # standard deviation of ln D between the molecules of a state
    dt: float = 0.0075
    exposure: float = 0.0
    error: float = 0.035
    error_spread: float = 0.0  # standard deviation of ln(error) between molecules
    depth: float = 0.7
    bleaching: float = 0.1  # chance per frame
    missed: float = 0.0  # chance that a molecule in focus is not detected
    memory: int = 0  # missing frames that the tracker bridges
    search_radius: float = np.inf

    def film(self, count: int, rng: np.random.Generator) -> Tracks:
        """So many tracks of two points or more, with each point's true `state`."""
        parts: list[Tracks] = []
        while (have := sum(map(len, parts))) < count:
            parts.append(
                self._link(self._detect(min(4 * count + 200, 100_000), rng))[: count - have]
            )
        lengths = np.concatenate([part.lengths for part in parts])
        delay = np.repeat(rng.integers(0, 20_000, count), lengths)
        return Tracks(
            positions=np.concatenate([part.positions for part in parts]),
            frames=np.concatenate([part.frames for part in parts]) + delay,
            offsets=np.append(0, np.cumsum(lengths)),
            ids=np.arange(count),
            source=np.zeros(count, dtype=np.int64),
            sources=(Source("nucleus", dt=self.dt),),
            unit=MICRON,
            channels={"state": np.concatenate([part.channels["state"] for part in parts])},
        )

    def _detect(self, molecules: int, rng: np.random.Generator) -> np.ndarray:
        """A row for each detection, in order: molecule, frame, state, x and y."""
        height, tick = HEIGHT * self.depth, self.dt / SUBSTEPS
        shutter = round(self.exposure / tick)  # substeps
        lifetime = rng.geometric(self.bleaching, molecules)
        pace, error = np.exp(rng.normal(size=(2, molecules)).T * [self.spread, self.error_spread]).T
        alive, rows = np.arange(molecules), []
        place = rng.random((molecules, 3)) * [10, 10, height]
        state = rng.choice(len(self.D), molecules, p=self.fractions)
        for frame in range(lifetime.max()):
            left = lifetime[alive] > frame
            alive, place, state = alive[left], place[left], state[left]
            seen = (place[:, 2] % height < self.depth) & (rng.random(len(alive)) >= self.missed)
            first, image = state[seen], place[seen, :2]
            for substep in range(SUBSTEPS):
                size = np.sqrt(2 * np.take(self.D, state) * pace[alive] * tick)
                step = size[:, None] * rng.normal(size=place.shape)
                place += step
                if substep < shutter:  # the mean position while the shutter is open
                    image += step[seen, :2] * (1 - (substep + 0.5) / shutter)
                anew = rng.random(len(alive)) < -np.expm1(-self.exchange * tick)
                state[anew] = rng.choice(len(self.D), anew.sum(), p=self.fractions)
            image += self.error * error[alive[seen], None] * rng.normal(size=image.shape)
            rows.append(np.column_stack([alive[seen], np.full(len(first), frame), first, image]))
        every = np.concatenate(rows)
        return every[np.argsort(every[:, 0], kind="stable")]

    def _link(self, rows: np.ndarray) -> Tracks:
        change = np.diff(rows, axis=0, prepend=-1)
        too_far = np.hypot(change[:, 3], change[:, 4]) > self.search_radius
        begins = (change[:, 0] != 0) | (change[:, 1] > 1 + self.memory) | too_far
        count = begins.sum()
        tracks = Tracks(
            positions=rows[:, 3:],
            frames=rows[:, 1].astype(np.int64),
            offsets=np.append(np.flatnonzero(begins), len(rows)),
            ids=np.arange(count),
            source=np.zeros(count, dtype=np.int64),
            sources=(Source("nucleus"),),
            channels={"state": rows[:, 2].astype(np.int64)},
        )
        return tracks[tracks.lengths > 1]
