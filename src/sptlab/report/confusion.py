"""Confusion matrices."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sptlab.evaluation.metrics import confusions
from sptlab.report.figures import Plot, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def confusion(counts: np.ndarray, names: Sequence[str], what: str) -> Plot:
    """A plot of a confusion matrix. `counts` is (folds, true, predicted)."""
    caption = "Confusion matrix: the share of each true class that goes to each prediction"
    caption += ", with its standard deviation over the folds." if len(counts) > 1 else "."
    return Plot(caption, partial(_draw, *shares(counts), names, what))


def confusion_of(
    true: np.ndarray, predicted: np.ndarray, name: Callable[[Any], str], what: str
) -> Plot:
    """A plot of the confusion between true and predicted labels, over the classes in either."""
    classes, codes = np.unique([true, predicted], return_inverse=True)
    counts = confusions(codes[0], codes[1], 0 * codes[0], len(classes))
    return confusion(counts, [name(one) for one in classes], what)


def shares(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of each true class that gets each prediction, and its SD over any folds."""
    with np.errstate(invalid="ignore"):
        each = counts / counts.sum(axis=2, keepdims=True)
    sd = pd.DataFrame(each.reshape(len(counts), -1)).std().to_numpy().reshape(counts.shape[1:])
    return counts.sum(axis=0) / counts.sum(axis=(0, 2)).clip(1)[:, None], sd


def _draw(share: np.ndarray, sd: np.ndarray, names: Sequence[str], what: str, ax: "Axes") -> None:
    ax.imshow(share, cmap="Blues", vmin=0, vmax=1)
    for (row, col), value in np.ndenumerate(share if len(names) <= 10 else []):
        spread = f"\n± {sd[row, col]:.3f}" if np.isfinite(sd[row, col]) and len(names) <= 5 else ""
        color, size = "white" if value > 0.5 else "black", 10 if len(names) <= 3 else 7.5
        text = f"{value:.3f}{spread}" if len(names) <= 5 else f"{value:.2f}"
        ax.text(col, row, text, ha="center", va="center", color=color, size=size)
    labels = [plain(name) for name in names]
    slanted: Any = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 24 else {}
    ax.set_xticks(range(len(names)), labels, **slanted)
    ax.set_yticks(range(len(names)), labels)
    ax.set(xlabel=f"predicted {what}", ylabel=f"true {what}")
