import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group

import sptlab
from sptlab import SptlabError, Tracks

IDEAL = {"exposure": 0, "localization_error": 0}
INTERVAL = ["hurst", "hurst_q05", "hurst_q95"]


def table(*paths):
    frames = (
        pd.DataFrame(dict(zip("xyz", path.T, strict=False), track=i, frame=np.arange(len(path))))
        for i, path in enumerate(paths)
    )
    return pd.concat(frames, ignore_index=True)


def hurst(paths, **options):
    return sptlab.analyze("hurst", Tracks.from_stack(paths), **options)


def coverage(rows, truth):
    known = rows["hurst"].notna()
    return ((rows["hurst_q05"] <= truth) & (truth <= rows["hurst_q95"]))[known].mean()


@pytest.mark.parametrize(("exposure", "noise", "most"), [(0, 0, 0.035), (1, 0.3, 0.052)])
@pytest.mark.integration
def test_accuracy_and_coverage_with_no_option_set(fbm, exposure, noise, most):
    paths, truth = fbm(800, 100, [0, 1], exposure, noise, size=[0.5, 2])
    result = hurst(paths)
    tracks, points = result.tables["tracks"], result.tables["points"]
    assert (tracks["hurst"] - truth).abs().mean() < most
    assert 0.87 < coverage(tracks, truth) < 0.93
    assert 0.87 < coverage(points, np.repeat(truth, 101)) < 0.93
    assert result.summary["exposure"] == exposure
    assert result.summary["localization_error"] == pytest.approx(noise, abs=0.02)


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize(("exposure", "noise"), [(1, 0), (0, 0.7)])
@pytest.mark.integration
def test_a_camera_does_not_make_brownian_motion_anomalous(fbm, dims, exposure, noise):
    paths, _ = fbm(150, 100, 0.5, exposure, noise, dims)
    assert hurst(paths).summary["hurst"] == pytest.approx(0.5, abs=0.04)


def test_a_given_camera_is_used_in_seconds_and_microns(fbm):
    rows = table(*fbm(60, 60, 0.5, exposure=1, noise=0.3)[0])
    units = {"dt": 0.02, "pixel_size": 0.1}
    given = sptlab.analyze("hurst", rows, exposure=0.02, localization_error=0.03, **units).summary
    assert given["hurst"] == pytest.approx(0.5, abs=0.03)
    assert (given["exposure"], given["localization_error"]) == (0.02, 0.03)
    assert (
        sptlab.analyze("hurst", rows, exposure=0.02, localization_error=0, **units).summary["hurst"]
        < 0.45
    )
    with pytest.raises(SptlabError, match="longer than a frame"):
        sptlab.analyze("hurst", rows, exposure=20, **units)
    with pytest.raises(SptlabError, match="dt="):
        sptlab.analyze("hurst", rows, exposure=0.02)


@pytest.mark.integration
def test_short_subdiffusive_tracks_are_not_taken_for_noise(fbm):
    assert hurst(fbm(600, 15, 0.3)[0]).summary["hurst"] == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("jitter", [0.02, 0.4, 1.5])
@pytest.mark.parametrize(("true", "noise"), [(0.5, 0.7), (0.3, 0)])
@pytest.mark.integration
def test_stuck_particles_do_not_move_the_others(fbm, true, noise, jitter):
    moving = fbm(100, 50, true, noise=noise)[0]
    stuck = np.random.default_rng(0).normal(0, jitter, (3, 1000, 2))
    alone, beside = (
        sptlab.analyze("hurst", table(*moving, *extra)).tables["tracks"]["hurst"][:100]
        for extra in ([], stuck)
    )
    # A jitter that the moving tracks cannot rule out as their own error is believed, and counts.
    assert (alone - beside).abs().mean() < (0.025 if (noise, jitter) == (0, 0.4) else 0.015)


def test_a_particle_that_is_all_noise_gets_no_number(fbm):
    stuck = np.random.default_rng(0).normal(0, 0.5, (200, 2))
    tracks = sptlab.analyze("hurst", table(*fbm(50, 100, 0.5, noise=0.7)[0], stuck)).tables[
        "tracks"
    ]
    assert tracks["skipped"].tolist() == [""] * 50 + [
        "immobile: no motion beyond the localisation error"
    ]


def test_each_file_has_its_own_camera(fbm):
    for name, camera in {"a.csv": (1, 0), "b.csv": (0, 0.7)}.items():
        table(*fbm(80, 80, 0.5, *camera)[0]).to_csv(name, index=False)
    files = sptlab.analyze("hurst", "a.csv", "b.csv").tables["files"]
    assert files["hurst"].tolist() == pytest.approx([0.5, 0.5], abs=0.04)


