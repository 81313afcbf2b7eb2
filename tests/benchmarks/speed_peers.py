"""Simulators, kernels and readers beside other libraries, or beside plain NumPy."""

import tempfile
import time
import timeit
from pathlib import Path

import fbm
import numpy as np
import pandas as pd
import pyarrow as pa
import torch
import trackpy
from bench_calibrate import draw, trap_of
from pyarrow import csv
from speed_commands import walks
from speed_training import one_core

import sptlab
from sptlab.simulate.batch import generator
from sptlab.simulate.fbm import fbm_paths
from sptlab.stats.msd import LAGS, Msd

FRAMES = 100  # of each track in a table


def best(call, repeats=3, timer=time.process_time):
    return min(timeit.repeat(call, number=1, repeat=repeats, timer=timer))


def compare(work, ours, theirs, peer, target):
    print(f"{work:32} {1e3 * ours:8.3g} ms {theirs / ours:6.0f} x {peer:14} target {target}")


@one_core()
def kernels():
    """CPU time on one core."""
    for steps, count, target in ((15, 20_000, 30), (1700, 500, 25)):
        hurst = torch.linspace(0.05, 0.8, count, dtype=torch.float64)[:, None]
        ours = best(lambda h=hurst, n=steps: fbm_paths(h, 0 * h, n, 1, generator(0)))
        sample = hurst[::10, 0].tolist()
        theirs = 10 * best(lambda s=sample, n=steps: [fbm.fbm(n, h) for h in s])
        compare(f"fBm, {count} x {steps}", ours, theirs, "fbm", target)
    double_well()
    tracks = sptlab.Tracks.from_stack(walks(2000, 200))
    table = tracks.to_frame().drop(columns="file").rename(columns={"track": "particle"})
    ours = best(lambda: Msd.of(tracks, LAGS[:100]).by_axis)
    theirs = best(lambda: trackpy.imsd(table, 1, 1, max_lagtime=100), 2)
    compare("MSD, 2000 x 200, 100 lags", ours, theirs, "trackpy.imsd", 50)


def double_well(count=1024):
    trap = trap_of("double_well")
    p, _ = draw(trap, count, 200, 0)
    rng, h = np.random.default_rng(0), trap.dt / trap.substeps

    def numpy_loop():
        pull = 4 * p["barrier"] * trap.thermal_energy / p["L"] ** 2 * h / p["friction"]
        spread, x = np.sqrt(2 * trap.thermal_energy * h / p["friction"]), np.zeros(count)
        for _ in range(1000 * trap.substeps):
            x = x - pull * x * ((x / p["L"]) ** 2 - 1) + spread * rng.standard_normal(count)

    ours, theirs = best(lambda: trap.record(p, 1000, rng)), best(numpy_loop)
    compare(f"Double well, {count} x {1000 * trap.substeps}", ours, theirs, "a NumPy loop", 14)


def tables(points, rng):
    track, frame = np.indices((points // FRAMES, FRAMES)).reshape(2, -1)
    x, y = rng.uniform(0, 512, (2, len(track))).round(4)
    table = pd.DataFrame({"track": track, "frame": frame, "x": x, "y": y})
    yield "by track", table
    yield "shuffled", table.sample(frac=1, random_state=0)
    timed = table.assign(t=(frame * 0.04).round(2))
    yield "times, no frames", timed.drop(columns="frame")
    extra = {f"c{i}": rng.uniform(0, 100, len(x)).round(4) for i in range(6)}
    yield "by frame, 11 columns", timed.assign(**extra).sort_values("frame", kind="stable")


def write_dump(path, atoms, snapshots, rng):
    ids = np.arange(atoms)
    lines = [
        f"{i + 1} {i // 3 + 1} {1 + (i % 3 > 0)} {x:.4f} {y:.4f} {z:.4f} 0 0 0\n"
        for i, (x, y, z) in zip(ids, rng.uniform(0, 30, (atoms, 3)), strict=True)
    ]
    box = "ITEM: BOX BOUNDS pp pp pp\n" + "0 30\n" * 3
    body = f"ITEM: NUMBER OF ATOMS\n{atoms}\n{box}ITEM: ATOMS id mol type x y z ix iy iz\n"
    body += "".join(rng.permutation(lines))
    with path.open("w") as file:
        for step in range(snapshots):
            file.write(f"ITEM: TIMESTEP\n{step * 100}\n{body}")


def read(sizes=(10**6, 10**7)):
    """Wall time, as both parsers use every core. The target is 1.5 times pandas' at most."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tracks.csv")
        for points in sizes:
            for name, table in tables(points, rng):
                csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path)
                ours, theirs = (
                    best(lambda f=f: f(path), 7 if points <= 10**6 else 2, time.perf_counter)
                    for f in (sptlab.read, pd.read_csv)
                )
                print(f"{points:>10,} {name:22} {ours:5.2f} s, {ours / theirs:.2f} x read_csv's")
        path = Path(folder, "water.lammpstrj")
        write_dump(path, 9000, sizes[-1] // 9000, rng)
        for options in ({"types": 1}, {"molecules": True, "masses": {1: 16, 2: 1}}):
            seconds = best(lambda o=options: sptlab.read(path, **o), 1, time.perf_counter)
            print(f"dump of {path.stat().st_size / 1e6:.0f} MB, {options}: {seconds:.1f} s")
