"""The likelihood of short tracks of molecules that switch between diffusive states.

The hidden state of a link is a pair: the molecule's state at one frame and at the next. A step in
which it switches has the mean of the two variances. Within a stay, a step is conditioned on the
one before it, with the covariance that localisation error and blur give (Berglund, 2010). After
each point the molecule may bleach, leave a slab of focus, or step beyond the search radius.

Lengths are in units of `Recording.scale`, and times in frames. The functions take parameter
vectors with any leading axes, so that one call gives a whole numerical derivative.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import chdtr, ndtr, softmax

from sptlab.methods.populations.steps import Recording, Steps
from sptlab.stats.hmm import Chain, Posterior

OFFSET = 0.3  # variances are fitted as ln(variance + OFFSET), which lets them reach zero
STAGES = np.array([0, 1])  # the first step of a stay, and the later ones
TINY = 1e-9
LEAST_VISIBLE = 0.01  # no step stands for more than a hundred molecules


@dataclass(frozen=True)
class Layout:
    """The order of the parameters in a vector.

    The chain runs over kinds. Each state is one kind, but the slowest has `extra_errors` more,
    which share its D and differ in their localisation error. The other states have their mean.
    """

    states: int
    extra_errors: int = 0

    @property
    def kinds(self) -> int:
        """The number of kinds."""
        return self.states + self.extra_errors

    @property
    def state_of_kind(self) -> np.ndarray:
        """The state that each kind belongs to."""
        return np.maximum(np.arange(self.kinds) - self.extra_errors, 0)

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each group of parameters lies."""
        sizes = {
            "motion": self.states,  # 2 D Δt
            "noise": 1 + self.extra_errors,  # the variance of the localisation error
            "exposure": 1,  # as a share of the frame
            "bleaching": 1,  # the chance per frame of a loss that does not depend on the state
            "thinness": 1,  # one over the depth of focus
            "start": self.kinds,  # log odds of the kind at a track's first point
            "rates": self.kinds * (self.kinds - 1),  # per frame, row by row
        }
        ends = np.cumsum(list(sizes.values()))
        return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}

    def vector(self, **groups: float | np.ndarray) -> np.ndarray:
        """A parameter vector from a value, or an array, for every group."""
        parts = (np.broadcast_to(groups[name], s.stop - s.start) for name, s in self.slices.items())
        return np.concatenate(list(parts), dtype=float)


