"""Our default: clusters of latents propose the states, and a hidden Markov chain settles them."""

from typing import ClassVar, Literal

import numpy as np

from sptlab.methods.segment.autoregression import ArEmissions
from sptlab.methods.segment.finder import Finder, Found, States, embed
from sptlab.methods.segment.kinetics import CLUSTERED, Kinetics, Plan, find_states
from sptlab.methods.segment.network import MsdVae
from sptlab.stats.hmm import Chain
from sptlab.tracks import AXES, Tracks


class ChainFinder(Finder, Plan):
    kind: Literal["chain"]
    network: ClassVar = MsdVae
    positive: ClassVar = ("variance", "start", "transition")

    def shapes(self, network: MsdVae, count: int) -> dict[str, tuple[int, ...]]:
        lags = len(set(self.lags))
        return {
            "coefficients": (count, lags + 1, lags),
            "variance": (count, lags + 1),
            "start": (count,),
            "transition": (count, count),
        }

    def kinetics(self, states: States) -> Kinetics:
        laws = ArEmissions(
            np.unique(self.lags), states["coefficients"], states["variance"], self.freedom
        )
        return Kinetics(laws, Chain(states["start"], states["transition"], self.shortest_stay))

    def find(self, network: MsdVae, tracks: Tracks, count: int | None, seed: int) -> Found:
        found, table = find_states(tracks, embed(network, tracks, CLUSTERED), count, self, seed)
        return Found(
            _arrays(found.laws, found.chain), table, -table["bic"][len(found.chain.start) - 1]
        )

    def adapted(self, states: States, tracks: Tracks, refit: bool) -> tuple[States, float]:
        """The states, with these tracks' shares and dwell times if `refit`; and their misfit."""
        kinetics = self.kinetics(states)
        fit = kinetics.adapted(tracks, self) if refit else kinetics.fitted(tracks, 0, 0)
        misfit = kinetics.single_state(tracks) - fit.posterior.log_likelihood
        return _arrays(fit.law, fit.chain), misfit

    def probability(self, network: MsdVae, states: States, tracks: Tracks) -> np.ndarray:
        return self.kinetics(states).probability(tracks)

    def denoise(
        self, network: MsdVae, states: States, tracks: Tracks, noise: float
    ) -> dict[str, np.ndarray]:
        return dict(zip(AXES, self.kinetics(states).denoise(tracks, noise).T, strict=False))


def _arrays(laws: ArEmissions, chain: Chain) -> States:
    return {
        "coefficients": laws.coefficients,
        "variance": laws.variance,
        "start": chain.start,
        "transition": chain.transition,
    }
