from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trackpy
from scipy.constants import Boltzmann
from scipy.signal import lfilter
from scipy.special import gamma
from scipy.stats import ortho_group

import sptlab
from sptlab import SptlabError, Tracks


def rows(paths):
    return Tracks.from_stack(paths).to_frame().drop(columns="file")


def msd(paths, **options):
    return sptlab.analyze("msd", rows(paths), **options)


def line(frames, x, **options):
    return sptlab.analyze("msd", pd.DataFrame({"track": 0, "frame": frames, "x": x}), **options)


def covers(table, name, truth):
    return ((table[f"{name}_q05"] <= truth) & (truth <= table[f"{name}_q95"])).mean()


def reflected(paths, half_width):
    return np.abs((paths + half_width) % (4 * half_width) - 2 * half_width) - half_width


def test_gaps_leave_a_lag_undefined():
    table = line([0, 1, 4], [0, 1, 4]).tables["msd"]
    np.testing.assert_allclose(table["msd"], [1, np.nan, 9, 16])
    assert table["pairs"].tolist() == [1, 0, 1, 1]


def test_row_order():
    assert line([2, 0, 1], [2, 0, 1]).tables["msd"]["msd"][0] == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:::trackpy")
def test_agrees_with_trackpy(fbm):
    table = rows(fbm(5, 150, 0.4)[0])
    theirs = trackpy.imsd(table.rename(columns={"track": "particle"}), 1, 1, max_lagtime=100)
    ours = sptlab.analyze("msd", table).tables["track_msd"].query("lag <= 100")
    np.testing.assert_allclose(ours.pivot(index="lag", columns="track", values="msd"), theirs)


def test_exact_with_random_gaps(fbm):
    table = rows(fbm(4, 300, 0.5, dims=3)[0]).sample(frac=0.6, random_state=0)
    pooled = sptlab.analyze("msd", table).tables["msd"].set_index("lag")
    for lag in (1, 7, 100, 250):
        both = table.merge(table.assign(frame=table["frame"] + lag), on=["track", "frame"])
        squares = sum((both[f"{axis}_x"] - both[f"{axis}_y"]) ** 2 for axis in "xyz")
        assert pooled.loc[lag, ["msd", "pairs"]].tolist() == pytest.approx(
            [squares.mean(), len(both)]
        )


def test_short_tracks_are_skipped_with_the_reason(fbm):
    table = rows(fbm(3, 199, 0.5)[0]).query("track == 2 or frame <= track")
    result = sptlab.analyze("msd", table)
    tracks = result.tables["tracks"]
    assert tracks["skipped"].str.startswith("too short").tolist() == [True, True, False]
    assert tracks["D"].notna().tolist() == [False, False, True]
    assert result.tables["msd"]["pairs"][0] == 200


def test_branches_are_never_averaged():
    with pytest.raises(SptlabError, match="frame 2"):
        line([0, 1, 2, 2, 3, 3], [0, 1, 2, -2, 3, -3])


@pytest.mark.integration
@pytest.mark.parametrize(("exposure", "noise"), [(0, 0), (1, 0), (1, 0.7)])
def test_diffusion_is_right_through_a_camera(fbm, exposure, noise):
    result = msd(fbm(600, 100, 0.5, exposure, noise)[0], dt=0.1, pixel_size=2)
    summary, tracks = result.summary, result.tables["tracks"]
    assert summary["D"] == pytest.approx(20, rel=0.04)
    assert summary["alpha"] == pytest.approx(1, abs=0.05)
    assert 0.85 < covers(tracks, "D", 20) < 0.94
    assert 0.85 < covers(tracks, "alpha", 1) < 0.94
    assert summary["notes"] == [] and "L" not in summary and tracks["L"].isna().all()


@pytest.mark.integration
@pytest.mark.parametrize("hurst", [0.2, 0.75])
def test_power_law(fbm, hurst):
    result = msd(fbm(500, 200, hurst, 1, 0.2)[0])
    assert result.summary["alpha"] == pytest.approx(2 * hurst, abs=0.05)
    assert result.tables["tracks"]["alpha"].median() == pytest.approx(2 * hurst, abs=0.05)
    assert "L" not in result.summary
    assert any("not linear" in note for note in result.summary["notes"])


