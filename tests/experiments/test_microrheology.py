import numpy as np
import pandas as pd
import pytest
from sptlab.experiments.microrheology.power_law import PowerLaw

import sptlab

pytestmark = pytest.mark.integration


def test_every_figure(whole_paper, no_figures):
    out, results = whole_paper("microrheology")
    assert results.loc["MAE of the RNN", "paper"] == 0.0993
    assert results.loc["MAE of the exact likelihood", "ours"] == pytest.approx(0.079, abs=0.01)
    exponent = results.loc["exponent of the MSD, T4 (simulated stand-in)", "ours"]
    assert exponent == pytest.approx(2 * 0.37, abs=0.15)
    anisotropy = pd.read_csv(out / "figures/fig4_a.csv").iloc[:, 2]
    assert anisotropy.iloc[0] < 0.3 and anisotropy.iloc[-1] > 0.9
    skipped = pd.read_csv(out / "skipped.csv").set_index("figure")["reason"]
    assert "rheometer" in skipped["fig9"] and "Appendix" in skipped
    # A published gain stands only beside the same two networks on the same input.
    assert results.query("figure == 'fig1'").dropna()["recipe"].str.startswith("paper/").all()
    assert "time^" in "".join(pd.read_csv(out / "figures/fig11_a.csv")["series"])


def test_a_power_law_weighs_tracks_alike_and_leaves_out_long_lags():
    lag = np.arange(1, 200)
    curve = pd.DataFrame({"file": "a", "lag": lag, "time": lag / 50, "pairs": 200 - lag})
    curve["msd"] = np.minimum(curve["time"], 1) ** 0.7  # a plateau after a quarter of the track
    longer = curve.assign(track=1, msd=3 * curve["msd"], pairs=curve["pairs"] + 1)
    law = PowerLaw.of(pd.concat([curve.assign(track=0), longer]), longest=0.25)
    assert (law.exponent, law.prefactor) == pytest.approx((0.7, 2), rel=0.002)


def test_own_files_replace_the_stand_in_and_are_read_again_when_changed(tiny, fbm):
    for hurst in (0.2, 0.7):
        table = sptlab.Tracks.from_stack(fbm(20, 100, hurst)[0]).to_frame()
        table.to_csv("beads.csv", index=False)
        camera = {"exposure": 0, "localization_error": 0}
        out, results = tiny("microrheology/fig9", "beads.csv", dt=0.1, unit="um", **camera)
        row = results.loc["exponent of the mean MSD (your files)"]
        assert row["ours"] == pytest.approx(2 * hurst, abs=0.1) and np.isnan(row["paper"])
    assert "radius=" in (out / "skipped.csv").read_text("utf-8")
