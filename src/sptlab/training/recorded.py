"""`RecordedData`, the data set that holds a user's own tracks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import BeforeValidator, Field, PositiveInt

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Need
from sptlab.io import read
from sptlab.options import Options
from sptlab.simulate.batch import Batch, Domain, Lengths, Target, windows
from sptlab.simulate.camera import EXPOSURE, NOISE
from sptlab.tracks import Tracks
from sptlab.training.data import MEASURED
from sptlab.training.split import SETS, deal, load_split, save_split

NUMBERS = ("hurst", "alpha", "k", "anomalous", *MEASURED)  # text in these columns is a mistake
CLASSES = ("label", "state")  # numbers in these are the names of classes
LONGEST_IN_A_BATCH = 4000  # steps; a batch takes a piece of a longer track
BATCH_SIZE = 256  # unless the config or its experiment gives one


@dataclass(frozen=True)
class Stretches:
    """Pieces of tracks without a gap or a missing target: their first points and their steps."""

    starts: np.ndarray
    steps: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray) -> "Stretches":
        return Stretches(self.starts[rows], self.steps[rows])

    def cut(self, steps: int, stride: int) -> "Stretches":
        """The windows of so many steps within them, one every `stride` steps."""
        counts = np.maximum((self.steps - steps) // stride + 1, 0)
        starts = np.repeat(self.starts, counts) + stride * _counting(counts)
        return Stretches(starts, np.full(len(starts), steps))


def _counting(counts: np.ndarray) -> np.ndarray:
    """0, 1, ... up to each count in turn, end to end."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


