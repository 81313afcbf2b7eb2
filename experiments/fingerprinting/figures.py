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
ONLY_17 = "the 17 features"
# Beside our default: the name in the results, and the model.
COMPARED = {
    "of the fingerprint": "fingerprint_paper",
    "without the HMM": "fingerprint_no_hmm",
    "of the CNN": "cnn",
    "of the BiLSTM": "bilstm",
}
AUTHORS = "fingerprinting/tracks.parquet"


def fig2(lab: Lab, sheet: Sheet) -> None:
    sheet.columns = 5
    for kind in ("speed", "alpha"):
        for run in lab.runs("fingerprint", f"data=variants_{kind}", *lab.size(TINY, [])):
            names, pool = run.data.classes, run.data.pool
            evaluator = run.evaluator.model_copy(update={"names": names})
            plots = evaluator.plots({"model": run.predict()}, run.data.test)
            labels = per_track([pool], "label").astype(int)
            plots |= fingerprint_plots.steps_and_examples(pool, step_lengths(pool), labels, names)
            for plot in ("steps", "examples", "histograms", "pca", "confusion"):
                sheet.panel(plots[plot], f"{kind}, {run.recipe}")

            others = {
                n: f"{run.recipe}: {n.replace('paper', ONLY_17)}" for n in run.config["baselines"]
            }
            for name, recipe in ({"model": run.recipe} | others).items():
                sheet.result(f"F1, {kind}", run.score("f1", name), recipe)
            for k, variant in enumerate(names):
                sheet.result(f"accuracy, {variant}", run.score(f"recall_{k}"), run.recipe)


def stress(lab: Lab, sheet: Sheet) -> None:
    added = [f"+model@baselines.{model}={model}" for model in COMPARED.values()]
    sizes = lab.size(TINY, ["data.scored_folds=1", "trainer.validations=1"], [])
    for case, data in STRESS.items():
        run = lab.train("fingerprint", f"data={data}", "baselines.paper=null", *added, *sizes)
        scores = {"fingerprint": run.score("f1")}
        sheet.result(f"F1 of the fingerprint, {case}", run.score("f1"), run.recipe)
        for name, model in COMPARED.items():
            scores[model] = run.score("f1", model)
            sheet.result(f"F1 {name}, {case}", scores[model], f"model={model}")
        sheet.panel(bars("Macro F1 over four kinds of motion.", scores, xlabel="F1"), case)
    sheet.notes.append(
        "The paper's supplement is not at hand, so the simulations' ranges are ours."
    )
    if not (path := lab.recording(AUTHORS)):
        sheet.skip("the authors' 800 tracks", f"recordings= holds no {AUTHORS}")
        return
    tracks = sptlab.read(path, dt=1 / 30)
    tracks = tracks[tracks.ids % lab.size(10, 1) == 0]
    for recipe in ("default", "paper"):
        result = sptlab.analyze("fingerprint", tracks, recipe=recipe, seed=lab.settings.seed)
        sheet.take(result, "confusion", f"the authors' tracks, recipe={recipe}")
        sheet.result("F1 on the authors' 800 tracks", result.summary["f1"], f"recipe={recipe}")


def fig3(lab: Lab, sheet: Sheet) -> None:
    _panels(lab, sheet, ["lipases"], ["steps", "projection", "pca", "confusion", "histograms"])


def fig4(lab: Lab, sheet: Sheet) -> None:
    systems = ["substrates", "transcription factors", "nanoparticles"]
    _panels(lab, sheet, systems, ["projection", "ranking", "examples"])


def _panels(lab: Lab, sheet: Sheet, systems: list[str], plots: list[str]) -> None:
    sheet.mark = OWN if lab.paths else STAND_IN
    for system, recipe, result in _analyses(lab, ["conditions"] if lab.paths else systems):
        for plot in plots:
            sheet.take(result, plot, system if recipe == "default" else f"{system}, paper's recipe")
        sheet.result(f"F1, {system}", result.summary.get("f1"), f"recipe={recipe}")
        sheet.notes.append(f"{system} ({sheet.mark}): {result.summary['sentence']}")


def _analyses(lab: Lab, systems: list[str]) -> Iterator[tuple[str, str, Result]]:
    for system in systems:
        for recipe in ("default", "paper") if lab.budget else ("default",):
            yield system, recipe, _analysis(lab, system, recipe)


@cache
def _analysis(lab: Lab, system: str, recipe: str) -> Result:
    seed, share = lab.settings.seed, lab.size(0.002, 0.25 if system == "lipases" else 1.0, 1.0)
    tracks = lab.tracks or simulated(system, share, seed)
    return sptlab.analyze("fingerprint", tracks, recipe=recipe, seed=seed, **lab.options)
