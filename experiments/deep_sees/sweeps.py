"""Fig. 3: short tracks with one switch. Each setting is learnt anew, without labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sptlab.methods.segment.evaluator import class_scores
from sptlab.report.charts import bars, curves

from ..lab import Lab, Run
from ..sheet import Sheet
from .runs import classes, confused, train

BASELINES = {"DC-MSS": "dcmss", "HMM": "drift_hmm"}
SCORES = {"f1": "F1", "changepoint_rmse": "change-point RMSE (frames)"}
MIDPOINT = ("data.switch=100", "data.noise=0")
FRAMES = 200

Methods = dict[str, tuple[Run, str]]  # by name: the run, and the estimator in it


def _methods(lab: Lab, tracks: int, *overrides: str) -> Methods:
    points, baselines = FRAMES * lab.size(6, tracks), list(BASELINES.values())
    overrides += lab.size(("baselines.dcmss.function.simulated=20",), ())
    runs = train(lab, "data=mode_switch", *overrides, points=points, baselines=baselines)
    own = {run.recipe: (run, "model") for run in runs}
    return own | {label: (runs[0], name) for label, name in BASELINES.items()}


def _sweep(lab: Lab, key: str, values: Sequence[float], tracks: int, *fixed: str) -> pd.DataFrame:
    return pd.DataFrame(
        {"x": value, "method": label} | {score: run.score(score, name) for score in SCORES}
        for value in lab.size(values[-1:], values)
        for label, (run, name) in _methods(lab, tracks, *fixed, f"data.{key}={value}").items()
    )


def _panel(sheet: Sheet, title: str, table: pd.DataFrame, score: str, xlabel: str) -> None:
    series = {str(m): (rows["x"], rows[score]) for m, rows in table.groupby("method", sort=False)}
    label, limits = SCORES[score], (0, 1.02 if score == "f1" else None)
    plot = curves(f"{label} against {xlabel}.", series, xlabel=xlabel, ylabel=label, ylim=limits)
    sheet.panel(plot, title)


def fig3(lab: Lab, sheet: Sheet) -> None:
    pair = "data.sequences=[[free,directed]]"
    table = _sweep(lab, "drift", (0.1, 0.25, 0.5, 1.0, 2.0), 200, pair, *MIDPOINT)
    _panel(sheet, "free to directed", table, "f1", "DE")

    methods, mixed = _methods(lab, 600), "CE = 0.7, DE = 0.8, r = 0.75"
    scores = {m: {s: run.score(s, name) for s in SCORES} for m, (run, name) in methods.items()}
    sheet.panel(
        bars("All three modes.", {m: s["f1"] for m, s in scores.items()}, xlabel="F1"), mixed
    )

    pair = "data.sequences=[[free,confined]]"
    table = _sweep(lab, "confinement", (0.1, 0.25, 0.5, 0.75, 1.0), 200, pair, *MIDPOINT)
    _panel(sheet, "free to confined", table, "f1", "CE")

    matched = {method: classes(run, name) for method, (run, name) in methods.items()}
    for method, (run, _) in methods.items():
        if method != "HMM":
            sheet.panel(confused(*matched[method], run.data.regimes), method)
    table = pd.concat(_by_position(*both).assign(method=m) for m, both in matched.items())
    for score in SCORES:
        _panel(sheet, mixed, table, score, "the frame of the switch")

    table = _sweep(
        lab, "noise", (0.0, 0.5, 1.0, 1.5, 2.0), lab.size(0, 300, 600), "data.switch=[60,140]"
    )
    for score in SCORES:
        _panel(sheet, "switch at frames 60 to 140", table, score, "the noise level r")

    for method, own in scores.items():
        for score, label in SCORES.items():
            sheet.result(label, own[score], BASELINES.get(method, method))
        if method not in BASELINES:
            f1, rmse = (own[score] / scores["DC-MSS"][score] for score in SCORES)
            sheet.result("gain in F1 over DC-MSS", f1 - 1, method)
            sheet.result("gain in change-point RMSE over DC-MSS", 1 - rmse, method)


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
