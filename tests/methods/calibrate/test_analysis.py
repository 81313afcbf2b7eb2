import json
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

import sptlab
from sptlab import SptlabError
from sptlab.cli import main
from sptlab.methods.calibrate.simulate import Trap
from sptlab.methods.calibrate.windows import Windows, covariances, noise_limit

KT = 4.141947
KNOWN = {"unit": "um", "dt": 0.01, "temperature": 300}
TRAPS = {
    "harmonic": {"k": 20.0},
    "double_well": {"L": 1.2, "barrier": 2.0},
    "rotational": {"k": 30.0, "gamma_omega": -45.0},
    "switching": {"k_low": 20.0, "k_high": 150.0, "period": 1.7},
}


@cache
def paths(field="harmonic", samples=10_000, count=1, exposure=0.8, noise=0.2, **changes):
    """A bead of friction 2 fN s/µm, far from the origin."""
    priors = {name: {"range": value} for name, value in (TRAPS[field] | changes).items()}
    trap = Trap(
        field=field,
        dims=2 if field == "rotational" else 1,
        parameters=priors,
        **{"dt": 0.01, "temperature": 300, "friction": 2, "substeps": 26, "settling": 0},
        exposure=exposure,
        noise=noise,
    )
    values = trap.values(np.zeros((count, len(trap.priors))))
    return trap.record(values, samples, np.random.default_rng(1)) + 50


def table(stack):
    count, samples, dims = stack.shape
    frame = pd.DataFrame(stack.reshape(-1, dims), columns=["x", "y"][:dims])
    return frame.assign(track=np.repeat(range(count), samples), frame=[*range(samples)] * count)


def calibrate(data, field="harmonic", **options):
    data = table(data) if isinstance(data, np.ndarray) else data
    return sptlab.analyze("calibrate", data, field=field, **KNOWN | options)


def assert_near(summary, truth):
    """Within twice the 90% interval, which must itself be narrow."""
    for name, true in truth.items():
        low, value, high = (summary[name + suffix] for suffix in ("_q05", "", "_q95"))
        assert low < value < high
        assert abs(value - true) < high - low < 0.6 * abs(true), name


@pytest.mark.parametrize("field", TRAPS)
@pytest.mark.integration
def test_each_field_is_found_behind_a_camera_and_drawn(field):
    result = calibrate(paths(field, 20_000), field)
    assert_near(result.summary, TRAPS[field] | {"friction": 2})
    assert result.summary["verdict"] == "the field fits"
    for name, true in {"exposure": 0.008, "localization_error": 0.2 * (0.01 * KT) ** 0.5}.items():
        low, high = (result.summary[name + end] for end in ("_q05", "_q95"))
        assert abs(result.summary[name] - true) < high - low
    assert set(TRAPS[field]) < set(result.tables["windows"]) & set(result.tables["classical"])
    assert result.plots["field"].figure().axes[0].get_xlabel()


def test_scale_shift_frame_rate_temperature_and_row_order():
    plain = calibrate(paths()).summary
    moved = table(paths() * 1e-3 + 1e4).sample(frac=1, random_state=0)
    other = calibrate(moved, dt=1e-5, temperature=150, viscosity=0.5).summary
    assert other["k"] == pytest.approx(plain["k"] * 1e6 / 2, rel=0.015)
    assert other["friction"] == pytest.approx(plain["friction"] * 1e3 / 2, rel=0.015)
    assert calibrate(paths()).summary == plain


@pytest.mark.integration
def test_rotating_the_plane_keeps_the_sense_and_mirroring_reverses_it():
    stack, turn = paths("rotational"), np.array([[0.6, 0.8], [-0.8, 0.6]])
    plain, turned, mirrored = (
        calibrate(data, "rotational").summary for data in (stack, stack @ turn, stack[..., ::-1])
    )
    assert turned["gamma_omega"] == pytest.approx(plain["gamma_omega"], rel=0.015)
    assert mirrored["gamma_omega"] == pytest.approx(-plain["gamma_omega"], rel=0.03)


