"""How often the reader takes positions for wrapped ones, rightly and wrongly.

This sets the constants of `sptlab.io.periodic.refuse_wrapped`. Run it as a script.
"""

import numpy as np

from sptlab.errors import SptlabError
from sptlab.io.periodic import refuse_wrapped

SHAPES = ((1, 20), (1, 200), (1, 1000), (5, 100), (50, 30), (200, 100))  # tracks, points
REPEATS = 200
rng = np.random.default_rng(7)


def is_refused(paths):
    try:
        refuse_wrapped(paths.ravel(), np.arange(len(paths)) * paths.shape[1], "x")
    except SptlabError:
        return True
    return False


def walks(shape, step=0.1, field=20):
    return rng.uniform(0, field, (shape[0], 1)) + rng.normal(0, step, shape).cumsum(1)


def hops(shape):
    jumps = (rng.random(shape) < rng.choice([0.01, 0.03, 0.1])) * rng.normal(size=shape)
    return jumps.cumsum(1) + rng.normal(0, rng.choice([0.01, 0.05, 0.1]), shape)


def two_levels(shape):
    levels = (rng.random(shape) < 0.02).cumsum(1) % 2
    return levels + rng.normal(0, rng.choice([0.003, 0.02, 0.1]), shape)


def strays(shape):
    paths = walks(shape, step=1, field=0)
    paths[0, rng.integers(shape[1], size=2)] += rng.normal(0, 30, 2)
    return paths


def wrong_link(shape):
    paths, middle = walks(shape), shape[1] // 2
    paths[0, middle:] += rng.uniform(0, 20) - paths[0, middle]
    return paths


def lost_as(mark):
    return lambda shape: np.where(rng.random(shape) < 0.003, mark, walks(shape))


NOT_WRAPPED = {
    "Brownian": walks,
    "noise": lambda shape: rng.normal(size=shape),
    "Levy flight": lambda shape: rng.standard_cauchy(shape).cumsum(1),
    "hops": hops,
    "two levels": two_levels,
    "stray points": strays,
    "a wrong link": wrong_link,
    "lost as 0": lost_as(0),
    "lost as -1": lost_as(-1),
}


def main():
    print(f"Refused, for (tracks, points) of {SHAPES}")
    for name, simulate in NOT_WRAPPED.items():
        counts = [sum(is_refused(simulate(shape)) for _ in range(REPEATS)) for shape in SHAPES]
        print(f"not wrapped, {name}: {counts} of {REPEATS}")
    for step in (0.002, 0.01, 0.05, 0.1, 0.15):
        counts = []
        for shape in SHAPES:
            runs = (walks(shape, step, field=1) % 1 for _ in range(REPEATS))
            found = [is_refused(run) for run in runs if np.abs(np.diff(run)).max() > 0.5]
            counts.append(f"{sum(found)}/{len(found)}")
        print(f"wrapped, steps of {step} boxes: {', '.join(counts)}")


if __name__ == "__main__":
    main()
