"""What was read, and what each method can use of it."""

import numpy as np
import pandas as pd

from sptlab.analysis import METHODS, settings_of
from sptlab.analysis.survey import CommonSettings, Survey
from sptlab.tracks import Tracks


def inspect(tracks: Tracks) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Describe tracks as they were read, before the screen. Returns tables by title, and notes."""
    survey = Survey(tracks, CommonSettings(screen=False))
    per_track = tracks.index().assign(
        gaps=np.add.reduceat(tracks.run_length == 0, tracks.offsets[:-1], dtype=int) > 1
    )
    files = per_track.groupby("file", observed=False).agg(
        tracks=("track", "size"),
        points=("n_points", "sum"),
        median=("n_points", "median"),
        longest=("n_points", "max"),
        with_gaps=("gaps", "sum"),
    )
    files.insert(0, "format", [source.format for source in tracks.sources])
    files["dt (s)"] = [source.dt for source in tracks.sources]
    tables = {f"{tracks.dims}D tracks, in {tracks.unit}": files.reset_index()}
    tables["Read"] = survey.account().query("what != 'used'")

    notes, rows = survey.notes, []
    if tracks.channels:
        notes.append(f"Other columns, kept as channels: {', '.join(tracks.channels)}.")
    notes += [f"Track {tracks.ids[i]}: {why}" for i, why in list(tracks.faults.items())[:5]]
    for method in METHODS:
        screened = Survey(tracks, settings_of(method)(screen=False))
        account = screened.account()
        rows.append(account[account["what"].str.match("used|skipped")].assign(method=method))
        notes += [f"{method}: {note}" for note in screened.selection_note()]
    tables["Methods, with their default options"] = pd.concat(rows)[["method", *account.columns]]
    return tables, notes
