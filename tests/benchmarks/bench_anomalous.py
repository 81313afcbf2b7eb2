"""The figures for `anomalous` in docs/validation.md.

usage: python bench_anomalous.py andi FOLDER [OUT]      the challenge's tasks 1 and 2
       python bench_anomalous.py cameras                single tracks under blur, gaps and noise
       python bench_anomalous.py files [SEED [FLOOR]]   whole files of one motion
       python bench_anomalous.py unknown                motions that the network never met
       python bench_anomalous.py simulators TRACKS.npz  against those of andi1_reference.py

FOLDER holds andi1_task{1,2}_{1,2,3}d.npz, with the arrays `positions` (all tracks, end to end),
`lengths`, `alpha` and `model`. If it has randi/task{1,2}_{1,2,3}d.npz, with RANDI's `alpha` or
`model` for the first tracks, they are compared track by track. The predictions are saved in OUT.
"""

import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

import sptlab
from sptlab.evaluation.base import per_track
from sptlab.methods.anomalous import analysis
from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous.evaluator import calibration_error, probabilities
from sptlab.methods.anomalous.hypotheses import Motion
from sptlab.methods.anomalous.simulate import Plan


def plan_of(motion, alpha, count, frames, dims, rng, recording=h.CHALLENGE, **fixed):
    """Tracks of one motion in one class of recording, with some fields of the plan `fixed`."""
    fitting = (motion == h.MOTION) & (np.isnan(h.ALPHA) | np.isclose(h.ALPHA, alpha))
    columns = fitting.argmax(), recording, frames, dims
    plan = Plan.draw(*(np.full(count, value) for value in columns), rng)
    return with_fields(plan, alpha=alpha, **fixed)


def with_fields(plan, **fixed):
    return replace(plan, **{k: np.full_like(getattr(plan, k), v) for k, v in fixed.items()})


def covered(table, alpha):
    return (table["alpha_q05"] <= alpha + 1e-6) & (alpha - 1e-6 <= table["alpha_q95"])


def show(rows):
    print(pd.DataFrame(rows).round(3).to_string(index=False), flush=True)


def read_paths(paths):
    tables = (pd.DataFrame(path, columns=list("xyz")[: path.shape[1]]) for path in paths)
    return sptlab.read(pd.concat(dict(enumerate(tables)), names=["track", "frame"]).reset_index())


def andi(folder, out=None):
    """`analyze anomalous` on each set as one file, and with each track alone."""
    folder, rows = Path(folder), []
    sptlab.anomalous(sptlab.read(np.random.default_rng(0).normal(size=(20, 20, 2))))  # imports
    for task, dims, pool in product((1, 2), (1, 2, 3), (True, False)):
        name, key = f"task{task}_{dims}d.npz", "alpha" if task == 1 else "model"
        data = np.load(folder / f"andi1_{name}")
        paths = np.split(data["positions"].astype(float), np.cumsum(data["lengths"])[:-1])
        tracks, start = read_paths(paths), time.process_time()
        table = sptlab.anomalous(tracks, pool=pool).tables["tracks"]
        row = {"task": task, "dims": dims, "pool": pool}
        row["ms_per_track"] = 1000 * (time.process_time() - start) / len(paths)
        if task == 1:
            ours = table["alpha"].fillna(1).to_numpy()
            row |= {"empty": table["alpha"].isna().sum()}
            row |= {"coverage": covered(table, data["alpha"]).mean()}
        else:  # a track that is called by any other name than the five counts as wrong
            ours = table["model"].map(h.MODELS.index).to_numpy()
            five = probabilities(table, h.ANDI_MODELS)
            row["f1_of_five"] = np.mean(five.argmax(axis=1) == data["model"])
            row["calibration"] = calibration_error(probabilities(table, h.MODELS), data["model"])

        def scores(predicted, task=task, truth=data[key]):
            error = np.abs(predicted - truth[: len(predicted)].astype(float))
            return error if task == 1 else 1.0 * (error == 0)

        row |= {"score": scores(ours).mean(), "+-": scores(ours).std() / np.sqrt(len(ours))}
        if (folder / "randi" / name).exists():
            theirs = scores(np.load(folder / "randi" / name)[key])
            # RANDI knows the Lévy walks that never turn by rounding errors, which the files lack.
            fair = np.array([np.abs(path).max() < 1e6 for path in paths[: len(theirs)]])
            gain = (scores(ours)[: len(theirs)] - theirs)[fair]
            row |= {"less_randi": gain.mean(), "+- ": gain.std() / np.sqrt(len(gain))}
        rows.append(row)
        if out and pool:
            np.savez(Path(out) / name, **{key: ours})
    show(rows)


