"""A fitted fingerprint: the hidden Markov model, the scaling and the classifier."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from sptlab.errors import SptlabError
from sptlab.methods.fingerprint.features import ADDED, OF_STATES, PAPER, RESCALED, SIZES
from sptlab.methods.fingerprint.measured import Measured
from sptlab.methods.fingerprint.ranking import Discriminant
from sptlab.methods.fingerprint.states import STATES, StepStates
from sptlab.options import Options
from sptlab.stats.acquisition import Acquisition
from sptlab.stats.hmm import Chain

FILE = "model.safetensors"
# How far a track may lie outside the training tracks: a factor for a size, else a difference.
FAMILIAR = {"meanSL": 1.5, "N": 1.5, "persistence": 0.2}


class Recipe(Options):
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


class Header(Options):
    format: Literal[1] = 1
    recipe: Recipe
    classes: list[str] = Field(min_length=2)
    used: list[str] = Field(min_length=1)  # the features that the classifier reads
    acquisition: Acquisition
    seed: int


@dataclass(frozen=True)
class Fingerprint:
    header: Header
    arrays: dict[str, np.ndarray]

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        measured: Measured,
        labels: np.ndarray,
        classes: list[str],
        seed: int,
        states: StepStates | None = None,
    ) -> Self:
        """`labels` are indices into `classes`, each of which has tracks, and they count alike.

        `states` are those of these tracks, if they have been fitted already.
        """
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
        header = Header(
            recipe=recipe,
            classes=classes,
            used=list(scaled),
            acquisition=Acquisition.of(measured.tracks),
            seed=seed,
        )
        return cls(header, arrays)

    @property
    def states(self) -> StepStates | None:
        rows = self.arrays.get("states")
        return None if rows is None else StepStates(rows[0], rows[1], Chain(rows[2], rows[3:]))

    def features(self, measured: Measured) -> pd.DataFrame:
        return measured.features(self.states, self.header.recipe.added)

    def scaled(self, features: pd.DataFrame) -> pd.DataFrame:
        return self.header.recipe.scaled(features, self.arrays["bounds"])

    def probability(self, features: pd.DataFrame) -> np.ndarray:
        """(tracks, classes), if the classes were equally common."""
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
        folder.mkdir(parents=True, exist_ok=True)
        arrays = {name: np.ascontiguousarray(values) for name, values in self.arrays.items()}
        save_file(arrays, folder / FILE, {"fingerprint": self.header.model_dump_json()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The file holds numbers and names only; none of them chooses what code runs."""
        path = folder / FILE if folder.is_dir() else folder
        try:
            with safe_open(path, "np") as file:
                header = Header.model_validate_json((file.metadata() or {})["fingerprint"])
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