def test_invariant_to_scale_shift_rotation_and_row_order(fbm):
    paths, _ = fbm(12, 40, 0.4, exposure=1, noise=0.3)
    moved = table(*(paths @ ortho_group.rvs(2, random_state=0) * 1000 + 1e6)).sample(
        frac=1, random_state=0
    )
    first, second = hurst(paths).tables, sptlab.analyze("hurst", moved).tables
    for name in ("tracks", "points"):
        np.testing.assert_allclose(first[name][INTERVAL], second[name][INTERVAL], atol=1e-3)


def test_with_a_fixed_camera_a_track_does_not_depend_on_the_others(fbm):
    short, long = fbm(1, 20, 0.3)[0][0], fbm(1, 1000, 0.8)[0][0]
    alone, beside = (
        sptlab.analyze("hurst", table(*paths), exposure=0, localization_error=0.1).tables
        for paths in ([short], [short, long])
    )
    for name, rows in (("tracks", 1), ("points", 21)):
        np.testing.assert_allclose(alone[name][INTERVAL], beside[name][INTERVAL][:rows], atol=1e-5)


def test_what_happens_in_a_gap_changes_nothing(fbm):
    rows = table(fbm(1, 60, 0.5)[0][0]).query("frame != 30")
    jumped = rows.assign(x=rows["x"] + 500 * (rows["frame"] > 30))
    first, second = (sptlab.analyze("hurst", t, **IDEAL).tables for t in (rows, jumped))
    np.testing.assert_allclose(first["tracks"][INTERVAL], second["tracks"][INTERVAL], atol=1e-6)
    centres = first["points"].dropna(subset="hurst")["frame"]
    assert centres.tolist() == [*range(8, 23), *range(39, 54)]


def test_every_track_and_point_is_listed_with_its_reason(fbm):
    walk = fbm(1, 199, 0.5)[0][0]
    rows = table(
        walk[:1], walk[:2], walk, np.ones((50, 2)), np.outer(np.arange(50), [0.1, 0.3]), walk
    )
    rows = pd.concat([rows, rows.tail(1).assign(x=3.0)])
    result = sptlab.analyze("hurst", rows)
    tracks = result.tables["tracks"]
    reasons = ["too short", "too short", "", "constant", "steps are equal", "199"]
    assert all(part in reason for part, reason in zip(reasons, tracks["skipped"], strict=True))
    assert (tracks["hurst"].notna() == (tracks["skipped"] == "")).all()
    assert len(result.tables["points"]) == len(rows)
    assert any("long tracks are the slow ones" in note for note in result.summary["notes"])


def test_only_short_tracks(fbm):
    result = hurst(fbm(3, 5, 0.5)[0])
    assert np.isnan(result.summary["hurst"])
    assert "too short" in (result.save() / "report.html").read_text("utf-8")


def test_two_regions_show_in_the_map_and_as_two_modes(fbm):
    slow, fast = fbm(20, 200, 0.2, size=0.1)[0], fbm(20, 200, 0.7, size=0.1, seed=1)[0]
    result = hurst(np.concatenate([slow + 50, fast + np.array([150, 50])]), grid=100, **IDEAL)
    cells = result.tables["map"]
    assert cells[["x", "y", "windows"]].to_numpy().tolist() == [[50, 50, 3720], [150, 50, 3720]]
    assert cells["hurst"].tolist() == pytest.approx([0.2, 0.7], abs=0.04)
    assert cells["anisotropy"].diff()[1] > 0.2
    assert sorted(result.summary["hurst_modes"]) == pytest.approx([0.2, 0.7], abs=0.05)


@pytest.mark.parametrize("true", [0.1, 0.37, 0.8])
@pytest.mark.integration
def test_moments_recover_hurst(fbm, true):
    result = hurst(fbm(2, 8000, true)[0], **IDEAL)
    assert len(result.summary["hurst_modes"]) == 1
    for name, margin in (("hurst_from_moments", 0.02), ("hurst_from_anisotropy", 0.04)):
        assert result.summary[name] == pytest.approx(true, abs=margin)
        assert result.tables["tracks"][name].tolist() == pytest.approx([true] * 2, abs=1.5 * margin)


@pytest.mark.integration
def test_weights_of_a_run_serve_only_what_it_was_trained_for(fbm, hurst_run):
    paths, _ = fbm(60, 60, 0.5)
    own, shipped = (
        hurst(paths, weights=w).tables["points"]["hurst"] for w in (hurst_run.path, None)
    )
    assert 0.001 < (own - shipped).abs().mean() < 0.06
    for other, options, message in [
        (fbm(2, 60, 0.5, dims=3)[0], {}, "trained on 2D tracks"),
        (paths, {"window": 30}, "windows of 15 steps"),
        (fbm(100, 100, 0.5, noise=0.7)[0], {}, "without blur or localisation error"),
    ]:
        with pytest.raises(SptlabError, match=message):
            hurst(other, weights=hurst_run.path, **options)


