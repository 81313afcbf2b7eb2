"""`sptlab simulate`: write simulated tracks, with their ground truth, to a CSV file."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import PositiveInt

from sptlab.cli import usage, wants_help
from sptlab.errors import SptlabError
from sptlab.options import Options
from sptlab.report.folder import new_folder
from sptlab.report.tables import write_csv
from sptlab.training.config import compose, options_of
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
    from sptlab.training.simulation import tracks_of_config

    if value_of("data", arguments) in RECORDED:
        raise SptlabError("data=recorded holds your own files; there is nothing to simulate.")
    request = SimulateOptions.parse({"tracks": value_of("tracks", arguments)})
    config = compose([item for item in arguments if not item.startswith("tracks=")])
    out = config["out"] and Path(config["out"]).expanduser()
    if out and (out.exists() or out.suffix.lower() != ".csv"):
        raise SptlabError(f"out={out} must name a .csv file that does not exist yet.")

    tracks = tracks_of_config(config, request.tracks)
    table = tracks.to_frame(channels=True).drop(columns="file")
    out = out or new_folder(None, "simulate") / "tracks.csv"
    out.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, out)
    print(f"Wrote {len(tracks)} tracks to {out}.")
