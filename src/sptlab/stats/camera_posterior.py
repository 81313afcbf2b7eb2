"""The hierarchical model from which the camera is estimated.

    all files     one exposure, and for video one carry-over between frames
    each file     a log-normal distribution of localisation errors: its median and its spread
    each track    its own error, its own size of motion, and its own kind of motion

A track's motion is fractional Brownian motion of any H, a persistent random walk or confined
diffusion, so that neither of those is taken for blur. The distributions of the kinds and of the
sizes are learnt along with the camera (empirical Bayes). With flat priors on them, short
subdiffusive tracks and noisy Brownian ones would be taken for each other. Immobile tracks are set
aside, and their errors are a prior for those of the others. The posterior is computed on a grid.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, replace
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_limits

from sptlab.kernels import kernel
from sptlab.parallel import prefetch_map, progress, thread_count
from sptlab.simulate.camera import Blur
from sptlab.stats.camera import Camera, CameraFit, TrackSizes, noise_share
from sptlab.stats.fbm_likelihood import RIVALS, FbmLikelihood, HurstBins
from sptlab.stats.immobile import immobile_groups
from sptlab.stats.mixture import learn_in_strata, learn_mixture
from sptlab.stats.step_likelihood import Steps
from sptlab.tracks import Tracks

# Priors. Most cameras are either strobed or open for the whole frame.
EXPOSURE_PRIOR = {0.0: 0.25, 0.1: 0.08, 0.25: 0.08, 0.4: 0.08, 0.6: 0.08, 0.8: 0.08, 1.0: 0.35}
VIDEOS = {  # for each decay, the carry-overs that video may have; more would be persistent motion
    0.1: (0.1, 0.2, 0.3, 0.4),
    0.3: (0.08, 0.16, 0.24, 0.32),
    0.5: (0.05, 0.1, 0.15, 0.2),
}
VIDEO_PRIOR = 0.004  # of each of them
SLOWEST_VIDEO = 1.0  # seconds per frame; slower recordings are time lapses
SPREAD_PRIOR = {0.0: 0.5, 0.18: 0.2, 0.32: 0.15, 0.47: 0.1, 0.68: 0.05}  # of ln(error)
NOISELESS_PRIOR = 0.25  # the rest is uniform in the median error
LIKE_IMMOBILE_PRIOR = 0.9  # that moving particles have the errors of immobile ones, within 10%
RIVAL_PRIOR = 0.1  # of persistent and confined motion
OUTLIER_PRIOR = 0.02  # tracks whose error the file's distribution does not describe

# The numerical grids, which trade time against precision
BUDGET = 30_000  # steps of a file that are used
PIECE = 100  # steps; longer tracks are cut, so that the motion may change along them
BINS = HurstBins(111)
ROOT_SHARES = np.linspace(0, 1.4, 22)  # square roots of a piece's measured noise share
VIDEO_PROBE = 0.08, 0.3  # the VIDEOS are searched only if this mild one improves the fit
STRATUM, MOST_STRATA = 30, 8  # pieces of like size that learn their own distribution of H
BLOCK = 256  # pieces at a time, so that their tables stay in the processor's cache
HOPELESS = 8  # a loss of log posterior at which a search in one direction ends

KIND_PRIOR = np.concatenate(
    [
        BINS.prior * (1 - RIVAL_PRIOR - OUTLIER_PRIOR),
        np.full(len(RIVALS), RIVAL_PRIOR / len(RIVALS)),
        [OUTLIER_PRIOR],
    ]
)
# Takes log-likelihoods from the nodes of H to its bins, and leaves those of the rivals
TO_KINDS = block_diag(BINS.spline, np.eye(len(RIVALS))).astype(np.float32)


@threadpool_limits.wrap(1, "blas")  # idle BLAS threads would spin against ours
def fit_shared_exposure(
    files: Sequence[Tracks], exposure_share: float | None, noise: float | None, budget: int = BUDGET
) -> list[CameraFit]:
    """The camera of each of the files, which share an exposure. What is not None is known."""
    fits = [CameraFit.known(Camera(exposure_share or 0.0, noise or 0.0))] * len(files)
    if exposure_share is not None and noise is not None:
        return fits
    samples = {i: Steps.of_some(tracks, 3).sample(PIECE, budget) for i, tracks in enumerate(files)}
    models = {i: _FileModel(pieces, noise) for i, pieces in samples.items() if len(pieces)}
    if not models:
        return fits

    grids: dict[Blur, list[np.ndarray]] = {}  # the grid of each file at each blur

    def evidence(blur: Blur) -> float:
        grids[blur] = [model.grid(blur) for model in models.values()]
        return sum(logsumexp(grid[:, -1]) for grid in grids[blur])

    prior = EXPOSURE_PRIOR if exposure_share is None else {exposure_share: 1.0}
    may_be_video = files[0].dims < 3 and files[0].dt[0] <= SLOWEST_VIDEO and max(prior) > 0
    log_posterior = _search_blurs(evidence, prior, may_be_video)
    blurs = sorted(grids)
    shared = softmax([log_posterior[blur] for blur in blurs])
    for column, (i, model) in enumerate(models.items()):
        own = [grids[blur][column] for blur in blurs]
        weight = np.concatenate([p * softmax(g[:, -1]) for p, g in zip(shared, own, strict=True)])
        nodes = [len(grid) for grid in own]
        exposure, carry_over, decay = np.repeat([astuple(b) for b in blurs], nodes, axis=0).T
        error, spread, hurst, _ = np.vstack(own).T
        columns = exposure, error, spread, carry_over, decay, hurst, weight
        fits[i] = CameraFit(*columns, steps=model.steps, sizes=model.sizes)
    return fits


def _search_blurs(
    evidence: Callable[[Blur], float], exposure_prior: dict[float, float], may_be_video: bool
) -> dict[Blur, float]:
    """The log posterior of each exposure, and of each kind of video that looks promising."""
    ends = sorted({min(exposure_prior), max(exposure_prior)})
    known = {Blur(share): evidence(Blur(share)) for share in ends}

    def gain(blur: Blur, over: Blur) -> float:
        if blur not in known:
            known[blur] = evidence(blur)
        return known[blur] - known[over]

    def log_posterior(blur: Blur) -> float:
        video = VIDEO_PRIOR if blur.carry_over else 1
        return known[blur] + np.log(exposure_prior[blur.exposure_share] * video)

    # From the likelier end, until a longer or shorter exposure has become hopeless
    inwards = sorted(map(Blur, exposure_prior), reverse=max(known, key=log_posterior) > min(known))
    for blur in progress(inwards[1:-1], "camera"):
        if gain(blur, over=max(known, key=known.__getitem__)) < -3 * HOPELESS:
            break
    shutters = sorted({max(known, key=log_posterior), max(known)}) if may_be_video else []
    probes = {Blur(shutter.exposure_share, *VIDEO_PROBE): shutter for shutter in shutters}
    if promising := [probe for probe, shutter in probes.items() if gain(probe, shutter) > 1]:
        shutter = probes[max(promising, key=log_posterior)]
        for decay, carry_overs in VIDEOS.items():
            line = [shutter, *(Blur(shutter.exposure_share, c, decay) for c in carry_overs)]
            for before, blur in pairwise(line):
                if gain(blur, over=before) < 0:
                    break
    if (best := max(known, key=log_posterior)).carry_over:
        for share in exposure_prior:
            gain(replace(best, exposure_share=share), over=best)
    return {blur: log_posterior(blur) for blur in known}


class _FileModel:
    """The evidence that one file's pieces of track give for each camera."""

    def __init__(self, pieces: Steps, known_noise: float | None) -> None:
        self.known_noise, self.steps = known_noise, int(pieces.counts.sum())
        self.immobile = immobile_groups(pieces, known_noise)
        by_size = np.argsort(pieces.second_difference_var)
        self.pieces = pieces.select(by_size[~self.immobile.mask[by_size]])
        self.sizes = TrackSizes()
        if len(self.pieces):
            self.sizes, self.scales, self.scale_weight = _pooled_scales(self.pieces)
            # The error that would alone give each piece's variance
            self.largest_noise = noise_share(1.0, self.pieces.second_difference_var) ** -0.5
        blocks = (slice(first, first + BLOCK) for first in range(0, len(self.pieces), BLOCK))
        self._blocks = [(rows, self.pieces.select(rows)) for rows in blocks]
        self._threads = min(thread_count(), len(self._blocks))
        strata = min(len(self.pieces) // STRATUM, MOST_STRATA)
        self.strata = [1, strata] if strata > 1 and self.sizes.log_variance > 0.1**2 else [1]
        self._weights: dict[tuple[float, float], np.ndarray] = {}
        self._best = -np.inf  # the highest log evidence so far
        # The standard error of ln(error) of the immobile pieces, from their steps and their number
        stuck = pieces.counts[self.immobile.mask]
        between = self.immobile.noise_spread**2 / max(len(stuck), 1)
        self.immobile_error = np.sqrt(between + 1 / max(2 * pieces.dims * stuck.sum(), 1))

    def grid(self, blur: Blur) -> np.ndarray:
        """Rows of the median error, spread of errors, median H and log posterior mass."""
        if not len(self.pieces):  # nothing moves, so the exposure has no effect
            normal, stuck = np.linspace(-3, 3, 13), self.immobile
            errors = stuck.noise * np.exp(self.immobile_error * normal)
            errors = errors if self.known_noise is None else self.known_noise
            row = errors, stuck.noise_spread, np.nan, -(normal**2) / 2
            return np.column_stack(np.broadcast_arrays(*row))
        tables = np.empty((2, len(self.pieces), len(ROOT_SHARES), TO_KINDS.shape[1]), np.float32)
        level = self._tabulate(blur, tables)
        outlier = (tables[0] @ np.float32(KIND_PRIOR[:-1])).mean(axis=1)  # any error and kind

        def evidence(noise: float, spread: float) -> tuple[float, float]:
            table = tables[1 if spread and noise else 0]
            likelihood = np.zeros((len(table), len(KIND_PRIOR)), np.float32)
            _mix_errors(table, self._error_weights(noise, spread), likelihood)
            likelihood[:, -1] = outlier
            hurst, log_evidence = self._over_motions(likelihood)
            return hurst, level + log_evidence

        if self.known_noise is not None:
            return np.array([[self.known_noise, 0, *evidence(self.known_noise, 0.0)]])
        grids: list[np.ndarray] = []
        masses: list[float] = []
        for spread, probability in self._spread_prior():
            if len(self.strata) == 1 and masses and masses[-1] < max(masses) - HOPELESS:
                break
            noise, hurst, mass = self._integrate_noise(evidence, spread)
            columns = noise, spread, hurst, mass + np.log(probability)
            grids.append(np.column_stack(np.broadcast_arrays(*columns)))
            masses.append(logsumexp(grids[-1][:, -1]))
        return np.vstack(grids)

    def _over_motions(self, likelihood: np.ndarray) -> tuple[float, float]:
        """The median H and the log evidence, with the distribution of the kinds of motion learnt.

        H may depend on the size of the motion, as where slow particles are caged. That would pass
        for localisation error, so pieces of like size may also have a distribution of their own.
        """
        fits = list(learn_in_strata(likelihood, KIND_PRIOR, self.strata, rounds=10))
        total = np.logaddexp.reduce([evidence for _, evidence in fits])
        counts = sum(np.exp(evidence - total) * each.sum(axis=0) for each, evidence in fits)
        # An analysis reads every track as fBm, even one that a rival fits better.
        as_fbm = likelihood[:, : BINS.count]
        prior = (counts + KIND_PRIOR)[: BINS.count].astype(np.float32)
        below = np.append(0, np.cumsum(prior * (1 / (as_fbm @ prior).clip(1e-30) @ as_fbm)))
        return np.interp(below[-1] / 2, below, BINS.edges), total

    def _spread_prior(self) -> Iterable[tuple[float, float]]:
        """Each spread of errors with its prior probability, given that of any immobile pieces."""
        spreads, prior = np.array(list(SPREAD_PRIOR.items())).T
        if count := self.immobile.mask.sum():
            width = np.hypot(0.1, 0.5 / np.sqrt(count))
            alike = softmax(
                np.log(prior) - ((spreads - self.immobile.noise_spread) / width) ** 2 / 2
            )
            prior = prior + LIKE_IMMOBILE_PRIOR * (alike - prior)
        return zip(spreads, prior, strict=True)

    def _error_weights(self, noise: float, spread: float) -> np.ndarray:
        """The prior of each piece's own error on the ROOT_SHARES, (pieces, shares)."""
        if (noise, spread) not in self._weights:
            errors, probability = self.sizes.noise_prior(Camera(0, noise, spread), self.pieces)
            place = errors / self.largest_noise[:, None] / ROOT_SHARES[1]
            node, beyond = np.divmod(place.clip(max=len(ROOT_SHARES) - 1.001), 1)
            node = node.astype(int) + len(ROOT_SHARES) * np.arange(len(node))[:, None]
            shares = [probability * (1 - beyond), probability * beyond]
            weights = np.bincount(
                np.ravel([node, node + 1]), np.ravel(shares), len(node) * len(ROOT_SHARES)
            )
            self._weights[noise, spread] = weights.reshape(len(node), -1).astype(np.float32)
        return self._weights[noise, spread]

    def _tabulate(self, blur: Blur, tables: np.ndarray) -> float:
        """Fill in each piece's likelihood, (pieces, ROOT_SHARES, kinds); return its log factor.

        The first table is for one error for all, where a larger true variance means a smaller
        noise share. The second is for errors that differ, whose prior is one of the share itself.
        """

        def fill(block: tuple[slice, Steps]) -> float:
            rows, pieces = block
            own, scales = FbmLikelihood(pieces, blur, rivals=True), self.scales[rows]
            errors = np.outer(self.largest_noise[rows], ROOT_SHARES)
            for table, at in zip(tables, (scales, 0 * scales), strict=True):
                nodes = own.at_share(own.share(errors, at), scales, self.scale_weight[rows, None])
                out = table[rows].reshape(-1, TO_KINDS.shape[1])
                np.matmul(nodes.reshape(-1, len(TO_KINDS)), TO_KINDS, out=out)
                np.exp(out.clip(-60, 60, out=out), out=out)
            return own.level.sum()

        return sum(prefetch_map(fill, self._blocks, self._threads))

    def _integrate_noise(
        self, evidence: Callable[[float, float], tuple[float, float]], spread: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Median errors, H and log posterior masses. The interval that holds most is halved."""
        low, high = np.quantile(self.largest_noise, [0.1, 0.75]) * [0.5, 1.1]
        nodes = [0, low / 2, *np.geomspace(low, high, 4)]
        stuck, width = self.immobile.noise, np.hypot(self.immobile_error, 0.1)
        if stuck < high:
            nodes.append(stuck)
        each = prefetch_map(lambda node: evidence(node, spread), nodes, self._threads)
        known = dict(zip(nodes, each, strict=True))
        while True:
            noise = np.array(sorted(known))
            hurst, log_density = np.array([known[node] for node in noise]).T
            density = np.full(len(noise), (1 - NOISELESS_PRIOR) / high)
            atom = NOISELESS_PRIOR
            if np.isfinite(stuck):
                near = np.exp(-(((noise / stuck - 1) / width) ** 2) / 2) / (2.507 * width * stuck)
                density += LIKE_IMMOBILE_PRIOR * (near - density)
                atom *= 1 - LIKE_IMMOBILE_PRIOR
            ends = log_density + np.log(density)
            held = softmax(np.log(np.diff(noise)) + np.maximum(ends[:-1], ends[1:]))
            i = held.argmax()
            resolved = held[i] < 0.4 and abs(ends[i] - ends[i + 1]) < 1
            self._best = max(self._best, log_density.max())
            # A smooth peak rises above the highest node by less than its neighbours fall. With one
            # error for all, the peak can be a needle on a plateau, and is always followed up.
            top = log_density.argmax()
            rise = log_density[top] - log_density[max(top - 1, 0) : top + 2].min()
            hopeless = spread and log_density[top] + rise / 2 < self._best - 2 * HOPELESS
            if resolved or hopeless or len(known) >= 16:
                break
            middle = (noise[i] + noise[i + 1]) / 2
            known[middle] = evidence(middle, spread)
        prior = density * np.convolve(np.diff(noise), [0.5, 0.5])
        prior[0] += atom
        return noise, hurst, log_density + np.log(prior)


@kernel(fastmath=True)
def _mix_errors(table: np.ndarray, weights: np.ndarray, mixed: np.ndarray) -> None:
    """Add the mean of each piece's table over its errors to the first columns of `mixed`."""
    pieces, nodes, kinds = table.shape
    for piece in range(pieces):
        for node in range(nodes):
            weight = weights[piece, node]
            if weight > 1e-4:
                for kind in range(kinds):
                    mixed[piece, kind] += weight * table[piece, node, kind]


def _pooled_scales(pieces: Steps) -> tuple[TrackSizes, np.ndarray, np.ndarray]:
    """The sizes, and nodes and log weights that integrate each piece's scale over the others'."""
    measured = np.log(pieces.second_difference_var)[:, None]
    shape = pieces.log_variance_error[:, None] ** -2

    def log_gamma(excess: np.ndarray) -> np.ndarray:
        return -shape * (excess + np.exp(-excess) - 1)

    true = np.linspace(measured.min() - 1, measured.max() + 1, 256)
    grid = true - measured
    posterior = learn_mixture(np.exp(log_gamma(grid).clip(-80)), np.full(256, 1 / 256))
    mean = np.sum(posterior * grid, axis=1, keepdims=True)
    spread = np.sqrt(np.sum(posterior * (grid - mean) ** 2, axis=1, keepdims=True))
    normal, weights = np.polynomial.hermite_e.hermegauss(5)
    nodes = mean + spread * normal
    low, median, high = np.interp([0.16, 0.5, 0.84], posterior.mean(axis=0).cumsum(), true)
    sample = pieces.select(slice(None, None, len(pieces) // 300 + 1))
    sizes = TrackSizes(float(np.exp(median)), float((high - low) / 2) ** 2, sample)
    # The nodes follow the posterior, so dividing by the likelihood leaves the prior.
    return sizes, nodes, np.log(weights) - log_gamma(nodes)
