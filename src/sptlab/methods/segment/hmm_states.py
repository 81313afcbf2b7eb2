"""States of motion as a hidden Markov model (HMM) over the steps of the tracks.

Each state has a law for the next step: either a linear one, which makes this an autoregressive HMM,
or the LSTM-VAE's decoder at one point of its latent space. The chain counts every step once, where
overlapping windows would make any cluster look persistent.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch

from sptlab.methods.segment.autoregressive_hmm import ArEmissions
from sptlab.methods.segment.network import History, MotionVae
from sptlab.parallel import in_threads
from sptlab.stats.hmm import AGELESS, Chain, Fit, Posterior, baum_welch
from sptlab.stats.segments import Switches, blocks
from sptlab.tracks import Tracks

BLOCK, MARGIN = 100_000, 10_000  # points labelled at a time, and those read on either side
DECODED = 4096  # steps times states at once, whose activations stay in the processor's cache
REFITTED = 6000  # steps of each state from which its centre is improved
RADIUS = 3.0  # of the ball in the latent space where the decoder was trained, and centres stay

States = dict[str, np.ndarray]  # what is saved of some states; each array has a row per state


@dataclass(frozen=True)
class Found:
    """The outcome of a search for states."""

    states: States
    criteria: pd.DataFrame  # a row for each number of states that was tried
    merit: float  # of these states against those of another seed; it needs no labels


def state_count(states: States) -> int:
    """The number of states that saved arrays describe."""
    return max(map(len, states.values()), default=0) or 1


def shapes_of(states: States) -> dict[str, tuple[int, ...]]:
    """The shape of each saved array."""
    return {name: values.shape for name, values in states.items()}


@dataclass(frozen=True)
class DecoderEmissions:
    """Each state's law of motion as the decoder gives it. The network's weights stay fixed.

    A state is a point of the latent space, followed by an offset of the decoder's linear law. The
    offset lets a rare state be slower or faster than anything that the latent has learnt.
    """

    network: MotionVae
    centres: np.ndarray  # (states, latent width + linear terms)
    _histories: WeakKeyDictionary = field(default_factory=WeakKeyDictionary)
    stages: ClassVar = AGELESS

    def at(self, latents: np.ndarray) -> Self:
        """The laws at these latents, (states, width), with no offsets."""
        terms = self.network.linear_law.out_features
        return replace(self, centres=np.pad(latents, ((0, 0), (0, terms))))

    @torch.no_grad()
    def log_density(self, tracks: Tracks) -> np.ndarray:
        """The log density of each step, (points, states, 1); 0 where no step ends."""
        history, result = self._history(tracks), np.empty((len(tracks.frames), len(self.centres)))
        centres, size = self._tensor(self.centres)[:, None], DECODED // len(self.centres)
        for first in range(0, len(result), size):
            part = slice(first, first + size)
            result[part] = self._decode(history[part], centres).cpu().numpy().T
        result -= self.network.scale.log().sum().item()  # from typical steps to the tracks' units
        return np.where(tracks.run_length[:, None] > 0, result, 0)[..., None]

    def refit(self, tracks: Tracks, weights: np.ndarray) -> Self:
        """The laws after one step towards the most likely centres, given each step's weights."""
        history, centres = self._history(tracks), []
        for centre, weight in zip(self._tensor(self.centres), weights[..., 0].T, strict=True):
            total = np.cumsum(weight * (tracks.run_length > 0))
            count = min(int(total[-1]), REFITTED)
            steps = np.searchsorted(total, (np.arange(count) + 0.5) / max(count, 1) * total[-1])
            centres.append(self._improved(centre, history[steps]) if count else centre)
        return replace(self, centres=torch.stack(centres).cpu().double().numpy())

    def select(self, states: np.ndarray | list) -> Self:
        """The laws of some of the states."""
        return replace(self, centres=self.centres[states])

    def arrays(self) -> States:
        """What is saved of the laws."""
        return {"centre": self.centres}

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _improved(self, centre: torch.Tensor, history: History) -> torch.Tensor:
        """One damped step of Fisher scoring, with the outer product of the steps' gradients.

        The centre has the latent's prior, a standard normal distribution.
        """
        count, width = history.step.shape[1], self.network.architecture.latent
        copies = centre.expand(count, -1).clone().requires_grad_()  # a gradient for each step
        likelihood = self._decode(history, copies).sum()
        gradients = torch.autograd.grad(likelihood, copies)[0].cpu().double()
        information = gradients.T @ gradients + (1 + 1e-3 * count) * torch.eye(len(centre))
        move = torch.linalg.solve(information, gradients.sum(0) - centre.cpu()).to(centre)
        before = likelihood.detach() - centre.square().sum() / 2
        with torch.no_grad():
            for share in (1, 0.3, 0.1):
                moved = centre + share * move / move.norm().clamp(min=1)
                moved[:width] /= (moved[:width].norm() / RADIUS).clamp(min=1)
                if self._decode(history, moved[None]).sum() - moved.square().sum() / 2 > before:
                    return moved
        return centre

    def _decode(self, history: History, centres: torch.Tensor) -> torch.Tensor:
        """The log densities, (..., steps), at `centres`, (..., 1 or steps, columns)."""
        width, centres = self.network.architecture.latent, centres.unsqueeze(-3)
        latent, offset = centres[..., :width], centres[..., width:]
        return self.network.log_density(history, latent, offset).squeeze(-2)

    @torch.inference_mode(False)
    @torch.no_grad()
    def _history(self, tracks: Tracks) -> History:
        """All the points as one long window, which is kept for as long as the tracks are."""
        if tracks not in self._histories:
            axes, channels = self.network.axes, self.network.channels
            columns = [tracks.positions[:, :axes], *(tracks.channels[name] for name in channels)]
            series, stepped = np.column_stack(columns), tracks.run_length[:, None] > 0
            steps = np.where(stepped, np.diff(series, axis=0, prepend=series[:1]), 0)
            arrays = steps, (series - steps)[:, axes:], (tracks.run_length - 1).clip(0)
            self._histories[tracks] = self.network.history(*(self._tensor(v[None]) for v in arrays))
        return self._histories[tracks]

    @torch.inference_mode(False)
    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).float().to(self.network.device)


