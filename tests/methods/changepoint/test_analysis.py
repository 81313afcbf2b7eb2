import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.signal import lfilter
from scipy.stats import ortho_group

import sptlab
from sptlab import SptlabError, Tracks
from sptlab.cli import main
from sptlab.methods.changepoint.labels import TRAINED_NORMAL
from sptlab.report.panels import drawn
from sptlab.simulate.batch import generator
from sptlab.training.config import build, compose


def simulate(data, count, *overrides):
    process = build(compose([f"data={data}", *overrides])["data"], "data")
    batch = process.sample(count, generator(77))
    return batch["positions"].double().numpy(), batch["anomalous"].numpy()


def brownian(count, points, dims, seed=0):
    return np.random.default_rng(seed).normal(size=(count, points, dims)).cumsum(axis=1)


def analyze(paths, **options):
    return sptlab.analyze("changepoint", Tracks.from_stack(paths), **options)


def called(result):
    return result.tables["points"]["anomalous"].to_numpy() > 0.5


def said(result, words):
    return any(words in note for note in result.summary["notes"])


def dump(path, paths, edges=(20, 20, 20)):
    """A LAMMPS dump in Å, a picosecond apart."""
    lines = ["ITEM: UNITS", "real"]
    for frame, positions in enumerate(paths.transpose(1, 0, 2)):
        lines += ["ITEM: TIMESTEP", str(1000 * frame), "ITEM: NUMBER OF ATOMS", str(len(paths))]
        lines += ["ITEM: BOX BOUNDS pp pp pp", *(f"0 {edge}" for edge in edges)]
        lines += ["ITEM: ATOMS id type xu yu zu"]
        lines += [f"{i + 1} 1 {x} {y} {z}" for i, (x, y, z) in enumerate(positions)]
    Path(path).write_text("\n".join(lines) + "\n")


@pytest.fixture(scope="module")
def escapes():
    return simulate("escape_gaussian", 200, "data.dims=2")


