"""The tracks behind Figs. 5 to 13: the user's, or else a simulated stand-in for the gel."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

import sptlab
from sptlab.analysis.result import Result
from sptlab.errors import SptlabError
from sptlab.simulate.batch import generator, to_tracks
from sptlab.simulate.steps import reflected
from sptlab.tracks import MICRON, Source, Tracks
from sptlab.training.config import build, compose

from ..lab import Lab
from ..sheet import OWN, STAND_IN

RATES = (50, 125, 1000, 2000, 5000, 10_000)  # frames a second, as in the paper
BOX = (1.55, 0.35)  # µm; the stand-in for T3 diffuses in a box of the published size
KNOWN = {"exposure": 0, "localization_error": 0, "radius": 0.25, "temperature": 295}


@dataclass(frozen=True, eq=False)
class Sample:
    mark: str
    tracks: Tracks
    four: dict[str, Tracks]  # T1 to T4
    options: dict[str, Any]  # the camera and the bead, where they are known

    def analyze(self, method: str, name: str | None = None, **options: Any) -> Result:
        """One of the four tracks, or else all of them."""
        bead = ("radius", "temperature") if name is None else ()
        known = {
            k: v for k, v in self.options.items() if k in ("exposure", "localization_error", *bead)
        }
        return _analyze(method, self.four[name] if name else self.tracks, **known, **options)


_analyze = cache(sptlab.analyze)


@cache
def sample(lab: Lab) -> Sample:
    if lab.tracks is None:
        return Sample(STAND_IN, _ensemble(lab), _four(lab), KNOWN | dict(lab.options))
    if lab.tracks.dims != 2:
        raise SptlabError(f"These figures take 2D tracks, and yours are {lab.tracks.dims}D.")
    sound = lab.tracks.without_faulty()
    longest = np.argsort(-sound.lengths, kind="stable")[:4]
    four = {f"T{n}": sound[i] for n, i in enumerate(longest, 1)}
    return Sample(OWN, lab.tracks, four, dict(lab.options))


def simulated(lab: Lab, name: str, count: int, rate: float, *overrides: str) -> Tracks:
    """Tracks of `data=gel` in µm, at `rate` frames a second."""
    gel = build(compose(["data=gel", *overrides])["data"], "data")
    rng = generator(lab.settings.seed, *name.encode())
    return _filmed(to_tracks(gel.sample(count, rng)), name, rate)


def _filmed(tracks: Tracks, name: str, rate: float) -> Tracks:
    return replace(tracks, sources=(Source(name, dt=1 / rate),), unit=MICRON)


def _ensemble(lab: Lab) -> Tracks:
    """One gel, filmed at the paper's rates: its waits and hops last the same in seconds."""
    parts = []
    for rate in lab.size(RATES[:2], RATES):
        faster, count = rate / RATES[0], lab.size(4, 69)
        step = faster**-0.25  # of fBm with H = 0.25
        overrides = {
            "steps": lab.size(200, 2000),
            "hurst": 0.25,
            "step_size": [0.005 * step, 0.08 * step],
            "shortest_wait": 5 * faster,
            "hop_frames": round(5 * faster),
            "hop_size": 5 / step,
        }
        given = [f"data.{key}={value}" for key, value in overrides.items()]
        parts.append(simulated(lab, f"{rate} fps", count, rate, *given))
    return Tracks.concat(parts)


def _four(lab: Lab) -> dict[str, Tracks]:
    """Two caged tracks, Brownian motion in a box, and plain fBm."""
    steps = lab.size(300, 6000)
    length, caged = f"data.steps={steps}", ["data.step_size=0.025", "data.tail=2"]
    caged += [f"data.shortest_wait={steps / 10}", f"data.hop_frames={steps // 12}"]
    caged += [f"data.hop_size={2.5 * (steps / 12) ** 0.5}"]
    rng = np.random.default_rng(lab.settings.seed)
    walls = [reflected(np.zeros(1), rng.normal(0, 0.03, (10 * steps, 1)), w / 2) for w in BOX]
    free = ["data.hurst=0.37", "data.hop_size=0", "data.step_size=0.02"]
    return {
        "T1": simulated(lab, "T1", 1, 50, length, *caged, "data.hurst=0.2"),
        "T2": simulated(lab, "T2", 1, 125, length, *caged, "data.hurst=0.15"),
        "T3": _filmed(Tracks.from_stack(np.hstack(walls)[None]), "T3", 125),
        "T4": simulated(lab, "T4", 1, 5000, length, *free),
    }
