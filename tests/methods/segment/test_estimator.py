import numpy as np
import pandas as pd
import pytest

import sptlab
from sptlab.errors import SptlabError
from sptlab.methods.segment.estimator import learn
from sptlab.training.config import build, compose

SMALL = [
    *(f"data.{name}_size=2000" for name in ("train", "test")),
    "data.validation_size=0",
    "trainer.max_steps=20",
    "trainer.validations=1",
]
NARROW = ["model.network.hidden=16", "model.finder.most_states=2"]


pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("no_figures")]


def test_the_hmm_beats_k_means_denoises_and_is_scored_again():
    overrides = [
        "model=autoregressive_hmm",
        "data=mode_switch",
        "baselines.autoregressive_hmm=null",
    ]
    run = sptlab.train("segment", *overrides, *SMALL, "data.train_size=12000")
    assert run.metrics["f1"] > max(0.93, run.metrics["kmeans_log_msd/f1"])
    assert run.metrics["rmse"] < 0.85 * 1.5
    assert sptlab.evaluate(run).metrics == run.metrics


def test_training_finds_states_that_no_linear_law_tells_apart():
    overrides = ["data=same_steps", "data.pattern=rail", *SMALL, "data.train_size=9000"]
    run = sptlab.train("segment", *overrides, "trainer.max_steps=400", "model.states=auto")
    assert run.metrics["f1"] > 0.95 and run.metrics["states"] == 2
    assert run.metrics["autoregressive_hmm/f1"] < 0.7
    assert sptlab.evaluate(run).metrics == run.metrics
    assert sptlab.train("segment", *overrides, "trainer.max_steps=1").metrics["f1"] < 0.8


def test_the_paper_s_recipe_reads_an_angle_beside_its_baselines():
    angle = ["data=fbm_regimes_angle", "data.frames=2000", "model.network.channels=[angle]"]
    run = sptlab.train("paper/segment", *angle, *SMALL, *NARROW, "baselines.dcmss=null")
    assert run.metrics["f1"] > 0.4  # one label for all has 0.17
    assert run.metrics["autocorrelation_error"] > 0
    assert run.metrics["kmeans_log_msd/f1"] > run.metrics["kmeans_velocity/f1"] > 0.2


def test_the_drift_hmm_tells_slow_from_fast():
    overrides = [
        "model=drift_hmm",
        "baselines.autoregressive_hmm=null",
        "data.frames=2000",
        "data.noise=0.2",
        *SMALL,
    ]
    assert sptlab.train("segment", *overrides).metrics["f1"] > 0.7  # one label for all has 0.33


def small_tracks():
    return build(compose(["data=slow_fast", "data.frames=1000", *SMALL])["data"], "data").training


@pytest.mark.parametrize("model", ["deep_sees_lstm", "deep_sees_ae", "deep_sees_vae"])
def test_each_ablation_labels_every_point(model):
    overrides, tracks = (
        ["experiment=paper/segment", f"model={model}", *SMALL, *NARROW],
        small_tracks(),
    )
    segmentation, _ = learn(tracks, 2, overrides)
    assert set(segmentation.label(tracks).state) == {0, 1}
    assert bool(segmentation.denoise(tracks, 0)) == (model != "deep_sees_lstm")


def test_the_best_of_several_seeds_is_kept():
    overrides, tracks = ["experiment=paper/segment", *SMALL, *NARROW], small_tracks()
    each = [learn(tracks, 2, [*overrides, f"seed={seed}"])[1].merit for seed in range(2)]
    assert each[0] != each[1]
    assert learn(tracks, 2, [*overrides, "model.seeds=2"])[1].merit == max(each)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_recording_is_learnt_without_labels_and_scored_by_any(labelled):
    rng, tracks = np.random.default_rng(0), []
    for track in range(100):
        frame = np.arange(rng.integers(20, 60))
        fast = (frame // 25 + track) % 2
        x, y = np.cumsum(rng.normal(size=(2, len(frame))) * (0.1 + 0.4 * fast), axis=1)
        state = np.where(frame % 7, fast, np.nan)
        tracks.append(
            pd.DataFrame({"track": track, "frame": frame, "x": x, "y": y, "state": state})
        )
    pd.concat(tracks).drop(columns=[] if labelled else "state").to_csv("cell.csv", index=False)
    run = sptlab.train("segment", "data=recorded", "data.path=cell.csv", "trainer.max_steps=20")
    assert run.metrics["states"] == 2 and ("f1" in run.metrics) == labelled
    assert not labelled or run.metrics["f1"] > 0.95
    assert sptlab.evaluate(run).metrics == run.metrics


def test_a_data_set_of_windows_is_refused():
    with pytest.raises(SptlabError, match="whole tracks"):
        sptlab.train("segment", "data=fbm", "baselines.kmeans_log_msd=null")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "target"),
    [("slow_fast", 0.987), ("fbm_regimes", 0.996), ("mode_switch", 0.957), ("same_steps", 0.97)],
)
def test_the_default_meets_its_target(data, target):
    f1 = [sptlab.train("segment", f"data={data}", f"seed={s}").metrics["f1"] for s in range(5)]
    assert np.mean(f1) >= target and np.ptp(f1) <= 0.02


@pytest.mark.slow
def test_the_paper_s_recipe_beats_the_paper_s_features():
    run = sptlab.train("paper/segment", "trainer.max_steps=5000", "data.validation_size=0")
    assert run.metrics["f1"] > max(0.85, run.metrics["kmeans_raw/f1"], run.metrics["kmeans_msd/f1"])


def test_the_validation_curve_ends_at_the_run_s_score_and_changes_nothing(monkeypatch, no_figures):
    overrides = ["data.frames=2000", *SMALL, "trainer.validations=2"]
    unwatched = sptlab.train("segment", *overrides)
    monkeypatch.setattr("sptlab.methods.segment.estimator.SEARCH", 10)
    run = sptlab.train("segment", *overrides, "data.validation_size=2000")
    curves = pd.read_csv(run.path / "curves.csv").pivot_table("value", "step", "name", "last")
    assert curves[["val/f1", "val/loss"]].dropna().index.tolist() == [10, 20]
    assert curves["val/f1"][20] == pytest.approx(run.metrics["val/f1"])
    assert run.metrics["rmse"] == unwatched.metrics["rmse"]
