"""Figs. 4 to 13 are of simulated tracks, and Figs. 14 to 20 of molecular dynamics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import sptlab
from sptlab.methods.changepoint.baselines import anomalous_points
from sptlab.report.charts import bars, curves, histograms
from sptlab.tracks import AXES, Tracks

from ..lab import Lab, Run
from ..sheet import Sheet
from .systems import ANGSTROM, PICOSECOND, simulated, systems

STEP, TIME = {"xlabel": "step"}, {"xlabel": "time (ps)"}
SHIPPED = "shipped weights"
PROCESSES = {"fbm": "fractional Brownian motion", "sbm": "scaled Brownian motion"}
PAPER = "paper/changepoint"
SHORT_RUN = 200  # steps
IONS = ("Na⁺", "Cl⁻")


def _runs(lab: Lab) -> list[Run]:
    sizes = lab.size(["data.test_size=50", "data.validation_size=20", "data.steps=300"], [])
    return lab.runs("changepoint", *sizes)


def _path(sheet: Sheet, title: str, x: np.ndarray, anomalous: np.ndarray) -> None:
    steps = np.arange(len(x))
    parts = {"normal": anomalous <= 0.5, "anomalous": anomalous > 0.5}
    series = {name: (steps, np.where(own, x, np.nan)) for name, own in parts.items()}
    sheet.panel(curves("A path by its labels.", series, "-", ylabel="x", **STEP), title)


def _labelled(lab: Lab, sheet: Sheet, track: Tracks, what: str) -> None:
    steps, x = np.arange(track.lengths[0]), track.positions[:, 0]
    signal = {"steps": (steps[:-1], np.diff(x) / np.diff(x).std())}
    sheet.panel(
        curves("The input.", signal, "-", ylabel="Δx, standardised", **STEP), f"steps: {what}"
    )
    for run in _runs(lab):
        predicted = run.predict(parts=[track])
        names = {"unfiltered/anomalous": "unfiltered", "anomalous": "network"}
        series = {
            label: (steps, predicted[key]) for key, label in names.items() if key in predicted
        }
        series["truth"] = steps, track.channels["anomalous"]
        labels = curves("The labels.", series, "-", ylabel="anomalous", **STEP)
        sheet.panel(labels, f"labels by {run.title}")
        _path(sheet, f"path by {run.title}", x / x.std(), predicted["anomalous"])
        found, true = (anomalous_points(v, track.offsets)[0] for _, v in list(series.values())[-2:])
        sheet.result(f"error of the change point, {what} (steps)", found - true, run.recipe)


def fig4(lab: Lab, sheet: Sheet) -> None:
    sheet.columns = 2
    for process, name in PROCESSES.items():
        for alpha in (0.4, 1.5):
            given = f"data.processes=[{process}]", f"data.alpha=[{alpha}]"
            one = simulated(lab, "transition", 1, *given, "data.change.uniform=[0.3,0.82]")
            x = one.positions[:, 0] / ANGSTROM
            _path(sheet, f"{name}, α = {alpha}", x, one.channels["anomalous"])


def fig7(lab: Lab, sheet: Sheet) -> None:
    given = "data.processes=[sbm]", "data.alpha=[1.5]", f"data.change.uniform={900 / 1700}"
    length = f"data.steps={lab.size(300, 1700)}"
    _labelled(lab, sheet, simulated(lab, "transition", 1, *given, length), "a change at 0.53 L")


def _compared(lab: Lab, sheet: Sheet, key: str, words: str, values: Sequence[float]) -> None:
    """Short runs of our network and, with a budget, the paper's. Each value sees as many tracks."""
    sizes = ["data.test_size=20", f"data.validation_size={lab.size(20, 500)}"]
    sizes += lab.size(["data.steps=300"], [])
    recipes = {"changepoint": (SHORT_RUN, 32)}  # the steps, and the usual batch size
    if lab.includes(PAPER):
        recipes[PAPER] = lab.steps(PAPER), 128
    for name, (steps, usual) in recipes.items():
        series = {}
        for value in lab.size(values[:1], values):
            batch = value if key == "data.batch_size" else usual
            length = f"trainer.max_steps={max(round(steps * usual / batch), 1)}"
            run = lab.train(name, *sizes, length, f"{key}={value}")
            curve = pd.read_csv(run.path / "curves.csv").query("name == 'val/accuracy'")
            series[f"{words} {value}"] = batch * curve["step"], curve["value"]
            accuracy = run.score("val/accuracy")
            sheet.result(f"validation accuracy, {words} {value}", accuracy, run.recipe)
        axes = {"xlabel": "tracks seen", "ylabel": "validation accuracy"}
        title = "the paper's recipe" if name == PAPER else "short runs of sptlab's default"
        sheet.panel(curves("Accuracy along the training.", series, ".-", **axes), title)


