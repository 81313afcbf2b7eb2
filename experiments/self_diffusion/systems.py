"""The MD systems of Figs. 14 to 20: the user's dumps, or else stand-ins."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import sptlab
from sptlab.analysis.result import Result
from sptlab.errors import SptlabError
from sptlab.simulate.batch import generator, to_tracks
from sptlab.tracks import MICRON, Source, Tracks
from sptlab.training.config import build, compose

from ..lab import Lab
from ..sheet import OWN, STAND_IN

TYPES = {"H₂O": 1, "Na⁺": 3, "Cl⁻": 4, "CO₂": 5}  # as in lammps/force_field.lmp
GRAMS = {"H₂O": 18.015, "NaCl": 58.443}  # per mole
PICOSECOND, ANGSTROM = 1e-12, 1e-4  # in s and µm


@dataclass(frozen=True, eq=False)
class System:
    salt: float  # weight percent of NaCl in the brine
    species: dict[str, Tracks]

    @property
    def name(self) -> str:
        return f"{self.salt:.1f} wt%"

    def result(self, species: str) -> Result:
        return _analyze("changepoint", self.species[species])


_analyze = cache(sptlab.analyze)


def simulated(lab: Lab, data: str, count: int, *overrides: str) -> Tracks:
    """A frame stands for a picosecond, and a Brownian step for an ångström."""
    process = build(compose([f"data={data}", *overrides])["data"], "data")
    rng = generator(lab.settings.seed, *" ".join([data, *overrides]).encode())
    tracks = to_tracks(process.sample(count, rng))
    positions, sources = tracks.positions * ANGSTROM, (Source(data, dt=PICOSECOND),)
    return replace(tracks, positions=positions, sources=sources, unit=MICRON)


@cache
def systems(lab: Lab, with_co2: bool) -> tuple[str, list[System]]:
    """Their mark, and the systems in order of salt."""
    own = [one for one in _dumped(lab) if ("CO₂" in one.species) == with_co2]
    own = [one for one in own if one.salt or not with_co2]
    if own:
        return OWN, sorted(own, key=lambda one: one.salt)
    return STAND_IN, [_stand_in(lab, salt, with_co2) for salt in lab.size([5, 20], [5, 10, 20])]


@cache
def _dumped(lab: Lab) -> list[System]:
    if (tracks := lab.tracks) is None:
        return []
    if "type" not in tracks.channels or (tracks.unit, tracks.time_unit) != (MICRON, "s"):
        raise SptlabError(
            "These figures take LAMMPS dumps with units, times and the atom types of the decks: "
            + ", ".join(f"{number} for {name}" for name, number in TYPES.items())
        )
    kinds, found = tracks.channels["type"][tracks.offsets[:-1]], []
    for i, source in enumerate(tracks.sources):
        chosen = {name: (tracks.source == i) & (kinds == kind) for name, kind in TYPES.items()}
        if not chosen["H₂O"].any():
            raise SptlabError(f"{source.name} has no water: no atom of type {TYPES['H₂O']}.")
        salt, water = chosen["Na⁺"].sum() * GRAMS["NaCl"], chosen["H₂O"].sum() * GRAMS["H₂O"]
        each = {name: tracks[keep] for name, keep in chosen.items() if keep.any()}
        alone = {
            name: replace(one, sources=(source,), source=np.zeros_like(one.source))
            for name, one in each.items()
        }
        found.append(System(100 * salt / (salt + water), alone))
    return found


def _stand_in(lab: Lab, salt: float, with_co2: bool) -> System:
    """What the paper describes: water that salt holds for longer, and ions in a droplet."""
    count, shape = lab.size(30, 300), ["data.dims=3", "data.steps=1000"]
    if not with_co2:
        change = f"data.change.uniform=[0,{salt / 50}]"
        return System(salt, {"H₂O": simulated(lab, "escape_uniform", count, *shape, change)})
    held = [*shape, "data.change.never=1"]
    width = 6 - salt / 10
    species = {
        "CO₂": simulated(lab, "escape_uniform", 1, *shape, "data.change.at_once=1"),
        "Na⁺": simulated(lab, "escape_uniform", count // 10, *held, f"data.half_width={width}"),
        "Cl⁻": simulated(lab, "escape_uniform", count // 10, *held, f"data.half_width={width + 1}"),
    }
    return System(salt, species)
