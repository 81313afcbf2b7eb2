from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import sptlab
from sptlab import SptlabError
from sptlab.evaluation.base import Need
from sptlab.simulate.batch import Target
from sptlab.training.config import build, compose
from sptlab.training.task import assemble


@pytest.fixture
def movies(fbm):
    Path("my movies (µ), T=300").mkdir()
    for i in range(5):
        paths, hurst = fbm(12, 50, [0, 1], seed=i)
        table = sptlab.Tracks.from_stack(paths).to_frame().drop(columns="file")
        table = table.assign(H=np.repeat(hurst, 51), label="ab"[i % 2]).query("frame != 20")
        table.to_csv(f"my movies (µ), T=300/{i}.csv", index=False)
    return "data=recorded", "data.path=my movies (µ), T=300", "data.targets.hurst=H"


def recorded(*overrides):
    return build(compose(overrides)["data"], "data")


@pytest.mark.parametrize("unit", ["track", "file"])
def test_sets_share_no_track_or_file(movies, unit):
    data = recorded(*movies, f"data.split_by={unit}")
    group = data.tracks.owner if unit == "track" else data.tracks.source[data.tracks.owner]
    sets = [set(group[each.starts]) for each in data.sets.values()]
    assert all(sets) and sum(map(len, sets)) == len(set(group)) == len(set.union(*sets))
    other_seed = recorded(*movies, f"data.split_by={unit}", "seed=3")
    assert np.array_equal(other_seed.sets["test"].starts, data.sets["test"].starts)


def test_windows_cross_no_gap_and_test_windows_do_not_overlap(movies):
    rows = pd.concat(pd.read_csv(path) for path in sorted(Path().glob("my*/*.csv")))
    rows["track"] += 12 * (np.arange(len(rows)) // 600)
    rows.assign(x=rows["frame"], y=rows["track"] - rows["frame"]).to_csv("clock.csv", index=False)
    data = recorded("data=recorded", "data.path=clock.csv", "data.steps=15")
    steps = data.batch(0, 0, 0, torch.device("cpu"))["positions"].diff(dim=1)
    assert steps.shape == (256, 15, 2) and (steps == torch.tensor([1, -1])).all()
    windows = data.test[0].positions.reshape(-1, 16, 2)
    assert (np.diff(windows, axis=1) == [1, -1]).all()
    assert len(np.unique(windows[:, 1:].reshape(-1, 2), axis=0)) == 15 * len(windows)


def test_an_empty_label_is_no_class(walks):
    table = walks([30] * 8)
    table.assign(state=np.array(["slow", "", "fast"])[table["frame"] // 10]).to_csv("a.csv")
    data = recorded("data=recorded", "data.path=a.csv")
    data = data.for_needs([Need("state", "label", "point", optional=True)], ())
    assert data.truth["label"] == Target("point", ("fast", "slow")) and data.states == 2
    assert np.isnan(data.test[0].channels["label"]).mean() == pytest.approx(1 / 3)


def test_labels_become_class_numbers(movies):
    batch = recorded(*movies, "+data.targets.label=label").batch(0, 0, 0, torch.device("cpu"))
    assert batch["label"].unique().tolist() == [0, 1]


@pytest.mark.integration
def test_train_and_evaluate(movies, hurst_run):
    trained = sptlab.train("hurst", *movies, "debug=default", "trainer.max_steps=100")
    assert trained.metrics["mae"] < 0.15
    assert sptlab.evaluate(trained).metrics == trained.metrics
    scored = sptlab.evaluate(hurst_run, *movies)
    assert scored.metrics["mae"] < 0.11
    assert "60 for test" in (scored.path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.targets.hurst=alpha", "Unknown column 'alpha'"),
        ("data.targets.hurst=label", "must hold numbers"),
        ("data.steps=60", "Lower data.steps"),
    ],
)
def test_mistakes_leave_no_folder(movies, override, message):
    with pytest.raises(SptlabError, match=message):
        sptlab.train("hurst", *movies, override, "out=run")
    assert not Path("run").exists()


@pytest.mark.integration
@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("unit", ["track", "file"])
def test_a_run_is_never_tested_on_its_training_tracks(walks, unit, monkeypatch):
    """Longer windows rule out some tracks, and a new file brings others."""
    for i in range(9):
        table = walks(np.arange(17, 37) + 10 * (i % 2), seed=i).assign(hurst=0.5)
        Path("movies").mkdir(exist_ok=True)
        table.to_csv(f"movies/{i + 1}.csv" if i else "later.csv", index=False)
    used = []

    def spy(*given, **named):
        task = assemble(*given, **named)
        first = task.data.tracks.positions[task.data.tracks.offsets[task.data.tracks.owner], 0]
        used.append({name: set(first[s.starts]) for name, s in task.data.sets.items()})
        return task

    monkeypatch.setattr("sptlab.training.run.assemble", spy)
    choices = ("data=recorded", "data.path=movies", f"data.split_by={unit}", "trainer.max_steps=2")
    run = sptlab.train("hurst", *choices, "baselines.likelihood=null")
    Path("later.csv").rename("movies/0.csv")
    sptlab.evaluate(run, "data.steps=30")
    tuned = sptlab.train(f"init={run.path}", "data.steps=25")
    sptlab.evaluate(tuned)
    first, *later = used
    for sets in later:
        assert sets["test"] and not sets["test"] & (first["training"] | first["validation"])
        assert not sets["training"] & first["test"]
    assert later[2] == later[1]
    sptlab.evaluate(run, "data.test_share=1")
    assert used[-1]["test"] > first["training"]