def fig8(lab: Lab, sheet: Sheet) -> None:
    _compared(lab, sheet, "model.optimizer.lr", "learning rate", (0.005, 0.001, 0.01))


def fig9(lab: Lab, sheet: Sheet) -> None:
    _compared(lab, sheet, "data.batch_size", "batch size", (32, 64, 128, 256))


def fig10(lab: Lab, sheet: Sheet) -> None:
    for run in _runs(lab):
        predictions = {"network": run.predict(), "likelihood": run.predict("likelihood_split")}
        plots = run.evaluator.plots(predictions, run.data.test)
        for process, name in PROCESSES.items():
            sheet.panel(plots[f"confusion_{process}"], f"{run.title}:\n{name}")
        sheet.panel(plots["errors"], f"{run.title}:\nerrors of the change point")
        sheet.result("test accuracy", run.score("accuracy"), run.recipe)
        sheet.result("validation accuracy", run.score("val/accuracy"), run.recipe)
        sheet.result("RMSE of the change point (steps)", run.score("rmse"), run.recipe)
        sheet.result("bias of the change point (steps)", run.score("bias"), run.recipe)
    sheet.notes.append("Brownian steps are the row 'normal' of each matrix.")
    sheet.warnings.append(
        "sptlab's default network also reads the steps after the one that it labels, and the "
        "paper's reads only those before. budget= adds the paper's, which takes over an hour."
    )


def fig11(lab: Lab, sheet: Sheet) -> None:
    part = _runs(lab)[0].data.test[0]
    _labelled(lab, sheet, part[np.arange(len(part)) == 0], "the first test track")


def _escapes(lab: Lab, sheet: Sheet, data: str) -> None:
    tracks = simulated(lab, data, lab.size(20, 2000))
    result = sptlab.analyze("changepoint", tracks)
    times = {
        "truth": anomalous_points(tracks.channels["anomalous"], tracks.offsets),
        "network": result.tables["tracks"]["change_time"] / PICOSECOND,
    }
    marks = {f"{p}th": result.summary["percentiles"][p] / PICOSECOND for p in ("25", "50", "85")}
    sheet.panel(histograms("Change points.", times, marks, ylabel="particles", **TIME), "escapes")
    sheet.take(result, "ensemble_msd", "MSD since the start")
    sheet.take(result, "slopes", "D at each lag")
    truth = ANGSTROM**2 / PICOSECOND / 2
    for name in ("D", "D_ensemble"):
        sheet.result(f"{name} over the truth, {data}", result.summary[name] / truth, SHIPPED)
    late = np.nanmean(times["network"] - times["truth"])
    sheet.result(f"bias of the change point, {data} (ps)", late, SHIPPED)


def fig12(lab: Lab, sheet: Sheet) -> None:
    _escapes(lab, sheet, "escape_gaussian")


def fig13(lab: Lab, sheet: Sheet) -> None:
    _escapes(lab, sheet, "escape_uniform")


def fig14(lab: Lab, sheet: Sheet) -> None:
    sheet.mark, brines = systems(lab, with_co2=False)
    for brine in brines:
        result = brine.result("H₂O")
        sheet.take(result, "density" if "density" in result.plots else "turned", brine.name)
        share = result.summary.get("normal_at_start")
        sheet.result(f"water that is normal from the start, {brine.name}", share, SHIPPED)


