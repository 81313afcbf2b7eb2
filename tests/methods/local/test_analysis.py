"""The analysis with the shipped weights, on tracks from the core's simulator and from NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import sptlab
from sptlab.cli import main
from sptlab.methods.local.experiments import Compartments, Dimers
from sptlab.methods.local.recording import Microscope
from sptlab.methods.local.scores import challenge_scores


def stop_and_go(tracks=30, dims=2, seed=0):
    """Diffusion with K = 0.5 but for points 40 to 69, which are at rest."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(tracks, 100, dims))
    steps[:, 40:70] = 0
    return (
        steps.cumsum(1)
        + 0.1 * rng.normal(size=steps.shape)
        + rng.uniform(0, 300, (tracks, 1, dims))
    )


def table(paths):
    return sptlab.Tracks.from_stack(paths).to_frame().drop(columns="file")


@pytest.fixture(scope="module")
def result():
    return sptlab.local(sptlab.read(stop_and_go()))


def test_it_finds_the_stops(result):
    points, segments = result.tables["points"], result.tables["segments"]
    assert np.mean((points["state"] == "immobile") == points["frame"].between(40, 69)) > 0.97
    stops = segments[segments["state"] == "immobile"]
    assert stops["first_frame"].median() == pytest.approx(40, abs=1)
    assert stops["last_frame"].median() == pytest.approx(69, abs=1)
    assert not stops[["alpha", "K"]].any(axis=None)
    assert result.summary["states"] == 2
    still, free = result.tables["states"].to_dict("records")
    assert still["fraction_q05"] <= 0.3 <= still["fraction_q95"]
    assert (free["alpha"], free["K"]) == pytest.approx((1, 0.5), abs=0.1)


def test_the_tables_agree(result):
    points, segments, tracks = (result.tables[name] for name in ("points", "segments", "tracks"))
    joined = points.merge(segments, on=["track", "segment"], suffixes=("", "_of_segment"))
    assert len(joined) == len(points)
    assert joined["frame"].between(joined["first_frame"], joined["last_frame"]).all()
    for name in ("alpha", "K"):
        assert joined[name].to_numpy() == pytest.approx(joined[f"{name}_of_segment"].to_numpy())
        for rows in (points, segments):
            assert rows[name].between(rows[f"{name}_q05"], rows[f"{name}_q95"]).all()
    assert tracks["segments"].tolist() == (points.groupby("track")["segment"].max() + 1).tolist()
    assert result.tables["map"]["points"].sum() == len(points)


def test_K_follows_the_units(result):
    scaled = sptlab.local(sptlab.read(stop_and_go(), pixel_size=0.1, dt=0.02))
    one, other = result.tables["segments"], scaled.tables["segments"]
    assert other["first_frame"].tolist() == one["first_frame"].tolist()
    assert other["alpha"].to_numpy() == pytest.approx(one["alpha"].to_numpy(), abs=1e-3)
    assert other["K"].to_numpy() == pytest.approx(one["K"] * 0.01 / 0.02 ** one["alpha"], rel=0.05)


@pytest.mark.parametrize(("dims", "hurst", "exposure"), [(1, 0.7, 0), (2, 0.25, 1), (3, 0.5, 0.5)])
def test_plain_fbm_has_one_state_and_no_change(fbm, dims, hurst, exposure):
    paths, _ = fbm(40, 150, hurst, exposure, noise=0.15, dims=dims, size=3)
    found = sptlab.local(sptlab.read(paths, dt=1, unit="um"), exposure=exposure)
    assert found.summary["states"] == 1 and found.summary["n_segments"] <= 43
    assert found.summary["alpha"] == pytest.approx(2 * hurst, abs=0.12)
    assert found.summary["K"] == pytest.approx(4.5, rel=0.25)


def test_tracks_from_a_common_origin_are_not_taken_for_a_crowded_compartment(fbm):
    tracks = sptlab.read(fbm(40, 150, 0.15, exposure=1, noise=0.1)[0])
    found = sptlab.local(tracks).summary
    assert found["alpha"] == sptlab.local(tracks, neighbours=False).summary["alpha"]
    assert found["alpha"] == pytest.approx(0.3, abs=0.12) and found["share_confined"] < 0.2


def test_neighbours_sharpen_the_changes_of_dimers():
    dimers = Dimers(np.ones((60, 2)), np.tile([0.5, 0.25], (60, 1)), 1.5, 1.0, 0.03)
    truth = dimers.film(Microscope(60.0, 0.1, min_points=20), 120, 2, np.random.default_rng(0))

    def jaccard(neighbours):
        points = sptlab.local(truth, neighbours=neighbours).tables["points"]
        found = {name: points[name].to_numpy(float) for name in ("alpha", "K", "segment")}
        found["state"] = points["state"].cat.codes.to_numpy()
        return challenge_scores(found, truth.channels, truth.offsets)["jaccard"]

    assert jaccard(True) > max(0.75, jaccard(False) + 0.2)


