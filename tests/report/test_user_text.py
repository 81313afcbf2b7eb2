"""A file name, track id or label stays text, in a browser and in a spreadsheet."""

import csv
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import sptlab
from sptlab.cli import main

MARKUP = "\"'><img src=x onerror=document.title=1>"
FILE, TRACK, LABELS = f"=1{MARKUP}.csv", f"+2{MARKUP}", [f"@a{MARKUP}", "-b;=3 $\\x$"]
QUIET = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync"""
PROBE = """<script>onload = () => document.body.setAttribute(
    "data-drawn", [...document.images].filter(image => image.naturalWidth).length)</script>"""


@pytest.fixture(scope="module")
def results(fbm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    table = sptlab.Tracks.from_stack(fbm(20, 30, 0.5)[0]).to_frame().drop(columns="file")
    table["label"] = [LABELS[track % 2] for track in table["track"]]
    table["track"] = TRACK + table["track"].astype(str)
    table.to_csv(folder / FILE, index=False)
    for method in ("hurst", "fingerprint"):
        sptlab.analyze(method, folder / FILE, out=folder / method)
    return folder


@pytest.mark.parametrize(("method", "texts"), [("hurst", [FILE, TRACK]), ("fingerprint", LABELS)])
@pytest.mark.integration
def test_a_browser_shows_the_figures_and_keeps_markup_as_text(results, method, texts):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    page = Path("report.html").resolve()  # away from its folder, as when it is mailed
    page.write_text((results / method / "report.html").read_text("utf-8") + PROBE, "utf-8")
    flags = QUIET.split() + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={Path.cwd() / 'profile'}", "--dump-dom"]
    shown = subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=120)
    document = BeautifulSoup(shown.stdout, "html.parser")
    figures = len(list((results / method).glob("figures/*.png")))
    assert int(document.body["data-drawn"]) == len(document("img")) == figures > 0
    assert not document.select("[onerror]") and document.title.text == document.h1.text
    assert all(text in document.body.text for text in texts)


def cells(folder):
    """Those of every table, names too, as spreadsheets of either convention split them."""
    for path in folder.rglob("*.csv"):
        for separator in ",;":
            with path.open(encoding="utf-8", newline="") as file:
                yield from (cell for row in csv.reader(file, delimiter=separator) for cell in row)


def formulas(folder):
    """A line that is not split at its commas may begin with a negative number."""
    return [cell for cell in cells(folder) if re.match(r"\s*([=+@]|-(?![\d.]|inf))", cell)]


def test_no_table_of_an_analysis_holds_a_formula(results):
    assert formulas(results / "hurst") == formulas(results / "fingerprint") == []
    expected = {f"'{FILE}", f"'{TRACK}0", f"'{LABELS[0]}"}
    assert expected <= set(cells(results / "fingerprint"))


def test_no_table_of_a_sweep_holds_a_formula(no_figures):
    command = "train -m experiment=hurst debug=default trainer.max_steps=1 out=sweep"
    assert main([*command.split(), "+trainer.gradient_clip_val=1", "name='=1+1','@a'"]) == 0
    assert formulas(Path("sweep")) == []
    assert {"'=1+1", "'@a"} <= set(cells(Path("sweep")))
