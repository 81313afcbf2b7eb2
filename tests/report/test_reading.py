"""A report opens with its finding, in digits and units that a reader expects."""

import re
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import sptlab
from sptlab.report.charts import curves
from sptlab.report.figures import Plot, plain
from sptlab.report.notes import merged
from sptlab.report.units import DisplayUnits, rounded


def walks(seed, step=1.0, count=30):
    paths = step * np.random.default_rng(seed).normal(size=(count, 30, 2)).cumsum(axis=1)
    return sptlab.Tracks.from_stack(paths).to_frame().drop(columns="file").assign(z=0)


@pytest.mark.parametrize(
    ("value", "interval", "expected"),
    [
        (1122.302, (1096.2, 1156.4), ("1122", "1096 to 1156")),
        (0.08448, (0.0068, 1.293), ("0.084", "0.0068 to 1.3")),
        (0.00003, (0, 0.0822), ("0", "0 to 0.082")),
        (1.7944e-10, (1.43e-10, 2.016e-10), ("1.79e-10", "1.43e-10 to 2.02e-10")),
        (-0.004, (-0.31, 0.302), ("0", "-0.31 to 0.30")),
        (np.nan, (9, np.inf), ("", "9 or more")),
        (1.0, (1, 1), ("1", "")),
    ],
)
def test_digits_follow_the_interval(value, interval, expected):
    assert rounded(value, interval) == expected


def test_rounding_moves_a_number_by_a_small_part_of_its_interval():
    rng = np.random.default_rng(0)
    for value, width in rng.normal(size=(500, 2)) * 10.0 ** rng.integers(-9, 9, (500, 1)):
        text, span = rounded(value, (value - abs(width), value + abs(width)))
        shown = np.array([text, *span.split(" to ")], float)
        assert np.allclose(shown, value + abs(width) * np.array([0, -1, 1]), 0, abs(width) / 10)


def test_units_suit_the_experiment():
    assert DisplayUnits.at(120).quote(0.05, "µm/s") == "3 µm/min"
    assert DisplayUnits.at(0.01).quote(0.05, "µm/s") == "0.0500 µm/s"
    assert DisplayUnits.at(1e-12).quote(2300, "µm²/s") == "2.30 × 10⁻⁹ m²/s"
    assert DisplayUnits().quote(251_000, "fN/µm") == "0.251 pN/nm"
    assert DisplayUnits().quote(1.21, "fN/µm") == "1.21 fN/µm"


def test_only_notes_that_say_the_same_are_merged():
    notes = [
        "a: 9 jumps, by -0.2.",
        "b: c: 12 jumps, by -0.1.",
        "a: 2D",
        "b: c: 3D",
        "x: 1",
        "x: 2",
    ]
    assert merged([*notes, "x: 2"], ["a", "b: c"]) == [
        "Each of the 2 files: 9 to 12 jumps, by -0.2 to -0.1.",
        *notes[2:],
    ]
    assert merged(["a: 1 gap", "a: 2 gap"], ["a"]) == ["a: 1 gap", "a: 2 gap"]


@pytest.mark.integration
def test_cells_are_reported_in_minutes_and_stored_in_seconds():
    for number in range(6):
        Path(name := "ab"[number % 2]).mkdir(exist_ok=True)
        walks(number, 1 + number % 2).to_csv(f"{name}/{number}.csv", index=False)
    result = sptlab.analyze("msd", "a", "b", dt=60, unit="um", out="out")
    assert result.summary["D"] == pytest.approx(1.25 / 60, rel=0.15)
    slow, fast = map(float, re.findall(r"([\d.]+) µm²/min in", result.finding))
    assert (slow, fast) == pytest.approx((0.5, 2), rel=0.15) and "they differ" in result.finding
    page = BeautifulSoup(Path("out/report.html").read_text("utf-8"), "html.parser")
    assert page.h1.find_next_sibling().text == result.finding
    assert page.text.count("z is all zero") == 1
    assert "z is all zero" not in page.select_one(".warnings").text
    assert "D differs between the files" in page.select_one(".warnings").text
    assert str(Path.cwd()) not in page.text  # a page is mailed on
    assert "lag time (min)" in Path("out/figures/msd.svg").read_text("utf-8")
    assert pd.read_csv("out/msd.csv")["time"][0] == 60
    for name, axis in (("D", "x"), ("conditions_D", "y"), ("conditions_D_tracks", "x")):
        assert getattr(result.plots[name].figure().axes[0], f"get_{axis}scale")() == "log"
    assert sptlab.load("out").warnings == result.warnings


def test_ticks_in_minutes_stand_where_the_seconds_are():
    plot = curves("", {"a": ([0, 3600], [60, 6000])}, xlabel="t (s)", ylabel="t (s)", yscale="log")
    ax = Plot("", plot.draw, DisplayUnits.at(60)).figure().axes[0]
    for axis in (ax.xaxis, ax.yaxis):
        minutes = [float(label.get_text()) for label in axis.get_ticklabels()]
        assert len(minutes) > 2 and np.allclose(60 * np.array(minutes), axis.get_ticklocs())


@pytest.mark.integration
def test_labels_of_a_log_axis_never_overlap_and_are_never_alone():
    figure = curves("", {"a": ([1, 2], [1, 2])}, xscale="log", yscale="log").figure()
    ax, rng = figure.axes[0], np.random.default_rng(0)
    for start, decades in zip(rng.uniform(-12, 8, 150), np.geomspace(0.01, 30, 150), strict=True):
        ax.set(xlim=(ends := (10**start, 10 ** (start + decades))), ylim=ends)
        for axis in (ax.xaxis, ax.yaxis):
            labels = axis.get_ticklabels(which="both")
            assert len({label.get_text() for label in labels}) == len(labels) >= 2, ends
            boxes = [label.get_window_extent() for label in labels]
            assert not any(a.overlaps(b) for a, b in pairwise(boxes)), ends


def test_a_vector_file_has_text_as_text_and_dense_marks_as_a_picture():
    name, dots = "<b>&$x$\x01", np.random.default_rng(0).random((2, 20_000))
    plot = curves("", {"a": dots}, ".", xlabel=plain(name))
    with pytest.warns(UserWarning, match="Glyph"):
        plot.save(Path("a.b"))
    drawing = ElementTree.parse("a.b.svg")
    assert name[:-1] in [text.text for text in drawing.findall(".//{*}text")]
    assert len(drawing.findall(".//{*}image")) == 1 and Path("a.b.png").exists()
