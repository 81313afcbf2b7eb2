"""The model of `experiment=local`."""

from typing import ClassVar

from sptlab.errors import SptlabError
from sptlab.methods.local.labels import STATES
from sptlab.methods.local.network import LocalNetwork
from sptlab.methods.local.reading import read
from sptlab.methods.local.segments import per_point, segment
from sptlab.nn.base import Prediction
from sptlab.tracks import Tracks
from sptlab.training.data import DeclaredData
from sptlab.training.estimators import NetworkEstimator
from sptlab.training.recorded import RecordedData


class LocalEstimator(NetworkEstimator):
    """Trains a `LocalNetwork`, and labels an experiment without being told its camera."""

    network: LocalNetwork
    classes: ClassVar[dict[str, list[str]]] = {"state": list(STATES)}

    def adapt(self, data: DeclaredData) -> None:
        if self.seen is None and isinstance(data, RecordedData):
            raise SptlabError(
                "The local network learns only from simulations, such as data=movies; a finished "
                "run can then be evaluated on recorded tracks."
            )

    def predict(self, tracks: Tracks) -> Prediction:
        reading = read(self.network, tracks)
        return per_point(reading, segment(reading, tracks), tracks)
