"""`Tracks`, the data type that holds trajectories of any lengths, with their units."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sptlab.errors import SptlabError

AXES = ("x", "y", "z")
MICRON = "µm"
VOLT = "V"  # the unit of a detector's signal, before it is calibrated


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
    lattice: tuple[tuple[float, ...], ...] | None = None  # the box's mean edge vectors, as rows


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """Trajectories of particles, stored end to end in flat arrays.

    Track `i` holds the points `offsets[i]:offsets[i + 1]`, in order of frame. A missing frame is
    an absent point, never a NaN. Tracks are in the order of their sources. Either every source has
    a `dt` or none has. A track with a fault is kept so that results can list it, but no method may
    use it. Tracks that were not sampled on a grid of frames, as by MINFLUX, have their true
    `times`; their frames then give only the order of the points, and their `dt` is the median step.

    Examples
    --------
    >>> import numpy as np
    >>> tracks = Tracks.from_stack(np.zeros((5, 20, 2)))
    >>> len(tracks[tracks.ids > 2]), tracks[0].positions.shape
    (2, (20, 2))
    >>> Tracks.concat([tracks[:2], tracks[-1]])
    <Tracks: 3 tracks, 60 points, 2D, file unit>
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
    times: np.ndarray | None = None  # (points,) in `time_unit`, only if they are unevenly spaced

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
        from sptlab.io.dataframes import frame_table  # the readers build on this module
        from sptlab.io.options import ReadOptions
        from sptlab.io.tabular.build import build

        parsed = ReadOptions.parse(options)
        return Tracks.concat(build(frame_table(frame, parsed), parsed))

    @staticmethod
    def concat(parts: Iterable["Tracks"]) -> "Tracks":
        """The tracks of all parts, in order. They must agree in dimensions and in their units."""
        parts = list(parts)
        if not parts:
            raise SptlabError("There is nothing to concatenate. Give a list of Tracks.")
        return parts[0] if len(parts) == 1 else _concat([p._without_empty_sources() for p in parts])

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Tracks: {len(self)} tracks, {len(self.frames)} points, {self.dims}D, {self.unit}>"

    def __iter__(self) -> Iterator[Self]:
        """Each track in turn, as a Tracks of its own."""
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: slice | ArrayLike) -> Self:
        """Some of the tracks, by position: an index, a slice, a boolean mask or a list of indices.

        Neighbouring tracks share their arrays with the original, as NumPy's slices do.
        """
        rows = self._rows(key)
        if len(rows) and (np.diff(rows) == 1).all():
            if len(rows) == len(self):
                return self  # with what it has worked out already
            points: slice | np.ndarray = slice(self.offsets[rows[0]], self.offsets[rows[-1] + 1])
        elif (np.diff(self.source[rows]) < 0).any():
            raise SptlabError("Tracks stay in the order of their files. Sort the indices.")
        else:
            points = _ranges(self.offsets[rows], self.lengths[rows])
        faulty = np.flatnonzero(np.isin(rows, list(self.faults))) if self.faults else ()
        faults = {int(i): self.faults[rows[i]] for i in faulty}
        return self._gather(points, rows, self.lengths[rows], faults)

    def _rows(self, key: slice | ArrayLike) -> np.ndarray:
        if isinstance(key, int | np.integer | slice):  # a range makes no array of all the indices
            return np.array(range(len(self))[key], dtype=np.int64, ndmin=1)
        key = np.asarray(key)
        return np.arange(len(self))[key if key.size else key.astype(int)].reshape(-1)

    def _gather(
        self,
        points: slice | np.ndarray,
        rows: np.ndarray,
        lengths: np.ndarray,
        faults: Mapping[int, str],
    ) -> Self:
        """New tracks of these `lengths` from the `points`, named after the tracks `rows`."""
        return replace(
            self,
            positions=self.positions[points],
            frames=self.frames[points],
            offsets=np.append(0, np.cumsum(lengths)),
            ids=self.ids[rows],
            source=self.source[rows],
            channels={name: values[points] for name, values in self.channels.items()},
            faults=faults,
            times=None if self.times is None else self.times[points],
        )

    def without_faulty(self) -> Self:
        """The tracks that have no fault."""
        return self[~np.isin(np.arange(len(self)), list(self.faults))]

    def take_points(self, points: np.ndarray, begins: np.ndarray | None = None) -> Self:
        """Tracks made of some of the points, given as sorted indices or as a mask.

        A track without any of them is left out. `begins` cuts the tracks further: it says for
        each of the points whether a new track begins there. Faults are not carried over.
        """
        points = np.flatnonzero(points) if points.dtype == bool else points
        owner = self.owner[points]
        new_track = np.diff(owner, prepend=-1) != 0
        first = np.flatnonzero(new_track if begins is None else new_track | begins)
        return self._gather(points, owner[first], np.diff(first, append=len(points)), {})

    def window_starts(self, points: int) -> np.ndarray:
        """The index of the first point of every gap-free window of so many points."""
        return np.flatnonzero(self.run_length >= points - 1) - (points - 1)

    def windows(self, points: int) -> Self:
        """Every gap-free window of so many points, as a track of its own. They overlap."""
        starts = self.window_starts(points)
        lengths = np.full(len(starts), points)
        return self._gather(_ranges(starts, lengths), self.owner[starts], lengths, {})

    def _without_empty_sources(self) -> Self:
        used, source = np.unique(self.source, return_inverse=True)
        if len(used) in (0, len(self.sources)):
            return self
        return replace(self, source=source, sources=tuple(self.sources[i] for i in used))

    @property
    def dims(self) -> int:
        """The number of spatial axes."""
        return self.positions.shape[1]

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of points in each track."""
        return np.diff(self.offsets)

    @cached_property
    def owner(self) -> np.ndarray:
        """The index of each point's track."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def time_unit(self) -> str:
        """`s` if the frame interval is known, and otherwise `frame`."""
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

    def index(self) -> pd.DataFrame:
        """A table with a row per track: file, track, n_points."""
        files = pd.Categorical.from_codes(self.source, [source.name for source in self.sources])
        return pd.DataFrame({"file": files, "track": self.ids, "n_points": self.lengths})

    def to_frame(self, channels: bool = False) -> pd.DataFrame:
        """A table with a row per point: file, track, frame, the coordinates and any `channels`.

        Its `attrs` hold the unit of length and each file's frame interval, which `from_frame` and
        `sptlab.read` take up again.
        """
        index = self.index()
        columns = {name: index[name].array.repeat(self.lengths) for name in ("file", "track")}
        columns |= {"frame": self.frames, **dict(zip(AXES, self.positions.T, strict=False))}
        columns |= {} if self.times is None else {"t": self.times}
        frame = pd.DataFrame(columns | dict(self.channels if channels else {}))
        sources = self._without_empty_sources().sources
        files = {s.name: {"dt": s.dt, "box": s.box, "lattice": s.lattice} for s in sources}
        frame.attrs["sptlab"] = {"unit": self.unit, "files": files}
        return frame

    def to_trackpy(self) -> pd.DataFrame:
        """A table for trackpy: `to_frame` with a column `particle`, without the faulty tracks.

        Positions are in `unit`, so calibrated tracks go with trackpy's `mpp=1`. `particle` is the
        track's id if the ids are distinct whole numbers, and otherwise its index.
        """
        self.require_even_times("trackpy")
        return self._for_export()

    def to_napari(self, pixel_size: float | Sequence[float] = 1.0) -> np.ndarray:
        """The data of a napari tracks layer, for `viewer.add_tracks`, without the faulty tracks.

        The columns are the `particle` of `to_trackpy`, the frame, any z, y and x. Positions are
        divided by `pixel_size` (one size, or that of x, y and z), to lie on an unscaled image.
        """
        points = self._for_export()
        pixels = points[list(AXES[: self.dims])].to_numpy() / np.asarray(pixel_size)
        pixels = np.pad(pixels, [(0, 0), (0, int(self.dims == 1))])  # napari needs a y
        return np.column_stack([points["particle"], points["frame"], pixels[:, ::-1]])

    def _for_export(self) -> pd.DataFrame:
        ids = self.ids
        if ids.dtype.kind not in "iu" or (ids < 0).any() or len(np.unique(ids)) < len(ids):
            ids = np.arange(len(self))
        points = self.to_frame().assign(particle=ids[self.owner])
        return points[~np.isin(self.owner, list(self.faults))].reset_index(drop=True)

    def require_even_times(self, needed_by: str) -> None:
        """Refuse unevenly spaced times, on behalf of whatever is named."""
        if self.times is not None:
            raise SptlabError(
                f"{needed_by} needs evenly spaced frames, and the times of these tracks are "
                "uneven. The method msd takes them as they are, with their true lags."
            )


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges of integers with these starts and lengths, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def _concat(parts: Sequence[Tracks]) -> Tracks:
    _require_alike(
        parts, lambda part: f"is {part.dims}D", "Read them apart, or give columns.z=none."
    )
    _require_alike(
        parts,
        lambda p: f"is in {p.unit}" if p.unit in (MICRON, VOLT) else "has no unit of length",
        "Read them apart, or give unit= or pixel_size= if all have the same scale.",
    )
    _require_alike(
        parts,
        lambda part: "has a frame interval" if part.time_unit == "s" else "has no frame interval",
        "Read them apart, or give dt= if all have the same.",
    )
    first_track = np.cumsum([0, *map(len, parts)])
    first_source = np.cumsum([0, *(len(part.sources) for part in parts)])
    names = dict.fromkeys(name for part in parts for name in part.channels)
    times = None
    if any(part.times is not None for part in parts):
        each = (p.frames * p.dt[p.owner] if p.times is None else p.times for p in parts)
        times = np.concatenate(list(each))
    return Tracks(
        times=times,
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


def _require_alike(parts: Sequence[Tracks], describe: Callable[[Tracks], str], mend: str) -> None:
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
    """The sources, with a number added to each name that is already taken."""
    taken: Counter[str] = Counter()
    for i, source in enumerate(sources):
        name = source.name
        while taken[name]:
            taken[source.name] += 1
            name = f"{source.name} ({taken[source.name]})"
        taken[name] += 1
        sources[i] = replace(source, name=name)
    return tuple(sources)
