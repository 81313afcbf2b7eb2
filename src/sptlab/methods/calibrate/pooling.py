"""The estimate for a whole recording, pooled over its windows by indirect inference.

An average of the network's estimates would keep their bias. We instead look for the trap and camera
whose simulated windows have the same mean summaries as the recorded ones.
"""

from dataclasses import dataclass

import numpy as np

from sptlab.methods.calibrate import indirect
from sptlab.methods.calibrate.fields import Values
from sptlab.methods.calibrate.reader import EDGE, TrapReader
from sptlab.methods.calibrate.windows import Windows, step_correlation

SIMULATIONS = (600, 6000)  # fewest and most windows; between them, 30 for each recorded one
AT_ONCE = 500
# No shutter is a perfect box and no centre is perfectly still. These summaries may therefore be
# off by so much without pulling the estimate along.
SLACK = {"correlation": 0.015, "spread": 0.03, "stiff spread": 0.03}


@dataclass(frozen=True)
class KnownCamera:
    """What is known about the camera; None is unknown."""

    exposure: float | None  # share of a frame
    noise: float | None  # µm
    most_noise: float  # µm, as the frames between the kept ones show


@dataclass(frozen=True)
class TrapPosterior:
    """Draws from the posterior of a recording's trap, and windows simulated from them."""

    draws: Values  # in the network's units, for lengths in µm
    at_edge: dict[str, str]  # the parameters that the data do not bound -> "below" or "above"
    excess: float  # the variance between the windows' estimates, over that in simulations
    places: np.ndarray  # draws of the parameters, (simulations, parameters)
    simulated: np.ndarray  # a window for each of those


class Pooling:
    """The inference for one recording.

    Parameters are rows of places (quantiles) in the priors, as `TrapReader.places` gives them.
    """

    def __init__(self, reader: TrapReader, windows: Windows, camera: KnownCamera) -> None:
        self.reader, self.windows, self.camera = reader, windows, camera
        exposure = camera.exposure
        self.trap = trap = reader.trap
        if reader.plan.scale_free:  # dropping frames shortens the exposure's share
            share = (0.0, 1.0) if exposure is None else (exposure, exposure)
            self.trap = trap.model_copy(
                update={"exposure": tuple(np.divide(share, windows.stride))}
            )
        free = {name: not prior.fixed for name, prior in self.trap.priors.items()}
        free["friction"] |= reader.plan.scale_free
        free["noise"] &= camera.noise is None
        self.names = [name for name in free if free[name]]
        self.bounded = [name != "friction" or not reader.plan.scale_free for name in self.names]
        self.ordered = [self.names.index(name) for name in reader.field.ordered if free[name]]
        # A window that is short for its trap tells much by how far it lies from the others.
        about_mean = reader.plan.centre == "mean"
        self.shares_centre = reader.field.gaussian and about_mean and windows.count >= 4
        self.rng = np.random.default_rng(reader.settings.seed)

    def values(self, rows: np.ndarray) -> Values:
        """Physical values from rows of places."""
        places = dict(zip(self.names, rows.T, strict=True))
        size = np.exp(places["friction"]) if self.reader.plan.scale_free else 1.0
        values = {
            name: prior.ppf(places.get(name, np.zeros(len(rows)))) * prior.factor(length=size)
            for name, prior in self.trap.priors.items()
        }
        step = self.trap.free_step(values["friction"])
        if self.camera.noise is not None:
            values["noise"] = self.camera.noise / step
        elif self.windows.stride > 1 and "noise" in places:
            values["noise"] *= np.minimum(self.camera.most_noise / step / self.trap.noise[1], 1)
        return values

    def allowed(self, rows: np.ndarray) -> np.ndarray:
        """Whether each row lies within the priors."""
        inside = (np.abs(rows[:, self.bounded] - 0.5) <= 0.5).all(axis=1)
        return inside & (np.diff(rows[:, self.ordered]) >= 0).all(axis=1)

    def record(self, rows: np.ndarray) -> np.ndarray:
        """A simulated window for each row."""
        return self.trap.record(self.values(rows), self.windows.length, self.rng)

    def summarise(self, paths: np.ndarray) -> Values:
        """The network's estimates, the camera's mark on the steps, and equipartition's ⟨x²⟩."""
        places = self.reader.places(self.reader.network.read(paths))
        summaries = {name: places[name] for name in self.names if name in places}
        flat = paths.reshape(len(paths), -1)
        if {"exposure", "noise"} & {*self.names}:
            summaries["correlation"] = step_correlation(paths)
        if self.shares_centre:
            summaries["spread"] = np.log(np.vecdot(flat, flat))
        return summaries | self.reader.field.summaries(flat)

    def simulate(self, rows: np.ndarray) -> np.ndarray:
        """The summaries of a simulated window for each row."""
        parts = np.array_split(rows, -(-len(rows) // AT_ONCE))
        return np.vstack(
            [np.column_stack([*self.summarise(self.record(p)).values()]) for p in parts]
        )

    def fit(self, paths: np.ndarray) -> TrapPosterior:
        """The posterior, given the recorded windows, (windows, samples, dims)."""
        count = self.windows.count
        if self.shares_centre:  # about the common mean, with Bessel's correction
            means = paths.mean(axis=1, keepdims=True)
            paths = paths - means + (means - means.mean(axis=0)) * np.sqrt(count / (count - 1))
        observed = self.summarise(paths)
        simulations = int(np.clip(30 * count, *SIMULATIONS))
        rows, excess = indirect.posterior(
            np.column_stack([*observed.values()]),
            count,
            np.array([SLACK.get(name, 0) for name in observed]),
            self.simulate,
            self.allowed,
            self._first_guess(observed),
            simulations,
            self.rng,
        )
        some = rows[: min(simulations // 3, 1000)]
        return TrapPosterior(
            self.values(rows), self._edges(rows), float(excess.max()), some, self.record(some)
        )

    def _first_guess(self, observed: Values) -> np.ndarray:
        rows = self.rng.random((indirect.WALKERS, len(self.names)))
        for column, name, bounded in zip(rows.T, self.names, self.bounded, strict=True):
            if name in observed:
                middle = np.median(observed[name])
                middle = np.clip(middle, 0.1, 0.9) if bounded else middle
                column[:] = middle + 0.2 * (column - 0.5)
        rows[:, self.ordered] = np.sort(rows[:, self.ordered])
        return rows

    def _edges(self, rows: np.ndarray) -> dict[str, str]:
        low, high = np.quantile(rows, [0.05, 0.95], axis=0)
        edges = {}
        for name, lowest, highest in zip(self.names, low, high, strict=True):
            if name in self.trap.parameters and (lowest < EDGE or highest > 1 - EDGE):
                edges[name] = "below" if lowest < EDGE else "above"
        if self.ordered and np.quantile(np.ptp(rows[:, self.ordered], axis=1), 0.05) < EDGE / 3:
            edges["the contrast"] = "below"
        return edges
