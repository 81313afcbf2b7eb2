"""The fitted fingerprint: feature scaling, linear discriminant, classifier and their storage."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file
from scipy.linalg import eigh
from scipy.special import softmax
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from sptlab.errors import SptlabError
from sptlab.methods.fingerprint.features import (
    ADDED,
    FEWEST_POINTS,
    OF_STATES,
    PAPER,
    RESCALED,
    SIZES,
)
from sptlab.methods.fingerprint.states import STATES, MeasuredTracks, StepStates
from sptlab.options import Options
from sptlab.stats.acquisition import Acquisition
from sptlab.stats.hmm import Chain
from sptlab.tracks import Source, Tracks

MOST_EXAMPLES = 10_000  # of a class; more would not improve a linear classifier
FILE = "model.safetensors"
# How far a track may lie outside the training tracks: a factor for a size, else a difference.
FAMILIAR = {"meanSL": 1.5, "N": 1.5, "persistence": 0.2}


@dataclass(frozen=True)
class Discriminant:
    """Fisher's first linear discriminant, whose weights rank the features."""

    weights: pd.Series  # a unit vector over the standardised features, largest size first
    projection: np.ndarray  # of each track, in standard deviations within a class

    @classmethod
    def of(cls, scaled: pd.DataFrame, labels: np.ndarray, shrinkage: float) -> Self:
        """Fit the discriminant to standardised features.

        Every class counts alike, and the first one lies below the last.

        Without `shrinkage`, features that are near copies take large weights that cancel.
        """
        x = scaled.to_numpy()
        classes = [x[labels == label] for label in np.unique(labels)]
        means = np.array([rows.mean(axis=0) for rows in classes])
        within = np.mean([np.atleast_2d(np.cov(rows.T, bias=True)) for rows in classes], axis=0)
        softened = (1 - shrinkage) * within + max(shrinkage, 1e-8) * np.eye(len(within))
        axis = eigh(np.atleast_2d(np.cov(means.T)), softened)[1][:, -1]
        axis /= np.linalg.norm(axis) * (-1 if (means[-1] - means[0]) @ axis < 0 else 1)
        weights = pd.Series(axis, scaled.columns)
        order = weights.abs().sort_values(ascending=False, kind="stable").index
        spread = np.sqrt(max(axis @ within @ axis, 1e-8))
        return cls(weights[order], (x - means.mean(axis=0)) @ axis / spread)

    def threshold(self, labels: np.ndarray) -> float:
        """Between two classes, the cut with the largest sum of sensitivity and specificity."""
        order = np.argsort(self.projection)
        values, first = self.projection[order], labels[order] == labels.min()
        gain = np.cumsum(first) / first.sum() - np.cumsum(~first) / np.sum(~first)
        best = np.where(np.diff(values) > 0, gain[:-1], -np.inf).argmax()
        return float(values[best : best + 2].mean())


class Recipe(Options):
    """The choice of features, scaling and classifier."""

    added: bool  # our features beside the paper's
    hmm: bool
    top: PositiveInt | None  # keep only so many features, by their rank
    logarithms: bool  # of the features in SIZES
    clip: float = Field(ge=0, lt=0.5)  # the share at each end of a feature that is pulled in
    shrinkage: float = Field(ge=0, le=1)  # of the discriminant that ranks the features
    classifier: Literal["logistic", "boosting"]
    C: PositiveFloat  # the inverse of the logistic regression's L2 penalty

    @property
    def names(self) -> list[str]:
        """The names of the features that this recipe uses."""
        every = (*PAPER, *ADDED) if self.added else PAPER
        return [name for name in every if self.hmm or name not in (*OF_STATES, *RESCALED)]

    def bounds(self, features: pd.DataFrame) -> np.ndarray:
        """Each feature's lowest and highest value, mean and standard deviation, (4, features)."""
        values = self._values(features)
        ends = np.quantile(values, [self.clip, 1 - self.clip], axis=0)
        values = values.clip(*ends)
        mean, sd = values.mean(axis=0), values.std(axis=0)
        ends = ends if self.clip else np.outer([-np.inf, np.inf], np.ones(len(sd)))
        return np.vstack([ends, mean, np.where(sd > 1e-9 * np.abs(mean), sd, np.inf)])

    def scaled(self, features: pd.DataFrame, bounds: np.ndarray | None = None) -> pd.DataFrame:
        """Standardised, by their own `bounds` if none are given. A constant feature is zero."""
        low, high, mean, sd = self.bounds(features) if bounds is None else bounds
        values = (self._values(features).clip(low, high) - mean) / sd
        return pd.DataFrame(values, columns=self.names)

    def _values(self, features: pd.DataFrame) -> np.ndarray:
        values = features[self.names].to_numpy(float, copy=True)
        sizes = np.isin(self.names, SIZES) & self.logarithms
        values[:, sizes] = np.log(values[:, sizes])
        return values


