"""Figs. 1 to 4 score the network on fBm. The others are the analyses' own figures of beads."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from sptlab.analysis.result import Result
from sptlab.evaluation.base import per_track
from sptlab.methods.hurst.distribution import MOMENTS, moments
from sptlab.nn.base import Prediction
from sptlab.report.charts import curves
from sptlab.stats.msd import Msd
from sptlab.stats.shape import anisotropy
from sptlab.tracks import MICRON

from ..lab import Lab, Run
from ..sheet import STAND_IN, Sheet
from .gel import sample, simulated

FEEDFORWARD = ("feedforward_2d", "feedforward_1d")
BINS = 20  # of the true H
CELL = 0.1  # µm, the side of the maps' squares


def _runs(lab: Lab) -> list[Run]:
    sizes = lab.size(["data.test_size=500", "data.validation_size=0"], [])
    added = [f"+model@baselines.{name}={name}" for name in FEEDFORWARD]
    ours = lab.train("hurst", *added, *sizes)
    return [ours, lab.train("paper/hurst", *sizes)] if lab.budget else [ours]


@cache
def _predicted(run: Run, name: str) -> Prediction:
    return run.predict(name)


def fig1(lab: Lab, sheet: Sheet) -> None:
    labels = ("RNN", "feed-forward, 2D", "feed-forward, 1D", "exact likelihood")
    for run in _runs(lab):
        names = dict(zip(labels, ("model", *FEEDFORWARD, "likelihood"), strict=True))
        each = {label: _predicted(run, name) for label, name in names.items()}
        sheet.panel(run.evaluator.plots(each, run.data.test)["error"], run.recipe)
        rnn, plane, line, limit = (run.score("mae", name) for name in names.values())
        sheet.result("MAE of the RNN", rnn, run.recipe)
        sheet.result("MAE of the 2D feed-forward network", plane, run.recipe)
        sheet.result("gain of 2D over 1D input", 1 - plane / line, run.recipe)
        sheet.result("gain of the RNN over the feed-forward network", 1 - rnn / plane, run.recipe)
    sheet.result("MAE of the exact likelihood", limit, "likelihood")


def fig2(lab: Lab, sheet: Sheet) -> None:
    for run in _runs(lab):
        both = _predicted(run, "model")
        heads = {"one neuron": both, "both heads": {"hurst": both["tandem/hurst"]}}
        plots = run.evaluator.plots(heads, run.data.test)
        for name in heads:
            sheet.panel(plots[f"estimates_{name}"], f"{run.recipe}: {name}")
        sheet.panel(plots["error"], run.recipe)
        sheet.result("MAE of both heads", run.score("mae", "tandem"), run.recipe)


def fig3(lab: Lab, sheet: Sheet) -> None:
    runs = _runs(lab)
    estimates = {run.recipe: _predicted(run, "model")["tandem/hurst"] for run in runs}
    _moments(sheet, "estimated H", runs[0], estimates)


def fig4(lab: Lab, sheet: Sheet) -> None:
    run = _runs(lab)[0]
    each = [anisotropy(part, part.offsets[:-1], part.lengths[0] - 1) for part in run.data.test]
    _moments(sheet, "anisotropy", run, {"fBm": np.concatenate(each)})


def _moments(sheet: Sheet, label: str, run: Run, samples: dict[str, np.ndarray]) -> None:
    """`samples` have a value for each test track of the run."""
    group = (per_track(run.data.test, "hurst") * BINS).astype(int).clip(max=BINS - 1)
    each = {name: moments(values, group, BINS) for name, values in samples.items()}
    sheet.columns, centres = 2, (np.arange(BINS) + 0.5) / BINS
    for column, moment in enumerate(MOMENTS):
        series = {name: (centres, table[:, column]) for name, table in each.items()}
        caption = f"The {moment} over fBm tracks of 15 steps."
        sheet.panel(curves(caption, series, xlabel="true H", ylabel=f"{moment} of the {label}"))


def _each_track(lab: Lab, sheet: Sheet, method: str, plot: str) -> Iterator[tuple[str, Result]]:
    """Add one figure of each of the four tracks' analyses."""
    beads = sample(lab)
    sheet.mark, sheet.columns = beads.mark, 2
    grid = {"grid": CELL} if method == "hurst" and beads.tracks.unit == MICRON else {}
    for name in beads.four:
        result = beads.analyze(method, name, **grid)
        if sheet.take(result, plot, name):
            yield name, result


