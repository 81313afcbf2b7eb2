"""The sentences and tables that say how classes of tracks differ."""

from typing import Any

import numpy as np
import pandas as pd

from sptlab.methods.fingerprint import plots as figures
from sptlab.methods.fingerprint.comparison import SIGNIFICANT, ClassComparison, Verdict
from sptlab.methods.fingerprint.model import Discriminant, Recipe
from sptlab.report.confusion import shares
from sptlab.report.figures import Plot

# feature: (the trait that it shows, what a high value means)
TRAITS = {
    "meanSL": ("speed", "longer steps"),
    "D": ("speed", "a larger diffusion coefficient"),
    "meanMSD": ("speed", "larger displacements"),
    "minSL": ("speed", "longer steps in its slowest stretches"),
    "T0": ("states", "more time in the slowest state"),
    "T1": ("states", "more time in the second state"),
    "T2": ("states", "more time in the third state"),
    "T3": ("states", "more time in the fastest state"),
    "tau": ("switching", "longer stays in one state"),
    "variability": ("evenness", "more uneven steps"),
    "gaussianity": ("evenness", "heavier tails of its displacements"),
    "alpha": ("persistence", "a steeper MSD"),
    "MSDratio": ("persistence", "a flatter MSD"),
    "persistence": ("persistence", "fewer sharp turns"),
    "correlation": ("persistence", "a higher correlation of neighbouring steps"),
    "memory": ("persistence", "a longer memory of direction"),
    "efficiency": ("shape", "straighter paths"),
    "straightness": ("shape", "straighter paths"),
    "dimension": ("shape", "more compact paths"),
    "trappedness": ("shape", "more trapped paths"),
    "kurtosis": ("shape", "more outlying positions"),
    "Pval": ("fit", "an MSD closer to a power law"),
    "N": ("length", "longer tracks"),
}
MOST_TRAITS = 3


