"""Maximum likelihood for a given number of states, and the choice of that number.

The optimiser is Newton's method within bounds. Its curvature is the scatter of the gradient
between batches of tracks (Berndt, Hall, Hall and Hausman, 1974), which costs no further pass.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import softmax

from sptlab.methods.populations.likelihood import OFFSET, Layout, Model, posterior
from sptlab.methods.populations.steps import Steps

ITERATIONS = 40
SECANTS = 3
MOST_ERRORS = 3  # kinds of the slowest state
TOLERANCE = 0.05  # nats that the next iteration is expected to gain
CLEAR = 10.0  # nats
NUDGE = 1e-6  # of a parameter, for numerical derivatives
SLOWEST_RATE = 1e-6  # per frame
CELL_SPREAD = 0.2  # of ln D and ln error² between cells, unless a cell's data say otherwise
LEAST_NOISE = 1e-4  # a variance; it keeps the likelihood of repeated positions finite


@dataclass(frozen=True)
class Known:
    """What the user gave: the exposure as a share of the frame, and the error's variance."""

    exposure: float | None = None
    noise: float | None = None


@dataclass(frozen=True)
class Prior:
    """Bounds on the parameters, and a Gaussian that holds those which the data leave open."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    width: np.ndarray
    stride: np.ndarray  # the most that one iteration may change a parameter by

    @classmethod
    def vague(cls, layout: Layout, steps: Steps, known: Known) -> Self:
        """The prior of a fit from scratch."""
        thin = 1 / np.sqrt(steps.squares.mean() / steps.dims)  # a slab as deep as a typical step
        zero, least = np.log(OFFSET), np.log(OFFSET + LEAST_NOISE)
        noise = None if known.noise is None else max(np.log(OFFSET + known.noise), least)
        groups = {  # low, high, centre, width, stride
            "motion": (zero, 30, 0, 10, 0.7),
            "noise": (least, 30, 0, 10, 0.5),
            "exposure": (0, 1, 0, 1, 0.5),
            "bleaching": (1e-6, 0.95, 0.1, 1, 0.15),
            "thinness": (0, 3 * thin, 0, thin, 0.2 * thin),
            "start": (-30, 30, 0, 4, 1),
            "rates": (SLOWEST_RATE, 1, 0, 0.3, 0.1),
        }
        fixed = {"exposure": known.exposure, "noise": noise}
        if not steps.recording.loses_molecules:
            fixed |= {"bleaching": 1e-6, "thinness": 0}
        groups |= {k: (v, v, v, 1, 1) for k, v in fixed.items() if v is not None}
        return cls(*(layout.vector(**{k: v[i] for k, v in groups.items()}) for i in range(5)))

    @property
    def free(self) -> np.ndarray:
        """Which parameters are fitted."""
        return self.high > self.low

    def log_density(self, vector: np.ndarray) -> float:
        """The log of the prior, up to a constant."""
        return float(-0.5 * np.sum(((vector - self.centre) / self.width) ** 2))


def derivative(function: Callable[[np.ndarray], np.ndarray], vector: np.ndarray) -> np.ndarray:
    """The derivative of a function of parameter vectors, (parameters, ...)."""
    values = function(vector + NUDGE * np.eye(len(vector) + 1, len(vector), -1))
    return (values[1:] - values[0]) / NUDGE


class Fit:
    """A parameter vector, with the likelihood of some steps and its derivatives there."""

    def __init__(self, steps: Steps, layout: Layout, prior: Prior, vector: np.ndarray) -> None:
        self.steps, self.layout, self.prior = steps, layout, prior
        self.vector = np.clip(vector, prior.low, prior.high)
        self.model = Model(layout, self.vector)
        self.log_likelihood, self.expected = self.expectation(self.model.coefficients(steps))
        self.objective = self.log_likelihood + prior.log_density(self.vector)

    def expectation(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """The log likelihood, and each batch's expected features, (batches, coefficients)."""
        found = posterior(self.steps, coefficients, self.layout.kinds)
        sums = self.steps.by_batch @ found.by_stage.reshape(self.steps.links, -1)
        return found.log_likelihood, sums.reshape(-1, coefficients.size)

    @cached_property
    def slopes(self) -> np.ndarray:
        """The derivative of the coefficients, (coefficients, free parameters)."""
        table = derivative(lambda v: Model(self.layout, v).coefficients(self.steps), self.vector)
        return table.reshape(len(table), -1)[self.prior.free].T

    @cached_property
    def scores(self) -> np.ndarray:
        """The gradient of each batch's log likelihood, (batches, free parameters)."""
        return self.expected @ self.slopes

    @cached_property
    def information(self) -> np.ndarray:
        """The curvature of the log posterior in the free parameters."""
        centred = self.scores - self.scores.mean(axis=0)
        return centred.T @ centred + np.diag(self.prior.width[self.prior.free] ** -2.0)

    @property
    def evidence(self) -> float:
        """The log likelihood less Schwarz's penalty (BIC), to which a rate of zero adds nothing."""
        unused = np.sum(self.vector[self.layout.slices["rates"]] < 10 * SLOWEST_RATE)
        return self.log_likelihood - (self.prior.free.sum() - unused) * np.log(self.steps.count) / 2

    @property
    def has_twins(self) -> bool:
        """Whether two states differ in D by no more than cells do, and so are one.

        Such a pair fits the differences between cells, or how the loss of a molecule depends on
        its height in the focus. Either may raise the evidence, and neither is a state of motion.
        """
        motion = np.sort(self.model.motion[self.layout.extra_errors :])
        return bool(np.any(motion[1:] <= motion[:-1] * np.exp(2 * CELL_SPREAD)))

    @cached_property
    def gradient(self) -> np.ndarray:
        """The gradient of the log posterior in the free parameters."""
        pull = (self.vector - self.prior.centre) / self.prior.width**2
        return self.scores.sum(axis=0) - pull[self.prior.free]

    def newton_step(self, secants: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, float]:
        """The best change of the parameters within their bounds, and what it should gain.

        Where the model does not fit, the scatter of the gradient is not its curvature. BFGS
        updates mend that from `secants`: recent changes, with the fall of the gradient in each.
        """
        prior, free, gradient = self.prior, self.prior.free, self.gradient
        curvature = self.information
        for moved, fall in secants:
            pushed = curvature @ moved
            if moved @ fall > 0.02 * moved @ pushed:
                curvature = curvature - np.outer(pushed, pushed) / (moved @ pushed)
                curvature += np.outer(fall, fall) / (moved @ fall)
        unit = np.diag(curvature) ** -0.5
        root = np.linalg.cholesky(curvature * np.outer(unit, unit) + 1e-9 * np.eye(len(unit)))
        low = np.maximum(prior.low - self.vector, -prior.stride)[free] / unit
        high = np.minimum(prior.high - self.vector, prior.stride)[free] / unit
        best = lsq_linear(root.T, np.linalg.solve(root, gradient * unit), (low, high), "bvls").x
        change = np.zeros(len(free))
        change[free] = step = best * unit
        return change, float(gradient @ step - step @ curvature @ step / 2)

    def maximised(self, rival: float = -np.inf, tolerance: float = TOLERANCE) -> "Fit":
        """Climb to the maximum, or give up once the evidence of a `rival` is out of reach."""
        fit, secants = self, list[tuple[np.ndarray, np.ndarray]]()
        for iteration in range(ITERATIONS):
            change, gain = fit.newton_step(secants[-SECANTS:])
            if gain < tolerance or (iteration >= 2 and fit.evidence + 4 * gain + 8 < rival):
                break
            for share in (1, 0.4, 0.1, 0.02):
                trial = Fit(fit.steps, fit.layout, fit.prior, fit.vector + share * change)
                if trial.objective > fit.objective:
                    break
            else:
                break
            moved = (trial.vector - fit.vector)[fit.prior.free]
            secants.append((moved, fit.gradient - trial.gradient))
            fit = trial
        return fit

    def adapted(self, steps: Steps) -> "Fit":
        """The fit of the same states to a part of the data, such as one cell.

        The exposure and depth stay. A prior keeps each state near its D, so that it stays itself.
        """
        slices, prior = self.layout.slices, self.prior
        low, high, centre, width = map(np.copy, (prior.low, prior.high, prior.centre, prior.width))
        for name in ("exposure", "thinness"):
            low[slices[name]] = high[slices[name]] = self.vector[slices[name]]
        for name in ("motion", "noise"):
            centre[slices[name]], width[slices[name]] = self.vector[slices[name]], CELL_SPREAD
        own = replace(prior, low=low, high=high, centre=centre, width=width)
        return Fit(steps, self.layout, own, self.vector).maximised(tolerance=0.2)


