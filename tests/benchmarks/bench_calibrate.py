"""Speed of the double well, and accuracy of whole-recording calibrations on simulations.

python tests/benchmarks/bench_calibrate.py speed
python tests/benchmarks/bench_calibrate.py coverage [RECORDINGS_PER_CASE]
python tests/benchmarks/bench_calibrate.py width
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sptlab
from sptlab.simulate.trap import Trap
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


def best_time(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speed(count=1024):
    trap = trap_of("double_well")
    p, _ = draw(trap, count, 200, 0)
    rng, h = np.random.default_rng(0), trap.dt / trap.substeps

    def numpy_loop():
        pull = 4 * p["barrier"] * trap.thermal_energy / p["L"] ** 2 * h / p["friction"]
        spread, x = np.sqrt(2 * trap.thermal_energy * h / p["friction"]), np.zeros(count)
        for _ in range(1000 * trap.substeps):
            x = x - pull * x * ((x / p["L"]) ** 2 - 1) + spread * rng.standard_normal(count)

    ours, theirs = best_time(lambda: trap.record(p, 1000, rng)), best_time(numpy_loop)
    print(f"{1000 * trap.substeps} substeps, batch of {count}, paths per CPU second:")
    print(f"sptlab {count / ours:.0f}, NumPy {count / theirs:.0f}, ratio {theirs / ours:.1f}")


def coverage(count=80):
    """The paper's priors behind an unknown camera, at an unknown centre and friction."""
    rows = []
    for field in ("harmonic", "double_well", "rotational", "switching"):
        trap = trap_of(field, exposure=[0, 1], noise=[0, 0.4])
        for samples in (1000, 30_000):
            truth, paths = draw(trap, count, samples, samples)
            start = time.process_time()
            result = sptlab.analyze(
                "calibrate", table_of(paths + 40), field=field, dt=trap.dt, **KNOWN
            )
            table = result.tables["tracks"]
            told = (table["skipped"] == "").to_numpy()
            row = {"field": field, "samples": samples, "answered": told.mean()}
            row["called bad"] = table["verdict"][told].str.contains("badly").mean()
            row["s each"] = (time.process_time() - start) / count
            for name in trap.quantities:
                true, own = truth[name][told], table[told]
                held = (own[f"{name}_q05"] <= true) & (true <= own[f"{name}_q95"])
                error = np.median(np.abs(own[name] / true - 1))
                rows.append(
                    row | {"quantity": name, "coverage": held.mean(), "median error": error}
                )
    print(pd.DataFrame(rows).round(3).to_string(index=False))


def width():
    """Wall and CPU seconds of the whole command, and CPU seconds of `analyze` once it is warm."""
    trap = trap_of("harmonic", exposure=1.0, parameters={"k": {"range": 20.0, "unit": "fN/µm"}})
    options = {"field": "harmonic", "dt": trap.dt, **KNOWN}
    for count, samples in ((1, 5000), (1, 10**6), (1, 10**7), (100, 1000), (10**5, 10)):
        table = table_of(draw(trap, count, samples, 0)[1])
        tracks = sptlab.read(table, dt=trap.dt, unit="um")
        inside = best_time(
            lambda t=tracks: sptlab.analyze("calibrate", t, field="harmonic", temperature=300)
        )
        with tempfile.TemporaryDirectory() as folder:
            table.to_parquet(Path(folder, "in.parquet"))
            command = [sys.executable, "-m", "sptlab", "analyze", "calibrate", "in.parquet"]
            start, used = time.perf_counter(), sum(os.times()[2:4])
            words = [f"{name}={value}" for name, value in options.items()]
            subprocess.run([*command, *words], cwd=folder, check=True, capture_output=True)
            wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - used
        print(f"{count} x {samples}: Python {inside:.2f}; command {wall:.1f} wall, {cpu:.1f} CPU")


if __name__ == "__main__":
    {"speed": speed, "coverage": coverage, "width": width}[sys.argv[1]](*map(int, sys.argv[2:]))
