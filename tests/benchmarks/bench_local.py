"""The figures for `local` in docs/validation.md.

andi FOLDER   the scores of the second AnDi challenge. FOLDER holds andi2_tracks.parquet, with the
              columns experiment, fov, track, frame, x, y, alpha, K, state and segment, and perhaps
              andi2_ensemble.csv, with the true mixture of each experiment
simulated     scores and the coverage of all intervals, on movies from the network's prior
cameras       the mean α of plain fBm from the core's simulator, by exponent, blur and noise
tune          the scores of validation movies for several settings of `find_changes`
"""

import argparse
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import torch

import sptlab
from sptlab.analysis.weights import Weights
from sptlab.methods.local import segments
from sptlab.methods.local.evaluator import LABELS, experiment_scores
from sptlab.methods.local.network import LocalNetwork
from sptlab.methods.local.reading import read
from sptlab.methods.local.scores import ensemble_distances, pair_changes
from sptlab.methods.local.simulate import Kind
from sptlab.simulate.batch import generator
from sptlab.simulate.fbm import fbm_paths
from sptlab.simulate.stream import TEST, VALIDATION
from sptlab.training.config import build, compose

# The tracks of each experiment in the official test set, which are its weight in the ranking.
OFFICIAL_TRACKS = [1299, 8767, 1394, 1170, 6437, 1232, 1263, 1556, 1812]
MIXTURE = ["alpha_mean", "alpha_variance", "K_mean", "K_variance", "weight"]


def labels_of(result):
    points = result.tables["points"]
    points = points.assign(state=points["state"].cat.codes)
    return {name: points[name].to_numpy(float) for name in points if name.startswith(LABELS)}


def mixture_of(states):
    """The states as Gaussians, with the mean and variance of their log-normal K."""
    square = states["log_K_sd"] ** 2
    mean = states["K"] * np.exp(square / 2)
    moments = states["alpha"], states["alpha_sd"] ** 2, mean, mean**2 * np.expm1(square)
    return np.column_stack([*moments, states["fraction"]])


def andi(folder, predictions, **options):
    table = pd.read_parquet(folder / "andi2_tracks.parquet")
    ensemble = folder / "andi2_ensemble.csv"
    scores, found, seconds = {}, [], 0.0
    for experiment, rows in table.sort_values(["fov", "track", "frame"]).groupby("experiment"):
        tracks = sptlab.read(
            rows[["fov", "track", "frame", "x", "y"]].rename(columns={"fov": "file"})
        )
        assert np.allclose(tracks.positions, rows[["x", "y"]])  # so they are in the same order
        start = time.process_time()
        result = sptlab.local(tracks, **options)
        seconds += time.process_time() - start
        labels = labels_of(result)
        truth = replace(tracks, channels={name: rows[name].to_numpy() for name in LABELS})
        scores[experiment] = experiment_scores(labels, truth) | {"states": result.summary["states"]}
        if ensemble.exists():
            true = pd.read_csv(ensemble).query(f"experiment == {experiment}")[MIXTURE].to_numpy()
            scores[experiment] |= ensemble_distances(mixture_of(result.tables["states"]), true)
        found.append(
            rows[["experiment", "fov", "track", "frame"]].assign(**{n: labels[n] for n in LABELS})
        )
    scores = pd.DataFrame(scores).T
    means = {"mean": scores.mean()}
    if len(scores) == len(OFFICIAL_TRACKS):
        means["weighted"] = scores.mul(OFFICIAL_TRACKS, axis=0).sum() / sum(OFFICIAL_TRACKS)
    print(pd.concat([scores, pd.DataFrame(means).T]).round(4).to_string())
    print(f"{len(table)} points in {seconds:.1f} CPU s")
    if predictions:
        pd.concat(found).to_parquet(predictions)


def movies(count, key, ideal):
    """So many experiments of each kind: like the challenge's, or in 1D to 3D with any camera."""
    data = build(compose(["experiment=shipped/local"])["data"], "data")
    like = {"ideal_share": 1, "dims": (2, 2), "frames": (200, 500)} if ideal else {"ideal_share": 0}
    for index, kind in enumerate(get_args(Kind)):
        one = data.model_copy(update={"kinds": {kind: 1}} | like)
        for number in range(count):
            yield kind, one.movie(12_000, np.random.default_rng([key, ideal, index, number]))


