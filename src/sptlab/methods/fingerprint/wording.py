"""What differs between conditions, in sentences."""

import numpy as np
import pandas as pd

from sptlab.methods.fingerprint.comparison import Comparison
from sptlab.methods.fingerprint.folds import SIGNIFICANT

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
    """For each feature by itself: the classes with the `highest` and `lowest` values, and `auc`,
    the chance that a track of the first has the higher value."""
    rows = {}
    for name, values in features.items():
        ranks = values.rank()
        means = ranks.groupby(labels).mean()
        high, low = means.sort_values(kind="stable").index[[-1, 0]]
        pair = np.isin(labels, (high, low))
        ranks, above = ranks if pair.all() else values[pair].rank(), labels[pair] == high
        rows[name] = high, low, (ranks[above].mean() - (above.sum() + 1) / 2) / np.sum(~above)
    return pd.DataFrame(rows.values(), list(rows), ["highest", "lowest", "auc"])


def differences(features: pd.DataFrame, labels: np.ndarray, names: list[str]) -> str:
    """The clearest feature of each of the traits that differ most, with its medians."""
    table = separation(features.drop(columns="N"), labels).sort_values("auc", ascending=False)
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
    if phrases.get("persistence") in shown:
        shown.append("more blur or less localisation error would also pass for persistence")
    return "; ".join(shown) or "no single feature stands out"


def sentence(comparison: Comparison, names: list[str], recipe_names: list[str]) -> str:
    motion = comparison.motion
    score = (
        f"at equal track lengths F1 is {comparison.cut_f1:.2f} against {motion.chance:.2f} by "
        f"chance, p = {motion.p_value:.2g}"
    )
    few = motion.least_p_value > SIGNIFICANT
    more = "With two conditions, a test of the movies takes four of each."
    if comparison.verdict == "none":
        return (
            f"No difference in motion is shown: {score}. The ranking may be noise"
            + (", or follow the tracks' lengths." if comparison.length_separates else ".")
            + (f" There are too few movies to show one. {more}" if few else "")
        )
    what = differences(comparison.cut[recipe_names], comparison.cut_labels, names)
    if comparison.verdict == "different":
        return f"The conditions move differently ({score}): {what}."
    cause = f"so few movies allow no p under {motion.least_p_value:.2g}. {more}"
    if not few:
        cause = "a condition has only one movie. Give a folder of several movies for each."
    return f"That the conditions differ is unproven ({score}): {cause} In these movies, {what}."


def length_note(comparison: Comparison, lengths: np.ndarray, names: list[str]) -> str:
    medians = pd.Series(lengths).groupby(comparison.split.labels).median()
    each = ", ".join(f"{median:g} in {names[k]}" for k, median in medians.items())
    return (
        f"Track length alone separates the conditions: F1 {comparison.length.score:.2f} against "
        f"{comparison.length.chance:.2f} by chance (median points: {each}). Bleaching, focus and "
        "the tracker set it too, and many features follow it. f1 and the ranking include that; "
        "f1_equal_length does not."
    )
