"""`analyze segment`: learn or load states of motion, label every point, and tabulate the states.

All the files share one set of states, so that they can be compared.
"""

from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import yaml

from sptlab.analysis.camera import camera_estimates, fit_cameras
from sptlab.analysis.result import Estimate, Findings, blank, fill
from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.methods.segment import features, plots, tables
from sptlab.methods.segment.model import SAMPLE, HmmFinder, Labels, Segmentation
from sptlab.methods.segment.paper_recipe import CosineFinder
from sptlab.methods.segment.search import Verdict
from sptlab.methods.segment.settings import Settings
from sptlab.methods.segment.windows import WINDOW, fitting_window
from sptlab.report.notes import Remark
from sptlab.stats.acquisition import Acquisition
from sptlab.stats.camera import CameraFit
from sptlab.stats.rolling import rolling_sigma
from sptlab.stats.segments import NO_STATE, Switches, sample, segments
from sptlab.tracks import AXES, Tracks

STATE = "state found"  # a channel, by which a sample of points keeps its labels
EXPERIMENTS = {"default": "segment", "paper": "paper/segment", "compact": "segment_compact"}


def run(survey: Survey, settings: Settings) -> Findings:
    """Segment the usable tracks of a survey."""
    every = survey.tracks
    if not survey.usable.any():
        raise SptlabError(f"No track can be segmented; the first is skipped: {survey.skipped[0]}.")
    used = survey.usable
    tracks, points = every[used], np.flatnonzero(used[every.owner])
    source = tracks.sources[tracks.source[0]]
    settings.known_camera(source)  # refuses a wrong one before anything is trained
    model, criteria = obtain_model(tracks, settings)
    labels = model.label(tracks)
    stays, inside = segments(tracks, labels.state)
    if not len(stays):
        raise SptlabError("No point of these tracks is in a state of the model.")
    camera = _common_camera(stays, settings, survey.notes)

    values = {"state": np.where(labels.state == NO_STATE, np.nan, labels.state)}
    values |= {"confidence": labels.confidence} | _denoised(model, tracks, camera.best.noise)
    per_point = blank(len(every.frames), *values)
    fill(per_point, points, values)
    per_track = tables.shares(every.owner, len(every), per_point["state"], model.count)
    per_point["state"] = pd.array(per_point["state"], dtype="Int64")
    survey.skip(np.isnan(per_track["share_0"]), "no point has a state")

    result = _tables(model, tracks, labels, camera)
    result |= {} if criteria is None else {"criteria": criteria}
    tested = criteria is not None and "verdict" in criteria
    survey.notes[:0] = against = doubts(result["criteria"]) if tested else []
    survey.notes += _notes(model, labels, result["states"])
    chosen = tested and not settings.states
    origin = "as many as the tracks can tell apart" if chosen else "as given or saved"
    origin += "; in doubt, see the warnings" * bool(against)
    state = labels.state[inside[stays.offsets[:-1]]]
    return Findings(
        title="States of motion",
        estimates=[
            Estimate("states", f"number of states, {origin}", model.count),
            *(e for row in result["states"].to_dict("records") for e in _headline(row, tracks)),
            *camera_estimates(camera, source, tracks.unit),
        ],
        per_track=per_track,
        per_point=per_point,
        summary={"states": model.count, "window": model.window, "labelled_by": model.labelled_by},
        tables=result,
        shown={name: title for name, title in _titles(tracks).items() if name in result},
        plots=plots.describe(model, tracks, values, stays, state, result),
        save_model=model.save,
        estimates_of=lambda rows: _estimates_of(tracks, rows[used], labels, model.count, camera),
    )


def obtain_model(tracks: Tracks, settings: Settings) -> tuple[Segmentation, pd.DataFrame | None]:
    """A new model or an earlier one, and the evidence on its states if they were looked for."""
    if settings.weights is None:
        return _learn(tracks, settings)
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


def _learn(tracks: Tracks, settings: Settings) -> tuple[Segmentation, pd.DataFrame]:
    window = settings.window or fitting_window(tracks, 1 if settings.published else 2, WINDOW)
    if settings.recipe == "hmm":
        config = files("sptlab.conf").joinpath("model/autoregressive_hmm.yaml").read_bytes()
        finder = HmmFinder.parse(yaml.safe_load(config)["finder"] | {"window": window})
        model = Segmentation(None, finder, Acquisition.of(tracks))
        model, found = model.with_states(tracks, settings.states, settings.seed)
        return model, found.criteria

    from sptlab.methods.segment.estimator import learn  # it imports Lightning

    given = {
        "experiment": EXPERIMENTS[settings.recipe],
        "seed": settings.seed,
        "model.seeds": settings.seeds,
        "trainer.max_steps": settings.trainer and settings.trainer.max_steps,
    }
    network = settings.model_dump(include={"channels", "positions"}, exclude_none=True)
    model, found = learn(
        tracks,
        settings.states,
        [f"{key}={value}" for key, value in given.items() if value is not None],
        shorten=settings.recipe == "default" and not settings.trainer,
        network=network | {"window": window},
        finder=settings.model_dump(include={"mask"}, exclude_none=True),
    )
    return model, found.criteria


def _common_camera(stays: Tracks, settings: Settings, notes: list[str]) -> CameraFit:
    """One camera for all files, from stretches that each hold one kind of motion."""
    source = stays.sources[stays.source[0]]
    if stays.source[-1] != stays.source[0]:
        source = replace(source, name="the files together")
    pooled = replace(stays, sources=(source,), source=np.zeros_like(stays.source))
    return fit_cameras(pooled, settings, notes)[0]


