"""Recordings of optical tweezers, simulated without sptlab.

The path is drawn at many times the sampling rate from the bead's mechanical response, by the
fluctuation-dissipation theorem. It is then filtered and decimated, so aliasing arises by itself.
"""

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

KELVIN, VISCOSITY = 298.15, 0.89e-3
KT = 1.380649e-23 * KELVIN


def stokes(radius):
    """The friction in fN s/µm of a bead whose radius is in µm."""
    return 6e3 * np.pi * VISCOSITY * radius


def record(rng, k, radius, rate, samples, diode=None, memory=False, filter=None, exposure=0.0):
    """Positions in µm, for k in fN/µm.

    `diode` is its roll-off in Hz and its instantaneous share. `filter` is "ideal", or the cutoff
    in Hz and the order of an analog one. `exposure` is in seconds.
    """
    fine = 1 if filter == "ideal" else 8
    f = rfftfreq(samples * fine, 1 / (rate * fine))
    omega, metres = 2 * np.pi * f, 1e-6 * radius
    impedance = np.full(len(f), 1e-9 * stokes(radius) + 0j)
    if memory:  # Stokes's oscillating sphere, with the bead's own mass
        ratio = metres * np.sqrt(1j * omega * 997 / VISCOSITY)
        impedance *= 1 + ratio + ratio**2 / 9
        impedance += 1j * omega * 4 / 3 * np.pi * metres**3 * 1050
    force = np.sqrt(2 * KT * impedance.real * rate * fine)
    gain = 1e6 * force / (1e-9 * k + 1j * omega * impedance) * np.sinc(f * exposure)
    if diode:
        gain *= diode[1] + (1 - diode[1]) / (1 + 1j * f / diode[0])
    if filter not in (None, "ideal"):
        gain /= np.sqrt(1 + (f / filter[0]) ** (2 * filter[1]))
    kicks = rng.standard_normal(samples * fine, dtype=np.float32)
    path = irfft(rfft(kicks) * gain.astype(np.complex64))[::fine]
    beyond = abs(gain[-1]) * (fine > 1)  # the rest of a 1/f² spectrum aliases to white noise
    return path + rng.normal(0, beyond, samples)