@pytest.mark.integration
@pytest.mark.parametrize(("tracks", "steps"), [(1, 300), (20, 40)])
def test_pooled_intervals_cover(fbm, tracks, steps):
    paths = fbm(60 * tracks, steps, 0.5, 1, 0.4)[0].reshape(60, tracks, -1, 2)
    summaries = pd.DataFrame(msd(one).summary for one in paths)
    assert 0.8 <= covers(summaries, "D", 0.5) < 0.99
    assert 0.8 <= covers(summaries, "alpha", 1) < 0.99


@pytest.mark.integration
def test_fast_short_tracks_do_not_bend_the_fit(fbm):
    fast, slow = rows(fbm(3000, 5, 0.5, size=3)[0]), rows(fbm(100, 150, 0.5, seed=1)[0])
    summary = sptlab.analyze(
        "msd", pd.concat([fast, slow.assign(track=slow["track"] + 3000)])
    ).summary
    assert summary["alpha"] == pytest.approx(1, abs=0.1)
    assert summary["D"] == pytest.approx((4.5 + 0.5) / 2, rel=0.05)


def test_invariance_and_independence_of_other_tracks(fbm):
    paths = fbm(6, 50, 0.4, noise=0.2)[0]
    first = msd(paths[:3], exposure=0, localization_error=0.2).tables["tracks"]
    moved = paths @ ortho_group.rvs(2, random_state=0) * 1000 + 1e6
    second = msd(moved, exposure=0, localization_error=200).tables["tracks"][:3]
    np.testing.assert_allclose(first["alpha"], second["alpha"], atol=0.002)
    np.testing.assert_allclose(first[["D", "D_q05"]] * 1e6, second[["D", "D_q05"]], rtol=1e-6)


@pytest.mark.integration
def test_frame_rates_join_in_bins_of_time(fbm):
    for i, dt in enumerate((0.001, 0.008, 0.05)):
        table = rows(fbm(100, 100, 0.5, size=np.sqrt(2 * 3 * dt), seed=i)[0])
        table.assign(**{"t (s)": table["frame"] * dt}).to_csv(f"{i}.csv", index=False)
    result = sptlab.analyze("msd", "*.csv")
    table = result.tables["msd"].query("independent_pairs > 1000 and time < 1")
    assert table["time"].is_monotonic_increasing and table["time"].max() > 300 * table["time"].min()
    np.testing.assert_allclose(table["msd"], 4 * 3 * table["time"], rtol=0.1)
    assert result.summary["D"] == pytest.approx(3, rel=0.05)
    by_file = result.tables["tracks"].groupby("file")["xi"].mean()
    np.testing.assert_allclose(by_file, 1, atol=0.2)


@pytest.mark.integration
def test_files_that_disagree_widen_the_pooled_interval(fbm):
    def pooled(*sizes):
        tables = [rows(fbm(100, 50, 0.5, size=s, seed=i)[0]) for i, s in enumerate(sizes)]
        summary = sptlab.analyze("msd", *tables).summary
        return summary["D_q95"] - summary["D"], "differs between" in "".join(summary["notes"])

    (alike, said), (unlike, told) = pooled(1, 1, 1, 1), pooled(0.8, 0.9, 1.1, 1.2)
    assert alike < 0.025 and not said and told
    each = np.square([0.8, 0.9, 1.1, 1.2]) / 2
    assert unlike == pytest.approx(2.353 * each.std(ddof=1) / 2, rel=0.15)  # Student's, of four


@pytest.mark.integration
def test_video_that_smooths_the_steps_is_no_anomaly(fbm):
    summary = msd(lfilter([1], [1, -0.3], fbm(200, 150, 0.5)[0], axis=1)).summary
    assert summary["alpha"] == pytest.approx(1, abs=0.05)


def test_steps_that_age_give_no_exponent():
    steps = np.random.default_rng(0).normal(size=(200, 100, 2)) * np.arange(1, 101)[:, None] ** -0.3
    result = msd(steps.cumsum(axis=1))
    assert np.isnan(result.summary["alpha"]) and "ensemble_and_time_average" in result.plots
    assert any("analyze anomalous" in note for note in result.summary["notes"])


def test_no_track_has_a_value_at_a_bound(fbm):
    tracks = msd(fbm(500, 8, 0.5, noise=1)[0], exposure=0, localization_error=1).tables["tracks"]
    assert tracks["alpha"].between(0.021, 1.999).sum() == tracks["alpha"].count() < 500
    assert (tracks["D"] > 0).sum() == tracks["D"].count() < 500
    assert tracks[["alpha_q95", "D_q95"]].notna().all(axis=None) and (tracks["D_q05"] >= 0).all()


