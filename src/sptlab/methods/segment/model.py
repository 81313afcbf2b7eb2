"""A segmentation model: all that labels and denoises tracks, and all that is saved."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, ValidationError
from safetensors import SafetensorError, safe_open

from sptlab.errors import SptlabError, unknown
from sptlab.methods.segment.autoregressive_hmm import ArEmissions
from sptlab.methods.segment.denoise import denoise
from sptlab.methods.segment.hmm_states import (
    DecoderEmissions,
    Found,
    StateHmm,
    States,
    expected_switches,
    shapes_of,
    state_count,
)
from sptlab.methods.segment.network import HELD_OUT, MotionVae
from sptlab.methods.segment.paper_recipe import CosineFinder
from sptlab.methods.segment.search import LINEAR, NETWORK, Search, SearchOptions
from sptlab.methods.segment.vae import LstmVae
from sptlab.methods.segment.windows import Embedding, fitting_window
from sptlab.nn import store
from sptlab.options import Options, explain
from sptlab.simulate.batch import Domain
from sptlab.stats.acquisition import Acquisition
from sptlab.stats.hmm import Chain
from sptlab.stats.rolling import majority, require_windows
from sptlab.stats.segments import NO_STATE, Switches, sample, segments
from sptlab.tracks import AXES, Tracks

FILE = "states.json"
SAMPLE = 200_000  # points that states are learnt from; every point is labelled
HELD_SHARE = 0.2  # of the steps, on which the number of states is judged
MISFIT = 0.05  # nats a point; about what a D that is 40% off costs
ENOUGH = 5000  # points; a chain that is fitted to fewer grows too sure of them
SMOOTHED = 40_000  # points from which the denoiser is learnt


class HmmFinder(SearchOptions):
    """Finds states with the autoregressive HMM alone. It needs no network."""

    kind: Literal["chain"]
    network: ClassVar[type[LstmVae] | None] = None

    def find(self, network: Any, tracks: Tracks, count: int | None, seed: int) -> Found:
        """So many states, or as many as the tracks bear out."""
        return Search(tracks, network, self, seed).run(count)

    def for_tracks(self, tracks: Tracks) -> Self:
        """Without the lags that few steps of such short tracks could look back over."""
        longest = fitting_window(tracks, 2, max(self.lags))
        lags = [lag for lag in self.lags if lag <= longest] or [min(self.lags)]
        return self.model_copy(update={"lags": lags})

    def hmm(self, network: Any, states: States) -> StateHmm:
        """The model that saved arrays stand for."""
        chain = Chain(states["start"], states["transition"], self.shortest_stay)
        if "centre" in states:
            return StateHmm(DecoderEmissions(network, states["centre"]), chain)
        arrays = states["coefficients"], states["variance"]
        return StateHmm(ArEmissions(np.unique(self.lags), *arrays, self.freedom), chain)

    def describes(self, network: Any, states: States) -> bool:
        """Whether saved arrays have the shapes and signs of this finder's states."""
        count, lags = state_count(states), len(set(self.lags))
        shapes = {"coefficients": (count, lags + 1, lags), "variance": (count, lags + 1)}
        if network and ("centre" in states or not network.axes):
            width = network.architecture.latent + network.linear_law.out_features
            shapes = {"centre": (count, width)}
        shapes |= {"start": (count,), "transition": (count, count)}
        positive = shapes.keys() & {"variance", "start", "transition"}
        return shapes_of(states) == shapes and all((states[name] > 0).all() for name in positive)

    def probability(self, network: Any, states: States, tracks: Tracks) -> np.ndarray:
        """The probability of each state at each point, (points, states)."""
        return self.hmm(network, states).probability(tracks)

    def denoise(
        self, network: Any, states: States, tracks: Tracks, noise: float
    ) -> dict[str, np.ndarray]:
        """Coordinates by name, under the localisation error `noise`."""
        if network and not network.axes:
            return {}
        hmm, part = self.hmm(network, states), sample(tracks, SMOOTHED)
        if "centre" in states:  # the same states, with linear laws
            lags = np.unique(self.lags)
            laws = ArEmissions.guess(part, hmm.probability(part), lags, self.freedom)
            hmm = StateHmm.of(StateHmm(laws, hmm.chain).fitted(part, 3, 0))
        return dict(zip(AXES, denoise(tracks, part, hmm, noise).T, strict=False))

    def switches(self, network: Any, states: States, tracks: Tracks) -> Switches:
        """The expected switches in these tracks.

        Tails heavier than the tracks' own discount evidence and would make dwell times long, so
        linear laws are also tried with lighter ones.
        """
        best = self.hmm(network, states).with_own_chain(tracks, self.iterations, self.tolerance)
        for dof in () if "centre" in states else self.lighter_tails:
            laws = replace(best.law, dof=dof).refit(tracks, best.posterior.by_stage)
            fit = StateHmm(laws, best.chain).fitted(tracks, self.trial_iterations, self.tolerance)
            if fit.posterior.log_likelihood < best.posterior.log_likelihood:
                break
            best = fit
        return expected_switches(tracks, best)


