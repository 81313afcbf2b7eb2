"""Fig. 2 and the supplement's studies: one simulated system at a time."""

from dataclasses import replace

import numpy as np

import sptlab
from sptlab.methods.segment.evaluator import true_and_matched
from sptlab.nn.base import Prediction
from sptlab.report.charts import bars, curves
from sptlab.report.figures import Plot
from sptlab.stats.autocorrelation import position_autocorrelation
from sptlab.stats.msd import Msd
from sptlab.tracks import AXES, Tracks

from ..lab import Lab
from ..sheet import Sheet
from .runs import DEFAULT, PAPER, classes, confused, method, train

PATTERNS = ("Brownian", "circle", "jump")
PAPER_VARIANTS = {
    "LSTM": ["model.network.learns=last_point"],
    "LSTM-AE": ["model.network.kmeans_weight=0.0", "model.network.kl_weight=0.0"],
    "LSTM-VAE": ["model.network.kmeans_weight=0.0"],
    "LSTM-VAE, k-means loss": [],
}
OUR_VARIANTS = {
    "untrained": ["trainer.max_steps=1"],
    **{name: changes for name, changes in PAPER_VARIANTS.items() if name != "LSTM"},
}
SYSTEMS = {  # the name in words, the frames, and the unit
    "slow_fast": ("Slow and fast", 40_000, "µm"),
    "fbm_regimes": ("Three exponents", 60_000, "steps"),
}
FLOWS = {"lorenz": "Lorenz", "roessler": "Rössler"}
LOG = {"xscale": "log", "yscale": "log"}


def _one_track(lab: Lab, data: str, frames: int) -> tuple[list[str], int]:
    frames = lab.size(600, frames)
    return [f"data={data}", f"data.frames={frames}"], frames


