"""The autocorrelation of a series, by FFT (the Wiener-Khinchin theorem)."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft


def lagged_products(series: np.ndarray, lags: int) -> np.ndarray:
    """The sum over t of the dot product X(t)·X(t + lag), for lags of 0 to `lags` - 1.

    It maps (..., points, dims) to (..., lags). No mean is removed, and nothing is divided.
    """
    size = next_fast_len(series.shape[-2] + lags, real=True)  # padded, so that no lag wraps round
    power = sum(np.abs(rfft(axis, size)) ** 2 for axis in np.moveaxis(series, -1, 0))
    return irfft(power, size)[..., :lags]


def position_autocorrelation(paths: np.ndarray) -> np.ndarray:
    """⟨X(t)·X(t + lag)⟩ about each track's mean: (tracks, points, dims) to (tracks, points)."""
    points = paths.shape[1]
    return lagged_products(paths - paths.mean(axis=1, keepdims=True), points) / points
