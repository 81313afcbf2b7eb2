"""Several evaluators that score one run, as `evaluator=[regression,classification]` asks."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

from sptlab.evaluation.base import Evaluator, Need
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot
from sptlab.simulate.batch import Per, Target
from sptlab.tracks import Tracks


class SeveralEvaluators(Evaluator):
    """The scores and figures of all its parts, in order.

    A name that an earlier part has used gets the later part's name before it, as in
    `denoising_rmse`. A baseline is scored by the parts that it has the outputs for.
    """

    parts: dict[str, Evaluator]

    @property
    def needs(self) -> list[Need]:
        return [need for part in self.parts.values() for need in part.needs]

    def for_task(self, outputs: Mapping[str, Per], truth: Mapping[str, Target]) -> Self:
        parts = {name: part.for_task(outputs, truth) for name, part in self.parts.items()}
        return self.model_copy(update={"parts": parts})

    def direction(self, score: str) -> int:
        each = (part.direction(score.removeprefix(f"{n}_")) for n, part in self.parts.items())
        return next(filter(None, each), 0)

    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]:
        scores: dict[str, float] = {}
        for name, part in self.parts.items():
            if _serves(prediction, part):
                own = part.score(prediction, truth)
                self._first_user.update({key: name for key in own if key not in self._first_user})
                scores |= {self._name_of(key, name): value for key, value in own.items()}
        return scores

    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        plots: dict[str, Plot] = {}
        for name, part in self.parts.items():
            served = {label: p for label, p in predictions.items() if _serves(p, part)}
            own = part.plots(served, truth)
            plots |= {f"{name}_{key}" if key in plots else key: plot for key, plot in own.items()}
        return plots

    @cached_property
    def _first_user(self) -> dict[str, str]:
        """A score's name -> the part that has it plain. It holds for the baselines' scores too."""
        return {}

    def _name_of(self, score: str, part: str) -> str:
        return score if self._first_user[score] == part else f"{part}_{score}"


def _serves(prediction: Prediction, evaluator: Evaluator) -> bool:
    return all(need.output in prediction for need in evaluator.needs)
