"""Training, through Lightning as a run does it: time to a score, and the overhead."""

import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np
import torch
from sklearn.cluster import KMeans
from speed_tools import row, table
from threadpoolctl import threadpool_limits

from sptlab.evaluation.base import direction_by_name as sign
from sptlab.methods.segment import estimator as segmenter
from sptlab.methods.segment.model import Segmentation
from sptlab.methods.segment.network import MotionVae
from sptlab.methods.segment.search import CLUSTERED
from sptlab.methods.segment.windows import Embedding
from sptlab.stats.rolling import majority, votes
from sptlab.training.callbacks import Validation
from sptlab.training.config import compose
from sptlab.training.data import whole, without_truth
from sptlab.training.estimators import NetworkEstimator, predict
from sptlab.training.loggers import CurveLogger
from sptlab.training.module import TrainingModule
from sptlab.training.task import assemble
from sptlab.training.trainer import FitContext

# part -> the experiment, its score, and the paper's value of that
RACES = {
    "calibrate": ("calibrate_harmonic", "mae", 0.215),
    "segment": ("segment", "f1", 0.940),
    "changepoint": ("changepoint", "accuracy", 0.952),
}
UNWATCHED = ("trainer.validations=1", "+trainer.limit_val_batches=0")
CLOSE = 0.05  # a score on the first part of the validation set, beyond which the rest is spared


@contextmanager
def one_core():
    """Idle threads spin, which would count as CPU time."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), patch.object(numba.config, "NUMBA_NUM_THREADS", 1):
            yield
    finally:
        torch.set_num_threads(threads)


class Fitting:
    def __init__(self, experiment, *overrides):
        quiet = "trainer.enable_progress_bar=false"
        self.config = compose([f"experiment={experiment}", quiet, *overrides])
        task = assemble(self.config | {"baselines": {}})
        self.model, self.data, self.evaluator = task.estimators["model"], task.data, task.evaluator

    def fit(self, after_step):
        """Until `after_step(learner)` is true. The schedule is that of the whole run."""

        def hook(module, *_):
            module.trainer.should_stop = bool(after_step(module))

        with (
            tempfile.TemporaryDirectory() as name,
            patch.object(TrainingModule, "on_train_batch_end", hook),
        ):
            folder, config = Path(name), self.config
            context = FitContext(
                "model", folder, config["seed"], config["trainer"], [CurveLogger(folder)]
            )
            self.model.fit(self.data, self.evaluator, context)


@contextmanager
def timing(spent, **methods):
    """Add the CPU time of each `name=(class, method)` to `spent[name]`."""

    def timed(name, method):
        def call(*arguments, **keywords):
            start = time.process_time()
            try:
                return method(*arguments, **keywords)
            finally:
                spent[name] += time.process_time() - start

        return call

    with ExitStack() as stack:
        for name, (kind, method) in methods.items():
            stack.enter_context(patch.object(kind, method, timed(name, getattr(kind, method))))
        yield


@dataclass
class Check:
    step: int
    seconds: float  # of training, and for a segmentation of one search for its states
    score: float
    reached: bool

    def __str__(self):
        return f"{self.score:.4f} at step {self.step}, after {self.seconds:.2f} CPU s"


def score_of_latents(network, fitting, spent):
    """Segmentation by k-means on the latents and a majority vote, as in the paper.

    The default's HMMs would pass the paper's score with any network, so they are left out.
    """
    data, start, states = whole(fitting.data), time.process_time(), []
    latents = Embedding.by_network(network, without_truth(data.training), CLUSTERED).vectors
    clusters = KMeans(data.states, n_init=3, random_state=0).fit(latents)
    spent["search"] += time.process_time() - start
    for part in data.validation:
        own = Embedding.by_network(network, without_truth(part))
        labels = clusters.predict(own.vectors)
        states.append(
            majority(votes(len(part.frames), own.starts, own.window, labels, data.states))
        )
    return fitting.evaluator.score({"state": np.concatenate(states)}, data.validation)


def checks_of(experiment, name, goal, cap, *overrides):
    """Score now and then, off the clock, until the goal or `cap` seconds are reached."""
    fitting = Fitting(experiment, "trainer.accelerator=cpu", *UNWATCHED, *overrides)
    checks, spent, clock = [], Counter(), {"due": 0.0}

    def score(module):
        if isinstance(module.network, MotionVae):
            return score_of_latents(module.network, fitting, spent)[name]
        if not isinstance(fitting.model, NetworkEstimator):
            validation = next(c for c in module.trainer.callbacks if isinstance(c, Validation))
            return validation.validate()[f"val/{name}"]
        for parts in (fitting.data.validation[:1], fitting.data.validation):
            value = fitting.evaluator.score(predict(fitting.model, parts), parts)[name]
            if sign(name) * (goal - value) > CLOSE:
                break
        return value

    def after_step(module):
        now = time.process_time()
        trained = now - clock["start"]
        if trained < clock["due"] and module.global_step < module.trainer.max_steps:
            return False
        spent.clear()
        with torch.no_grad():
            value = score(module.eval())
        module.train()
        reached = sign(name) * (value - goal) >= 0
        checks.append(Check(module.global_step, trained + spent["search"], value, reached))
        cost = time.process_time() - now
        clock["start"] += cost
        clock["due"] = min(trained + max(trained / 10, cost / 2), cap - spent["search"])
        return reached or checks[-1].seconds >= cap

    with (
        patch.object(
            TrainingModule,
            "on_train_epoch_start",
            lambda _: clock.update(start=time.process_time()),
        ),
        patch.object(segmenter, "SEARCH", 0),
        timing(spent, search=(Segmentation, "with_states")),
    ):
        fitting.fit(after_step)
    return checks


@one_core()
def races(given):
    """CPU time until the validation score first reaches the paper's. The target is 30 times."""
    columns = "Published score", "Ours at first", "Ours", "The paper's recipe", "Times sooner"
    table("Time to the paper's score", "Experiment", *columns)
    for part in RACES.keys() & given.only if given.only else RACES:
        experiment, name, goal = RACES[part]
        first = checks_of(experiment, name, goal, 0)[0]  # it also loads the kernels
        ours, theirs, ratio = checks_of(experiment, name, goal, float("inf"))[-1], "", ""
        if given.cap and ours.reached:
            spare = ["model.finder.most_states=2"] * (part == "segment")  # other numbers' criteria
            checks = checks_of(f"paper/{experiment}", name, goal, given.cap * ours.seconds, *spare)
            theirs, ratio = str(checks[-1]), f"{checks[-1].seconds / ours.seconds:.1f}"
            if not checks[-1].reached:
                best = max((check.score for check in checks), key=lambda score: sign(name) * score)
                theirs, ratio = f"At best {best:.4f} in {checks[-1].seconds:.0f} s", f"over {ratio}"
        outcome = str(ours) if ours.reached else f"Misses: {ours}"
        row(f"`{experiment}`", f"{name} {goal}", f"{first.score:.3f}", outcome, theirs, ratio)


