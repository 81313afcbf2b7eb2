"""Which windows count as plain diffusion."""

import numpy as np
from pydantic import PositiveFloat

from sptlab.options import Options


class BrownianMask(Options):
    """Leaves out the windows whose MSD is close to a power law of exponent 1."""

    alpha: PositiveFloat  # the most that a Brownian window's exponent differs from 1
    error: PositiveFloat  # the most that its ln MSD departs from that line, as a root mean square

    def covers(self, alpha: np.ndarray, error: np.ndarray) -> np.ndarray:
        return (np.abs(alpha - 1) <= self.alpha) & (error <= self.error)
