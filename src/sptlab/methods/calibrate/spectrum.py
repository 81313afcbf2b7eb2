"""The power spectrum of a bead in a harmonic trap, as a detector records it.

The terms are those of Berg-Sørensen and Flyvbjerg, "Power spectrum analysis for optical tweezers"
(2004), and near a wall of Tolić-Nørrelykke et al., "Calibration of optical tweezers with positional
detection in the back focal plane" (2006). Frequencies are in cycles per sample.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

WATER_DENSITY = 997.0  # kg/m³
FOLDS = np.arange(-3, 4)[:, None]  # multiples of the sampling rate from which power is aliased
# Beyond these, aliased power hardly depends on the frequency, and is integrated once.
_FAR_EDGES = 3.5 * 1.25 ** np.arange(33)
FAR, FAR_WIDTH = np.sqrt(_FAR_EDGES[1:] * _FAR_EDGES[:-1]), np.diff(_FAR_EDGES)


class Term(StrEnum):
    """A part of the spectrum's model, which the data may or may not call for."""

    TRAP = "trap"
    HYDRODYNAMICS = "hydrodynamics"
    DRIFT = "drift"
    LIGHT = "white noise of the light"  # what a detector sees of a stuck bead, or of none
    DIODE = "diode"
    SLOW_DIODE = "diode slower than the bead"
    EXPOSURE = "exposure"
    ANALOG_FILTER = "analog anti-aliasing filter"
    NO_ALIASING = "no aliasing"
    NOISE = "noise"


Model = frozenset[Term]
DIODES = frozenset({Term.DIODE, Term.SLOW_DIODE})  # one filter, with either order of the corners


def water_viscosity(kelvin: float) -> float:
    """The viscosity of water at 0.1 MPa, in Pa s (Huber et al. 2009); valid from 253 to 383 K."""
    kelvin = min(max(kelvin, 253), 383)
    terms = ((280.68, -1.9), (511.45, -7.7), (61.131, -19.6), (0.45903, -40.0))
    return 1e-6 * sum(factor * (kelvin / 300) ** power for factor, power in terms)


@dataclass(frozen=True)
class Bead:
    """A sphere's surroundings and material. Its radius, in µm, may be fitted and is given apart."""

    viscosity: float  # Pa s
    density: float  # kg/m³
    height: float | None  # of its centre above the glass, in µm

    def friction(self, radius: float | np.ndarray) -> np.ndarray:
        """Stokes's friction in fN s/µm, with Faxén's correction for motion along the glass."""
        r = np.asarray(radius) / (self.height or np.inf)
        faxen = 1 - 9 / 16 * r + r**3 / 8 - 45 / 256 * r**4 - r**5 / 16
        return 6e3 * np.pi * self.viscosity * radius / faxen

    def drag(self, hertz: np.ndarray, radius: np.ndarray) -> np.ndarray:
        """The complex friction of an oscillating sphere over its static one, inertia included."""
        metres = 1e-6 * radius
        # The radius over the depth to which the oscillation reaches into the fluid
        s = metres * np.sqrt(np.pi * WATER_DENSITY / self.viscosity * hertz)
        drag = 1 + s - 1j * (s + 2 / 9 * s**2)
        if self.height:
            wall = 9 / 16 * radius / self.height
            echo = 1 - np.exp(-(1 - 1j) * s * (2 * self.height / radius - 1))
            drag *= (1 - wall) / (1 - wall * (1 - (1 - 1j) / 3 * s + 2j / 9 * s**2 - 4 / 3 * echo))
        mass = 4 / 3 * np.pi * metres**3 * self.density
        return drag - 2j * np.pi * hertz * mass / (1e-9 * self.friction(radius))


def recorded_spectrum(
    model: Model, p: Mapping[str, np.ndarray], frequency: np.ndarray, bead: Bead, dt: float
) -> np.ndarray:
    """The one-sided spectrum of the samples, (draws, frequencies), for parameters of (draws, 1).

    `p` has `corner` and `D` of the trap, the bead's `radius`, `drift` and `drift_exponent`, the
    power of the `light`, `diode_frequency` and `diode_alpha`, the `exposure` as a share of the
    sampling interval, the filter's `cutoff` and `order`, and the `noise`. A model reads only those
    of its terms.
    """
    if Term.NO_ALIASING in model:
        power = _before_sampling(model, p, frequency, bead, dt)
    else:
        near = np.abs(frequency + FOLDS).ravel()
        every = _before_sampling(model, p, np.append(near, FAR), bead, dt)
        power = every[:, : len(near)].reshape(len(every), len(FOLDS), -1).sum(axis=1)
        power += 2 * (every[:, len(near) :] @ FAR_WIDTH)[:, None]
    return power + 2 * p["noise"] ** 2 if Term.NOISE in model else power


def _before_sampling(
    model: Model, p: Mapping[str, np.ndarray], f: np.ndarray, bead: Bead, dt: float
) -> np.ndarray:
    if Term.TRAP not in model:
        power = p["light"] * np.ones_like(f) if Term.LIGHT in model else np.zeros(1)
    elif Term.HYDRODYNAMICS in model:
        drag = bead.drag(f / dt, p["radius"])
        response = (p["corner"] + f * drag.imag) ** 2 + (f * drag.real) ** 2
        power = p["D"] / np.pi**2 * drag.real / response
    else:
        power = p["D"] / np.pi**2 / (p["corner"] ** 2 + f**2)
    if Term.DRIFT in model:
        power = power + p["drift"] * np.exp(-p["drift_exponent"] * np.log(f))
    if DIODES & model:  # a share `diode_alpha` of its response is instantaneous
        instant = p["diode_alpha"] ** 2
        power *= instant + (1 - instant) / (1 + (f / p["diode_frequency"]) ** 2)
    if Term.EXPOSURE in model:
        power *= np.sinc(f * p["exposure"]) ** 2
    if Term.ANALOG_FILTER in model:  # Butterworth's
        power /= 1 + np.exp(np.minimum(2 * p["order"] * np.log(f / p["cutoff"]), 200))
    return power
