"""Simulations with the contrasts that the paper describes for its recordings, which we lack."""

from dataclasses import replace

import numpy as np

from sptlab.methods.fingerprint.simulate import VariantsData
from sptlab.tracks import MICRON, Source, Tracks
from sptlab.training.config import build, compose

# system: condition: tracks, the shares of the four states from slow to fast, and alpha
SYSTEMS = {
    "lipases": {
        "native": (5630, [0.35, 0.45, 0.15, 0.05], 1.0),
        "L3": (68200, [0.15, 0.25, 0.3, 0.3], 1.0),
    },
    "substrates": {
        "lard": (3135, [0.4, 0.35, 0.2, 0.05], 0.7),
        "trimyristin": (3135, [0.15, 0.25, 0.3, 0.3], 1.0),
    },
    "transcription factors": {
        "Sox2": (4468, [0.45, 0.1, 0.4, 0.05], 1.0),
        "NLS": (4469, [0.25, 0.1, 0.25, 0.4], 1.0),
    },
    "nanoparticles": {
        "PLGA": (1143, [0.4, 0.4, 0.15, 0.05], 0.6),
        "TPGS": (1143, [0.1, 0.3, 0.4, 0.2], 1.0),
    },
}
FEWEST = 15  # tracks of a condition


def simulated(system: str, share: float, seed: int) -> Tracks:
    """With that `share` of the paper's number of tracks, and the condition as their label."""
    conditions = SYSTEMS[system]
    variants = {name: {"occupancy": o, "alpha": a} for name, (_, o, a) in conditions.items()}
    data: VariantsData = build(
        compose(["data=variants_speed"])["data"] | {"variants": variants}, "data"
    )
    counts = [max(round(share * count), FEWEST) for count, _, _ in conditions.values()]
    labels = np.repeat(np.arange(len(counts)), counts)
    paths = data.steps(labels, np.random.default_rng(seed)).cumsum(axis=1)
    names = np.array(data.classes, dtype=object)[labels].repeat(paths.shape[1])
    tracks = Tracks.from_stack(paths, {"label": names})
    return replace(tracks, sources=(Source(system, dt=data.dt),), unit=MICRON)
