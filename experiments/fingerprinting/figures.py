"""Fig. 2 and the stress test are experiments. Figs. 3 and 4 are the analysis's own figures."""

from collections.abc import Iterator
from functools import cache

import sptlab
from sptlab.analysis.result import Result
from sptlab.evaluation.base import per_track
from sptlab.methods.fingerprint import plots as fingerprint_plots
from sptlab.methods.fingerprint.states import step_lengths
from sptlab.report.charts import bars

from ..lab import Lab
from ..sheet import OWN, STAND_IN, Sheet
from .stand_ins import simulated

TINY = ["data.test_size=120", "data.validation_size=0", "data.scored_folds=1"]
STRESS = {"low error": "stress", "high error": "stress_noisy", "short tracks": "stress_short"}
PAPER = "paper/fingerprint"
OTHER_DATA = "The simulations' settings are ours, so the published scores are for other tracks."
RECIPES = {"default": "sptlab's default", "paper": "the paper's recipe"}
PANELS = {
    "steps": "step lengths",
    "examples": "some tracks",
    "histograms": "highest-ranked features",
    "pca": "principal components",
    "confusion": "confusion matrix",
    "projection": "linear discriminant",
    "ranking": "ranking of features",
}
# Changes to the paper's recipe, by their names as baselines
VARIANTS = {"top4": "of four features", "no_hmm": "without the HMM", "boosting": "by boosted trees"}
# Beside our default, by model: the name in the results, and in the figure
COMPARED = {
    "fingerprint_paper": ("of the fingerprint", "the paper's 17 features"),
    "fingerprint_no_hmm": ("without the HMM", "those without the HMM's"),
    "cnn": ("of the CNN", "CNN"),
    "bilstm": ("of the BiLSTM", "BiLSTM"),
}
AUTHORS = "fingerprinting/tracks.parquet"


def fig2(lab: Lab, sheet: Sheet) -> None:
    sheet.columns = 4
    sheet.warnings.append(OTHER_DATA)
    for kind, words in {"speed": "two speeds", "alpha": "three exponents"}.items():
        given = f"data=variants_{kind}", *lab.size(TINY, [])
        runs = [lab.train("fingerprint", "baselines.paper=null", *given)]
        runs += [lab.train(PAPER, *given)] if lab.includes(PAPER) else []
        names, pool = runs[0].data.classes, runs[0].data.pool
        labels = per_track([pool], "label").astype(int)
        of_data = fingerprint_plots.steps_and_examples(pool, step_lengths(pool), labels, names)
        for plot in of_data:
            sheet.panel(of_data[plot], f"{words}:\n{PANELS[plot]}")
        for run in runs:
            evaluator = run.evaluator.model_copy(update={"names": names})
            plots = evaluator.plots({"model": run.predict()}, run.data.test)
            for plot in ("histograms", "pca", "confusion"):
                sheet.panel(plots[plot], f"{words}, {run.title}:\n{PANELS[plot]}")
            sheet.result(f"F1, {kind}", run.score("f1"), run.recipe)
            for name in filter(run.config["baselines"].get, VARIANTS):
                sheet.result(f"F1 {VARIANTS[name]}, {kind}", run.score("f1", name), run.recipe)
            for k, variant in enumerate(names):
                sheet.result(f"accuracy, {variant}", run.score(f"recall_{k}"), run.recipe)


def stress(lab: Lab, sheet: Sheet) -> None:
    added = [f"+model@baselines.{model}={model}" for model in COMPARED]
    sizes = lab.size(TINY, ["data.scored_folds=1", "trainer.validations=1"], [])
    for case, data in STRESS.items():
        run = lab.train("fingerprint", f"data={data}", "baselines.paper=null", *added, *sizes)
        scores = {run.title: run.score("f1")}
        sheet.result(f"F1 with sptlab's added features, {case}", run.score("f1"), run.recipe)
        for model, (name, label) in COMPARED.items():
            scores[label] = run.score("f1", model)
            sheet.result(f"F1 {name}, {case}", scores[label], f"model={model}")
        sheet.panel(bars("Macro F1 over four kinds of motion.", scores, xlabel="F1"), case)
    steps = run.config["trainer"]["max_steps"]
    sheet.warnings += [OTHER_DATA, f"The CNN and BiLSTM are small, and train for {steps} steps."]
    if not (path := lab.recording(AUTHORS)):
        sheet.skip("the authors' 800 tracks", f"recordings= holds no {AUTHORS}")
        return
    tracks = sptlab.read(path, dt=1 / 30)
    tracks = tracks[tracks.ids % lab.size(10, 1) == 0]
    for recipe, words in RECIPES.items():
        result = sptlab.analyze("fingerprint", tracks, recipe=recipe, seed=lab.settings.seed)
        sheet.take(result, "confusion", f"the authors' tracks, {words}")
        sheet.result("F1 on the authors' 800 tracks", result.summary["f1"], f"recipe={recipe}")


def fig3(lab: Lab, sheet: Sheet) -> None:
    sheet.columns = 5
    _panels(lab, sheet, ["lipases"], ["steps", "projection", "pca", "confusion", "histograms"])


def fig4(lab: Lab, sheet: Sheet) -> None:
    systems = ["substrates", "transcription factors", "nanoparticles"]
    _panels(lab, sheet, systems, ["projection", "ranking", "examples"])


def _panels(lab: Lab, sheet: Sheet, systems: list[str], plots: list[str]) -> None:
    sheet.mark = OWN if lab.paths else STAND_IN
    for system, recipe, result in _analyses(lab, ["conditions"] if lab.paths else systems):
        for plot in plots:
            sheet.take(result, plot, f"{system}, {RECIPES[recipe]}:\n{PANELS[plot]}")
        sheet.result(f"F1, {system}", result.summary.get("f1"), f"recipe={recipe}")
        sheet.notes.append(f"{system} ({sheet.mark}), {RECIPES[recipe]}: {result.finding}")


def _analyses(lab: Lab, systems: list[str]) -> Iterator[tuple[str, str, Result]]:
    for system in systems:
        for recipe in RECIPES if lab.includes(PAPER) else ["default"]:
            yield system, recipe, _analysis(lab, system, recipe)


@cache
def _analysis(lab: Lab, system: str, recipe: str) -> Result:
    seed, share = lab.settings.seed, lab.size(0.002, 0.25 if system == "lipases" else 1.0, 1.0)
    tracks = lab.tracks or simulated(system, share, seed)
    return sptlab.analyze("fingerprint", tracks, recipe=recipe, seed=seed, **lab.options)
