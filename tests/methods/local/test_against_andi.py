"""Our simulators, labels and scores beside the organisers' `andi-datasets` 2.1.13.

That package needs NumPy 1.26, so SPTLAB_ANDI_PYTHON names the Python of an environment that has it.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from sptlab.methods.local import motion
from sptlab.methods.local.experiments import Compartments, Dimers, Switching, Traps
from sptlab.methods.local.labels import smooth_labels
from sptlab.methods.local.scores import challenge_scores, ensemble_distances

PYTHON = os.environ.get("SPTLAB_ANDI_PYTHON")
pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not PYTHON, reason="SPTLAB_ANDI_PYTHON is not set"),
]

PARTICLES, FRAMES, FIELD, REPEATS = 100, 100, 100.0, 4
COMMON = {"N": PARTICLES, "T": FRAMES, "L": FIELD}
TWO = COMMON | {"Ds": [[0.5, 0], [0.1, 0]], "alphas": [[1.2, 0], [0.6, 0]]}
CHAIN = [[0.95, 0.05], [0.1, 0.9]]
CENTRES = 12.5 * np.indices((8, 8)).reshape(2, -1).T + np.random.default_rng(0).uniform(
    3, 9.5, (64, 2)
)
THEIRS = {
    "multi_state": TWO | {"M": CHAIN},
    "dimerization": TWO | {"r": 0.8, "Pb": 0.6, "Pu": 0.05},
    "immobile_traps": COMMON
    | {"Ds": [0.5, 0], "alphas": [1.2, 0], "Nt": 200, "r": 0.6, "Pb": 0.6, "Pu": 0.05},
    "confinement": TWO | {"r": 3.0, "comp_center": CENTRES.tolist(), "trans": 0.1},
}
ALPHA, K = np.tile([1.2, 0.6], (PARTICLES, 1)), np.tile([0.5, 0.1], (PARTICLES, 1))
OURS = {
    "multi_state": Switching(ALPHA, K, np.array(CHAIN), np.zeros(2), np.zeros(2)),
    "dimerization": Dimers(ALPHA, K, 1.6, 1 - 0.4**2, 0.05),  # theirs try once for each partner
    "immobile_traps": Traps(ALPHA, K * [1, 0], 0.6, 200 * np.pi * 0.6**2 / FIELD**2, 0.6, 0.05),
    "confinement": Compartments(ALPHA, K, 3.0, 64 * np.pi * 3.0**2 / FIELD**2, 0.1),
}
MIXTURES = [  # mean and variance of α, the same of K, and the weight
    [[0.8, 0.01, 0.3, 0.002, 0.7], [1.4, 0.04, 1.0, 0.05, 0.3]],
    [[0.7, 0.02, 0.35, 0.003, 0.5], [1.1, 0.01, 0.8, 0.01, 0.2], [1.9, 0.1, 2.0, 0.1, 0.3]],
]


def random_segments(rng, lengths):
    """For each track: its segments' K, α, state and end."""
    tracks = []
    for length in lengths:
        ends = [*np.unique(rng.integers(3, length - 2, rng.choice([0, 0, 1, 2, 3, 6]))), length]
        values = rng.uniform(0.01, 2, (2, len(ends))).tolist()
        tracks.append([*values, rng.integers(4, size=len(ends)).tolist(), [*map(int, ends)]])
    return tracks


def per_point(tracks):
    sizes = np.concatenate([np.diff(track[3], prepend=0) for track in tracks])
    names = enumerate(("K", "alpha", "state"))
    values = {name: np.concatenate([track[i] for track in tracks]) for i, name in names}
    values["segment"] = np.arange(len(sizes))
    return {name: np.repeat(column, sizes) for name, column in values.items()}


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("andi")
    lengths = rng.integers(20, 200, 400)
    request = {
        "movies": {name: [options, REPEATS] for name, options in THEIRS.items()},
        "labels": [
            np.repeat(rng.integers(3, size=12), rng.integers(1, 6, 12)).tolist() for _ in range(150)
        ],
        "segments": [random_segments(rng, lengths) for _ in range(2)],
        "mixtures": MIXTURES,
    }
    (folder / "request").write_text(json.dumps(request))
    script = Path(__file__).with_name("andi_reference.py")
    subprocess.run([PYTHON, script, folder / "request", folder / "answer"], check=True)
    return request, json.loads((folder / "answer").read_text())


def statistics(paths, slow):
    """For each particle, numbers that tell the kinetics, the motion and the timing of labels."""
    steps = np.diff(paths, axis=1)
    square, turn = (steps**2).sum(2), (steps[:, 1:] * steps[:, :-1]).sum(2)
    enters, leaves = slow[:, 1:] & ~slow[:, :-1], ~slow[:, 1:] & slow[:, :-1]
    far = ((paths[:, 10:] - paths[:, :-10]) ** 2).sum(2)
    return {
        "slow": slow,
        "enters": enters,
        "step into the slow state": square * enters,
        "step out of it": square * leaves,
        "slow steps": square * slow[:, 1:],
        "slow turns": turn * slow[:, 2:],
        "fast turns": turn * ~slow[:, 2:],
        "ten slow steps": far * (slow[:, 10:] & slow[:, :-10]),
    }


@pytest.mark.parametrize("model", THEIRS)
def test_the_simulators_agree(exchange, model):
    paths, their_K = map(np.array, exchange[1]["movies"][model])
    theirs = statistics(paths, their_K < 0.3)
    rng, movies = np.random.default_rng(1), []
    for _ in range(10 * REPEATS):
        paths = np.repeat(rng.uniform(0, FIELD, (PARTICLES, 1, 2)), FRAMES, axis=1)
        states, _ = OURS[model].move(paths, motion.step_bank(0.0, FRAMES), FIELD, rng)
        movies.append((paths, states == 1))
    ours = statistics(*map(np.concatenate, zip(*movies, strict=True)))
    for name, values in theirs.items():
        each = values.mean(1)
        error = each.std() / np.sqrt(len(each))
        # Their field has walls, and their traps are not spread one to a cell.
        assert ours[name].mean() == pytest.approx(
            each.mean(), abs=3 * error + 0.08 * abs(each.mean())
        ), name


def test_labels_are_smoothed_alike(exchange):
    request, answer = exchange
    for labels, expected in zip(request["labels"], answer["smoothed"], strict=True):
        assert smooth_labels(np.array(labels)).tolist() == expected


def test_the_scores_are_the_organisers(exchange):
    request, answer = exchange
    true, found = request["segments"]
    offsets = np.cumsum([0] + [track[3][-1] for track in true])
    scores = challenge_scores(per_point(found), per_point(true), offsets)
    names = "rmse", "jaccard", "mae_alpha", "msle_K", "f1_state"
    assert [scores[name] for name in names] == pytest.approx(answer["scores"], rel=1e-9)
    distances = ensemble_distances(*map(np.array, MIXTURES))
    assert [*distances.values()] == pytest.approx(answer["distances"], rel=1e-6)
