"""What the constants of the screen and of the model check trade: false finds against misses.

    python tests/benchmarks/bench_constants.py [SEEDS] [CONSTANT ...]

Each constant is tried at half its value, as it is, and at twice its value. For each, the script
prints the share of sound files in which the fault is found, and the share of files with a slight
fault in which it is. A constant should keep the first at or below 1 in 20.
"""

import sys
from importlib import import_module
from unittest.mock import patch

import numpy as np
from bench_screen import DT, film

import sptlab
from sptlab.analysis.marks import Mark
from sptlab.analysis.survey import CommonSettings, Survey

# Sound files: in one, two and three dimensions, with gaps, unequal speeds, or much noise.
SOUND = [{"dims": 1}, {"D": (0.05, 0.25, 1)}, {"dims": 3, "gaps": 0.1}, {"D": 0.02, "noise": 0.04}]


def screened(finding):
    return lambda tracks: bool(finding(Survey(tracks, CommonSettings())))


def fails_the_check(tracks):
    notes = sptlab.msd(tracks, screen=False).summary["notes"]
    return any("departs from" in note for note in notes)


JUMPS = screened(lambda survey: survey.jumps.any()), {"jumps": (0.005, 0.5)}
RADIUS = screened(lambda survey: survey.search_radius), {"radius": 0.29}
STRAYS = screened(lambda survey: Mark.STRAY in survey.marks), {"strays": (0.001, 0.5)}
STUCK = screened(lambda survey: survey.immobile.any()), {"stuck": 0.1, "D": 0.02}
DRIFT = screened(lambda survey: survey.drift_speeds.any()), {"drift": 0.3}
CONSTANTS = {  # module and name: how to see the finding, and a slight fault that should give it
    "stats.step_model.CLEAR": JUMPS,
    "stats.step_model.JUMP_RATIO": JUMPS,
    "stats.search_radius.CLEAR": RADIUS,
    "stats.tracking_errors.FALSE_STRAYS": STRAYS,
    "stats.immobile.CLEAR": STUCK,
    "stats.drift.MATERIAL": DRIFT,
    "analysis.check.FALSE_ALARMS": (fails_the_check, {"box": 0.8}),
}


def measure(constant, seeds):
    (finds, fault), (module, name) = CONSTANTS[constant], constant.rsplit(".", 1)
    module = import_module(f"sptlab.{module}")
    sound, faulty = (
        [sptlab.read(film(k, 100, **kinds[k % len(kinds)]), dt=DT, unit="um") for k in range(seeds)]
        for kinds in (SOUND, [fault])
    )
    for value in np.multiply(getattr(module, name), [0.5, 1, 2]):
        with patch.object(module, name, value):
            false, true = (np.mean([finds(tracks) for tracks in each]) for each in (sound, faulty))
        print(f"{constant} = {value:g}: found in {false:.2f} of sound files, {true:.2f} of faulty")


if __name__ == "__main__":
    words = sys.argv[1:]
    seeds = int(words.pop(0)) if words and words[0].isdigit() else 20
    for word in words or CONSTANTS:
        measure(word, seeds)