@pytest.mark.integration
def test_beads_in_water(recordings):
    path = recordings / "trackpy" / "beads_in_water.csv"
    summary = sptlab.analyze("hurst", path, dt=1 / 24, pixel_size=100 / 285).summary
    assert summary["hurst"] == pytest.approx(0.5, abs=0.03)  # a camera-blind estimate reads 0.62
    assert summary["carry_over"] > 0


@pytest.mark.parametrize("spread", [0.3, 0.5])
@pytest.mark.integration
def test_dim_and_bright_particles_together(fbm, spread):
    rng = np.random.default_rng(0)
    paths = fbm(200, 60, 0.5)[0]
    paths += rng.normal(size=paths.shape) * rng.lognormal(np.log(0.5), spread, (200, 1, 1))
    result = hurst(paths)
    assert result.summary["hurst"] == pytest.approx(0.5, abs=0.04)
    assert coverage(result.tables["tracks"], 0.5) > 0.85


@pytest.mark.parametrize(("sizes", "errors"), [(0.3, 0.5), (0.5, 0.3)])
@pytest.mark.integration
def test_intervals_allow_for_tracks_that_differ_in_size_and_in_error(fbm, sizes, errors):
    rng = np.random.default_rng(0)
    paths = fbm(300, 60, 0.5)[0] * rng.lognormal(0, sizes, (300, 1, 1))
    paths += rng.normal(size=paths.shape) * rng.lognormal(np.log(0.5), errors, (300, 1, 1))
    assert 0.82 < coverage(hurst(paths).tables["tracks"], 0.5) < 0.96


def test_positions_in_whole_pixels_are_not_subdiffusion(fbm):
    tracks = hurst(fbm(20, 60, 0.5, size=0.15)[0].round()).tables["tracks"]
    assert tracks["skipped"].str.contains("rounded|constant").mean() > 0.9


def test_the_median_of_short_tracks_is_not_drawn_to_one_half(fbm):
    result = hurst(fbm(500, 15, 0.92)[0], window=100, **IDEAL)
    assert result.tables["tracks"]["hurst"].median() < 0.9
    assert result.summary["hurst"] == pytest.approx(0.92, abs=0.015)
    assert result.summary["hurst_q95"] - result.summary["hurst_q05"] < 0.04


def test_a_lone_track_gives_its_own_interval(fbm):
    result = hurst(fbm(1, 80, 0.3)[0], **IDEAL)
    assert [result.summary[name] for name in INTERVAL] == [
        *result.tables["tracks"][INTERVAL].iloc[0]
    ]


def test_stuck_particles_stay_out_of_the_median(fbm):
    stuck = np.random.default_rng(0).normal(0, 0.4, (100, 31, 2))
    summary = hurst(np.vstack([fbm(150, 30, 0.5, 1, 0.4)[0], stuck]), window=100).summary
    assert summary["hurst"] == pytest.approx(0.5, abs=0.03)
    assert summary["immobile_share"] == pytest.approx(0.4, abs=0.02)


def test_if_nothing_moves_there_is_an_error_and_no_h():
    summary = hurst(np.random.default_rng(0).normal(0, 0.02, (40, 30, 2))).summary
    assert np.isnan(summary["hurst"])
    assert summary["localization_error"] == pytest.approx(0.02, rel=0.05)


def test_an_ageing_walk_gets_no_headline():
    rng = np.random.default_rng(0)
    arrivals = np.cumsum(0.3 * (1 + rng.pareto(0.7, (80, 400))), axis=1)
    hops = np.array([np.searchsorted(times, np.arange(90)) for times in arrivals])
    places = rng.normal(size=(80, 401, 2)).cumsum(axis=1)
    paths = np.take_along_axis(places, hops[..., None], 1) + rng.normal(0, 0.15, (80, 90, 2))
    result = hurst(paths)
    assert np.isnan(result.summary["hurst"])
    assert "hurst_from_moments" not in result.summary
    assert any("analyze anomalous" in note for note in result.summary["notes"])


@pytest.mark.integration
def test_a_stride_interpolates_within_runs_of_windows_and_is_as_accurate(fbm):
    paths, truth = fbm(60, 80, [0.1, 0.9])
    points = table(*paths).query("frame != 40")  # a gap, and so two runs of 25 windows
    every, some = (
        sptlab.analyze("hurst", points, stride=stride, screen=False, **IDEAL).tables["points"]
        for stride in (1, 5)
    )
    pd.testing.assert_series_equal(every["anisotropy"], some["anisotropy"])
    assert some["hurst"].isna().equals(every["hurst"].isna())
    full, thinned = (t["hurst"].dropna().to_numpy().reshape(120, 25) for t in (every, some))
    between = [np.interp(range(25), range(2, 25, 5), run[2::5]) for run in full]
    assert thinned == pytest.approx(np.array(between), abs=1e-5)
    errors = [np.abs(hurst - truth.repeat(2)[:, None]).mean() for hurst in (full, thinned)]
    assert errors[1] <= errors[0]
