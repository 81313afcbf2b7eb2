import numpy as np
import pytest

from sptlab.errors import SptlabError
from sptlab.simulate.batch import generator
from sptlab.training.config import build, compose


def sample(count, *overrides):
    given = ["data=transition", "data.steps=200", "data.standardised=0", *overrides]
    batch = build(compose(given)["data"], "data").sample(count, generator(5))
    return batch["positions"][..., 0].double().numpy(), batch["anomalous"].numpy()


@pytest.mark.parametrize("process", ["fbm", "sbm"])
@pytest.mark.parametrize("alpha", [0.3, 1.6])
def test_the_msd_is_a_power_law_and_then_a_line(process, alpha):
    given = f"data.processes=[{process}]", f"data.alpha=[{alpha}]", "data.change.uniform=0.5"
    x, anomalous = sample(6000, *given)
    assert (anomalous.sum(axis=1) == 100).all()
    time = np.array([1, 10, 100])
    level = 1 if process == "fbm" else 100 ** (1 - alpha)
    np.testing.assert_allclose(np.mean(x[:, time] ** 2, axis=0), level * time**alpha, rtol=0.07)
    np.testing.assert_allclose(np.var(x[:, 100 + time] - x[:, [100]], axis=0), time, rtol=0.07)
    assert np.mean(np.diff(x[:, :101]) ** 2) == pytest.approx(1, rel=0.03)


@pytest.mark.parametrize("process", ["box", "well"])
def test_confinement_has_its_plateau(process):
    x, _ = sample(4000, f"data.processes=[{process}]", "data.half_width=2", "data.change.never=1")
    assert np.mean(x[:, 50:] ** 2) == pytest.approx(2 * 2**2 / 3, rel=0.04)
    assert process == "well" or np.ptp(x, axis=1).max() <= 4.001


def test_change_times_follow_their_distribution():
    changes = sample(4000, "data=escape_gaussian", "data.steps=2000")[1].sum(axis=1)
    assert changes.mean() == pytest.approx(1100, abs=8) and changes.std() == pytest.approx(
        150, 0.04
    )
    changes = sample(4000, "data.change.at_once=0.3", "data.change.never=0.1")[1].sum(axis=1)
    assert np.mean(changes == 0) == pytest.approx(0.3, abs=0.03)
    assert np.mean(changes == 201) == pytest.approx(0.1, abs=0.02)
    assert changes[changes < 201].max() == 164


def test_the_protocols_steps_are_standardised():
    steps = np.diff(sample(20, "data.standardised=1")[0])
    np.testing.assert_allclose([steps.mean(axis=1), steps.std(axis=1) - 1], 0, atol=1e-4)


def test_two_distributions_are_refused():
    with pytest.raises(SptlabError, match="either uniform or gaussian"):
        sample(1, "data.change.gaussian=[0.5,0.1]")
