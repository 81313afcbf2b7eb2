"""What the parts of speed.py share: inputs, timed processes and Markdown tables."""

import os
import resource
import subprocess
import time
import timeit
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Only Linux shows a process's peak memory apart from that of its parent.
PEAK = """
import atexit, pathlib
status = pathlib.Path("/proc/self/status")
peak = lambda: status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else "nan"
atexit.register(lambda: print(peak()))
"""


def walks(count, points, dims=2):
    """Noisy tracks that switch between two values of D, every 100 frames on average."""
    rng = np.random.default_rng(0)
    flips = np.cumsum(rng.random((count, points)) < 0.01, axis=1) + rng.integers(2, size=(count, 1))
    steps = np.array([1, 2.2])[flips % 2, None] * rng.normal(size=(count, points, dims))
    return steps.cumsum(axis=1) + rng.normal(0, 0.5, steps.shape)


def best(call, repeats=3, timer=time.process_time):
    """The seconds of the quickest of some calls."""
    return min(timeit.repeat(call, number=1, repeat=repeats, timer=timer))


@dataclass
class Process:
    """The account of a finished process."""

    wall: float
    cpu: float
    gigabytes: float
    output: str

    def seconds(self, given):
        return self.cpu if given.cpu else self.wall

    @property
    def answer(self):
        """The number that the script printed last."""
        return float(self.output.splitlines()[-2])


def run(python, script, *arguments, folder=Path(__file__).parent, **variables):
    """Run a script in a process of its own. A variable that is None is unset."""
    environment = {k: str(v) for k, v in (os.environ | variables).items() if v is not None}
    before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    command = [python, "-c", PEAK + script, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    wall = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{python} {arguments} failed: {done.stderr}")
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return Process(wall, cpu, float(done.stdout.split()[-1]) / 1e6, done.stdout)


def table(title, *columns):
    """Print the head of a table. Its rows follow as they are measured."""
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells):
    """Print a row. Numbers get two or three digits, and NaN is an empty cell."""

    def text(cell):
        if isinstance(cell, str):
            return cell
        return (
            ""
            if np.isnan(cell)
            else f"{cell:.0f}"
            if cell >= 100
            else f"{cell:#.{2 + (cell >= 10)}g}"
        )

    print(f"| {' | '.join(map(text, cells))} |", flush=True)