@pytest.mark.parametrize(("steps", "dims"), [(200, 1), (200, 3), (1000, 1), (9000, 2)])
def test_brownian_tracks_are_normal(steps, dims):
    result = analyze(brownian(200_000 // steps, steps + 1, dims))
    assert called(result).mean() <= 0.03
    assert result.summary["D"] == pytest.approx(0.5, rel=0.03)
    assert result.summary["fit_start"] <= 0.05 * steps and np.isnan(result.summary["kappa"])


def test_few_of_many_brownian_tracks_get_an_anomalous_start():
    summary = analyze(brownian(60, 401, 1)).summary
    assert summary["normal_at_start"] >= 0.95 and summary["fit_start"] == 0


def test_the_prior_of_a_normal_start_is_that_of_the_shipped_weights():
    recipe = yaml.safe_load(files("sptlab.conf").joinpath("data/transition_wide.yaml").read_bytes())
    assert recipe["change"]["at_once"] == TRAINED_NORMAL


@pytest.mark.parametrize(("steps", "dims"), [(600, 3), (1000, 2), (2300, 1), (10_000, 1)])
@pytest.mark.integration
def test_accuracy_at_other_lengths(steps, dims):
    given = f"data.steps={steps}", f"data.dims={dims}"
    paths, truth = simulate("transition", 400_000 // steps, *given)
    assert np.mean(called(analyze(paths)) == truth.ravel()) >= 0.965


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.integration
def test_escapes_give_their_times_and_d(escapes, noise):
    paths, truth = escapes
    result = analyze(paths + noise * np.random.default_rng(0).normal(size=paths.shape))
    summary, tracks, true = result.summary, result.tables["tracks"], truth.sum(axis=1)
    assert summary["D"] == pytest.approx(0.5, rel=0.03) and summary["min_lag"] == 1
    assert summary["D_ensemble"] == pytest.approx(0.5, rel=0.25)
    assert summary["fit_start"] == pytest.approx(np.percentile(true, 85), abs=40)
    assert summary["percentiles"]["50"] == pytest.approx(np.median(true), abs=25)
    assert (
        np.mean((tracks["change_frame_q05"] <= true) & (true <= tracks["change_frame_q95"])) > 0.8
    )
    assert 1 / summary["kappa"] == pytest.approx(true.mean(), rel=0.03)
    table = result.tables["transitions"]
    assert table["density"] @ (table["end"] - table["start"]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("points", [600, 1150])
@pytest.mark.integration
def test_a_run_that_ends_too_soon_has_no_d(escapes, points):
    result = analyze(escapes[0][:, :points])
    assert np.isnan([result.summary[key] for key in ("D", "D_ensemble", "fit_start")]).all()
    assert said(result, "The run is too short") and result.tables["tracks"]["D"].isna().all()
    assert json.loads((result.save("out") / "summary.json").read_text())["D"] is None


@pytest.mark.parametrize("hurst", [0.2, 0.75])
def test_fbm_is_never_normal(fbm, hurst):
    result = analyze(fbm(50, 1000, hurst)[0])
    assert called(result).mean() > 0.97 and np.isnan(result.summary["D"])


@pytest.mark.parametrize(("lifetime", "size"), [(3, 2), (20, 5)])
@pytest.mark.integration
def test_a_steady_cage_raises_min_lag(lifetime, size):
    keep = np.exp(-1 / lifetime)
    kicks = np.random.default_rng(1).normal(size=(200, 2200, 3))
    rattle = lfilter([size * np.sqrt(1 - keep**2)], [1, -keep], kicks, axis=1)[:, 200:]
    result = analyze(brownian(200, 2000, 3) + rattle)
    assert result.tables["slopes"]["D"][0] > 1  # what the shortest lags would have said
    assert result.summary["min_lag"] >= 3 * lifetime and said(result, "min_lag was raised")
    assert result.summary["D"] == pytest.approx(0.5, rel=0.07)
    assert result.summary["D_q05"] < 0.5 < result.summary["D_q95"]
    assert result.summary["fit_start"] < 200


@pytest.mark.parametrize(("noise", "bound_noise"), [(0, 0.4), (0.5, 0), (0, 0)])
@pytest.mark.parametrize("bound", [(350, 900), (0, 450), (300, 600)])
def test_a_bound_stretch_is_anomalous_wherever_it_lies(bound, noise, bound_noise):
    rng, frames = np.random.default_rng(3), np.arange(900)
    truth = (frames >= bound[0]) & (frames < bound[1])
    paths = (rng.normal(size=(16, 900, 2)) * ~truth[:, None]).cumsum(axis=1)
    paths += rng.normal(size=paths.shape) * (noise + bound_noise * truth[:, None])
    result = analyze(paths)
    summary, tracks = result.summary, result.tables["tracks"]
    assert np.mean(called(result) == np.tile(truth, 16)) > 0.97
    assert summary["normal_at_start"] == pytest.approx(1 - truth[0], abs=0.13)
    assert summary["normal_at_end"] == pytest.approx(1 - truth[-1], abs=0.13)
    assert summary["D"] == pytest.approx(0.5, rel=0.1)
    assert tracks["anomalous_frame"].median() == pytest.approx(
        bound[0] or np.nan, abs=10, nan_ok=True
    )


def test_tracks_played_backwards_get_the_same_labels():
    paths, truth = simulate("transition", 60, "data.steps=1000", "data.dims=2")
    assert np.mean(called(analyze(paths[:, ::-1])) == truth[:, ::-1].ravel()) > 0.96


@pytest.mark.parametrize(("factor", "noise"), [(2.5, 0), (0.2, 0), (3, 0.6)])
def test_an_abrupt_change_of_d_is_not_anomalous(factor, noise):
    rng = np.random.default_rng(4)
    steps = rng.normal(size=(30, 800, 2)) * np.where(np.arange(800) < 400, 1, factor)[:, None]
    result = analyze(steps.cumsum(axis=1) + noise * rng.normal(size=steps.shape))
    assert called(result).mean() < 0.03 and said(result, "changes abruptly")
    assert result.summary["D"] == pytest.approx((1 + factor**2) / 4, rel=0.05)


def test_wrong_links_are_no_anomaly_and_widen_the_interval():
    rng = np.random.default_rng(5)
    jumps = (rng.random((40, 500, 1)) < 0.01) * rng.normal(0, 10, (40, 500, 2))
    result = analyze(brownian(40, 500, 2) + jumps.cumsum(axis=1))
    assert called(result).mean() < 0.05
    assert result.summary["D_q05"] < 0.5 and result.summary["D"] == pytest.approx(1, rel=0.15)


def test_invariance_to_scale_shift_rotation_order_and_company(escapes):
    paths = escapes[0][:6]
    plain = analyze(paths).tables["points"]["anomalous"]
    moved = Tracks.from_stack(1e-9 * paths @ ortho_group.rvs(2, random_state=0) + 1e-3).to_frame()
    moved = moved.assign(frame=moved["frame"] + 500).sample(frac=1, random_state=0)
    result = sptlab.analyze("changepoint", moved.drop(columns="file"))
    np.testing.assert_allclose(result.tables["points"]["anomalous"], plain, atol=2e-3)
    tracks = result.tables["tracks"]
    np.testing.assert_array_equal(tracks["change_frame"], tracks["change_time"] + 500)
    alone = analyze(paths[:1]).tables["points"]["anomalous"]
    np.testing.assert_allclose(alone, plain[: len(alone)], atol=2e-3)


def test_gaps_short_tracks_and_frozen_atoms():
    paths = brownian(60, 600, 2, seed=2)
    paths[:10] = 3
    table = (
        Tracks.from_stack(paths).to_frame().drop(columns="file").sample(frac=0.8, random_state=0)
    )
    result = sptlab.analyze("changepoint", table[(table["track"] < 50) | (table["frame"] < 50)])
    assert called(result).mean() < 0.03 and result.summary["D"] == pytest.approx(0.5, rel=0.05)
    skipped = result.tables["tracks"]["skipped"].str.split(":").str[0].value_counts().to_dict()
    assert skipped == {"": 40, "constant position": 10, "too short for a change point": 10}


def test_your_own_start_and_lag():
    paths = brownian(100, 400, 2)
    paths[:, :100] = paths[:, 100:101] + 5 * (paths[:, :100] - paths[:, 100:101])
    table = Tracks.from_stack(paths).to_frame()
    summary = sptlab.analyze("changepoint", table, dt=0.1, fit_start=10, min_lag=3).summary
    assert (summary["fit_start"], summary["min_lag"]) == (10, 3)
    assert summary["D"] == pytest.approx(5, rel=0.06)


def test_a_periodic_box_and_its_correction():
    dump("box.lammpstrj", brownian(40, 120, 3))
    command = (
        "analyze changepoint box.lammpstrj timestep=1e-15 viscosity=1e-3 temperature=300 out=o"
    )
    assert main(command.split()) == 0
    summary = json.loads(Path("o/summary.json").read_text())
    assert summary["D_si"] == pytest.approx(0.5e-8, rel=0.06)
    assert summary["box"] == pytest.approx([0.002] * 3)
    assert summary["D_infinite_si"] - summary["D_si"] == pytest.approx(3.117e-10, rel=1e-3)
    assert pd.read_csv("o/points.csv")["anomalous"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"viscosity": 1e-3}, "needs both"),
        ({"fit_start": 500}, "past the end"),
        ({"percentile": 0}, "percentile=0"),
    ],
)
def test_mistakes(options, message):
    dump("slab.lammpstrj", brownian(3, 20, 3), edges=(20, 20, 60))
    with pytest.raises(SptlabError, match=message):
        sptlab.analyze("changepoint", "slab.lammpstrj", timestep=1e-15, **options)


def test_the_correction_needs_a_box():
    with pytest.raises(SptlabError, match="one periodic box"):
        analyze(brownian(3, 20, 3), viscosity=1e-3, temperature=300)


def test_figures_of_md_are_in_its_own_units():
    options = {"dt": 1e-12, "unit": "angstrom"}
    plots = sptlab.analyze("changepoint", brownian(100, 300, 3), **options).plots
    shown = drawn(plots["msd"].figure().axes[0]).set_index("series")
    assert list(shown) == ["x: lag time (ps)", "y: MSD (nm²)"]
    measured, fit = shown.loc["measured"].to_numpy(), shown.loc["fit"].to_numpy()
    assert measured[9] == pytest.approx([10, 0.3], rel=0.05)  # ps and nm²
    np.testing.assert_allclose(fit, measured, rtol=0.05)
    assert drawn(plots["slopes"].figure().axes[0]).iloc[0, 2] == pytest.approx(5, rel=0.05)


def test_ions_too_short_for_the_network(recordings):
    path = recordings / "lammps/mg_ions.lammpstrj"
    result = sptlab.analyze("changepoint", path, unit="angstrom", timestep=1e-15)
    assert result.summary["D_si_q05"] < 111.79e-20 / 6e-9 < result.summary["D_si_q95"]
    assert result.summary["fit_start"] == 0 and said(result, "no change points")
