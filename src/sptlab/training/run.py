"""One run: build, fit or load, score, report."""

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from matplotlib.axes import Axes

from sptlab.errors import SptlabError
from sptlab.evaluation.base import Evaluator
from sptlab.nn.base import Prediction
from sptlab.report.figures import Plot, save_figures
from sptlab.report.folder import config_text
from sptlab.report.page import write_page
from sptlab.report.tables import print_table
from sptlab.training.config import Config, build
from sptlab.training.data import Data
from sptlab.training.estimators import Estimator, predict, validation_scores
from sptlab.training.monitors import CURVES
from sptlab.training.record import Run, recording, save_json
from sptlab.training.trainer import FitContext

MODEL = "model"


def execute(config: Config, folder: Path, trained: Path | None = None) -> Run:
    """Run `config` in `folder`. With `trained`, take the weights of that run and fit nothing."""
    config = config | {"out": str(folder)}
    data: Data = build(config["data"], "data")
    evaluator: Evaluator = build(config["evaluator"], "evaluator")
    logger = build(config["logger"], "logger")
    estimators: dict[str, Estimator] = {}
    for name, node in _estimators(config).items():
        torch.manual_seed(config["seed"])  # the first weights
        estimators[name] = build(node, name)
        if trained:
            estimators[name].load(_home(trained, name))
    if not trained:
        _check_trainer(config)
    notes = data.notes  # reads the user's files, so that a mistake there leaves no folder behind

    facts = {"weights": str(trained.resolve())} if trained else {}
    # The logger ends last, so that a slow upload cannot keep a run from counting as finished.
    with ExitStack() as last, recording(folder, config, **facts):
        monitor = last.enter_context(logger.open(folder, config))
        for name, estimator in {} if trained else estimators.items():
            loggers = [monitor] if name == MODEL else []
            context = FitContext(
                name, _home(folder, name), config["seed"], config["trainer"], loggers
            )
            estimator.fit(data, evaluator, context)
        predictions: dict[str, Prediction] = {}
        for name, estimator in estimators.items():
            predictions |= _variants(name, predict(estimator, data.test))
        scores = {name: evaluator.score(p, data.test) for name, p in predictions.items()}
        metrics = {
            key if name == MODEL else f"{name}/{key}": value
            for name, row in scores.items()
            for key, value in row.items()
        } | validation_scores(estimators[MODEL], data, evaluator)
        save_json(metrics, folder / "metrics.json")
        figures = save_figures(evaluator.plots(predictions, data.test) | _curves(folder), folder)
        table = pd.DataFrame([{"estimator": name} | row for name, row in scores.items()])
        _report(folder, config, table, notes, figures)
        last.callback(monitor.log_results, metrics, table, figures)
    return Run(folder, metrics)


def check(config: Config, passed: set[str]) -> None:
    """Refuse now what `execute` would refuse on starting. Parts in `passed` are not built again."""
    parts = {name: config[name] for name in ("data", "evaluator", "logger")}
    for name, node in [*parts.items(), *_estimators(config).items()]:
        if repr(node) not in passed:
            getattr(build(node, name), "notes", None)  # reads the user's files
            passed.add(repr(node))
    _check_trainer(config)


def _check_trainer(config: Config) -> None:
    FitContext(MODEL, Path(), config["seed"], config["trainer"], []).trainer()


def _estimators(config: Config) -> dict[str, Config]:
    for name in config["baselines"]:  # each names a folder, and a prefix in metrics.json
        if name in (MODEL, "val") or not re.fullmatch(r"\w[\w. -]*", str(name)):
            raise SptlabError(f"A baseline cannot be called {name!r}. Give it another name.")
    nodes = {MODEL: config["model"], **config["baselines"]}
    return {name: node for name, node in nodes.items() if node is not None}


def _home(folder: Path, name: str) -> Path:
    return folder if name == MODEL else folder / "baselines" / name


def _variants(name: str, prediction: Prediction) -> dict[str, Prediction]:
    """Give each "variant/column" a prediction of its own."""
    result: dict[str, Prediction] = {}
    for key, values in prediction.items():
        variant, _, column = key.rpartition("/")
        label = variant if name == MODEL else f"{name}_{variant}"
        result.setdefault(label if variant else name, {})[column] = values
    return result


def _report(
    folder: Path,
    config: Config,
    table: pd.DataFrame,
    notes: list[str],
    figures: dict[Path, str],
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
    curves = curves[~curves["name"].str.startswith("throughput/")]
    caption = "Training loss, and the first score or the loss on the validation set."
    return {"training": Plot(caption, partial(_draw_curves, curves))}


def _draw_curves(curves: pd.DataFrame, ax: Axes) -> None:
    for name in curves["name"].unique()[:2]:
        curve = curves[curves["name"] == name].sort_values("step")
        ax.plot(curve["step"], curve["value"], ".-", markersize=3, label=name)
    ax.set(xlabel="training step", ylabel="value")
    ax.locator_params(axis="x", nbins=5)
    ax.legend()