@dataclass(frozen=True)
class Choice:
    """The best fit, any other reading of its slow molecules that fits about as well, and the
    evidence for each number of states that was tried."""

    best: Fit
    rival: Fit | None
    evidence: dict[int, float]


def choose_states(steps: Steps, known: Known, counts: range) -> Choice:
    """Add a state, or a further error to the slowest, for as long as the evidence grows."""
    ahead = [_first_guess(steps, Layout(count), known).evidence for count in counts[1:2]]
    first = _first_guess(steps, Layout(counts[0]), known)
    best, rival = first.maximised(max(ahead, default=-np.inf)), None
    evidence = {counts[0]: best.evidence}
    while best.layout.states < counts[-1]:
        layout = replace(best.layout, states=best.layout.states + 1)
        fit, other = _first_guess(steps, layout, known, best).maximised(best.evidence), None
        evidence[layout.states] = fit.evidence
        promising = fit.evidence > best.evidence - 3 * CLEAR
        if promising and known.noise is None and (merged := _merged(fit, known)):
            merged = merged.maximised(max(fit.evidence - CLEAR, best.evidence))
            lead = fit.log_likelihood - merged.log_likelihood
            other = fit if abs(lead) < CLEAR else None
            # Errors always differ between molecules, so a second slow state must do clearly better.
            fit = merged if lead < CLEAR else fit
        if fit.evidence <= best.evidence or fit.has_twins:
            break
        best, rival, evidence[fit.layout.states] = fit, other, fit.evidence
    return Choice(best, rival, evidence)


