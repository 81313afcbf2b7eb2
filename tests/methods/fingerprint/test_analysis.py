import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

import sptlab
from sptlab import SptlabError
from sptlab.cli import main
from sptlab.methods.fingerprint.features import PAPER


def movie(seed, count=40, points=30, size=1.0, dims=2, gaps=0.0, drift=0.0, error=0.0):
    rng = np.random.default_rng(seed)
    steps = size * rng.normal(size=(count, points, dims)) + drift * rng.choice(
        [-1, 1], (count, 1, 1)
    )
    noise = np.random.default_rng([1, seed]).normal(0, error, steps.shape)
    table = sptlab.Tracks.from_stack(steps.cumsum(axis=1) + noise).to_frame().drop(columns="file")
    return table[rng.random(len(table)) >= gaps].assign(track=lambda t: t["track"] + 1000 * seed)


def folders(**conditions):
    for name, movies in conditions.items():
        Path(name).mkdir()
        for index, table in enumerate(movies):
            table.to_csv(f"{name}/cell{index}.csv", index=False)
    return list(conditions)


def analyze(*sources, **options):
    return sptlab.analyze("fingerprint", *sources, permutations=99, **options)


@pytest.mark.integration
def test_folders_are_conditions_and_movies_are_held_out(capsys):
    paths = folders(
        wild=[movie(k) for k in range(4)], mutant=[movie(k, size=1.6) for k in range(4, 8)]
    )
    assert main(["analyze", "fingerprint", *paths, "out=result"]) == 0
    assert "The conditions move differently" in capsys.readouterr().out
    summary = json.loads(Path("result/summary.json").read_text("utf-8"))
    assert summary["f1"] > 0.95 and summary["chance"] == pytest.approx(0.5, abs=0.12)
    assert summary["p_value"] == pytest.approx(1 / 35) and summary["held_out"] == "movies"
    assert {"meanSL", "D"} & set(summary["ranking"][:4]) and not summary["length_separates"]
    assert "mutant has longer steps" in summary["sentence"].replace(
        "a larger diffusion coefficient", "longer steps"
    )
    tracks = pd.read_csv("result/tracks.csv")
    assert {*PAPER, "label", "predicted"} <= set(tracks) and len(tracks) == 320
    assert (tracks["label"] == tracks["file"].str.split("/").str[0]).all()
    assert (tracks.groupby("file")["fold"].nunique() == 1).all()
    assert pd.read_csv("result/points.csv")["state"].notna().sum() == 320 * 29
    assert {"confusion", "pca", "conditions_D"} <= {
        p.stem for p in Path("result/figures").iterdir()
    }
    assert analyze("wild/*.csv", "mutant/*.csv").summary["conditions"] == summary["conditions"]

    new = pd.concat([movie(20).assign(label="wild"), movie(21, size=1.6).assign(label="mutant")])
    new = pd.concat([new, movie(22, count=1, size=20)])
    applied = analyze(new, weights="result")
    assert applied.summary["f1"] > 0.95
    assert applied.tables["tracks"].iloc[-1][["predicted", "skipped"]].tolist() == [
        "",
        "unlike the tracks that the fingerprint learnt from, in meanSL",
    ]


def test_movies_that_differ_are_not_conditions_that_differ():
    sizes = {"a": [0.5, 1.4, 0.8, 2.3, 1.0], "b": [0.6, 1.8, 0.9, 1.2, 0.55]}
    tables = [
        movie(10 * ord(label) + k, size=size).assign(label=label, file=f"{label}{k}")
        for label in sizes
        for k, size in enumerate(sizes[label])
    ]
    summary = analyze(pd.concat(tables)).summary
    assert summary["verdict"] == "none" and summary["f1"] < 0.6


