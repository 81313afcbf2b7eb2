import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group

import sptlab
from sptlab import SptlabError, Tracks
from sptlab.analysis.marks import Mark
from sptlab.analysis.survey import CommonSettings, Screening, Survey
from sptlab.stats.msd import pooled_msd
from sptlab.tracks import Source

BENCH = runpy.run_path(Path(__file__).parents[1] / "benchmarks/bench_screen.py")
film, analyze, DT = BENCH["film"], BENCH["analyze"], BENCH["DT"]


class Restoring(CommonSettings):
    screening = Screening(restore_cut_steps=True)


def survey(data, **options):
    tracks = data if isinstance(data, Tracks) else sptlab.read(data, dt=DT, unit="um")
    return Survey(tracks, Restoring(**options))


def walks(steps):
    return Tracks.from_stack(steps.cumsum(axis=1))


def untouched(found):
    return found.tracks is found.given and not found.marks.any()


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("tracks", [1, 8, 200])
def test_clean_tracks_come_through_untouched(dims, tracks):
    found = survey(film(dims, tracks, 60, dims=dims, gaps=0.05, D=(0.05, 1)))
    assert untouched(found) and not found.immobile.any() and found.notes == []


def test_bounded_steps_are_no_search_radius():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, (50, 100))
    swimmers = np.stack([np.cos(angle), np.sin(angle)], -1) + rng.normal(0, 0.1, (50, 100, 2))
    for steps in (swimmers, rng.uniform(-1, 1, (50, 100, 1)), rng.choice([-1, 1], (50, 100, 2))):
        assert untouched(survey(walks(steps)))
    assert untouched(survey(Tracks.from_stack(rng.uniform(1, 2, (50, 100, 2)))))


def test_a_noisy_axis_and_changes_of_state_are_no_jumps():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(100, 100, 3))
    assert untouched(survey(walks(steps * [1, 1, 5])))
    assert untouched(survey(walks(steps * np.repeat(rng.choice([1, 10], (100, 5, 1)), 20, 1))))


def test_heavy_tails_and_a_fast_minority_lose_no_point():
    rng = np.random.default_rng(0)
    flights = walks(rng.standard_t(1.5, (100, 100, 1)) * rng.normal(size=(100, 100, 2)))
    found = survey(flights)
    assert found.tracks is found.given and found.jumps.any() and not found.wrong_links.any()
    assert untouched(survey(film(0, 1000, 6, D=[0.02] * 19 + [3])))


@pytest.mark.parametrize("value", [0, -1, 999])
def test_placeholders_are_removed_counted_and_marked(value):
    table = film(0, 100, lost=(0.02, value))
    result, lost = analyze(table), (table["x"] == value).to_numpy()
    points, account = result.tables["points"], pd.DataFrame(result.summary["account"])
    assert ((points["screen"] == "placeholder") == lost).all()
    counts = account.set_index("what")["points"]
    assert counts["removed: placeholder points"] == lost.sum()
    assert counts["read"] == len(table) == counts.drop("read").sum()
    without = analyze(table[~lost]).summary
    assert result.summary["D"] == pytest.approx(without["D"])


def test_a_common_origin_is_data_but_a_return_to_it_from_afar_is_not():
    paths = (
        np.random.default_rng(0).normal(size=(100, 200, 2)).cumsum(axis=1) + np.arange(200)[:, None]
    )
    paths -= paths[:, :1]
    assert not survey(Tracks.from_stack(paths)).marks.any()
    paths[:5, -1] = 0
    assert np.sum(survey(Tracks.from_stack(paths)).marks == Mark.PLACEHOLDER) == 5


def test_a_track_of_placeholders_is_skipped():
    table = film(0, 50, lost=(0.02, 0))
    table.loc[table["track"] == 3, ["x", "y"]] = 0
    assert survey(table).skipped[2] == "no position but a placeholder"


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("points", [1, 3])
def test_stray_points_are_found_exactly(dims, points):
    paths = np.random.default_rng(dims).normal(size=(10, 60, dims)).cumsum(axis=1)
    strays = np.zeros((10, 60), dtype=bool)
    strays[::3, 20 : 20 + points] = True
    found = survey(Tracks.from_stack(paths + 25 * strays[..., None]))
    assert ((found.marks == Mark.STRAY) == strays.ravel()).all()
    assert len(found.tracks.frames) == 600 - strays.sum()


