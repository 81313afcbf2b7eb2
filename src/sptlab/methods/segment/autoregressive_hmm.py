"""The autoregressive hidden Markov model (HMM): states of motion, their dwell times and number."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import log_softmax

from sptlab.methods.segment.autoregression import ArEmissions
from sptlab.methods.segment.finder import Embedding, Finder, Found, States, embed
from sptlab.methods.segment.network import MsdVae
from sptlab.options import Options
from sptlab.parallel import in_threads, progress
from sptlab.stats.hmm import Chain, Fit, Posterior, baum_welch
from sptlab.stats.segments import Switches, blocks, slow_to_fast
from sptlab.tracks import AXES, Tracks

BLOCK, MARGIN = 100_000, 10_000  # points labelled at a time, and those read on either side
CLUSTERED = 30_000  # windows; neighbours are nearly the same, so more would add only work
NOISE_SHARES = (0.0, 0.5, 0.75, 0.9)  # of the lowest point of the spectra; tried for a spread of D
SOUND, NO_GAIN = "borne out", "no better than fewer states"


class HmmOptions(Options):
    lags: list[PositiveInt] = Field(min_length=1)  # that a law of motion looks back over
    freedom: PositiveFloat
    lighter_tails: list[PositiveFloat]
    shortest_stay: PositiveInt  # frames
    trial_iterations: PositiveInt  # of each start, after which the better one goes on
    iterations: PositiveInt
    tolerance: PositiveFloat  # nats
    final_iterations: PositiveInt  # for the states that are kept, so that no seed shows in them
    final_tolerance: PositiveFloat
    fine_clusters: PositiveInt  # among which a rare state is looked for
    most_states: PositiveInt
    least_dwell: PositiveFloat  # frames
    least_confidence: float = Field(ge=0, le=1)


@dataclass(frozen=True)
class AutoregressiveHmm:
    laws: ArEmissions
    chain: Chain

    def posterior(self, tracks: Tracks) -> Posterior:
        return self.chain.posterior(self.laws.log_density(tracks), tracks, self.laws.stages)

    def probability(self, tracks: Tracks) -> np.ndarray:
        """Of each state at each point, (points, states)."""
        return _by_block(lambda part: self.posterior(part).probability, tracks)

    def denoise(self, tracks: Tracks, noise: float) -> np.ndarray:
        return _by_block(lambda t: self.laws.denoise(t, self.posterior(t).by_stage, noise), tracks)

    def fitted(self, tracks: Tracks, iterations: int, tolerance: float) -> Fit[ArEmissions]:
        return baum_welch(
            tracks,
            self.laws,
            self.chain,
            lambda laws: laws.log_density(tracks),
            lambda laws, weights: laws.refit(tracks, weights),
            iterations,
            tolerance,
            self.laws.stages,
        )

    def adapted(self, tracks: Tracks, plan: HmmOptions) -> Fit[ArEmissions]:
        """The same laws, with the shares and dwell times of these tracks."""
        laws, density = self.laws, self.laws.log_density(tracks)
        settings = plan.iterations, plan.tolerance, laws.stages
        return baum_welch(tracks, laws, self.chain, lambda _: density, lambda *_: laws, *settings)

    def single_state(self, tracks: Tracks) -> float:
        """The log likelihood under one state of the tracks' own, with laws of this kind."""
        own = ArEmissions.guess(
            tracks, np.ones((len(tracks.frames), 1)), self.laws.lags, self.laws.freedom
        )
        return (
            AutoregressiveHmm(own, Chain.sticky(1, 1)).fitted(tracks, 3, 0).posterior.log_likelihood
        )

    def switches(self, tracks: Tracks, plan: HmmOptions) -> Switches:
        """Expected counts, which include the visits that are too unsure to show in the labels.

        Tails heavier than the tracks' own discount evidence, and would make dwell times long.
        """
        best = self.adapted(tracks, plan)
        for freedom in plan.lighter_tails:
            laws = replace(best.law, freedom=freedom).refit(tracks, best.posterior.by_stage)
            fit = AutoregressiveHmm(laws, best.chain).fitted(
                tracks, plan.trial_iterations, plan.tolerance
            )
            if fit.posterior.log_likelihood < best.posterior.log_likelihood:
                break
            best = fit
        counts, step = best.posterior.switches, 0.1
        beside = (
            AutoregressiveHmm(best.law, best.chain.hastened(np.exp(s))) for s in (step, -step)
        )
        drops = [best.posterior.log_likelihood - k.posterior(tracks).log_likelihood for k in beside]
        # Were the states seen, the curvature in the log rate would be the number of switches.
        seen = sum(drops) / step**2 / max(counts.sum() - counts.trace(), 1)
        certainty = float(np.clip(seen, 0.01, 1))
        return Switches(np.pad(counts, ((0, 0), (0, 1))), certainty, self.chain.shortest - 1)

    def select(self, states: np.ndarray) -> Self:
        start, transition = self.chain.start[states], self.chain.transition[np.ix_(states, states)]
        chain = Chain(start, transition, self.chain.shortest)
        return type(self)(self.laws.select(states), chain)


