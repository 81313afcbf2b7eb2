"""The network as an estimator of the training framework."""

from sptlab.methods.anomalous.network import AnomalousNetwork, describe
from sptlab.nn.base import Prediction
from sptlab.tracks import Tracks
from sptlab.training.estimators import NetworkEstimator


class AnomalousEstimator(NetworkEstimator):
    """Predicts for tracks of unequal lengths, with gaps. Each track is judged alone."""

    network: AnomalousNetwork

    def predict(self, tracks: Tracks) -> Prediction:
        return describe(self.network.posterior(self.network.vectors(tracks)))
