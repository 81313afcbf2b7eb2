"""The spectral calibration, on recordings from a simulator that shares nothing with it."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fbm import FBM
from scipy.signal import lfilter

import sptlab
from sptlab import SptlabError
from sptlab.methods.calibrate.baselines import METHODS, Recording
from sptlab.methods.calibrate.periodogram import Periodogram
from sptlab.methods.calibrate.spectrum import Bead, Term, recorded_spectrum, water_viscosity

SIMULATOR = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/photodiode.py"))
KELVIN, stokes = SIMULATOR["KELVIN"], SIMULATOR["stokes"]
K, RADIUS, RATE, DIODE = 6e4, 0.6, 40_000, (8e3, 0.35)
WATER = Bead(0.89e-3, 1050, None)


@cache
def recording(samples=60_000, **changes):
    case = {"k": K, "radius": RADIUS, "rate": RATE, "diode": DIODE} | changes
    return SIMULATOR["record"](np.random.default_rng(3), samples=samples, **case)


def calibrate(x, frames=None, **options):
    table = pd.DataFrame({"frame": np.arange(len(x)) if frames is None else frames, "x": x})
    usual = {"field": "harmonic", "dt": 1 / RATE, "temperature": KELVIN, "unit": "V"}
    return sptlab.analyze("calibrate", table, **usual | {"radius": RADIUS} | options)


def assert_near(summary, widest=0.2, **truth):
    """Within twice the 90% interval, which must itself be narrow."""
    for name, true in truth.items():
        width = summary[f"{name}_q95"] - summary[f"{name}_q05"]
        assert abs(summary[name] - true) < width < widest * true, name


def test_the_aliased_lorentzian_is_the_spectrum_of_a_first_order_autoregression():
    f, corner = np.linspace(0.001, 0.5, 50), 0.03
    kept = np.exp(-2 * np.pi * corner)
    exact = (1 - kept**2) / (np.pi * corner) / (1 + kept**2 - 2 * kept * np.cos(2 * np.pi * f))
    p = {"corner": np.array([[corner]]), "D": np.ones((1, 1))}
    ours = recorded_spectrum(frozenset({Term.TRAP}), p, f, WATER, 1.0)[0]
    np.testing.assert_allclose(ours, exact, rtol=2e-3)


def test_hydrodynamic_memory_keeps_equipartition():
    f = np.geomspace(1e-7, 300, 20_000)
    p = {"corner": np.array([[0.01]]), "D": np.ones((1, 1)), "radius": np.array([[2.0]])}
    model = frozenset({Term.TRAP, Term.HYDRODYNAMICS, Term.NO_ALIASING})
    for bead in (WATER, Bead(0.89e-3, 2000, 6.0)):
        variance = np.trapezoid(recorded_spectrum(model, p, f, bead, 1e-5)[0], f)
        assert variance == pytest.approx(1 / (2 * np.pi * 0.01), rel=0.005)


def test_water_and_the_wall_have_their_tabulated_values():
    assert water_viscosity(293.15) == pytest.approx(1.0016e-3, rel=1e-3)
    assert water_viscosity(310.15) == pytest.approx(0.6913e-3, rel=1e-3)
    near = Bead(0.89e-3, 1050, 2.0).friction(1.0)
    assert near / stokes(1.0) == pytest.approx(1.388, abs=0.002)  # Faxén, at two radii


@pytest.mark.parametrize("lost", [0, 0.2])
def test_the_periodogram_holds_the_variance_and_no_false_line(lost):
    x = recording()
    frames = np.flatnonzero(np.random.default_rng(0).random(len(x)) >= lost)
    data = Periodogram.of(x[frames], frames)
    assert np.trapezoid(data.spectrum, data.frequency) == pytest.approx(x.var(), rel=0.08)
    assert not len(data.lines)


@pytest.mark.parametrize(
    ("changes", "term"),
    [
        ({"diode": None}, "trap"),
        ({}, "diode"),
        ({"filter": (9_000, 4)}, "analog"),
        ({"radius": 2.0, "k": 2e5, "memory": True, "filter": "ideal"}, "hydrodynamics"),
    ],
)
def test_volts_give_the_stiffness_and_the_scale_with_no_model_named(changes, term):
    k, radius = changes.get("k", K), changes.get("radius", RADIUS)
    result = calibrate(4 * recording(**changes) + 0.3, radius=radius)
    corner = k / (2 * np.pi * stokes(radius))
    assert_near(result.summary, k=k, k_pN_per_nm=k / 1e6, corner_frequency=corner, um_per_volt=0.25)
    assert result.summary["verdict"] == "the field fits"
    assert term in result.tables["models"]["terms"][0]
    assert result.tables["windows"]["k"].median() == pytest.approx(k, rel=0.1)


def test_in_microns_the_friction_is_measured_through_the_diode():
    result = calibrate(recording(), unit="um", radius=None)
    assert_near(result.summary, k=K, friction=stokes(RADIUS))
    assert result.summary["diode_frequency"] == pytest.approx(DIODE[0], rel=0.25)
    for name in ("spectrum", "residuals", "field"):
        assert result.plots[name].figure().axes[0].get_xlabel()


def test_the_gain_the_offset_and_the_direction_of_time_do_not_matter():
    plain, other = (calibrate(x).summary for x in (recording(), 7 - 1e3 * recording()[::-1]))
    assert other["k"] == pytest.approx(plain["k"], rel=0.003)
    assert other["um_per_volt"] == pytest.approx(plain["um_per_volt"] / 1e3, rel=0.003)


def test_without_a_radius_there_is_only_the_corner_frequency():
    summary = calibrate(recording(), radius=None, temperature=None).summary
    assert_near(summary, corner_frequency=K / (2 * np.pi * stokes(RADIUS)))
    assert np.isnan(summary["k"])
    assert any("radius=" in note for note in summary["notes"])


def test_a_wall_raises_the_friction_and_with_it_the_stiffness():
    far, near = (calibrate(recording(), height=h).summary for h in (None, 2 * RADIUS))
    assert near["k"] / far["k"] == pytest.approx(1.388, rel=0.02)
    with pytest.raises(SptlabError, match="smaller radius"):
        calibrate(recording(), height=RADIUS / 2)


def test_vibrations_and_drift_are_left_out():
    x, rng = recording(), np.random.default_rng(1)
    hum = np.sin(2 * np.pi * 300.4 * np.arange(len(x)) / RATE)
    result = calibrate(x + x.std() * (hum + 0.02 * rng.normal(size=len(x)).cumsum()))
    assert_near(result.summary, k=K, um_per_volt=1)
    assert result.summary["verdict"] == "the field fits"
    assert result.tables["lines"].eval("`from` < 300.4 < `to`").tolist() == [True]
    assert "drift" in result.tables["models"]["terms"][0]


def test_the_edge_of_a_digital_filter_is_left_out():
    x = recording(filter=(16_000, 40))
    result = calibrate(x + np.random.default_rng(0).normal(0, x.std() / 1e3, len(x)))
    assert_near(result.summary, k=K)
    assert result.tables["spectrum"].dropna()["frequency"].max() < 16_000


@pytest.mark.parametrize("gaps", ["random", "bursts", "halves"])
def test_gaps_leave_the_estimate_right(gaps):
    x, every = recording(), np.arange(60_000)
    lost = {"random": np.random.default_rng(0).random(len(x)) < 0.15, "bursts": every % 150 < 20}
    kept = ~lost.get(gaps, np.zeros(len(x), bool))
    frames = every + 10**9 * (gaps == "halves") * (every > 25_000)
    summary = calibrate(x[kept], frames[kept]).summary
    assert_near(summary, k=K, um_per_volt=1)
    assert summary["verdict"] == "the field fits"


@pytest.mark.parametrize("kind", ["stuck", "white", "subdiffusive"])
def test_a_stuck_bead_and_free_subdiffusion_are_no_traps(kind):
    noise = np.random.default_rng(0).normal(0, 0.005, 20_000)
    np.random.seed(0)  # noqa: NPY002
    x = {"stuck": lfilter([1], [1, -0.7], noise), "white": noise}.get(kind)
    summary = calibrate(
        FBM(20_000, 0.1).fbm() if x is None else x, unit="um", dt=0.01, radius=None
    ).summary
    assert np.isnan(summary["k"])
    assert ("not trapped" if x is None else "stuck") in summary["verdict"]


@pytest.mark.parametrize("detector", ["diode", "filter"])
@pytest.mark.integration
def test_the_noise_of_the_light_behind_a_slow_detector_is_no_trap(detector):
    f = np.fft.rfftfreq(60_000, 1 / RATE)
    gain = {"diode": 0.35 + 0.65 / (1 + 1j * f / 9e3), "filter": (1 + (f / 8e3) ** 8) ** -0.5}
    white = np.fft.rfft(np.random.default_rng(0).normal(0, 0.003, 60_000))
    summary = calibrate(np.fft.irfft(white * gain[detector])).summary
    assert np.isnan(summary["k"])
    assert "stuck" in summary["verdict"]


@pytest.mark.integration
def test_a_trap_that_is_faster_than_the_diode_is_not_given_the_diodes_corner():
    stiff = {"k": 4.5e5, "radius": 0.25, "rate": 200_000, "memory": True}
    x, told = recording(200_000, **stiff), {"radius": 0.25, "dt": 1 / 200_000}
    summary = calibrate(x, **told).summary
    assert summary["k_q05"] < stiff["k"] < summary["k_q95"]
    assert any("diode_frequency=" in note for note in summary["notes"])
    summary = calibrate(x, diode_frequency=DIODE[0], **told).summary
    assert_near(summary, widest=0.3, k=stiff["k"], um_per_volt=1)


def test_a_trap_in_a_thick_fluid_asks_for_a_viscosity_that_need_only_be_rough():
    slowed = {"unit": "um", "dt": 30 / RATE}  # the same path takes 30 times as long
    assert "thick fluid" in calibrate(recording(diode=None), **slowed).summary["verdict"]
    summary = calibrate(recording(diode=None), viscosity=0.01, **slowed).summary
    assert_near(summary, k=K, friction=30 * stokes(RADIUS))


@pytest.mark.parametrize("slip", [{"radius": 600}, {"density": 1.05}])
def test_a_bead_in_the_wrong_units_is_refused(slip):
    with pytest.raises(SptlabError, match="1000"):
        calibrate(recording(), **slip)


def test_the_classical_methods_allow_for_a_trap_that_shortens_the_steps():
    x = recording(diode=None, rate=15_000)
    trap = Recording(x[None, :, None], 1 / 15_000, 0.01380649 * KELVIN)
    for name in ("power_spectrum", "autocorrelation"):
        assert METHODS[name](trap)["k"][0] == pytest.approx(K, rel=0.04)


@pytest.mark.integration
def test_a_harmonic_calibration_lends_its_detector_to_another_field():
    """Two axes with different gains, behind a slow detector, on a vibrating table."""
    rng, samples, kept = np.random.default_rng(0), 100_000, np.exp(-0.1)

    def volts(turn):
        kicks = rng.normal(size=(samples, 2)) @ [1, 1j] * np.sqrt(4.1164 / K * (1 - kept**2))
        z = lfilter([0.6], [1, -0.4], lfilter([1], [1, -kept * np.exp(1j * turn)], kicks))
        z += 0.006 * (1 + 1j) * np.sin(0.02 * np.arange(samples))
        return pd.DataFrame({"frame": range(samples), "x": 2 * z.real, "y": 5 * z.imag})

    usual = {"unit": "V", "dt": 0.1 * stokes(RADIUS) / K, "temperature": KELVIN}
    for axis in "xy":
        sptlab.analyze(
            "calibrate", volts(0), field="harmonic", radius=RADIUS, axis=axis, out=axis, **usual
        )
    turning = {"field": "rotational", **usual}
    summary = sptlab.analyze("calibrate", volts(0.05), detector="x,y", **turning).summary
    for name, true in {"k": K, "gamma_omega": K / 2, "friction": stokes(RADIUS)}.items():
        assert summary[name] == pytest.approx(true, rel=0.08), name
    for options, message in [
        ({}, "detector="),
        ({"detector": "x"}, "each of its 2 axes"),
        ({"detector": "x,y", "dt": 1.0}, "record both alike"),
    ]:
        with pytest.raises(SptlabError, match=message):
            sptlab.analyze("calibrate", volts(0.05), **turning | options)
