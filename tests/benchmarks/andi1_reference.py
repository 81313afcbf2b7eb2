"""Simulate tracks with the organisers' `andi-datasets`, for `bench_anomalous.py simulators`.

usage: python andi1_reference.py OUT.npz
Run it with the Python of an environment that has andi-datasets 0.0.5, the generator of the first
challenge. Versions from 2.0 have another ATTM, with its tail cut and its 3D steps left unsummed.
"""

import sys

import numpy as np
from andi.diffusion_models import diffusion_models

EXPONENTS = {
    "attm": (0.2, 0.7, 1.0),
    "ctrw": (0.3, 0.9),
    "fbm": (0.3, 1.7),
    "lw": (1.2, 1.8, 2.0),
    "sbm": (0.3, 1.6),
}

MODELS = {1: diffusion_models.oneD(), 2: diffusion_models.twoD(), 3: diffusion_models.threeD()}

np.random.seed(0)  # noqa: NPY002  (the package draws from the global generator)
tracks = {
    f"{model}_{alpha}_{dims}": [
        getattr(MODELS[dims], model)(1000, alpha).reshape(dims, -1).T for _ in range(200)
    ]
    for model, exponents in EXPONENTS.items()
    for alpha in exponents
    for dims in (1, 2, 3)
}
np.savez(sys.argv[1], **tracks)