@pytest.mark.integration
def test_the_whole_recording_lacks_the_bias_of_windows_that_are_short_for_the_trap():
    result = calibrate(paths(samples=200_000, k=0.7), stride=1)
    assert result.tables["windows"]["k_variance"].median() > 1.5 * 0.7
    assert_near(result.summary, {"k": 0.7})
    stiff, slack = (
        calibrate(paths(k=k), stride=1).tables["windows"]["at_edge"] for k in (20.0, 0.7)
    )
    assert slack.any() and not stiff.any()


def test_blur_that_misleads_equipartition_does_not_mislead_the_estimate():
    result = calibrate(paths(samples=30_000, k=150.0, exposure=1, noise=0))
    assert result.tables["classical"].set_index("method")["k"]["variance"] > 1.2 * 150
    assert_near(result.summary, {"k": 150})


def test_a_known_camera_narrows_the_interval():
    stack = paths(samples=30_000, k=200.0, exposure=0.5, noise=0.3)
    error = 0.3 * np.sqrt(2 * KT * 0.01 / 2)
    blind, told = (
        calibrate(stack, **o).summary
        for o in ({}, {"exposure": 0.005, "localization_error": error})
    )
    assert_near(told, {"k": 200})
    assert told["k_q95"] - told["k_q05"] < blind["k_q95"] - blind["k_q05"]


@pytest.mark.integration
def test_a_period_longer_than_a_window_gets_a_stride():
    result = calibrate(paths("switching", 60_000, k_low=3.0, k_high=30.0, period=25.0), "switching")
    assert result.tables["tracks"]["stride"][0] > 2
    assert result.summary["period"] == pytest.approx(25, rel=0.02)
    assert any("stride" in note for note in result.summary["notes"])


def test_stride_is_the_same_as_dropping_the_samples():
    camera = {"exposure": 0.008, "localization_error": 0.04}
    kept = calibrate(paths()[:, ::5], dt=0.05, stride=1, **camera).summary
    assert calibrate(paths(), stride=5, **camera).summary["k"] == pytest.approx(kept["k"], rel=1e-3)


@pytest.mark.parametrize(("exposure", "noise"), [(1, 0.05), (1, 0.6), (0, 0.3)])
def test_the_noise_limit_is_above_the_noise_and_near_it_under_full_blur(exposure, noise):
    limit = noise_limit(paths(k=2.0, exposure=exposure, noise=noise)[0], np.arange(10_000))
    assert noise < limit / np.sqrt(KT * 0.01) < noise + (0.15 if exposure else 0.3)


@pytest.mark.integration
def test_no_window_spans_a_gap_and_what_is_left_out_is_counted():
    data = table(paths("rotational"))
    result = calibrate(data[~data["frame"].isin([2500, 2600, 7000])], "rotational", stride=1)
    windows = result.tables["windows"]
    assert (windows["last_frame"] - windows["first_frame"] == 999).all()
    for gap in (2500, 2600, 7000):
        assert not (windows["first_frame"].le(gap) & windows["last_frame"].ge(gap)).any()
    assert any(note.startswith("99 samples") for note in result.summary["notes"])
    assert_near(result.summary, {"k": 30})


def test_overlapping_windows_do_not_count_twice():
    def cut(samples):
        return Windows.cut(np.zeros((samples, 1)), np.arange(samples), 1, 200, 1000)

    assert (cut(3000).count, cut(450).length, cut(199)) == (3, 400, None)
    assert cut(1001).count == pytest.approx(1, abs=0.01)


def test_a_track_does_not_depend_on_its_neighbours_and_short_ones_are_listed():
    data = table(paths(samples=2000, count=3))
    data = data[(data["track"] != 1) | (data["frame"] < 150)]
    tracks = calibrate(data).tables["tracks"]
    assert tracks["skipped"].str.contains("too short").tolist() == [False, True, False]
    assert tracks["k"][2] == calibrate(data[data["track"] == 2]).summary["k"]


