"""CPU seconds of the fingerprint's parts and of their peers."""

import time

import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM
from plain_fingerprint import plain_features
from speed_training import one_core

import sptlab
from sptlab.methods.fingerprint.features import track_features
from sptlab.methods.fingerprint.states import StepStates, step_lengths
from sptlab.stats.hmm import Chain
from sptlab.tracks import Tracks


def walks(count, points):
    rng = np.random.default_rng(0)
    size = rng.choice([0.25, 0.5, 1, 2], (count, points // 10, 1)).repeat(10, axis=1)
    return (size * rng.normal(size=(count, points, 2))).cumsum(axis=1)


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def features(count, points):
    paths = walks(count, points)
    ours, seconds = timed(track_features, Tracks.from_stack(paths))
    plain, slow = timed(lambda: pd.DataFrame(map(plain_features, paths[: count // 20])))
    error = np.abs(ours[plain.columns][: len(plain)] - plain).max(axis=None)
    print(
        f"features, {count} x {points}: {seconds:.3f} s, {20 * slow / seconds:.0f} times the "
        f"plain version; largest difference {error:.0e}"
    )


def hmm(iterations=5):
    steps = step_lengths(Tracks.from_stack(walks(10_000, 40)))
    start = StepStates(np.array([0.3, 0.7, 1.4, 3]), np.full(4, 0.5), Chain.sticky(4, 10))
    ours, seconds = timed(start.improved, steps, iterations, 0)
    for implementation in ("log", "scaling"):
        peer = GaussianHMM(
            4, n_iter=iterations, tol=0, init_params="", implementation=implementation
        )
        peer.startprob_, peer.transmat_ = start.chain.start, start.chain.transition
        peer.means_, peer.covars_ = start.mean[:, None], start.sd[:, None] ** 2
        _, slow = timed(peer.fit, steps.positions, steps.lengths)
        same = np.mean(peer.predict(steps.positions, steps.lengths) == ours.path(steps))
        print(
            f"HMM, 10000 x 39: {seconds / iterations:.3f} s an iteration, {slow / seconds:.0f} "
            f"times hmmlearn's {implementation!r}; means within "
            f"{np.abs(peer.means_[:, 0] - ours.mean).max():.0e}, paths {same:.5f} alike"
        )


@one_core()
def fingerprint():
    """The targets are 50 times the plain features, and 10 times hmmlearn."""
    sptlab.FingerprintFeatures(added=True).fit_transform(walks(5, 3000))  # loads the kernels
    features(10_000, 40)
    features(1000, 300)
    hmm()
