"""`analyze msd` with default options on what trackers deliver.

    python tests/benchmarks/bench_screen.py [SEEDS] [CASE ...]
    python tests/benchmarks/bench_screen.py speed

For each case it prints the mean and the largest error over the seeds, and how often the 90%
interval holds the truth. Errors are relative, except those of alpha and of shares.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.constants import Boltzmann

import sptlab

DT = 0.02  # seconds
BEAD = {"radius": 0.4, "temperature": 300}


def film(
    seed,
    tracks=500,
    points=30,
    equal=False,
    dims=2,
    D=0.25,
    noise=0.025,
    shutter=0.75,
    stuck=0.0,
    box=None,
    drift=0.0,
    wander=0.0,
    flow=0.0,
    jumps=(0.0, 0.0),
    strays=(0.0, 0.0),
    radius=np.inf,
    lost=(0.0, 0.0),
    gaps=0.0,
    memory=0.0,
):
    """A tracker's table of Brownian particles, in µm, with the faults asked for.

    Tracks have `points` on average, or each if `equal`, and start at any time. `D` may list the
    values that they draw from. `box` is the half-width of reflecting walls. `drift` and `wander`
    move the stage, and `flow` only the free particles, all in µm/s. `jumps` and `strays` are a
    share and a size in µm. `lost` is a share of the points and their placeholder. `gaps` is a share
    of the points that goes missing after the linking, and `memory` one that the tracker bridges
    within its radius.
    """
    rng = np.random.default_rng(seed)
    lengths = np.full(tracks, points) if equal else 1 + rng.geometric(1 / (points - 1), tracks)
    owner = np.repeat(np.arange(tracks), lengths)
    first = np.repeat(np.cumsum(lengths) - lengths, lengths)
    start = rng.integers(0, 1 if equal else 5 * points, tracks)
    frame = np.arange(len(owner)) - first + start[owner]
    free = (np.arange(tracks) >= stuck * tracks)[owner, None]

    size = np.sqrt(2 * rng.choice(np.atleast_1d(D), tracks) * DT / 8)[owner, None] * free
    fine = (size[:, None] * rng.normal(size=(len(owner), 8, dims))).reshape(-1, dims).cumsum(axis=0)
    fine = fine.reshape(-1, 8, dims) + rng.uniform(0, 40, (tracks, dims))[owner, None]
    fine = np.abs(fine % (4 * box) - 2 * box) if box else fine - fine[first, :1]
    positions = fine[:, : max(round(8 * shutter), 1)].mean(axis=1)
    positions += rng.uniform(5, 45, (tracks, dims))[owner] + rng.normal(0, noise, positions.shape)

    def kicks(share, spread):
        return (rng.random((len(owner), 1)) < share) * rng.normal(0, spread, positions.shape)

    seconds = frame[:, None] * DT
    positions += (drift + flow * free) * seconds / np.sqrt(dims)
    positions += wander * 0.2 * np.sin(seconds / 0.2 + np.arange(dims))
    hopped = kicks(*jumps).cumsum(axis=0)
    positions += hopped - hopped[first] + kicks(*strays)
    if memory:
        seen = rng.random(len(owner)) >= memory
        positions, owner, frame = positions[seen], owner[seen], frame[seen]
    too_far = np.linalg.norm(np.diff(positions, axis=0, prepend=0), axis=1) > radius
    track = np.cumsum(too_far | (np.diff(owner, prepend=-1) > 0))
    positions[rng.random(len(owner)) < lost[0]] = lost[1]
    table = pd.DataFrame(
        {"track": track, "frame": frame} | dict(zip("xyz", positions.T, strict=False))
    )
    return table[rng.random(len(table)) >= gaps]


def analyze(table, method="msd", **options):
    return sptlab.analyze(method, table, dt=DT, unit="um", **options)


def viscosity(D):
    return Boltzmann * BEAD["temperature"] / (6 * np.pi * BEAD["radius"] * D * 1e-18)


FREE = {"D": 0.25, "alpha": 1}
FLUID = {"viscosity": viscosity(0.25)} | FREE
LINKED = {"D_without_jumps": 0.25, "viscosity": viscosity(0.25)} | FREE
CASES = {  # name: the arguments of `film`, and the truth
    "clean": ({}, FLUID),
    "stuck": ({"stuck": 0.3}, FLUID | {"immobile_share": 0.3}),
    "stuck_drift": ({"stuck": 0.2, "drift": 1.5, "wander": 1}, FLUID | {"immobile_share": 0.2}),
    "stuck_creep": ({"stuck": 0.2, "drift": 0.05}, FLUID | {"immobile_share": 0.2}),
    "stuck_flow_3d": ({"stuck": 0.15, "flow": 2, "dims": 3}, FLUID | {"drift_speed": 2}),
    "drift_1d_gaps": (
        {"drift": 1.2, "dims": 1, "tracks": 1000, "gaps": 0.1},
        FREE | {"drift_speed": 1.2},
    ),
    "radius_10%": ({"radius": 0.2, "tracks": 1000}, FREE),
    "radius_25%": ({"radius": 0.16, "tracks": 1000}, FREE),
    "radius_1d": ({"radius": 0.18, "dims": 1, "tracks": 1500}, FREE),
    "radius_3d_gaps": ({"radius": 0.25, "dims": 3, "gaps": 0.05}, FREE),
    "radius_memory": ({"radius": 0.25, "memory": 0.2, "stuck": 0.2, "tracks": 1000}, FREE),
    "radius_noisy": ({"radius": 0.3, "noise": 0.07, "tracks": 1000}, FREE),
    "radius_two_speeds": ({"radius": 0.28, "D": (0.1, 0.4), "tracks": 1500}, FREE),
    "radius_stuck_links": (
        {"radius": 0.25, "stuck": 0.25, "jumps": (0.02, 0.4), "tracks": 1000},
        FREE,
    ),
    "links": ({"jumps": (0.02, 0.7)}, LINKED | {"jump_share": 0.02}),
    "links_small": ({"jumps": (0.02, 0.3)}, LINKED),
    "links_stuck_3d": ({"jumps": (0.01, 0.8), "stuck": 0.3, "dims": 3}, LINKED),
    "links_1d_gaps": ({"jumps": (0.01, 1), "dims": 1, "tracks": 1000, "gaps": 0.1}, LINKED),
    "strays_lost": (
        {"strays": (0.005, 1.5), "lost": (0.002, -1)},
        {"D_without_jumps": 0.25} | FREE,
    ),
    "hops": (
        {"D": 0.02, "jumps": (0.1, 0.25), "tracks": 1000},
        {"D": 0.02 + 0.1 * 0.25**2 / 2 / DT},
    ),
    "fast_minority": ({"D": [0.05] * 9 + [2.05], "tracks": 3000, "points": 8}, {"D": 0.25}),
    "box": ({"box": 0.35, "points": 80, "tracks": 200, "equal": True}, {"L": 0.35, "D": 0.25}),
    "box_stuck_links": (
        {"box": 0.25, "stuck": 0.2, "jumps": (0.005, 1), "points": 40},
        {"L": 0.25, "D": 0.25},
    ),
}


def measure(case, seeds):
    faults, truth = CASES[case]
    found = pd.DataFrame(analyze(film(seed, **faults), **BEAD).summary for seed in range(seeds))
    for name, true in truth.items():
        got = found.reindex(columns=[name, f"{name}_q05", f"{name}_q95"]).to_numpy(float).T
        error = pd.Series(got[0] - true) / (1 if name.endswith("share") else true)
        covered = np.mean((got[1] <= true) & (true <= got[2]))
        print(
            f"{case:19}{name:16}mean {error.mean():+.3f}  rms {np.sqrt(np.mean(error**2)):.3f}  "
            f"worst {error.abs().max():.3f}  covers {covered:.2f}  "
            f"width {pd.Series(got[2] - got[1]).median() / true:.2f}  empty {error.isna().sum()}",
            flush=True,
        )


def speed():
    from sptlab.analysis.survey import Survey
    from sptlab.methods.msd.settings import Settings

    for count in (1000, 1000, 1_000_000):  # the first loads the kernels
        tracks = sptlab.read(film(0, count, 10, drift=1, jumps=(0.01, 1)), dt=DT, unit="um")
        start = time.process_time()
        Survey(tracks, Settings())
        print(f"{count} tracks of 10 points: {time.process_time() - start:.2f} CPU seconds")


if __name__ == "__main__":
    words = sys.argv[1:]
    seeds = int(words.pop(0)) if words and words[0].isdigit() else 20
    for word in words or CASES:
        speed() if word == "speed" else measure(word, seeds)
