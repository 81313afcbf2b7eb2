"""Which validation score stands for a run, and which way is better."""

from collections.abc import Iterable

# A score's name tells its direction, by any of its words: `relative_mae_k` is an error.
HIGHER = ("f1", "accuracy", "auc", "precision", "recall", "jaccard")
LOWER = ("mae", "rmse", "mse", "msle", "error")


def sign(name: str) -> int:
    """1 where higher is better, -1 where lower is, and 0 for such scores as `coverage`."""
    words = set(name.split("_"))
    return -1 if words.intersection(LOWER) else int(bool(words.intersection(HIGHER)))


def objective(metrics: Iterable[str]) -> str | None:
    """The evaluator's first score that has a direction, if it was taken on the validation set."""
    names = [key.removeprefix("val/") for key in metrics if key.startswith("val/")]
    return next(filter(sign, names), None)
