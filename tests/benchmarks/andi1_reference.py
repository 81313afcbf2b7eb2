"""Simulate tracks with the organisers' `andi-datasets`, for `bench_anomalous.py simulators`.

usage: python andi1_reference.py OUT.npz
Run it with the Python of an environment that has andi-datasets 2.1, which needs NumPy 1.
"""

import sys

import numpy as np
from andi_datasets.models_theory import models_theory

EXPONENTS = {
    "attm": (0.2, 0.7, 1.0),
    "ctrw": (0.3, 0.9),
    "fbm": (0.3, 1.7),
    "lw": (1.2, 1.8, 2.0),
    "sbm": (0.3, 1.6),
}

np.random.seed(0)  # noqa: NPY002  (the package draws from the global generator)
tracks = {
    f"{model}_{alpha}_{dims}": [
        getattr(models_theory(), model)(1000, alpha, dims).reshape(dims, -1).T for _ in range(200)
    ]
    for model, exponents in EXPONENTS.items()
    for alpha in exponents
    for dims in (1, 2, 3)
}
np.savez(sys.argv[1], **tracks)
