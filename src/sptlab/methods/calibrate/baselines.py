"""The textbook calibrations of a trap. None of them knows about blur or localisation error.

Each maps a Recording to its parameters, a value per track, which is NaN where the method fails.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.fft import rfft
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from sptlab.errors import unknown
from sptlab.methods.calibrate.fields import Values
from sptlab.methods.calibrate.simulate import Trap
from sptlab.methods.calibrate.square_wave import BINS, likeliest_switching
from sptlab.stats.autocorrelation import lagged_products
from sptlab.tracks import Tracks


@dataclass(frozen=True)
class Recording:
    """Gap-free tracks of one length in a trap, with what the classical methods are told."""

    positions: np.ndarray  # (tracks, samples, dims), in µm from the centre, without gaps
    dt: float
    thermal_energy: float
    prior: Trap | None = None  # what a simulated data set lets a method know

    @cached_property
    def z(self) -> np.ndarray:
        """(tracks, samples): x, or x + iy."""
        return self.positions @ np.array([1, 1j]) if self.dims == 2 else self.positions[..., 0]

    @property
    def dims(self) -> int:
        return self.positions.shape[2]

    @cached_property
    def friction(self) -> Any:
        """The middle of its prior; else from the mean squared step, 2 kT dt / γ on each axis."""
        if self.prior:
            return np.mean(self.prior.friction)
        step = np.mean(np.diff(self.positions, axis=1) ** 2, axis=(1, 2))
        return 2 * self.thermal_energy * self.dt / step

    def stiffness(self, rate: np.ndarray) -> np.ndarray:
        """k of a trap that relaxes at `rate` per sample.

        The trap shortens each step, which `friction` does not allow for when it has no prior.
        """
        shortened = rate if self.prior else -np.expm1(-rate)
        return _positive(self.friction * shortened / self.dt)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sums over neighbouring samples of |z'|², z·conj(z') and |z|², with z' the earlier."""
        before, after = self.z[:, :-1], self.z[:, 1:]
        return (
            np.vecdot(before, before).real,
            np.vecdot(before, after),
            np.vecdot(after, after).real,
        )


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values) & (values > 0), values, np.nan)


def variance(r: Recording) -> Values:
    """Equipartition: k = kT / ⟨x²⟩."""
    return {"k": r.thermal_energy / np.mean(r.positions**2, axis=(1, 2))}


