"""Whole commands, each in a process of its own, with the Python call inside timed too."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from sptlab import Tracks
from sptlab.analysis import METHODS
from sptlab.report.tables import write_csv

TRAP = "field=harmonic temperature=300 unit=um dt=0.01"
# `sptlab analyze` calls `sptlab.analyze`, which reads and saves. Only Linux shows the peak.
TIMED = """
import json, pathlib, sys, time, sptlab.cli
facts, status = {}, pathlib.Path("/proc/self/status")
if sys.argv[1] == "analyze":
    import sptlab.analyses as api
    def analyze(*sources, call=api.analyze, **options):
        start = time.perf_counter()
        result = call(*sources, **options)
        facts["python"] = time.perf_counter() - start
        return result
    api.analyze = analyze
code = sptlab.cli.main()
facts["peak"] = status.exists() and int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e6
print(json.dumps(facts))
sys.exit(code)
"""


def walks(count, points, dims=2):
    """Noisy tracks that switch between two values of D, every 100 frames on average."""
    rng = np.random.default_rng(0)
    flips = np.cumsum(rng.random((count, points)) < 0.01, axis=1) + rng.integers(2, size=(count, 1))
    steps = np.array([1, 2.2])[flips % 2, None] * rng.normal(size=(count, points, dims))
    return steps.cumsum(axis=1) + rng.normal(0, 0.5, steps.shape)


def beads(count, points):
    """In a harmonic trap, in µm."""
    return lfilter(
        [0.006], [1, -0.9], np.random.default_rng(0).normal(size=(count, points, 1)), axis=1
    )


def run(command, folder, label=None):
    start = time.perf_counter()
    line = [sys.executable, "-c", TIMED, *command.split()]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"sptlab {command} failed: {done.stderr}")
    facts = json.loads(done.stdout.splitlines()[-1])
    row = f"{label or command:48} {seconds:6.1f} s {facts['peak']:5.1f} GB"
    if "python" in facts:
        page = Path(folder, command.rpartition("out=")[2], "report.html").stat().st_size / 1e3
        row += f"   sptlab.analyze {facts['python']:5.1f} s   report {page:4.0f} kB"
    print(row, flush=True)


def analyses(methods, make, count, points):
    with tempfile.TemporaryDirectory() as folder:
        table = Tracks.from_stack(make(count, points)).to_frame().drop(columns="file")
        if count >= 10:  # two conditions, for the fingerprint to compare
            table["label"] = table["track"] % 2
        write_csv(table.round(5), Path(folder, "a.csv"))
        del table
        for method in methods:
            with tempfile.TemporaryDirectory(dir=folder) as out:
                options = f"{TRAP * (method == 'calibrate')} out={Path(out).name}"
                command = (
                    "inspect a.csv" if method == "inspect" else f"analyze {method} a.csv {options}"
                )
                run(command, folder, f"{method:12} {count:>9,} x {points:,}")


FREE = ["inspect", *(method for method in METHODS if method != "calibrate")]


def start():
    """Small inputs. Run it twice after installing: the first run compiles the kernels."""
    with tempfile.TemporaryDirectory() as folder:
        for command in (
            "--help",
            "train --help",
            "reproduce --help",
            "simulate data=fbm",
            "train experiment=hurst debug=default out=run",
            "evaluate run",
            "export calibrate_harmonic",
        ):
            run(command, folder)
    analyses(FREE, walks, 10, 300)
    analyses(["calibrate"], beads, 1, 5000)


def largest():
    """The papers' largest inputs."""
    analyses(["fingerprint"], walks, 74_000, 42)
    analyses(["changepoint"], partial(walks, dims=3), 3000, 2000)


def width(times=1):
    """A calibration skips such short tracks, so it gets fewer and longer ones."""
    with tempfile.TemporaryDirectory() as folder:
        run(f"simulate data=fbm tracks={100_000 * times}", folder)
    analyses(FREE, walks, 100_000 * times, 20)
    analyses(FREE, walks, 1, 1_000_000 * times)
    analyses(["changepoint"], walks, 1000 * times, 2000)
    analyses(["calibrate"], beads, 20 * times, 1000)
    analyses(["calibrate"], beads, 1, 1_000_000 * times)
