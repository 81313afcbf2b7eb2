"""The accuracy, the coverage of the intervals and the CPU time of `analyze populations`.

python tests/benchmarks/bench_populations.py accuracy [SEEDS [SETTING ...]]
python tests/benchmarks/bench_populations.py coverage [SEEDS]
python tests/benchmarks/bench_populations.py million
"""

import sys
import time
from dataclasses import replace

import numpy as np

import sptlab
from sptlab.methods.populations.nucleus import Nucleus

TWO = Nucleus((0.01, 2.5), (0.5, 0.5))
THREE = Nucleus((0.01, 0.7, 5.0), (0.3, 0.3, 0.4))
SETTINGS = {
    "two": TWO,
    "two_switching": replace(TWO, exchange=20),
    "three": THREE,
    "three_switching": replace(THREE, exchange=20),
    "slow_state": replace(THREE, D=(0.01, 0.3, 3.0)),
    "blur": replace(TWO, exchange=10, exposure=0.0075),
    "gaps": replace(TWO, exchange=10, missed=0.1, memory=2),
    "radius": replace(TWO, exchange=10, search_radius=0.45),
    "radius_gaps": replace(TWO, exchange=10, search_radius=0.45, missed=0.1, memory=2),
    "five_points": replace(TWO, exchange=10),  # tracks with fewer points are filtered out
    "mostly_free": Nucleus((0.01, 6.0), (0.08, 0.92), spread=0.9, error_spread=0.3),
    "mostly_bound": Nucleus((0.01, 2.5), (0.7, 0.3), spread=0.7, error_spread=0.3),
}


def accuracy(seeds=3, *names):
    """Errors are means over the seeds, for 5000 tracks. Only the depth is given."""
    for name in names or SETTINGS:
        nucleus, rows, covered = SETTINGS[name], [], []
        for seed in range(int(seeds)):
            tracks = nucleus.film(5000, np.random.default_rng(seed))
            tracks = tracks[tracks.lengths >= 5] if name == "five_points" else tracks
            start = time.process_time()
            result = sptlab.populations(tracks, depth=nucleus.depth)
            seconds, summary = time.process_time() - start, result.summary
            bound, fastest = nucleus.fractions[0], result.tables["states"]["D"].iloc[-1]
            rate = result.tables["transitions"].query("to == 0")["rate"].iloc[-1]
            error = summary["bound_fraction"] - bound
            rate /= nucleus.exchange * bound or np.nan
            rows.append((error, abs(error), fastest / nucleus.D[-1], rate, seconds))
            covered.append(summary["bound_fraction_q05"] < bound < summary["bound_fraction_q95"])
            print(summary["states"], end="")
        bias, size, ratio, rate, _ = np.mean(rows, axis=0)
        print(
            f" states, {name}: bound fraction {bias:+.3f} (absolute {size:.3f}), covered "
            f"{sum(covered)}/{len(covered)}; of the truth, D {ratio:.3f} and binding rate "
            f"{rate:.2f}; {np.median(rows, axis=0)[-1]:.2f} CPU s",
            flush=True,
        )


def coverage(seeds=40):
    """How often the 90% intervals hold the truth, for 2000 tracks of two switching states."""
    nucleus, held = SETTINGS["two_switching"], []
    for seed in range(int(seeds)):
        tracks = nucleus.film(2000, np.random.default_rng(100 + seed))
        tables = sptlab.populations(tracks, depth=nucleus.depth, screen=False).tables
        states, rates = tables["states"].iloc[[0, -1]], tables["transitions"].iloc[[0, -1]]
        truths = ("fraction", states, 0.5), ("D", states, nucleus.D), ("rate", rates, 10)
        held.append([(t[f"{k}_q05"] <= true) & (true <= t[f"{k}_q95"]) for k, t, true in truths])
    print("Covered: the fractions, the D and the rates", np.mean(held, axis=0).tolist(), flush=True)


def million():
    """Twenty copies of 50,000 tracks, each at other frames, make the input."""
    one = SETTINGS["three_switching"].film(50_000, np.random.default_rng(0))
    tracks = sptlab.Tracks.concat(replace(one, frames=one.frames + 777 * k) for k in range(20))
    start = time.process_time()
    result = sptlab.populations(tracks, depth=0.7)
    print(result.tables["states"], f"{tracks}: {time.process_time() - start:.0f} CPU s", sep="\n")


if __name__ == "__main__":
    {"accuracy": accuracy, "coverage": coverage, "million": million}[sys.argv[1]](*sys.argv[2:])
