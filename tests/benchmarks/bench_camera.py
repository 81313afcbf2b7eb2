"""Accuracy and coverage of whole tracks' H under what cameras and trackers do to tracks.

    python tests/benchmarks/bench_camera.py [SEEDS] [CASE ...]

Each case is analysed with no option set. The simulator shares no code with sptlab: it draws fBm
on a grid finer than the frames, and averages it over the exposure. Lengths are in true steps.
"""

import os
import sys
import time
from functools import cache

os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import sptlab

FINE = 8  # samples per frame


@cache
def fgn_spectrum(hurst, count):
    power = np.abs(np.arange(-1.0, count + 2)) ** (2 * hurst)
    return np.sqrt(np.fft.hfft(np.diff(power, 2) / 2)[: count + 1].clip(0))


def film(rng, tracks=300, points=40, hurst=0.5, shutter=0.75, noise=0.4, **faults):
    """Paths (tracks, points, 2) and their H. `hurst` is one value, or a range to spread over."""
    count = (points + 10) * FINE
    true = np.linspace(*np.broadcast_to(hurst, 2), tracks).round(2)
    spectrum = np.array([fgn_spectrum(h, count) for h in true])[:, None]
    steps = np.fft.irfft(spectrum * np.fft.rfft(rng.normal(size=(tracks, 2, 2 * count))))
    steps = steps[..., :count] / FINE ** true[:, None, None]
    if time_ := faults.get("persistence"):
        steps = lfilter([1 - np.exp(-1 / time_ / FINE)], [1, -np.exp(-1 / time_ / FINE)], steps) * 2
    paths = steps.cumsum(axis=2).reshape(tracks, 2, -1, FINE)
    paths = paths[..., : max(round(shutter * FINE), 1)].mean(axis=3)
    carry = faults.get("carry_over", 0)
    paths = lfilter([1 - carry], [1, -carry], paths)[..., 10:].swapaxes(1, 2)
    paths = paths * rng.lognormal(0, faults.get("sizes", 0), (tracks, 1, 1))
    stuck = rng.random(tracks) < faults.get("stuck", 0)
    paths[stuck], true[stuck] = 0, np.nan
    errors = noise * rng.lognormal(0, faults.get("errors", 0), (tracks, 1, 1))
    return paths + errors * rng.normal(size=paths.shape), true


def track(rng, paths, true, strays=0, links=0, radius=np.inf, drift=0, ragged=False, **_):
    """The table that a tracker makes of the paths, and each of its tracks' true H."""
    count, points, _ = paths.shape
    size = (count, points, 1)
    paths = paths + (rng.random(size) < strays) * rng.normal(0, 25, paths.shape)
    paths += ((rng.random(size) < links) * rng.normal(0, 9, paths.shape)).cumsum(axis=1)
    paths += drift * np.arange(points)[:, None] + rng.uniform(0, 500, (count, 1, 2))
    new = np.linalg.norm(np.diff(paths, axis=1, prepend=paths[:, :1]), axis=2) > radius
    new[:, 0] = True
    frame = np.tile(np.arange(points), count)
    table = pd.DataFrame({"track": new.cumsum(), "frame": frame, "true": true.repeat(points)})
    table[["x", "y"]] = paths.reshape(-1, 2)
    if ragged:
        table = table[frame < rng.geometric(3 / points, count).repeat(points)]
    return table.drop(columns="true"), table.groupby("track")["true"].first().to_numpy()


CASES = {
    "ideal": {"hurst": (0.02, 0.98), "shutter": 0, "noise": 0},
    "camera": {"hurst": (0.02, 0.98), "shutter": 1, "noise": 0.3},
    "brownian": {},
    "low_h": {"hurst": 0.12, "shutter": 0, "noise": 0.3},
    "high_h": {"hurst": 0.75, "shutter": 0, "noise": 0.1},
    "short": {"tracks": 800, "points": 17, "hurst": 0.3, "shutter": 0.5},
    "few": {"tracks": 10, "points": 120, "hurst": 0.4},
    "unequal": {"points": 80, "shutter": 1, "noise": 0.3, "errors": 0.5, "sizes": 0.3},
    "unequal_low": {"points": 60, "hurst": 0.35, "noise": 0.35, "errors": 0.35, "sizes": 0.2},
    "unequal_sharp": {"tracks": 200, "points": 60, "shutter": 0, "noise": 0.5, "errors": 0.5},
    "video": {"shutter": 1, "carry_over": 0.25, "noise": 0.3},
    "video_low": {"points": 80, "hurst": 0.3, "shutter": 1, "carry_over": 0.18, "noise": 0.2},
    "mild_high_h": {"hurst": 0.6, "shutter": 0.5, "noise": 0.2},
    "stuck": {"tracks": 700, "points": 60, "stuck": 0.3, "ragged": True},
    "stuck_low": {"hurst": 0.25, "stuck": 0.2, "errors": 0.25, "noise": 0.3},
    "strays": {"tracks": 40, "points": 100, "hurst": 0.65, "strays": 0.005},
    "links": {"hurst": 0.3, "links": 0.015},
    "radius": {"tracks": 600, "hurst": 0.35, "radius": 2.6},
    "radius_blur": {"tracks": 500, "shutter": 1, "noise": 0.2, "radius": 2.1},
    "combined": {
        "tracks": 500,
        "points": 60,
        "hurst": 0.4,
        "stuck": 0.15,
        "errors": 0.3,
        "strays": 0.002,
        "links": 0.005,
        "drift": 0.2,
    },
}


def score(case, seed):
    rng = np.random.default_rng([seed, 16])
    table, true = track(rng, *film(rng, **case), **case)
    # Windows do not bear on whole tracks, and long ones save their time.
    result = sptlab.hurst(sptlab.read(table, dt=0.02, unit="um"), window=100)
    summary, tracks = result.summary, result.tables["tracks"]
    own = tracks.assign(true=true).dropna(subset=["hurst", "true"])
    median = np.mean(case.get("hurst", 0.5))
    return {
        "bias": summary["hurst"] - median,
        "within": abs(summary["hurst"] - median) < 0.03,
        "covers": summary.get("hurst_q05", 1) <= median <= summary.get("hurst_q95", 0),
        "width": summary.get("hurst_q95", 0) - summary.get("hurst_q05", 0),
        "track_mae": (own["hurst"] - own["true"]).abs().mean(),
        "track_covers": own["true"].between(own["hurst_q05"], own["hurst_q95"]).mean(),
        "notes": any("departs" in note for note in summary["notes"]),
    }


if __name__ == "__main__":
    seeds = int(sys.argv.pop(1)) if sys.argv[1:] and sys.argv[1].isdigit() else 20
    for name in sys.argv[1:] or CASES:
        start = time.process_time()
        scores = pd.DataFrame([score(CASES[name], seed) for seed in range(1000, 1000 + seeds)])
        means = " ".join(f"{key} {value:.3f}" for key, value in scores.mean().items())
        seconds = (time.process_time() - start) / seeds
        print(f"{name:12} {means} sd {scores['bias'].std():.3f} cpu {seconds:.2f}", flush=True)