class Model:
    """What parameter vectors mean. Arrays end in (kinds,), or in (kinds, kinds) for pairs."""

    def __init__(self, layout: Layout, vector: np.ndarray) -> None:
        self.layout, kinds = layout, layout.kinds
        own = {name: vector[..., where] for name, where in layout.slices.items()}
        self.motion = np.maximum(np.exp(own["motion"]) - OFFSET, 0)[..., layout.state_of_kind]
        self.start = softmax(own["start"], axis=-1)
        self.errors = np.exp(own["noise"]) - OFFSET  # the variances of the slowest state's kinds
        weights = self.start[..., : 1 + layout.extra_errors]
        mean = np.average(self.errors, axis=-1, weights=weights, keepdims=True)
        self.noise = np.concatenate([self.errors, *[mean] * (layout.states - 1)], axis=-1)
        self.exposure, self.bleaching, self.thinness = (
            own[name][..., None] for name in ("exposure", "bleaching", "thinness")
        )
        self.rates = np.zeros((*vector.shape[:-1], kinds, kinds))
        self.rates[..., ~np.eye(kinds, dtype=bool)] = own["rates"]
        self.pair_motion, self.pair_noise = (
            (each[..., :, None] + each[..., None, :]) / 2 for each in (self.motion, self.noise)
        )

    @cached_property
    def transition(self) -> np.ndarray:
        """The chance of each kind one frame later: the exponential of the matrix of rates."""
        identity = np.eye(self.layout.kinds)
        small = (self.rates - identity * self.rates.sum(axis=-1, keepdims=True)) / 256
        return np.linalg.matrix_power(identity + small + small @ small / 2, 256)

    def variance(self, frames: int = 1) -> np.ndarray:
        """The variance on each axis of a measured step of so many frames."""
        return self.pair_motion * (frames - self.exposure / 3) + 2 * self.pair_noise

    def in_focus(self, thinness: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The chance to stay in focus for a frame: from anywhere in it, and after one such step."""
        spread = np.sqrt(self.pair_motion + TINY) * thinness
        grid, one, two = _slab_table()
        return np.interp(spread, grid, one), np.interp(spread, grid, two / one)

    def within(self, radius: float, dims: int, frames: int = 1) -> np.ndarray:
        """The chance that a step of so many frames is shorter than the search radius."""
        return chdtr(dims, radius**2 / self.variance(frames))

    @cached_property
    def detected(self) -> np.ndarray:
        """The chance that a molecule which has made a step is still there one frame later."""
        return (1 - self.bleaching) * self.in_focus(self.thinness)[1]

    def coefficients(self, steps: Steps) -> np.ndarray:
        """What each feature adds to the log likelihood, (..., features, pairs × stages)."""
        recording, log_start = steps.recording, np.log(self.start)[..., None]
        rows = [np.log(self.transition), log_start]
        for radius in recording.distinct_radii:
            linked = self.detected * self.within(radius, steps.dims)
            lasting = np.linalg.matrix_power(self.transition * linked, recording.fewest_steps)
            kept = np.sum(self.start[..., None] * lasting, axis=(-2, -1), keepdims=True)
            rows += [0 * linked, np.log(self.detected), np.log1p(-linked), -np.log(kept + 1e-300)]

        def gaussian(variance: np.ndarray) -> list[np.ndarray]:
            return [-steps.dims / 2 * np.log(2 * np.pi * variance), -0.5 / variance]

        lone = []
        for n in range(1, steps.longest + 1):
            level, square = gaussian(self.variance(n))
            if radius := recording.gap_radii.get(n):  # a gap is closed only within the radius
                level = level - np.log(self.within(radius, steps.dims, n))
            lone += [level, square]
        covariance = self.pair_motion * self.exposure / 6 - self.pair_noise
        stages = []
        for conditioned in (0, np.eye(self.layout.kinds)):
            slope = conditioned * covariance / self.variance()
            level, square = gaussian(self.variance() * (1 - slope**2))
            every = [*rows, level, square, -2 * slope * square, slope**2 * square, *lone]
            stages.append(np.stack(np.broadcast_arrays(*every), axis=-3))
        table = np.stack(stages, axis=-1)
        return table.reshape(*table.shape[:-3], -1)

    def visibility(
        self, recording: Recording, radius: float, dims: int, thinness: float | None
    ) -> np.ndarray:
        """The chance that a molecule in focus gives a step in the data, apart from bleaching.

        It must stay in focus and within the radius, and its track must be long enough to be kept.
        `thinness` is that of a known depth of focus.
        """
        within = self.within(radius, dims)
        chance = self.in_focus(self.thinness if thinness is None else thinness)[0] * within
        if recording.fewest_steps > 1:
            onward = self.transition * self.detected * within
            further = [1 - onward.sum(axis=-1, keepdims=True)]  # the chance of 0, 1, ... more steps
            for _ in range(recording.fewest_steps - 2):
                further.append(onward @ further[-1])
            at_most = np.cumsum(further, axis=0)[::-1].swapaxes(-1, -2)
            chance = chance * (1 - np.sum(np.array(further) * at_most, axis=0))
        return np.maximum(chance, LEAST_VISIBLE * chance.max(axis=(-2, -1), keepdims=True) + TINY)

    def molecules(self, steps: Steps, thinness: float | None) -> np.ndarray:
        """The molecules of each kind that a feature stands for, (..., kinds, features, columns).

        A recording in a steady state shows every molecule in focus equally often, so each
        single-frame step counts as one over its visibility. A switch counts half for either kind.
        """
        kinds, recording = self.layout.kinds, steps.recording
        shares = (np.eye(kinds)[:, :, None] + np.eye(kinds)[:, None, :]) / 2
        table = np.zeros((*self.start.shape, steps.features.shape[1], kinds, kinds, len(STAGES)))
        for k, radius in enumerate(recording.distinct_radii):
            visible = self.visibility(recording, radius, steps.dims, thinness)
            table[..., 2 + 4 * k, :, :, :] = (shares / visible[..., None, :, :])[..., None]
        return table.reshape(*table.shape[:-3], -1)


def posterior(steps: Steps, coefficients: np.ndarray, kinds: int) -> Posterior:
    """The probability of each pair of kinds at each link, and the log likelihood.

    The chain only says which pair may follow which. The chances are among the coefficients, so
    that the gradient needs nothing but the expected features (Fisher's identity).
    """
    pairs = np.arange(kinds**2)
    chain = Chain(np.ones(kinds**2), (pairs[:, None] % kinds == pairs // kinds).astype(float))
    emission = (steps.features @ coefficients).reshape(steps.links, kinds**2, len(STAGES))
    return chain.posterior(emission, steps.chains, STAGES)


@cache
def _slab_table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A step's standard deviation over the depth, and the chance to be in focus for 1 and 2 steps.

    The molecule starts anywhere in the slab, and may leave and return between two frames.
    """
    spread = np.append(TINY, np.geomspace(1e-3, 1e3, 800))
    angle = (np.arange(200) + 0.5) * np.pi / 200  # heights crowd at the edges of the slab
    height, weight = (1 - np.cos(angle)) / 2, np.sin(angle) / np.sin(angle).sum()
    stays = ndtr((1 - height) / spread[:, None]) - ndtr(-height / spread[:, None])
    return spread, stays @ weight, stays**2 @ weight
