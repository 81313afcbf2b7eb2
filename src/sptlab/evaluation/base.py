"""`Evaluator`, the contract of whatever scores predictions against the truth."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from sptlab.errors import SptlabError
from sptlab.nn.base import Prediction
from sptlab.options import Options
from sptlab.report.figures import Plot
from sptlab.simulate.batch import Per, Target
from sptlab.tracks import Tracks

# Words in a score's name that tell its direction: `relative_mae_k` is an error.
HIGHER_IS_BETTER = ("f1", "accuracy", "auc", "precision", "recall", "jaccard")
LOWER_IS_BETTER = ("mae", "rmse", "mse", "msle", "error")


@dataclass(frozen=True)
class Need:
    """An output that an evaluator reads, and the channel of the data that it is compared with."""

    output: str
    truth: str | None  # None if the output is scored without any
    per: Per = "track"
    optional: bool = False  # whether the truth may be absent, or NaN at some points


class Evaluator(Options):
    """Scores a prediction against the truth, and draws the figures of a run's report.

    `truth` is a test set in parts, whose channels hold the true values. A prediction holds the
    parts' values end to end.
    """

    directions: ClassVar[Mapping[str, Literal["min", "max"]]] = {}
    """Which way is better, for scores whose name does not tell."""

    @property
    def needs(self) -> list[Need]:
        """What it reads. A model or data set that lacks any of it is refused before training."""
        return []

    def for_task(self, outputs: Mapping[str, Per], truth: Mapping[str, Target]) -> Self:
        """This evaluator with its open choices made, given what the model and the data have."""
        return self

    def direction(self, score: str) -> int:
        """1 where higher is better, -1 where lower is, and 0 for such scores as `coverage`."""
        if score in self.directions:
            return 1 if self.directions[score] == "max" else -1
        return direction_by_name(score)

    @abstractmethod
    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        """The scores by name. The first that has a direction is the run's main score."""

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        """Figures by name. The first prediction is the model's; the rest are the baselines'."""
        return {}


class TargetEvaluator(Evaluator):
    """An evaluator of one quantity, which the model and the data know by the same name."""

    target: str | None
    """The quantity; by default the first output of the model that the data has the truth of."""

    per: Per = "track"  # `for_task` takes it from the model

    @property
    def needs(self) -> list[Need]:
        return [Need(str(self.target), self.target, self.per)]

    def for_task(self, outputs: Mapping[str, Per], truth: Mapping[str, Target]) -> Self:
        shared = [name for name in outputs if name in truth] or list(outputs)
        if not (target := self.target or next(iter(shared), None)):
            raise SptlabError("This model does not name its outputs; give evaluator.target=.")
        per = "point" if outputs.get(target) == "point" else "track"
        return self.model_copy(update={"target": target, "per": per})

    def estimates(self, prediction: Prediction) -> np.ndarray:
        """The model's values of the target."""
        return column(prediction, str(self.target), "model")

    def true_values(self, truth: list[Tracks]) -> np.ndarray:
        """The data's values of the target."""
        return (per_point if self.per == "point" else per_track)(truth, str(self.target))


def direction_by_name(score: str) -> int:
    """1 for a name such as `f1`, -1 for one such as `mae_k`, and 0 if the name does not tell."""
    words = set(score.split("_"))
    if words.intersection(LOWER_IS_BETTER):
        return -1
    return 1 if words.intersection(HIGHER_IS_BETTER) else 0


@dataclass(frozen=True)
class Objective:
    """The score that stands for a run. `sign` is 1 if higher is better, and -1 if lower is."""

    score: str
    sign: int

    @classmethod
    def among(
        cls, metrics: Iterable[str], direction: Callable[[str], int] = direction_by_name
    ) -> Self | None:
        """The first of the validation scores, `val/NAME`, that has a direction."""
        names = [key.removeprefix("val/") for key in metrics if key.startswith("val/")]
        return next((cls(name, direction(name)) for name in names if direction(name)), None)


def column(values: Mapping[str, np.ndarray], name: str, owner: str) -> np.ndarray:
    """The array of that name. The error for a missing one names the `owner`: model or data."""
    if name not in values:
        has = ", ".join(values) or "nothing"
        raise SptlabError(f"The evaluator needs {name!r}, but the {owner} gives {has}.")
    return values[name]


def per_track(truth: list[Tracks], name: str) -> np.ndarray:
    """A channel's value at the centre of each track."""
    return np.concatenate(
        [column(t.channels, name, "data")[t.offsets[:-1] + t.lengths // 2] for t in truth]
    )


def per_point(truth: list[Tracks], name: str) -> np.ndarray:
    """A channel's value at every point."""
    return np.concatenate([column(part.channels, name, "data") for part in truth])
