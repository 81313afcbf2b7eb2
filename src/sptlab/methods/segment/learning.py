"""The model that a user asked for: trained here, or an earlier one, divided anew or not."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError
from sptlab.methods.segment.cosine import CosineFinder
from sptlab.methods.segment.model import Segmentation
from sptlab.methods.segment.settings import Settings
from sptlab.tracks import Tracks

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
