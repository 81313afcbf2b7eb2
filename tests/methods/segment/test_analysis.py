import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sptlab
from sptlab.cli import main
from sptlab.errors import SptlabError

DT, SLOW, FAST, DWELL, NOISE = 0.02, 0.05, 0.5, 80, 0.03
QUICK = {"recipe": "hmm"}
CAMERA = {"exposure": 0, "localization_error": NOISE}


def switching(count=40, dims=2, fast=FAST, dwell=DWELL, seed=0):
    """A table of two-state tracks of unequal lengths, which miss 2% of their frames."""
    rng, parts = np.random.default_rng(seed), []
    for track in range(count):
        length = rng.integers(100, 600)
        label = (rng.integers(2) + np.cumsum(rng.random(length) < 1 / dwell)) % 2
        size = np.sqrt(2 * DT * np.where(label, fast, SLOW))[:, None]
        true = np.cumsum(size * rng.normal(size=(length, dims)), axis=0)
        seen = dict(zip("xyz", (true + rng.normal(0, NOISE, true.shape)).T, strict=False))
        columns = {"track": track, "frame": 7 + np.arange(length), "label": label, "u": true[:, 0]}
        parts.append(pd.DataFrame(columns | seen)[rng.random(length) > 0.02])
    return pd.concat(parts, ignore_index=True).assign(remark="text")


def read(table, dt=DT):
    return sptlab.Tracks.from_frame(table, dt=dt, unit="um")


def segment(table, **options):
    training = {} if "weights" in options else QUICK
    return sptlab.analyze("segment", read(table), **CAMERA | training | options)


@pytest.fixture(scope="module")
def table():
    return switching()


@pytest.fixture(scope="module")
def result(table):
    return sptlab.analyze("segment", read(table), exposure=0, **QUICK)


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("segment") / "run")


def test_it_finds_the_states_and_says_what_they_are(result, table):
    states, points = result.tables["states"], result.tables["points"]
    assert result.summary["states"] == 2
    assert np.mean(points["state"] == table["label"]) > 0.97
    assert states["share"][1] == pytest.approx(table["label"].mean(), abs=0.01)
    np.testing.assert_allclose(states["D"], [SLOW, FAST], rtol=0.1)
    np.testing.assert_allclose(states["alpha"], 1, atol=0.1)
    np.testing.assert_allclose(states["dwell"], DWELL * DT, rtol=0.3)
    np.testing.assert_allclose(result.tables["transitions"]["rate"], 1 / states["dwell"])
    assert np.std(points["x_denoised"] - table["u"]) < 0.9 * NOISE


@pytest.mark.integration
def test_the_tables_agree(result, saved):
    points, segments = (pd.read_csv(saved / f"{name}.csv") for name in ("points", "segments"))
    assert np.array_equal(np.repeat(segments["state"], segments["n_points"]), points["state"])
    shares = points.groupby("track")["state"].mean()
    np.testing.assert_allclose(result.tables["tracks"]["share_1"], shares)
    assert points["confidence"].between(0.5, 1).all() and segments["first_frame"].min() == 7
    assert json.loads((saved / "summary.json").read_text())["states"] == 2
    assert len(list((saved / "figures").glob("*.png"))) == 7


@pytest.mark.parametrize("dims", [1, 3])
def test_brownian_motion_is_one_state(dims):
    result = segment(switching(15, dims, fast=SLOW))
    assert result.summary["states"] == 1 and (result.tables["points"]["state"] == 0).all()
    assert result.summary["D_0"] == pytest.approx(SLOW, rel=0.15)
    for name in ("tracks", "windows"):
        assert result.plots[name].figure().axes[0].lines


def test_scale_shift_rotation_and_row_order_change_nothing(result, table):
    x, y = (1e3 * table[["x", "y"]].to_numpy() @ [[0.6, 0.8], [0.8, -0.6]] + 1e6).T
    moved = segment(table.assign(x=x, y=y).sample(frac=1, random_state=0), localization_error=30)
    assert np.mean(moved.tables["points"]["state"] == result.tables["points"]["state"]) > 0.999
    assert moved.summary["D_1"] == pytest.approx(1e6 * result.summary["D_1"], rel=0.01)


