"""Figures of a calibration: the fitted field over the data, for the longest track."""

from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.special import gammaincinv

from sptlab.methods.calibrate.check import MOST, lags_of, log_msd
from sptlab.methods.calibrate.fields import centred
from sptlab.methods.calibrate.spectral_fit import SpectralFit
from sptlab.methods.calibrate.spectrum import Term
from sptlab.methods.calibrate.track import Calibration
from sptlab.report.figures import Plot
from sptlab.tracks import AXES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_WINDOWS = 400


def describe(found: Calibration, track: str, table: pd.DataFrame | None) -> dict[str, Plot]:
    """The figures of one track, given its name and its table of windows."""
    plots, subject = {}, f"for {track}. Verdict: {found.verdict}."
    if found.spectrum:
        plots["spectrum"] = Plot(
            f"The power spectrum and its most probable model, {subject}",
            partial(_draw_spectrum, found.spectrum, found.reader.unit),
        )
        plots["residuals"] = Plot(
            "The spectrum over the model. Nine points in ten should lie within the band.",
            partial(_draw_residuals, found.spectrum),
        )
    if found.verdict.obstacle or "friction" not in found.estimates:
        return plots
    if found.reader.trap.dims == 2:
        what, draw = "The fitted force over the density of positions", _draw_plane
    elif found.reader.field.periodic:
        what, draw = "The first window, and twice the fitted trap's steady spread", _draw_switching
    elif found.reader.field.confined:
        what, draw = "The fitted potential, and minus the log of the histogram", _draw_potential
    else:
        what, draw = "The fitted force, and friction times the mean velocity", _draw_force
    plots["field"] = Plot(f"{what}, {subject}", partial(draw, found))
    if found.simulated is not None:
        plots["msd"] = Plot(
            "The MSD of the windows, and of windows simulated with the fitted field and camera.",
            partial(_draw_msd, found),
        )
    if table is not None:
        some = table.iloc[:: -(-len(table) // MOST_WINDOWS)]
        for name in found.reader.network.targets:
            plots[f"windows_{name}"] = Plot(
                f"{name} of each window and of the whole recording, with 90% intervals.",
                partial(_draw_windows, found, some, name),
            )
    return plots


def _draw_spectrum(fit: SpectralFit, unit: str, ax: "Axes") -> None:
    data, dt = fit.likelihood.data, fit.likelihood.known.dt
    f = data.frequency[data.fitted]
    ax.loglog(data.frequency / dt, data.spectrum * dt, "o", markersize=3, label="recorded")
    ax.loglog(f / dt, fit.spectrum(f) * dt, label="fitted")
    if {Term.TRAP, Term.DRIFT} <= fit.fits[0].model:
        without = fit.spectrum(f, frozenset({Term.DRIFT}))
        ax.loglog(f / dt, without * dt, "C1--", label="fitted, without drift")
    for number, (low, high) in enumerate(data.left_out / dt):
        ax.axvspan(low, high, color="0.85", zorder=0, label=None if number else "left out")
    ax.set(xlabel="frequency (Hz)", ylabel=f"power ({unit}²/Hz)")
    ax.legend()


def _draw_residuals(fit: SpectralFit, ax: "Axes") -> None:
    likelihood, best = fit.likelihood, fit.fits[0]
    f, count = likelihood.frequency / likelihood.known.dt, likelihood.weight
    ratio = likelihood.power / np.exp(likelihood.log_expected(best.model, best.z[None])[0])
    low, high = (gammaincinv(count, level) / count for level in (0.05, 0.95))
    ax.fill_between(f, low, high, color="C1", alpha=0.3, linewidth=0)
    ax.semilogx(f, ratio, "o", markersize=3)
    ax.set(xlabel="frequency (Hz)", ylabel="recorded / fitted power")


def _fitted(found: Calibration) -> SimpleNamespace:
    return SimpleNamespace(**found.estimates, kT=found.reader.thermal_energy)


def _positions(found: Calibration, samples: np.ndarray) -> np.ndarray:
    """About the centre of all samples; a field of the user's keeps the file's origin."""
    reader = found.reader
    return centred(samples[None], reader.field.centre)[0] if reader.field.confined else samples


def _label(found: Calibration) -> str:
    return f"{AXES[found.reader.axes[0]]} (µm)"


def _draw_potential(found: Calibration, ax: "Axes") -> None:
    x, p = _positions(found, found.positions)[:, 0], _fitted(found)
    density, edges = np.histogram(x, 50, tuple(np.quantile(x, [0.0005, 0.9995])), density=True)
    grid, seen = np.linspace(edges[0], edges[-1], 400), density > 0
    energy = -cumulative_trapezoid(found.reader.field.force(grid, 0, p), grid, initial=0) / p.kT
    floor = energy.min() - np.log(np.trapezoid(np.exp(energy.min() - energy), grid))
    measured = -np.log(density[seen]) + floor - energy.min()
    ax.plot(((edges[1:] + edges[:-1]) / 2)[seen], measured, "o", markersize=3, label="recorded")
    ax.plot(grid, energy - energy.min(), label="fitted")
    ax.set(xlabel=_label(found), ylabel="potential (kT)", ylim=(None, measured.max() + 1))
    ax.legend()


def _draw_force(found: Calibration, ax: "Axes") -> None:
    assert found.windows
    x, p = found.windows.longest_stretch[:, 0], _fitted(found)
    steps = np.diff(x)
    reach = min(15 * steps.std(), 3 * x.std())
    edges = np.median(x) + np.linspace(-reach, reach, 41)
    total, count = (np.histogram(x[:-1], edges, weights=w)[0] for w in (steps, None))
    visits, per_step = np.where(count >= 5, count, np.nan), p.friction / found.dt
    force, error = per_step * total / visits, per_step * steps.std() / np.sqrt(visits)
    grid = np.linspace(edges[0], edges[-1], 400)
    ax.errorbar((edges[1:] + edges[:-1]) / 2, force, error, fmt=".", alpha=0.6, label="recorded")
    ax.plot(grid, found.reader.field.force(grid, 0.0, p), "C1", label="fitted")
    ax.set(xlabel=_label(found), ylabel="force (fN)")
    ax.legend()


def _draw_plane(found: Calibration, ax: "Axes") -> None:
    positions = _positions(found, found.positions)
    limits = np.quantile(positions, [0.001, 0.999], axis=0).T
    ax.hist2d(positions[:, 0], positions[:, 1], bins=50, range=limits, cmap="Blues")
    x, y = np.meshgrid(*(np.linspace(low, high, 15)[1:-1] for low, high in limits))
    force = found.reader.field.force(x + 1j * y, 0.0, _fitted(found))
    arrows = ax.quiver(x, y, force.real, force.imag, color="C1", pivot="mid")
    typical = float(f"{np.abs(force).max():.1g}")
    ax.quiverkey(arrows, 1.15, 0.92, typical, f"{typical:g} fN")
    ax.set(xlabel="x (µm)", ylabel="y (µm)", aspect="equal")


def _draw_switching(found: Calibration, ax: "Axes") -> None:
    assert found.windows
    windows, p = found.windows, _fitted(found)
    x = centred(windows.paths(windows.starts[:1]), "peak")[0, :, 0]
    time = np.arange(len(x)) * found.dt
    soft = (time / p.period + np.linspace(0, 1, 200)[:, None]) % 1 < 0.5
    variance = p.kT / np.where(soft, p.k_low, p.k_high)
    spread = np.sqrt(variance[(x**2 / variance + np.log(variance)).sum(axis=1).argmin()])
    ax.plot(time, x, linewidth=0.6, label="recorded")
    ax.plot(time, 2 * spread, "C1", label="fitted")
    ax.plot(time, -2 * spread, "C1")
    ax.set(xlabel="time (s)", ylabel=_label(found))
    ax.margins(y=0.15)
    ax.legend(ncols=2, loc="upper right")


def _draw_msd(found: Calibration, ax: "Axes") -> None:
    assert found.windows and found.simulated is not None
    windows = found.windows
    recorded = windows.paths(windows.starts[:: -(-len(windows.starts) // MOST)])
    lags = lags_of(windows.length) * found.dt
    for paths, style, label in (
        (recorded, "o", "recorded"),
        (found.simulated, "-", "fitted"),
    ):
        ax.loglog(lags, np.exp(log_msd(paths)).sum(axis=2).mean(axis=0), style, label=label)
    ax.set(xlabel="lag (s)", ylabel="MSD (µm²)")
    ax.legend()


def _draw_windows(found: Calibration, table: pd.DataFrame, name: str, ax: "Axes") -> None:
    assert found.windows
    prior, whole = found.reader.trap.quantities[name], found.estimates
    time = (table["first_frame"] + table["last_frame"]) / 2 * found.dt / found.windows.stride
    ax.vlines(time, table[f"{name}_q05"], table[f"{name}_q95"], alpha=0.35)
    ax.plot(time, table[name], "o", markersize=3, label="window")
    ax.axhspan(whole[f"{name}_q05"], whole[f"{name}_q95"], color="C1", alpha=0.3, linewidth=0)
    ax.axhline(whole[name], color="C1", label="recording")
    wide = prior.positive and table[name].max() > 4 * table[name].min()
    label = f"{name} ({prior.unit})" if prior.unit else name
    ax.set(xlabel="time (s)", ylabel=label, yscale="log" if wide else "linear")
    ax.margins(y=0.15)
    ax.legend(ncols=2, loc="upper right")