def cameras():
    """Task 2's mix of 2D tracks of 200 frames, through cameras that the challenge lacks."""
    rng, count, rows = np.random.default_rng(1), 1000, []
    for shutter, noise, missing in [
        *((0, 0, 0), (0, 0.5, 0), (0, 2, 0)),
        *((5, 0, 0), (5, 0.5, 0), (0, 0.5, 0.3), (5, 0.5, 0.3)),
    ]:
        hypothesis = rng.choice(len(h.MOTION), count, p=h.TASK_PRIORS[2])
        plan = Plan.draw(hypothesis, *(np.full(count, n) for n in (1, 200, 2)), rng)
        camera = {"shutter": shutter, "noise": noise, "missing": missing}
        tracks = with_fields(plan, **camera, flicker=0, gain=1, tick=1).tracks(rng)
        table, alpha = sptlab.anomalous(tracks).tables["tracks"], per_track([tracks], "alpha")
        right = table["model"] == np.array(h.MODELS)[per_track([tracks], "model")]
        error = table["alpha"] - alpha
        scores = {"mae": error.abs().mean(), "bias": error.mean(), "f1": right.mean()}
        rows.append(camera | scores | {"coverage": covered(table, alpha).mean()})
    show(rows)


def random_files(rng, each):
    """Files of 200 tracks of one motion, with a length, dimension and camera drawn for each."""
    for motion, _ in product(list(Motion)[: Motion.DIRECTED], range(each)):
        alpha = rng.choice(h.ALPHA[motion == h.MOTION])
        frames, dims = int(rng.choice([20, 60, 200])), rng.integers(1, 4)
        camera = {"shutter": rng.choice([0, 2, 5]), "noise": rng.choice([0.1, 0.3, 0.6, 1])}
        camera |= {"missing": rng.choice([0, 0.15]), "tick": rng.choice([0.3, 1, 2])}
        plan = plan_of(motion, alpha, 200, frames, dims, rng, 1, flicker=0, gain=1, **camera)
        plan = with_fields(plan, age=0, lattice=False)
        yield {"truth": h.MODELS[motion], "true_alpha": alpha, "frames": frames}, plan.tracks(rng)


def files(seed=3, alpha_floor=analysis.ALPHA_FLOOR):
    """The headline numbers. The floor of α is the one that covers 90% of the files of seed 2."""
    rows, analysis.ALPHA_FLOOR = [], float(alpha_floor)
    for row, tracks in random_files(np.random.default_rng(int(seed)), 15):
        result = sptlab.anomalous(tracks)
        summary, table = result.summary, result.tables["tracks"]
        row |= {"named": summary["model"] == row["truth"]}
        row |= {"tracks_named": (table["model"][table["skipped"] == ""] == row["truth"]).mean()}
        row |= {"share_covered": summary[f"{row['truth']}_share_q95"] > 0.999}
        row |= {"empty": np.isnan(summary["alpha"])}
        if not row["empty"]:
            row |= {"error": abs(summary["alpha"] - row["true_alpha"])}
            row |= {"covered": float(covered(summary, row["true_alpha"]))}
            row |= {"width": summary["alpha_q95"] - summary["alpha_q05"]}
        rows.append(row)
    table = pd.DataFrame(rows).drop(columns="true_alpha")
    show(table.drop(columns="frames").groupby("truth", sort=False).mean().reset_index())
    show(table.drop(columns="truth").groupby("frames").mean().reset_index())
    show([table.drop(columns=["truth", "frames"]).mean()])
    print(f"floors: {analysis.ALPHA_FLOOR} in alpha and {analysis.SHARE_FLOOR} in a share")


def unknown():
    """Files of 100 2D tracks of 200 points, of motions that the simulators do not make."""
    rng, time = np.random.default_rng(3), np.arange(200)[:, None]
    white = rng.normal(size=(100, 200, 2))
    angle = rng.uniform(0.1, 0.5, (100, 1, 1)) * time + [0, np.pi / 2]
    chaos = rng.uniform(0.1, 0.9, (100, 200, 2))
    for point in range(1, 200):
        chaos[:, point] = 3.99 * chaos[:, point - 1] * (1 - chaos[:, point - 1])
    motions = {
        "spiral": time * np.cos(angle + rng.uniform(0, 7, (100, 1, 1))),
        "chirp": np.sin(angle * time / 200 + rng.uniform(0, 7, (100, 1, 2))),
        "sawtooth": (time * rng.uniform(0.02, 0.1, (100, 1, 2)) + rng.random((100, 1, 2))) % 1,
        "logistic map": chaos,
        "two fixed sites": np.cumsum(rng.random((100, 200, 1)) < 0.05, axis=1) % 2 * white[:, :1],
        "integrated walk": white.cumsum(axis=1).cumsum(axis=1),
        "pulsing D": (white * (1.05 + np.sin(time / 3 + white[:, :1, :1]))).cumsum(axis=1),
    }
    rows = []
    for name, paths in motions.items():
        noise = 0.1 * np.diff(paths, axis=1).std() * rng.normal(size=paths.shape)
        result = sptlab.anomalous(sptlab.read(paths + noise))
        other = (result.tables["tracks"]["model"] == "other").mean()
        rows.append({"motion": name, "called": result.summary["model"], "tracks_other": other})
    show(rows)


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
    return p


if __name__ == "__main__":
    {f.__name__: f for f in (andi, cameras, files, unknown, simulators)}[sys.argv[1]](*sys.argv[2:])