@pytest.mark.parametrize(
    ("field", "stack", "reason"),
    [
        ("harmonic", lambda: paths(k=1e-6), "not trapped"),
        ("harmonic", lambda: paths(k=5000.0), "sampled too slowly"),
        ("harmonic", lambda: paths(samples=200, k=0.5), "too short"),
        ("double_well", lambda: paths(), "cannot tell"),
        ("double_well", lambda: paths("double_well", barrier=25.0, L=3.0), "cannot tell"),
        ("double_well", lambda: abs(paths("double_well", 30_000, barrier=6.0) - 50), "one well"),
        ("switching", lambda: paths(), "cannot tell"),
    ],
)
@pytest.mark.integration
def test_a_recording_that_cannot_tell_gives_no_number(field, stack, reason):
    result = calibrate(stack(), field)
    assert reason in result.summary["verdict"]
    assert reason in result.tables["tracks"]["skipped"][0]
    assert all(np.isnan(result.summary[name]) for name in TRAPS[field])


@pytest.mark.integration
def test_free_diffusion_is_seldom_taken_for_a_trap():
    tracks = calibrate(paths(samples=1500, count=8, k=1e-6)).tables["tracks"]
    assert tracks["k"].notna().sum() <= 1


@pytest.mark.integration
def test_noise_far_above_the_steps_gets_a_stride_or_no_number():
    stack = paths("rotational", samples=100_000, k=0.5, gamma_omega=1.0, noise=2.0)
    assert_near(calibrate(stack, "rotational").summary, {"k": 0.5, "friction": 2})
    assert "localisation error" in calibrate(stack, "rotational", stride=1).summary["verdict"]


@pytest.mark.integration
def test_an_unknown_filter_is_named_and_gives_no_number():
    stack = paths("rotational", samples=100_000, k=5.0, gamma_omega=5.0, noise=0)
    stack = lfilter([0.35], [1, -0.65], stack - 50, axis=1)
    summary = calibrate(stack, "rotational").summary
    assert np.isnan(summary["k"]) and "detector=" in summary["verdict"]


@pytest.mark.integration
def test_a_stride_that_would_alias_the_rotation_gives_no_number():
    result = calibrate(paths("rotational", k=5.0, gamma_omega=100.0), "rotational", stride=11)
    assert "turns too far" in result.summary["verdict"]


def glitches():
    stack = paths().copy()
    stack[0, ::200] += 3
    return stack


@pytest.mark.parametrize(
    ("field", "stack", "finding"),
    [
        ("harmonic", lambda: paths("double_well", 30_000), "not harmonic"),
        ("harmonic", lambda: np.hstack([paths(), paths(k=60.0)]), "windows disagree"),
        ("harmonic", glitches, "tracking errors"),
        ("rotational", lambda: paths("rotational") + np.arange(10_000)[:, None] / 5000, "wanders"),
        ("rotational", lambda: paths("rotational") + np.sin(np.c_[:10_000] / 10) / 2, "MSD"),
    ],
)
@pytest.mark.integration
def test_a_bad_fit_comes_with_its_verdict(field, stack, finding):
    result = calibrate(stack(), field)
    assert finding in result.summary["verdict"]
    assert "fits badly" in result.overview["Result"]["meaning"][0]
    assert result.summary["k"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"field": None}, "field= is needed"),
        ({"field": "harmonik"}, "Did you mean 'harmonic'"),
        ({"temperature": None}, "temperature="),
        ({"temperature": 25}, "kelvin"),
        ({"unit": None, "field": "switching"}, "unit= or pixel_size="),
        ({"radius": 1, "field": "switching"}, "radius= does not apply"),
        ({"dt": None}, "dt="),
        ({"field": "rotational"}, "needs the coordinate y"),
        ({"centre": "origin"}, "finds the centre by itself"),
    ],
)
def test_a_mistake_names_its_mend(options, message):
    with pytest.raises(SptlabError, match=message):
        calibrate(paths(), **options)