def test_diffusion_in_a_harmonic_cage_lies_in_the_interval():
    memory, kicks = np.exp(-1 / 6), np.random.default_rng(0).normal(size=(100, 150, 2))
    summary = msd(lfilter([np.sqrt(1 - memory**2)], [1, -memory], kicks, axis=1)[:, 50:]).summary
    assert summary["D_q05"] < 1 / 6 < summary["D_q95"]
    assert summary["L"] == pytest.approx(np.sqrt(3), rel=0.05)


@pytest.mark.integration
def test_xi_of_brownian_tracks_has_the_chi_squared_spread(fbm):
    result = msd(fbm(2000, 50, 0.5)[0])
    assert result.tables["tracks"]["xi"].mean() == pytest.approx(1)
    assert result.summary["xi_variance"] == pytest.approx(2 / (2 * 50), rel=0.1)


@pytest.mark.integration
def test_confinement_along_principal_axes(fbm):
    paths = reflected(fbm(3, 20_000, 0.5)[0], np.array([6, 2])) @ ortho_group.rvs(2, random_state=0)
    tracks = msd(paths).tables["tracks"]
    np.testing.assert_allclose(tracks[["L_major", "L_minor"]], [[6, 2]] * 3, rtol=0.05)
    channel = reflected(fbm(3, 5000, 0.5)[0], np.array([1e9, 2]))
    tracks = msd(channel).tables["tracks"]
    assert tracks[["L", "L_major"]].isna().all(axis=None)
    np.testing.assert_allclose(tracks["L_minor"], 2, rtol=0.05)


def test_many_short_tracks_show_their_confinement_together(fbm):
    summary = msd(reflected(fbm(300, 150, 0.5)[0], 5)).summary
    assert summary["L"] == pytest.approx(5, rel=0.05) and np.isnan(summary["alpha"])
    assert summary["D"] == pytest.approx(0.5, rel=0.08)


def test_newtonian_fluid(fbm):
    eta, radius, dt = 0.004, 0.25, 0.01
    diffusion = Boltzmann * 300 / (6 * np.pi * eta * radius * 1e-6) * 1e12
    step = np.sqrt(2 * diffusion * dt)
    paths = fbm(300, 500, 0.5, 1, 0.3 * step, size=step)[0]
    result = msd(paths, dt=dt, unit="um", radius=radius, temperature=300)
    assert result.summary["viscosity"] == pytest.approx(eta, rel=0.03)
    table = result.tables["rheology"].query("time < 0.5")
    np.testing.assert_allclose(table["compliance"], table["time"] / eta, rtol=0.05)
    np.testing.assert_allclose(table["G_loss"], eta * table["omega"], rtol=0.06)
    assert (table["G_storage"] < 0.1 * table["G_loss"]).all()


@pytest.mark.integration
@pytest.mark.parametrize("dims", [2, 3])
def test_power_law_fluid(fbm, dims):
    """G* = K (iω)^a has the compliance t^a / (K Γ(1 + a))."""
    k, a, radius, dt = 0.5, 0.6, 0.5, 0.01
    step = 1e6 * np.sqrt(Boltzmann * 300 / (3 * np.pi * radius * 1e-6) * dt**a / k / gamma(1 + a))
    paths = fbm(300, 500, a / 2, 1, 0.1 * step, dims, size=step)[0]
    result = msd(paths, dt=dt, unit="um", radius=radius, temperature=300, exposure=dt)
    table = result.tables["rheology"].query("time < 0.5")
    expected = k * (1j * table["omega"].to_numpy()) ** a
    np.testing.assert_allclose(table["G_storage"], expected.real, rtol=0.06)
    np.testing.assert_allclose(table["G_loss"], expected.imag, rtol=0.06)
    assert np.isnan(result.summary["viscosity"])


def test_microrheology_asks_for_units(fbm):
    with pytest.raises(SptlabError, match="pixel_size="):
        msd(fbm(1, 20, 0.5)[0], radius=1, temperature=300)


def test_drift_of_a_lone_track_is_refused():
    with pytest.raises(SptlabError, match="drift cannot be told from motion"):
        line(range(4), range(4), drift=True)


@pytest.mark.integration
@pytest.mark.parametrize("tracks", [2, 5])
def test_removing_drift_does_not_shrink_the_msd(fbm, tracks):
    stage = fbm(1, 5000, 0.9, size=2, seed=1)[0]
    result = msd(fbm(tracks, 5000, 0.5)[0] + stage, drift=True)
    np.testing.assert_allclose(result.tables["msd"]["msd"][:3], [2, 4, 6], rtol=0.05)