def change_coverage(result, truth):
    """How often a change point that is a hit has the true one in its interval."""
    true = (
        truth.to_frame(channels=True)
        .query("segment > 0")
        .groupby(["track", "segment"])["frame"]
        .min()
    )
    held = []
    for track, found in result.tables["segments"].query("segment > 0").groupby("track"):
        frames = true[track].to_numpy() if track in true.index else np.array([], int)
        row, column = pair_changes(frames, found["first_frame"].to_numpy())
        low, high = found[["first_frame_q05", "first_frame_q95"]].to_numpy()[column].T
        held += [*((low <= frames[row]) & (frames[row] <= high))]
    return np.mean(held) if held else np.nan


def state_scores(result, truth):
    """Whether the count of states is right, and how often a state's intervals hold its truth."""
    true = pd.DataFrame(truth.channels).assign(K=lambda t: np.log(t["K"].clip(1e-300)))
    shares = true["population"].value_counts(normalize=True)
    scores = {"right_count": result.summary["states"] == (shares >= 0.01).sum()}
    means = true.groupby("population")[["alpha", "K"]].mean().assign(fraction=shares)
    found = result.tables["points"]["population"].to_numpy(float)
    match = pd.crosstab(found, true["population"]).idxmax(axis=1)
    states = result.tables["states"].query("fraction >= 0.01 and K > 0")
    own = (
        means.assign(K=np.exp(means["K"])).loc[match[states["population"]]].set_index(states.index)
    )
    for name in own:
        held = own[name].between(states[f"{name}_q05"] - 1e-9, states[f"{name}_q95"] + 1e-9)
        scores[f"state_{name}"] = held.mean()
    return scores


def simulated(count, **options):
    for ideal in (True, False):
        rows = []
        for kind, truth in movies(count, TEST, ideal):
            result = sptlab.local(replace(truth, channels={}), screen=False, **options)
            used = (result.tables["tracks"]["skipped"] == "").to_numpy()
            points = np.repeat(used, truth.lengths)
            labels = {name: values[points] for name, values in labels_of(result).items()}
            scores = experiment_scores(labels, truth[used]) | state_scores(result, truth)
            rows.append({"kind": kind, "coverage_change": change_coverage(result, truth)} | scores)
        table = pd.DataFrame(rows).set_index("kind").astype(float)
        print("Like the challenge" if ideal else "Any camera, 1D to 3D")
        means = pd.concat([table.groupby("kind").mean(), table.mean().to_frame("all").T])
        print(means.round(3).to_string())


def cameras(**options):
    """40 tracks of 150 steps in 2D for each cell of the table. The analysis is told no camera."""
    for exposure, noise in ((0, 0.1), (0, 0.4), (1, 0.1), (1, 0.4)):
        cells = []
        for alpha in (0.3, 0.5, 0.7, 1.0, 1.4):
            hurst, share = (torch.full((40, 1), float(v)).double() for v in (alpha / 2, exposure))
            paths = fbm_paths(hurst, share, 150, 2, generator(TEST, round(10 * alpha))).numpy()
            paths = paths + np.random.default_rng(0).normal(0, noise, paths.shape)
            found = sptlab.local(sptlab.read(paths), screen=False, **options).summary
            cells.append(
                "{alpha:.2f} ({alpha_q05:.2f} to {alpha_q95:.2f})".format(**found)
                + ", confined" * (found["share_confined"] > 0.5)
            )
        print(exposure, noise, *cells, sep=" | ")


def tune(count, weights):
    network = Weights.load(LocalNetwork, "local", weights).network
    readings = [(read(network, truth), truth) for _, truth in movies(count, VALIDATION, True)]
    for threshold, segments.BLUR_COST in product((0.2, 0.3, 0.4, 0.5), (0.005, 0.01, 0.02, 0.04)):
        scores = pd.DataFrame(
            experiment_scores(segments.per_point(r, segments.segment(r, t, threshold), t), t)
            for r, t in readings
        )
        print(threshold, segments.BLUR_COST, scores.mean().round(4).to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["andi", "simulated", "cameras", "tune"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=20, help="experiments of each kind")
    parser.add_argument("--weights", type=Path, help="a run, in place of the shipped weights")
    parser.add_argument("--predictions", type=Path, help="a Parquet file for the labels of `andi`")
    parser.add_argument("--option", action="append", default=[], help="NAME=VALUE of the analysis")
    given = parser.parse_args()
    options = dict(option.split("=") for option in given.option) | {"weights": given.weights}
    if given.what == "andi":
        andi(given.folder, given.predictions, **options)
    elif given.what == "simulated":
        simulated(given.count, **options)
    elif given.what == "cameras":
        cameras(**options)
    else:
        tune(given.count, given.weights)