def cells(column, **second):
    """Five cells of each label in one table. They are numbered from 0 in both."""
    return pd.concat(
        movie(k, **second if k >= 5 else {}).assign(label="ab"[k // 5], **{column: k % 5})
        for k in range(10)
    )


@pytest.mark.parametrize(
    ("column", "verdict", "held_out"),
    [
        ("Cell ID", "different", "movies"),
        ("replicate", "different", "replicates"),
        ("colour", "unproven", "tracks"),
    ],
)
@pytest.mark.integration
def test_only_named_cells_can_prove_a_difference(column, verdict, held_out):
    result = analyze(cells(column, size=1.5))
    assert (result.summary["verdict"], result.summary["held_out"]) == (verdict, held_out)
    assert result.summary["f1"] > 0.9
    p_value = result.tables["comparisons"].set_index("quantity")["p_value"]["meanSL"]
    assert np.isnan(p_value) if verdict == "unproven" else p_value < 1e-3


def test_localisation_error_alone_is_no_difference_in_motion():
    summary = analyze(cells("movie", error=0.6)).summary
    assert summary["f1"] > 0.8 and summary["p_equal_length"] <= 0.05
    assert summary["verdict"] == "none" and "localisation error or blur" in summary["sentence"]


@pytest.mark.integration
def test_errors_that_differ_between_tracks_are_no_difference_either():
    dimness = np.random.default_rng(0).lognormal(0, 0.4, (10, 60, 1, 1))
    movies = [
        movie(k, 60, error=(0.5, 0.9)[k // 5] * dimness[k]).assign(label=k // 5, movie=k)
        for k in range(10)
    ]
    summary = analyze(pd.concat(movies)).summary
    assert summary["p_equal_length"] <= 0.05 and summary["verdict"] == "none"


@pytest.mark.integration
def test_the_papers_recipe_compares_the_features_that_it_has():
    table = analyze(cells("movie"), recipe="paper").tables["comparisons"]
    assert {"meanSL", "D", "alpha"} <= set(table["quantity"])


@pytest.mark.parametrize(("each", "cause"), [(1, "only one movie"), (2, "so few movies")])
def test_few_movies_prove_nothing(each, cause):
    paths = folders(
        a=[movie(k) for k in range(each)], b=[movie(5 + k, size=2) for k in range(each)]
    )
    summary = analyze(*paths).summary
    assert summary["f1"] > 0.95 and summary["verdict"] == "unproven"
    assert cause in summary["sentence"]


@pytest.mark.parametrize("every", [2, 12])
@pytest.mark.integration
def test_meaningless_labels_score_at_chance(every):
    table = movie(0, count=600)
    summary = analyze(table.assign(label=table["track"] % every == 0)).summary
    assert summary["f1"] == pytest.approx(summary["chance"], abs=0.06)


def test_a_rare_condition_is_found():
    table = pd.concat([movie(0, 400).assign(label=1), movie(1, 20, size=1.4).assign(label=2.0)])
    result = analyze(table)
    assert result.summary["conditions"] == {"1": 400, "2": 20}
    assert (result.tables["confusion"].query("label == predicted")["share"] >= 0.75).all()


@pytest.mark.parametrize("other", [{"points": 70}, {"gaps": 0.2}])
@pytest.mark.integration
def test_length_or_gaps_alone_are_no_difference_in_motion(other):
    result = analyze(movie(0, 150), movie(1, 150, **other))
    summary = result.summary
    assert summary["f1"] > 0.9 and summary["length_separates"] and summary["verdict"] == "none"
    assert summary["f1_equal_length"] == pytest.approx(0.5, abs=0.08)
    assert "Track length alone separates" in repr(result)


@pytest.mark.parametrize("dims", [1, 3])
@pytest.mark.integration
def test_other_dimensions_with_gaps_and_short_tracks(dims):
    slow = pd.concat([movie(0, dims=dims, gaps=0.1), movie(2, 3, points=4, dims=dims)])
    result = analyze(slow, movie(1, size=2.5, dims=dims, gaps=0.1))
    tracks = result.tables["tracks"]
    assert result.summary["f1"] > 0.95 and tracks["skipped"].str.contains("short").sum() == 3
    assert tracks.groupby("label")["D"].median().tolist() == pytest.approx([0.5, 3.1], rel=0.25)
    assert result.plots["examples"].figure().axes


def test_the_result_ignores_row_order_and_scale():
    table = pd.concat([movie(0).assign(label="a"), movie(1, drift=0.3).assign(label="b")])
    first = analyze(table)
    second = analyze(table.sample(frac=1, random_state=0), pixel_size=0.01)
    assert first.summary["ranking"] == second.summary["ranking"]
    assert first.tables["tracks"]["predicted"].equals(second.tables["tracks"]["predicted"])


@pytest.mark.integration
def test_tracks_without_conditions_are_clustered():
    assert (
        analyze(pd.concat([movie(0, 150, points=10), movie(1, 150, 150)])).summary["clusters"] == 1
    )
    assert analyze(movie(0, 300, points=12, dims=1)).summary["clusters"] == 1
    result = analyze(movie(0, 80, size=3), movie(1, 120), conditions="none", out="result")
    assert result.tables["tracks"]["cluster"].tolist() == [1] * 80 + [0] * 120
    assert "f1" not in result.summary
    assert set(analyze(movie(2), weights="result").tables["tracks"]["predicted"]) == {"cluster 0"}
    assert analyze(movie(0), clusters=3).summary["clusters"] == 3
    assert analyze(movie(0, 1)).tables["tracks"][list(PAPER)].notna().all(axis=None)


@pytest.mark.integration
def test_labels_stay_text_and_unlabelled_tracks_are_predicted():
    names = ["<script>alert(1)</script>", r"=$\nosuch$", ""]
    tables = [movie(k, 10, size=1 + k % 2).assign(label=name) for k, name in enumerate(names)]
    result = analyze(pd.concat(tables), out="result")
    assert result.tables["tracks"]["predicted"][20:].mode()[0] == names[0]
    assert "<script>" not in Path("result/report.html").read_text("utf-8")
    assert '"=$' not in "".join(path.read_text("utf-8") for path in Path("result").glob("*.csv"))


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([movie(0), movie(1, 3)], {}, "'DataFrame 2' has 3 usable tracks"),
        ([movie(0, points=5)], {}, "too short"),
        ([movie(0), movie(1, size=1000)], {}, "different units"),
        ([movie(k).eval(f"t = frame / {k}").drop(columns="frame") for k in (10, 20)], {}, "itself"),
        ([movie(0).eval("label = frame")], {}, "changes along most tracks"),
        ([movie(0).eval("label = track")], {}, "40 values"),
        ([movie(0)], {"conditions": "label"}, "No file has a label"),
        ([movie(0, 2)], {"clusters": 3}, "more than the 2"),
        ([movie(0), movie(1)], {"clusters": 3}, "conditions=none"),
        ([movie(0)], {"weights": "."}, "holds no fingerprint"),
    ],
)
def test_mistakes(sources, options, message):
    with pytest.raises(SptlabError, match=message):
        analyze(*sources, **options)


@pytest.mark.integration
def test_a_saved_fingerprint_refuses_unlike_tracks_and_damage():
    Path("saved").mkdir()
    analyze(movie(0), movie(1, size=2), dt=0.1).save_model(Path("saved"))
    for table, options, message in [
        (movie(2, dims=3), {"dt": 0.1}, "these are 3D"),
        (movie(2), {"dt": 0.2}, "0.2 s per frame"),
        (movie(2), {"dt": 0.1, "unit": "um"}, "in µm"),
        (movie(2, size=10), {"dt": 0.1}, "mostly in meanSL"),
        (movie(2, points=100), {"dt": 0.1}, "mostly in N"),
    ]:
        with pytest.raises(SptlabError, match=message):
            analyze(table, weights="saved", **options)
    path = Path("saved/model.safetensors")
    save_file(load_file(path), "other.safetensors", {"fingerprint": "{}"})
    path.write_bytes(path.read_bytes()[:-8])
    for damaged in ("saved", "other.safetensors"):
        with pytest.raises(SptlabError, match="is damaged"):
            analyze(movie(2), weights=damaged, dt=0.1)


@pytest.mark.integration
def test_it_starts_without_the_training_libraries():
    movie(0).to_csv("a.csv")
    script = """import sys, sptlab, sptlab.methods.fingerprint.settings
assert not {"torch", "sklearn"} & set(sys.modules)
sptlab.analyze("fingerprint", "a.csv")
assert not {"torch", "pytorch_lightning", "wandb", "hydra"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.integration
def test_real_conditions(recordings):
    summary = analyze(recordings / "gems/axon", recordings / "gems/soma").summary
    assert summary["held_out"] == "movies" and summary["verdict"] == "unproven"
    assert 0.55 < summary["f1"] < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_authors_tracks(recordings, recipe):
    assert (
        analyze(recordings / "fingerprinting/tracks.parquet", recipe=recipe).summary["f1"] >= 0.87
    )