class RecordedData(Options):
    """A user's files. Tracks or files are split into sets first, so that no window leaks."""

    path: str | list[str]
    read: dict[str, Any]
    """Options of `sptlab.read`."""

    targets: dict[str, str | None]
    """The model's name for a true value -> its column. With None, or no entry, it is the column of
    that name, which is read only if the model or the evaluator needs it."""

    steps: int | None = Field(ge=2)
    """The steps in a window. None leaves it to the model, which may take whole tracks."""

    split_by: Literal["track", "file"]
    validation_share: float = Field(ge=0, le=1)
    test_share: float = Field(gt=0, le=1)
    validation_size: PositiveInt  # at most so many windows or tracks, evenly spaced
    test_size: PositiveInt
    batch_size: Annotated[
        PositiveInt, BeforeValidator(lambda size: BATCH_SIZE if size is None else size)
    ]

    # These are set for the model and the evaluator, by the methods below.
    fewest_steps: PositiveInt = 2  # of a whole track
    optional: dict[str, str] = Field(default_factory=dict)  # like `targets`, but may hold NaN
    split_of: Path | None = None  # a run whose tracks keep their sets

    def split_as(self, run: Path) -> Self:
        """The data set with each track in the set that it had in a run."""
        return self._changed(split_of=run)

    def with_required(self, names: Iterable[str]) -> Self:
        """The data set with these true values too. Points that lack one are left out."""
        return self._changed(targets=self.targets | {n: self._column_of(n) or n for n in names})

    def with_optional(self, names: Iterable[str]) -> Self:
        """The data set with those of these true values too that the files have."""
        found = {name: column for name in names if (column := self._column_of(name))}
        return self._changed(optional=self.optional | found)

    def for_needs(self, needs: Iterable[Need], learnt: Iterable[str]) -> Self:
        """The data set with just what an evaluator needs and a model learns.

        A truth may also stand under the name of the output that it is compared with, as an analysis
        writes it: `state` serves as the `label` of a segmentation.
        """
        targets, optional = dict(self.targets), {}
        for need in (need for need in needs if need.truth):
            name = str(need.truth)
            names = [name, need.output] if need.output in CLASSES else [name]
            given = [self.targets.get(n) for n in names] + [*map(self._column_of, names[::-1])]
            column = next(filter(None, given), None)
            if not need.optional:
                targets[name] = column or name
            elif column and name not in learnt:
                optional[name] = column
                targets |= dict.fromkeys(names)
        optional |= {name: name for name in MEASURED[2:] if self._find(name)}
        return self._changed(targets=targets, optional=optional)

    def cut_for(self, lengths: Lengths) -> Self:
        """The data set in pieces that a model reads, unless `steps` has been given.

        Windows are the longest that leave at least half of the points in use.
        """
        if self.steps or lengths.most is None:
            return self._changed(fewest_steps=lengths.fewest)
        steps = self.stretches.steps
        typical = np.quantile(steps, 0.5, weights=steps + 1, method="inverted_cdf")
        allowed = range(lengths.fewest, lengths.most + 1, lengths.stride)
        return self._changed(steps=max([allowed[0], *(n for n in allowed if n <= typical)]))

    def _changed(self, **changes: Any) -> Self:
        changed = type(self)(**self.model_dump() | changes)
        vars(changed)["_as_read"] = self._as_read  # the files are read only once
        return changed

    @cached_property
    def _as_read(self) -> Tracks:
        tracks = read(self.path, **{key: v for key, v in self.read.items() if v is not None})
        tracks.require_even_times("Training or evaluating a model")
        return tracks

    def _find(self, column: str) -> str | None:
        return next((c for c in self._as_read.channels if c.casefold() == column.casefold()), None)

    def _column_of(self, name: str) -> str | None:
        return self.targets.get(name) or self._find(name)

    @cached_property
    def _required(self) -> dict[str, str]:
        camera = {name: name for name in (EXPOSURE, NOISE) if name in self._as_read.channels}
        return camera | {name: column for name, column in self.targets.items() if column}

    @cached_property
    def _columns(self) -> dict[str, tuple[np.ndarray, tuple[str, ...] | None]]:
        """Each channel as numbers and, if those stand for classes, the names of these in order."""
        result = {}
        for name, column in (self.optional | self._required).items():
            if not (found := self._find(column)):
                has = ", ".join(self._as_read.channels) or "none"
                raise SptlabError(
                    f"Unknown column {column!r} (the files have {has}); name the one that holds "
                    f"the true {name} with ++data.targets.{name}=."
                )
            result[name] = _as_numbers(pd.Series(self._as_read.channels[found]), name, column)
        return result

    @cached_property
    def tracks(self) -> Tracks:
        """All the tracks, with the true values and the camera as their channels."""
        return replace(self._as_read, channels={n: v for n, (v, _) in self._columns.items()})

    @cached_property
    def truth(self) -> Mapping[str, Target]:
        first = self.tracks.offsets[self.tracks.owner]
        return {
            name: Target("track" if np.array_equal(v, v[first], equal_nan=True) else "point", names)
            for name, (v, names) in self._columns.items()
        }

    @cached_property
    def stretches(self) -> Stretches:
        """The longest pieces of the tracks that have no gap and no missing target."""
        tracks = self.tracks
        good = ~np.isin(tracks.owner, list(tracks.faults))
        for name in self._required:
            good &= ~np.isnan(tracks.channels[name])
        begins = good & ((tracks.run_length == 0) | ~np.roll(good, 1))
        if not begins.any():
            raise SptlabError("No point of these tracks has all of its true values.")
        return Stretches(np.flatnonzero(begins), np.bincount(np.cumsum(begins)[good] - 1) - 1)

    @cached_property
    def sets(self) -> dict[str, Stretches]:
        """The stretches that are long enough, by the set that their track or file belongs to."""
        fewest = self.steps or self.fewest_steps
        usable = self.stretches[self.stretches.steps >= fewest]
        if not len(usable):
            mend = " Lower data.steps." if self.steps else ""
            raise SptlabError(f"No track has {fewest} steps in a row with their targets.{mend}")
        owner = self.tracks.owner[usable.starts]
        group = owner if self.split_by == "track" else self.tracks.source[owner]
        kept = self._kept_sets
        if self.split_by == "file":  # also the tracks that the run could not use
            kept = pd.Series(kept).groupby(self.tracks.source).transform("max").to_numpy()
        dealt = deal(group, kept[owner], (self.test_share, self.validation_share))
        return {name: usable[dealt == index] for index, name in enumerate(SETS)}

    @property
    def _split_settings(self) -> dict[str, Any]:
        return self.model_dump(include={"split_by", "validation_share", "test_share"})

    @cached_property
    def _kept_sets(self) -> np.ndarray:
        return load_split(self.split_of, self.tracks, self._split_settings)

    def save_split(self, folder: Path) -> None:
        """Record which set each track is in, for the runs that build on this one."""
        sets = self._kept_sets.copy()
        for index, name in enumerate(SETS):
            sets[self.tracks.owner[self.sets[name].starts]] = index
        save_split(folder, self.tracks, sets, self._split_settings)

    @cached_property
    def domain(self) -> Domain:
        steps = np.concatenate([each.steps for each in self.sets.values()])
        ends = np.minimum([steps.min(), steps.max()], LONGEST_IN_A_BATCH).tolist()
        fewest, most = (self.steps, self.steps) if self.steps else ends
        return Domain((fewest, most), (self.tracks.dims,), ideal_camera=False)

    @property
    def notes(self) -> list[str]:
        tracks = self.tracks
        used = {name: len(np.unique(tracks.owner[s.starts])) for name, s in self.sets.items()}
        account = ", ".join(f"{count} for {name}" for name, count in used.items())
        dropped = [
            f"{source.name}: {count} points were left out ({reason})."
            for source in tracks.sources
            for reason, count in source.dropped.items()
        ]
        few = not used["training"] and self.test_share < 1
        return [
            f"Of {len(tracks)} tracks, split by {self.split_by}: {account}, "
            f"{len(tracks) - sum(used.values())} with no window of "
            f"{self.steps or self.fewest_steps} steps.",
            *["None is left for training, so a model that needs no labels learns from all."] * few,
            *dropped,
            *(f"{source.name}: {note}" for source in tracks.sources for note in source.notes),
        ]

    def require_training_set(self) -> Stretches:
        """The training set's stretches. A model that learns from true values needs some."""
        if not len(self.sets["training"]):
            raise SptlabError(
                f"No {self.split_by} is left to train on after validation and test took theirs; "
                f"give more {self.split_by}s, or change data.split_by or data.test_share."
            )
        return self.sets["training"]

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        """Windows that may overlap. Whole tracks take turns to set the length of a batch."""
        rng, stretches = np.random.default_rng([seed, rank, step]), self.require_training_set()
        steps = self.steps or min(int(rng.choice(stretches.steps)), LONGEST_IN_A_BATCH)
        counts = np.maximum(stretches.steps - steps + 1, 0)  # of the windows in each stretch
        ends = np.cumsum(counts)
        drawn = rng.choice(ends[-1], self.batch_size)
        rows = np.searchsorted(ends, drawn, side="right")
        starts = stretches.starts[rows] + drawn - (ends - counts)[rows]
        return windows(self.tracks, starts, steps, device)

    @cached_property
    def training(self) -> Tracks:
        """The training set's tracks or windows. If it is empty they are all the tracks, which
        only a model that needs no labels may learn from."""
        stretches = self.sets["training"]
        return self._tracks_of(stretches) if len(stretches) else self.tracks

    @property
    def states(self) -> int | None:
        """How many classes the channel `label` has, if there is one."""
        return len(self.truth["label"].classes or ()) or None if "label" in self.truth else None

    @cached_property
    def validation(self) -> list[Tracks]:
        stretches = self.sets["validation"]
        return [self._tracks_of(stretches, self.validation_size)] if len(stretches) else []

    @cached_property
    def test(self) -> list[Tracks]:
        return [self._tracks_of(self.sets["test"], self.test_size)]

    @cached_property
    def example(self) -> Tracks:
        return self._tracks_of(self.sets["test"], 3)

    def _tracks_of(self, stretches: Stretches, most: int | None = None) -> Tracks:
        """A track for each stretch, or for each of its windows, which share only their ends."""
        pieces = stretches.cut(self.steps, self.steps) if self.steps else stretches
        if most and len(pieces) > most:
            pieces = pieces[np.linspace(0, len(pieces) - 1, most).astype(int)]
        tracks, lengths = self.tracks, pieces.steps + 1
        points = np.repeat(pieces.starts, lengths) + _counting(lengths)
        return Tracks(
            positions=tracks.positions[points],
            frames=_counting(lengths),
            offsets=np.append(0, np.cumsum(lengths)),
            ids=np.arange(len(pieces)),
            source=tracks.source[tracks.owner[pieces.starts]],
            sources=tracks.sources,
            unit=tracks.unit,
            channels={name: values[points] for name, values in tracks.channels.items()},
        )


def _as_numbers(
    values: pd.Series, name: str, column: str
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """A column as floats, with NaN where it is empty. Classes become 0, 1, ... in sorted order."""
    numeric = pd.api.types.is_numeric_dtype(values)
    if name in CLASSES or not (numeric or name in NUMBERS):
        if numeric and column.casefold() == "state":
            values = values.where(values >= 0)  # an analysis writes -1 for no state
        elif not numeric:
            values = values.where(values.astype(str).str.strip() != "")
        codes, found = pd.factorize(values, sort=True)
        names = tuple(f"{float(label):.15g}" if numeric else str(label) for label in found)
        return np.where(codes < 0, np.nan, codes), names
    if not numeric:
        raise SptlabError(f"The column {column!r} must hold numbers to be the {name}.")
    if name in ("hurst", "anomalous") and not values.dropna().astype(float).between(0, 1).all():
        raise SptlabError(f"The {name} lies between 0 and 1, but the column {column!r} does not.")
    return values.to_numpy(float, na_value=np.nan), None
