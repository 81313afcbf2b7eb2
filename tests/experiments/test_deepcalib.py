from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from sptlab.training.config import build, compose

pytestmark = pytest.mark.integration

TRAPS = {
    "harmonic": {"k": 10},
    "double_well": {"L": 1.2, "barrier": 1.5},
    "rotational": {"k": 17, "gamma_omega": 12.7},
    "switching": {"k_low": 4.1, "k_high": 52, "period": 20},
}


@pytest.fixture
def mock_recordings():
    """Simulated traps under the names of the authors' files."""
    Path("public/deepcalib").mkdir(parents=True)
    for number, (field, values) in enumerate(TRAPS.items(), 1):
        trap = build(compose([f"data={field}", "data.trap.dt=0.01"])["data"], "data").trap
        values = values | {"friction": np.mean(trap.friction), "exposure": 0, "noise": 0}
        columns = {name: np.array([float(value)]) for name, value in values.items()}
        path = trap.record(columns, 20_000, np.random.default_rng(number))[0]
        savemat(
            f"public/deepcalib/Data_Example{number}b.mat", dict(zip("xy", path.T, strict=False))
        )
    return "public"


def test_every_figure(whole_paper, no_figures, mock_recordings):
    _, results = whole_paper("deepcalib", recordings=mock_recordings)
    assert results.loc["MAE of ln k", "paper"] == 0.215
    ours = results.reset_index().set_index(["figure", "quantity", "recipe"])["ours"]
    for key, true in {
        ("fig2", "recorded k (fN/µm)", "variance"): 10,
        ("fig4", "recorded L (µm)", "extrema"): 1.2,
        ("fig5", "recorded rotation time 1/Ω (s)", "forma"): 2.45 / 12.7,
        ("fig6", "recorded period (s)", "analyze calibrate"): 20,
    }.items():
        assert ours[key] == pytest.approx(true, rel=0.15)


def test_without_recordings_their_panels_are_skipped_with_the_reason(tiny):
    out, results = tiny("deepcalib/fig4")
    assert results.empty
    assert "recordings=DIR" in pd.read_csv(out / "skipped.csv")["reason"].item()
    assert "Data_Example2b.mat" in (out / "report.html").read_text("utf-8")