def shares_of(experiment):
    """CPU seconds by activity, up to a default run's second validation or its first quarter."""
    fitting, spent, marks = Fitting(experiment, "trainer.accelerator=cpu"), Counter(), {}
    settings, model, usual = fitting.config["trainer"], fitting.model, TrainingModule.optimizer_step
    steps = settings["max_steps"] * min(2 / settings["validations"], 0.25)
    kinds = type(fitting.data), type(getattr(model, "network", None))
    if not isinstance(model, NetworkEstimator):  # it is short enough to time whole
        steps, kinds = settings["max_steps"], (segmenter.WindowData, model.recipe.finder.network)

    def optimizer_step(*arguments):  # Lightning runs forward and backward inside it
        usual(*arguments)
        spent["optimiser"] += time.process_time() - marks["optimiser"]

    def mark(*_):
        marks["optimiser"] = time.process_time()

    with (
        timing(
            spent, total=(FitContext, "fit"), validation=(Validation, "on_validation_epoch_end")
        ),
        timing(spent, simulation=(kinds[0], "batch"), forward=(kinds[1], "loss")),
        timing(spent, backward=(TrainingModule, "backward")),
        patch.multiple(
            TrainingModule, on_before_optimizer_step=mark, optimizer_step=optimizer_step
        ),
    ):
        fitting.fit(lambda module: module.global_step >= steps)
    return spent, steps


@one_core()
def overhead(given):
    """The share of training that is no simulation, forward, backward or optimiser. Target: 20%."""
    table("A step of training", "Experiment", "CPU ms", "Overhead", "Shares")
    fields = ("harmonic", "double_well", "rotational", "switching")
    for experiment in ("hurst", *(f"calibrate_{f}" for f in fields), "segment", "changepoint"):
        Fitting(experiment, *UNWATCHED).fit(lambda _: True)  # loads the kernels
        spent, steps = shares_of(experiment)
        total = spent.pop("total")
        outside = 1 - (spent.total() - spent["validation"]) / total
        shares = ", ".join(f"{name} {seconds / total:.0%}" for name, seconds in spent.items())
        row(f"`{experiment}`", 1e3 * total / steps, f"{outside:.0%}", shares)
