"""`sptlab.load`, which opens what an analysis or a training has saved."""

from pathlib import Path
from typing import TYPE_CHECKING

from sptlab.analysis.result import Result
from sptlab.analysis.saved import SUMMARY, load_result
from sptlab.errors import SptlabError

if TYPE_CHECKING:
    from sptlab.training.record import Run


def load(folder: str | Path) -> "Result | Run":
    """Open the folder of an analysis, a training run or a sweep.

    Parameters
    ----------
    folder : str or Path
        The folder that `out=` named, or one under `outputs/`.

    Returns
    -------
    Result or Run
        An analysis's Result, with its summary and tables. A training's Run, whose `model` is the
        torch module in eval mode. For a sweep, the Run of its best job.

    Examples
    --------
    >>> import numpy as np, sptlab
    >>> tracks = sptlab.read(np.random.default_rng(0).normal(size=(20, 30, 2)).cumsum(axis=1))
    >>> folder = sptlab.msd(tracks).save()
    >>> sptlab.load(folder).summary["n_tracks"]
    20
    """
    folder = Path(folder).expanduser()
    if (folder / SUMMARY).is_file():
        return load_result(folder)
    if not any((folder / name).is_file() for name in ("run.json", "sweep.json")):
        raise SptlabError(f"{folder} is not the folder of an analysis, a run or a sweep.")
    from sptlab.training.api import load_run  # torch and Hydra, which a Result does without

    return load_run(folder)
