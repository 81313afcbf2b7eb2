from dataclasses import replace

import numpy as np
import pytest
import torch

from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous.features import PADDED_LENGTHS
from sptlab.methods.anomalous.hypotheses import Motion
from sptlab.methods.anomalous.simulate import AnomalousData, Plan

CPU = torch.device("cpu")
DATA = AnomalousData(
    steps=(9, 1023), dims=(1, 3), gap_share=0.25, batch_size=200, validation_size=90, test_size=90
)
IDEAL = {"noise": 0, "flicker": 0, "gain": 1, "shutter": 0, "tick": 1, "age": 0, "lattice": False}


def record(motion, alpha, count, frames, dims=2, recording=1, **fixed):
    """Positions and what was seen. A laboratory's camera is ideal, but for `fixed`."""
    rng = np.random.default_rng(0)
    columns = (motion == h.MOTION).argmax(), recording, frames, dims
    plan = Plan.draw(*(np.full(count, value) for value in columns), rng)
    fixed = {"alpha": alpha} | (IDEAL if recording else {}) | fixed
    plan = replace(plan, **{k: np.full_like(getattr(plan, k), v) for k, v in fixed.items()})
    positions, seen = plan.record(frames, rng)
    return positions[..., :dims].astype(float), seen


def step_correlation(positions):
    steps = np.diff(positions, axis=1)
    return np.mean(steps[:, 1:] * steps[:, :-1]) / np.mean(steps**2)


@pytest.mark.parametrize(
    ("motion", "alpha"),
    [
        (Motion.CTRW, 0.5),
        (Motion.FBM, 0.4),
        (Motion.FBM, 1.6),
        (Motion.SBM, 0.3),
        (Motion.SBM, 1.7),
    ],
)
def test_the_ensemble_msd_has_the_exponent(motion, alpha):
    msd = np.square(record(motion, alpha, 1500, 401)[0]).mean(axis=(0, 2))
    assert np.log10(msd[400] / msd[40]) == pytest.approx(alpha, abs=0.07)


def test_a_levy_walk_has_one_speed_and_flights_with_a_power_law_tail():
    steps = np.diff(record(Motion.LW, 1.5, 4000, 20, lattice=True)[0], axis=1)
    assert np.linalg.norm(steps, axis=2) == pytest.approx(np.sqrt(2), abs=1e-4)
    for ticks in (2, 4, 8):
        straight = np.ptp(steps[:, :ticks, 0], axis=1) < 1e-4
        assert straight.mean() == pytest.approx(ticks**-1.5, abs=0.02)


def test_a_ctrw_waits_with_a_power_law_tail():
    positions = record(Motion.CTRW, 0.6, 4000, 100, tick=0.5)[0]
    for time in (1, 10, 99):
        unmoved = (positions[:, time, 0] == 0).mean()
        assert unmoved == pytest.approx((time / 0.5) ** -0.6, abs=0.02)


def test_attm_has_uncorrelated_steps_whose_sizes_persist():
    positions = record(Motion.ATTM, 0.5, 300, 300)[0]
    sizes = np.log(np.square(np.diff(positions, axis=1)).sum(axis=2) + 1e-9)
    sizes -= sizes.mean(axis=1, keepdims=True)
    assert step_correlation(positions) == pytest.approx(0, abs=0.03)
    assert np.mean(sizes[:, 1:] * sizes[:, :-1]) > 0.3 * sizes.var()


@pytest.mark.parametrize("motion", [Motion.BROWNIAN, Motion.FBM, Motion.SBM])
@pytest.mark.parametrize(("shutter", "noise"), [(5, 0), (0, 1), (5, 0.5)])
def test_blur_and_noise_correlate_brownian_steps_as_berglund_gives(motion, shutter, noise):
    positions = record(motion, 1, 200, 200, shutter=shutter, noise=noise)[0]
    blur = shutter / 5 / 6
    variance = 1 - 2 * blur + 2 * noise**2
    assert np.diff(positions, axis=1).var() == pytest.approx(variance, rel=0.03)
    assert step_correlation(positions) == pytest.approx((blur - noise**2) / variance, abs=0.02)


def test_confinement_has_a_plateau():
    positions = record(Motion.CONFINED, 0, 1000, 300)[0]
    near, far = (np.square(positions[:, -1] - positions[:, -1 - lag]).mean() for lag in (120, 240))
    assert far == pytest.approx(near, rel=0.2)


@pytest.mark.parametrize("motion", [Motion.ATTM, Motion.FBM, Motion.LW, Motion.SBM])
def test_the_challenge_scales_each_axis_to_unit_steps(motion):
    positions = record(motion, 1, 20, 1000, 3, h.CHALLENGE, noise=0, gain=1)[0]
    assert np.diff(positions, axis=1).std(axis=1) == pytest.approx(1, abs=1e-3)


def test_gaps_take_their_share_and_leave_the_ends():
    seen = record(Motion.BROWNIAN, 1, 200, 500, missing=0.3)[1]
    assert seen.mean() == pytest.approx(0.7, abs=0.02)
    assert seen[:, [0, -1]].all()


def test_the_tasks_have_the_challenges_mixes():
    assert (h.TASK_PRIORS[1] @ h.TO_ALPHA)[1:] == pytest.approx(1 / 40)
    assert np.bincount(h.MODEL, h.TASK_PRIORS[2])[:5] == pytest.approx(1 / 5)
    assert (h.HYPOTHESIS_PRIOR.sum(), h.RECORDING_PRIOR.sum()) == pytest.approx((1, 1))


def test_batches_are_finite_repeatable_and_of_few_shapes():
    for step in range(6):
        batch = DATA.batch(0, 0, step, CPU)
        assert batch["positions"].isfinite().all()
        assert batch["positions"].shape[1] in PADDED_LENGTHS
    assert torch.equal(batch["positions"], DATA.batch(0, 0, step, CPU)["positions"])
    assert not torch.equal(
        batch["hypothesis"][:, 0], DATA.batch(0, 1, step, CPU)["hypothesis"][:, 0]
    )


def test_fixed_sets_hold_each_task_in_each_dimension():
    kinds = {(part.dims, part.channels["task"][0]) for part in DATA.test}
    assert len(kinds) == 9
    assert sum(map(len, DATA.test)) == 90
