"""Accuracy and CPU time of the harmonic calibration from volts, beside Lumicks's pylake.

python tests/benchmarks/bench_tweezers.py [SEEDS] [PYTHON_WITH_PYLAKE]

sptlab is told the bead and the temperature. pylake's public call is also told whether there is a
diode and hydrodynamic memory, and fits from 100 Hz (1 Hz for the camera) to 0.3 of the rate.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from photodiode import KELVIN, VISCOSITY, record

import sptlab

DIODE, VOLTS_PER_UM = (8e3, 0.35), 2.5
SLOW = {"k": 6e4, "radius": 0.6, "rate": 40_000, "samples": 200_000}
FAST = {"k": 2.5e5, "radius": 2.0, "rate": 80_000, "samples": 400_000, "filter": "ideal"}
CASES = {
    "aliased": SLOW | {"rate": 16_000},
    "diode": SLOW | {"diode": DIODE, "filter": "ideal"},
    "diode, aliased": SLOW | {"diode": DIODE},
    "diode, analog filter": SLOW | {"diode": DIODE, "filter": (15_000, 4)},
    "diode, hydrodynamics": FAST | {"diode": DIODE, "memory": True},
    "camera": {"k": 3e3, "radius": 0.6, "rate": 400, "samples": 32_000, "exposure": 0.002},
    "vibration and drift": SLOW | {"diode": DIODE},
    "10% of samples lost": SLOW | {"diode": DIODE},
}
PYLAKE = """
import json, sys, time, numpy as np, lumicks.pylake as lk
options, x = json.loads(sys.argv[2]), np.load(sys.argv[1])
start = time.process_time()
fits = [lk.calibrate_force(one, **options).stiffness * 1e6 for one in x]
print(json.dumps([fits, (time.process_time() - start) / len(x)]))
"""


def signal(name, rng):
    x = record(rng, **CASES[name])
    if name == "vibration and drift":
        hum = np.sin(2 * np.pi * 100.1 * np.arange(len(x)) / CASES[name]["rate"])
        x += x.std() * (0.5 * hum + 3 * rng.normal(size=len(x)).cumsum() / np.sqrt(len(x)))
    return VOLTS_PER_UM * x


def pylake(python, signals, case):
    options = {"bead_diameter": 2 * case["radius"], "temperature": KELVIN - 273.15}
    options |= {"sample_rate": case["rate"], "viscosity": VISCOSITY, "rho_bead": 1050}
    options |= {"hydrodynamically_correct": "memory" in case, "fast_sensor": "diode" not in case}
    options |= {"fit_range": [1 if "exposure" in case else 100, 0.3 * case["rate"]]}
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), signals)
        command = [python, "-c", PYLAKE, path, json.dumps(options | {"num_points_per_block": 100})]
        fits, seconds = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return {"pylake's error of k": np.mean(fits) / case["k"] - 1, "pylake's CPU s": seconds}


def main(seeds=20, python=None):
    rows = []
    for number, (name, case) in enumerate(CASES.items()):
        rng, found, seconds = np.random.default_rng([2027, number]), [], []
        signals = [signal(name, rng) for _ in range(int(seeds))]
        for x in signals:
            table = pd.DataFrame({"frame": range(len(x)), "x": x})
            kept = table.sample(frac=0.9, random_state=rng) if "lost" in name else table
            tracks = sptlab.read(kept, dt=1 / case["rate"])
            start = time.process_time()
            bead = {"radius": case["radius"], "temperature": KELVIN}
            found.append(sptlab.calibrate(tracks, field="harmonic", **bead).summary)
            seconds.append(time.process_time() - start)
        own, row = pd.DataFrame(found), {"case": name}
        for key, true in {"k": case["k"], "um_per_volt": 1 / VOLTS_PER_UM}.items():
            row[f"error of {key}"] = own[key].mean() / true - 1
            row[f"{key} covered"] = (own[f"{key}_q05"].le(true) & own[f"{key}_q95"].ge(true)).mean()
        row |= {"sd of k": own["k"].std() / case["k"], "CPU s": np.median(seconds)}
        row["fits"] = own["verdict"].eq("the field fits").mean()
        rows.append(row | (pylake(python, signals, case) if python and "lost" not in name else {}))
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
