"""The panels of simulated traps: the evaluator's own figures."""

from types import SimpleNamespace

import numpy as np
from matplotlib.axes import Axes

from sptlab.evaluation.base import per_track
from sptlab.methods.calibrate.fields import find_field
from sptlab.nn.base import Prediction
from sptlab.report.charts import curves
from sptlab.report.figures import Plot

from ..lab import Lab, Run
from ..sheet import Sheet
from .fields import CLASSICAL, QUANTITIES, Example


def simulated(lab: Lab, sheet: Sheet, example: Example) -> None:
    runs = example.runs(lab)
    first = runs[0]
    sheet.panel(_illustration(first), "a simulated trap")
    each = {run.title: run.predict() for run in runs}
    each |= {CLASSICAL[name]: first.predict(name) for name in example.classical}
    for method, prediction in each.items():
        plots = first.evaluator.plots({method: prediction}, first.data.test)
        for name in first.data.trap.parameters:
            sheet.panel(plots[f"estimates_{name}"], f"{QUANTITIES[name]}, {method}")
    plots = first.evaluator.plots(each, first.data.test)
    for name in first.data.trap.parameters:
        sheet.panel(plots[f"relative_error_{name}"], f"error of the {QUANTITIES[name]}")
    for run in runs:
        sheet.result(f"MAE of {example.score}", run.score("mae"), run.recipe)
    for name in filter(first.config["baselines"].get, first.config["baselines"]):
        sheet.result(f"MAE of {example.score}, {name} method", first.score("mae", name), name)
        if 0 < (share := first.score("answered", name)) < 1:  # it is scored where it answers
            sheet.result(f"share of the tracks with a value, {name} method", share, name)
            theirs = first.predict(name)
            for run in runs:
                score = _score_where_answered(run, each[run.title], theirs)
                sheet.result(f"MAE on the tracks of the {name} method", score, run.recipe)


def _score_where_answered(run: Run, ours: Prediction, theirs: Prediction) -> float:
    """The network's error on the tracks for which a classical method gives every parameter."""
    names = list(run.data.trap.parameters)
    answered = np.isfinite([theirs[name] for name in names]).all(axis=0)
    same = {name: np.where(answered, ours[name], np.nan) for name in names}
    return run.evaluator.score(same, run.data.test)["mae"]


def _illustration(run: Run) -> Plot:
    """The field, or a path in it, for the test track that is nearest the middle of the prior."""
    trap, tracks = run.data.trap, run.data.test[0]
    values = {name: per_track([tracks], name) for name in trap.parameters}
    middle = {"gamma_omega": 0.65, "k_low": 0.1, "k_high": 0.8}  # where these fields show well
    miss = [abs(trap.parameters[n].place(v) - middle.get(n, 0.5)) for n, v in values.items()]
    best = int(np.sum(miss, axis=0).argmin())
    p = SimpleNamespace(**{n: v[best] for n, v in values.items()}, friction=trap.friction[0])
    shown = ", ".join(f"{n} = {v[best]:.3g} {trap.parameters[n].unit}" for n, v in values.items())
    path = tracks.positions[tracks.owner == best]
    if trap.field == "double_well":
        x = np.linspace(-1.6 * p.L, 1.6 * p.L, 200)
        well = {"potential": (x, p.barrier * ((x / p.L) ** 2 - 1) ** 2)}
        return curves(f"The well at {shown}.", well, "-", xlabel="x (µm)", ylabel="potential (kT)")
    if trap.dims == 1:
        series = {"x": (trap.dt * np.arange(len(path)), path[:, 0])}
        return curves(f"A path at {shown}.", series, "-", xlabel="time (s)", ylabel="x (µm)")

    def draw(ax: Axes) -> None:
        x, y = np.meshgrid(*[np.linspace(-1, 1, 12) * np.abs(path).max()] * 2)
        force = find_field(trap.field).force(x + 1j * y, 0.0, p)
        ax.plot(*path.T, linewidth=0.4, label="path")
        ax.quiver(x, y, force.real, force.imag, color="C1", pivot="mid", zorder=3)
        ax.set(xlabel="x (µm)", ylabel="y (µm)", aspect="equal")

    return Plot(f"A path and the force at {shown}.", draw)
