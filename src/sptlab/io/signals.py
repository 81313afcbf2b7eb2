"""A detector's signal from optical tweezers: National Instruments' TDMS and Lumicks' Bluelake."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sptlab.errors import SptlabError
from sptlab.io.arrays import chosen, named_table
from sptlab.io.files import needs, open_seekable, parsing
from sptlab.io.options import ReadOptions
from sptlab.io.tabular.columns import find_columns
from sptlab.io.tabular.table import NoTracksError, Table, check_points
from sptlab.tracks import VOLT, Source


def read_tdms(path: Path, options: ReadOptions) -> Table:
    """Read a TDMS file's channels as named arrays, with their unit and sampling interval."""
    library = needs("nptdms", "a TDMS file", extra="tdms")
    with parsing("a TDMS file"), open_seekable(path) as stream:
        groups = library.TdmsFile.read(stream).groups()
        channels = {
            f"{group.name}/{channel.name}" if groups[1:] else channel.name: channel
            for group in groups
            for channel in group.channels()
            if channel.dtype.kind in "iuf" and len(channel) > 1
        }
        arrays = chosen({name: channel[:] for name, channel in channels.items()}, options)
    table = named_table(arrays, options, "TDMS", first_id=0)
    names = list(arrays)
    roles = find_columns(names, options.columns) if names[1:] else {"x": 0}
    stated = [channels[names[roles[axis]]].properties for axis in "xyz" if axis in roles]
    # LabVIEW writes an increment of 1 for an array that has no timing.
    intervals = {float(own.get("wf_increment", 1)) for own in stated}
    if len(intervals) > 1:
        raise SptlabError("its channels are sampled at different rates. Read one, with variable=.")
    units = {name: str(channels[name].properties.get("unit_string", "")) for name in names}
    units |= {} if names[1:] else dict.fromkeys(table.headers, units[names[0]])
    dt = intervals.pop()
    return replace(table, units=units).with_source(dt=dt if 0 < dt < 1 else None)


def bluelake_table(file: Any) -> Table:
    """Read an open Bluelake file: a track for each trap, with its force turned back into volts."""
    forces = {
        (int(found[1]), found[2]): dataset
        for name, dataset in file.get("Force HF", {}).items()
        if (found := re.fullmatch(r"Force (\d)([xy])", name))
    }
    if not forces:
        raise NoTracksError("this Bluelake file has no channel under Force HF. Export them too.")
    check_points(sum(dataset.size for dataset in forces.values()) // 2)
    rates = {float(dataset.attrs["Sample rate (Hz)"]) for dataset in forces.values()}
    if len(rates) > 1:
        raise SptlabError("its force channels are sampled at different rates. Export them apart.")
    traps = sorted({trap for trap, _ in forces})
    axes = [axis for axis in "xy" if all((trap, axis) in forces for trap in traps)]
    if not axes:
        raise SptlabError("its traps have no axis in common. Export x for each of them.")
    responses = {(t, axis): _response(file, forces[t, axis]) for t in traps for axis in axes}
    blocks = []
    for trap in traps:
        volts = [pd.Series(forces[trap, a][()] / (responses[trap, a] or 1)) for a in axes]
        columns = dict(zip("xy", volts, strict=False))
        blocks.append(pd.DataFrame(columns).assign(track=trap, frame=lambda rows: rows.index))
    source = Source("", "Bluelake", dt=1 / rates.pop())
    table = Table(pd.concat(blocks, ignore_index=True), source)
    if not all(responses.values()):
        return table.with_notes("Not every channel had been calibrated, so the unit is unknown.")
    return replace(table, units=dict.fromkeys("xy", VOLT))


def _response(file: Any, force: Any) -> float | None:
    """The pN per volt of the calibration that was active when a force was recorded, if any was."""
    name = force.name.rpartition("/")[2]
    responses = sorted(
        (int(item.attrs.get("Timestamp (ns)", stated["Stop time (ns)"])), stated["Response (pN/V)"])
        for item in file.get("Calibration", {}).values()
        if name in item and {"Stop time (ns)", "Response (pN/V)"} <= set(stated := item[name].attrs)
    )
    start, stop = (int(force.attrs[f"{end} time (ns)"]) for end in ("Start", "Stop"))
    active = [response for time, response in responses if time <= start][-1:]
    if any(start < time < stop and [r] != active for time, r in responses):
        raise SptlabError(
            f"no one calibration holds throughout {name}, so its volts are not known. "
            "Export a stretch between two calibrations."
        )
    return next(iter(active), None)
