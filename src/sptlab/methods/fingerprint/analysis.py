"""The fingerprint analysis: compare conditions, cluster tracks, or apply a saved fingerprint."""

from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from statistics import stdev
from typing import Any

import numpy as np
import pandas as pd
import yaml

from sptlab.analysis.conditions import MOST_CONDITIONS, UNKNOWN, Conditions
from sptlab.analysis.result import Estimate, Findings
from sptlab.analysis.survey import Survey
from sptlab.errors import SptlabError
from sptlab.evaluation.metrics import confusions, macro_f1
from sptlab.methods.fingerprint import plots as figures
from sptlab.methods.fingerprint import report
from sptlab.methods.fingerprint.clusters import cluster
from sptlab.methods.fingerprint.comparison import ClassComparison
from sptlab.methods.fingerprint.model import Fingerprint, Recipe
from sptlab.methods.fingerprint.permutation import FOLDS
from sptlab.methods.fingerprint.settings import Settings
from sptlab.methods.fingerprint.states import MeasuredTracks, StepStates
from sptlab.report.confusion import confusion, shares
from sptlab.report.figures import Plot
from sptlab.report.notes import Remark
from sptlab.stats.acquisition import Acquisition
from sptlab.tracks import Tracks

CONFIGS = {"default": "fingerprint.yaml", "paper": "fingerprint_paper.yaml"}
IMPOSSIBLE = 300  # no camera follows steps so different at one frame rate; nm and µm are 1000 apart
SUSPECT = 4  # a pixel is seldom over a quarter of a µm
COMPARED = ("meanSL", "D", "alpha", "persistence", "variability")
TITLES = {
    "ranking": "Features by their weight; auc is how well each separates two classes by itself",
    "confusion": "Confusion matrix",
    "files": "Tracks by file",
    "clusters": "The number of clusters",
    "states": "States of the step length",
}


@dataclass
class _Outcome:
    """`columns` has a row for each usable track."""

    columns: pd.DataFrame
    states: StepStates | None
    model: Fingerprint | None
    estimates: list[Estimate]
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    plots: dict[str, Plot] = field(default_factory=dict)


def run(survey: Survey, settings: Settings) -> Findings:
    """Measure each track's features, and compare, cluster or classify the tracks by them."""
    saved = Fingerprint.load(settings.weights.expanduser()) if settings.weights else None
    conditions = Conditions.of(survey.given, settings)
    if len(conditions.names) > MOST_CONDITIONS and not saved:
        raise SptlabError(
            f"There would be {len(conditions.names)} conditions, and {MOST_CONDITIONS} is the "
            "most. Give a folder or a quoted glob for each condition, or conditions=none."
        )
    survey.skip(conditions.changing, "the label changes along the track")
    measured, usable = MeasuredTracks.of(survey.tracks[survey.usable])
    survey.skip(np.flatnonzero(survey.usable)[~usable], "no motion over two or three frames")
    if not len(measured):
        raise SptlabError(f"No track has a fingerprint; the first is skipped: {survey.skipped[0]}.")
    Acquisition.of(measured.tracks)  # refuses several frame rates
    survey.notes += check_scales(measured)
    rows = np.flatnonzero(survey.usable)
    conditions, text = conditions[rows], conditions.text()
    if saved:
        found = _apply(saved, measured, conditions, survey)
    elif len(conditions.names) > 1:
        found = _compare(_recipe(settings), measured, conditions, settings, survey.notes)
    else:
        found = _cluster(_recipe(settings), measured, settings)

    every = survey.tracks
    table = found.columns.set_axis(rows).reindex(range(len(every)))
    table = table.assign(label=text, predicted=table.get("predicted", ""))
    table["predicted"] = table["predicted"].fillna("")
    used = table.assign(file=every.index()["file"])[survey.usable]
    found.tables["files"] = report.by_file(used, "cluster" if "cluster" in used else "predicted")
    state = np.full(len(every.frames), np.nan)
    if found.states:
        ends = np.isin(np.arange(len(every)), rows)[every.owner] & (every.run_length > 0)
        state[ends] = found.states.path(measured.steps)
        sizes = {"state": range(4), "mean_step": found.states.mean, "sd": found.states.sd}
        found.tables["states"] = pd.DataFrame(sizes)
    return Findings(
        title="Diffusional fingerprint",
        estimates=found.estimates,
        per_track={str(name): values.array for name, values in table.items()},
        per_point={"state": pd.array(state, dtype="Int64")},
        summary=found.summary,
        tables=found.tables,
        shown={name: title for name, title in TITLES.items() if name in found.tables},
        plots=found.plots,
        save_model=found.model.save if found.model else None,
        estimates_of=partial(_medians, table, every),
    )


