"""The model of `experiment=populations`."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import PositiveFloat

from sptlab.methods.populations.fitting import Known
from sptlab.methods.populations.settings import StateCount
from sptlab.methods.populations.states import Populations, describe_recording, is_calibrated
from sptlab.nn.base import Prediction
from sptlab.options import Options
from sptlab.simulate.batch import Lengths
from sptlab.simulate.fbm import Share
from sptlab.stats.intervals import interval_columns, interval_names
from sptlab.tracks import Tracks

if TYPE_CHECKING:
    from sptlab.evaluation.base import Evaluator
    from sptlab.training.data import Data
    from sptlab.training.trainer import FitContext


class PopulationsEstimator(Options):
    """Fits the likelihood to each set of tracks that it is given, so there is nothing to train."""

    lengths: ClassVar[Lengths] = Lengths(1)
    estimates: ClassVar[dict[str, str]] = {
        "state": "point",
        "bound": "point",  # the probability of being in a bound state
        **dict.fromkeys(interval_names("bound_fraction"), "track"),
    }

    fewest_states: StateCount
    most_states: StateCount
    depth: PositiveFloat | None
    exposure_share: Share | None
    bound_below: PositiveFloat | None

    def fit(self, data: "Data", evaluator: "Evaluator", context: "FitContext") -> None:
        pass

    def load(self, folder: Path) -> None:
        pass

    def predict(self, tracks: Tracks) -> Prediction:
        counts = range(min(self.fewest_states, self.most_states), self.most_states + 1)
        recording, known = describe_recording(tracks), Known(self.exposure_share)
        found = Populations.find(tracks, recording, counts, self.depth, known)[0]
        limit = found.bound_limit(self.bound_below, is_calibrated(tracks))
        probability = found.probabilities(tracks)
        fractions = (np.full(len(tracks), value) for value in found.bound_fraction(limit))
        return {
            "state": probability.argmax(axis=1),
            "bound": probability @ (found.diffusion[0] < limit),
            **interval_columns("bound_fraction", *fractions),
        }
