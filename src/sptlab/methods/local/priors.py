"""The prior over experiments and microscopes: what the network takes to be possible.

The unit of length is the step of the first state, whose K is therefore about 1/2. The network never
sees this unit. The ranges are wide on purpose, and are fitted to no test set.
"""

from math import exp, log

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from sptlab.methods.local.experiments import (
    Compartments,
    Dimers,
    Experiment,
    Switching,
    Traps,
    ball_volume,
)
from sptlab.methods.local.recording import Microscope

EXPOSURES = (0.25, 0.5, 0.75, 1.0)  # shares of the frame; each has its own bank of steps


class Prior:
    """Draws one experiment. A method for each kind returns it, with the side of its field."""

    def __init__(
        self, particles: int, dims: int, subdiffusive_share: float, rng: Generator
    ) -> None:
        self.particles, self.dims, self.rng = particles, dims, rng
        self.subdiffusive_share = subdiffusive_share

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def log_uniform(self, low: float, high: float) -> float:
        return exp(self.uniform(log(low), log(high)))

    def cut_normal(self, mean: float, deviation: float, low: float, high: float) -> ndarray:
        """A value for each particle, from a Gaussian that is cut at `low` and `high`."""
        ends = ndtr((low - mean) / deviation), ndtr((high - mean) / deviation)
        return mean + deviation * ndtri(self.rng.uniform(*ends, self.particles))

    def mean_alpha(self) -> float:
        if self.subdiffusive_share and self.chance(self.subdiffusive_share):
            return self.uniform(0.1, 0.8)
        draw = self.rng.random()
        if draw < 0.3:
            return 1.0 if draw < 0.18 else self.uniform(0.7, 1.2)
        return self.uniform(1.8, 2.0) if draw > 0.91 else self.uniform(0.1, 1.9)

    def spreads(self, wide: float) -> tuple[float, float]:
        """How much α and, relatively, K differ between the particles of a state."""
        if self.chance(wide):
            return self.uniform(0.2, 1.2), self.log_uniform(0.3, 3.0)
        return self.log_uniform(0.008, 0.35), self.log_uniform(0.008, 1.0)

    def states(self, ratios: list[float], wide: float = 0.08) -> tuple[ndarray, ndarray]:
        """α and K, (particles, states), for states whose mean K are in the given ratios."""
        alpha, K = np.empty((2, self.particles, len(ratios)))
        same_mean, same_spread, lognormal = self.chance(0.3), self.chance(0.6), self.chance(0.4)
        mean, spreads = self.mean_alpha(), self.spreads(wide)
        for state, ratio in enumerate(ratios):
            alpha[:, state] = self.cut_normal(mean, spreads[0], 0.0, 2.0)
            if lognormal:
                K[:, state] = ratio / 2 * self.rng.lognormal(0, spreads[1], self.particles)
            else:
                K[:, state] = ratio / 2 * self.cut_normal(1.0, spreads[1], 1e-3, np.inf)
            mean = mean if same_mean else self.mean_alpha()
            spreads = spreads if same_spread else self.spreads(wide)
        return alpha, K

    def slowing(self) -> float:
        """The ratio of a slower state's K to the first state's."""
        if self.chance(0.58):
            return self.log_uniform(0.1, 0.8)
        return self.log_uniform(0.003, 1.0) if self.chance(0.88) else self.log_uniform(1e-6, 0.003)

    def field(self) -> float:
        return self.log_uniform(40, 1000)

    def binding(self) -> float:
        return 1.0 if self.chance(0.5) else self.log_uniform(0.05, 1.0)

    def single_state(self) -> tuple[Experiment, float]:
        return self._switching(1, wide=0.4)

    def multi_state(self) -> tuple[Experiment, float]:
        return self._switching(int(self.rng.choice([2, 3, 4, 5], p=[0.6, 0.3, 0.07, 0.03])), 0.12)

    def _switching(self, count: int, wide: float) -> tuple[Experiment, float]:
        alpha, K = self.states([1.0] + [self.slowing() for _ in range(count - 1)], wide)
        pull, jitter = np.zeros((2, count))
        if self.chance(0.2 if count > 1 else 0.05):
            K[:, -1] = 0
        if self.chance(0.1):  # tethered
            state = self.rng.integers(count)
            alpha[:, state], pull[state] = 1.0, self.log_uniform(0.04, 0.6)
        elif self.chance(0.1):  # carried at a steady speed, while it diffuses
            state = self.rng.integers(count)
            alpha[:, state], jitter[state] = 2.0, self.log_uniform(0.2, 2.0)
        rate = 0.0 if count == 1 or self.chance(0.1) else self.log_uniform(0.0025, 0.1)
        rates = rate * self.rng.lognormal(0, self.uniform(0, 0.8), (count, count))
        transitions = np.minimum(rates, 0.25) / max(count - 1, 1)
        transitions[np.diag_indices(count)] += 1 - transitions.sum(1)
        return Switching(alpha, K, transitions, pull, jitter), self.field()

    def dimers(self) -> tuple[Experiment, float]:
        ratio = self.slowing() if self.chance(0.9) else self.log_uniform(0.7, 2.0)
        contact, crowding = self.log_uniform(0.4, 6.0), self.log_uniform(0.005, 0.4)
        field = (self.particles * ball_volume(contact, self.dims) / crowding) ** (1 / self.dims)
        rules = contact, self.binding(), self.log_uniform(0.005, 0.2)
        return Dimers(*self.states([1.0, ratio]), *rules), max(field, 30.0)

    def traps(self) -> tuple[Experiment, float]:
        sites = self.log_uniform(0.15, 3.0), self.log_uniform(0.004, 0.25)
        rules = self.binding(), self.log_uniform(0.005, 0.3)
        return Traps(*self.states([1.0, 0.0], wide=0.15), *sites, *rules), self.field()

    def compartments(self) -> tuple[Experiment, float]:
        alpha, K = self.states([1.0, 1.0 if self.chance(0.25) else self.slowing()])
        if self.chance(0.15):  # only the wall tells inside from outside
            alpha[:, 1], K[:, 1] = alpha[:, 0], K[:, 0]
        sites = self.log_uniform(1.0, 12.0), self.log_uniform(0.04, 0.55)
        transmittance = 0.0 if self.chance(0.1) else self.log_uniform(0.005, 0.3)
        return Compartments(alpha, K, *sites, transmittance), self.field()

    def microscope(self, field: float, frames: int, ideal: bool) -> Microscope:
        """An `ideal` one is like the challenge's: it has noise and a field of view, and no more."""
        if ideal:
            noise = self.log_uniform(0.03, 0.6)
            return Microscope(field, noise, min_points=min(20, frames))
        life = self.log_uniform(5, 300) if self.chance(0.6) else np.inf
        faint = self.log_uniform(1e-4, 0.02) * self.chance(0.4)
        return Microscope(
            field,
            noise=faint if self.chance(0.16) else self.log_uniform(0.02, 1.5),
            exposure_share=EXPOSURES[self.rng.integers(4)] if self.chance(0.7) else 0.0,
            track_spread=self.uniform(0, 0.35) * self.chance(0.5),
            point_spread=self.uniform(0, 0.3) * self.chance(0.4),
            axial_factor=self.uniform(1, 3) if self.chance(0.5) else 1.0,
            labelled_share=self.uniform(0.5, 1) if self.chance(0.3) else 1.0,
            loss=1 / life,
            blink=self.log_uniform(0.005, 0.25) * self.chance(0.5),
            stray=self.log_uniform(0.0005, 0.01) * self.chance(0.15),
            wrong_link=self.log_uniform(0.0005, 0.01) * self.chance(0.15),
            aspect=self.uniform(0.3, 1) if self.chance(0.06) else 1.0,
            min_points=min(int(self.uniform(5, 5 + min(life, 20))), frames),
        )
