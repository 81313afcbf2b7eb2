"""Accuracy of whole-recording calibrations on simulations.

python tests/benchmarks/bench_calibrate.py [RECORDINGS_PER_CASE]
"""

import sys

import numpy as np
import pandas as pd

import sptlab
from sptlab.methods.calibrate.simulate import Trap
from sptlab.training.config import compose

KNOWN = {"temperature": 300, "unit": "um"}


def trap_of(field, **changes):
    return Trap.parse(compose([f"data={field}"])["data"]["trap"] | changes)


def draw(trap, count, samples, seed):
    rng = np.random.default_rng(seed)
    truth = trap.values(rng.random((count, len(trap.priors))))
    return truth, trap.record(truth, samples, rng)


def table_of(paths):
    count, samples, dims = paths.shape
    table = pd.DataFrame(paths.reshape(-1, dims), columns=["x", "y"][:dims])
    return table.assign(track=np.repeat(range(count), samples), frame=[*range(samples)] * count)


def coverage(count=80):
    """The paper's priors behind an unknown camera, at an unknown centre and friction."""
    rows = []
    for field in ("harmonic", "double_well", "rotational", "switching"):
        trap = trap_of(field, exposure=[0, 1], noise=[0, 0.4])
        for samples in (1000, 30_000):
            truth, paths = draw(trap, count, samples, samples)
            result = sptlab.analyze(
                "calibrate", table_of(paths + 40), field=field, dt=trap.dt, **KNOWN
            )
            table = result.tables["tracks"]
            told = (table["skipped"] == "").to_numpy()
            row = {"field": field, "samples": samples, "answered": told.mean()}
            row["called bad"] = table["verdict"][told].str.contains("badly").mean()
            for name in trap.quantities:
                true, own = truth[name][told], table[told]
                held = (own[f"{name}_q05"] <= true) & (true <= own[f"{name}_q95"])
                error = np.median(np.abs(own[name] / true - 1))
                rows.append(
                    row | {"quantity": name, "coverage": held.mean(), "median error": error}
                )
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    coverage(*map(int, sys.argv[1:]))
