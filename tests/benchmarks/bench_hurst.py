"""Accuracy of `analyze hurst` with no option set: python tests/benchmarks/bench_hurst.py."""

import numpy as np

import sptlab
from sptlab.simulate.camera import Blur, recorded_steps
from sptlab.training.config import build, compose

# name: tracks, steps, H, exposure, localisation error in steps
CASES = {
    "no camera": (2000, 100, "[0,1]", 0, 0),
    "full blur, noise 0.3": (2000, 100, "[0,1]", 1, 0.3),
    "noise 0.7": (2000, 100, "[0,1]", 0, 0.7),
    "Brownian, full blur": (500, 100, 0.5, 1, 0),
    "Brownian, noise 0.7": (500, 100, 0.5, 0, 0.7),
    "H = 0.3, short": (500, 15, 0.3, 0, 0),
    "dim and bright": (500, 100, 0.5, 0, 0),
    "dim and bright, blur": (500, 100, 0.5, 1, 0),
    "the same, told": (500, 100, 0.5, 1, 0),
}
UNEQUAL = {"dim and bright": 0.5, "dim and bright, blur": 0.3, "the same, told": 0.3}


def scores(table, truth):
    known = table["hurst"].notna()
    covered = (table["hurst_q05"] <= truth) & (truth <= table["hurst_q95"])
    return f"MAE {(table['hurst'] - truth).abs().mean():.3f}, covers {covered[known].mean():.3f}"


for name, (count, *values) in CASES.items():
    keys = ("steps", "hurst", "exposure", "localization_error")
    overrides = [f"data.{key}={value}" for key, value in zip(keys, values, strict=True)]
    parts = build(compose([*overrides, "data.step_size=1"])["data"], "data").parts(count, 7)
    paths = np.concatenate([part.positions for part in parts]).reshape(count, -1, 2)
    truth = np.concatenate([part.channels["hurst"] for part in parts]).reshape(count, -1)
    if name in UNEQUAL:
        rng = np.random.default_rng(7)
        sizes, errors = rng.lognormal(0, [0.3, 0.5], (count, 1, 1, 2)).transpose(3, 0, 1, 2)
        paths = sizes * paths + UNEQUAL[name] * errors * rng.normal(size=paths.shape)
    result = sptlab.analyze("hurst", paths, dt=1, exposure=1 if "told" in name else None)
    whole = scores(result.tables["tracks"], truth[:, 0])
    windows = scores(result.tables["points"], truth.ravel())
    print(f"{name:22} median {result.summary['hurst']:.3f}; tracks {whole}; windows {windows}")

# What interpolating between windows costs, where H changes along the track
for stay in (20, 50, 600):
    rng = np.random.default_rng(7)
    truth = rng.uniform(0.05, 0.95, 30_000 // stay).round(2)
    steps = recorded_steps(truth, Blur(0), 0.0, stay, 2, rng)
    steps /= np.sqrt(np.mean(steps**2, axis=(1, 2), keepdims=True))
    tracks = sptlab.read(steps.reshape(1, -1, 2).cumsum(axis=1))
    for stride in (1, 5):
        result = sptlab.hurst(tracks, stride=stride, exposure=0, localization_error=0, screen=False)
        windows = scores(result.tables["points"], truth.repeat(stay))
        print(f"a new H every {stay:3} steps, stride={stride}: windows {windows}")
