"""The search for states: how many the tracks bear out, and whose laws of motion describe them.

One state after another is added, to the autoregressive HMM and to the HMM of the LSTM-VAE. Both are
fitted without the held-out steps, which the network has not learnt from either, and judged on them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import logsumexp

from sptlab.methods.segment.autoregressive_hmm import ArEmissions
from sptlab.methods.segment.hmm_states import DecoderEmissions, Found, StateHmm
from sptlab.methods.segment.network import HELD_OUT, MotionVae
from sptlab.methods.segment.spread import gain_from_spread, has_valley
from sptlab.methods.segment.windows import Embedding
from sptlab.options import Options
from sptlab.parallel import in_threads, progress
from sptlab.stats.hmm import Chain, Fit
from sptlab.stats.segments import NO_STATE, sample, segments, slow_to_fast
from sptlab.tracks import Tracks

CLUSTERED = 10_000  # windows; neighbours are nearly the same, so more would add only work
TRIED = 50_000  # points on which the starts of a fit compete; the best is judged on all
CLEAR = 2.0  # standard errors by which one model must predict better than another
SLIGHT = 10.0  # nats; a spread that gains less is chance, and explains no state
SHORTFALL = 1.03  # the spread's laws are rescaled, not refitted, and fall a little short
SPREAD_PARAMETERS = 3  # the widths of mobility and of error, and their correlation
LINEAR, NETWORK = "autoregressive HMM", "LSTM-VAE"


class Verdict(StrEnum):
    """What the tracks say about a number of states."""

    SOUND = "borne out"
    NO_GAIN = "no better than fewer states"
    BRIEF = "a state is too brief"
    UNSURE = "frames cannot be told apart"
    SPREAD = "no better than fewer states whose D or localisation error varies among tracks"
    RANGES = "two states are only ranges of a quantity that varies continuously"


class SearchOptions(Options):
    """The settings of the search. `conf/model/autoregressive_hmm.yaml` explains each."""

    window: int = Field(default=30, ge=4)  # points; files of format 1 keep it with their network
    lags: list[PositiveInt] = Field(min_length=1)
    freedom: PositiveFloat
    lighter_tails: list[PositiveFloat]
    shortest_stay: PositiveInt
    trial_iterations: PositiveInt
    iterations: PositiveInt
    tolerance: PositiveFloat
    final_iterations: PositiveInt
    final_tolerance: PositiveFloat
    fine_clusters: PositiveInt
    most_states: PositiveInt
    least_dwell: PositiveFloat
    least_confidence: float = Field(ge=0, le=1)


@dataclass(frozen=True)
class Candidate:
    """A fit of some number of states, with its evidence."""

    hmm: StateHmm
    log_likelihood: float  # of the steps that it was fitted to
    probability: np.ndarray  # (points, states)
    held_out: np.ndarray  # the log density of each held-out step, given the steps around it

    @property
    def states(self) -> int:
        """The number of states."""
        return self.probability.shape[1]

    @property
    def shortest_dwell(self) -> float:
        """The mean stay in the briefest state, in frames."""
        chain = self.hmm.chain
        leaving = 1 - np.diag(chain.transition).min()
        return chain.shortest - 1 + 1 / leaving if self.states > 1 else np.nan

    @property
    def lowest_confidence(self) -> float:
        """The expected precision of the state that is hardest to recognise."""
        weight = self.probability
        return float(np.min(np.sum(weight**2, axis=0) / weight.sum(axis=0).clip(1e-300)))

    def beats(self, other: "Candidate") -> bool:
        """Whether it predicts the held-out steps clearly better, by a paired test."""
        gain = self.held_out - other.held_out
        return len(gain) > 1 and bool(gain.sum() > CLEAR * gain.std() * np.sqrt(len(gain)))


@dataclass(frozen=True)
class Search:
    """The search in one set of tracks. Without a network it is the autoregressive HMM's alone."""

    tracks: Tracks
    network: MotionVae | None
    options: SearchOptions
    seed: int

    def run(self, states: int | None) -> Found:
        """So many states from slow to fast, or as many as the tracks bear out."""
        models = {LINEAR: self._linear} if self._reads_positions else {}
        models |= {NETWORK: self._decoded} if self.network else {}
        rows, best = [], {}
        for name, model in models.items():
            for count in progress(range(1, (states or self.options.most_states) + 1), name):
                verdict = self._verdict(model, count)
                rows.append(_row(name, model(count), verdict))
                if count == states or (not states and verdict == Verdict.SOUND):
                    best[name] = model(count)
                if not states and verdict == Verdict.NO_GAIN:
                    break
        name = NETWORK if self._prefers_network(best) else LINEAR
        table = pd.DataFrame(rows)
        table["chosen"] = (table["model"] == name) & (table["states"] == best[name].states)
        return Found(self._final(best[name].hmm).arrays(), table, best[name].held_out.sum())

    def _prefers_network(self, best: dict[str, Candidate]) -> bool:
        """Whether the network's states are taken, and not those of the autoregressive HMM.

        Where both find as many, they are unless the linear laws predict clearly better. Where the
        numbers differ, the network must predict clearly better. Only it can read channels, and
        with them it gives way only if it finds fewer states than the positions alone show.
        """
        if len(best) == 1:
            return NETWORK in best
        ours, linear = best[NETWORK], best[LINEAR]
        if self._reads_channels(ours.hmm):
            return ours.states >= linear.states
        if ours.states == 1:
            return False
        return not linear.beats(ours) if ours.states == linear.states else ours.beats(linear)

    def _final(self, hmm: StateHmm) -> StateHmm:
        """The model fitted to every step, with its states from slow to fast."""
        options = self.options
        limits = options.final_iterations, options.final_tolerance
        if isinstance(hmm.laws, DecoderEmissions):  # its centres are refitted on samples of steps
            limits = options.trial_iterations, options.tolerance
        fit = hmm.fitted(self.tracks, *limits)
        moving = self.tracks
        if self.network and not self.network.axes:  # then the first channel says which is slow
            moving = replace(moving, positions=moving.channels[self.network.channels[0]][:, None])
        order = slow_to_fast(moving, fit.posterior.probability, max(options.window // 3, 1))
        return StateHmm.of(fit).select(order)

    def _verdict(self, model: Callable[[int], Candidate], count: int) -> Verdict:
        candidate, fewer = model(count), range(1, count)
        if not all(candidate.beats(model(k)) for k in fewer):
            return Verdict.NO_GAIN
        if candidate.shortest_dwell < self.options.least_dwell:
            return Verdict.BRIEF
        if candidate.lowest_confidence < self.options.least_confidence:
            return Verdict.UNSURE
        if self._reads_positions and not all(self._beats_spread(model, count, k) for k in fewer):
            return Verdict.SPREAD
        if self._reads_channels(candidate.hmm) and not self._distinct(candidate.hmm):
            return Verdict.RANGES
        return Verdict.SOUND

    def _reads_channels(self, hmm: StateHmm) -> bool:
        return isinstance(hmm.laws, DecoderEmissions) and bool(hmm.laws.network.channels)

    def _distinct(self, hmm: StateHmm) -> bool:
        """Whether any two states have a valley between them, among their own points."""
        state = hmm.probability(self._few).argmax(axis=1)
        for pair in map(list, combinations(np.unique(state), 2)):
            own = segments(self._few, np.where(np.isin(state, pair), 0, NO_STATE))[0]
            if not has_valley(own, hmm.laws.select(pair), self.options.shortest_stay):
                return False
        return True

    def _beats_spread(self, model: Callable[[int], Candidate], count: int, fewer: int) -> bool:
        """Whether the further states gain more than a spread among the tracks would.

        The spread is fitted with linear laws, so it is compared with their gain, by the BIC.
        """
        steps = np.count_nonzero(self._counted & (self.tracks.run_length > 0))
        parameters = (count - fewer) * (len(self.options.lags) + 1) + count**2 - fewer**2
        rival = SHORTFALL * self._spread(fewer)
        needed = rival + parameters * np.log(steps) / 2
        linear = self._linear(count).log_likelihood - self._linear(fewer).log_likelihood
        # What linear laws cannot see shows in the gain on the held-out steps. Half of it counts,
        # because it is noisier, and the decoder also fits the tails of a mixture.
        held_out = np.mean(model(count).held_out - model(fewer).held_out) * steps / 2
        # States without a spread differ from it in how tracks are distributed, so the sample size
        # is the number of tracks.
        penalty = (parameters - SPREAD_PARAMETERS) * max(np.log(len(self.tracks)) / 2, 1)
        if self._spread(fewer) < SLIGHT or linear > rival + penalty or held_out > needed:
            return True
        # States may have a spread of their own. Two log-normal spreads fit one of another shape
        # better too, but by less than half a nat for each track.
        return linear + self._spread(count) > needed + len(self.tracks) / 2

    @cached_property
    def _spread(self) -> Callable[[int], float]:
        def gain(count: int) -> float:
            fit = self._linear(count).hmm.fitted(self.tracks, 0, 0, self._counted)
            return gain_from_spread(self.tracks, fit, self._counted)

        return cache(gain)

    @cached_property
    def _linear(self) -> Callable[[int], Candidate]:
        """The autoregressive HMM of so many states, started from clusters of windows."""

        def fit(count: int) -> Candidate:
            if count == 1:
                return self._best_of([self._guess(np.ones((len(self.tracks.frames), 1)))])
            embeddings = [self._msds, self._latents] if self.network else [self._msds]
            starts = [e.cluster_shares(self.tracks, count, self.seed) for e in embeddings]
            rare = _with_rare_state(self.tracks, self._linear(count - 1), self._fine_laws)
            return self._best_of([*map(self._guess, starts), rare])

        return cache(fit)

    @cached_property
    def _decoded(self) -> Callable[[int], Candidate]:
        """The decoder's HMM of so many states, started from k-means centres of the latents.

        A second start has the latents of the linear states, which may include a rare one.
        """
        assert self.network
        decoder, latents = DecoderEmissions(self.network, np.empty((0, 0))), self._latents

        def fit(count: int) -> Candidate:
            members = [np.eye(count)[latents.clusters(count, self.seed)]]  # (windows, states)
            if count > 1 and self._reads_positions:
                members.append(
                    self._linear(count).probability[latents.starts + latents.window // 2]
                )
            means = (m.T @ latents.vectors / m.sum(axis=0).clip(1e-9)[:, None] for m in members)
            return self._best_of([decoder.at(mean) for mean in means])

        return cache(fit)

    def _best_of(self, starts: Sequence[Any]) -> Candidate:
        """A few iterations from each of the starting laws, and then the rest from the best."""
        tracks, options, counted = self.tracks, self.options, self._counted
        count = len(next(iter(starts[0].arrays().values())))
        chain = Chain.sticky(count, 10 * options.window, options.shortest_stay)
        few = self._few
        limits = options.trial_iterations, options.tolerance, ~few.channels[HELD_OUT]
        trials = in_threads(lambda laws: StateHmm(laws, chain).fitted(few, *limits), starts)
        best = StateHmm.of(max(trials, key=lambda fit: fit.posterior.log_likelihood))
        iterations = options.iterations
        if isinstance(best.laws, DecoderEmissions):  # its centres are refitted on samples anyway
            best, iterations = StateHmm.of(best.fitted(few, *limits)), 0
        fit = best.fitted(tracks, iterations, options.tolerance, counted)
        posterior = fit.posterior
        return Candidate(
            StateHmm.of(fit), posterior.log_likelihood, posterior.probability, self._held_out(fit)
        )

    def _held_out(self, fit: Fit) -> np.ndarray:
        """The log density of each held-out step. Linear laws get the tails that suit them best."""
        weights, rivals = fit.posterior.by_stage, [fit.law]
        held = ~self._counted & (self.tracks.run_length > 0)
        if isinstance(fit.law, ArEmissions):
            counted = weights * self._counted[:, None, None]
            tails = self.options.lighter_tails
            rivals += [replace(fit.law, dof=dof).refit(self.tracks, counted) for dof in tails]
        densities = (laws.log_density(self.tracks)[held] for laws in rivals)
        each = (logsumexp(density, b=weights[held], axis=(1, 2)) for density in densities)
        return max(each, key=np.sum)

    def _guess(self, probability: np.ndarray) -> ArEmissions:
        lags = np.unique(self.options.lags)
        return ArEmissions.guess(self.tracks, probability, lags, self.options.freedom)

    @cached_property
    def _fine_laws(self) -> ArEmissions:
        clusters = self.options.fine_clusters
        return self._guess(self._msds.cluster_shares(self.tracks, clusters, self.seed))

    @cached_property
    def _msds(self) -> Embedding:
        return Embedding.by_msd(self.tracks, self.options.window, CLUSTERED)

    @cached_property
    def _latents(self) -> Embedding:
        assert self.network
        return Embedding.by_network(self.network, self.tracks, CLUSTERED)

    @cached_property
    def _few(self) -> Tracks:
        return sample(self.tracks, TRIED)

    @cached_property
    def _counted(self) -> np.ndarray:
        return ~self.tracks.channels[HELD_OUT]

    @property
    def _reads_positions(self) -> bool:
        return self.network is None or self.network.axes > 0


def _row(model: str, candidate: Candidate, verdict: Verdict) -> dict[str, Any]:
    return {
        "model": model,
        "states": candidate.states,
        "log_likelihood": candidate.log_likelihood,
        "held_out_log_likelihood": candidate.held_out.sum(),
        "shortest_dwell_frames": candidate.shortest_dwell,
        "lowest_confidence": candidate.lowest_confidence,
        "verdict": verdict.value,
    }


def _with_rare_state(tracks: Tracks, known: Candidate, fine: ArEmissions) -> ArEmissions:
    """The known states' laws and one more: the fine cluster that best explains some stretches."""
    laws = known.hmm.laws
    explained = np.sum(laws.log_density(tracks)[..., -1] * known.probability, axis=1)
    edges = np.arange(0, len(explained), laws.lags[-1] + 1)
    gains = [
        np.add.reduceat(fine.select([k]).log_density(tracks)[:, 0, -1] - explained, edges)
        for k in range(len(fine.variance))
    ]
    # Entering and leaving a state costs a few nats, which chance alone seldom repays.
    added = fine.select([np.argmax(np.sum(np.logaddexp(0, np.array(gains) - 4), axis=1))])
    return replace(
        added,
        coefficients=np.vstack([laws.coefficients, added.coefficients]),
        variance=np.vstack([laws.variance, added.variance]),
    )
