"""One run from start to end: build, fit or load, score, report."""

from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pytorch_lightning as pl
from matplotlib.axes import Axes
from pytorch_lightning.loggers import Logger

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Evaluator, Objective
from sptlab.nn import store
from sptlab.nn.base import Prediction
from sptlab.nn.device import current_device, own_random_state, using_device
from sptlab.report.figures import Plot, save_figures
from sptlab.report.folder import config_text, run_folder, write_json
from sptlab.report.page import write_page
from sptlab.report.tables import print_table
from sptlab.training import split
from sptlab.training.checkpoints import CHECKPOINT
from sptlab.training.config import Config, build
from sptlab.training.estimators import predict, validation_scores
from sptlab.training.loggers import CURVES, build_loggers, log_results, opened
from sptlab.training.record import MODEL, Run, estimator_folder, read_record, recording
from sptlab.training.task import Classes, Task, assemble
from sptlab.training.trainer import FitContext


@dataclass(frozen=True)
class TrainedRun:
    """The run whose weights an evaluation scores, and the device on which it does so."""

    folder: Path
    classes: Classes
    device: str


def execute(
    config: Config,
    folder: Path,
    trained: TrainedRun | None = None,
    fresh: bool = False,
    watchers: Sequence[Logger] = (),
) -> Run:
    """Run `config` in `folder`, going on from its checkpoints unless the run is `fresh`.

    With `trained`, take the weights of that run and fit nothing. `watchers` are further loggers.
    """
    config = config | {"out": str(folder)}
    device = trained.device if trained else _device_of(config)
    with own_random_state(), using_device(device), ExitStack() as last:
        if trained:
            task = assemble(config, trained.folder, trained.classes, split_of=trained.folder)
            facts: dict[str, Any] = {"weights": str(trained.folder.resolve())}
        else:
            task, facts = assemble(config, split_of=_builds_on(config, folder)), {}
            context = fit_context(config, folder, task)
        loggers = build_loggers(config["logger"], folder)
        facts |= {"device": current_device()} | ({"classes": task.classes} if task.classes else {})
        with recording(folder, config, fresh, **facts) as record:
            # The loggers end last, so that a slow upload cannot keep a run from being finished.
            loggers = last.enter_context(opened(loggers, folder, config))
            if not trained:
                if hasattr(task.data, "save_split"):
                    task.data.save_split(folder)
                record |= _fit(task, replace(context, loggers=[*loggers, *watchers]))
            predictions = _predictions(task)
            table, metrics = _scores(task, predictions)
            write_json(metrics, folder / "metrics.json")
            objective = Objective.among(metrics, task.evaluator.direction)
            record |= {"objective": asdict(objective)} if objective else {}
            plots = task.evaluator.plots(predictions, task.data.test) | _curves(folder)
            figures = save_figures(plots, folder)
            _report(folder, config, table, task.notes, figures)
            main = objective.score if objective else next(iter(metrics), "")
            last.callback(
                log_results, loggers, metrics, main, table, figures, record.get("steps", 0)
            )
    return Run(folder, metrics)


class Checker:
    """Refuses now what `execute` would refuse on starting. What has passed is not built again."""

    def __init__(self) -> None:
        self.data: tuple[str, Any] = ("", None)  # the last data set, as recorded ones are large
        self.tasks: dict[str, Task] = {}

    def __call__(self, config: Config) -> Evaluator:
        """Check a config, and return its evaluator."""
        key = repr([config[part] for part in ("data", "model", "baselines", "evaluator")])
        with own_random_state():
            if key not in self.tasks:
                if self.data[0] != repr(config["data"]):
                    self.data = repr(config["data"]), build(config["data"], "data")
                self.tasks = {key: assemble(config, data=self.data[1])}
            fit_context(config, Path(), self.tasks[key])
        build_loggers(config["logger"], Path())
        return self.tasks[key].evaluator


def fit_context(config: Config, folder: Path, task: Task) -> FitContext:
    """The context in which a run's model is fitted. Making it checks the trainer's settings."""
    direction = task.evaluator.direction
    nodes = {name: node for name, node in (config.get("callbacks") or {}).items() if node}
    callbacks = [_build_callback(name, node, task.evaluator) for name, node in nodes.items()]
    watched = [str(getattr(callback, "monitor", "")) for callback in callbacks]
    if any(name.startswith("val/") for name in watched) and not task.data.validation:
        raise SptlabError("A callback monitors a validation score, and the data has no such set.")
    init = None
    # A run that has a checkpoint goes on from it, even if the run of its `init` is gone.
    if config.get("init") and (Path(config["init"]).exists() or not (folder / CHECKPOINT).exists()):
        init = _init_folder(config["init"], task), folder
    context = FitContext(
        MODEL, folder, config["seed"], config["trainer"], [], callbacks, direction, init
    )
    context.trainer()
    return context


def _builds_on(config: Config, folder: Path) -> Path | None:
    """The run whose split of recorded tracks holds: this one if it goes on, or else its `init`."""
    if (folder / split.FILE).exists():
        return folder
    init = config.get("init")
    return _weights_folder(init) if init and Path(init).exists() else None


def _weights_folder(given: str) -> Path:
    """A run's folder or, for an evaluation, that of the run which it scored."""
    folder = run_folder(given)
    return Path(read_record(folder).get("weights", folder))


