from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sptlab
from sptlab.methods.populations.nucleus import Nucleus

TWO = Nucleus((0.01, 2.5), (0.4, 0.6), exchange=15)


def film(count=3000, seed=0, **changes):
    return replace(TWO, **changes).film(count, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def tracks():
    return film()


@pytest.fixture(scope="module")
def result(tracks):
    return sptlab.populations(tracks, depth=0.7)


def test_fractions_d_and_rates_are_recovered(tracks, result):
    states = result.tables["states"]
    assert result.summary["states"] == 2
    assert states["fraction"].tolist() == pytest.approx([0.4, 0.6], abs=0.03)
    assert states["D"].tolist() == pytest.approx([0.01, 2.5], rel=0.07, abs=0.008)
    assert result.tables["transitions"]["rate"].tolist() == pytest.approx([9, 6], rel=0.2)
    assert np.mean(result.tables["points"]["state"] == tracks.channels["state"]) > 0.9
    assert result.tables["tracks"][["p_0", "p_1"]].sum(axis=1).to_numpy() == pytest.approx(1)
    assert not result.summary["notes"]


def test_the_histograms_and_the_spectrum_agree_with_the_states(result):
    for _, own in result.tables["jumps"].groupby("lag"):
        misfit = np.cumsum(own["observed"] - own["fitted"]) * 2 * own["length"].iloc[0]
        assert misfit.abs().max() < 0.02
    spectrum = result.tables["spectrum"]
    assert spectrum.query("D < 0.3")["fraction"].sum() == pytest.approx(0.4, abs=0.1)
    assert all(plot.figure().axes for plot in result.plots.values())


def test_the_depth_is_estimated_from_how_tracks_end(tracks):
    summary = sptlab.populations(tracks, states=2).summary
    assert summary["depth"] == pytest.approx(0.7, rel=0.15)
    assert summary["bound_fraction"] == pytest.approx(0.4, abs=0.03)
    assert "not 3 µm" in sptlab.populations(tracks, states=2, depth=3).summary["notes"][0]


def test_the_fractions_ignore_scale_shift_rotation_and_order(tracks):
    turned = 50 * tracks.positions @ [[0.6, 0.8], [-0.8, 0.6]] + 1e3
    frame = replace(tracks, positions=turned).to_frame().sample(frac=1, random_state=0)
    one, other = (sptlab.populations(t, states=2).summary for t in (tracks, sptlab.read(frame)))
    assert other["fraction_0"] == pytest.approx(one["fraction_0"], abs=2e-3)
    assert other["D_1"] == pytest.approx(2500 * one["D_1"], rel=5e-3)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"exposure": 0.0075}, {}),
        ({"missed": 0.15, "memory": 2}, {}),
        ({"search_radius": 0.4}, {}),
        ({"search_radius": 0.4}, {"search_radius": 0.4, "screen": False}),
        ({}, {"min_points": 5}),
        ({}, {"exposure": 0, "localization_error": 0.035}),
    ],
)
@pytest.mark.integration
def test_the_microscope_and_the_tracker_are_allowed_for(changes, options):
    summary = sptlab.populations(film(**changes), depth=0.7, states=2, **options).summary
    assert summary["bound_fraction"] == pytest.approx(0.4, abs=0.035)
    assert summary["D_1"] == pytest.approx(2.5, rel=0.08)


@pytest.mark.integration
@pytest.mark.parametrize("bound", [0.0, 0.08, 0.7, 1.0])
def test_spreads_of_d_and_of_the_error_leave_the_bound_fraction(bound):
    tracks = film(
        D=(0.01, 6), fractions=(bound, 1 - bound), exchange=0, spread=0.8, error_spread=0.3
    )
    found = sptlab.populations(tracks, depth=0.7).summary["bound_fraction"]
    assert found == pytest.approx(bound, abs=0.03)