def test_the_map_shows_slow_compartments():
    experiment = Compartments(np.ones((60, 2)), np.tile([0.5, 0.05], (60, 1)), 3.0, 0.2, 0.1)
    truth = experiment.film(Microscope(40.0, 0.05), 150, 2, np.random.default_rng(0))
    cells = sptlab.local(truth, grid=2).tables["map"].set_index(["x", "y"])
    points = truth.to_frame(channels=True)
    inside = points.groupby([points[axis] // 2 * 2 + 1 for axis in "xy"])["population"].mean()
    assert cells["K"][inside == 1].median() == pytest.approx(0.05, rel=0.3)
    assert cells["K"][inside == 0].median() == pytest.approx(0.5, rel=0.3)


def test_a_long_track_is_not_cut_where_its_windows_meet():
    steps = np.random.default_rng(0).normal(size=(1, 3000, 2))
    steps[:, 1500:] *= 4
    segments = sptlab.local(sptlab.read(steps.cumsum(1))).tables["segments"]
    assert segments["first_frame"].to_numpy() == pytest.approx([0, 1500], abs=3)
    assert segments["K"].to_numpy() == pytest.approx([0.5, 8], rel=0.2)


def test_gaps_and_short_tracks_are_accounted_for():
    rows = table(stop_and_go(8))
    track, frame = rows["track"], rows["frame"]
    gone = (track == 0) & frame.between(3, 14) | (track == 1) & (frame > 3)
    found = sptlab.local(sptlab.read(rows[~(gone | (track == 2) & frame.between(10, 25))]))
    points = found.tables["points"].set_index(["track", "frame"])
    assert points["alpha"].isna().sum() == 3 + 4
    assert "too short" in found.tables["tracks"]["skipped"][1]
    assert points["segment"][2, 26] == points["segment"][2, 9] + 1
    assert any("3 points have no result" in note for note in found.summary["notes"])


def test_positions_rounded_to_pixels_are_not_taken_for_stops():
    paths = np.random.default_rng(0).normal(0, 0.5, (10, 80, 2)).cumsum(1).round()
    found = sptlab.local(sptlab.read(paths))
    assert found.tables["tracks"]["skipped"].str.contains("rounded").all()
    assert found.tables["points"]["alpha"].isna().all() and found.tables["segments"].empty


def test_files_can_keep_their_own_states():
    fast, slow = (sptlab.read(size * stop_and_go(12)[:, :40]) for size in (1, 0.1))
    states = sptlab.local([fast, slow], learn_from="file").tables["states"]
    assert states["experiment"].nunique() == len(states) == 2
    assert states["K"].to_numpy() == pytest.approx([0.5, 0.005], rel=0.25)


def test_motion_that_is_no_fbm_is_told_and_widens_the_intervals(result):
    steps = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(40, 200, 2)), axis=1)
    found = sptlab.local(sptlab.read(steps.cumsum(1)))  # inertia: the MSD's exponent falls to 1
    assert found.summary["alpha_q05"] < 1.3 < found.summary["alpha"]
    assert any("no fractional" in note for note in found.summary["notes"])
    assert not result.tables["states"]["long_lag_shift"].any()


def test_conditions_have_states_of_their_own_and_are_compared():
    movies = [
        table(size * stop_and_go(8, seed=seed)[:, :40]).assign(movie=seed, condition=name)
        for seed, (name, size) in enumerate(3 * [("fast", 1), ("slow", 0.5)])
    ]
    tables = sptlab.local(sptlab.read(pd.concat(movies))).tables
    assert tables["states"]["experiment"].tolist() == ["fast", "slow"]
    assert tables["states"]["K"].to_numpy() == pytest.approx([0.5, 0.125], rel=0.25)
    assert tables["comparisons"].set_index("quantity")["p_value"]["K"] < 0.05


@pytest.mark.integration
def test_the_command_writes_its_tables_and_uses_a_run(tmp_path):
    table(stop_and_go(6)).to_csv("tracks.csv", index=False)
    run = sptlab.train(
        "local", "trainer.max_steps=3", "data.validation_size=20", "data.test_size=20"
    )
    assert {"jaccard", "rmse", "mae_alpha", "msle_K", "f1_state"} <= run.metrics.keys()
    assert not main(["analyze", "local", "tracks.csv", "out=shipped"])
    assert not main(["analyze", "local", "tracks.csv", "out=own", f"weights={run.path}"])
    shipped, own = (pd.read_csv(tmp_path / name / "points.csv") for name in ("shipped", "own"))
    assert set(shipped["state"]) >= {"immobile", "free"} and not shipped["K"].equals(own["K"])
    names = {path.name for path in (tmp_path / "shipped").rglob("*")}
    assert {"segments.csv", "states.csv", "map.csv", "K_map.png", "alpha_map.png"} <= names