def _device_of(config: Config) -> str:
    """The device that training takes, and on which the scores are then taken too."""
    trainer = FitContext(MODEL, Path(), config["seed"], config["trainer"], []).trainer()
    device = trainer.strategy.root_device
    return str(device) if device.type == "cuda" and device.index else device.type


def _build_callback(name: str, node: Any, evaluator: Evaluator) -> pl.Callback:
    if not (isinstance(node, dict) and "_target_" in node):
        raise SptlabError(f"callbacks.{name} is not a callback: it has no _target_.")
    if node.get("mode") == "auto":  # the direction of the score that it monitors
        score = str(node.get("monitor")).removeprefix("val/")
        if score == "score":
            raise SptlabError(f"callbacks.{name}: monitor val/objective, or give mode=min or max.")
        node = node | {"mode": "max" if evaluator.direction(score) > 0 else "min"}
    callback = build(node, f"callbacks.{name}")
    if not isinstance(callback, pl.Callback):
        raise SptlabError(f"callbacks.{name}._target_ must name a pytorch_lightning.Callback.")
    return callback


def _init_folder(given: str, task: Task) -> Path:
    """The folder that holds the weights of `init=`, once they are known to fit the model."""
    folder = _weights_folder(given)
    if not (folder / store.FILE).exists():
        raise SptlabError(f"init={given} has no weights. Name a finished training of a network.")
    model = task.estimators[MODEL]
    if not hasattr(type(model), "network") and not hasattr(model, "network"):
        raise SptlabError("init= gives a network its first weights, and this model has none.")
    if hasattr(model, "trial") and (network := getattr(model, "network", None)) is not None:
        with using_device("cpu"):
            store.load_into(deepcopy(getattr(network, "module", network)), folder)
    return folder


def _fit(task: Task, context: FitContext) -> dict[str, int]:
    """Fit the model and the baselines. Returns the steps that the model took, if it takes any."""
    for name, estimator in task.estimators.items():
        own = context
        if name != MODEL:  # the loggers and the user's callbacks watch the model alone
            folder = estimator_folder(context.folder, name)
            own = replace(context, name=name, folder=folder, loggers=[], callbacks=[])
        estimator.fit(task.data, task.evaluator, own)
    steps, planned = context.steps_done.get(context.folder), context.plan.max_steps
    if steps is not None and steps < planned:
        task.notes.insert(0, f"Training was ended early, at step {steps} of {planned}.")
    return {} if steps is None else {"steps": steps}


def _predictions(task: Task) -> dict[str, Prediction]:
    """Each estimator's prediction for the test set. Each "variant/column" gets one of its own."""
    result: dict[str, Prediction] = {}
    for name, estimator in task.estimators.items():
        result[name] = {}
        labels: dict[str, str] = {"": name}
        for key, values in predict(estimator, task.data.test, f"scoring {name}").items():
            variant, _, column = key.rpartition("/")
            if variant not in labels:
                label = variant if name == MODEL else f"{name}_{variant}"
                while label in {*task.estimators, *result, "val"}:  # a baseline has that name
                    label = f"{name}_{label}"
                labels[variant] = label
            result.setdefault(labels[variant], {})[column] = values
    return result


def _scores(
    task: Task, predictions: dict[str, Prediction]
) -> tuple[pd.DataFrame, dict[str, float]]:
    """The test scores as a table with a row for each estimator, and all scores by name."""
    scores = {name: task.evaluator.score(p, task.data.test) for name, p in predictions.items()}
    metrics = {
        key if name == MODEL else f"{name}/{key}": float(value)
        for name, row in scores.items()
        for key, value in row.items()
    }
    validated = validation_scores(task.estimators[MODEL], task.data, task.evaluator)
    table = pd.DataFrame([{"estimator": name} | row for name, row in scores.items()])
    return table, metrics | {name: float(value) for name, value in validated.items()}


def _report(
    folder: Path, config: Config, table: pd.DataFrame, notes: list[str], figures: dict[Path, str]
) -> None:
    title = "Scores on the test set"
    write_page(
        folder, f"Run of {config['name']}", notes, {title: table}, figures, config_text(config)
    )
    print_table(table, title)
    print(*notes, f"Report: {folder / 'report.html'}", sep="\n")


def _curves(folder: Path) -> dict[str, Plot]:
    if not (folder / CURVES).exists():
        return {}
    curves = pd.read_csv(folder / CURVES, on_bad_lines="skip")  # a kill may have cut a line
    curves = curves.dropna().drop_duplicates(["step", "name"], keep="last")
    validated = [name for name in curves["name"].unique() if name.startswith("val/")]
    curves = curves[curves["name"].isin(["loss", *validated[:1]])]
    caption = "Training loss, and the first score or the loss on the validation set."
    return {"training": Plot(caption, partial(_draw_curves, curves))} if len(curves) else {}


def _draw_curves(curves: pd.DataFrame, ax: Axes) -> None:
    for name, curve in curves.sort_values("step").groupby("name"):
        ax.plot(curve["step"], curve["value"], ".-", markersize=3, label=name)
    ax.set(xlabel="training step", ylabel="value")
    ax.locator_params(axis="x", nbins=5)
    ax.legend()