def _denoised(model: Segmentation, tracks: Tracks, noise: float) -> dict[str, np.ndarray]:
    """The denoised series, the channels that were read, and the local size of what was removed."""
    denoised = model.denoise(tracks, noise)
    channels = {name: tracks.channels[name] for name in model.channels}
    raw = dict(zip(AXES, tracks.positions.T, strict=False)) | channels
    columns = channels | {f"{name}_denoised": values for name, values in denoised.items()}
    alike = [name for name in denoised if name not in channels] or list(denoised)  # one unit
    if alike:
        residual = np.stack([raw[name] - denoised[name] for name in alike], axis=1)
        columns["residual_sigma"] = rolling_sigma(tracks, residual, model.window)
    return columns


def _tables(
    model: Segmentation, tracks: Tracks, labels: Labels, camera: CameraFit
) -> dict[str, pd.DataFrame]:
    stays, inside = segments(tracks, labels.state)
    state, switches = labels.state[inside], model.switches(tracks, labels)
    dwells = tables.dwell_times(tracks, switches)
    file = tracks.source[tracks.owner]
    by_file = tables.shares(file, len(tracks.sources), labels.state, model.count)
    result = {
        "states": tables.state_table(tracks, labels, dwells, camera),
        "transitions": tables.transition_table(switches, dwells, tracks.dt[0]),
        "files": pd.DataFrame({"file": [source.name for source in tracks.sources]} | by_file),
        "segments": tables.segment_table(
            stays, state[stays.offsets[:-1]], labels.confidence[inside]
        ),
    }
    if model.count > 1:
        stays = sample(replace(stays, channels={**stays.channels, STATE: state}), SAMPLE)
        state = stays.channels[STATE]
        measures = features.motion_features(stays, state) if model.reads_positions else []
        measures += [f for name in model.channels for f in features.channel_features(stays, name)]
        result["features"] = features.feature_table(measures, state, model.count)
    return result


def _titles(tracks: Tracks) -> dict[str, str]:
    time = tracks.time_unit
    return {
        "states": "States, from slow to fast",
        "features": f"What tells the states apart (step_length in {tracks.unit})",
        "transitions": f"Transitions (rate per {time})",
        "files": "Share of the points in each state, by file",
        "criteria": "The number of states",
    }


def _notes(model: Segmentation, labels: Labels, states: pd.DataFrame) -> list[str]:
    notes: list[str] = []
    if model.count > 1:
        notes.append(
            Remark(
                "The shares count points, not molecules. Slow molecules stay in focus longer and "
                "give more points, so a share is no bound fraction; `analyze populations` gives "
                "that."
            )
        )
    if isinstance(model.finder, CosineFinder) and model.count > 1:
        notes.append(
            "The published recipe finds as many states as it is asked for, even in diffusion, "
            "and sorting windows makes their D and alpha differ. The default recipe tests them."
        )
    for state in states["state"][states["dwell"].isna() & states["dwell_q05"].notna()]:
        notes.append(
            f"The tracks are too short to show how long state {state} lasts. Its mean stay is "
            "given as a lower bound."
        )
    if missing := np.count_nonzero(labels.state == NO_STATE):
        notes.append(
            f"{missing} of {len(labels.state)} points have no state: they are masked, lack a "
            "channel, are in a state that was left out, or are in no whole window. Shares are of "
            "the other points."
        )
    return notes


def _estimates_of(
    tracks: Tracks, rows: np.ndarray, labels: Labels, count: int, camera: CameraFit
) -> list[Estimate]:
    """The estimates of the tracks in a mask, such as one movie's, under the states of all."""
    points = rows[tracks.owner]
    part, own = tracks[rows], Labels(labels.state[points], labels.confidence[points])
    if (own.state == NO_STATE).all():
        return []
    dwells = tables.dwell_times(part, Switches.of(part, own.state, count))
    states = tables.state_table(part, own, dwells, camera)
    return [e for row in states.to_dict("records") for e in _headline(row, part)]


def _headline(row: dict[Any, Any], tracks: Tracks) -> list[Estimate]:
    k, time = row["state"], tracks.time_unit
    kinds = {
        "share": ("share of the labelled points, not of the molecules", ""),
        "D": ("slope of the MSD at lags 1 to 10", f"{tracks.unit}²/{time}"),
        "alpha": ("MSD ∝ time^alpha", ""),
        "dwell": ("mean stay" + ", a lower bound only" * bool(np.isnan(row["dwell"])), time),
    }
    return [
        Estimate(
            f"{name}_{k}",
            f"state {k}: {meaning}",
            row[name],
            (row[f"{name}_q05"], row[f"{name}_q95"]),
            unit,
        )
        for name, (meaning, unit) in kinds.items()
        if name != "dwell" or np.isfinite(row["dwell_q05"])
    ]


def doubts(criteria: pd.DataFrame) -> list[str]:
    """Sentences on what the table of a search says against the states that were chosen."""
    chosen = criteria[criteria["chosen"]].iloc[0]
    states, own = chosen["states"], criteria[criteria["model"] == chosen["model"]]
    if chosen["verdict"] != Verdict.SOUND:
        return [
            f"The tracks do not bear out {states} states: {chosen['verdict']}. Differences among "
            "these states may come from the sorting alone. Leave out states= to have the number "
            "chosen."
        ]
    more = own[(own["states"] > states) & (own["verdict"] != Verdict.NO_GAIN)]
    return [
        f"{row.states} states fit the steps better than {states}, but were not taken: "
        f"{row.verdict}. The motion varies more than the states show; states={row.states} "
        "forces them."
        for row in more.head(1).itertuples()
    ]
