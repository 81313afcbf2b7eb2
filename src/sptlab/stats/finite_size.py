"""The finite-size correction of self-diffusion in a periodic box of any shape."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfc

REACH = 5.0  # both sums are cut where their terms fall below exp(-REACH²)


def lattice_constant_over_length(lattice: ArrayLike) -> float:
    """Return ξ/L in the correction D = D_box + kT·ξ/(6πηL), in the inverse unit of `lattice`.

    `lattice` has a row for each edge vector of the box, as in `Source.lattice`. A cube of edge L
    gives 2.837297/L (Yeh and Hummer, J. Phys. Chem. B 108, 15873, 2004). In any box, the mean over
    the three axes of the flow that a particle's images cause is the Ewald sum of a unit charge in
    a neutralising background, which is computed here. It can be negative in a long, thin box.
    """
    edges = np.asarray(lattice, dtype=np.float64)
    volume = abs(np.linalg.det(edges))
    split = np.sqrt(np.pi) / np.cbrt(volume)  # balances the two sums
    distances = _lengths(edges, REACH / split)
    wavenumbers = _lengths(2 * np.pi * np.linalg.inv(edges).T, 2 * split * REACH)
    near = np.sum(erfc(split * distances) / distances)
    far = 4 * np.pi / volume * np.sum(np.exp(-((wavenumbers / split / 2) ** 2)) / wavenumbers**2)
    return float(2 * split / np.sqrt(np.pi) + np.pi / (volume * split**2) - near - far)


def _lengths(basis: np.ndarray, radius: float) -> np.ndarray:
    """The lengths of a lattice's vectors other than zero, out to at least `radius`."""
    counts = np.ceil(radius * np.linalg.norm(np.linalg.inv(basis), axis=0)).astype(int)
    cells = np.array(list(product(*(range(-count, count + 1) for count in counts))))
    return np.linalg.norm(cells[cells.any(axis=1)] @ basis, axis=1)
