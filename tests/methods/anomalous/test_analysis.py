"""The shipped analysis, on tracks from simulators that share no code with those it learnt from."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import cholesky, toeplitz
from scipy.signal import lfilter

import sptlab
from sptlab.methods.anomalous.hypotheses import MODELS

FINE = 8  # simulated steps in a frame


def brownian(rng, count, steps):
    return rng.normal(size=(count, steps, 2)).cumsum(axis=1)


def fractional(rng, count, steps, alpha):
    lag = np.arange(steps)
    covariance = ((lag + 1) ** alpha - 2 * lag**alpha + np.abs(lag - 1) ** alpha) / 2
    root = cholesky(toeplitz(covariance), lower=True)
    return (root @ rng.normal(size=(count, steps, 2))).cumsum(axis=1)


def scaled(rng, count, steps, alpha):
    sizes = np.sqrt(np.diff(np.arange(steps + 1) ** alpha))[:, None]
    return (sizes * rng.normal(size=(count, steps, 2))).cumsum(axis=1)


def waiting(rng, count, steps, alpha):
    times = 3 * (1 + rng.pareto(alpha, (count, steps))).cumsum(axis=1)
    jumps = np.array([np.searchsorted(own, np.arange(steps)) for own in times])
    return np.take_along_axis(brownian(rng, count, steps), jumps[..., None], axis=1)


def flying(rng, count, steps, alpha):
    times = FINE * (1 + rng.pareto(3 - alpha, (count, steps))).cumsum(axis=1)
    flight = np.array([np.searchsorted(own, np.arange(steps)) for own in times])
    angle = np.take_along_axis(rng.uniform(0, 2 * np.pi, (count, steps)), flight, axis=1)
    return np.stack([np.cos(angle), np.sin(angle)], axis=2).cumsum(axis=1)


def trapped(rng, count, steps):
    return lfilter([1], [1, -0.97], rng.normal(size=(count, steps, 2)), axis=1)


def spiral(rng, count, steps):
    time = np.arange(steps) / FINE
    angle = rng.uniform(0.1, 0.5, (count, 1)) * time + rng.uniform(0, 7, (count, 1))
    return time[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=2)


def filmed(motion, *parameters, count=60, frames=100, noise=0.3, missing=0.1):
    """With an open shutter, noise in units of the step, and missing frames."""
    rng = np.random.default_rng(1)
    paths = motion(rng, count, frames * FINE, *parameters)
    paths = paths.reshape(count, frames, FINE, 2).mean(axis=2)
    paths += noise * np.diff(paths, axis=1).std() * rng.normal(size=paths.shape)
    table = sptlab.Tracks.from_stack(paths).to_frame().drop(columns="file")
    return table[rng.random(len(table)) >= missing]


def analyse(table, **options):
    return sptlab.anomalous(sptlab.read(table), **options)


@pytest.mark.parametrize(
    ("model", "motion", "alpha"),
    [
        ("brownian", brownian, ()),
        ("fbm", fractional, (0.6,)),
        ("fbm", fractional, (1.5,)),
        ("sbm", scaled, (0.5,)),
        ("ctrw", waiting, (0.7,)),
        ("lw", flying, (1.5,)),
    ],
)
def test_a_file_gets_its_model_and_exponent_through_blur_noise_and_gaps(model, motion, alpha):
    result, truth = analyse(filmed(motion, *alpha)), alpha[0] if alpha else 1
    summary, tracks = result.summary, result.tables["tracks"]
    assert summary["model"] == model
    assert summary["alpha"] == pytest.approx(truth, abs=0.1)
    assert (tracks["model"] == model).mean() > 0.8
    assert ((tracks["alpha_q05"] <= truth) & (truth <= tracks["alpha_q95"])).mean() > 0.8


@pytest.mark.parametrize(("model", "motion"), [("confined", trapped), ("other", spiral)])
def test_motion_without_a_power_law_is_named_and_has_no_mean_exponent(model, motion):
    result = analyse(filmed(motion, frames=200))
    assert result.summary["model"] == model
    assert np.isnan(result.summary["alpha"])
    assert (result.tables["tracks"]["model"] == model).mean() > 0.8


def test_stuck_particles_do_not_lower_the_exponent():
    table = filmed(brownian, count=100)
    stuck = table["track"] < 40
    table.loc[stuck, ["x", "y"]] = np.random.default_rng(2).normal(0, 0.7, (stuck.sum(), 2))
    summary = analyse(table).summary
    assert summary["immobile_share"] == pytest.approx(0.4, abs=0.1)
    assert summary["alpha"] == pytest.approx(1, abs=0.08)


def test_without_pooling_a_track_does_not_depend_on_its_file():
    table = filmed(fractional, 0.6, count=10, frames=30)
    among = analyse(table, pool=False).tables["tracks"]
    alone = analyse(table[table["track"] == 0]).tables["tracks"]
    assert among["alpha"][0] == pytest.approx(alone["alpha"][0], abs=1e-4)


def test_the_order_of_the_tracks_does_not_matter():
    table = filmed(brownian, count=30, frames=30)
    first, second = analyse(table), analyse(table.assign(track=29 - table["track"]))
    assert first.summary["alpha"] == pytest.approx(second.summary["alpha"], abs=1e-3)


def test_every_track_gets_a_result_or_a_reason():
    table = filmed(brownian, count=4, frames=60, missing=0)
    short = (table["track"] == 0) & (table["frame"] >= 9)
    sparse = (table["track"] == 1) & (table["frame"] % 4 > 0)
    tracks = analyse(table[~short & ~sparse]).tables["tracks"]
    assert [reason.split(":")[0] for reason in tracks["skipped"]] == [
        "too short",
        "too many gaps",
        "",
        "",
    ]
    assert tracks["alpha"].isna().tolist() == [True, True, False, False]
    assert tracks[[f"p_{name}" for name in MODELS]][2:].sum(axis=1).tolist() == pytest.approx(
        [1, 1]
    )


def test_a_file_with_no_usable_track_has_an_empty_result():
    assert np.isnan(analyse(filmed(brownian, count=3, frames=6, missing=0)).summary["alpha"])


@pytest.mark.integration
def test_each_file_has_its_own_row_and_the_report_is_written(tmp_path):
    filmed(brownian, count=30).to_csv("free.csv", index=False)
    filmed(fractional, 0.5, count=30).to_csv("crowded.csv", index=False)
    sptlab.analyze("anomalous", "free.csv", "crowded.csv", out="out")
    files = pd.read_csv("out/files.csv").set_index("file")
    assert files["model"].to_dict() == {"free.csv": "brownian", "crowded.csv": "fbm"}
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["alpha"] == pytest.approx(files["alpha"].mean(), abs=0.02)
    assert len(list(tmp_path.glob("out/figures/*.png"))) >= 3
