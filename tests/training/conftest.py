import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def walks():
    """walks(lengths, size) is a table of random walks in µm and s; `size` is per step and axis."""

    def make(lengths, size=0.1, dims=2, dt=0.1, seed=0):
        rng, lengths = np.random.default_rng(seed), np.asarray(lengths)
        track = np.repeat(np.arange(len(lengths)), lengths)
        frame = np.concatenate([np.arange(length) for length in lengths])
        steps = rng.normal(size=(len(track), dims)) * np.reshape(size, (-1, 1))
        positions = pd.DataFrame(steps, columns=[f"{a} (µm)" for a in "xyz"[:dims]])
        table = positions.groupby(track).cumsum()
        return table.assign(track=track, frame=frame, **{"t (s)": frame * dt})

    return make


@pytest.fixture
def lab(monkeypatch):
    """lab({name: text}) writes files into the user's own folder of configs and code."""
    monkeypatch.setenv("SPTLAB_HOME", "lab")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    written = []

    def write(files):
        for name, text in files.items():
            (path := Path("lab", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
            written.append(path)
            if path.suffix == ".py":  # the manual's examples leave modules of such names behind
                sys.modules.pop(path.stem, None)

    yield write
    for path in written:
        if path.suffix == ".py":
            sys.modules.pop(path.stem, None)
