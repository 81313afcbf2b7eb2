"""Experiments with many particles in one field of view, and a movie of each.

Lengths are in any one unit, and time is in frames. The MSD is 2·dims·K·t^α.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import gamma, pi

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from sptlab.methods.local import motion, recording
from sptlab.methods.local.labels import CONFINED, DIRECTED, DIRECTED_ALPHA, FREE, IMMOBILE
from sptlab.methods.local.recording import Microscope
from sptlab.simulate.camera import EXPOSURE, NOISE
from sptlab.tracks import Source, Tracks


@dataclass(frozen=True)
class Experiment(ABC):
    """`alpha` and `K` are (particles, states): a particle has its own values in each state."""

    alpha: ndarray
    K: ndarray

    @property
    def confined(self) -> ndarray:
        """Which states are confined."""
        return np.zeros(self.K.shape[1], bool)

    @abstractmethod
    def move(
        self, paths: ndarray, bank: ndarray, field: float, rng: Generator
    ) -> tuple[ndarray, ndarray | None]:
        """Fill `paths`. Returns each point's state, and the particle it follows if not itself."""

    @property
    def _steps(self) -> tuple[ndarray, ndarray]:
        return motion.alpha_level(self.alpha), np.sqrt(2 * self.K)

    def film(
        self,
        microscope: Microscope,
        frames: int,
        dims: int,
        rng: Generator,
        settling: int = 0,
        bank_frames: int | None = None,
    ) -> Tracks:
        """Tracks with their truth, from a movie that begins after `settling` frames.

        The channels are `alpha`, `K`, `state`, `segment`, `population` (which of the experiment's
        states a point is in) and the camera's two. Movies with one `bank_frames` share their bank.
        """
        scope, particles = microscope, len(self.K)
        bank = motion.step_bank(scope.exposure_share, bank_frames or settling + frames)
        paths = np.empty((particles, settling + frames, dims))
        paths[:, 0] = rng.uniform(0, scope.field, (particles, dims))
        states, leaders = self.move(paths, bank, scope.field, rng)
        if leaders is None:
            leaders = np.repeat(np.arange(particles)[:, None], paths.shape[1], axis=1)
        paths, states, leaders = (
            np.ascontiguousarray(values[:, settling:]) for values in (paths, states, leaders)
        )
        if scope.aspect != 1:  # K stays the mean over the axes
            stretch = np.append(np.ones(dims - 1), scope.aspect)
            paths *= stretch / np.sqrt(np.mean(stretch**2))
        particle, frame, offsets = recording.link(
            paths, scope.field, scope.labelled_share, scope.loss, scope.blink, scope.min_points, rng
        )
        noise = scope.noise * np.array([1.0, 1.0, scope.axial_factor])[:dims]
        spreads = scope.track_spread, scope.point_spread
        mistakes = scope.stray, scope.wrong_link
        positions = recording.localise(
            paths, particle, frame, offsets, scope.field, noise, *spreads, *mistakes, rng
        )
        population, leader, segment = recording.label(states, leaders, particle, frame, offsets)

        alpha = np.where(self.K > 0, motion.ALPHAS[motion.alpha_level(self.alpha)], 0.0)
        state = np.where(alpha >= DIRECTED_ALPHA, DIRECTED, FREE)
        state = np.where(self.K > 0, np.where(self.confined, CONFINED, state), IMMOBILE)
        which = leader * self.K.shape[1] + population
        channels = {"alpha": alpha.take(which), "K": self.K.take(which), "state": state.take(which)}
        channels |= {"segment": segment, "population": population}
        channels[EXPOSURE] = np.full(len(frame), scope.exposure_share)
        channels[NOISE] = np.full(len(frame), scope.noise)
        ids = np.arange(len(offsets) - 1)
        return Tracks(
            positions, frame, offsets, ids, 0 * ids, (Source("movie"),), channels=channels
        )


@dataclass(frozen=True)
class Switching(Experiment):
    """One state, or several that follow a Markov chain. See `motion.switch`."""

    transitions: ndarray  # (states, states) per frame, from row to column
    pull: ndarray  # (states,)
    jitter: ndarray  # (states,)

    @property
    def confined(self) -> ndarray:
        return self.pull > 0

    def move(
        self, paths: ndarray, bank: ndarray, field: float, rng: Generator
    ) -> tuple[ndarray, None]:
        rules = self.transitions, self.pull, self.jitter
        return motion.switch(paths, bank, *self._steps, *rules, rng), None


@dataclass(frozen=True)
class Dimers(Experiment):
    """Monomers (state 0) that bind in pairs (state 1). See `motion.dimerise`."""

    contact: float  # the distance between centres within which two may bind
    binding: float
    unbinding: float

    def move(
        self, paths: ndarray, bank: ndarray, field: float, rng: Generator
    ) -> tuple[ndarray, ndarray]:
        rules = self.contact, self.binding, self.unbinding
        return motion.dimerise(paths, bank, *self._steps, field, *rules, rng)


def ball_volume(radius: float, dims: int) -> float:
    """The length, area or volume within `radius` of a point."""
    return pi ** (dims / 2) / gamma(dims / 2 + 1) * radius**dims


@dataclass(frozen=True)
class Landscape(Experiment):
    """An experiment among round sites that do not overlap: one at random in each cell of a grid."""

    radius: float
    covered: float  # the share of space that lies within a site

    def _sites(self, field: float, dims: int, rng: Generator) -> tuple[ndarray, float, int, float]:
        spacing = (ball_volume(self.radius, dims) / self.covered) ** (1 / dims)
        cells = max(min(round(field / spacing), int(field / (2 * self.radius))), 1)
        cell = field / cells
        radius = min(self.radius, cell / 2)
        return rng.uniform(radius, cell - radius, (motion.SITES, dims)), cell, cells, radius


@dataclass(frozen=True)
class Traps(Landscape):
    """Free particles (state 0) that traps hold still (state 1, whose K is 0). See `motion.trap`."""

    binding: float
    unbinding: float

    def move(
        self, paths: ndarray, bank: ndarray, field: float, rng: Generator
    ) -> tuple[ndarray, None]:
        sites, cell, cells, radius = self._sites(field, paths.shape[2], rng)
        rules = self.binding, self.unbinding
        level, size = self._steps
        return motion.trap(paths, bank, level, size, sites, cell, cells, radius, *rules, rng), None


@dataclass(frozen=True)
class Compartments(Landscape):
    """Free particles (state 0) that stray into compartments (state 1). See `motion.confine`."""

    transmittance: float

    @property
    def confined(self) -> ndarray:
        return np.array([False, True])

    def move(
        self, paths: ndarray, bank: ndarray, field: float, rng: Generator
    ) -> tuple[ndarray, None]:
        sites, cell, cells, radius = self._sites(field, paths.shape[2], rng)
        (level, size), wall = self._steps, (radius, self.transmittance)
        return motion.confine(paths, bank, level, size, sites, cell, cells, *wall, rng), None