def fig2(lab: Lab, sheet: Sheet) -> None:
    for data, (system, frames, unit) in SYSTEMS.items():
        overrides, points = _one_track(lab, data, frames)
        runs = train(lab, *overrides, points=points, baselines=["kmeans_msd"])
        for run in runs:
            track, prediction = run.data.test[0], run.predict()
            of = f"\n{system}, {method(run)}"
            paths = _paths(track, prediction)
            near = slice(points // run.data.states - 40, points // run.data.states + 40)
            shown = {name: path[near].T for name, path in paths.items() if name != "true"}
            axes = {"xlabel": f"x ({unit})", "ylabel": f"y ({unit})"}
            sheet.panel(
                curves("Around the first switch.", shown, "-", **axes), "The path at a switch" + of
            )
            lags = np.arange(0, points, points // 50)
            sheet.panel(_correlation(paths, lags, unit), "Autocorrelation" + of)
            msds = {name: _msd(track, path) for name, path in paths.items()}
            axes = {"xlabel": "lag (frames)", "ylabel": f"MSD ({unit}²)"}
            plot = curves("The noise shows at short lags.", msds, **axes, **LOG)
            sheet.panel(plot, "Mean squared displacement" + of)
            result = sptlab.analyze("segment", track, weights=run.path)
            sheet.take(result, "tracks", "The track by state" + of)
            sheet.take(result, "windows", "Typical windows" + of)
            true, matched = true_and_matched(prediction, [track])
            sheet.panel(confused(true, matched, run.data.regimes), "States found" + of)
            sheet.result(f"F1, {data}", run.score("f1"), run.recipe)
            for k, name in enumerate(run.data.regimes):
                sheet.result(
                    f"accuracy of {name}, {data}", np.mean(matched[true == k] == k), run.recipe
                )
        sheet.result(
            f"F1 of k-means on the MSD, {data}", runs[0].score("f1", "kmeans_msd"), "kmeans_msd"
        )


def _paths(track: Tracks, prediction: Prediction) -> dict[str, np.ndarray]:
    def stacked(values: Prediction, suffix: str) -> np.ndarray:
        return np.column_stack([values[f"{axis}_{suffix}"] for axis in AXES[: track.dims]])

    true = stacked(dict(track.channels), "true")
    return {"raw": track.positions, "reconstructed": stacked(prediction, "denoised"), "true": true}


def _msd(track: Tracks, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    msd = Msd.of(replace(track, positions=path.astype(float)), np.arange(1, 101))
    return msd.lag, msd.by_axis.sum(axis=1)


def _correlation(paths: dict[str, np.ndarray], lags: np.ndarray, unit: str) -> Plot:
    series = {
        name: (lags, position_autocorrelation(path[None])[0, lags]) for name, path in paths.items()
    }
    caption = "The autocorrelation of the positions. Only lag 0 holds white noise."
    return curves(caption, series, xlabel="lag (frames)", ylabel=f"autocorrelation ({unit}²)")


def ablation(lab: Lab, sheet: Sheet) -> None:
    """The paper's three patterns, and then two states that only a trained network tells apart."""
    sheet.columns = 4
    data = ["data=patterns", f"data.frames={lab.size(600, 10_000)}"]
    points = lab.size(600, 50_000, 200_000)
    [ours] = train(lab, *data, points=points, baselines=["kmeans_velocity"], experiments=[DEFAULT])
    runs = {"our default": ours}
    for name, changes in PAPER_VARIANTS.items():
        for run in train(lab, *data, *changes, points=points, experiments=[PAPER]):
            runs[name] = run
    sees = ours.score("f1", "kmeans_velocity")
    sheet.result("F1, SEES", sees, "kmeans_velocity")
    for name, run in runs.items():
        sheet.panel(confused(*classes(run), PATTERNS), f"Three patterns: {name}")
        sheet.result(f"F1, {name}", run.score("f1"), run.recipe)
    scores = {name: run.score("f1") for name, run in runs.items()} | {"SEES": sees}
    sheet.panel(
        bars("Beside k-means on the velocity (SEES).", scores, xlabel="F1"),
        "Three patterns: scores",
    )

    data, points, scores = ["data=same_steps", "data.pattern=rail"], lab.size(1200, 36_000), {}
    for name, changes in OUR_VARIANTS.items():
        [run] = train(lab, *data, *changes, points=points, experiments=[DEFAULT])
        scores[name] = run.score("f1")
        sheet.result(f"F1 on a rail, {name}", scores[name], run.recipe)
    plot = bars("The parts of our default, on the same tracks and seed.", scores, xlabel="F1")
    sheet.panel(plot, "Free or on a rail: scores")
    result = sptlab.analyze("segment", run.data.test[0], weights=run.path)
    titles = {"windows": "typical windows", "turning_angles": "turns", "latent": "the latents"}
    for name, title in titles.items():
        sheet.take(result, name, f"Free or on a rail: {title}")


def angle(lab: Lab, sheet: Sheet) -> None:
    """The paper's one long track, and then tracks so short that positions alone leave doubt."""
    overrides, points = _one_track(lab, "fbm_regimes_angle", 60_000)
    short = ["data=fbm_regimes_angle", "data.frames=300"], lab.size(600, 36_000)
    for case, (data, size) in {"": (overrides, points), ", stays of 100 frames": short}.items():
        for name, channels in {"without": "[]", "with": "[angle]"}.items():
            title = f"{name} the angle{case}"
            for run in train(lab, *data, f"model.network.channels={channels}", points=size):
                plot = confused(*classes(run), run.data.regimes)
                sheet.panel(plot, f"States {title}\n{method(run)}")
                sheet.result(f"F1 {title}", run.score("f1"), run.recipe)
    track = run.data.test[0][0]
    frame, label = np.arange(len(track.frames)), track.channels["label"]
    series = {
        name: (frame[label == k], track.channels["angle"][label == k])
        for k, name in enumerate(run.data.regimes)
    }
    plot = curves("By true state.", series, "-", xlabel="frame", ylabel="angle (°)")
    sheet.panel(plot, "The angle of one short track")


def denoising(lab: Lab, sheet: Sheet) -> None:
    for flow, system in FLOWS.items():
        overrides, points = _one_track(lab, flow, 20_000)
        overrides.append("evaluator=denoising")
        runs = train(lab, *overrides, points=points, baselines=["moving_average"])
        track, each = runs[0].data.test[0], {method(run): run.predict() for run in runs}
        paths = {name: _paths(track, p)["reconstructed"] for name, p in each.items()}
        given = _paths(track, each[method(runs[0])])
        paths = {"raw": given["raw"]} | paths | {"true": given["true"]}
        early = {name: (np.arange(200), path[:200, 0]) for name, path in paths.items()}
        axes = {"xlabel": "frame", "ylabel": "x (standard deviations)"}
        sheet.panel(
            curves("The first frames.", early, "-", ymargin=0.4, **axes),
            f"{system}: denoised series",
        )
        plane = {name: paths[name][:2000, ::2].T for name in (method(runs[-1]), "true")}
        axes = {"xlabel": "x (standard deviations)", "ylabel": "z (standard deviations)"}
        sheet.panel(
            curves("The first 2000 frames.", plane, "-", **axes), f"{system}: the attractor"
        )
        sheet.panel(
            _correlation(paths, np.arange(0, 200, 2), "standard deviations"),
            f"{system}: autocorrelation",
        )
        for run in runs:
            sheet.result(f"RMSE at noise 0.6, {flow}", run.score("rmse"), run.recipe)
        sheet.result(
            f"RMSE at noise 0.6, {flow}", runs[0].score("rmse", "moving_average"), "moving_average"
        )
