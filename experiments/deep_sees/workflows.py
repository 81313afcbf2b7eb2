"""Figs. 4 and 5: the paper's steps through `sptlab analyze segment`, on any tracks."""

import hashlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import sptlab
from sptlab.analysis.result import Result
from sptlab.errors import unknown
from sptlab.methods.segment.evaluator import class_scores, matched
from sptlab.report.charts import curves
from sptlab.stats.rolling import rolling_sigma
from sptlab.stats.segments import NO_STATE
from sptlab.tracks import Tracks
from sptlab.training.config import compose

from ..lab import Lab
from ..sheet import OWN, STAND_IN, Sheet
from . import standins
from .runs import DEFAULT, PAPER

MASK = {"alpha": 0.2, "error": 0.2}


def _learnt(lab: Lab, tracks: Tracks, **options: Any) -> tuple[Result, Path, str]:
    """An analysis, the folder of its model, and the recipe: the paper's if it has a budget."""
    recipe, experiment = ("paper", PAPER) if lab.budget else ("default", DEFAULT)
    config = compose([f"experiment={experiment}"])
    steps, whole = lab.steps(experiment), config["trainer"]["max_steps"]
    options |= {"recipe": recipe, "seed": lab.settings.seed, "trainer": {"max_steps": steps}}
    read = [tracks.positions, tracks.frames, tracks.offsets, tracks.dt]
    read += [tracks.channels[name].astype(float) for name in options.get("channels") or ()]
    content = hashlib.sha256(b"".join(values.tobytes() for values in read)).hexdigest()
    folder = lab.folder("analyze-segment", config, options, content, tracks.unit, tracks.time_unit)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as partial:
            _saved(sptlab.analyze("segment", tracks, **options), Path(partial, "model")).rename(
                folder
            )
    label = f"analyze segment recipe={recipe}" + (f", {steps} of {whole} steps" * (steps != whole))
    return sptlab.analyze("segment", tracks, weights=folder), folder, label


def _saved(result: Result, folder: Path) -> Path:
    assert result.save_model
    folder.mkdir()
    result.save_model(folder)
    return folder


def _columns(lab: Lab, option: str, usual: str) -> list[str]:
    """The user's columns for an option; none if they lack the usual ones."""
    names, has = str(lab.options.get(option, usual)).split(","), lab.tracks and lab.tracks.channels
    for name in set(names) - set(has or ()):
        if lab.tracks and option in lab.options:
            raise unknown("column", name, has or ["none"])
        return []
    return names


def _states(result: Result) -> np.ndarray:
    return result.tables["points"]["state"].to_numpy(int, na_value=NO_STATE)


def _most_upright(result: Result, angle: list[str]) -> int:
    """The state of the least mean angle; without an angle, the slowest."""
    means = result.tables["points"].groupby("state")[angle[0] if angle else "frame"].mean()
    return int(means.idxmin() if angle else means.index[0])


def fig4(lab: Lab, sheet: Sheet) -> None:
    sheet.mark = OWN if lab.tracks else STAND_IN
    sheet.skip("the paper's (a)", "It is a drawing of the set-up.")
    rng = np.random.default_rng(lab.settings.seed)
    tracks = lab.tracks or standins.cell_entry(lab.size(3000, 15_000), rng)
    angle = _columns(lab, "angle", "angle") if lab.tracks else ["angle"]
    coarse, weights, recipe = _learnt(lab, tracks, states=4, channels=angle or None)
    if lab.budget:  # our default needs no mask, and chooses the number of finer states
        coarse = sptlab.analyze("segment", tracks, weights=weights, mask=MASK)
    chosen, finer = _most_upright(coarse, angle), 13 if lab.budget else None
    stays, fine = coarse.tables["segments"], coarse
    if stays["n_points"][stays["state"] == chosen].max() >= 2 * coarse.summary["window"]:
        with TemporaryDirectory() as folder:
            saved = _saved(coarse, Path(folder, "coarse"))
            fine = sptlab.analyze("segment", tracks, weights=saved, recluster=chosen, states=finer)
    event = _most_upright(fine, angle)
    sheet.notes.append(
        f"State {chosen} is "
        + ("too brief to divide" if fine is coarse else f"divided into {fine.summary['states']}")
        + f", and state {event} is taken for the event: each "
        + ("has the least mean angle." if angle else "is the slowest, as there is no angle column.")
    )
    typical = "channel_0" if angle else "windows"
    titles = {typical: "angles" if angle else "windows", "msd": "MSD", "tracks": "the track"}
    for name, title in titles.items():
        sheet.take(coarse, name, f"Four states: {title}" + ", masked" * bool(lab.budget))
    sheet.take(
        fine, typical if typical in fine.plots else "windows", f"State {chosen}, divided further"
    )

    found = _states(fine) == event
    own = tracks.owner == np.bincount(tracks.owner, found).argmax()
    time = tracks.frames * tracks.dt[tracks.owner]
    shown = {f"x ({tracks.unit})": tracks.positions[:, 0]} | {a: tracks.channels[a] for a in angle}
    for label, values in shown.items():
        parts = {"track": own, "event found": own & found}
        series = {n: (time[own], np.where(part, values, np.nan)[own]) for n, part in parts.items()}
        axes = {"xlabel": f"time ({tracks.time_unit})", "ylabel": label}
        plot = curves("The track that holds most of it.", series, "-", **axes)
        sheet.panel(plot, f"The event in the {'angle' if label in angle else 'position'}")
    sheet.result(
        "share of the points that are masked", np.mean(_states(coarse) == NO_STATE), recipe
    )
    sheet.result("share of the points in the event", found.mean(), recipe)
    if not lab.tracks:
        planted = tracks.channels["truth"]
        sheet.result("precision of the event", planted[found].mean(), recipe)
        sheet.result("recall of the event", found[planted].mean(), recipe)


