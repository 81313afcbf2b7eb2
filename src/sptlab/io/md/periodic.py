"""Continuous paths from positions in a periodic box."""

from dataclasses import dataclass

import numpy as np

from sptlab.errors import SptlabError

LONG_STEP = 0.4  # of the box: such a step may as well have gone the other way round
MOST_LONG_STEPS = 0.01


@dataclass(frozen=True)
class Box:
    edges: np.ndarray  # (3, 3), a row for each edge vector
    origin: np.ndarray  # (3,)
    periodic: np.ndarray  # (3,) bool

    def fractions(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors in units of the edges, and 0 along an edge that is not periodic."""
        return vectors @ np.linalg.inv(self.edges) * self.periodic


class Unwrapper:
    """Adds, at each crossing of the boundary, the edge that the box has at that time.

    In a box of fixed size this is x + ix·L. Under a barostat, x + ix·L would turn the box's
    breathing into motion that grows with ix (von Bülow, Bullerjahn and Hummer, 2020).
    """

    def __init__(self) -> None:
        self.ids = np.empty(0, dtype=np.int64)
        self.state = np.empty((3, 0, 3))  # each atom's last position, image and shift
        self.box: Box | None = None
        self.steps = self.long_steps = 0

    def __call__(
        self, ids: np.ndarray, positions: np.ndarray, images: np.ndarray | None, box: Box
    ) -> np.ndarray:
        """Unwrap one snapshot, whose ids are sorted. Without `images`, steps are the shortest."""
        self._check_flip(box)
        rows: slice | np.ndarray = slice(None)
        if not np.array_equal(ids, self.ids):
            rows = self._admit(ids, positions)
        last_positions, last_images, shifts = self.state[:, rows]
        steps = box.fractions(positions - last_positions)
        if images is None:
            images = last_images - np.rint(steps)
        crossings = images - last_images
        self.long_steps += int(np.sum(np.abs(steps - np.rint(steps)) > LONG_STEP))
        self.steps += int(np.count_nonzero(steps))
        shifts = shifts + crossings @ box.edges
        self.state[:, rows] = positions, images, shifts
        return positions + shifts

    def _admit(self, ids: np.ndarray, positions: np.ndarray) -> np.ndarray:
        new = ~np.isin(ids, self.ids)
        state = np.zeros((3, new.sum(), 3))
        state[0] = positions[new]
        known = np.concatenate([self.ids, ids[new]])
        order = np.argsort(known)
        self.ids, self.state = known[order], np.concatenate([self.state, state], axis=1)[:, order]
        return np.searchsorted(self.ids, ids)

    def _check_flip(self, box: Box) -> None:
        before, self.box = self.box or box, box
        tilts = box.fractions(box.edges - before.edges) * (1 - np.eye(3)) * box.periodic[:, None]
        if np.abs(tilts).max() > 0.5:
            raise SptlabError(
                "the box flips its tilt, as under steady shear, so paths cannot be followed "
                "through the boundary. Use a run without flips."
            )

    def check_steps(self, mend: str) -> None:
        """Call at the end where the shortest step, or the order of atoms, had to be assumed."""
        if self.long_steps > max(1, MOST_LONG_STEPS * self.steps):
            raise SptlabError(
                f"{self.long_steps / self.steps:.0%} of the steps between snapshots span nearly "
                f"half the box, so the atoms cannot be followed. {mend}"
            )
