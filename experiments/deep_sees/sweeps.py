"""Fig. 3: short tracks with one switch. Each setting is learnt anew, without labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sptlab.methods.segment.evaluator import class_scores
from sptlab.report.charts import bars, curves

from ..lab import Lab, Run
from ..sheet import Sheet
from .runs import classes, confused, method, train

BASELINES = {"DC-MSS": "dcmss", "HMM": "drift_hmm"}
SCORES = {"f1": "F1", "changepoint_rmse": "change-point RMSE (frames)"}
TITLES = {"f1": "Score", "changepoint_rmse": "Timing error"}
MIDPOINT = ("data.switch=100", "data.noise=0")
FRAMES = 200

Methods = dict[str, tuple[Run, str]]  # by name: the run, and the estimator in it


def _methods(lab: Lab, tracks: int, *overrides: str) -> Methods:
    points, baselines = FRAMES * lab.size(6, tracks), list(BASELINES.values())
    overrides += lab.size(("baselines.dcmss.function.simulated=20",), ())
    runs = train(lab, "data=mode_switch", *overrides, points=points, baselines=baselines)
    own = {method(run): (run, "model") for run in runs}
    return own | {label: (runs[0], name) for label, name in BASELINES.items()}


def _sweep(lab: Lab, key: str, values: Sequence[float], tracks: int, *fixed: str) -> pd.DataFrame:
    return pd.DataFrame(
        {"x": value, "method": label} | {score: run.score(score, name) for score in SCORES}
        for value in values
        for label, (run, name) in _methods(lab, tracks, *fixed, f"data.{key}={value}").items()
    )


def _panel(sheet: Sheet, title: str, table: pd.DataFrame, score: str, xlabel: str) -> None:
    series = {str(m): (rows["x"], rows[score]) for m, rows in table.groupby("method", sort=False)}
    label, limits = SCORES[score], (0, 1.02 if score == "f1" else None)
    plot = curves(f"{label} against {xlabel}.", series, xlabel=xlabel, ylabel=label, ylim=limits)
    sheet.panel(plot, title)


def fig3(lab: Lab, sheet: Sheet) -> None:
    pair = "data.sequences=[[free,directed]]"
    drifts = lab.size([2.0], [0.1, 0.25, 0.5, 1.0], [0.1, 0.25, 0.5, 1.0, 2.0])
    table = _sweep(lab, "drift", drifts, 200, pair, *MIDPOINT)
    _panel(sheet, "Free, then directed", table, "f1", "drift over step size, DE")

    methods = _methods(lab, 600)
    scores = {m: {s: run.score(s, name) for s in SCORES} for m, (run, name) in methods.items()}
    f1s = {m: s["f1"] for m, s in scores.items()}
    plot = bars("At CE = 0.7, DE = 0.8 and r = 0.75.", f1s, xlabel="F1")
    sheet.panel(plot, "Confined, free and directed motion")

    pair = "data.sequences=[[free,confined]]"
    confinements = lab.size([1.0], [0.1, 0.25, 0.5, 1.0], [0.1, 0.25, 0.5, 0.75, 1.0])
    table = _sweep(lab, "confinement", confinements, 200, pair, *MIDPOINT)
    _panel(sheet, "Free, then confined", table, "f1", "step size over radius, CE")

    matched = {label: classes(run, name) for label, (run, name) in methods.items()}
    for label, (run, _) in methods.items():
        if label != "HMM":
            sheet.panel(confused(*matched[label], run.data.regimes), f"Modes found by {label}")
    table = pd.concat(_by_position(*both).assign(method=m) for m, both in matched.items())
    for score, what in TITLES.items():
        _panel(sheet, f"{what}, by the time of the switch", table, score, "frame of the switch")

    levels = lab.size([2.0], [0.0, 1.0, 2.0], [0.0, 0.5, 1.0, 1.5, 2.0])
    table = _sweep(lab, "noise", levels, lab.size(0, 200, 600), "data.switch=[60,140]")
    for score, what in TITLES.items():
        _panel(sheet, f"{what}, by noise", table, score, "noise over step size, r")

    for name, own in scores.items():
        recipe = BASELINES.get(name, methods[name][0].recipe)
        for score, label in SCORES.items():
            sheet.result(label, own[score], recipe)
        if name not in BASELINES:
            f1, rmse = (own[score] / scores["DC-MSS"][score] for score in SCORES)
            sheet.result("gain in F1 over DC-MSS", f1 - 1, recipe)
            sheet.result("gain in change-point RMSE over DC-MSS", 1 - rmse, recipe)


def _by_position(true: np.ndarray, matched: np.ndarray) -> pd.DataFrame:
    """Scores of the tracks whose switch lies in each span of 20 frames."""
    true, matched = true.reshape(-1, FRAMES), matched.reshape(-1, FRAMES)
    switch = (true == true[:, :1]).sum(axis=1)
    span = switch.clip(max=179) // 20
    return pd.DataFrame(
        {"x": switch[own].mean()}
        | class_scores(true[own].ravel(), matched[own].ravel(), np.full(own.sum(), FRAMES))
        for own in (span == k for k in np.unique(span))
    )
