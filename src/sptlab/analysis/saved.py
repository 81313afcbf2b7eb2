"""Open the folder of a saved analysis as a Result."""

import json
import re
import shutil
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import yaml

from sptlab.analysis.overview import overview
from sptlab.analysis.result import Estimate, Result
from sptlab.errors import SptlabError
from sptlab.report.figures import Plot
from sptlab.report.units import DisplayUnits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUMMARY = "summary.json"
# `write_csv` quotes all text and no number, and puts ' before what a spreadsheet would run.
CELL = re.compile(r'("(?:[^"]|"")*"|[^,\n]*)[,\n]')
GUARD = re.compile(r"""(?:^|(?<=[;\t\r\n]))'(?=[ "]*[=+\-@＝＋－＠]|[\t\r])""")


def load_result(folder: Path) -> Result:
    """The summary, tables and options as they were saved. The figures come back as pictures."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        config = yaml.safe_load((folder / "config.yaml").read_bytes())
        tables = {path.stem: _read_table(path) for path in sorted(folder.glob("*.csv"))}
        summary = {name: np.nan if value is None else value for name, value in summary.items()}
        shown = overview(_estimates(summary), {}, summary, DisplayUnits())
    except (OSError, ValueError, KeyError, AttributeError, yaml.YAMLError) as error:
        raise SptlabError(f"{folder} is not a whole saved analysis: {error}") from None
    plots = {
        path.stem: Plot(path.stem, partial(_draw_picture, path.resolve()))
        for path in sorted(folder.glob("figures/*.png"))
    }
    copy_model = partial(_copy_model, folder.resolve())
    return Result(summary["method"], summary, tables, plots, shown, config, copy_model)


def _read_table(path: Path) -> pd.DataFrame:
    """Text stays text, even where it looks like a number, as the track "007" does."""
    names = list(pd.read_csv(path, nrows=0))
    with path.open(encoding="utf-8", newline="") as file:
        cells = CELL.findall(file.read(1 << 16))[len(names) :]
    text = {names[i % len(names)] for i, cell in enumerate(cells) if cell.startswith('"')}
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values={name: [""] for name in names if name not in text},
        low_memory=False,
    )
    for name in text:
        guarded = [value for value in table[name].unique() if "'" in value]
        table[name] = table[name].replace({value: GUARD.sub("", value) for value in guarded})
    return table.rename(columns=lambda name: GUARD.sub("", name))


def _estimates(summary: dict[str, Any]) -> list[Estimate]:
    estimates = []
    for name, value in summary.items():
        if isinstance(value, float) and not name.endswith(("_q05", "_q95")):
            ends = summary.get(f"{name}_q05", np.nan), summary.get(f"{name}_q95", np.nan)
            estimates.append(Estimate(name, "", value, ends, summary["units"].get(name, "")))
    return estimates


def _draw_picture(path: Path, ax: "Axes") -> None:
    from matplotlib.image import imread

    ax.imshow(imread(path))
    ax.set_axis_off()


def _copy_model(source: Path, target: Path) -> None:
    """What was learnt is in the files that a Result does not write itself."""
    for path in [*source.glob("*.safetensors"), *source.glob("*.json")]:
        if path.name != SUMMARY:
            shutil.copy(path, target)