class VaeFinder(HmmFinder):
    """The default: finds states as points in the latent space of a MotionVae."""

    kind: Literal["vae"]  # type: ignore[assignment]
    network: ClassVar = MotionVae


AnyFinder = Annotated[HmmFinder | VaeFinder | CosineFinder, Field(discriminator="kind")]


class _Saved(Options):
    finder: AnyFinder
    recording: Acquisition
    levels: list[dict[str, list[Any]]] = Field(min_length=1)
    kept: list[list[NonNegativeInt]]


@dataclass(frozen=True)
class Labels:
    """The state of each point, and how sure it is."""

    state: np.ndarray  # (points,) from 0, or NO_STATE
    confidence: np.ndarray  # (points,) NaN with no state


def readable(names: tuple[str, ...], tracks: Tracks) -> tuple[Tracks, np.ndarray]:
    """The points that have all the named channels, and their indices.

    The tracks keep no other channel, and gain one that marks the held-out steps.
    """
    known = np.ones(len(tracks.frames), bool)
    channels = {HELD_OUT: np.random.default_rng(0).random(len(known)) < HELD_SHARE}
    for name in names:
        if name not in tracks.channels:
            raise unknown("channel", name, tracks.channels or ["none"])
        if not pd.api.types.is_numeric_dtype(tracks.channels[name]):
            raise SptlabError(f"The column {name!r} must hold numbers to be read as a channel.")
        channels[name] = np.asarray(tracks.channels[name], float)
        known &= np.isfinite(channels[name])
    return replace(tracks, channels=channels).take_points(known), np.flatnonzero(known)


