"""The data set that holds a user's own tracks."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import Field, PositiveInt

from sptlab.errors import SptlabError, unknown
from sptlab.io import read
from sptlab.options import Options
from sptlab.simulate.batch import Batch, Domain, windows
from sptlab.simulate.camera import EXPOSURE, NOISE
from sptlab.stats.rolling import window_starts
from sptlab.tracks import Tracks


class RecordedData(Options):
    """Windows from a user's files. Tracks or files are split first, so that no window leaks."""

    path: str | list[str]
    read: dict[str, Any]
    targets: dict[str, str]  # the model's name for a quantity -> its column in the files
    steps: int = Field(ge=2)
    split_by: Literal["track", "file"]
    validation_share: float = Field(ge=0, le=1)
    test_share: float = Field(gt=0, le=1)
    validation_size: PositiveInt  # at most so many windows, evenly spaced
    test_size: PositiveInt
    batch_size: PositiveInt

    @cached_property
    def tracks(self) -> Tracks:
        """With the targets and the camera as its channels; labels become 0, 1, ... in order."""
        tracks = read(self.path, **{key: v for key, v in self.read.items() if v is not None})
        tracks.require_even_times("Training or evaluating a model")
        camera = {name: name for name in (EXPOSURE, NOISE) if name in tracks.channels}
        channels = {}
        for name, column in (camera | self.targets).items():
            matches = [c for c in tracks.channels if c.casefold() == column.casefold()]
            if not matches:
                raise SptlabError(
                    f"{unknown('column', column, tracks.channels or ['none'])} "
                    f"data.targets.{name}= names the column that holds the true {name}."
                )
            values = pd.Series(tracks.channels[matches[0]])
            if name == "label":
                values = pd.Series(pd.factorize(values, sort=True)[0]).replace(-1, np.nan)
            elif not pd.api.types.is_numeric_dtype(values):
                raise SptlabError(f"The column {column!r} must hold numbers to be the {name}.")
            elif name == "hurst" and not values.dropna().between(0, 1).all():
                raise SptlabError(f"H lies between 0 and 1, but the column {column!r} does not.")
            channels[name] = values.to_numpy(float)
        return replace(tracks, channels=channels)

    @cached_property
    def starts(self) -> dict[str, np.ndarray]:
        """Each set's windows, by first point. They overlap only in the training set."""
        tracks = self.tracks
        bad = np.isin(tracks.owner, list(tracks.faults))
        for values in tracks.channels.values():
            bad |= np.isnan(values)
        bad_before = np.append(0, np.cumsum(bad))
        first = window_starts(tracks, self.steps + 1)
        first = first[bad_before[first + self.steps + 1] == bad_before[first]]
        if not len(first):
            raise SptlabError(
                f"No track has {self.steps} steps in a row with their targets. Lower data.steps."
            )
        owner = tracks.owner[first]
        group = owner if self.split_by == "track" else tracks.source[owner]
        groups = np.random.default_rng(0).permutation(np.unique(group))  # whatever the run's seed
        test, validation = (
            max(round(share * len(groups)), share > 0)
            for share in (self.test_share, self.validation_share)
        )
        apart = tracks.run_length[first] % self.steps == 0
        return {
            "test": first[np.isin(group, groups[:test]) & apart],
            "validation": first[np.isin(group, groups[test : test + validation]) & apart],
            "training": first[np.isin(group, groups[test + validation :])],
        }

    @property
    def domain(self) -> Domain:
        return Domain((self.steps, self.steps), (self.tracks.dims,), ideal_camera=False)

    @property
    def notes(self) -> list[str]:
        used = {name: len(np.unique(self.tracks.owner[s])) for name, s in self.starts.items()}
        account = ", ".join(f"{count} for {name}" for name, count in used.items())
        dropped = [
            f"{source.name}: {count} points were left out ({reason})."
            for source in self.tracks.sources
            for reason, count in source.dropped.items()
        ]
        return [
            f"Of {len(self.tracks)} tracks, split by {self.split_by}: {account}, "
            f"{len(self.tracks) - sum(used.values())} with no window of {self.steps} steps.",
            *dropped,
            *(f"{source.name}: {note}" for source in self.tracks.sources for note in source.notes),
        ]

    def batch(self, seed: int, rank: int, step: int, device: torch.device) -> Batch:
        if not len(self.starts["training"]):
            raise SptlabError(
                f"No {self.split_by} is left to train on after validation and test took theirs. "
                f"Give more {self.split_by}s, or change data.split_by or data.test_share."
            )
        rng = np.random.default_rng([seed, rank, step])
        starts = rng.choice(self.starts["training"], self.batch_size)
        return windows(self.tracks, starts, self.steps, device)

    def _fixed(self, name: str, most: int) -> list[Tracks]:
        starts = self.starts[name]
        starts = starts[np.linspace(0, len(starts) - 1, min(most, len(starts))).astype(int)]
        index = starts[:, None] + np.arange(self.steps + 1)
        channels = {key: values[index] for key, values in self.tracks.channels.items()}
        return [Tracks.from_stack(self.tracks.positions[index], channels)] if len(index) else []

    @cached_property
    def validation(self) -> list[Tracks]:
        return self._fixed("validation", self.validation_size)

    @cached_property
    def test(self) -> list[Tracks]:
        return self._fixed("test", self.test_size)
