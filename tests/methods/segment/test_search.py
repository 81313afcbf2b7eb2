"""The search for states, by the autoregressive HMM."""

from importlib.resources import files

import numpy as np
import pytest
import torch
import yaml

from sptlab.methods.segment import hmm_states
from sptlab.methods.segment.analysis import doubts
from sptlab.methods.segment.model import HmmFinder, readable
from sptlab.simulate.batch import generator
from sptlab.simulate.fbm import fbm_paths
from sptlab.tracks import Tracks

CONFIG = files("sptlab.conf").joinpath("model/autoregressive_hmm.yaml").read_bytes()
FINDER = HmmFinder.parse(yaml.safe_load(CONFIG)["finder"])


def find(paths, states=None):
    tracks = readable((), Tracks.from_stack(paths))[0]
    found = FINDER.find(None, tracks, states, seed=0)
    return tracks, FINDER.hmm(None, found.states), found.criteria


def dwell(hmm, tracks):
    return FINDER.switches(None, hmm.arrays(), tracks).dwell()


def errors(rng, sizes):
    return rng.normal(size=(40, 200, 2)) * np.reshape(sizes, (40, 1, 1))


def switching(count, points, dwell, ratio, seed=0):
    rng = np.random.default_rng(seed)
    flips = np.cumsum(rng.random((count, points)) < 1 / dwell, axis=1)
    labels = (flips + rng.integers(2, size=(count, 1))) % 2
    steps = rng.normal(size=(count, points, 2)) * np.sqrt(ratio) ** labels[..., None]
    return steps.cumsum(axis=1), labels.ravel()


def walks(rng, dims=2):
    return rng.normal(size=(40, 200, dims)).cumsum(axis=1)


def fbm(hurst):
    column = torch.full((40, 1), hurst, dtype=torch.float64)
    return fbm_paths(column, 0 * column, 200, 2, generator(0)).numpy()


ONE_STATE = {
    "1D": lambda rng: walks(rng, 1),
    "noisy 3D": lambda rng: walks(rng, 3) + rng.normal(size=(40, 200, 3)),
    "one short track": lambda rng: walks(rng)[:1],
    "subdiffusive": lambda rng: fbm(0.2),
    "superdiffusive": lambda rng: fbm(0.85),
    "heavy tails": lambda rng: rng.standard_t(3, (40, 200, 2)).cumsum(axis=1),
    "stray points": lambda rng: walks(rng) + 20 * (rng.random((40, 200, 1)) < 0.005),
    "whole pixels": lambda rng: np.round(0.1 * walks(rng)),
    "a spread of D": lambda rng: walks(rng) * rng.lognormal(0, 0.3, (40, 1, 1)),
    "a spread of errors": lambda rng: walks(rng) + errors(rng, rng.lognormal(0, 0.5, 40)),
    "two errors": lambda rng: walks(rng) + errors(rng, [0.4, 1.2] * 20),
    "a spread of both": lambda rng: (
        walks(rng) * rng.lognormal(0, 0.25, (40, 1, 1)) + errors(rng, rng.lognormal(-0.3, 0.4, 40))
    ),
}


@pytest.mark.parametrize("kind", ONE_STATE)
@pytest.mark.integration
def test_no_state_is_invented(kind):
    assert len(find(ONE_STATE[kind](np.random.default_rng(0)))[1].chain.start) == 1


def test_forced_states_are_doubted():
    table = find(walks(np.random.default_rng(0)), states=2)[2]
    assert "do not bear out 2 states" in doubts(table)[0]
    assert doubts(find(walks(np.random.default_rng(0)))[2]) == []


@pytest.mark.integration
@pytest.mark.parametrize(("points", "stay", "ratio"), [(1000, 50, 5), (20_000, 2000, 1.6)])
def test_dwell_times_and_confidence_are_learnt(points, stay, ratio):
    paths, labels = switching(40_000 // points, points, stay, ratio)
    tracks, found, _ = find(paths)
    probability = found.probability(tracks)
    right = np.mean(probability.argmax(axis=1) == labels)  # slow comes first, with no matching
    assert probability.shape[1] == 2 and right > 0.96
    assert probability.max(axis=1).mean() == pytest.approx(right, abs=0.02)
    true = np.bincount(labels) / np.bincount(labels[:-1], np.diff(labels) != 0)
    np.testing.assert_allclose(dwell(found, tracks)[:, 0], true, rtol=0.2)


def test_populations_that_never_switch_have_only_a_least_dwell():
    tracks, found, _ = find(switching(20, 300, 1e12, 4)[0])
    stays = dwell(found, tracks)
    assert np.isnan(stays[:, [0, 2]]).all() and (stays[:, 1] > 10).all() and len(stays) == 2


def test_a_rare_state_is_found():
    steps, rare = np.random.default_rng(0).normal(size=(50, 400, 2)), np.zeros((50, 400), bool)
    rare[:6, 200:260] = True
    steps[rare] *= 0.35
    tracks, found, _ = find(steps.cumsum(axis=1))
    slow = found.probability(tracks).argmax(axis=1) == 0
    assert np.sum(slow != rare.ravel()) < 0.1 * rare.sum()


def test_blocks_give_the_whole_track_s_labels(monkeypatch):
    tracks, found, _ = find(switching(2, 3000, 100, 5)[0], states=2)
    whole = found.probability(tracks), found.denoise(tracks, 0.3)
    monkeypatch.setattr(hmm_states, "BLOCK", 700)
    monkeypatch.setattr(hmm_states, "MARGIN", 400)
    np.testing.assert_allclose(found.probability(tracks), whole[0], atol=1e-9)
    np.testing.assert_allclose(found.denoise(tracks, 0.3), whole[1], atol=1e-9)
