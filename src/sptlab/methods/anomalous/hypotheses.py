"""What the network decides between: hypotheses about the motion, and ways of recording it.

A hypothesis is one of the five AnDi models with one value of α, or a kind of motion that has no
free exponent. A recording is a class of blur, localisation error and time scale. The network gives
the joint probability of both, so that the tracks of a file can share what they say about either.
"""

from enum import IntEnum
from itertools import product

import numpy as np


class Motion(IntEnum):
    """The simulated kinds of motion. The first five have the numbers of the AnDi challenge."""

    ATTM = 0
    CTRW = 1
    FBM = 2
    LW = 3
    SBM = 4
    BROWNIAN = 5
    CONFINED = 6
    IMMOBILE = 7
    # All that follow are reported as "other".
    DIRECTED = 8
    PERSISTENT = 9
    OSCILLATING = 10
    JUMPING = 11
    SWITCHING = 12
    CAGED = 13
    FILTERED = 14


ANDI_MODELS = ("attm", "ctrw", "fbm", "lw", "sbm")
MODELS = (*ANDI_MODELS, "brownian", "confined", "immobile", "other")
OTHER = MODELS.index("other")

ALPHA_STEP = 0.05
ALPHAS = np.arange(41) * ALPHA_STEP
ALPHA_EDGES = np.append(ALPHAS, ALPHAS[-1] + ALPHA_STEP) - ALPHA_STEP / 2
ALPHA_RANGES = {
    Motion.ATTM: (0.05, 1.0),
    Motion.CTRW: (0.05, 1.0),
    Motion.FBM: (0.05, 1.95),
    Motion.LW: (1.0, 2.0),
    Motion.SBM: (0.05, 2.0),
    Motion.BROWNIAN: (1.0, 1.0),
    Motion.CONFINED: (0.0, 0.0),  # the MSD ends in a plateau
    Motion.IMMOBILE: (0.0, 0.0),
}


def _exponents(motion: Motion) -> np.ndarray:
    if motion not in ALPHA_RANGES:
        return np.array([np.nan])
    low, high = (round(alpha / ALPHA_STEP) for alpha in ALPHA_RANGES[motion])
    return ALPHAS[low : high + 1]


# One entry for each hypothesis.
MOTION = np.concatenate([np.full(len(_exponents(motion)), motion.value) for motion in Motion])
ALPHA = np.concatenate([_exponents(motion) for motion in Motion])
MODEL = np.minimum(MOTION, OTHER)
IS_ANDI = len(ANDI_MODELS) > MODEL
IS_BROWNIAN = np.isin(MOTION, [Motion.FBM, Motion.SBM, Motion.BROWNIAN]) & np.isclose(ALPHA, 1)
# (hypotheses, models) and (hypotheses, values of α): multiply by these to sum probabilities.
TO_MODEL = np.eye(len(MODELS))[MODEL]
TO_ALPHA = np.isclose(ALPHA[:, None], ALPHAS).astype(float)


def _even_over(groups: np.ndarray) -> np.ndarray:
    """The mix of AnDi hypotheses that gives each group one weight, shared evenly within it."""
    members = groups * IS_ANDI[:, None]
    weights = (members / np.maximum(members.sum(axis=0), 1)).sum(axis=1)
    return weights / weights.sum()


# The challenge's mixes: task 1 is uniform in α, and task 2 in the model.
TASK_PRIORS = {1: _even_over(TO_ALPHA), 2: _even_over(TO_MODEL)}
_EXTRA_SHARES = {Motion.BROWNIAN: 0.04, Motion.CONFINED: 0.05, Motion.IMMOBILE: 0.006}
_extra = np.array([_EXTRA_SHARES.get(motion, 0.012) for motion in MOTION]) * ~IS_ANDI
HYPOTHESIS_PRIOR = _extra + (1 - _extra.sum()) * (TASK_PRIORS[1] + TASK_PRIORS[2]) / 2

SUBSTEPS = 5  # simulated steps in a frame that is blurred
SHUTTER_CLASSES = ((0, 0), (1, 4), (5, 5))  # substeps for which the shutter is open
NOISE_EDGES = np.array([0.005, 0.05, 0.15, 0.3, 0.5, 0.8, 1.3, 2.2, 5.0])  # error / step size
TIME_SCALE_EDGES = np.array([0.1, 0.6, 1.6, 5.0])  # the shortest wait or flight, in frames
CLASS_COUNTS = (len(SHUTTER_CLASSES), len(NOISE_EDGES) - 1, len(TIME_SCALE_EDGES) - 1)

# Recording 0 is the challenge's. Each other is a class of shutter, of noise and of time scale.
CHALLENGE = 0
RECORDINGS = np.array([(-1, -1, -1), *product(*map(range, CLASS_COUNTS))])
_each = np.einsum(
    "i,j,k->ijk",
    [0.4, 0.3, 0.3],
    [0.18, 0.14, 0.15, 0.15, 0.14, 0.11, 0.08, 0.05],
    [0.25, 0.55, 0.2],
)
RECORDING_PRIOR = np.append(0.6, 0.4 * _each.ravel())
