import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import integrate, stats

from sptlab import SptlabError
from sptlab.methods.calibrate.simulate import Trap
from sptlab.simulate.batch import generator
from sptlab.simulate.prior import BOLTZMANN, Prior
from sptlab.training.config import build, compose

KT = 4.141947  # fN µm at 300 K


def record(field, count, samples, parameters, **changes):
    plain = {"dims": 1, "dt": 1.0, "temperature": 1 / BOLTZMANN, "friction": 1.0, "exposure": 0}
    plain |= {"noise": 0, "substeps": 26, "settling": 0}
    priors = {name: {"range": value} for name, value in parameters.items()}
    trap = Trap.parse(plain | changes | {"field": field, "parameters": priors})
    rng = np.random.default_rng(0)
    return trap.record(trap.values(np.zeros((count, len(trap.priors)))), samples, rng)


def correlation(paths, lag):
    z = paths @ np.array([1, 1j])[: paths.shape[2]]
    return np.mean(z[:, lag:] * z[:, : z.shape[1] - lag].conj()) / paths.shape[2]


def blurred_correlation(rate, exposure, lag):
    """Of an Ornstein–Uhlenbeck process with D = 1, averaged over two open shutters."""
    u = rate * exposure
    if lag == 0:
        return (2 * (u - 1 + np.exp(-u)) / u**2).real / rate.real
    return np.exp(-rate * lag) * (np.sinh(u / 2) / (u / 2)) ** 2 / rate.real


def test_equipartition_and_relaxation_in_physical_units():
    x = record("harmonic", 2000, 200, {"k": 50.0}, temperature=300, friction=1.885, dt=0.01)
    assert stats.kstest(x[:, 0, 0], "norm", (0, np.sqrt(KT / 50))).pvalue > 0.01
    for lag in (0, 1, 5):
        assert correlation(x, lag) == pytest.approx(KT / 50 * np.exp(-lag * 0.5 / 1.885), rel=0.03)


@pytest.mark.parametrize(("k", "exposure"), [(0.3, 1.0), (4.0, 0.6)])
def test_rotation_blur_and_noise_match_the_closed_form(k, exposure):
    parameters = {"k": k, "gamma_omega": 0.8}
    paths = record("rotational", 1000, 500, parameters, dims=2, exposure=exposure, noise=0.2)
    for lag in (0, 1, 2):
        expected = blurred_correlation(k - 0.8j, exposure, lag) + (lag == 0) * 2 * 0.2**2
        assert correlation(paths, lag) == pytest.approx(expected, abs=0.008 / k)
    assert correlation(paths, 1).imag > 0  # from x towards y


def test_switching_is_steady_from_the_first_frame_with_switches_inside_frames():
    low, high, period = 0.2, 3.0, 3.7
    x = record("switching", 40_000, 12, {"k_low": low, "k_high": high, "period": period})[..., 0]
    times = np.linspace(19 * period, 20 * period, 2001)
    variance = integrate.solve_ivp(
        lambda t, v: 2 - 2 * (low if t / period % 1 < 0.5 else high) * v,
        (0, times[-1]),
        [1.0],
        t_eval=times,
        max_step=0.01,
    ).y[0]
    assert_allclose(x.var(axis=0), variance.mean(), rtol=0.04)
    assert np.mean(x**2) == pytest.approx(variance.mean(), rel=0.012)
    assert np.mean(x**4) == pytest.approx(3 * np.mean(variance**2), rel=0.03)


@pytest.mark.integration
def test_a_switch_to_the_same_stiffness_changes_nothing():
    x = record("switching", 1000, 500, {"k_low": 1, "k_high": 1, "period": 0.7}, exposure=0.8)
    for lag in (0, 1):
        assert correlation(x, lag) == pytest.approx(
            blurred_correlation(1 + 0j, 0.8, lag), abs=0.008
        )


@pytest.mark.parametrize(("half_width", "barrier"), [(5.2, 10.0), (5.2, 2.0), (8.0, 0.2)])
def test_the_double_well_starts_and_stays_in_the_boltzmann_distribution(half_width, barrier):
    x = record("double_well", 20_000, 60, {"L": half_width, "barrier": barrier})[..., 0]
    grid = np.linspace(-4, 4, 8001) * half_width
    weight = np.exp(-barrier * ((grid / half_width) ** 2 - 1) ** 2)
    below = integrate.cumulative_trapezoid(weight, initial=0) / np.trapezoid(weight)
    for frame in (0, -1):
        assert stats.kstest(np.interp(x[:, frame], grid, below), "uniform").pvalue > 0.005
    energy = ((x[:, 20:] / half_width) ** 2 - 1) ** 2
    exact = np.average(((grid / half_width) ** 2 - 1) ** 2, weights=weight)
    assert energy.mean() == pytest.approx(exact, rel=0.02)


