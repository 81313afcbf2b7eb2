"""The shipped change-point weights: accuracy beside the Bayes limit, and coverage of D.

python tests/benchmarks/bench_changepoint.py [accuracy] [limit] [coverage] [cages] [orders]
"""

import sys

import numpy as np
from scipy.linalg import cholesky, solve_triangular, toeplitz
from scipy.signal import lfilter
from scipy.special import logsumexp

import sptlab
from sptlab.training.config import build, compose

SEED = 2027


def simulate(count, *overrides, seed=0):
    """Positions (tracks, points, dims), and whether each point is anomalous."""
    data = build(compose(["experiment=changepoint", *overrides])["data"], "data")
    return draw(data, count, seed)


def draw(data, count, seed):
    parts = data.parts(count, SEED, seed)
    shape = count, parts[0].lengths[0]
    positions = np.concatenate([part.positions for part in parts]).reshape(*shape, -1)
    return positions, np.concatenate([part.channels["anomalous"] for part in parts]).reshape(shape)


def analyze(positions, **options):
    return sptlab.analyze("changepoint", sptlab.Tracks.from_stack(positions), **options)


def accuracy_of(positions, truth):
    called = analyze(positions).tables["points"]["anomalous"].to_numpy() > 0.5
    return np.mean(called == truth.ravel())


def accuracy():
    cases = {
        "protocol": [],
        "Brownian": ["data.change.at_once=1", "data.standardised=0"],
        "never normal": ["data.change.never=1", "data.standardised=0"],
        "confined": ["data.processes=[box,well]", "data.standardised=0"],
    }
    for name, overrides in cases.items():
        for dims in (1, 3):
            row = {}
            for steps in (200, 500, 1000, 2000, 20000):
                count = min(1000, 500_000 // steps)
                data = simulate(count, f"data.steps={steps}", f"data.dims={dims}", *overrides)
                row[steps] = f"{accuracy_of(*data):.3f}"
            print(f"{name}, {dims}D:", row, flush=True)


def bayes_accuracy(positions, truth):
    """Of the exact posterior, which is told the step size and the protocol's prior."""
    steps = np.diff(positions, axis=1)
    count, length, dims = steps.shape
    time = np.arange(length + 1.0)
    white = np.pad(np.square(steps).sum(2).cumsum(1), ((0, 0), (1, 0)))
    evidence = np.full((count, length + 1), -np.inf)  # for each change, over Brownian motion

    def add(squares, log_variances):
        nonlocal evidence
        evidence = np.logaddexp(evidence, (white - squares - dims * log_variances) / 2)

    def summed(values):
        return np.insert(values.cumsum(-1), 0, 0, axis=-1)

    cells = (np.arange(28) + 0.5) / 28 * 0.55
    for alpha in np.concatenate([0.2 + cells, 1.25 + cells]):
        root = cholesky(toeplitz(np.append(1, np.diff(time**alpha, 2) / 2)), lower=True)
        fresh = solve_triangular(root, steps.transpose(1, 0, 2).reshape(length, -1), lower=True)
        squares = np.square(fresh).reshape(length, count, dims).sum(2).T
        add(summed(squares), summed(2 * np.log(np.diag(root))))
        shape, level = np.diff(time**alpha), time.clip(1) ** (1 - alpha)
        squares = summed(np.square(steps).sum(2) / shape) / level
        add(squares, summed(np.log(shape)) + time * np.log(level))
    evidence[:, time > 0.82 * length] = -np.inf
    turned = np.exp(evidence - logsumexp(evidence, axis=1, keepdims=True)).cumsum(1)
    return np.mean((turned < 0.5) == truth)


def limit():
    for steps, dims in [(200, 1), (200, 2), (200, 3), (500, 1), (1000, 1), (1700, 1)]:
        overrides = f"data.steps={steps}", f"data.dims={dims}", "data.standardised=0"
        data = simulate(2000 if steps < 1000 else 1000, *overrides)
        print(
            f"{steps} steps, {dims}D: {accuracy_of(*data):.4f}, limit {bayes_accuracy(*data):.4f}"
        )


def coverage(repeats=40):
    for name in ("escape_gaussian", "escape_uniform"):
        for count, dims in [(200, 1), (50, 3)]:
            data = build(compose([f"data={name}", f"data.dims={dims}"])["data"], "data")
            seeds = range(repeats)
            summaries = [analyze(draw(data, count, seed)[0]).summary for seed in seeds]
            for key in ("D", "D_ensemble"):
                value, low, high = (
                    np.array([s[key + end] for s in summaries]) / 0.5
                    for end in ("", "_q05", "_q95")
                )
                print(
                    f"{name}, {count} tracks, {dims}D: {key} / truth {np.nanmean(value):.4f} ± "
                    f"{np.nanstd(value):.4f}, coverage {np.mean((low < 1) & (high > 1)):.2f}",
                    flush=True,
                )


def cages():
    """Brownian motion of D = 0.5 in 3D, plus cages of a relaxation time and a variance."""
    cases = {
        "no cage": (128, 128, [], 400),
        "fast": (50, 600, [(3, 4)], 30),
        "slow and strong": (50, 600, [(40, 20)], 30),
        "slow and faint": (50, 600, [(40, 3)], 30),
        "fast, and slow and faint": (50, 600, [(2, 3), (30, 2)], 30),
    }
    for name, (count, steps, terms, repeats) in cases.items():
        rng, found = np.random.default_rng(SEED), []
        for _ in range(repeats):
            paths = rng.normal(size=(count, steps + 1, 3)).cumsum(axis=1)
            for time, variance in terms:
                keep = np.exp(-1 / time)
                kicks = rng.normal(0, np.sqrt(variance * (1 - keep**2)), (count, steps + 301, 3))
                paths += lfilter([1], [1, -keep], kicks, axis=1)[:, 300:]
            summary = analyze(paths).summary
            found.append([summary[key] / 0.5 for key in ("D", "D_q05", "D_q95")])
        value, low, high = np.transpose(found)
        print(
            f"{name}: D / truth {np.nanmean(value):.3f} ± {np.nanstd(value):.4f}, interval "
            f"{np.nanmedian(low):.2f} to {np.nanmedian(high):.2f}, coverage "
            f"{np.mean((low < 1) & (high > 1)):.2f}, no D {np.isnan(value).mean():.2f}",
            flush=True,
        )


def orders(repeats=20):
    """Sets of 15 tracks of 800 steps in 2D: step size and noise before and after step 350."""
    cases = {
        "free, then bound": ([1, 0], [0, 0.4]),
        "free, then bound, with noise": ([1, 0], [0.5, 0.5]),
        "bound, then free, with noise": ([0, 1], [0.5, 0.5]),
        "D rises sixfold": ([1, 6**0.5], [0, 0]),
        "D falls sixfold, with noise": ([6**0.5, 1], [0.5, 0.5]),
    }
    part = (np.arange(801) >= 350).astype(int)
    for name, (size, noise) in cases.items():
        rng, right = np.random.default_rng(SEED), []
        size, noise = np.array(size)[part, None], np.array(noise)[part, None]
        for _ in range(repeats):
            paths = (size * rng.normal(size=(15, 801, 2))).cumsum(axis=1)
            paths += noise * rng.normal(size=paths.shape)
            right.append(accuracy_of(paths, np.tile(size[:, 0] == 0, 15)))
        print(f"{name}: accuracy {np.mean(right):.3f}, at worst {min(right):.3f}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["accuracy", "limit", "coverage", "cages", "orders"]:
        globals()[part]()
