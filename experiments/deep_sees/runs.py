"""Runs of segmentation, with only the baselines that a figure shows."""

from collections.abc import Sequence

import numpy as np

from sptlab.methods.segment.evaluator import true_and_matched
from sptlab.report.confusion import confusion_of
from sptlab.report.figures import Plot
from sptlab.stats.segments import NO_STATE
from sptlab.training.config import compose

from ..lab import Lab, Run

DEFAULT, PAPER = "segment", "paper/segment"


def train(
    lab: Lab,
    *overrides: str,
    points: int,
    baselines: Sequence[str] = (),
    experiments: Sequence[str] = (DEFAULT, PAPER),
) -> list[Run]:
    """A run of our default, and of the paper's if it has a budget. The first has `baselines`.

    Each learns from so many `points`, and is scored on as many others.
    """
    runs: list[Run] = []
    sizes = [f"data.train_size={points}", f"data.test_size={points}", "data.validation_size=0"]
    for experiment in (name for name in experiments if name != PAPER or lab.budget):
        usual = compose([f"experiment={experiment}"])["baselines"]
        wanted = () if runs else baselines
        changes = [f"baselines.{name}=null" for name in usual if name not in wanted]
        changes += [f"+model@baselines.{name}={name}" for name in wanted if name not in usual]
        runs.append(lab.train(experiment, *sizes, *overrides, *changes))
    return runs


def method(run: Run) -> str:
    """In words, whose recipe a run has."""
    return "the paper's recipe" if run.recipe.startswith(PAPER) else "our default"


def classes(run: Run, estimator: str = "model") -> tuple[np.ndarray, np.ndarray]:
    """The true and the matched class of each test point."""
    return true_and_matched(run.predict(estimator), run.data.test)


def confused(true: np.ndarray, matched: np.ndarray, names: Sequence[str]) -> Plot:
    """The confusion matrix of classes with these names."""
    return confusion_of(true, matched, lambda k: "none" if k == NO_STATE else names[k], "state")
