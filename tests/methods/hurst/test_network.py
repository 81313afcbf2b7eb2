import numpy as np
import pytest
import torch
from scipy.stats import ortho_group

from sptlab import SptlabError, Tracks
from sptlab.methods.hurst.features import radial
from sptlab.methods.hurst.network import CLASSES, HurstNetwork, Tandem
from sptlab.nn import store


def estimate(network, paths):
    tracks = Tracks.from_stack(paths)
    return network.estimate_windows(tracks, tracks.offsets[:-1], paths.shape[1] - 1)


@pytest.fixture(scope="module")
def shipped():
    return store.load(HurstNetwork, store.shipped()["hurst"])[0]


def test_invariant_to_scale_shift_rotation_and_order(fbm, hurst_run, shipped):
    paths, _ = fbm(50, 15, [0, 1])
    moved = (paths @ ortho_group.rvs(2, random_state=1) * 1e-4 + 1e3)[::-1]
    for network in (store.load(HurstNetwork, hurst_run.path)[0], shipped):
        expected = estimate(network, paths)["hurst"]
        assert expected.std() > 0.1
        assert estimate(network, moved)["hurst"][::-1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("steps", "dims", "limit"), [(15, 1, 0.111), (15, 2, 0.079), (15, 3, 0.064), (100, 2, 0.030)]
)
def test_shipped_weights_come_near_the_limit(fbm, shipped, steps, dims, limit):
    paths, truth = fbm(5000, steps, [0, 1], dims=dims)
    result = estimate(shipped, paths)
    assert 0.96 * limit < np.abs(result["hurst"] - truth).mean() < limit + 0.004
    assert 0.87 < np.mean((result["hurst_q05"] <= truth) & (truth <= result["hurst_q95"])) < 0.93


def test_tandem_has_no_floor_or_ceiling(fbm, shipped):
    low, high = (estimate(shipped, fbm(500, 15, h)[0]) for h in (0.01, 0.99))
    assert np.quantile(low["tandem/hurst"], 0.25) < 0.02 < low["hurst"].min()
    assert np.median(high["tandem/hurst"]) > 0.98


def test_the_papers_tandem_rule():
    single, top = np.array([0.3, 0.15, 0.15, 0.9]), np.array([0.1, 0.05, 0.25, 1.0])
    probability = np.isclose(CLASSES, top[:, None]).astype(float)
    rule = Tandem(low=0.2, high=1, sharpness=None)
    assert rule.combine(single, probability) == pytest.approx([0.3, 0.05, 0.15, 0.9])


def test_radial_input():
    positions = torch.tensor([[[1.0, 1], [4, 5], [1, 11], [1, 3]]])
    assert radial({"positions": positions})[0, :, 0].tolist() == pytest.approx([0.5, 0.5, -0.8])


def test_damaged_weights_get_a_message(tmp_path):
    (tmp_path / store.FILE).write_bytes(b"not weights")
    with pytest.raises(SptlabError, match="damaged"):
        store.load(HurstNetwork, tmp_path)
