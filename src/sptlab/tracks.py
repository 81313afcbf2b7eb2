"""Ragged tracks in flat arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

AXES = ("x", "y", "z")
MICRON = "µm"


@dataclass(frozen=True)
class Source:
    """A file that tracks came from, and an account of reading it."""

    name: str
    format: str = ""
    dt: float | None = None  # seconds per frame
    dropped: Mapping[str, int] = field(default_factory=dict)  # points in no track, by reason
    notes: tuple[str, ...] = ()  # sentences that the user should read
    box: tuple[float, ...] | None = None  # a periodic box's mean edge lengths, in the tracks' unit
    origin: str = ""  # the path, glob or object given to `read` that led to it


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """Track `i` holds the points `offsets[i]:offsets[i + 1]`, in order of frame.

    A missing frame is an absent point, never a NaN. Tracks of one source are adjacent. Either
    every source has a `dt` or none has. A track with a fault is kept so that results can list
    it, but no method may use it.
    """

    positions: np.ndarray  # (points, dims) float64, in `unit`
    frames: np.ndarray  # (points,) int64, the user's own numbers
    offsets: np.ndarray  # (tracks + 1,) int64
    ids: np.ndarray  # (tracks,) the user's own ids, unique within a source
    source: np.ndarray  # (tracks,) index into `sources`
    sources: tuple[Source, ...]
    unit: str = "file unit"  # MICRON once calibrated
    channels: Mapping[str, np.ndarray] = field(default_factory=dict)  # (points,) each
    faults: Mapping[int, str] = field(default_factory=dict)  # track index -> reason

    @classmethod
    def from_stack(
        cls, positions: np.ndarray, channels: Mapping[str, np.ndarray] | None = None
    ) -> Self:
        """Gap-free tracks of one length: (tracks, points, dims), channels (tracks, points)."""
        count, points, dims = positions.shape
        return cls(
            positions=positions.reshape(-1, dims).astype(np.float64),
            frames=np.tile(np.arange(points), count),
            offsets=np.arange(count + 1) * points,
            ids=np.arange(count),
            source=np.zeros(count, dtype=np.int64),
            sources=(Source("array"),),
            channels={name: values.reshape(-1) for name, values in (channels or {}).items()},
        )

    @staticmethod
    def from_frame(frame: pd.DataFrame, **options: Any) -> "Tracks":
        """Tracks from a row per point, with the column names and options of `sptlab.read`."""
        from sptlab.io.options import ReadOptions
        from sptlab.io.tabular.build import build, frame_table  # these modules build on this one
        from sptlab.io.tabular.join import join

        return join(build(frame_table(frame), ReadOptions.parse(options)))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Tracks: {len(self)} tracks, {len(self.frames)} points, {self.dims}D, {self.unit}>"

    @property
    def dims(self) -> int:
        return self.positions.shape[1]

    @cached_property
    def lengths(self) -> np.ndarray:
        """Points per track."""
        return np.diff(self.offsets)

    @cached_property
    def owner(self) -> np.ndarray:
        """The index of each point's track."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def time_unit(self) -> str:
        return "frame" if self.sources[0].dt is None else "s"

    @property
    def dt(self) -> np.ndarray:
        """Each track's frame interval, in `time_unit`."""
        return np.array([source.dt or 1.0 for source in self.sources])[self.source]

    @cached_property
    def run_length(self) -> np.ndarray:
        """For each point, the number of single-frame steps that lead up to it without a gap."""
        index = np.arange(len(self.frames))
        starts = np.ones(len(index), dtype=bool)
        starts[1:] = np.diff(self.frames) != 1
        starts[self.offsets[:-1]] = True
        return index - np.maximum.accumulate(np.where(starts, index, 0))

    def select(self, keep: np.ndarray) -> Self:
        """The tracks where the boolean `keep` holds."""
        if keep.all():
            return self
        points = np.repeat(keep, self.lengths)
        new_index = np.cumsum(keep) - 1
        return replace(
            self,
            positions=self.positions[points],
            frames=self.frames[points],
            offsets=np.concatenate([[0], np.cumsum(self.lengths[keep])]),
            ids=self.ids[keep],
            source=self.source[keep],
            channels={name: values[points] for name, values in self.channels.items()},
            faults={int(new_index[i]): why for i, why in self.faults.items() if keep[i]},
        )

    def index(self) -> pd.DataFrame:
        """A row per track: file, track, n_points."""
        files = pd.Categorical.from_codes(self.source, [source.name for source in self.sources])
        return pd.DataFrame({"file": files, "track": self.ids, "n_points": self.lengths})

    def to_frame(self, channels: bool = False) -> pd.DataFrame:
        """A row per point: file, track, frame, the coordinates and, on request, the channels."""
        index = self.index()
        columns = {name: index[name].array.repeat(self.lengths) for name in ("file", "track")}
        columns |= {"frame": self.frames, **dict(zip(AXES, self.positions.T, strict=False))}
        return pd.DataFrame(columns | dict(self.channels if channels else {}))