def test_each_cell_and_each_condition_gets_its_own_fit():
    truth = [("a", 0.2, 2), ("a", 0.2, 2), ("b", 0.7, 4), ("b", 0.7, 4)]
    frames = [
        film(1000, k, fractions=(bound, 1 - bound), D=(0.01, d))
        .to_frame()
        .assign(condition=name, cell=k, track=lambda rows, k=k: rows["track"] + 1000 * k)
        for k, (name, bound, d) in enumerate(truth)
    ]
    tracks = sptlab.read(pd.concat(frames).drop(columns="file"), dt=0.0075, unit="um")
    tables = sptlab.populations(tracks, depth=0.7, states=2).tables
    assert tables["cells"]["bound_fraction"].tolist() == pytest.approx(
        [0.2, 0.2, 0.7, 0.7], abs=0.05
    )
    assert tables["conditions"]["D_1"].tolist() == pytest.approx([2, 4], rel=0.12)


def test_tracks_that_repeat_one_position_are_skipped(tracks):
    frozen = (tracks.owner % 10 == 0)[:, None]
    positions = np.where(frozen, tracks.positions[tracks.offsets[tracks.owner]], tracks.positions)
    summary = sptlab.populations(replace(tracks, positions=positions), depth=0.7).summary
    assert (summary["n_used"], summary["bound_fraction"]) == (2700, pytest.approx(0.4, abs=0.03))


def test_tracks_of_one_length_count_as_they_are():
    rng = np.random.default_rng(0)
    size = np.where(np.arange(200) < 60, 0.005, 0.2)[:, None, None]
    paths = (size * rng.normal(size=(200, 20, 2))).cumsum(axis=1) + rng.normal(
        0, 0.03, (200, 20, 2)
    )
    summary = sptlab.populations(sptlab.read(paths)).summary
    assert (summary["states"], summary["bound_fraction"]) == (2, pytest.approx(0.3, abs=0.01))


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda t: t[:2], {}, "need 30 steps"),
        (lambda t: t.take_points(t.offsets[:-1]), {}, "No track has two points"),
        (lambda t: replace(t, unit="file unit"), {"depth": 0.7}, "depth= is in µm"),
        (lambda t: t, {"search_radius": 0.1}, "exceed search_radius"),
        (lambda t: t, {"localization_error": 35}, "larger steps"),
        (lambda t: sptlab.Tracks.concat([t, film(100, dt=0.02)]), {}, "different frame intervals"),
    ],
)
def test_what_cannot_be_fitted_is_refused(tracks, change, options, words):
    with pytest.raises(sptlab.SptlabError, match=words):
        sptlab.populations(change(tracks[:300]), **options)


@pytest.mark.integration
def test_the_experiment_is_scored_beside_its_baseline():
    sizes = "data.tracks_per_cell=1000", "data.validation_size=1000", "data.test_size=2000"
    run = sptlab.train("experiment=populations", "model.most_states=3", *sizes)
    assert run.metrics["mae"] < 0.04
    assert run.metrics["accuracy"] > 0.9


@pytest.mark.integration
def test_gaps_that_are_closed_within_the_radius_do_not_lower_d():
    tracks = film(4000, exchange=0, missed=0.15, memory=2, search_radius=0.45)
    summary = sptlab.populations(tracks, depth=0.7).summary
    assert summary["states"] == 2 and summary["D_1"] == pytest.approx(2.5, rel=0.06)


@pytest.mark.integration
def test_cells_that_differ_a_little_add_no_state():
    long = {"exchange": 0, "depth": 5, "bleaching": 0.03}
    cells = [film(500, seed, D=(0.01, fast), **long) for seed, fast in enumerate([2.2, 2.9])]
    result = sptlab.populations(cells)
    assert result.summary["states"] == 2
    assert result.tables["cells"]["D_1"].tolist() == pytest.approx([2.2, 2.9], rel=0.05)


@pytest.mark.integration
def test_a_mobile_d_that_differs_between_conditions_is_compared_as_one():
    long = {"exchange": 0, "depth": 5, "bleaching": 0.03}
    movies = [
        film(150, k, D=(0.01, (1, 3)[k // 3]), **long).to_frame().assign(file=k, label=k // 3)
        for k in range(6)
    ]
    result = sptlab.analyze("populations", pd.concat(movies), dt=TWO.dt, unit="um")
    conditions = result.tables["conditions"]
    assert result.summary["states"] == 3 and np.isnan(result.tables["movies"]["D_2"][:3]).any()
    assert conditions["D_mobile"].tolist() == pytest.approx([1, 3], rel=0.06)
    assert result.tables["comparisons"].set_index("quantity")["p_value"]["D_mobile"] < 0.01