def _examples(labels: np.ndarray) -> np.ndarray:
    """Which tracks to learn from: up to MOST_EXAMPLES of each class, evenly spaced."""
    chosen = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        chosen[rows[np.arange(MOST_EXAMPLES) * len(rows) // MOST_EXAMPLES]] = True
    return chosen


class FingerprintHeader(Options):
    """The metadata of a saved fingerprint."""

    format: Literal[1] = 1
    recipe: Recipe
    classes: list[str] = Field(min_length=2)
    used: list[str] = Field(min_length=1)  # the features that the classifier reads
    acquisition: Acquisition
    seed: int


@dataclass(frozen=True)
class Fingerprint:
    """A fitted classifier of tracks: hidden Markov model, feature scaling and class weights."""

    header: FingerprintHeader
    arrays: dict[str, np.ndarray]

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        measured: MeasuredTracks,
        labels: np.ndarray,
        classes: list[str],
        seed: int,
        states: StepStates | None = None,
    ) -> Self:
        """Fit the model to labelled tracks.

        `labels` are indices into `classes`, each of which has tracks, and they count alike.

        `states` are those of these tracks, if they have been fitted already.
        """
        acquisition = Acquisition.of(measured.tracks)
        if recipe.classifier == "logistic":
            some = _examples(labels)
            measured, labels = measured.select(some), labels[some]
        states = states or (StepStates.fit(measured.steps) if recipe.hmm else None)
        features = measured.features(states, recipe.added)
        arrays = {
            "bounds": recipe.bounds(features),
            "familiar": np.quantile(features[list(FAMILIAR)], [0.001, 0.999], axis=0),
        }
        if states:
            arrays["states"] = np.vstack(
                [states.mean, states.sd, states.chain.start, states.chain.transition]
            )
        scaled = recipe.scaled(features, arrays["bounds"])
        if recipe.top:
            ranked = Discriminant.of(scaled, labels, recipe.shrinkage).weights.index
            scaled = scaled[ranked[: recipe.top]]
        if recipe.classifier == "logistic":
            solver = "lbfgs" if len(scaled) < 200 else "newton-cholesky"
            fit = LogisticRegression(
                C=recipe.C, class_weight="balanced", solver=solver, max_iter=1000
            ).fit(scaled.to_numpy(), labels)
            weights = np.vstack([fit.coef_.T, fit.intercept_])
            arrays["weights"] = np.pad(weights, ((0, 0), (len(classes) - len(fit.coef_), 0)))
        else:  # scikit-learn saves trees only by pickle, so we keep what they grow from
            arrays["examples"] = np.column_stack([scaled, labels])
        header = FingerprintHeader(
            recipe=recipe,
            classes=classes,
            used=list(scaled),
            acquisition=acquisition,
            seed=seed,
        )
        return cls(header, arrays)

    @property
    def states(self) -> StepStates | None:
        """The hidden Markov model of step lengths, if the recipe has one."""
        rows = self.arrays.get("states")
        return None if rows is None else StepStates(rows[0], rows[1], Chain(rows[2], rows[3:]))

    def features(self, measured: MeasuredTracks) -> pd.DataFrame:
        """The features of these tracks, with a row for each."""
        return measured.features(self.states, self.header.recipe.added)

    def scaled(self, features: pd.DataFrame) -> pd.DataFrame:
        """Standardise features as the training tracks were."""
        return self.header.recipe.scaled(features, self.arrays["bounds"])

    def probability(self, features: pd.DataFrame) -> np.ndarray:
        """Class probabilities, (tracks, classes), if the classes were equally common."""
        values = self.scaled(features)[self.header.used].to_numpy()
        if self.header.recipe.classifier == "boosting":
            return self._trees.predict_proba(values)
        weights = self.arrays["weights"]
        return softmax(values @ weights[:-1] + weights[-1], axis=1)

    @cached_property
    def _trees(self) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        examples = self.arrays["examples"]
        trees = HistGradientBoostingClassifier(
            class_weight="balanced",
            early_stopping=len(examples) > 500,
            random_state=self.header.seed,
        )
        return trees.fit(examples[:, :-1], examples[:, -1])

    def unfamiliar(self, features: pd.DataFrame) -> dict[str, np.ndarray]:
        """For some features, the tracks that lie well outside those that it learnt from."""
        result = {}
        for (name, by), (low, high) in zip(
            FAMILIAR.items(), self.arrays["familiar"].T, strict=True
        ):
            ends = (low / by, high * by) if name in SIZES else (low - by, high + by)
            result[name] = ~features[name].between(*ends).to_numpy()
        return result

    def save(self, folder: Path) -> None:
        """Write `model.safetensors` to a folder."""
        folder.mkdir(parents=True, exist_ok=True)
        arrays = {name: np.ascontiguousarray(values) for name, values in self.arrays.items()}
        save_file(arrays, folder / FILE, {"fingerprint": self.header.model_dump_json()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a saved fingerprint.

        The file holds numbers and names only; none of them chooses what code runs.
        """
        path = folder / FILE if folder.is_dir() else folder
        try:
            with safe_open(path, "np") as file:
                header = FingerprintHeader.model_validate_json(
                    (file.metadata() or {})["fingerprint"]
                )
            saved = cls(header, load_file(path))
        except (OSError, KeyError):
            raise SptlabError(
                f"{folder} holds no fingerprint. Name the folder of a fingerprint analysis, or "
                "of a run of experiment=fingerprint."
            ) from None
        except (SafetensorError, ValueError, TypeError) as error:
            raise SptlabError(f"{path} is damaged: {str(error)[:200]}") from None
        if not saved._is_whole():
            raise SptlabError(f"{path} is damaged: its arrays do not describe a fingerprint.")
        return saved

    def _is_whole(self) -> bool:
        recipe, width = self.header.recipe, len(self.header.used) + 1
        shapes = {"bounds": (4, len(recipe.names)), "familiar": (2, len(FAMILIAR))}
        if recipe.hmm:
            shapes["states"] = (3 + STATES, STATES)
        if recipe.classifier == "logistic":
            shapes["weights"] = (width, len(self.header.classes))
        else:
            shapes["examples"] = (np.size(self.arrays.get("examples", 0)) // width, width)
        return (
            shapes == {name: values.shape for name, values in self.arrays.items()}
            and not any(np.isnan(values).any() for values in self.arrays.values())
            and set(self.header.used) <= set(recipe.names)
        )


class FingerprintFeatures(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from tracks to fingerprint features.

    A row of features for each track; NaN for one that is too short or does not move.

    `X` is Tracks, or a sequence of arrays, (points, dims), in which a row of NaN is a gap and `dt`
    is the frame interval. `fit` fits the hidden Markov model. `added` gives our features after the
    paper's 17.
    """

    def __init__(self, dt: float | None = None, added: bool = False) -> None:
        self.dt, self.added = dt, added

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the hidden Markov model of step lengths."""
        measured, _ = MeasuredTracks.of(self._tracks(X))
        if not len(measured):
            raise SptlabError(f"No track has {FEWEST_POINTS} points and moves.")
        self.states_, self.dims_ = StepStates.fit(measured.steps), measured.tracks.dims
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the features, (tracks, features)."""
        check_is_fitted(self)
        tracks, names = self._tracks(X), self.get_feature_names_out()
        if tracks.dims != self.dims_:
            raise SptlabError(f"It was fitted to {self.dims_}D tracks; these are {tracks.dims}D.")
        measured, usable = MeasuredTracks.of(tracks)
        result = np.full((len(tracks), len(names)), np.nan)
        if usable.any():
            result[usable] = measured.features(self.states_, self.added)[names]
        return result

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`."""
        return np.array((*PAPER, *ADDED) if self.added else PAPER, dtype=object)

    def _tracks(self, X: Any) -> Tracks:
        if isinstance(X, Tracks):
            if self.dt:
                raise SptlabError("Tracks carry their frame interval. Give dt= to sptlab.read.")
            return X
        paths = [np.asarray(path, float) for path in X]
        if {path.shape[1:] for path in paths} not in ({(1,)}, {(2,)}, {(3,)}):
            raise SptlabError("Give Tracks, or arrays of (points, dims) with the same 1 to 3 dims.")
        frames = [np.flatnonzero(np.isfinite(path).all(axis=1)) for path in paths]
        return replace(
            Tracks.from_stack(np.zeros((len(paths), 0, 1))),
            positions=np.concatenate([p[f] for p, f in zip(paths, frames, strict=True)]),
            frames=np.concatenate(frames),
            offsets=np.cumsum([0, *map(len, frames)]),
            sources=(Source("array", dt=self.dt),),
        )