def test_a_saved_model_labels_new_tracks_and_measures_their_own_dwell(saved):
    new = switching(dwell=25, seed=1)
    result = segment(new, weights=saved)
    assert np.mean(result.tables["points"]["state"] == new["label"]) > 0.92
    np.testing.assert_allclose(result.tables["states"]["dwell"], 25 * DT, rtol=0.3)
    only_fast = segment(switching(5, dwell=1e9, seed=2).query("label == 1"), weights=saved)
    assert only_fast.tables["states"]["share"].tolist() == [0, 1]


def test_a_short_track_is_labelled_alike_alone_and_beside_a_long_one(table, saved):
    short, long = table.query("track == 0").head(12), table.query("track == 1")
    alone, both = (segment(t, weights=saved) for t in (short, pd.concat([short, long])))
    columns = ["state", "confidence"]
    pd.testing.assert_frame_equal(
        alone.tables["points"][columns], both.tables["points"][columns][:12]
    )


def test_short_and_still_tracks_are_listed(table, saved):
    odd = pd.DataFrame({"track": [90, 91, 91] + [92] * 9, "frame": [0, 0, 1, *range(9)]})
    result = segment(pd.concat([table.query("track < 3"), odd.assign(x=1.0, y=2.0)]), weights=saved)
    skipped = result.tables["tracks"]["skipped"].str[:9].tolist()
    assert skipped == ["", "", "", "too short", "too short", "constant "]
    assert result.tables["points"]["state"].isna().sum() == 12


@pytest.mark.parametrize("option", [{"drop": 0}, {"recluster": "1"}])
def test_a_state_is_divided_without_training(table, result, saved, option):
    divided = segment(table, weights=saved, states=2, **option)
    state = divided.tables["points"]["state"]
    assert np.array_equal(state.notna(), result.tables["points"]["state"] == 1)
    assert any("do not bear out" in note for note in divided.summary["notes"])
    again = segment(table, weights=replace(divided, plots={}).save("divided"))
    assert again.tables["points"]["state"].equals(state)


def test_reclustering_finds_a_planted_rare_event(table, saved):
    event = (table["track"] < 12) & table["frame"].between(40, 80)
    event &= event.groupby(table["track"]).transform(lambda e: table["label"][e.index][e].all())
    planted = table.assign(x=table["x"] + 0.35 * event.groupby(table["track"]).cumsum())
    result = segment(planted, weights=saved, recluster=[1])
    found = result.tables["points"]["state"].fillna(0) == 1
    assert result.summary["states"] == 2 and np.sum(found != event) < 0.15 * event.sum()


