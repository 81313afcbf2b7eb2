import numpy as np
import pytest
from scipy import optimize, signal, stats

from sptlab.methods.calibrate import indirect
from sptlab.methods.calibrate.baselines import METHODS, Recording
from sptlab.methods.calibrate.simulate import Trap

K, FRICTION, DT, KT = 8.0, 2.0, 0.01, 4.0
PRIOR = Trap(
    field="harmonic",
    parameters={"k": {"range": (0.01, 300), "spacing": "log"}},
    friction=FRICTION,
    **{"dims": 1, "dt": DT, "temperature": 290, "exposure": 0, "noise": 0},
    **{"substeps": 1, "settling": 0},
)


def trapped(count, samples, turning=0.0):
    """An autoregression by SciPy, independent of sptlab's simulators."""
    rng, kept = np.random.default_rng(0), np.exp(-(K - 1j * turning) * DT / FRICTION)
    kicks = rng.standard_normal((count, samples, 2)) @ [1, 1j] * np.sqrt(KT / K)
    kicks[:, 1:] *= np.sqrt(1 - abs(kept) ** 2)
    z = signal.lfilter([1], [1, -kept], kicks)
    return np.stack([z.real, z.imag], 2)[..., : 2 if turning else 1]


@pytest.mark.parametrize("prior", [PRIOR, None])
@pytest.mark.parametrize(
    "method", ["variance", "autocorrelation", "power_spectrum", "forma", "likelihood"]
)
def test_every_method_finds_the_stiffness_of_a_long_recording(method, prior):
    found = METHODS[method](Recording(trapped(4, 100_000), DT, KT, prior))
    assert found["k"].mean() == pytest.approx(K, rel=0.05)


@pytest.mark.parametrize("method", ["forma", "likelihood"])
def test_rotation_has_its_sign_and_size(method):
    found = METHODS[method](Recording(trapped(4, 50_000, -12.0), DT, KT))
    assert found["gamma_omega"].mean() == pytest.approx(-12, rel=0.08)  # FORMA is of first order


def test_the_likelihood_agrees_with_the_full_normal_density():
    x = trapped(1, 60)
    lags = np.abs(np.subtract.outer(range(60), range(60)))
    grid = np.geomspace(0.01, 300, 1500)
    density = [
        stats.multivariate_normal.pdf(x[0, :, 0], cov=KT / k * np.exp(-k * DT / FRICTION * lags))
        for k in grid
    ]
    median = np.interp(0.5, np.cumsum(density) / np.sum(density), grid)
    assert METHODS["likelihood"](Recording(x, DT, KT, PRIOR))["k"] == pytest.approx(median, 0.03)


def test_the_likelihood_without_a_friction_is_at_its_maximum():
    x = trapped(1, 2000)[0, :, 0]

    def cost(logs):
        k, friction = np.exp(logs)
        kept = np.exp(-k * DT / friction)
        return -stats.norm.logpdf(x[1:], kept * x[:-1], np.sqrt(KT / k * (1 - kept**2))).sum()

    best = np.exp(optimize.minimize(cost, [1, 1]).x)
    found = METHODS["likelihood"](Recording(x[None, :, None], DT, KT))
    assert [found["k"][0], found["friction"][0]] == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("method", ["potential", "extrema"])
def test_a_boltzmann_histogram_gives_the_wells_and_a_single_well_gives_none(method):
    grid = np.linspace(-4, 4, 4001)
    weight = np.exp(-2.5 * ((grid / 1.5) ** 2 - 1) ** 2)
    x = np.random.default_rng(0).choice(grid, (1, 200_000, 1), p=weight / weight.sum())
    found = METHODS[method](Recording(x, DT, KT))
    assert (found["L"][0], found["barrier"][0]) == pytest.approx((1.5, 2.5), rel=0.05)
    peaked = stats.laplace.ppf(np.linspace(0.001, 0.999, 5000))[None, :, None]
    assert np.isnan(METHODS[method](Recording(peaked, DT, KT))["barrier"][0])


def test_square_waves_find_the_period_and_both_stiffnesses():
    rng = np.random.default_rng(0)
    soft = (np.arange(1000) / 137 + rng.random((30, 1))) % 1 < 0.5
    x = rng.standard_normal(soft.shape) * np.sqrt(KT / np.where(soft, 3.0, 30.0))
    found = METHODS["square_wave"](Recording(x[..., None], DT, KT))
    assert found["period"] == pytest.approx(137 * DT, rel=0.015)
    assert (found["k_low"].mean(), found["k_high"].mean()) == pytest.approx((3, 30), rel=0.06)


def test_indirect_inference_undoes_a_bias_and_gives_the_exact_width():
    """The summary is ln of the variance of three samples about their own mean."""
    rng = np.random.default_rng(0)

    def simulate(rows):
        return rows + np.log(rng.standard_normal((len(rows), 3)).var(axis=1, keepdims=True))

    observed = simulate(np.full((100, 1), 2.0))
    start = observed.mean() + rng.uniform(-1, 1, (indirect.WALKERS, 1))
    draws, _ = indirect.posterior(
        observed,
        100,
        np.zeros(1),
        simulate,
        lambda rows: np.ones(len(rows), bool),
        start,
        6000,
        rng,
    )
    bias = np.log(2 / 3) - np.euler_gamma  # of ln(χ²₂ / 3), whose variance is π² / 6
    assert draws.mean() == pytest.approx(observed.mean() - bias, abs=0.06)
    assert draws.std() == pytest.approx(np.pi / np.sqrt(600), rel=0.2)
