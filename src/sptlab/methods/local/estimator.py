"""The model of `experiment=local`."""

from sptlab.methods.local.network import LocalNetwork
from sptlab.methods.local.reading import read
from sptlab.methods.local.segments import per_point, segment
from sptlab.nn.base import Prediction
from sptlab.tracks import Tracks
from sptlab.training.estimators import NetworkEstimator


class LocalEstimator(NetworkEstimator):
    """Trains a `LocalNetwork`, and labels an experiment without being told its camera."""

    network: LocalNetwork

    def predict(self, tracks: Tracks) -> Prediction:
        reading = read(self.network, tracks)
        return per_point(reading, segment(reading, tracks), tracks)