def _by_block(per_point: Callable[[Tracks], np.ndarray], tracks: Tracks) -> np.ndarray:
    parts = blocks(tracks, BLOCK, MARGIN)
    return np.vstack([*in_threads(lambda block: per_point(block[0])[block[1]], parts)])


def find_states(
    tracks: Tracks, embedding: Embedding, states: int | None, plan: HmmOptions, seed: int
) -> tuple[AutoregressiveHmm, pd.DataFrame]:
    """The states from slow to fast, and a row of evidence for each number of states tried."""

    def guess(probability: np.ndarray) -> ArEmissions:
        return ArEmissions.guess(tracks, probability, np.unique(plan.lags), plan.freedom)

    def fit(laws: ArEmissions, iterations: int, chain: Chain | None = None) -> Fit[ArEmissions]:
        chain = chain or Chain.sticky(len(laws.variance), 10 * embedding.window, plan.shortest_stay)
        return AutoregressiveHmm(laws, chain).fitted(tracks, iterations, plan.tolerance)

    best = fit(guess(np.ones((len(tracks.frames), 1))), plan.iterations)
    fine = guess(embedding.clusters(tracks, plan.fine_clusters, seed))
    rows, found = [_evidence(tracks, best)], [AutoregressiveHmm(best.law, best.chain)]
    for count in progress(range(2, (states or plan.most_states) + 1), "states"):
        starts = guess(embedding.clusters(tracks, count, seed)), _with_rare(tracks, best, fine)
        trials = in_threads(partial(fit, iterations=plan.trial_iterations), starts)
        best = max(trials, key=lambda one: one.posterior.log_likelihood)
        best = fit(best.law, plan.iterations, best.chain)
        rows.append(_evidence(tracks, best))
        found.append(AutoregressiveHmm(best.law, best.chain))
        if not states and rows[-1]["bic"] > rows[-2]["bic"]:
            break
    table = pd.DataFrame(rows)
    table["verdict"] = _verdicts(table, cache(lambda k: _with_spread(tracks, found[k])), plan)
    kept = found[(states or table["states"][table["verdict"] == SOUND].max()) - 1]
    best = kept.fitted(tracks, plan.final_iterations, plan.final_tolerance)
    order = slow_to_fast(tracks, best.posterior.probability, max(embedding.window // 3, 1))
    return AutoregressiveHmm(best.law, best.chain).select(order), table


def doubts(table: pd.DataFrame, states: int) -> list[str]:
    """What the evidence of `find_states` says against so many states."""
    verdict, more = table["verdict"][states - 1], table[table["states"] > states]
    if verdict != SOUND:
        return [
            f"The tracks do not bear out {states} states: {verdict}. Differences among these "
            "states may come from the sorting alone. Leave out states= to have the number chosen."
        ]
    return [
        f"{row.states} states fit the steps better than {states}, but were not taken: "
        f"{row.verdict}. The motion varies more than the states show; states={row.states} "
        "forces them."
        for row in more[more["verdict"] != NO_GAIN].head(1).itertuples()
    ]


def _with_rare(tracks: Tracks, fit: Fit[ArEmissions], fine: ArEmissions) -> ArEmissions:
    """The fitted states and one more: the fine cluster that best explains some stretches."""
    known = np.sum(fit.law.log_density(tracks)[..., -1] * fit.posterior.probability, axis=1)
    edges = np.arange(0, len(known), len(fit.law.stages))
    gains = [
        np.add.reduceat(fine.select([k]).log_density(tracks)[:, 0, -1] - known, edges)
        for k in range(len(fine.variance))
    ]
    # Entering and leaving a state costs a few nats, which chance alone seldom repays.
    added = fine.select([np.argmax(np.sum(np.logaddexp(0, np.array(gains) - 4), axis=1))])
    return replace(
        added,
        coefficients=np.vstack([fit.law.coefficients, added.coefficients]),
        variance=np.vstack([fit.law.variance, added.variance]),
    )


def _with_spread(tracks: Tracks, kinetics: AutoregressiveHmm) -> float:
    """The log likelihood of these states if mobility is log-normal among the tracks.

    The localisation error does not scale with it, so slow tracks have another law than fast ones.
    """
    if len(tracks) < 3:
        return -np.inf
    laws, best = kinetics.laws, -np.inf
    nodes = np.linspace(-4, 4, 13)
    for noise in laws.spectrum().min() * np.array(NOISE_SHARES):
        each = (replace(kinetics, laws=laws.scaled(np.exp(node), noise)) for node in nodes)
        by_track = in_threads(lambda one: one.posterior(tracks).by_track, each)
        likelihood = _log_normal(nodes, np.array([*by_track]))
        if likelihood < best:
            break
        best = likelihood
    return best


def _log_normal(nodes: np.ndarray, each: np.ndarray) -> float:
    """Sum log likelihoods, (log scales, tracks), over the normal distribution that fits best."""
    scales = np.linspace(nodes[0], nodes[-1], 401)
    curves = CubicSpline(nodes, each)(scales)
    peaks = curves.max(axis=0)
    likelihood = np.exp((curves - peaks).clip(-200))

    def loss(normal: np.ndarray) -> float:
        prior = np.exp(log_softmax(-(((scales - normal[0]) / normal[1]) ** 2) / 2))
        return -np.log(prior @ likelihood).sum()

    best = minimize(loss, [0, 0.5], method="Nelder-Mead", bounds=[(-5, 5), (0.01, 5)])
    return peaks.sum() - best.fun


def _evidence(tracks: Tracks, fit: Fit[ArEmissions]) -> dict[str, Any]:
    probability, (states, orders) = fit.posterior.probability, fit.law.variance.shape
    parameters = states * orders + states**2 - 1
    steps = np.count_nonzero(tracks.run_length)
    leaving = 1 - np.diag(fit.chain.transition)
    return {
        "states": states,
        "parameters": parameters,
        "log_likelihood": fit.posterior.log_likelihood,
        "bic": parameters * np.log(steps) - 2 * fit.posterior.log_likelihood,
        "shortest_dwell_frames": fit.chain.shortest - 1 + 1 / leaving.max()
        if states > 1
        else np.nan,
        "lowest_confidence": np.min(np.sum(probability**2, axis=0) / probability.sum(axis=0)),
    }


def _verdicts(table: pd.DataFrame, rival: Callable[[int], float], plan: HmmOptions) -> np.ndarray:
    """`rival` gives the log likelihood of a row's states with a spread of D."""
    faults = {
        NO_GAIN: table["bic"] > table["bic"].cummin(),
        "a state is too brief": table["shortest_dwell_frames"] < plan.least_dwell,
        "frames cannot be told apart": table["lowest_confidence"] < plan.least_confidence,
    }
    verdicts = np.select(list(faults.values()), list(faults), SOUND).astype(object)
    for row in np.flatnonzero(verdicts == SOUND):
        fair = table["log_likelihood"][row] - table["parameters"][row] + table["parameters"]
        if any(rival(fewer) > fair[fewer] for fewer in range(row)):
            verdicts[row] = "no better than fewer states whose D varies among tracks"
    return verdicts


class ChainFinder(Finder, HmmOptions):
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

    def kinetics(self, states: States) -> AutoregressiveHmm:
        laws = ArEmissions(
            np.unique(self.lags), states["coefficients"], states["variance"], self.freedom
        )
        return AutoregressiveHmm(
            laws, Chain(states["start"], states["transition"], self.shortest_stay)
        )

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