def autocorrelation(r: Recording) -> Values:
    """k = γ / τ, from a weighted fit of exp(-t / τ) to the autocorrelation above 1/e."""
    samples = r.z.shape[1]
    lag, sums = np.arange(1, samples // 2), lagged_products(r.positions, samples // 2)
    curve = sums[:, 1 : samples // 2] / (samples - lag) / (sums[:, :1] / samples)
    used = np.logical_and.accumulate((curve > 1 / np.e) | (lag == 1), axis=1)
    lag, curve, used = (array[..., : used.sum(axis=1).max()] for array in (lag, curve, used))
    weight = used / lag**2
    rate = -np.sum(weight * lag * np.log(np.where(used, curve, 1)), 1) / np.sum(weight * lag**2, 1)
    return {"k": r.stiffness(rate)}


def power_spectrum(r: Recording) -> Values:
    """k = 2πγ f_c, from the aliased Lorentzian, 1 / P = a + b sin²(π f dt).

    The two parameters maximise Whittle's likelihood, by iterating a weighted linear fit.
    """
    power = np.abs(rfft(r.z)[:, 1:]) ** 2
    power /= power.mean(axis=1, keepdims=True)
    sine = np.sin(np.pi * np.arange(1, power.shape[1] + 1) / r.z.shape[1]) ** 2
    basis = np.stack([np.ones_like(sine), sine, sine**2]).T
    model = 1 / (sine + sine[0] * np.ones((len(power), 1)))
    for _ in range(8):
        normal = ((model * power) @ basis)[:, [[0, 1], [1, 2]]]
        a, b = np.linalg.solve(normal, (model @ basis[:, :2])[..., None])[..., 0].T
        model = 1 / (a.clip(1e-9)[:, None] + b.clip(0)[:, None] * sine)
    return {"k": r.stiffness(2 * np.arcsinh(np.sqrt(a / b)))}


def forma(r: Recording) -> Values:
    """Regresses the force γ Δr / Δt on r (Pérez García et al. 2018)."""
    before, both, _ = r.pairs
    slope = r.friction / r.dt * (both / before - 1)
    return {"k": _positive(-slope.real)} | ({"gamma_omega": slope.imag} if r.dims == 2 else {})


def likelihood(r: Recording) -> Values:
    """The exact likelihood of a harmonic or rotational trap.

    With a prior, it gives the posterior medians. Without, its maximum given the first sample.
    """
    if r.prior:
        return _posterior_medians(r, r.prior)
    before, both, after = r.pairs
    overlap = np.abs(both) if r.dims == 2 else both
    kept, terms = overlap / before, r.dims * (r.z.shape[1] - 1)
    k = _positive(r.thermal_energy * (1 - kept**2) * terms / (after - kept * overlap))
    friction = _positive(-k * r.dt / np.log(kept))
    turning = {"gamma_omega": friction * np.angle(both) / r.dt} if r.dims == 2 else {}
    return {"k": k} | turning | {"friction": friction}


def _posterior_medians(r: Recording, prior: Trap) -> Values:
    """On a grid of k and friction, at the best angle per frame; then of γΩ, given those two."""

    def grid(name: str, count: int) -> np.ndarray:
        return prior.quantities[name].ppf((np.arange(count) + 0.5) / count)

    def median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return values[(weights.cumsum(axis=1) < 0.5).sum(axis=1)]

    (before, both, after), samples = r.pairs, r.z.shape[1]
    k, friction = grid("k", 400), grid("friction", 7)
    kept, spread = np.exp(-k * r.dt / friction[:, None]), r.thermal_energy / k
    innovation = spread * (1 - kept**2)
    sums = np.c_[after, np.abs(both) if r.dims == 2 else both, before, np.abs(r.z[:, 0]) ** 2]
    factors = np.stack([np.ones_like(kept), -2 * kept, kept**2, 1 - kept**2]) / innovation
    misfit = np.tensordot(sums, factors, 1)
    misfit += r.dims * ((samples - 1) * np.log(innovation) + np.log(spread))
    weights = softmax(-misfit / 2, axis=(1, 2))
    result = {"k": median(k, weights.sum(axis=1))}
    if r.dims == 2:
        turning, mean_friction = grid("gamma_omega", 400), weights.sum(axis=2) @ friction
        miss = turning * r.dt / mean_friction[:, None] - np.angle(both)[:, None]
        sharpness = np.abs(both) * np.tensordot(weights, kept / innovation)
        result["gamma_omega"] = median(turning, softmax(sharpness[:, None] * np.cos(miss), axis=1))
    return result


def _histograms(r: Recording, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres and counts of |x|, each (tracks, bins)."""
    distance = np.abs(r.z)
    width = distance.max(axis=1, keepdims=True) * (1 + 1e-9) / bins
    index = (distance / width).astype(int) + bins * np.arange(len(width))[:, None]
    counts = np.bincount(index.ravel(), minlength=bins * len(width)).reshape(-1, bins)
    return width * (np.arange(bins) + 0.5), counts


def potential(r: Recording) -> Values:
    """Fits a quartic to the logarithm of the histogram, each bin weighted by its count."""
    x, counts = _histograms(r, 25)
    basis = (x / x[:, -1:])[..., None] ** np.array([0, 2, 4]) * np.sqrt(counts)[..., None]
    energy = -np.log(counts.clip(1)) * np.sqrt(counts)
    _, a, b = (np.linalg.pinv(basis) @ energy[..., None])[..., 0].T
    place = np.sqrt(_positive(-a) / _positive(2 * b))
    return {"L": x[:, -1] * place, "barrier": b * place**4}


def extrema(r: Recording) -> Values:
    """The peak of the histogram, and its height over that at the centre."""
    x, counts = _histograms(r, 50)
    density = gaussian_filter1d(counts.astype(float), 2.0)
    peak = density.argmax(axis=1)
    empty = 0.1  # counts that stand for a centre which was never visited
    barrier = _positive(np.log(density.max(axis=1) / density[:, 0].clip(empty)))
    return {"L": x[np.arange(len(x)), peak] + 0 * barrier, "barrier": barrier}


def square_wave(r: Recording) -> Values:
    """The likelihood of a switching trap, on the first samples that fill its bins evenly."""
    x = r.z[:, : r.z.shape[1] // BINS * BINS]
    found, size = likeliest_switching(x)
    result = {"period": r.dt * x.shape[1] / found.log_cycles.exp()[:, 0].double().numpy()}
    for name, fit in (("k_low", found.low), ("k_high", found.high)):
        steady = (fit.innovation / (1 - fit.correlation**2))[:, 0].double().numpy()
        result[name] = _positive(r.thermal_energy / (size * steady))
    return result


METHODS: dict[str, Callable[[Recording], Values]] = {
    method.__name__: np.errstate(all="ignore")(method)
    for method in (
        variance,
        autocorrelation,
        power_spectrum,
        forma,
        likelihood,
        potential,
        extrema,
        square_wave,
    )
}


def calibrate(tracks: Tracks, method: str, trap: dict[str, Any]) -> Values:
    """A baseline for tracks of one length about the origin, told the data set's priors.

    Recorded tracks, which state their own frame interval, have no known centre or prior.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    known = Trap.parse(trap)
    positions = tracks.positions.reshape(len(tracks), -1, tracks.dims)
    if dt := tracks.sources[0].dt:
        centred = positions - positions.mean(axis=1, keepdims=True)
        return METHODS[method](Recording(centred, dt, known.thermal_energy))
    return METHODS[method](Recording(positions, known.dt, known.thermal_energy, known))