def separation(features: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    """Measure how well each feature separates the classes.

    For each feature by itself: the classes with the `highest` and `lowest` values, and `auc`, the
    chance that a track of the first has the higher value.
    """
    rows = {}
    for name, values in features.items():
        ranks = values.rank()
        means = ranks.groupby(labels).mean()
        high, low = means.sort_values(kind="stable").index[[-1, 0]]
        pair = np.isin(labels, (high, low))
        ranks, above = ranks if pair.all() else values[pair].rank(), labels[pair] == high
        rows[name] = high, low, (ranks[above].mean() - (above.sum() + 1) / 2) / np.sum(~above)
    return pd.DataFrame(rows.values(), list(rows), ["highest", "lowest", "auc"])


def differences(
    features: pd.DataFrame,
    labels: np.ndarray,
    names: list[str],
    at_equal_error: pd.DataFrame | None = None,
) -> str:
    """Name the clearest feature of each of the traits that differ most, with its medians.

    A feature counts only as far as it also separates the classes `at_equal_error`.
    """
    table = separation(features.drop(columns="N"), labels)
    if at_equal_error is not None:
        other = separation(at_equal_error[table.index], labels)
        agreed = other["auc"].where(other["highest"] != table["lowest"], 0.5)
        table["auc"] = np.minimum(table["auc"], agreed)
    table = table.sort_values("auc", ascending=False)
    medians, sizes = features.groupby(labels).median(), np.bincount(labels)
    phrases: dict[str, str] = {}
    for name, high, low, auc in table.itertuples():
        trait, meaning = TRAITS[name]
        above, below = (f"{medians[name][k]:.3g}" for k in (high, low))
        noise = np.sqrt((1 / sizes[high] + 1 / sizes[low]) / 12)
        clear = auc - 0.5 > max(3 * noise, (table["auc"].max() - 0.5) / 3)
        if clear and float(above) > float(below):
            text = f"{names[high]} has {meaning} (median {name} {above} against {below}"
            phrases.setdefault(trait, text + (f" in {names[low]})" if names[2:] else ")"))
    shown = list(phrases.values())[:MOST_TRAITS]
    if phrases.get("persistence") in shown and at_equal_error is None:
        shown.append("more blur or less localisation error would also pass for persistence")
    return "; ".join(shown) or "no single feature stands out"


def sentences(
    comparison: ClassComparison, names: list[str], recipe_names: list[str]
) -> tuple[str, str]:
    """Put the verdict into words, with what differs; and give any reason to doubt it."""
    motion, unit = comparison.motion, comparison.unit
    p_value = max(motion.p_value, comparison.equal_error.p_value)
    score = (
        f"F1 is {comparison.cut_f1:.2f} against {motion.chance:.2f} by chance; at equal track "
        f"lengths and localisation error, p = {p_value:.2g}"
    )
    few = motion.least_p_value > SIGNIFICANT
    more = f"With two conditions, a test of the {unit}s takes four of each."
    name_them = "Add a column `movie` or `cell`, or give a folder of movies for each condition."
    if not (comparison.significant or comparison.movies_differ):
        if motion.p_value <= SIGNIFICANT:
            doubt = "What separates the conditions may be localisation error or blur alone."
        else:
            follows = ", or follow the tracks' lengths" * comparison.length_separates
            doubt = f"The ranking may be noise{follows}."
        doubt += f" There are too few {unit}s to show a difference. {more}" * few
        doubt += f" Without movies the verdict is unproven. {name_them}" * comparison.ungrouped
        return f"No difference in motion is shown ({score}).", doubt
    features, noisy = comparison.cut[recipe_names], comparison.cut_noisy[recipe_names]
    what = differences(features, comparison.cut_labels, names, noisy)
    if comparison.verdict is Verdict.DIFFERENT:
        return f"The conditions move differently ({score}): {what}.", ""
    if comparison.ungrouped:
        cause = f"tracks of one cell are not independent, and no cells are named. {name_them}"
    elif few:
        cause = f"so few {unit}s allow no p under {motion.least_p_value:.2g}. {more}"
    else:
        cause = f"a condition has only one {unit}. Give several for each."
    finding = f"That the conditions differ is unproven ({score}). In these tracks, {what}."
    return finding, f"The difference is unproven because {cause}"


def length_note(comparison: ClassComparison, lengths: np.ndarray, names: list[str]) -> str:
    """Say that track length alone separates the conditions."""
    medians = pd.Series(lengths).groupby(comparison.split.labels).median()
    each = ", ".join(f"{median:g} in {names[k]}" for k, median in medians.items())
    return (
        f"Track length alone separates the conditions: F1 {comparison.length.score:.2f} against "
        f"{comparison.length.chance:.2f} by chance (median points: {each}). Bleaching, focus and "
        "the tracker set it too, and many features follow it. f1 and the ranking include that; "
        "f1_equal_length does not."
    )


def rank_features(
    recipe: Recipe, features: pd.DataFrame, labels: np.ndarray, names: list[str]
) -> tuple[dict[str, Any], pd.DataFrame, dict[str, Plot]]:
    """Rank the features by the discriminant. Returns summary entries, a table and figures."""
    scaled = recipe.scaled(features)
    lda = Discriminant.of(scaled, labels, recipe.shrinkage)
    table = separation(features[lda.weights.index], labels).rename_axis("feature").reset_index()
    table[["highest", "lowest"]] = np.array(names, dtype=object)[table[["highest", "lowest"]]]
    table.insert(1, "weight", lda.weights.to_numpy())
    table["a high value means"] = [TRAITS[name][1] for name in lda.weights.index]
    summary: dict[str, Any] = {"ranking": list(lda.weights.index)}
    if len(names) == 2:
        summary["threshold"] = lda.threshold(labels)
    return summary, table, figures.class_differences(features, scaled, labels, names, lda)


def quartiles(features: pd.DataFrame, labels: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Tabulate the quartiles of each feature in each class."""
    rows = [
        own.quantile([0.25, 0.5, 0.75]).T.set_axis(["q25", "median", "q75"], axis=1)
        for _, own in features.groupby(labels)
    ]
    keys = [names[k] for k in np.unique(labels)]
    return pd.concat(rows, keys=keys, names=["label", "feature"]).reset_index()


def confusion_table(counts: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Tabulate confusion counts, (folds, true, predicted), with a row for each pair of classes."""
    share, sd = shares(counts)
    columns = {"tracks": counts.sum(axis=0).ravel(), "share": share.ravel(), "share_sd": sd.ravel()}
    index = pd.MultiIndex.from_product([names, names], names=["label", "predicted"])
    return pd.DataFrame(columns, index).reset_index()


def by_file(per_track: pd.DataFrame, column: str) -> pd.DataFrame:
    """How the tracks of each file and label divide among the values of a column."""
    counts = per_track.groupby(["file", "label", column], observed=True).size().rename("tracks")
    share = counts / counts.groupby(["file", "label"], observed=True).transform("sum")
    return counts.to_frame().assign(share=share).reset_index()
