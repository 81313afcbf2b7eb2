"""The figures of docs/anomalous.md.

usage: python bench_anomalous.py simulators REFERENCE.npz   (see andi1_reference.py)
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.stats import ks_2samp

from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous.simulate import Plan


def plan_of(motion, alpha, count, frames, dims, rng, **fixed):
    """Tracks of one motion, recorded as in the challenge but for the `fixed` fields of the plan."""
    fitting = (motion == h.MOTION) & (np.isnan(h.ALPHA) | np.isclose(h.ALPHA, alpha))
    columns = fitting.argmax(), h.CHALLENGE, frames, dims
    plan = Plan.draw(*(np.full(count, value) for value in columns), rng)
    return replace(plan, **{k: np.full_like(getattr(plan, k), v) for k, v in fixed.items()})


def statistics(paths):
    """Numbers for each of (tracks, 1000, dims), after the challenge's scaling of each axis."""
    steps = np.diff(paths, axis=1)
    deviation = steps.std(axis=1, keepdims=True)
    straight = deviation <= 2e-3 * np.abs(steps).mean(axis=1, keepdims=True)
    steps = np.where(straight, 0, steps / np.where(straight, 1, deviation))
    x, last, path = steps[..., 0], steps[..., -1], steps[..., 0].cumsum(axis=1)
    numbers = [x[:, 0] ** 2, x[:, 1] ** 2, x[:, 0] * x[:, 1], path[:, 9] ** 2, path[:, -1] ** 2]
    numbers += [(path[:, lag:] - path[:, :-lag]).var(axis=1) for lag in (2, 10, 100)]
    numbers += [values.mean(axis=1) for values in (x**4, (x * last) ** 2, x[:, :100] ** 2)]
    numbers += [(np.abs(values) < 0.02).mean(axis=1) for values in (x, np.diff(x))]
    return np.log(np.abs(numbers) + 1e-3).round(2)


def simulators(reference):
    """Kolmogorov-Smirnov tests of our tracks against those of andi-datasets."""
    rng, p_values = np.random.default_rng(0), []
    for name, theirs in np.load(reference).items():
        model, alpha, dims = name.split("_")
        motion = h.ANDI_MODELS.index(model)
        plan = plan_of(motion, float(alpha), 1000, 1000, int(dims), rng, noise=0, gain=1)
        ours = plan.record(1024, rng)[0][:, :1000, : int(dims)].astype(float)
        pairs = zip(statistics(ours), statistics(theirs), strict=True)
        p_values.append([ks_2samp(a, b, method="asymp").pvalue for a, b in pairs])
        print(f"{name}: smallest p {min(p_values[-1]):.4f}")
    p = np.ravel(p_values)
    print(f"{len(p)} tests: {np.mean(p < 0.05):.1%} below 0.05, the smallest {p.min():.2g}")


if __name__ == "__main__":
    {"simulators": simulators}[sys.argv[1]](*sys.argv[2:])
