"""What an evaluator is."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from sptlab.errors import SptlabError
from sptlab.nn.base import Prediction
from sptlab.options import Options
from sptlab.report.figures import Plot
from sptlab.tracks import Tracks


class Evaluator(Options):
    """`truth` is a test set in parts; a prediction holds the parts' values end to end."""

    @abstractmethod
    def score(self, prediction: Prediction, truth: list[Tracks]) -> dict[str, float]: ...

    @abstractmethod
    def plots(self, predictions: Mapping[str, Prediction], truth: list[Tracks]) -> dict[str, Plot]:
        """The first prediction is the model's; the rest are its variants and the baselines."""


def column(values: Mapping[str, np.ndarray], name: str, owner: str) -> np.ndarray:
    if name not in values:
        has = ", ".join(values) or "nothing"
        raise SptlabError(f"The evaluator needs {name!r}, but the {owner} gives {has}.")
    return values[name]


def per_track(truth: list[Tracks], name: str) -> np.ndarray:
    """A channel's value at the centre of each track."""
    return np.concatenate(
        [column(t.channels, name, "data")[t.offsets[:-1] + t.lengths // 2] for t in truth]
    )
