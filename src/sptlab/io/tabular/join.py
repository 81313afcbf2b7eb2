"""Tracks of several files as one."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sptlab.errors import SptlabError
from sptlab.tracks import MICRON, Source, Tracks


def join(parts: Sequence[Tracks]) -> Tracks:
    """All tracks of all parts, which must agree in dimensions and in having a calibration."""
    if len(parts) == 1:
        return parts[0]
    _agree(parts, lambda part: f"is {part.dims}D", "Read them apart, or give columns.z=none.")
    _agree(
        parts,
        lambda part: f"is in {MICRON}" if part.unit == MICRON else "has no unit of length",
        "Read them apart, or give unit= or pixel_size= if all have the same scale.",
    )
    _agree(
        parts,
        lambda part: "has a frame interval" if part.time_unit == "s" else "has no frame interval",
        "Read them apart, or give dt= if all have the same.",
    )
    first_track = np.cumsum([0, *map(len, parts)])
    first_source = np.cumsum([0, *(len(part.sources) for part in parts)])
    names = dict.fromkeys(name for part in parts for name in part.channels)
    return Tracks(
        positions=np.concatenate([part.positions for part in parts]),
        frames=np.concatenate([part.frames for part in parts]),
        offsets=np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)])),
        ids=_concatenate([part.ids for part in parts], parts),
        source=np.concatenate([part.source + first_source[i] for i, part in enumerate(parts)]),
        sources=_named_apart([source for part in parts for source in part.sources]),
        unit=parts[0].unit if len({part.unit for part in parts}) == 1 else Tracks.unit,
        channels={
            name: _concatenate([part.channels.get(name) for part in parts], parts) for name in names
        },
        faults={
            int(first_track[i] + track): why
            for i, part in enumerate(parts)
            for track, why in part.faults.items()
        },
    )


def _agree(parts: Sequence[Tracks], describe: Callable[[Tracks], str], mend: str) -> None:
    for part in parts:
        if describe(part) != describe(parts[0]):
            one, other = (f"{p.sources[0].name} {describe(p)}" for p in (parts[0], part))
            raise SptlabError(f"{one}, but {other}. {mend}")


def _concatenate(arrays: list[np.ndarray | None], parts: Sequence[Tracks]) -> np.ndarray:
    """Numbers if all are numbers, otherwise text. A channel that a file lacks is NaN or empty."""
    text = any(array is not None and array.dtype.kind not in "biuf" for array in arrays)
    filled = []
    for array, part in zip(arrays, parts, strict=True):
        if array is None:
            array = np.full(len(part.frames), "" if text else np.nan, object if text else float)
        filled.append(array.astype(str).astype(object) if text and array.dtype != object else array)
    return np.concatenate(filled)


def _named_apart(sources: list[Source]) -> tuple[Source, ...]:
    taken: Counter[str] = Counter()
    for i, source in enumerate(sources):
        name = source.name
        while taken[name]:
            taken[source.name] += 1
            name = f"{source.name} ({taken[source.name]})"
        taken[name] += 1
        sources[i] = replace(source, name=name)
    return tuple(sources)
