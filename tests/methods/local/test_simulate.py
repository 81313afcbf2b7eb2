import numpy as np
import pytest
import torch

from sptlab.methods.local import motion, rows
from sptlab.methods.local.experiments import Compartments, Dimers, Switching, Traps
from sptlab.methods.local.labels import CONFINED, DIRECTED, FREE, IMMOBILE, smooth_labels
from sptlab.methods.local.recording import LONGEST_GAP, Microscope
from sptlab.methods.local.simulate import TRUTH, Movies
from sptlab.simulate.camera import blurred_msd
from sptlab.tracks import Tracks

FRAMES = 64
WIDE = Microscope(field=1e6)


def alike(particles, *values):
    return np.tile(values, (particles, 1)).astype(float)


def one_state(particles, alpha, K, pull=0.0):
    return Switching(
        alike(particles, alpha), alike(particles, K), np.ones((1, 1)), np.array([pull]), np.zeros(1)
    )


def film(experiment, microscope=WIDE, dims=2):
    return experiment.film(microscope, FRAMES, dims, np.random.default_rng(0))


@pytest.mark.parametrize(("alpha", "exposure"), [(0.3, 0), (1, 0), (1.96, 0), (0.5, 1), (1.4, 1)])
def test_the_msd_is_that_of_fbm_through_the_camera(alpha, exposure):
    tracks = film(one_state(4000, alpha, 0.7), Microscope(1e9, 0.2, float(exposure)))
    paths, lags = tracks.positions.reshape(-1, FRAMES, 2), np.array([1, 2, 5, 20])
    found = np.array([np.mean((paths[:, lag:] - paths[:, :-lag]) ** 2) for lag in lags])
    assert found == pytest.approx(1.4 * blurred_msd(lags, alpha, exposure) + 0.08, rel=0.04)
    assert set(tracks.channels["state"]) == {DIRECTED if alpha > 1.9 else FREE}


def test_a_tether_gives_the_variance_of_an_autoregression():
    tracks = film(one_state(3000, 1.0, 0.5, pull=0.3))
    paths = tracks.positions.reshape(-1, FRAMES, 2)
    assert np.var(paths[:, -1] - paths[:, 0]) == pytest.approx(1 / (1 - 0.7**2), rel=0.06)
    assert set(tracks.channels["state"]) == {CONFINED}


def test_states_follow_the_markov_chain():
    chain, rng = np.array([[0.9, 0.1], [0.02, 0.98]]), np.random.default_rng(0)
    experiment = Switching(alike(3000, 1, 1), alike(3000, 2, 0.1), chain, *np.zeros((2, 2)))
    paths = np.zeros((3000, FRAMES, 1))
    states, _ = experiment.move(paths, motion.step_bank(0.0, FRAMES), 1.0, rng)
    for state in (0, 1):
        here = states[:, :-1] == state
        assert np.mean(states[:, 1:][here] == state) == pytest.approx(
            chain[state, state], abs=0.004
        )
        assert np.var(np.diff(paths[..., 0])[here]) == pytest.approx((4, 0.2)[state], rel=0.03)


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_a_bound_particle_has_a_partner_with_the_same_step(dims):
    rng = np.random.default_rng(0)
    paths = np.repeat(rng.uniform(0, 15, (60, 1, dims)), FRAMES, axis=1)
    experiment = Dimers(alike(60, 1, 1), alike(60, 0.5, 0.1), 1.5, 1.0, 0.05)
    states, _ = experiment.move(paths, motion.step_bank(0.0, FRAMES), 15.0, rng)
    steps = np.diff(paths, axis=1)
    twins = (np.abs(steps[:, None] - steps).max(-1) < 1e-12).sum(1) - 1
    assert 0.1 < states.mean() < 0.95
    assert np.array_equal(twins, states[:, 1:])