@pytest.mark.integration
def test_results_per_point_stay_with_their_points():
    table = film(0, 5, 60, equal=True)
    table.loc[100, "x"] += 30
    points = analyze(table, "hurst", window=10).tables["points"]
    without = analyze(table.drop(index=100), "hurst", window=10).tables["points"]
    assert points["screen"][100] == "stray" and np.isnan(points["hurst"][100])
    np.testing.assert_allclose(points["hurst"].drop(index=100), without["hurst"])


def test_wrong_links_stay_in_diffusion_and_widen_its_interval():
    result = analyze(film(0, jumps=(0.02, 0.7)), **BENCH["BEAD"])
    summary = result.summary
    assert summary["D"] == pytest.approx(0.25 + 0.02 * 0.7**2 / 2 / DT, rel=0.15)
    assert summary["D_without_jumps"] == pytest.approx(0.25, rel=0.05)
    assert summary["D_q05"] <= summary["D_without_jumps_q05"] + 1e-9
    assert summary["jump_share"] == pytest.approx(0.02, abs=0.005)
    assert summary["viscosity"] == pytest.approx(BENCH["viscosity"](0.25), rel=0.05)
    assert (result.tables["points"]["screen"] == "jump").mean() == pytest.approx(0.017, abs=0.004)


@pytest.mark.integration
@pytest.mark.parametrize("between", [0, 0.02])
def test_frequent_hops_are_motion(between):
    summary = analyze(film(0, D=between, jumps=(0.15, 0.25))).summary
    assert summary["D"] == pytest.approx(between + 0.15 * 0.25**2 / 2 / DT, rel=0.08)
    assert summary["D_q05"] > summary["D"] / 2 and summary["immobile_share"] == 0


@pytest.mark.integration
@pytest.mark.parametrize(("dims", "radius"), [(1, 0.17), (2, 0.2), (3, 0.24)])
def test_a_search_radius_is_undone(dims, radius):
    """Lags 1 and 2 hold both the variance of the steps and their correlation."""
    whole, cut = (survey(film(0, 1500, dims=dims, noise=0, radius=r)) for r in (np.inf, radius))
    assert cut.search_radius[0] == pytest.approx(radius, rel=1e-3)
    true, measured, restored = (
        pooled_msd(tracks, np.arange(1, 5))["msd"]
        for tracks in (whole.tracks, cut.measured, cut.tracks)
    )
    assert (measured < 0.9 * true).all()
    np.testing.assert_allclose(restored, true, rtol=0.05)


@pytest.mark.integration
@pytest.mark.parametrize("radius", [0.25, 0.36])
def test_steps_across_gaps_are_restored_too(radius):
    """The wider radius cuts too few single-frame steps for those to show it."""
    whole, cut = (survey(film(0, 800, memory=0.25, radius=r)) for r in (np.inf, radius))
    assert cut.search_radius[0] == pytest.approx(radius, rel=0.02)
    true, measured, restored = (
        np.diff(pooled_msd(tracks, np.array([1, 4]))["msd"])
        for tracks in (whole.tracks, cut.measured, cut.tracks)
    )
    assert measured < 0.95 * true and restored == pytest.approx(true, rel=0.04)


@pytest.mark.integration
def test_small_files_show_their_search_radius_together():
    def files(radius):
        tables = [film(seed, 20, radius=radius) for seed in range(12)]
        return survey(Tracks.concat(sptlab.read(table, dt=DT, unit="um") for table in tables))

    whole, cut = files(np.inf), files(0.27)
    assert not whole.search_radius and len(cut.search_radius) == 12
    true, restored = (pooled_msd(one.tracks, np.array([1, 2]))["msd"] for one in (whole, cut))
    np.testing.assert_allclose(restored, true, rtol=0.03)


@pytest.mark.integration
def test_the_pieces_of_a_cut_track_count_once_in_the_immobile_share():
    found = survey(film(0, 100, 100, equal=True, stuck=0.3, radius=0.22))
    assert found.immobile.mean() < 0.1
    assert found.immobile_fits[0].share == pytest.approx(0.3, abs=0.04)


def test_frozen_tracks_do_not_hide_a_search_radius():
    found = survey(film(0, 400, stuck=0.4, noise=0, radius=0.2))
    assert found.search_radius[0] == pytest.approx(0.2, rel=0.01)


