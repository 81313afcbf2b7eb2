"""A network with its states: all that labels tracks, and all that is saved."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, ValidationError

from sptlab.errors import SptlabError, unknown
from sptlab.methods.segment.autoregressive_hmm import ChainFinder
from sptlab.methods.segment.finder import Found, States, embed
from sptlab.methods.segment.network import LstmVae
from sptlab.methods.segment.paper_recipe import CosineFinder
from sptlab.nn import store
from sptlab.options import Options, explain
from sptlab.simulate.batch import Domain
from sptlab.stats.acquisition import Acquisition
from sptlab.stats.rolling import majority, require_windows
from sptlab.stats.segments import NO_STATE, Switches, sample, segments
from sptlab.tracks import Tracks

FILE = "states.json"
SAMPLE = 200_000  # points that states are learnt from; every point is labelled
MISFIT = 0.05  # nats a point; about what a D that is 40% off costs
ENOUGH = 5000  # points; a chain that is fitted to fewer grows too sure of them

AnyFinder = Annotated[ChainFinder | CosineFinder, Field(discriminator="kind")]


class _Saved(Options):
    finder: AnyFinder
    recording: Acquisition
    levels: list[dict[str, list[Any]]] = Field(min_length=1)
    kept: list[list[NonNegativeInt]]


@dataclass(frozen=True)
class Labels:
    state: np.ndarray  # (points,) from 0, or NO_STATE
    confidence: np.ndarray  # (points,) NaN with no state


def readable(network: LstmVae, tracks: Tracks) -> tuple[Tracks, np.ndarray]:
    """The points that have all the network's channels, with no other channel; their indices."""
    channels, known = {}, np.ones(len(tracks.frames), bool)
    for name in network.channels:
        if name not in tracks.channels:
            raise unknown("channel", name, tracks.channels or ["none"])
        if not pd.api.types.is_numeric_dtype(tracks.channels[name]):
            raise SptlabError(f"The column {name!r} must hold numbers to be read as a channel.")
        channels[name] = np.asarray(tracks.channels[name], float)
        known &= np.isfinite(channels[name])
    return segments(replace(tracks, channels=channels), np.where(known, 0, NO_STATE))


@dataclass(frozen=True)
class Segmentation:
    """Each level after the first divides the stretches in the `kept` states of the one before."""

    network: Any  # an LstmVae of the finder's kind
    finder: ChainFinder | CosineFinder
    recording: Acquisition
    levels: tuple[States, ...] = ()
    kept: tuple[list[int], ...] = ()

    @property
    def count(self) -> int:
        return _count(self.levels[-1])

    def with_states(
        self, tracks: Tracks, count: int | None, seed: int, within: list[int] | None = None
    ) -> tuple[Self, Found]:
        """Find the last level's states anew, or a further level `within` some of them."""
        model = replace(self, levels=self.levels[:-1])
        if within is not None:
            model = replace(self, kept=(*self.kept, within))
        part = sample(model._narrowed(tracks)[0], SAMPLE)
        require_windows(part, self.network.architecture.window, count or 1)
        found = self.finder.find(self.network, part, count, seed)
        return replace(model, levels=(*model.levels, found.states)), found

    def label(self, tracks: Tracks) -> Labels:
        part, points = self._narrowed(tracks)
        state, confidence = (np.full(len(tracks.frames), v) for v in (NO_STATE, np.nan))
        if len(points):
            probability = self.finder.probability(self.network, self.levels[-1], part)
            state[points], confidence[points] = majority(probability), probability.max(axis=1)
        return Labels(state, np.where(state == NO_STATE, np.nan, confidence.clip(0, 1)))

    def denoise(self, tracks: Tracks, noise: float) -> dict[str, np.ndarray]:
        """Coordinates and channels by name, with NaN where there is no estimate."""
        part, points = readable(self.network, tracks)
        result = {}
        for name, values in self.finder.denoise(self.network, self.levels[0], part, noise).items():
            result[name] = np.full(len(tracks.frames), np.nan)
            result[name][points] = values
        return result

    def adapted(self, tracks: Tracks) -> Self:
        """The same states, with the shares and dwell times of these tracks if they are enough.

        Tracks that move otherwise are refused: they would still be dealt out among the states.
        """
        if not isinstance(self.finder, ChainFinder) or self.kept or self.count == 1:
            return self
        part = sample(self._narrowed(tracks)[0], SAMPLE)
        states, misfit = self.finder.adapted(self.levels[0], part, len(tracks.frames) >= ENOUGH)
        if misfit > MISFIT * len(part.frames) + 30:
            raise SptlabError(
                "The saved states do not describe these tracks: one state of their own fits them "
                "clearly better. Leave out weights=, and give both sets of files together."
            )
        return replace(self, levels=(states,))

    def switches(self, tracks: Tracks, labels: Labels) -> Switches:
        if not isinstance(self.finder, ChainFinder) or self.kept or self.count == 1:
            return Switches.of(tracks, labels.state, self.count)
        part = sample(readable(self.network, tracks)[0], SAMPLE)
        return self.finder.kinetics(self.levels[0]).switches(part, self.finder)

    def latents(self, tracks: Tracks, most: int) -> np.ndarray:
        """Of evenly spaced windows."""
        return embed(self.network, readable(self.network, tracks)[0], most).vectors

    def _narrowed(self, tracks: Tracks) -> tuple[Tracks, np.ndarray]:
        self.recording.require(tracks, "The states were")
        tracks, points = readable(self.network, tracks)
        for states, kept in zip(self.levels, self.kept, strict=False):
            if len(points):
                labels = majority(self.finder.probability(self.network, states, tracks))
                tracks, inside = segments(tracks, np.where(np.isin(labels, kept), 0, NO_STATE))
                points = points[inside]
        return tracks, points

    def save(self, folder: Path) -> None:
        steps = self.network.architecture.window - 1
        domain = Domain((steps, steps), (self.recording.dims,), ideal_camera=False)
        store.save(self.network, domain, folder / store.FILE)
        levels = [{name: v.tolist() for name, v in states.items()} for states in self.levels]
        saved = _Saved(
            finder=self.finder, recording=self.recording, levels=levels, kept=list(self.kept)
        )
        (folder / FILE).write_text(saved.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The files hold numbers and names only; none of them chooses what code runs."""
        path = folder / FILE
        if not path.is_file():
            raise SptlabError(f"{folder} has no {FILE}. Name the folder of a segmentation.")
        try:
            saved = _Saved.model_validate_json(path.read_bytes())
            levels = tuple({k: np.array(v, float) for k, v in s.items()} for s in saved.levels)
        except (ValueError, TypeError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else error
            raise SptlabError(f"{path} is damaged: {str(cause)[:200]}") from None
        network: Any = store.load(saved.finder.network, folder)[0]
        fitting = all(
            {name: v.shape for name, v in states.items()}
            == saved.finder.shapes(network, max(_count(states), 1))
            and all(np.isfinite(v).all() for v in states.values())
            and all((states[name] > 0).all() for name in saved.finder.positive)
            for states in levels
        )
        if not fitting or len(saved.kept) != len(levels) - 1:
            raise SptlabError(f"{path} is damaged: its arrays do not describe states.")
        return cls(network, saved.finder, saved.recording, levels, tuple(saved.kept))


def _count(states: States) -> int:
    return max(map(len, states.values()), default=0)
