"""One run: build, fit or load, score, report."""

from functools import partial
from pathlib import Path

import pandas as pd
import torch
from matplotlib.axes import Axes

from sptlab.evaluation.base import Evaluator
from sptlab.networks.base import Prediction
from sptlab.report.figures import Plot, save_figures
from sptlab.report.folder import write_json
from sptlab.report.page import write_page
from sptlab.report.tables import print_table
from sptlab.training.config import Config, build
from sptlab.training.data import Data
from sptlab.training.estimators import Estimator, predict, validation_scores
from sptlab.training.monitors import CURVES
from sptlab.training.record import Run, config_text, recording
from sptlab.training.trainer import Session

MODEL = "model"


def execute(config: Config, folder: Path, trained: Path | None = None) -> Run:
    """Run `config` in `folder`. With `trained`, take the weights of that run and fit nothing."""
    config = config | {"out": str(folder)}
    data: Data = build(config["data"], "data")
    evaluator: Evaluator = build(config["evaluator"], "evaluator")
    logger = build(config["logger"], "logger")
    estimators: dict[str, Estimator] = {}
    for name, node in {MODEL: config["model"], **config["baselines"]}.items():
        if node is not None:
            torch.manual_seed(config["seed"])  # the first weights
            estimators[name] = build(node, name)
            if trained:
                estimators[name].load(_home(trained, name))
    notes = data.notes  # reads the user's files, so that a mistake there leaves no folder behind

    facts = {"weights": str(trained.resolve())} if trained else {}
    with recording(folder, config, **facts), logger.open(folder, config) as monitor:
        for name, estimator in {} if trained else estimators.items():
            loggers = [monitor] if name == MODEL else []
            session = Session(name, _home(folder, name), config["seed"], config["trainer"], loggers)
            estimator.fit(data, evaluator, session)
        predictions: dict[str, Prediction] = {}
        for name, estimator in estimators.items():
            predictions |= _variants(name, predict(estimator, data.test))
        scores = {name: evaluator.score(p, data.test) for name, p in predictions.items()}
        metrics = {
            key if name == MODEL else f"{name}/{key}": value
            for name, row in scores.items()
            for key, value in row.items()
        } | validation_scores(estimators[MODEL], data, evaluator)
        write_json(metrics, folder / "metrics.json")
        figures = save_figures(evaluator.plots(predictions, data.test) | _curves(folder), folder)
        _report(folder, config, scores, notes, figures)
        monitor.log_results(metrics, figures)
    return Run(folder, metrics)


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
    scores: dict[str, dict[str, float]],
    notes: list[str],
    figures: dict[Path, str],
) -> None:
    table = pd.DataFrame([{"estimator": name} | row for name, row in scores.items()])
    title = "Scores on the test set"
    write_page(
        folder, f"Run of {config['name']}", notes, {title: table}, figures, config_text(config)
    )
    print_table(table, title)
    print(*notes, f"Report: {folder / 'report.html'}", sep="\n")


def _curves(folder: Path) -> dict[str, Plot]:
    if not (folder / CURVES).exists():
        return {}
    curves = pd.read_csv(folder / CURVES).drop_duplicates(["step", "name"], keep="last")
    caption = "Training loss, and the first score on the validation set."
    return {"training": Plot(caption, partial(_draw_curves, curves))}


def _draw_curves(curves: pd.DataFrame, ax: Axes) -> None:
    for name in curves["name"].unique()[:2]:
        curve = curves[curves["name"] == name].sort_values("step")
        ax.plot(curve["step"], curve["value"], ".-", markersize=3, label=name)
    ax.set(xlabel="training step", ylabel="value")
    ax.locator_params(axis="x", nbins=5)
    ax.legend()