@pytest.mark.parametrize("drift", [0.03, 0.1, 0.2])
def test_stuck_particles_are_found_on_a_stage_that_creeps(drift):
    assert survey(film(0, 300, stuck=0.2, drift=drift)).immobile.mean() == pytest.approx(
        0.2, abs=0.03
    )


def test_a_slow_minority_with_no_common_motion_is_not_stuck():
    assert not survey(film(0, 300, D=(0.002, 0.25, 0.25))).immobile.any()


@pytest.mark.integration
def test_each_movie_of_a_table_has_its_own_drift():
    movies = [
        film(k, 150, stuck=0.2, drift=speed).assign(movie=k, label="ab"[k // 2])
        for k, speed in enumerate([2, -2, 0, 3])
    ]
    result = analyze(pd.concat(movies).eval("track = track + 1000 * movie"))
    each = result.tables["movies"]
    np.testing.assert_allclose(each["drift_speed"], [2, 2, 0, 3], atol=0.15)
    np.testing.assert_allclose(each["immobile_share"], 0.2, atol=0.03)
    assert result.summary["D"] == pytest.approx(0.25, rel=0.05)


def test_a_search_radius_shows_among_longer_jumps():
    table = film(0, 1000, radius=0.2)
    table["x"] += 3 * (table.index % 200 == 0).cumsum()
    assert survey(table).search_radius[0] == pytest.approx(0.2, rel=0.01)


def test_marks_do_not_depend_on_scale_shift_or_rotation():
    table = film(0, 200, jumps=(0.01, 1), strays=(0.005, 2), stuck=0.2, drift=2)
    moved = table.copy()
    moved[["x", "y"]] = table[["x", "y"]].to_numpy() @ ortho_group.rvs(2, random_state=0) * 1e4 - 7
    one, other = survey(table), survey(moved)
    assert (one.marks == other.marks).all() and (one.immobile == other.immobile).all()
    assert other.screens[0].drift_speed == pytest.approx(1e4 * one.screens[0].drift_speed)


@pytest.mark.integration
@pytest.mark.parametrize("motion", [{"drift": 2}, {"flow": 2}, {"drift": 2, "wander": 2}])
def test_stuck_particles_are_found_under_drift(motion):
    result = analyze(film(0, 100, 100, equal=True, stuck=0.25, **motion))
    summary, tracks = result.summary, result.tables["tracks"]
    assert tracks["immobile"].tolist() == [True] * 25 + [False] * 75
    assert tracks["skipped"][:25].str.startswith("immobile").all()
    assert summary["immobile_share"] == pytest.approx(0.25, abs=0.01)
    assert summary["D"] == pytest.approx(0.25, rel=0.08)
    assert summary["alpha"] == pytest.approx(1, abs=0.08)
    assert summary["drift_speed"] == pytest.approx(2, rel=0.2)
    assert "x_dedrifted" in result.tables["points"]


def test_when_nothing_moves_the_modulus_is_only_a_bound():
    result = analyze(film(0, 100, 50, equal=True, stuck=1), **BENCH["BEAD"])
    summary = result.summary
    assert np.isnan([summary[name] for name in ("D", "alpha", "viscosity")]).all()
    assert "L" not in summary and summary["immobile_share"] == 1
    assert summary["localization_error"] == pytest.approx(0.025, rel=0.05)
    assert result.tables["rheology"]["G_storage"].isna().all()
    plateau = 1.380649e-23 * 300 / (3 * np.pi * 0.4e-6 * 2 * 0.025e-6**2)
    assert summary["G_lower_bound"] == pytest.approx(plateau, rel=0.1)


def test_directed_motion_is_no_drift():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(40, 100, 2))
    unrelated, minority = rng.normal(size=(40, 1, 2)), 2.0 * (np.arange(40) < 10)[:, None, None]
    for moving in (steps[:1] + 1, steps + unrelated, steps + minority):
        assert survey(walks(moving)).screens[0].drift_speed == 0


def test_slow_wandering_shows_in_sparse_tracks():
    drifting, still = (survey(film(0, 60, 100, wander=speed)).tracks for speed in (3, 0))
    msd = [pooled_msd(tracks, np.array([10]))["msd"][0] for tracks in (drifting, still)]
    assert msd[0] == pytest.approx(msd[1], rel=0.08)


def test_drift_false_only_reports_it_and_screen_false_does_nothing():
    table = film(0, 100, drift=3, lost=(0.01, 0))
    kept = survey(table, drift=False)
    assert kept.tracks is kept.with_drift and any("drift=true" in note for note in kept.notes)
    assert untouched(survey(table, screen=False))
    assert "jump_share" not in analyze(table, screen=False).summary


def test_a_simulation_keeps_its_jumps_and_the_walk_of_a_molecule():
    rng = np.random.default_rng(0)
    paths = rng.normal(size=(1, 300, 3)).cumsum(axis=1) + rng.normal(0, 0.3, (30, 300, 3))
    paths[0, 50] += 40
    tracks = replace(Tracks.from_stack(paths), sources=(Source("run", box=(1e3, 1e3, 1e3)),))
    assert untouched(survey(tracks))


def test_tracks_are_filtered_by_their_number_of_points():
    table = film(0, 100)
    points = table.groupby("track")["x"].transform("size")
    result = analyze(table, min_points=20, max_points=50)
    assert result.summary["D"] == pytest.approx(analyze(table[points.between(20, 50)]).summary["D"])
    reasons = {"", "too short: fewer than 20 points", "too long: more than 50 points"}
    assert set(result.tables["tracks"]["skipped"]) == reasons
    with pytest.raises(SptlabError, match="min_points=9 and max_points=8"):
        analyze(table, min_points=9, max_points=8)


def test_a_subset_keeps_its_marks():
    whole = survey(film(0, 200, jumps=(0.01, 1), strays=(0.005, 2), drift=2))
    keep = np.arange(200) % 3 == 0
    part = whole.subset(keep)
    assert (part.marks == whole.marks[keep[whole.given.owner]]).all()
    assert (part.jumps == whole.jumps[keep[whole.tracks.owner]]).all()
    np.testing.assert_array_equal(part.tracks.positions, whole.tracks[keep].positions)


@pytest.mark.integration
def test_tracks_that_repeat_one_position_are_immobile():
    table = film(0, 40, 60, equal=True)
    frozen = table["track"] <= 10
    table.loc[frozen, ["x", "y"]] = table[frozen].groupby("track")[["x", "y"]].transform("first")
    summary = analyze(table).summary
    assert summary["immobile_share"] == pytest.approx(0.25)
    assert summary["D"] == pytest.approx(analyze(table[~frozen]).summary["D"], rel=0.01)


@pytest.mark.integration
@pytest.mark.parametrize(("speeds", "radius"), [(0.25, 0.07), ([0.05] * 4 + [5], 0.25)])
def test_a_radius_that_cuts_most_fast_steps_leaves_a_lower_bound(speeds, radius):
    summary = analyze(film(0, 800, D=speeds, radius=radius)).summary
    assert np.isnan(summary["D"]) and 0 < summary["D_lower_bound"] < np.mean(speeds)


def test_uniform_steps_in_unbroken_tracks_are_no_search_radius():
    steps = np.random.default_rng(0).uniform(-1, 1, (100, 50, 1))
    assert not survey(walks(steps)).search_radius


def test_a_few_free_particles_show_among_stuck_ones_with_wrong_links():
    found = survey(film(0, 400, stuck=0.93, jumps=(0.01, 0.8)))
    assert found.immobile_probability.mean() == pytest.approx(0.93, abs=0.04)


def test_particles_that_have_yet_to_hop_are_not_stuck():
    rng = np.random.default_rng(0)
    times = np.cumsum(0.3 * rng.random((150, 400)) ** (-1 / 0.6), axis=1)
    hops = np.array([np.histogram(row, np.arange(101))[0] for row in times])[..., None]
    paths = np.cumsum(np.sqrt(hops) * rng.normal(0, 0.08, (150, 100, 2)), axis=1)
    assert not survey(Tracks.from_stack(paths + rng.normal(0, 0.02, paths.shape))).immobile.any()


def test_stuck_particles_are_found_under_drift_that_a_radius_biases():
    found = survey(film(0, 400, stuck=0.25, drift=3, radius=0.24))
    assert np.average(found.immobile, weights=found.tracks.lengths) == pytest.approx(0.25, abs=0.06)
