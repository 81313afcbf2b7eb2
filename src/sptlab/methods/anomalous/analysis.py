"""α and the model of motion for each track, and for each file as a whole."""

import numpy as np
import pandas as pd

from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.survey import Survey
from sptlab.analysis.weights import Weights
from sptlab.methods.anomalous import hypotheses as h
from sptlab.methods.anomalous import plots
from sptlab.methods.anomalous.features import LONGEST, spans, strides
from sptlab.methods.anomalous.network import AnomalousNetwork, describe
from sptlab.methods.anomalous.pooling import Mixture, fit_mixture
from sptlab.methods.anomalous.settings import Settings
from sptlab.parallel import progress
from sptlab.report.notes import Remark
from sptlab.stats.pooling import Z

INTERVAL = ("alpha", "alpha_q05", "alpha_q95")
PROBABILITIES = tuple(f"p_{name}" for name in h.MODELS)
SURELY_OTHER = 0.95  # above this probability of "other", a track gets no α
# The network's own errors, which more tracks do not average away. They are standard deviations,
# from `bench_anomalous.py files`.
ALPHA_FLOOR = 0.25  # as a share of the deviation that a single track's α has
SHARE_FLOOR = 0.05
DIFFUSING = np.isin(h.MODEL, [*range(len(h.ANDI_MODELS)), h.MODELS.index("brownian")])
TRACKS_AT_ONCE = 2048  # whose posteriors are held
NAMES = {
    "attm": "annealed transient time motion: D changes, and low values last long",
    "ctrw": "a continuous-time random walk: jumps between long waits",
    "fbm": "fractional Brownian motion: correlated Gaussian steps",
    "lw": "a Lévy walk: straight flights of very unequal lengths",
    "sbm": "scaled Brownian motion: D rises or falls steadily",
    "brownian": "plain Brownian motion",
    "confined": "confined motion",
    "immobile": "no motion beyond the localisation error",
    "other": "motion like none of the models",
}


def run(survey: Survey, settings: Settings) -> Findings:
    """Read the tracks with the network, and pool those of each file."""
    tracks = survey.tracks
    weights = Weights.load(AnomalousNetwork, "anomalous", settings.weights)
    weights.require_dims(tracks.dims)
    network, (fewest, most) = weights.network, weights.domain.steps
    steps = np.minimum(spans(tracks), LONGEST) - 1
    survey.skip((steps < fewest) | (steps > most), "of a length that the network has not learnt")

    per_track = blank(len(tracks), *INTERVAL, *PROBABILITIES)
    mixtures, files = [], []
    for rows, _, part in survey.by_file(survey.usable):
        vectors = network.vectors(part)
        mixture = fit_mixture(network, vectors, settings.seed)
        for first in progress(range(0, len(rows), TRACKS_AT_ONCE), "posteriors"):
            some = slice(first, first + TRACKS_AT_ONCE)
            if settings.pool:
                named, free = map(describe, mixture.posteriors(vectors[some]))
                fill(per_track, rows[some], named | {name: free[name] for name in INTERVAL})
            else:
                fill(per_track, rows[some], describe(network.posterior(vectors[some])))
        mixtures.append(mixture)
        row = {"file": part.sources[part.source[0]].name, "tracks": len(part)}
        for estimate in _estimates([mixture]):
            row |= estimate.columns()
        files.append(row | {"model": _commonest([mixture])})

    best = np.stack([per_track[name] for name in PROBABILITIES], axis=1).argmax(axis=1)
    model = np.where(survey.usable, np.array(h.MODELS, dtype=object)[best], "")
    for name in INTERVAL:
        per_track[name][per_track["p_other"] > SURELY_OTHER] = np.nan
    estimates, commonest = _estimates(mixtures), _commonest(mixtures)
    survey.notes += _notes(commonest, strides(tracks)[survey.usable])
    table = pd.DataFrame(files or {"file": []})
    columns = {name: per_track[name] for name in INTERVAL} | {"model": model} | per_track
    return Findings(
        title="Anomalous diffusion",
        estimates=estimates,
        per_track=columns,
        summary={"model": commonest},
        tables={"files": table},
        shown={"files": "Files"} if len(files) > 1 else {},
        plots=plots.describe(tracks, columns, estimates[1:]) if mixtures else {},
    )


def _over_files(mixtures: list[Mixture], field: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of each hypothesis's share of all tracks, by one of the two fits."""
    weights = np.array([mixture.count for mixture in mixtures], float)
    weights /= weights.sum()
    mean, covariance = np.zeros(len(h.MOTION)), np.zeros((len(h.MOTION),) * 2)
    for mixture, weight in zip(mixtures, weights, strict=True):
        replicates = getattr(mixture, field)
        mean += weight * replicates.mean(axis=0)
        covariance += weight**2 * (np.cov(replicates.T) + mixture.covariance)
    return mean, covariance


def _commonest(mixtures: list[Mixture]) -> str | None:
    return (
        h.MODELS[(_over_files(mixtures, "shares")[0] @ h.TO_MODEL).argmax()] if mixtures else None
    )


def _estimates(mixtures: list[Mixture]) -> list[Estimate]:
    """The mean α, then the share of each model, over the tracks of these files."""
    meanings = {"alpha": "mean exponent of the tracks that diffuse; 1 is plain diffusion"}
    meanings |= {f"{name}_share": f"share of tracks with {NAMES[name]}" for name in h.MODELS}
    if not mixtures:
        return [Estimate(name, text, np.nan, (np.nan, np.nan)) for name, text in meanings.items()]

    def estimate(name: str, value: float, variance: float, top: float) -> Estimate:
        half = Z * np.sqrt(variance)
        low, high = np.clip([value - half, value + half], 0, top)
        return Estimate(name, meanings[name], value, (low, high))

    mean, covariance = _over_files(mixtures, "exponents")
    exponents, diffusing = np.where(DIFFUSING, h.ALPHA, 0), mean @ DIFFUSING
    moving = 1 - mean[h.MOTION == h.Motion.IMMOBILE].sum()
    alpha = mean @ exponents / diffusing if diffusing > max(moving / 2, 0.05) else np.nan
    slope = (exponents - alpha) * DIFFUSING / diffusing
    spread = np.average([m.alpha_spread for m in mixtures], weights=[m.count for m in mixtures])
    variance = slope @ covariance @ slope + (ALPHA_FLOOR * spread) ** 2
    estimates = [estimate("alpha", alpha, variance, 2)]
    mean, covariance = _over_files(mixtures, "shares")
    for name, members in zip(h.MODELS, h.TO_MODEL.T, strict=True):
        variance = members @ covariance @ members + SHARE_FLOOR**2
        estimates.append(estimate(f"{name}_share", mean @ members, variance, 1))
    return estimates


def _notes(commonest: str | None, stride: np.ndarray) -> list[str]:
    notes: list[str] = []
    if commonest == "confined":
        notes.append(Remark("`analyze msd` gives the size of the confinement."))
    if commonest == "other":
        notes.append(
            Remark(
                "Directed motion, oscillation, rare long jumps and switches between states are "
                "all called other, as are steps that a tracker or video compression has made "
                "non-Gaussian. `analyze msd` and `analyze segment` describe such tracks."
            )
        )
    if (stride > 1).any():
        notes.append(
            f"{np.sum(stride > 1)} tracks span more than {LONGEST} frames. They were thinned to "
            f"fit, to one frame in {stride.max()} at most, so their α is that of the longer lags."
        )
    return notes