def test_trapped_points_are_immobile_with_zero_alpha_and_K():
    truth = film(Traps(alike(50, 1, 1), alike(50, 0.5, 0), 0.5, 0.05, 1.0, 0.05)).channels
    still = truth["state"] == IMMOBILE
    assert 0.1 < still.mean() < 0.9
    assert not truth["alpha"][still].any() and not truth["K"][still].any()


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_a_closed_compartment_is_filled_evenly(dims):
    rng = np.random.default_rng(0)
    paths = np.full((3000, FRAMES, dims), 2.0)
    experiment = Compartments(alike(3000, 1, 1), alike(3000, 0.5, 0.5), 2.0, 1.0, 0.0)
    states, _ = experiment.move(paths, motion.step_bank(0.0, FRAMES), 4.0, rng)
    square = ((paths[:, 20:] - 2) ** 2).sum(-1)
    assert states.all() and square.max() <= 4 + 1e-9
    assert square.mean() == pytest.approx(4 * dims / (dims + 2), rel=0.02)


def test_the_tracker_leaves_gaps_and_keeps_to_the_field():
    tracks = film(one_state(200, 1, 0.5), Microscope(30.0, loss=0.02, blink=0.2, min_points=8))
    gaps = np.diff(tracks.frames)[np.diff(tracks.owner) == 0]
    assert gaps.min() == 1 and gaps.max() <= LONGEST_GAP + 1
    assert np.mean(gaps > 1) == pytest.approx(0.2, abs=0.02)
    assert tracks.lengths.min() >= 8 and 0 <= tracks.positions.min() < tracks.positions.max() <= 30


@pytest.mark.parametrize(
    ("labels", "smooth"),
    [("0001100000", "0000000000"), ("0001110000", "0001110000"), ("1000000001", "0000000000")],
)
def test_visits_of_under_three_points_are_smoothed_away(labels, smooth):
    found = smooth_labels(np.array([*map(int, labels)]))
    assert "".join(map(str, found)) == smooth


def test_a_batch_depends_on_its_key_alone_and_holds_whole_experiments():
    kinds = dict.fromkeys(["single_state", "multi_state", "dimers", "traps", "compartments"], 1)
    sizes = {"batch_size": 24, "validation_size": 0, "test_size": 50, "experiment_rows": (1, 3)}
    data = Movies(
        kinds=kinds,
        frames=(20, 40),
        dims=(1, 3),
        planar_share=0,
        ideal_share=0.5,
        subdiffusive_share=0.2,
        **sizes,
    )
    one, again, other = (data.batch(0, 0, step, torch.device("cpu")) for step in (0, 0, 1))
    assert torch.equal(one["slots"], again["slots"]) and not torch.equal(
        one["slots"], other["slots"]
    )
    assert one["slots"].shape == (24, rows.ROW, rows.INPUTS + len(TRUTH))
    assert one["slots"].isfinite().all() and len(one["rows"][:, rows.EXPERIMENT].unique()) >= 8
    assert sum(map(len, data.test)) == 50


def test_neighbours_are_the_nearest_steps_of_the_same_frame():
    paths = np.random.default_rng(0).normal(size=(30, 12, 3)).cumsum(1)
    both = Tracks.concat([Tracks.from_stack(paths), Tracks.from_stack(paths + 0.01)])
    found = rows.neighbours(both, 2.0).reshape(2, 30, 12, -1)[0, :, 1:]
    square = ((paths[:, None] - paths) ** 2).sum(-1) + 1e9 * np.eye(30)[..., None]
    nearest = (square[..., 1:] + square[..., :-1]).argmin(1)
    steps, frame = np.diff(paths, axis=1), np.arange(11)
    distance = np.sqrt(square[np.arange(30)[:, None], nearest, frame + 1])
    assert found[..., 0] == pytest.approx(distance / 2, rel=1e-5)
    assert found[..., 5:] == pytest.approx((steps[nearest, frame] - steps) / 2, abs=1e-5)