def fig15(lab: Lab, sheet: Sheet) -> None:
    sheet.mark, brines = systems(lab, with_co2=False)
    salt = [brine.salt for brine in brines]
    ends = [brine.result("H₂O").summary["fit_start"] / PICOSECOND for brine in brines]
    axes = {"xlabel": "NaCl (wt%)", "ylabel": "85th percentile (ps)"}
    sheet.panel(
        curves("When 85% of the water reads as normal.", {"H₂O": (salt, ends)}, ".-", **axes),
        "start of the fit",
    )
    for key, symbol in {"kappa": "κ", "lambda": "λ"}.items():
        values = np.array([b.result("H₂O").summary.get(key, np.nan) for b in brines]) * PICOSECOND
        if np.isnan(values).all():
            sheet.skip(
                symbol, "Water shows no transition that differs from the run played backwards"
            )
            continue
        series = {symbol: (salt, values)}
        plot = curves(f"{symbol}.", series, xlabel="NaCl (wt%)", ylabel=f"{symbol} (1/ps)")
        sheet.panel(plot, "rate of turning" if key == "kappa" else "density of turning at first")
        for brine, value in zip(brines, values, strict=True):
            sheet.result(f"{symbol} at {brine.name} (1/ps)", value, SHIPPED)


def fig16(lab: Lab, sheet: Sheet) -> None:
    sheet.mark, brines = systems(lab, with_co2=False)
    for brine in brines:
        summary = brine.result("H₂O").summary
        sheet.take(brine.result("H₂O"), "ensemble_msd", brine.name)
        sheet.result(f"D of water at {brine.name} (m²/s)", summary["D_si"], SHIPPED)
        start = summary["fit_start"] / PICOSECOND
        sheet.result(f"start of the fit at {brine.name} (ps)", start, SHIPPED)


def fig17(lab: Lab, sheet: Sheet) -> None:
    sheet.mark, (mixture, *_) = systems(lab, with_co2=True)
    each = {name: mixture.species[name] for name in ("CO₂", *IONS)}
    paths = {name: one.positions[: one.lengths[0], :2].T / ANGSTROM for name, one in each.items()}
    axes = {"xlabel": "x (Å)", "ylabel": "y (Å)", "aspect": "equal", "adjustable": "datalim"}
    sheet.panel(curves("The first particle of each kind.", paths, "-", **axes), mixture.name)


def _ion(lab: Lab, sheet: Sheet, ion: str) -> None:
    sheet.mark, (mixture, *_) = systems(lab, with_co2=True)
    points = mixture.result(ion).tables["points"].head(mixture.species[ion].lengths[0])
    time = (points["frame"] - points["frame"].min()) * mixture.species[ion].dt[0] / PICOSECOND
    steps = {f"Δ{axis}": (time, points[axis].diff() / ANGSTROM) for axis in AXES}
    plot = curves("The first ion's steps.", steps, "-", ylabel="step (Å)", **TIME)
    sheet.panel(plot, f"steps of one {ion}")
    label = {"network": (time, points["anomalous"])}
    axes = {"ylabel": "anomalous", "ylim": (-0.05, 1.05)}
    sheet.panel(curves("Its label, from all three axes.", label, "-", **axes, **TIME), "its label")
    sheet.take(mixture.result(ion), "turned", f"all {ion}")


def fig18(lab: Lab, sheet: Sheet) -> None:
    _ion(lab, sheet, "Na⁺")


def fig19(lab: Lab, sheet: Sheet) -> None:
    _ion(lab, sheet, "Cl⁻")


def fig20(lab: Lab, sheet: Sheet) -> None:
    sheet.mark, mixtures = systems(lab, with_co2=True)
    shares = {
        f"{ion}, {one.name}": 1 - one.result(ion).summary.get("normal_at_end", np.nan)
        for one in mixtures
        for ion in IONS
    }
    plot = bars("Ions that never turn normal.", shares, xlabel="share", xlim=(0, 1.2))
    sheet.panel(plot, "ions that stay anomalous")
    sheet.result("share of the ions that stay anomalous", np.mean([*shares.values()]), SHIPPED)
