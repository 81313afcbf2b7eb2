"""MSD and fBm against their peers, then whole analyses: bench_analyses.py [MILLIONS OF POINTS]."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import fbm
import numpy as np
import torch
import trackpy

from sptlab import Tracks
from sptlab.classical.msd import LAGS, Msd
from sptlab.report.tables import write_csv
from sptlab.simulate.batch import generator
from sptlab.simulate.fbm import fbm_paths


def best(call, repeats=5):
    return min(timeit.repeat(call, number=1, repeat=repeats))


def walks(tracks, points):
    rng = np.random.default_rng(0)
    shape = tracks, points, 2
    return Tracks.from_stack(rng.normal(size=shape).cumsum(axis=1) + rng.normal(0, 0.3, shape))


def peers():
    tracks = walks(2000, 200)
    table = tracks.to_frame().drop(columns="file").rename(columns={"track": "particle"})
    ours = best(lambda: Msd.of(tracks, LAGS[:100]).by_axis)
    theirs = best(lambda: trackpy.imsd(table, 1, 1, max_lagtime=100), 2)
    print(f"MSD of 2000 x 200 at 100 lags: {ours:.4f} s, {theirs / ours:.0f} x trackpy.imsd")
    for steps, count in ((15, 20_000), (1700, 500)):
        hurst = torch.linspace(0.05, 0.8, count, dtype=torch.float64)[:, None]
        ours = best(lambda h=hurst, n=steps: fbm_paths(h, 0 * h, n, 1, generator(0))) / count
        sample = hurst[::10, 0].tolist()
        theirs = best(lambda s=sample, n=steps: [fbm.fbm(n, h) for h in s], 2) / len(sample)
        print(f"fBm of {steps} steps: {1 / ours:.0f} paths per s, {theirs / ours:.0f} x fbm")


def commands(points, folder):
    for tracks, length in ((50, 100), (points // 20, 20), (points // 100, 100), (1, points)):
        path = folder / f"{tracks}x{length}.csv"
        write_csv(walks(tracks, length).to_frame().drop(columns="file").round(4), path)
        for method in ("msd", "hurst"):
            command = [sys.executable, "-m", "sptlab", "analyze", method, path]
            start = time.perf_counter()
            with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
                peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1e6  # Linux counts in kB
            seconds = time.perf_counter() - start
            print(f"analyze {method:5} {tracks:>7} x {length:<8} {seconds:6.1f} s {peak:5.2f} GB")


if __name__ == "__main__":
    peers()
    with tempfile.TemporaryDirectory() as scratch:
        commands(int(float(sys.argv[1] if sys.argv[1:] else 1) * 1e6), Path(scratch))