@pytest.mark.integration
def test_the_paper_s_recipe_with_two_intensities_their_sigma_and_the_mask(table):
    table = table.query("track < 4").assign(a=lambda t: 5 + t["label"], b=lambda t: t["u"])
    paper = {"recipe": "paper", "states": 2, "window": 10, "trainer": {"max_steps": 5}}
    first = segment(table, **paper, positions="unused", channels="a")
    points = first.tables["points"]
    assert np.mean(points["state"] == table["label"]) > 0.9 and "x_denoised" not in points
    assert list(first.tables["criteria"]["states"]) == list(range(1, 11))

    sigma = table.assign(sigma=points["residual_sigma"])
    second = segment(sigma, **paper, positions="unused", channels="a,b,sigma")
    assert second.tables["points"]["sigma_denoised"].notna().equals(sigma["sigma"].notna())
    assert second.plots["centres_2"].figure().axes[0].get_ylabel() == "sigma"

    folder = replace(second, plots={}).save("run")
    masked = segment(sigma, weights=folder, states=2, mask={"alpha": 0.5, "error": 1})
    assert 0.3 < masked.tables["points"]["state"].isna().mean() < 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": 0}, "earlier run"),
        ({"recipe": "paper"}, "Give states="),
        ({"channels": "u"}, "has no network"),
        ({"recipe": "default", "positions": "shifted"}, "need recipe=paper"),
        ({"recipe": "default", "channels": "remark"}, "must hold numbers"),
        ({"recipe": "paper", "states": 2, "channels": "uu"}, "Did you mean 'u'"),
        ({"window": 700}, "Shorten the window"),
        ({"weights": "."}, "has no states.json"),
        ({"weights": ".", "window": 9}, "trains nothing"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(SptlabError, match=message):
        segment(table, **options)


@pytest.mark.integration
@pytest.mark.parametrize("dims", [1, 3])
def test_the_default_finds_states_that_only_a_channel_shows(dims):
    table = switching(15, dims, fast=SLOW)
    kicks = np.random.default_rng(1).normal(size=len(table)) * np.where(table["label"], 3, 1)
    table["angle"] = np.where(table.index % 200, 40 + kicks, np.nan)
    result = segment(table, recipe="default", channels="angle")
    state = result.tables["points"]["state"]
    assert result.summary["states"] == 2 and state.isna().equals(table["angle"].isna())
    assert abs(np.mean(state == table["label"]) - 0.5) > 0.42
    words = sorted(result.tables["features"]["description"].str.split(" [(]").str[0])
    assert words == ["angle changes faster", "steadier angle"]
    again = segment(table, weights=result.save("run"))
    assert np.mean(again.tables["points"]["state"] == state) > 0.995


@pytest.mark.integration
def test_the_default_takes_dim_and_bright_particles_for_one_state():
    rng = np.random.default_rng(0)
    paths = rng.normal(size=(60, 100, 2)).cumsum(axis=1)
    paths += rng.normal(size=paths.shape) * rng.lognormal(0, 0.5, (60, 1, 1))
    assert sptlab.segment(sptlab.Tracks.from_stack(paths)).summary["states"] == 1


@pytest.mark.integration
def test_a_brightness_that_differs_among_particles_adds_no_state():
    table, rng = switching(20), np.random.default_rng(1)
    brightness = rng.lognormal(7, 0.3, 20)[table["track"]] * np.exp(-table["frame"] / 600)
    table["intensity"] = brightness * rng.normal(1, 0.1, len(table))
    result = segment(table, recipe="default", channels="intensity")
    assert result.summary["states"] == 2
    assert np.mean(result.tables["points"]["state"] == table["label"]) > 0.95
    again = segment(table, weights=result.save("run"))
    assert np.mean(again.tables["points"]["state"] == table["label"]) > 0.95


@pytest.mark.integration
def test_the_default_learns_from_short_tracks():
    rng, left = np.random.default_rng(0), np.arange(500) % 2
    heading = np.cumsum(rng.normal(0.6 * left[:, None] - 0.3, 0.2, (500, 20)), axis=1)
    heading += rng.uniform(0, 2 * np.pi, (500, 1))
    steps = np.stack([np.cos(heading), np.sin(heading)], -1) + rng.normal(0, 0.3, (500, 20, 2))
    result = sptlab.segment(sptlab.Tracks.from_stack(steps.cumsum(axis=1)))
    assert result.summary["states"] == 2
    assert abs(np.mean(result.tables["points"]["state"] == left.repeat(20)) - 0.5) > 0.45


@pytest.mark.integration
def test_conditions_are_compared_under_one_set_of_states(table):
    quick = switching(dwell=20, seed=1).assign(track=lambda t: t["track"] + 40)
    both = pd.concat([table.assign(condition="long"), quick.assign(condition="short")])
    result = segment(both.assign(movie=both["track"] // 10))
    differences = result.tables["comparisons"].set_index("quantity")
    assert differences.loc["dwell_0", "p_value"] < 0.01 < differences.loc["D_1", "p_value"]


def test_a_stay_far_longer_than_the_tracks_is_a_bound():
    rng = np.random.default_rng(0)
    fast = (np.arange(500)[:, None] + np.cumsum(rng.random((500, 10)) < 0.005, axis=1)) % 2
    paths = np.cumsum(rng.normal(size=(500, 10, 2)) * (1 + 5 * fast[..., None]), axis=1)
    summary = sptlab.segment(sptlab.Tracks.from_stack(paths), recipe="hmm").summary
    assert np.isnan([summary["dwell_0"], summary["dwell_0_q95"]]).all()
    assert summary["dwell_0_q05"] == 9 and any("lower bound" in n for n in summary["notes"])
    assert summary["share_0_q05"] < 0.5 < summary["share_0_q95"] < 0.56
    assert any("count points, not molecules" in note for note in summary["notes"])


def test_a_saved_model_refuses_what_it_cannot_read(table, saved):
    for tracks in (read(table, dt=2 * DT), read(table.drop(columns="y"))):
        with pytest.raises(SptlabError, match=r"were learnt from tracks that are 2D, in µm"):
            sptlab.analyze("segment", tracks, weights=saved)
    with pytest.raises(SptlabError, match="states 0 to 1 only"):
        segment(table, weights=saved, drop=2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved["finder"].update(lags=[1, 2]),
        lambda saved: saved["finder"].update(kind="os.system"),
        lambda saved: saved["levels"][0]["variance"].pop(),
        lambda saved: saved["levels"][0].update(start=[-1, 2]),
        lambda saved: saved["levels"][0].update(start=["a", {}]),
    ],
)
def test_a_damaged_model_is_refused(table, saved, tmp_path, damage):
    path = shutil.copytree(saved, tmp_path / "copy") / "states.json"
    content = json.loads(path.read_text(encoding="utf-8"))
    damage(content)
    path.write_text(json.dumps(content))
    with pytest.raises(SptlabError, match="is damaged"):
        segment(table, weights=path.parent)


def test_the_command_refuses_mixed_frame_rates(table, capsys):
    for name, dt in {"a.csv": 0.02, "b.csv": 0.05}.items():
        table.assign(**{"t (s)": dt * table["frame"], "x": table["x"] + dt}).to_csv(
            name, index=False
        )
    assert main(["analyze", "segment", "a.csv", "b.csv"]) == 1
    assert "each frame rate by itself" in capsys.readouterr().err


@pytest.mark.slow
def test_t_cells_rest_and_run(recordings):
    states = sptlab.analyze("segment", recordings / "imaris").tables["states"]
    assert len(states) > 1 and states["D"].iloc[-1] > 10 * states["D"].iloc[0]


@pytest.mark.slow
def test_beads_in_water_are_one_state(recordings):
    beads = recordings / "trackpy" / "beads_in_water.csv"
    summary = sptlab.analyze("segment", beads, dt=1 / 24, pixel_size=100 / 285, drift=True).summary
    assert summary["states"] == 1 and summary["D_0"] == pytest.approx(0.409, rel=0.05)


def test_a_saved_model_refuses_tracks_that_are_in_none_of_its_states(saved):
    table = switching(10, seed=3)
    with pytest.raises(SptlabError, match="do not describe these tracks"):
        segment(table.assign(x=30 * table["x"], y=30 * table["y"]), weights=saved)


@pytest.mark.parametrize("sizes", [[1], [1, 3.2]])
@pytest.mark.integration
def test_a_spread_of_mobility_under_a_common_noise_adds_no_state(sizes):
    rng = np.random.default_rng(0)
    state = (np.arange(120) // 40 + rng.integers(2, size=(80, 1))) % len(sizes)
    size = np.array(sizes)[state] * rng.lognormal(0, 0.3, (80, 1))
    paths = np.cumsum(rng.normal(size=(80, 120, 2)) * size[..., None], axis=1)
    tracks = sptlab.Tracks.from_stack(paths + rng.normal(0, 0.7, paths.shape))
    result = sptlab.analyze("segment", tracks, recipe="hmm")
    assert result.summary["states"] == len(sizes)


@pytest.mark.integration
def test_the_hmm_recipe_imports_no_lightning(table):
    table.query("track < 3").to_csv("a.csv", index=False)
    script = (
        "import sys, sptlab; sptlab.analyze('segment', 'a.csv', recipe='hmm'); "
        "assert not {'pytorch_lightning', 'hydra'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
