"""Fit a periodogram with every plausible model of the detector, and average over them.

Each model maximises Whittle's likelihood times its prior, and is weighed by its evidence in
Laplace's approximation. Draws from all the models then hold the doubt about which is right.
Every parameter is a function of one standard normal variable, which is its prior.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, softmax

from sptlab.methods.calibrate.fields import Values
from sptlab.methods.calibrate.periodogram import Periodogram
from sptlab.methods.calibrate.spectrum import DIODES, Bead, Model, Term, recorded_spectrum

PARAMETERS = {
    Term.TRAP: ("corner", "D"),
    Term.HYDRODYNAMICS: ("radius",),
    Term.DRIFT: ("drift", "drift_exponent"),
    Term.LIGHT: ("light",),
    Term.DIODE: ("diode_frequency", "diode_alpha"),
    Term.SLOW_DIODE: ("diode_frequency", "diode_alpha"),
    Term.EXPOSURE: ("exposure",),
    Term.ANALOG_FILTER: ("cutoff", "order"),
    Term.NO_ALIASING: (),
    Term.NOISE: ("noise",),
}
NAMES = list(dict.fromkeys(name for names in PARAMETERS.values() for name in names))
SAMPLING = frozenset({Term.EXPOSURE, Term.ANALOG_FILTER, Term.NO_ALIASING})  # at most one of them
DIODE_HERTZ = 10e3  # where silicon photodiodes typically roll off in the infrared
DIODE_SPREAD = 0.3  # of that frequency's logarithm, so that most lie between 5 and 18 kHz
OCCAM = 6.0  # the search goes on from models whose log evidence is within this of the best
NUMERICAL_ERROR = 0.002  # of a bin's model, from its width and from the far aliases
DRAWS = 4000


@dataclass(frozen=True)
class Knowledge:
    """What is known before the fit. None is unknown."""

    dt: float
    bead: Bead
    radius: float | None  # µm
    thermal_energy: float | None  # fN µm, if the signal is in µm, so that D tells the radius
    exposure_share: float | None
    noise: float | None  # in the signal's unit
    diode_frequency: float | None = None  # Hz


@dataclass(frozen=True)
class ModelFit:
    """One model's posterior, as a normal distribution of the standard variables."""

    model: Model
    z: np.ndarray  # for all NAMES; those that the model does not use stay as they were
    free: list[int]
    covariance: np.ndarray  # of the free ones
    log_evidence: float


