from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sptlab
from sptlab import SptlabError, Tracks
from sptlab.analysis.compare import comparisons_table, conditions_table, holm
from sptlab.analysis.conditions import Conditions
from sptlab.analysis.samples import SampleSheet
from sptlab.analysis.survey import CommonSettings
from sptlab.cli import main

QUICK = {"exposure": 0, "localization_error": 0}


def movie(seed, size=1.0, count=20):
    """D is size² / 2 per frame."""
    paths = size * np.random.default_rng(seed).normal(size=(count, 30, 2)).cumsum(axis=1)
    table = Tracks.from_stack(paths).to_frame()[["track", "frame", "x", "y"]]
    table.attrs = {}
    return table.assign(track=table["track"] + 100 * seed)


@pytest.fixture
def folders():
    for k in range(6):
        folder = Path(["wild", "mutant"][k // 3])
        folder.mkdir(exist_ok=True)
        movie(k, size=1 + k // 3).to_csv(folder / f"cell{k % 3}.csv", index=False)
    return "wild", "mutant"


def grouped(*sources, **options):
    return Conditions.of(sptlab.read(*sources), CommonSettings(**options))


def test_folders_are_compared_over_their_movies(folders):
    result = sptlab.analyze("msd", *folders, **QUICK)
    tracks, movies = result.tables["tracks"], result.tables["movies"]
    assert tracks["condition"].tolist() == ["wild"] * 60 + ["mutant"] * 60
    assert movies["D"][4] == pytest.approx(
        sptlab.analyze("msd", "mutant/cell1.csv", **QUICK).summary["D"]
    )
    assert result.tables["conditions"]["D"].tolist() == pytest.approx([0.5, 2], rel=0.15)
    row = result.tables["comparisons"].set_index("quantity").loc["D"]
    welch = stats.ttest_ind(movies["D"][3:], movies["D"][:3], equal_var=False)
    assert (row["a"], row["b"], row["p_value"]) == ("wild", "mutant", pytest.approx(welch.pvalue))
    ends = row["difference_q05"], row["difference_q95"]
    assert ends == pytest.approx(tuple(welch.confidence_interval(0.9)))
    dots = result.plots["conditions_D"].figure().axes[0].lines[1].get_ydata()
    np.testing.assert_allclose(dots, movies["D"][3:])
    assert len(result.plots["conditions_msd"].figure().axes[0].lines) == 6


def test_single_files_are_no_conditions(folders):
    assert grouped("wild/cell0.csv", "wild/cell1.csv").names == []
    assert grouped("wild/cell0.csv", "wild/cell1.csv", conditions="paths").names[1] == "cell1.csv"
    assert grouped("wild/*.csv", "mutant/*.csv").names == list(folders)
    assert grouped(*folders, conditions="none").names == []


def test_one_movie_gives_values_but_no_p_value():
    table = pd.concat([movie(0).assign(label="a"), movie(1, 2).assign(label="b")])
    result = sptlab.analyze("msd", table, **QUICK)
    conditions = result.tables["conditions"]
    assert conditions["D"].tolist() == pytest.approx([0.5, 2], rel=0.3)
    assert conditions["D_q05"].isna().all() and result.tables["comparisons"]["p_value"].isna().all()
    assert any("too few movies" in note for note in result.summary["notes"])


def test_a_label_that_numbers_the_tracks_is_passed_over():
    result = sptlab.analyze("msd", movie(0, count=30).eval("label = track"), **QUICK)
    assert "conditions" not in result.tables and (result.tables["tracks"]["condition"] == "").all()


@pytest.mark.parametrize(
    ("columns", "movies"),
    [
        (lambda k: {"Movie_ID": k // 2, "cell": k}, 4),
        (lambda k: {"movie": k // 4, "cell": k}, 8),
        (lambda k: {"FOV": f"f{k}"}, 8),
        (lambda k: {"brightness": k}, 1),
    ],
)
def test_the_coarsest_column_with_several_groups_is_the_movie(columns, movies):
    table = pd.concat(movie(k, count=2).assign(Condition=k // 4, **columns(k)) for k in range(8))
    found = grouped(table.sample(frac=1, random_state=0))
    assert found.names == ["0", "1"] and len(set(found.movies)) == movies


@pytest.mark.integration
def test_a_sheet_gives_conditions_replicates_and_units(folders, capsys):
    rows = [f"{name}/cell{k}.csv;{name[0]};day {k};0,5;" for name in folders for k in range(3)]
    rows = [row + ("2" if row.startswith("wild") else "") for row in rows]
    lines = ["File; Condition;Replicate;dt;pixel size", *rows, ";;;;"]
    Path("sheet.csv").write_text("\n".join(lines), "utf-8-sig")
    options = {"samples": "sheet.csv", "pixel_size": 1} | QUICK
    result = sptlab.analyze("msd", *folders, **options)
    movies, row = result.tables["movies"], result.tables["comparisons"].set_index("quantity")
    assert result.tables["conditions"]["D"].tolist() == pytest.approx([4, 4], rel=0.15)
    paired = stats.ttest_rel(movies["D"][3:], movies["D"][:3])
    assert row["p_value"]["D"] == pytest.approx(paired.pvalue)
    assert main(["analyze", "msd", "out=o", *(f"{k}={v}" for k, v in options.items())]) == 0
    assert "mean_a" in capsys.readouterr().out
    np.testing.assert_allclose(pd.read_csv("o/movies.csv")["D"], movies["D"], rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,group\ncell0.csv,a", "header of"),
        ("file,condition\ncell0.csv,WT\ncell1.csv,wt", "both 'WT' and 'wt'"),
        ("file,condition\nwild/cell0.csv,a", "no row for wild/cell1.csv"),
        ("file,condition\ncell0,a\ncell1,a\ncell2,b", "names both"),
        ("file,condition\ncell0.csv,a\ncell0.csv,b", "two different rows"),
        ("file,condition\ncell0.csv,", "each with a file and a condition"),
        ("file,condition,dt (ms)\ncell0.csv,a,10", "call the column"),
        ("", "cannot be read"),
    ],
)
def test_mistakes_in_a_sheet(folders, text, message):
    Path("sheet.csv").write_text(text)
    with pytest.raises(SptlabError, match=message.replace("/", ".")):
        sptlab.analyze("msd", *folders, samples="sheet.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "xlsx"])
def test_a_sheet_as_excel_saves_it(encoding):
    rows = [["My samples", ""], ["", ""], ["File", "Condition"], ["a", "5 µM"], ["b", "5\xa0µM "]]
    path = Path("sheet.xlsx" if encoding == "xlsx" else "sheet.csv")
    if encoding == "xlsx":
        pd.DataFrame(rows).to_excel(path, header=False, index=False)
    else:
        path.write_text("\r\n".join(["sep=;", *map(";".join, rows)]), encoding, newline="")
    assert SampleSheet.load(path).rows.to_numpy().tolist() == [["a", "5 µM"], ["b", "5 µM"]]


def test_false_alarms_and_coverage_where_only_cells_differ():
    values = pd.DataFrame(np.random.default_rng(0).lognormal(0, 0.2, (12, 300))).add_prefix("q")
    movies = pd.DataFrame({"condition": [*"aaaaaabbbbbb"], "replicate": "", "movie": range(12)})
    values.index = pd.MultiIndex.from_frame(movies)
    assert np.mean(comparisons_table(values, False)["p_value"] < 0.05) == pytest.approx(
        0.05, abs=0.03
    )
    table, truth = conditions_table(values, movies.assign(n_tracks=1)), np.exp(0.02)
    low, high = (table.filter(like=end).to_numpy() for end in ("_q05", "_q95"))
    assert np.mean((low < truth) & (truth < high)) == pytest.approx(0.9, abs=0.04)


def test_adjusted_p_values_allow_for_the_number_of_pairs():
    rng = np.random.default_rng(0)
    keys = {"condition": np.repeat([*"abcde"], 6), "replicate": "", "movie": range(30)}
    values = pd.DataFrame(rng.normal(size=(30, 40)), pd.MultiIndex.from_frame(pd.DataFrame(keys)))
    smallest = comparisons_table(values, False).groupby("quantity")[["p_value", "p_adjusted"]].min()
    np.testing.assert_allclose(smallest["p_adjusted"], (10 * smallest["p_value"]).clip(upper=1))
    adjusted = holm(pd.Series([0.04, np.nan, 0.01, 0.03]))
    np.testing.assert_allclose(adjusted, [0.06, np.nan, 0.03, 0.06])


def test_a_column_that_changes_along_the_tracks_names_no_movie():
    table = movie(0).assign(stack=lambda t: (t["frame"] + t["track"]) // 3)
    assert len(set(grouped(table).movies)) == 1
