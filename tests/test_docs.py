"""The `sh` and `python` examples of each page run, in order, in a folder of their own.

The folder has the shipped examples. Other files that a page names come from `supply`, except where
the reader types along. Training is cut to the sizes in `MOST`.
"""

import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sptlab.experiments.catalogue import papers

import sptlab
from sptlab.analysis import METHODS, settings_of
from sptlab.analysis.survey import CommonSettings
from sptlab.cli import main
from sptlab.report.figures import Plot
from sptlab.training import config

ROOT = Path(__file__).parents[1]
# A block under a line with nothing but a file's name is that file, in the user's own folder.
BLOCK = re.compile(r"(?:^`(?P<file>\S+)`\n\n)?^```(?P<kind>\w*)\n(?P<code>.*?)^```", re.M | re.S)
HOME = "my_lab"
# Commands that need the network, a cluster, a GPU or another program, and the tests themselves.
NOT_RUN = re.compile(
    r"^(python3?|pip|pytest|git|cd|\.|source|lmp|mpirun|wandb) |submitit_slurm|capture=true"
)
MOST = {"max_steps": 2, "validations": 1, "batch_size": 2, "scored_folds": 1, "frames": 600}
MOST |= {"train_size": 1200, "validation_size": 60, "test_size": 60}
POINTS = 1200  # of each set, for data whose sizes count points


def examples(page):
    blocks = BLOCK.finditer(page.read_text("utf-8"))
    return [block for block in blocks if block["file"] or block["kind"] in ("sh", "python")]


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if examples(page)
]


def walks(tracks, points, dims=2, seed=0):
    return np.random.default_rng(seed).normal(size=(tracks, points, dims)).cumsum(axis=1)


def table(seed=0):
    """Tracks of two labels, with every column that an example names."""
    rows = sptlab.Tracks.from_stack(walks(20, 70, seed=seed)).to_frame().drop(columns="file")
    angle, *intensities = walks(1, len(rows), 3)[0].T
    rows["label"] = np.where(rows["track"] % 2, "bound", "free")
    return rows.assign(
        hurst=0.1 + rows["track"] % 5 / 5, angle=angle, Ix=intensities[0], Iy=intensities[1]
    )


def write_folder(path, seed):
    path.mkdir()
    for movie in (1, 2):
        particles = "".join(
            "<particle>"
            + "".join(f'<detection t="{t}" x="{x}" y="{y}"/>' for t, (x, y) in enumerate(track))
            + "</particle>"
            for track in walks(10, 30, seed=[seed, movie])
        )
        (path / f"{movie}.xml").write_text(f"<Tracks>{particles}</Tracks>")


def write_dump(path):
    with path.open("w") as file:
        for frame, atoms in enumerate(walks(8, 250, 3).transpose(1, 0, 2)):
            file.write(f"ITEM: TIMESTEP\n{1000 * frame}\nITEM: NUMBER OF ATOMS\n8\n")
            file.write("ITEM: BOX BOUNDS pp pp pp\n" + "0 30\n" * 3)
            file.write("ITEM: ATOMS id mol type xu yu zu\n")
            file.writelines(f"{i} {i} 1 {x} {y} {z}\n" for i, (x, y, z) in enumerate(atoms, 1))


def supply(text):
    """Make the tables, dumps and folders that an example reads, unless they exist."""
    names = re.findall(
        r"(?:[\s\"']|path=|recordings=)(\w+(?:\.(?:csv|txt|lammpstrj)\b|/(?=[\s\"*])))", text
    )
    for seed, name in enumerate(names):
        if (path := Path(name)).exists():
            continue
        if name in ("bead.csv", "trap.txt"):
            noise = pd.Series(np.random.default_rng(0).normal(0, 100, 1100))
            bead = pd.DataFrame({"x": noise.ewm(alpha=0.2).mean(), "t": np.arange(1100) / 1000})
            bead[100:].to_csv(path, index=False)
        elif name.endswith(".csv"):
            table(seed).to_csv(path, index=False)
        elif name.endswith(".lammpstrj"):
            write_dump(path)
        else:
            write_folder(path, seed)


def shrunk(node):
    if not isinstance(node, dict):
        return node
    most = MOST | ({"validation_size": POINTS, "test_size": POINTS} if "train_size" in node else {})
    return {
        key: min(value, most[key]) if key in most and isinstance(value, int) else shrunk(value)
        for key, value in node.items()
    }


def save_empty(plot, stem):
    for suffix in (".png", ".svg"):
        Path(f"{stem}{suffix}").touch()