def _medians(features: pd.DataFrame, like: Tracks, rows: np.ndarray) -> list[Estimate]:
    """What the conditions are compared by, movie by movie, besides the classifier."""
    medians = features.filter(COMPARED)[rows].median()  # the paper's recipe lacks some
    units = {"meanSL": like.unit, "D": f"{like.unit}²/{like.time_unit}^α"}
    meaning = "median over the tracks"
    return [Estimate(n, meaning, medians[n], None, units.get(n, "")) for n in medians.index]


def _recipe(settings: Settings) -> Recipe:
    config = files("sptlab.conf").joinpath("model", CONFIGS[settings.recipe])
    return Recipe.parse(yaml.safe_load(config.read_bytes())["recipe"])


def _predictions(probability: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    predicted = np.array(names, dtype=object)[probability.argmax(axis=1)]
    return {"predicted": predicted, "confidence": probability.max(axis=1)}


def _compare(
    recipe: Recipe,
    every: MeasuredTracks,
    conditions: Conditions,
    settings: Settings,
    notes: list[str],
) -> _Outcome:
    names, known = conditions.names, conditions.labels != UNKNOWN
    measured, labels = every.select(known), conditions.labels[known]
    if settings.clusters:
        raise SptlabError("clusters= is for tracks without conditions. Add conditions=none.")
    sizes = np.bincount(labels, minlength=len(names))
    if sizes.min() < FOLDS:
        raise SptlabError(
            f"The condition {names[sizes.argmin()]!r} has {sizes.min()} usable tracks of "
            f"{settings.min_points} points or more, and a comparison takes {FOLDS}. Give more "
            "tracks, or conditions=none for the features alone."
        )
    model = Fingerprint.fit(recipe, measured, labels, names, settings.seed)
    columns = model.features(every)[recipe.names]
    features = columns[known].reset_index(drop=True)
    test = ClassComparison.of(model, measured, features, conditions[known], settings)
    probability, counts = model.probability(columns), test.counts
    probability[known] = test.probability
    columns = columns.assign(**_predictions(probability, names))
    columns["fold"] = pd.Series(test.split.folds, np.flatnonzero(known), "Int64")

    finding, doubt = report.sentences(test, names, recipe.names)
    length = [report.length_note(test, measured.tracks.lengths, names)]
    notes[:0] = filter(None, [doubt, *length * test.length_separates])
    if not known.all():
        notes.append(
            Remark(f"{np.sum(~known)} tracks have no label. They are predicted, but not scored.")
        )
    summary, ranking, plots = report.rank_features(recipe, features, labels, names)
    summary |= {
        "verdict": test.verdict.value,
        "finding": finding,
        "sentence": f"{finding} {doubt}".strip(),
        "held_out": f"{test.held_out}s",
        "length_separates": test.length_separates,
        "conditions": dict(zip(names, sizes.tolist(), strict=True)),
    }
    tables = {
        "ranking": ranking,
        "confusion": report.confusion_table(counts, names),
        "features": report.quartiles(features, labels, names),
    }
    plots = {"confusion": confusion(counts, names, "condition")} | plots
    plots |= figures.steps_and_examples(measured.tracks, measured.steps, labels, names)
    return _Outcome(columns, model.states, model, _scores(test), summary, tables, plots)


def _scores(test: ClassComparison) -> list[Estimate]:
    counts, unit = test.counts, test.held_out
    each = [macro_f1(fold) for fold in counts if fold.any()]
    recall = np.diag(shares(counts)[0])
    verdict = f"the same at equal localisation error; the verdict: {test.verdict}"
    return [
        Estimate("f1", f"macro F1 on held-out {unit}s", macro_f1(counts.sum(axis=0))),
        Estimate("f1_sd", f"its standard deviation over {len(each)} folds", stdev(each)),
        Estimate("chance", f"F1 with the labels of the {unit}s permuted", test.whole.chance),
        Estimate("p_value", "share of the labellings that score as well", test.whole.p_value),
        Estimate("balanced_accuracy", "mean share of a condition that is found", recall.mean()),
        Estimate("f1_length", "F1 from track length alone", test.length.score),
        Estimate("f1_equal_length", "F1 of tracks cut to the same lengths and gaps", test.cut_f1),
        Estimate("p_equal_length", "its p-value", test.motion.p_value),
        Estimate("p_equal_error", verdict, test.equal_error.p_value),
    ]


def _cluster(recipe: Recipe, measured: MeasuredTracks, settings: Settings) -> _Outcome:
    states = StepStates.fit(measured.steps)
    features = measured.features(states, recipe.added)[recipe.names]
    labels, evidence = cluster(measured.own, settings.clusters, settings.seed)
    names = [f"cluster {k}" for k in range(labels.max() + 1)]
    origin = "as given" if settings.clusters else "as many as are clear"
    found = _Outcome(
        features.assign(cluster=pd.array(labels, dtype="Int64")),
        states,
        None,
        [Estimate("clusters", f"groups of tracks with like features, {origin}", len(names))],
        tables={"clusters": evidence, "features": report.quartiles(features, labels, names)},
    )
    sentence = "There are no conditions to compare, and the tracks form no clear clusters."
    if len(names) > 1:
        found.model = Fingerprint.fit(recipe, measured, labels, names, settings.seed, states)
        found.summary, found.tables["ranking"], found.plots = report.rank_features(
            recipe, features, labels, names
        )
        sentence = (
            f"There are no conditions to compare. Of {len(names)} clusters, "
            f"{report.differences(features, labels, names)}. Clusters differ because they were "
            "sorted to, so they have no F1."
        )
    elif len(labels) > 3:
        found.plots["pca"] = figures.principal_components(recipe.scaled(features), labels, names)
    found.summary |= {"clusters": len(names), "finding": sentence, "sentence": sentence}
    found.plots |= figures.steps_and_examples(measured.tracks, measured.steps, labels, names)
    return found


def _apply(
    model: Fingerprint, measured: MeasuredTracks, given: Conditions, survey: Survey
) -> _Outcome:
    model.header.acquisition.require(measured.tracks, "The fingerprint was")
    names, features = model.header.classes, model.features(measured)
    outside = model.unfamiliar(features)
    strange, rows = np.any(list(outside.values()), axis=0), np.flatnonzero(survey.usable)
    if 2 * strange.sum() > len(strange):
        worst = max(outside, key=lambda name: outside[name].sum())
        raise SptlabError(
            f"{strange.sum()} of {len(strange)} tracks lie far outside those that the fingerprint "
            f"learnt from, mostly in {worst}, and none of its classes describes them. Check the "
            "units, or give them together with the earlier files and leave out weights=."
        )
    for name, which in outside.items():
        survey.skip(rows[which], f"unlike the tracks that the fingerprint learnt from, in {name}")
    probability = model.probability(features)
    predicted, known = probability.argmax(axis=1), ~strange
    columns = features[model.header.recipe.names].join(
        pd.DataFrame(_predictions(probability, names))[known]
    )
    shares = np.bincount(predicted[known], minlength=len(names)) / known.sum()
    estimates = [
        Estimate(f"share_{k}", f"of the tracks are most like {name}", shares[k])
        for k, name in enumerate(names)
    ]
    found = _Outcome(columns, model.states, None, estimates, {"classes": names})
    survey.notes.append(
        "Each track gets the likeliest of the saved classes, even if it belongs to none. Classes "
        "that overlap share their tracks, so these shares are not those of a mixture."
    )
    labels = np.append(pd.Index(names).get_indexer(given.names), UNKNOWN)[given.labels]
    scored = known & (labels != UNKNOWN)
    if len(np.unique(labels[scored])) > 1:
        counts = confusions(labels[scored], predicted[scored], 0 * labels[scored], len(names))
        meaning = "macro F1 against these labels; too high if it learnt from these movies"
        estimates.insert(0, Estimate("f1", meaning, macro_f1(counts[0])))
        found.tables["confusion"] = report.confusion_table(counts, names)
        found.plots["confusion"] = confusion(counts, names, "condition")
    shown = measured.select(known)
    found.plots |= figures.steps_and_examples(shown.tracks, shown.steps, predicted[known], names)
    return found


def check_scales(measured: MeasuredTracks) -> list[str]:
    """Refuse, or note, files whose steps and whose fields of view differ by the same factor."""
    tracks = measured.tracks
    step = measured.own["meanSL"].groupby(tracks.source).median()
    places = pd.Series(tracks.positions[tracks.offsets[:-1], 0]).groupby(tracks.source)
    field, ends = places.max() - places.min(), [step.idxmax(), step.idxmin()]
    ratio, (large, small) = step.max() / step.min(), (tracks.sources[k].name for k in ends)
    fact = f"The steps of {large} are {ratio:.3g} times those of {small}"
    mend = "Convert the files to one unit, or state each one's in its header, as in `x (nm)`."
    if ratio > IMPOSSIBLE:
        raise SptlabError(f"{fact}, so they must be in different units. {mend}")
    wide, narrow = field[ends]
    if ratio > SUSPECT and narrow > 0 and np.isclose(wide / narrow, ratio, rtol=0.5):
        return [f"{fact}, and so is its field of view. Are they in different units? {mend}"]
    return []
