"""The plainest denoiser, to measure others against."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from sptlab.tracks import AXES, Tracks


def moving_average(tracks: Tracks, width: int) -> dict[str, np.ndarray]:
    """The mean over `width` points, for gap-free tracks of one length."""
    paths = tracks.positions.reshape(len(tracks), -1, tracks.dims)
    smooth = uniform_filter1d(paths, width, axis=1, mode="nearest").reshape(-1, tracks.dims)
    return {f"{axis}_denoised": values for axis, values in zip(AXES, smooth.T, strict=False)}
