"""Simulators and kernels beside other libraries, or beside plain NumPy."""

import time

import fbm
import numpy as np
import pandas as pd
import torch
import trackpy
from bench_calibrate import draw, trap_of
from hmmlearn.hmm import GaussianHMM
from plain_fingerprint import plain_features
from speed_tools import best, row, table
from speed_training import one_core

import sptlab
from sptlab.methods.fingerprint.features import track_features
from sptlab.methods.fingerprint.states import StepStates, step_lengths
from sptlab.simulate.batch import generator
from sptlab.simulate.fbm import fbm_paths
from sptlab.stats.hmm import Chain
from sptlab.stats.msd import LAGS, Msd
from sptlab.tracks import Tracks


def walks(count, points):
    rng = np.random.default_rng(0)
    size = rng.choice([0.25, 0.5, 1, 2], (count, points // 10, 1)).repeat(10, axis=1)
    return (size * rng.normal(size=(count, points, 2))).cumsum(axis=1)


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def features(count, points):
    paths = walks(count, points)
    ours, seconds = timed(track_features, Tracks.from_stack(paths))
    plain, slow = timed(lambda: pd.DataFrame(map(plain_features, paths[: count // 20])))
    error = np.abs(ours[plain.columns][: len(plain)] - plain).max(axis=None)
    peer = f"plain NumPy, with values within {error:.0e}"
    compare(f"Fingerprint features, {count} × {points}", seconds, 20 * slow, peer)


def hmm(iterations=5):
    steps = step_lengths(Tracks.from_stack(walks(10_000, 40)))
    start = StepStates(np.array([0.3, 0.7, 1.4, 3]), np.full(4, 0.5), Chain.sticky(4, 10))
    ours, seconds = timed(start.improved, steps, iterations, 0)
    for implementation in ("log", "scaling"):
        peer = GaussianHMM(
            4, n_iter=iterations, tol=0, init_params="", implementation=implementation
        )
        peer.startprob_, peer.transmat_ = start.chain.start, start.chain.transition
        peer.means_, peer.covars_ = start.mean[:, None], start.sd[:, None] ** 2
        _, slow = timed(peer.fit, steps.positions, steps.lengths)
        same = np.mean(peer.predict(steps.positions, steps.lengths) == ours.path(steps))
        name = f"hmmlearn, {implementation}, with {same:.3%} of the path alike"
        compare(
            "An iteration of its HMM, 10000 × 39", seconds / iterations, slow / iterations, name
        )


def compare(work, ours, theirs, peer):
    row(work, 1e3 * ours, peer, theirs / ours)


@one_core()
def kernels(given):
    """CPU time on one core."""
    table("Kernels", "Work", "CPU ms", "Peer", "Times sooner")
    for steps, count in ((15, 20_000), (1700, 500)):
        hurst = torch.linspace(0.05, 0.8, count, dtype=torch.float64)[:, None]
        ours = best(lambda h=hurst, n=steps: fbm_paths(h, 0 * h, n, 1, generator(0)))
        sample = hurst[::10, 0].tolist()
        theirs = 10 * best(lambda s=sample, n=steps: [fbm.fbm(n, h) for h in s])
        compare(f"fBm, {count} × {steps}", ours, theirs, "fbm")
    double_well()
    tracks = Tracks.from_stack(walks(2000, 200))
    points = tracks.to_trackpy()
    ours = best(lambda: Msd.of(tracks, LAGS[:100]).by_axis)
    theirs = best(lambda: trackpy.imsd(points, 1, 1, max_lagtime=100), 2)
    compare("MSD, 2000 × 200, 100 lags", ours, theirs, "trackpy.imsd")
    sptlab.FingerprintFeatures(added=True).fit_transform(walks(5, 3000))  # loads the kernels
    features(10_000, 40)
    features(1000, 300)
    hmm()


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
    compare(f"Double well, {count} × {1000 * trap.substeps}", ours, theirs, "a NumPy loop")