@pytest.mark.integration
def test_weights_for_one_bead_refuse_other_recordings():
    names = ("variance", "autocorrelation", "power_spectrum", "forma", "likelihood")
    quick = [f"baselines.{name}=null" for name in names] + ["trainer.max_steps=60", "debug=default"]
    own = {"weights": sptlab.train("calibrate_harmonic", *quick).path, "centre": "data"}
    ideal = paths(exposure=0, noise=0) * np.sqrt(2 / 1.885)
    assert_near(calibrate(ideal, **own).summary, {"k": 20 * 1.885 / 2})
    for stack, options, message in [
        (ideal, {"dt": 0.03}, "0.01 s apart"),
        (ideal * 1.5, {}, "another bead or camera"),
        (paths(exposure=1, noise=0), {}, "another bead or camera"),
        (ideal, {"field": "switching"}, "trained on the harmonic field"),
        (ideal, {"centre": None}, "centre=origin"),
    ]:
        with pytest.raises(SptlabError, match=message):
            calibrate(stack, **own | options)


@pytest.mark.integration
def test_the_command_writes_its_files_without_lightning(tmp_path):
    table(paths()).to_csv("bead.csv", index=False)
    words = ["analyze", "calibrate", "bead.csv", "field=harmonic", "out=o", "windows=40"]
    words += [f"{name}={value}" for name, value in KNOWN.items()]
    code = f"import sys, sptlab.cli as c; assert not c.main({words}); "
    code += "assert not {'pytorch_lightning', 'wandb', 'hydra'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    summary = json.loads((tmp_path / "o/summary.json").read_text())
    assert summary["units"]["k"] == "fN/µm"
    assert_near(summary, {"k": 20})
    assert len(pd.read_csv("o/windows.csv")) == 40


def test_a_file_without_a_usable_track_still_gets_a_report(capsys):
    table(paths(samples=20)).to_csv("bead.csv", index=False)
    words = [f"{name}={value}" for name, value in KNOWN.items()]
    assert main(["analyze", "calibrate", "bead.csv", "field=harmonic", *words]) == 0
    assert "too short" in capsys.readouterr().out


EXPERIMENTS = {
    "harmonic": (1, 1, {"k": (0.85, 1.45)}),
    "double_well": (2, 5, {"L": (1.55, 1.9), "barrier": (0.5, 1.9)}),
    "rotational": (3, 5, {"k": (14.5, 19.5), "gamma_omega": (7, 14)}),
    "switching": (4, 10, {"k_low": (2.8, 5), "k_high": (40, 58), "period": (19.6, 20.4)}),
}


@pytest.mark.parametrize("papers_stride", [True, False])
@pytest.mark.parametrize("field", EXPERIMENTS)
@pytest.mark.integration
def test_the_experiments_of_argun_et_al(recordings, field, papers_stride):
    number, stride, ranges = EXPERIMENTS[field]
    path = recordings / f"deepcalib/Data_Example{number}b.mat"
    last = (
        calibrate(path, field, stride=stride if papers_stride else None).tables["tracks"].iloc[-1]
    )
    for name, (low, high) in ranges.items():
        assert low < last[name] < high, name
    if field == "double_well":
        assert "not quartic" in last["verdict"]


def test_windows_of_the_harmonic_experiment_beat_the_variance_method(recordings):
    path = recordings / "deepcalib/Data_Example1b.mat"
    windows = calibrate(path, stride=1, windows=400).tables["windows"]
    ours, variance = ((windows[name] / 1.21 - 1).abs().mean() for name in ("k", "k_variance"))
    assert variance == pytest.approx(0.54, abs=0.02)
    assert ours < variance


