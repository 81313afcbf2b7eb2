from dataclasses import replace
from itertools import groupby, product

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from scipy.stats import norm

from sptlab.methods.segment.baselines import fit_drift_hmm
from sptlab.stats.hmm import Chain, baum_welch
from sptlab.stats.segments import NO_STATE, segments
from sptlab.tracks import Tracks

START = np.array([0.2, 0.5, 0.3])
TRANSITION = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.3, 0.1, 0.6]])
MEANS = np.array([-1.0, 0.0, 2.0])


def emissions(tracks, means=MEANS):
    return norm.logpdf(tracks.positions, means)[..., None]


def reference(**settings):
    model = GaussianHMM(3, init_params="", **settings)
    model.startprob_, model.transmat_ = START, TRANSITION
    model.means_, model.covars_ = MEANS[:, None], np.ones((3, 1))
    return model


def test_posterior_is_that_of_hmmlearn():
    tracks = Tracks.from_stack(np.random.default_rng(0).normal(0, 2, (4, 50, 1)))
    posterior = Chain(START, TRANSITION).posterior(emissions(tracks), tracks)
    likelihood, probability = reference().score_samples(tracks.positions, tracks.lengths)
    assert posterior.log_likelihood == pytest.approx(likelihood, rel=1e-12)
    np.testing.assert_allclose(posterior.probability, probability, atol=1e-12)


def test_viterbi_is_that_of_hmmlearn_and_runs_through_gaps():
    tracks = Tracks.from_stack(np.random.default_rng(0).normal(0, 2, (4, 50, 1)))
    chain, log_emission = Chain(START, TRANSITION), emissions(tracks)[..., 0]
    expected = reference().predict(tracks.positions, tracks.lengths)
    np.testing.assert_array_equal(chain.viterbi(log_emission, tracks), expected)
    skipping = reference()
    skipping.transmat_ = TRANSITION @ TRANSITION
    path = chain.viterbi(log_emission, replace(tracks, frames=2 * tracks.frames))
    np.testing.assert_array_equal(path, skipping.predict(tracks.positions, tracks.lengths))


def test_baum_welch_takes_the_steps_of_hmmlearn():
    tracks = Tracks.from_stack(reference().sample(6000, random_state=0)[0].reshape(200, 30, 1))
    theirs = reference(params="stm", n_iter=5, tol=0).fit(tracks.positions, tracks.lengths)
    ours = baum_welch(
        tracks,
        MEANS,
        Chain(START, TRANSITION),
        lambda means: emissions(tracks, means),
        lambda _, p: tracks.positions[:, 0] @ p[..., 0] / p.sum(axis=(0, 2)),
        iterations=5,
        tolerance=0,
    )
    np.testing.assert_allclose(ours.law, theirs.means_[:, 0], atol=1e-3)
    np.testing.assert_allclose(ours.chain.transition, theirs.transmat_, atol=1e-3)


@pytest.mark.parametrize("shortest", [1, 2, 3])
def test_stages_and_shortest_stays_against_every_path(shortest):
    count, stages = 6, np.array([0, 1, 1, 2])
    log_emission = np.random.default_rng(1).normal(size=(count, 3, 3))
    by_stage, switches = np.zeros_like(log_emission), np.zeros((3, 3))
    for path in map(np.array, product(range(3), repeat=count)):
        ages = np.concatenate([np.arange(len(list(stay))) for _, stay in groupby(path)])
        ages[: np.append(np.diff(path) != 0, True).argmax() + 1] = 99  # the first stay is old
        stage, free = stages[ages.clip(0, 3)], ages[:-1] >= shortest - 1
        moves = np.where(free, TRANSITION[path[:-1], path[1:]], path[:-1] == path[1:])
        weight = (
            START[path[0]] * moves.prod() * np.exp(log_emission[range(count), path, stage].sum())
        )
        by_stage[range(count), path, stage] += weight
        np.add.at(switches, (path[:-1], path[1:]), weight * free)
    total, tracks = by_stage[0].sum(), Tracks.from_stack(np.zeros((1, count, 1)))
    posterior = Chain(START, TRANSITION, shortest).posterior(log_emission, tracks, stages)
    assert posterior.log_likelihood == pytest.approx(np.log(total))
    np.testing.assert_allclose(posterior.by_stage, by_stage / total, atol=1e-12)
    np.testing.assert_allclose(posterior.switches, switches / total, atol=1e-12)


def test_a_gap_is_frames_that_show_nothing():
    whole = Tracks.from_stack(np.random.default_rng(2).normal(0, 2, (1, 20, 1)))
    seen = ~np.isin(whole.frames, [4, 10, 11, 12])
    parts = segments(whole, np.where(seen, 0, NO_STATE))[0]
    gappy = Tracks(parts.positions, parts.frames, np.array([0, 16]), whole.ids, whole.source, ())
    chain = Chain(START, TRANSITION)
    expected = chain.posterior(emissions(whole) * seen[:, None, None], whole)
    posterior = chain.posterior(emissions(gappy), gappy)
    np.testing.assert_allclose(posterior.probability, expected.probability[seen])
    assert posterior.switches.sum() == pytest.approx(13)  # the single-frame steps


def test_drift_hmm_finds_a_directed_stretch_in_any_direction():
    rng = np.random.default_rng(3)
    steps, angle = rng.normal(size=(30, 200, 2)), rng.uniform(0, 2 * np.pi, 30)
    velocity = 2 * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    steps[:, 100:] += velocity[:, None]
    tracks = Tracks.from_stack(steps.cumsum(axis=1))
    fit = fit_drift_hmm(tracks, 2, dwell=100, iterations=50, tolerance=0.1)
    assert np.mean(fit.posterior.probability.argmax(axis=1) == (tracks.frames >= 100)) > 0.99
    np.testing.assert_allclose(fit.law[0], 1, atol=0.06)
    np.testing.assert_allclose(fit.law[1], velocity, atol=0.4)