def fig5(lab: Lab, sheet: Sheet) -> None:
    sheet.mark = OWN if lab.tracks else STAND_IN
    sheet.skip("the paper's (a)", "It is a drawing of the set-up.")
    rng = np.random.default_rng(lab.settings.seed)
    tracks = lab.tracks or standins.enzymes(lab.size(2, 40), rng)
    trainer = {"max_steps": lab.steps("segment")}
    moving = sptlab.analyze("segment", tracks, states=3, seed=lab.settings.seed, trainer=trainer)
    titles = {"windows": "typical windows", "tracks": "tracks by state", "along_track": "one track"}
    for plot, title in titles.items():
        sheet.take(moving, plot, f"Translation: {title}")
    _score(sheet, "F1 of translation", tracks, _states(moving), "analyze segment")

    if not (names := _columns(lab, "intensities", "Ix,Iy")):
        sheet.mark, names = STAND_IN, ["Ix", "Iy"]
        tracks = standins.droplets(lab.size(1, 15), rng)
    intensities = np.column_stack([tracks.channels[name] for name in names]).astype(float)
    change = np.diff(intensities, axis=0, prepend=np.nan)
    sigma = rolling_sigma(tracks, np.where(tracks.run_length[:, None], change, np.nan), 30)
    sigma = pd.Series(sigma).bfill().fillna(0).to_numpy() / np.sqrt(2)
    rods = _smoothed(lab, tracks, names) if lab.budget else tracks
    channels = list(rods.channels) if lab.budget else names
    turning, _, recipe = _learnt(lab, rods, states=3, channels=channels, positions="unused")
    _rotation(sheet, tracks, names[0], sigma, turning)
    _score(sheet, "F1 of rotation", tracks, _states(turning), recipe)
    if sheet.mark == STAND_IN:
        plain = KMeans(3, random_state=lab.settings.seed).fit_predict(sigma[:, None])
        _score(sheet, "F1 of rotation", tracks, plain, "k-means on σ alone")


def _smoothed(lab: Lab, tracks: Tracks, names: list[str]) -> Tracks:
    """The paper's first pass: the denoised intensities, and the local size σ of what it removed."""
    points = _learnt(lab, tracks, states=3, channels=names, positions="unused")[0].tables["points"]
    inputs = {name: points[f"{name}_denoised"] for name in names} | {"σ": points["residual_sigma"]}
    return replace(tracks, channels={name: v.to_numpy(float) for name, v in inputs.items()})


def _rotation(sheet: Sheet, tracks: Tracks, name: str, sigma: np.ndarray, found: Result) -> None:
    """`sigma` is the local size of the intensities' change from frame to frame."""
    varied = pd.Series(sigma).groupby(tracks.owner).std().fillna(0).idxmax()
    own = np.flatnonzero(tracks.owner == varied)[:1000]
    time = tracks.frames[own] * tracks.dt[0]
    series = {name: (time, tracks.channels[name][own]), "σ": (time, sigma[own])}
    axes = {"xlabel": f"time ({tracks.time_unit})", "ylabel": "intensity"}
    plot = curves("The track whose σ varies most.", series, "-", **axes)
    sheet.panel(plot, "Rotation: one rod's intensity")
    sheet.take(found, "channel_0_change", "Rotation: changes of intensity")
    files, means = found.tables["files"], pd.Series(sigma).groupby(_states(found)).mean()
    shares = {
        f"state {k}, σ = {s:.2g}": (files["file"], files[f"share_{k}"])
        for k, s in means.items()
        if k != NO_STATE
    }
    caption = "The share of each state, by file; a low σ is slow rotation."
    sheet.panel(
        curves(caption, shares, "o-", xlabel="file", ylabel="share"), "Rotation: states by sample"
    )


def _score(sheet: Sheet, quantity: str, tracks: Tracks, states: np.ndarray, recipe: str) -> None:
    if sheet.mark == STAND_IN:
        true = tracks.channels["truth"]
        scores = class_scores(true, matched(true, states), tracks.lengths)
        sheet.result(quantity, scores["f1"], recipe)
