"""Analyses and readers beside the libraries that people use for the same work."""

import sys
import tempfile
import time
from pathlib import Path

import bench_tweezers
import numpy as np
import pandas as pd
import pyarrow as pa
import trackpy
from bench_populations import TWO
from pyarrow import csv
from speed_tools import best, row, run, table, walks
from speed_training import one_core

import sptlab

FRAMES = 100  # of each track in a table
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], 1)
SASPT = """
import sys, time, pandas as pd, saspt
from bench_populations_peers import with_saspt
points, start = pd.read_csv(sys.argv[1]), time.process_time()
with_saspt(points)
print(time.process_time() - start)
"""
KINISI = """
import sys, time, ase, numpy as np, scipp as sc
from kinisi.analyze import DiffusionAnalyzer
paths, ps = np.load(sys.argv[1]), sc.scalar(1.0, unit="ps")
frames = [ase.Atoms(["Li"] * len(x), x, cell=[1e3] * 3, pbc=True) for x in paths.swapaxes(0, 1)]
start = time.process_time()
fit = DiffusionAnalyzer.from_ase(frames, "Li", ps, sc.scalar(1), progress=False)
fit.diffusion(ps, progress=False)
print(time.process_time() - start)
"""
# Each reads the positions of one type of atom, and is timed without its imports.
DUMP = """
import sys, time, {module}
clock = getattr(time, sys.argv[2])
start = clock()
{read}
print(clock() - start)
"""
OUR_DUMP = DUMP.format(module="sptlab.io", read="sptlab.read(sys.argv[1], types=1)")
THEIR_DUMP = DUMP.format(
    module="MDAnalysis",
    read="""run = MDAnalysis.Universe(sys.argv[1], format="LAMMPSDUMP", unwrap_images=True)
atoms = run.select_atoms("type 1")
paths = [atoms.positions for _ in run.trajectory]""",
)


def compare(work, call, peer, theirs):
    ours = best(call, 2)  # the first call loads the kernels
    row(work, ours, peer, theirs, theirs / ours)


@one_core()
def peers(given):
    """From Python, without imports, files or figures."""
    table("Beside other libraries", "Work", "CPU s", "Peer", "Its CPU s", "Times sooner")
    tracks = sptlab.Tracks.from_stack(walks(int(5000 * given.scale), 120))
    points, size = tracks.to_trackpy(), f"{len(tracks)} × 120"
    imsd = "`trackpy.imsd`", best(lambda: trackpy.imsd(points, 1, 1), 1)
    known = {"screen": False, "exposure": 0, "localization_error": 0.5}
    compare(f"`msd`, {size}", lambda: sptlab.msd(tracks), *imsd)
    compare(
        "The same, told the camera and with no screen", lambda: sptlab.msd(tracks, **known), *imsd
    )
    compare(
        "`time_averaged_msd`, the curves alone", lambda: sptlab.time_averaged_msd(tracks), *imsd
    )
    with tempfile.TemporaryDirectory() as folder:
        for other in (populations, calibration, diffusion):
            other(given, Path(folder))


def _seconds_of(given, script, path):
    return run(given.peers, script, path, **ONE_THREAD).answer if given.peers else np.nan


def populations(given, folder):
    tracks = TWO.film(int(5000 * given.scale), np.random.default_rng(0))
    tracks.to_frame()[["track", "frame", "x", "y"]].to_csv(folder / "a.csv", index=False)
    work, theirs = (
        f"`populations`, {len(tracks)} tracks",
        _seconds_of(given, SASPT, folder / "a.csv"),
    )
    compare(work, lambda: sptlab.populations(tracks, depth=TWO.depth), "saspt", theirs)


def calibration(given, folder):
    case, volts = (
        bench_tweezers.CASES["diode"],
        bench_tweezers.signal("diode", np.random.default_rng(0)),
    )
    tracks = sptlab.read(
        pd.DataFrame({"frame": range(len(volts)), "x": volts}), dt=1 / case["rate"]
    )
    bead = {"field": "harmonic", "radius": case["radius"], "temperature": bench_tweezers.KELVIN}
    theirs = np.nan
    if given.peers:
        one, four = (bench_tweezers.pylake(given.peers, [volts] * n, case) for n in (1, 4))
        theirs = (4 * four["pylake's CPU s"] - one["pylake's CPU s"]) / 3  # less its first call
    work = f"`calibrate`, {len(volts):,} samples of a photodiode"
    compare(work, lambda: sptlab.calibrate(tracks, **bead), "pylake", theirs)


def diffusion(given, folder):
    paths = np.random.default_rng(0).normal(size=(200, 500, 3)).cumsum(axis=1)
    np.save(folder / "a.npy", paths)
    tracks, ideal = sptlab.Tracks.from_stack(paths), {"exposure": 0, "localization_error": 0}
    work, theirs = "`msd`, 200 atoms × 500", _seconds_of(given, KINISI, folder / "a.npy")
    compare(work, lambda: sptlab.msd(tracks, screen=False, **ideal), "kinisi", theirs)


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


def read(given):
    """Ours includes checking the points and sorting them into tracks."""
    clock, unit = ("process_time", "CPU s") if given.cpu else ("perf_counter", "s")
    table("Reading", "File", unit, "Peer", f"Its {unit}", "Times as long")
    rng, points = np.random.default_rng(0), int(1e6 * given.scale)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tracks.csv")
        for name, cells in tables(points, rng):
            csv.write_csv(pa.Table.from_pandas(cells, preserve_index=False), path)
            ours, theirs = (
                best(lambda f=f: f(path), 5, getattr(time, clock))
                for f in (sptlab.read, pd.read_csv)
            )
            row(f"{points:,} points, {name}", ours, "`pandas.read_csv`", theirs, ours / theirs)
        path = Path(folder, "water.lammpstrj")
        write_dump(path, 9000, 10 * points // 9000, rng)
        name = f"A LAMMPS dump of {path.stat().st_size / 1e6:.0f} MB"
        ours = run(sys.executable, OUR_DUMP, path, clock).answer
        others = {
            "MDAnalysis": (sys.executable, THEIR_DUMP),
            "Baseline": (given.baseline, OUR_DUMP),
        }
        for peer, (python, script) in others.items():
            if python:
                theirs = run(python, script, path, clock).answer
                row(name, ours, peer, theirs, ours / theirs)
