"""Learn from single-particle trajectories.

The public names load on first use, so that `import sptlab` costs nothing.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "FingerprintFeatures": "methods.fingerprint.transformer",
    "SptlabError": "errors",
    "Tracks": "tracks",
    "analyze": "analysis",
    "evaluate": "training.api",
    "read": "io",
    "train": "training.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sptlab' has no attribute {name!r}")
    return getattr(import_module(f"sptlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
