"""`sptlab simulate`: write simulated tracks, with their ground truth, to a CSV file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from sptlab.cli import usage, wants_help
from sptlab.errors import SptlabError
from sptlab.options import Options
from sptlab.report.folder import new_folder
from sptlab.report.tables import write_csv
from sptlab.training.config import build, compose, options_of
from sptlab.training.overrides import value_of

RECORDED = ("recorded", "labelled")


class SimulateOptions(Options):
    """The options of `simulate` that are no part of a config."""

    tracks: PositiveInt | None = None


def simulate(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        names = ", ".join(name for name in options_of("data") if name not in RECORDED)
        print(f"{usage('simulate')} [tracks=N] [seed=0] [data.KEY=VALUE ...]")
        print(f"\n  data= {names}")
        return
    from sptlab.simulate.stream import EXPORT, Simulation

    if value_of("data", arguments) in RECORDED:
        raise SptlabError("data=recorded holds your own files; there is nothing to simulate.")
    request = SimulateOptions.parse({"tracks": value_of("tracks", arguments)})
    config = compose([item for item in arguments if not item.startswith("tracks=")])
    data: Simulation = build(config["data"], "data")
    if len(data.domain.dims) > 1:
        raise SptlabError("A file has one dimension. Choose it with data.dims=.")
    out = Path(config["out"] or new_folder(None, "simulate") / "tracks.csv").expanduser()
    if out.exists() or out.suffix.lower() != ".csv":
        raise SptlabError(f"out={out} must name a .csv file that does not exist yet.")

    count = request.tracks or data.export_size
    parts = data.parts(count, EXPORT, config["seed"])
    table = pd.concat([part.to_frame(channels=True) for part in parts]).drop(columns="file")
    table["track"] = np.repeat(np.arange(count), np.concatenate([p.lengths for p in parts]))
    out.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, out)
    print(f"Wrote {count} tracks to {out}.")
