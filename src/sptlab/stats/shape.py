"""The gyration tensor: how elongated a window is, and along which axes a track lies."""

import numpy as np

from sptlab.kernels import in_parts, kernel
from sptlab.tracks import Tracks


def gyration(positions: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The covariance of the positions in each stretch, (stretches, dims, dims)."""
    result = np.empty((len(starts), positions.shape[1], positions.shape[1]))
    in_parts(_gyration, len(starts), positions, starts, lengths, result)
    return result


@kernel
def _gyration(
    begin: int,
    end: int,
    positions: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    result: np.ndarray,
) -> None:
    for i in range(begin, end):
        first, count = starts[i], lengths[i]
        for a in range(positions.shape[1]):
            for b in range(a + 1):
                sum_a = sum_b = product = 0.0
                for point in range(first, first + count):
                    u = positions[point, a] - positions[first, a]
                    v = positions[point, b] - positions[first, b]
                    sum_a, sum_b, product = sum_a + u, sum_b + v, product + u * v
                result[i, a, b] = result[i, b, a] = (product - sum_a * sum_b / count) / count


def anisotropy(tracks: Tracks, starts: np.ndarray, steps: int) -> np.ndarray:
    """((λ1 - λ2) / (λ1 + λ2))² in 2D, the relative shape anisotropy in 3D, and NaN in 1D."""
    dims = tracks.dims
    tensor = gyration(tracks.positions, starts, np.full(len(starts), steps + 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = np.einsum("wab,wab->w", tensor, tensor) / np.einsum("waa->w", tensor) ** 2
        return np.clip((dims * ratio - 1) / (dims - 1), 0, 1) if dims > 1 else ratio * np.nan


def principal_axes(tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Positions along each track's own axes, longest first, (dims, points); and their variances."""
    first = tracks.offsets[:-1]
    variances, axes = np.linalg.eigh(gyration(tracks.positions, first, tracks.lengths))
    rotated = np.zeros(tracks.positions.shape[::-1])
    in_parts(_rotate, len(tracks), tracks.positions, tracks.offsets, axes, rotated)
    return rotated, variances[:, ::-1]


@kernel
def _rotate(
    begin: int,
    end: int,
    positions: np.ndarray,
    offsets: np.ndarray,
    axes: np.ndarray,
    result: np.ndarray,
) -> None:
    dims = positions.shape[1]
    for track in range(begin, end):
        for point in range(offsets[track], offsets[track + 1]):
            for a in range(dims):
                for b in range(dims):
                    shift = positions[point, b] - positions[offsets[track], b]
                    result[a, point] += shift * axes[track, b, dims - 1 - a]