@dataclass(frozen=True)
class StateHmm:
    """The laws of motion of some states, and the Markov chain that joins them."""

    laws: Any  # ArEmissions or DecoderEmissions
    chain: Chain

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """The model that a fit ended with."""
        return cls(fit.law, fit.chain)

    def arrays(self) -> States:
        """What is saved of the model."""
        return self.laws.arrays() | {"start": self.chain.start, "transition": self.chain.transition}

    def select(self, states: np.ndarray) -> Self:
        """The same states in another order."""
        start, transition = self.chain.start[states], self.chain.transition[np.ix_(states, states)]
        return type(self)(self.laws.select(states), Chain(start, transition, self.chain.shortest))

    def posterior(self, tracks: Tracks) -> Posterior:
        """The forward-backward algorithm's result for all the tracks at once."""
        return self.chain.posterior(self.laws.log_density(tracks), tracks, self.laws.stages)

    def probability(self, tracks: Tracks) -> np.ndarray:
        """The probability of each state at each point, (points, states)."""
        if len(self.chain.start) == 1:
            return np.ones((len(tracks.frames), 1))
        return _by_block(lambda part: self.posterior(part).probability, tracks)

    def denoise(self, tracks: Tracks, noise: float) -> np.ndarray:
        """The mean true positions under linear laws and the localisation error `noise`."""
        return _by_block(lambda t: self.laws.denoise(t, self.posterior(t).by_stage, noise), tracks)

    def fitted(
        self, tracks: Tracks, iterations: int, tolerance: float, counted: np.ndarray | None = None
    ) -> Fit:
        """Laws and chain after Baum-Welch on all steps, or on those that the mask has `counted`."""

        def masked(values: np.ndarray) -> np.ndarray:
            return values if counted is None else values * counted[:, None, None]

        return baum_welch(
            tracks,
            self.laws,
            self.chain,
            lambda laws: masked(laws.log_density(tracks)),
            lambda laws, weights: laws.refit(tracks, masked(weights)),
            iterations,
            tolerance,
            self.laws.stages,
        )

    def with_own_chain(self, tracks: Tracks, iterations: int, tolerance: float) -> Fit:
        """The same laws, with the shares and dwell times of these tracks."""
        laws, density = self.laws, self.laws.log_density(tracks)
        settings = iterations, tolerance, laws.stages
        return baum_welch(tracks, laws, self.chain, lambda _: density, lambda *_: laws, *settings)

    def single_state(self, tracks: Tracks) -> float:
        """The log likelihood of the tracks under one state of their own, of this kind."""
        laws = self.laws.select([0])
        if isinstance(laws, ArEmissions):
            laws = ArEmissions.guess(tracks, np.ones((len(tracks.frames), 1)), laws.lags, laws.dof)
        return StateHmm(laws, Chain.sticky(1, 1)).fitted(tracks, 6, 1).posterior.log_likelihood


def expected_switches(tracks: Tracks, fit: Fit) -> Switches:
    """The expected numbers of switches, with the visits that are too unsure to show in labels."""
    counts, step = fit.posterior.switches, 0.1
    beside = (StateHmm(fit.law, fit.chain.hastened(np.exp(s))) for s in (step, -step))
    drops = [fit.posterior.log_likelihood - hmm.posterior(tracks).log_likelihood for hmm in beside]
    # Were the states seen, the curvature in the log rate would be the number of switches.
    seen = sum(drops) / step**2 / max(counts.sum() - counts.trace(), 1)
    certainty = float(np.clip(seen, 0.01, 1))
    return Switches(np.pad(counts, ((0, 0), (0, 1))), certainty, fit.chain.shortest - 1)


def _by_block(per_point: Callable[[Tracks], np.ndarray], tracks: Tracks) -> np.ndarray:
    parts = blocks(tracks, BLOCK, MARGIN)
    return np.vstack([*in_threads(lambda block: per_point(block[0])[block[1]], parts)])