@dataclass(frozen=True)
class Segmentation:
    """States of motion, with the network that they were found by, if any.

    Each level after the first divides the stretches in the `kept` states of the one before.
    """

    network: Any  # an LstmVae of the finder's kind, or None
    finder: HmmFinder | CosineFinder
    recording: Acquisition
    levels: tuple[States, ...] = ()
    kept: tuple[list[int], ...] = ()

    @property
    def count(self) -> int:
        """The number of states."""
        return state_count(self.levels[-1])

    @property
    def window(self) -> int:
        """The points in a window."""
        own: Any = self.network.architecture if self.network else self.finder
        return own.window

    @property
    def channels(self) -> tuple[str, ...]:
        """The columns that are read beside the positions."""
        return self.network.channels if self.network else ()

    @property
    def reads_positions(self) -> bool:
        """False if the states come from the channels alone."""
        return not self.network or self.network.axes > 0

    @property
    def labelled_by(self) -> str:
        """The name of the model whose states these are."""
        return LINEAR if "coefficients" in self.levels[-1] else NETWORK

    def with_states(
        self, tracks: Tracks, count: int | None, seed: int, within: list[int] | None = None
    ) -> tuple[Self, Found]:
        """Find the last level's states anew, or a further level `within` some of them."""
        model = replace(self, levels=self.levels[:-1])
        if within is not None:
            model = replace(self, kept=(*self.kept, within))
        part = sample(model._narrowed(tracks)[0], SAMPLE)
        require_windows(part, self.window, count or 1)
        if isinstance(self.finder, HmmFinder) and not model.levels:
            model = replace(model, finder=self.finder.for_tracks(part))
        found = model.finder.find(self.network, part, count, seed)
        return replace(model, levels=(*model.levels, found.states)), found

    def label(self, tracks: Tracks) -> Labels:
        """The likeliest state of every point."""
        part, points = self._narrowed(tracks)
        state, confidence = (np.full(len(tracks.frames), v) for v in (NO_STATE, np.nan))
        if len(points):
            probability = self.finder.probability(self.network, self.levels[-1], part)
            state[points], confidence[points] = majority(probability), probability.max(axis=1)
        return Labels(state, np.where(state == NO_STATE, np.nan, confidence.clip(0, 1)))

    def denoise(self, tracks: Tracks, noise: float) -> dict[str, np.ndarray]:
        """Coordinates and channels by name, with NaN where there is no estimate."""
        part, points = readable(self.channels, tracks)
        result = {}
        for name, values in self.finder.denoise(self.network, self.levels[0], part, noise).items():
            result[name] = np.full(len(tracks.frames), np.nan)
            result[name][points] = values
        return result

    def adapted(self, tracks: Tracks) -> Self:
        """The same states, with the shares and dwell times of these tracks if they are enough.

        Tracks that move otherwise are refused: they would still be dealt out among the states.
        """
        if not isinstance(self.finder, HmmFinder) or self.kept or self.count == 1:
            return self
        part = sample(self._narrowed(tracks)[0], SAMPLE)
        if not len(part):
            return self
        hmm = self.finder.hmm(self.network, self.levels[0])
        iterations = self.finder.iterations if len(tracks.frames) >= ENOUGH else 0
        fit = hmm.with_own_chain(part, iterations, self.finder.tolerance)
        misfit = hmm.single_state(part) - fit.posterior.log_likelihood
        if misfit > MISFIT * len(part.frames) + 30:
            raise SptlabError(
                "The saved states do not describe these tracks: one state of their own fits them "
                "clearly better. Leave out weights=, and give both sets of files together."
            )
        return replace(self, levels=(StateHmm.of(fit).arrays(),))

    def switches(self, tracks: Tracks, labels: Labels) -> Switches:
        """The switches between states: as the chain expects them, or else as labelled."""
        if not isinstance(self.finder, HmmFinder) or self.kept or self.count == 1:
            return Switches.of(tracks, labels.state, self.count)
        part = sample(readable(self.channels, tracks)[0], SAMPLE)
        return self.finder.switches(self.network, self.levels[0], part)

    def latents(self, tracks: Tracks, most: int) -> np.ndarray:
        """The network's latents of at `most` so many evenly spaced windows."""
        return Embedding.by_network(self.network, readable(self.channels, tracks)[0], most).vectors

    def _narrowed(self, tracks: Tracks) -> tuple[Tracks, np.ndarray]:
        self.recording.require(tracks, "The states were")
        tracks, points = readable(self.channels, tracks)
        for states, kept in zip(self.levels, self.kept, strict=False):
            if len(points):
                labels = majority(self.finder.probability(self.network, states, tracks))
                tracks, inside = segments(tracks, np.where(np.isin(labels, kept), 0, NO_STATE))
                points = points[inside]
        return tracks, points

    def save(self, folder: Path) -> None:
        """Write the states, and the weights of any network."""
        folder.mkdir(parents=True, exist_ok=True)
        if self.network:
            domain = Domain((self.window - 1,) * 2, (self.recording.dims,), ideal_camera=False)
            store.save(self.network, domain, folder / store.FILE)
        levels = [{name: v.tolist() for name, v in states.items()} for states in self.levels]
        saved = _Saved(
            finder=self.finder, recording=self.recording, levels=levels, kept=list(self.kept)
        )
        (folder / FILE).write_text(saved.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a saved model. Its files hold numbers and names; none chooses what code runs."""
        path = folder / FILE
        if not path.is_file():
            raise SptlabError(f"{folder} has no {FILE}. Name the folder of a segmentation.")
        try:
            saved = _Saved.model_validate_json(path.read_bytes())
            levels = tuple({k: np.array(v, float) for k, v in s.items()} for s in saved.levels)
            finder = _with_window(saved.finder, folder)
        except (ValueError, TypeError, KeyError, OSError, SafetensorError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else error
            raise SptlabError(f"{path} is damaged: {str(cause)[:200]}") from None
        network: Any = finder.network and store.load(finder.network, folder)[0].eval()
        sound = all(
            finder.describes(network, states) and all(np.isfinite(v).all() for v in states.values())
            for states in levels
        )
        if not sound or len(saved.kept) != len(levels) - 1:
            raise SptlabError(f"{path} is damaged: its arrays do not describe states.")
        return cls(network, finder, saved.recording, levels, tuple(saved.kept))


def _with_window(finder: HmmFinder | CosineFinder, folder: Path) -> HmmFinder | CosineFinder:
    """Format 1 kept an autoregressive HMM's window with a network, which labelled nothing."""
    if finder.network or "window" in finder.model_fields_set:
        return finder
    with safe_open(folder / store.FILE, "np") as file:
        window = json.loads(file.metadata()["architecture"])["window"]
    return HmmFinder.model_validate(finder.model_dump() | {"window": window})