def test_optical_tweezers(recordings):
    path = recordings / "tweezers/water.txt"
    summary = calibrate(path, unit="m", dt=None, columns={"x": 0, "t": 1}, temperature=295).summary
    assert summary["k"] == pytest.approx(1239, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("field", TRAPS)
def test_the_intervals_of_whole_recordings_hold_the_truth(field):
    tracks = calibrate(paths(field, 5000, count=100), field).tables["tracks"].query("skipped == ''")
    assert len(tracks) >= 90
    assert (tracks["verdict"] == "the field fits").mean() > 0.95
    for name, true in (TRAPS[field] | {"friction": 2}).items():
        assert (tracks[f"{name}_q05"].le(true) & tracks[f"{name}_q95"].ge(true)).mean() > 0.8


def plain_trap(k, samples=30_000, seed=0):
    """Friction 2 fN s/µm and no camera, from NumPy alone."""
    keep = np.exp(-k * 0.01 / 2)
    kicks = np.random.default_rng(seed).normal(size=samples) * np.sqrt(KT / k * (1 - keep**2))
    return lfilter([1], [1, -keep], kicks)[None, :, None]


@pytest.mark.parametrize(("k", "noise"), [(2, 1), (20, 1.5), (20, 3)])
@pytest.mark.integration
def test_noise_as_large_as_the_trap_is_fitted_with_it(k, noise):
    x = plain_trap(k)
    summary = calibrate(x + np.random.default_rng(5).normal(0, noise * x.std(), x.shape)).summary
    assert_near(summary, {"k": k, "localization_error": noise * x.std()})


def test_a_fast_noisy_detector_gives_the_trap_and_the_friction():
    x = plain_trap(0.2, 300_000)
    summary = calibrate(x + np.random.default_rng(5).normal(0, 0.16 * x.std(), x.shape)).summary
    assert_near(summary, {"k": 0.2, "friction": 2})


@pytest.mark.parametrize(("k", "options"), [(800, {}), (6000, {"exposure": 0.01})])
def test_a_blurred_trap_that_relaxes_within_a_frame_gives_no_number(k, options):
    summary = calibrate(paths(k=k, samples=20_000, exposure=1, noise=0), **options).summary
    assert np.isnan(summary["k"]) and "too slowly" in summary["verdict"]


@pytest.mark.integration
def test_an_oval_trap_is_named():
    oval = np.concatenate([plain_trap(20), plain_trap(26, seed=1)], axis=2)
    assert "one axis" in calibrate(oval, "rotational").summary["verdict"]


@pytest.mark.integration
def test_tracks_that_share_the_cores_get_the_results_of_one_core():
    threads, results = torch.get_num_threads(), []
    try:
        for cores in (1, 2):
            torch.set_num_threads(cores)
            results.append(calibrate(paths(samples=1000, count=3)).tables)
            assert torch.get_num_threads() == cores
    finally:
        torch.set_num_threads(threads)
    pd.testing.assert_frame_equal(*(tables["tracks"] for tables in results))


def test_gaps_change_no_covariance_but_for_the_pairs_that_they_take():
    x, frames = paths(samples=1000)[0], np.arange(1000)
    whole = covariances(x, frames, {1, 7})
    assert whole[7] == pytest.approx(x.var() - np.mean((x[7:] - x[:-7]) ** 2) / 2)
    twice = covariances(np.vstack([x, x]), np.append(frames, frames + 2000), {1, 7})
    assert twice == pytest.approx(whole)


def test_spread_windows_reach_every_stretch_and_no_gap():
    frames = np.concatenate([np.arange(202), np.arange(300, 350), np.arange(400, 601)])
    windows = Windows.cut(np.zeros((len(frames), 1)), frames, 1, 200, 200)
    assert windows.spread(99).tolist() == [0, 1, 2, 252, 253]
    assert windows.spread(3).tolist() == [0, 2, 253]