def _first_guess(steps: Steps, layout: Layout, known: Known, earlier: Fit | None = None) -> Fit:
    """Start from a mixture of Gaussian steps, with the camera and losses of any earlier fit."""
    variances, weights = _step_mixture(steps, layout.kinds)
    noise = 0.4 * variances[: 1 + layout.extra_errors]
    prior = Prior.vague(layout, steps, known)
    shared: dict[str, float | np.ndarray] = {
        "exposure": 0.2,
        "bleaching": 0.1,
        "thinness": prior.stride[layout.slices["thinness"]],
    }
    if earlier and earlier.layout.states > 1:
        shared = {name: earlier.vector[earlier.layout.slices[name]] for name in shared}
        noise = np.minimum(noise * 1.2, np.sort(earlier.model.errors))
    motion = np.maximum(variances - 2 * noise.mean(), 0.04 * variances)
    motion = np.delete(motion, np.arange(layout.extra_errors) + 1)
    vector = layout.vector(
        motion=np.log(motion + OFFSET),
        noise=np.log(noise + OFFSET),
        start=np.log(weights) - np.log(weights).mean(),
        rates=0.01,
        **shared,
    )
    return Fit(steps, layout, prior, vector)


def _merged(fit: Fit, known: Known) -> Fit | None:
    """A start at which the two slowest states are one, if the error makes much of their steps."""
    model, layout = fit.model, fit.layout
    order, errors = np.argsort(model.motion, kind="stable"), 2 + layout.extra_errors
    if errors > MOST_ERRORS or model.motion[order[errors - 1]] > 7 * model.noise[-1]:
        return None
    merged, variances = Layout(layout.states - 1, errors - 1), np.diag(model.variance())[order]
    motion = np.append(model.motion.min(), model.motion[order[errors:]])
    vector = merged.vector(
        motion=np.log(motion + OFFSET),
        noise=np.log((variances[:errors] - motion[0]).clip(0) / 2 + OFFSET),
        start=fit.vector[layout.slices["start"]][order],
        rates=model.rates[np.ix_(order, order)][~np.eye(layout.kinds, dtype=bool)],
        **{k: fit.vector[layout.slices[k]] for k in ("exposure", "bleaching", "thinness")},
    )
    return Fit(fit.steps, merged, Prior.vague(merged, fit.steps, known), vector)


def _step_mixture(steps: Steps, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The variances and weights of a mixture of Gaussians, fitted to quantiles of single steps."""
    squares = np.quantile(steps.squares, (np.arange(300) + 0.5) / 300)[:, None] + LEAST_NOISE
    low, high = np.quantile(squares, [0.25, 0.9]) / steps.dims
    variances, weights = np.geomspace(low, high, count), np.full(count, 1 / count)
    for _ in range(60):
        logs = np.log(weights) - (steps.dims * np.log(variances) + squares / variances) / 2
        shares = softmax(logs, axis=1) + 1e-12
        weights = shares.mean(axis=0)
        variances = (shares * squares).mean(axis=0) / weights / steps.dims
    return variances, weights
