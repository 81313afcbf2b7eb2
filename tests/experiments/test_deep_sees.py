import numpy as np
import pandas as pd
import pytest
from sptlab.experiments.deep_sees import standins
from sptlab.experiments.deep_sees.sweeps import _by_position

from sptlab.errors import SptlabError

pytestmark = pytest.mark.integration


def test_every_figure(whole_paper, no_figures):
    out, results = whole_paper("deep-sees")
    assert results.loc["F1, slow_fast", "paper"] == 0.9403
    assert results.loc["F1, slow_fast", "ours"] > 0.8
    assert set(pd.read_csv(out / "figures/fig3_a.csv")["series"]) >= {"DC-MSS", "HMM"}
    assert set(pd.read_csv(out / "figures/fig4_e.csv")["data"]) == {"simulated stand-in"}
    recipes = pd.read_csv(out / "runs.csv")["recipe"]  # a row for each distinct config
    assert recipes.str.fullmatch(r"segment(, .* steps)?").all()  # one default draws them all


def test_scores_by_the_place_of_the_switch():
    frame = np.arange(200)
    true = np.concatenate([frame >= 30, frame >= 150]).astype(int)
    found = np.concatenate([frame >= 30, frame >= 157]).astype(int)
    table = _by_position(true, found)
    assert table[["x", "changepoint_rmse"]].to_numpy().tolist() == [[30, 0], [150, 7]]
    assert table["accuracy"].tolist() == [1, 193 / 200]


def test_own_files_with_a_named_angle(tiny):
    table = standins.cell_entry(1800, np.random.default_rng(1)).to_frame(channels=True)
    table.drop(columns="truth").rename(columns={"angle": "tilt"}).to_csv("rod.csv", index=False)
    _, results = tiny("deep-sees/fig4", "rod.csv", angle="tilt", dt=0.1)
    assert 0 < results.loc["share of the points in the event (your files)", "ours"] < 0.5
    with pytest.raises(SptlabError, match="Did you mean 'tilt'"):
        tiny("deep-sees/fig4", "rod.csv", angle="tild")
