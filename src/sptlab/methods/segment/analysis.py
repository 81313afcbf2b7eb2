"""`analyze segment`: learn or load states of motion, label every point, and tabulate the states."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.analysis.camera import camera_estimates
from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.methods.segment import plots
from sptlab.methods.segment.autoregressive_hmm import doubts
from sptlab.methods.segment.model import Segmentation
from sptlab.methods.segment.paper_recipe import CosineFinder
from sptlab.methods.segment.settings import Settings
from sptlab.methods.segment.tables import segment_table, shares, state_table, transition_table
from sptlab.stats.rolling import rolling_sigma
from sptlab.stats.segments import NO_STATE, camera_of, segments
from sptlab.tracks import AXES, Tracks


def run(survey: Survey, settings: Settings) -> Findings:
    every = survey.tracks
    if not survey.usable.any():
        raise SptlabError(f"No track can be segmented; the first is skipped: {survey.skipped[0]}.")
    tracks, points = every.select(survey.usable), np.flatnonzero(survey.usable[every.owner])
    source = tracks.sources[tracks.source[0]]
    known_camera = settings.known_camera(source)
    model, criteria = obtain(tracks, settings)
    labels = model.label(tracks)
    stays, inside = segments(tracks, labels.state)
    if not len(stays):
        raise SptlabError("No point of these tracks is in a state of the model.")
    state = labels.state[inside[stays.offsets[:-1]]]
    camera = camera_of(stays, *known_camera)
    switches = model.switches(tracks, labels)

    values = {"state": np.where(labels.state == NO_STATE, np.nan, labels.state)}
    values |= {"confidence": labels.confidence} | _denoised(model, tracks, camera.best.noise)
    per_point = blank(len(every.frames), *values)
    fill(per_point, points, values)
    per_track = shares(every.owner, len(every), per_point["state"], model.count)
    survey.skip(np.isnan(per_track["share_0"]), "no point has a state")
    by_file = shares(tracks.source[tracks.owner], len(tracks.sources), labels.state, model.count)
    tables = {
        "states": state_table(tracks, labels, switches, camera),
        "transitions": transition_table(switches, tracks.dt[0]),
        "files": pd.DataFrame({"file": [source.name for source in tracks.sources]} | by_file),
        "segments": segment_table(stays, state, labels.confidence[inside]),
    }
    time = tracks.time_unit
    shown = {
        "states": f"States, from slow to fast (D in {tracks.unit}²/{time}, dwell in {time})",
        "transitions": f"Transitions (rate per {time})",
        "files": "Share of each state, by file",
    }
    if criteria is not None:
        tables["criteria"], shown["criteria"] = criteria, "The number of states"
    tested = criteria is not None and "verdict" in criteria
    survey.notes[:0] = against = doubts(criteria, model.count) if tested else []
    if isinstance(model.finder, CosineFinder) and model.count > 1:
        survey.notes.append(
            "The published recipe finds as many states as it is asked for, even in diffusion, "
            "and sorting windows makes their D and alpha differ. The default recipe tests them."
        )
    if missing := len(tracks.frames) - len(inside):
        survey.notes.append(
            f"{missing} of {len(tracks.frames)} points have no state: they are masked, in a state "
            "that was left out, or in no whole window. Shares are of the other points."
        )
    chosen = tested and not settings.states
    origin = "as many as the tracks can tell apart" if chosen else "as given or saved"
    origin += "; in doubt, see the notes" * bool(against)
    per_point["state"] = pd.array(per_point["state"], dtype="Int64")
    return Findings(
        title="States of motion",
        estimates=[
            Estimate("states", f"number of states, {origin}", model.count),
            *(e for row in tables["states"].to_dict("records") for e in _headline(row, tracks)),
            *camera_estimates(camera, source, tracks.unit),
        ],
        per_track=per_track,
        per_point=per_point,
        summary={"states": model.count, "window": model.network.architecture.window},
        tables=tables,
        shown=shown,
        plots=plots.describe(model, tracks, values, stays, state, tables),
        save_model=model.save,
    )


def _denoised(model: Segmentation, tracks: Tracks, noise: float) -> dict[str, np.ndarray]:
    """The denoised series, the channels that were read, and the local size of what was removed."""
    denoised = model.denoise(tracks, noise)
    channels = {name: tracks.channels[name] for name in model.network.channels}
    raw = dict(zip(AXES, tracks.positions.T, strict=False)) | channels
    columns = channels | {f"{name}_denoised": values for name, values in denoised.items()}
    alike = [name for name in denoised if name not in channels] or list(denoised)  # one unit
    if alike:
        residual = np.stack([raw[name] - denoised[name] for name in alike], axis=1)
        columns["residual_sigma"] = rolling_sigma(
            tracks, residual, model.network.architecture.window
        )
    return columns


def _headline(row: dict, tracks: Tracks) -> list[Estimate]:
    k, time = row["state"], tracks.time_unit
    kinds = {
        "share": ("share of the labelled points", ""),
        "D": ("slope of the MSD at lags 1 to 10", f"{tracks.unit}²/{time}"),
        "alpha": ("MSD ∝ time^alpha", ""),
        "dwell": ("mean stay", time),
    }
    return [
        Estimate(
            f"{name}_{k}",
            f"state {k}: {meaning}",
            row[name],
            (row[f"{name}_q05"], row[f"{name}_q95"]) if f"{name}_q05" in row else None,
            unit,
        )
        for name, (meaning, unit) in kinds.items()
        if name != "dwell" or np.isfinite(row["dwell_q05"])
    ]


WINDOWS = range(30, 3, -1)
EXPERIMENTS = {"default": "segment", "paper": "paper/segment", "compact": "segment_compact"}


def obtain(tracks: Tracks, settings: Settings) -> tuple[Segmentation, pd.DataFrame | None]:
    """The model, and the evidence on the number of states if they were looked for."""
    if settings.weights is None:
        return _train(tracks, settings)
    model = Segmentation.load(settings.weights.expanduser())
    named = settings.drop or settings.recluster or []
    if max(named, default=0) >= model.count:
        raise SptlabError(f"{settings.weights} has the states 0 to {model.count - 1} only.")
    within = [k for k in range(model.count) if (k in named) == (not settings.drop)]
    if named and not within:
        raise SptlabError("drop= leaves no state. Name fewer.")
    if settings.mask:
        if not isinstance(model.finder, CosineFinder) or named or model.kept:
            raise SptlabError("mask= needs a run of recipe=paper, before drop= and recluster=.")
        model = replace(model, finder=model.finder.model_copy(update={"mask": settings.mask}))
    elif not named and settings.states in (None, model.count):
        return model.adapted(tracks), None
    count = settings.states or (None if named else model.count)
    model, found = model.with_states(tracks, count, settings.seed, within or None)
    return model, found.criteria


def _train(tracks: Tracks, settings: Settings) -> tuple[Segmentation, pd.DataFrame]:
    from sptlab.methods.segment.estimator import learn

    given = {
        "experiment": EXPERIMENTS[settings.recipe],
        "seed": settings.seed,
        "model.seeds": settings.seeds,
        "trainer.max_steps": settings.trainer and settings.trainer.max_steps,
    }
    network = settings.model_dump(include={"channels", "positions"}, exclude_none=True)
    network["window"] = settings.window or _window(tracks, 2 if settings.recipe == "default" else 1)
    model, found = learn(
        tracks,
        settings.states,
        [f"{key}={value}" for key, value in given.items() if value is not None],
        network=network,
        finder=settings.model_dump(include={"mask"}, exclude_none=True),
    )
    return model, found.criteria


def _window(tracks: Tracks, in_a_row: int) -> int:
    """The longest with which half of the points lie in gap-free stretches of enough windows."""
    stretches = np.bincount(np.cumsum(tracks.run_length == 0))
    typical = np.quantile(stretches, 0.5, weights=stretches, method="inverted_cdf")
    return next((window for window in WINDOWS if in_a_row * window <= typical), WINDOWS[-1])
