"""Continuous paths from positions in a periodic box, and the signs of wrapped positions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sptlab.errors import SptlabError

IMAGE_RANGE = 1024  # LAMMPS stores an image flag in ten bits, so that 511 is followed by -512
MANY = 20_000
LONG_STEP = 0.4  # of the box: such a step may as well have gone the other way round
MOST_LONG_STEPS = 0.01


@dataclass(frozen=True)
class Box:
    """The simulation box of one snapshot."""

    edges: np.ndarray  # (3, 3), a row for each edge vector
    origin: np.ndarray  # (3,)
    periodic: np.ndarray  # (3,) bool
    is_stated: bool = True  # by the file

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.edges) * self.periodic

    def fractions(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors in units of the edges, and 0 along an edge that is not periodic."""
        return vectors @ self._inverse

    def wrap(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions (atoms, 3) moved into the box, and the images that they were in."""
        images = np.floor(self.fractions(positions - self.origin))
        return positions - images @ self.edges, images


NO_BOX = Box(np.eye(3), np.zeros(3), np.zeros(3, dtype=bool), is_stated=False)


class LongStepsError(SptlabError):
    """Steps so long that the way through the boundary cannot be told from the direct one."""


class Unwrapper:
    """Follows atoms from snapshot to snapshot, by the edge that the box has at each crossing.

    In a box of fixed size this is x + ix·L. Under a barostat, x + ix·L would turn the box's
    breathing into motion that grows with ix (von Bülow, Bullerjahn and Hummer, 2020).
    """

    def __init__(self) -> None:
        self.ids = np.empty(0, dtype=np.int64)
        self.state = np.empty((3, 0, 3))  # each atom's last position, image and shift
        self.box: Box | None = None
        self.steps = self.long_steps = 0

    def __call__(
        self,
        ids: np.ndarray,
        positions: np.ndarray,
        images: np.ndarray | None,
        box: Box,
        count_steps: bool,
    ) -> np.ndarray:
        """Unwrap one snapshot, whose ids are sorted. Without `images`, steps are the shortest.

        With `count_steps`, those that span nearly half the box are counted, for `check_steps`.
        """
        self._check_flip(box)
        rows: slice | np.ndarray = slice(None)
        if not np.array_equal(ids, self.ids):
            rows = self._admit(ids, positions)
        last_positions, last_images, shifts = self.state[:, rows]
        if images is None:  # an unwrapped file has x + ix·L, so wrap it first
            positions = box.wrap(positions)[0]
        if images is None or count_steps:
            steps = box.fractions(positions - last_positions)
            whole = np.rint(steps)
            images = last_images - whole if images is None else images
            self.long_steps += int(np.count_nonzero(np.abs(steps - whole) > LONG_STEP))
            self.steps += int(np.count_nonzero(steps))
        crossings = images - last_images
        if np.abs(crossings).max(initial=0) > IMAGE_RANGE / 2:
            rolled = np.abs(np.abs(crossings) - IMAGE_RANGE) < 10
            crossings -= np.sign(crossings) * rolled * IMAGE_RANGE
        shifts = shifts + crossings @ box.edges
        for state, values in zip(self.state, (positions, images, shifts), strict=True):
            state[rows] = values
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
        if box is before or np.array_equal(box.edges, before.edges):
            return
        tilts = box.fractions(box.edges - before.edges) * (1 - np.eye(3)) * box.periodic[:, None]
        if np.abs(tilts).max() > 0.5:
            raise SptlabError(
                "the box flips its tilt, as under steady shear, so paths cannot be followed "
                "through the boundary. Use a run without flips."
            )


def check_steps(long_steps: int, steps: int, mend: str) -> None:
    """Refuse a run in which the shortest step, which had to be assumed, is often in doubt."""
    if long_steps > max(1, MOST_LONG_STEPS * steps):
        raise LongStepsError(
            f"{long_steps / steps:.0%} of the steps between snapshots span nearly "
            f"half the box, so the particles cannot be followed. {mend}"
        )


def unwrap_tracks(
    values: dict[str, np.ndarray], axes: list[str], starts: np.ndarray, box: Mapping[str, float]
) -> list[float] | None:
    """Unwrap the coordinates in `values`, which are sorted by track, in a fixed upright box.

    `starts` is each track's first point, and `box` the edge along each axis, or 0 where there is
    none. Without a box, wrapped coordinates are refused. Returns the edges, if all axes have one.
    """
    if box and not box.keys() >= set(axes):
        raise SptlabError(f"it has {len(axes)} axes. Give box= one edge, or one for each.")
    for axis in axes:
        if not box:
            refuse_wrapped(values[axis], starts, axis)
        elif edge := box[axis]:
            values[axis] = _unwrapped(values[axis], starts, edge, axis)
    return [box[axis] for axis in axes] if box and all(box[axis] for axis in axes) else None


def _steps(coordinate: np.ndarray, starts: np.ndarray) -> np.ndarray:
    steps = np.diff(coordinate).astype(np.float64, copy=False)
    steps[starts[1:] - 1] = 0
    return steps


def _unwrapped(coordinate: np.ndarray, starts: np.ndarray, edge: float, axis: str) -> np.ndarray:
    steps = _steps(coordinate, starts) / edge
    crossings = -np.rint(steps)
    lengths = np.abs(steps + crossings)
    crossed, ordinary = lengths[crossings != 0], lengths[(crossings == 0) & (steps != 0)]
    mend = f"Check that box= is the edge along {axis}, in the file's own unit."
    check_steps(int(np.sum(lengths > LONG_STEP)), int(np.count_nonzero(steps)), mend)
    if (
        len(crossed) > 2
        and len(ordinary) > 10
        and np.median(crossed) > 2 * np.quantile(ordinary, 0.95)
    ):
        raise SptlabError(f"in a box of {edge:g}, the particles would jump as they cross. {mend}")
    images = np.append(0, np.cumsum(crossings))
    images -= np.repeat(images[starts], np.diff(starts, append=len(images)))
    unwrapped = coordinate + images * edge
    if len(crossed) == 0:  # a box that is far too large undoes nothing
        refuse_wrapped(unwrapped, starts, axis)
    return unwrapped


def refuse_wrapped(coordinate: np.ndarray, starts: np.ndarray, axis: str) -> None:
    """Refuse a coordinate whose tracks leave its range at one end and come back at the other.

    Wrong links and stray points jump too, but by all sorts of distances, and to places where
    nothing else happens.
    """
    low = coordinate.min()
    extent = float(coordinate.max() - low)
    first = np.abs(_steps(coordinate[:MANY], starts[starts < MANY]))
    if np.count_nonzero(np.abs(first - extent / 2) < 0.1 * extent) > MANY / 20:
        return  # so many steps of half the range could not be followed through a boundary either
    steps = _steps(coordinate, starts)
    if not len(steps) or max(steps.max(), -steps.min()) <= 0.8 * extent:
        return
    lengths, places = np.abs(steps) / extent, (coordinate[1:] - low) / extent
    is_short = (lengths > 0) & (lengths < 0.4)
    jumps = np.flatnonzero(lengths > 0.8)
    if np.any(coordinate[:MANY] % 1):  # off a lattice, an exact zero is a tracker's lost point
        jumps = jumps[(coordinate[jumps] != 0) & (coordinate[jumps + 1] != 0)]
    across = lengths[jumps]
    halfway = np.count_nonzero((lengths >= 0.4) & (lengths < 0.6))
    if len(across) <= 2 * halfway or not len(across) < np.count_nonzero(is_short):
        return
    ends = places[is_short]
    reach = 2 * np.sqrt(np.mean(lengths[is_short] ** 2))  # a crossing ends this near both faces
    is_like_crossing = ends.min() < 0.2 and ends.max() > 0.8 and np.median(1 - across) < reach < 0.5
    if is_like_crossing and _by_chance(across, ends) < 1e-3:
        raise SptlabError(
            f"{len(across)} steps leave the range of {axis} at one end and come back at the other, "
            f"as in a periodic box with an edge of about {extent:.3g}, and the file states no box. "
            "Give its exact edge as box=, or one for each axis; or box=none if the jumps are real."
        )


def _by_chance(jumps: np.ndarray, places: np.ndarray) -> float:
    """How likely jumps between any two places in opposite halves of 0 to 1 are to be so long.

    The chances of the single jumps are combined by Fisher's method.
    """
    from scipy.special import chdtrc

    lower, upper = (
        np.sort(half[:: 1 + len(half) // MANY])
        for half in (places[places < 0.5], places[places >= 0.5])
    )
    longer = [np.searchsorted(lower, upper - jump, "right").sum() for jump in jumps[:100]]
    chances = (np.array(longer) + 1) / (len(lower) * len(upper) + 1)
    return float(chdtrc(2 * len(chances), -2 * np.log(chances).sum()))