class SpectralLikelihood:
    """Whittle's likelihood of a binned periodogram, with the parameters' priors.

    `misfit` is the relative error that a model may have in each bin, whatever the amount of data.
    """

    def __init__(self, data: Periodogram, known: Knowledge, misfit: float) -> None:
        self.data, self.known, self.misfit = data, known, misfit
        self.frequency, self.power = data.frequency[data.fitted], data.power[data.fitted]
        self.whitening = data.whitening(self.frequency)
        self.weight = 1 / (1 / data.count[data.fitted] + misfit**2)
        spectrum = data.spectrum[data.fitted]
        self.corner, self.D = _first_guess(self.frequency, spectrum, self.weight)
        top = np.cumsum(self.weight[::-1])[::-1] < max(100, self.weight[-1] + 1)
        self.most_noise = np.sqrt(0.75 * np.average(spectrum[top], weights=self.weight[top]))
        given = {"exposure": known.exposure_share, "noise": known.noise, "radius": known.radius}
        given["diode_frequency"] = known.diode_frequency and known.diode_frequency * known.dt
        self.fixed = {name: value for name, value in given.items() if value is not None}

    def values(self, model: Model, z: np.ndarray) -> Values:
        """The parameters, each (draws, 1), from standard variables, (draws, NAMES)."""
        known, u = self.known, dict(zip(NAMES, z.T[..., None], strict=True))
        corner, exponent = self.corner * np.exp(3 * u["corner"]), 1 + 2 * ndtr(u["drift_exponent"])
        radius = np.exp(1.2 * u["radius"])
        if known.thermal_energy:  # by Stokes and Einstein
            friction = known.thermal_energy * known.dt / self.D
            radius = friction / known.bead.friction(1.0) * np.exp(0.5 * u["radius"])
        # Of two corners the lower is the trap's, unless it lies where a silicon diode's does.
        diode = corner + DIODE_HERTZ * known.dt * np.exp(1.5 * u["diode_frequency"])
        if Term.SLOW_DIODE in model:
            diode = DIODE_HERTZ * known.dt * np.exp(DIODE_SPREAD * u["diode_frequency"])
            corner = corner + diode
        plateau = self.D / (np.pi * self.corner) ** 2
        values = {
            "corner": corner,
            "D": self.D * np.exp(3 * u["D"]),
            "radius": radius,
            "drift": plateau * np.exp(4 * u["drift"] - 4) * self.corner**exponent,
            "drift_exponent": exponent,
            "light": plateau * np.exp(3 * u["light"]),
            "diode_frequency": diode,
            "diode_alpha": ndtr(u["diode_alpha"]),
            "exposure": ndtr(u["exposure"]),
            "cutoff": 0.35 * np.exp(0.6 * u["cutoff"]),
            "order": 1.5 + 2 * np.exp(0.8 * u["order"]),
            "noise": self.most_noise * ndtr(u["noise"]),
        }
        return values | {name: np.full((len(z), 1), v) for name, v in self.fixed.items()}

    def spectrum(self, model: Model, z: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """The model's spectrum for each row of standard variables."""
        values = self.values(model, z)
        return recorded_spectrum(model, values, frequency, self.known.bead, self.known.dt)

    def look_alikes(self, fit: ModelFit) -> Iterator[tuple[Model, np.ndarray]]:
        """Models in which this trap's corner is the detector's, each with where to start its fit.

        A trap and a diode give nearly the same spectrum when they exchange their corners. And
        the light's own noise, once the detector has filtered it, looks like a stiff trap.
        """
        if Term.TRAP not in fit.model or Term.SLOW_DIODE in fit.model:
            return
        p = {name: value.item() for name, value in self.values(fit.model, fit.z[None]).items()}
        as_diode = np.log(p["corner"] / (DIODE_HERTZ * self.known.dt)) / DIODE_SPREAD
        stuck = fit.model - {Term.TRAP, Term.HYDRODYNAMICS} | {Term.LIGHT}
        z = dict(zip(NAMES, fit.z, strict=True))
        if self.known.diode_frequency or (p["corner"] > 0.05 and not self.known.thermal_energy):
            yield stuck - (frozenset() if self.known.diode_frequency else DIODES), fit.z
        if as_diode > -5 and not self.known.diode_frequency:
            ratio = p["diode_frequency"] / p["corner"]
            z["corner"] += np.log(ratio - 1) / 3
            z["D"] += 2 * np.log(ratio) / 3
            z |= {"diode_frequency": as_diode, "diode_alpha": ndtri(p["diode_alpha"] / ratio)}
            for model in (fit.model, stuck):
                yield model - DIODES | {Term.SLOW_DIODE}, np.array(list(z.values()))

    def log_expected(self, model: Model, z: np.ndarray) -> np.ndarray:
        """The logarithm of the power that the model expects in each fitted bin."""
        return np.log(self.spectrum(model, z, self.frequency) * self.whitening + self.data.leak)

    def fit(self, model: Model, start: np.ndarray) -> ModelFit:
        """Find the posterior's peak by Fisher scoring, with Levenberg and Marquardt's damping."""
        used = {name for term in model for name in PARAMETERS[term]} - self.fixed.keys()
        free = [i for i, name in enumerate(NAMES) if name in used]
        unit, step = np.eye(len(free)), 1e-5
        nudges = np.vstack([np.zeros(len(NAMES)), step * np.eye(len(NAMES))[free]])

        def expand(z: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            """Minus the log posterior, with its descent direction and its expected curvature."""
            logs = self.log_expected(model, z + nudges)
            ratio, slopes = self.power * np.exp(-logs[0]), (logs[1:] - logs[0]) / step
            cost = self.weight @ (ratio - 1 - np.log(ratio)) + z[free] @ z[free] / 2
            descent = slopes @ (self.weight * (ratio - 1)) - z[free]
            return cost, descent, slopes * self.weight @ slopes.T + unit

        z, damping = start, 1.0
        cost, descent, curvature = expand(z)
        for _ in range(60):
            if descent @ np.linalg.solve(curvature, descent) < 0.02 or damping > 1e9:
                break
            move, trial = np.linalg.solve(curvature + damping * unit, descent), z.copy()
            trial[free] += move / max(np.abs(move).max(), 1)
            if (tried := expand(trial))[0] < cost:
                z, (cost, descent, curvature), damping = trial, tried, damping / 4
            else:
                damping = 8 * damping + 1
        evidence = -cost - np.linalg.slogdet(curvature)[1] / 2
        return ModelFit(model, z, free, np.linalg.inv(curvature), evidence)

    def misfit_of(self, fit: ModelFit) -> float:
        """The error per bin that explains the residuals beyond what chance would give."""
        ratio = self.power * np.exp(-self.log_expected(fit.model, fit.z[None])[0])
        deviance, chance = 2 * (ratio - 1 - np.log(ratio)), 1 / self.data.count[self.data.fitted]
        allowed = len(ratio) + 3 * np.sqrt(2 * len(ratio))

        def excess(misfit: float) -> float:
            return np.sum(deviance / (chance + misfit**2)) - allowed

        return brentq(excess, 0, 1 + np.sqrt(deviance.max())) if excess(0) > 0 else 0.0


def _first_guess(f: np.ndarray, spectrum: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The corner frequency and D of the best Lorentzian plus white noise, from a coarse grid."""
    corner = np.geomspace(f[0] / 3, 0.5, 40)[:, None, None]
    floor = np.append(0, np.geomspace(0.3, 1e7, 24))[:, None]
    shape = 1 / ((np.pi * corner) ** 2 + np.sin(np.pi * f) ** 2) + floor
    weight = np.minimum(weight, 50)  # or the high frequencies, and so the detector, would decide
    size = (spectrum / shape) @ weight / weight.sum()
    cost = np.log(shape) @ weight + weight.sum() * np.log(size)
    best = np.unravel_index(cost.argmin(), cost.shape)
    return float(corner[best[0], 0, 0]), float(size[best])


@dataclass(frozen=True)
class SpectralFit:
    """The fits of all the models that were tried, the most probable first."""

    likelihood: SpectralLikelihood
    fits: list[ModelFit]

    @cached_property
    def probability(self) -> np.ndarray:
        """The posterior probability of each fit's model. All are equally likely beforehand."""
        return softmax([fit.log_evidence for fit in self.fits])

    def probability_of(self, *terms: Term) -> float:
        """The probability that the spectrum has any of these terms."""
        return float(self.probability @ [not fit.model.isdisjoint(terms) for fit in self.fits])

    @property
    def bandwidth(self) -> float:
        """The frequency above which the most probable model's detector shows next to nothing."""
        best = self.fits[0]
        cutoff = self.likelihood.values(best.model, best.z[None])["cutoff"].item()
        return min(cutoff, 0.5) if Term.ANALOG_FILTER in best.model else 0.5

    def draws(self, rng: np.random.Generator) -> Values:
        """Parameters drawn from the models with a trap. One that a model lacks is NaN."""
        trapped = [fit for fit in self.fits if Term.TRAP in fit.model]
        counts = np.round(DRAWS * softmax([fit.log_evidence for fit in trapped])).astype(int)
        parts = []
        for fit, count in zip(trapped, counts, strict=True):
            z = np.tile(fit.z, (2 * count, 1))
            spread = rng.normal(size=(count, len(fit.free))) @ np.linalg.cholesky(fit.covariance).T
            z[:, fit.free] += np.vstack([spread, -spread])
            values = self.likelihood.values(fit.model, z)
            own = {name for term in fit.model for name in PARAMETERS[term]}
            parts.append([values[n][:, 0] * (1 if n in own else np.nan) for n in NAMES])
        return dict(zip(NAMES, np.hstack(parts), strict=True))

    def spectrum(self, frequency: np.ndarray, without: frozenset[Term] = frozenset()) -> np.ndarray:
        """The most probable model's spectrum, or what it would be without some of its terms."""
        best = self.fits[0]
        values, known = self.likelihood.values(best.model, best.z[None]), self.likelihood.known
        return recorded_spectrum(best.model - without, values, frequency, known.bead, known.dt)[0]


def fit_spectrum(data: Periodogram, known: Knowledge) -> SpectralFit:
    """Fit the models. If even the best misses by more than chance, fit again allowing for that."""
    likelihood = SpectralLikelihood(data, known, NUMERICAL_ERROR)
    fits = _search(likelihood)
    if (misfit := likelihood.misfit_of(fits[0])) > 2 * NUMERICAL_ERROR:
        likelihood = SpectralLikelihood(data, known, misfit)
        fits = _search(likelihood)
    return SpectralFit(likelihood, fits)


def _search(likelihood: SpectralLikelihood) -> list[ModelFit]:
    """Fit the neighbours of every good model, each starting from that model's parameters."""
    known = likelihood.known
    given = {Term.EXPOSURE: known.exposure_share, Term.NOISE: known.noise}
    given[Term.DIODE] = known.diode_frequency
    needed = frozenset(term for term, value in given.items() if value)
    barred = {term for term, value in given.items() if value == 0}
    start = np.zeros(len(NAMES))
    start[NAMES.index("diode_frequency")] = min(np.log(0.25 / (DIODE_HERTZ * known.dt)) / 1.5, 0)
    roots = [needed | {Term.TRAP}, needed | {Term.DRIFT}]
    fits = {model: likelihood.fit(model, start) for model in roots}
    expanded: set[Model] = set()
    while True:
        ranked = sorted(fits.values(), key=lambda fit: -fit.log_evidence)
        good = [fit for fit in ranked if fit.log_evidence > ranked[0].log_evidence - OCCAM]
        good.append(next(fit for fit in ranked if Term.TRAP not in fit.model))  # to rule it out
        good.append(next(fit for fit in ranked if Term.TRAP in fit.model))
        if not (fit := next((fit for fit in good if fit.model not in expanded), None)):
            return ranked
        expanded.add(fit.model)
        neighbours = [(model, fit.z) for model in _neighbours(fit.model)]
        for model, z in [*likelihood.look_alikes(fit), *neighbours]:
            if model not in fits and needed <= model and not barred & model:
                fits[model] = likelihood.fit(model, z)


def _neighbours(model: Model) -> Iterator[Model]:
    """The models with one term more or less. Each keeps its trap, power law or light."""
    optional = [Term.NOISE]
    optional += [] if {Term.LIGHT, Term.SLOW_DIODE} & model else [Term.DIODE]
    optional += [Term.HYDRODYNAMICS] if Term.TRAP in model else []
    optional += [Term.DRIFT] if {Term.TRAP, Term.LIGHT} & model else []
    yield from (model ^ {term} for term in optional)
    yield model - SAMPLING
    yield from (model - SAMPLING | {term} for term in sorted(SAMPLING))
