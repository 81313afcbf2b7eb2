import numpy as np
import pytest

from sptlab.stats.finite_size import lattice_constant_over_length

FCC = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2  # the rhombic dodecahedron's lattice
BCC = np.array([[-1, 1, 1], [1, -1, 1], [1, 1, -1]]) / 2  # the truncated octahedron's


@pytest.mark.parametrize(
    ("lattice", "madelung"), [(np.eye(3), 1.760119), (FCC, 1.791747), (BCC, 1.791859)]
)
def test_the_madelung_constants_of_the_wigner_crystals(lattice, madelung):
    radius = np.cbrt(3 * abs(np.linalg.det(lattice)) / (4 * np.pi))
    assert lattice_constant_over_length(lattice) * radius == pytest.approx(madelung, abs=2e-6)


def test_other_edges_of_one_cubic_lattice_give_the_same():
    sheared = 7 * np.array([[1, 0, 0], [2, 1, 0], [1, -1, 1]])
    assert lattice_constant_over_length(sheared) == pytest.approx(2.837297 / 7, rel=1e-6)
