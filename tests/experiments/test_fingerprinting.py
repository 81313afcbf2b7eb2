import numpy as np
import pytest

import sptlab

pytestmark = pytest.mark.integration


def test_every_figure(whole_paper, no_figures):
    out, results = whole_paper("fingerprinting")
    assert (results.loc["F1, speed", "paper"] == 0.957).all()
    assert (results.loc["F1, speed", "ours"] > 0.85).all()
    assert {"F1 of the CNN, short tracks", "F1, lipases (simulated stand-in)"} < set(results.index)
    assert "tracks.parquet" in (out / "report.html").read_text("utf-8")  # listed as skipped


def test_a_users_conditions(tiny):
    rng = np.random.default_rng(0)
    for name, size in {"slow.csv": 1, "fast.csv": 3}.items():
        tracks = sptlab.Tracks.from_stack(size * rng.normal(size=(20, 30, 2)).cumsum(axis=1))
        tracks.to_frame().drop(columns="file").to_csv(name, index=False)
    _, results = tiny("fingerprinting/fig4", "slow.csv", "fast.csv")
    assert (results.loc["F1, conditions (your files)", "ours"] > 0.9).all()
    assert results["paper"].isna().all()
