"""A saved config.yaml is enough to run its analysis again."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import sptlab
from sptlab.analysis import METHODS, settings_of
from sptlab.cli import main

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def movies(monkeypatch):
    """Two conditions, in files whose columns only the options explain."""
    monkeypatch.setattr("sptlab.analysis.result.save_figures", lambda plots, folder: {})
    for seed, name in enumerate(["a/1.csv", "a/2.csv", "b ${x}/1.csv", "b ${x}/2.csv"]):
        paths = np.random.default_rng(seed).normal(size=(10, 20, 2)).cumsum(axis=1)
        Path(name).parent.mkdir(exist_ok=True)
        table = sptlab.Tracks.from_stack(paths).to_frame().drop(columns="file")
        table.rename(columns={"x": "no", "y": "1e3"}).to_csv(name, index=False)
    Path("elsewhere").mkdir()


READING = ["columns.x=no", "columns.y=1e3", "dt=20ms", "pixel_size=0.1"]


def assert_same(first, second):
    for path in Path(first).glob("*.*"):
        if path.suffix != ".html":
            assert path.read_text("utf-8") == Path(second, path.name).read_text("utf-8"), path


@pytest.mark.parametrize("given", [["a", "b ${x}/*.csv"], ["samples=sheets/sheet.csv"]])
def test_the_command_gives_the_same_files_from_another_directory(given):
    Path("sheets").mkdir()
    sheet = {"file": ["a/1.csv", "a/2.csv"], "condition": ["p", "q"]}
    pd.DataFrame(sheet).to_csv("sheets/sheet.csv", index=False)
    assert main(["analyze", "msd", *given, *READING, "max_lag=4", "out=first"]) == 0
    with chdir("elsewhere"):
        assert main(["analyze", "../first/config.yaml", "out=second"]) == 0
    assert_same("first", "elsewhere/second")


def test_options_and_paths_can_be_replaced_and_new_files_are_pointed_out():
    assert main(["analyze", "msd", "a", *READING, "out=first"]) == 0
    first = sptlab.load("first").summary
    slower = sptlab.analyze("first/config.yaml", dt=0.04, columns={"frame": "frame"})
    assert slower.summary["D"] == pytest.approx(first["D"] / 2)
    with chdir("b ${x}"):
        assert sptlab.analyze("../first/config.yaml", "1.csv").summary["n_tracks"] == 10
    Path("b ${x}/1.csv").rename("a/3.csv")
    assert "3.csv" in sptlab.analyze("first/config.yaml").warnings[0]


def test_a_config_that_cannot_lead_to_the_tracks_says_so():
    paths = np.random.default_rng(0).normal(size=(10, 20, 2)).cumsum(axis=1)
    first = sptlab.msd(sptlab.read(paths), out="first")
    with pytest.raises(sptlab.SptlabError, match="Name their files"):
        sptlab.analyze("first/config.yaml")
    assert sptlab.analyze("first/config.yaml", paths).summary["D"] == first.summary["D"]
    for text, cause in [
        ("seed: 1", "names no method"),
        ("[", "not the config"),
        ("{method: msd, paths: [a], directory: gone}", "Correct `directory`"),
    ]:
        Path("other.yaml").write_text(text)
        with pytest.raises(sptlab.SptlabError, match=cause):
            sptlab.analyze("other.yaml")


@pytest.mark.parametrize("method", METHODS)
def test_every_methods_options_survive_a_config(method):
    settings = settings_of(method)()
    stored = yaml.safe_load(yaml.safe_dump(settings.model_dump(mode="json")))
    assert settings.parse(stored) == settings
