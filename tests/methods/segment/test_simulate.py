import numpy as np
import pytest
from scipy.stats import kstest

from sptlab.errors import SptlabError
from sptlab.methods.segment.simulate import lorenz, roessler
from sptlab.training.config import build, compose


def data(name, *overrides):
    return build(compose([f"data={name}", *(f"data.{o}" for o in overrides)])["data"], "data")


def truth(source):
    """The true paths, (tracks, points, dims), the labels, and the noise's standard deviation."""
    tracks = source.training
    true = np.stack([tracks.channels[f"{axis}_true"] for axis in "xyz"[: tracks.dims]], axis=1)
    labels = tracks.channels.get("label", tracks.frames).reshape(len(tracks), -1)
    return true.reshape(len(tracks), -1, tracks.dims), labels, np.std(tracks.positions - true)


def msd(paths, lag):
    return np.mean(np.sum((paths[..., lag:, :] - paths[..., :-lag, :]) ** 2, axis=-1))


def test_slow_and_fast_have_their_occupancies_and_memory():
    paths, labels, noise = truth(data("slow_fast", "train_size=200000"))
    assert labels[0].tolist() == [0] * 20_000 + [1] * 20_000
    assert msd(paths[:, :20_000], 1) * 30 / 4 == pytest.approx(0.01925, rel=0.04)
    assert msd(paths[:, 20_000:], 1) * 30 / 4 == pytest.approx(0.25, rel=0.03)
    assert noise == pytest.approx(np.sqrt(2 * 0.13275 / 30), rel=0.01)
    d = np.sum(np.diff(paths[:, 20_000:], axis=1) ** 2, axis=-1) * 30 / 4
    assert np.cov(d[:, 5:].ravel(), d[:, :-5].ravel())[0, 1] == pytest.approx(0.15**2 * 0.9**5, 0.1)


def test_fbm_regimes_differ_in_exponent_but_not_in_step():
    source = data("fbm_regimes_angle")
    paths, _, noise = truth(source)
    for path, alpha in zip(np.split(paths[0], 3), (0.5, 1, 1.5), strict=True):
        assert msd(path, 1) == pytest.approx(2, rel=0.04)
        assert np.log10(msd(path, 10) / msd(path, 1)) == pytest.approx(alpha, abs=0.03)
    angle = source.training.channels["angle"]
    assert noise == pytest.approx(1, rel=0.01) and 0 <= angle.min() < 1 and 89 < angle.max() <= 90
    for part, alpha in zip(np.split(angle[:, None], 3), (0.5, 1, 0.05), strict=True):
        assert np.log2(msd(part, 2) / msd(part, 1)) == pytest.approx(alpha, abs=0.05)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("immobile", 0), ("confined", 8 / 0.7**2), ("free", 160), ("directed", 160 + 8 * 16**2)],
)
def test_each_mode_has_its_msd(mode, expected):
    source = data("mode_switch", f"sequences=[[{mode}]]", "switch=null", "train_size=60000")
    paths, _, noise = truth(source)
    assert msd(paths, 20) == pytest.approx(expected, rel=0.04)  # a disc's plateau is R²
    assert noise == pytest.approx(1.5, rel=0.01)


def test_mode_switch_has_equal_shares_and_uniform_switches():
    _, labels, _ = truth(data("mode_switch"))
    pairs, counts = np.unique(labels[:, [0, -1]], axis=0, return_counts=True)
    assert pairs.tolist() == [[1, 2], [1, 3], [2, 3]] and counts.tolist() == [200] * 3
    switch = np.argmax(labels != labels[:, :1], axis=1)
    assert switch.min() >= 20 and switch.max() <= 180
    assert kstest(switch, "uniform", (19.5, 161)).pvalue > 0.01


def test_patterns_share_a_speed_and_differ_in_turning():
    paths, labels, _ = truth(data("patterns", "train_size=30000"))
    steps, labels = np.diff(paths @ [1, 1j], axis=1), labels[:, 2:]
    turn = np.angle(steps[:, 1:] / steps[:, :-1])
    for label in range(3):
        assert np.mean(np.abs(steps[:, 1:][labels == label]) ** 2) == pytest.approx(1, rel=0.04)
    np.testing.assert_allclose(turn[labels > 0], np.pi / 30 * (labels[labels > 0] == 1), atol=0.01)


def test_flows_rest_at_their_fixed_points():
    assert lorenz([72**0.5, 72**0.5, 27], 0, 10, 28, 8 / 3) == pytest.approx([0, 0, 0], abs=1e-12)
    x = (5.7 - np.sqrt(5.7**2 - 0.16)) / 2
    assert roessler([x, -5 * x, 5 * x], 0, 0.2, 0.2, 5.7) == pytest.approx([0, 0, 0], abs=1e-12)


@pytest.mark.parametrize("name", ["lorenz", "roessler"])
def test_chaos_is_smooth_under_its_noise(name):
    paths, _, noise = truth(data(name, "frames=3000", "train_size=3000"))
    assert paths.std() == pytest.approx(1, rel=1e-4) and noise == pytest.approx(0.6, rel=0.03)
    assert np.log2(msd(paths, 2) / msd(paths, 1)) > 1.9


def test_the_three_sets_are_fixed_and_apart():
    first, second = (data("slow_fast", "frames=100") for _ in range(2))
    assert np.array_equal(first.test[0].positions, second.test[0].positions)
    starts = [t.positions[1, 0] for t in (first.training, first.validation[0], first.test[0])]
    assert len(set(starts)) == 3


def test_an_unknown_regime_is_named():
    with pytest.raises(SptlabError, match="immobile, confined, free, directed"):
        data("mode_switch", "sequences=[[free,fast]]")
