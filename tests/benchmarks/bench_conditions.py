"""False alarms and power of the comparison of conditions, with six movies in each of two.

python tests/benchmarks/bench_conditions.py [msd] [fingerprint]
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd

import sptlab

DT, MOVIES, TRACKS = 0.02, 6, 40


def experiment(rng, diffusion, error, spread, error_spread=0):
    """One table. `diffusion` (µm²/s) and `error` (µm) have a value for each condition.

    `spread` is that of ln D between movies, and `error_spread` that of ln(error) between tracks.
    """
    tables = []
    for movie in range(2 * MOVIES):
        size = np.sqrt(2 * diffusion[movie // MOVIES] * rng.lognormal(0, spread) * DT / 5)
        fine = rng.normal(0, size, (TRACKS, 5 * 40, 2)).cumsum(axis=1)
        paths = fine.reshape(TRACKS, 40, 5, 2).mean(axis=2) + rng.uniform(0, 20, (TRACKS, 1, 2))
        dimness = rng.lognormal(0, error_spread, (TRACKS, 1, 1)) if error_spread else 1
        paths += dimness * rng.normal(0, error[movie // MOVIES], paths.shape)
        track, frame = np.nonzero(np.arange(40) < rng.integers(10, 41, (TRACKS, 1)))
        x, y = paths[track, frame].T
        columns = {"track": track + TRACKS * movie, "frame": frame, "x": x, "y": y}
        tables.append(pd.DataFrame(columns).assign(label="ab"[movie // MOVIES], movie=movie))
    return sptlab.read(pd.concat(tables), dt=DT, unit="um")


def msd():
    for name, second, repeats in [("no effect", 0.2, 100), ("D doubled", 0.4, 20)]:
        rng, rows = np.random.default_rng(0), []
        for _ in range(repeats):
            tracks = experiment(rng, (0.2, second), (0.03, 0.03), 0.2)
            result = sptlab.analyze("msd", tracks, exposure=DT, localization_error=0.03)
            rows.append(result.tables["comparisons"].set_index("quantity").loc["D"])
        rows, truth = pd.DataFrame(rows), (second - 0.2) * np.exp(0.02)
        covered = (rows["difference_q05"] < truth) & (truth < rows["difference_q95"])
        found = np.sum(rows["p_value"] < 0.05)
        print(
            f"{name}: p < 0.05 in {found} of {repeats}, coverage {covered.mean():.2f}", flush=True
        )


def fingerprint(repeats=20):
    cases = {
        "cells differ by 30%": ((0.2, 0.2), (0.03, 0.03), 0.3),
        "errors of 25 and 35 nm": ((0.05, 0.05), (0.025, 0.035), 0),
        "the same, spread by 40% between tracks": ((0.05, 0.05), (0.025, 0.035), 0, 0.4),
        "D doubled, cells differ by 20%": ((0.2, 0.4), (0.03, 0.03), 0.2),
    }
    for name, case in cases.items():
        rng = np.random.default_rng(0)
        found = [sptlab.fingerprint(experiment(rng, *case)).summary for _ in range(repeats)]
        raw = sum(summary["p_equal_length"] <= 0.05 for summary in found)
        verdicts = dict(Counter(summary["verdict"] for summary in found))
        print(f"{name}: {verdicts}; as recorded, p ≤ 0.05 in {raw}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["msd", "fingerprint"]:
        globals()[part]()
