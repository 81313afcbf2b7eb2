"""Learn from single-particle trajectories.

`read` gives `Tracks`; a function for each method, such as `hurst`, gives a `Result`; `train` gives
a `Run`; and `load` opens a saved one of either. These names load on first use, so that
`import sptlab` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sptlab.runtime import prepare_libraries

prepare_libraries()

if TYPE_CHECKING:  # editors read this list, and Python reads the one below
    from sptlab.analysis import Result as Result
    from sptlab.analysis import analyze as analyze
    from sptlab.errors import SptlabError as SptlabError
    from sptlab.io import read as read
    from sptlab.loading import load as load
    from sptlab.methods.anomalous import anomalous as anomalous
    from sptlab.methods.calibrate import calibrate as calibrate
    from sptlab.methods.changepoint import changepoint as changepoint
    from sptlab.methods.fingerprint import fingerprint as fingerprint
    from sptlab.methods.fingerprint.model import FingerprintFeatures as FingerprintFeatures
    from sptlab.methods.hurst import hurst as hurst
    from sptlab.methods.local import local as local
    from sptlab.methods.msd import msd as msd
    from sptlab.methods.populations import populations as populations
    from sptlab.methods.segment import segment as segment
    from sptlab.stats.camera import fit_camera as fit_camera
    from sptlab.stats.msd import time_averaged_msd as time_averaged_msd
    from sptlab.tracks import Tracks as Tracks
    from sptlab.training.api import evaluate as evaluate
    from sptlab.training.api import train as train
    from sptlab.training.record import Run as Run
    from sptlab.training.simulation import simulate_tracks as simulate_tracks

    __version__: str

_MODULES = {
    "FingerprintFeatures": "methods.fingerprint.model",
    "Result": "analysis",
    "Run": "training.record",
    "SptlabError": "errors",
    "Tracks": "tracks",
    "analyze": "analysis",
    "evaluate": "training.api",
    "load": "loading",
    "read": "io",
    "train": "training.api",
    # Building blocks
    "fit_camera": "stats.camera",
    "simulate_tracks": "training.simulation",
    "time_averaged_msd": "stats.msd",
    # The methods
    "anomalous": "methods.anomalous",
    "calibrate": "methods.calibrate",
    "changepoint": "methods.changepoint",
    "fingerprint": "methods.fingerprint",
    "hurst": "methods.hurst",
    "local": "methods.local",
    "msd": "methods.msd",
    "populations": "methods.populations",
    "segment": "methods.segment",
}
if not TYPE_CHECKING:  # so that a type checker finds a mistyped name
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("sptlab")
        if name not in _MODULES:
            raise AttributeError(f"module 'sptlab' has no attribute {name!r}")
        return getattr(import_module(f"sptlab.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
