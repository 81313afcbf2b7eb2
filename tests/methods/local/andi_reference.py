"""Answers from `andi-datasets`, for test_against_andi.py. It runs in that package's environment.

usage: python andi_reference.py REQUEST.json ANSWER.json
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import stochastic.random
from andi_datasets import utils_challenge
from andi_datasets.models_phenom import models_phenom


def simulate(model, options, repeats):
    """Paths, (particles, frames, 2), and the K of each point."""
    options = {name: np.array(v) if name == "comp_center" else v for name, v in options.items()}
    runs = [getattr(models_phenom(), model)(**options) for _ in range(repeats)]
    paths, labels = (
        np.concatenate(part, axis=1).swapaxes(0, 1) for part in zip(*runs, strict=True)
    )
    return paths.tolist(), labels[..., 1].tolist()


def table(tracks):
    rows = [(index, *track) for index, track in enumerate(tracks)]
    return pd.DataFrame(rows, columns=["traj_idx", "Ds", "alphas", "states", "changepoints"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.random.seed(0)  # noqa: NPY002  (the package draws from the global generator)
    stochastic.random.seed(0)
    request = json.loads(Path(sys.argv[1]).read_text())
    true, found = (table(tracks) for tracks in request["segments"])
    mixtures = (np.array(mixture).T for mixture in request["mixtures"])
    answer = {
        "movies": {name: simulate(name, *job) for name, job in request["movies"].items()},
        "smoothed": [utils_challenge.label_filter(np.array(x)).tolist() for x in request["labels"]],
        "scores": utils_challenge.error_SingleTraj_dataset(
            found, true, prints=False, disable_tqdm=True
        ),
        "distances": utils_challenge.error_Ensemble_dataset(*mixtures),
    }
    Path(sys.argv[2]).write_text(json.dumps(answer))