@pytest.mark.integration
def test_clear_drift_is_reported_and_chance_is_not(fbm):
    paths = fbm(30, 100, 0.5)[0]
    for stage, clear in ((0, False), (0.2 * np.arange(101)[:, None], True), (paths[0] / 2, True)):
        notes = msd(paths[1:] + stage).summary["notes"]
        assert any("drift" in note for note in notes) == clear


def test_md_units():
    """1 fs steps, a dump every 1000, and an MSD of 6 Å² per dump."""
    head = "ITEM: TIMESTEP\n{}\nITEM: NUMBER OF ATOMS\n1\nITEM: BOX BOUNDS pp pp pp\n"
    head += "0 100\n" * 3 + "ITEM: ATOMS id type xu yu zu\n1 1 {}\n"
    Path("a.lammpstrj").write_text(head.format(0, "5 5 5") + head.format(1000, "7 6 6"))
    result = sptlab.analyze("msd", "a.lammpstrj", timestep=1e-15, unit="angstrom")
    assert result.summary["D_si"] == pytest.approx(1e-8)
    assert "m²/s" in (result.save() / "report.html").read_text("utf-8")


@pytest.mark.integration
def test_beads_in_water(recordings):
    beads = sptlab.read(recordings / "trackpy/beads_in_water.csv", dt=1 / 24, pixel_size=100 / 285)
    table = sptlab.analyze("msd", beads, screen=False).tables["msd"].set_index("lag").loc[[1, 10]]
    assert table["msd"].tolist() == pytest.approx([0.040817, 0.713724], rel=2e-5)
    assert table["pairs"].tolist() == [71083, 61129]
    summary = sptlab.analyze("msd", beads, radius=0.5, temperature=293).summary
    assert summary["D"] == pytest.approx(0.415, rel=0.05)
    assert summary["alpha"] == pytest.approx(1, abs=0.06)
    assert summary["viscosity"] == pytest.approx(1e-3, rel=0.1)


@pytest.mark.integration
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("camera", [{}, {"localization_error": 0.01}])
def test_a_flat_msd_gives_no_viscosity(seed, camera):
    gel = np.random.default_rng(seed).normal(0, 0.03, (30, 200, 2))
    summary = msd(gel, dt=0.04, unit="um", radius=0.5, temperature=293, **camera).summary
    assert np.isnan(summary["viscosity"])
    assert np.isnan(summary["alpha"]) or summary["alpha"] < 0.2
    assert any("no viscosity" in note for note in summary["notes"])


@pytest.mark.integration
@pytest.mark.parametrize(("steps", "options"), [(4, {"max_lag": 50}), (1, {})])
def test_short_tracks_count_in_the_pooled_diffusion(fbm, steps, options):
    fast = rows(fbm(8000 // steps, 4, 0.5, size=3)[0][:, : steps + 1])
    slow = rows(fbm(40, 200, 0.5, size=0.3, seed=1)[0])
    table = pd.concat([fast, slow.assign(track=slow["track"] + 8000)])
    summary = sptlab.analyze("msd", table, **options).summary
    assert summary["D"] == pytest.approx((4.5 + 0.045) / 2, rel=0.05)


@pytest.mark.integration
@pytest.mark.parametrize("step", [0.8, 1.2])
def test_a_plateau_that_passes_for_noise_gives_no_wrong_length(fbm, step):
    paths = reflected(fbm(30, 300, 0.5, size=step)[0], 1)
    assert msd(paths).summary.get("L", 1) == pytest.approx(1, rel=0.06)
    assert msd(paths, localization_error=0).summary["L"] == pytest.approx(1, rel=0.03)


def test_drift_of_a_few_tracks_is_reported(fbm):
    notes = msd(fbm(4, 400, 0.5)[0] + 0.3 * np.arange(401)[:, None]).summary["notes"]
    assert any("drift" in note for note in notes)


def test_an_impossible_localisation_error_is_refused(fbm):
    with pytest.raises(SptlabError, match="larger steps"):
        msd(fbm(5, 50, 0.5, size=0.1)[0], localization_error=30)


def test_an_axis_that_never_changes_does_not_halve_diffusion(fbm):
    table = rows(fbm(200, 50, 0.5, dims=1)[0]).assign(y=5.0)
    assert sptlab.analyze("msd", table).summary["D"] == pytest.approx(0.5, rel=0.1)
