"""Whole commands, each in a process of its own, with reading, all tables and the report."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from speed_tools import row, run, table, walks

from sptlab import Tracks
from sptlab.analysis import METHODS
from sptlab.report.tables import write_csv

COMMAND = "import sys, sptlab.cli; sys.exit(sptlab.cli.main())"
TRAP = "calibrate field=harmonic temperature=300 unit=um dt=0.01"
FREE = [*(method for method in METHODS if method != "calibrate"), "segment recipe=hmm"]
TRACKPY = """
import matplotlib.pyplot as plt, pandas as pd, trackpy as tp
points = pd.read_csv("a.csv").rename(columns={"track": "particle"})
each, mean = tp.imsd(points, 1, 1), tp.emsd(points, 1, 1)
tp.utils.fit_powerlaw(each.iloc[:10], plot=False).to_csv("tracks.csv")
print(tp.utils.fit_powerlaw(mean.iloc[:10], plot=False))
plt.loglog(each, "k", alpha=0.2), plt.loglog(mean), plt.savefig("msd.png")
"""
STEPS_A_SECOND = """
import sptlab, time
from speed_training import UNWATCHED, Fitting
times = []
def after_step(module):
    times.append(time.perf_counter())
    return len(times) > 10 and times[-1] - times[5] > 3
Fitting("hurst", "trainer.accelerator=cpu", *UNWATCHED).fit(after_step)
print((len(times) - 6) / (times[-1] - times[5]))
"""


def beads(count, points):
    """In a harmonic trap, in µm."""
    kicks = np.random.default_rng(0).normal(size=(count, points, 1))
    return lfilter([0.006], [1, -0.9], kicks, axis=1)


@contextmanager
def folder_with(paths, works=()):
    """A folder with the tracks as `a.csv`. A fingerprint gets two conditions, in `labelled.csv`."""
    with tempfile.TemporaryDirectory() as folder:
        points = Tracks.from_stack(paths).to_frame().drop(columns="file").round(5)
        write_csv(points, Path(folder, "a.csv"))
        if "fingerprint" in works:
            label = {"label": points["track"] % 2} if len(paths) >= 10 else {}
            write_csv(points.assign(**label), Path(folder, "labelled.csv"))
        del points, paths
        yield folder


def analyse(python, work, folder, cold=False):
    """Time `sptlab analyze`. A run that had to compile is repeated, unless it is to be `cold`."""
    method, *options = work.split()
    file = "labelled.csv" if method == "fingerprint" else "a.csv"
    with tempfile.TemporaryDirectory() as scratch:
        variables = {"NUMBA_CACHE_DIR": scratch} if cold else {}
        arguments = "analyze", method, file, *options, f"out={scratch}/out"
        done = run(python, COMMAND, *arguments, folder=folder, NUMBA_DEBUG_CACHE=1, **variables)
    compiled = "[cache] data saved" in done.output
    return analyse(python, work, folder) if compiled and not cold else done


@cache
def _help_of(python):
    return run(python, COMMAND, "analyze", "--help").output


def chosen(given, works):
    return [work for work in works if not given.only or work.split()[0] in given.only]


def head(title, given):
    unit = "CPU s" if given.cpu else "s"
    table(title, "Work", "Tracks × points", unit, "GB", f"Baseline, {unit}", "GB", "Times sooner")


def rows(given, works, count, points, make=walks):
    """A row for each piece of work, beside the baseline if that has the method."""
    if not (works := chosen(given, works)):
        return
    with folder_with(make(count, points), works) as folder:
        for work in works:
            ours, theirs = analyse(sys.executable, work, folder), (np.nan, np.nan)
            if given.baseline and f"\n  {work.split()[0]} " in _help_of(given.baseline):
                old = analyse(given.baseline, work, folder)
                theirs = old.seconds(given), old.gigabytes
            name, seconds = "calibrate" if work == TRAP else work, ours.seconds(given)
            size = f"{count:,} × {points:,}"
            row(f"`{name}`", size, seconds, ours.gigabytes, *theirs, theirs[0] / seconds)


def small(given):
    head("A small file", given)
    rows(given, [work for work in FREE if work != "segment"], 10, 300)
    rows(given, [TRAP], 1, 5000, beads)
    with folder_with(walks(10, 300)) as folder:
        done = run(sys.executable, TRACKPY, folder=folder, MPLBACKEND="agg")
    work = "A trackpy script that reads, fits and plots"
    row(work, "10 × 300", done.seconds(given), done.gigabytes, "", "", "")


def first(given):
    """The time of compiling is that of a command with no kernels, less that with them."""
    table("The first use", "Work", "Compiling, CPU s", "Baseline", "Times sooner")
    works = given.only or ("msd", "fingerprint")
    with folder_with(walks(10, 300), works) as folder:
        for work in works:
            ours, theirs = (
                analyse(python, work, folder, cold=True).cpu - analyse(python, work, folder).cpu
                if python
                else np.nan
                for python in (sys.executable, given.baseline)
            )
            row(f"`{work}`", ours, theirs, theirs / ours)


def large(given):
    head("Large files", given)
    rows(given, ["hurst", "fingerprint", "segment recipe=hmm"], int(1e5 * given.scale), 20)
    rows(given, ["hurst"], 1, int(1e6 * given.scale))


def methods(given):
    head("Every method", given)
    rows(given, FREE, int(1e5 * given.scale), 20)
    rows(given, FREE, 1, int(1e6 * given.scale))
    rows(given, [TRAP], 1, int(1e6 * given.scale), beads)


def million(given):
    head("A million tracks", given)
    rows(given, FREE, int(1e6 * given.scale), 20)


@contextmanager
def busy(processes):
    """Keep so many cores busy."""
    with ExitStack() as stack:
        for _ in range(processes):
            other = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(other.kill)
        yield


def crowded(given):
    """Steps a second of `experiment=hurst`, by the clock."""
    table("Training beside other work", "Threads", "Steps a second, alone", "With every core busy")
    unset = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OMP_WAIT_POLICY"])
    for name, variables in {
        "sptlab's default": {},
        "One": {"OMP_NUM_THREADS": 1, "MKL_NUM_THREADS": 1},
        "Spinning, torch's default": {"GOMP_SPINCOUNT": 300_000},
    }.items():
        speeds = []
        for others in (0, os.cpu_count()):
            with busy(others):
                speeds.append(run(sys.executable, STEPS_A_SECOND, **unset | variables).answer)
        row(name, *speeds)