def fig5(lab: Lab, sheet: Sheet) -> None:
    list(_each_track(lab, sheet, "hurst", "hurst_map"))


def fig6(lab: Lab, sheet: Sheet) -> None:
    for name, result in _each_track(lab, sheet, "hurst", "hurst_windows"):
        sheet.result(f"mode of H, {name}", result.summary["hurst_modes"][0], "analyze hurst")
        _matched(sheet, name, result, "H", "hurst_from_moments")


def fig7(lab: Lab, sheet: Sheet) -> None:
    list(_each_track(lab, sheet, "hurst", "anisotropy_map"))


def fig8(lab: Lab, sheet: Sheet) -> None:
    for name, result in _each_track(lab, sheet, "hurst", "anisotropy_windows"):
        _matched(sheet, name, result, "anisotropy", "hurst_from_anisotropy")


def _matched(sheet: Sheet, name: str, result: Result, label: str, key: str) -> None:
    if name in ("T3", "T4"):
        quantity = f"H from the moments of {label}, {name}"
        sheet.result(quantity, result.summary.get(key), "analyze hurst")
        sheet.tables[f"moments_{name}"] = result.tables["moments"].assign(data=sheet.mark)


def fig9(lab: Lab, sheet: Sheet) -> None:
    beads = sample(lab)
    sheet.mark, result = beads.mark, beads.analyze("msd")
    sheet.take(result, "msd", "MSD")
    if "radius" in beads.options:
        sheet.take(result, "compliance", "creep compliance")
    else:
        sheet.skip("creep compliance", "It needs radius= and temperature=.")
    sheet.skip("bulk compliance in inset (i)", "It is a rheometer's measurement.")
    sheet.result("exponent of the mean MSD", result.summary["alpha"], "analyze msd")


def fig10(lab: Lab, sheet: Sheet) -> None:
    beads = sample(lab)
    sheet.mark, result = beads.mark, beads.analyze("msd")
    sheet.take(result, "xi")
    sheet.result("variance of ξ", result.summary.get("xi_variance"), "analyze msd")


def fig11(lab: Lab, sheet: Sheet) -> None:
    for name, result in _each_track(lab, sheet, "msd", "msd"):
        sheet.result(f"exponent of the MSD, {name}", result.summary["alpha"], "analyze msd")


def fig12(lab: Lab, sheet: Sheet) -> None:
    beads = sample(lab)
    name = list(beads.four)[:3][-1]
    sheet.mark, result = beads.mark, beads.analyze("msd", name)
    sheet.take(result, "principal_axes", name)
    for axis in ("major", "minor"):
        width = 2 * result.tables["tracks"][f"L_{axis}"].item()
        sheet.result(f"width 2L along the {axis} axis ({beads.tracks.unit})", width, "analyze msd")


def fig13(lab: Lab, sheet: Sheet) -> None:
    sheet.mark = STAND_IN
    plain = ["data.hurst=0.25", "data.step_size=0.02", "data.hop_size=15"]
    plain += ["data.hop_frames=1", "data.shortest_wait=2", "data.tail=0.4"]
    tracks = simulated(lab, "compound", lab.size(10, 2000), 50, *plain)
    paths, dt = tracks.positions.reshape(len(tracks), -1, 2), tracks.dt[0]
    hops = tracks.channels["label"].reshape(len(tracks), -1).sum(axis=1)
    path, time = paths[np.argsort(hops)[len(hops) // 2]], dt * np.arange(paths.shape[1])
    caption = "A track with the median number of jumps."
    axes = {"xlabel": "x (µm)", "ylabel": "y (µm)", "aspect": "equal", "adjustable": "datalim"}
    sheet.panel(curves(caption, {"track": path.T}, "-", **axes))
    sheet.panel(
        curves("The same.", {"x": (time, path[:, 0])}, "-", xlabel="time (s)", ylabel="x (µm)")
    )
    lags = np.unique(np.geomspace(1, len(time) // 2, 20).astype(int))
    averaged = Msd.of(tracks, lags).by_axis.sum(axis=1).reshape(len(tracks), -1)
    series = {
        "ensemble, from the start": (dt * lags, (paths[:, lags] ** 2).sum(axis=2).mean(axis=0)),
        "time-averaged": (dt * lags, averaged.mean(axis=0)),
    }
    caption = "The two averages differ, since waits without a finite mean break ergodicity."
    axes = {"xlabel": "lag time (s)", "ylabel": "MSD (µm²)", "xscale": "log", "yscale": "log"}
    sheet.panel(curves(caption, series, **axes))
