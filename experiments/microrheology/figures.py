"""Figs. 1 to 4 score the network on fBm. The others are the analyses' own figures of beads."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from matplotlib.axes import Axes

from sptlab.analysis.result import Result
from sptlab.evaluation.base import per_track
from sptlab.methods.hurst.distribution import CENTRES, MOMENTS, Density, moments, prominent
from sptlab.nn.base import Prediction
from sptlab.report.charts import curves
from sptlab.report.figures import Plot
from sptlab.stats.msd import Msd
from sptlab.stats.shape import anisotropy
from sptlab.tracks import MICRON

from ..lab import Lab, Run
from ..sheet import STAND_IN, Sheet
from .gel import sample, simulated
from .power_law import PowerLaw

PAPER, FEEDFORWARD = "paper/hurst", "feedforward_2d"
LINE = "a line through ln MSD"
BINS = 20  # of the true H
LOWEST_PEAK = 0.05  # of a density, as a share of its highest
CELL = 0.1  # µm, the side of the maps' squares


def _runs(lab: Lab) -> list[Run]:
    """Our default, beside a copy that lacks only its recurrent layers; and the paper's recipe."""
    sizes = lab.size(["data.test_size=500", "data.validation_size=0"], [])
    network = f"baselines.{FEEDFORWARD}.network"
    copy = [f"+model@baselines.{FEEDFORWARD}=hurst", f"{network}.recurrent=[]"]
    ours = lab.train("hurst", *copy, f"+{network}.steps=15", *sizes)
    return [ours, lab.train(PAPER, *sizes)] if lab.includes(PAPER) else [ours]


@cache
def _predicted(run: Run, name: str) -> Prediction:
    return run.predict(name)


def fig1(lab: Lab, sheet: Sheet) -> None:
    """A gain is between two networks with one training set, which differ in the one thing named."""
    for run in _runs(lab):
        published = run.recipe.startswith(PAPER)
        names = {"RNN": "model", "feed-forward": FEEDFORWARD, "exact likelihood": "likelihood"}
        names |= {"feed-forward, 1D input": "feedforward_1d"} if published else {}
        each = {label: _predicted(run, name) for label, name in names.items()}
        reads = "distance from the start" if published else "dot products of steps"
        sheet.panel(run.evaluator.plots(each, run.data.test)["error"], f"{run.title}:\n{reads}")
        rnn, dense, limit, *line = (run.score("mae", name) for name in names.values())
        on = "" if published else f", on {reads}"  # the published values are for another input
        sheet.result(f"MAE of the RNN{on}", rnn, run.recipe)
        sheet.result(f"MAE of the 2D feed-forward network{on}", dense, run.recipe)
        gain = 1 - rnn / dense
        sheet.result(f"gain of the RNN over the feed-forward network{on}", gain, run.recipe)
        if published:
            sheet.result("gain of 2D over 1D input", 1 - dense / line[0], run.recipe)
    sheet.result("MAE of the exact likelihood", limit, "likelihood")


def fig2(lab: Lab, sheet: Sheet) -> None:
    for run in _runs(lab):
        both = _predicted(run, "model")
        heads = {"one neuron": both, "both heads": {"hurst": both["tandem/hurst"]}}
        plots = run.evaluator.plots(heads, run.data.test)
        for name in heads:
            sheet.panel(plots[f"estimates_{name}"], f"{run.title}: {name}")
        sheet.panel(plots["error"], f"{run.title}: errors")
        on = "" if run.recipe.startswith(PAPER) else ", on dot products of steps"
        sheet.result(f"MAE of both heads{on}", run.score("mae", "tandem"), run.recipe)


def fig3(lab: Lab, sheet: Sheet) -> None:
    runs = _runs(lab)
    estimates = {run.title: _predicted(run, "model")["tandem/hurst"] for run in runs}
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
        plot = curves(caption, series, xlabel="true H", ylabel=f"{moment} of the {label}")
        sheet.panel(plot, moment)


def _each_track(lab: Lab, sheet: Sheet, method: str, plot: str) -> Iterator[tuple[str, Result]]:
    """Add one figure of each of the four tracks' analyses."""
    beads = sample(lab)
    sheet.mark, sheet.columns = beads.mark, 2
    grid = {"grid": CELL} if method == "hurst" and beads.tracks.unit == MICRON else {}
    for name in beads.four:
        result = beads.analyze(method, name, **grid)
        if sheet.take(result, plot, f"track {name}"):
            yield name, result


