from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import erf
from scipy.stats import chi2, multivariate_normal, norm

from sptlab import Tracks
from sptlab.methods.populations.fitting import Fit, Known, Prior
from sptlab.methods.populations.likelihood import OFFSET, Layout, Model, posterior
from sptlab.methods.populations.nucleus import Nucleus
from sptlab.methods.populations.states import describe_recording
from sptlab.methods.populations.steps import Recording, Steps

MOTION, NOISE, EXPOSURE, BLEACHING, THINNESS = np.array([0.2, 9.0]), 0.5, 0.6, 0.1, 0.08
RADIUS, RATES = 7.0, np.array([[-0.1, 0.1], [0.3, -0.3]])


def vector(layout):
    return layout.vector(
        motion=np.log(MOTION[: layout.states] + OFFSET),
        noise=np.log(NOISE + OFFSET),
        exposure=EXPOSURE,
        bleaching=BLEACHING,
        thinness=THINNESS,
        start=np.log([0.3, 0.7])[: layout.states],
        rates=[0.1, 0.3][: 2 * layout.states - 2],
    )


def log_likelihood(positions, layout, recording):
    steps = Steps(Tracks.from_stack(positions[None]), recording)
    coefficients = Model(layout, vector(layout)).coefficients(steps)
    return posterior(steps, coefficients, layout.kinds).log_likelihood


def test_the_chance_to_stay_in_focus_has_its_closed_form():
    u = 1 / THINNESS / np.sqrt(2 * MOTION)
    stays = Model(Layout(2), vector(Layout(2))).in_focus(THINNESS)[0]
    assert np.diag(stays) == pytest.approx(erf(u) - (1 - np.exp(-(u**2))) / u / np.pi**0.5, 1e-4)


def test_two_steps_of_one_state_have_the_gaussian_of_a_blurred_noisy_walk():
    positions = np.random.default_rng(0).normal(size=(3, 2))
    variance = MOTION[0] * (1 - EXPOSURE / 3) + 2 * NOISE
    covariance = MOTION[0] * EXPOSURE / 6 - NOISE
    law = multivariate_normal(cov=[[variance, covariance], [covariance, variance]])
    exact = law.logpdf(np.diff(positions, axis=0).T).sum()
    recording = Recording(1.0, np.array([np.inf]), np.array([99]), loses_molecules=False)
    assert log_likelihood(positions, Layout(1), recording) == pytest.approx(exact)


def test_the_likelihood_is_the_sum_over_all_paths_of_states():
    positions = np.random.default_rng(1).normal(0, 2, (4, 2))
    steps, transition, start = np.diff(positions, axis=0), expm(RATES), np.array([0.3, 0.7])
    motion = (MOTION[:, None] + MOTION) / 2
    variance = motion * (1 - EXPOSURE / 3) + 2 * NOISE
    there = (1 - BLEACHING) * Model(Layout(2), vector(Layout(2))).in_focus(THINNESS)[1]
    linked = np.sum(transition * there * chi2.cdf(RADIUS**2 / variance, 2), axis=1)
    total = 0.0
    for path in product((0, 1), repeat=4):
        chance = start[path[0]] * (1 - linked[path[-1]])
        for n, step in enumerate(steps):
            pair = path[n], path[n + 1]
            stays = n > 0 and path[n - 1] == path[n] == path[n + 1]
            slope = stays * (motion[pair] * EXPOSURE / 6 - NOISE) / variance[pair]
            law = norm(slope * steps[n - 1], np.sqrt(variance[pair] * (1 - slope**2)))
            chance *= transition[pair] * there[pair] * law.pdf(step).prod()
        total += chance
    found = log_likelihood(positions, Layout(2), Recording(1.0, np.array([RADIUS]), np.array([99])))
    assert found == pytest.approx(np.log(total / (start @ linked)), abs=1e-5)


def test_the_gradient_is_that_of_the_likelihood_with_gaps_a_radius_and_a_filter():
    nucleus = Nucleus((0.01, 2.5), (0.5, 0.5), exchange=20, missed=0.2, memory=2)
    tracks = nucleus.film(200, np.random.default_rng(0))
    tracks = tracks[tracks.lengths > 2]
    steps, layout = Steps(tracks, describe_recording(tracks, np.array([0.9]))), Layout(2)
    prior, at = Prior.vague(layout, steps, Known()), vector(layout)
    ends = [
        [Fit(steps, layout, prior, at + sign * nudge).objective for nudge in 1e-5 * np.eye(len(at))]
        for sign in (-1, 1)
    ]
    numerical = np.diff(ends, axis=0)[0] / 2e-5
    assert steps.recording.fewest_steps == 2
    assert Fit(steps, layout, prior, at).gradient == pytest.approx(numerical, rel=2e-3, abs=0.05)