def test_the_double_well_decorrelates_as_the_fokker_planck_equation_says():
    x = record("double_well", 4000, 300, {"L": 4.0, "barrier": 2.0})
    grid, step = np.linspace(-9, 9, 401, retstep=True)
    energy = 2 * ((grid / 4) ** 2 - 1) ** 2
    hops = np.diag(np.exp(-np.diff(energy) / 2), 1) + np.diag(np.exp(np.diff(energy) / 2), -1)
    rates, modes = np.linalg.eigh((np.sqrt(hops * hops.T) - np.diag(hops.sum(axis=1))) / step**2)
    weights = (modes.T @ (grid * np.sqrt(np.exp(-energy) / np.exp(-energy).sum()))) ** 2
    for lag in (1, 10, 50):
        msd = np.mean((x[:, lag:] - x[:, :-lag]) ** 2)
        assert msd == pytest.approx(2 * weights @ (1 - np.exp(rates * lag)), rel=0.02)


@pytest.mark.integration
def test_a_users_force_in_a_plane_agrees_with_the_exact_process(tmp_path, monkeypatch):
    (tmp_path / "fields").mkdir()
    (tmp_path / "fields/vortex.py").write_text("def force(x, t, p):\n  return -(p.k - 0.8j) * x")
    monkeypatch.setenv("SPTLAB_HOME", str(tmp_path))
    paths = record("vortex", 1000, 200, {"k": 0.5}, dims=2, exposure=0.7, settling=20)
    for lag in (0, 1, 3):
        expected = blurred_correlation(0.5 - 0.8j, 0.7, lag)
        assert correlation(paths, lag) == pytest.approx(expected, abs=0.03)
    with pytest.raises(SptlabError, match="run off to infinity"):
        record("vortex", 2, 400, {"k": -5.0}, dims=2)


def test_a_field_name_cannot_reach_outside_the_users_folder(tmp_path, monkeypatch):
    (tmp_path / "home/fields").mkdir(parents=True)
    (tmp_path / "stray.py").write_text("open('ran', 'w').close()")
    monkeypatch.setenv("SPTLAB_HOME", str(tmp_path / "home"))
    for name in ("stray", "../../stray", str(tmp_path / "stray")):
        with pytest.raises(SptlabError, match="Unknown field"):
            record(name, 1, 200, {"k": 1.0})
    assert not (tmp_path / "ran").exists()


def test_the_switching_prior_is_that_of_two_sorted_draws():
    trap = Trap.parse(compose(["data=switching"])["data"]["trap"])
    rng = np.random.default_rng(0)
    ours = trap.values(rng.random((5000, len(trap.priors))))
    low, high = np.sort(25 * 10 ** rng.uniform(-0.75, 0.75, (2, 5000)), axis=0)
    period = 1 / (0.05 * 10 ** rng.uniform(-0.75, 0.75, 5000))
    for name, theirs in {"k_low": low / 1.5, "k_high": high * 1.5, "period": period}.items():
        assert stats.ks_2samp(ours[name], theirs).pvalue > 0.01


@pytest.mark.parametrize("spacing", ["linear", "log", "symlog"])
def test_a_place_is_the_inverse_of_a_value(spacing):
    prior, places = Prior(range=(0.5, 40), spacing=spacing), np.linspace(0, 1, 7)
    assert_allclose(prior.ppf(places)[[0, -1]], [0.5, 40])
    assert_allclose(prior.place(prior.ppf(places)), places, atol=1e-12)


def test_the_papers_batches_grow_with_any_training_length_and_never_repeat():
    config = compose(["experiment=paper/calibrate_harmonic", "trainer.max_steps=8"])
    data, cpu = build(config["data"], "data"), torch.device("cpu")
    batches = [data.batch(0, 0, step, cpu) for step in (0, 1, 2, 4, 6)]
    assert [len(batch["k"]) for batch in batches] == [32, 32, 128, 512, 2048]
    assert not torch.equal(batches[0]["positions"], batches[1]["positions"])
    assert torch.equal(batches[1]["positions"], data.batch(0, 0, 1, cpu)["positions"])
    assert data.sample(3, generator(0))["positions"].shape == (3, 1000, 1)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.trap.dims=2", "harmonic field is 1D"),
        ("data.trap.parameters.k.unit=pN", "Unknown unit"),
        ("data.trap.parameters.k.range=[0,1]", "must start above 0"),
        ("data.samples=500", "multiple of 200"),
    ],
)
def test_a_faulty_prior_is_refused(override, message):
    with pytest.raises(SptlabError, match=message):
        build(compose(["data=harmonic", override])["data"], "data")