@pytest.fixture
def small(page, monkeypatch):
    """Every config shrinks as it is resolved. Figures, which other tests draw, stay empty."""
    import sptlab.cli.launch
    import sptlab.training.sweep.driver

    resolve = config.resolve
    spared = {} if page.stem == "reproduction" else {"baselines": {}}
    for module in (config, sptlab.cli.launch, sptlab.training.sweep.driver):
        monkeypatch.setattr(module, "resolve", lambda given: shrunk(resolve(given)) | spared)
    monkeypatch.setattr(Plot, "figure", lambda plot, path=None: path and Path(path).touch())
    monkeypatch.setattr(Plot, "save", save_empty)
    monkeypatch.setattr(sys, "path", sys.path.copy())  # the user's folder joins it


def first(mark):
    """The page's first output folder that holds this file."""
    return str(min(Path("outputs").glob(f"*/{mark}"), key=lambda p: p.stat().st_mtime).parent)


def shortened(arguments):
    """With RUN and SWEEP filled in, and fewer jobs and figures."""
    line = shlex.join(arguments)
    line = re.sub(r"\bRUN\b", lambda _: first("model.safetensors"), line)
    line = re.sub(r"\boutputs/SWEEP\b", lambda _: first("study.db"), line)
    line = re.sub(r"\bseed=(\d+)[\d,]*", r"seed=\1", line)
    line = re.sub(r"n_trials=\d+", "n_trials=2", line)
    line += " hydra.sweeper.n_trials=1" * (" sweep=" in line and "n_trials=" not in line)
    line += " hydra.launcher.n_jobs=1" * ("=joblib" in line)
    if paper := re.match(r"reproduce ([\w-]+)(/\w+)?", line):
        figure = paper[2] or "/" + next(iter(papers()[paper[1]].figures))
        line = f"reproduce {paper[1]}{figure}{line[paper.end() :]} scale=tiny"
    return shlex.split(line)


def run_commands(code, monkeypatch, supply):
    for line in re.split(r"\n|&&", code.replace("\\\n", " ")):
        words = shlex.split(line.replace(".venv/bin/", ""), comments=True)
        if not words or NOT_RUN.search(" ".join(words)):
            continue
        if words[0] == "export":
            monkeypatch.setenv(*words[1].split("=", 1))
            continue
        assert words[0] == "sptlab", f"Neither sptlab nor in NOT_RUN: {line}"
        supply(line)
        assert main(shortened(words[1:])) == 0, line


def names():
    """What the Python examples take for granted."""
    from sptlab.experiments.lab import Lab
    from sptlab.experiments.sheet import Sheet

    return {"sptlab": sptlab, "df": table(), "Lab": Lab, "Sheet": Sheet}


def is_typed_along(page, number):
    """Whether an example must run in a fresh clone, with nothing supplied."""
    if page.parent.name == "methods":
        return number == 0
    return page.name == "README.md" or page.parent.name == "tutorials"


@pytest.mark.integration
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run(page, small, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {} if is_typed_along(page, 0) else names()
    for number, block in enumerate(examples(page)):
        supplier = (lambda text: None) if is_typed_along(page, number) else supply
        if block["file"]:
            (path := Path(HOME, block["file"])).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block["code"], "utf-8")
        elif block["kind"] == "sh":
            run_commands(block["code"], monkeypatch, supplier)
        else:
            supplier(block["code"])
            exec(compile(block["code"], page.name, "exec"), namespace)


@pytest.mark.integration
def test_the_notebook_trains_a_network_that_reads_windows(monkeypatch, no_figures):
    monkeypatch.setenv("SPTLAB_HOME", "")  # so that the notebook's value is undone
    monkeypatch.setattr(sys, "path", sys.path.copy())
    notebook = json.loads((ROOT / "docs/tutorials/own_network.ipynb").read_text("utf-8"))
    namespace = {}
    for cell in notebook["cells"]:
        first_line, *rest = cell["source"]
        if first_line.startswith("%%writefile"):
            Path(first_line.split()[1]).write_text("".join(rest), "utf-8")
        elif cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    assert namespace["run"].metrics["mae"] < 0.1
    assert namespace["result"].tables["points"]["hurst"].mean() == pytest.approx(0.3, abs=0.05)


def test_the_shipped_examples_are_those_of_their_script():
    runpy.run_path(str(ROOT / "examples/simulate.py"))["write"](Path("examples"))
    made = sorted(Path("examples").rglob("*.csv"))
    assert made == sorted(path.relative_to(ROOT) for path in ROOT.glob("examples/**/*.csv"))
    for path in made:
        pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(ROOT / path), atol=0.011)


@pytest.mark.parametrize("method", METHODS)
def test_the_page_of_a_method_names_each_of_its_options(method):
    text = (ROOT / f"docs/methods/{method}.md").read_text("utf-8")
    own = settings_of(method).model_fields.keys() - CommonSettings.model_fields.keys()
    assert [name for name in own if not re.search(f"`{name}[=.]", text)] == []


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md"])
def test_links_outside_the_site_lead_to_files(name):
    links = re.findall(r"\]\(([\w./-]+)[#)]", (ROOT / name).read_text("utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"^::: sptlab\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(sptlab.__all__)