def fig5(lab: Lab, sheet: Sheet) -> None:
    list(_each_track(lab, sheet, "hurst", "hurst_map"))


def fig6(lab: Lab, sheet: Sheet) -> None:
    """Every peak of the density counts, as in the paper. The analysis names only the clear ones."""
    for name, result in _each_track(lab, sheet, "hurst", "hurst_windows"):
        windows = result.tables["points"]["hurst"].dropna().to_numpy()
        density = Density.of(windows, len(windows) / result.config["window"]).values
        peaks = sorted(prominent(density)[0], key=lambda peak: -density[peak])
        modes = [CENTRES[peak] for peak in peaks if density[peak] > LOWEST_PEAK * density.max()]
        clear = np.array(result.summary["hurst_modes"])
        faint = [mode for mode in modes if np.abs(clear - mode).min() > 0.02]
        for rank, mode in enumerate(modes, 1):
            doubt = ", within the sampling noise" * (mode in faint)
            sheet.result(f"mode {rank} of H, {name}", mode, f"analyze hurst{doubt}")
        panel = sheet.panels[-1]
        sheet.panels[-1] = replace(panel, plot=_with_faint_modes(panel.plot, faint))
        _matched(sheet, name, result, "H", "hurst_from_moments")


def _with_faint_modes(plot: Plot, modes: list[float]) -> Plot:
    def draw(ax: Axes) -> None:
        plot.draw(ax)
        for mode in modes:
            ax.axvline(mode, color="C1", linestyle=":")

    more = "".join(f" A peak at {mode:.2f} (dotted) is within the noise." for mode in modes)
    return replace(plot, caption=plot.caption + more, draw=draw)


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
    law = PowerLaw.of(result.tables["track_msd"], longest=0.25)
    sheet.panel(law.plot(beads.tracks), "MSD of all tracks")
    if "radius" in beads.options:
        sheet.take(result, "compliance", "creep compliance")
    else:
        sheet.skip("creep compliance", "It needs radius= and temperature=.")
    sheet.skip("bulk compliance in inset (i)", "It is a rheometer's measurement.")
    sheet.result("exponent of the mean MSD", law.exponent, LINE)
    unit = f"{beads.tracks.unit}² at 1 {beads.tracks.time_unit}"
    sheet.result(f"prefactor of the mean MSD ({unit})", law.prefactor, LINE)


def fig10(lab: Lab, sheet: Sheet) -> None:
    beads = sample(lab)
    sheet.mark, result = beads.mark, beads.analyze("msd")
    sheet.take(result, "xi", "spread of the tracks' MSDs")
    sheet.result("variance of ξ", result.summary.get("xi_variance"), "analyze msd")


def fig11(lab: Lab, sheet: Sheet) -> None:
    beads = sample(lab)
    sheet.mark, sheet.columns = beads.mark, 2
    for name, track in beads.four.items():
        law = PowerLaw.of(beads.analyze("msd", name).tables["track_msd"], longest=0.01)
        sheet.panel(law.plot(track), f"track {name}")
        sheet.result(f"exponent of the MSD, {name}", law.exponent, LINE)


def fig12(lab: Lab, sheet: Sheet) -> None:
    beads = sample(lab)
    name = list(beads.four)[:3][-1]
    sheet.mark, result = beads.mark, beads.analyze("msd", name)
    sheet.take(result, "principal_axes", f"track {name}")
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
    sheet.panel(curves(caption, {"track": path.T}, "-", **axes), "one track")
    along = curves("The same.", {"x": (time, path[:, 0])}, "-", xlabel="time (s)", ylabel="x (µm)")
    sheet.panel(along, "its first coordinate")
    lags = np.unique(np.geomspace(1, len(time) // 2, 20).astype(int))
    averaged = Msd.of(tracks, lags).by_axis.sum(axis=1).reshape(len(tracks), -1)
    series = {
        "ensemble, from the start": (dt * lags, (paths[:, lags] ** 2).sum(axis=2).mean(axis=0)),
        "time-averaged": (dt * lags, averaged.mean(axis=0)),
    }
    caption = "The two averages differ, since waits without a finite mean break ergodicity."
    axes = {"xlabel": "lag time (s)", "ylabel": "MSD (µm²)", "xscale": "log", "yscale": "log"}
    sheet.panel(curves(caption, series, **axes), "two averages of the MSD")
