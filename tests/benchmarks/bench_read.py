"""Time and memory of reading: python tests/benchmarks/bench_read.py [MILLIONS OF POINTS]."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

FRAMES = 100
MEASURE = """
import sys, time, pandas, sptlab.io
path, times = sys.argv[1], []
for _ in range({repeats}):
    start = time.perf_counter()
    {call}
    times.append(time.perf_counter() - start)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(min(times), int(peak.split()[1]) * 1024 / 1e9)
"""


def measure(call, path, repeats):
    """The best seconds and the peak GB of a call, in a process of its own (Linux only)."""
    command = [sys.executable, "-c", MEASURE.format(call=call, repeats=repeats), str(path)]
    return map(float, subprocess.check_output(command).split())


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


def main(millions=1.0):
    points, rng = int(millions * 1e6), np.random.default_rng(0)
    repeats = 7 if millions <= 2 else 3
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tracks.csv"
        for name, table in tables(points, rng):
            csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path)
            reference, floor = measure("pandas.read_csv(path)", path, repeats)
            seconds, peak = measure("sptlab.io.read(path)", path, repeats)
            memory = f"{peak:.2f} GB (read_csv {floor:.2f} GB)"
            print(f"{name:22} {seconds:5.2f} s  {seconds / reference:.2f} x read_csv  {memory}")
        path = Path(folder) / "water.lammpstrj"
        write_dump(path, 9000, points // 9000, rng)
        for options in ("types=1", "molecules=True, masses={1: 16, 2: 1}"):
            seconds, peak = measure(f"sptlab.io.read(path, {options})", path, 1)
            size = path.stat().st_size / 1e6
            print(f"dump of {size:.0f} MB, {options}: {seconds:.2f} s  {peak:.2f} GB")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
