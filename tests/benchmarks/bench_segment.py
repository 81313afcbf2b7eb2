"""How well segmentation finds states, how often it invents them, and how often its intervals hold.

python tests/benchmarks/bench_segment.py PART [SEEDS]

The parts are scores, patterns, ablations, channels, denoising, null, spread and intervals.
"""

import sys
import time
from itertools import product

import numpy as np
import pandas as pd
from sptlab.experiments.deep_sees.standins import droplets

import sptlab
from sptlab.methods.segment.analysis import obtain_model
from sptlab.methods.segment.estimator import learn
from sptlab.methods.segment.evaluator import class_scores, matched
from sptlab.methods.segment.settings import Settings
from sptlab.training.config import build, compose
from sptlab.training.data import without_truth

PATTERNS = ("swirl", "rail", "stride", "zigzag", "bursts")
SHORT_RODS = "data=fbm_regimes_angle data.frames=300 data.train_size=36000 data.test_size=36000"
DIFFUSION, NOISE = np.array([0.5, 2.5]), 0.5


def switching(rng, count, points, dwell):
    flips = np.cumsum(rng.random((count, points)) < 1 / dwell, axis=1)
    size = np.sqrt(2 * DIFFUSION)[(flips + rng.integers(2, size=(count, 1))) % 2, None]
    paths = np.cumsum(size * rng.normal(size=(count, points, 2)), axis=1)
    return sptlab.Tracks.from_stack(paths + rng.normal(0, NOISE, paths.shape))


def learnt(overrides, seed, states="known"):
    """The default model of a data set's training tracks, its test tracks, and the CPU seconds."""
    overrides = ["experiment=segment", f"seed={seed}", *overrides.split()]
    data = build(compose(overrides)["data"], "data")
    tracks, start = without_truth(data.training), time.process_time()
    model = learn(tracks, data.states if states == "known" else None, overrides)[0]
    return model, sptlab.Tracks.concat(data.test), time.process_time() - start


def print_f1(overrides, seed, states="known"):
    model, test, seconds = learnt(overrides, seed, states)
    true, state = test.channels["label"].astype(int), model.label(test).state
    f1 = class_scores(true, matched(true, state), test.lengths)["f1"]
    found = f"{model.count} states by the {model.labelled_by}"
    print(f"{overrides} seed={seed}: F1 {f1:.4f}, {found}, {seconds:.0f} CPU s", flush=True)


def scores(seeds=5):
    """F1 on the test sets, with the number of states chosen."""
    for seed, data in product(range(seeds), ["slow_fast", "fbm_regimes", "mode_switch"]):
        print_f1(f"data={data}", seed, "auto")


def patterns(seeds=5, kinds=PATTERNS):
    """F1 on states with one step size, with the number of states chosen."""
    for seed, pattern in product(range(seeds), kinds):
        print_f1(f"data=same_steps data.pattern={pattern}", seed, "auto")


def ablations(seeds=3):
    """The tracks and seeds of `patterns`, without the training or without the k-means loss."""
    changes = ["trainer.max_steps=1", "model.network.kmeans_weight=0.0"]
    for seed, pattern, change in product(range(seeds), PATTERNS[:2], changes):
        print_f1(f"data=same_steps data.pattern={pattern} {change}", seed, "auto")


def channels(seeds=3):
    """Rods without and with their angle, and rods that turn, from two intensities alone."""
    for seed in range(seeds):
        for names in ("[]", "[angle]"):
            print_f1(f"{SHORT_RODS} model.network.channels={names}", seed)
        train, test = (droplets(15, np.random.default_rng([seed, part])) for part in range(2))
        settings = Settings(seed=seed, states=3, channels=["Ix", "Iy"], positions="unused")
        true, state = test.channels["truth"], obtain_model(train, settings)[0].label(test).state
        f1 = class_scores(true, matched(true, state), test.lengths)["f1"]
        print(f"two intensities seed={seed}: F1 {f1:.4f}", flush=True)


def denoising(seeds=1):
    """The error of the positions over that of the recording."""
    for data in ("slow_fast", "fbm_regimes", "mode_switch", "lorenz", "roessler"):
        for seed in range(seeds):
            run = sptlab.train("segment", f"data={data}", "evaluator=denoising", f"seed={seed}")
            simulation = build(compose([f"data={data}"])["data"], "data")
            print(data, run.metrics["rmse"] / (simulation.noise * simulation.spread))


def spread(seeds=20):
    """Brownian particles whose D, localisation error or both differ from track to track."""
    invented = 0
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        points = int(10 ** rng.uniform(1.3, 2.7))
        count, dims = int(rng.uniform(4000, 12_000)) // points, rng.integers(1, 4)
        widths = rng.uniform(0.2, 0.6, 2) * [(1, 0), (0, 1), (1, 1)][seed % 3] / [2, 1]
        size, error = rng.lognormal(0, widths, (count, 1, 1, 2)).transpose(3, 0, 1, 2)
        fine = rng.normal(0, 0.5, (count, 4 * points, dims)).cumsum(axis=1) * size
        paths = fine.reshape(count, points, 4, dims)[:, :, : rng.integers(1, 5)].mean(axis=2)
        paths += rng.normal(size=paths.shape) * error * rng.uniform(0.4, 1.2)
        model = obtain_model(sptlab.Tracks.from_stack(paths), Settings(seed=seed))[0]
        invented += model.count > 1
        print(f"More than one state in {invented} of {seed + 1} sets.", flush=True)


def null(seeds=100):
    """Brownian tracks of any size, dimension, noise and blur."""
    invented = 0
    for rng in map(np.random.default_rng, range(seeds)):
        points = int(10 ** rng.uniform(1, 3.5))
        count, dims = max(int(10 ** rng.uniform(2.3, 4.5)) // points, 1), rng.integers(1, 4)
        fine = rng.normal(0, 0.5, (count, 4 * points, dims)).cumsum(axis=1)
        paths = fine.reshape(count, points, 4, dims)[:, :, : rng.integers(1, 5)].mean(axis=2)
        paths += rng.normal(0, rng.choice([0, 0.3, 1]), paths.shape)
        invented += obtain_model(sptlab.Tracks.from_stack(paths), Settings())[0].count > 1
    print(f"More than one state in {invented} of {seeds} Brownian data sets.")


def intervals(seeds=30):
    rows = []
    for dwell in (20, 50, 500):
        for rng in map(np.random.default_rng, range(seeds)):
            tracks = switching(rng, 40, 500, dwell)
            states = sptlab.analyze("segment", tracks, states=2).tables["states"]
            for name, true in {"share": 0.5, "D": DIFFUSION, "alpha": 1, "dwell": dwell}.items():
                held = (states[f"{name}_q05"] <= true) & (true <= states[f"{name}_q95"])
                own = {"state": [0, 1], "ratio": states[name] / true, "coverage": held}
                rows.append(pd.DataFrame({"true dwell": dwell, "quantity": name} | own))
    print(pd.concat(rows).groupby(["quantity", "true dwell", "state"]).mean().round(3))


if __name__ == "__main__":
    parts = scores, patterns, ablations, channels, denoising, null, spread, intervals
    {part.__name__: part for part in parts}[sys.argv[1]](*map(int, sys.argv[2:]))
